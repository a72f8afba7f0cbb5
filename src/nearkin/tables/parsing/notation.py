"""How a column writes its numbers, and the reading of any cell by that. `inference` learns it from training."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables.parsing.grammar import Amount, Construct, measures_of, parse
from nearkin.tables.parsing.groups import Group
from nearkin.tables.parsing.slot import Slot, is_dimension, stem
from nearkin.tables.parsing.units import MAGNITUDE, Words

# These part a cell's numbers, so the words beyond one belong to another number.
_SEPARATORS = {",", ";", "|", "·", "•"}
# How many of the words before a number, and after it, are its anchors.
_ANCHORS_BEFORE, _ANCHORS_AFTER = 2, 3


@dataclass(frozen=True, eq=False)
class Numbers:
    """What a notation reads in a column. The arrays have a row for each cell.

    Attributes:
        values: A column for each slot, with NaN where the cell has no number for it. A range gives its middle.
        widths: Likewise the width of a range, which is 0 for any other amount.
        wordings: Each distinct wording, which is all that a cell says besides those numbers, such as `< # ml`.
        wording_codes: The position of each cell's wording, or -1 if no number was read in it.
        in_doubt: Whether the cell's one number is such as 1,234. Among several numbers, that comma groups thousands.
    """

    values: Floats
    widths: Floats
    wordings: list[str]
    wording_codes: Ints
    in_doubt: Flags


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers.

    Attributes:
        slots: One for each number that its cells hold.
        unused: The constructs of the grammar that it does not use, since it has their signs in another sense.
        in_text: Whether its cells are text, in which only a number with the unit of a slot counts.
        is_one_amount: Whether a cell is one amount in one unit, so that any number in the template makes a whole cell.
    """

    slots: tuple[Slot, ...] = (Slot(),)
    unused: tuple[str, ...] = ()
    in_text: bool = False
    is_one_amount: bool = True

    def amounts(self, pattern: str) -> tuple[Amount, ...]:
        return parse(pattern, tuple(map(Construct, self.unused)))

    def read(self, groups: Sequence[Group], rows: int) -> Numbers:
        """Read a column of so many `rows`. One that is in none of the `groups` has no number."""
        values, widths = np.full((2, rows, len(self.slots)), np.nan)
        wording_codes, in_doubt = np.full(rows, -1), np.zeros(rows, bool)
        code_of: dict[str, int] = {}
        for group in groups:
            amounts = self.amounts(group.pattern)
            places = self.accepted(amounts)
            if not places:
                continue
            numerals = self._readable_numerals(group)
            with np.errstate(all="ignore"):
                for at, place in places.items():
                    values[group.rows, place], widths[group.rows, place] = self.slots[place].read(amounts[at], numerals)
            if len(self.slots) == 1:
                in_doubt[group.rows] = group.in_doubt()[:, amounts[min(places)].numerals].any(axis=1)
            wordings = self._wordings(group, amounts, places)
            if len(places) > 1 and not self.in_text:
                own_values = values[group.rows][:, list(places.values())]
                wordings = self._with_unread_numerals(wordings, group, own_values)
            wording_codes[group.rows] = [code_of.setdefault(wording, len(code_of)) for wording in wordings]
        wording_codes[np.isnan(values).all(axis=1)] = -1
        return Numbers(values, widths, list(code_of), wording_codes, in_doubt & (wording_codes >= 0))

    def accepted(self, amounts: Sequence[Amount]) -> dict[int, int]:
        """The slot of each amount that has one, and that is in a unit which that slot knows."""
        places = self.places(amounts)
        return {
            at: place
            for at, place in places.items()
            if self.slots[place].accepts(amounts[at].last, runs_on=self.runs_on(amounts, places, at))
        }

    def runs_on(self, amounts: Sequence[Amount], places: dict[int, int], at: int) -> bool:
        """Whether a number that has no slot comes next after an amount."""
        return not self.in_text and at + 1 < len(amounts) and at + 1 not in places

    def places(self, amounts: Sequence[Amount]) -> dict[int, int]:
        """The slot of each amount that has one: that whose anchors it shares most of, or else that at its position."""
        pairs = [
            (-likeness, abs(at - place), at, place)
            for at, amount in enumerate(amounts)
            for place, slot in enumerate(self.slots)
            if (likeness := self._likeness(amount, slot))
        ]
        places: dict[int, int] = {}
        for _, _, at, place in sorted(pairs):
            if at not in places and place not in places.values():
                places[at] = place
        has_anchor = bool(places)
        # Positions are counted without the amounts that have a label, and without their slots.
        unlabeled = [at for at, amount in enumerate(amounts) if not (self.in_text or self._has_label(amount))]
        of_labeled = {place for at, place in places.items() if at not in unlabeled}
        others = [place for place in range(len(self.slots)) if place not in of_labeled]
        for at, place in zip(unlabeled, others, strict=False):
            is_free = at not in places and place not in places.values()
            is_another_measure = (
                has_anchor and any(map(is_dimension, self.slots[place].after)) and amounts[at].last.words
            )
            if is_free and not is_another_measure:
                places[at] = place
        return dict(sorted(places.items()))

    def keeps_plain_numbers(self) -> bool:
        """Whether a cell that is only a numeral has that for its one number."""
        [slot, *others] = self.slots
        in_magnitude = any(each.dimension == MAGNITUDE and each.unit for each in slot.conversions)
        return not (others or self.in_text or in_magnitude)

    def for_column(self, name: str) -> Self:
        """With any unit that ends the column's name, if it has just one number."""
        return replace(self, slots=(self.slots[0].for_column(name),)) if len(self.slots) == 1 else self

    def has_words(self) -> bool:
        """Whether it holds any word of the training table."""
        return any(slot.before or slot.after or slot.words or slot.template != "{}" for slot in self.slots)

    def keeping(self, words: Set[str]) -> Self:
        """Without any word of the training table that is not one of `words`."""
        return replace(self, slots=tuple(slot.keeping(words) for slot in self.slots))

    def is_sound(self) -> bool:
        return bool(self.slots) and set(self.unused) <= set(Construct)

    def _likeness(self, amount: Amount, slot: Slot) -> int:
        """How many anchors an amount shares with a slot. A unit or a label counts twice as much as a word before."""
        if not (slot.before or slot.after):
            return 0
        before, after = anchors(amount)
        shared_before, shared_after = set(before) & set(slot.before), set(after) & set(slot.after)
        if self.in_text and (amount.ends[0].is_code or not any(map(is_dimension, shared_after))):
            return 0
        if is_labeled(amount):
            return 4 * (before[-1:] == slot.before[-1:] != ())
        return len(shared_before) + 2 * len(shared_after)

    def _has_label(self, amount: Amount) -> bool:
        """Whether an amount `is_labeled`, and not with words that the first slot knows."""
        return is_labeled(amount) and not set(amount.before) - {":"} <= set(self.slots[0].words if self.slots else ())

    def _readable_numerals(self, group: Group) -> Floats:
        """In text, the space of `iPhone 12 128GB` parts two numbers, so a numeral that has one is not read."""
        return np.where(group.matching(".* .*"), np.nan, group.numerals) if self.in_text else group.numerals

    def _wordings(self, group: Group, amounts: Sequence[Amount], places: dict[int, int]) -> list[str]:
        """One for the whole group or, if no feature holds some numerals, one for each cell, with those in it."""
        # A whole number stands for the numeral at that position.
        pieces: list[str | int] = list(amounts[0].before)
        for at, amount in enumerate(amounts):
            if at in places:
                slot = self.slots[places[at]]
                is_a_rare_range = len(amount.ends) > 1 and not slot.has_ranges
                ends: list[str | int] = [amount.numerals[0], "-", amount.numerals[-1]] if is_a_rare_range else []
                pieces += ["#", *ends, *slot.wording(amount.last)]
            else:
                pieces += _as_it_stands(amount)
        if self.in_text or all(isinstance(piece, str) for piece in pieces):
            return [" ".join(map(str, pieces))]
        return [
            " ".join(piece if isinstance(piece, str) else numerals[piece] for piece in pieces)
            for numerals in group.written()
        ]

    def _with_unread_numerals(self, wordings: list[str], group: Group, values: Floats) -> list[str]:
        """A cell with only some of its `values` read, such as `2 bd | 9-3 kg`, has all its numerals in its wording."""
        is_unread = np.isnan(values)
        is_partly_read = is_unread.any(axis=1) & ~is_unread.all(axis=1)
        if not is_partly_read.any():
            return wordings
        verbatim = self._wordings(group, self.amounts(group.pattern), places={})
        return list(map(str, np.where(is_partly_read, verbatim, wordings)))


def _as_it_stands(amount: Amount) -> list[str | int]:
    """The sign, the positions of the numerals, and the words of an amount that has no slot."""
    last = amount.last
    sign = ["-"] if amount.ends[0].sign < 0 else []
    return [*sign, *amount.numerals, *last.currency.split(), *(last.joiner.split() or last.words)]


def anchors(amount: Amount) -> tuple[Words, Words]:
    """The stems of the words just before an amount, and of those just after it, with its dimensions in <>."""
    quantity = amount.last
    before = [word for word in takewhile(_is_no_separator, reversed(amount.before)) if word not in (":", "-", "_")]
    after = list(takewhile(lambda word: _is_no_separator(word) and word != "(", quantity.words))
    measures = ["money"] if quantity.currency else sorted(measures_of(quantity.words))
    stems_after = [
        *quantity.joiner.split(),
        *map(stem, after[:_ANCHORS_AFTER]),
        *(f"<{measure}>" for measure in measures),
    ]
    return tuple(map(stem, reversed(before[:_ANCHORS_BEFORE]))), tuple(stems_after)


def is_labeled(amount: Amount) -> bool:
    """Whether the word before an amount says what it is, as in `Doors: 5` and `A11`, so that it suits no other slot."""
    return amount.ends[0].is_code or (len(amount.before) > 1 and amount.before[-1] == ":")


def _is_no_separator(word: str) -> bool:
    return word not in _SEPARATORS
