"""What is predicted, and what a grouping of the rows says about it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Flags, Floats, Ints

# Imagined rows of the table's own mix added to each group, which draw a small group toward the middle.
_PRIOR_ROWS = 10
# Groups are placed by their targets if they differ by this many standard deviations more than chance would have it,
# or if they are so few that chance can account for at most this share of the targets.
_SIGNIFICANCE, _HARMLESS_FIT = 3, 0.01
# Bands of a number that a split shares out evenly.
_BANDS = 5
# Two numbers agree if their ranks are about this close, in standard deviations of rank: a twelfth of the table.
_AGREEMENT = 0.3


@dataclass(frozen=True, eq=False)
class Classes:
    """A class for each row."""

    values: Ints
    """Codes from 0."""
    count: int
    """How many classes there are. A fold may have no row of some."""
    weights: Floats | None = None
    """What a row of each class weighs, in the vote and in tuning."""

    @property
    def strata(self) -> Ints:
        """Codes of the groups of rows that a split should share out evenly."""
        return self.values

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.values)) if self.weights is None else self.weights[self.values]

    @property
    def usual_size(self) -> int:
        """How many rows the median row's class has."""
        return int(np.median(np.bincount(self.values)[self.values]))

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows])

    def tie_breakers(self, hashes: NDArray[np.uint64]) -> Ints:
        """Numbers that order equal rows. A class is known by its rows' `hashes`, and not by its name."""
        signatures = np.zeros(self.count, np.uint64)
        np.add.at(signatures, self.values, hashes)
        return np.argsort(np.argsort(signatures))[self.values]

    def anonymous(self) -> Self:
        """With the classes numbered by first appearance."""
        firsts = np.full(self.count, len(self.values))
        np.minimum.at(firsts, self.values, np.arange(len(self.values)))
        order = np.argsort(firsts)
        weights = None if self.weights is None else self.weights[order]
        return type(self)(np.argsort(order)[self.values], int((firsts < len(self.values)).sum()), weights)

    def predictable(self) -> Flags:
        """The rows that the others could get right, which the only row of a class is not."""
        return np.bincount(self.values)[self.values] > 1

    def agreement(self, anchors: Ints, near: Ints) -> NDArray[np.float32]:
        """How right an answer each of an anchor's near rows would be, from 0 to 1."""
        return np.asarray(self.values[near] == self.values[anchors, None], np.float32)

    def evidence(self, groups: Ints) -> tuple[float, bool]:
        """Chi-squared beyond chance, which is 0 for an id, and whether the groups may be placed by their targets."""
        group_sizes, class_sizes = np.bincount(groups), np.bincount(self.values)
        cells, counts = np.unique(groups * len(class_sizes) + self.values, return_counts=True)
        group, label = np.divmod(cells, len(class_sizes))
        chi_squared = len(groups) * ((counts**2 / (group_sizes[group] * class_sizes[label])).sum() - 1)
        return _beyond_chance(chi_squared, (np.count_nonzero(group_sizes) - 1) * (len(class_sizes) - 1), len(groups))

    def encoding(self, groups: Ints, count: int, axes: int, smallest: int) -> Floats:
        """Each group's mix of classes, on the few axes along which the mixes differ most. Shaped (axis, group)."""
        sizes = np.bincount(groups, minlength=count)
        mix = np.bincount(self.values) / len(self.values)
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

    def is_sound(self) -> bool:
        present, weights = np.unique(self.values), self.weights
        weighed = weights is None or (weights.shape == (self.count,) and weights.min() > 0)
        return bool(len(present) == self.count and present[0] == 0 and present[-1] < self.count and weighed)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A number for each row. Its methods are those of `Classes`, and go by rank, so skew and outliers do no harm."""

    values: Floats
    capped: Floats | None = None
    """If some values are wild, what each counts as."""

    @property
    def counted(self) -> Floats:
        return self.values if self.capped is None else self.capped

    @cached_property
    def strata(self) -> Ints:
        return np.searchsorted(np.quantile(self.values, np.arange(1, _BANDS) / _BANDS, method="lower"), self.values)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.values))

    def take(self, rows: Ints) -> Self:
        return type(self)(self.values[rows], None if self.capped is None else self.capped[rows])

    def tie_breakers(self, hashes: NDArray[np.uint64]) -> Ints:
        return np.unique(self.values, return_inverse=True)[1]

    def anonymous(self) -> Self:
        return type(self)(self.values + 0.0)  # -0 and 0 are one number

    def predictable(self) -> Flags:
        return np.ones(len(self.values), bool)

    def agreement(self, anchors: Ints, near: Ints) -> NDArray[np.float32]:
        gaps = (self._ranks[near] - self._ranks[anchors, None]) / _AGREEMENT
        return np.asarray(np.exp(-np.minimum(gaps**2 / 2, 20)), np.float32)

    def evidence(self, groups: Ints) -> tuple[float, bool]:
        sizes = np.bincount(groups)
        between = (np.bincount(groups, self._ranks) ** 2 / sizes.clip(1)).sum()
        return _beyond_chance(between, np.count_nonzero(sizes) - 1, len(groups))

    def encoding(self, groups: Ints, count: int, axes: int, smallest: int) -> Floats:
        sizes = np.bincount(groups, minlength=count)
        return (np.bincount(groups, self._ranks, count) / (sizes + _PRIOR_ROWS) * (sizes >= smallest))[None]

    def is_sound(self) -> bool:
        return self.counted.shape == self.values.shape

    @cached_property
    def _ranks(self) -> Floats:
        """Standardized."""
        _, which, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[which]
        return (ranks - ranks.mean()) / (ranks.std() or 1)


Target: TypeAlias = Classes | Numbers


def _beyond_chance(chi_squared: float, freedom: int | np.intp, rows: int) -> tuple[float, bool]:
    """What chi-squared has beyond its expected value, and whether the groups may be placed by their targets."""
    excess = max(0.0, float(chi_squared - freedom * rows / (rows - 1)))
    if freedom <= 0:
        return excess, False
    is_harmless = freedom < _HARMLESS_FIT * rows
    is_significant = excess > _SIGNIFICANCE * np.sqrt(2 * freedom)
    return excess, bool(is_harmless or is_significant)
