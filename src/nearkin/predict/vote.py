"""The second step of a vote among classes: from weights to a winner.

A tied vote goes to the class with the nearest voter, and failing that to the first such class, marked as tied.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.predict.neighborhood import Neighborhood, at_slots, pool_ties, require_votes
from nearkin.predict.weighting import Weighting, is_uniform
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import TOLERANCE

# Cells of the (query, class) table added up at a time, so that many classes need neither much memory nor much cache.
_TALLY_CELLS = 1 << 16
# Past this many classes for each slot, sorting the slots costs less than clearing that table.
_CLASSES_PER_SLOT = 200


@dataclass(frozen=True, eq=False)
class Tally:
    """The outcome for a block of queries."""

    winners: Ints
    tied: Flags
    classes: Ints
    """The class of each slot that votes on some query."""
    support: Floats
    """The total for each slot's class. Only totals of one query can be compared, since each has its own scale."""
    n_classes: int
    exact_totals: Floats | None
    """Each query's whole vote, if every vote is a whole number, so that no order of adding them matters."""

    def probabilities(self) -> Floats:
        """Each class's share, shaped (query, class). The winner is always the argmax."""
        table = np.zeros((len(self.winners), self.n_classes))
        table[np.arange(len(table)), self.classes] = self.support
        return as_shares(table, self.winners)

    def voted_shares(self) -> Floats:
        """The share of each slot's class, shaped (slot, query). Where most classes have no voter, it is far smaller."""
        if self.exact_totals is None:
            return self.probabilities()[np.arange(len(self.winners)), self.classes]
        shares = self.support / self.exact_totals
        most = shares.max(axis=0)
        # As `as_shares` does, raise a winner that is not the first class with the largest share.
        first_leaders = np.where(shares == most, self.classes, self.n_classes).min(axis=0)
        raised = (self.classes == self.winners) & (first_leaders != self.winners)
        return np.where(raised, np.nextafter(most, 1), shares)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassNeighborhood(Neighborhood):
    """A neighborhood in which the rows of each slot are of one class."""

    classes: Ints
    n_classes: int
    class_weights: Floats | None = None

    def tally(self, k: int, weights: Weighting = "uniform") -> Tally:
        votes, denominators = self.weigh(k, weights)
        masses = super().slot_weights() if is_uniform(weights) else self._pooled_masses
        classes = self.classes[: len(votes)]
        cast = votes * masses[: len(votes)]
        support = _class_totals(classes, cast, self.n_classes)
        if self.class_weights is not None:
            support *= self.class_weights[classes]
        winners, tied = _winners(support, cast > 0, self.distances[: len(votes)], classes)
        votes_are_whole = is_uniform(weights) and self.masses is None and self.class_weights is None
        exact_totals = k * denominators if votes_are_whole else None
        return Tally(winners, tied, classes, support, self.n_classes, exact_totals)

    def slot_weights(self) -> Floats:
        masses = super().slot_weights()
        return masses if self.class_weights is None else masses * self.class_weights[self.classes]

    @cached_property
    def _pooled_masses(self) -> Floats:
        masses: Floats = pool_ties(super().slot_weights(), self.distances, self.classes)
        return masses


def as_shares(support: Floats, winners: Ints) -> Floats:
    """Turn totals shaped (query, class) into shares, in place, raising a winner that is not the argmax."""
    support /= support.sum(axis=1, keepdims=True)
    behind = np.flatnonzero(support.argmax(axis=1) != winners)
    support[behind, winners[behind]] = np.nextafter(support[behind].max(axis=1), 1)
    return support


def _winners(support: Floats, voting: Flags, distances: Floats, classes: Ints) -> tuple[Ints, Flags]:
    """The class of the nearest voter among the leading classes, and whether that too was tied."""
    most = support.max(axis=0)
    require_votes(most)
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
    """For each slot, the votes of all its query's slots of the same class."""
    if n_classes > _CLASSES_PER_SLOT * len(classes):
        cells = np.unique(classes + np.arange(cast.shape[1]) * n_classes, return_inverse=True)[1]
        return np.bincount(cells.ravel(), cast.ravel()).astype(np.float64, copy=False)[cells].reshape(cast.shape)
    totals = np.empty(cast.shape)
    for span in spans(cast.shape[1], max(1, _TALLY_CELLS // n_classes)):
        cells = classes[:, span] + np.arange(span.stop - span.start) * n_classes
        totals[:, span] = np.bincount(cells.ravel(), cast[:, span].ravel())[cells]
    return totals
