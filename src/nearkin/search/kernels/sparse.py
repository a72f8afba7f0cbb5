"""Our own metrics on sparse rows, equal to the bit to those on their dense form.

A column where both rows are zero adds nothing to a total, so walking the stored cells of two rows in column order
makes the very sum that the dense indexes make. That walk is slow, and a screen spares most rows from it.

With f(gap) for one column's term, a total is `alone(query) + alone(row) - shared`. `alone` is a row's total from the
origin, and `shared` sums f(a) + f(b) - f(a - b) over the columns that both rows store. Going through the query's
columns in the transposed table gives `shared` for every row, at the cost of a sparse product.

The margin: the estimate and the real total are sums of the same floats, so they differ only by the rounding of
additions. No term passes through more than m = cells(query) + cells(row) + 4 of them, and the terms' sizes add up to
at most 2 alone(query) + 2 alone(row) + total. With u = 2**-53 the two differ, to first order, by at most
2mu (alone(query) + alone(row) + total). We allow four times that.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import spread
from nearkin.search.kernels.collector import Nearest, begin, collector, finish, offer
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import L1, L2, SMALLEST_TOTAL, LInf, Metric, Norm

_SIZES = L1()


class Cells(NamedTuple):
    """A compressed table: line i holds `values[starts[i]:starts[i + 1]]`, at those `places`, in order."""

    starts: Ints
    places: Ints
    values: Floats

    @classmethod
    def of(cls, table: Any) -> Self:
        # Unsigned, so that Numba need not allow for counting from the end.
        return cls(table.indptr.astype(np.uint64), table.indices.astype(np.uint32), table.data)

    def longest(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    def alone(self, norm: Norm) -> Floats:
        totals = np.empty(len(self.starts) - 1)
        _fold_lines(norm, self, totals)
        return totals


@dataclass(frozen=True)
class Sparse:
    """A `DistanceFunction` for finite float64 CSR tables in canonical form. Rows and queries must be `prepared`."""

    metric: Metric

    def __call__(self, rows: Any) -> "_Index":
        cells = Cells.of(rows)
        return _Index(self.metric, cells, Cells.of(rows.tocsc()), cells.alone(self.metric.norm), cells.longest())

    def prepared(self, table: Any) -> Any:
        """Under cosine, which takes no empty row, this is what `unit_rows` makes of the dense form."""
        if not self.metric.cosine:
            return table
        lengths = np.diff(table.indptr)
        values = table.data / np.repeat(np.maximum.reduceat(np.abs(table.data), table.indptr[:-1]), lengths)
        unit = csr_array((values, table.indices, table.indptr), table.shape)
        unit.data /= np.repeat(np.sqrt(Cells.of(unit).alone(L2())), lengths)
        return unit


@dataclass(frozen=True, eq=False)
class _Index:
    metric: Metric
    rows: Cells
    columns: Cells
    alone: Floats
    longest: int

    def __call__(self, queries: Any, k: int) -> Floats:
        norm, cells = self.metric.norm, Cells.of(queries)
        # The largest gap is not a sum, so no screen holds for it.
        margin = np.inf if isinstance(norm, LInf) else (self.longest + cells.longest() + 4) * 2.0**-50
        nearest = collector(queries.shape[0], 1, k, k, self.metric.slack)
        totals = np.zeros((queries.shape[0], len(self.alone)))
        lost = _measure(norm, self.rows, self.columns, self.alone, cells, cells.alone(norm), margin, nearest, totals)
        self.metric.require_range(nearest.totals[k - 1], np.array([lost]))
        return self.metric.finish(totals)


@kernel
def _fold_lines(norm: Norm, cells: Cells, totals: Floats) -> None:
    for line in range(len(totals)):
        total = 0.0
        for cell in range(cells.starts[line], cells.starts[line + 1]):
            total = add_gap(norm, total, cells.values[cell])
        totals[line] = total


@kernel
def _measure(
    norm: Norm,
    rows: Cells,
    columns: Cells,
    rows_alone: Floats,
    queries: Cells,
    queries_alone: Floats,
    margin: float,
    nearest: Nearest,
    totals: Floats,
) -> float:
    """Fill `totals`, which starts as zeros, with infinity where a row is out of reach.

    Returns a total that has underflowed between unequal rows, or else infinity.
    """
    underflow = np.inf
    for query in range(len(totals)):
        begin(nearest, 0)
        line, limit = totals[query], nearest.reaches[0]
        _add_shared(norm, columns, queries, query, line)
        for row in range(len(line)):
            apart = queries_alone[query] + rows_alone[row]
            estimate, line[row] = apart - line[row], np.inf
            # An estimate that has overflowed proves nothing, and fails this test.
            if estimate - margin * apart > limit + margin * limit and estimate < np.inf:
                continue
            total = _total(norm, rows, row, queries, query, limit)
            if total <= limit:
                line[row] = total
                # Only the reach is wanted of the collector, so any number will do for the row's.
                offer(nearest, 0, query, spread(total, 1), rows.starts, 0, 1)
                limit = nearest.reaches[0]
            if total < SMALLEST_TOTAL and total <= limit and _total(_SIZES, rows, row, queries, query, 0.0) > 0:
                underflow = total
        finish(nearest, 0, query)
    return underflow


@helper
def _add_shared(norm: Norm, columns: Cells, queries: Cells, query: int, shared: Floats) -> None:
    for cell in range(queries.starts[query], queries.starts[query + 1]):
        column, value = queries.places[cell], queries.values[cell]
        own_term = add_gap(norm, 0.0, value)
        for held in range(columns.starts[column], columns.starts[column + 1]):
            other = columns.values[held]
            shared[columns.places[held]] += add_gap(norm, own_term, other) - add_gap(norm, 0.0, other - value)


@helper
def _total(norm: Norm, rows: Cells, row: int, queries: Cells, query: int, limit: float) -> float:
    """The real total, or as much of it as passes `limit`."""
    total = 0.0
    held, last = np.int64(rows.starts[row]), np.int64(rows.starts[row + 1])
    for cell in range(queries.starts[query], queries.starts[query + 1]):
        while held < last and rows.places[held] < queries.places[cell]:
            total = add_gap(norm, total, rows.values[held])
            held += 1
        if held < last and rows.places[held] == queries.places[cell]:
            total = add_gap(norm, total, rows.values[held] - queries.values[cell])
            held += 1
        else:
            total = add_gap(norm, total, queries.values[cell])
        if total > limit:
            return total
    for rest in range(held, last):
        total = add_gap(norm, total, rows.values[rest])
    return total
