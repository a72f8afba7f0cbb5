"""What is predicted. All that tuning knows of it comes through these methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self, TypeAlias

import numpy as np

from nearkin.predict.classifier import Classifier
from nearkin.predict.vote import ClassPoll
from nearkin.runtime.arrays import Flags, Floats, Ints

# Imagined rows of the table's own mix added to each group, which draw a small group toward the middle.
_PRIOR_ROWS = 10
# Groups are placed by their classes if they differ by this many standard deviations more than chance would have it,
# or if they are so few that chance can account for at most this share of the labels.
_SIGNIFICANCE, _HARMLESS_FIT = 3, 0.01


@dataclass(frozen=True)
class Score:
    """How one k and vote weighting did."""

    k: int
    weights: str
    accuracy: float
    loss: float
    """The Brier score. It moves with every vote, so it is a steadier guide than accuracy."""


@dataclass(frozen=True, eq=False)
class Classes:
    """A class for each row."""

    values: Ints
    """Codes from 0."""
    count: int
    """How many classes there are. A fold may have no row of some."""

    @property
    def strata(self) -> Ints:
        """Codes of the groups of rows that a split should share out evenly."""
        return self.values

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows])

    def renumbered(self, strata: Ints) -> Self:
        """The same target, for other codes of its strata."""
        present, codes = np.unique(strata, return_inverse=True)
        return replace(self, values=codes, count=len(present))

    def predictable(self) -> Ints:
        """The rows that the others could get right, which the only row of a class is not."""
        return np.flatnonzero(np.bincount(self.values)[self.values] > 1)

    def agreement(self, anchors: Ints, near: Ints) -> Flags:
        """Whether each anchor's near rows would be a right answer for it."""
        return self.values[near] == self.values[anchors, None]

    def evidence(self, groups: Ints) -> tuple[float, bool]:
        """Chi-squared beyond chance, which is 0 for an id, and whether the groups may be placed by their classes."""
        rows = len(groups)
        group_sizes, class_sizes = np.bincount(groups), np.bincount(self.values)
        cells, counts = np.unique(groups * len(class_sizes) + self.values, return_counts=True)
        group, label = np.divmod(cells, len(class_sizes))
        chi_squared = rows * ((counts**2 / (group_sizes[group] * class_sizes[label])).sum() - 1)
        freedom = (np.count_nonzero(group_sizes) - 1) * (len(class_sizes) - 1)
        excess = max(0.0, float(chi_squared - freedom * rows / (rows - 1)))
        return excess, bool(0 < freedom < _HARMLESS_FIT * rows or excess > _SIGNIFICANCE * np.sqrt(2 * freedom) > 0)

    def encoding(self, groups: Ints, count: int, axes: int, smallest: int) -> Floats:
        """Each group's mix of classes, on the few axes along which the mixes differ most. Shaped (axis, group)."""
        sizes, mix = np.bincount(groups, minlength=count), np.bincount(self.values) / len(self.values)
        placed = sizes >= max(smallest, 1)
        if placed.sum() < 2:
            return np.zeros((1, count))
        rows = placed[groups]
        cells = (np.cumsum(placed) - 1)[groups[rows]] * len(mix) + self.values[rows]
        counts = np.bincount(cells, minlength=placed.sum() * len(mix)).reshape(-1, len(mix))
        surplus = (counts - sizes[placed, None] * mix) / (sizes[placed, None] + _PRIOR_ROWS)
        _, strengths, directions = np.linalg.svd(surplus * np.sqrt(sizes[placed, None]), full_matrices=False)
        # An axis along which the groups hardly differ is not worth a coordinate.
        directions = directions[:axes][strengths[:axes] >= strengths[0] / 10]
        table = np.zeros((len(directions), count))
        table[:, placed] = np.einsum("ac,gc->ag", directions, surplus)
        return table

    def leave_one_out(
        self, places: Floats, metric: str, rows: Ints, ks: Sequence[int], weightings: Sequence[str]
    ) -> list[Score]:
        """How well the other rows predict each of `rows`, for every k and weighting, from one search."""
        classifier = Classifier(places, self.values, metric=metric)
        options, truth = list(product(ks, weightings)), classifier.codes[rows]
        right, errors = np.empty((2, len(options), len(rows)))

        def score(asked: Ints, poll: ClassPoll) -> None:
            labels = truth[asked]
            for position, option in enumerate(options):
                tally = poll.tally(*option)
                misses = tally.probabilities()
                misses[np.arange(len(labels)), labels] -= 1
                right[position, asked] = tally.winners == labels
                errors[position, asked] = np.einsum("qc,qc->q", misses, misses)

        classifier.polls(None, max(ks), score, self_rows=rows)
        means = zip(options, right.mean(axis=1).tolist(), errors.mean(axis=1).tolist(), strict=True)
        return [Score(*option, accuracy, loss) for option, accuracy, loss in means]

    def is_sound(self) -> bool:
        return len(present := np.unique(self.values)) == self.count and present[0] == 0 and present[-1] < self.count


Target: TypeAlias = Classes
