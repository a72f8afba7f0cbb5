"""Join the answers of several shards, and keep them small enough to send.

The k nearest rows of the whole, and all that tie with the last, are among the k nearest of their own shard or tie with
its last. So a merge loses nothing, and can be done in any grouping.
"""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from nearkin.predict.neighborhood import Neighborhood, pool_ties
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import TOLERANCE

# Slots beyond k that a neighborhood may carry before its ties are pooled. Pooling costs a sort, and slots cost traffic.
_SPARE_SLOTS = 8


def merge_neighbors(lists: Sequence[tuple[Floats, Ints]], k: int) -> tuple[Floats, Ints]:
    """The k nearest of several shards' distances and rows. The shards come in row order, so ties stay in it."""
    distances = np.hstack([distances for distances, _ in lists])
    rows = np.hstack([rows for _, rows in lists])
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, nearest, axis=1), np.take_along_axis(rows, nearest, axis=1)


def merge_neighborhoods(neighborhoods: Sequence[Neighborhood], k: int) -> Neighborhood:
    """Join neighborhoods of the same queries over different training rows."""
    arrays = {
        name: np.concatenate([getattr(neighborhood, name) for neighborhood in neighborhoods])
        for name in _slot_arrays(neighborhoods[0])
    }
    return trimmed(_sorted(neighborhoods[0], arrays), k)


def trimmed(neighborhood: Neighborhood, k: int) -> Neighborhood:
    """The same neighborhood in few slots, however many rows tie."""
    wanted = min(k, int(neighborhood.counts.sum(axis=0).min()))  # a small shard has fewer than k rows
    slots = _voting_slots(neighborhood, wanted)
    if slots > k + _SPARE_SLOTS:
        neighborhood = _with_ties_pooled(neighborhood)
        slots = _voting_slots(neighborhood, wanted)
    arrays = {name: array[:slots].copy() for name, array in _slot_arrays(neighborhood).items()}
    return replace(neighborhood, **arrays)


def _voting_slots(neighborhood: Neighborhood, k: int) -> int:
    """How many slots hold a voter for some query."""
    votes = neighborhood.distances <= neighborhood.kth_distance(k) * (1 + TOLERANCE)
    return int(np.count_nonzero(votes.any(axis=1)))


def _with_ties_pooled(neighborhood: Neighborhood) -> Neighborhood:
    """Slots of one distance and class are added up into one. Those that this empties go to the end."""
    arrays = _slot_arrays(neighborhood)
    for name in arrays.keys() - {"distances", "classes"}:
        arrays[name] = pool_ties(arrays[name], neighborhood.distances, arrays.get("classes"))
    arrays["distances"] = np.where(arrays["counts"] > 0, neighborhood.distances, np.inf)
    return _sorted(neighborhood, arrays)


def join_blocks(pieces: Sequence[tuple[Ints, Neighborhood]], count: int) -> Neighborhood:
    """One neighborhood from those of blocks of queries, each given with its queries' positions."""
    _, first = pieces[0]
    slots = max(len(neighborhood.distances) for _, neighborhood in pieces)
    arrays = {
        name: np.zeros((slots, count, *array.shape[2:]), array.dtype) for name, array in _slot_arrays(first).items()
    }
    arrays["distances"].fill(np.inf)
    for positions, neighborhood in pieces:
        for name, array in _slot_arrays(neighborhood).items():
            arrays[name][: len(array), positions] = array
    return replace(first, **arrays)


def _slot_arrays(neighborhood: Neighborhood) -> dict[str, Any]:
    """The fields that are shaped (slot, query, ...)."""
    values = {field.name: getattr(neighborhood, field.name) for field in fields(neighborhood)}
    return {name: value for name, value in values.items() if np.ndim(value) > 1}


def _sorted(like: Neighborhood, arrays: dict[str, Any]) -> Neighborhood:
    """`like` with these slot arrays, and each query's slots in order of distance."""
    slots = arrays["distances"].argsort(axis=0, kind="stable")
    queries = np.arange(like.distances.shape[1])
    return replace(like, **{name: array[slots, queries] for name, array in arrays.items()})
