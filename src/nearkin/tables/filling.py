"""Putting answers into a table's empty cells, with every other cell left as it was."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables.files.values import Percentage, as_written
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.parsing.groups import lone_numbers
from nearkin.tables.parsing.spellings import as_text, duration_text, is_text
from nearkin.tables.parsing.tokens import Split, with_placeholder
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.identifiers import is_whole
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table, column_of

_CELLS_TO_IMITATE = 200
_SIGNS = re.compile("[-\N{MINUS SIGN}()]")
# A numeral that shows whether its column groups thousands has this many digits before any decimal mark.
_DIGITS_TO_GROUP = 4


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
        samples = list(filter(None, samples))
        mark = column.decimal or "."
        numerals = Split(samples[0]).numerals if samples else []
        letters = [letter for numeral in numerals for letter in numeral if letter in "eE"]
        decimals = (len(numeral.lower().partition("e")[0].partition(mark)[2]) for numeral in numerals)
        groups = (_group_separator(sample, mark) for sample in samples)
        return cls(
            column,
            group=next((group for group in groups if group is not None), ""),
            decimals=min(decimals, default=0),
            exponent=letters[0] if 2 * len(letters) > len(numerals) else "",
            negative=_negative_template([cell for sample in samples for cell in sample], column),
        )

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


def _group_separator(cells: list[str], mark: str) -> str | None:
    """What stands between thousands in some cells, which may be nothing; or None if they have no thousands."""
    wholes = [numeral.lower().partition("e")[0].partition(mark)[0] for numeral in Split(cells).numerals]
    grouped = [whole for whole in wholes if len(whole) > _DIGITS_TO_GROUP and not whole.isdigit()]
    if grouped:
        separator = grouped[0][-_DIGITS_TO_GROUP]
        # The tokenizer has made one space of every kind.
        spaces = re.findall(r"(?<=\d)\s(?=\d{3})", "|".join(cells))
        return spaces[0] if separator == " " and spaces else separator
    return "" if any(len(whole) >= _DIGITS_TO_GROUP for whole in wholes) else None


def _negative_template(cells: list[str], column: Column) -> str:
    """That of the first cell which is the column's usual one but for a minus sign or brackets, if there is one."""
    signed = [cell for cell in cells if _SIGNS.search(cell)]
    for cell, number in zip(signed, lone_numbers(signed, column.decimal), strict=True):
        if number < 0 and _SIGNS.sub("", with_placeholder(cell)) == _template(column):
            return with_placeholder(cell)
    return ""


def may_be_copied(plan: Plan, features: Floats, position: int) -> Flags:
    """Which training rows have a cell that may be copied to fill a gap in a column: none with words of its own.

    So a remark stays in its row. Only in a column of categories that are mostly rare may any of those be copied.
    """
    column = plan.columns[position]
    if column.written_as == "text":
        return np.zeros(len(features), bool)
    of_words = [
        at for at, each in enumerate(plan.columns) if each.categories and column.name in (each.name, each.part_of)
    ]
    if not of_words:
        return np.ones(len(features), bool)
    codes = features[:, of_words[0]]
    is_filled = ~np.isnan(codes)
    shared = np.flatnonzero(np.bincount(codes[is_filled].astype(np.intp)) > 1)
    is_shared = np.isin(codes, shared)
    are_mostly_rare = column.kind == "category" and 2 * is_shared.sum() <= is_filled.sum()
    return is_filled if are_mostly_rare else is_shared


def fill_labels(table: Table, plan: Plan, answers: pl.Series) -> Table:
    """`table`, as `read_labeled` gave it, with its label replaced in each row where `answers` is not null.

    The answers are written as the column's other cells are: in their type, or with their decimal mark and unit.
    """
    assert plan.label is not None
    cells = column_of(table.cells, plan.label)
    typed = table.sheet_cells(plan.label)
    rows = np.flatnonzero(answers.is_not_null().to_numpy())
    given = answers.alias("").gather(rows)
    mark = _decimal_mark(plan)
    if plan.target is None:
        order = np.arange(len(cells))
        order[rows] = _rows_holding(cells, given)
        filled = cells.gather(order)  # each is a copy of a cell that holds the class, whatever its type
        if typed:
            typed = [typed[row] for row in order]
    else:
        style = NumberStyle.of(replace(plan.target, decimal=mark), cells)
        filled = _with_estimates(cells, rows, given.to_list(), style)
        if typed:
            for row, estimate in zip(rows.tolist(), given, strict=True):
                typed[row] = _in_a_sheet(estimate, style, cells.dtype)
    return _with_column(table, plan.label, filled, typed, mark)


def fill_gaps(
    table: Table, name: str, rows: Ints, given: pl.Series, number: Column | None, source: pl.Series, *, is_typed: bool
) -> Table:
    """`table` with some cells of a column replaced: by estimates of a `number`, or else by cells of `source`.

    `source` is the column that was learned from. An empty column takes its style, and its type if it `is_typed`.
    """
    cells = column_of(table.cells, name)
    is_empty = (cells.fill_nan(None) if cells.dtype.is_float() else cells).null_count() == len(cells)
    if is_empty:
        if not number or (is_typed and table.separator is None):
            cells = source.clear(len(cells))
        elif cells.dtype == pl.Null:
            cells = cells.cast(pl.Float64)
    if number:
        style = NumberStyle.of(number, cells, source)
        filled = _with_estimates(cells, rows, given.to_list(), style)
        values = [_in_a_sheet(each, style, cells.dtype) for each in given]
    else:
        cells, given = _in_one_type(cells, given)
        order = np.arange(len(cells))
        order[rows] = len(cells) + np.arange(len(rows))
        filled = cells.clone().append(given).gather(order)
        values = given.to_list()
    typed = table.sheet_cells(name)
    if typed:
        for row, value in zip(rows.tolist(), values, strict=True):
            typed[row] = value
    return _with_column(table, name, filled, typed, "," if table.decimal_comma else ".")


def _in_one_type(cells: pl.Series, given: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both in the type of `cells` if that holds every given value, or else as text."""
    if cells.dtype == given.dtype:
        return cells, given
    if not is_text(cells.dtype) and not is_text(given.dtype):
        cast = given.cast(cells.dtype, strict=False)
        if not cast.has_nulls():
            return cells, cast
    return as_text(cells), as_text(given)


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
        exact = [cells.dtype, pl.Int64(), pl.Int128()]
        estimates = np.rint(estimates).tolist()
    for dtype in exact:
        with suppress(pl.exceptions.PolarsError):
            return cells.cast(dtype).clone().scatter(rows, pl.Series(estimates, dtype=pl.Float64).cast(dtype))
    # Widening a float32 would write the user's 0.1 as 0.10000000149.
    return cells.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64).clone().scatter(rows, estimates)


def _template(target: Column) -> str:
    return target.notation.slots[target.slot].template if target.notation else "{}"


def _in_a_sheet(estimate: float, style: NumberStyle, dtype: pl.DataType) -> Any:
    if style.column.unit == "%":
        return Percentage(estimate / 100)
    if dtype == pl.Duration:
        return to_timedelta(estimate)
    return style.write(estimate) if _template(style.column) != "{}" else estimate
