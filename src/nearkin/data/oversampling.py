"""Find rows that oversampling made, as SMOTE does: each lies on the line between two other rows of its class.

Such a row carries its two parents into every fold, so an ordinary hold-out flatters. All rows stay in the model. What
is found here only decides which rows are scored, and which may vote on those.

Honest rows can lie on lines too, so two more things are asked of a class:

- Its rows lie between their neighbors far more often than a little to the side. On a plane, both are equally likely.
- Lines leave the real rows in several directions. Where a class is itself a line or a curve, they all run along it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.data.dataset import Dataset
from nearkin.data.targets import Classes
from nearkin.encode import Features
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Index, Metric

# Every pair of this many nearest rows is tried as the ends of a line.
_NEIGHBORS = 20
# The rows of a class that are tried first, and the shares of them that show it to be oversampled, or not to be.
_SAMPLE_ROWS, _LEAST_SHARE, _CHANCE_SHARE = 100, 0.15, 0.08
# Rounding bends a line. These are the bends that are tried as its limit, in radians, tightest first.
_BEND_LIMITS = np.geomspace(1e-5, 0.1, 9)
# The limit that best tells lines from chance is widened so many times: a made row that is missed would flatter, where
# a real one that is taken for made only goes unscored.
_LENIENCE = 10
# No rounding explains this bend, so the rows that have it show what chance gives. They count so many times against.
_CHANCE_BEND, _CHANCE_MARGIN = 0.2, 2
# Two directions are one line if their cosine is this large. Around a row of a curve, at least this share of pairs are.
_PARALLEL, _CURVE_SHARE = 0.9, 0.5
# Classes are even if their sizes are in this ratio, which allows for a later split into training and test rows.
_EVENED = 0.85
# Each class costs a search, so only a table of up to this many classes is examined, on up to this many columns.
_MOST_CLASSES, _MOST_COLUMNS = 50, 24
_BATCH_ROWS = 5000
# The rows that show which columns are measurements, and their spreads. Beside a column's largest cell, a smaller
# spread than this could make a square overflow.
_SURVEYED_ROWS, _SMALLEST_SPREAD = 20_000, 1e-100


def oversampled_from(data: Dataset) -> Ints | None:
    """For shuffled data, the two rows that each row lies between, or None if no class was oversampled.

    Shaped (row, 2). A real row has its own position twice.
    """
    if not isinstance(data.target, Classes) or not 2 <= data.target.count <= _MOST_CLASSES:
        return None
    points = _measurements(data.features)
    if points.shape[1] < 2:
        return None
    is_complete = ~np.isnan(points).any(axis=1)
    classes = [np.flatnonzero(is_complete & (data.target.values == code)) for code in range(data.target.count)]
    parents = np.arange(len(data)).repeat(2).reshape(-1, 2)
    for rows, limit in _suspect_classes(points, [rows for rows in classes if len(rows) > _NEIGHBORS]):
        own = points[rows]
        real = _real_rows(own, limit)
        if not _is_curve(own, real):
            made = np.setdiff1d(np.arange(len(rows)), real)
            ends = _Cloud(own[real]).straightest(own[made])[1]
            parents[rows[made]] = rows[real[ends]]
    return parents if (parents[:, 0] != parents[:, 1]).any() else None


def _measurements(features: Features) -> Floats:
    """The columns with fractions and many values, scaled alike. In any other, rounding takes a row off its line."""
    sample = features.take(slice(_SURVEYED_ROWS))
    distinct = np.zeros(len(features.kinds), np.intp)
    for at, kind in enumerate(features.kinds):
        values = sample.column(at)
        if kind == "number" and (values % 1 > 0).any():
            distinct[at] = len(np.unique(values))
    columns = np.argsort(-distinct, kind="stable")[:_MOST_COLUMNS]
    points = features.values.take(columns[distinct[columns] > _NEIGHBORS], axis=1)
    points /= np.fmax(np.fmax.reduce(points), -np.fmin.reduce(points))  # so that no square overflows
    points /= np.nanstd(points[:_SURVEYED_ROWS], axis=0).clip(_SMALLEST_SPREAD)
    return points


def _suspect_classes(points: Floats, classes: list[Ints]) -> list[tuple[Ints, float]]:
    """The rows of each class in which a sample lines up, with the bend that its lines allow."""
    findings = [(rows, *_share_on_lines(points[rows])) for rows in classes]
    # Oversampling leaves one class alone, and makes no other larger. Otherwise it is the columns that draw the lines.
    untouched = max((len(rows) for rows, share, _ in findings if share <= _CHANCE_SHARE), default=0)
    # In two columns, such as a rate and a total, real rows often line up, so the classes must also have been evened.
    smallest = untouched * _EVENED if points.shape[1] == 2 else 0
    largest = untouched / _EVENED
    return [
        (rows, limit) for rows, share, limit in findings if share >= _LEAST_SHARE and smallest <= len(rows) <= largest
    ]


def _share_on_lines(points: Floats) -> tuple[float, float]:
    """The share of the first rows that lie between two neighbors beyond chance, and the bend to allow them."""
    bends = _Cloud(points).bends(np.arange(min(_SAMPLE_ROWS, len(points))))[0]
    aside = np.where(bends >= _CHANCE_BEND, bends - _CHANCE_BEND, np.inf)
    # How many pairs each row lies between, and how many it lies beside, shaped (row, limit).
    on_line, by_chance = ((each[..., None] < _BEND_LIMITS).sum(axis=1) for each in (bends, aside))
    shares = np.mean(on_line > by_chance, axis=0) - _CHANCE_MARGIN * np.mean(by_chance > on_line, axis=0)
    limit = min(_LENIENCE * _BEND_LIMITS[shares.argmax()], _BEND_LIMITS[-1])
    return float(shares.max()), float(limit)


def _real_rows(points: Floats, limit: float) -> Ints:
    """The rows of a class that lie between no two others."""
    real = np.arange(len(points))
    # A row's parents may be among its nearest only once the other made rows are gone.
    while len(real) > 2:
        is_between = _Cloud(points[real]).straightest(np.arange(len(real)))[0] < limit
        if not is_between.any() or np.count_nonzero(~is_between) < 2:
            break
        real = real[~is_between]
    return real


def _is_curve(points: Floats, real: Ints) -> bool:
    cosines = _Cloud(points).cosines(real[:_SAMPLE_ROWS])[0]
    return bool(np.median((np.abs(cosines) > _PARALLEL).mean(axis=1)) >= _CURVE_SHARE)


class _Cloud:
    """Points, and the angles that pairs of them make at a row: one of their own, by position, or another point."""

    def __init__(self, points: Floats) -> None:
        self.points = points
        self.index = Index(points, Metric.named("euclidean"))

    def cosines(self, asked: NDArray[Any]) -> tuple[Floats, Floats, Ints]:
        """For each pair of a row's neighbors, the cosine; and shaped (row, pair, 2), their distances and positions."""
        if asked.ndim == 1:
            distances, near = self.index.neighbors(None, min(_NEIGHBORS, len(self.points) - 1), self_rows=asked)
            offsets = self.points[near] - self.points[asked, None]
        else:
            distances, near = self.index.neighbors(asked, min(_NEIGHBORS, len(self.points)))
            offsets = self.points[near] - asked[:, None]
        # Rows on a grid line up by nature along an axis, so such a neighbor is given no direction.
        is_oblique = np.count_nonzero(offsets, axis=2) > np.clip(self.points.shape[1] // 2, 1, 2)
        directions = offsets * (is_oblique / np.where(is_oblique, distances, 1))[..., None]
        pairs = np.column_stack(np.triu_indices(near.shape[1], 1))
        cosines = (directions @ directions.swapaxes(1, 2))[:, pairs[:, 0], pairs[:, 1]]
        return cosines, distances[:, pairs], near[:, pairs]

    def bends(self, asked: NDArray[Any]) -> tuple[Floats, Ints]:
        """How far from opposite each pair lies, in radians, and the pairs."""
        cosines, distances, pairs = self.cosines(asked)
        is_halfway = np.isclose(distances[..., 0], distances[..., 1])  # as on a grid's diagonal
        return np.where(is_halfway, np.pi, np.arccos(np.clip(-cosines, -1, 1))), pairs

    def straightest(self, asked: NDArray[Any]) -> tuple[Floats, Ints]:
        """Each row's least bend, and the pair that has it."""
        least, ends = np.empty(len(asked)), np.empty((len(asked), 2), np.intp)
        for span in spans(len(asked), _BATCH_ROWS):
            bends, pairs = self.bends(asked[span])
            least[span] = bends.min(axis=1)
            ends[span] = pairs[np.arange(len(pairs)), bends.argmin(axis=1)]
        return least, ends
