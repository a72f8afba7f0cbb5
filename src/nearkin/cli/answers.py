"""What classify and estimate do: answer a new table, or fill in the empty labels of their own."""

import sys
from dataclasses import dataclass
from pathlib import Path

from nearkin.cli.screen import deliver, note, show, working
from nearkin.cli.source import Source
from nearkin.model import Model, is_model_file
from nearkin.model.abstention import Abstention
from nearkin.model.answers import Batches
from nearkin.tables import checked_batches, read_batches, read_labeled
from nearkin.tables.files.write import left_behind
from nearkin.tables.names import counted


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
        self._note_output(answers, answers.rows)

    def _fill_in(self) -> None:
        source = self.source
        if is_model_file(source.path):
            raise ValueError(f"{source.path} is a saved model, so it has nothing to fill in. Name a NEW table too.")
        table = read_labeled(source.path, source.label or source.target, **source.reading)
        [table] = checked_batches([table], self.output, added=2 if self.numeric else 1)
        model = source.model(table)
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
        self._note_output(answers, len(table))

    def _share_columns(self, model: Model) -> int:
        """The confidence, and any probabilities."""
        if model.classes is None:
            return 0
        return 1 + len(model.classes) if self.probabilities else 1

    def _note_output(self, answers: Batches, rows: int) -> None:
        if answers.last is not None and (self.output is not None or not sys.stdout.isatty()):
            note(*left_behind(answers.last, self.output))
        if self.output is not None:
            note(f"Wrote {counted(rows, 'row')} to {self.output}.")
