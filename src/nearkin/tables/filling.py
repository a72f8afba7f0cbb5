"""Putting answers into a table's empty cells, with every other cell left as it was."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Ints
from nearkin.tables.files.values import Percentage, as_written
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.parsing.spellings import as_text, is_text
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.identifiers import is_whole
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table, column_of

_CELLS_TO_IMITATE = 200


def fill_labels(table: Table, plan: Plan, answers: pl.Series) -> Table:
    """`table`, as `read_labeled` gave it, with its label replaced in each row where `answers` is not null.

    The answers are written as the column's other cells are: in their type, or with their decimal mark and unit.
    """
    assert plan.label is not None
    cells, typed = column_of(table.cells, plan.label), table.sheet_cells(plan.label)
    rows = np.flatnonzero(answers.is_not_null().to_numpy())
    given, mark = answers.alias("").gather(rows), _decimal_mark(plan)
    if plan.target is None:
        order = np.arange(len(cells))
        order[rows] = _rows_holding(cells, given)
        filled = cells.gather(order)  # each is a copy of a cell that holds the class, whatever its type
        typed = typed and [typed[row] for row in order]
    else:
        target = replace(plan.target, decimal=mark)
        filled = _with_estimates(cells, rows, given.to_list(), target)
        for row, estimate in zip(rows.tolist(), given, strict=True) if typed else ():
            typed[row] = _in_a_sheet(estimate, target, cells.dtype)  # type: ignore[index]
    return _with_column(table, plan.label, filled, typed, mark)


def fill_gaps(table: Table, name: str, rows: Ints, given: pl.Series, number: Column | None) -> Table:
    """`table` with some cells of a column replaced: by estimates of a `number`, or else by another column's cells."""
    cells, typed = column_of(table.cells, name), table.sheet_cells(name)
    if number:
        cells = cells.cast(pl.Float64) if cells.dtype == pl.Null else cells
        filled, values = (
            _with_estimates(cells, rows, given.to_list(), number),
            [_in_a_sheet(each, number, cells.dtype) for each in given],
        )
    else:
        if cells.null_count() == len(cells):
            cells = cells.clear(len(cells)).cast(pl.String).cast(given.dtype)
        elif cells.dtype != given.dtype:
            cast = (
                given.cast(cells.dtype, strict=False) if not is_text(cells.dtype) and not is_text(given.dtype) else None
            )
            cells, given = (as_text(cells), as_text(given)) if cast is None or cast.has_nulls() else (cells, cast)
        order = np.arange(len(cells))
        order[rows] = len(cells) + np.arange(len(rows))
        filled, values = cells.clone().append(given).gather(order), given.to_list()
    for row, value in zip(rows.tolist(), values, strict=True) if typed else ():
        typed[row] = value  # type: ignore[index]
    return _with_column(table, name, filled, typed, "," if table.decimal_comma else ".")


def _with_column(table: Table, name: str, cells: pl.Series, typed: list[Any] | None, mark: str) -> Table:
    if table.sheet and typed:
        columns = list(table.sheet.columns)
        columns[table.cells.get_column_index(name)] = typed
        table = replace(table, sheet=replace(table.sheet, columns=columns))
    is_comma = mark == "," and table.separator is not None
    return replace(table, cells=pl.DataFrame(table.cells.to_dict() | {name: cells}), decimal_comma=is_comma)


def _decimal_mark(plan: Plan) -> str:
    """The target's own or, if its numbers are all whole, that of the other columns."""
    return (plan.target and plan.target.decimal) or plan.decimal or "."


def _rows_holding(cells: pl.Series, labels: pl.Series) -> list[int]:
    row_of = {(text or "").strip(): row for row, text in enumerate(as_text(cells).to_list())}
    return [row_of[text.strip()] for text in as_text(labels).to_list()]


def _with_estimates(cells: pl.Series, rows: Ints, estimates: list[float], target: Column) -> pl.Series:
    if is_text(cells.dtype):
        group = _group_mark(as_text(cells), target)
        return as_text(cells).clone().scatter(rows, [_as_text(value, target, group) for value in estimates])
    if cells.dtype == pl.Duration:
        return cells.clone().scatter(rows, pl.Series(map(to_timedelta, estimates), dtype=cells.dtype))
    if cells.dtype.is_decimal():
        return cells.clone().scatter(rows, pl.Series(estimates, dtype=pl.Float64).cast(cells.dtype))
    # Whole numbers become floats only for an estimate with a fraction, and only if floats hold them all.
    if cells.dtype.is_integer() and (is_whole(np.array(estimates)) or (cells.cast(pl.Float64).abs() >= 2**53).any()):
        return cells.clone().scatter(rows, pl.Series(list(map(round, estimates)), dtype=cells.dtype))
    # Widening a float32 would write the user's 0.1 as 0.10000000149.
    return cells.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64).clone().scatter(rows, estimates)


def _group_mark(cells: pl.Series, target: Column) -> str:
    """What the column's first cells put between thousands, if anything."""
    pattern = rf"\d([{'.' if target.decimal == ',' else ','} '\xa0])\d{{3}}(?!\d)"
    return next(
        (found[1] for cell in cells.drop_nulls().head(_CELLS_TO_IMITATE) if (found := re.search(pattern, cell))), ""
    )


def _as_text(estimate: float, target: Column, group: str = "") -> str:
    digits = f"{estimate:.0f}" if estimate.is_integer() else f"{as_written(estimate)}"
    whole, point, fraction = digits.partition(".")
    whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", group, whole)
    return _template(target).replace("{}", whole + (point and (target.decimal or ".")) + fraction, 1)


def _template(target: Column) -> str:
    return target.notation.template if target.notation else "{}"


def _in_a_sheet(estimate: float, target: Column, dtype: pl.DataType) -> Any:
    if target.unit == "%":
        return Percentage(estimate / 100)
    if dtype == pl.Duration:
        return to_timedelta(estimate)
    return _as_text(estimate, target) if _template(target) != "{}" else estimate
