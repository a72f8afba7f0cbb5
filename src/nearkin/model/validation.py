"""Cross-validation, in one way of holding rows out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.encode import Features
from nearkin.model.predictor import Predictor
from nearkin.model.scorecard import Scorecard, fill_scorecard
from nearkin.runtime.arrays import Ints
from nearkin.tables.names import quoted
from nearkin.tuning import Dataset, Options, splits

# Scored rows are cut into this many stretches of time, each of which counts as one piece of evidence.
_STRETCHES = 20


@dataclass(frozen=True, eq=False)
class CrossValidation:
    folds: list[splits.Fold]
    clusters: Ints
    """For every row of the table, a number that it shares with those on which it depends."""
    group: str | None
    time: str | None

    @classmethod
    def of(cls, data: Dataset, k: int, copies: Ints, group: str | None, time: str | None) -> Self:
        """By the groups or the times of `data`, which come from the columns named."""
        folds, clusters = splits.folds(data, k, copies), splits.merged_groups(copies, data.groups)
        if data.times is not None:
            times = np.sort(np.concatenate([data.times[scored] for _, scored in folds]))
            stretches = np.searchsorted(times, data.times) * _STRETCHES // len(times)
            clusters = np.where(data.times >= times[0], -1 - stretches, copies)
        return cls(folds, clusters, group, time)

    @cached_property
    def scored(self) -> Ints:
        return np.concatenate([scored for _, scored in self.folds])

    def run(self, data: Dataset, options: Options) -> Scorecard:
        """Fit afresh in each turn, so that a scored row shapes no scale, list of categories, weight or setting."""

        def turns() -> Iterator[tuple[Predictor, Features]]:
            for known, scored in self.folds:
                training, features = data.split(known, scored)
                yield _fit(training, options), features

        return fill_scorecard(turns(), data.target.values[self.scored], self.clusters[self.scored], self._method())

    def _method(self) -> str:
        together = "" if self.group is None else f", with the rows of each {quoted(self.group)} held out together"
        if self.time is not None:
            return f"the latest by {quoted(self.time)}, each by a model tuned afresh on earlier rows only{together}"
        if len(self.scored) < len(self.clusters):
            return f"sampled from {len(self.clusters):,} and held out of the tuning{together}"
        return f"by {len(self.folds)}-fold cross-validation, tuned afresh without each fold{together}"


def _fit(training: Dataset, options: Options) -> Predictor:
    try:
        return Predictor.fit(training, options)
    except splits.TooFewRows:  # a fold may be left with one group or one date, and nothing to hold out in tuning
        return Predictor.fit(replace(training, groups=None, times=None), options)
