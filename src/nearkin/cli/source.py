"""SOURCE and the options that go with it, written once for every command."""

import inspect
from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from nearkin.cli.screen import note, working
from nearkin.display.messages import quoted
from nearkin.encode import SCALES
from nearkin.model import Model, fit, is_model_file, load
from nearkin.predict.weighting import NAMES as WEIGHTINGS
from nearkin.runtime.threads import limit_threads
from nearkin.tables import ReadOptions, Table, check_output, check_table_name, file_options, read_labeled, read_table
from nearkin.tables.names import match_names


def _reading(description: str, metavar: str = "COLUMN", *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel="Reading the table")


def _setting(description: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel="Settings (tuned unless given)")


def _table_name(path: Path | None) -> Path | None:
    if path is not None:
        check_table_name(path)
    return path


MinConfidence = Annotated[
    float,
    typer.Option(metavar="SHARE", show_default=False, help="Give no answer under this confidence (0 to 1)."),
]
MaxDistance = Annotated[
    float | None, typer.Option(metavar="DISTANCE", help="Give no answer if no training row is this near.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", callback=_table_name, help="Write to a .csv, .tsv, .xlsx or .parquet file."
    ),
]
Toward = Annotated[
    str | None, typer.Option(metavar="CLASS", help="The class of interest, which probabilities and reasons speak of.")
]
Change = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column that a what-if may change. Repeat for more.")
]
Test = Annotated[str | None, typer.Option(metavar="FILE", help="Score on this labeled table, not by cross-validation.")]
AsJson = Annotated[bool, typer.Option("--json", metavar="", help="Print JSON.")]


@dataclass(frozen=True)
class Source:
    """A labeled table and how to fit to it, or a saved model. The options are named as `nearkin.fit` names them."""

    path: Annotated[str, typer.Argument(metavar="SOURCE", help="A table (- for standard input), or a saved model.")]
    label: Annotated[str | None, _reading("The column of classes: a name, a position from 1, or 'last'.")] = None
    target: Annotated[str | None, _reading("The column of numbers to estimate.")] = None
    id: Annotated[str | None, _reading("The column that names each row.")] = None
    group: Annotated[str | None, _reading("Rows that share this, such as a patient, are held out together.")] = None
    time: Annotated[str | None, _reading("Tune and score on the rows that are later by this column.")] = None
    ignore: Annotated[list[str] | None, _reading("Leave a column out. Repeat for more.")] = None
    use: Annotated[list[str] | None, _reading("Keep a column that would be set aside.")] = None
    categories: Annotated[list[str] | None, _reading("Read a column as categories.")] = None
    numbers: Annotated[list[str] | None, _reading("Read a column as numbers.")] = None
    text: Annotated[list[str] | None, _reading("Compare a column as text, whether or not that helps.")] = None
    same: Annotated[list[str] | None, _reading("Only rows that match in this column are neighbors.")] = None
    encoding: Annotated[str | None, _reading("The encoding of text files, if not UTF-8.", "NAME")] = None
    decimal: Annotated[str | None, _reading("The decimal mark, . or a comma, if the cells leave it open.", "MARK")] = (
        None
    )
    date_order: Annotated[str | None, _reading("dmy or mdy, if the dates leave it open.", "ORDER")] = None
    separator: Annotated[str | None, _reading("What stands between cells: a character, tab or space.", "MARK")] = None
    skip_rows: Annotated[int | None, _reading("Skip this many lines. The next is the header.", "N")] = None
    no_header: Annotated[bool, _reading("The file starts with data.", "", "--no-header")] = False
    sheet: Annotated[str | None, _reading("The workbook's sheet: a name, or a position from 1.", "NAME")] = None
    k: Annotated[int | None, _setting("How many neighbors vote.", "K", "-k", "--k")] = None
    metric: Annotated[str | None, _setting("euclidean, manhattan, chebyshev or cosine.", "NAME")] = None
    weights: Annotated[str | None, _setting(f"How distance counts in a vote: {', '.join(WEIGHTINGS)}.", "NAME")] = None
    scale: Annotated[
        str | None, _setting(f"One of {', '.join(SCALES)}, in place of learned column weights.", "NAME")
    ] = None
    plain: Annotated[bool, _setting("Plain kNN: tune nothing, and count every column alike.", "", "--plain")] = False
    class_weight: Annotated[
        list[str] | None, _setting("balanced, or a class's weight, such as bad=5. Repeat for more.", "WEIGHT")
    ] = None
    recall: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Find only this share of the nearest rows, which is quicker.")
    ] = None
    threads: Annotated[int | None, typer.Option(metavar="N", help="Use only this many cores.")] = None

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def reading(self) -> ReadOptions:
        """The options that hold for every table of the command."""
        return file_options(vars(self))

    @property
    def given(self) -> dict[str, Any]:
        """The options that the user gave for the table."""
        options = {name: value for name, value in vars(self).items() if value is not None and value is not False}
        if self.class_weight:
            options["class_weight"] = _class_weight(self.class_weight)
        return {name: value for name, value in options.items() if name not in ("path", "threads")}

    def model(self, table: Table | None = None) -> Model:
        """Open the model, or fit one and tell the user what was set aside. `table` is SOURCE, if it has been read."""
        if is_model_file(self.path):
            return self._saved()
        with working(f"Learning from {self.name}"):
            model = fit(self.path if table is None else table, **self.given)
        note(*model.notes)
        return model

    def model_and_table(self) -> tuple[Model, Table | None]:
        """The model, and SOURCE with its unlabeled rows, unless it is a saved model."""
        if is_model_file(self.path):
            return self.model(), None
        with working(f"Reading {self.name}"):
            table = read_labeled(self.path, self.label or self.target, **self.reading)
        return self.model(table), table

    def _saved(self) -> Model:
        with working(f"Opening {self.path}"):
            model = load(self.path, recall=self.recall)
        # How to read a file may be meant for another table, and to repeat a column's role does no harm.
        plan = model.state.plan
        roles = {"target" if model.classes is None else "label": plan.label, "id": plan.id}
        roles |= {"group": plan.group, "time": plan.time}
        for name, value in self.given.items():
            column = roles.get(name)
            repeats_a_role = bool(column and match_names([value], [column]))
            if name not in (*self.reading, "recall") and not repeats_a_role:
                flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
                raise ValueError(
                    f"{self.path} is a saved model, so {flag} is settled. Leave it out, or fit the table again."
                )
        return model

    def read(self, other: Any, model: Model) -> Table:
        """Another table of the command. The user is told what was done to read it."""
        table = read_table(other, model.state.plan, **self.reading)
        note(*table.notes)
        return table

    def check_files(self, output: Path | None = None, other: str | None = None) -> None:
        """Refuse, before any work, a second input that is absent, or an output that would replace an input."""
        if self.path == "-" and other == "-":
            raise ValueError("only one table can come from standard input")
        if other is not None and other != "-":
            Path(other).expanduser().stat()
            if is_model_file(other):
                raise ValueError(f"{other} is a saved model, not a table. A model comes first, as SOURCE.")
        check_output(output, [self.path, other])


def _class_weight(typed: list[str]) -> str | dict[str, float]:
    if typed == ["balanced"]:
        return "balanced"
    weights = {}
    for text in typed:
        label, equals, weight = text.rpartition("=")
        try:
            weights[label] = float(weight if equals else "")
        except ValueError:
            raise ValueError(f"--class-weight takes balanced alone, or CLASS=NUMBER, not {quoted(text)}") from None
    return weights


def _for_table_only(parameter: inspect.Parameter, offered: Collection[str]) -> inspect.Parameter:
    kind, info = get_args(parameter.annotation)
    info = copy(info)
    if parameter.name == "path":
        info.help = "A table (- for standard input)."
    else:
        info.hidden = parameter.name not in (*offered, "threads")
    return parameter.replace(annotation=Annotated[kind, info])


def takes_source(
    command: Callable[..., None], *, saved: bool = False, table_only: Collection[str] = ()
) -> Callable[..., None]:
    """Give a command, whose first parameter is a `Source`, that class's argument and options in its place.

    A parameter of the command's own hides the option of that name. If the source is always a `saved` model, only the
    options for reading other tables are offered. If it is always a table, the help lists just the options in
    `table_only`, and the command can say why it refuses the others.
    """
    _, *own = inspect.signature(command).parameters.values()
    hidden = {parameter.name for parameter in own}
    shared = [parameter for name, parameter in inspect.signature(Source).parameters.items() if name not in hidden]
    if saved:
        shared = [each for each in shared if each.name in ("path", "threads", *ReadOptions.__annotations__)]
    if table_only:
        shared = [_for_table_only(each, table_only) for each in shared]

    @wraps(command)
    def run(**values: Any) -> None:
        source = Source(**{parameter.name: values.pop(parameter.name) for parameter in shared})
        with limit_threads(source.threads):
            command(source, **values)

    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*shared, *own)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {}
    return run
