"""From a table to all that a model learns from: the plan, the features, and the labels or numbers to predict."""

from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats
from nearkin.tables.files import frames
from nearkin.tables.files.header import Expected
from nearkin.tables.names import counted, listed, quoted
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.read import ReadOptions, read_whole
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.labels import UNLABELED, Labels, read_labels
from nearkin.tables.schema.plan import Plan
from nearkin.tables.schema.selection import described, select_columns, survey_columns
from nearkin.tables.schema.survey import AN_ID
from nearkin.tables.table import Columns, Table, column_of

_SHARE_OF_SLIPS = 0.1


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of a table that can be learnt from. `features`, `groups` and `times` are what `plan` reads in `table`.

    It has `labels`, or numbers to estimate (`targets`), or neither.
    """

    table: Table
    plan: Plan
    features: Floats
    labels: Labels | None
    notes: tuple[str, ...]
    targets: Floats | None = None
    groups: NDArray[np.int64] | None = None
    times: Floats | None = None

    def take(self, indices: NDArray[np.intp]) -> Self:
        """The rows at `indices`. A class that loses all its rows is still listed."""
        arrays = {name: getattr(self, name) for name in ("features", "targets", "groups", "times")}
        kept = {name: array[indices] for name, array in arrays.items() if array is not None}
        labels = self.labels and replace(self.labels, codes=self.labels.codes[indices])
        return replace(self, table=self.table.take(indices), labels=labels, **kept)


def read_labeled(source: Any, label: str | int | None = None, **options: Unpack[ReadOptions]) -> Table:
    """A whole training table, with its unlabeled rows. The label's name shows which row is the header."""
    return read_whole(source, Expected(names=() if label is None else (str(label),)), options)


def read_training(
    source: Any,
    label: Any = None,
    *,
    labels: Any = None,
    target: str | int | None = None,
    targets: Any = None,
    labeled: bool = True,
    ignore: Columns = (),
    id: str | int | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    use: Columns = (),
    categories: Columns = (),
    numbers: Columns = (),
    text: Columns = (),
    find_text: bool = True,
    **options: Unpack[ReadOptions],
) -> Training:
    """Read a table and learn its plan. Columns are named as `find_column` describes.

    Args:
        source: Whatever `read_table` takes.
        label: The label column, or the `labels` themselves.
        labels: In place of `label`, a sequence with one label for each row. Text in it is taken literally.
        target: In place of `label`, the column of numbers to estimate, or the `targets` themselves.
        targets: In place of `target`, a sequence with one number for each row.
        labeled: False if there need be none of those four.
        ignore: Columns to leave out.
        id: The column that names a row. It is not compared.
        group: The column whose rows belong together. It is not compared.
        time: The column of dates or numbers that puts the rows in order.
        use: Columns to compare although they would be set aside.
        categories: Columns to compare as categories. If the label is among them, NA and ? are classes.
        numbers: Columns to compare as numbers.
        text: Columns to compare as text, whether or not that helps.
        find_text: False to compare no other column as text, unless there is nothing else.
    """
    if frames.is_column(label):
        label, labels = None, label  # as in scikit-learn's fit(X, y)
    if frames.is_column(target):
        target, targets = None, target
    is_number = target is not None or targets is not None
    if is_number and (label is not None or labels is not None):
        raise ValueError("give either --label, for classes, or --target, for a number, but not both")
    label, apart = (target, targets) if is_number else (label, labels)
    table = replace(read_labeled(source, label, **options), conventions=None)
    if not len(table):
        raise ValueError(f"{table.name} has no rows")
    label, id, group, time = (None if name is None else table.find(name) for name in (label, id, group, time))
    if label is not None and label in (group, time):
        raise ValueError(f"column {quoted(label)} is to be predicted, so it cannot be --group or --time too")
    roles = _roles(table, {"ignore": ignore, "use": use, "categories": categories, "numbers": numbers, "text": text})
    roles = {name: "ignore" for name in (id, group) if name is not None} | roles
    names = [name for name in table.cells.columns if name != label and roles.get(name) != "ignore"]
    if not names:
        advice = " Cells must be separated by commas, semicolons, tabs or spaces." * (table.cells.width == 1)
        raise ValueError(f"{table.name} has no column to compare besides the label and any left out.{advice}")

    found, answer, values = None, None, None
    notes: list[str] = []
    if labeled or label is not None or apart is not None:
        cells = _answers(table, label, apart)
        if is_number:
            answer, values = _read_target(table, label, cells, names)
            kept = np.flatnonzero(~np.isnan(values))
            values = values[kept]
        else:
            found, notes = read_labels(cells, literal=label is None or roles.get(label) == "categories")
            kept = np.flatnonzero(found.codes != UNLABELED)
            found = replace(found, codes=found.codes[kept])
        what = "target" if is_number else "label"
        if not len(kept):
            raise ValueError(f"no row of {table.name} has a {what}" + (f" in column {quoted(label)}" if label else ""))
        if len(kept) < len(table):
            notes.insert(0, f"Set aside {counted(len(table) - len(kept), 'row')} with no {what}.")
            table = table.take(kept)
        if values is not None and values.min() == values.max():
            notes.append(f"Every row has the target {values[0]:.15g}, so every estimate will be that.")

    findings, set_aside = select_columns(table, names, roles, found.codes if found else values, find_text=find_text)
    used = {name: finding for name, finding in findings.items() if name not in set_aside}
    columns = tuple(finding.column for finding in used.values() if finding.column)
    marks = {column.decimal for column in columns} - {None}
    plan = Plan(
        columns,
        tuple(table.cells.columns),
        label,
        id,
        set_aside,
        table.named,
        decimal=marks.pop() if len(marks) == 1 else None,
        target=answer if label is not None else None,
        group=group,
        time=time,
        time_column=None if time is None else _time_column(table, time),
    )
    table = replace(table, conventions={column.name: column.convention for column in columns})
    features = np.ascontiguousarray(np.array([finding.values for finding in used.values()]).T)
    if mixed := [name for name, finding in used.items() if finding.mixed]:
        notes.append(f"Compared {listed(mixed)} as categories, because words are mixed in with the numbers.")
    if set_aside:
        notes.append(f"Set aside {described(set_aside)}. To compare one anyway, name it in --use.")
    if group is None and (
        recurring := [name for name, why in set_aside.items() if why == AN_ID and _recurs(table, name)]
    ):
        notes.append(
            f"The ids in {listed(recurring)} repeat. If rows that share one are related, name it in --group: "
            "otherwise they vouch for each other, and scores flatter."
        )
    return Training(table, plan, features, found, (*table.notes, *notes), values, plan.groups(table), plan.times(table))


def read_targets(values: Any) -> Floats:
    """Numbers to estimate that are given apart from a table, with NaN where there is none."""
    cells = frames.to_series(values)
    return _read_target(Table(pl.DataFrame(), np.arange(len(cells))), None, cells, [])[1]


def _recurs(table: Table, name: str) -> bool:
    """Whether a column's values repeat more than a few slips would explain."""
    ids = Spellings(column_of(table.cells, name))
    counts = ids.counts[[bool(text) for text in ids.written]]
    return bool(counts.sum() - len(counts) > max(1, _SHARE_OF_SLIPS * counts.sum()))


def _roles(table: Table, options: dict[str, Columns]) -> dict[str, str]:
    """The option in which the user named each column."""
    roles: dict[str, str] = {}
    for option, columns in options.items():
        for name in table.find_all(columns):
            if roles.get(name, option) not in (option, "use"):
                raise ValueError(f"column {quoted(name)} is named in both --{roles[name]} and --{option}")
            roles[name] = option
    return roles


def _answers(table: Table, label: str | None, apart: Any) -> pl.Series:
    """The cells that hold the labels or the targets."""
    if label is None:
        if apart is None:
            raise ValueError(f"name the label column with --label. {table.name} has {listed(table.cells.columns)}.")
        if len(cells := frames.to_series(apart)) != len(table):
            raise ValueError(f"{table.name} has {counted(len(table), 'row')} but {counted(len(cells), 'label')}")
        return cells
    if f"{label} (2)" in table.cells.columns:
        raise ValueError(f"{table.name} has two columns called {quoted(label)}. Rename the one that is no label.")
    cells = column_of(table.cells, label)
    # A sheet's labels are text, as they are in its export.
    return cells.cast(pl.String) if table.is_sheet and cells.dtype != pl.Duration else cells


def _read_target(table: Table, name: str | None, cells: pl.Series, compared: list[str]) -> tuple[Column, Floats]:
    if name is None:
        name, compared = "target", []
        table = Table(pl.DataFrame({name: cells}), table.rows, "the targets", decimal=table.decimal)
    finding = survey_columns(table, [name], {name: "target"}, witnesses=compared)[name]
    if finding.column is None and finding.objection == "empty":
        return Column(name, "number"), np.full(len(table), np.nan)
    if finding.column is None or finding.values is None or finding.column.kind != "number":
        raise ValueError(f"the target {quoted(name)} holds {cells.dtype}, not numbers. For classes, use --label.")
    return finding.column, finding.values


def _time_column(table: Table, name: str) -> Column:
    column = survey_columns(table, [name], {name: "use"})[name].column
    if column is None or column.kind not in ("number", "date"):
        raise ValueError(f"--time needs a column of dates or numbers, which {quoted(name)} is not")
    return column
