"""The column plans of formats 1 to 3, as plans of today's reader that read a table as those did.

Such a plan kept one number of each cell, and named its units in a way of its own. The model's training cells are
stored too, and they show what the old names stood for. All that the old plan decided is kept: that the first number
counts, what converts and by how much, and which rows share a unit.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables import Column, Plan, Table
from nearkin.tables.parsing.cells import Cells, Reading
from nearkin.tables.parsing.conversion import Conversion, Sample, learn_conversions
from nearkin.tables.parsing.grammar import Construct, parse
from nearkin.tables.parsing.inference import learn_notation, unused_constructs
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.slot import Slot
from nearkin.tables.parsing.spellings import is_text
from nearkin.tables.parsing.tokens import NUMERAL, words_in
from nearkin.tables.parsing.units import MAGNITUDE, currency_code, key_of
from nearkin.tables.schema.quantities import SHORT_SCALE

# In an old unit, this stood for a second number that was not read.
_ANY_NUMBER = "*"
# The old template of a column in which brackets are no minus sign.
_IN_BRACKETS = "({})"
# Numbers that are this close differ only in how a factor was rounded.
_SAME_NUMBER = 1e-5

OldNotation = dict[str, Any]
"""Its `base` unit, the `factors` that convert to that, its `units` with the usual one first, `template` and `size`."""


def take_old_notations(plan: dict[str, Any]) -> dict[str, OldNotation]:
    """Remove the notations from a stored plan, and give each by its column's name. Formats 1 and 2 had only a unit."""
    notations = {}
    for stored in filter(None, (plan.get("target"), plan.get("time_column"), *plan["columns"])):
        column = stored["Column"]
        old = (column.pop("notation", None) or {}).get("Notation") or {}
        if column["kind"] in ("number", "latitude", "longitude") and not column.get("duration"):
            unit = column.get("unit", "")
            defaults = {"base": unit, "factors": [], "units": [], "template": "{}", "size": 0}
            notations[column["name"]] = defaults | old
    return notations


def with_notations(
    plan: Plan, notations: dict[str, OldNotation], cells: pl.DataFrame, features: Floats
) -> tuple[Plan, list[str]]:
    """The plan with today's notations, and the columns in which a training cell had been misread.

    `cells` and `features` are the training rows'. The features of a misread cell are corrected in place, so that it
    stays equal to a later cell like it.
    """
    table = Table(cells, np.arange(len(cells)))
    columns: list[Column] = []
    misread = []
    for column, companions in plan.with_companions:
        old = notations.get(column.name)
        own = features[:, len(columns) : len(columns) + 1 + len(companions)]
        if old:
            column = _from_old_words(column, old)
        if is_text(cells[column.name].dtype) and (companions or (old and _has_words(old))):
            written = Cells.of(table, column.name, column.convention)
            if old:
                column = _from_cells(column, written, own[:, 0])
            reading = written.numbers(column.notation) if column.notation else written.dates()
            companions = [_renamed(each, column, reading, own[:, 1]) for each in companions]
            if old and (wrong := _misread_rows(own[:, 0], reading, column, table)).any():
                own[wrong] = np.column_stack([each.part_in(reading) for each in (column, *companions)])[wrong]
                misread.append(column.name)
        columns += [column, *companions]
    target, time = (
        _from_old_words(each, notations[each.name]) if each and each.name in notations else each
        for each in (plan.target, plan.time_column)
    )
    return replace(plan, columns=tuple(columns), target=target, time_column=time), misread


def _has_words(old: OldNotation) -> bool:
    return bool(old["base"] or old["factors"] or any(old["units"]) or old["template"] != "{}")


def _from_old_words(column: Column, old: OldNotation) -> Column:
    """A column with the notation that the old one's words imply. Only the target has nothing else to go by."""
    if not _has_words(old):
        return replace(column, notation=Notation((Slot(size=old["size"]),)))
    units = [_without_remarks(unit) for unit in old["units"] or [old["base"]]]
    currencies = [next(filter(None, map(currency_code, unit)), "") for unit in units]
    words = [NUMERAL if word == _ANY_NUMBER else word for unit in units for word in unit if not currency_code(word)]
    conversions = _conversions(old)
    base = [each.unit for each in conversions if each.unit] or _base_words(old)[:1]
    slot = Slot(
        conversions=conversions,
        words=tuple(dict.fromkeys(words)),
        currencies=tuple(dict.fromkeys([currencies[0], *filter(None, currencies)])),
        unit=" ".join(dict.fromkeys(base)),
        size=old["size"],
        template=_template(old["template"], units[0]),
        has_ranges=True,  # which keeps their ends out of the wording
    )
    is_unused = {
        Construct.NEGATIVE_BRACKETS: old["template"] == _IN_BRACKETS,
        Construct.FRACTION: ("/", NUMERAL) in pairwise(words),
    }
    unused = tuple(str(construct) for construct in is_unused if is_unused[construct])
    is_one_amount = len(units) == 1 and NUMERAL not in words
    return replace(column, unit=slot.unit, notation=Notation((slot,), unused, is_one_amount=is_one_amount))


def _base_words(old: OldNotation) -> tuple[str, ...]:
    return tuple(word for word in _without_remarks(old["base"]) if not currency_code(word) and word != NUMERAL)


def _without_remarks(text: str) -> tuple[str, ...]:
    return tuple(word for word in words_in(text.partition("(")[0]) if word != ".")


def _conversions(old: OldNotation) -> tuple[Conversion, ...]:
    """Those of the old base and of the words that converted to it, with the factors that they had."""
    base = _base_words(old)
    factors = {key_of(words_in(word)): factor for word, factor in old["factors"]}
    if not factors:
        return learn_conversions([Sample(base, np.ones(1))])
    if not base:
        return (Conversion(MAGNITUDE, "", 1.0, factors),)
    factors = {key_of(base): 1.0} | factors
    # One amount in each of the units shows their dimension and their language.
    learned = learn_conversions([Sample(words_in(word), np.array([1 / factor])) for word, factor in factors.items()])
    for conversion in learned:
        if own := conversion.factors.get(key_of(base)):
            return (replace(conversion, unit=key_of(base), size=conversion.size * own, factors=factors, is_usual=True),)
    return (Conversion("share", key_of(base), 1.0, factors),)  # of a language that is no longer read


def _template(old: str, usual: tuple[str, ...]) -> str:
    """An old template was any one cell of the usual unit, so whatever else that cell said is cut off."""
    before, _, after = old.partition("{}")
    after = after if old == _IN_BRACKETS else after.partition("(")[0].rstrip()
    own = {word.removesuffix("s") for word in words_in(f"{before} {after}") if word.isalpha() or word == NUMERAL}
    is_bare = own <= {word.removesuffix("s") for word in usual} - {NUMERAL} and _ANY_NUMBER not in after
    return f"{before}{{}}{after}" if is_bare else "{}"


def _from_cells(column: Column, cells: Cells, values: Floats) -> Column:
    """With what only the training cells show: the constructs, and the words after the numbers that were read."""
    assert column.notation is not None
    read = [group for group in cells.groups if parse(group.pattern) and not np.isnan(values[group.rows]).all()]
    if not read:
        return column
    with np.errstate(all="ignore"):
        unused = set(unused_constructs(read)) - {Construct.NEGATIVE_BRACKETS}
    unused |= set(column.notation.unused) & {Construct.NEGATIVE_BRACKETS}
    [slot] = column.notation.slots
    notation = replace(column.notation, unused=tuple(sorted(map(str, unused))))
    cells_amounts = [notation.amounts(group.pattern) for group in read]
    firsts = [amounts[0].last for amounts in cells_amounts]
    # A sum such as 2 hrs and 20 mins may have been taken for its first number.
    if any(len(first.parts) > 1 and not slot.convert(first).dimensions for first in firsts):
        learned = learn_notation(read, column.name)
        slot = replace(slot, conversions=learned.slots[0].conversions) if learned else slot
    words = [*slot.words, *(word for first in firsts for word in slot.convert(first).unit_words())]
    if any(len(amounts) > 1 for amounts in cells_amounts):
        words.append(NUMERAL)
    slot = replace(slot, words=tuple(dict.fromkeys(words)))
    # An estimate makes no cell of a short list such as 2WD and 4WD.
    is_a_list = not slot.conversions and bool(slot.unit) and len(np.unique(values)) <= SHORT_SCALE
    is_one_amount = notation.is_one_amount and not is_a_list
    return replace(column, notation=replace(notation, slots=(slot,), is_one_amount=is_one_amount))


def _misread_rows(values: Floats, reading: Reading, column: Column, table: Table) -> Flags:
    """Those whose number is not today's. One that `update` added may have come with another decimal mark."""
    assert column.notation is not None
    differs = ~np.isnan(values + reading.values)
    for mark in (column.decimal, ".", ","):
        if differs.any():
            today = reading if mark == column.decimal else Cells.of(table, column.name, mark).numbers(column.notation)
            differs &= ~np.isclose(values, today.values, _SAME_NUMBER, 0)
    return differs


def _renamed(companion: Column, column: Column, reading: Reading, codes: Floats) -> Column:
    """A companion with each old unit named by the commonest wording of its rows that no earlier unit has."""
    names, wordings = list(companion.categories), reading.wording_of_rows()
    for code in range(len(names) - len(column.words)):
        counts = np.bincount(wordings[(codes == code) & (wordings >= 0)], minlength=len(reading.wordings))
        ranked = sorted(zip((-counts).tolist(), reading.wordings, strict=True))
        free = [wording for count, wording in ranked if count and wording not in names[:code]]
        if free:
            names[code] = free[0]
        else:
            names[code] = "#" if code == 0 else f"removed {code}"
    return replace(companion, categories=tuple(names))
