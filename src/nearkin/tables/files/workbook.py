"""Workbooks of any format: choosing the sheet, and finding the table in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import counted, listed, quoted
from nearkin.tables.files.footer import FOOTER_ROWS, without_footer
from nearkin.tables.files.formulas import Addresses
from nearkin.tables.files.header import HEAD_ROWS, Expected, TextRows, find_header
from nearkin.tables.files.values import as_written, from_objects
from nearkin.tables.names import distinct_names, find_name
from nearkin.tables.sheet import ADVICE, Formula, NoValue, Sheet
from nearkin.tables.table import Table


@dataclass
class SheetCells:
    """The rows and columns that hold anything: `columns[column][index]` is in the row numbered `lines[index]`."""

    lines: list[int] = field(default_factory=list)
    columns: dict[int, list[Any]] = field(default_factory=dict)
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The left, top, right and bottom of each merged cell."""
    hidden_lines: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    computed: int = 0
    """How many formulas have a saved value."""

    def texts(self, start: int, stop: int, trim: Callable[[str], str] = str.strip) -> TextRows:
        columns = (_compared(column[start:stop]) for _, column in sorted(self.columns.items()))
        return [[trim(as_written(cell) or "") for cell in row] for row in zip(*columns, strict=True)]

    def fill_merged(self, *, across_from: int) -> None:
        """Give a merged cell's value to all that it covers.

        It is repeated across columns only from the row at index `across_from`. Nor is one that starts a row, which is
        a title or a note.
        """
        order = sorted(self.columns)
        for left, top, right, bottom in self.merged:
            first, end = bisect_left(self.lines, top), bisect_right(self.lines, bottom)
            has_value = left in self.columns and first < end and self.lines[first] == top
            if not has_value:
                continue
            last = right if first >= across_from and left > order[0] else left
            for column in order[bisect_left(order, left) : bisect_right(order, last)]:
                self.columns[column][first:end] = [self.columns[left][first]] * (end - first)


class Book(Protocol):
    """A workbook of any format."""

    name: str
    sheet_count: int
    defined_names: set[str]
    sizes: dict[str, int]
    """The titles of the visible sheets, each with some measure of how much it holds."""

    def read(self, title: str, most_rows: int = ...) -> SheetCells: ...


def read_workbook(book: Book, expected: Expected) -> Table:
    """The sheet that the user named; or the first with the most expected names; or else the largest."""
    titles = list(book.sizes)
    if expected.sheet is not None:
        titles = [find_name(expected.sheet, titles, book.name, "sheet")]
    tops = {title: book.read(title, HEAD_ROWS).texts(0, HEAD_ROWS) for title in titles}
    heads = {title: head for title, head in tops.items() if any(map(any, head))}
    if not heads:
        raise ValueError(f"{book.name} is empty")

    def merit(title: str) -> tuple[int, bool, int]:
        matches = max(expected.matches(heads[title]))
        has_several_columns = len(heads[title][0]) > 1
        return matches, has_several_columns, 0 if matches else book.sizes[title]

    title = max(heads, key=merit)
    table = _table(book, book.read(title), expected)
    if len(heads) == 1:
        return table
    note = f"Read the sheet {quoted(title)}. To read another, name it in --sheet."
    return replace(table, notes=(note, *table.notes))


def _table(book: Book, whole_sheet: SheetCells, expected: Expected) -> Table:
    """The table between a sheet's header and its footer."""
    sheet = _below_line(whole_sheet, expected.skip_rows or 0)
    if not sheet.columns:
        raise ValueError(f"{book.name} is empty after the rows that --skip-rows skips")
    height, width = len(sheet.lines), len(sheet.columns)
    sheet.fill_merged(across_from=height)  # only downward, until the header is known
    header = find_header(sheet.texts(0, HEAD_ROWS), expected)
    sheet.fill_merged(across_from=header.start)
    names = distinct_names([*header.names[:width], *[""] * (width - len(header.names))])

    end, footer_notes = _end_of_data(sheet, names, header.start, expected)
    lines, columns, gap_notes = _data_rows(sheet, slice(header.start, end))
    header_line = 0 if header.row is None else sheet.lines[header.row]
    addresses = Addresses([header_line, *lines.tolist()], sorted(sheet.columns), book.defined_names)
    columns = [[addresses.moved(cell) if isinstance(cell, Formula) else cell for cell in cells] for cells in columns]
    formulas = [[cell for cell in cells if isinstance(cell, Formula)] for cells in columns]
    notes = (*header.notes, *footer_notes, *gap_notes, *_formula_notes(names, formulas))

    has_other_lines = height < len(whole_sheet.lines) or header.start > int(header.named) or end < height
    details = Sheet(
        columns,
        _hidden_positions(sheet),
        frozenset(np.flatnonzero(np.isin(lines, list(sheet.hidden_lines))).tolist()),
        _left_behind(book, sheet, formulas, has_other_lines=has_other_lines),
    )
    cells = pl.DataFrame({name: from_objects(_compared(cells)) for name, cells in zip(names, columns, strict=True)})
    written = header.as_written(sheet.texts(0, header.start, trim=str))
    return Table(
        cells, np.arange(len(cells)), book.name, notes, header.named, lines=lines, header=written, sheet=details
    )


def _below_line(sheet: SheetCells, line: int) -> SheetCells:
    """The rows after a line, and the columns that hold anything there."""
    skipped = bisect_right(sheet.lines, line)
    columns = {at: cells[skipped:] for at, cells in sheet.columns.items()}
    filled = {at: cells for at, cells in columns.items() if any(cell is not None for cell in cells)}
    return replace(sheet, lines=sheet.lines[skipped:], columns=filled)


def _end_of_data(sheet: SheetCells, names: list[str], start: int, expected: Expected) -> tuple[int, tuple[str, ...]]:
    """The index of the row at which a footer starts, or else the sheet's height; and the notes on that footer."""
    height = len(sheet.lines)
    tail_start = max(start, height - FOOTER_ROWS)
    tail = pl.DataFrame(sheet.texts(tail_start, height), dict.fromkeys(names, pl.String), orient="row")
    lines = np.array(sheet.lines[tail_start:], np.int64)
    [kept] = without_footer([Table(tail, lines, lines=lines)], expected.categories)
    end = tail_start + len(kept)
    # To the footer's rules, a row of formulas or errors looks empty.
    if all(cell is None for cell in _after(sheet, end)):
        return height, ()
    return end, kept.notes


def _data_rows(sheet: SheetCells, rows: slice) -> tuple[NDArray[np.int64], list[list[Any]], tuple[str, ...]]:
    """Their line numbers, their cells column by column, and a note on any empty rows among them."""
    lines = np.array(sheet.lines[rows], np.int64)
    columns = [column[rows] for _, column in sorted(sheet.columns.items())]
    gaps = int((np.diff(lines) - 1).sum())
    if not gaps:
        return lines, columns, ()
    if len(columns) > 1:
        return lines, columns, (f"Skipped {counted(gaps, 'empty row')}.",)
    # In a single column, an empty row is a missing cell.
    filled = dict(zip(lines.tolist(), columns[0], strict=True))
    every_line = np.arange(lines[0], lines[-1] + 1)
    return every_line, [list(map(filled.get, every_line.tolist()))], ()


def _formula_notes(names: list[str], formulas: Sequence[Sized]) -> tuple[str, ...]:
    """Given each column's formulas that have no saved value."""
    count = sum(map(len, formulas))
    if not count:
        return ()
    where = listed([name for name, some in zip(names, formulas, strict=True) if some])
    return (f"Took {counted(count, 'formula')} with no saved value for missing, in {where}. {ADVICE}",)


def _hidden_positions(sheet: SheetCells) -> frozenset[int]:
    """Which of the table's columns the sheet hides."""
    columns = enumerate(sorted(sheet.columns))
    return frozenset(at for at, column in columns if any(column in run for run in sheet.hidden_columns))


def _left_behind(
    book: Book, sheet: SheetCells, formulas: list[list[Formula]], *, has_other_lines: bool
) -> tuple[str, ...]:
    """What the workbook has that a copy of its table will lack."""
    lost = ["styles, comments and charts"]
    if book.sheet_count > 1:
        lost.append(counted(book.sheet_count - 1, "other sheet"))
    if has_other_lines:
        lost.append("the lines above and below the table")
    if sheet.computed:
        lost.append(f"{counted(sheet.computed, 'formula')}, whose values are kept")
    if unportable := sum(not formula.portable for some in formulas for formula in some):
        lost.append(f"cells outside the table, so {counted(unportable, 'formula')} that use them became text")
    return tuple(lost)


def _after(sheet: SheetCells, start: int) -> Iterator[Any]:
    """Every cell from the row at index `start` on."""
    return (cell for column in sheet.columns.values() for cell in _compared(column[start:]))


def _compared(cells: list[Any]) -> list[Any]:
    """The cells as a model sees them: an error, or a formula with no saved value, is missing."""
    return [None if isinstance(cell, NoValue) else cell for cell in cells]
