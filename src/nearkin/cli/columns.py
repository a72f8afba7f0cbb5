"""nearkin columns"""

from nearkin.cli.screen import note, show, working
from nearkin.cli.source import Source, takes_source
from nearkin.display.pages import Grid
from nearkin.model import is_model_file
from nearkin.tables import TableOptions, overview, read_training


@takes_source
def columns(source: Source) -> None:
    """Show how each column of SOURCE is read, with an example. Nothing is tuned.

    nearkin columns flats.csv --target price
    """
    if is_model_file(source.path):
        raise ValueError(f"{source.path} is a saved model, not a table")
    wanted = ("label", "target", "group", "time", *TableOptions.__annotations__)
    options = {name: value for name, value in source.given.items() if name in wanted}
    with working(f"Reading {source.name}"):
        training = read_training(source.path, labeled=False, **options)
    lines = overview(training)
    show([Grid([name.replace("_", " ") for name in lines.columns], lines.rows())])
    note(*training.notes)
