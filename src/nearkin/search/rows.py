"""Check what callers hand in, and bring it to the one layout that the indexes read."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Rows
from nearkin.search.threads import run_all, spans

# Cells copied at a time: few enough that the check which follows finds them in cache.
_COPY_CELLS = 1 << 18


def as_rows(data: Any, name: str) -> NDArray[Any]:
    """View lists, an array or a frame as a table of real numbers, without copying an array."""
    if isinstance(data, np.ma.MaskedArray):
        data = data.astype(np.float64).filled(np.nan)
    try:
        table = np.asarray(data)
        if table.dtype.kind in "OUS":
            table = table.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name}: {_first_fault(data) or error}") from None
    if table.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, not {table.dtype}")
    if table.shape == (0,):
        raise ValueError(f"{name} has no rows")
    if table.ndim != 2:
        raise ValueError(f"{name} must be a table of rows and columns, but its shape is {table.shape}")
    if table.shape[1] == 0:
        raise ValueError(f"{name} has no columns")
    return table


def _first_fault(data: Any) -> str | None:
    table = np.asarray(data, dtype=object)
    if table.ndim == 1 and all(isinstance(row, Sized) and not isinstance(row, str) for row in table):
        for position, row in enumerate(table):
            if len(row) != len(table[0]):
                return f"row {position} has {len(row)} columns, but row 0 has {len(table[0])}"
    for (position, column), cell in np.ndenumerate(table) if table.ndim == 2 else ():
        try:
            float(cell)
        except (TypeError, ValueError, OverflowError):
            return f"row {position}, column {column} is {cell!r}, which is not a number"
    return None


def require_finite(table: NDArray[Any], name: str, first_row: int = 0) -> None:
    if table.dtype.kind == "f" and not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        fault = "NaN" if np.isnan(table[row, column]) else "infinity"
        raise ValueError(f"{name} contains {fault} at row {first_row + row}, column {column}")


def checked_copy(table: NDArray[Any], name: str, threads: int, *, wide: bool = False) -> Rows:
    """Copy to float32 where the type fits in it, unless `wide`; else to float64."""
    copy = np.empty(table.shape, np.float32 if np.can_cast(table.dtype, np.float32) and not wide else np.float64)

    def copy_span(span: slice) -> None:
        copy[span] = table[span]
        if table.dtype.kind == "f":
            require_finite(copy[span], name, span.start)

    run_all(copy_span, spans(len(table), max(1, _COPY_CELLS // table.shape[1])), threads)
    return copy


def unit_copy(table: NDArray[Any], name: str, threads: int) -> Rows:
    """Copy to float64 with each row at length 1, for cosine."""
    copy = np.empty(table.shape)

    def copy_span(span: slice) -> None:
        rows = copy[span]
        rows[:] = table[span]
        require_finite(rows, name, span.start)
        largest = np.abs(rows).max(axis=1, keepdims=True)
        if not largest.all():
            raise ValueError(f"{name} is all zeros at row {span.start + largest.argmin()}, which has no cosine")
        # Dividing by the largest cell first keeps the squares in range, and makes exact multiples of a row equal.
        rows /= largest
        # A running sum goes from the first column to the last, as every other total does.
        rows /= np.sqrt(np.cumsum(rows * rows, axis=1)[:, -1:])

    run_all(copy_span, spans(len(table), max(1, _COPY_CELLS // table.shape[1])), threads)
    return copy
