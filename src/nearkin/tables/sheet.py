"""What a workbook's cells hold beyond the values that are compared, so that they can be written back as they came."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NoValue:
    """A cell that is not empty, but has nothing to compare."""

    text: str

    def __str__(self) -> str:
        return self.text


class ErrorCell(NoValue):
    """Such as #DIV/0!."""


@dataclass(frozen=True)
class Formula(NoValue):
    """One that was saved without its value, as most programs other than spreadsheets do."""

    portable: bool = True
    """Whether it refers only to cells of the table. If so, `text` has the addresses that those get when written."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns go by position, and rows as in `Table.rows`."""

    columns: Sequence[Sequence[Any]]
    """Each cell in its own type."""
    hidden_columns: frozenset[int] = frozenset()
    hidden_rows: frozenset[int] = frozenset()
    left_behind: tuple[str, ...] = ()
    """What the workbook has that a table written from it will lack."""


ADVICE = "Open the workbook in a spreadsheet program and save it, so that its formulas get their values."
