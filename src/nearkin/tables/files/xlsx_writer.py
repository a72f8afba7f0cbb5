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
import polars as pl
import xlsxwriter

from nearkin.runtime.arrays import Floats
from nearkin.tables.files.values import Percentage, as_written
from nearkin.tables.parsing.cells import Cells
from nearkin.tables.parsing.conventions import Evidence, settle
from nearkin.tables.parsing.dates import is_local_date, to_timedelta
from nearkin.tables.parsing.spellings import NO_QUANTITY, Spellings, is_text
from nearkin.tables.table import Table, column_of

_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
# A sheet keeps 15 digits. A leading zero or plus sign marks a code or a phone number.
_BARE_NUMBER = re.compile(r"-?(?:(?!0[0-9])[0-9.,]{1,15}%?|[0-9,]{0,14}[.,][0-9]+(?:e[-+][0-9]+)?|[1-9]e[-+][0-9]+)")
_CURRENCY = re.compile(" ?[$€£¥₹] ?(?!.*%)")
_LARGEST_WHOLE = 10**15
_COLUMN_WIDTH = 19  # a date and time fits


@dataclass(frozen=True)
class _Money:
    amount: float
    number_format: str


def write_sheet(tables: Iterable[Table], file: IO[bytes]) -> None:
    data = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(data, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True})
        sheet, line = book.add_worksheet(), 0
        style = cache(lambda code: book.add_format({"num_format": code}))

        def write(column: int, value: Any) -> None:
            if isinstance(value, Percentage):
                is_whole = round(100 * value.share, 9).is_integer()
                sheet.write_number(line, column, value.share, style("0%" if is_whole else "0.0#%"))
            elif isinstance(value, _Money):
                sheet.write_number(line, column, value.amount, style(value.number_format))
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
                if not line:
                    sheet.set_column(0, table.cells.width - 1, _COLUMN_WIDTH)
                    sheet.freeze_panes(1, 0)
                for row in [*([] if line else [table.cells.columns]), *rows]:
                    for column, value in enumerate(row):
                        write(column, value)
                    line += 1
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None
    file.write(data.getbuffer())


def _is_number(value: Any) -> bool:
    largest = np.inf if isinstance(value, float) else _LARGEST_WHOLE
    return isinstance(value, int | float | Decimal) and abs(float(value)) < largest


def _fits_calendar(value: Any) -> bool:
    return value.days >= 0 if isinstance(value, timedelta) else isinstance(value, time) or value.year > 1900


def _values(table: Table, name: str) -> list[Any]:
    """A column's cells. Those of a text file are typed if all are numbers or all dates, with a sure reading."""
    if name in table.originals:
        return [table.originals[name][row] for row in table.rows.tolist()]
    column = column_of(table.cells, name)
    kind = _kind_of(column) if table.lines is not None and is_text(column.dtype) else None
    values = _sure_values(table, name, kind) if kind else None
    if values is None:
        return column.to_list()
    typed = _typed_number if kind == "number" else _typed_date
    pairs = zip(column.to_list(), values.tolist(), strict=True)
    return [text if isnan(value) else typed(text, value) for text, value in pairs]


def _kind_of(column: pl.Series) -> str | None:
    """Whether every filled cell looks like a "number", or a "date", that a sheet can hold with nothing lost."""
    texts = [text for text in Spellings(column).normalized if text not in NO_QUANTITY]
    if not texts:
        return None
    if all(_BARE_NUMBER.fullmatch(_CURRENCY.sub("", text, count=1)) for text in texts):
        return "number"
    return "date" if all(map(is_local_date, texts)) else None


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
    reading = cells.numbers("%") if kind == "number" else cells.dates()
    return None if reading.stray.any() or reading.ambiguous.any() else reading.values


def _typed_number(text: str, number: float) -> float | Percentage | _Money:
    if currency := _CURRENCY.search(text := text.strip()):
        digits, symbol = "#,##0.00##" if number % 1 else "#,##0", f'"{currency[0]}"'
        return _Money(number, digits + symbol if currency.end() == len(text) else symbol + digits)
    return Percentage(number / 100) if "%" in text else number


def _typed_date(text: str, days: float) -> date:
    moment = datetime(1970, 1, 1) + to_timedelta(days)
    return moment if ":" in text else moment.date()
