"""Cutting delimited text into blocks of whole records, in the strict CSV that Polars reads.

People's files are looser: a quote may follow a space, or stand for inches in the middle of a cell. Polars also pads
a short row without a word, so the cells of each record are counted here.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TextIO

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Flags
from nearkin.tables import limits

# Text is read in blocks of about this many rows, within these sizes; the first block is of the least size. Larger
# blocks spread the fixed cost of each column over more rows, and take more memory.
BLOCK_ROWS = 1 << 16
LEAST_BLOCK_CHARACTERS, MOST_BLOCK_CHARACTERS = 1 << 20, 16 << 20

_QUOTE, _NEWLINE, _RETURN, _SPACE = b'"\n\r '


@dataclass(frozen=True)
class Records:
    """Whole records as UTF-8: where each starts (and the last ends), its number of cells, and its line number."""

    data: NDArray[np.uint8]
    bounds: NDArray[np.intp]
    widths: NDArray[np.intp]
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.widths)

    def text(self, index: int) -> str:
        return self.data[self.bounds[index] : self.bounds[index + 1]].tobytes().decode()

    def cells(self, separator: str) -> Iterator[list[str]]:
        """Each record's cells, for the few that are looked at in Python."""
        cell = re.compile(rf'("(?:[^"]++|"")*+"|[^{re.escape(separator)}\n]*+)[{re.escape(separator)}\n]')
        for record in map(self.text, range(len(self))):
            if '"' in record:
                yield [text[1:-1].replace('""', '"') if text[:1] == '"' else text for text in cell.findall(record)]
            else:
                yield record[:-1].split(separator)

    def keep(self, wanted: Flags) -> Self:
        if wanted.all():
            return self
        kept = np.flatnonzero(wanted)
        is_one_run = len(kept) > 0 and kept[-1] - kept[0] < len(kept)
        if is_one_run:  # so nothing need be copied
            bounds = self.bounds[kept[0] : kept[-1] + 2]
            data = self.data[bounds[0] : bounds[-1]]
            return type(self)(data, bounds - bounds[0], self.widths[kept], self.lines[kept])
        lengths = np.diff(self.bounds)
        bounds = np.append(0, np.cumsum(lengths[wanted]))
        return type(self)(self.data[np.repeat(wanted, lengths)], bounds, self.widths[wanted], self.lines[wanted])

    def blank(self) -> Flags:
        """Which records are empty or hold only spaces. A lone "" is not blank: it is an empty cell."""
        has_one_cell = self.widths == 1
        if not has_one_cell.any():
            return has_one_cell
        return has_one_cell & (np.maximum.reduceat(self.data, self.bounds[:-1]) <= _SPACE)

    def extents(self, separator: str) -> NDArray[np.intp]:
        """Each record's number of cells, without the empty ones at its end."""
        is_separator = self.data == ord(separator)
        content = np.append(-1, np.flatnonzero((self.data > _SPACE) & ~is_separator & (self.data != _QUOTE)))
        last = content[np.searchsorted(content, self.bounds[1:]) - 1]
        separators = np.flatnonzero(is_separator & ~_quoted(self.data))
        trailing = np.searchsorted(separators, self.bounds[1:]) - np.searchsorted(separators, last)
        return np.where(last < self.bounds[:-1], 0, self.widths - trailing)


def read_lines(stream: TextIO, name: str, size: int = 0) -> str:
    """The next block of whole lines, or "" at the end."""
    text = stream.read(min(max(size, LEAST_BLOCK_CHARACTERS), MOST_BLOCK_CHARACTERS))
    if not text or text.endswith("\n"):
        return text
    rest = stream.readline(limits.MAX_ROW_CHARACTERS + 1)
    limits.check(name, len(rest), limits.MAX_ROW_CHARACTERS, "characters in one row")
    return text + rest if (text + rest).endswith(("\n", "\r")) else f"{text}{rest}\n"


def read_records(
    text: str, stream: TextIO, separator: str, name: str, rewrite: Callable[[str], str]
) -> Iterator[Records]:
    """The records of `text`, which is the first block of lines, and then those of the rest of `stream`."""
    line = 1
    unclosed = ""  # a block's last record, if it ends inside quotes
    while text:
        text = unclosed + rewrite(text)
        unclosed = ""
        data = np.frombuffer(text.encode(), np.uint8)
        if '"' in text and not _is_strict(data, separator):
            text, unclosed = _requoted(text, separator)
            data = np.frombuffer(text.encode(), np.uint8)
        if "\r" in text:
            data = _with_newlines(data)
        records, line = _split(data, separator, line, has_quotes='"' in text)
        yield records
        size = BLOCK_ROWS * len(data) // len(records) if len(records) else len(unclosed)
        text = read_lines(stream, name, size) if len(unclosed) <= limits.MAX_ROW_CHARACTERS else ""
    if unclosed:
        raise ValueError(f'{name}, line {line}: a quote (") is opened and never closed')


def _quoted(data: NDArray[np.uint8]) -> Flags:
    return np.logical_xor.accumulate(data == _QUOTE)


def _with_newlines(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A strict block with its records ended by newlines. Line ends inside a cell stay as they were written."""
    returns = np.flatnonzero(data == _RETURN)
    returns = returns[np.searchsorted(np.flatnonzero(data == _QUOTE), returns) % 2 == 0]
    paired = returns[data[np.minimum(returns + 1, len(data) - 1)] == _NEWLINE]
    data = data.copy()
    data[returns] = _NEWLINE
    return np.delete(data, paired)


def _is_strict(data: NDArray[np.uint8], separator: str) -> bool:
    """Whether every quote opens a cell, closes one, or is doubled. Before the first byte, -1 finds a line end."""
    quotes = np.flatnonzero(data == _QUOTE)
    is_edge = np.zeros(256, bool)
    is_edge[[ord(separator), _NEWLINE, _RETURN, _QUOTE]] = True
    if len(quotes) % 2:
        return False
    before_opening, after_closing = data[quotes[::2] - 1], data[quotes[1::2] + 1]
    return bool(is_edge[before_opening].all() and is_edge[after_closing].all())


def _requoted(text: str, separator: str) -> tuple[str, str]:
    """`text` with strict quoting, and apart from it any last record whose quote is still open."""
    edge = re.escape(separator) + r"\r\n"
    inside = r'"(?:[^"]++|"")*+'
    closed_cell = rf' *+(?P<closed>{inside}") *+(?=[{edge}])'
    open_cell = rf"(?P<open> *+{inside}\Z)"
    stray_quote = rf'[^{edge}"]*+"[^{edge}]*+'
    cell = rf"(?<![^{edge}])(?:{closed_cell}|{open_cell}|{stray_quote})"

    pieces: list[str] = []
    done = 0
    # The current record starts in a gap between matches, which follows so many pieces.
    pieces_before, gap_start, record_start = 0, 0, 0
    for match in re.finditer(cell, text):
        gap = text[done : match.start()]
        line_end = max(gap.rfind("\n"), gap.rfind("\r"))
        if line_end >= 0:
            pieces_before, gap_start, record_start = len(pieces), done, done + line_end + 1
        if match["open"]:
            return "".join(pieces[:pieces_before]) + text[gap_start:record_start], text[record_start:]
        pieces += [gap, match["closed"] or '"' + match[0].replace('"', '""') + '"']
        done = match.end()
    return "".join(pieces) + text[done:], ""


def _split(data: NDArray[np.uint8], separator: str, line: int, *, has_quotes: bool) -> tuple[Records, int]:
    """The records of a strict block that starts at `line`, and the line that follows it."""
    newlines, is_separator = np.flatnonzero(data == _NEWLINE), data == ord(separator)
    ends = np.arange(len(newlines))
    if has_quotes:
        outside = ~_quoted(data)
        is_separator &= outside
        ends = ends[outside[newlines]]
    bounds = np.append(0, newlines[ends] + 1)
    widths = np.diff(np.searchsorted(np.flatnonzero(is_separator), bounds)) + 1
    return Records(data, bounds, widths, line + np.append(0, ends + 1)[:-1]), line + len(newlines)
