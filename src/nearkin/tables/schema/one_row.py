"""A short cut for one row, as a program sends it. It makes no table, and declines any cell that needs more care."""

from collections.abc import Mapping, Sequence
from math import isfinite, nan
from typing import Any

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.cells import PLAIN, Reading
from nearkin.tables.parsing.groups import Group
from nearkin.tables.parsing.spellings import category_key, plain
from nearkin.tables.parsing.tokens import NUMERAL, TWO_READINGS, Split
from nearkin.tables.schema.column import Column

_PLAIN_NUMBERS = {float, int, np.float64, np.int64}
# For a reading of one row: its position, and a flag that is not set.
_ONLY_ROW, _NOT_ONE = np.zeros(1, np.intp), np.zeros(1, bool)


def plain_features(row: Mapping[Any, Any], columns: Sequence[tuple[Column, Sequence[Column]]]) -> Floats | None:
    """The features of a row of numbers, known categories and None, given each column with its companions; or None."""
    features: list[float] = []
    try:
        for column, companions in columns:
            cell = row.get(column.name, ())
            if type(cell) in _PLAIN_NUMBERS and column.keeps_plain_numbers and not companions and isfinite(cell):
                features.append(cell)
            elif (own := _features(cell, column, companions)) is not None:
                features += own
            else:
                return None
        return np.array([features], float)
    except OverflowError:
        return None


def _features(cell: Any, column: Column, companions: Sequence[Column]) -> list[float] | None:
    if column.kind not in ("number", "category") or column.duration:
        return None
    if cell is None:
        return [nan] * (1 + len(companions))
    if column.kind == "number":
        has_other_scale = (column.unit == "%") != (type(cell) is str and "%" in cell)
        is_a_word = type(cell) is str and category_key(plain(cell).casefold()) in column.words
        reading = None if has_other_scale or is_a_word else _reading(cell, column)
        if reading is None or not reading.is_read[0]:
            return None
        return [each.part_in(reading)[0] for each in (column, *companions)]
    if type(cell) is not str:
        return None
    code = column.codes.get(category_key(plain(cell).casefold()) or "")
    if code is None:
        return None
    if not companions:
        return [code]
    reading = _reading(cell, column)
    return None if reading is None else [code, *(each.part_in(reading)[0] for each in companions)]


def _reading(cell: Any, column: Column) -> Reading | None:
    """The numbers in a cell, unless the rest of its row or its table could bear on its decimal mark."""
    if type(cell) in _PLAIN_NUMBERS:
        group = Group(NUMERAL, _ONLY_ROW, np.array([[cell]], float))
    elif type(cell) is str:
        split = Split([cell])
        is_in_doubt = any(split.matching(numerals).any() for numerals in TWO_READINGS.values())
        if not split.fits(column.decimal or ".").all() or (is_in_doubt and column.decimal != "."):
            return None
        group = Group(split.patterns[0], _ONLY_ROW, split.values(column.decimal)[None], split, _ONLY_ROW)
    else:
        return None
    read = (column.notation or PLAIN).for_column(column.name).read([group], 1)
    if np.isinf(group.numerals).any() or np.isinf(read.values).any():
        return None
    return Reading(read.values, _NOT_ONE, _NOT_ONE, read.widths, read.wordings, read.wording_codes)
