"""The hidden rows and columns of an xls, xlsb or ods sheet, which calamine does not report.

Rows and columns count from 1. The formats are Microsoft's [MS-CFB], [MS-XLS] and [MS-XLSB], and OpenDocument.
"""

import posixpath
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import ParseError, iterparse, parse

import numpy as np

# The types of record that matter: in xls, and in xlsb.
_END, _SHEET, _COLUMNS, _ROW = 0x0A, 0x85, 0x7D, 0x208
_BINARY_SHEET, _BINARY_COLUMNS, _BINARY_ROW = 156, 60, 0
# Where a compound file's header has the size of a sector, the first sector of its directory, that of the table of
# short sectors, that of the further list of the table's sectors, and the first of those themselves.
_SECTOR_SIZE, _DIRECTORY, _SHORT_TABLE, _MORE_TABLES, _TABLES = 0x1E, 0x30, 0x3C, 0x44, 0x4C
_HEADER_BYTES, _ENTRY_BYTES, _SHORT_SECTOR_BYTES, _SHORTEST_LONG_STREAM = 512, 128, 64, 4096
# A directory entry starts with its stream's name, and has the stream's first sector and its length here.
_NAME_BYTES, _STREAM_PLACE = 64, 116


@dataclass
class Hidden:
    rows: list[range] = field(default_factory=list)
    columns: list[range] = field(default_factory=list)


def hidden_cells(file: IO[bytes], position: int) -> Hidden:
    """Those of the sheet at `position` among all of a workbook's. Damage is a ValueError."""
    try:
        file.seek(0)
        if file.read(2) != b"PK":
            file.seek(0)
            return _in_xls(_workbook_stream(file.read()), position)
        with zipfile.ZipFile(file) as archive:
            if "content.xml" in archive.namelist():
                return _in_ods(archive, position)
            return _in_xlsb(archive, position)
    except (struct.error, LookupError, ParseError, zipfile.BadZipFile) as error:
        raise ValueError(f"its hidden columns cannot be read: {error}") from None


def _in_ods(archive: zipfile.ZipFile, position: int) -> Hidden:
    hidden, sheet = Hidden(), 0
    next_of = {"table-row": 1, "table-column": 1}
    with archive.open("content.xml") as content, suppress(ParseError):  # calamine is less strict
        for _, element in iterparse(content):
            tag = element.tag.rpartition("}")[2]
            if tag in next_of and sheet == position:
                attributes = {key.rpartition("}")[2]: value for key, value in element.items()}
                count = int(attributes.get(f"number-{tag.removeprefix('table-')}s-repeated", 1))
                if attributes.get("visibility", "visible") != "visible":
                    runs = hidden.rows if tag == "table-row" else hidden.columns
                    runs.append(range(next_of[tag], next_of[tag] + count))
                next_of[tag] += count
            if tag == "table":
                sheet += 1
            element.clear()
    return hidden


def _in_xlsb(archive: zipfile.ZipFile, position: int) -> Hidden:
    sheet = [data for kind, data in _xlsb_records(archive.read("xl/workbook.bin")) if kind == _BINARY_SHEET][position]
    [length] = struct.unpack_from("<I", sheet, 8)
    link = sheet[12 : 12 + 2 * length].decode("utf-16-le")
    with archive.open("xl/_rels/workbook.bin.rels") as links:
        target = {each.get("Id"): each.attrib["Target"] for each in parse(links).getroot()}[link]
    hidden = Hidden()
    for kind, data in _xlsb_records(archive.read(posixpath.join("/xl", target).lstrip("/"))):
        if kind == _BINARY_COLUMNS:
            first, last, width, _, flags = struct.unpack_from("<4IH", data)
            if flags & 1 or not width:
                hidden.columns.append(range(first + 1, last + 2))
        elif kind == _BINARY_ROW and data[11] & 0x10:
            [row] = struct.unpack_from("<I", data)
            hidden.rows.append(range(row + 1, row + 2))
    return hidden


def _xlsb_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, at = _variable_number(data, at)
        size, at = _variable_number(data, at)
        yield kind, data[at : at + size]
        at += size


def _variable_number(data: bytes, start: int) -> tuple[int, int]:
    """A number of up to four bytes, each with seven bits and a flag for one more; and where it ends."""
    number = 0
    for place in range(4):
        number |= (data[start + place] & 0x7F) << 7 * place
        if data[start + place] < 0x80:
            break
    return number, start + place + 1


def _in_xls(stream: bytes, position: int) -> Hidden:
    sheet = [data for kind, data in _xls_records(stream, 0) if kind == _SHEET][position]
    hidden = Hidden()
    for kind, data in _xls_records(stream, *struct.unpack_from("<I", sheet)):
        if kind == _COLUMNS:
            first, last, width, _, flags = struct.unpack_from("<5H", data)
            if flags & 1 or not width:
                hidden.columns.append(range(first + 1, last + 2))
        elif kind == _ROW and data[12] & 0x20:
            [row] = struct.unpack_from("<H", data)
            hidden.rows.append(range(row + 1, row + 2))
    return hidden


def _xls_records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of the part of a workbook that starts `at`, up to the first that ends a part."""
    while at < len(stream):
        kind, size = struct.unpack_from("<2H", stream, at)
        if kind == _END:
            return
        yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _workbook_stream(data: bytes) -> bytes:
    """An xls file is a compound file: a small file system, in which a table gives the sector that follows each."""
    size = 1 << struct.unpack_from("<H", data, _SECTOR_SIZE)[0]
    sectors = [data[start : start + size] for start in range(size, len(data), size)]
    directory, short_table, more = (
        struct.unpack_from("<i", data, at)[0] for at in (_DIRECTORY, _SHORT_TABLE, _MORE_TABLES)
    )
    listed = _numbers(data[_TABLES:_HEADER_BYTES])
    while more >= 0 and len(listed) < len(sectors):
        *others, more = _numbers(sectors[more])
        listed += others
    table = _numbers(b"".join(sectors[sector] for sector in listed[: len(sectors)] if sector >= 0))
    entries = _chain(sectors, table, directory)
    streams: dict[str, tuple[int, ...]] = {}
    for at in range(0, len(entries), _ENTRY_BYTES):
        name = entries[at : at + _NAME_BYTES].decode("utf-16-le", "replace").partition("\0")[0]
        streams.setdefault(name, struct.unpack_from("<iI", entries, at + _STREAM_PLACE))
    start, length = streams.get("Workbook") or streams["Book"]
    if length >= _SHORTEST_LONG_STREAM:
        return _chain(sectors, table, start)[:length]
    # A short stream lies in short sectors, inside the stream of the first entry.
    container = _chain(sectors, table, *struct.unpack_from("<i", entries, _STREAM_PLACE))
    short = [container[at : at + _SHORT_SECTOR_BYTES] for at in range(0, len(container), _SHORT_SECTOR_BYTES)]
    return _chain(short, _numbers(_chain(sectors, table, short_table)), start)[:length]


def _chain(sectors: list[bytes], table: list[int], sector: int) -> bytes:
    parts: list[bytes] = []
    while sector >= 0 and len(parts) < len(sectors):  # a damaged table may run in a circle
        parts.append(sectors[sector])
        sector = table[sector]
    return b"".join(parts)


def _numbers(data: bytes) -> list[int]:
    return np.frombuffer(data, "<i4", len(data) // 4).tolist()
