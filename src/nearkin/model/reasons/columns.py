"""The table's columns as reasons speak of them, and rows that are put together from the cells of others."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.display.pages import brief
from nearkin.encode import Features
from nearkin.runtime.arrays import Ints
from nearkin.tables import Plan


def table_columns(plan: Plan) -> dict[str, Ints]:
    """Each column's name, and the positions of the features that are read from it. A place's two columns are one."""
    places: dict[str, str] = {}
    for column in plan.columns:
        if column.longitude:
            places |= dict.fromkeys([column.name, column.longitude], f"{column.name} and {column.longitude}")
    features: dict[str, list[int]] = {}
    for at, column in enumerate(plan.columns):
        name = column.part_of or column.name
        features.setdefault(places.get(name, name), []).append(at)
    return {name: np.array(positions) for name, positions in features.items()}


def owners_of(columns: dict[str, Ints]) -> Ints:
    """For each feature, the position of its column among `table_columns`."""
    owners = np.empty(sum(map(len, columns.values())), np.intp)
    for at, features in enumerate(columns.values()):
        owners[features] = at
    return owners


def written_names(plan: Plan, features: Ints) -> list[str]:
    """The names in the table of the cells from which some features are read."""
    return list(dict.fromkeys(plan.columns[at].part_of or plan.columns[at].name for at in features))


def cell_of(cells: dict[str, Any], names: list[str]) -> Any:
    """One column's cell among a row's `cells`, or a place's two as one."""
    own = [cells[name] for name in names]
    if len(own) == 1:
        return own[0]
    return None if any(map(is_blank, own)) else ", ".join(map(brief, own))


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or cell == ""


def mixed(features: Features, rows: Ints) -> Features:
    """Rows made of the cells of others. `rows` is shaped (new row, feature), and says whose each cell is."""
    wide, projected = (
        {at: cells[rows[:, at]] for at, cells in part.items()} for part in (features.wide, features.projected)
    )
    return replace(features, values=np.take_along_axis(features.values, rows, axis=0), wide=wide, projected=projected)
