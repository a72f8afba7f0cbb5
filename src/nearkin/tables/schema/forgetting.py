"""What a plan must forget when rows are removed: any word or category that only those rows had."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.parsing.tokens import Split, tokenize
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import column_of


def without_removed_text(plan: Plan, cells: pl.DataFrame, features: Floats) -> Plan:
    """A plan with no text that the remaining rows lack, given their compared `cells` and their `features`."""
    columns: list[Column] = []
    for column, companions in plan.with_companions:
        own = features[:, len(columns) : len(columns) + 1 + len(companions)].T
        column, *companions = map(_with_used_categories, (column, *companions), own)
        column = _with_used_words(column, cells)
        if column.words:
            column = replace(column, words=tuple(word for word in column.words if word in companions[-1].codes))
        columns += [column, *(_with_unit_of(column, companion) for companion in companions)]
    time = plan.time_column
    if time:
        time = replace(_with_used_words(time, cells), words=())
    return replace(plan, columns=tuple(columns), time_column=time)


def _with_used_categories(column: Column, codes: Floats) -> Column:
    """The code of a category that goes stays taken, by a name with a space, which matches no cell."""
    if not column.categories:
        return column
    is_used = np.isin(np.arange(len(column.categories)), codes)
    names = (name if is_used[code] else f"removed {code}" for code, name in enumerate(column.categories))
    return replace(column, categories=tuple(names))


def _with_used_words(column: Column, cells: pl.DataFrame) -> Column:
    if column.notation is None or not column.notation.has_words() or column.name not in cells.columns:
        return column
    patterns = Split(Spellings(column_of(cells, column.name)).written).patterns
    notation = column.notation.keeping({token.text for pattern in patterns for token in tokenize(pattern)})
    return replace(column, notation=notation, unit=column.unit and notation.slots[column.slot].unit)


def _with_unit_of(column: Column, companion: Column) -> Column:
    if column.notation is None or not companion.unit:
        return companion
    return replace(companion, unit=column.notation.slots[companion.slot].unit)
