"""The amounts that a training column has for one slot, and the counting of their rows."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from nearkin.tables.parsing.conversion import USUAL_SHARE
from nearkin.tables.parsing.grammar import Amount
from nearkin.tables.parsing.groups import Group

Item = TypeVar("Item")
# A word or a unit recurs from this many rows, and this share of them.
_RECURRING_ROWS, _RECURRING_SHARE = 3, 0.0005


class Member(NamedTuple):
    """An amount that the cells of a group have for some slot."""

    group: Group
    amount: Amount
    runs_on: bool = False


def recurs(rows: int, of: int) -> bool:
    return rows >= max(_RECURRING_ROWS, _RECURRING_SHARE * of)


def rows_of(members: list[Member]) -> int:
    return sum(len(member.group) for member in members)


def rows_having(pairs: Iterable[tuple[Group, Iterable[Item]]]) -> Counter[Item]:
    """How many rows have each item, given the items of each group."""
    counts: Counter[Item] = Counter()
    for group, items in pairs:
        counts.update(dict.fromkeys(items, len(group)))
    return counts


def recurring_words(counts: Counter[str], rows: int) -> list[str]:
    """The words that recur, or that are usual in a short column, commonest first."""
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    return [word for word in ranked if recurs(counts[word], rows) or counts[word] > USUAL_SHARE * rows]


def usual_word(counts: Counter[str], rows: int) -> str:
    return next((word for word in recurring_words(counts, rows) if counts[word] > USUAL_SHARE * rows), "")
