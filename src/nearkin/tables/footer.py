"""What spreadsheets leave below a table: rows of bare separators, and a row of totals."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.tables.names import quoted
from nearkin.tables.spellings import Spellings
from nearkin.tables.table import Table, column_of, joined

_TOTALS = {"total", "totals", "grand total", "sum"}
_SHEET_ROWS = 1 << 20  # no spreadsheet pads a file with more


def without_footer(batches: Iterable[Table]) -> Iterator[Table]:
    """The batches of a file of text cells, less its footer. Each is held back until a later one shows more data."""
    held: list[Table] = []
    for batch in batches:
        if held and (_data_rows(batch.cells) or sum(map(len, held[1:])) > _SHEET_ROWS):
            yield from held
            held = []
        held.append(batch)
    last = joined(held)
    end = _data_rows(last.cells)
    if end and (word := _total_word(last.cells.slice(0, end))):
        last = replace(last, notes=(*last.notes, f"Skipped the last row, {quoted(word)}."))
        end -= 1
    elif len(last) - end == 1:
        end += 1  # one empty row is how a program saves a row of missing cells; padding comes in runs
    yield last if end == len(last) else last.take(np.arange(end))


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
