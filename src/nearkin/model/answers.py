"""A table's answers as a frame, when to withhold one, and the notes on a table that arrives in batches."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.messages import counted, listed
from nearkin.display.numbers import rounded
from nearkin.encode import Features
from nearkin.model.reasons import reason_columns
from nearkin.model.state import State
from nearkin.runtime.arrays import Floats
from nearkin.search import TOLERANCE
from nearkin.tables import UNLABELED, Table, fill_labels, match_labels
from nearkin.tables.schema.plan import stray_notes
from nearkin.tables.table import column_of

# Unseen categories named for each column. Remembering them all would let memory grow with the table.
_EXAMPLES = 3
# Beyond this, a number may overflow as it is scaled.
_LARGEST_PLAIN = 1e30


@dataclass(frozen=True)
class Abstention:
    """The user's limits. The tests take one number or an array."""

    min_confidence: float = 0
    max_distance: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"the minimum confidence is a share from 0 to 1, such as 0.8, not {self.min_confidence:g}")
        if self.max_distance is not None and not self.max_distance >= 0:
            raise ValueError(f"the maximum distance must be 0 or more, not {self.max_distance:g}")

    def check(self, classes: bool) -> None:
        if self.min_confidence and not classes:
            raise ValueError("an estimate has a range, not a confidence, so it takes no --min-confidence")

    def unsure(self, confidence: Any) -> Any:
        return confidence < self.min_confidence * (1 - TOLERANCE)

    def far(self, nearest: Any) -> Any:
        """A distance is infinite if no row qualifies."""
        return nearest == np.inf if self.max_distance is None else nearest > self.max_distance * (1 + TOLERANCE)

    def reason(self, confidence: float, nearest: float) -> str | None:
        """Why a row gets no answer, if it gets none."""
        if nearest == np.inf:
            return "no training row qualifies as its neighbor"
        if self.far(nearest):
            return f"the nearest training row is {nearest:.4g} away, over the maximum of {self.max_distance:g}"
        if self.unsure(confidence):
            return f"the confidence is {confidence:.4g}, under the minimum of {self.min_confidence:g}"
        return None


def answer(
    state: State, table: Table, features: Features, abstention: Abstention, probabilities: bool
) -> tuple[dict[str, Floats], Floats]:
    """The columns of `Model.predict`, with a class as its code and NaN for null; and each row's nearest distance."""
    abstention.check(state.classes is not None)
    if probabilities and state.classes is None:
        raise ValueError("a model of a number has no probabilities: low and high say how sure it is")
    blank = state.nothing_to_compare(features)
    with state.locating_faults(table, features):
        answers = state.predictor.answer(features.take(~blank) if blank.any() else features, probabilities)
    declined, parts = abstention.far(answers.nearest), dict[str, Any]()
    if state.classes is None:
        parts = {name: np.where(declined, np.nan, getattr(answers, name)) for name in ("prediction", "low", "high")}
    else:
        declined = declined | abstention.unsure(answers.confidence)
        parts = {"prediction": np.where(declined, np.nan, answers.prediction), "confidence": answers.confidence}
        if answers.probabilities is not None and probabilities:
            parts |= zip((f"probability_{label}" for label in state.classes), answers.probabilities.T, strict=True)
    columns = np.full((len(parts) + 1, len(features)), np.nan)
    columns[:, ~blank] = [*parts.values(), answers.nearest]
    columns[:-1, columns[-1] == np.inf] = np.nan
    return dict(zip(parts, columns, strict=False)), columns[-1]


def answer_plain_row(state: State, values: Floats) -> pl.DataFrame | None:
    """The same as `answer` and `as_frame` for one row, in less time. None if it needs more care."""
    features, sizes = state.data.features, np.abs(values[0, state.settings.space.column_weights > 0])
    if features.same or not np.fmax.reduce(sizes) <= _LARGEST_PLAIN:  # also if every cell is missing
        return None
    try:
        answers = state.predictor.answer(Features(values, features.kinds))
    except ValueError:  # `answer` will name the cell
        return None
    if state.classes is None:
        return pl.DataFrame([pl.Series(name, getattr(answers, name)) for name in ("prediction", "low", "high")])
    prediction = state.classes.slice(int(answers.prediction[0]), 1).alias("prediction")
    return prediction.to_frame().hstack([pl.Series("confidence", answers.confidence)])


def as_frame(state: State, columns: dict[str, Floats], reasons: dict[str, pl.Series]) -> pl.DataFrame:
    series = {name: pl.Series(column, nan_to_null=True) for name, column in columns.items()}
    if state.classes is not None:
        series["prediction"] = state.classes.gather(series["prediction"].cast(pl.UInt32))
    return pl.DataFrame(series | reasons)


class Batches:
    """One pass over one table."""

    def __init__(self, state: State, abstention: Abstention, probabilities: bool = False, reasons: int = 0) -> None:
        self.state, self.abstention, self.probabilities, self.reasons = state, abstention, probabilities, reasons
        self.rows = self.answered = self._blank = self._declined = self._far = self._unmatched = 0
        self.last: Table | None = None
        self._notes: dict[str, None] = {}
        self._unseen: dict[str, list[str]] = {}
        self._strays: dict[str, Counter[str]] = {}

    def answer(self, batch: Table) -> Table:
        """The batch as written, then its answers."""
        for name, cells in self.state.plan.strays(batch).items():
            if name != self.state.plan.label:
                known = self._strays.setdefault(name, Counter())
                known += cells
        return self._beside(batch, self._answers(batch))

    def fill(self, table: Table) -> Table:
        """The model's own table, with its empty labels filled in. Only those rows get a confidence or a range."""
        plan, classes = self.state.plan, self.state.classes
        if classes is None:
            empty = np.isnan(plan.targets(table))
        else:
            empty = match_labels(column_of(table.cells, str(plan.label)), classes) == UNLABELED
        empty &= ~table.formulas(str(plan.label))
        among_empty = pl.Series(np.where(empty, np.cumsum(empty) - 1, np.nan), nan_to_null=True).cast(pl.UInt32)
        answers = self._answers(replace(table, notes=()).take(np.flatnonzero(empty)))[among_empty]
        # These columns are how a later fill knows the guesses, so a row that stays empty has none.
        beside = [column.set(answers["prediction"].is_null(), None) for column in answers.drop("prediction")]
        cells = column_of(table.cells, str(plan.label))
        held = table.sheet_cells(str(plan.label)) or cells.to_list()
        replaced = (held[row] for row in answers["prediction"].is_not_null().arg_true())
        if marks := [text for cell in replaced if cell is not None and cell == cell and (text := str(cell).strip())]:
            note = f"Took {listed(sorted(set(marks)))} for empty, and filled in {counted(len(marks), 'such cell')}."
            self._notes[note] = None
        return self._beside(fill_labels(table, plan, answers["prediction"]), pl.DataFrame(beside))

    def _answers(self, batch: Table) -> pl.DataFrame:
        features = Features.read(self.state.plan, batch)
        columns, nearest = answer(self.state, batch, features, self.abstention, self.probabilities)
        blank, answered = np.isnan(nearest), ~np.isnan(columns["prediction"])
        self.rows += len(batch)
        self.answered += int(answered.sum())
        self._blank += int(blank.sum())
        self._unmatched += int(np.isinf(nearest).sum())
        self._declined += int((~answered & np.isfinite(nearest)).sum())
        self._far += int((nearest[answered] > self.state.predictor.reach).sum())
        self._notes.update(dict.fromkeys(batch.notes))
        for column, values in self.state.plan.unseen(batch, features.values).items():
            self._unseen[column] = list(dict.fromkeys([*self._unseen.get(column, []), *values]))[: _EXAMPLES + 1]
        return as_frame(
            self.state, _rounded(columns), reason_columns(self.state, batch, features, columns, self.reasons)
        )

    def _beside(self, table: Table, answers: pl.DataFrame) -> Table:
        """The answers get names that leave the table's own columns alone, should it hold earlier answers."""
        suffix, number, taken = "", 1, set(table.cells.columns)
        while any(name + suffix in taken for name in answers.columns):
            number += 1
            suffix = f"_{number}"
        free = {name: name + suffix for name in answers.columns}
        if suffix:
            self._notes[f"The answers are in {listed(list(free.values()))}: the usual names are taken."] = None
        table = self.state.plan.for_writing(table)
        kinds = {**table.kinds, **dict.fromkeys(free.values(), "code")}
        self.last = replace(table, cells=table.cells.hstack(answers.rename(free)), kinds=kinds)
        return self.last

    def notes(self) -> list[str]:
        notes = [*self._notes, *stray_notes(self._strays)]
        for column, values in self._unseen.items():
            others = " and others" * (len(values) > _EXAMPLES)
            notes.append(f"No training row has {listed(values[:_EXAMPLES])}{others} for {column}.")
        if self._blank:
            notes.append(f"No prediction for {counted(self._blank, 'row')} with no value to compare.")
        if self._unmatched:
            same = listed([column.name for column in self.state.plan.columns if column.same])
            notes.append(f"No prediction for {counted(self._unmatched, 'row')} that no training row matches in {same}.")
        if self._declined:
            limits = "limit on distance" if self.state.classes is None else "limits on confidence or distance"
            notes.append(f"No prediction for {counted(self._declined, 'row')} outside the {limits}.")
        if self._far:
            notes.append(
                f"Far from the training rows: {self._far:,} of {counted(self.rows, 'row')}, where about 1 in 100 is "
                f"usual. --max-distance {self.state.predictor.reach:.3g} leaves such rows unanswered."
            )
        return notes


def _rounded(columns: dict[str, Floats]) -> dict[str, Floats]:
    if "low" in columns:
        return {name: rounded(values, columns["high"] - columns["low"], 4) for name, values in columns.items()}
    # A probability next to 0 or 1 keeps the digits that tell it from them.
    shares = {name: rounded(values, np.minimum(values, 1 - values).clip(0), 2, 4) for name, values in columns.items()}
    return shares | {"prediction": columns["prediction"]}
