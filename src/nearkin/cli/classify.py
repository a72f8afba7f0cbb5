"""nearkin classify"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from nearkin.cli.screen import note, show, working
from nearkin.cli.source import MaxDistance, MinConfidence, Source, takes_source
from nearkin.model.abstention import Abstention
from nearkin.model.batches import Classification
from nearkin.model.page import Grid, Page, percent
from nearkin.tables import check_table_name, read_batches, write_table
from nearkin.tables.names import counted

_ROWS_ON_SCREEN = 100


@takes_source
def classify(
    source: Source,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The table to classify (- for standard input).")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to a .csv, .tsv or .parquet file.")
    ] = None,
    min_confidence: MinConfidence = 0,
    max_distance: MaxDistance = None,
) -> None:
    """Add a prediction and a confidence to each row of NEW.

    NEW is read in batches, so it may be larger than memory.

    nearkin classify penguins.csv new.csv --label species
    nearkin classify penguins.nkin new.csv --min-confidence 0.8 -o answers.csv
    """
    if output is not None:
        check_table_name(output)
    source.check_files(output, new)
    abstention = Abstention(min_confidence, max_distance)
    model = source.model()
    job, page = Classification(model.core, abstention), []
    with working("Classifying") as advance:
        frames: Iterator[pl.DataFrame] = map(
            job.answer, read_batches(new, model.core.plan, encoding=source.encoding, progress=advance)
        )
        if output is None and sys.stdout.isatty():
            page = _first_rows(frames)
        else:
            write_table(frames, output)
    show(page)
    note(*job.notes())
    if output is not None:
        note(f"Wrote {counted(job.rows, 'row')} to {output}.")


def _first_rows(frames: Iterable[pl.DataFrame]) -> Page:
    rows: list[list[object]] = []
    count = 0
    for frame in frames:
        for *cells, share in frame.head(_ROWS_ON_SCREEN - len(rows)).iter_rows():
            rows.append([*cells, None if share is None else percent(share)])
        count += len(frame)
    rest = [f"  and {counted(count - len(rows), 'more row')}: -o FILE writes them all"] if count > len(rows) else []
    return [Grid(frame.columns, rows, keep_last=2), *rest]
