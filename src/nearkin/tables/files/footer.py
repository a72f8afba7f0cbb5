"""What people leave below a table: a row of totals, notes, and rows of bare separators."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.tables.names import counted, quoted
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.table import Table, column_of, joined

_TOTALS = {"total", "totals", "grand total", "sum"}
_SHEET_ROWS = 1 << 20  # no spreadsheet pads a file with more
# Lone cells are looked for in this many rows from the end. A longer run is data with many gaps.
MOST_NOTES = 20
_NOTE = re.compile(r"[^\W\d]{2}.*:(?: |$)|\S+ +\S+ +\S|\*")


def is_note(text: str) -> bool:
    """Whether text reads as a note, not as a value: "Source: ...", "* estimated", or three words or more."""
    return _NOTE.match(text.strip()) is not None


def without_footer(batches: Iterable[Table]) -> Iterator[Table]:
    """The batches of a file of text cells, less its footer. Each is held back until a later one shows more data."""
    held: list[Table] = []
    for batch in batches:
        if held and (_data_rows(batch.cells) or sum(map(len, held[1:])) > _SHEET_ROWS):
            yield from held
            held = []
        held.append(batch)
    yield _trimmed(joined(held))


def _trimmed(table: Table) -> Table:
    cells, notes = table.cells, list(table.notes)
    end = _data_rows(cells)
    if remarks := _note_rows(table, end):
        notes.append(f"Skipped {counted(len(remarks), 'line')} below the table, from {quoted(cells[remarks[0], 0])}.")
        end = _data_rows(cells.slice(0, remarks[0]))
    if end and (word := _total_word(cells.slice(0, end))):
        notes.append(f"Skipped the last row, {quoted(word)}.")
        end = _data_rows(cells.slice(0, end - 1))
    elif len(table) - end <= 1 and not remarks:
        return table  # one empty row is how a program saves a row of missing cells; padding comes in runs
    return replace(table, notes=tuple(notes)).take(np.arange(end))


def _note_rows(table: Table, end: int) -> list[int]:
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
        above = _data_rows(table.cells.slice(0, row))
        apart = above and (table.lines[row] - table.lines[above - 1] > 1 or _total_word(table.cells.slice(0, above)))
        if apart and is_note(table.cells[row, 0]):
            return lone[index:]
    return []


def _data_rows(cells: pl.DataFrame) -> int:
    """The number of rows up to the last that is not empty."""
    if not cells.height or any(cell and cell.strip() for cell in cells.row(-1)):
        return cells.height
    filled = np.zeros(cells.height, bool)
    for spellings in (Spellings(column_of(cells, name)) for name in cells.columns):
        filled |= np.array([bool(text.strip()) for text in spellings.written])[spellings.codes]
    return int(np.flatnonzero(filled).max(initial=-1)) + 1


def _total_word(cells: pl.DataFrame) -> str | None:
    """The word in the last row, if that is "Total" or the like, once in its column and followed only by numbers."""
    filled = [(name, cell.strip()) for name, cell in cells.row(-1, named=True).items() if cell and cell.strip()]
    (name, word), *sums = filled
    if word.lower().rstrip(":") not in _TOTALS or any(cell[0].isalpha() for _, cell in sums):
        return None
    above = Spellings(column_of(cells, name).slice(0, cells.height - 1))
    return word if above.written and word.casefold() not in above.tidy else None
