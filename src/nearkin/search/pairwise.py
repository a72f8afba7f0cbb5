"""The plain index: every distance in a block, on NumPy. It serves small jobs, and metrics that have no kernel."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import spans
from nearkin.search.metrics import Norm

Measure: TypeAlias = Callable[[Any, int], Floats]
"""(queries, k) to distances shaped (query, row). It may give infinity for a row that is neither among the k nearest
nor level with the k-th. Several threads call it at once."""

DistanceFunction: TypeAlias = Callable[[Any], Measure]
"""A metric from elsewhere: training rows to their `Measure`. Checking rows and queries is up to it."""

# Totals folded at a time: more would leave the cache, fewer would pay NumPy's cost per call too often.
_CHUNK_PAIRS = 1 << 14
# Cells of the table turned into columns at a time, which bounds memory.
_CHUNK_CELLS = 1 << 21


def totals_between(norm: Norm, queries: Floats, rows: Rows, row_ids: Ints | None = None) -> Floats:
    """Totals shaped (query, row), to all the rows or to those picked."""
    totals = np.empty((len(queries), len(rows if row_ids is None else row_ids)))
    with np.errstate(over="ignore", under="ignore"):
        for row_span in spans(totals.shape[1], min(_CHUNK_PAIRS // 4, 1 + _CHUNK_CELLS // rows.shape[1])):
            columns = np.ascontiguousarray(rows[row_span if row_ids is None else row_ids[row_span]].T, np.float64)
            for span in spans(len(queries), _CHUNK_PAIRS // columns.shape[1]):
                chunk: Any = 0.0
                for query_column, column in zip(queries[span].T[:, :, None], columns, strict=True):
                    chunk = norm.add(chunk, column - query_column)
                totals[span, row_span] = chunk
    return totals


def collect(distances: Floats, k: int, slack: float) -> tuple[Ints, Floats]:
    """From values shaped (query, row), those within `slack` times the k-th and their rows, shaped (slot, query)."""
    reach = np.partition(distances, k - 1, axis=1)[:, k - 1 : k] * slack
    query, rows = np.divmod(np.flatnonzero(distances <= reach), distances.shape[1])
    listed = np.bincount(query, minlength=len(distances))
    slot = np.arange(len(query)) - (np.cumsum(listed) - listed)[query]
    near_rows = np.zeros((listed.max(), len(distances)), np.intp)
    near = np.full(near_rows.shape, np.inf)
    near_rows[slot, query], near[slot, query] = rows, distances[query, rows]
    order = near.argsort(axis=0), np.arange(len(distances))
    return near_rows[order], near[order]
