"""What spreadsheets leave below a table: rows of bare separators, and a row of totals."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.tables.names import quoted
from nearkin.tables.table import Table, column_of, joined

_TOTALS = {"total", "totals", "grand total", "sum"}


def without_footer(batches: Iterable[Table]) -> Iterator[Table]:
    """The batches of a file of text cells, less its footer. Each is held back until a later one shows more data."""
    held: list[Table] = []
    for batch in batches:
        if held and _data_rows(batch.cells):
            yield from held
            held = []
        held.append(batch)
    last = joined(held)
    end = _data_rows(last.cells)
    if end and (word := _total_word(last.cells[:end])):
        last = replace(last, notes=(*last.notes, f"Skipped the last row, {quoted(word)}."))
        end -= 1
    elif len(last) - end == 1:
        end += 1  # one empty row is how a program saves a row of missing cells; padding comes in runs
    yield last if end == len(last) else last.take(np.arange(end))


def _data_rows(cells: pl.DataFrame) -> int:
    """The number of rows up to the last that is not empty."""
    if not cells.height or any(cell and cell.strip() for cell in cells.row(-1)):
        return cells.height
    filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False)).to_series().arg_true()
    return int(filled[-1]) + 1 if len(filled) else 0


def _total_word(cells: pl.DataFrame) -> str | None:
    """The word in the last row, if that is "Total" or the like, once in its column and followed only by numbers."""
    filled = [(name, cell.strip()) for name, cell in cells.row(-1, named=True).items() if cell and cell.strip()]
    (name, word), *sums = filled
    if word.lower().rstrip(":") not in _TOTALS or any(cell[0].isalpha() for _, cell in sums):
        return None
    return word if cells.height > 1 and (column_of(cells, name).str.strip_chars() == word).sum() == 1 else None
