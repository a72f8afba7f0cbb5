"""nearkin classify, and nearkin estimate"""

from typing import Annotated

import typer

from nearkin.cli.answers import Job
from nearkin.cli.source import MaxDistance, MinConfidence, Output, Source, takes_source
from nearkin.model import is_model_file
from nearkin.model.abstention import Abstention

New = Annotated[
    str | None,
    typer.Argument(metavar="NEW", help="The table to answer (- for standard input). Without it, SOURCE is filled in."),
]
# An option of the other command, which is left out of the help and answered with advice.
Misplaced = Annotated[str | None, typer.Option(hidden=True)]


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
    target: Misplaced = None,
) -> None:
    """Add a prediction and a confidence to each row of NEW, or fill in the empty labels of SOURCE.

    NEW is read in batches, so it may be larger than memory.

    nearkin classify penguins.csv new.csv --label species
    nearkin classify penguins.nkin new.csv --min-confidence 0.8 -o answers.csv
    nearkin classify half-labelled.xlsx --label species -o filled.xlsx
    """
    if target is not None:
        raise ValueError("classify takes --label. For a number, use nearkin estimate.")
    Job(source, output, Abstention(min_confidence, max_distance), probabilities=probabilities).run(new)


@takes_source
def estimate(
    source: Source,
    new: New = None,
    output: Output = None,
    max_distance: MaxDistance = None,
    label: Misplaced = None,
    class_weight: Misplaced = None,
) -> None:
    """Add an estimate and a range to each row of NEW, or fill in the empty targets of SOURCE.

    The truth is between low and high nine times in ten.

    nearkin estimate penguins.csv new.csv --target body_mass_g
    nearkin estimate houses.xlsx --target price -o filled.xlsx
    """
    if label is not None or (source.target is None and not is_model_file(source.path)):
        raise ValueError("name the column of numbers with --target. For classes, use nearkin classify.")
    if class_weight is not None:
        raise ValueError("a number has no classes, so estimate takes no --class-weight")
    Job(source, output, Abstention(0, max_distance), numeric=True).run(new)
