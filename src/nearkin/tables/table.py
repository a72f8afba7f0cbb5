"""A table whose cells are still as the user wrote them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import counted, quoted
from nearkin.runtime.arrays import Flags, Ints
from nearkin.tables.names import find_name
from nearkin.tables.sheet import ADVICE, Formula, Sheet

Columns = Iterable[str | int] | str | int | None
"""How an option names columns: several, one or none."""


@dataclass(frozen=True, eq=False)
class Table:
    """Cells as written, and where they came from.

    Attributes:
        cells: Text for a text file. Frames, workbooks and Parquet files keep their types.
        rows: Each row's zero-based position among the data rows as given.
        name: What messages call the table.
        notes: Lines for the user on what was done to read it.
        named: False if there was no header, so that the column names are ours.
        partial: True for values typed by hand, where a column that is left out is a missing cell.
        lines: For a file, each row's line number or its row number in the sheet.
        separator: For a text file, what stands between its cells.
        header: For a file, the names as written, which may be padded, empty or repeated.
        sheet: For a workbook, what else its cells hold.
        categories: The columns that the source declares to be categories, with any values that it declares.
        date_formats: The columns that the source declares to be dates, each with its `strptime` format.
        decimal: The decimal mark that the user named, if any.
        date_order: The order of day and month that the user named, if any.
        conventions: Each compared column's decimal mark or date order, once the whole source has settled it.
        kinds: For writing it out, what a model takes columns for: "number", "date", or "code" to keep the spelling.
        calendars: Likewise, the model's `Calendar` of each column of dates.
        decimal_comma: Whether floats are to be written out with one.
    """

    cells: pl.DataFrame
    rows: NDArray[np.int64]
    name: str = "the table"
    notes: tuple[str, ...] = ()
    named: bool = True
    partial: bool = False
    lines: NDArray[np.int64] | None = None
    separator: str | None = None
    header: tuple[str, ...] = ()
    sheet: Sheet | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    date_formats: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    conventions: Mapping[str, str | None] | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    calendars: Mapping[str, Any] = field(default_factory=dict)
    decimal_comma: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, column: str | int) -> str:
        """The column that a user means by a name or a position, as `find_name` reads them."""
        try:
            return find_name(column, self.cells.columns, self.name)
        except ValueError as error:
            if self.named or str(column).lstrip("-").isdigit():
                raise
            raise ValueError(
                f"{self.name} has no header, so no column is called {quoted(column)}. "
                f"Give the position of one of its {counted(self.cells.width, 'column')}, such as -1 for the last."
            ) from error

    def find_all(self, columns: Columns) -> list[str]:
        """The columns that an option names."""
        if columns is None:
            return []
        if isinstance(columns, str | int):
            return [self.find(columns)]
        return [self.find(column) for column in columns]

    def take(self, indices: Ints) -> Self:
        """The rows at `indices`, which keep their original positions."""
        lines = None if self.lines is None else self.lines[indices]
        # Column by column, which unlike gathering a frame works after a fork.
        cells = pl.DataFrame({column.name: column.alias("").gather(indices) for column in self.cells})
        return replace(self, cells=cells, rows=self.rows[indices], lines=lines)

    @property
    def written_names(self) -> list[str]:
        """The header as it came, and then the names of any columns that were added."""
        return [*self.header, *self.cells.columns[len(self.header) :]]

    @property
    def hidden(self) -> list[str]:
        """The columns that a workbook hides."""
        return [self.cells.columns[at] for at in sorted(self.sheet.hidden_columns)] if self.sheet else []

    def sheet_cells(self, name: str) -> list[Any] | None:
        """A workbook's column, with each cell in its own type."""
        if self.sheet is None:
            return None
        position = self.cells.get_column_index(name)
        if position >= len(self.sheet.columns):  # a column that was added
            return None
        return list(map(self.sheet.columns[position].__getitem__, self.rows.tolist()))

    def formulas(self, name: str) -> Flags:
        """Which cells of a column are formulas with no saved value."""
        cells = self.sheet_cells(name) if self.sheet and self.cells[name].has_nulls() else None
        return np.array([isinstance(cell, Formula) for cell in cells], bool) if cells else np.zeros(len(self), bool)

    def require_values(self, name: str) -> None:
        """Refuse a column that is needed, and that holds nothing but such formulas."""
        if self.sheet and self.cells[name].null_count() == len(self) and self.formulas(name).any():
            raise ValueError(f"{self.name}: column {quoted(name)} holds formulas with no saved value. {ADVICE}")

    def place(self, index: int, column: str) -> str:
        """Where a cell is, for a message."""
        if self.partial:
            return f"column {quoted(column)}"
        detail = f"position {self.rows[index]}" if self.lines is None else f"line {self.lines[index]}"
        return f"{self.name}, row {self.rows[index] + 1} ({detail}), column {quoted(column)}"


def column_of(cells: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, which Polars would take for a pattern if it looked like ^this$."""
    return cells.get_column(name).alias("")


def joined(batches: Sequence[Table]) -> Table:
    """The batches of one file as one table."""
    if len(batches) == 1:
        return batches[0]
    lines = [batch.lines for batch in batches if batch.lines is not None]
    return replace(
        batches[0],
        cells=reduce(pl.DataFrame.vstack, [batch.cells for batch in batches]),
        rows=np.concatenate([batch.rows for batch in batches]),
        notes=tuple(note for batch in batches for note in batch.notes),
        lines=np.concatenate(lines) if lines else None,
    )
