"""nearkin impute, and nearkin outliers"""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from nearkin import model
from nearkin.cli.screen import deliver, note, show, working
from nearkin.cli.source import Output, Source, takes_source
from nearkin.display.messages import counted
from nearkin.display.pages import FIRST_ROW, Grid, Heading, lines, percent
from nearkin.tables import TableOptions, check_table_name, write_table
from nearkin.tables.files.write import left_behind

_ROWS_SHOWN = 10
_OPTIONS = {*TableOptions.__annotations__, "recall"}


@partial(takes_source, table_only=_OPTIONS)
def impute(
    source: Source,
    new: Annotated[str | None, typer.Argument(metavar="NEW", help="A table to fill from SOURCE.")] = None,
    output: Output = None,
    cells: Annotated[
        Path | None, typer.Option(metavar="FILE", help="List the filled cells, and how sure each is.")
    ] = None,
    leave_guesses: Annotated[
        bool, typer.Option("--leave-guesses", metavar="", help="Fill only columns in which that beats a guess.")
    ] = False,
    row: Annotated[int | None, typer.Option(metavar="N", help="Show the rows behind this row's filled cells.")] = None,
) -> None:
    """Fill the missing cells of every column, and say how well that works.

    nearkin impute penguins.csv -o filled.csv
    nearkin impute penguins.csv --row 9
    """
    for path in (output, cells):
        source.check_files(path, new)
    if cells is not None:
        check_table_name(cells)
        if output is not None and cells.resolve() == output.resolve():
            raise ValueError("--cells and -o name the same file")
    with working("Filling gaps"):
        result = model.impute(source.path, new, leave_guesses=leave_guesses, details=True, **_options(source))
    if row is None or output is not None:
        show(deliver([result.filled], output))
    if cells is not None:
        write_table([result.filled_cells.with_columns(pl.col("row") + FIRST_ROW)], cells)
    if row is not None:
        _show_row(result, row)
    note(*result.filled.notes, *lines(result.page()), *left_behind(result.filled, output))
    if len(result.filled_cells):
        note("Filled cells are estimates, so name a column that you will predict in --ignore.")
    if output is not None:
        note(f"Wrote {counted(len(result.filled), 'row')} to {output}.")


def _show_row(result: model.Imputation, row: int) -> None:
    filled = result.filled_cells.filter(pl.col("row") == row - FIRST_ROW)
    if filled.is_empty():
        raise ValueError(f"no cell of row {row} was filled in")
    for name, value in filled.select("column", "value").rows():
        voters = result.explain(row - FIRST_ROW, name)
        rows = [[number + FIRST_ROW, percent(share), *rest] for number, share, *rest in voters.head(_ROWS_SHOWN).rows()]
        show([Heading(f"{name} is {value}, from {counted(len(voters), 'row')}"), Grid(voters.columns, rows), ""])


@partial(takes_source, table_only=_OPTIONS - {"same"})
def outliers(
    source: Source,
    new: Annotated[str | None, typer.Argument(metavar="NEW", help="Rows to score against SOURCE.")] = None,
    output: Output = None,
) -> None:
    """List the rows, oddest first, each with a score and the cell that is odd. No label is needed.

    A usual row scores about 0, and one over 10 is worth a look.

    nearkin outliers penguins.csv
    """
    source.check_files(output, new)
    with working("Looking for odd rows"), warnings.catch_warnings(action="always", category=model.TableWarning):
        ranked = model.outliers(source.path, new, **_options(source))
    show(deliver([ranked.with_columns(pl.col("row") + FIRST_ROW, pl.col("score").round(2))], output))
    if output is not None:
        note(f"Wrote {counted(len(ranked), 'row')} to {output}.")


def _options(source: Source) -> dict[str, Any]:
    if model.is_model_file(source.path):
        raise ValueError(f"{source.path} is a saved model, and this command takes a table")
    if unused := [name for name in source.given if name not in _OPTIONS]:
        raise ValueError(
            f"this command needs no label and tunes itself, so it takes no --{unused[0].replace('_', '-')}"
        )
    return source.given
