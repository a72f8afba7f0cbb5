"""A table's answers as a frame, and, for one that arrives in batches, what its owner should be told."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode import Features
from nearkin.model.abstention import Abstention
from nearkin.model.core import Core
from nearkin.model.digits import rounded
from nearkin.runtime.arrays import Floats
from nearkin.tables import UNLABELED, Table, fill_labels, match_labels
from nearkin.tables.names import counted, listed
from nearkin.tables.table import column_of

# Unseen categories named for each column. Remembering them all would let memory grow with the table.
_EXAMPLES = 3


def answer(
    core: Core, table: Table, features: Features, abstention: Abstention, probabilities: bool
) -> tuple[dict[str, Floats], Floats]:
    """The columns of `Model.predict`, with a class as its code and NaN for null; and each row's nearest distance."""
    abstention.check(core.classes is not None)
    if probabilities and core.classes is None:
        raise ValueError("a model of a number has no probabilities: low and high say how sure it is")
    blank = core.nothing_to_compare(features)
    with core.locating_faults(table, features):
        answers = core.predictor.answer(features.take(~blank) if blank.any() else features, probabilities)
    declined, parts = abstention.far(answers.nearest), dict[str, Any]()
    if core.classes is None:
        parts = {name: np.where(declined, np.nan, getattr(answers, name)) for name in ("prediction", "low", "high")}
    else:
        declined = declined | abstention.unsure(answers.confidence)
        parts = {"prediction": np.where(declined, np.nan, answers.prediction), "confidence": answers.confidence}
        if answers.probabilities is not None and probabilities:
            parts |= zip((f"probability_{label}" for label in core.classes), answers.probabilities.T, strict=True)
    columns = np.full((len(parts) + 1, len(features)), np.nan)
    columns[:, ~blank] = [*parts.values(), answers.nearest]
    return dict(zip(parts, columns, strict=False)), columns[-1]


def as_frame(core: Core, columns: dict[str, Floats]) -> pl.DataFrame:
    series = {name: pl.Series(column, nan_to_null=True) for name, column in columns.items()}
    if core.classes is not None:
        series["prediction"] = core.classes.gather(series["prediction"].cast(pl.UInt32))
    return pl.DataFrame(series)


class Batches:
    """One pass over one table."""

    def __init__(self, core: Core, abstention: Abstention, probabilities: bool = False) -> None:
        self.core, self.abstention, self.probabilities = core, abstention, probabilities
        self.rows = self.answered = self._blank = self._declined = self._far = 0
        self.last: Table | None = None
        self._notes: dict[str, None] = {}
        self._unseen: dict[str, list[str]] = {}

    def answer(self, batch: Table) -> Table:
        """The batch as written, then its answers."""
        return self._beside(batch, self._answers(batch))

    def fill(self, table: Table) -> Table:
        """The model's own table, with its empty labels filled in. Only those rows get a confidence or a range."""
        plan, classes = self.core.plan, self.core.classes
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
        features = Features.read(self.core.plan, batch)
        columns, nearest = answer(self.core, batch, features, self.abstention, self.probabilities)
        blank, answered = np.isnan(nearest), ~np.isnan(columns["prediction"])
        self.rows += len(batch)
        self.answered += int(answered.sum())
        self._blank += int(blank.sum())
        self._declined += int((~answered & ~blank).sum())
        self._far += int((nearest[answered] > self.core.predictor.reach).sum())
        self._notes.update(dict.fromkeys(batch.notes))
        for column, values in self.core.plan.unseen(batch, features.values).items():
            self._unseen[column] = list(dict.fromkeys([*self._unseen.get(column, []), *values]))[: _EXAMPLES + 1]
        return as_frame(self.core, _rounded(columns))

    def _beside(self, table: Table, answers: pl.DataFrame) -> Table:
        """The answers get names that leave the table's own columns alone, should it hold earlier answers."""
        suffix, number, taken = "", 1, set(table.cells.columns)
        while any(name + suffix in taken for name in answers.columns):
            number += 1
            suffix = f"_{number}"
        free = {name: name + suffix for name in answers.columns}
        if suffix:
            self._notes[f"The answers are in {listed(list(free.values()))}: the usual names are taken."] = None
        table = self.core.plan.for_writing(table)
        kinds = {**table.kinds, **dict.fromkeys(free.values(), "code")}
        self.last = replace(table, cells=table.cells.hstack(answers.rename(free)), kinds=kinds)
        return self.last

    def notes(self) -> list[str]:
        notes = list(self._notes)
        for column, values in self._unseen.items():
            others = " and others" * (len(values) > _EXAMPLES)
            notes.append(f"No training row has {listed(values[:_EXAMPLES])}{others} for {column}.")
        if self._blank:
            notes.append(f"No prediction for {counted(self._blank, 'row')} with no value to compare.")
        if self._declined:
            limits = "limit on distance" if self.core.classes is None else "limits on confidence or distance"
            notes.append(f"No prediction for {counted(self._declined, 'row')} outside the {limits}.")
        if self._far:
            notes.append(
                f"Far from the training rows: {self._far:,} of {counted(self.rows, 'row')}, where about 1 in 100 is "
                f"usual. --max-distance {self.core.predictor.reach:.3g} leaves such rows unanswered."
            )
        return notes


def _rounded(columns: dict[str, Floats]) -> dict[str, Floats]:
    if "low" in columns:
        return {name: rounded(values, columns["high"] - columns["low"], 4) for name, values in columns.items()}
    # A probability next to 0 or 1 keeps the digits that tell it from them.
    shares = {name: rounded(values, np.minimum(values, 1 - values).clip(0), 2, 4) for name, values in columns.items()}
    return shares | {"prediction": columns["prediction"]}
