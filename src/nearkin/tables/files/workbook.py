"""Excel workbooks: the sheet that holds the table, as text cells."""

import io
import re
import zipfile
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.files.header import HEAD_ROWS, Expected, Rows, find_header
from nearkin.tables.names import distinct_names, quoted
from nearkin.tables.parsing.numbers import decimal_mark
from nearkin.tables.table import Table

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_CELL_ADDRESS = r' r="[A-Z]{1,3}[0-9]+"'


def read_workbook(data: bytes, name: str, expected: Expected) -> Table:
    """The first sheet with the most expected names or, if none has any, the largest sheet."""
    import fastexcel

    try:
        _check_size(data, name)
        book = fastexcel.read_excel(data)
        sheets = {title: _load(book, title) for title in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise ValueError(f"{name} is not a readable xlsx workbook: {str(error).splitlines()[0]}") from None
    heads = {title: _head(cells) for title, cells in sheets.items() if cells.height}
    if not heads:
        raise ValueError(f"{name} is empty")

    def merit(title: str) -> tuple[int, bool, int]:
        matches = max(expected.matches(heads[title]))
        return matches, sheets[title].width > 2, 0 if matches else sheets[title].height

    title = max(heads, key=merit)
    header = find_header(heads[title], expected)
    lines = sheets[title]["line"].to_numpy().astype(np.int64)[header.start :]
    cells = sheets[title].drop("line")[header.start :]
    cells.columns = distinct_names([*header.names, *[""] * cells.width][: cells.width])
    notes = (f"Read the sheet {quoted(title)}.",) if len(heads) > 1 else ()
    decimal = decimal_mark(cells)
    return Table(cells, np.arange(len(cells)), name, notes + header.notes, header.named, decimal=decimal, lines=lines)


def _check_size(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(name, size, limits.MAX_WORKBOOK_BYTES, "bytes when unpacked")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                xml = pl.Series([archive.read(member).decode("latin-1")])
                addresses = xml.str.extract_all(_CELL_ADDRESS)[0].str.slice(4).str.strip_suffix('"')
                if len(addresses):
                    limits.check(name, _area(addresses), limits.MAX_SHEET_CELLS, "cells in the used part of a sheet")


def _area(addresses: pl.Series) -> int:
    """How many cells there are from A1 to the farthest of addresses such as AB12."""
    letters = max(addresses.str.strip_chars_end("0123456789").unique(), key=lambda text: (len(text), text))
    width = sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    heights = addresses.str.replace("^[A-Z]+", "").cast(pl.Float64).to_numpy()
    return int(width * min(heights.max(), limits.MAX_CELLS))


def _load(book: "ExcelReader", title: str) -> pl.DataFrame:
    """A sheet's rows that are not empty, as text, after a column of their line numbers."""
    sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return pl.DataFrame()
    text = pl.DataFrame(sheet)
    numbers = pl.DataFrame(book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float"))
    columns = [_as_shown(*pair).alias(pair[0].name) for pair in zip(text, numbers, strict=True)]
    cells = pl.DataFrame([column for column in columns if column.count()])
    if not cells.width:
        return cells
    filled = pl.any_horizontal(pl.exclude("line").str.strip_chars() != "")
    return cells.with_row_index("line", offset=1).filter(filled)


def _as_shown(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Mend fastexcel's text, which rounds numbers to nine decimals, and gives dates a time and times a date."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    text = numbers.cast(pl.String).zip_with(rounded, text)
    return text.str.replace(r"^1899-12-31 ", "").str.replace(r"^([0-9]{4}-[0-9-]{5}) 00:00:00$", "${1}")


def _head(cells: pl.DataFrame) -> Rows:
    return [[(cell or "").strip() for cell in row[1:]] for row in cells.head(HEAD_ROWS).rows()]
