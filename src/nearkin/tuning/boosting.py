"""Fit a guide by gradient boosting. No row is scored by a fit that saw it. Importing this module loads Numba."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Dataset, Target
from nearkin.data.order import sample_rows
from nearkin.data.splits import cross_fitting_codes
from nearkin.encode import Space
from nearkin.encode.block import Guided
from nearkin.encode.hashing import scramble
from nearkin.fitted.trees import BINS, LEAVES, MISSING, MOST_INPUTS, Guide, Input
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import run_all
from nearkin.tuning.tree_growing import (
    GRADIENT,
    HESSIAN,
    SUMS,
    TREE_LEAVES,
    BinnedRows,
    empty_leaves,
    empty_trees,
    grow_tree,
)

# More fits would each see more rows, and cost time in fitting and in predicting.
CROSS_FITS = 5
# Cells that the trees learn from, in no more rows than this: more would help a large table, and cost time.
_CELLS, _ROWS = 1_000_000, 50_000
# Each fit's trees, and its rounds. Predicting takes time in proportion to them.
_MOST_TREES, _MOST_ROUNDS = 600, 300
# Each split is chosen among this share of the inputs, which makes the trees differ more. So many such sets take turns.
_TRIED_SHARE, _TRIED_SETS = 0.5, 1009
# Rounds grow by doubling from the first figure, and are compared in steps of the second.
_FIRST_ROUNDS, _STEP = 40, 10
# Every class takes a tree in each round, so a table of more is left unguided. A class of fewer rows gets no score.
_MOST_CLASSES, _SMALLEST_CLASS = 10, 20
# A guide that takes less than this share off the loss of a constant has found only chance.
_LEAST_GAIN = 0.01


def fit_guide(data: Dataset, space: Space) -> tuple[Guide, Floats] | None:
    """A guide for shuffled data, and the rows' held-out scores; or None if it learns nothing."""
    sources, fold_of = _sources(data, space), cross_fitting_codes(data, CROSS_FITS)
    rows = sample_rows(data, min(_ROWS, _CELLS // max(len(sources), 1)))
    if isinstance(data.target, Classes):
        labels = data.target.values[rows]
        sizes = np.bincount(labels * CROSS_FITS + fold_of[rows], minlength=data.target.count * CROSS_FITS)
        sizes = sizes.reshape(-1, CROSS_FITS)
        scored = (sizes.sum(axis=1) >= _SMALLEST_CLASS) & (np.count_nonzero(sizes, axis=1) > 1)
        if not 2 <= scored.sum() <= _MOST_CLASSES:
            return None
        rows = rows[scored[labels]]
    if not sources or len(np.unique(fold_of[rows])) < CROSS_FITS:
        return None
    sample = data.take(rows)
    inputs = tuple(Input.fit(sample.features, space.encoders, *source) for source in sources)
    bins = np.array([each.bins(sample.features, space.encoders) for each in inputs])
    categorical = [bool(sample.features.categorical[each.column]) for each in inputs]
    target = sample.target.anonymous()
    fits = [_Fit(bins, categorical, target, fold_of[rows] == fold, seed=fold) for fold in range(CROSS_FITS)]
    if not (rounds := _boost(fits)):
        return None
    tested, goes_left, sides, values = map(np.array, zip(*(fit.tables(rounds) for fit in fits), strict=True))
    unit = float(np.abs(values).max()) / np.iinfo(np.int16).max
    guide = Guide(inputs, tested, goes_left, sides, (values / unit).round().astype(np.int16), unit)
    scores = np.empty((len(data), guide.width))
    for fold in range(CROSS_FITS):
        scores[fold_of == fold] = guide.scores(data.features.take(fold_of == fold), space.encoders, fold)
    return guide, scores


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
    rounds, most = _FIRST_ROUNDS, min(_MOST_ROUNDS, _MOST_TREES // fits[0].width // _STEP * _STEP)
    while True:
        run_all(partial(_Fit.grow, rounds=rounds), fits)
        losses = np.sum([fit.losses for fit in fits], axis=0)
        best = int(losses.argmin()) * _STEP
        if rounds == most or best < 0.8 * rounds:
            return best if losses.min() < (1 - _LEAST_GAIN) * losses[0] else 0
        rounds = min(2 * rounds, most)


class _Fit:
    """The trees that leave out one fold's rows. Each round has a tree for each of `width` scores.

    Attributes:
        levels: Shaped (input, bin): the order in which the trees see the bins. Categories line up by their targets.
        losses: That of the held-out rows, after no round and then after each step.
    """

    def __init__(self, bins: Ints, categorical: list[bool], target: Target, held_out: Flags, seed: int) -> None:
        training, seen = int(np.count_nonzero(~held_out)), target.take(np.flatnonzero(~held_out))
        order, self.levels = np.argsort(held_out, kind="stable"), np.empty((len(bins), BINS), np.intp)
        for own, levels, is_category in zip(bins, self.levels, categorical, strict=True):
            if is_category:  # of which "missing" is one
                levels[:] = np.unique(seen.encoding(own[~held_out], BINS, 1, smallest=1)[0], return_inverse=True)[1]
            else:
                levels[:] = np.arange(BINS).clip(max=own[own != MISSING].max(initial=0))
                levels[MISSING] += 1
        starts = np.cumsum([0, *self.levels.max(axis=1) + 1 + categorical])
        places = np.take_along_axis(self.levels + starts[:-1, None], bins[:, order], axis=1)
        self.rows = BinnedRows(np.ascontiguousarray(places.T, np.uint16), starts, training)
        self.is_number = not isinstance(target, Classes)
        self.truth: NDArray[Any] = target.values[order][None]
        if isinstance(target, Classes):  # of two classes, the first has no score
            self.truth = (self.truth == np.arange(target.count == 2, target.count)[:, None]).astype(np.float64)
        self.width, means = len(self.truth), self.truth[:, :training].mean(axis=1, keepdims=True)
        start = means if self.is_number else np.log(means / (1 - means) if self.width == 1 else means)
        self.scores, self.trees = start.repeat(len(order), axis=1), empty_trees(_MOST_ROUNDS * self.width)
        keys = scramble(np.arange(_TRIED_SETS * len(bins)) * CROSS_FITS + seed).reshape(_TRIED_SETS, -1)
        self.tried = keys.argsort(axis=1)[:, : math.ceil(_TRIED_SHARE * len(bins))]
        self.losses = [self._held_out_loss()]

    def grow(self, rounds: int) -> None:
        training, leaves, nodes = self.rows.training, empty_leaves(self.rows), np.arange(2 * TREE_LEAVES)
        terms = np.ones((training, SUMS), np.float32)
        for done in range((len(self.losses) - 1) * _STEP, rounds):
            scores = self.scores[:, :training]
            predicted = scores if self.is_number else np.exp(scores - _log_sum_exp(scores))
            for score, (own, truth) in enumerate(zip(predicted, self.truth[:, :training], strict=True)):
                terms[:, GRADIENT], terms[:, HESSIAN] = own - truth, 1 if self.is_number else own * (1 - own)
                tree = done * self.width + score
                tried = self.tried.take(nodes + tree * len(nodes), axis=0, mode="wrap")
                grow_tree(self.rows, terms, tried, leaves, self.trees, tree, self.scores[score])
            if (done + 1) % _STEP == 0:
                self.losses.append(self._held_out_loss())

    def tables(self, rounds: int) -> list[NDArray[Any]]:
        """The first rounds in the form of `Guide`."""
        grown: list[NDArray[Any]] = [table[: rounds * self.width] for table in self.trees]
        tested, thresholds, missing_left, sides, values = (
            table.reshape(rounds, self.width, *table.shape[1:]).swapaxes(0, 1) for table in grown
        )
        levels = self.levels.astype(np.uint8)[tested]
        is_missing = levels == (np.diff(self.rows.starts) - 1)[tested, None]
        goes_left = np.where(is_missing, missing_left[..., None], levels <= thresholds[..., None])
        values = np.pad(values, ((0, 0), (0, 0), (0, LEAVES - TREE_LEAVES)))
        return [tested, np.packbits(goes_left, axis=-1), sides, values]

    def _held_out_loss(self) -> float:
        """The squared error, or the log loss."""
        scores, truth = self.scores[:, self.rows.training :], self.truth[:, self.rows.training :]
        if self.is_number:
            return float(np.square(scores - truth).sum())
        return float(_log_sum_exp(scores).sum() - (scores * truth).sum())


def _log_sum_exp(scores: Floats) -> Floats:
    """Over the classes, for each row. A lone score is that of the second class, against 0 for the first."""
    scores = np.vstack([scores, 0 * scores]) if len(scores) == 1 else scores
    highest = scores.max(axis=0)
    total: Floats = highest + np.log(np.exp(scores - highest).sum(axis=0))
    return total
