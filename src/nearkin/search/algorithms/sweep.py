"""Measure every row: for a few queries, or where neither boxes nor a screen can rule rows out."""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import aligned, store
from nearkin.search import costs
from nearkin.search.costs import collecting
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.kernels.collector import PANEL, TopK, begin, collect_in_parts, finish, push
from nearkin.search.kernels.columns import BATCH, batch_of, gaps_at
from nearkin.search.kernels.panel import gap_cost, panel_totals
from nearkin.search.metrics import Norm, SearchBound
from nearkin.search.points.base import Points

# A block's queries should stay in the second-level cache.
_BLOCK_CELLS = 1 << 16


def cost_estimates(points: Points, job: SearchJob) -> list[CostEstimate]:
    size, width, norm = len(points.row_ids), points.rows.shape[1], points.metric.norm
    per_query = size * (costs.SWEEP_PAIR + width * gap_cost(norm)) + collecting(size, job.k)
    return [
        CostEstimate(
            0, size * (costs.SWEEP_ROW + costs.SWEEP_CELL * width), per_query, Sweep(norm, points.rows, points.row_ids)
        )
    ]


class Sweep(Searcher):
    def __init__(self, norm: Norm, rows: Rows, row_ids: Ints) -> None:
        self.norm, self.rows, self.row_ids = norm, rows, row_ids
        self.block = max(8, _BLOCK_CELLS // rows.shape[1])

    def find(self, queries: Floats, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        def fill(nearest: TopK, share: slice) -> None:
            panel = aligned((self.rows.shape[1] + BATCH, PANEL), np.float64)
            panel.fill(0)
            _sweep(self.norm, self.rows, self.row_ids[share], queries, nearest, panel, np.zeros_like(queries[:1]))

        return collect_in_parts(fill, len(self.row_ids), len(queries), bound, width, threads)


@kernel
def _sweep(norm: Norm, rows: Rows, row_ids: Ints, queries: Floats, nearest: TopK, panel: Floats, zeros: Floats) -> None:
    for query in range(len(queries)):
        begin(nearest, query)
    for start in range(0, len(row_ids), PANEL):
        stop = start + PANEL if start + PANEL < len(row_ids) else len(row_ids)
        # Last batch first: in a short panel its spare lanes land on the next column, which the others then write.
        for batch in range((stop - start - 1) // BATCH * BATCH, -1, -BATCH):
            picks = batch_of(row_ids, start + batch, stop)
            place = batch
            for column in range(0, rows.shape[1], BATCH):
                for values in gaps_at(rows, picks, column, zeros, 0, True):
                    store(panel, place, values)
                    place += stop - start
        for query in range(len(queries)):
            totals = panel_totals(norm, panel, 0, stop - start, queries, query, nearest.bounds[query])
            push(nearest, query, query, totals, row_ids, start, stop)
    for query in range(len(queries)):
        finish(nearest, query, query)
