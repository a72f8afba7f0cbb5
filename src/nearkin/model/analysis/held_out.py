"""A model's answers for rows that took no part in making it, and the scores that follow from them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Numbers, Target
from nearkin.data.splits import TooFewRows
from nearkin.display.messages import for_caller, listed
from nearkin.display.numbers import format_number
from nearkin.encode import Features
from nearkin.model.analysis.metrics import auc, caught, log_loss, root_mean_square, wilson
from nearkin.model.analysis.scores import ClassEvaluation, ClassScore, Evaluation, NumberEvaluation
from nearkin.model.predictor import Predictor
from nearkin.model.reasons import column_effects
from nearkin.model.state import State, left_out
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans

# Probabilities that are kept, and that are asked for at a time. Rows times classes could fill any memory.
_KEPT_CELLS, _ASKED_CELLS = 1 << 25, 1 << 22
# A class is neglected if it has this many scored rows, and is predicted for under this share of as many.
_FEWEST_NEGLECTED, _NEGLECT = 10, 0.1
# A score is nearly perfect with this share of a blind guess's error, if the guess errs on enough rows to tell.
_NEARLY_PERFECT, _FEWEST_MISSES = 0.04, 15
# Among up to so many classes, one is rare if it has at most this share of an even one's rows: a third, of two classes.
_FEW_CLASSES, _RARE = 10, 2 / 3
_TOP_SHARES = (0.05, 0.1, 0.2)
_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each array has a value for each scored row."""

    truth: NDArray[Any]
    prediction: NDArray[Any]
    guess: NDArray[Any]
    """The best answer that ignores the columns: the training rows' largest class, or their median."""
    clusters: Ints
    """Rows with the same number are not independent."""
    method: str
    rows: Ints
    """Which rows these are."""
    unmatched: int
    """How many more were asked about, for which no training row qualified."""

    def errors(self) -> Floats:
        raise NotImplementedError

    def guess_errors(self) -> Floats:
        return replace(self, prediction=self.guess).errors()

    def is_nearly_perfect(self) -> bool:
        blind = self.guess_errors()
        return bool(np.count_nonzero(blind) >= _FEWEST_MISSES and self.errors().sum() <= _NEARLY_PERFECT * blind.sum())

    def headline(self, rows: Flags | slice = _ALL) -> str:
        """The main score, to be used in a sentence."""
        raise NotImplementedError

    def about_wild_targets(self, name_rows: Callable[[Ints, Floats], str]) -> list[str]:
        """`name_rows` puts some of the rows that were asked about, and their targets, into words."""
        return []

    def evaluation(self, state: State, notes: list[str], unseen: dict[Any, int], toward: int | None) -> Evaluation:
        raise NotImplementedError

    def _shared(self, state: State, notes: list[str]) -> dict[str, Any]:
        notes = [*notes, *left_out({"no training row that matches it in --same": self.unmatched})]
        return {
            "method": self.method,
            "rows": len(self.truth),
            "settings": state.settings,
            "column_weights": state.column_weights,
            "column_effects": column_effects(state),
            "notes": tuple(map(for_caller, notes)),
            "truth": self.truth,
        }


@dataclass(frozen=True, eq=False)
class HeldOutClasses(HeldOut):
    likelihoods: Floats
    """The probability given to the true class."""
    probabilities: Floats | None = None

    def errors(self) -> Floats:
        return (self.truth != self.prediction).astype(np.float64)

    def headline(self, rows: Flags | slice = _ALL) -> str:
        return f"an accuracy of {1 - self.errors()[rows].mean():.1%}"

    def evaluation(self, state: State, notes: list[str], unseen: dict[Any, int], toward: int | None) -> ClassEvaluation:
        assert state.classes is not None
        labels, right = state.class_list, self.truth == self.prediction
        sizes, guesses, hits = (
            np.bincount(part, minlength=len(labels)).tolist()
            for part in (self.truth, self.prediction, self.truth[right])
        )
        scores = tuple(
            ClassScore(label, size, hit / guessed if guessed else None, hit / size if size else None)
            for label, size, guessed, hit in zip(labels, sizes, guesses, hits, strict=True)
        )
        pairs, counts = np.unique(self.truth.astype(np.int64) * len(labels) + self.prediction, return_counts=True)
        confusions = sorted(zip(pairs.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1])
        largest = np.bincount(state.data.target.values).argmax()
        return ClassEvaluation(
            **self._shared(state, [*notes, *_neglected(state, scores, guesses)]),
            accuracy=float(right.mean()),
            interval=wilson(right, self.clusters),
            baseline=sizes[largest] / len(right),
            baseline_label=labels[largest],
            balanced_accuracy=float(np.mean([score.recall for score in scores if score.recall is not None])),
            auc=None if self.probabilities is None else auc(self.truth, self.probabilities),
            log_loss=log_loss(self.likelihoods),
            classes=scores,
            confusions={(labels[pair // len(labels)], labels[pair % len(labels)]): count for pair, count in confusions},
            unseen_labels=unseen,
            probabilities=self.probabilities,
            **self._catches(labels, sizes, toward),
        )

    def _catches(self, labels: list[Any], sizes: list[int], toward: int | None) -> dict[str, Any]:
        """For the class of interest or, if none was named, the rarest of a few."""
        present = [code for code, size in enumerate(sizes) if size >= _FEWEST_NEGLECTED]
        if toward is None and 1 < len(present) <= _FEW_CLASSES:
            rarest = min(present, key=sizes.__getitem__)
            toward = rarest if sizes[rarest] * len(present) <= _RARE * sum(sizes) else None
        if toward is None or self.probabilities is None or not sizes[toward]:
            return {"toward": None, "caught": {}}
        shares = caught(self.truth == toward, self.probabilities[:, toward], _TOP_SHARES)
        return {"toward": labels[toward], "caught": dict(zip(_TOP_SHARES, shares, strict=True))}


@dataclass(frozen=True, eq=False)
class HeldOutNumbers(HeldOut):
    mean: Floats
    """That of the training rows."""
    low: Floats
    high: Floats
    wild: "HeldOutNumbers | None" = None
    """The rows whose targets are far beyond all others. They are left out of these, or they would swamp every score."""

    def errors(self) -> Floats:
        return np.abs(self.truth - self.prediction)

    def headline(self, rows: Flags | slice = _ALL) -> str:
        error = float(self.errors()[rows].mean())
        return f"a mean absolute error of {format_number(error, error)}"

    def about_wild_targets(self, name_rows: Callable[[Ints, Floats], str]) -> list[str]:
        if self.wild is None:
            return []
        error = float(np.concatenate([self.errors(), self.wild.errors()]).mean())
        order, it = np.argsort(self.wild.rows), "it" if len(self.wild.rows) == 1 else "them"
        return [
            f"Left out {name_rows(self.wild.rows[order], self.wild.truth[order])} as far beyond the others, and "
            f"perhaps mistyped. With {it}, the mean absolute error is {format_number(error, error)}."
        ]

    def evaluation(
        self, state: State, notes: list[str], unseen: dict[Any, int], toward: int | None
    ) -> NumberEvaluation:
        rmse, spread = (root_mean_square(self.truth - guess) for guess in (self.prediction, self.truth.mean()))
        return NumberEvaluation(
            **self._shared(state, notes),
            mae=float(self.errors().mean()),
            rmse=rmse,
            r2=1 - (rmse / spread) ** 2 if np.ptp(self.truth) else None,
            coverage=float(np.mean((self.low <= self.truth) & (self.truth <= self.high))),
            baseline_mae=float(self.guess_errors().mean()),
            baseline_rmse=root_mean_square(self.truth - self.mean),
            estimates=self.prediction,
            low=self.low,
            high=self.high,
        )


def predict_held_out(
    fits: Iterable[tuple[Predictor, Features]], target: Target, rows: Ints, clusters: Ints, method: str
) -> HeldOut:
    """Have each predictor answer its rows. The other arguments are those of all the rows, in turn."""
    parts: list[dict[str, Any]] = []
    done = 0
    for predictor, features in fits:
        if isinstance(target, Classes):
            keep = len(rows) * target.count <= _KEPT_CELLS
            for span in spans(len(features), 1 + _ASKED_CELLS // target.count):
                parts.append(_classify(predictor, features.take(span), target.values[done:][span], keep))
        else:
            parts.append(_estimate(predictor, features))
        done += len(features)
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    arrays |= {"truth": target.values, "rows": rows, "clusters": clusters}
    is_answered = arrays.pop("nearest") < np.inf
    if not is_answered.any():
        raise TooFewRows("no row can be scored, since none has a training row that matches it in --same")

    def of(kept: Flags) -> dict[str, Any]:
        return {name: array[kept] for name, array in arrays.items()} | {
            "method": method,
            "unmatched": (~is_answered).sum(),
        }

    if not isinstance(target, Numbers):
        return HeldOutClasses(**of(is_answered))
    is_wild = is_answered & (target.counted != target.values)
    if not is_wild.any() or not (is_answered & ~is_wild).any():
        return HeldOutNumbers(**of(is_answered))
    return HeldOutNumbers(**of(is_answered & ~is_wild), wild=HeldOutNumbers(**of(is_wild)))


def _classify(predictor: Predictor, features: Features, truth: Ints, keep: bool) -> dict[str, Any]:
    answers = predictor.answer(features, probabilities=True)
    assert answers.probabilities is not None
    return {
        "prediction": answers.prediction,
        "nearest": answers.nearest,
        "guess": np.full(len(truth), np.bincount(predictor.data.target.values).argmax()),
        "likelihoods": answers.probabilities[np.arange(len(truth)), truth],
    } | ({"probabilities": answers.probabilities} if keep else {})


def _estimate(predictor: Predictor, features: Features) -> dict[str, Any]:
    answers, known = predictor.answer(features), predictor.data.target.counted  # type: ignore[union-attr]
    median, mean = (np.full(len(features), middle) for middle in (np.median(known), known.mean()))
    return {
        "prediction": answers.prediction,
        "nearest": answers.nearest,
        "guess": median,
        "mean": mean,
        "low": answers.low,
        "high": answers.high,
    }


def _neglected(state: State, scores: tuple[ClassScore, ...], guesses: list[int]) -> list[str]:
    neglected = {
        score.label: (guessed, score.rows)
        for score, guessed in zip(scores, guesses, strict=True)
        if score.rows >= _FEWEST_NEGLECTED and guessed < _NEGLECT * score.rows
    }
    if not neglected:
        return []
    guessed, rows = map(sum, zip(*neglected.values(), strict=True))
    verb, it = ("is", "it") if len(neglected) == 1 else ("are", "them")
    weighted = isinstance(state.data.target, Classes) and state.data.target.weights is not None
    advice = f"give {it} more weight in --class-weight" if weighted else "fit with --class-weight balanced"
    return [
        f"{listed(list(neglected))} {verb} {'nearly ' * bool(guessed)}never predicted: {guessed:,} of the answers, "
        f"against {rows:,} of the labels. To catch more of {it}, at some cost in accuracy, {advice}."
    ]
