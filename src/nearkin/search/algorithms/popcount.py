"""Measure every row of packed bits, by counting the set bits of each word."""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import convert, count_bits, load, splat
from nearkin.search import costs
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.kernels.collector import PANEL, TopK, begin, collect_in_parts, finish, push
from nearkin.search.metrics import SearchBound
from nearkin.search.points.bits import BitPoints

# Rows that a query meets at a time, which stay in the first-level cache for the block's other queries.
_RUN = 8 * PANEL


def cost_estimates(points: BitPoints, job: SearchJob) -> list[CostEstimate]:
    size, words = len(points.row_ids), points.rows.shape[1]
    return [CostEstimate(0, 0, size * (words + 1) * costs.BIT_WORD + costs.collecting(size, job.k), Popcount(points))]


class Popcount(Searcher):
    block = 128

    def __init__(self, points: BitPoints) -> None:
        self.points = points
        rows = points.rows[points.row_ids]
        runs = np.pad(rows, ((0, -len(rows) % _RUN), (0, 0))).reshape(-1, _RUN, rows.shape[1])
        self.runs = np.ascontiguousarray(runs.transpose(0, 2, 1))

    def find(self, queries: Ints, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        points = self.points
        columns = 0 if points.metric.jaccard else points.width

        def fill(nearest: TopK, share: slice) -> None:
            row_ids = points.row_ids[share.start * _RUN : share.stop * _RUN]
            _count(self.runs[share], row_ids, queries, columns, np.empty((2, _RUN), np.int64), nearest)

        return collect_in_parts(fill, len(self.runs), len(queries), bound, width, threads)


@kernel
def _count(runs: Ints, row_ids: Ints, queries: Ints, columns: int, counts: Ints, nearest: TopK) -> None:
    """The differing bits are divided by `columns` or, if that is 0, by the bits that either row has set."""
    for query in range(len(queries)):
        begin(nearest, query)
    for run in range(len(runs)):
        for query in range(len(queries)):
            for row in range(_RUN):
                counts[0, row], counts[1, row] = 0, columns
            for word in range(runs.shape[1]):
                own, neither = queries[query, 0, word], queries[query, 1, word]
                for row in range(_RUN):
                    counts[0, row] += np.int64(count_bits((runs[run, word, row] ^ own) | neither))
                if not columns:
                    for row in range(_RUN):
                        counts[1, row] += np.int64(count_bits(runs[run, word, row] | own))
            for start in range(run * _RUN, min((run + 1) * _RUN, len(row_ids)), PANEL):
                differing = convert(load(counts, start - run * _RUN, PANEL), np.float64)
                among = np.maximum(splat(1.0, PANEL), load(counts, start - run * _RUN + _RUN, PANEL))
                push(nearest, query, query, differing / among, row_ids, start, min(start + PANEL, len(row_ids)))
    for query in range(len(queries)):
        finish(nearest, query, query)
