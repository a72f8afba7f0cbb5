"""What classify and estimate do: answer a new table, or fill in the empty labels of their own."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl

from nearkin.cli.screen import deliver, note, show, working
from nearkin.cli.source import Source
from nearkin.model import Model, is_model_file
from nearkin.model.abstention import Abstention
from nearkin.model.answers import Batches
from nearkin.runtime.arrays import Flags
from nearkin.tables import UNLABELED, Table, checked_batches, match_labels, read_batches, read_labeled
from nearkin.tables.names import counted, listed
from nearkin.tables.table import column_of

# The columns that follow a prediction, with the suffix that they get where a name is taken.
_BESIDE_A_CLASS = re.compile(r"confidence(_\d+)?|probability_.+")
_BESIDE_A_NUMBER = re.compile(r"(low|high)(_\d+)?")


@dataclass(frozen=True)
class Job:
    source: Source
    output: Path | None
    abstention: Abstention
    numeric: bool = False
    probabilities: bool = False

    def run(self, new: str | None) -> None:
        self.source.check_files(self.output, new)
        if new is None:
            self._fill_in()
        else:
            self._answer(new)

    def _answer(self, new: str) -> None:
        model = self.source.model()
        if self.numeric != (model.classes is None):
            kind, command = ("classes", "classify") if self.numeric else ("a number", "estimate")
            raise ValueError(f"{self.source.path} is a model of {kind}, so use nearkin {command}")
        answers = Batches(model.core, self.abstention, self.probabilities)
        shares = self._share_columns(model)
        added = 3 if self.numeric else 1 + shares
        with working("Estimating" if self.numeric else "Classifying") as advance:
            batches = read_batches(new, model.core.plan, progress=advance, **self.source.reading)
            answered = map(answers.answer, checked_batches(batches, self.output, added))
            page = deliver(answered, self.output, answers=added, shares=shares)
        show(page)
        note(*answers.notes())
        self._note_output(answers.rows)

    def _fill_in(self) -> None:
        source = self.source
        if is_model_file(source.path):
            raise ValueError(f"{source.path} is a saved model, so it has nothing to fill in. Name a NEW table too.")
        table = read_labeled(source.path, source.label or source.target, **source.reading)
        [table] = checked_batches([table], self.output, added=2 if self.numeric else 1)
        model = self._model_of_typed_labels(table)
        answers = Batches(model.core, self.abstention, self.probabilities)
        shares = self._share_columns(model)
        with working("Filling in"):
            page = deliver([answers.fill(table)], self.output, answers=2 if self.numeric else shares, shares=shares)
        show(page)
        note(*answers.notes())
        label = model.core.plan.label
        if answers.rows:
            note(f"Filled in {answers.answered:,} of {counted(answers.rows, 'empty cell')} under {label}.")
        else:
            note(f"No {label} is empty, so nothing was filled in. To answer another table, name it as NEW.")
        self._note_output(len(table))

    def _model_of_typed_labels(self, table: Table) -> Model:
        """A model that learnt from its own earlier guesses would find them all correct, and be far too sure."""
        source, pattern = self.source, _BESIDE_A_NUMBER if self.numeric else _BESIDE_A_CLASS
        label = source.label or source.target
        earlier = list(takewhile(pattern.fullmatch, reversed(table.cells.columns)))[::-1]
        claimed = {table.find(name) for name in (label, *(source.ignore or ()), *(source.use or ())) if name}
        if label is None or not earlier or claimed.intersection(earlier):
            return source.model(table)
        guessed = ~np.all([_empty(table, name) for name in earlier], axis=0)
        unlabeled = _empty(table, table.find(label))
        # The user's own columns, such as a day's low and high, have values in rows to fill, or in all the others.
        if (guessed & unlabeled).any() or (guessed | unlabeled).all() or not guessed.any():
            return source.model(table)
        note(
            f"Did not learn from {counted(int(guessed.sum()), 'row')} filled in earlier, going by {listed(earlier)}. "
            "To vouch for a row, clear its cells there; for all, name the columns in --ignore."
        )
        return replace(source, ignore=[*(source.ignore or ()), *earlier]).model(table.take(np.flatnonzero(~guessed)))

    def _share_columns(self, model: Model) -> int:
        """The confidence, and any probabilities."""
        if model.classes is None:
            return 0
        return 1 + len(model.classes) if self.probabilities else 1

    def _note_output(self, rows: int) -> None:
        if self.output is not None:
            note(f"Wrote {counted(rows, 'row')} to {self.output}.")


def _empty(table: Table, column: str) -> Flags:
    return match_labels(column_of(table.cells, column), pl.Series(dtype=pl.String)) == UNLABELED
