"""The ways of seeing one column that learning may weigh.

A number is seen by its value, by its rank, and by whether it is missing. A category is seen by
whether it is the same, and by target encoding. Every view has about the spread of a standardized number.
"""

from dataclasses import dataclass, replace

import numpy as np

from nearkin.data import Target
from nearkin.encode import Block, Category, Encoder, Features, Number
from nearkin.encode.category import MOST_AXES, random_corners
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tuning.text import evidence_groups

# Knots of a number's curves: more would follow finer detail, and more noise.
_KNOTS = 8
# In spacing the knots, one value counts for at most this share of the rows, so a mass of zeros cannot take them all.
_COMMON_SHARE = 1 / 32
# A smaller group is not placed by its classes, since a row's own label would move it too far.
_SMALLEST_GROUP = 20
# Coordinates for the class shares of categories: more would tell more classes apart, and slow the search.
_SHARE_AXES = 3
# How far apart two different categories start, in standard deviations of a number.
_MISMATCH = 1.4


@dataclass(frozen=True, eq=False)
class Views:
    """One column, with its views side by side in one encoder."""

    encoder: Encoder
    widths: list[int]
    """How many coordinates each view has."""
    evidence: float
    """How much the column alone says about the target: chi-squared, less what chance would give."""
    idle: bool = False
    """True for very many categories that say nothing, whose coordinates would only slow every search."""

    def weighted(self, weights: Floats, power: float, compact: bool) -> Encoder:
        """The encoder with one weight a view. If all are 0, it has no coordinate.

        If `compact`, categories that have a target encoding are told apart by that alone, in far fewer coordinates.
        """
        if isinstance(self.encoder, Block):
            return self.encoder.weighted(weights, power)
        table = self.encoder.table * np.repeat(weights, self.widths)[:, None]
        if not weights.any():
            return replace(self.encoder, table=table[:0])
        if isinstance(self.encoder, Category):
            if compact and len(weights) == 2:
                return Category(self.encoder.table[self.widths[0] :] * weights.sum())
            return Category(table)
        # Value and rank rise together, so one coordinate gives the same Manhattan distance as two.
        table = np.vstack([table[:2].sum(axis=0), table[2:]])
        return replace(self.encoder, spread=self.encoder.spread / float(weights[0]), table=table)


def column_views(features: Features, column: int, target: Target, count: int, curves: bool) -> Views:
    """`count` is the column's number of categories, or 0."""
    cells = features.column(column)
    return _category_views(cells, target, count) if count else _number_views(cells, target, curves)


def block_views(features: Features, column: int, target: Target, block: Block) -> Views:
    return Views(block, block.widths.tolist(), target.evidence(evidence_groups(block, features, column))[0])


def _number_views(values: Floats, target: Target, curves: bool) -> Views:
    """Without `curves`, a number is seen by its value alone."""
    line = Number.fit(values, "standard")
    missing = np.isnan(values)
    median = line.center + line.spread * line.table[0, 0]
    knots, ranks = _knots(values[~missing]) if not missing.all() else (np.zeros(1), np.zeros(1))
    nearest_knot = np.interp(np.where(missing, median, values), knots, np.arange(len(knots))).round().astype(np.intp)
    own_group = missing.sum() >= _SMALLEST_GROUP
    groups = np.where(missing & own_group, len(knots), nearest_knot)
    evidence = target.evidence(groups)[0]
    if not curves:
        return Views(line, [1], evidence)

    ranks = _standardized(np.append(ranks, np.interp(median, knots, ranks))[None], groups)
    table = [np.append(np.zeros(len(knots)), line.table), ranks[0]]
    if own_group:
        table.append(_standardized(np.eye(1, len(knots) + 1, len(knots)), groups)[0])
    return Views(replace(line, knots=knots, table=np.array(table)), [1] * len(table), evidence)


def _category_views(values: Floats, target: Target, count: int) -> Views:
    groups = np.nan_to_num(values, nan=count).astype(np.intp)
    distinct = count + 1 if count in groups else count  # a missing cell is one more category
    if distinct <= 2 * MOST_AXES:
        # Both ends of every axis are used: under Manhattan distance they are all equally far apart.
        ends = np.kron(np.eye((distinct + 1) // 2), [1, -1])[:, :distinct]
        same = np.pad(ends, ((0, 0), (0, count + 2 - distinct)))
    else:
        same = random_corners(count, 1)
    tables = [same * _MISMATCH / 2]
    evidence, trusted = target.evidence(groups)
    if distinct > 2 and trusted:
        tables.append(_standardized(target.encoding(groups, count + 2, _SHARE_AXES, _SMALLEST_GROUP), groups))
    tables = [table for table in tables if table.any()]
    idle = distinct > 2 * MOST_AXES and not trusted
    return Views(Category(np.vstack(tables)), [len(table) for table in tables], evidence, idle)


def _knots(values: Floats) -> tuple[Floats, Floats]:
    """Values evenly spaced by rank, and their ranks."""
    distinct, counts = np.unique(values, return_counts=True)
    cumulative = np.cumsum(np.minimum(counts, max(1, _COMMON_SHARE * len(values))))
    picks = np.unique(np.searchsorted(cumulative, np.linspace(1, cumulative[-1], _KNOTS)))
    return distinct[picks], (np.cumsum(counts) - counts / 2)[picks]


def _standardized(table: Floats, groups: Ints) -> Floats:
    points = table[:, groups]
    standardized: Floats = (table - points.mean(axis=1, keepdims=True)) / (points.std(axis=1).sum() or 1)
    return standardized
