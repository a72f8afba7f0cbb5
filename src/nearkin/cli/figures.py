"""nearkin plot, and nearkin report"""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli.explain import New, Row, Subject, Values
from nearkin.cli.screen import GLYPHS_MATTER, note, working
from nearkin.cli.source import Change, Source, Test, Toward, takes_source
from nearkin.model import Explanation, Model, is_model_file
from nearkin.tables import atomic_write

_FORMATS = ("png", "svg", "pdf")


class Kind(StrEnum):
    scatter = "scatter"
    k = "k"
    confusion = "confusion"
    calibration = "calibration"
    precision_recall = "precision-recall"
    estimates = "estimates"
    effects = "effects"
    reasons = "reasons"
    weights = "weights"


@takes_source
def plot(
    source: Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="A .png, .svg or .pdf file.")],
    new: New = None,
    x: Annotated[str | None, typer.Option("-x", metavar="COLUMN", help="The column across.")] = None,
    y: Annotated[str | None, typer.Option("-y", metavar="COLUMN", help="The column up.")] = None,
    regions: Annotated[
        bool, typer.Option("--regions", metavar="", help="Shade what the model predicts at each spot.")
    ] = False,
    row: Row = None,
    values: Values = None,
    kind: Annotated[
        Kind,
        typer.Option(
            "--kind",
            metavar="NAME",
            help="scatter, confusion, calibration, precision-recall, estimates (of a number, against the truth), "
            "k (the score against it), reasons (of one row), weights (of the columns), or effects (of the columns, "
            "or with -x of one against its value).",
        ),
    ] = Kind.scatter,
    toward: Toward = None,
) -> None:
    """Draw the rows by class or number, on the two columns that show it best unless -x and -y say which.

    Name a row, as for explain, to see its voters.

    nearkin plot penguins.csv --label species --regions -o regions.png
    nearkin plot penguins.csv new.csv --label species --row 2 -o voters.svg
    nearkin plot homes.csv --target price --kind effects -x area -o area.png
    nearkin plot penguins.nkin --kind confusion -o confusion.pdf
    """
    file_format = output.suffix.lower().removeprefix(".")
    subject = None if new is None and row is None and not values else Subject(new, row, values)
    if file_format not in _FORMATS:
        raise ValueError(f"cannot tell what to write to {output}: end its name with .png, .svg or .pdf")
    _check_options(kind, has_subject=subject is not None, regions=regions, x=x, y=y, toward=toward)
    source.check_files(output, new)
    if kind == Kind.scatter and not subject and not regions and not is_model_file(source.path):
        source = replace(source, plain=True)  # nothing votes, so nothing need be tuned
    model = source.model()
    verdict = None if subject is None else subject.explain(source, model, toward=toward, change=[])

    with working("Drawing"):
        from nearkin.plot.canvas import offscreen, render

        GLYPHS_MATTER.set(file_format != "svg")
        ax = offscreen()
        _draw(ax, kind, model, verdict, regions=regions, x=x, y=y, toward=toward)
        picture = render(ax, file_format)
    with atomic_write(output) as file:
        file.write(picture)
    note(f"Saved {output}.")


def _check_options(
    kind: Kind, *, has_subject: bool, regions: bool, x: str | None, y: str | None, toward: str | None
) -> None:
    """Refuse the options that this kind of figure has no use for."""
    if kind == Kind.reasons and (not has_subject or regions or x or y):
        raise ValueError("--kind reasons needs a row, from NEW, --row or --value, and takes no --regions, -x or -y")
    is_one_effect = kind == Kind.effects and x is not None
    if toward is not None and not (is_one_effect or kind == Kind.reasons):
        raise ValueError("--toward is for --kind reasons, and for --kind effects with -x")
    asks_for_rows = has_subject or regions or y or (x and not is_one_effect)
    if kind not in (Kind.scatter, Kind.reasons) and asks_for_rows:
        raise ValueError(f"--kind {kind} draws no rows, so it takes no NEW, --row, --value, --regions, -x or -y")


def _draw(
    ax: Any,
    kind: Kind,
    model: Model,
    verdict: Explanation | None,
    *,
    regions: bool,
    x: str | None,
    y: str | None,
    toward: str | None,
) -> None:
    from nearkin import plot as figures

    of_the_model: dict[Kind, Callable[[Model, Any], object]] = {
        Kind.k: figures.accuracy_by_k,
        Kind.confusion: figures.confusion,
        Kind.calibration: figures.calibration,
        Kind.precision_recall: figures.precision_recall,
        Kind.estimates: figures.estimates,
        Kind.effects: figures.column_effects,
        Kind.weights: figures.column_weights,
    }
    if kind == Kind.reasons and verdict is not None:
        figures.reasons(verdict, ax)
    elif kind == Kind.effects and x is not None:
        figures.effects(model, x, toward=toward, ax=ax)
    elif kind in of_the_model:
        of_the_model[kind](model, ax)
    elif verdict is not None:
        figures.verdict(model, verdict, x=x, y=y, regions=regions, ax=ax)
    elif regions:
        figures.regions(model, x=x, y=y, ax=ax)
    else:
        figures.scatter(model, x=x, y=y, ax=ax)


@takes_source
def report(
    source: Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The page, such as report.html.")],
    test: Test = None,
    toward: Toward = None,
    change: Change = None,
) -> None:
    """Write one web page, which works offline: every row with its answer and why, a plot, and how good the model is.

    The page contains training rows.

    nearkin report penguins.csv --label species -o report.html
    nearkin report customers.csv --label churn --id customer --toward yes --change contract -o report.html
    """
    source.check_files(output, test)
    model, table = source.model_and_table()
    with working("Writing the report"):
        from nearkin.report import render

        test_table = None if test is None else source.read(test, model)
        page = render(model, test_table, table=table, toward=toward, change=change)
    with atomic_write(output) as file:
        file.write(page.encode())
    note(f"Saved {output}. It contains training rows.")
