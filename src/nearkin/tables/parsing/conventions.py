"""Which way a column writes 1,234 and 01/02/2024: its decimal mark, or its order of day and month.

The evidence is counted over whole columns, and only compared ones, so that no row's place or batch can matter.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from nearkin.display.messages import counted, for_each, quoted
from nearkin.runtime.arrays import Flags
from nearkin.tables.parsing.spellings import is_text
from nearkin.tables.parsing.units import CURRENCY_SIGN
from nearkin.tables.pool import LONG_COLUMN, pool_works, worth_a_query
from nearkin.tables.table import Table, column_of

CHOICES = {"number": (".", ","), "date": ("dmy", "mdy")}
ADVICE = {
    "number": "Name the decimal mark with --decimal . or --decimal ,",
    "date": "Name the order with --date-order dmy or --date-order mdy.",
}
_MEANING = {".": "a decimal point", ",": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}
_MARK_OF_SEPARATOR = {",": ".", ";": ","}  # spreadsheets turn to semicolons where the comma is the decimal mark
# Cells that overrule the training table must be several, and this share of those that they turn. Fewer are typos.
_SHARE_TO_OVERRULE = 0.1
_CELLS_FOR_A_QUERY = 100
_CELLS_TO_INFER = 3


def _proves(mark: str, other: str) -> str:
    """A mark that cannot group thousands, as in 1.5, 0.123 and 1234.567; or the other mark twice."""
    return (
        rf"{mark}(?:\d\d?|\d{{4,}})(?:[^\d.,]\D*(?:\d[^.,]*)?)?$|(?:^(?:\D*[^\w.])?|^\D*0\d*|\d{{4}}|\d[^\d{mark[1]}]\d{{3}}){mark}\d"
        rf"|{mark}\d+[eE][-+]?\d|{other}\d{{2,3}}{other}\d{{3}}"
    )


def _date(first: str, second: str) -> str:
    return rf"^\D*(?:{first})(?:[-/] ?| )(?:{second})[-/., ]+\d\d"


_MONTH, _NO_MONTH = "0?[1-9]|1[0-2]", "1[3-9]|2[0-9]|3[01]"
# For each kind: a pattern that picks out the cells worth a look, and one for each thing that they may show.
# A key with "?" counts cells that have two readings, and names their mark.
_PATTERNS = {
    "number": (
        "[.,]",
        {
            ".": _proves("[.]", "[,]"),
            ",": _proves("[,]", "[.]"),
            **{f"?{mark}": rf"(?:^|[^\d.,]|\D[.])[1-9]\d{{0,2}}[{mark}]\d{{3}}(?:$|[^\d.,]|[.,]\D)" for mark in ".,"},
        },
    ),
    "date": (
        r"^\D*\d\d?[-/ ]+\d",
        {"dmy": _date(_NO_MONTH, _MONTH), "mdy": _date(_MONTH, _NO_MONTH), "?": _date(_MONTH, _MONTH)},
    ),
}


@dataclass
class Evidence:
    """How many cells of a column of numbers or dates show each convention, or have two readings; and one of each."""

    kind: str
    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    inferred: str | None = None
    """The decimal mark that a training column's cells imply together, although none proves it."""

    def add(self, table: Table, name: str) -> Self:
        """Count the cells of one more batch."""
        cells = column_of(table.cells, name)
        if not is_text(cells.dtype) or name in table.date_formats:
            return self
        candidates, patterns = _PATTERNS[self.kind]
        cells = cells.cast(pl.String)
        rows = np.arange(len(cells))
        undecided = _matching(cells, candidates)
        # A cell counts once. In most columns the first pattern takes nearly all, and the others have little to do.
        for key, pattern in patterns.items():
            if not undecided.any():
                break
            if not undecided.all():
                cells, rows = cells.gather(np.flatnonzero(undecided)), rows[undecided]
            if (found := _matching(cells, pattern)).any():
                first = int(found.argmax())
                self.counts[key] += int(np.count_nonzero(found))
                self.examples.setdefault(key, f"{quoted(cells[first])} in row {table.rows[rows[first]] + 1}")
            undecided = ~found
        return self

    def with_inference(self, table: Table, name: str) -> Self:
        """Notice a mark that must be grouping thousands."""
        marks = [mark for mark in CHOICES["number"] if self.counts[f"?{mark}"]]
        if self.shown or len(marks) != 1 or self.ambiguous < _CELLS_TO_INFER:
            return self
        cells = column_of(table.cells, name).cast(pl.String)
        if worth_a_query(len(cells)):  # a sample that is the same in any order of rows
            hashes = cells.hash().to_numpy()
            cells = cells.gather(np.flatnonzero(hashes <= np.partition(hashes, LONG_COLUMN - 1)[LONG_COLUMN - 1]))

        def count(pattern: str) -> int:
            return int(_matching(cells, pattern).sum())

        # Whoever writes 1.200 for 1.2 also writes 850.000 for 850, and money seldom has three decimals.
        round_numbers = count(rf"[{marks[0]}]\d\d0(?:\D|$)")
        beside_hundreds = round_numbers and count(r"^\D*[1-9]\d\d\D*$") >= _CELLS_TO_INFER
        half = count(rf"[{marks[0]}]\d{{3}}") / 2
        may_be_money = round_numbers > half or (marks == [","] and table.separator != ";")
        if beside_hundreds or (may_be_money and count(rf"{CURRENCY_SIGN}|^[A-Z][A-Za-z]{{1,2}}\.? ?\d") > half):
            self.inferred = "." if marks == [","] else ","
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

    def is_firm(self, trained: str | None) -> bool:
        """Whether further cells can only confirm or contradict the reading, and never turn it."""
        return not self.ambiguous or any(choice == trained or self.counts[f"?{choice}"] for choice in self.shown)

    def is_clear(self) -> bool:
        """Whether the column shows one convention too clearly for that to be a typo."""
        enough = max(2, _SHARE_TO_OVERRULE * self.ambiguous)
        return len(self.shown) == 1 and (self.is_firm(None) or self.counts[self.shown[0]] >= enough)

    def example(self, choice: str) -> str:
        return f"{self.examples[choice]} has {_MEANING[choice]}"


def settle(
    evidence: Mapping[str, Evidence],
    table: Table,
    trained: Mapping[str, str | None],
    usual_mark: str | None = None,
    trained_separator: str | None = None,
    target_mark: str | None = None,
) -> dict[str, str | None]:
    """Each compared column's convention, or None if nothing shows it. Evidence that conflicts is an error.

    `trained` is each column's convention in the training table, and `usual_mark` that table's decimal mark.
    A separator or another column that is as it was in training is no evidence against a column's convention there.
    """
    columns_showing: dict[str, list[str]] = {choice: [] for choice in _MEANING}
    for name, own in evidence.items():
        for choice in own.shown:
            columns_showing[choice].append(name)
    inferred = set(filter(None, [target_mark, *(own.inferred for own in evidence.values())]))
    separator_mark = _MARK_OF_SEPARATOR.get(table.separator or "")
    separator_speaks = any(own.counts[f"?{separator_mark}"] for own in evidence.values())

    def choose(name: str, own: Evidence) -> str | None:
        is_number = own.kind == "number"
        if own.is_clear():
            return own.shown[0]
        if own.counts and (asked := table.decimal if is_number else table.date_order):
            return asked
        if own.inferred:
            return own.inferred
        if not own.ambiguous and (is_number or not own.shown):
            return None
        # Each claim is a convention, with the words for whatever shows it.
        mine = [(choice, own.example(choice)) for choice in own.shown]
        training = [(choice, f"the training table has {_MEANING[choice]}") for choice in [trained.get(name)] if choice]
        others = [
            (choice, f"in column {quoted(other)}, {evidence[other].example(choice)}")
            for choice in CHOICES[own.kind]
            for other in [other for other in columns_showing[choice][:2] if other != name][:1]
            if not (training and trained.get(other) == choice)
        ]
        others = others if len(others) == 1 else []
        if is_number and len(inferred) == 1 and not (mine or training or others):
            return min(inferred)
        is_news = not (training and table.separator == trained_separator)
        if is_number and separator_mark and is_news and not others and (mine or separator_speaks):
            others = [(separator_mark, f"a file separated by {table.separator!r} has {_MEANING[separator_mark]}")]
        default = [(".", "a point is usually the decimal mark")] if own.counts["?."] else []
        claims = [*mine, *(training or others or default)] if mine else [*training, *others]
        if rivals := [words for choice, words in claims if choice != claims[0][0]]:
            raise ValueError(
                f"{table.name}, column {quoted(name)}: {claims[0][1]}, but {rivals[0]}. "
                f"That leaves {counted(own.ambiguous, 'cell')} in doubt. Correct any mistyped cell. {ADVICE[own.kind]}"
            )
        if claims:
            return claims[0][0]
        return (usual_mark or ("." if table.separator == "," else None)) if is_number else None

    return dict(zip(evidence, for_each(lambda name: choose(name, evidence[name]), evidence), strict=True))


def _matching(cells: pl.Series, pattern: str) -> Flags:
    if len(cells) >= _CELLS_FOR_A_QUERY and pool_works():
        found = cells.str.contains(pattern)
        return (found.fill_null(False) if found.null_count() else found).to_numpy()
    search = re.compile(pattern).search
    return np.array([bool(cell and search(cell)) for cell in cells.to_list()], bool)
