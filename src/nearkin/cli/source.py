"""SOURCE and the options that go with it, written once for every command."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli.screen import note, working
from nearkin.encode import SCALES
from nearkin.model import Model, fit, is_model_file, load
from nearkin.predict.weighting import NAMES as WEIGHTINGS
from nearkin.runtime.threads import limit_threads
from nearkin.tables import check_output
from nearkin.tables.names import match_names


def _reading(description: str, metavar: str = "COLUMN", *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel="Reading the table")


def _setting(description: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel="Settings (tuned unless given)")


MinConfidence = Annotated[
    float,
    typer.Option(metavar="SHARE", show_default=False, help="Give no answer under this share of the vote (0 to 1)."),
]
MaxDistance = Annotated[
    float | None, typer.Option(metavar="DISTANCE", help="Give no answer if no training row is this near.")
]
AsJson = Annotated[bool, typer.Option("--json", metavar="", help="Print JSON.")]


@dataclass(frozen=True)
class Source:
    """A labelled table and how to fit to it, or a saved model. The options are named as `nearkin.fit` names them."""

    path: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A labelled table (- for standard input), or a saved model.")
    ]
    label: Annotated[str | None, _reading("The column of classes: a name, a position from 1, or 'last'.")] = None
    id: Annotated[str | None, _reading("The column that names each row.")] = None
    ignore: Annotated[list[str] | None, _reading("Leave a column out. Repeat for more.")] = None
    use: Annotated[list[str] | None, _reading("Keep a column that would be set aside.")] = None
    categories: Annotated[list[str] | None, _reading("Read a column as categories.")] = None
    numbers: Annotated[list[str] | None, _reading("Read a column as numbers.")] = None
    encoding: Annotated[str | None, _reading("The encoding of text files, if not UTF-8.", "NAME")] = None
    k: Annotated[int | None, _setting("How many neighbors vote.", "K", "-k", "--k")] = None
    metric: Annotated[str | None, _setting("euclidean, manhattan, chebyshev or cosine.", "NAME")] = None
    weights: Annotated[str | None, _setting(f"How distance counts in a vote: {', '.join(WEIGHTINGS)}.", "NAME")] = None
    scale: Annotated[
        str | None, _setting(f"One of {', '.join(SCALES)}, in place of learnt column weights.", "NAME")
    ] = None
    plain: Annotated[bool, _setting("Plain kNN: tune nothing, and count every column alike.", "", "--plain")] = False
    threads: Annotated[int | None, typer.Option(metavar="N", help="Use only this many cores.")] = None

    def model(self) -> Model:
        """Open the model, or fit one and tell the user what was set aside."""
        options = {name: value for name, value in vars(self).items() if value is not None and value is not False}
        path = options.pop("path")
        options.pop("threads", None)
        if is_model_file(path):
            return self._saved(options)
        with working(f"Learning from {'standard input' if path == '-' else path}"):
            model = fit(path, **options)
        note(*model.notes)
        return model

    def _saved(self, options: dict[str, Any]) -> Model:
        with working(f"Opening {self.path}"):
            model = load(self.path)
        # The encoding may be meant for another table, and to repeat the label does no harm.
        options.pop("encoding", None)
        if self.label and match_names([self.label], [model.core.plan.label or ""]):
            del options["label"]
        for name in options:
            flag = "-k" if name == "k" else f"--{name}"
            raise ValueError(
                f"{self.path} is a saved model, so {flag} is settled. Leave it out, or fit the table again."
            )
        return model

    def check_files(self, output: Path | None = None, other: str | None = None) -> None:
        """Refuse, before any work, a second input that is absent, or an output that would replace an input."""
        if self.path == other == "-":
            raise ValueError("only one table can come from standard input")
        if other is not None and other != "-":
            Path(other).expanduser().stat()
            if is_model_file(other):
                raise ValueError(f"{other} is a saved model, not a table. A model comes first, as SOURCE.")
        check_output(output, [self.path, other])


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command, whose first parameter is a `Source`, that class's argument and options in its place."""

    @wraps(command)
    def run(**values: Any) -> None:
        source = Source(**{field.name: values.pop(field.name) for field in fields(Source)})
        with limit_threads(source.threads):
            command(source, **values)

    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(Source).parameters.values()
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*shared, *own)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {}
    return run
