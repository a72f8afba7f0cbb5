"""Learning a column's notation from its training cells. No step depends on the order of the rows.

The steps are: which constructs of the grammar the column uses; which numbers its cells hold, less any `codes`; what
the words of each mean, by `conversion`; and, in `templates`, how to write one back.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables.limits import MAX_NUMBER
from nearkin.tables.parsing.codes import are_codes, are_digit_groups, are_names
from nearkin.tables.parsing.conversion import Sample, learn_conversions
from nearkin.tables.parsing.grammar import Amount, Construct, dimensions_of, measures_of, parse
from nearkin.tables.parsing.groups import Group
from nearkin.tables.parsing.members import Member, recurring_words, rows_having, rows_of, usual_word
from nearkin.tables.parsing.notation import Notation, anchors
from nearkin.tables.parsing.slot import Slot, unit_in
from nearkin.tables.parsing.templates import is_one_amount, template_of
from nearkin.tables.parsing.tokens import NUMERAL, tokenize
from nearkin.tables.parsing.units import MAGNITUDE, Words

# A construct is not what a column means if it fails in more than this share of the cells that seem to have it.
_MOST_FAILURES = 0.1
# Where only the upper end of a range has a magnitude, as in 900-1.2k, the first numeral is over this many times the
# second. In 50-34T it is not.
_LEAST_FALL_TO_A_MAGNITUDE = 10
# A number gets a slot if this share of the rows with numbers have it, and in text this share of all the rows.
_SHARE_FOR_A_SLOT, _SHARE_IN_TEXT = 0.05, 0.3
_MOST_SLOTS = 8
# Widths are compared if this share of a slot's amounts are ranges.
_SHARE_OF_RANGES = 0.2
# Slots are looked for in this many of the commonest patterns.
_PATTERNS_FOR_SLOTS = 100


def learn_notation(
    groups: Sequence[Group], name: str, *, in_text: bool = False, with_names: bool = False
) -> Notation | None:
    """The notation of a column called `name`, or None if its cells hold no numbers. The largest group comes first.

    `with_names`, the whole number of a name such as `Level 3` is one too.
    """
    rows = sum(map(len, groups))
    groups = [group for group in groups if parse(group.pattern)]
    if not groups or are_digit_groups(groups[0]):
        return None
    with np.errstate(all="ignore"):
        notation = _with_slots(Notation((), unused_constructs(groups), in_text), groups[:_PATTERNS_FOR_SLOTS])
        notation = _with_measured_slots(notation, groups, rows, with_names=with_names)
        if not notation.slots:
            return None
        members = _members(notation, groups)
        named_unit = unit_in(name) if len(members) == 1 else ()
        slots = tuple(_with_meanings(*pair, named_unit) for pair in zip(notation.slots, members, strict=True))
    takes_any_number = len(slots) == 1 and not in_text and is_one_amount(slots[0], members[0])
    return replace(notation, slots=slots, is_one_amount=takes_any_number)


def size_of(values: Floats) -> float:
    """The power of ten above some numbers, which says little of any one of them."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    return float(10.0 ** np.ceil(np.log10(largest.clip(1, MAX_NUMBER))))


def unused_constructs(groups: Sequence[Group]) -> tuple[str, ...]:
    """Those that the column's values show it not to use, as 4-2 shows of ranges. Each rests on those before it."""
    unused: list[Construct] = []
    # Brackets mean a negative amount in accounts. If every cell has them, as in a column of years, they are
    # punctuation, unless the cells are money.
    if all("(" in group.pattern and not parse(group.pattern)[0].last.currency for group in groups):
        unused.append(Construct.NEGATIVE_BRACKETS)
    # Beside 1998-2004, 2015- is a range that has not ended.
    if any(len(amount.ends) > 1 for group in groups for amount in parse(group.pattern)):
        unused.append(Construct.TRAILING_MINUS)
    for construct in (Construct.FRACTION, Construct.SUM, Construct.RANGE):
        failures = [
            _failures(amount, group.numerals, construct)
            for group in groups
            for amount in parse(group.pattern, tuple(unused))
            if construct in amount.constructs
        ]
        if failures and np.concatenate(failures).mean() > _MOST_FAILURES:
            unused.append(construct)
    return tuple(map(str, unused))


def _failures(amount: Amount, numerals: Floats, construct: Construct) -> Flags:
    """Whether a construct fails in each row. A range whose ends may differ in their units is taken on trust."""
    ends = [end.values(numerals) for end in amount.ends]
    if construct != Construct.RANGE:
        return np.asarray(np.isnan(ends).any(axis=0))
    low_words, high_words = (end.words for end in amount.ends)
    low, high = ends
    has_own_unit = low_words != high_words[: len(low_words)]
    if has_own_unit:
        return np.zeros(len(low), bool)
    falls = low > high
    if not low_words and MAGNITUDE in dimensions_of(high_words):
        return falls & (low <= _LEAST_FALL_TO_A_MAGNITUDE * high)
    return falls


def _with_slots(notation: Notation, groups: Sequence[Group]) -> Notation:
    """With a slot for each amount of the commonest pattern, and one more wherever an amount of another suits none."""
    words = rows_having((group, {token.text for token in tokenize(group.pattern)}) for group in groups)
    recurring = set(recurring_words(words, sum(map(len, groups))))
    for group in groups:
        amounts = notation.amounts(group.pattern)
        places = notation.places(amounts)
        for at, amount in enumerate(amounts):
            has_unit = bool(amount.last.currency or measures_of(amount.last.words))
            if at not in places and (has_unit or not notation.in_text):
                slot = Slot(*anchors(amount)).keeping(recurring)
                notation = replace(notation, slots=(*notation.slots, slot))
    return notation


def _with_measured_slots(notation: Notation, groups: Sequence[Group], rows: int, *, with_names: bool) -> Notation:
    """With only the slots that many of the column's `rows` have a number for, and whose numbers measure something."""
    with_amounts = sum(map(len, groups))
    fewest = _SHARE_IN_TEXT * rows if notation.in_text else _SHARE_FOR_A_SLOT * with_amounts
    while True:  # since the amounts of a slot that goes may move to another
        kept = [
            slot
            for place, (slot, members) in enumerate(zip(notation.slots, _members(notation, groups), strict=True))
            if rows_of(members) >= max(fewest, 1 if place == 0 else 2)
            and not are_codes(members, with_amounts)
            and (with_names or not are_names(members))
        ]
        if len(kept := kept[:_MOST_SLOTS]) == len(notation.slots):
            return notation
        notation = replace(notation, slots=tuple(kept))


def _members(notation: Notation, groups: Sequence[Group]) -> list[list[Member]]:
    """Each slot's amounts, in the order of the groups."""
    members: list[list[Member]] = [[] for _ in notation.slots]
    for group in groups:
        amounts = notation.amounts(group.pattern)
        places = notation.places(amounts)
        for at, place in places.items():
            members[place].append(Member(group, amounts[at], notation.runs_on(amounts, places, at)))
    return members


def _with_meanings(slot: Slot, members: list[Member], named_unit: Words) -> Slot:
    """A slot with what its members' words and currencies mean."""
    rows = rows_of(members)
    samples = [
        Sample(end.words, end.values(member.group.numerals), end.parts, bool(end.currency))
        for member in members
        for end in member.amount.ends
        if end.words or end is member.amount.last
    ]
    slot = replace(slot, conversions=learn_conversions(samples, named_unit))

    currencies = rows_having((member.group, {member.amount.last.currency} - {""}) for member in members)
    usual = usual_word(currencies, rows)
    others = [currency for currency in recurring_words(currencies, rows) if currency != usual]
    ranges = [member for member in members if len(member.amount.ends) > 1]
    slot = replace(slot, currencies=(usual, *others), has_ranges=rows_of(ranges) >= _SHARE_OF_RANGES * rows)
    slot = _with_words(slot, members)

    values = [slot.read(amount, group.numerals)[0] for group, amount, _ in members if slot.accepts(amount.last)]
    return replace(slot, size=size_of(np.concatenate([[], *values])), template=template_of(slot, members))


def _with_words(slot: Slot, members: list[Member]) -> Slot:
    """A slot that has its conversions and currencies, with the words that recur unconverted, and its usual unit."""
    # A word that a slot knows is never looked up, so in this one only what has been learned converts.
    strict = replace(slot, words=tuple({word for member in members for word in member.amount.last.words}))

    def unit_words(member: Member) -> Words:
        return (*strict.convert(member.amount.last).unit_words(), *([NUMERAL] if member.runs_on else []))

    counts, rows = rows_having((member.group, unit_words(member)) for member in members), rows_of(members)
    unit = " ".join(dict.fromkeys(each.unit for each in slot.conversions if each.is_usual and each.unit))
    # An unknown word is a unit too, unless it leads on to the next number, as in "3 out of 8".
    commonest = members[0]
    is_last = commonest.amount.numerals.stop == commonest.group.numerals.shape[1]
    is_instead_of_money = bool(slot.currencies[0]) and not commonest.amount.last.currency
    if not unit and is_last and not is_instead_of_money:
        unit = usual_word(Counter({word: counts[word] for word in unit_words(commonest) if word[0].isalpha()}), rows)
    return replace(slot, words=tuple(recurring_words(counts, rows)), unit=unit)
