"""A table's answers as a frame, with any reasons and closest rows beside them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nearkin.display.numbers import rounded
from nearkin.encode import Features
from nearkin.model.explanation.voters import cells_of
from nearkin.model.explanation.wording import format_effect
from nearkin.model.predictor import Answers
from nearkin.model.question import Question
from nearkin.model.reasons import Effects, effects_of, reasons_of, table_columns
from nearkin.model.reasons.columns import written_names
from nearkin.model.reasons.effects import spoken_of
from nearkin.model.state import State
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import Table
from nearkin.tables.names import distinct_names
from nearkin.tables.table import column_of

# Beyond this, a number may overflow as it is scaled.
_LARGEST_PLAIN = 1e30


@dataclass(frozen=True)
class Extras:
    """The columns that are wanted beside the answers."""

    probabilities: bool = False
    reasons: int = 0
    neighbors: int = 0
    first_row: int = 0
    """The number by which to call the training table's first row."""

    def __post_init__(self) -> None:
        for name, count in {"reasons": self.reasons, "neighbors": self.neighbors}.items():
            if not isinstance(count, int | np.integer) or count < 0:
                raise ValueError(f"--{name} is how many to give for each row, such as 3, not {count!r}")


class AnsweredTable:
    """The model's answers for the rows of one table."""

    def __init__(self, state: State, table: Table, question: Question, extras: Extras) -> None:
        if extras.probabilities and state.classes is None:
            raise ValueError("a model of a number has no probabilities: low and high say how sure it is")
        self.state, self.table, self.question, self.extras = state, table, question, extras
        self.features = Features.read(state.plan, table)
        self.asked: Ints = np.flatnonzero(~state.nothing_to_compare(self.features))
        """The rows that have a value to compare. The `answers` are theirs."""
        subjects = self.features if len(self.asked) == len(table) else self.features.take(self.asked)
        needs_probabilities = extras.probabilities or question.toward is not None
        with state.locating_faults(table, self.features):
            self.answers: Answers = state.predictor.answer(subjects, needs_probabilities)
        self.is_given: Flags = ~question.is_far(self.answers.nearest)
        """Which of them are not withheld."""
        if self.answers.confidence is not None:
            self.is_given &= ~question.is_unsure(self.answers.confidence)

    @cached_property
    def given(self) -> Ints:
        """The rows that get an answer."""
        return self.asked[self.is_given]

    def frame(self, *, for_reading: bool = False) -> pl.DataFrame:
        """The columns of `Model.predict`. If they are `for_reading`, only the digits that mean something are kept."""
        figures = _rounded(self._figures()) if for_reading else self._figures()
        columns = {name: pl.Series(values, nan_to_null=True) for name, values in figures.items()}
        if self.state.classes is not None:
            columns["prediction"] = self.state.classes.gather(columns["prediction"].cast(pl.UInt32))
        return pl.DataFrame(columns | self._reasons() | self._neighbors())

    def effects_frame(self) -> pl.DataFrame:
        """That of `Model.effects`. A place's two columns have half of its effect each."""
        plan, columns = self.state.plan, dict[str, Floats]()
        for features, values in zip(table_columns(plan).values(), self._effects.values.T, strict=True):
            names = written_names(plan, features)
            columns |= dict.fromkeys(names, values / len(names))
        columns = {distinct_names([*columns, "baseline"])[-1]: self._effects.baselines} | columns
        return pl.DataFrame({name: self._spread(pl.Series(values)) for name, values in columns.items()})

    def _figures(self) -> dict[str, Floats]:
        """With a class as its code, and NaN for null."""
        answers, labels = self.answers, self.state.class_list if self.state.classes is not None else []
        if answers.confidence is None:
            parts = {
                name: np.where(self.is_given, getattr(answers, name), np.nan) for name in ("prediction", "low", "high")
            }
        else:
            parts = {
                "prediction": np.where(self.is_given, answers.prediction, np.nan),
                "confidence": answers.confidence,
            }
        if answers.probabilities is not None:
            codes = range(len(labels)) if self.extras.probabilities else [self.question.toward or 0]
            parts |= {f"probability_{labels[code]}": answers.probabilities[:, code] for code in codes}
        table = np.full((len(parts), len(self.table)), np.nan)
        table[:, self.asked] = np.where(answers.nearest < np.inf, list(parts.values()), np.nan)
        return dict(zip(parts, table, strict=True))

    @cached_property
    def _subjects(self) -> Features:
        return self.features.take(self.given)

    @cached_property
    def _spoken_of(self) -> tuple[Ints, Floats]:
        outputs, values = spoken_of(self.answers, self.question.toward)
        return outputs[self.is_given], values[self.is_given]

    @cached_property
    def _effects(self) -> Effects:
        return effects_of(self.state, self._subjects, *self._spoken_of)

    def _reasons(self) -> dict[str, pl.Series]:
        count = min(self.extras.reasons, len(table_columns(self.state.plan)))
        if not count:
            return {}
        cells = cells_of(self.state, self.table.take(self.given), self._subjects)
        found = reasons_of(self.state, self._subjects, cells, self._spoken_of[0], self._effects, count)
        columns: list[list[str | None]] = [[None] * len(found) for _ in range(count)]
        for row, reasons in enumerate(found):
            for column, reason in zip(columns, reasons, strict=False):
                scale = abs(reasons[0].effect) if self.state.classes is None else None
                column[row] = f"{reason} ({format_effect(reason.effect, scale)})"
        return {
            f"reason_{rank}": self._spread(pl.Series(texts, dtype=pl.String)) for rank, texts in enumerate(columns, 1)
        }

    def _neighbors(self) -> dict[str, pl.Series]:
        state, count, columns = self.state, min(self.extras.neighbors, len(self.state.data)), {}
        if not count:
            return {}
        distances, positions = state.predictor.neighbors(self._subjects, count)
        names = pl.Series(state.table.rows + self.extras.first_row)
        if state.plan.id is not None:
            names = column_of(state.table.cells, state.plan.id)
        for rank, (apart, rows) in enumerate(zip(distances.T, positions.T, strict=True), 1):
            columns[f"neighbor_{rank}"] = self._spread(names.gather(rows), apart < np.inf)
            columns[f"neighbor_{rank}_{state.label_name}"] = self._spread(state.labels(rows), apart < np.inf)
        return columns

    def _spread(self, cells: pl.Series, is_kept: Flags | None = None) -> pl.Series:
        """From a cell for each row that gets an answer to one for every row, with null for the others."""
        places = np.full(len(self.table), np.nan)
        places[self.given] = (
            np.arange(len(cells)) if is_kept is None else np.where(is_kept, np.arange(len(cells)), np.nan)
        )
        return cells.gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32))


def answer_plain_row(state: State, values: Floats) -> pl.DataFrame | None:
    """The same as `AnsweredTable.frame` for one row, in less time. None if it needs more care."""
    features = state.data.features
    if features.same or not np.fmax.reduce(np.abs(values[0])) <= _LARGEST_PLAIN:  # also if every cell is missing
        return None
    try:
        answers = state.predictor.answer(Features(values, features.kinds, parts=features.parts))
    except ValueError:  # the other way will name the cell
        return None
    if state.classes is None:
        return pl.DataFrame([pl.Series(name, getattr(answers, name)) for name in ("prediction", "low", "high")])
    prediction = state.classes.slice(int(answers.prediction[0]), 1).alias("prediction")
    return prediction.to_frame().hstack([pl.Series("confidence", answers.confidence)])


def _rounded(columns: dict[str, Floats]) -> dict[str, Floats]:
    if "low" in columns:
        return {name: rounded(values, columns["high"] - columns["low"], 4) for name, values in columns.items()}
    # A probability next to 0 or 1 keeps the digits that tell it from them.
    shares = {name: rounded(values, np.minimum(values, 1 - values).clip(0), 2, 4) for name, values in columns.items()}
    return shares | {"prediction": columns["prediction"]}
