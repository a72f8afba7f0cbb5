"""nearkin explain"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import typer

from nearkin.cli.screen import note, show, show_json, working
from nearkin.cli.source import AsJson, Change, MaxDistance, MinConfidence, Source, Toward, takes_source
from nearkin.display.messages import counted, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import FIRST_ROW
from nearkin.model import Explanation, Model, details, is_model_file
from nearkin.tables import Table, read_batches, read_table
from nearkin.tables.names import name_key
from nearkin.tables.schema.plan import stray_notes

New = Annotated[str | None, typer.Argument(metavar="NEW", help="A table that holds the subject.")]
Row = Annotated[
    int | None, typer.Option(metavar="N", help="The subject's row, from 1: in NEW, or without NEW, in SOURCE.")
]
Values = Annotated[
    list[str] | None,
    typer.Option("--value", metavar="COLUMN=VALUE", help="A cell of the subject, or one to change. Repeat for more."),
]


@takes_source
def explain(
    source: Source,
    new: New = None,
    row: Row = None,
    values: Values = None,
    toward: Toward = None,
    change: Change = None,
    min_confidence: MinConfidence = 0,
    max_distance: MaxDistance = None,
    in_detail: Annotated[
        bool, typer.Option("--details", metavar="", help="Show the arithmetic and more voters.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the answer for one row, why, what would change it, and the closest rows.

    nearkin explain penguins.csv new.csv --label species --row 2
    nearkin explain penguins.csv --label species --row 4 --value island=Dream
    nearkin explain customers.csv --label churn --row 7 --toward yes --change contract --change plan
    nearkin explain penguins.nkin --value island=Dream --value bill_length_mm=49
    """
    subject = Subject(new, row, values)
    source.check_files(other=new)
    limits = {"min_confidence": min_confidence, "max_distance": max_distance}
    verdict = subject.explain(source, source.model(), toward=toward, change=change, **limits)
    if as_json:
        show_json(verdict)
    else:
        show(details(verdict, FIRST_ROW) if in_detail else verdict.view.page(FIRST_ROW))


@dataclass(frozen=True)
class Subject:
    """The row to explain: one of NEW or of SOURCE, with any cells changed, or one typed as options."""

    new: str | None
    row: int | None
    values: list[str] | None

    def __post_init__(self) -> None:
        if not self.values and self.new is None and self.row is None:
            raise ValueError("name one row to explain: give NEW or --row, or else type it with --value COLUMN=VALUE")
        if self.row is not None and self.row < FIRST_ROW:
            raise ValueError(f"there is no row {self.row}: rows are counted from {FIRST_ROW}")

    def explain(self, source: Source, model: Model, **question: Any) -> Explanation:
        """The verdict on the subject. A labeled row of SOURCE is left out of its own vote."""
        state = model.state
        row = None if self.row is None else self.row - FIRST_ROW
        with working("Finding the voters"):
            if self.new is not None or row is None or row not in state.table.rows:
                return model.explain(self._read(source, model), **question)[0]
            label = state.labels(state.positions([row])).item()
            has = f"has the value {format_number(label, 0)}" if model.classes is None else f"is labeled {quoted(label)}"
            note(f"Row {self.row} {has}. It takes no part in its own vote.")
            return model.explain_rows([row], values=_cells(self.values or []), **question, **source.reading)[0]

    def _read(self, source: Source, model: Model) -> Table:
        """A subject that the model has not learned from, as a table of one row."""
        if self.new is None and self.row is None:
            return model.state.plan.with_cells(None, self._typed(source, model))
        if self.new is None and (source.path == "-" or is_model_file(source.path)):
            raise ValueError(f"{source.name} has no labeled row {self.row}")
        table = _pick(read_batches(self.new or source.path, model.state.plan, **source.reading), self.row)
        if self.new is not None:  # the notes on SOURCE have been given
            note(*table.notes)
        if self.values:
            return model.state.plan.with_cells(table, self._typed(source, model))
        note(*stray_notes(model.state.plan.strays(table)))
        return table

    def _typed(self, source: Source, model: Model) -> Table:
        return read_table(_cells(self.values or []), model.state.plan, **source.reading)


def _cells(values: list[str]) -> dict[str, str]:
    cells: dict[str, str] = {}
    for typed in values:
        name, equals, cell = typed.partition("=")
        if not equals:
            raise ValueError(f"--value takes COLUMN=VALUE, not {quoted(typed)}")
        if name_key(name) in map(name_key, cells):
            raise ValueError(f"--value gives {quoted(name)} twice")
        cells[name] = cell
    return cells


def _pick(batches: Iterable[Table], row: int | None) -> Table:
    """The row with this number, or the first."""
    count = 0
    for batch in batches:
        found = np.arange(len(batch)) if row is None else np.flatnonzero(batch.rows == row - FIRST_ROW)
        if len(found) > 1:
            note(f"This is the first row of {batch.name}; --row chooses another.")
        if len(found):
            return batch.take(found[:1])
        count += len(batch)
    raise ValueError(f"{batch.name} has no row {row or FIRST_ROW}: it has {counted(count, 'row')}")
