"""A plan as plain data, for a model file."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, get_args

import polars as pl

from nearkin.tables.parsing.conventions import CHOICES
from nearkin.tables.schema.column import Column, Kind
from nearkin.tables.schema.plan import Plan

_DECIMAL_MARKS = (None, *CHOICES["number"])
_FORMAT_2_CHARACTERS = 2000


def plan_to_json(plan: Plan) -> dict[str, Any]:
    # The long lists are kept from `asdict`, which would copy each item.
    columns = [{**asdict(replace(c, categories=())), "categories": list(c.categories)} for c in plan.columns]
    return {**asdict(replace(plan, columns=(), header=())), "columns": columns, "header": list(plan.header)}


def plan_from_json(data: Any) -> Plan:
    """The plan that `plan_to_json` described. Anything else is a ValueError."""
    try:
        columns = tuple(map(_column_from_json, data["columns"]))
        others = {key: _column_from_json(data[key]) for key in ("target", "time_column") if data.get(key)}
        plan = Plan(**{**data, "columns": columns, "header": tuple(data["header"]), **others})
        sound = _is_sound(plan)
    except (TypeError, KeyError, AttributeError):
        sound = False
    if not sound:
        raise ValueError("the column plan is damaged")
    return plan


def with_durations(plan: Plan, cells: pl.DataFrame) -> Plan:
    """The plan of a format 1 model, which does not say which of its training `cells` were durations."""
    durations = {name for name, dtype in cells.schema.items() if dtype == pl.Duration}
    return replace(plan, columns=tuple(replace(column, duration=column.name in durations) for column in plan.columns))


def with_cut_texts(plan: Plan) -> Plan:
    """The plan of a format 2 model, which holds only the start of each text, and so must compare no more."""
    columns = (replace(each, length=_FORMAT_2_CHARACTERS) if each.kind == "text" else each for each in plan.columns)
    return replace(plan, columns=tuple(columns))


def _column_from_json(item: dict[str, Any]) -> Column:
    column = Column(**{**item, "categories": tuple(item["categories"])})
    # Format 1 read a workbook's 105% as 1.05, and did not record how large a column's numbers were.
    return column if "decimal" in item else replace(column, fractions=column.fractions or None)


def _is_sound(plan: Plan) -> bool:
    target, time = plan.target, plan.time_column
    longitudes = [column.longitude for column in plan.columns if column.kind == "latitude"]
    return (
        bool(plan.columns)
        and all(_is_sound_column(column) for column in (*plan.columns, target, time) if column)
        and _are_names(plan.header)
        and _are_names(plan.names)
        and {*plan.names, plan.label, plan.id, plan.group, plan.time} <= {*plan.header, None}
        and all(isinstance(text, str) for pair in plan.set_aside.items() for text in pair)
        and sorted(longitudes, key=str) == sorted(column.name for column in plan.columns if column.kind == "longitude")
        and (target is None or (target.name == plan.label and target.kind == "number"))
        and (plan.time is None if time is None else time.name == plan.time and time.kind in ("number", "date"))
        and isinstance(plan.named, bool)
        and plan.decimal in _DECIMAL_MARKS
    )


def _is_sound_column(column: Column) -> bool:
    return (
        column.kind in get_args(Kind)
        and column.decimal in _DECIMAL_MARKS
        and isinstance(column.unit, str)
        and all(isinstance(flag, bool | None) for flag in (column.fractions, column.day_first))
        and all(isinstance(flag, bool) for flag in (column.duration, column.forced))
        and _are_names(column.categories)
        and bool(column.categories) == (column.kind == "category")
        and type(column.length) is int
        and (column.length > 0 if column.kind == "embedding" else column.length == 0 or column.kind == "text")
        and (column.longitude is None or column.kind == "latitude")
    )


def _are_names(items: Sequence[Any]) -> bool:
    return all(isinstance(item, str) for item in items) and len(set(items)) == len(items)
