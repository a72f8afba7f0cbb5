"""A table with no label, in the forms that code written for labeled ones takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.data import Classes, Dataset
from nearkin.data.order import column_order, shuffled
from nearkin.encode import Features, Space
from nearkin.fitted import Options
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Table, Training, file_options, read_table, read_training
from nearkin.tables.schema.finding import CONSTANT
from nearkin.tuning.text import fit_blocks


def constant_columns(source: Training, table: Table) -> list[str]:
    """The columns of `source` that were set aside as constant, and that `table` has too."""
    found = source.plan.locate(table)
    return [name for name, why in source.plan.set_aside.items() if why == CONSTANT and name in found]


def named_columns(source: Training, reading: Mapping[str, Any]) -> set[str]:
    """The columns for which the user has chosen how they are compared."""
    options = ("use", "categories", "numbers", "text", "same")
    return {name for option in options for name in source.table.find_all(reading.get(option))}


def read_again(
    source: Training, new: Table | None, reading: Mapping[str, Any], used: list[str]
) -> tuple[Training, Table | None]:
    """Both tables, with more columns named in `use`. The user's own choice for a column stands."""
    named = named_columns(source, reading)
    if not (used := [name for name in used if name not in named]):
        return source, new
    options: Any = {**reading, "use": [*source.table.find_all(reading.get("use")), *used]}
    again = read_training(source.table, labeled=False, **options)
    # A counter or a text that was compared for want of any other column still is.
    if lost := [name for name in source.plan.own_names if name in again.plan.set_aside and name not in named]:
        return read_again(source, new, options, lost)
    if new is not None:
        new = replace(read_table(replace(new, conventions=None), again.plan, **file_options(reading)), notes=new.notes)
    return again, new


def shuffled_rows(features: Features) -> Ints:
    """In an order that depends on their cells alone."""
    return shuffled(_one_class(features))


def ordered_columns(features: Features) -> Ints:
    """Likewise."""
    return column_order(_one_class(features))


def plain_space(features: Features, scale: str, metric: str) -> tuple[Space, Features]:
    """The space in which every column counts alike, and the features with their text projected."""
    data, blocks = fit_blocks(_one_class(features), Options(plain=True))
    return Space.fit(data.features, features.category_counts(), scale, metric, blocks), data.features


def without_places(features: Features, values: Floats) -> Features:
    """With latitudes and longitudes as plain numbers, which are their `values` even where the other half is missing."""
    kinds = tuple("number" if kind in ("latitude", "longitude") else kind for kind in features.kinds)
    return replace(features, values=values, kinds=kinds, places={})


def _one_class(features: Features) -> Dataset:
    return Dataset(features, Classes(np.zeros(len(features), np.intp), 1))
