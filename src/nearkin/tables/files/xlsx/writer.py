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
from nearkin.tables.parsing.conventions import Evidence, settle
from nearkin.tables.parsing.dates import is_local_date, to_timedelta
from nearkin.tables.parsing.spellings import NO_QUANTITY, Spellings, is_text
from nearkin.tables.schema.identifiers import is_named_as_id
from nearkin.tables.sheet import ErrorCell, Formula, Sheet
from nearkin.tables.table import Table, column_of

_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
# A leading zero or plus sign marks a code or a phone number.
_BARE_NUMBER = re.compile(r"-?(?:(?!0[0-9])[0-9.,]{1,15}%?|[0-9,]{0,14}[.,][0-9]+(?:e[-+][0-9]+)?|[1-9]e[-+][0-9]+)")
_CURRENCY = re.compile(" ?[$€£¥₹] ?(?!.*%)")
# Outside the model's columns, a number must be spelled as a sheet would show it, or have both marks. Others,
# such as 1.10 and 1,2, may be codes.
_PLAIN_NUMBER = "-?(?:0|[1-9][0-9]*)(?:[{mark}][0-9]*[1-9])?|.*[.].*,[0-9]+|.*,.*[.][0-9]+"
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


def write_sheet(tables: Iterable[Table], file: IO[bytes]) -> None:
    data = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(data, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True})
        sheet, line = book.add_worksheet(worksheet_class=_Worksheet), 0
        style = cache(lambda code: book.add_format({"num_format": code}))

        def write(column: int, value: Any) -> None:
            if isinstance(value, Percentage):
                is_whole = round(100 * value.share, 9).is_integer()
                sheet.write_number(line, column, value.share, style("0%" if is_whole else "0.0#%"))
            elif isinstance(value, _Money):
                sheet.write_number(line, column, value.amount, style(value.number_format))
            elif isinstance(value, ErrorCell) and value.text in _ERRORS:
                sheet.write_formula(line, column, "=", None, value.text)
            elif isinstance(value, Formula) and value.portable:
                sheet.write_formula(line, column, value.text, None, "")
            elif isinstance(value, bool):
                sheet.write_boolean(line, column, value)
            elif _is_number(value):
                sheet.write_number(line, column, float(value))
            elif type(value) in _FORMATS and _fits_calendar(value):
                sheet.write_datetime(line, column, value, style(_FORMATS[type(value)]))
            elif value == value and (text := as_written(value)):
                if text.startswith("<r>"):  # XlsxWriter would take this for its own markup
                    sheet.write_rich_string(line, column, text[0], text[1], text[2:])
                else:
                    sheet.write_string(line, column, text)

        try:
            for table in tables:
                rows = zip(*(_values(table, name) for name in table.cells.columns), strict=True)
                details = table.sheet or Sheet([])
                if not line:
                    for column, name in enumerate(table.written_names):
                        sheet.set_column(
                            column, column, _COLUMN_WIDTH, None, {"hidden": column in details.hidden_columns}
                        )
                        write(column, name)
                    sheet.freeze_panes(1, 0)
                for position, row in zip(table.rows.tolist(), rows, strict=True):
                    line += 1
                    if position in details.hidden_rows:
                        sheet.set_row(line, None, None, {"hidden": True})
                    for column, value in enumerate(row):
                        write(column, value)
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
    file.write(data.getbuffer())


def _is_number(value: Any) -> bool:
    largest = np.inf if isinstance(value, float) else LARGEST_WHOLE
    return isinstance(value, int | float | Decimal) and abs(float(value)) < largest


def _fits_calendar(value: Any) -> bool:
    return value.days >= 0 if isinstance(value, timedelta) else isinstance(value, time) or value.year > 1900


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
    if name not in table.date_formats and all(
        _BARE_NUMBER.fullmatch(_CURRENCY.sub("", text, count=1)) for text in texts
    ):
        plain = re.compile(_PLAIN_NUMBER.format(mark="," if table.separator == ";" else "."))
        sure = all(plain.fullmatch(text) or _CURRENCY.search(text) or "%" in text for text in texts)
        return "number" if sure or read_as == "number" else None
    sure = read_as == "date" or all(map(_FULL_YEAR.search, texts))
    return "date" if sure and all(map(is_local_date, texts)) else None


def _sure_values(table: Table, name: str, kind: str) -> Floats | None:
    """A column as numbers or days, unless any of its cells is in doubt."""
    conventions, own = table.conventions or {}, Evidence(kind).add(table, name)
    try:
        convention = conventions.get(name) or settle({name: own}, table, {})[name]
    except ValueError:
        return None
    may_group = table.separator == ";" or "," in conventions.values()
    if may_group and own.counts["?."] and not (own.shown or conventions.get(name) or table.decimal):
        return None  # 1.234 may have a thousands point
    cells = Cells.of(table, name, convention)
    reading = cells.numbers(PERCENT) if kind == "number" else cells.dates()
    return None if reading.stray.any() or reading.ambiguous.any() else reading.values


def _typed_number(text: str, number: float) -> float | Percentage | _Money:
    if currency := _CURRENCY.search(text := text.strip()):
        digits, symbol = "#,##0.00##" if number % 1 else "#,##0", f'"{currency[0]}"'
        return _Money(number, digits + symbol if currency.end() == len(text) else symbol + digits)
    return Percentage(number / 100) if "%" in text else number


def _typed_date(text: str, days: float) -> date:
    moment = datetime(1970, 1, 1) + to_timedelta(days)
    return moment if ":" in text else moment.date()
