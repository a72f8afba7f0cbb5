"""Workbooks in xls, xlsb and ods, through calamine. It gives values without formats, so 24% is 0.24."""

import re
from datetime import date, datetime, time, timedelta
from typing import IO, Any

from python_calamine import (
    CalamineError,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from nearkin.tables import limits
from nearkin.tables.files.header import HEAD_ROWS, Expected
from nearkin.tables.files.hidden_cells import Hidden, hidden_cells
from nearkin.tables.files.values import LARGEST_WHOLE
from nearkin.tables.files.workbook import SheetCells, read_workbook
from nearkin.tables.sheet import ErrorCell
from nearkin.tables.table import Table

# How an ods file holds a duration. Calamine makes a time of one that is under a day, and leaves any other as text.
_ISO_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d?)M(\d\d?(?:\.\d+)?)S")


def read_other_workbook(file: IO[bytes], name: str, expected: Expected) -> Table:
    file.seek(0)
    try:
        return read_workbook(_Book(file, name), expected)
    except BaseException as error:
        # Damage can make calamine panic, which Python does not count among exceptions.
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"{name} is damaged, has a password, or is no workbook: {error}") from None


class _Book:
    def __init__(self, file: IO[bytes], name: str) -> None:
        book = load_workbook(file)
        self.name = name
        self.sheet_count = len(book.sheet_names)
        self.defined_names: set[str] = set()
        self._file = file
        self._titles = book.sheet_names
        self._sheets = {
            sheet.name: _sheet(book, sheet.name)
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
        self.sizes = {title: sheet.height * sheet.width for title, (sheet, _) in self._sheets.items()}

    def read(self, title: str, most_rows: int = limits.MAX_ROWS) -> SheetCells:
        limits.check(self.name, self.sizes[title], limits.MAX_SHEET_CELLS, "cells in a sheet")
        sheet, areas = self._sheets[title]
        rows = _filled_rows(sheet, most_rows) if self.sizes[title] else {}
        first_column = sheet.start[1] + 1 if sheet.start else 1
        numbered = enumerate(map(list, zip(*rows.values(), strict=True)), start=first_column)
        columns = {at: _with_durations(cells) for at, cells in numbered if cells.count(None) < len(cells)}
        merged = [(left + 1, top + 1, right + 1, bottom + 1) for (top, left), (bottom, right) in areas]
        # Only the head is read while a sheet is being chosen.
        hidden = self._hidden(title) if most_rows > HEAD_ROWS else Hidden()
        last_line = max(rows, default=0)
        hidden_lines = {line for run in hidden.rows for line in range(run.start, min(run.stop, last_line + 1))}
        return SheetCells(list(rows), columns, merged, hidden_lines, hidden.columns)

    def _hidden(self, title: str) -> Hidden:
        try:
            return hidden_cells(self._file, self._titles.index(title))
        except ValueError as error:
            raise ValueError(f"{self.name} is damaged: {error}") from None


def _sheet(book: Any, title: str) -> tuple[Any, list[Any]]:
    """A sheet and its merged cells, which calamine cannot read in an ods file."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(title, load_merged_cells=False), []


def _filled_rows(sheet: Any, most_rows: int) -> dict[int, list[Any]]:
    """The values of the first rows that hold anything, by line."""
    rows = {}
    for line, cells in enumerate(sheet.iter_rows(preserve_errors=True), start=1):
        values = list(map(_value, cells))
        if values.count(None) < len(values):
            rows[line] = values
        if len(rows) == most_rows:
            break
    return rows


def _value(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return ErrorCell(cell.value)
    if isinstance(cell, str) and (found := _ISO_DURATION.fullmatch(cell)):
        span = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=float(found[4]))
        return -span if found[1] else span
    if isinstance(cell, str):
        return cell if cell.strip() else None
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < LARGEST_WHOLE else cell


def _with_durations(cells: list[Any]) -> list[Any]:
    """In a column that has a duration, a time is a shorter one."""
    if timedelta not in map(type, cells):
        return cells
    return [datetime.combine(date.min, cell) - datetime.min if isinstance(cell, time) else cell for cell in cells]
