"""nearkin report"""

from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.screen import note, working
from nearkin.cli.source import Source, Test, takes_source
from nearkin.tables import atomic_write


@takes_source
def report(
    source: Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The page, such as report.html.")],
    test: Test = None,
) -> None:
    """Write one web page, which works offline, on the data and the model. Click a row in it to see its voters.

    The page contains training rows.

    nearkin report penguins.csv --label species -o report.html
    """
    source.check_files(output, test)
    model = source.model()
    with working("Writing the report"):
        from nearkin.report import render

        page = render(model, None if test is None else source.read(test, model))
    with atomic_write(output) as file:
        file.write(page.encode())
    note(f"Saved {output}. It contains training rows.")
