"""Writing an xlsx sheet, in which numbers and dates are typed cells and text is never a formula."""

import io
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from math import isnan
from typing import IO, Any

import numpy as np
import xlsxwriter

from nearkin.runtime.arrays import Floats
from nearkin.tables.files.values import LARGEST_WHOLE, Percentage, as_written
from nearkin.tables.parsing.cells import PERCENT, Cells
from nearkin.tables.parsing.conventions import Evidence, Settlement
from nearkin.tables.parsing.dates import is_local_date, to_timedelta
from nearkin.tables.parsing.spellings import NO_QUANTITY, Spellings, is_text
from nearkin.tables.parsing.tokens import CURRENCY_SIGN, NUMERAL, Split
from nearkin.tables.schema.identifiers import is_named_as_id
from nearkin.tables.sheet import ErrorCell, Formula
from nearkin.tables.table import Table, column_of

_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
_CURRENCY = re.compile(f" ?{CURRENCY_SIGN} ?")
# The pattern of a number that a sheet can show as it is written. A plus sign marks a phone number.
_SHEET_PATTERN = re.compile(f"-?(?:{NUMERAL}%?|{_CURRENCY.pattern}-?{NUMERAL}|{NUMERAL}{_CURRENCY.pattern})")
# A sheet keeps 15 digits of a whole number. A leading zero or a space marks a code, and so does an e as in 12E45.
_SHEET_NUMERAL = "(?!0[0-9])[0-9.,]{1,15}|[0-9,]{0,14}[.,][0-9]+(?:[eE][-+][0-9]+)?|[1-9][eE][-+][0-9]+"
# Outside the model's columns, a number must be spelled as a sheet would show it, or have both marks. Others,
# such as 1.10 and 1,2, may be codes.
_AS_A_SHEET_SHOWS = "[0-9]+(?:[{mark}][0-9]*[1-9])?|.*[.].*,[0-9]+|.*,.*[.][0-9]+"
_FULL_YEAR = re.compile("[0-9]{4}")
_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_COLUMN_WIDTH = 19  # a date and time fits


@dataclass(frozen=True)
class _Money:
    amount: float
    number_format: str


class _Worksheet(xlsxwriter.worksheet.Worksheet):  # type: ignore[misc]
    """XlsxWriter can write an error only as the result of a formula. Here an empty formula is left out."""

    def _xml_formula_element(self, formula: str, result: str, attributes: Any = ()) -> None:
        if formula:
            return super()._xml_formula_element(formula, result, attributes)
        self._xml_start_tag("c", attributes)
        self._xml_data_element("v", result)
        self._xml_end_tag("c")


class _SheetWriter:
    """Writes tables into a workbook's one sheet, line by line."""

    def __init__(self, book: Any) -> None:
        self.sheet, self.line = book.add_worksheet(worksheet_class=_Worksheet), 0
        self.style = cache(lambda code: book.add_format({"num_format": code}))

    def write_header(self, table: Table) -> None:
        hidden = table.sheet.hidden_columns if table.sheet else frozenset()
        for column, name in enumerate(table.written_names):
            self.sheet.set_column(column, column, _COLUMN_WIDTH, None, {"hidden": column in hidden})
            self._write_text(column, name)
        self.sheet.freeze_panes(1, 0)

    def write_rows(self, table: Table) -> None:
        hidden = table.sheet.hidden_rows if table.sheet else frozenset()
        rows = zip(*(_values(table, name) for name in table.cells.columns), strict=True)
        for position, row in zip(table.rows.tolist(), rows, strict=True):
            self.line += 1
            if position in hidden:
                self.sheet.set_row(self.line, None, None, {"hidden": True})
            for column, value in enumerate(row):
                self._write_cell(column, value)

    def _write_cell(self, column: int, value: Any) -> None:
        sheet, line = self.sheet, self.line
        if isinstance(value, Percentage):
            is_whole = round(100 * value.share, 9).is_integer()
            sheet.write_number(line, column, value.share, self.style("0%" if is_whole else "0.0#%"))
        elif isinstance(value, _Money):
            sheet.write_number(line, column, value.amount, self.style(value.number_format))
        elif isinstance(value, ErrorCell) and value.text in _ERRORS:
            sheet.write_formula(line, column, "=", None, value.text)
        elif isinstance(value, Formula) and value.portable:
            sheet.write_formula(line, column, value.text, None, "")
        elif isinstance(value, bool):
            sheet.write_boolean(line, column, value)
        elif _is_number(value):
            sheet.write_number(line, column, float(value))
        elif type(value) in _FORMATS and _fits_calendar(value):
            sheet.write_datetime(line, column, value, self.style(_FORMATS[type(value)]))
        elif value == value:  # not NaN
            self._write_text(column, as_written(value) or "")

    def _write_text(self, column: int, text: str) -> None:
        if text.startswith("<r>"):  # XlsxWriter would take this for its own markup
            self.sheet.write_rich_string(self.line, column, text[0], text[1], text[2:])
        elif text:
            self.sheet.write_string(self.line, column, text)


def write_sheet(tables: Iterable[Table], file: IO[bytes]) -> None:
    data = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(data, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True})
        try:
            writer = _SheetWriter(book)
            for table in tables:
                if not writer.line:
                    writer.write_header(table)
                writer.write_rows(table)
        finally:
            _close(book)
    file.write(data.getbuffer())


def _close(book: Any) -> None:
    """XlsxWriter would wrap a full disk's OSError in one of its own."""
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _is_number(value: Any) -> bool:
    largest = np.inf if isinstance(value, float) else LARGEST_WHOLE
    return isinstance(value, int | float | Decimal) and abs(float(value)) < largest


def _fits_calendar(value: Any) -> bool:
    """Whether a sheet can hold a date, a time or a duration."""
    if isinstance(value, timedelta):
        return value.days >= 0
    return isinstance(value, time) or value.year > 1900


def _values(table: Table, name: str) -> list[Any]:
    """A column's cells. Those of a text file are typed if all are numbers or all dates, with a sure reading."""
    if (cells := table.sheet_cells(name)) is not None:
        return cells
    column = column_of(table.cells, name)
    kind = _kind_of(table, name) if table.lines is not None and is_text(column.dtype) else None
    values = _sure_values(table, name, kind) if kind else None
    if values is None:
        return column.to_list()
    typed = _typed_number if kind == "number" else _typed_date
    pairs = zip(column.to_list(), values.tolist(), strict=True)
    return [text if isnan(value) else typed(text, value) for text, value in pairs]


def _kind_of(table: Table, name: str) -> str | None:
    """Whether every filled cell is a "number", or a "date", that a sheet can hold with nothing lost."""
    read_as = table.kinds.get(name, "code" if is_named_as_id(name) or name in table.categories else None)
    texts = [text for text in Spellings(column_of(table.cells, name)).normalized if text not in NO_QUANTITY]
    if not texts or read_as == "code":
        return None
    if name not in table.date_formats and _fit_a_sheet(split := Split(texts)):
        return "number" if read_as == "number" or _are_surely_numbers(split, table.separator) else None
    sure = read_as == "date" or all(map(_FULL_YEAR.search, texts))
    return "date" if sure and all(map(is_local_date, texts)) else None


def _fit_a_sheet(split: Split) -> bool:
    return all(map(_SHEET_PATTERN.fullmatch, split.patterns)) and bool(split.matching(_SHEET_NUMERAL).all())


def _are_surely_numbers(split: Split, separator: str | None) -> bool:
    """Whether cells that have one numeral each cannot be codes."""
    as_shown = re.compile(_AS_A_SHEET_SHOWS.format(mark="," if separator == ";" else "."))
    has_sign = [pattern.lstrip("-") != NUMERAL for pattern in split.patterns]
    pairs = zip(split.pattern_codes.tolist(), split.numerals, strict=True)
    return all(has_sign[code] or as_shown.fullmatch(numeral) for code, numeral in pairs)


def _sure_values(table: Table, name: str, kind: str) -> Floats | None:
    """A column as numbers or days, unless any of its cells is in doubt."""
    conventions = table.conventions or {}
    own = Evidence(kind).add(table, name)
    try:
        convention = conventions.get(name) or Settlement({name: own}, table).convention(name)
    except ValueError:
        return None
    may_group = table.separator == ";" or "," in conventions.values()
    if may_group and own.counts["?."] and not (own.shown or conventions.get(name) or table.decimal):
        return None  # 1.234 may have a thousands point
    cells = Cells.of(table, name, convention)
    reading = cells.numbers(PERCENT) if kind == "number" else cells.dates(table.calendars.get(name))
    return None if reading.stray.any() or reading.ambiguous.any() else reading.values


def _typed_number(text: str, number: float) -> float | Percentage | _Money:
    text = text.strip()
    if currency := _CURRENCY.search(text):
        digits = "#,##0.00##" if number % 1 else "#,##0"
        symbol = f'"{currency[0]}"'
        return _Money(number, digits + symbol if currency.end() == len(text) else symbol + digits)
    return Percentage(number / 100) if "%" in text else number


def _typed_date(text: str, days: float) -> date:
    moment = datetime(1970, 1, 1) + to_timedelta(days)
    return moment if ":" in text else moment.date()
