"""Workbooks of any format: choosing the sheet, and finding the table in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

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
        """Give a merged cell's value to all that it covers. A title or a note, which starts a row, is not repeated."""
        order = sorted(self.columns)
        for left, top, right, bottom in self.merged:
            first, end = bisect_left(self.lines, top), bisect_right(self.lines, bottom)
            if left in self.columns and first < end and self.lines[first] == top:
                right = right if first >= across_from and left > order[0] else left
                for column in order[bisect_left(order, left) : bisect_right(order, right)]:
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
        return matches, len(heads[title][0]) > 1, 0 if matches else book.sizes[title]

    title = max(heads, key=merit)
    table = _table(book, book.read(title), expected)
    note = f"Read the sheet {quoted(title)}. To read another, name it in --sheet."
    return replace(table, notes=(note,) * (len(heads) > 1) + table.notes)


def _table(book: Book, sheet: SheetCells, expected: Expected) -> Table:
    skipped = bisect_right(sheet.lines, expected.skip_rows or 0)
    left = {
        at: cells[skipped:] for at, cells in sheet.columns.items() if any(cell is not None for cell in cells[skipped:])
    }
    if not left:
        raise ValueError(f"{book.name} is empty after the rows that --skip-rows skips")
    sheet = replace(sheet, lines=sheet.lines[skipped:], columns=left)
    height = len(sheet.lines)
    sheet.fill_merged(across_from=height)
    header = find_header(sheet.texts(0, HEAD_ROWS), expected)
    sheet.fill_merged(across_from=header.start)
    names = distinct_names([*header.names, *[""] * len(sheet.columns)][: len(sheet.columns)])
    lines, last = np.array(sheet.lines, np.int64), max(header.start, height - FOOTER_ROWS)
    tail = pl.DataFrame(sheet.texts(last, height), dict.fromkeys(names, pl.String), orient="row")
    [kept] = without_footer([Table(tail, lines[last:], lines=lines[last:])], expected.categories)
    # To the footer's rules, a row of formulas or errors looks empty.
    end = height if all(cell is None for cell in _after(sheet, last + len(kept))) else last + len(kept)
    rows = slice(header.start, end)
    lines, notes = lines[rows], header.notes + kept.notes * (end < height)
    columns = [column[rows] for _, column in sorted(sheet.columns.items())]
    if gaps := int((np.diff(lines) - 1).sum()):
        if len(columns) == 1:
            filled = dict(zip(lines.tolist(), columns[0], strict=True))
            lines = np.arange(lines[0], lines[-1] + 1)
            columns = [list(map(filled.get, lines.tolist()))]
        else:
            notes += (f"Skipped {counted(gaps, 'empty row')}.",)
    header_line = 0 if header.row is None else sheet.lines[header.row]
    addresses = Addresses([header_line, *lines.tolist()], sorted(sheet.columns), book.defined_names)
    columns = [[addresses.moved(cell) if isinstance(cell, Formula) else cell for cell in cells] for cells in columns]
    formulas = [[cell for cell in cells if isinstance(cell, Formula)] for cells in columns]
    if count := sum(map(len, formulas)):
        where = listed([name for name, some in zip(names, formulas, strict=True) if some])
        notes += (f"Took {counted(count, 'formula')} with no saved value for missing, in {where}. {ADVICE}",)
    unportable = sum(not formula.portable for some in formulas for formula in some)
    left_behind = {
        "styles, comments and charts": True,
        counted(book.sheet_count - 1, "other sheet"): book.sheet_count - 1,
        "the lines above and below the table": skipped or header.start > header.named or end < height,
        f"{counted(sheet.computed, 'formula')}, whose values are kept": sheet.computed,
        f"cells outside the table, so {counted(unportable, 'formula')} that use them became text": unportable,
    }
    hidden = (
        at for at, column in enumerate(sorted(sheet.columns)) if any(column in run for run in sheet.hidden_columns)
    )
    details = Sheet(
        columns,
        frozenset(hidden),
        frozenset(np.flatnonzero(np.isin(lines, list(sheet.hidden_lines))).tolist()),
        tuple(what for what, present in left_behind.items() if present),
    )
    cells = pl.DataFrame({name: from_objects(_compared(cells)) for name, cells in zip(names, columns, strict=True)})
    written = header.as_written(sheet.texts(0, header.start, trim=str))
    return Table(
        cells, np.arange(len(cells)), book.name, notes, header.named, lines=lines, header=written, sheet=details
    )


def _after(sheet: SheetCells, start: int) -> Iterator[Any]:
    return (cell for column in sheet.columns.values() for cell in _compared(column[start:]))


def _compared(cells: list[Any]) -> list[Any]:
    return [None if isinstance(cell, NoValue) else cell for cell in cells]
