"""The real distance, from one query to several rows at once.

Each lane is one row, so each total is still added up from the first column to the last. A panel holds its rows
column by column: with three rows, `x0 x1 x2 y0 y1 y2 z0 z1 z2`.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper
from nearkin.runtime.lanes import bits, convert, load, splat
from nearkin.search import costs
from nearkin.search.kernels.collector import PANEL, TopK, push
from nearkin.search.kernels.columns import BATCH, batch_of, gaps_at, prefetch_row
from nearkin.search.metrics import Lp, Norm

# Columns between checks that every row is already beyond the bound. A check that ends the sum is a missed branch.
_EARLY_EXIT_COLUMNS = 32


def add_gap(norm: Norm, total: Any, gap: Any) -> Any:
    """`norm.add`, which Numba cannot call as a method."""


@overload(add_gap, strict=False, jit_options={"forceinline": True, "_nrt": False})  # type: ignore[untyped-decorator]
def _fold_method(norm: Any, total: Any, gap: Any) -> Any:
    return norm.instance_class.add


@helper
def panel_totals(norm: Norm, cells: Rows, place: int, count: int, queries: Floats, query: int, bound: float) -> Any:
    """Of the `count` rows whose panel begins at `place` in `cells`. Sums may stop once all are beyond `bound`."""
    totals = splat(0.0, PANEL)
    for column in range(queries.shape[1]):
        values = convert(load(cells, place + column * count, PANEL), np.float64)
        totals = add_gap(norm, totals, values - queries[query, column])
        if column % _EARLY_EXIT_COLUMNS == _EARLY_EXIT_COLUMNS - 1 and not bits(totals <= bound):
            break
    return totals


@helper
def visit_rows(norm: Norm, rows: Rows, row_ids: Ints, count: int, queries: Floats, query: int, nearest: TopK) -> None:
    """Measure and collect the rows row_ids[:count], straight from the table."""
    fetched = 0
    for start in range(0, count, BATCH):
        while fetched < count and fetched < start + 2 * BATCH:
            prefetch_row(rows, row_ids[fetched])
            fetched += 1
        stop = start + BATCH if start + BATCH < count else count
        totals = batch_totals(norm, rows, row_ids, start, stop, queries, query)
        push(nearest, query, query, totals, row_ids, start, stop)


@helper
def batch_totals(norm: Norm, rows: Rows, row_ids: Ints, start: int, stop: int, queries: Rows, query: int) -> Any:
    """Of the rows row_ids[start:stop], which are no more than BATCH."""
    batch, totals = batch_of(row_ids, start, stop), splat(0.0, BATCH)
    for column in range(0, rows.shape[1], BATCH):
        for gaps in gaps_at(rows, batch, column, queries, query, False):
            totals = add_gap(norm, totals, gaps)
    return totals


@helper
def root(norm: Norm, total: float) -> float:
    """The Euclidean or Manhattan distance that a total stands for. One from codes may be a little under 0."""
    return np.sqrt(total if total > 0 else 0.0) if norm.power == 2 else total


def gap_cost(norm: Norm) -> float:
    """Nanoseconds for one column of one row in a panel."""
    return costs.POWER_GAP if isinstance(norm, Lp) else costs.PANEL_COLUMN / PANEL
