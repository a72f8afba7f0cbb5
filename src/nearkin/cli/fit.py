"""nearkin fit"""

from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.screen import note, show, working
from nearkin.cli.source import Source, takes_source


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
    show(model.core.summary())
    note(f"Saved {output}. It contains the training rows.")
