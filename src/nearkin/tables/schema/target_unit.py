"""A number to estimate needs one unit. Unlike a compared column, it cannot have its units told apart beside it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from nearkin.display.messages import counted, quoted
from nearkin.tables.parsing.cells import Cells
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.units import is_currency, same_currency

# Rows in another unit are set aside up to this share, and beyond it the table is refused.
_SHARE_SET_ASIDE = 0.02
# Extra words, as in "$500 negotiable", are remarks if the median of their rows is within this factor of the others'.
_SAME_SIZE = 3
# Different words after one currency, as in "£900 pcm" and "£900 per month", are if the medians are within this one.
_SAME_PRICE = 1.5


def one_unit(cells: Cells, notation: Notation) -> Notation:
    """The notation with only those units that are the usual one, give or take a remark."""
    if len(notation.units) < 2:
        return notation
    reading = cells.numbers(notation)
    assert reading.units is not None
    sizes = {unit: np.abs(reading.values[reading.units == code]) for code, unit in enumerate(notation.units)}
    usual, *others = notation.units
    kept, refused = [usual], Counter[str]()
    for unit in others:
        low, high = sorted(np.median(sizes[each]) for each in (usual, unit))
        words = {word for each in (*kept, unit) for word in each.split()} - {"k"}  # a thousand, before it is a kyat
        currencies = set(map(same_currency, filter(is_currency, words)))
        ours, theirs = ({word for word in each.split() if word[0] != "("} for each in (usual, unit))
        is_money = any(map(is_currency, ours & theirs))
        if len(currencies) < 2 and high <= low * (
            _SAME_SIZE if ours <= theirs or theirs <= ours else _SAME_PRICE * is_money
        ):
            kept.append(unit)
        else:
            refused[unit] = len(sizes[unit])
    if refused.total() > _SHARE_SET_ASIDE * len(reading.values):
        units = (
            f"{quoted(unit) if unit else 'none'} in {counted(len(sizes[unit]), 'row')}" for unit in (usual, *refused)
        )
        raise ValueError(
            f"{cells.table.name}: the target {quoted(cells.name)} has units that do not convert: {', '.join(units)}. "
            "Write it in one unit."
        )
    return replace(notation, units=tuple(kept))
