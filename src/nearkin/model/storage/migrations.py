"""Reading the older formats."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import Classes, Dataset
from nearkin.display.messages import listed
from nearkin.encode import Category, Features, Number, Space
from nearkin.fitted import Options, Settings
from nearkin.model.state import kept_columns
from nearkin.model.storage.codec import restore, store
from nearkin.model.storage.members import read_array, read_columns
from nearkin.model.storage.old_guides import upgrade_guide
from nearkin.model.storage.old_notations import take_old_notations, with_notations
from nearkin.tables import Plan

# Format 2 holds only so much of each text, so it must compare no more.
_FORMAT_2_CHARACTERS = 2000


def upgrade(header: dict[str, Any], members: dict[str, bytes]) -> None:
    """Rewrite a file's contents in the current format, in which they are then checked."""
    if header["format"] in (2, 3):
        upgrade_guide(header["settings"]["Settings"].get("guide"), members)
    if header["format"] < 3:
        _to_format_3(header, members)
    if header["format"] < 4:
        _reword(header, members)


def _to_format_3(header: dict[str, Any], members: dict[str, bytes]) -> None:
    """Put the plan, and in format 1 everything else too, in the form that the codec stores."""
    plan = header["plan"]
    if header["format"] == 1:
        _add_column_details(plan["columns"], header["types"]["cells"])
        records = _format_1_records(header, members)
        header |= {name: store(record, name, members) for name, record in records.items()}
    plan["columns"] = [_column(column) for column in plan["columns"]]
    plan["set_aside"] = [list(pair) for pair in plan["set_aside"].items()]
    for key in ("target", "time_column"):
        if plan.get(key):
            plan[key] = _column(plan[key])
    header["plan"] = {"Plan": plan}


def _reword(header: dict[str, Any], members: dict[str, bytes]) -> None:
    """Give a plan of format 3 the notations of today's reader."""
    notations = take_old_notations(header["plan"]["Plan"])
    plan = restore(Plan, header["plan"], "plan", members)
    data = restore(Dataset, header["data"], "data", members)
    _, columns = read_columns(members["cells.csv"], header["types"]["cells"])
    cells = pl.DataFrame(dict(zip(kept_columns(plan), columns, strict=True)))
    features = data.features.values.copy()
    plan, misread = with_notations(plan, notations, cells, features)
    header["plan"] = store(plan, "plan", members)
    if misread:
        header["data"] = store(replace(data, features=replace(data.features, values=features)), "data", members)
        header["notes"].append(f"Corrected numbers in {listed(misread)} that an earlier version misread. Fit afresh.")


def _column(stored: dict[str, Any]) -> dict[str, Any]:
    return {"Column": stored | ({"length": _FORMAT_2_CHARACTERS} if stored["kind"] == "text" else {})}


def _add_column_details(columns: list[dict[str, Any]], types: list[list[Any]]) -> None:
    """Format 1 did not mark durations, nor say how large a column's numbers were. It read a sheet's 105% as 1.05."""
    for column, (name, *_) in zip(columns, types, strict=False):
        column |= {"duration": name == "Duration", "fractions": column.get("fractions") or None}


def _format_1_records(header: Any, members: Mapping[str, bytes]) -> dict[str, Any]:
    """Its encoders were arrays laid end to end."""
    arrays = {name.removesuffix(".npy"): read_array(data) for name, data in members.items() if name.endswith(".npy")}
    shapes, categorical = arrays["settings/shapes"], arrays["settings/categorical"]
    tables = np.split(arrays["settings/tables"], np.cumsum(shapes.prod(axis=1))[:-1])
    knots = np.split(arrays["settings/knots"], np.cumsum(shapes[~categorical, 1] - 1)[:-1])
    numbers = zip(arrays["settings/centers"], arrays["settings/spreads"], knots, strict=False)
    encoders = tuple(
        Category(table.reshape(shape)) if is_category else Number(*next(numbers), table.reshape(shape))
        for is_category, shape, table in zip(categorical, shapes, tables, strict=True)
    )
    space, chosen = Space(encoders, arrays["settings/column_weights"]), header["settings"]
    settings = Settings(**chosen | {"space": space, "accuracy_by_k": dict(chosen["accuracy_by_k"])})
    features = Features(arrays["features"], tuple(column["kind"] for column in header["plan"]["columns"]))
    data = Dataset(features, Classes(arrays["codes"], int(arrays["codes"].max()) + 1))
    return {"options": Options(**header["given"]), "data": data, "settings": settings}
