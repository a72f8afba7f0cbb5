"""Rows at length 1, with the same bits as `rows.unit_rows_and_divisors` gives on NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import splat, store, where
from nearkin.search.kernels.columns import BATCH, batch_of, gaps_at


def scaled_to_unit(table: NDArray[Any]) -> tuple[Floats, Floats]:
    rows, divisors = np.array(table, np.float64, order="C"), np.empty((2, len(table) + BATCH))
    _scale(rows, np.arange(len(rows), dtype=np.uint32), np.zeros_like(rows[:1]), divisors)
    return rows, divisors[:, : len(rows)].T


@kernel
def _scale(rows: Floats, row_ids: Ints, zeros: Floats, divisors: Floats) -> None:
    for start in range(0, len(rows), BATCH):
        batch, zero = batch_of(row_ids, start, len(rows)), splat(0.0, BATCH)
        for by_length in range(2):
            total = zero
            for column in range(0, rows.shape[1], BATCH):
                for cells in gaps_at(rows, batch, column, zeros, 0, True):
                    total = total + cells * cells if by_length else np.maximum(total, abs(cells))
            store(divisors[by_length], start, where(zero < total, np.sqrt(total) if by_length else total, 1.0))
            for row in range(np.uint64(start), np.uint64(min(start + BATCH, len(rows)))):
                divisor = divisors[by_length, row]
                for column in range(rows.shape[1]):
                    rows[row, column] /= divisor
