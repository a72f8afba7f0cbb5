"""The table model's vote among classes: likeness in the columns, and then the base rates.

With a guide, the voters are the rows nearest by the columns and the guide's score together. They share most of the
vote by that distance, and the rest goes mostly to those that are most alike in the columns alone. So the first part
follows the guide, and the second corrects it where a few very similar rows know better.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from nearkin.data import Classes
from nearkin.predict.base import Voters
from nearkin.predict.classifier import Classifier
from nearkin.predict.vote import ClassNeighborhood, as_shares
from nearkin.predict.weighting import Weighting
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import TOLERANCE, NeighborBlock

# By likeness, a voter counts 1 / (its distance in the columns over the voters' mean + softness), squared so many times.
# Saved models rely on this curve, so it must not change.
_SOFTNESS, _SQUARINGS = 0.2, 3
# Votes are whole multiples of this, so that their sums do not depend on the order of tied rows.
_GRAIN = 2.0**-30


@dataclass(frozen=True, eq=False, kw_only=True)
class _WeightedNeighborhood(ClassNeighborhood):
    """A neighborhood whose votes are settled. It is tallied as if they were uniform."""

    votes: Floats

    def weigh(self, k: int, weights: Weighting) -> tuple[Floats, Floats]:
        return self.votes.copy(), np.ones(self.votes.shape[1])


@dataclass(frozen=True, eq=False)
class GuidedNeighborhood:
    """A block of subjects, whose vote can be counted in any way up to the k searched."""

    found: NeighborBlock
    neighborhood: ClassNeighborhood
    guide_gaps: Floats | None
    """The part of each distance that is the guide's."""

    def counted(self, k: int, weights: str, likeness: float) -> tuple[ClassNeighborhood, str]:
        """A neighborhood, and the weighting to count it with. `likeness` is the share of the vote that goes by it."""
        if not likeness:
            return self.neighborhood, weights
        memberships = self.neighborhood.weigh(k, "uniform")[0]
        slots = slice(len(memberships))
        assert self.guide_gaps is not None
        distances = np.where(memberships > 0, self.neighborhood.distances[slots] - self.guide_gaps[slots], 0).clip(0)
        rows, masses = memberships * self.neighborhood.counts[slots], self.neighborhood.slot_weights()[slots]
        mean = np.einsum("sq,sq->q", rows, distances) / rows.sum(axis=0)
        alike = 1 / (distances / np.where(mean > 0, mean, 1) + _SOFTNESS)
        for _ in range(_SQUARINGS):
            alike *= alike
        alike *= memberships
        votes = alike * (likeness * k / _GRAIN / np.einsum("sq,sq->q", alike, masses))
        if likeness < 1:
            near = self.neighborhood.weigh(k, weights)[0]
            votes += near * ((1 - likeness) * k / _GRAIN / np.einsum("sq,sq->q", near, masses))
        parts = {part.name: getattr(self.neighborhood, part.name) for part in fields(self.neighborhood)}
        return _WeightedNeighborhood(**parts, votes=np.maximum(votes.round(), memberships > 0) * _GRAIN), "uniform"


class GuidedClassifier(Classifier):
    """The last `guide_width` coordinates of its rows are a guide's scores, under Manhattan distance."""

    def __init__(
        self, points: Floats, target: Classes, metric: str, guide_width: int, recall: float | None = None
    ) -> None:
        weights = target.weights
        by_class = None if weights is None else {code: weights[code] for code in np.unique(target.values).tolist()}
        super().__init__(points, target.values, metric=metric, class_weight=by_class, recall=recall)
        self._scores = points[:, points.shape[1] - guide_width :].T.copy()

    def guided_neighborhoods(
        self, queries: Floats | None, k: int, consume: Callable[[GuidedNeighborhood], None], self_rows: Ints | None
    ) -> None:
        """Call `consume` for each block of queries, in any order and from several threads."""
        width = len(self._scores)
        subjects = self._scores[:, self_rows] if queries is None else queries[:, queries.shape[1] - width :].T

        def hand_on(found: NeighborBlock) -> None:
            pairs = zip(self._scores, subjects, strict=True)
            gaps = [np.abs(theirs.take(found.rows) - own[found.queries]) for theirs, own in pairs]
            consume(GuidedNeighborhood(found, self._neighborhood(found), sum(gaps[1:], gaps[0]) if gaps else None))

        self._search(queries, k, hand_on, self_rows)

    def outcomes(
        self, queries: Floats | None, k: int, weights: str, self_rows: Ints | None, keep: Callable[..., None]
    ) -> None:
        """Call `keep(positions, winners, nearest distances, shares)` for each block, by the quickest way."""
        self._vote(queries, k, weights, self_rows, keep)

    def voters_of(
        self, guided: GuidedNeighborhood, neighborhood: ClassNeighborhood, k: int, weights: str, most: int | None
    ) -> Voters:
        return self._voters(guided.found, neighborhood, k, weights, most)


def calibrated(shares: Floats, winners: Ints, weight: float, rates: Floats | None) -> tuple[Floats, Ints]:
    """Probabilities, and the likeliest classes. Of tied ones, the winner of the vote stays."""
    if rates is None:
        return shares, winners
    probabilities, rows = (1 - weight) * shares + weight * rates, np.arange(len(winners))
    likeliest = probabilities.argmax(axis=1)
    stays = probabilities[rows, winners] >= probabilities[rows, likeliest] * (1 - TOLERANCE)
    winners = np.where(stays, winners, likeliest)
    return as_shares(probabilities, winners), winners
