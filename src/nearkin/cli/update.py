"""nearkin update"""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.screen import note, show, working
from nearkin.cli.source import DateOrder, Decimal, Encoding, Source, Threads
from nearkin.model import Model, is_model_file
from nearkin.model.core import Core
from nearkin.model.page import FIRST_ROW
from nearkin.model.update import update as update_core
from nearkin.runtime.threads import limit_threads
from nearkin.tables import check_output
from nearkin.tables.names import quoted


def update(
    path: Annotated[str, typer.Argument(metavar="MODEL", help="A saved model.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The new model. It may be MODEL.")],
    add: Annotated[
        str | None, typer.Option(metavar="FILE", help="A labelled table. A row with a known id replaces the old one.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A row's id, or its number if the model has no id. Repeat for more."),
    ] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    threads: Threads = None,
) -> None:
    """Add, correct and remove rows of a saved model, without tuning it again.

    nearkin update penguins.nkin --add more.csv --remove 74 -o penguins.nkin
    """
    if add is None and not remove:
        raise ValueError("there is nothing to do: give --add FILE or --remove ID")
    if not is_model_file(path):
        raise ValueError(f"{path} is not a saved model. Make one with nearkin fit.")
    source = Source(path, encoding=encoding, decimal=decimal, date_order=date_order)
    source.check_files(other=add)
    check_output(output, [add])
    # Updates of one file take turns, or the last to finish would undo the others.
    with limit_threads(threads), _locked(output):
        model = source.model()
        with working("Updating"):
            table = None if add is None else source.read(add, model)
            core, notes = update_core(model.core, table, None, [_row(model.core, name) for name in remove or ()])
            Model(core).save(output)
    show(core.summary())
    note(*notes, *core.notes, f"Saved {output}.")


def _locked(output: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    target = output.expanduser().resolve()
    return FileLock(target.with_name(f".{target.name}.lock")) if target.is_file() else nullcontext()


def _row(core: Core, name: str) -> str | int:
    if core.plan.id is not None:
        return name
    if not name.isdecimal() or int(name) - FIRST_ROW not in core.table.rows:
        raise ValueError(f"the model has no id column, and no row with the number {quoted(name)}")
    return int(name) - FIRST_ROW
