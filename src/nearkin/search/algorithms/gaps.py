"""The nearest rows under scikit-learn's `nan_euclidean`, which is no metric, so that every row must be measured.

A distance is over the columns that both rows have. Each missing cell of a query gets neighbors of its own: the nearest
rows that have that column.
"""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.threads import run_all, spans

# Rows that a block of queries meets at a time, which stay in the first-level cache.
_RUN, _BLOCK = 256, 64


def nearest_donors(rows: Floats, queries: Floats, k: int) -> tuple[Floats, Ints]:
    """Shaped (missing cell, k), nearest first, with the cells row by row. Where donors run out, the distance is inf."""
    runs = np.pad(rows, ((0, -len(rows) % _RUN), (0, 0)), constant_values=np.nan).reshape(-1, _RUN, rows.shape[1])
    runs, queries = np.ascontiguousarray(runs.transpose(0, 2, 1), np.float64), np.ascontiguousarray(queries, np.float64)
    starts = np.append(0, np.isnan(queries).sum(axis=1).cumsum())
    means, donors = np.full((starts[-1], k), np.inf), np.zeros((starts[-1], k), np.intp)

    def search(span: slice) -> None:
        _search(runs, queries[span], starts[span], np.empty(_RUN), np.empty(_RUN), means, donors)

    run_all(search, spans(len(queries), _BLOCK))
    return np.sqrt(means * rows.shape[1]), donors


@kernel
def _search(
    runs: Floats, queries: Floats, starts: Ints, totals: Floats, shared: Floats, means: Floats, donors: Ints
) -> None:
    for run in range(len(runs)):
        for query in range(len(queries)):
            for row in range(_RUN):
                totals[row], shared[row] = 0.0, 0.0
            for column in range(queries.shape[1]):
                own = queries[query, column]
                for row in range(_RUN if own == own else 0):
                    gap = runs[run, column, row] - own
                    totals[row] += gap * gap if gap == gap else 0.0
                    shared[row] += 1.0 if gap == gap else 0.0
            cell = starts[query]
            for column in range(queries.shape[1]):
                if queries[query, column] != queries[query, column]:
                    _collect(runs, run, column, totals, shared, means, donors, cell)
                    cell += 1


@helper
def _collect(
    runs: Floats, run: int, column: int, totals: Floats, shared: Floats, means: Floats, donors: Ints, cell: int
) -> None:
    last, nearer = means.shape[1] - 1, 0
    worst = means[cell, last]
    for row in range(_RUN):  # a count is vectorized, and most runs hold no nearer row
        nearer += totals[row] < worst * shared[row]
    for row in range(_RUN if nearer else 0):
        if totals[row] < means[cell, last] * shared[row] and runs[run, column, row] == runs[run, column, row]:
            mean, slot = totals[row] / shared[row], last
            while slot and means[cell, slot - 1] > mean:
                means[cell, slot], donors[cell, slot] = means[cell, slot - 1], donors[cell, slot - 1]
                slot -= 1
            means[cell, slot], donors[cell, slot] = mean, run * _RUN + row
