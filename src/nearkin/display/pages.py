"""How results are set out for reading: a page is a list of lines and grids, the same at a prompt and in the command."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate
from textwrap import wrap
from typing import Any, TypeAlias

from nearkin.display.messages import counted

FIRST_ROW = 1
"""The command and the report count rows as people do. The library counts from 0."""

# Control characters, and those that reorder a line, could make a cell rewrite the screen around it.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-+<>]?[.,]?\d[\d.,]*(e[-+]?\d+)?%?|-")
_GUTTER = "  "
# Long cells are cut to a third of a screen that is too narrow, but never to less than this.
_SHORTEST_CUT = 12


class Heading(str):
    """A line that stands out."""


@dataclass(frozen=True)
class Grid:
    """Cells in two or more columns. Those that a screen cannot hold follow underneath, beside the first again."""

    header: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    keep_last: int = 0
    """If set, columns that do not fit are left out instead, but never this many at the end."""
    right_aligned: bool = False
    """Whether all columns are, and not only those of numbers."""


Page: TypeAlias = list[str | Grid]


def as_html(result: object) -> str:
    return f"<pre>{escape(repr(result))}</pre>"


class Readable:
    """A result that prints as its page."""

    def page(self) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(lines(self.page()))

    _repr_html_ = as_html


def printable(value: Any) -> str:
    """A cell or a message as one line of harmless text."""
    return "" if value is None else _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], str(value))


def percent(share: float) -> str:
    """A share in whole percent, which reads 0% or 100% only if it is."""
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.0%}"


def percent_or_dash(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def and_more(count: int, noun: str) -> list[str]:
    """The line under a list that was cut short, if it was."""
    return [f"  and {counted(count, f'more {noun}')}"] if count > 0 else []


def lines(page: Page, width: int | None = None) -> Iterator[str]:
    """The page's lines, fitted to a screen if its width is given. Those that stand out are `Heading`s."""
    for part in page:
        if isinstance(part, Grid):
            yield from _grid_lines(part, width)
        else:
            text = printable(part)
            pieces = wrap(text, width, break_long_words=False, break_on_hyphens=False) if width else []
            for piece in pieces or [text]:  # a blank line has no pieces, and stays
                yield Heading(piece) if isinstance(part, Heading) else piece


def _grid_lines(grid: Grid, width: int | None) -> Iterator[str]:
    cells = list(zip(grid.header, *grid.rows, strict=True))
    columns = [_aligned(column, None, grid.right_aligned) for column in cells]
    if width is None or _span(columns) <= width:
        yield from _block(columns)
        return
    columns = [_aligned(column, max(width // 3, _SHORTEST_CUT)) for column in cells]
    if grid.keep_last:
        others, kept = columns[: -grid.keep_last], columns[-grid.keep_last :]
        count = _fitting(others, width - _span(kept))
        yield from _block([*others[:count], *kept])
        if count < len(others):
            yield f"{_GUTTER}({counted(len(others) - count, 'more column')} would not fit)"
        return
    first, *rest = columns
    while rest:
        count = _fitting(rest, width - _span([first]))
        yield from _block([first, *rest[:count]])
        rest = rest[count:]
        if rest:
            yield ""


def _block(columns: list[list[str]]) -> list[str]:
    header, *rows = ((_GUTTER + _GUTTER.join(row)).rstrip() for row in zip(*columns, strict=True))
    return [Heading(header), *rows]


def _span(columns: list[list[str]]) -> int:
    return sum(len(_GUTTER) + _width(column[0]) for column in columns)


def _fitting(columns: list[list[str]], room: int) -> int:
    """How many of the first columns fit, or at least one if there is one."""
    ends = accumulate(_span([column]) for column in columns)
    count = sum(end <= room for end in ends)
    return max(count, 1) if columns else 0


def _aligned(values: Sequence[Any], longest: int | None, right: bool = False) -> list[str]:
    """A header and its cells at one width: to the right if they are mostly figures, and otherwise to the left."""
    cells = list(map(printable, values))
    if longest:
        cells = [cell if len(cell) <= longest else cell[: longest - 3] + "..." for cell in cells]
    figures = [bool(_FIGURE.fullmatch(cell.strip())) for cell in cells[1:] if cell]
    right = right or 2 * sum(figures) > len(figures)
    width = max(map(_width, cells))
    gaps = (" " * (width - _width(cell)) for cell in cells)
    return [gap + cell if right else cell + gap for gap, cell in zip(gaps, cells, strict=True)]


def _width(text: str) -> int:
    """On a screen, where an East Asian character takes two places and a combining mark none."""
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in spacing)


def brief(cell: Any, longest: int = 30) -> str:
    """A cell or a name, short enough to stand in a sentence."""
    if isinstance(cell, float):
        cell = format(cell, ".6g" if abs(cell) < 1e6 else ".12g")
    text = printable(cell).strip()
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
