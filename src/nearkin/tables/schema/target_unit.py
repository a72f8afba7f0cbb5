"""A number to estimate needs one unit. Unlike a compared column, it cannot have its units told apart beside it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from nearkin.display.messages import counted, quoted
from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.cells import Cells
from nearkin.tables.parsing.grammar import Construct, measures_of
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.slot import Slot
from nearkin.tables.parsing.units import MAGNITUDE, PER, Words, currency_symbol

# Rows in another unit are set aside up to this share, and beyond it the table is refused.
_SHARE_SET_ASIDE = 0.02
# Extra words, as in "$500 negotiable", are remarks if the median of their rows is within this factor of the others'.
_SAME_SIZE = 3
# Different words after one currency, as in "£900 net" and "£900 fixed", are if the medians are within this one.
_SAME_PRICE = 1.5


def in_one_unit(cells: Cells, notation: Notation) -> Notation:
    """A target's notation, which reads only the usual unit, give or take a remark. Brackets are always a minus sign."""
    notation = replace(notation, unused=tuple(each for each in notation.unused if each != Construct.NEGATIVE_BRACKETS))
    sizes = _sizes_by_unit(cells, notation)
    slot = notation.slots[0]
    if len(sizes) < 2:
        return notation
    usual, *others = sizes
    of_another_kind = _of_another_kind(cells, notation, usual)
    refused = [unit for unit in others if unit in of_another_kind or not _is_the_same(slot, usual, unit, sizes)]
    if sum(len(sizes[unit]) for unit in refused) > _SHARE_SET_ASIDE * len(cells.quick):
        units = (f"{_described(slot, unit)} in {counted(len(sizes[unit]), 'row')}" for unit in (usual, *refused))
        raise ValueError(
            f"{cells.table.name}: the target {quoted(cells.name)} has units that do not convert: {', '.join(units)}. "
            "Write it in one unit."
        )
    return _keeping(notation, [unit for unit in sizes if unit not in refused], refused)


def in_usual_unit(cells: Cells, notation: Notation) -> Notation:
    """A notation that reads only the commonest of the units that do not convert."""
    units = list(_sizes_by_unit(cells, notation))
    return _keeping(notation, units[:1], units[1:]) if len(units) > 1 else notation


def _sizes_by_unit(cells: Cells, notation: Notation) -> dict[Words, Floats]:
    """The sizes of a column's first numbers in each unit, commonest first. The usual unit may have no words."""
    if cells.are_plain_numbers:
        return {}
    sizes = np.abs(cells.numbers(notation).values)
    parts: dict[Words, list[Floats]] = {}
    for group in cells.groups:
        amounts = notation.amounts(group.pattern)
        for at, place in notation.accepted(amounts).items():
            if place == 0:
                parts.setdefault(notation.slots[0].other_unit(amounts[at].last), []).append(sizes[group.rows])
    joined = {unit: np.concatenate(own) for unit, own in parts.items()}
    return dict(sorted(joined.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _of_another_kind(cells: Cells, notation: Notation, usual: Words) -> set[Words]:
    """The measures if the `usual` unit is money, and the reverse. The % of 10% is no remark on $10."""
    money: set[Words] = set()
    measures: set[Words] = set()
    for group in cells.groups:
        amounts = notation.amounts(group.pattern)
        for quantity in (amounts[at].last for at, place in notation.accepted(amounts).items() if place == 0):
            unit = notation.slots[0].other_unit(quantity)
            if quantity.currency:
                money.add(unit)
            elif measures_of(quantity.words):
                measures.add(unit)
    if usual in money:
        return measures - money
    return money if usual in measures else set()


def _is_the_same(slot: Slot, usual: Words, unit: Words, sizes: dict[Words, Floats]) -> bool:
    """Whether a unit is the usual one with a remark, or left out."""
    currencies = {slot.currencies[0], *(word for word in (*usual, *unit) if word in slot.currencies)} - {""}
    has_measure = any(each.is_usual and each.dimension != MAGNITUDE for each in slot.conversions)
    is_a_measure = bool(measures_of(unit)) or any(word in PER for word in unit)
    if not unit:
        return True
    if len(currencies) > 1 or (has_measure and (is_a_measure or not currencies)):
        return False
    low, high = sorted(float(np.median(np.nan_to_num(sizes[each]))) for each in (usual, unit))
    if set(usual) <= set(unit) or set(unit) <= set(usual):
        return high <= _SAME_SIZE * low
    return bool(currencies) and high <= _SAME_PRICE * low


def _keeping(notation: Notation, kept: Collection[Words], refused: Collection[Words]) -> Notation:
    lost = {word for unit in refused for word in unit} - {word for unit in kept for word in unit}
    [slot, *others] = notation.slots
    slot = replace(
        slot,
        conversions=tuple(each for each in slot.conversions if each.is_usual or each.unit not in lost),
        words=tuple(word for word in slot.words if word not in lost),
        currencies=(slot.currencies[0], *(each for each in slot.currencies[1:] if each not in lost)),
    )
    return replace(notation, slots=(slot, *others))


def _described(slot: Slot, unit: Words) -> str:
    words = unit or [word for word in (slot.currencies[0], slot.unit) if word]
    if not words:
        return "none"
    return quoted(" ".join(currency_symbol(word) if word in slot.currencies else word for word in words))
