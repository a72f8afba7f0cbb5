"""Columns in which each cell is a list of numbers."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import counted, quoted
from nearkin.tables.parsing.spellings import MISSING, is_text
from nearkin.tables.table import Table, column_of

# As a list or an array is written to a CSV file: [0.1, -0.2] or [0.1 -0.2].
_WRITTEN_LIST = re.compile(r"\s*\[[-+.,\se]*+\d[-+.,\d\se]*+\]\s*", re.IGNORECASE)
# Shorter lists in text, such as [0, 10], are more likely ranges or sets.
_SHORTEST_WRITTEN = 8
# Far below where a distance would overflow.
_LARGEST = 1e30


def holds_lists(cells: pl.Series) -> bool:
    """Whether a column's type is lists of numbers, or all of its text is long lists of decimals."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        return cells.dtype.inner.is_numeric()
    if cells.dtype != pl.String:
        return False
    found = False
    for cell in cells:
        if not _is_missing(cell):
            if not _WRITTEN_LIST.fullmatch(cell):
                return False
            found = found or ("." in cell and len(_split(cell)) >= _SHORTEST_WRITTEN)
    return found


def read_embeddings(table: Table, name: str, length: int | None = None) -> NDArray[Any]:
    """A row for each cell, all NaN if it is missing. Each must have `length` numbers, or else as many as most have."""
    lists, number = _lists(table, name)
    filled = lists.is_not_null().to_numpy()
    lengths = np.nan_to_num(lists.list.len().to_numpy()).astype(np.intp)
    usual = int(np.bincount(lengths[lengths > 0], minlength=1).argmax()) if length is None else length
    uneven = filled & (lengths != usual)
    if uneven.any():
        row = int(uneven.argmax())
        others, advice = ("the training rows", "") if length else ("most rows", ", or name the column in --ignore")
        raise ValueError(
            f"{table.place(row, name)}: the list has {counted(int(lengths[row]), 'number')}, but {others} have "
            f"{usual:,}. Make an embedding's lists equally long{advice}."
        )
    vectors = np.full((len(lists), usual), np.nan, np.float32 if number == pl.Float32 else np.float64)
    if usual and filled.any():
        vectors[filled] = lists.gather(np.flatnonzero(filled)).cast(pl.Array(number, usual)).to_numpy()
    broken = ~(np.abs(vectors) < _LARGEST).all(axis=1) & ~np.isnan(vectors).all(axis=1)
    if broken.any():
        raise ValueError(
            f"{table.place(int(broken.argmax()), name)}: the list has a missing, infinite or huge number. "
            "Correct it or leave the cell empty."
        )
    vectors += 0.0  # -0 would make copies differ
    return vectors


def _lists(table: Table, name: str) -> tuple[pl.Series, type[pl.DataType]]:
    """The column as lists of floats, and the type of those."""
    cells = column_of(table.cells, name)
    if isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric():
        number = pl.Float32 if cells.dtype.inner in (pl.Float16, pl.Float32) else pl.Float64
        return cells.cast(pl.List(number)), number
    if not is_text(cells.dtype) and not (cells.dtype.is_float() and np.isnan(cells.to_numpy()).all()):
        raise ValueError(f"{table.name}: column {quoted(name)} holds {cells.dtype}, not lists of numbers")
    lists = []
    for row, cell in enumerate(cells.cast(pl.String)):
        try:
            lists.append(None if _is_missing(cell) else pl.Series(np.array(_split(cell), float)))
        except ValueError:
            raise ValueError(f"{table.place(row, name)}: {quoted(cell)} is not a list of numbers") from None
    return pl.Series(lists, dtype=pl.List(pl.Float64)), pl.Float64


def _split(cell: str) -> list[str]:
    return cell.strip().strip("[]").replace(",", " ").split()


def _is_missing(cell: str | None) -> bool:
    return cell is None or cell.strip().lower() in MISSING
