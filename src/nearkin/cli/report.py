"""nearkin report"""

from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.screen import note, working
from nearkin.cli.source import Source, takes_source
from nearkin.tables import atomic_write, read_table


@takes_source
def report(
    source: Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The page, such as report.html.")],
    test: Annotated[
        str | None, typer.Option(metavar="FILE", help="Score on this labelled table, not by cross-validation.")
    ] = None,
) -> None:
    """Write one web page, which works offline, on the data and the model. Click a row in it to see its voters.

    The page contains training rows.

    nearkin report penguins.csv --label species -o report.html
    """
    source.check_files(output, test)
    model = source.model()
    with working("Writing the report"):
        from nearkin.report import render

        page = render(model, None if test is None else read_table(test, model.core.plan, **source.reading))
    with atomic_write(output) as file:
        file.write(page.encode())
    note(f"Saved {output}. It contains training rows.")
