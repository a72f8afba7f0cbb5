"""The columns of the page's list: each row's name, its answer, its own label, and its cells."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from nearkin.display.numbers import rounded
from nearkin.display.pages import percent
from nearkin.model import Answers, answer_in_bulk
from nearkin.plot.data import Variable
from nearkin.report.rows import Rows
from nearkin.report.topic import Topic
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.tables.parsing.spellings import Spellings

Role = Literal["name", "answer", "label", "cell", "export", "axis"]
"""A column to "export" is only in the saved list, and an "axis" only in the plot."""
Kind = Literal["number", "date", "category", "text"]

# Rows that are answered at a time, each with a probability for every class.
_ANSWERED_AT_ONCE = 20_000
# Decimals of a probability, as in the tables that `classify` writes.
_PROBABILITY_DECIMALS = 4


@dataclass(eq=False)
class PageColumn:
    """Each distinct cell is held once: that of the row at `at` in the list is `texts[cells[at]]`."""

    name: str
    role: Role
    kind: Kind
    cells: Ints
    texts: list[str]
    values: Floats | None = None
    """Each distinct cell as it was read: a number, days from 1970, or a position in `options`. NaN is a blank."""
    options: list[str] | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    """For the scripts. `saved` is its name in a saved list, which then has its values in place of its texts."""

    @property
    def variable(self) -> Variable:
        assert self.values is not None
        return Variable(self.name, self.values[self.cells], self.options, dated=self.kind == "date")

    def as_data(self) -> dict[str, Any]:
        data = {"name": self.name, "role": self.role, "kind": self.kind, "options": self.options}
        data |= {"cells": self.cells.tolist(), "texts": self.texts}
        if self.values is not None:
            # Most values are just what their text says, and "" stands for that.
            values = zip(self.texts, self.values.tolist(), strict=True)
            data["values"] = [_unless_evident(text, value) for text, value in values]
        return data | self.extras


def _unless_evident(text: str, value: float) -> Any:
    if not np.isfinite(value):
        return None
    return "" if text in (repr(value), f"{value:.0f}") and float(text) == value else value


def written_column(rows: Rows, held: Ints, name: str, role: Role, variable: Variable | None = None) -> PageColumn:
    """A column of the table. `variable` has its values in the `held` rows, unless it is a text."""
    spellings = Spellings(rows.texts(name).gather(held))
    column = PageColumn(name, role, "text", spellings.codes, spellings.written)
    if variable is not None:
        column.values = np.empty(len(column.texts))
        column.values[column.cells] = variable.values
        column.kind = "date" if variable.dated else "number"
        if variable.categories is not None:
            column.kind, column.options = "category", list(variable.categories)
    return column


def number_column(name: str, role: Role, values: Floats, write: Callable[[float], str], **extras: Any) -> PageColumn:
    distinct, cells = np.unique(values, return_inverse=True)
    texts = ["" if np.isnan(value) else write(value) for value in distinct.tolist()]
    return PageColumn(name, role, "number", cells, texts, distinct, extras=extras)


def _class_column(topic: Topic, name: str, role: Role, codes: Floats, **extras: Any) -> PageColumn:
    options = [str(label) for label in topic.state.class_list]
    column = number_column(name, role, codes, lambda code: options[int(code)], **extras)
    column.kind, column.options = "category", options
    return column


def answer_columns(topic: Topic, rows: Rows, held: Ints) -> list[PageColumn]:
    """The model's answers, and each row's own label."""
    figures = _figures(topic, rows, held)
    recorded = np.append(topic.state.data.target.values, np.full(len(rows.unlabeled), np.nan))[held]
    return (_estimates if topic.is_number else _predictions)(topic, figures, recorded)


def _estimates(topic: Topic, figures: dict[str, Floats], recorded: Floats) -> list[PageColumn]:
    widths = figures["high"] - figures["low"]
    estimates, low, high = (rounded(figures[name], widths, 3) for name in ("prediction", "low", "high"))
    columns = [
        number_column("Estimate", "answer", estimates, _writer(topic, estimates, widths), saved="prediction"),
        number_column("Low", "export", low, repr, saved="low"),
        number_column("High", "export", high, repr, saved="high"),
        number_column(topic.name, "label", recorded, topic.amount, saved=topic.name),
    ]
    # A percentage of an estimate means something only where amounts are positive, as prices are.
    if (recorded[~np.isnan(recorded)] > 0).all() and not (estimates <= 0).any():
        gaps = np.round(100 * (recorded / figures["prediction"] - 1), 1)
        return [*columns, number_column("vs. estimate", "answer", gaps, _signed_percent, unit="%")]
    gaps = rounded(recorded - estimates, widths, 3)
    return [*columns, number_column("vs. estimate", "answer", gaps, _writer(topic, gaps, widths))]


def _signed_percent(value: float) -> str:
    return f"{value:+,.0f}%" if round(value) else "0%"


def _writer(topic: Topic, values: Floats, widths: Floats) -> Callable[[float], str]:
    """Writes each of the values to the digits that suit its row's range, as the row's answer does."""
    width_of = dict(zip(values.tolist(), widths.tolist(), strict=True))
    return lambda value: topic.amount(value, width_of[value])


def _predictions(topic: Topic, figures: dict[str, Floats], recorded: Floats) -> list[PageColumn]:
    predicted = _class_column(topic, "Predicted", "answer", figures["prediction"], saved="prediction")
    label = _class_column(topic, topic.name, "label", recorded, saved=topic.name)
    confidence = _chance_column("Confidence", figures["confidence"], "confidence")
    if topic.ranked_class is None:
        return [predicted, confidence, label]
    confidence.role = "export"
    name = topic.class_name(topic.ranked_class)
    chance = _chance_column(f"Chance of {name}", figures["chance"], f"probability_{name}")
    if topic.question.toward is None:
        return [predicted, confidence, chance, label]
    chance.extras["sortsFirst"] = True
    return [chance, predicted, confidence, label]


def _chance_column(name: str, chances: Floats, saved: str) -> PageColumn:
    # Rounding must not make 99.999% read as certain.
    shown = np.round(chances, _PROBABILITY_DECIMALS + 2)
    values = np.where(np.isin(shown, (0, 1)), chances, shown)
    return number_column(name, "answer", values, percent, saved=saved, unit="%", isChance=True)


def _figures(topic: Topic, rows: Rows, held: Ints) -> dict[str, Floats]:
    """Each part of the answers for the `held` rows, with NaN for a row that gets none."""
    state = topic.state
    names = ("prediction", "low", "high") if topic.is_number else ("prediction", "confidence", "chance")
    figures = {name: np.full(len(held), np.nan) for name in names}

    def keep(places: Ints, answers: Answers) -> None:
        parts = vars(answers).copy()
        if answers.probabilities is not None:
            parts["chance"] = answers.probabilities[:, topic.ranked_class or 0]
        for name in names:
            figures[name][places] = np.where(answers.nearest < np.inf, parts[name], np.nan)

    for span in spans(len(held), _ANSWERED_AT_ONCE):
        places = np.arange(span.start, span.stop)
        is_labeled = held[places] < rows.labeled_count
        keep(places[is_labeled], answer_in_bulk(state, held[places[is_labeled]]))
        others = places[~is_labeled]
        features = rows.unlabeled_features.take(held[others] - rows.labeled_count)
        is_asked = ~state.nothing_to_compare(features)
        if is_asked.any():
            keep(others[is_asked], state.predictor.answer(features.take(is_asked), probabilities=True))
    return figures
