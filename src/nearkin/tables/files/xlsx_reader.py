"""Excel workbooks: the sheet that holds the table, with each cell's type and what its format shows.

The XML is read here because the quick libraries drop formats and merged cells, and allocate a sheet's whole rectangle.
"""

import re
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, iterparse, parse

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.files.footer import FOOTER_ROWS, without_footer
from nearkin.tables.files.header import HEAD_ROWS, Expected, TextRows, find_header
from nearkin.tables.files.values import Percentage, as_written, from_objects
from nearkin.tables.names import counted, distinct_names, quoted
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.table import Table

_BUILT_IN_FORMATS = {
    **dict.fromkeys([9, 10], "0%"),
    **dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)], "d"),
    **dict.fromkeys([*range(18, 22), *range(32, 36), 45, 47], "h"),
    46: "[h]",
}
# The parts of a number format that are shown as they stand, or that set a color or a locale.
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]')
_ESCAPE = re.compile("_x([0-9A-CE-F][0-9A-F]{3})_")


@dataclass
class _Sheet:
    """The rows and columns that hold anything: `columns[column][index]` is in the row numbered `lines[index]`."""

    lines: list[int] = field(default_factory=list)
    columns: dict[int, list[Any]] = field(default_factory=dict)
    merged: list[str] = field(default_factory=list)

    def texts(self, start: int, stop: int) -> TextRows:
        columns = (column[start:stop] for _, column in sorted(self.columns.items()))
        return [[(as_written(cell) or "").strip() for cell in row] for row in zip(*columns, strict=True)]

    def fill_merged(self, *, across_from: int) -> None:
        """Give a merged cell's value to all that it covers. A title or a note, which starts a row, is not repeated."""
        order = sorted(self.columns)
        for area in self.merged:
            (left, top), (right, bottom) = map(_address, (area.split(":") * 2)[:2])
            first, end = bisect_left(self.lines, top), bisect_right(self.lines, bottom)
            if left in self.columns and first < end and self.lines[first] == top:
                right = right if first >= across_from and left > order[0] else left
                for column in order[bisect_left(order, left) : bisect_right(order, right)]:
                    self.columns[column][first:end] = [self.columns[left][first]] * (end - first)


def read_workbook(file: IO[bytes], name: str, expected: Expected) -> Table:
    """The first sheet with the most expected names or, if none has any, the largest sheet."""
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check(name, size, limits.MAX_WORKBOOK_BYTES, "bytes when unpacked")
            book = _Book(archive, name)
            heads = {title: head for title in book.sheets if (head := book.read(title, HEAD_ROWS).texts(0, HEAD_ROWS))}
            if not heads:
                raise ValueError(f"{name} is empty")

            def merit(title: str) -> tuple[int, bool, int]:
                matches, size = max(expected.matches(heads[title])), archive.getinfo(book.sheets[title]).file_size
                return matches, len(heads[title][0]) > 1, 0 if matches else size

            title = max(heads, key=merit)
            table = _table(book.read(title), name, expected)
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, RuntimeError, EOFError) as error:
        if str(error).startswith(name):
            raise
        raise ValueError(f"{name} is not a readable xlsx workbook: {error}") from None
    return replace(table, notes=(f"Read the sheet {quoted(title)}.",) * (len(heads) > 1) + table.notes)


def _table(sheet: _Sheet, name: str, expected: Expected) -> Table:
    height = len(sheet.lines)
    sheet.fill_merged(across_from=height)
    header = find_header(sheet.texts(0, HEAD_ROWS), expected)
    sheet.fill_merged(across_from=header.start)
    names = distinct_names([*header.names, *[""] * len(sheet.columns)][: len(sheet.columns)])
    lines, last = np.array(sheet.lines, np.int64), max(header.start, height - FOOTER_ROWS)
    tail = pl.DataFrame(sheet.texts(last, height), dict.fromkeys(names, pl.String), orient="row")
    [kept] = without_footer([Table(tail, lines[last:], lines=lines[last:])], expected.categories)
    rows = slice(header.start, last + len(kept))
    lines, notes = lines[rows], header.notes + kept.notes
    columns = [column[rows] for _, column in sorted(sheet.columns.items())]
    if gaps := int((np.diff(lines) - 1).sum()):
        if len(columns) == 1:
            filled = dict(zip(lines.tolist(), columns[0], strict=True))
            lines = np.arange(lines[0], lines[-1] + 1)
            columns = [list(map(filled.get, lines.tolist()))]
        else:
            notes += (f"Skipped {counted(gaps, 'empty row')}.",)
    cells = pl.DataFrame(dict(zip(names, map(from_objects, columns), strict=True)))
    originals = {
        name: values for name, values, dtype in zip(names, columns, cells.dtypes, strict=True) if dtype == pl.String
    }
    return Table(
        cells, np.arange(len(cells)), name, notes, header.named, lines=lines, is_sheet=True, originals=originals
    )


class _Book:
    """The visible sheets of a workbook, and the text and number formats that they share."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError(f"{name} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        book, links = self._tree("xl/workbook.xml"), self._tree("xl/_rels/workbook.xml.rels")
        paths = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        parts = {link.get("Type", "").rpartition("/")[2]: paths[link.get("Id")] for link in links}
        self.sheets = {
            sheet.get("name", ""): paths[link]
            for sheet in book.iterfind("{*}sheets/*")
            for key, link in sheet.items()
            if key.endswith("}id") and sheet.get("state", "visible") == "visible"
        }
        strings = self._elements(parts["sharedStrings"], "}si") if "sharedStrings" in parts else ()
        self.strings = [_rich_text(item) for item in strings]
        in_1904 = any(item.get("date1904") in ("1", "true") for item in book.iterfind("{*}workbookPr"))
        styles = self._tree(parts["styles"]) if "styles" in parts else Element("")
        codes = {str(number): code for number, code in _BUILT_IN_FORMATS.items()}
        codes |= {item.attrib["numFmtId"]: item.attrib["formatCode"] for item in styles.iterfind("{*}numFmts/*")}
        used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
        self.readers = {str(style): _reader(code, in_1904) for style, code in enumerate(used)}

    def read(self, title: str, most_rows: int = limits.MAX_ROWS) -> _Sheet:
        sheet, line = _Sheet(), 0
        for row in self._elements(self.sheets[title], ("}row", "}mergeCell")):
            if area := row.get("ref"):
                sheet.merged.append(area)
                continue
            line, column, index, is_filled = max(line + 1, int(row.get("r", 0))), 0, len(sheet.lines), False
            for cell in row:
                column = max(column + 1, _column(cell.get("r", "").rstrip("0123456789")))
                if (value := self._value(cell)) is not None:
                    values = sheet.columns.setdefault(column, [])
                    values += [None] * (index - len(values)) + [value]
                    is_filled = True
            if is_filled:
                sheet.lines.append(line)
                cells = max(line, len(sheet.lines) * len(sheet.columns))
                limits.check(self.name, cells, limits.MAX_SHEET_CELLS, "cells in a sheet")
                if len(sheet.lines) == most_rows:
                    break
        for values in sheet.columns.values():
            values += [None] * (len(sheet.lines) - len(values))
        return sheet

    def _value(self, cell: Element) -> Any:
        kind = cell.get("t", "n")
        if not len(cell) or kind == "e":
            return None
        text = cell[-1].text if cell[-1].tag.endswith("}v") else cell.findtext("{*}v")
        if kind == "inlineStr":
            text = "".join(map(_rich_text, cell.iterfind("{*}is")))
        elif text and kind == "n":
            return self.readers.get(cell.get("s", "0"), _number)(float(text))
        elif text and kind == "b":
            return text in ("1", "true")
        elif text and kind == "s":
            text = self.strings[int(text)]
        return text if text and not text.isspace() else None

    def _tree(self, path: str) -> Element:
        with self.archive.open(path) as file:
            return parse(file).getroot()

    def _elements(self, path: str, tags: str | tuple[str, ...]) -> Iterator[Element]:
        with self.archive.open(path) as file:
            for _, element in iterparse(file):
                if element.tag.endswith(tags):
                    yield element
                    element.clear()


def _rich_text(item: Element) -> str:
    """The text of a string's runs, without any guide to its pronunciation."""
    runs = (run.text if run.tag.endswith("}t") else run.findtext("{*}t") for run in item if run.tag[-4:] != "}rPh")
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), "".join(filter(None, runs)))


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[:3])))


def _address(cell: str) -> tuple[int, int]:
    letters = cell.rstrip("0123456789")
    return _column(letters), int(cell[len(letters) :])


def _reader(code: str, in_1904: bool) -> Callable[[float], Any]:
    """What turns a cell's number into the value that this number format shows."""
    code = _DECORATION.sub("", code.lower()).partition(";")[0]
    if "%" in code:
        return Percentage
    if re.fullmatch("00+", code):  # a postcode, or an id with leading zeros
        return lambda number: f"{number:0{len(code)}.0f}" if number.is_integer() else number
    if re.search("[ydmhs]", code):
        kind = "duration" if "[" in code else "time" if re.fullmatch("[^yd]*[hs][^yd]*", code) else "date"
        return partial(_moment, kind, in_1904)
    return _number


def _number(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _moment(kind: str, in_1904: bool, days: float) -> Any:
    try:
        span = to_timedelta(days)
        if kind == "duration":
            return span
        # Excel counts a 29 February in 1900, so earlier days have numbers that are one less.
        moment = (datetime(1904, 1, 1) if in_1904 else datetime(1899, 12, 31 if days < 60 else 30)) + span
    except OverflowError:
        return days
    return moment.time() if kind == "time" else moment.date() if days.is_integer() else moment
