"""The plain algorithm: every distance in a block, on NumPy. It serves small jobs, and metrics that have no kernel."""

from typing import Any

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import spans
from nearkin.search.metrics import Norm, SearchBound

BLOCK_PAIRS = 1 << 19
"""Distances in a block, which bounds its memory."""

# Totals added up at a time: more would leave the cache, fewer would pay NumPy's cost per call too often.
_CHUNK_PAIRS = 1 << 14
# Cells of the table turned into columns at a time, which bounds memory.
_CHUNK_CELLS = 1 << 21


def totals_between(norm: Norm, queries: Floats, rows: Rows, row_ids: Ints) -> Floats:
    """Totals shaped (query, row), to rows[row_ids]."""
    totals = np.empty((len(queries), len(row_ids)))
    with np.errstate(over="ignore", under="ignore"):
        for row_span in spans(totals.shape[1], min(_CHUNK_PAIRS // 4, 1 + _CHUNK_CELLS // rows.shape[1])):
            columns = np.ascontiguousarray(rows.take(row_ids[row_span], axis=0).T, np.float64)
            for span in spans(len(queries), _CHUNK_PAIRS // columns.shape[1]):
                chunk: Any = 0.0
                for query_column, column in zip(queries[span].T[:, :, None], columns, strict=True):
                    chunk = norm.add(chunk, column - query_column)
                totals[span, row_span] = chunk
    return totals


def collect(totals: Floats, bound: SearchBound) -> tuple[Floats, Ints]:
    """From totals shaped (query, row), those within the bound and their rows, sorted and shaped (slot, query)."""
    kth = np.partition(totals, bound.k - 1, axis=1)[:, bound.k - 1 : bound.k] if bound.limit == np.inf else np.inf
    query, rows = np.divmod(np.flatnonzero(totals <= bound.beyond(kth)), totals.shape[1])
    listed = np.bincount(query, minlength=len(totals))
    slot = np.arange(len(query)) - (np.cumsum(listed) - listed)[query]
    near_rows = np.zeros((max(listed.max(), bound.k if bound.limit == np.inf else 1), len(totals)), np.intp)
    near = np.full(near_rows.shape, np.inf)
    near_rows[slot, query], near[slot, query] = rows, totals[query, rows]
    return in_order(near, near_rows)


def in_order(totals: Floats, rows: Ints) -> tuple[Floats, Ints]:
    """Sort each query's slots."""
    count = totals.shape[1]
    places = np.ascontiguousarray(totals.T).argsort(axis=1) * count + np.arange(count)[:, None]
    return totals.take(places.T), rows.take(places.T)
