"""Telling the numbers that name things, such as those of A11, Store 12 and 555-2840, from those that measure them."""

import re
from collections.abc import Callable

import numpy as np

from nearkin.tables.parsing.grammar import Amount, dimensions_of, parse
from nearkin.tables.parsing.groups import Group
from nearkin.tables.parsing.members import Member, rows_having, rows_of
from nearkin.tables.parsing.tokens import NUMERAL

# Numbers have one prefix, or follow the same words, if this share of them do.
_NEARLY_ALL = 0.9
# Bare groups of digits are a score or a ratio if they have fewer digits than this in all.
_DIGITS_OF_A_CODE = 7
_DIGIT_GROUPS = re.compile(rf"\+?[-:/() {NUMERAL}]+")


def are_digit_groups(group: Group) -> bool:
    """Whether cells are such as 555-2840, +44 20 7946 or 2024/0017: codes, which have no words to show that."""
    amounts, count = parse(group.pattern), group.numerals.shape[1]
    if count < 2 or not _DIGIT_GROUPS.fullmatch(group.pattern.strip()) or not group.matching("[0-9 ]+").all():
        return False
    if group.matching("0[0-9]+").any() or group.pattern.startswith("+"):
        return True
    digits = np.floor(np.log10(group.numerals.clip(1))) + 1
    are_equally_long = len(group) > 1 and bool((digits == digits[0]).all())
    if len(amounts) > 1 or _ever_falls(amounts[0], group):
        is_long = digits.sum(axis=1).min() >= _DIGITS_OF_A_CODE
        return bool((are_equally_long and is_long) or (count > 2 and digits.sum(axis=1).mean() >= _DIGITS_OF_A_CODE))
    # The ends of a range are sometimes equally long, and those of the postcode 24-397 never.
    return len(amounts[0].ends) > 1 and are_equally_long and digits[0, 0] != digits[0, -1]


def _ever_falls(amount: Amount, group: Group) -> bool:
    return len(amount.ends) > 1 and bool(
        (amount.ends[0].values(group.numerals) > amount.last.values(group.numerals)).any()
    )


def are_codes(members: list[Member], rows: int) -> bool:
    """Whether a slot's numbers are joined to words, as in A11. R4,417,000 is none, if all `rows` have that letter."""
    if not _in_most(members, lambda amount: amount.ends[0].is_code):
        return False
    return 2 * _rows_of_digits(members) > rows_of(members) or rows_of(members) < _NEARLY_ALL * rows


def are_names(members: list[Member]) -> bool:
    """Whether a slot's numbers end names, as in Store 12 and Snapdragon 695. Those of Rated 4.5 are amounts."""

    def may_end_a_name(amount: Amount) -> bool:
        quantity = amount.last
        follows_first_words = amount.numerals.start == 0 and bool(amount.before) and amount.before[-1][0].isalpha()
        has_unit = quantity.currency or quantity.joiner or dimensions_of(quantity.words)
        return follows_first_words and len(amount.numerals) == 1 and not has_unit

    if not _in_most(members, may_end_a_name):
        return False
    first_words = rows_having((member.group, [member.amount.before]) for member in members)
    if max(first_words.values()) < _NEARLY_ALL * first_words.total():
        return True
    return _rows_of_digits(members) == rows_of(members) and _in_most(members, lambda amount: not amount.last.words)


def _in_most(members: list[Member], holds: Callable[[Amount], bool]) -> bool:
    return 2 * rows_of([member for member in members if holds(member.amount)]) > rows_of(members)


def _rows_of_digits(members: list[Member]) -> int:
    """How many have no mark in their numerals."""
    return sum(int(group.matching("[0-9]+")[:, amount.numerals].all(axis=1).sum()) for group, amount, _ in members)
