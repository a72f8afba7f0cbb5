"""nearkin audit"""

import sys
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from nearkin.cli.screen import FIRST_ROW, note, show, working
from nearkin.cli.source import Source, takes_source
from nearkin.model import Audit
from nearkin.model.audit import ROWS_SHOWN
from nearkin.tables import check_table_name, write_table
from nearkin.tables.names import counted


@takes_source
def audit(
    source: Source,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="Write the whole list: .csv, .tsv or .parquet."),
    ] = None,
) -> None:
    """List the rows whose label is probably wrong.

    These are rows that their neighbors contradict, most suspect first, and identical rows with different labels.

    nearkin audit penguins.csv --label species
    nearkin audit penguins.nkin -o suspects.csv
    """
    if output is not None:
        check_table_name(output)
    source.check_files(output)
    model = source.model()
    with working("Checking each label"):
        result = model.audit()
    if output is None and sys.stdout.isatty():
        show(result.page(FIRST_ROW))
        if max(len(result.suspects), result.conflicts["group"].n_unique()) > ROWS_SHOWN:
            note("-o FILE writes the whole list.")
        return
    write_table(_as_table(result), output)
    note(
        f"Neighbors contradict {len(result.suspects):,} of {counted(result.rows, 'label')}; "
        f"{len(result.conflicts) or 'no'} rows have a copy with another label."
    )


def _as_table(result: Audit) -> pl.DataFrame:
    """The suspects, and then the other rows that conflict, as one table."""
    groups = result.conflicts.select("row", identical_group=pl.col("group") + 1)
    others = result.conflicts.drop("group").join(result.suspects, on="row", how="anti", maintain_order="left")
    return (
        pl.concat([result.suspects, others], how="diagonal")
        .join(groups, on="row", how="left", maintain_order="left")
        .with_columns(
            pl.col("row") + FIRST_ROW,
            pl.col("label_share", "suggested_share").round(4),
            (pl.col("neighbors") + FIRST_ROW).cast(pl.List(pl.String)).list.join(" "),
        )
    )
