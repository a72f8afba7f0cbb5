"""The real distance between sparse rows.

A column where both rows are zero adds nothing to a total, so walking the stored cells of two rows in column order
makes the very sum that the dense algorithms make.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import L1, Norm


class Compressed(NamedTuple):
    """A CSR table: row i holds `values[starts[i]:starts[i + 1]]`, in those `columns`, in order."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, table: Any) -> Self:
        # Unsigned, so that Numba need not allow for counting from the end.
        columns = table.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(table.indptr.astype(np.uint64), columns, table.data)

    def longest(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    def from_origin(self, norm: Norm) -> Floats:
        totals = np.empty(len(self.starts) - 1)
        _from_origin(norm, self, totals)
        return totals

    def totals(self, norm: Norm, row_ids: Ints, queries: Self) -> Floats:
        """Shaped (query, row id)."""
        totals = np.empty((len(queries.starts) - 1, len(row_ids)))
        for query, line in enumerate(totals):
            _pair_totals(norm, self, row_ids.astype(np.intp), queries, np.full(len(line), query), line)
        return totals

    def any_differs(self, rows: Ints, queries: Self, asked: Ints) -> bool:
        if not len(rows):
            return False
        gaps = np.empty(len(rows))
        _pair_totals(L1(), self, rows.astype(np.intp), queries, asked.astype(np.intp), gaps)
        return bool(gaps.any())


@kernel
def _from_origin(norm: Norm, rows: Compressed, totals: Floats) -> None:
    for row in range(len(totals)):
        total = 0.0
        for cell in range(rows.starts[row], rows.starts[row + 1]):
            total = add_gap(norm, total, rows.values[cell])
        totals[row] = total


@kernel
def _pair_totals(norm: Norm, rows: Compressed, row_ids: Ints, queries: Compressed, asked: Ints, out: Floats) -> None:
    for pair in range(len(out)):
        out[pair] = sparse_total(norm, rows, row_ids[pair], queries, asked[pair])


@helper
def sparse_total(norm: Norm, rows: Compressed, row: int, queries: Compressed, query: int) -> float:
    held, held_end = rows.starts[row], rows.starts[row + 1]
    asked, asked_end = queries.starts[query], queries.starts[query + 1]
    total = 0.0
    # Which row has the next column is a coin toss, so this loop takes no branch on it.
    while held < held_end and asked < asked_end:
        in_row, in_query = rows.columns[held] <= queries.columns[asked], rows.columns[held] >= queries.columns[asked]
        total = add_gap(norm, total, rows.values[held] * in_row - queries.values[asked] * in_query)
        held, asked = held + np.uint64(in_row), asked + np.uint64(in_query)
    for cell in range(held, held_end):
        total = add_gap(norm, total, rows.values[cell])
    for cell in range(asked, asked_end):
        total = add_gap(norm, total, queries.values[cell])
    return total
