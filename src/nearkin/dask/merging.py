"""Join the answers of several shards, and keep them small enough to send.

The k nearest rows of the whole, and all that tie with the last, are among the k nearest of their own shard or tie with
its last. So a merge loses nothing, and can be done in any grouping.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.predict.vote import Poll
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import TOLERANCE

# Slots beyond k that a poll may carry before its ties are pooled. Pooling costs a sort, and slots cost traffic.
_SPARE_SLOTS = 8


def merge_neighbors(lists: Sequence[tuple[Floats, Ints]], k: int) -> tuple[Floats, Ints]:
    """Join the lists of shards that come in row order, which a stable sort then keeps."""
    distances, rows = map(np.hstack, zip(*lists, strict=True))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, nearest, axis=1), np.take_along_axis(rows, nearest, axis=1)


def merge_polls(polls: Sequence[Poll], k: int) -> Poll:
    return slimmed(Poll.merge(polls), k)


def slimmed(poll: Poll, k: int) -> Poll:
    """The same poll in few slots, however many rows tie."""
    seats = min(k, int(poll.counts.sum(axis=0).min()))
    needed = poll.distances <= poll.kth_distance(seats) * (1 + TOLERANCE)
    slots = np.count_nonzero(needed.any(axis=1))
    if slots <= k + _SPARE_SLOTS:
        return replace(poll, **{name: table[:slots].copy() for name, table in _tables(poll).items()})

    # The rows of one class at one distance vote alike, so they can share a slot.
    slot, query = np.nonzero(needed)
    keys = np.stack([poll.classes[slot, query], poll.distances[slot, query], query])
    order = np.lexsort(keys)
    slot, query = slot[order], query[order]
    pools = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    owner = query[pools]
    place = np.arange(len(pools)) - np.searchsorted(owner, owner)
    tables = _empty_tables(poll, place.max() + 1, poll.distances.shape[1])
    for name, table in _tables(poll).items():
        cells = table[slot, query]
        tables[name][place, owner] = np.add.reduceat(cells, pools) if name in ("counts", "masses") else cells[pools]
    return replace(poll, **tables)


def side_by_side(pieces: Sequence[tuple[Ints, Poll]], count: int) -> Poll:
    """One poll from those of blocks of queries, each given with its queries' positions."""
    first = pieces[0][1]
    tables = _empty_tables(first, max(len(poll.distances) for _, poll in pieces), count)
    for positions, poll in pieces:
        for name, table in _tables(poll).items():
            tables[name][: len(table), positions] = table
    return replace(first, **tables)


def _tables(poll: Poll) -> dict[str, Any]:
    tables = {"distances": poll.distances, "classes": poll.classes, "counts": poll.counts, "masses": poll.masses}
    return {name: table for name, table in tables.items() if table is not None}


def _empty_tables(like: Poll, slots: int, queries: int) -> dict[str, Any]:
    tables = {name: np.zeros((slots, queries), table.dtype) for name, table in _tables(like).items()}
    tables["distances"].fill(np.inf)
    return tables
