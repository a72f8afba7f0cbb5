"""What a training table is to predict: labels or numbers, from one of its columns or given apart."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import NotForStoring, counted, listed, quoted
from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables.files.frames import to_series
from nearkin.tables.notes import converted_words, unit_name
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.finding import EMPTY, Finding
from nearkin.tables.schema.labels import UNLABELED, Labels, read_labels
from nearkin.tables.schema.plan import stray_notes
from nearkin.tables.schema.selection import survey_columns
from nearkin.tables.table import Table, column_of


@dataclass(frozen=True, eq=False)
class TrainingTargets:
    """A label for each row, or a target, or neither. `column` says how the targets were read from the table."""

    labels: Labels | None = None
    targets: Floats | None = None
    column: Column | None = None
    notes: tuple[str, ...] = ()

    @property
    def values(self) -> NDArray[Any] | None:
        """The classes' codes, or the targets."""
        return self.labels.codes if self.labels else self.targets


def with_labels(table: Table, name: str | None, apart: Any, *, literal: bool) -> tuple[Table, TrainingTargets]:
    """The rows that have a label, and those labels. They are in the column `name`, or else are given `apart`."""
    declared = table.categories.get(name, ()) if name else ()
    labels, label_notes = read_labels(_cells(table, name, apart), literal=literal, declared=declared)
    answered = labels.codes != UNLABELED
    table, notes = _keep(table, answered, "label", name)
    return table, TrainingTargets(replace(labels, codes=labels.codes[answered]), notes=(*notes, *label_notes))


def with_targets(table: Table, name: str | None, apart: Any, compared: list[str]) -> tuple[Table, TrainingTargets]:
    """Likewise for numbers to estimate. The `compared` columns may show how the table writes numbers."""
    column, targets, finding = _read_target(table, name, _cells(table, name, apart), compared)
    answered = ~np.isnan(targets)
    table, notes = _keep(table, answered, "target", name)
    targets = targets[answered]
    notes = (*map(NotForStoring, stray_notes({column.name: finding.strays})), *notes)
    if converted_words(column):
        notes += (f"Converted the target to {unit_name(column)}.",)
    notes += finding.notes
    if targets.min() == targets.max():
        notes += (f"Every row has the target {targets[0]:.15g}, so every estimate will be that.",)
    return table, TrainingTargets(targets=targets, column=None if name is None else column, notes=notes)


def read_targets(values: Any) -> Floats:
    """Numbers to estimate that are given apart from a table, with NaN where there is none."""
    cells = to_series(values)
    _, targets, _ = _read_target(Table(pl.DataFrame(), np.arange(len(cells))), None, cells, [])
    return targets


def _keep(table: Table, answered: Flags, what: str, name: str | None) -> tuple[Table, tuple[str, ...]]:
    """The `answered` rows, and a note if there were others."""
    if answered.all():
        return table, ()
    if not answered.any():
        raise ValueError(f"no row of {table.name} has a {what}" + (f" in column {quoted(name)}" if name else ""))
    kept = table.take(np.flatnonzero(answered))
    return kept, (f"Set aside {counted(len(table) - len(kept), 'row')} with no {what}.",)


def _cells(table: Table, label: str | None, apart: Any) -> pl.Series:
    """The cells that hold the labels or the targets."""
    if label is None:
        if apart is None:
            raise ValueError(f"name the label column with --label: {table.name} has {listed(table.cells.columns)}")
        cells = to_series(apart)
        if len(cells) != len(table):
            raise ValueError(f"{table.name} has {counted(len(table), 'row')} but {counted(len(cells), 'label')}")
        return cells
    if f"{label} (2)" in table.cells.columns:
        raise ValueError(f"{table.name} has two columns called {quoted(label)}. Rename the one that is no label.")
    table.require_values(label)
    cells = column_of(table.cells, label)
    # A sheet's labels are text, as they are in its export.
    return cells.cast(pl.String) if table.sheet and cells.dtype != pl.Duration else cells


def _read_target(
    table: Table, name: str | None, cells: pl.Series, compared: list[str]
) -> tuple[Column, Floats, Finding]:
    if name is None:
        name, compared = "target", []
        table = Table(pl.DataFrame({name: cells}), table.rows, "the targets", decimal=table.decimal)
    finding = survey_columns(table, [name], {name: "target"}, other_columns=compared)[name]
    if finding.column is None and finding.objection == EMPTY:
        return Column(name, "number"), np.full(len(table), np.nan), finding
    if finding.column is None or finding.values is None or finding.column.kind != "number":
        advice = " For classes, use --label." if finding.column else ""
        raise ValueError(f"the target {quoted(name)} holds {cells.dtype}, not numbers.{advice}")
    return finding.column, finding.values, finding
