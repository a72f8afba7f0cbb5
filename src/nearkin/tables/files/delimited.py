"""CSV and TSV, in batches of text cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.files.footer import MOST_NOTES, is_note
from nearkin.tables.files.header import HEAD_ROWS, Expected, Rows, find_header
from nearkin.tables.files.records import Records, read_lines, read_records
from nearkin.tables.names import counted, quoted
from nearkin.tables.parsing.numbers import decimal_mark
from nearkin.tables.pool import pool_works
from nearkin.tables.table import Table

# In order of preference: where two split the rows equally well, the comma is a decimal mark or part of some text.
_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;,|:])"?[;,]*\n', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<![^\t;,|\n ])"(?:[^"]++|"")*+(?:"(?= *[\t;,|\n])|\Z)')
_REMARKS = ("#", "```")
_ENCODING_ADVICE = "Name its encoding with --encoding (such as cp1252 or utf-16), or save it as UTF-8."


def read_delimited(stream: IO[bytes], name: str, expected: Expected, encoding: str | None) -> Iterator[Table]:
    """The rows of a text file, in one batch or more. Their positions are left for the caller to number."""
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8")
    except LookupError:
        raise ValueError(f"--encoding {quoted(encoding)} is not a text encoding; try cp1252 or utf-16") from None
    try:
        yield from _batches(text, name, expected)
    except UnicodeError:
        raise ValueError(f"{name} is not {encoding or 'UTF-8'} text. {_ENCODING_ADVICE}") from None
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def _batches(stream: io.TextIOWrapper, name: str, expected: Expected) -> Iterator[Table]:
    text = read_lines(stream, name).removeprefix("\ufeff")
    if text.count("\0", 0, 100) > len(text[:100]) // 4:
        raise UnicodeError
    if declared := _SEPARATOR_LINE.match(text):
        text = text[declared.end() - 1 :]
    separator = declared[1] if declared else _separator(text, expected)
    blocks = (_without_blanks(block) for block in read_records(text, stream, separator, name))
    first = next((block for block in blocks if len(block)), None)
    rows = [] if first is None else _head(first, separator, name)
    if first is None or not any(map(any, rows)):
        raise ValueError(f"{name} is empty")
    header = find_header(rows, expected)
    decimal = None
    for index, block in enumerate(chain([first.keep(np.arange(len(first)) >= header.start)], blocks)):
        records = _checked(block, len(header.names), separator, name)
        cells = _cells(records, header.names, separator)
        if index == 0:
            decimal = "." if separator == "," and '"' not in text else decimal_mark(cells, separator)
        table = Table(cells, np.arange(len(cells)), name, named=header.named, decimal=decimal, lines=records.lines)
        yield table if index else replace(table, notes=header.notes)


def _separator(text: str, expected: Expected) -> str:
    """The separator that brings out the most expected names, and then gives the most rows the header's width."""
    # The lines inside one quoted cell must not count as rows, under any separator.
    head = "".join(islice(io.StringIO(text[: 1 << 20]), HEAD_ROWS))
    head = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), head)
    lines = [line for line in head.split("\n") if line.strip()]
    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    if 1 in expected.widths:
        present.append("\t")  # which stands for no separator: a single column may have decimal commas
    if len(present) < 2:
        return present[0] if present else ","

    def merit(separator: str) -> tuple[int, int]:
        try:
            rows = [
                [cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)
            ]
        except csv.Error:  # a cell longer than the csv module allows
            rows = [line.split(separator) for line in lines]
        matches, widths = expected.matches(rows), [len(row) for row in rows]
        if any(matches):
            return max(matches), widths.count(widths[matches.index(max(matches))])
        return 0, max((widths.count(width) for width in set(widths) if width > 1), default=0)

    return max(present, key=merit)


def _without_blanks(records: Records) -> Records:
    """Without the lines that are empty or hold only spaces. A lone "" is a row: an empty cell in a single column."""
    blank = records.widths == 1
    if blank.any():
        blank &= np.maximum.reduceat(records.data, records.bounds[:-1]) <= ord(" ")
    return records.keep(~blank)


def _head(records: Records, separator: str, name: str) -> Rows:
    limits.check(name, int(records.widths[:HEAD_ROWS].max()), limits.MAX_COLUMNS, "columns")
    return [[cell.strip() for cell in row] for row in islice(records.cells(separator), HEAD_ROWS)]


def _checked(records: Records, width: int, separator: str, name: str) -> Records:
    """The records that are rows. One with too few or too many cells is refused: its values may be in any column."""
    if (records.widths == width).all():
        return records
    extents = records.extents(separator)
    short = records.widths < width
    short[_closing_notes(records) :] = False  # they are left for the footer, which tells the user of them
    skipped = short & (extents == 0)
    for index in np.flatnonzero((short & ~skipped) | (extents > width)).tolist():
        if not (short[index] and records.text(index).startswith(_REMARKS)):
            advice = "Every row needs one for each column, even if empty." if short[index] else ""
            raise ValueError(
                f"{name}, line {records.lines[index]} has {counted(records.widths[index], 'cell')}, but the table "
                f"has {counted(width, 'column')}. {advice or f'A cell that holds {separator!r} needs quotes.'}"
            )
        skipped[index] = True
    return records.keep(~skipped)


def _closing_notes(records: Records) -> int:
    """Where the last records become notes of one cell each, after a blank line. Their number, if they do not."""
    end, start = len(records), int(np.flatnonzero(records.widths > 1).max(initial=-1)) + 1
    if not 0 < start < end or records.lines[start] - records.lines[start - 1] == 1 or end - start > MOST_NOTES:
        return end
    return start if is_note(records.text(start)) else end


def _cells(records: Records, names: list[str], separator: str) -> pl.DataFrame:
    if not pool_works():
        rows = [row + [""] * (len(names) - len(row)) for row in records.cells(separator)]
        columns = {name: [row[position] or None for row in rows] for position, name in enumerate(names)}
        return pl.DataFrame(columns, schema=dict.fromkeys(names, pl.String))
    # With a header of our own, Polars takes nothing from the first record, and never mistakes it for packed data.
    header = separator.join(f"c{position}" for position in range(len(names))) + "\n"
    source = header.encode() + records.data.data
    cells = pl.read_csv(source, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    cells.columns = names
    return cells
