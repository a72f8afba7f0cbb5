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

# From 27 to 58 they are East Asian, and from 59 Thai.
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
        parts, self.sheet_count = dict(links.values()), len(book.findall("{*}sheets/*"))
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
        codes = {str(number): code for number, code in _BUILT_IN_FORMATS.items()}
        codes |= {item.attrib["numFmtId"]: item.attrib["formatCode"] for item in styles.iterfind("{*}numFmts/*")}
        used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
        self.readers = {str(style): _reader(code, in_1904) for style, code in enumerate(used)}

    def read(self, title: str, most_rows: int = limits.MAX_ROWS) -> SheetCells:
        sheet, line = SheetCells(), 0
        shared: dict[str | None, tuple[str, int, int]] = {}
        for row in self._elements(self.sheets[title], ("}row", "}mergeCell", "}col")):
            if row.tag.endswith("}col"):
                if row.get("hidden") in _TRUE or float(row.get("width", 1)) == 0:
                    sheet.hidden_columns.append(range(int(row.attrib["min"]), int(row.attrib["max"]) + 1))
                continue
            if area := row.get("ref"):
                sheet.merged.append((*cell_address(area.split(":")[0]), *cell_address(area.split(":")[-1])))
                continue
            line, column, index, is_filled = max(line + 1, int(row.get("r", 0))), 0, len(sheet.lines), False
            if row.get("hidden") in _TRUE:
                sheet.hidden_lines.add(line)
            for cell in row:
                column = max(column + 1, column_number(cell.get("r", "").rstrip("0123456789")))
                value = self._value(cell)
                if len(cell) and cell[0].tag.endswith("}f"):
                    formula = _formula(cell[0], line, column, shared)
                    if value is None and not (cell.get("t") == "str" and len(cell) > 1):  # whose value is ""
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
                if len(sheet.lines) == most_rows:
                    break
        for values in sheet.columns.values():
            values += [None] * (len(sheet.lines) - len(values))
        return sheet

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
        """The kind and the member of each part that the part `source` refers to, or with "" the package does."""
        folder, file = posixpath.split(_part_key(source))
        listing = self.members.get(posixpath.join(folder, "_rels", f"{file}.rels"))
        links = {}
        for link in () if listing is None else self._tree(listing):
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


def _formula(element: Element, line: int, column: int, shared: dict[str | None, tuple[str, int, int]]) -> Formula:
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
    return int(number) if number.is_integer() and abs(number) < LARGEST_WHOLE else number


def _moment(kind: str, in_1904: bool, days: float) -> Any:
    try:
        span = to_timedelta(days)
        if kind == "duration" or (kind == "time" and (days < 0 or 1 <= days < _LONGEST_DURATION)):
            return span
        # Excel counts a 29 February in 1900, so earlier days have numbers that are one less.
        moment = (datetime(1904, 1, 1) if in_1904 else datetime(1899, 12, 31 if days < 60 else 30)) + span
    except OverflowError:
        return days
    if days < 1 and (kind == "time" or days > 0):
        return moment.time()
    return moment.date() if days.is_integer() else moment


def _iso_moment(text: str) -> Any:
    """A cell that holds its date or time as ISO 8601 text."""
    text = text.removesuffix("Z")
    return (time if ":" in text[:4] else datetime if ":" in text else date).fromisoformat(text)
