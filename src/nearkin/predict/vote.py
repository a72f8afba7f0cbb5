"""The vote.

There are k seats. Rows nearer than the k-th distance take one each, and all rows at that distance share the rest.
A vote is seat x distance weight x row weight x class weight. A level vote goes to the class with the nearest voter,
and failing that to the first such class, marked as tied.

As in `NeighborBlock`, tables are shaped (slot, query).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearkin.predict.weighting import Weighting, distance_weights, is_uniform
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import TOLERANCE

# Cells of the (query, class) table added up at a time, so that many classes need neither much memory nor much cache.
_TALLY_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Tally:
    """The outcome for a block of queries."""

    winners: Ints
    tied: Flags
    classes: Ints
    """The class of each slot that reached a seat for some query."""
    ballots: Floats
    parts: Floats
    """`ballots` counts votes in parts, and each query has this many to a seat."""
    support: Floats
    """The total for each slot's class, in units of the query's own."""
    n_classes: int

    @cached_property
    def votes(self) -> Floats:
        """What one row in each slot casts, before its row and class weights."""
        return self.ballots / self.parts

    def probabilities(self) -> Floats:
        """Each class's share, shaped (query, class). The winner is always the argmax."""
        queries = np.arange(len(self.winners))
        shares = np.zeros((len(queries), self.n_classes))
        shares[queries, self.classes] = self.support
        shares /= shares.sum(axis=1, keepdims=True)
        behind = np.flatnonzero(shares.argmax(axis=1) != self.winners)
        shares[behind, self.winners[behind]] = np.nextafter(shares[behind].max(axis=1), 1)
        return shares


@dataclass(frozen=True, eq=False)
class Poll:
    """Who may vote on a block of queries. It can be counted for any k up to the one searched."""

    distances: Floats
    classes: Ints
    counts: Ints
    """How many rows each slot stands for."""
    masses: Floats | None
    """Their summed row weights, or None if every row weighs 1."""
    n_classes: int
    class_weights: Floats | None = None

    @classmethod
    def merge(cls, polls: Sequence[Self]) -> Self:
        """Join polls of the same queries over different training rows."""
        order = np.concatenate([poll.distances for poll in polls]).argsort(axis=0)

        def joined(name: str) -> Any:
            return np.take_along_axis(np.concatenate([getattr(poll, name) for poll in polls]), order, axis=0)

        masses = None if polls[0].masses is None else joined("masses")
        tables = {name: joined(name) for name in ("distances", "classes", "counts")}
        return replace(polls[0], masses=masses, **tables)

    def kth_distance(self, k: int) -> Floats:
        if (self.counts[:k] == 1).all() and k <= len(self.counts):
            return self.distances[k - 1]
        return _at_slots(self.distances, np.count_nonzero(self._rows_so_far < k, axis=0))

    def tally(self, k: int, weights: Weighting = "uniform") -> Tally:
        kth = self.kth_distance(k)
        seated = self.distances <= kth * (1 + TOLERANCE)
        slots = slice(np.count_nonzero(seated.any(axis=1)))
        distances, classes, counts = self.distances[slots], self.classes[slots], self._sizes[slots]
        ballots, parts = _seats(seated[slots], distances < kth * (1 - TOLERANCE), counts, k)

        masses = self._sizes if self.masses is None else self.masses
        if not is_uniform(weights):
            masses = self._pooled_masses
            if callable(weights):
                factors = _by_seat(weights, distances, self.counts[slots], k)
            else:
                factors = distance_weights(str(weights), np.minimum(distances, kth * (1 + TOLERANCE)), kth)
            ballots *= _settled(np.where(seated[slots], factors, 0), counts > 0)
        cast = ballots * masses[slots]
        support = _class_totals(classes, cast, self.n_classes)
        if self.class_weights is not None:
            support *= self.class_weights[classes]
        return Tally(*_winners(support, cast > 0, distances, classes), classes, ballots, parts, support, self.n_classes)

    @cached_property
    def _sizes(self) -> Floats:
        return self.counts.astype(np.float64)

    @cached_property
    def _rows_so_far(self) -> Ints:
        return np.cumsum(self.counts, axis=0)

    @cached_property
    def _pooled_masses(self) -> Floats:
        """Masses with each class's level slots gathered into one, so no sum depends on how an index grouped them."""
        masses = np.array(self.counts if self.masses is None else self.masses, np.float64)
        level = (self.distances[1:] == self.distances[:-1]) & (self.distances[1:] < np.inf)
        queries = np.flatnonzero(level.any(axis=0))
        if len(queries):
            opens_run = np.ones((len(queries), len(masses)), bool)
            opens_run[:, 1:] = ~level[:, queries].T
            keys = np.cumsum(opens_run) * self.n_classes + self.classes[:, queries].T.ravel()
            _, firsts, pools = np.unique(keys, return_index=True, return_inverse=True)
            pooled = np.bincount(firsts[pools], masses[:, queries].T.ravel(), minlength=len(keys))
            masses[:, queries] = pooled.reshape(opens_run.shape).T
        return masses


def _seats(seated: Flags, inside: Flags, counts: Floats, k: int) -> tuple[Floats, Floats]:
    """Each row's share of a seat, in parts, and the parts to a seat: one for each row sharing, so sums are exact."""
    sharing, whole = (seated & ~inside).astype(np.float64), inside.astype(np.float64)
    parts, taken = (np.einsum("sq,sq->q", flags, counts) for flags in (sharing, whole))
    whole *= parts
    sharing *= k - taken
    return np.add(whole, sharing, out=whole), parts


def _winners(support: Floats, voting: Flags, distances: Floats, classes: Ints) -> tuple[Ints, Flags]:
    """The class of the nearest voter among the leading classes, and whether that too was level."""
    most = support.max(axis=0)
    if not 0 < most.min() <= most.max() < np.inf:
        raise ValueError("the weights of some query's neighbors are all zero, or too large to add up")
    leading = (support >= most * (1 - TOLERANCE)) & voting
    # This is argmax, which NumPy would take one query at a time.
    countdown = np.arange(len(leading), 0, -1, dtype=np.min_scalar_type(len(leading)))
    first = len(leading) - (leading * countdown[:, None]).max(axis=0).astype(np.intp)
    winners = _at_slots(classes, first)
    leading &= distances <= _at_slots(distances, first) * (1 + TOLERANCE)
    tied = (leading & (classes != winners)).any(axis=0)
    if tied.any():
        winners[tied] = np.where(leading[:, tied], classes[:, tied], winners[tied]).min(axis=0)
    return winners, tied


def _at_slots(table: Any, slots: Ints) -> Any:
    """One slot's value for each query."""
    return table.take(slots * table.shape[1] + np.arange(table.shape[1]))


def _by_seat(function: Callable[[Floats], Any], distances: Floats, counts: Ints, k: int) -> Floats:
    """Show a user's function each query's k nearest distances. Rows at one distance all get the first one's weight."""
    nearer = np.cumsum(counts, axis=0) - counts
    seats = np.repeat(distances.T.ravel(), np.clip(k - nearer, 0, counts).T.ravel()).reshape(-1, k)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = np.asarray(function(seats), np.float64).T
        first_seats = np.maximum.accumulate(nearer * (np.diff(distances, axis=0, prepend=-1) > 0), axis=0)
    if weights.T.shape != seats.shape:
        raise ValueError(f"the weights function must keep the shape {seats.shape}, but gave {weights.T.shape}")
    return np.take_along_axis(weights, first_seats.clip(max=k - 1), axis=0)


def _settled(factors: Floats, filled: Flags) -> Floats:
    """Where a voter's weight is infinite, such voters take the whole vote."""
    if not (factors >= 0).all():
        raise ValueError("the weights function gave a negative weight, or NaN")
    infinite = np.isinf(factors)
    factors[infinite] = 0
    if (taken := (infinite & filled).any(axis=0)).any():
        factors[:, taken] = infinite[:, taken]
    return factors


def _class_totals(classes: Ints, cast: Floats, n_classes: int) -> Floats:
    totals = np.empty(cast.shape)
    for span in spans(cast.shape[1], max(1, _TALLY_CELLS // n_classes)):
        cells = classes[:, span] + np.arange(span.stop - span.start) * n_classes
        totals[:, span] = np.bincount(cells.ravel(), cast[:, span].ravel())[cells]
    return totals
