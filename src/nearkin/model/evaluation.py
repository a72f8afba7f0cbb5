"""How good a model is, measured on rows that took no part in making it."""

from collections import Counter
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode import Features
from nearkin.model.core import Core
from nearkin.model.page import Grid, Heading, Page, Readable
from nearkin.model.predictor import Predictor
from nearkin.runtime.arrays import Ints
from nearkin.tables import UNLABELED, UNSEEN, Table, match_labels
from nearkin.tables.files.frames import to_series
from nearkin.tables.names import counted, listed, quoted
from nearkin.tuning import Settings, splits

# The normal quantile for a 95% interval.
_Z = 1.959964

# What a page shows of a model with many classes or columns.
_CLASSES_SHOWN = 30
_WIDEST_CONFUSION = 12
_CONFUSIONS_SHOWN = 10
_COLUMNS_SHOWN = 20


@dataclass(frozen=True)
class ClassScore:
    """How one class fared."""

    label: Any
    rows: int
    """The scored rows that have this label."""
    precision: float | None
    """The share of its predictions that were right, or None if it was never predicted."""
    recall: float | None
    """The share of its rows that were found, or None if none was scored."""


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Readable):
    """A model's scores. Every share runs from 0 to 1."""

    method: str
    rows: int
    """How many rows were scored."""
    accuracy: float
    interval: tuple[float, float]
    """Wilson's 95% interval for the accuracy."""
    baseline: float
    """The accuracy of always guessing `baseline_label`, the largest class in training."""
    baseline_label: Any
    balanced_accuracy: float
    """The mean of the classes' recalls."""
    classes: tuple[ClassScore, ...]
    confusions: dict[tuple[Any, Any], int]
    """The count of each (label, prediction) that occurred, most frequent first."""
    settings: Settings
    column_weights: dict[str, float]
    unseen_labels: dict[Any, int]
    """Test labels that the model has never seen, with their counts. Those rows are not scored."""
    notes: tuple[str, ...]

    @property
    def confusion(self) -> Ints:
        """The confusion table, shaped (label, prediction), in the order of `classes`."""
        places = {score.label: place for place, score in enumerate(self.classes)}
        table = np.zeros((len(places), len(places)), np.int64)
        for (label, prediction), count in self.confusions.items():
            table[places[label], places[prediction]] = count
        return table

    def page(self) -> Page:
        low, high = self.interval
        return [
            Heading(f"Accuracy {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"),
            f"Always guessing {quoted(self.baseline_label)} gets {self.baseline:.1%}. "
            f"Balanced accuracy is {self.balanced_accuracy:.1%}.",
            f"Scored on {counted(self.rows, 'row')}, {self.method}.",
            *self.notes,
            "",
            *self._classes(),
            "",
            *self._confusion(),
            "",
            Heading("Settings"),
            str(self.settings),
            *self._columns(),
        ]

    def _classes(self) -> Page:
        shown, title = list(self.classes), "By class"
        if len(shown) > _CLASSES_SHOWN:
            shown = sorted(shown, key=lambda score: -score.rows)[:_CLASSES_SHOWN]
            title += f" (the largest {_CLASSES_SHOWN} of {len(self.classes):,})"
        rows = [[score.label, f"{score.rows:,}", _percent(score.precision), _percent(score.recall)] for score in shown]
        return [Heading(title), Grid(["class", "rows", "precision", "recall"], rows)]

    def _confusion(self) -> Page:
        labels = [score.label for score in self.classes]
        if len(labels) <= _WIDEST_CONFUSION:
            rows = [[label, *map("{:,}".format, row)] for label, row in zip(labels, self.confusion, strict=True)]
            return [Heading("Confusion (labels down, predictions across)"), Grid(["", *labels], rows)]
        mistakes = [[*pair, f"{count:,}"] for pair, count in self.confusions.items() if pair[0] != pair[1]]
        if not mistakes:
            return ["No class was confused with another."]
        return [Heading("Most confused"), Grid(["label", "prediction", "rows"], mistakes[:_CONFUSIONS_SHOWN])]

    def _columns(self) -> Page:
        weights = self.column_weights
        if len(set(weights.values())) == 1:
            return ["Every column counts alike."]
        rows = [[name, f"{weight:.2f}"] for name, weight in weights.items()]
        rest = [f"  and {counted(len(rows) - _COLUMNS_SHOWN, 'more column')}"] if len(rows) > _COLUMNS_SHOWN else []
        return ["", Grid(["column", "weight"], rows[:_COLUMNS_SHOWN]), *rest]


def cross_validate(core: Core) -> Evaluation:
    folds = splits.folds(core.data, core.options.k or 1)
    held_out = [scored for _, scored in folds]
    predicted = np.concatenate([predict_fold(core, *fold) for fold in folds])
    method = f"by {len(held_out)}-fold cross-validation, tuned afresh without each fold"
    if len(predicted) < len(core.data):
        method = f"sampled from {len(core.data):,} and held out of the tuning"
    return _evaluation(core, core.data.target.values[np.concatenate(held_out)], predicted, method, {}, [])


def predict_fold(core: Core, known: Ints, scored: Ints) -> Ints:
    """Fit afresh, so that a scored row shapes nothing: no scale, filling, list of categories, weight or setting."""
    training, features = core.data.split(known, scored)
    return Predictor.fit(training, core.options).answer(features).prediction


def score_test(core: Core, test: Table, labels: Any) -> Evaluation:
    written = _test_labels(core, test, labels)
    codes, features = match_labels(written, core.classes), Features.read(core.plan, test)
    unseen = dict(Counter(_trimmed(label) for label in written.filter(codes == UNSEEN).to_list()).most_common())
    blank = core.nothing_to_compare(features) & (codes >= 0)
    scored = (codes >= 0) & ~blank
    strangers = f"{listed(list(unseen))} (it knows {listed(core.classes.to_list())})"
    if not scored.any() and unseen:
        raise ValueError(
            f"{test.name} has only labels that the model has never seen: {strangers}. "
            "Spell them as the training table does."
        )
    if not scored.any():
        raise ValueError(f"{test.name} has no row with both a label and a value to compare")
    causes = {
        f"a label that the model has never seen: {strangers}": codes == UNSEEN,
        "no label": codes == UNLABELED,
        "no value to compare": blank,
    }
    notes = [f"Left out {counted(rows.sum(), 'row')} with {cause}." for cause, rows in causes.items() if rows.any()]
    with core.locating_faults(test, features):
        predicted = core.predictor.answer(features.take(scored)).prediction
    if unseen:
        overall = (predicted == codes[scored]).sum() / (scored.sum() + sum(unseen.values()))
        notes.append(f"With the unseen labels counted as mistakes, the accuracy is {overall:.1%}.")
    return _evaluation(core, codes[scored], predicted, f"those of {test.name}", unseen, notes)


def _trimmed(label: Any) -> Any:
    return label.strip() if isinstance(label, str) else label


def _test_labels(core: Core, test: Table, labels: Any) -> pl.Series:
    if labels is not None:
        if len(written := to_series(labels)) != len(test):
            raise ValueError(f"{test.name} has {counted(len(test), 'row')} but {counted(len(written), 'label')}")
        return written
    if core.plan.label is None:
        raise ValueError("the model was given its labels apart from its table, so give the test's as labels= too")
    if (column := core.plan.locate(test).get(core.plan.label)) is None:
        raise ValueError(f"{test.name} has no column {quoted(core.plan.label)}, so there is nothing to score against")
    return test.cells[column]


def _evaluation(
    core: Core, actual: Ints, predicted: Ints, method: str, unseen: dict[Any, int], notes: list[str]
) -> Evaluation:
    labels, right = core.classes.to_list(), actual == predicted
    sizes, guesses, hits = (
        np.bincount(part, minlength=len(labels)).tolist() for part in (actual, predicted, actual[right])
    )
    scores = tuple(
        ClassScore(label, size, hit / guessed if guessed else None, hit / size if size else None)
        for label, size, guessed, hit in zip(labels, sizes, guesses, hits, strict=True)
    )
    pairs, counts = np.unique(actual.astype(np.int64) * len(labels) + predicted, return_counts=True)
    confusions = sorted(zip(pairs.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1])
    largest = np.bincount(core.data.target.values).argmax()
    return Evaluation(
        method=method,
        rows=len(actual),
        accuracy=float(right.mean()),
        interval=_wilson(int(right.sum()), len(actual)),
        baseline=sizes[largest] / len(actual),
        baseline_label=labels[largest],
        balanced_accuracy=float(np.mean([score.recall for score in scores if score.recall is not None])),
        classes=scores,
        confusions={(labels[pair // len(labels)], labels[pair % len(labels)]): count for pair, count in confusions},
        settings=core.settings,
        column_weights=core.column_weights,
        unseen_labels=unseen,
        notes=tuple(notes),
    )


def _wilson(right: int, rows: int) -> tuple[float, float]:
    middle = (right + _Z**2 / 2) / (rows + _Z**2)
    half = _Z * sqrt(right * (rows - right) / rows + _Z**2 / 4) / (rows + _Z**2)
    return (middle - half if right else 0.0), (middle + half if right < rows else 1.0)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
