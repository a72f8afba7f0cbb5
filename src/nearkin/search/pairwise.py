"""The plain index: every distance in a block, on NumPy. It serves small jobs, and metrics that have no kernel."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nearkin.arrays import Floats, Ints, Rows
from nearkin.search.found import TOLERANCE
from nearkin.search.metrics import Fold

Measure: TypeAlias = Callable[[Any, int], Floats]
"""(queries, k) to distances shaped (query, row). It may give infinity for a row that is neither among the k nearest
nor level with the k-th. Several threads call it at once."""

Measurer: TypeAlias = Callable[[Any], Measure]
"""A metric from elsewhere: training rows to their `Measure`. Checking rows and queries is up to it."""


def totals_between(fold: Fold, queries: Rows, columns: Rows) -> Floats:
    """Totals shaped (query, row), from training rows shaped (column, row)."""
    totals = np.zeros((len(queries), columns.shape[1]))
    with np.errstate(over="ignore", under="ignore"):
        for query_column, column in zip(queries.T[:, :, None], columns, strict=True):
            totals = fold.add(totals, column - query_column)
    return totals


def collect(distances: Floats, k: int) -> tuple[Ints, Floats]:
    """From (query, row) distances to the rows and distances of a `Found`."""
    reach = np.partition(distances, k - 1, axis=1)[:, k - 1 : k] * (1 + 2 * TOLERANCE)
    query, rows = np.divmod(np.flatnonzero(distances <= reach), distances.shape[1])
    listed = np.bincount(query, minlength=len(distances))
    slot = np.arange(len(query)) - (np.cumsum(listed) - listed)[query]
    near_rows = np.zeros((listed.max(), len(distances)), np.intp)
    near = np.full(near_rows.shape, np.inf)
    near_rows[slot, query], near[slot, query] = rows, distances[query, rows]
    order = near.argsort(axis=0), np.arange(len(distances))
    return near_rows[order], near[order]
