"""The nearest rows under scikit-learn's `nan_euclidean`, which is no metric, so that every row must be measured.

A distance is over the columns that both rows have. Each missing cell of a query gets neighbors of its own, its donors:
the nearest rows that have that column.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.threads import run_all, spans
from nearkin.search import TOLERANCE
from nearkin.search.metrics import SMALLEST_TOTAL

# Rows that a block of queries meets at a time, which stay in the first-level cache.
_RUN, _BLOCK = 256, 64


class _Nearest(NamedTuple):
    """Each missing cell's donors so far. The kernel ranks them by the mean of their squared gaps."""

    means: Floats
    """Shaped (cell, k), nearest first."""
    values: Floats
    """What each has in the cell's column."""
    extra_means: Floats
    """Shaped (cell,), for the donors that tie with the k-th and have no slot. These are only counted and added up."""
    extra_counts: Floats
    extra_sums: Floats


def nearest_donors(rows: Floats, queries: Floats, k: int) -> tuple[Floats, Floats, Floats, Floats]:
    """The donors of each missing cell, with the cells row by row.

    Returns their distances and values, shaped (cell, k) and nearest first; and then the count and the summed values of
    any more that tie with the k-th. Where donors run out, the distance is inf and the value 0.
    """
    width = rows.shape[1]
    padded = np.pad(rows, ((0, -len(rows) % _RUN), (0, 0)), constant_values=np.nan)
    runs = np.ascontiguousarray(padded.reshape(-1, _RUN, width).transpose(0, 2, 1), np.float64)
    queries = np.ascontiguousarray(queries, np.float64)
    first_cells = np.append(0, np.isnan(queries).sum(axis=1).cumsum())
    cells = first_cells[-1]
    nearest = _Nearest(np.full((cells, k), np.inf), np.zeros((cells, k)), *np.zeros((3, cells)))

    def search(span: slice) -> None:
        _search(runs, queries[span], first_cells[span], np.empty(_RUN), np.empty(_RUN), nearest)

    run_all(search, spans(len(queries), _BLOCK))
    return np.sqrt(nearest.means * width), nearest.values, nearest.extra_counts, nearest.extra_sums


@kernel
def _search(
    runs: Floats, queries: Floats, first_cells: Ints, totals: Floats, shared: Floats, nearest: _Nearest
) -> None:
    for run in range(len(runs)):
        for query in range(len(queries)):
            for row in range(_RUN):
                totals[row], shared[row] = 0.0, 0.0
            for column in range(queries.shape[1]):
                own = queries[query, column]
                if own != own:
                    continue
                for row in range(_RUN):
                    gap = runs[run, column, row] - own
                    totals[row] += gap * gap if gap == gap else 0.0
                    shared[row] += 1.0 if gap == gap else 0.0
            cell = first_cells[query]
            for column in range(queries.shape[1]):
                if queries[query, column] != queries[query, column]:
                    _collect(runs, run, column, totals, shared, nearest, cell)
                    cell += 1


@helper
def _collect(runs: Floats, run: int, column: int, totals: Floats, shared: Floats, nearest: _Nearest, cell: int) -> None:
    """Consider a run's rows, whose squared gaps add up to `totals` over so many `shared` columns."""
    bound, within = _bound(nearest, cell), 0
    for row in range(_RUN):  # a count is vectorized, and most runs hold no row that is near enough
        within += totals[row] < bound * shared[row]
    if not within:
        return
    for row in range(_RUN):
        value = runs[run, column, row]
        if totals[row] < bound * shared[row] and value == value:
            _add(nearest, cell, totals[row] / shared[row], value)
            bound = _bound(nearest, cell)


@helper
def _bound(nearest: _Nearest, cell: int) -> float:
    """A mean below this is nearer than the k-th, or ties with it, even if that is 0."""
    return nearest.means[cell, nearest.means.shape[1] - 1] * (1 + TOLERANCE) ** 2 + SMALLEST_TOTAL


@helper
def _add(nearest: _Nearest, cell: int, mean: float, value: float) -> None:
    means, values = nearest.means, nearest.values
    slot = means.shape[1] - 1
    # One donor is left without a slot: the new one, or the k-th if the new one is nearer.
    left_mean, left_value = mean, value
    if mean < means[cell, slot]:
        left_mean, left_value = means[cell, slot], values[cell, slot]
        while slot and means[cell, slot - 1] > mean:
            means[cell, slot], values[cell, slot] = means[cell, slot - 1], values[cell, slot - 1]
            slot -= 1
        means[cell, slot], values[cell, slot] = mean, value
    bound = _bound(nearest, cell)
    if nearest.extra_means[cell] >= bound:  # the k-th has come nearer, so they no longer tie with it
        nearest.extra_counts[cell], nearest.extra_sums[cell] = 0.0, 0.0
    if left_mean < bound:
        nearest.extra_means[cell] = left_mean
        nearest.extra_counts[cell] += 1.0
        nearest.extra_sums[cell] += left_value
