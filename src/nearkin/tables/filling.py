"""Putting answers into a table's empty labels, with every other cell left as it was."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Ints
from nearkin.tables.files.values import Percentage, as_written
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.parsing.spellings import as_text, is_text
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table, column_of


def fill_labels(table: Table, plan: Plan, answers: pl.Series) -> Table:
    """`table`, as `read_labeled` gave it, with its label replaced in each row where `answers` is not null.

    The answers are written as the column's other cells are: in their type, or with their decimal mark and unit.
    """
    assert plan.label is not None
    cells, originals = column_of(table.cells, plan.label), dict(table.originals)
    rows = np.flatnonzero(answers.is_not_null().to_numpy())
    given = answers.alias("").gather(rows)
    if plan.target is None:
        sources = _rows_holding(cells, given)
        order = np.arange(len(cells))
        order[rows] = sources
        filled = cells.gather(order)  # each is a copy of a cell that holds the class, whatever its type
        typed = [originals[plan.label][row] for row in sources] if plan.label in originals else []
    else:
        filled = _with_estimates(cells, rows, given.to_list(), plan.target)
        typed = [_in_a_sheet(value, plan.target) for value in given] if plan.label in originals else []
    if plan.label in originals:
        changed = dict(zip(rows.tolist(), typed, strict=True))
        originals[plan.label] = [changed.get(row, value) for row, value in enumerate(originals[plan.label])]
    return replace(table, cells=pl.DataFrame(table.cells.to_dict() | {plan.label: filled}), originals=originals)


def _rows_holding(cells: pl.Series, labels: pl.Series) -> list[int]:
    row_of = {(text or "").strip(): row for row, text in enumerate(as_text(cells).to_list())}
    return [row_of[text.strip()] for text in as_text(labels).to_list()]


def _with_estimates(cells: pl.Series, rows: Ints, estimates: list[float], target: Column) -> pl.Series:
    if is_text(cells.dtype):
        return as_text(cells).clone().scatter(rows, [_as_text(value, target) for value in estimates])
    if cells.dtype == pl.Duration:
        return cells.clone().scatter(rows, pl.Series(map(to_timedelta, estimates), dtype=cells.dtype))
    # Widening a float32 would write the user's 0.1 as 0.10000000149.
    return cells.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64).clone().scatter(rows, estimates)


def _as_text(estimate: float, target: Column) -> str:
    return f"{as_written(estimate)}".replace(".", target.decimal or ".") + target.unit


def _in_a_sheet(estimate: float, target: Column) -> float | str | Percentage:
    if target.unit == "%":
        return Percentage(estimate / 100)
    return _as_text(estimate, target) if target.unit else estimate
