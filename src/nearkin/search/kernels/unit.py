"""Rows at length 1, with the same bits as `rows.unit_rows` gives on NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import splat, store, where
from nearkin.search.kernels.columns import BATCH, gaps_at, row_starts


def scaled_to_unit(table: NDArray[Any]) -> Floats:
    rows = np.array(table, np.float64, order="C")
    _scale(rows, np.arange(len(rows), dtype=np.uint32), np.zeros(rows.shape[1]), np.empty(BATCH))
    return rows


@kernel
def _scale(rows: Floats, row_ids: Ints, zeros: Floats, divisors: Floats) -> None:
    for start in range(0, len(rows), BATCH):
        starts, zero = row_starts(row_ids, start, len(rows), rows.shape[1]), splat(0.0, BATCH)
        for by_length in (False, True):
            total = zero
            for column in range(0, rows.shape[1], BATCH):
                for cells in gaps_at(rows, starts, column, zeros, 0):
                    total = total + cells * cells if by_length else np.maximum(total, abs(cells))
            store(divisors, 0, where(zero < total, np.sqrt(total) if by_length else total, 1.0))
            for row in range(np.uint64(start), np.uint64(min(start + BATCH, len(rows)))):
                divisor = divisors[row - np.uint64(start)]
                for column in range(rows.shape[1]):
                    rows[row, column] /= divisor
