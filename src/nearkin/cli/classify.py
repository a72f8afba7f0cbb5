"""nearkin classify, and nearkin estimate"""

from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.screen import deliver, note, show, working
from nearkin.cli.source import MaxDistance, MinConfidence, Output, Source, takes_source
from nearkin.model import Model, is_model_file
from nearkin.model.abstention import Abstention
from nearkin.model.answers import Batches
from nearkin.tables import check_table_name, checked_batches, read_batches, read_labeled
from nearkin.tables.names import counted

New = Annotated[
    str | None,
    typer.Argument(metavar="NEW", help="The table to answer (- for standard input). Without it, SOURCE is filled in."),
]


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
) -> None:
    """Add a prediction and a confidence to each row of NEW, or fill in the empty labels of SOURCE.

    NEW is read in batches, so it may be larger than memory.

    nearkin classify penguins.csv new.csv --label species
    nearkin classify penguins.nkin new.csv --min-confidence 0.8 -o answers.csv
    nearkin classify half-labelled.xlsx --label species -o filled.xlsx
    """
    if source.target is not None:
        raise ValueError("classify takes --label. For a number, use nearkin estimate.")
    _answer(source, new, output, Abstention(min_confidence, max_distance), probabilities, classes=True)


@takes_source
def estimate(source: Source, new: New = None, output: Output = None, max_distance: MaxDistance = None) -> None:
    """Add an estimate and a range to each row of NEW, or fill in the empty targets of SOURCE.

    The truth is between low and high nine times in ten.

    nearkin estimate penguins.csv new.csv --target body_mass_g
    nearkin estimate houses.xlsx --target price -o filled.xlsx
    """
    if source.label is not None or (source.target is None and not is_model_file(source.path)):
        raise ValueError("name the column of numbers with --target. For classes, use nearkin classify.")
    _answer(source, new, output, Abstention(0, max_distance), False, classes=False)


def _answer(
    source: Source, new: str | None, output: Path | None, abstention: Abstention, probabilities: bool, classes: bool
) -> None:
    if output is not None:
        check_table_name(output)
    source.check_files(output, new)
    table = None
    if new is None:
        if is_model_file(source.path):
            raise ValueError(f"{source.path} is a saved model, so it has nothing to fill in. Name a NEW table too.")
        table = read_labeled(source.path, source.label or source.target, **source.reading)
        [table] = checked_batches([table], output, added=2 - classes)
    model = source.model(table)
    _check_kind(model, source.path, classes)
    job = Batches(model.core, abstention, probabilities)
    shares = 0 if model.classes is None else 1 + probabilities * len(model.classes)
    added = (shares or 2) + (table is None)
    with working("Classifying" if classes else "Estimating") as advance:
        if table is None:
            batches = read_batches(new, model.core.plan, progress=advance, **source.reading)
            answered = map(job.answer, checked_batches(batches, output, added))
        else:
            answered = map(job.fill, [table])
        page = deliver(answered, output, answers=added, shares=shares)
    show(page)
    note(*job.notes())
    if table is not None and not job.rows:
        note(f"No {model.core.plan.label} is empty, so nothing was filled in. To answer another table, name it as NEW.")
    elif table is not None:
        note(f"Filled in {job.answered:,} of {counted(job.rows, 'empty cell')} under {model.core.plan.label}.")
    if output is not None:
        note(f"Wrote {counted(job.rows if table is None else len(table), 'row')} to {output}.")


def _check_kind(model: Model, path: str, classes: bool) -> None:
    if classes == (model.classes is None):
        kind, command = ("a number", "estimate") if classes else ("classes", "classify")
        raise ValueError(f"{path} is a model of {kind}, so use nearkin {command}")
