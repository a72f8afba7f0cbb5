"""Fill the gaps of one column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nearkin.data import Classes, Numbers, Target
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.predictor import Answers
from nearkin.model.unlabeled.fill_kinds import FillKind, fill_kind, rounded_as
from nearkin.model.unlabeled.gap_model import GapModel, KnownRows
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Column, Training
from nearkin.tables.filling import may_be_copied
from nearkin.tables.table import column_of


@dataclass(frozen=True, eq=False)
class ColumnFiller:
    """For the feature `at` of the source, which is read from a column of its own.

    Where a number comes in several units or wordings, as dollars and yen do, a vote chooses the wording first. The
    number then comes only from rows that have it.
    """

    source: Training
    known: KnownRows
    at: int
    options: Options
    _model: GapModel | None = None

    @property
    def column(self) -> Column:
        return self.source.plan.columns[self.at]

    @cached_property
    def examples(self) -> pl.Series:
        return column_of(self.source.table.cells, self.column.name)

    @cached_property
    def donors(self) -> Ints:
        """The shuffled rows whose cells may be learned from."""
        values, order = self.known.features.values, self.known.order
        is_donor = ~np.isnan(values[:, self.at])
        if not self.column.takes_estimates:
            is_donor &= may_be_copied(self.source.plan, values, self.at)
        return order[is_donor[order]]

    @cached_property
    def kind(self) -> FillKind:
        return fill_kind(self.column, self._values(self.at), self.examples)

    @property
    def model(self) -> GapModel:
        assert self._model
        return self._model

    def fitted(self) -> Self:
        """With its `model`. In Python 3.11 a cached property would let only one thread fit at a time."""
        target = self._classes(self.at) if self.kind == FillKind.VOTE else Numbers(self._values(self.at))
        model = GapModel.fit(self.known, self.donors, target, self._own, self.options, same=self._wording)
        return replace(self, _model=model)

    def with_wordings(self, gaps: Features) -> Features:
        """The rows to fill, as the `model` takes them."""
        if self._wording is None:
            return gaps
        values = gaps.values.copy()
        values[:, self._wording] = np.unique(self._values(self._wording))[self._wording_model.answer(gaps).prediction]
        return replace(gaps, values=values)

    def cells(self, gaps: Features, answers: Answers, number: Column) -> pl.Series:
        """Estimates for a column that is written as `number` is, or else cells of the source."""
        values = self._values(self.at)
        if self.kind == FillKind.ESTIMATE:
            return rounded_as(answers.prediction, values, self.examples, number)
        wanted = np.unique(values)[answers.prediction] if self.kind == FillKind.VOTE else answers.prediction
        if self._wording is None:
            return self.examples.gather(self.donors[_nearest(values, wanted)])
        rows, wordings = np.zeros(len(gaps), np.intp), gaps.values[:, self._wording]
        for wording in np.unique(wordings):
            alike = self._values(self._wording) == wording
            rows[wordings == wording] = self.donors[alike][_nearest(values[alike], wanted[wordings == wording])]
        return self.examples.gather(rows)

    @cached_property
    def _own(self) -> Ints:
        """The features that are read from the column, its own first."""
        companions = [at for at, each in enumerate(self.source.plan.columns) if each.part_of == self.column.name]
        return np.array([self.at, *companions])

    @cached_property
    def _wording(self) -> int | None:
        """The feature that has the wordings, if the donors have several."""
        for at in self._own[1:].tolist() if self.kind == FillKind.NEAREST_CELL else ():
            if self.known.features.categorical[at] and np.ptp(self._values(at)) > 0:
                return int(at)
        return None

    @cached_property
    def _wording_model(self) -> GapModel:
        assert self._wording is not None
        return GapModel.fit(self.known, self.donors, self._classes(self._wording), self._own, self.options)

    def _values(self, feature: int) -> Floats:
        return self.known.features.values[self.donors, feature]

    def _classes(self, feature: int) -> Target:
        distinct, codes = np.unique(self._values(feature), return_inverse=True)
        return Classes(codes, len(distinct))


def _nearest(values: Floats, wanted: Floats) -> Ints:
    """For each wanted value, the first of the values that is nearest to it."""
    distinct, firsts = np.unique(values, return_index=True)
    return firsts[np.interp(wanted, distinct, np.arange(len(distinct))).round().astype(np.intp)]
