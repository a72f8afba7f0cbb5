"""How far each column moved an answer from the average one: its Shapley value, against the training rows.

A Shapley value is a column's mean effect on rows that have some of the subject's cells and the rest of a training
row's. To ask the model about so many rows for each subject would take too long. So it answers some thousands of such
mixed rows once, and a `Surrogate` is fitted to those answers. What its values leave of a subject's answer is shared
among the columns, so that they always add up: half by their sizes, and half by the columns' weights, since it comes
from the very rows that are near.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.data import Classes, Target
from nearkin.encode import Block, Features
from nearkin.encode.hashing import scramble
from nearkin.model.predictor import Answers, Predictor
from nearkin.model.predictor.results import as_fractions
from nearkin.model.reasons.columns import mixed, owners_of, table_columns
from nearkin.model.reasons.surrogate import BINS, Surrogate
from nearkin.model.state import State
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.process import serial_blas
from nearkin.runtime.threads import spans

# The training rows whose mean answer is the baseline.
_BACKGROUND_ROWS = 1000
# Mixed rows: so many for each column, within these bounds. More would give truer values, and delay the first reason.
_MIXED_PER_COLUMN, _FEWEST_MIXED, _MOST_MIXED = 1500, 2500, 30_000
# Each class has a surrogate. Past this many classes, they share that many classes' mixed rows.
_FULL_CLASSES = 4
# A surrogate has a tree for so many mixed rows, but no fewer trees than this.
_ROWS_PER_TREE, _FEWEST_TREES = 100, 40
# Every known column can take a part of what the surrogate leaves, even if all of them have a weight of 0.
_LEAST_WEIGHT = 1e-9
# Cells of mixed rows that are held at a time.
_CELLS = 1 << 22
# A subject's unknown cells are taken from each of this many nearest rows in turn.
_COMPLETIONS = 16
# The rows on which the direction of a text or an embedding is fitted, and its ridge, as a share of the mean variance.
_DIRECTION_ROWS, _DIRECTION_RIDGE = 10_000, 0.1
# A column's mean effect is taken over this many rows, of at most so many classes.
_EFFECT_ROWS, _EFFECT_CLASSES = 200, 4

_attributions: WeakKeyDictionary[State, "Attribution"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Effects:
    """For some subjects. The tables are shaped (subject, column), with the columns of `table_columns`."""

    baselines: Floats
    values: Floats
    """With its baseline, a subject's add up to its answer. An unknown cell's is 0."""
    unknown: Flags
    doubts: Floats
    """For an unknown cell, the standard deviation of its effect among the rows most like the subject."""


def effects_of(
    state: State, subjects: Features, outputs: Ints, answers: Floats, without: Ints | None = None
) -> Effects:
    """`answers` are the subjects' estimates, or their probabilities of the classes in `outputs`."""
    predictor, attribution = state.predictor, attribution_of(state)
    subjects, unknown_cells = predictor.projected(subjects, without), predictor.unknown(subjects)
    unknown = ~attribution.by_column(~unknown_cells).astype(bool)
    values, doubts = attribution.shapley_values(subjects, outputs), np.zeros(unknown.shape)
    partial = np.flatnonzero(unknown.any(axis=1))
    for span in spans(len(partial), 1 + _CELLS // (_COMPLETIONS * attribution.row_size)):
        rows = partial[span]
        some = subjects.take(rows), outputs[rows], unknown[rows], None if without is None else without[rows]
        values[rows], doubts[rows] = attribution.completed_values(*some)
    baselines = attribution.baselines[outputs]
    weights = attribution.by_column(state.settings.space.column_weights[None]) + _LEAST_WEIGHT
    sizes = as_fractions(np.abs(values)) + as_fractions(weights * ~unknown)
    values += as_fractions(sizes) * (answers - baselines - values.sum(axis=1))[:, None]
    return Effects(baselines, values, unknown, doubts)


def spoken_of(answers: Answers, toward: int | None = None) -> tuple[Ints, Floats]:
    """The class that each subject's reasons speak of and its probability, or 0 and the estimate."""
    if answers.confidence is None:
        return np.zeros(len(answers.prediction), np.intp), answers.prediction
    if toward is None:
        return answers.prediction, answers.confidence
    assert answers.probabilities is not None
    return np.full(len(answers.prediction), toward), answers.probabilities[:, toward]


def training_effects(state: State, positions: Ints, feature: int, toward: int | None) -> Floats:
    """That of one feature's column on some training rows, each left out of its own vote. NaN where it is unknown."""
    outputs, answers = spoken_of(state.predictor.answer(positions, probabilities=True), toward)
    without = positions if len(state.data) > 1 else None
    effects = effects_of(state, state.data.features.take(positions), outputs, answers, without)
    column = attribution_of(state).owners[feature]
    return np.where(effects.unknown[:, column], np.nan, effects.values[:, column])


def column_effects(state: State) -> dict[str, float]:
    """How far each column moves an answer on average, up or down, largest first."""
    subjects = state.data.features.take(state.predictor.order[::-1][:_EFFECT_ROWS])
    outputs, answers = spoken_of(state.predictor.answer(subjects, probabilities=True))
    rows = np.flatnonzero(np.isin(outputs, list(dict.fromkeys(outputs.tolist()))[:_EFFECT_CLASSES]))
    sizes = np.abs(effects_of(state, subjects.take(rows), outputs[rows], answers[rows]).values).mean(axis=0)
    return dict(sorted(zip(table_columns(state.plan), sizes.tolist(), strict=True), key=lambda pair: -pair[1]))


def attribution_of(state: State) -> "Attribution":
    if state not in _attributions:
        _attributions[state] = Attribution(state.predictor, owners_of(table_columns(state.plan)))
    return _attributions[state]


@dataclass(frozen=True, eq=False)
class _Bins:
    """How a surrogate sees one feature."""

    cuts: Floats
    by_code: Ints | None
    """For a category, each one's bin, and last that of any other cell."""

    @classmethod
    def of_numbers(cls, values: Floats) -> Self:
        """Bin 0 is for a missing cell."""
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        if len(distinct) >= BINS:
            # Half by rank and half by distinct value, so that a mass of zeros cannot take all the bins.
            shares = (np.cumsum(counts) / counts.sum() + np.arange(1, len(counts) + 1) / len(counts)) / 2
            distinct = np.unique(distinct[np.searchsorted(shares, np.linspace(0, 1, BINS)[1:].clip(max=shares[-1]))])
        return cls(distinct[:-1], None)

    @classmethod
    def of_categories(cls, codes: Floats, answers: Floats) -> Self:
        """Where they are too many for a bin each, those with like answers share one."""
        is_known = codes >= 0
        known = codes[is_known].astype(np.intp)
        if known.max(initial=0) < BINS - 1:
            return cls(np.empty(0), np.append(np.arange(1, BINS), 0))
        means = np.bincount(known, (answers - answers.mean())[is_known]) / (np.bincount(known) + 1)
        return cls(np.empty(0), np.append(cls.of_numbers(means[known]).bins(means), 0))

    def bins(self, values: Floats) -> Ints:
        if self.by_code is None:
            return np.where(np.isnan(values), 0, 1 + self.cuts.searchsorted(values))
        return self.by_code[np.where((values >= 0) & (values < len(self.by_code)), values, -1).astype(np.intp)]


class Attribution:
    """A model's surrogates, each fitted when it is first needed. An output is a class's code, or 0 for a number."""

    def __init__(self, predictor: Predictor, owners: Ints) -> None:
        self.predictor, self.owners, self.columns = predictor, owners, int(owners.max()) + 1
        features, order = predictor.data.features, predictor.settings.column_order
        # Features are taken in the model's own order, so that the table's plays no part.
        self._order = np.arange(len(owners)) if order is None else order
        self._background = features.take(predictor.order[:_BACKGROUND_ROWS])
        self.row_size = len(owners) + sum(
            cells[:1].size for cells in (*features.wide.values(), *features.projected.values())
        )
        self._fitted: dict[int, tuple[list[_Bins], Surrogate]] = {}

    @cached_property
    def baselines(self) -> Floats:
        return self._answers(self._background).mean(axis=0)

    def by_column(self, table: Floats | Flags) -> Floats:
        """From (row, feature) to (row, column), by adding up."""
        sums = np.zeros((len(table), self.columns))
        np.add.at(sums.T, self.owners, table.T)
        return sums

    def shapley_values(self, subjects: Features, outputs: Ints) -> Floats:
        """The surrogates', shaped (subject, column). The subjects must be projected."""
        values = np.zeros((len(subjects), len(self.owners)))
        for output in np.unique(outputs).tolist() if self.columns > 1 else ():
            rows, sign = np.flatnonzero(outputs == output), 1
            if len(self.baselines) == 2 and output != self._first_class:  # what one class gains, the other loses
                output, sign = self._first_class, -1
            binnings, surrogate = self._surrogate(output)
            bins = self._bins(subjects.take(rows), binnings, output)
            values[rows[:, None], self._order] = sign * surrogate.shapley_values(bins)
        return self.by_column(values)

    def completed_values(
        self, subjects: Features, outputs: Ints, unknown: Flags, without: Ints | None
    ) -> tuple[Floats, Floats]:
        """The values of subjects with unknown cells, and the `doubts` of those cells.

        What the unknown cells are expected to add is credited to the known ones from which they are expected.
        """
        predictor, count = self.predictor, len(subjects)
        near = predictor.neighbors(subjects, _COMPLETIONS, without=without)[1].ravel()
        own = np.arange(count).repeat(_COMPLETIONS)
        whose = np.where(unknown[own][:, self.owners], count + np.arange(len(near))[:, None], own[:, None])
        completed = mixed(subjects.join(predictor.data.features.take(near)), whose)
        values = self.shapley_values(completed, outputs[own]).reshape(count, _COMPLETIONS, -1)
        means = values.mean(axis=1)
        expected = means * unknown
        totals = np.einsum("sk,kb->sb", ~unknown, self._association)
        credited = np.einsum("sb,kb->sk", expected / np.where(totals > 0, totals, 1), self._association)
        return (means + credited) * ~unknown, values.std(axis=1) * unknown

    def importance(self, output: int) -> Floats:
        """Each column's mean effect on the background."""
        rows = self._background.take(slice(_EFFECT_ROWS))
        return np.abs(self.shapley_values(rows, np.full(len(rows), output))).mean(axis=0)

    def direction(self, features: Features, column: int, output: int) -> Floats:
        """For texts or embeddings, one number that rises with an output."""
        block = self.predictor.settings.space.encoders[column]
        assert isinstance(block, Block)
        center, slopes = self._directions[column]
        return np.einsum("rc,c->r", block.coordinates(features, column) - center, slopes(output))

    @cached_property
    def _first_class(self) -> int:
        """The rarer of two, or else that of the first row, so that their names play no part."""
        labels = self.predictor.data.target.strata[self.predictor.order]
        return int(labels[np.bincount(labels)[labels].argmin()])

    @cached_property
    def _association(self) -> Floats:
        """Shaped (column, column): the largest squared correlation between the two."""
        vote, association = self.predictor.partial_vote, np.zeros((self.columns, self.columns))
        if vote.linear:
            columns = self.owners[vote.coordinates.sources[vote.linear.used]]
            np.maximum.at(association, (columns[:, None], columns), np.square(vote.linear.covariance))
        return association

    @cached_property
    def _directions(self) -> "dict[int, tuple[Floats, _Ridge]]":
        rows = self.predictor.data.take(self.predictor.order[:_DIRECTION_ROWS])
        directions = {}
        for column in rows.features.wide:
            block = self.predictor.settings.space.encoders[column]
            assert isinstance(block, Block)
            points = block.coordinates(rows.features, column).astype(np.float64)
            directions[column] = points.mean(axis=0), _Ridge(points - points.mean(axis=0), rows.target)
        return directions

    def _surrogate(self, output: int) -> tuple[list[_Bins], Surrogate]:
        if output not in self._fitted:
            parents = self._parents(output)
            inputs, answers = [], []
            for span in spans(len(parents), 1 + _CELLS // (self.row_size + len(self.baselines))):
                rows = mixed(self.predictor.data.features, parents[span])
                inputs.append(self._inputs(rows, output))
                answers.append(self._answers(rows)[:, output])
            self._fitted[output] = self._fit(np.hstack(inputs), np.concatenate(answers), output)
        return self._fitted[output]

    def _fit(self, inputs: Floats, answers: Floats, output: int) -> tuple[list[_Bins], Surrogate]:
        is_category = self._background.categorical[self._order]
        binnings = [
            _Bins.of_categories(values, answers) if categorical else _Bins.of_numbers(values)
            for values, categorical in zip(inputs, is_category, strict=True)
        ]
        bins = np.array([binning.bins(values) for binning, values in zip(binnings, inputs, strict=True)], np.uint8)
        size = float(np.abs(answers).max()) or 1.0  # in units of which no square overflows
        trees = max(_FEWEST_TREES, len(answers) // _ROWS_PER_TREE)
        fitted = Surrogate.fit(
            bins, ~is_category, answers / size, self._bins(self._background, binnings, output), trees
        )
        return binnings, Surrogate(fitted.inputs, fitted.yes, fitted.credits * size)

    def _parents(self, output: int) -> Ints:
        """Shaped (mixed row, feature): the training row that each cell comes from.

        Each mixes two rows, at a share that is uniform from 0 to 1, as in a random order of the columns. Of classes,
        half have a row of the output's class for their first.
        """
        order, target = self.predictor.order, self.predictor.data.target
        count = np.clip(_MIXED_PER_COLUMN * self.columns, _FEWEST_MIXED, _MOST_MIXED)
        count = max(_FEWEST_MIXED, count * _FULL_CLASSES // max(_FULL_CLASSES, len(self.baselines)))
        draws = scramble(np.arange(count * (self.columns + 3))).reshape(count, -1) / 2.0**64
        first, second = order[(draws[:, :2].T * len(order)).astype(np.intp).clip(max=len(order) - 1)]
        if isinstance(target, Classes) and len(own := order[target.values[order] == output]):
            first[::2] = own[np.arange(len(first[::2])) % len(own)]
        lined_up = np.argsort(list(dict.fromkeys(self.owners[self._order].tolist())))
        is_first = draws[:, 3:][:, lined_up] < draws[:, 2:3]
        return np.where(is_first[:, self.owners], first[:, None], second[:, None])

    def _inputs(self, rows: Features, output: int) -> Floats:
        """Shaped (feature, row), in the model's order."""
        return np.array(
            [self.direction(rows, at, output) if at in rows.wide else rows.values[:, at] for at in self._order.tolist()]
        )

    def _bins(self, rows: Features, binnings: list[_Bins], output: int) -> Ints:
        pairs = zip(binnings, self._inputs(rows, output), strict=True)
        return np.array([binning.bins(values) for binning, values in pairs], np.uint8)

    def _answers(self, rows: Features) -> Floats:
        """Shaped (row, output)."""
        answers = self.predictor.answer(rows, probabilities=True)
        return answers.prediction[:, None] if answers.probabilities is None else answers.probabilities


class _Ridge:
    """Called with an output, it gives the slopes of that output's target on some centered points."""

    def __init__(self, points: Floats, target: Target) -> None:
        self._points, self._target = points, target
        with serial_blas():
            products = points.T @ points
            ridge = _DIRECTION_RIDGE * (products.trace() / max(len(products), 1) or 1)
            self._inverse = np.linalg.inv(products + ridge * np.eye(len(products)))
        self._slopes: dict[int, Floats] = {}

    def __call__(self, output: int) -> Floats:
        if output not in self._slopes:
            values = self._target.values
            truth = values == output if isinstance(self._target, Classes) else np.searchsorted(np.sort(values), values)
            self._slopes[output] = np.einsum("ab,b->a", self._inverse, np.einsum("rc,r->c", self._points, truth))
        return self._slopes[output]
