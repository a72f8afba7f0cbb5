"""The first step of a vote: from neighbors to weights. It knows nothing of classes or values.

A row's *membership* in the k nearest is 1 if it is nearer than the k-th distance. The rows at that distance share what
is left of k, so if three tie for the last place, each has 1/3. A vote is membership x distance weight x row weight. As
in `NeighborBlock`, tables are shaped (slot, query).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.predict.weighting import Weighting, distance_weights, is_uniform
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search import TOLERANCE

NO_VOTE = "the weights of some query's neighbors are all zero, or too large to add up"


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """Who may vote on a block of queries. It can be weighed for any k up to the one searched."""

    distances: Floats
    counts: Ints
    """How many rows each slot stands for."""
    masses: Floats | None = None
    """Their summed row weights, or None if every row weighs 1."""

    def kth_distance(self, k: int) -> Floats:
        if (self.counts[:k] == 1).all() and k <= len(self.counts):
            return self.distances[k - 1]
        return at_slots(self.distances, np.count_nonzero(self._rows_so_far < k, axis=0))

    def weigh(self, k: int, weights: Weighting) -> tuple[Floats, Floats]:
        """Membership x distance weight for one row of each slot, as far as the last slot that votes on some query.

        They come as numerators, with each query's denominator, so that sums of uniform votes are exact.
        """
        kth = self.kth_distance(k)
        voting = self.distances <= kth * (1 + TOLERANCE)
        slots = slice(np.count_nonzero(voting.any(axis=1)))
        distances, counts = self.distances[slots], self._float_counts[slots]
        votes, denominators = _memberships(voting[slots], distances < kth * (1 - TOLERANCE), counts, k)
        if not is_uniform(weights):
            if callable(weights):
                factors = _by_function(weights, distances, self.counts[slots], k)
            else:
                factors = distance_weights(str(weights), distances, kth)
            votes *= _without_infinities(np.where(voting[slots], factors, 0), counts > 0)
        return votes, denominators

    def slot_weights(self) -> Floats:
        """What the rows of each slot weigh together."""
        return self._float_counts if self.masses is None else self.masses

    @cached_property
    def _float_counts(self) -> Floats:
        return self.counts.astype(np.float64)

    @cached_property
    def _rows_so_far(self) -> Ints:
        return np.cumsum(self.counts, axis=0)


def pool_ties(table: Any, distances: Floats, classes: Ints | None = None) -> Any:
    """`table` with the slots of one distance (and class) added up into the first, and zero in the others.

    They vote alike, and once they are pooled no sum depends on how an index grouped or ordered them.
    """
    tied = (distances[1:] == distances[:-1]) & (distances[1:] < np.inf)
    queries = np.flatnonzero(tied.any(axis=0))
    if not len(queries):
        return table
    opens_run = np.ones((len(queries), len(distances)), bool)
    opens_run[:, 1:] = ~tied[:, queries].T
    keys = np.cumsum(opens_run)  # slots that are to be pooled share a key
    if classes is not None:
        keys = keys * (classes.max() + 1) + classes[:, queries].T.ravel()
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    place, slot = np.divmod(order, len(distances))
    query = queries[place]
    pooled = table.copy()
    pooled[:, queries] = 0
    pooled[slot[starts], query[starts]] = np.add.reduceat(table[slot, query], starts)
    return pooled


def at_slots(table: Any, slots: Ints) -> Any:
    """One slot's value for each query."""
    return table.take(slots * table.shape[1] + np.arange(table.shape[1]))


def require_votes(totals: Floats) -> None:
    """Refuse a query whose votes cannot be turned into shares."""
    if not (totals.min() > 0 and totals.max() < np.inf):
        raise ValueError(NO_VOTE)


def _memberships(voting: Flags, inside: Flags, counts: Floats, k: int) -> tuple[Floats, Floats]:
    """Each row's membership, over a denominator that is the number of rows sharing."""
    sharing = (voting & ~inside).astype(np.float64)
    whole = inside.astype(np.float64)
    denominators = np.einsum("sq,sq->q", sharing, counts)
    taken = np.einsum("sq,sq->q", whole, counts)
    whole *= denominators
    sharing *= k - taken
    return np.add(whole, sharing, out=whole), denominators


def _by_function(function: Callable[[Floats], Any], distances: Floats, counts: Ints, k: int) -> Floats:
    """Show a user's function each query's k nearest distances. Rows at one distance all get the first one's weight."""
    nearer = np.cumsum(counts, axis=0) - counts  # the rows before each slot
    among_k = np.clip(k - nearer, 0, counts)
    nearest = np.repeat(distances.T.ravel(), among_k.T.ravel()).reshape(-1, k)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.asarray(function(nearest), np.float64).T
        opens_tie = np.diff(distances, axis=0, prepend=-1) > 0
    first_ranks = np.maximum.accumulate(nearer * opens_tie, axis=0)
    if weights.T.shape != nearest.shape:
        raise ValueError(f"the weights function must keep the shape {nearest.shape}, but gave {weights.T.shape}")
    return np.take_along_axis(weights, first_ranks.clip(max=k - 1), axis=0)


def _without_infinities(factors: Floats, filled: Flags) -> Floats:
    """Where a voter's weight is infinite, such voters take the whole vote."""
    if not (factors >= 0).all():
        raise ValueError("the weights function gave a negative weight, or NaN")
    infinite = np.isinf(factors)
    factors[infinite] = 0
    taken = (infinite & filled).any(axis=0)
    if taken.any():
        factors[:, taken] = infinite[:, taken]
    return factors
