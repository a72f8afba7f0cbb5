"""The ways of seeing one column that learning may weigh.

A number is seen by its value, by its rank, and by the classes found around that value. A category is seen by
whether it is the same, and by the classes found in it. Every view has about the spread of a standardized number.
"""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.tuning.plain import MOST_AXES, scaled_number, scattered_corners
from nearkin.tuning.space import Category, Coding

# Knots of a number's curves: more would follow finer detail, and more noise.
_KNOTS = 8
# In spacing the knots, one value counts for at most this share of the rows, so a mass of zeros cannot take them all.
_COMMON_SHARE = 1 / 32
# A smaller group is not placed by its classes, since a row's own label would move it too far.
_SMALLEST_GROUP = 20
# Imagined rows of the table's own mix added to each group, which draw a small group toward the middle.
_PRIOR_ROWS = 10
# Groups are placed by their classes if they differ by this many standard deviations more than chance would have it,
# or if they are so few that chance can account for at most this share of the labels.
_SIGNIFICANCE, _HARMLESS_FIT = 3, 0.01
# Coordinates for the class shares of categories: more would tell more classes apart, and slow the search.
_SHARE_AXES = 3
# How far apart two different categories start, in standard deviations of a number.
_MISMATCH = 1.4
# Class shares that follow a number's rank this closely (as R squared) would only repeat it.
_REDUNDANT = 0.97


@dataclass(frozen=True, eq=False)
class Views:
    """One column, with its views side by side in one coding."""

    coding: Coding
    widths: list[int]
    """How many coordinates each view has."""
    evidence: float
    """How much the column alone says about the class: chi-squared, less what chance would give."""

    def weighted(self, weights: Floats) -> Coding:
        """The coding with one weight a view. If all are 0, it has no coordinate."""
        table = self.coding.table * np.repeat(weights, self.widths)[:, None]
        if not weights.any():
            return replace(self.coding, table=table[:0])
        if isinstance(self.coding, Category):
            return Category(table)
        # Value and rank rise together, so one coordinate gives the same Manhattan distance as two.
        table = np.vstack([table[:2].sum(axis=0), table[2:]])
        return replace(self.coding, spread=self.coding.spread / float(weights[0]), table=table)


def number_views(values: Floats, labels: Ints, curves: bool) -> Views:
    """Without `curves`, a number is seen by its value alone."""
    line = scaled_number(values, "standard")
    missing = np.isnan(values)
    median = line.center + line.spread * line.table[0, 0]
    knots, ranks = _knots(values[~missing]) if not missing.all() else (np.zeros(1), np.zeros(1))
    nearest_knot = np.interp(np.where(missing, median, values), knots, np.arange(len(knots))).round().astype(np.intp)
    own_group = missing.sum() >= _SMALLEST_GROUP
    groups = np.where(missing & own_group, len(knots), nearest_knot)
    evidence, trusted = _association(groups, labels)
    if not curves:
        return Views(line, [1], evidence)

    ranks = _standardized(np.append(ranks, np.interp(median, knots, ranks))[None], groups)
    table = [np.append(np.zeros(len(knots)), line.table), ranks[0]]
    if trusted:
        shares = _class_shares(groups, labels, len(knots) + 1, 1, smallest=0)[0]
        shares[-1] = shares[-1] if own_group else np.interp(median, knots, shares[:-1])
        if np.mean(shares[groups] * ranks[0, groups]) ** 2 < _REDUNDANT:
            table.append(shares)
    return Views(replace(line, knots=knots, table=np.array(table)), [1] * len(table), evidence)


def category_views(values: Floats, labels: Ints, count: int) -> Views:
    groups = np.nan_to_num(values, nan=count).astype(np.intp)
    kinds = count + (count in groups)
    if kinds <= 2 * MOST_AXES:
        # Both ends of every axis are used: under Manhattan distance they are all equally far apart.
        same = np.pad(np.kron(np.eye((kinds + 1) // 2), [1, -1])[:, :kinds], ((0, 0), (0, count + 2 - kinds)))
    else:
        same = scattered_corners(count, 1)
    tables = [same * _MISMATCH / 2]
    evidence, trusted = _association(groups, labels)
    if kinds > 2 and trusted:
        tables.append(_class_shares(groups, labels, count + 2, _SHARE_AXES, _SMALLEST_GROUP))
    tables = [table for table in tables if table.any()]
    return Views(Category(np.vstack(tables)), [len(table) for table in tables], evidence)


def _knots(values: Floats) -> tuple[Floats, Floats]:
    """Values evenly spaced by rank, and their ranks."""
    distinct, counts = np.unique(values, return_counts=True)
    reach = np.cumsum(np.minimum(counts, max(1, _COMMON_SHARE * len(values))))
    picks = np.unique(np.searchsorted(reach, np.linspace(1, reach[-1], _KNOTS)))
    return distinct[picks], (np.cumsum(counts) - counts / 2)[picks]


def _association(groups: Ints, labels: Ints) -> tuple[float, bool]:
    """Chi-squared beyond chance, which is 0 for an id, and whether the groups may be placed by their classes."""
    group_sizes, class_sizes = np.bincount(groups), np.bincount(labels)
    cells, counts = np.unique(groups * len(class_sizes) + labels, return_counts=True)
    group, label = np.divmod(cells, len(class_sizes))
    chi_squared = len(labels) * ((counts**2 / (group_sizes[group] * class_sizes[label])).sum() - 1)
    freedom = (np.count_nonzero(group_sizes) - 1) * (len(class_sizes) - 1)
    excess = max(0.0, float(chi_squared - freedom * len(labels) / (len(labels) - 1)))
    return excess, bool(0 < freedom < _HARMLESS_FIT * len(labels) or excess > _SIGNIFICANCE * np.sqrt(2 * freedom) > 0)


def _class_shares(groups: Ints, labels: Ints, count: int, axes: int, smallest: int) -> Floats:
    """Each group's mix of classes, on the few axes along which the mixes differ most. Shaped (axis, group)."""
    sizes, mix = np.bincount(groups, minlength=count), np.bincount(labels) / len(labels)
    placed = sizes >= max(smallest, 1)
    if placed.sum() < 2:
        return np.zeros((1, count))
    rows = placed[groups]
    cells = (np.cumsum(placed) - 1)[groups[rows]] * len(mix) + labels[rows]
    counts = np.bincount(cells, minlength=placed.sum() * len(mix)).reshape(-1, len(mix))
    surplus = (counts - sizes[placed, None] * mix) / (sizes[placed, None] + _PRIOR_ROWS)
    _, strengths, directions = np.linalg.svd(surplus * np.sqrt(sizes[placed, None]), full_matrices=False)
    # An axis along which the groups hardly differ is not worth a coordinate.
    directions = directions[:axes][strengths[:axes] >= strengths[0] / 10]
    table = np.zeros((len(directions), count))
    table[:, placed] = np.einsum("ac,gc->ag", directions, surplus)
    return _standardized(table, groups)


def _standardized(table: Floats, groups: Ints) -> Floats:
    places = table[:, groups]
    standardized: Floats = (table - places.mean(axis=1, keepdims=True)) / (places.std(axis=1).sum() or 1)
    return standardized
