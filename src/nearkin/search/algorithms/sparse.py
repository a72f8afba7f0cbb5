"""Screen sparse rows by the columns that they share with a panel of queries, and measure the few that are left.

With f(gap) for one column's term, a total is `alone(query) + alone(row) - shared`. `alone` is a row's total from the
origin, and `shared` sums f(a) + f(b) - f(a - b), which is 2ab for squares, over the columns that both rows store.
The panel's queries are spread into a dense table of just their columns, so one pass over a row serves them all.

The margin: the estimate and the real total differ only by rounding. No term passes through more than
m = cells(query) + cells(row) + 8 roundings, and the terms' sizes add up to at most 2 alone(query) + 2 alone(row) +
total. With u = 2**-53 the two differ, to first order, by at most 2mu (alone(query) + alone(row) + total). We allow
four times that, and SMALLEST_TOTAL for terms that underflow.

So an estimate bounds its total from both sides. Rows wait to be measured, and by then the upper bounds rule most out.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, first_lane, lane_at, load, multiply_add, splat
from nearkin.search.costs import collecting
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.kernels.collector import TopK, begin, collect_in_parts, collector, finish, push
from nearkin.search.kernels.compressed import Compressed, sparse_total
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import L2, SMALLEST_TOTAL, LInf, Norm, SearchBound
from nearkin.search.points.base import Points
from nearkin.search.points.sparse import SparsePoints

_MARGIN = 2.0**-50
# Queries in a panel.
_LANES = 32
# Pairs of a query and a row that may wait.
_MOST_WAITING = 1 << 14


class Panel(NamedTuple):
    """Room for the queries under way."""

    lines: Ints
    """For each column, its line in `values`, or 0 if none of the queries stores it."""
    values: Floats
    """Shaped (line, query)."""
    limits: Floats
    """For each query: a row is out if `alone(row) - shared` is above this."""
    hits: Ints
    """Those of one row's cells that are in the panel's columns."""
    uppers: TopK
    """The least upper bounds so far."""
    waiting: Ints
    """Pairs: a row's position * _LANES + a query's lane."""
    estimates: Floats
    """Their `alone(row) - shared`."""


def cost_estimates(points: Points, job: SearchJob) -> list[CostEstimate]:
    assert isinstance(points, SparsePoints)
    size, cells = len(points.row_ids), len(points.cells.values)
    return [CostEstimate(0, cells, (cells + 4 * size) / _LANES + 2 * collecting(size, job.k), SparseScan(points))]


class SparseScan(Searcher):
    block = 8 * _LANES

    def __init__(self, points: SparsePoints) -> None:
        self.points, self.norm = points, points.metric.norm
        self.alone, self.longest = points.cells.from_origin(self.norm), points.cells.longest()

    def find(self, queries: Any, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        asked, points = Compressed.of(queries), self.points
        # The largest gap is not a sum, so no screen holds for it.
        margin = np.nan if isinstance(self.norm, LInf) else (self.longest + asked.longest() + 8) * _MARGIN
        lines = 1 + min(_LANES * asked.longest(), queries.shape[1], len(asked.values))
        sizes = self.alone, asked.from_origin(self.norm)

        def fill(nearest: TopK, share: slice) -> None:
            panel = Panel(
                lines=np.zeros(queries.shape[1], np.uint32),
                values=aligned((lines, _LANES), np.float64),
                limits=np.empty(_LANES),
                hits=np.empty(self.longest + 1, np.uint64),
                uppers=collector(_LANES, _LANES, bound, width),
                waiting=np.empty(_MOST_WAITING, np.intp),
                estimates=np.empty(_MOST_WAITING),
            )
            squares = isinstance(self.norm, L2)
            _scan(self.norm, squares, points.cells, points.row_ids[share], asked, sizes, margin, panel, nearest)

        return collect_in_parts(fill, len(points.row_ids), queries.shape[0], bound, width, threads)


@kernel
def _scan(
    norm: Norm,
    squares: bool,
    rows: Compressed,
    row_ids: Ints,
    queries: Compressed,
    sizes: tuple[Floats, Floats],
    margin: float,
    panel: Panel,
    nearest: TopK,
) -> None:
    rows_alone, queries_alone = sizes
    for first in range(0, len(queries_alone), _LANES):
        count = min(_LANES, len(queries_alone) - first)
        _spread_queries(queries, first, count, panel)
        for lane in range(count):
            begin(nearest, first + lane)
            begin(panel.uppers, lane)
            panel.limits[lane] = _limit(nearest.bounds[first + lane], queries_alone[first + lane], margin)
        pairs = 0
        for position in range(len(row_ids)):
            row = row_ids[position]
            estimates = splat(rows_alone[row] * (1 - margin), _LANES) - _shared(norm, squares, rows, row, panel)
            # An estimate that has overflowed proves nothing, and fails one of these tests.
            out = bits(load(panel.limits, 0, _LANES) < estimates) & bits(estimates < np.inf)
            near = ~out & ((1 << count) - 1)
            while near:
                lane = first_lane(near)
                near &= near - 1
                estimate, alone = lane_at(estimates, lane), queries_alone[first + lane]
                panel.waiting[pairs] = position * _LANES + lane
                panel.estimates[pairs] = estimate
                pairs += 1
                upper = (estimate + 2 * margin * rows_alone[row] + alone * (1 + margin) + SMALLEST_TOTAL) * (1 + margin)
                # An overflow bounds nothing. Nor does a collector that does not sort, whose last slot is arbitrary.
                if upper >= 0 and nearest.sorts:
                    push(panel.uppers, lane, lane, splat(upper, 1), row_ids, position, position + 1)
                    panel.limits[lane] = min(panel.limits[lane], _limit(panel.uppers.bounds[lane], alone, margin))
            if pairs + _LANES > len(panel.waiting) or position == len(row_ids) - 1:
                _measure(norm, rows, row_ids, queries, first, panel, pairs, nearest)
                pairs = 0
        for query in range(first, first + count):
            finish(nearest, query, query)
        for cell in range(queries.starts[first], queries.starts[first + count]):
            panel.lines[queries.columns[cell]] = 0


@helper
def _measure(
    norm: Norm,
    rows: Compressed,
    row_ids: Ints,
    queries: Compressed,
    first: int,
    panel: Panel,
    pairs: int,
    nearest: TopK,
) -> None:
    """Measure those of the waiting pairs that the limits have not ruled out since, and collect them."""
    for pair in range(pairs):
        position, lane = divmod(panel.waiting[pair], _LANES)
        if not panel.limits[lane] < panel.estimates[pair] < np.inf:
            total = splat(sparse_total(norm, rows, row_ids[position], queries, first + lane), 1)
            push(nearest, first + lane, first + lane, total, row_ids, position, position + 1)


@helper
def _limit(bound: float, alone: float, margin: float) -> float:
    """What `Panel.limits` holds for a query, given a bound on its k-th total."""
    return bound + margin * bound - alone * (1 - margin) + SMALLEST_TOTAL if alone < np.inf else np.inf


@helper
def _spread_queries(queries: Compressed, first: int, count: int, panel: Panel) -> None:
    """Write `count` queries from `first` into the panel's dense table."""
    used = 0
    for lane in range(count):
        for cell in range(queries.starts[first + lane], queries.starts[first + lane + 1]):
            column = queries.columns[cell]
            if not panel.lines[column]:
                used += 1
                panel.lines[column] = used
                for other in range(_LANES):
                    panel.values[used, other] = 0
            panel.values[panel.lines[column], lane] = queries.values[cell]


@helper
def _shared(norm: Norm, squares: bool, rows: Compressed, row: int, panel: Panel) -> Any:
    """A row's `shared` with each of the panel's queries."""
    hits = np.uint64(0)
    for cell in range(rows.starts[row], rows.starts[row + 1]):
        panel.hits[hits] = cell
        hits += np.uint64(panel.lines[rows.columns[cell]] != 0)
    shared = zero = splat(0.0, _LANES)
    if squares:
        for hit in range(hits):
            asked, held = _hit(rows, panel, hit)
            shared = multiply_add(asked, held, shared)
        return shared * 2.0
    for hit in range(hits):
        asked, held = _hit(rows, panel, hit)
        shared = shared + (add_gap(norm, zero, asked) + add_gap(norm, 0.0, held) - add_gap(norm, zero, asked - held))
    return shared


@helper
def _hit(rows: Compressed, panel: Panel, hit: int) -> tuple[Any, float]:
    """The queries' values in a shared column, and the row's."""
    cell = panel.hits[hit]
    return load(panel.values, np.int64(panel.lines[rows.columns[cell]]) * _LANES, _LANES), rows.values[cell]
