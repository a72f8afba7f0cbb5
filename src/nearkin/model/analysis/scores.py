"""How good a model is, and how that reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.display.messages import counted, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import Grid, Heading, Page, Readable, and_more, percent_or_dash
from nearkin.fitted import Settings
from nearkin.runtime.arrays import Floats, Ints

# What a page shows of a model with many classes or columns.
_CLASSES_SHOWN = 30
_WIDEST_CONFUSION = 12
_CONFUSIONS_SHOWN = 10
_COLUMNS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evaluation(Readable):
    """What the scores of classes and of a number share. It prints as `nearkin evaluate` shows it.

    Attributes
    ----------
    method : str
    rows : int
        How the rows were held out, and how many were scored.
    settings : Settings
    column_effects, column_weights : dict
        As the model's.
    notes : tuple of str
        What to know before trusting the scores.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.evaluate().rows
    344
    """

    method: str
    rows: int
    settings: Settings
    column_weights: dict[str, float]
    column_effects: dict[str, float]
    notes: tuple[str, ...]

    def summary(self) -> list[str]:
        """A heading, the other scores, how they were got, and the notes."""
        headline, *others = self._scores()
        return [Heading(headline), *others, f"Scored on {counted(self.rows, 'row')}, {self.method}.", *self.notes]

    def page(self) -> Page:
        return [*self.summary(), "", *self._details(), Heading("Settings"), str(self.settings), *self._columns()]

    def _scores(self) -> list[str]:
        raise NotImplementedError

    def _details(self) -> Page:
        return []

    def _columns(self) -> Page:
        largest = max(self.column_effects.values())
        rows = [
            [name, format_number(effect, largest) if self.settings.intervals else f"{100 * effect:.1f} points"]
            for name, effect in self.column_effects.items()
        ]
        grid = Grid(["column", "moves an answer by"], rows[:_COLUMNS_SHOWN])
        return ["", grid, *and_more(len(rows) - _COLUMNS_SHOWN, "column")]


@dataclass(frozen=True)
class ClassScore:
    """How one class fared.

    Attributes
    ----------
    label : object
    rows : int
        The scored rows that have this label.
    precision : float or None
        The share of its predictions that were right, or None if it was never predicted.
    recall : float or None
        The share of its rows that were found, or None if none was scored.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.evaluate().classes[0].rows
    152
    """

    label: Any
    rows: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ClassEvaluation(Evaluation):
    """The `Evaluation` of a model of classes. Every share runs from 0 to 1.

    Attributes
    ----------
    accuracy, log_loss : float
    interval : (float, float)
        Wilson's 95% interval for the accuracy, widened where rows are not independent.
    baseline : float
        The accuracy of always guessing `baseline_label`, the largest class in training.
    balanced_accuracy : float
        The mean of the classes' recalls.
    auc : float or None
        The mean of each class's area under the ROC curve. None with one class, or with no `probabilities`.
    classes : tuple of ClassScore
    confusions : dict
        The count of each (label, prediction) that occurred, most frequent first.
    unseen_labels : dict
        Test labels that the model has never seen, with their counts. Those rows are not scored.
    toward : object
    caught : dict
        For the class of interest, or else a rare one: the share of its rows that are among the 5%, 10% and 20% of all
        rows that are likeliest to have it, keyed by 0.05, 0.1 and 0.2. With no such class, None and empty.
    truth : ndarray
        Each scored row's label, as a position in `classes`.
    probabilities : ndarray or None
        Shaped (scored row, class), or None if that would take too much memory.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.evaluate().baseline_label
    'Adelie'
    """

    accuracy: float
    interval: tuple[float, float]
    baseline: float
    baseline_label: Any
    balanced_accuracy: float
    auc: float | None
    log_loss: float
    classes: tuple[ClassScore, ...]
    confusions: dict[tuple[Any, Any], int]
    unseen_labels: dict[Any, int]
    toward: Any
    caught: dict[float, float]
    truth: Ints
    probabilities: Floats | None

    @property
    def confusion(self) -> Ints:
        """The confusion table, shaped (label, prediction), in the order of `classes`."""
        codes = {score.label: code for code, score in enumerate(self.classes)}
        table = np.zeros((len(codes), len(codes)), np.int64)
        for (label, prediction), count in self.confusions.items():
            table[codes[label], codes[prediction]] = count
        return table

    def _scores(self) -> list[str]:
        low, high = self.interval
        auc = "" if self.auc is None else f", AUC {self.auc:.3f}"
        return [
            f"Accuracy {self.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})",
            f"Always guessing {quoted(self.baseline_label)} gets {self.baseline:.1%}.",
            f"Balanced accuracy is {self.balanced_accuracy:.1%}{auc} and log loss {self.log_loss:.3f}.",
            *self._catches(),
        ]

    def _catches(self) -> list[str]:
        if not self.caught:
            return []
        (top, share), *others = self.caught.items()
        wider = " and ".join(f"the top {top:.0%} catch {share:.0%}" for top, share in others)
        return [
            f"The {top:.0%} of rows likeliest to be {quoted(self.toward)} catch {share:.0%} of those that are, {wider}."
        ]

    def _details(self) -> Page:
        return [*self._classes(), "", *self._confusion(), ""]

    def _classes(self) -> Page:
        shown, title = list(self.classes), "By class"
        if len(shown) > _CLASSES_SHOWN:
            shown = sorted(shown, key=lambda score: -score.rows)[:_CLASSES_SHOWN]
            title += f" (the largest {_CLASSES_SHOWN} of {len(self.classes):,})"
        rows = [
            [score.label, f"{score.rows:,}", percent_or_dash(score.precision), percent_or_dash(score.recall)]
            for score in shown
        ]
        return [Heading(title), Grid(["class", "rows", "precision", "recall"], rows)]

    @property
    def mistakes(self) -> list[tuple[Any, Any, int]]:
        """Each label, a wrong prediction of it, and how many rows got that, commonest first."""
        return [(*pair, count) for pair, count in self.confusions.items() if pair[0] != pair[1]]

    def _confusion(self) -> Page:
        labels = [score.label for score in self.classes]
        if len(labels) <= _WIDEST_CONFUSION:
            rows = [[label, *map("{:,}".format, row)] for label, row in zip(labels, self.confusion, strict=True)]
            return [Heading("Confusion (labels down, predictions across)"), Grid(["", *labels], rows)]
        mistakes = [[*pair, f"{count:,}"] for *pair, count in self.mistakes]
        if not mistakes:
            return ["No class was confused with another."]
        return [Heading("Most confused"), Grid(["label", "prediction", "rows"], mistakes[:_CONFUSIONS_SHOWN])]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NumberEvaluation(Evaluation):
    """The `Evaluation` of a model of a number.

    Attributes
    ----------
    mae, rmse : float
    r2 : float or None
        None if every scored row has the same value.
    coverage : float
        The share of the rows whose value lay between `low` and `high`.
    baseline_mae, baseline_rmse : float
        Those of always guessing the training rows' median, and their mean.
    truth, estimates, low, high : ndarray
        A value for each scored row.

    Examples
    --------
    >>> import nearkin
    >>> nearkin.fit("examples/penguins.csv", target="body_mass_g").evaluate().r2 > 0.8
    True
    """

    mae: float
    rmse: float
    r2: float | None
    coverage: float
    baseline_mae: float
    baseline_rmse: float
    truth: Floats
    estimates: Floats
    low: Floats
    high: Floats

    def _scores(self) -> list[str]:
        mae, rmse, plain_mae, plain_rmse, width = (
            format_number(value, value)
            for value in (self.mae, self.rmse, self.baseline_mae, self.baseline_rmse, np.median(self.high - self.low))
        )
        r2 = "" if self.r2 is None else f", R² {self.r2:.3f}"
        return [
            f"Mean absolute error {mae}, RMSE {rmse}{r2}",
            f"Always guessing the middle has a mean absolute error of {plain_mae}, and an RMSE of {plain_rmse}.",
            f"The ranges aim to hold 90% of the values, and held {self.coverage:.1%}. The median one is {width} wide.",
        ]
