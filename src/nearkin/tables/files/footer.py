"""What people leave below a table: a row of totals, notes, and rows of bare separators."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.display.messages import counted, quoted
from nearkin.tables.names import name_key
from nearkin.tables.parsing.groups import lone_numbers
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.table import Table, column_of, joined

TOTALS = {"total", "totals", "grandtotal", "sum"}
_SHEET_ROWS = 1 << 20  # no spreadsheet pads a file with more
# Lone cells are looked for in this many rows from the end. A longer run is data with many gaps.
MOST_NOTES = 20
# A row of totals is checked against this many rows above it.
_ROWS_TO_ADD = 100
FOOTER_ROWS = MOST_NOTES + _ROWS_TO_ADD + 2
_MARKED_NOTE = re.compile(r"[^\W\d]{2}\S*(?: +\S+)?:(?: |$)|\*")
_PHRASE = re.compile(r"[^\W\d]{2}.*:(?: |$)|\S+ +\S+ +\S")
# A column in which over this share of the cells are phrases holds text, so one more phrase is a row.
_SHARE_OF_PHRASES = 0.1


def is_note(text: str, above: Sequence[str | None]) -> bool:
    """Whether text reads as a note in a way that the cells `above` it do not.

    A note is such as "Source: ..." or "* estimated", or has three words or more.
    """
    cells = [cell.strip() for cell in above if cell]
    if _MARKED_NOTE.match(text.strip()) and not any(map(_MARKED_NOTE.match, cells)):
        return True
    phrases = sum(_PHRASE.match(cell) is not None for cell in cells)
    return _PHRASE.match(text.strip()) is not None and phrases <= _SHARE_OF_PHRASES * len(cells)


def skipped_notes(count: int, line: int) -> str:
    """It quotes nothing, since it is saved with the model, and the text may be a cell of an ignored column."""
    return f"Skipped {counted(count, 'line')} below the table, from line {line}."


def without_footer(batches: Iterable[Table], categories: Iterable[str]) -> Iterator[Table]:
    """The batches of a file of text cells, less its footer. A row named after one of `categories` is no total.

    Each batch is held back until enough rows follow it to hold the footer.
    """
    held: list[Table] = []
    for batch in batches:
        if held and (_data_rows(batch.cells) >= FOOTER_ROWS or sum(map(len, held[1:])) > _SHEET_ROWS):
            yield from held
            held = []
        held.append(batch)
        while sum(_data_rows(later.cells) for later in held[1:]) >= FOOTER_ROWS:
            yield held.pop(0)
    yield _trimmed(joined(held), TOTALS - set(categories))


def _trimmed(table: Table, totals: set[str]) -> Table:
    cells, notes = table.cells, list(table.notes)
    end = _data_rows(cells)
    if remarks := _note_rows(table, end, totals):
        assert table.lines is not None
        notes.append(skipped_notes(len(remarks), table.lines[remarks[0]]))
        end = _data_rows(cells.slice(0, remarks[0]))
    if word := _total_word(cells.slice(0, end), totals):
        notes.append(f"Skipped the last row, {quoted(word)}.")
        end = _data_rows(cells.slice(0, end - 1))
    elif not remarks:
        if len(table) - end <= 1:
            return table  # one empty row is how a program saves a row of missing cells; padding comes in runs
        notes.append(f"Skipped {counted(len(table) - end, 'empty row')} at the end.")
    return replace(table, notes=tuple(notes)).take(np.arange(end))


def _note_rows(table: Table, end: int, totals: set[str]) -> list[int]:
    """The notes that end the first `end` rows: text alone in the first column, after a gap or a row of totals."""
    if table.cells.width == 1 or table.lines is None:
        return []
    lone: list[int] = []
    for row in reversed(range(max(0, end - MOST_NOTES), end)):
        first, *others = ((cell or "").strip() for cell in table.cells.row(row))
        if any(others):
            break
        if first:
            lone.insert(0, row)
    for index, row in enumerate(lone):
        above = table.cells.slice(0, _data_rows(table.cells.slice(0, row)))
        if not len(above):
            continue
        follows_a_gap = table.lines[row] - table.lines[len(above) - 1] > 1
        is_apart = follows_a_gap or _total_word(above, totals)
        if is_apart and is_note(table.cells[row, 0], above.to_series(0).tail(_ROWS_TO_ADD).to_list()):
            return lone[index:]
    return []


def _data_rows(cells: pl.DataFrame) -> int:
    """The number of rows up to the last that is not empty."""
    if not cells.height or any(cell and cell.strip() for cell in cells.row(-1)):
        return cells.height
    filled = np.zeros(cells.height, bool)
    for name in cells.columns:
        spellings = Spellings(column_of(cells, name))
        filled |= np.array([bool(text.strip()) for text in spellings.written])[spellings.codes]
    return int(np.flatnonzero(filled).max(initial=-1)) + 1


def _total_word(cells: pl.DataFrame, totals: set[str]) -> str | None:
    """The word in the last row, if that is a lone "Total" or the like, under numbers or beside a real sum."""
    if cells.height < 2:
        return None
    filled = [(name, cell.strip()) for name, cell in cells.row(-1, named=True).items() if cell and cell.strip()]
    (name, word), *sums = filled
    if name_key(word).rstrip(":") not in totals:
        return None
    worded = [cell for _, cell in sums if cell[0].isalpha()]
    if np.isnan(lone_numbers(worded, None)).any():  # such as a name, which a row of totals does not have
        return None
    above = cells.slice(max(0, cells.height - 1 - _ROWS_TO_ADD), min(_ROWS_TO_ADD, cells.height - 1))
    columns = {column: [cell or "" for cell in column_of(above, column)] for column, _ in filled}
    if name_key(word) in map(name_key, columns[name]):
        return None
    is_under_numbers = 2 * np.isfinite(lone_numbers(columns[name], None)).sum() > above.height
    is_whole = above.height == cells.height - 1
    adds_up = any(_is_sum(cell, columns[column], mark, is_whole=is_whole) for column, cell in sums for mark in ".,")
    return word if is_under_numbers or adds_up else None


def _is_sum(cell: str, cells: list[str], mark: str, *, is_whole: bool) -> bool:
    """Whether a cell is the total of others. Unless they are the whole column, it need only be at least their sum."""
    *parts, total = lone_numbers([*cells, cell], mark).tolist()
    with np.errstate(over="ignore", invalid="ignore"):
        added = np.nansum(parts)
    if is_whole:
        return bool(added and np.isclose(total, added, rtol=0.01))
    return bool(added and total >= added and not any(part < 0 for part in parts))
