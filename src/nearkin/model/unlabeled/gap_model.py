"""A model of one column from the others, whose own cells may be missing too.

A missing cell would count as its column's median, which misplaces the row. So each is first estimated from the row's
other cells, by their conditional mean under a normal distribution. The same estimate of the column to fill is one more
column. That column's own cells are never used for either, so no row's features give its answer away.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.splits import TooFewRows
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.predictor import Predictor
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.tuning.tune import tune

# A column is filled from at most this many others, so that the work grows in step with the table's width.
_PREDICTORS = 12
# A category has an indicator for each of this many of its commonest values.
_INDICATORS = 6
# The normal distribution is fitted to this many rows, in so many rounds of expectation and maximization.
SAMPLE_ROWS, _ROUNDS = 2000, 4
# Added to each variance, of 1, so that columns that repeat one another can be solved for.
_RIDGE = 1e-3
# Standardized values are cut off here, so that one wild cell cannot decide a covariance.
_WILDEST = 6
# Rows whose conditional means are solved for at a time.
_SOLVED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Standardized:
    """Each column as standardized numbers: itself, or a category's indicators. Text has none."""

    owners: Ints
    levels: Floats
    """The category that each indicator stands for, or NaN for a number."""
    centers: Floats
    spreads: Floats
    association: Floats
    """Shaped (column, column): the largest size of a correlation between the two."""

    @classmethod
    def fit(cls, sample: Features) -> Self:
        parts: list[tuple[int, float]] = []
        for column in (column for column in range(len(sample.kinds)) if column not in sample.wide):
            values, counts = np.unique(sample.values[:, column], return_counts=True)
            values, counts = values[~np.isnan(values)], counts[~np.isnan(values)]
            common = values[np.argsort(-counts, kind="stable")][: min(_INDICATORS, len(values) - 1)]
            parts += [
                (column, level) for level in (common if sample.categorical[column] else [np.nan] * (len(values) > 1))
            ]
        owners, levels = np.array([owner for owner, _ in parts], np.intp), np.array([level for _, level in parts])
        every = np.arange(len(parts))
        raw = cls(owners, levels, np.zeros(len(parts)), np.ones(len(parts)), np.empty(0))._raw(sample, every)
        fitted = cls(
            owners, levels, np.nanmean(raw, axis=0), np.nanstd(raw, axis=0), np.zeros((len(sample.kinds),) * 2)
        )
        table = np.nan_to_num(fitted.table(sample, every))
        np.maximum.at(fitted.association, (owners[:, None], owners), np.abs(table.T @ table) / len(table))
        return fitted

    def table(self, features: Features, which: Ints) -> Floats:
        return ((self._raw(features, which) - self.centers[which]) / self.spreads[which]).clip(-_WILDEST, _WILDEST)

    def _raw(self, features: Features, which: Ints) -> Floats:
        values, levels = features.values[:, self.owners[which]], self.levels[which]
        return np.where(np.isnan(levels) | np.isnan(values), values, values == levels)


def conditional_means(table: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The table with each NaN at its mean given the rest of its row, and the sum of those cells' covariances."""
    filled, uncertainty, precision = np.nan_to_num(table), np.zeros_like(covariance), np.linalg.inv(covariance)
    missing = np.isnan(table)
    counts = missing.sum(axis=1)
    # Rows with as many gaps are solved together.
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for rows in (alike[span] for span in spans(len(alike), _SOLVED_ROWS)):
            gaps = np.nonzero(missing[rows])[1].reshape(-1, count)
            inverse = np.linalg.inv(precision[gaps[:, :, None], gaps[:, None]])
            pull = np.take_along_axis(np.einsum("rc,cd->rd", filled[rows], precision), gaps, axis=1)
            filled[rows[:, None], gaps] = -np.einsum("rab,rb->ra", inverse, pull)
            np.add.at(uncertainty, (gaps[:, :, None], gaps[:, None]), inverse)
    return filled, uncertainty


def covariance_of(table: Floats) -> Floats:
    """That of standardized columns with gaps."""
    covariance = identity = np.eye(table.shape[1])
    for _ in range(_ROUNDS):
        filled, uncertainty = conditional_means(table, covariance)
        covariance = (filled.T @ filled + uncertainty) / max(len(table), 1) + _RIDGE * identity
    return covariance


class GapModel:
    """Tuned on the shuffled rows at `taught`, and answering from them until it is given more with `learn`."""

    def __init__(
        self, features: Features, column: int, standardized: Standardized, taught: Ints, options: Options
    ) -> None:
        self.column, self.standardized, self.features = column, standardized, features
        ranked = [at for at in np.argsort(-standardized.association[column], kind="stable").tolist() if at != column]
        plain = [at for at in ranked if at not in features.wide][:_PREDICTORS]
        self.predictors = sorted({*plain, *features.wide, *features.same} - {column})
        self._which = np.flatnonzero(np.isin(standardized.owners, [*self.predictors, column]))
        table = standardized.table(features.take(taught[:SAMPLE_ROWS]), self._which)
        self._covariance = covariance_of(table)
        data = self._dataset(taught)
        try:
            self.predictor = Predictor.of(*tune(data, options, try_guide=False))
        except TooFewRows:
            self.predictor = Predictor.of(*tune(self._dataset(taught[:1]), replace(options, plain=True)))
            self.learn(taught[1:])

    def learn(self, rows: Ints) -> None:
        """Answer from these rows too, after the others."""
        old, new = self.predictor.data, self._dataset(rows)
        features = old.features.join(self.predictor.as_learned(new.features)[0])
        target: Any = old.target
        target = replace(target, values=np.concatenate([old.target.values, new.target.values]))
        self.predictor = Predictor.of(Dataset(features, target), self.predictor.settings)

    def inputs(self, rows: Features) -> Features:
        """The predictors with their missing numbers estimated, and then the estimate of the column to fill."""
        standardized, owners = self.standardized, self.standardized.owners[self._which]
        table = standardized.table(rows, self._which)
        table[:, owners == self.column] = np.nan
        filled = conditional_means(table, self._covariance)[0]
        inputs = rows.select(self.predictors)
        for at, part in enumerate(self._which.tolist()):
            if owners[at] != self.column and np.isnan(standardized.levels[part]):
                values = inputs.values[:, self.predictors.index(owners[at])]
                np.copyto(
                    values,
                    filled[:, at] * standardized.spreads[part] + standardized.centers[part],
                    where=np.isnan(values),
                )
        own = filled[:, owners == self.column] if self.column in owners else np.zeros((len(rows), 1))
        return replace(
            inputs, values=np.hstack([inputs.values, own]), kinds=(*inputs.kinds, *["number"] * own.shape[1])
        )

    def _dataset(self, rows: Ints) -> Dataset:
        values = self.features.values[rows, self.column]
        is_class = self.features.kinds[self.column] in ("category", "boolean")
        count = int(np.nanmax(self.features.values[:, self.column])) + 1 if is_class else 0
        return Dataset(
            self.inputs(self.features.take(rows)),
            Classes(values.astype(np.intp), count) if is_class else Numbers(values),
        )
