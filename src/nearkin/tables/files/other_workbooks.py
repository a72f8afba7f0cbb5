"""Workbooks in xls, xlsb and ods, through calamine. It gives values without formats, so 24% is 0.24."""

from typing import IO, Any

from python_calamine import CalamineError, MergedCellsNotSupported, SheetVisibleEnum, load_workbook

from nearkin.tables import limits
from nearkin.tables.files.header import Expected
from nearkin.tables.files.values import LARGEST_WHOLE
from nearkin.tables.files.workbook import SheetCells, read_workbook
from nearkin.tables.table import Table


def read_other_workbook(file: IO[bytes], name: str, expected: Expected) -> Table:
    file.seek(0)
    try:
        return read_workbook(_Book(load_workbook(file), name), expected)
    except BaseException as error:
        # Damage can make calamine panic, which Python does not count among exceptions.
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"{name} is damaged, has a password, or is no workbook: {error}") from None


class _Book:
    def __init__(self, book: Any, name: str) -> None:
        self.name, self.sheet_count, self.defined_names = name, len(book.sheet_names), set[str]()
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        self._sheets = {title: _sheet(book, title) for title in visible}
        self.sizes = {title: sheet.height * sheet.width for title, (sheet, _) in self._sheets.items()}

    def read(self, title: str, most_rows: int = limits.MAX_ROWS) -> SheetCells:
        limits.check(self.name, self.sizes[title], limits.MAX_SHEET_CELLS, "cells in a sheet")
        (sheet, areas), rows = self._sheets[title], {}
        for line, cells in enumerate(sheet.iter_rows() if self.sizes[title] else (), start=1):
            if (values := list(map(_value, cells))).count(None) < len(values):
                rows[line] = values
            if len(rows) == most_rows:
                break
        columns = enumerate(map(list, zip(*rows.values(), strict=True)), start=1 + (sheet.start or (0, 0))[1])
        merged = [(left + 1, top + 1, right + 1, bottom + 1) for (top, left), (bottom, right) in areas]
        return SheetCells(list(rows), {at: cells for at, cells in columns if cells.count(None) < len(cells)}, merged)


def _sheet(book: Any, title: str) -> tuple[Any, list[Any]]:
    """A sheet and its merged cells, which calamine cannot read in an ods file."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(title, load_merged_cells=False), []


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell if cell.strip() else None
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < LARGEST_WHOLE else cell
