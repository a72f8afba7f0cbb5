"""Check what callers hand in, and bring it to the one layout that the algorithms read."""

from collections.abc import Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import kernels_are_loaded
from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.threads import run_all, spans

TRAINING, NEW = "the training data", "the new data"

# Cells checked at a time: few enough that the copy which follows finds them in cache.
_COPY_CELLS = 1 << 17
# So few pieces do not pay for a thread.
_FEW_PIECES = 4
# Once Numba is loaded, a table this large is worth a kernel.
_COMPILED_CELLS = 1 << 12


def as_rows(data: Any, name: str) -> NDArray[Any]:
    """View lists, an array or a frame as a table of real numbers, without copying an array."""
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        table = np.asarray(data)
        if table.dtype.kind in "OUS" or table.dtype.type is np.longdouble:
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


def is_sparse(table: Any) -> bool:
    """Without importing SciPy."""
    return hasattr(table, "tocsr")


def as_table(data: Any, name: str) -> Any:
    """As `as_rows`, but a sparse table stays sparse: CSR, with each row's cells in column order."""
    if not is_sparse(data):
        return as_rows(data, name)
    if data.ndim != 2 or data.dtype.kind not in "fiub" or not data.shape[1]:
        raise ValueError(f"{name} must be a table of real numbers, but it is {data.dtype} of shape {data.shape}")
    table = data.tocsr()
    if not table.has_canonical_format:
        table = table.copy()
        table.sum_duplicates()
    return table


def is_same_table(table: Any, rows: NDArray[Any]) -> bool:
    if is_sparse(table) or table.shape != rows.shape:
        return False
    return all(np.array_equal(table[span], rows[span]) for span in copy_spans(rows))


def check_width(queries: Any, width: int) -> None:
    if queries.shape[1] != width:
        raise ValueError(f"{NEW} has {queries.shape[1]} columns, but {TRAINING} has {width}")


def check_cells(table: Any, name: str, first_row: int = 0) -> None:
    """Refuse NaN and infinity, in an array or a CSR table."""
    if table.dtype.kind != "f":
        return
    if is_sparse(table):
        for cell in np.flatnonzero(~np.isfinite(table.data))[:1]:
            row = int(np.searchsorted(table.indptr, cell, side="right")) - 1
            check_cells(table[[row]].toarray(), name, row)
        return
    for span in copy_spans(table):
        if not np.isfinite(cells := table[span]).all():
            row, column = np.argwhere(~np.isfinite(cells))[0]
            fault = "NaN" if np.isnan(cells[row, column]) else "infinity"
            raise ValueError(f"{name} contains {fault} at row {first_row + span.start + row}, column {column}")


def checked_copy(table: NDArray[Any], name: str, cosine: bool, dtype: Any = None) -> Rows:
    """Rows for an index to keep: by default float32 where that loses nothing, and at length 1 under cosine."""
    fits_float32 = np.can_cast(table.dtype, np.float32) and not cosine
    copy = np.empty(table.shape, dtype or (np.float32 if fits_float32 else np.float64))

    def copy_span(span: slice) -> None:
        check_cells(table[span], name, span.start)
        # Adding zero (False suits any type) turns -0.0 into 0.0, since copies are found by their bits.
        np.add(unit_rows(table[span]) if cosine else table[span], False, out=copy[span], dtype=copy.dtype)

    pieces = copy_spans(table)
    run_all(copy_span, pieces, None if len(pieces) > _FEW_PIECES else 1)
    return copy


def unit_rows(table: NDArray[Any]) -> Floats:
    """Each row at length 1, but a row of zeros as it is."""
    return unit_rows_and_divisors(table)[0]


def unit_rows_and_divisors(table: NDArray[Any]) -> tuple[Floats, Floats]:
    """With the two numbers by which each row was divided in turn, shaped (row, 2)."""
    if table.size >= _COMPILED_CELLS and kernels_are_loaded():
        from nearkin.search.kernels.unit import scaled_to_unit

        return scaled_to_unit(table)
    columns = np.array(table.T, np.float64, order="C")
    # Dividing by the largest cell first keeps the squares in range, and makes exact multiples of a row equal.
    peaks = np.maximum(columns.max(axis=0), -columns.min(axis=0))
    columns /= (first := peaks + (peaks == 0))
    # NumPy adds across a table's rows in order, as every total must be, but along a lone column it adds in pairs.
    squares = columns * columns
    columns /= (second := np.sqrt(squares.sum(axis=0) if len(table) > 1 else squares.cumsum()[-1]) + (peaks == 0))
    return columns.T, np.column_stack([first, second])


def copy_spans(table: NDArray[Any]) -> list[slice]:
    return spans(len(table), max(1, _COPY_CELLS // table.shape[1]))
