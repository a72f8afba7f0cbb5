"""Putting answers into a table's empty cells, with every other cell left as it was."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Ints
from nearkin.tables.files.values import Percentage, as_written
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.parsing.numbers import split_number, with_placeholder
from nearkin.tables.parsing.spellings import as_text, duration_text, is_text, plain
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.identifiers import is_whole
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table, column_of

_CELLS_TO_IMITATE = 200
_SIGNS = re.compile("[-\N{MINUS SIGN}()]")


@dataclass(frozen=True)
class NumberStyle:
    """How a column of text writes its numbers. To follow it never changes a value."""

    column: Column
    group: str = ""
    """What stands between thousands, if anything."""
    decimals: int = 0
    """The fewest that a cell has. A number with fewer is padded with zeros."""
    exponent: str = ""
    """The letter, if most cells are in scientific notation."""
    negative: str = ""
    """The template of a negative number, such as -${} or ({}), if a cell shows it."""

    @classmethod
    def of(cls, column: Column, *examples: pl.Series) -> Self:
        """That of the first cells of the first of `examples` that shows it."""
        texts = [as_text(cells) for cells in examples if is_text(cells.dtype)]
        samples = [cells.filter(cells.str.contains("[0-9]")).head(_CELLS_TO_IMITATE).to_list() for cells in texts]
        mark, other = ",." if column.decimal == "," else ".,"
        grouped = rf"\d([{other} '\xa0])\d{{3}}(?!\d)"
        group, negative = "", ""
        for sample in filter(None, samples):
            if any(re.search(rf"{grouped}|(?<![\d{mark}])\d{{4}}", cell) for cell in sample):
                group = next((found[1] for cell in sample if (found := re.search(grouped, cell))), "")
                break
        for cell in (cell for sample in samples for cell in sample if _SIGNS.search(cell)):
            form = split_number(plain(cell).casefold())[1]
            if form and form.sign < 0 and _SIGNS.sub("", with_placeholder(cell)) == _template(column):
                negative = negative or with_placeholder(cell)
        sample = next(filter(None, samples), [])
        decimals = (len(found[1]) if (found := re.search(rf"[{mark}](\d+)", cell)) else 0 for cell in sample)
        letters = [found[1] for cell in sample if (found := re.search(r"\d([eE])[+-]?\d", cell))]
        exponent = letters[0] if 2 * len(letters) > len(sample) else ""
        return cls(column, group, min(decimals, default=0), exponent, negative)

    def write(self, estimate: float) -> str:
        if self.column.duration:
            return duration_text(to_timedelta(estimate))
        template = _template(self.column)
        if estimate < 0 and self.negative:
            template, estimate = self.negative, -estimate
        shortest = np.format_float_scientific if self.exponent else np.format_float_positional
        digits, _, power = shortest(estimate, trim="-").partition("e")
        whole, _, fraction = digits.partition(".")
        if len(fraction) > self.decimals and as_written(estimate) == f"{digits}0":
            fraction += "0"  # or it could be read as thousands
        fraction = fraction.ljust(self.decimals, "0")
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", self.group, whole)
        point = (self.column.decimal or ".") if fraction else ""
        return template.replace("{}", whole + point + fraction + self.exponent + power, 1)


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
        style = NumberStyle.of(replace(plan.target, decimal=mark), cells)
        filled = _with_estimates(cells, rows, given.to_list(), style)
        for row, estimate in zip(rows.tolist(), given, strict=True) if typed else ():
            typed[row] = _in_a_sheet(estimate, style, cells.dtype)  # type: ignore[index]
    return _with_column(table, plan.label, filled, typed, mark)


def fill_gaps(
    table: Table, name: str, rows: Ints, given: pl.Series, number: Column | None, source: pl.Series, *, is_typed: bool
) -> Table:
    """`table` with some cells of a column replaced: by estimates of a `number`, or else by cells of `source`.

    That is the column that was learned from. One with no value takes its style, and its type if it `is_typed`.
    """
    cells, typed = column_of(table.cells, name), table.sheet_cells(name)
    if (cells.fill_nan(None) if cells.dtype.is_float() else cells).null_count() == len(cells):
        if not number or (is_typed and table.separator is None):
            cells = source.clear(len(cells))
        elif cells.dtype == pl.Null:
            cells = cells.cast(pl.Float64)
    if number:
        style = NumberStyle.of(number, cells, source)
        filled = _with_estimates(cells, rows, given.to_list(), style)
        values = [_in_a_sheet(each, style, cells.dtype) for each in given]
    else:
        if cells.dtype != given.dtype:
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


def _with_estimates(cells: pl.Series, rows: Ints, estimates: list[float], style: NumberStyle) -> pl.Series:
    if is_text(cells.dtype):
        return as_text(cells).clone().scatter(rows, list(map(style.write, estimates)))
    if cells.dtype == pl.Duration:
        return cells.clone().scatter(rows, pl.Series(map(to_timedelta, estimates), dtype=cells.dtype))
    exact: list[pl.DataType] = []  # the types to try, narrowest first
    if isinstance(cells.dtype, pl.Decimal):
        exact = [cells.dtype, pl.Decimal(scale=cells.dtype.scale)]
    # Whole numbers become floats only for an estimate with a fraction, and only if floats hold them all.
    if cells.dtype.is_integer() and (is_whole(np.array(estimates)) or (cells.cast(pl.Float64).abs() >= 2**53).any()):
        exact, estimates = [cells.dtype, pl.Int64(), pl.Int128()], np.rint(estimates).tolist()
    for dtype in exact:
        with suppress(pl.exceptions.PolarsError):
            return cells.cast(dtype).clone().scatter(rows, pl.Series(estimates, dtype=pl.Float64).cast(dtype))
    # Widening a float32 would write the user's 0.1 as 0.10000000149.
    return cells.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64).clone().scatter(rows, estimates)


def _template(target: Column) -> str:
    return target.notation.template if target.notation else "{}"


def _in_a_sheet(estimate: float, style: NumberStyle, dtype: pl.DataType) -> Any:
    if style.column.unit == "%":
        return Percentage(estimate / 100)
    if dtype == pl.Duration:
        return to_timedelta(estimate)
    return style.write(estimate) if _template(style.column) != "{}" else estimate
