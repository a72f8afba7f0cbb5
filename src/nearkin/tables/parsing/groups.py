"""A column's cells, gathered by their patterns, so that the cells of one pattern can be read together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables.parsing.grammar import parse
from nearkin.tables.parsing.tokens import NUMERAL, TWO_READINGS, Split


@dataclass(frozen=True, eq=False)
class Group:
    """The rows that share a pattern.

    Attributes:
        rows: Their positions in the column.
        numerals: The values of their numerals, shaped (row, numeral).
        split: What they were split by, unless they were cast.
        cells: Each row's position in `split`.
    """

    pattern: str
    rows: Ints
    numerals: Floats
    split: Split | None = None
    cells: Ints | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def matching(self, expression: str) -> Flags:
        """Which of `numerals` are written as an expression says. None is, of those that were cast."""
        if self.split is None or self.cells is None:
            return np.zeros(self.numerals.shape, bool)
        return self.split.matching(expression)[_positions(self.split, self.cells, self.pattern)]

    def written(self) -> Iterator[list[str]]:
        """Each row's numerals, as text."""
        if self.split is None or self.cells is None:
            return ([f"{number:.15g}"] for number in self.numerals[:, 0])
        return map(self.split.numerals_of, self.cells.tolist())

    def spellings(self) -> list[str]:
        """The distinct cells as they were written, unless they were cast."""
        if self.split is None or self.cells is None:
            return []
        return [self.split.cells[cell] for cell in np.unique(self.cells).tolist()]

    def in_doubt(self) -> Flags:
        """Which of `numerals` are such as 1,234. In contrast, 1.234 is what it is in every programming language."""
        return self.matching(TWO_READINGS[","])


def grouped(split: Split, cells: Ints, rows: Ints, mark: str | None) -> list[Group]:
    """The groups of some `rows`, each of which holds one of the `cells` of `split`. The largest comes first."""
    if not len(rows):
        return []
    values, codes = split.values(mark), split.pattern_codes[cells]
    order = np.argsort(codes, kind="stable")
    groups = []
    for own in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        pattern = split.patterns[codes[own[0]]]
        groups.append(Group(pattern, rows[own], values[_positions(split, cells[own], pattern)], split, cells[own]))
    return largest_first(groups)


def groups_of(texts: Sequence[str], mark: str | None) -> list[Group]:
    every = np.arange(len(texts))
    return grouped(Split(texts), every, every, mark)


def largest_first(groups: list[Group]) -> list[Group]:
    """In an order that does not depend on that of the rows."""
    return sorted(groups, key=lambda group: (-len(group), group.pattern))


def lone_numbers(texts: Sequence[str], mark: str | None) -> Floats:
    """The number in each text that is one amount, whatever its unit. Any other text gives NaN."""
    numbers = np.full(len(texts), np.nan)
    for group in groups_of(texts, mark):
        amounts = parse(group.pattern)
        if len(amounts) == 1 and len(amounts[0].ends) == 1 and not any(map(str.isalpha, amounts[0].before)):
            numbers[group.rows] = amounts[0].last.values(group.numerals)
    return numbers


def _positions(split: Split, cells: Ints, pattern: str) -> Ints:
    """Where the numerals of some cells of one pattern are among all those of `split`, shaped (cell, numeral)."""
    return split.starts[cells, None] + np.arange(pattern.count(NUMERAL))
