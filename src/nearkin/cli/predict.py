"""nearkin classify, and nearkin estimate: answer a new table, or fill in the empty labels of their own."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli.screen import deliver, note, show, working
from nearkin.cli.source import MaxDistance, MinConfidence, Output, Source, Toward, takes_source
from nearkin.display.messages import counted
from nearkin.display.pages import FIRST_ROW
from nearkin.model import Batches, Extras, Model, Question, is_model_file
from nearkin.tables import checked_batches, read_batches, read_labeled
from nearkin.tables.files.write import left_behind

New = Annotated[
    str | None,
    typer.Argument(metavar="NEW", help="The table to answer (- for standard input). Without it, SOURCE is filled in."),
]
Reasons = Annotated[int, typer.Option(metavar="N", show_default=False, help="Add each row's N largest reasons.")]
Neighbors = Annotated[
    int, typer.Option(metavar="N", show_default=False, help="Add each row's N closest rows, with their targets.")
]
# An option of the other command, which is left out of the help and answered with advice.
Misplaced = Annotated[str | None, typer.Option(hidden=True)]


@dataclass(frozen=True)
class Prediction:
    source: Source
    output: Path | None
    question: dict[str, Any]
    """The keywords of `Question.of`."""
    extras: Extras
    numeric: bool = False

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
        answers = self._batches(model)
        added = answers.added_columns
        with working("Estimating" if self.numeric else "Classifying") as advance:
            batches = read_batches(new, model.state.plan, progress=advance, **self.source.reading)
            answered = map(answers.answer, checked_batches(batches, self.output, added))
            page = deliver(answered, self.output, answers=added, shares=answers.share_columns)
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
        answers = self._batches(model)
        added = answers.added_columns - 1  # the prediction goes into the label's own column
        [table] = checked_batches([table], self.output, added)
        with working("Filling in"):
            page = deliver([answers.fill(table)], self.output, answers=added, shares=answers.share_columns)
        show(page)
        note(*answers.notes())
        label = model.state.plan.label
        if answers.rows:
            note(f"Filled in {answers.answered:,} of {counted(answers.rows, 'empty cell')} under {label}.")
        else:
            note(f"No {label} is empty, so nothing was filled in. To answer another table, name it as NEW.")
        self._note_output(answers, len(table))

    def _batches(self, model: Model) -> Batches:
        return Batches(model.state, Question.of(model.state, **self.question), self.extras)

    def _note_output(self, answers: Batches, rows: int) -> None:
        if answers.last is not None and (self.output is not None or not sys.stdout.isatty()):
            note(*left_behind(answers.last, self.output))
        if self.output is not None:
            note(f"Wrote {counted(rows, 'row')} to {self.output}.")


@takes_source
def classify(
    source: Source,
    new: New = None,
    output: Output = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", metavar="", help="Add a column for each class.")
    ] = False,
    min_confidence: MinConfidence = 0,
    max_distance: MaxDistance = None,
    reasons: Reasons = 0,
    neighbors: Neighbors = 0,
    toward: Toward = None,
    target: Misplaced = None,
) -> None:
    """Add a prediction and a confidence to each row of NEW, or fill in the empty labels of SOURCE.

    NEW is read in batches, so it may be larger than memory.

    nearkin classify penguins.csv new.csv --label species
    nearkin classify penguins.nkin new.csv --min-confidence 0.8 -o answers.csv
    nearkin classify half-labeled.xlsx --label species -o filled.xlsx
    """
    if target is not None:
        raise ValueError("classify takes --label. For a number, use nearkin estimate.")
    question = {"toward": toward, "min_confidence": min_confidence, "max_distance": max_distance}
    Prediction(source, output, question, Extras(probabilities, reasons, neighbors, FIRST_ROW)).run(new)


@takes_source
def estimate(
    source: Source,
    new: New = None,
    output: Output = None,
    max_distance: MaxDistance = None,
    reasons: Reasons = 0,
    neighbors: Neighbors = 0,
    label: Misplaced = None,
    class_weight: Misplaced = None,
) -> None:
    """Add an estimate and a range to each row of NEW, or fill in the empty targets of SOURCE.

    The truth is between low and high nine times in ten.

    nearkin estimate penguins.csv new.csv --target body_mass_g
    nearkin estimate houses.xlsx --target price --id listing --neighbors 3 -o filled.xlsx
    """
    if label is not None or (source.target is None and not is_model_file(source.path)):
        raise ValueError("name the column of numbers with --target. For classes, use nearkin classify.")
    if class_weight is not None:
        raise ValueError("a number has no classes, so estimate takes no --class-weight")
    extras = Extras(False, reasons, neighbors, FIRST_ROW)
    Prediction(source, output, {"max_distance": max_distance}, extras, numeric=True).run(new)
