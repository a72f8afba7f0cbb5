"""Measure every row: for a few queries, or where neither boxes nor a screen can rule rows out."""

from dataclasses import dataclass

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import aligned, store
from nearkin.search.kernels.collector import PANEL, Nearest, begin, collect_in_parts, finish
from nearkin.search.kernels.columns import BATCH, gaps_at, row_starts
from nearkin.search.kernels.panel import visit_panel
from nearkin.search.metrics import Norm

# A block's queries should stay in the second-level cache.
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Sweep:
    norm: Norm
    rows: Rows
    row_ids: Ints

    @property
    def block(self) -> int:
        return max(8, _BLOCK_CELLS // self.rows.shape[1])

    def arrange(self, job: object) -> None:
        return None

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        def fill(nearest: Nearest, share: slice) -> None:
            panel = aligned((self.rows.shape[1] + BATCH, PANEL), np.float64)
            panel.fill(0)
            _sweep(self.norm, self.rows, self.row_ids[share], queries, nearest, panel, np.zeros(self.rows.shape[1]))

        return collect_in_parts(fill, len(self.row_ids), len(queries), k, width, slack, threads)


@kernel
def _sweep(
    norm: Norm, rows: Rows, row_ids: Ints, queries: Floats, nearest: Nearest, panel: Floats, zeros: Floats
) -> None:
    for query in range(len(queries)):
        begin(nearest, query)
    for start in range(0, len(row_ids), PANEL):
        stop = start + PANEL if start + PANEL < len(row_ids) else len(row_ids)
        # Last batch first: in a short panel its spare lanes land on the next column, which the others then write.
        for batch in range((stop - start - 1) // BATCH * BATCH, -1, -BATCH):
            starts = row_starts(row_ids, start + batch, stop, rows.shape[1])
            place = batch
            for column in range(0, rows.shape[1], BATCH):
                for values in gaps_at(rows, starts, column, zeros, 0):
                    store(panel, place, values)
                    place += stop - start
        for query in range(len(queries)):
            visit_panel(norm, panel, 0, row_ids, start, stop, queries, query, nearest, query)
    for query in range(len(queries)):
        finish(nearest, query, query)
