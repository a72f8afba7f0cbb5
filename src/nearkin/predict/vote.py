"""The second step of a vote among classes: from weights to a winner.

A tied vote goes to the class with the nearest voter, and failing that to the first such class, marked as tied.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.predict.poll import Poll, at_slots, pool_ties, require_votes
from nearkin.predict.weighting import Weighting, is_uniform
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
    support: Floats
    """The total for each slot's class, in units of the query's own."""
    n_classes: int

    def probabilities(self) -> Floats:
        """Each class's share, shaped (query, class). The winner is always the argmax."""
        queries = np.arange(len(self.winners))
        shares = np.zeros((len(queries), self.n_classes))
        shares[queries, self.classes] = self.support
        shares /= shares.sum(axis=1, keepdims=True)
        behind = np.flatnonzero(shares.argmax(axis=1) != self.winners)
        shares[behind, self.winners[behind]] = np.nextafter(shares[behind].max(axis=1), 1)
        return shares


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassPoll(Poll):
    """A poll in which the rows of each slot are of one class."""

    classes: Ints
    n_classes: int
    class_weights: Floats | None = None

    def tally(self, k: int, weights: Weighting = "uniform") -> Tally:
        votes = self.weigh(k, weights)[0]
        masses = super().slot_weights() if is_uniform(weights) else self._pooled_masses
        classes, cast = self.classes[: len(votes)], votes * masses[: len(votes)]
        support = _class_totals(classes, cast, self.n_classes)
        if self.class_weights is not None:
            support *= self.class_weights[classes]
        winners, tied = _winners(support, cast > 0, self.distances[: len(votes)], classes)
        return Tally(winners, tied, classes, support, self.n_classes)

    def slot_weights(self) -> Floats:
        masses = super().slot_weights()
        return masses if self.class_weights is None else masses * self.class_weights[self.classes]

    @cached_property
    def _pooled_masses(self) -> Floats:
        masses: Floats = pool_ties(super().slot_weights(), self.distances, self.classes)
        return masses


def _winners(support: Floats, voting: Flags, distances: Floats, classes: Ints) -> tuple[Ints, Flags]:
    """The class of the nearest voter among the leading classes, and whether that too was tied."""
    require_votes(most := support.max(axis=0))
    leading = (support >= most * (1 - TOLERANCE)) & voting
    # This is argmax, which NumPy would take one query at a time.
    countdown = np.arange(len(leading), 0, -1, dtype=np.min_scalar_type(len(leading)))
    first = len(leading) - (leading * countdown[:, None]).max(axis=0).astype(np.intp)
    winners = at_slots(classes, first)
    leading &= distances <= at_slots(distances, first) * (1 + TOLERANCE)
    tied = (leading & (classes != winners)).any(axis=0)
    if tied.any():
        winners[tied] = np.where(leading[:, tied], classes[:, tied], winners[tied]).min(axis=0)
    return winners, tied


def _class_totals(classes: Ints, cast: Floats, n_classes: int) -> Floats:
    totals = np.empty(cast.shape)
    for span in spans(cast.shape[1], max(1, _TALLY_CELLS // n_classes)):
        cells = classes[:, span] + np.arange(span.stop - span.start) * n_classes
        totals[:, span] = np.bincount(cells.ravel(), cast[:, span].ravel())[cells]
    return totals
