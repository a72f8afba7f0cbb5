"""CSV, TSV and their dialects, in batches of text cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import numpy as np
import polars as pl

from nearkin.display.messages import counted, quoted
from nearkin.runtime.arrays import Flags
from nearkin.tables import limits
from nearkin.tables.files.dialects import SPACES, TAB_RUNS, Dialect, arff, is_arff
from nearkin.tables.files.footer import MOST_NOTES, is_note, skipped_notes
from nearkin.tables.files.header import HEAD_ROWS, Expected, Header, TextRows, find_header
from nearkin.tables.files.records import MOST_BLOCK_CHARACTERS, Records, read_lines, read_records
from nearkin.tables.names import distinct_names
from nearkin.tables.pool import pool_works
from nearkin.tables.table import Table

# In order of preference: where two split the rows equally well, the comma is a decimal mark or part of some text.
_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;,|:])"?[;,]*(?=[\r\n])', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<![^\t;,|\n ])"(?:[^"]++|"")*+(?:"(?= *[\t;,|\n])|\Z)')
_NUMBERS_APART = re.compile(r"[0-9.]  +[-.0-9]")
_REMARK = re.compile(r"#(?:[\s#]|[^\t;,|]*$)|```")
# Text whose first characters are over a quarter NULs is UTF-16 that was read as something else.
_CHARACTERS_CHECKED = 100


def read_delimited(stream: IO[bytes], name: str, expected: Expected, encoding: str | None) -> Iterator[Table]:
    """The rows of a text file, in one batch or more. Their positions are left for the caller to number."""
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8", newline="")
    except LookupError:
        raise ValueError(f"--encoding {quoted(encoding)} is not a text encoding; try cp1252 or utf-16") from None
    try:
        yield from _batches(text, name, expected)
    except UnicodeError:
        raise ValueError(f"{name} is not {encoding or 'UTF-8'} text. {_encoding_advice(encoding)}") from None
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def _encoding_advice(failed: str | None) -> str:
    tried = codecs.lookup(failed or "utf-8").name
    others = [each for each in ("cp1252", "utf-16") if each != tried]
    return f"Name its encoding with --encoding (such as {' or '.join(others)}), or save it as UTF-8."


def _batches(stream: io.TextIOWrapper, name: str, expected: Expected) -> Iterator[Table]:
    text = read_lines(stream, name).removeprefix("\ufeff")
    opening = text[:_CHARACTERS_CHECKED]
    if opening.count("\0") > len(opening) // 4:
        raise UnicodeError
    if expected.skip_rows:
        text = _with_lines_blanked(text, stream, name, expected.skip_rows)
    dialect, text = _dialect_and_text(text, stream, name, expected)
    separator = dialect.separator
    blocks = read_records(text, stream, separator, name, dialect.rewrite)

    first = next((block for block in blocks if not block.blank().all()), None)
    if first is None:
        raise ValueError(f"{name} is empty")
    filled = ~first.blank()
    written = _head(first.keep(filled), separator, name)
    rows = [[cell.strip() for cell in row] for row in written]
    if not any(map(any, rows)):
        raise ValueError(f"{name} is empty")
    header = Header(distinct_names(dialect.names), 0, True) if dialect.names else find_header(rows, expected)
    after_header = first.keep(np.arange(len(first)) >= _first_record(header, filled))

    first_column = [row[0] for row in rows[header.start :] if len(row) > 1]
    body = _Body(len(header.names), separator, name, first_column)
    table = Table(
        pl.DataFrame(),
        np.arange(0),
        name,
        header.notes,
        header.named,
        separator=separator,
        header=header.as_written(written),
        categories=dialect.categories,
        date_formats=dialect.date_formats,
    )
    for block in chain([after_header], blocks):
        records = body.rows(block)
        cells = _cells(records, header.names, separator)
        yield replace(table, cells=cells, rows=np.arange(len(cells)), lines=records.lines)
        table = replace(table, notes=())
    if notes := body.notes():
        yield replace(table, cells=cells.slice(0, 0), notes=notes, lines=np.arange(0))


def _with_lines_blanked(text: str, stream: io.TextIOWrapper, name: str, count: int) -> str:
    """The file's first block with `count` lines made blank, so that the others keep their numbers. It may read on."""
    while True:
        lines = io.StringIO(text, newline="").readlines()
        more = read_lines(stream, name) if len(lines) <= count else ""
        if not more:
            return "\n" * min(count, len(lines)) + "".join(lines[count:])
        text += more


def _first_record(header: Header, filled: Flags) -> int:
    """Where the data starts among all the records. The header was found among the `filled` ones."""
    positions = np.flatnonzero(filled)
    if header.named and header.start:  # a blank line just below the names may be a cell
        return positions[header.start - 1] + 1
    return positions[header.start]


def _dialect_and_text(text: str, stream: io.TextIOWrapper, name: str, expected: Expected) -> tuple[Dialect, str]:
    """The dialect that the file declares, or the user named, or that fits best; and `text` without a declaration."""
    if declared := _SEPARATOR_LINE.match(text):
        return Dialect(declared[1]), text[declared.end() :]
    if expected.separator == " ":
        return SPACES, text
    if expected.separator:
        return Dialect(expected.separator), text
    if is_arff(text):
        return arff(text + read_lines(stream, name, MOST_BLOCK_CHARACTERS), name)
    return _dialect(text, expected), text


def _dialect(text: str, expected: Expected) -> Dialect:
    """The dialect that brings out the most expected names, and then gives the most rows the header's width."""
    # The lines inside one quoted cell must not count as rows, under any separator.
    head = "".join(islice(io.StringIO(text[: 1 << 20], newline=None), HEAD_ROWS))
    head = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), head)
    lines = [line for line in head.split("\n") if line.strip()]
    dialects = _possible_dialects(lines, expected)
    if len(dialects) == 1:
        return dialects[0]
    return max(dialects, key=lambda dialect: _merit(dialect, lines, expected))


def _possible_dialects(lines: list[str], expected: Expected) -> list[Dialect]:
    """In order of preference."""
    unquoted = [_QUOTED_CELL.sub("", line + "\n") for line in lines]
    without_decimal_commas = [re.sub(r"\d,\d", "", line) for line in unquoted]
    lines_with = {mark: sum(mark in line for line in without_decimal_commas) for mark in _SEPARATORS}
    dialects = [Dialect(mark) for mark in _SEPARATORS if any(mark in line for line in unquoted)]
    if 1 in expected.widths:
        dialects.append(Dialect("\t"))  # which stands for no separator: a single column may have decimal commas
    may_be_aligned = 2 * max(lines_with[mark] for mark in ";,|") < len(lines)
    if may_be_aligned:
        if lines_with["\t"]:
            dialects.append(TAB_RUNS)
        # Spaces win a tie with tabs only if they part numbers that would share a cell.
        dialects.insert(0 if _NUMBERS_APART.search(lines[-1]) else len(dialects), SPACES)
    if all(dialect is SPACES for dialect in dialects):
        dialects.append(Dialect(","))
    return dialects


def _merit(dialect: Dialect, lines: list[str], expected: Expected) -> tuple[int, int]:
    """The most expected names that a dialect brings out in one row, and how many rows have the table's width."""
    rewritten = list(map(dialect.rewrite, lines))
    try:
        rows = list(csv.reader(rewritten, delimiter=dialect.separator, skipinitialspace=True))
    except csv.Error:  # a cell longer than the csv module allows
        rows = [line.split(dialect.separator) for line in rewritten]
    matches = expected.matches([[cell.strip() for cell in row] for row in rows])
    widths = list(map(len, rows))
    if any(matches):
        width = widths[matches.index(max(matches))]
        fitting = widths.count(width)
        if dialect is SPACES and width > 1:
            fitting += widths.count(width + 1)  # R writes row names with no name above them
    elif dialect is SPACES:
        width = next((width for width, line in zip(widths, lines, strict=False) if line[0] != "#"), 0)
        fitting = widths.count(width) if width > 1 else 0
    else:
        fitting = max((widths.count(width) for width in set(widths) if width > 1), default=0)
    # Any prose has spaces, so they must line up most rows with the header or the first row.
    if dialect is SPACES and 2 * fitting <= len(rows):
        return -1, 0
    return max(matches, default=0), fitting


def _head(records: Records, separator: str, name: str) -> TextRows:
    limits.check(name, int(records.widths[:HEAD_ROWS].max()), limits.MAX_COLUMNS, "columns")
    return list(islice(records.cells(separator), HEAD_ROWS))


class _Body:
    """Picks the rows out of a file's records, a block at a time.

    One with too few or too many cells is refused, since its values may be in any column. The exceptions are blank
    lines, comments, and notes of one cell that follow a blank line and end the file.
    """

    def __init__(self, width: int, separator: str, name: str, first_column: list[str]) -> None:
        self.width, self.separator, self.name, self.first_column = width, separator, name, first_column
        self.comments = 0
        self.closing: list[int] = []  # the lines of the notes that end the file
        self.after_blank = False

    def rows(self, records: Records) -> Records:
        fits = records.widths == self.width  # in a single column, a blank line is an empty cell
        if (fits | records.blank()).all() and not self.closing:
            if len(records):
                self.after_blank = not fits[-1]
            return records.keep(fits)
        extents = records.extents(self.separator)
        blank = np.append(self.after_blank, extents == 0)  # so blank[index] is about the record before `index`
        short = records.widths < self.width
        for index in np.flatnonzero((short & (extents > 0)) | (extents > self.width)).tolist():
            line, text = int(records.lines[index]), records.text(index)
            if short[index] and _REMARK.match(text):
                self.comments += 1
            elif records.widths[index] == 1 and (self.closing or (blank[index] and is_note(text, self.first_column))):
                self.closing.append(line)
            else:
                raise self._refusal(line, records.widths[index])
        if self.closing:
            rows_follow = (~short & (extents > 0) & (records.lines > self.closing[0])).any()
            if rows_follow or len(self.closing) > MOST_NOTES:
                raise self._refusal(self.closing[0], 1)
        self.after_blank = bool(blank[-1])
        return records.keep(~short)

    def notes(self) -> tuple[str, ...]:
        notes = []
        if self.comments:
            notes.append(f"Skipped {counted(self.comments, 'comment line')}.")
        if self.closing:
            notes.append(skipped_notes(len(self.closing), self.closing[0]))
        return tuple(notes)

    def _refusal(self, line: int, cells: int) -> ValueError:
        if cells < self.width:
            advice = "Every row needs one for each column, even if empty."
        elif self.separator == "\t":
            advice = "Put one tab between cells, and quotes around a cell that holds the separator."
        else:
            advice = f"A cell that holds {self.separator!r} needs quotes."
        advice += " If the table was misread, see --separator and --skip-rows."
        return ValueError(
            f"{self.name}, line {line} has {counted(cells, 'cell')}, but the table has "
            f"{counted(self.width, 'column')}. {advice}"
        )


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
