"""nearkin evaluate, and nearkin audit"""

import sys

import polars as pl

from nearkin.cli.screen import note, show, show_json, working
from nearkin.cli.source import AsJson, Output, Source, Test, Toward, takes_source
from nearkin.display.numbers import rounded
from nearkin.display.pages import FIRST_ROW
from nearkin.model import ROWS_SHOWN, ClassAudit
from nearkin.tables import write_table


@takes_source
def evaluate(source: Source, test: Test = None, toward: Toward = None, as_json: AsJson = False) -> None:
    """Show how good the model is, and what it chose.

    Scored rows take no part in the tuning. Without --test, they are held out of SOURCE in turn.

    nearkin evaluate penguins.csv --label species
    nearkin evaluate penguins.nkin --test next-year.csv --json
    """
    source.check_files(other=test)
    model = source.model()
    with working("Scoring"):
        evaluation = model.evaluate(None if test is None else source.read(test, model), toward=toward)
    if as_json:
        show_json(evaluation)
    else:
        show(evaluation.page())


@takes_source
def audit(source: Source, output: Output = None) -> None:
    """List the rows whose label or value is probably wrong.

    These are rows that their neighbors contradict, most suspect first, and identical rows with different labels.

    nearkin audit penguins.csv --label species
    nearkin audit penguins.nkin -o suspects.csv
    """
    source.check_files(output)
    model = source.model()
    with working("Checking each label"):
        result = model.audit()
    conflicts = result.conflicting if isinstance(result, ClassAudit) else None
    if output is None and sys.stdout.isatty():
        show(result.page(FIRST_ROW))
        groups = 0 if conflicts is None else conflicts["group"].n_unique()
        if max(len(result.listed), groups) > ROWS_SHOWN:
            note("-o FILE writes the whole list.")
        return
    table = _rounded(result.listed) if conflicts is None else _with_conflicts(result.listed, conflicts)
    neighbors = (pl.col("neighbors") + FIRST_ROW).cast(pl.List(pl.String)).list.join(" ")
    write_table(table.with_columns(pl.col("row") + FIRST_ROW, neighbors), output)
    copies = "" if conflicts is None else f"; {len(conflicts) or 'no'} rows have a copy with another label"
    note(f"{result.headline()}{copies}.")


def _rounded(suspects: pl.DataFrame) -> pl.DataFrame:
    widths = (suspects["high"] - suspects["low"]).to_numpy()
    return suspects.with_columns(
        pl.Series(name, rounded(suspects[name].to_numpy(), widths, 4)) for name in ("prediction", "low", "high")
    )


def _with_conflicts(suspects: pl.DataFrame, conflicts: pl.DataFrame) -> pl.DataFrame:
    """The suspects, and then the other rows that conflict, as one table."""
    groups = conflicts.select("row", identical_group=pl.col("group") + 1)
    others = conflicts.drop("group").join(suspects, on="row", how="anti", maintain_order="left")
    return (
        pl.concat([suspects, others], how="diagonal")
        .join(groups, on="row", how="left", maintain_order="left")
        .with_columns(pl.col("label_share", "suggested_share").round(4))
    )
