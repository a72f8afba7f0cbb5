"""nearkin fit, and nearkin update: the commands that write a model file."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.screen import note, show, working
from nearkin.cli.source import Source, takes_source
from nearkin.display.messages import quoted
from nearkin.display.pages import FIRST_ROW
from nearkin.model import Model, State, is_model_file, update_state
from nearkin.tables import check_output


@takes_source
def fit(
    source: Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The model file, such as model.nkin.")],
) -> None:
    """Tune a model and save it, to use as the SOURCE of any command.

    The file contains the training rows.

    nearkin fit penguins.csv --label species -o penguins.nkin
    """
    source.check_files(output)
    model = source.model()
    with working(f"Saving {output}"):
        model.save(output)
    show(model.state.summary())
    note(f"Saved {output}. It contains the training rows.")


@partial(takes_source, saved=True)
def update(
    source: Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The new model. It may be MODEL.")],
    add: Annotated[
        str | None, typer.Option(metavar="FILE", help="A labeled table. A row with a known id replaces the old one.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A row's id, or its number if the model has no id. Repeat for more."),
    ] = None,
) -> None:
    """Add, correct and remove rows of a saved model, without tuning it again.

    nearkin update penguins.nkin --add more.csv --remove 74 -o penguins.nkin
    """
    if add is None and not remove:
        raise ValueError("there is nothing to do: give --add FILE or --remove ID")
    if not is_model_file(source.path):
        raise ValueError(f"{source.path} is not a saved model. Make one with nearkin fit.")
    source.check_files(other=add)
    check_output(output, [add])
    # Updates of one file take turns, or the last to finish would undo the others.
    with _locked(output):
        model = source.model()
        with working("Updating"):
            table = None if add is None else source.read(add, model)
            state, notes = update_state(model.state, table, None, [_row(model.state, name) for name in remove or ()])
            Model(state).save(output)
    show(state.summary())
    note(*notes, *state.notes, f"Saved {output}.")


def _locked(output: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    target = output.expanduser().resolve()
    if not target.is_file():
        return nullcontext()
    # The file is left behind, and the next account to take the lock must be able to write to it. It stays empty.
    return FileLock(target.with_name(f".{target.name}.update.lock"), mode=0o666)


def _row(state: State, name: str) -> str | int:
    if state.plan.id is not None:
        return name
    if not name.isdecimal() or int(name) - FIRST_ROW not in state.table.rows:
        raise ValueError(f"the model has no id column, and no row with the number {quoted(name)}")
    return int(name) - FIRST_ROW
