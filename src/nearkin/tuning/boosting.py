"""Fit a guide with scikit-learn's gradient boosting. No row is scored by a fit that saw it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Dataset, Target
from nearkin.data.order import sample_rows
from nearkin.data.splits import cross_fitting_codes
from nearkin.encode import Space
from nearkin.encode.block import Guided
from nearkin.fitted.trees import BINS, LEAVES, MISSING, MOST_INPUTS, Guide, Input
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.process import serial_sklearn

# More fits would each see more rows, and cost time in fitting and in predicting.
CROSS_FITS = 5
# Cells that the trees learn from, in no more rows than this: more would help a large table, and cost time.
_CELLS, _ROWS = 1_000_000, 50_000
# Each fit's trees, and its rounds. Predicting takes time in proportion to them.
_MOST_TREES, _MOST_ROUNDS = 600, 300
_TREE_LEAVES = 12
_OPTIONS = {"learning_rate": 0.1, "max_features": 0.5, "min_samples_leaf": 10, "l2_regularization": 1.0}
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
    fits = [_Fit.of(bins, categorical, sample.target.anonymous(), fold_of[rows], fold) for fold in range(CROSS_FITS)]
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
        for fit in fits:
            with serial_sklearn():
                fit.grow(rounds)
        losses = np.sum([fit.losses for fit in fits], axis=0)
        best = int(losses.argmin()) * _STEP
        if rounds == most or best < 0.8 * rounds:
            return best if losses.min() < (1 - _LEAST_GAIN) * losses[0] else 0
        rounds = min(2 * rounds, most)


@dataclass(eq=False)
class _Fit:
    """The trees that leave out one fold's rows."""

    model: Any
    width: int
    levels: Floats
    """Shaped (input, bin): the number that the trees see. Categories line up by their targets."""
    known: tuple[Floats, NDArray[Any]]
    held_out: tuple[Floats, NDArray[Any]]
    losses: list[float]
    """That of the held-out rows, after no round and then after each step."""

    @classmethod
    def of(cls, bins: Ints, categorical: list[bool], target: Target, fold_of: Ints, fold: int) -> "_Fit":
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        known, levels = np.flatnonzero(fold_of != fold), np.tile(np.arange(float(BINS)), (len(bins), 1))
        levels[:, MISSING], seen = np.nan, target.take(known)
        for at in np.flatnonzero(categorical):
            levels[at] = seen.encoding(bins[at, known], BINS, 1, smallest=1)[0]
        levels[np.isnan(np.take_along_axis(levels, bins[:, known], axis=1)).all(axis=1)] = (
            0  # an empty input is refused
        )
        table, truth = np.take_along_axis(levels, bins, axis=1).T, target.values[fold_of == fold]
        if isinstance(target, Classes):
            kind, width = HistGradientBoostingClassifier, 1 if target.count == 2 else target.count
            loss = -np.log(np.bincount(seen.values)[truth] / len(known)).sum()
        else:
            kind, width, loss = HistGradientBoostingRegressor, 1, ((truth - seen.values.mean()) ** 2).sum()
        model = kind(**_OPTIONS, max_leaf_nodes=_TREE_LEAVES, early_stopping=False, warm_start=True, random_state=fold)
        return cls(model, width, levels, (table[known], seen.values), (table[fold_of == fold], truth), [loss])

    def grow(self, rounds: int) -> None:
        self.model.set_params(max_iter=rounds).fit(*self.known)
        table, truth = self.held_out
        numbers = truth.dtype.kind == "f"
        stages = self.model.staged_predict(table) if numbers else self.model.staged_decision_function(table)
        for done, scores in enumerate(stages, 1):
            if done == len(self.losses) * _STEP:
                self.losses.append(((scores - truth) ** 2).sum() if numbers else _log_loss(scores, truth))

    def tables(self, rounds: int) -> list[NDArray[Any]]:
        """The first rounds in the form of `Guide`."""
        shape = (self.width, rounds, _TREE_LEAVES - 1)
        tested, sides = np.zeros(shape, np.uint8), np.zeros((*shape, 2), np.uint16)
        thresholds, missing_left, values = np.zeros(shape), np.zeros(shape, bool), np.zeros((*shape[:2], LEAVES))
        for tree in np.ndindex(shape[:2]):
            # scikit-learn has no public view of its trees. A test holds these tables to its own predictions.
            nodes = self.model._predictors[tree[1]][tree[0]].nodes
            is_leaf = nodes["is_leaf"] > 0
            splits, below = nodes[~is_leaf], (is_leaf * (1 << np.cumsum(is_leaf)) // 2).tolist()
            children = np.column_stack([splits["left"], splits["right"]])
            for node, (left, right) in zip(np.flatnonzero(~is_leaf)[::-1], children[::-1].tolist(), strict=True):
                below[node] = below[left] | below[right]
            used = (*tree, slice(len(splits)))
            tested[used], sides[used] = splits["feature_idx"], np.array(below)[children]
            thresholds[used], missing_left[used] = splits["num_threshold"], splits["missing_go_to_left"]
            values[tree][: len(splits) + 1] = nodes["value"][is_leaf]
        levels = self.levels[tested]
        goes_left = np.where(np.isnan(levels), missing_left[..., None], levels <= thresholds[..., None])
        return [tested, np.packbits(goes_left, axis=-1), sides, values]


def _log_loss(scores: Floats, truth: Ints) -> float:
    scores = scores.reshape(len(truth), -1)
    if scores.shape[1] == 1:
        scores = np.hstack([0 * scores, scores])
    return float((np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(truth)), truth]).sum())
