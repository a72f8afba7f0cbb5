"""The command's pass over a table that arrives in batches: each gets its answers, and the whole gets its notes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.display.messages import counted, listed
from nearkin.model.answers import AnsweredTable, Extras
from nearkin.model.drift import Drift
from nearkin.model.question import Question
from nearkin.model.state import State
from nearkin.runtime.arrays import Flags
from nearkin.tables import UNLABELED, Table, fill_labels, match_labels
from nearkin.tables.schema.plan import stray_notes
from nearkin.tables.table import column_of


class Batches:
    def __init__(self, state: State, question: Question, extras: Extras) -> None:
        self.state, self.question, self.extras = state, question, extras
        self.rows = self.answered = self._blank = self._declined = self._unmatched = 0
        self.last: Table | None = None
        self._drift = Drift(state)
        self._notes: dict[str, None] = {}
        self._strays: dict[str, Counter[str]] = {}

    @property
    def added_columns(self) -> int:
        """How many columns each batch gains."""
        state, extras = self.state, self.extras
        answers = 3 if state.classes is None else 1 + self.share_columns
        return answers + min(extras.reasons, len(state.plan.own_names)) + 2 * min(extras.neighbors, len(state.data))

    @property
    def share_columns(self) -> int:
        """The confidence, and any probabilities."""
        if self.state.classes is None:
            return 0
        if self.extras.probabilities:
            return 1 + len(self.state.classes)
        return 1 if self.question.toward is None else 2

    def answer(self, batch: Table) -> Table:
        """The batch as written, then its answers."""
        for name, cells in self.state.plan.strays(batch).items():
            if name != self.state.plan.label:
                self._strays.setdefault(name, Counter()).update(cells)
        return self._beside(batch, self._answers(batch))

    def fill(self, table: Table) -> Table:
        """The model's own table, with its empty labels filled in. Only those rows get a confidence or a range."""
        is_empty = self._has_no_label(table)
        # Each row's position among those that are answered, or null.
        among_empty = pl.Series(np.where(is_empty, np.cumsum(is_empty) - 1, np.nan), nan_to_null=True).cast(pl.UInt32)
        empty_rows = replace(table, notes=()).take(np.flatnonzero(is_empty))
        answers = self._answers(empty_rows)[among_empty]
        is_filled = answers["prediction"].is_not_null()
        self._note_replaced_marks(table, is_filled)
        # These columns are how a later fill knows the guesses, so a row that stays empty has none.
        beside = [column.set(~is_filled, None) for column in answers.drop("prediction")]
        return self._beside(fill_labels(table, self.state.plan, answers["prediction"]), pl.DataFrame(beside))

    def notes(self) -> list[str]:
        notes = [*self._notes, *stray_notes(self._strays), *self._drift.notes()]
        if self._blank:
            notes.append(f"No prediction for {counted(self._blank, 'row')} with no value to compare.")
        if self._unmatched:
            same = listed([column.name for column in self.state.plan.columns if column.same])
            notes.append(f"No prediction for {counted(self._unmatched, 'row')} that no training row matches in {same}.")
        if self._declined:
            limits = "limit on distance" if self.state.classes is None else "limits on confidence or distance"
            notes.append(f"No prediction for {counted(self._declined, 'row')} outside the {limits}.")
        return notes

    def _has_no_label(self, table: Table) -> Flags:
        plan, classes = self.state.plan, self.state.classes
        if classes is None:
            is_empty = np.isnan(plan.targets(table))
        else:
            is_empty = match_labels(column_of(table.cells, str(plan.label)), classes) == UNLABELED
        return is_empty & ~table.formulas(str(plan.label))

    def _note_replaced_marks(self, table: Table, is_filled: pl.Series) -> None:
        label = str(self.state.plan.label)
        held = table.sheet_cells(label) or column_of(table.cells, label).to_list()
        replaced = [held[row] for row in is_filled.arg_true()]
        texts = [str(cell).strip() for cell in replaced if cell is not None and cell == cell]
        if marks := [text for text in texts if text]:
            note = f"Took {listed(sorted(set(marks)))} for empty, and filled in {counted(len(marks), 'such cell')}."
            self._notes[note] = None

    def _answers(self, batch: Table) -> pl.DataFrame:
        answered = AnsweredTable(self.state, batch, self.question, self.extras)
        unmatched = int(np.isinf(answered.answers.nearest).sum())
        self.rows += len(batch)
        self.answered += len(answered.given)
        self._blank += len(batch) - len(answered.asked)
        self._unmatched += unmatched
        self._declined += len(answered.asked) - len(answered.given) - unmatched
        self._notes.update(dict.fromkeys(batch.notes))
        self._drift.add(batch, answered.features, answered.answers.nearest[answered.is_given])
        return answered.frame(for_reading=True)

    def _beside(self, table: Table, answers: pl.DataFrame) -> Table:
        """The answers get names that leave the table's own columns alone, should it hold earlier answers."""
        taken = set(table.cells.columns)
        suffix, number = "", 1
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
