"""Fit a guide by gradient boosting. No row is scored by a fit that saw it. Importing this module loads Numba."""

import math
import threading
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Dataset, Target
from nearkin.data.order import sample_rows
from nearkin.data.splits import cross_fitting_codes
from nearkin.encode import Space
from nearkin.encode.block import Guided
from nearkin.encode.hashing import scramble
from nearkin.fitted.tree_layout import BINS, MISSING
from nearkin.fitted.trees import MOST_INPUTS, Bytes, Guide, Input
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.progress import PROGRESS
from nearkin.runtime.threads import run_all, thread_count
from nearkin.tuning.tree_growing import (
    GRADIENT,
    HESSIAN,
    SUMS,
    BinnedRows,
    Restraint,
    empty_leaves,
    empty_trees,
    grow_tree,
)

# More fits would each see more rows, and cost time in fitting and in predicting.
CROSS_FITS = 5
# The trees learn from no more rows or cells than these, which bounds a fit's memory to a few gigabytes.
_MOST_ROWS, _MOST_CELLS = 5_000_000, 200_000_000
# The rows on which each input's bins are chosen.
_BINNED_ROWS = 200_000
# Up to this many rows, a tree has so many leaves. Twice the leaves, or half the step, gained under 1% on such tables.
_SMALL_ROWS, _LEAVES = 15_000, 12
# There a fit may have so many trees for all its scores together, in rounds whose number is within these limits.
_TREES, _FEWEST_ROUNDS, _MOST_ROUNDS = 600, 60, 300
# Rounds grow up to this many times those rows, so that beyond it a fit's time is in proportion to the rows.
_MOST_GROWTH = 20
# Each split is chosen among this share of the inputs, which makes the trees differ more. So many such sets take turns.
_TRIED_SHARE, _TRIED_SETS = 0.5, 1009
# Rounds grow by doubling from the first figure, but by no more than the second, and are compared in steps of the third.
_FIRST_ROUNDS, _MOST_ADDED, _STEP = 40, 160, 10
# Rounds that a fit grows in one turn. Fewer would spend more on setting up its arrays.
_TURN_ROUNDS = 20
# Every class takes a tree in each round, so a table of more is left unguided. A class of fewer rows gets no score.
_MOST_CLASSES, _SMALLEST_CLASS = 30, 20
# A guide that takes less than this share off the loss of a constant has found only chance.
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class _Size:
    """The most leaves that a tree may have, and the most rounds."""

    leaves: int
    rounds: int
    restraint: Restraint

    @classmethod
    def of(cls, rows: int, scores: int) -> Self:
        """The powers are those that did best on real and generated tables of 300,000 rows.

        A large table takes larger steps, with a stronger penalty on small leaves. The mean of the fits evens them out.
        """
        growth = max(rows / _SMALL_ROWS, 1.0)
        limited = min(growth, _MOST_GROWTH)
        small_rounds = np.clip(_TREES / scores, _FEWEST_ROUNDS, _MOST_ROUNDS)
        rounds = int(small_rounds * limited**0.5) // _STEP * _STEP
        restraint = Restraint(
            learning_rate=0.1 * limited**0.25, l2=float(limited), smallest_leaf=int(10 * limited**0.5)
        )
        return cls(round(_LEAVES * growth**0.25), rounds, restraint)


def fit_guide(data: Dataset, space: Space) -> tuple[Guide, Floats] | None:
    """A guide for shuffled data, and the rows' held-out scores; or None if it learns nothing."""
    if not (sources := _sources(data, space)):
        return None
    fold_of = cross_fitting_codes(data, CROSS_FITS)
    classes = min(data.target.count, _MOST_CLASSES) if isinstance(data.target, Classes) else 1
    cells_per_row = max(len(sources), CROSS_FITS * classes)  # its bins, or its scores in all the fits
    rows = _rows_to_learn(data, fold_of, min(_MOST_ROWS, _MOST_CELLS // cells_per_row))
    if len(np.unique(fold_of[rows])) < CROSS_FITS:
        return None
    binned = data.features.take(rows[:_BINNED_ROWS])
    inputs = tuple(Input.fit(binned, space.encoders, *source) for source in sources)
    bins = np.array([each.bins(data.features, space.encoders).astype(np.uint8) for each in inputs])
    categorical = [bool(data.features.categorical[each.column]) for each in inputs]
    target, learned_bins = data.target.take(rows).anonymous(), bins.take(rows, axis=1)
    fits = [_Fit(learned_bins, categorical, target, fold_of[rows] == fold, seed=fold) for fold in range(CROSS_FITS)]
    if not (rounds := _boost(fits)):
        return None
    levels, splits, values = map(np.array, zip(*(fit.tables(rounds) for fit in fits), strict=True))
    unit = float(np.abs(values).max()) / np.iinfo(np.int16).max
    guide = Guide(inputs, levels, splits, (values / unit).round().astype(np.int16), unit)
    return guide, guide.scores_by_fit(bins, fold_of)


def _rows_to_learn(data: Dataset, fold_of: Ints, most: int) -> Ints:
    """Up to `most` rows, or none if their classes are too few or too many."""
    rows = sample_rows(data, most)
    rows = rows[data.is_real[rows]]  # a row that oversampling made would give its parents away
    if not isinstance(data.target, Classes):
        return rows
    labels = data.target.values[rows]
    sizes = np.bincount(labels * CROSS_FITS + fold_of[rows], minlength=data.target.count * CROSS_FITS)
    sizes = sizes.reshape(-1, CROSS_FITS)
    is_scored = (sizes.sum(axis=1) >= _SMALLEST_CLASS) & (np.count_nonzero(sizes, axis=1) > 1)
    return rows[is_scored[labels]] if 2 <= is_scored.sum() <= _MOST_CLASSES else rows[:0]


def _sources(data: Dataset, space: Space) -> list[tuple[int, int | None]]:
    """Each input's column, and which of that column's scores it is, if any. In a wide table, the heaviest."""
    features = data.features
    if len(features.wide) == len(features.kinds):
        return []  # their linear models are guide enough
    sources: list[tuple[int, int | None]] = []
    for column, encoder in enumerate(space.encoders):
        if column not in features.wide:
            sources.append((column, None))
        elif isinstance(encoder, Guided):
            sources += [(column, score) for score in range(encoder.widths[-1])]
    heaviest = np.argsort([-space.column_weights[column] for column, _ in sources], kind="stable")[:MOST_INPUTS]
    return [sources[at] for at in np.sort(heaviest)]


def _boost(fits: list["_Fit"]) -> int:
    """Add rounds while the held-out rows gain by them. Returns the best number, which is 0 if they hardly gain."""
    rounds, most, report = _FIRST_ROUNDS, fits[0].size.rounds, PROGRESS.get()

    locks = {fit: threading.Lock() for fit in fits}

    def grow(task: tuple[int, _Fit]) -> None:
        until, fit = task
        with locks[fit]:
            fit.grow(until)
        if fit.size.leaves > _LEAVES:  # a smaller guide takes a second or so
            report("Growing the guide", sum(each.rounds for each in fits) / (len(fits) * most))

    while True:
        # The fits take short turns, or with five of them a second thread would idle for a third of the time.
        turns = [*range(fits[0].rounds + _TURN_ROUNDS, rounds, _TURN_ROUNDS), rounds]
        run_all(grow, list(product(turns, fits)), min(thread_count(), len(fits)))
        losses = np.sum([fit.losses for fit in fits], axis=0)
        best = int(losses.argmin()) * _STEP
        if rounds == most or best < 0.8 * rounds:
            return best if losses.min() < (1 - _LEAST_GAIN) * losses[0] else 0
        rounds = min(2 * rounds, rounds + _MOST_ADDED, most)


class _Fit:
    """The trees that leave out one fold's rows. Each round has a tree for each of `width` scores.

    Attributes:
        levels: Shaped (input, bin): the order in which the trees see the bins. Categories line up by their targets.
        losses: That of the held-out rows, after no round and then after each step.
    """

    def __init__(self, bins: Bytes, categorical: list[bool], target: Target, held_out: Flags, seed: int) -> None:
        seen = target.take(np.flatnonzero(~held_out))
        self.levels = np.array(
            [
                _category_levels(own[~held_out], seen) if is_category else _number_levels(own)
                for own, is_category in zip(bins, categorical, strict=True)
            ]
        )
        order = np.argsort(held_out, kind="stable")
        self.rows = BinnedRows.of(self.levels, bins.take(order, axis=1), len(seen.values))
        self.is_number = not isinstance(target, Classes)
        self.truth: NDArray[Any] = target.values[order][None]
        if isinstance(target, Classes):  # of two classes, the first has no score
            self.truth = self.truth == np.arange(target.count == 2, target.count)[:, None]
        self.width, self.size = len(self.truth), _Size.of(len(order), len(self.truth))
        means = self.truth[:, : self.rows.training].mean(axis=1, keepdims=True)
        start = means if self.is_number else np.log(means / (1 - means) if self.width == 1 else means)
        self.scores = start.repeat(len(order), axis=1)
        self.trees = empty_trees(self.size.rounds * self.width, self.size.leaves)
        keys = scramble(np.arange(_TRIED_SETS * len(bins)) * CROSS_FITS + seed).reshape(_TRIED_SETS, -1)
        self.tried = keys.argsort(axis=1)[:, : math.ceil(_TRIED_SHARE * len(bins))]
        self.rounds, self.losses = 0, [self._held_out_loss()]

    def grow(self, rounds: int) -> None:
        """Go on until there are so many rounds."""
        training, leaves = self.rows.training, empty_leaves(self.rows, self.size.leaves)
        terms, nodes = np.ones((training, SUMS), np.float32), np.arange(2 * self.size.leaves)
        while self.rounds < rounds:
            scores = self.scores[:, :training]
            predicted = scores if self.is_number else _probabilities(scores)
            for score, (own, truth) in enumerate(zip(predicted, self.truth[:, :training], strict=True)):
                terms[:, GRADIENT] = own - truth
                if not self.is_number:
                    terms[:, HESSIAN] = own * (1 - own)
                tree = self.rounds * self.width + score
                tried = self.tried.take(nodes + tree * len(nodes), axis=0, mode="wrap")
                grow_tree(self.rows, terms, tried, self.size.restraint, leaves, self.trees, tree, self.scores[score])
            self.rounds += 1
            if self.rounds % _STEP == 0:
                self.losses.append(self._held_out_loss())

    def tables(self, rounds: int) -> list[NDArray[Any]]:
        """The levels, and the first rounds' splits and values, in the form of `Guide`."""
        grown: list[NDArray[Any]] = [table[: rounds * self.width] for table in self.trees]
        return [self.levels, *(table.reshape(rounds, self.width, *table.shape[1:]).swapaxes(0, 1) for table in grown)]

    def _held_out_loss(self) -> float:
        """The squared error, or the log loss."""
        scores, truth = self.scores[:, self.rows.training :], self.truth[:, self.rows.training :]
        if self.is_number:
            return float(np.square(scores - truth).sum())
        return float(_log_sum_exp(scores).sum() - (scores * truth).sum())


def _category_levels(bins: Bytes, target: Target) -> Bytes:
    """By their targets. Being missing is one more category."""
    encoding = target.encoding(bins.astype(np.intp), BINS, 1, smallest=1)[0]
    return np.unique(encoding, return_inverse=True)[1].astype(np.uint8)


def _number_levels(bins: Bytes) -> Bytes:
    """In their own order, up to the last that a row has."""
    levels = np.arange(BINS).clip(max=bins[bins != MISSING].max(initial=0))
    levels[MISSING] = MISSING
    return levels.astype(np.uint8)


def _probabilities(scores: Floats) -> Floats:
    if len(scores) == 1:  # the logistic function, in a form that cannot overflow
        return 0.5 + 0.5 * np.tanh(0.5 * scores)
    return np.exp(scores - _log_sum_exp(scores))


def _log_sum_exp(scores: Floats) -> Floats:
    """Over the classes, for each row. A lone score is that of the second class, against 0 for the first."""
    scores = np.vstack([scores, 0 * scores]) if len(scores) == 1 else scores
    highest = scores.max(axis=0)
    total: Floats = highest + np.log(np.exp(scores - highest).sum(axis=0))
    return total
