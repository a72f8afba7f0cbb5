"""Excel workbooks: the sheet that holds the table, with each cell's type and what its format shows.

The XML is read here because the quick libraries drop formats and merged cells, and allocate a sheet's whole rectangle.
"""

import posixpath
import re
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from functools import partial
from typing import IO, Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, iterparse, parse

import numpy as np
import polars as pl

from nearkin.display.messages import counted, listed, quoted
from nearkin.tables import limits
from nearkin.tables.files.footer import FOOTER_ROWS, without_footer
from nearkin.tables.files.header import HEAD_ROWS, Expected, TextRows, find_header
from nearkin.tables.files.values import LARGEST_WHOLE, Percentage, as_written, from_objects
from nearkin.tables.files.xlsx.formulas import Addresses, column_number, filled_down
from nearkin.tables.names import distinct_names
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.sheet import ADVICE, ErrorCell, Formula, NoValue, Sheet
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


@dataclass
class _Sheet:
    """The rows and columns that hold anything: `columns[column][index]` is in the row numbered `lines[index]`."""

    lines: list[int] = field(default_factory=list)
    columns: dict[int, list[Any]] = field(default_factory=dict)
    merged: list[str] = field(default_factory=list)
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
            tops = {title: book.read(title, HEAD_ROWS).texts(0, HEAD_ROWS) for title in book.sheets}
            heads = {title: head for title, head in tops.items() if any(map(any, head))}
            if not heads:
                raise ValueError(f"{name} is empty")

            def merit(title: str) -> tuple[int, bool, int]:
                matches, size = max(expected.matches(heads[title])), archive.getinfo(book.sheets[title]).file_size
                return matches, len(heads[title][0]) > 1, 0 if matches else size

            title = max(heads, key=merit)
            table = _table(book, book.read(title), expected)
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, RuntimeError, EOFError) as error:
        if str(error).startswith(name):
            raise
        raise ValueError(f"{name} is not a readable xlsx workbook: {error}") from None
    return replace(table, notes=(f"Read the sheet {quoted(title)}.",) * (len(heads) > 1) + table.notes)


def _table(book: "_Book", sheet: _Sheet, expected: Expected) -> Table:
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
        "the lines above and below the table": header.start > header.named or end < height,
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


def _after(sheet: _Sheet, start: int) -> Iterator[Any]:
    return (cell for column in sheet.columns.values() for cell in _compared(column[start:]))


def _compared(cells: list[Any]) -> list[Any]:
    return [None if isinstance(cell, NoValue) else cell for cell in cells]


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
        strings = self._elements(parts["sharedStrings"], "}si") if "sharedStrings" in parts else ()
        self.strings = [_rich_text(item) for item in strings]
        in_1904 = any(item.get("date1904") in _TRUE for item in book.iterfind("{*}workbookPr"))
        styles = self._tree(parts["styles"]) if "styles" in parts else Element("")
        codes = {str(number): code for number, code in _BUILT_IN_FORMATS.items()}
        codes |= {item.attrib["numFmtId"]: item.attrib["formatCode"] for item in styles.iterfind("{*}numFmts/*")}
        used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
        self.readers = {str(style): _reader(code, in_1904) for style, code in enumerate(used)}

    def read(self, title: str, most_rows: int = limits.MAX_ROWS) -> _Sheet:
        sheet, line = _Sheet(), 0
        shared: dict[str | None, tuple[str, int, int]] = {}
        for row in self._elements(self.sheets[title], ("}row", "}mergeCell", "}col")):
            if row.tag.endswith("}col"):
                if row.get("hidden") in _TRUE or float(row.get("width", 1)) == 0:
                    sheet.hidden_columns.append(range(int(row.attrib["min"]), int(row.attrib["max"]) + 1))
                continue
            if area := row.get("ref"):
                sheet.merged.append(area)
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


def _address(cell: str) -> tuple[int, int]:
    letters = cell.rstrip("0123456789")
    return column_number(letters), int(cell[len(letters) :])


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
