"""Which way a column writes 1,234 and 01/02/2024: its decimal mark, or its order of day and month.

The evidence is counted over whole columns, and only compared ones, so that no row's place or batch can matter.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from nearkin.display.messages import counted, for_each, quoted
from nearkin.runtime.arrays import Flags, Ints
from nearkin.tables.parsing.grammar import Quantity, parse
from nearkin.tables.parsing.groups import grouped
from nearkin.tables.parsing.spellings import Spellings, is_text
from nearkin.tables.parsing.tokens import ONE_READING, TWO_READINGS, Split
from nearkin.tables.pool import pool_works
from nearkin.tables.table import Table, column_of

CHOICES = {"number": (".", ","), "date": ("dmy", "mdy")}
ADVICE = {
    "number": "Name the decimal mark with --decimal . or --decimal ,",
    "date": "Name the order with --date-order dmy or --date-order mdy.",
}
_MEANING = {".": "a decimal point", ",": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}
_MARK_OF_SEPARATOR = {",": ".", ";": ","}  # spreadsheets turn to semicolons where the comma is the decimal mark
# Cells that are fewer than this share of those that they contradict, or would turn, are typos.
_SHARE_OF_TYPOS = 0.1
_CELLS_FOR_A_QUERY = 100
_CELLS_TO_INFER = 3
# Some of those whose countries group thousands with a point.
_CURRENCIES_WITH_A_COMMA = {"eur", "brl", "idr", "try", "vnd", "sek", "dkk", "ron"}


def _date(first: str, second: str, mark: str) -> str:
    return rf"^\D*(?:{first})(?:{mark})(?:{second})[-/., ]+\d\d"


_MONTH, _NO_MONTH = "0?[1-9]|1[0-2]", "1[3-9]|2[0-9]|3[01]"
_UNDOTTED, _DOTTED = "[-/] ?| ", "[.] ?"
_MAY_BE_A_DATE = r"^\D*\d\d?(?:[-/ ]+\d|[.] ?\d\d?[.] ?\d)"
_SIGNS_OF_AN_ORDER = {
    "dmy": _date(_NO_MONTH, _MONTH, f"{_UNDOTTED}|{_DOTTED}"),
    "mdy": _date(_MONTH, _NO_MONTH, f"{_UNDOTTED}|{_DOTTED}"),
    "?": _date(_MONTH, _MONTH, _UNDOTTED),
    "?.": _date(_MONTH, _MONTH, _DOTTED),
}
# A short cut for the cells that have one numeral, and nothing near it that the tokenizer must look into.
_LONE_NUMERALS = {
    key: f"^[-+ $€£]*{numeral}(?:%| [^0-9]*)?$"
    for mark in ".,"
    for key, numeral in ((mark, ONE_READING[mark]), (f"?{mark}", TWO_READINGS[mark]))
}


@dataclass
class Evidence:
    """How many cells of a column of numbers or dates show each convention, or have two readings; and one of each.

    A key that starts with "?" counts the cells that have two readings, and names the mark that they have.
    """

    kind: str
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    inferred: str | None = None
    """The decimal mark that a training column's cells imply together, although none proves it."""

    def add(self, table: Table, name: str, may_be_numbers: Callable[[Spellings], bool] = bool) -> Self:
        """Count the cells of one more batch. Those with words count only if they `may_be_numbers`, taken together."""
        cells = column_of(table.cells, name)
        if not is_text(cells.dtype) or name in table.date_formats:
            return self
        cells = cells.cast(pl.String)
        shown = _orders_shown(cells) if self.kind == "date" else _marks_shown(cells, may_be_numbers)
        for key, rows in shown.items():
            if len(rows):
                self.counts[key] += len(rows)
                self.examples.setdefault(key, f"{quoted(cells[int(rows[0])])} in row {table.rows[rows[0]] + 1}")
        return self

    def with_inference(self, table: Table, name: str) -> Self:
        """Notice a mark that must be grouping thousands. One cell that says otherwise is a typo."""
        marks = [mark for mark in CHOICES["number"] if self.counts[f"?{mark}"]]
        if len(marks) != 1 or self.ambiguous < _CELLS_TO_INFER:
            return self
        [mark], [other] = marks, set(CHOICES["number"]) - set(marks)
        typos_allowed = 1 if _SHARE_OF_TYPOS * self.ambiguous > 1 else 0
        may_be_wrong = self.counts[mark] > typos_allowed
        is_proven = self.counts[other] and not self.counts[mark]
        if not (may_be_wrong or is_proven) and _groups_thousands(table, name, mark):
            self.inferred = other
        return self

    @property
    def shown(self) -> list[str]:
        return [choice for choice in CHOICES[self.kind] if self.counts[choice]]

    @property
    def ambiguous(self) -> int:
        """How many cells have two readings."""
        return sum(count for key, count in self.counts.items() if key[0] == "?")

    @property
    def likeliest(self) -> str | None:
        return self.inferred or (max(CHOICES[self.kind], key=self.counts.__getitem__) if self.counts else None)

    @property
    def is_dotted(self) -> bool:
        """Whether these are dates, and any that have two readings are such as 01.02.2024."""
        return self.kind == "date" and self.counts["?."] > 0 and not self.counts["?"]

    def is_firm(self, trained: str | None) -> bool:
        """Whether further cells can only confirm or contradict the reading, and never turn it."""
        if trained and set(self.shown) - {trained} and (self.ambiguous or self.kind == "date"):
            return False
        return not self.ambiguous or any(choice == trained or self.counts[f"?{choice}"] for choice in self.shown)

    def clear_choice(self, trained: str | None = None, *, is_training: bool = True) -> str | None:
        """The convention that the column shows too clearly for that to be a typo, if there is one.

        A few cells that show the other are typos. A later table is read in batches, whose reading must not turn, so
        there that holds only if the rest agree with the training table.
        """
        if self.inferred or not self.shown:
            return None
        choice = max(self.shown, key=self.counts.__getitem__)
        count = self.counts[choice]
        if len(self.shown) > 1:
            are_typos = min(self.counts[each] for each in self.shown) <= _SHARE_OF_TYPOS * count
            return choice if are_typos and (is_training or choice == trained) else None
        is_outnumbered = count < _SHARE_OF_TYPOS * self.ambiguous
        if trained not in (None, choice) and is_outnumbered:
            return None
        turns_no_cell = not self.ambiguous or self.counts[f"?{choice}"] or (self.is_dotted and choice == "dmy")
        return choice if turns_no_cell or (count > 1 and not is_outnumbered) else None

    def example(self, choice: str) -> str:
        return f"{self.examples[choice]} has {_MEANING[choice]}"


def _orders_shown(cells: pl.Series) -> dict[str, Ints]:
    return _first_matches(cells, np.flatnonzero(_matching(cells, _MAY_BE_A_DATE)), _SIGNS_OF_AN_ORDER)[0]


def _marks_shown(cells: pl.Series, may_be_numbers: Callable[[Spellings], bool]) -> dict[str, Ints]:
    """The rows that show each decimal mark, or that have two readings. A row counts once."""
    shown, left = _first_matches(cells, np.flatnonzero(_matching(cells, "[.,]")), _LONE_NUMERALS)
    if not len(left) or not may_be_numbers(spellings := Spellings(cells.gather(left))):
        return shown
    split = Split(spellings.written)
    point, comma = split.fits("."), split.fits(",")
    # Scraping runs numbers together, as in ₹2,08747% off, so among several a long fraction proves nothing.
    counts = np.diff(split.starts)
    may_be_joined = split.matching(".*,[0-9]{4,}") & np.repeat(counts > 1, counts)
    numerals = {".": point & ~comma, ",": comma & ~point & ~may_be_joined}
    numerals |= {f"?{m}": split.matching(TWO_READINGS[m]) for m in ".,"}
    is_counted = np.zeros(len(left), bool)
    for key, flags in numerals.items():
        in_cell = np.diff(np.append(0, np.cumsum(flags))[split.starts]) > 0
        found = in_cell[spellings.codes] & ~is_counted
        shown[key], is_counted = np.sort(np.append(shown[key], left[found])), is_counted | found
    return shown


def _first_matches(cells: pl.Series, rows: Ints, expressions: Mapping[str, str]) -> tuple[dict[str, Ints], Ints]:
    """Those of `rows` that match each expression and no earlier one, and those that match none."""
    found = dict.fromkeys(expressions, rows[:0])
    for key, expression in expressions.items():
        if len(rows):
            matches = _matching(cells if len(rows) == len(cells) else cells.gather(rows), expression)
            found[key], rows = rows[matches], rows[~matches]
    return found, rows


def _matching(cells: pl.Series, expression: str) -> Flags:
    if len(cells) >= _CELLS_FOR_A_QUERY and pool_works():
        found = cells.str.contains(expression)
        return (found.fill_null(False) if found.null_count() else found).to_numpy()
    search = re.compile(expression).search
    return np.array([bool(cell and search(cell)) for cell in cells.to_list()], bool)


def _groups_thousands(table: Table, name: str, mark: str) -> bool:
    """Whether the mark of a column's numerals such as 1.200 cannot well be a decimal one."""
    sample = Spellings(column_of(table.cells, name)).sample
    groups = grouped(Split(sample.written), sample.codes, np.arange(len(sample.codes)), None)
    # Each such numeral, with the quantity that it is of.
    doubtful: list[tuple[str, Quantity]] = []
    hundreds = 0
    for group in groups:
        amounts, written = parse(group.pattern), list(group.written())
        in_doubt, is_hundreds = group.matching(TWO_READINGS[mark]), group.matching("[1-9][0-9][0-9]")
        for amount in amounts:
            cells, places = np.nonzero(in_doubt[:, amount.numerals])
            doubtful += [
                (written[cell][amount.numerals[at]], amount.last) for cell, at in zip(cells, places, strict=True)
            ]
            if len(amounts) == 1 or len(cells):
                hundreds += int(is_hundreds[:, amount.numerals].sum())

    def in_most(holds: Callable[[str, Quantity], object]) -> bool:
        return 2 * sum(bool(holds(*pair)) for pair in doubtful) > len(doubtful)

    # Whoever writes 1.200 for 1.2 also writes 850.000 for 850.
    if hundreds >= _CELLS_TO_INFER and any(numeral.endswith("0") for numeral, _ in doubtful):
        return True
    # Nobody writes 12.000 km for 12 km.
    if in_most(lambda numeral, quantity: numeral.endswith("000") and quantity.words):
        return True
    # Money seldom has three decimals, but for fuel and rates, which are small.
    if mark == "," and table.separator != ";":
        return in_most(lambda _, quantity: quantity.currency)
    if in_most(lambda numeral, quantity: quantity.currency and numeral.endswith("0")):
        return True
    has_tens = any(len(numeral) > len("1.234") for numeral, _ in doubtful)
    return mark == "." and has_tens and in_most(lambda _, quantity: quantity.currency in _CURRENCIES_WITH_A_COMMA)


class _Claim(NamedTuple):
    """A convention, and the words for whatever shows it."""

    choice: str
    reason: str


@dataclass(frozen=True, eq=False)
class Settlement:
    """All that bears on the conventions of a table's compared columns.

    Attributes:
        trained: Each column's convention in the training table. It is None while that is the table in hand.
        usual_mark: The decimal mark of the training table.
        trained_separator: Its separator.
        dotted: Its columns that had dates such as 01.02.2024.
        target_mark: The decimal mark of the target.
    """

    evidence: Mapping[str, Evidence]
    table: Table
    trained: Mapping[str, str | None] | None = None
    usual_mark: str | None = None
    trained_separator: str | None = None
    dotted: Collection[str] = ()
    target_mark: str | None = None

    def conventions(self) -> dict[str, str | None]:
        """Each column's, or None if nothing shows it. Evidence that conflicts is an error."""
        return dict(zip(self.evidence, for_each(self.convention, self.evidence), strict=True))

    def convention(self, name: str) -> str | None:
        own = self.evidence[name]
        is_number = own.kind == "number"
        if clear := own.clear_choice((self.trained or {}).get(name), is_training=self.trained is None):
            return clear
        if own.counts and (asked := self.table.decimal if is_number else self.table.date_order):
            return asked
        if own.inferred:
            return own.inferred
        if not own.ambiguous and (is_number or not own.shown):
            return None
        if claims := self._claims(name, own):
            return self._agreed(name, claims)
        return (self.usual_mark or ("." if self.table.separator == "," else None)) if is_number else None

    def _claims(self, name: str, own: Evidence) -> list[_Claim]:
        """What speaks for each convention: the column's own cells, and the strongest of the other signs."""
        mine = [_Claim(choice, own.example(choice)) for choice in own.shown]
        trained = (self.trained or {}).get(name)
        training = [_Claim(trained, f"the training table has {_MEANING[trained]}")] if trained else []
        if own.is_dotted:
            usual = _Claim("dmy", "a dotted date usually has the day first")
            return [*mine, *(training if name in self.dotted and training else [usual])]
        others = self._other_columns(name, own.kind, has_training=bool(training))
        if own.kind == "number" and not others:
            others = self._other_signs(has_own=bool(mine), has_training=bool(training))
        if not mine:
            return [*training, *others]
        usual_point = [_Claim(".", "a point is usually the decimal mark")] if own.counts["?."] else []
        return [*mine, *(training or others or usual_point)]

    def _other_columns(self, name: str, kind: str, *, has_training: bool) -> list[_Claim]:
        """What they show, if they agree. One that is as it was in training says nothing against this one's training."""
        claims = []
        for choice in CHOICES[kind]:
            other = next((other for other in self._columns_showing[choice] if other != name), None)
            if other is not None and not (has_training and (self.trained or {}).get(other) == choice):
                claims.append(_Claim(choice, f"in column {quoted(other)}, {self.evidence[other].example(choice)}"))
        return claims if len(claims) == 1 else []

    def _other_signs(self, *, has_own: bool, has_training: bool) -> list[_Claim]:
        """The mark that other columns imply, or else that of the separator, unless training had that separator too."""
        if len(self._inferred) == 1 and not (has_own or has_training):
            [mark] = self._inferred
            return [_Claim(mark, f"other columns imply {_MEANING[mark]}")]
        separator = self.table.separator
        usual = _MARK_OF_SEPARATOR.get(separator or "")
        is_news = not (has_training and separator == self.trained_separator)
        if usual and is_news and (has_own or usual in self._marks_in_doubt):
            return [_Claim(usual, f"a file separated by {separator!r} has {_MEANING[usual]}")]
        return []

    def _agreed(self, name: str, claims: list[_Claim]) -> str:
        first, own = claims[0], self.evidence[name]
        if rivals := [claim for claim in claims if claim.choice != first.choice]:
            raise ValueError(
                f"{self.table.name}, column {quoted(name)}: {first.reason}, but {rivals[0].reason}. "
                f"That leaves {counted(own.ambiguous, 'cell')} in doubt. Correct any mistyped cell. {ADVICE[own.kind]}"
            )
        return first.choice

    @cached_property
    def _columns_showing(self) -> dict[str, list[str]]:
        """A dotted date says nothing of the order of other dates."""
        witnesses = {name: own for name, own in self.evidence.items() if not own.is_dotted}
        return {choice: [name for name, own in witnesses.items() if choice in own.shown] for choice in _MEANING}

    @cached_property
    def _inferred(self) -> set[str]:
        return set(filter(None, [self.target_mark, *(own.inferred for own in self.evidence.values())]))

    @cached_property
    def _marks_in_doubt(self) -> set[str]:
        numbers = [own for own in self.evidence.values() if own.kind == "number"]
        return {mark for mark in CHOICES["number"] if any(own.counts[f"?{mark}"] for own in numbers)}
