"""nearkin similar"""

from collections.abc import Iterator
from typing import Annotated

import polars as pl
import typer

from nearkin.cli.screen import deliver, note, show, working
from nearkin.cli.source import Output, Source, takes_source
from nearkin.display.messages import counted
from nearkin.display.pages import FIRST_ROW
from nearkin.fitted import Options
from nearkin.model import SimilarRows, is_model_file
from nearkin.tables import check_size, read_batches, read_training

_DIGITS = 6


@takes_source
def similar(
    source: Source,
    new: Annotated[
        str | None, typer.Argument(metavar="NEW", help="The rows to look for. Without it, those of SOURCE.")
    ] = None,
    output: Output = None,
    k: Annotated[int, typer.Option("-k", "--k", metavar="K", help="How many to list for each row.")] = 5,
    cells: Annotated[bool, typer.Option("--cells", metavar="", help="Add both rows' compared cells.")] = False,
) -> None:
    """List each row's most similar rows in SOURCE, which needs no label.

    Every column counts alike. With --label, --target or a saved model, the distance is the one that is learned.

    nearkin similar penguins.csv -k 3
    nearkin similar customers.csv best.csv --id customer -o lookalikes.csv
    """
    source.check_files(output, new)
    among = _similar_rows(source)
    count = 0
    notes: dict[str, None] = {}  # each once, in order
    if new is None:
        check_size(output, len(among.table) * min(k, len(among.table) - 1), 1)
    with working("Searching") as advance:

        def frames() -> Iterator[pl.DataFrame]:
            nonlocal count
            batches = [None] if new is None else read_batches(new, among.plan, progress=advance, **source.reading)
            for batch in batches:
                pairs, its_notes = among.pairs(batch, k, cells)
                if batch is not None:
                    notes.update(dict.fromkeys(batch.notes))
                notes.update(dict.fromkeys(its_notes))
                count += len(pairs)
                yield pairs.with_columns(
                    pl.col("row", "neighbor") + FIRST_ROW, pl.col("distance").round_sig_figs(_DIGITS)
                )

        page = deliver(frames(), output)
    show(page)
    note(*notes)
    if output is not None:
        note(f"Wrote {counted(count, 'pair')} to {output}.")


def _similar_rows(source: Source) -> SimilarRows:
    if source.label is not None or source.target is not None or is_model_file(source.path):
        return SimilarRows.of_model(source.model().state)
    given = source.given
    if unused := [name for name in ("weights", "class_weight", "group", "time") if name in given]:
        raise ValueError(f"--{unused[0].replace('_', '-')} does nothing without --label or --target")
    options = Options(**{name: given.pop(name) for name in ("metric", "scale", "plain", "recall") if name in given})
    with working(f"Reading {source.name}"):
        among = SimilarRows.of_table(read_training(source.path, labeled=False, **given), options)
    note(*among.notes)
    return among
