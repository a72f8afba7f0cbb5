"""How a subject with unknown cells is compared on the rest.

Every column has coordinates here, even one that tuning dropped, since that may be the twin of a blank one. A known
column counts for its tuned weight, and for more as it stands in for blank ones. How far it does comes from a linear
model of the coordinates, which also says what the known cells imply for the target by way of the blank ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.data import Dataset, Target
from nearkin.encode import Block, Category, Encoder, Features, Space
from nearkin.encode.hashing import row_hashes
from nearkin.fitted import Settings
from nearkin.model.conditional_means import blank_slopes, by_blank_count, conditional_means, covariance_of
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tuning.views import column_views

# A blank is a value like any other if so many training rows have it, and if it goes with the target by this much
# chi-squared beyond chance, which chance gives one column in 600. So it is if at least this share of the rows have it.
_FEWEST_BLANKS, _CLEAR_EVIDENCE, _MOSTLY_BLANK = 5, 9, 0.5
# The rows on which coordinates and the linear model are fitted.
SAMPLE_ROWS = 10_000
# What a column of weight 0 counts for, where the average one has 1.
_LEAST_WEIGHT = 0.02
# Of a category's weight, the part for being another category, and that for its target encoding.
_MISMATCH, _ENCODED = 0.7, 0.5
# That encoding's axes, and the fewest rows by which a category is placed on them.
_AXES, _SMALLEST_CATEGORY = 3, 3
# The linear model has at most so many coordinates, since each pattern of blanks costs their cube.
_MOST_LINEAR = 48
# Its ridge, for each coordinate and over the count of rows; and the standard deviations at which a cell is cut off.
_RIDGE, _WILDEST = 2, 5


def predictive_blanks(data: Dataset) -> Floats:
    """For each column in which being blank meant something in training, the share of the rows that were; else 0."""
    is_blank = data.features.blank
    counts = is_blank.sum(axis=0)
    predict = counts >= _MOSTLY_BLANK * len(data)
    for column in np.flatnonzero(~predict & (counts >= _FEWEST_BLANKS)):
        predict[column] = data.target.evidence(is_blank[:, column].astype(np.intp))[0] > _CLEAR_EVIDENCE
    return predict * counts / len(data)


def unknown_cells(features: Features, predictive: Floats) -> Flags:
    """Unseen categories, and blanks but for those that meant something in training.

    Such a blank is unknown too in a row that leaves its other columns blank far more often than training left that
    one. Whoever gave only three cells did not say that the patient was never tested.
    """
    is_blank, is_ordinary = features.blank, predictive == 0
    others = (is_blank & is_ordinary).sum(axis=1, keepdims=True)
    other_share = (others - 1) / max(1, is_ordinary.sum())  # one blank may be chance
    return (is_blank & (is_ordinary | (other_share > 2 * predictive))) | features.unseen


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Places rows, with NaN for what is unknown."""

    space: Space
    order: Ints | None
    predictive: Floats
    weights: Floats
    """Each coordinate's, when no cell is unknown."""
    caps: Floats

    @classmethod
    def as_given(cls, settings: Settings, predictive: Floats) -> Self:
        """The model's own, for one whose scale the user chose."""
        ones = np.ones(len(settings.space.sources))
        return cls(settings.space, settings.column_order, predictive, ones, ones * np.inf)

    @classmethod
    def fit(cls, sample: Dataset, settings: Settings, predictive: Floats) -> Self:
        """A number has one coordinate, and a category its code and its target encoding."""
        features, target = sample.features, sample.target.anonymous()
        column_weights = settings.space.column_weights.copy()
        for latitude, longitude in features.places.items():
            column_weights[[latitude, longitude]] = column_weights[latitude] / 2
        column_weights = column_weights / column_weights.mean() + _LEAST_WEIGHT
        parts: list[tuple[Encoder, Floats]] = []
        for column, tuned in enumerate(settings.space.encoders):
            if isinstance(tuned, Category):
                parts.append(_category(features.column(column), target, tuned.table.shape[1] - 2))
            elif column in features.wide:
                assert isinstance(tuned, Block)
                parts.append(_block(tuned, features, column))
            else:
                parts.append(_number(features, column, target))
        space = Space(tuple(encoder for encoder, _ in parts), column_weights)
        order = np.arange(len(parts)) if settings.column_order is None else settings.column_order
        weights = np.concatenate([parts[column][1] * column_weights[column] for column in order])
        sources = space.sources_in(order)
        is_code = features.categorical[sources] & (np.diff(sources, prepend=-1) != 0)
        return cls(space, order, predictive, weights, np.where(is_code, 1, np.inf))

    @property
    def sources(self) -> Ints:
        return self.space.sources_in(self.order)

    def place(self, features: Features, unknown: Flags) -> Floats:
        points = self.space.transform(features, self.order)
        points[unknown[:, self.sources]] = np.nan
        return points


def _number(features: Features, column: int, target: Target) -> tuple[Encoder, Floats]:
    """Half its value and half its rank; and whether it is missing, if it often is."""
    views = column_views(features, column, target, count=0, curves=True)
    encoder = views.weighted(np.full(len(views.widths), 0.5), power=1, compact=False)
    return encoder, np.ones(encoder.width)


def _category(cells: Floats, target: Target, count: int) -> tuple[Encoder, Floats]:
    codes = np.nan_to_num(cells, nan=count).astype(np.intp)
    table = np.arange(count + 2.0)[None]
    if len(np.unique(codes)) == 2:
        table = np.vstack([table, table == codes[0]])
    elif target.evidence(codes)[1]:
        table = np.vstack([table, target.encoding(codes, count + 2, _AXES, _SMALLEST_CATEGORY)])
    table[1:] /= table[1:, codes].std(axis=1).sum() or 1
    return Category(table), np.array([_MISMATCH] + [_ENCODED] * (len(table) - 1))


def _block(tuned: Block, features: Features, column: int) -> tuple[Encoder, Floats]:
    """Its tuned coordinates, which together count as one number does."""
    points = np.empty((tuned.width, len(features)))
    tuned.transform(tuned.coordinates(features, column), points)
    return tuned, np.full(tuned.width, 1 / (points.std(axis=1).sum() or 1))


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Of some coordinates, standardized, from each other; and of the outputs from them."""

    used: Ints
    centers: Floats
    spreads: Floats
    covariance: Floats
    slopes: Floats
    """Shaped (used coordinate, output)."""
    direct: bool
    """Whether known cells' own effects are its to estimate. With a guide, only those by way of the blanks are."""

    @classmethod
    def fit(cls, coordinates: Coordinates, points: Floats, outputs: Floats, *, direct: bool) -> Self:
        known = (~np.isnan(points)).sum(axis=0).clip(1)
        centers = np.nansum(points, axis=0) / known
        spreads = np.sqrt(np.nansum(np.square(points - centers), axis=0) / known)
        outputs = outputs - outputs.mean(axis=0)
        varying = np.flatnonzero((spreads > 0) & (coordinates.caps == np.inf))
        every = cls(varying, centers[varying], spreads[varying], np.empty(0), np.empty(0), direct)
        table = every.standardized(points)
        # A coordinate earns its place by its weight, or by going with the outputs, as a dropped twin does.
        moves = np.linalg.norm(np.einsum("rc,ro->co", np.nan_to_num(table), outputs), axis=1)
        weights = coordinates.weights[varying] * spreads[varying]
        merits = moves / (moves.max(initial=0) or 1) + weights / (weights.max(initial=0) or 1)
        kept = np.sort(np.argsort(-merits, kind="stable")[:_MOST_LINEAR])
        covariance = covariance_of(table[:, kept], _RIDGE * len(kept) / len(table))
        filled = conditional_means(table[:, kept], covariance)[0]
        slopes = np.linalg.solve(covariance, np.einsum("rc,ro->co", filled, outputs) / len(table))
        used = varying[kept]
        return replace(
            every, used=used, centers=centers[used], spreads=spreads[used], covariance=covariance, slopes=slopes
        )

    def standardized(self, points: Floats) -> Floats:
        return ((points[:, self.used] - self.centers) / self.spreads).clip(-_WILDEST, _WILDEST)

    def completed(self, points: Floats) -> Floats:
        return conditional_means(self.standardized(points), self.covariance)[0]

    def for_subjects(self, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For subjects with blanks: each coordinate's weight, and the outputs' slopes on the used ones.

        The first is shaped (subject, coordinate), and the second (subject, used coordinate, output).
        """
        is_blank = np.isnan(points[:, self.used])
        _, firsts, pattern_of = np.unique(row_hashes(np.isnan(points) * 1.0), return_index=True, return_inverse=True)
        patterns, precision = is_blank[firsts], np.linalg.inv(self.covariance).astype(np.float64)
        standard_weights = weights[self.used] * self.spreads
        gained, slopes = np.zeros(patterns.shape), np.tile(self.slopes * self.direct, (len(patterns), 1, 1))
        for rows, blanks in by_blank_count(patterns):
            moves = blank_slopes(precision, blanks)
            gained[rows] = np.sqrt(np.einsum("rbc,rb->rc", moves * moves, standard_weights[blanks] ** 2))
            slopes[rows] += np.einsum("rbc,rbo->rco", moves, self.slopes[blanks])
        slopes[patterns] = 0
        all_weights = np.tile(weights, (len(patterns), 1))
        all_weights[:, self.used] += gained / self.spreads
        return all_weights[pattern_of], slopes[pattern_of]
