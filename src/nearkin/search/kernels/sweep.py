"""Measure every row: for a few queries, or where neither boxes nor a screen can rule rows out."""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Rows
from nearkin.search.kernels.collector import PANEL, Nearest, begin, collect_in_parts, finish
from nearkin.search.kernels.columns import BATCH, gaps_at, row_starts
from nearkin.search.kernels.jit import kernel
from nearkin.search.kernels.lanes import aligned, store
from nearkin.search.kernels.panel import visit_panel
from nearkin.search.metrics import Fold

# A block's queries should stay in the second-level cache.
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Sweep:
    fold: Fold
    rows: Rows
    picks: Ints

    @property
    def block(self) -> int:
        return max(8, _BLOCK_CELLS // self.rows.shape[1])

    def arrange(self, job: object) -> None:
        return None

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        def fill(nearest: Nearest, share: slice) -> None:
            panel = aligned((self.rows.shape[1] + BATCH, PANEL), np.float64)
            panel.fill(0)
            _sweep(self.fold, self.rows, self.picks[share], queries, nearest, panel, np.zeros(self.rows.shape[1]))

        return collect_in_parts(fill, len(self.picks), len(queries), k, width, slack, threads)


@kernel
def _sweep(
    fold: Fold, rows: Rows, picks: Ints, queries: Floats, nearest: Nearest, panel: Floats, zeros: Floats
) -> None:
    for query in range(len(queries)):
        begin(nearest, query)
    for start in range(0, len(picks), PANEL):
        stop = start + PANEL if start + PANEL < len(picks) else len(picks)
        # Last batch first: in a short panel its spare lanes land on the next column, which the others then write.
        for batch in range((stop - start - 1) // BATCH * BATCH, -1, -BATCH):
            starts = row_starts(picks, start + batch, stop, rows.shape[1])
            place = batch
            for column in range(0, rows.shape[1], BATCH):
                for values in gaps_at(rows, starts, column, zeros, 0):
                    store(panel, place, values)
                    place += stop - start
        for query in range(len(queries)):
            visit_panel(fold, panel, 0, picks, start, stop, queries, query, nearest, query)
    for query in range(len(queries)):
        finish(nearest, query, query)
