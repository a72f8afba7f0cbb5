"""Excel workbooks: each cell's type and what its format shows.

The XML is read here because the quick libraries drop formats and merged cells, and allocate a sheet's whole rectangle.
"""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from functools import partial
from typing import IO, Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, iterparse, parse

from nearkin.tables import limits
from nearkin.tables.files.formulas import cell_address, column_number, filled_down
from nearkin.tables.files.header import Expected
from nearkin.tables.files.other_workbooks import read_other_workbook
from nearkin.tables.files.values import LARGEST_WHOLE, Percentage
from nearkin.tables.files.workbook import SheetCells, read_workbook
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.sheet import ErrorCell, Formula
from nearkin.tables.table import Table

# What Excel's numbered formats show: a percentage, a date, a time or a duration. From 27 to 58 they are East Asian, and
# from 59 Thai.
_BUILT_IN_FORMATS = {
    **dict.fromkeys([9, 10, 67, 68], "0%"),
    **dict.fromkeys([*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 77, 81], "d"),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80], "h"),
    **dict.fromkeys([46, 79], "[h]"),
}
# The parts of a number format that are shown as they stand, or that set a color or a locale.
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]')
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_TRUE = ("1", "true")
# A number that is shown as a time, and that is more days than this, has a date. With fewer it is a duration.
_LONGEST_DURATION = 366

_SharedFormulas = dict[str | None, tuple[str, int, int]]
"""The formulas that are filled down, each by its id: its text, and the line and the column of its first cell."""


def read_xlsx(file: IO[bytes], name: str, expected: Expected) -> Table:
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            limits.check(name, size, limits.MAX_WORKBOOK_BYTES, "bytes when unpacked")
            if {"content.xml", "xl/workbook.bin"}.isdisjoint(archive.namelist()):
                return read_workbook(_Book(archive, name), expected)
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, RuntimeError, EOFError) as error:
        if str(error).startswith(name):
            raise
        raise ValueError(f"{name} is not a readable xlsx workbook: {error}") from None
    return read_other_workbook(file, name, expected)  # ods and xlsb are zip archives too


class _Book:
    """The visible sheets of a workbook, and the text and number formats that they share."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.archive, self.name = archive, name
        self.members = {_part_key(member): member for member in archive.namelist()}
        path = next((path for kind, path in self._links("").values() if kind == "officeDocument"), None)
        book = Element("") if path is None else self._tree(path)
        if path is None or not book.tag.endswith("}workbook"):
            raise ValueError(f"{name} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        links = self._links(path)
        parts = dict(links.values())
        self.sheet_count = len(book.findall("{*}sheets/*"))
        self.defined_names = {item.get("name", "").upper() for item in book.iterfind("{*}definedNames/*")}
        self.sheets = {
            _unescaped(sheet.get("name", "")): links[link][1]
            for sheet in book.iterfind("{*}sheets/*")
            for key, link in sheet.items()
            if key.endswith("}id") and sheet.get("state", "visible") == "visible"
        }
        self.sizes = {title: archive.getinfo(member).file_size for title, member in self.sheets.items()}
        strings = self._elements(parts["sharedStrings"], "}si") if "sharedStrings" in parts else ()
        self.strings = [_rich_text(item) for item in strings]
        in_1904 = any(item.get("date1904") in _TRUE for item in book.iterfind("{*}workbookPr"))
        styles = self._tree(parts["styles"]) if "styles" in parts else Element("")
        self.readers = _readers_by_style(styles, in_1904)

    def read(self, title: str, most_rows: int = limits.MAX_ROWS) -> SheetCells:
        sheet = SheetCells()
        shared: _SharedFormulas = {}
        line = 0
        for element in self._elements(self.sheets[title], ("}row", "}mergeCell", "}col")):
            if element.tag.endswith("}col"):
                if element.get("hidden") in _TRUE or float(element.get("width", 1)) == 0:
                    sheet.hidden_columns.append(range(int(element.attrib["min"]), int(element.attrib["max"]) + 1))
            elif area := element.get("ref"):  # of a merged cell
                corners = area.split(":")
                sheet.merged.append((*cell_address(corners[0]), *cell_address(corners[-1])))
            else:
                line = max(line + 1, int(element.get("r", 0)))  # a row need not give its number
                self._add_row(sheet, element, line, shared)
                if len(sheet.lines) == most_rows:
                    break
        for values in sheet.columns.values():
            values += [None] * (len(sheet.lines) - len(values))
        return sheet

    def _add_row(self, sheet: SheetCells, row: Element, line: int, shared: _SharedFormulas) -> None:
        """Add a row to `sheet`, if it holds anything. Columns in which it is empty are left to be padded later."""
        if row.get("hidden") in _TRUE:
            sheet.hidden_lines.add(line)
        index = len(sheet.lines)
        column = 0
        is_filled = False
        for cell in row:
            column = max(column + 1, column_number(cell.get("r", "").rstrip("0123456789")))
            value = self._value(cell)
            if len(cell) and cell[0].tag.endswith("}f"):
                formula = _formula(cell[0], line, column, shared)
                gave_empty_text = cell.get("t") == "str" and len(cell) > 1
                if value is None and not gave_empty_text:
                    value = formula
                else:
                    sheet.computed += 1
            if value is not None:
                values = sheet.columns.setdefault(column, [])
                values += [None] * (index - len(values)) + [value]
                is_filled = True
        if is_filled:
            sheet.lines.append(line)
            cells = max(line, len(sheet.lines) * len(sheet.columns))
            limits.check(self.name, cells, limits.MAX_SHEET_CELLS, "cells in a sheet")

    def _value(self, cell: Element) -> Any:
        kind = cell.get("t", "n")
        if not len(cell):
            return None
        text = cell[-1].text if cell[-1].tag.endswith("}v") else cell.findtext("{*}v")
        if kind == "inlineStr":
            text = "".join(map(_rich_text, cell.iterfind("{*}is")))
        elif text and kind == "n":
            return self.readers.get(cell.get("s", "0"), _number)(float(text))
        elif text and kind == "b":
            return text in _TRUE
        elif text and kind == "e":
            return ErrorCell(text)
        elif text and kind == "d":
            return _iso_moment(text)
        elif text and kind == "str":
            text = _unescaped(text)
        elif text and kind == "s":
            text = self.strings[int(text)]
        return text if text and not text.isspace() else None

    def _links(self, source: str) -> dict[str | None, tuple[str, str]]:
        """By id, the kind and the member of each part that the part `source` refers to. The package itself is ""."""
        folder, file = posixpath.split(_part_key(source))
        listing = self.members.get(posixpath.join(folder, "_rels", f"{file}.rels"))
        if listing is None:
            return {}
        links = {}
        for link in self._tree(listing):
            target = _part_key(posixpath.join("/", folder, link.get("Target", "").replace("\\", "/")))
            if target in self.members:
                links[link.get("Id")] = link.get("Type", "").rpartition("/")[2], self.members[target]
        return links

    def _tree(self, path: str) -> Element:
        with self.archive.open(path) as file:
            return parse(file).getroot()

    def _elements(self, path: str, tags: str | tuple[str, ...]) -> Iterator[Element]:
        with self.archive.open(path) as file:
            for _, element in iterparse(file):
                if element.tag.endswith(tags):
                    yield element
                    element.clear()


def _part_key(path: str) -> str:
    """A part's name, which is the same in any case and with either slash."""
    return posixpath.normpath("/" + unquote(path).replace("\\", "/")).lstrip("/").lower()


def _formula(element: Element, line: int, column: int, shared: _SharedFormulas) -> Formula:
    """A formula that was filled down is written out only once. `shared` has those met so far, with their cells."""
    text = element.text or ""
    if element.get("t") == "shared":
        text, first_line, first_column = shared.setdefault(element.get("si"), (text, line, column))
        text = filled_down(text, line - first_line, column - first_column)
    return Formula(f"={text}", portable=element.get("t", "shared") in ("normal", "shared"))


def _rich_text(item: Element) -> str:
    """The text of a string's runs, without any guide to its pronunciation."""
    runs = (run.text if run.tag.endswith("}t") else run.findtext("{*}t") for run in item if run.tag[-4:] != "}rPh")
    return _unescaped("".join(filter(None, runs)))


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)  # an emoji takes two
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _readers_by_style(styles: Element, in_1904: bool) -> dict[str, Callable[[float], Any]]:
    """The `_reader` of each of a workbook's cell styles, by its number."""
    codes = {str(number): code for number, code in _BUILT_IN_FORMATS.items()}
    codes |= {item.attrib["numFmtId"]: item.attrib["formatCode"] for item in styles.iterfind("{*}numFmts/*")}
    used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {str(style): _reader(code, in_1904) for style, code in enumerate(used)}


def _reader(code: str, in_1904: bool) -> Callable[[float], Any]:
    """What turns a cell's number into the value that this number format shows."""
    code = _DECORATION.sub("", code.lower()).partition(";")[0]
    if "%" in code:
        return Percentage
    if re.fullmatch("00+", code):  # a postcode, or an id with leading zeros
        return lambda number: f"{number:0{len(code)}.0f}" if number.is_integer() else number
    if not re.search("[ydmhs]", code):
        return _number
    if "[" in code:
        return partial(_moment, "duration", in_1904)
    shows_only_time = re.fullmatch("[^yd]*[hs][^yd]*", code)
    return partial(_moment, "time" if shows_only_time else "date", in_1904)


def _number(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < LARGEST_WHOLE else number


def _moment(kind: str, in_1904: bool, days: float) -> Any:
    try:
        span = to_timedelta(days)
        if kind == "duration" or (kind == "time" and (days < 0 or 1 <= days < _LONGEST_DURATION)):
            return span
        moment = _day_zero(days, in_1904) + span
    except OverflowError:
        return days
    if days < 1 and (kind == "time" or days > 0):
        return moment.time()
    return moment.date() if days.is_integer() else moment


def _day_zero(days: float, in_1904: bool) -> datetime:
    if in_1904:
        return datetime(1904, 1, 1)
    # Excel counts a 29 February in 1900, as day 60, so earlier days have numbers that are one less.
    return datetime(1899, 12, 31 if days < 60 else 30)


def _iso_moment(text: str) -> Any:
    """A cell that holds its date or time as ISO 8601 text."""
    text = text.removesuffix("Z")
    if ":" in text[:4]:
        return time.fromisoformat(text)
    return datetime.fromisoformat(text) if ":" in text else date.fromisoformat(text)
