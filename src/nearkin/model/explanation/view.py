"""An explanation in words, as plain data, and how that is set out on a terminal."""

from dataclasses import dataclass
from textwrap import wrap
from typing import Any

from nearkin.display.pages import Grid, Heading, Page, brief, printable

_WIDTH = 100
# A row's differences get at least this many characters, however wide its other cells are.
_NARROWEST = 12


@dataclass(frozen=True)
class Bar:
    """One reason, or with no `column` the smaller ones together."""

    column: str | None
    text: str
    effect: float
    size: str
    """The effect as it is shown."""


@dataclass(frozen=True)
class WhatIf:
    cells: dict[str, Any]
    text: str
    outcome: str


@dataclass(frozen=True)
class Case:
    """One of the closest rows."""

    row: int
    id: Any
    figures: tuple[str, ...]
    """Its class or number, and any adjusted number, under `View.case_header`."""
    differs: tuple[str, ...]
    """The columns in which it is not the subject as they were read, those that matter most first."""
    differences: tuple[str, ...]
    """Its cells there, in words."""


@dataclass(frozen=True)
class Caution:
    column: str | None
    """The cell that causes it, if one does."""
    text: str


@dataclass(frozen=True, kw_only=True)
class View:
    """With no answer, there may be only the `headline` and the `cautions`."""

    headline: str
    answer: str | None = None
    certainty: str | None = None
    """The headline's two parts, such as "281,414" and "nine times in ten between 249,048 and 320,071"."""
    decision: str | None = None
    """What a reader must know of how the class was chosen."""
    cautions: tuple[Caution, ...] = ()
    reasons_heading: str = ""
    reasons: tuple[Bar, ...] = ()
    unknown: str | None = None
    """Which cells are not known, and which of them would tell most."""
    what_if: tuple[WhatIf, ...] | None = None
    """None if nothing was tried."""
    vote: str = ""
    case_header: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
    differences_heading: str = ""
    about_cases: tuple[str, ...] = ()
    arithmetic: tuple[str, ...] = ()
    """How the vote becomes the answer, and what the distance is made of."""

    def page(self, first_row: int = 0) -> Page:
        """`first_row` is the number by which to call the table's first row."""
        page: Page = [Heading(self.headline), *_wrapped(self.decision, *(each.text for each in self.cautions))]
        if not self.cases:
            return page
        widest = max((len(bar.size) for bar in self.reasons), default=0)
        page += ["", Heading(self.reasons_heading), *(f"  {bar.size:>{widest}}  {bar.text}" for bar in self.reasons)]
        page += [*_wrapped(self.unknown), ""]
        if self.what_if is not None:
            changes = [f"{each.text}: {each.outcome}" for each in self.what_if]
            lines = changes or ["No change that similar rows show would do much."]
            page += [Heading("What would change it"), *_wrapped(*lines, indent="  "), ""]
        return [*page, *_wrapped(self.vote), self._cases(first_row), *_wrapped(*self.about_cases)]

    def _cases(self, first_row: int) -> Grid:
        has_ids = any(case.id is not None for case in self.cases)
        header = ["id" if has_ids else "row", *self.case_header]
        rows = [[brief(case.id) if has_ids else case.row + first_row, *case.figures] for case in self.cases]
        taken = sum(2 + max(len(str(cell)) for cell in column) for column in zip(header, *rows, strict=True))
        for row, case in zip(rows, self.cases, strict=True):
            row.append(_fitted(case.differences, _WIDTH - taken - 2))
        return Grid([*header, self.differences_heading], rows)


def _wrapped(*sentences: str | None, indent: str = "") -> list[str]:
    return [
        line
        for sentence in filter(None, sentences)
        for line in wrap(printable(sentence), _WIDTH, initial_indent=indent, subsequent_indent=2 * indent)
    ]


def _fitted(parts: tuple[str, ...], room: int) -> str:
    """As many as there is room for."""
    for count in range(min(len(parts), max(room, 0)), 0, -1):
        text = ", ".join(parts[:count])
        if count < len(parts):
            text += f", and {len(parts) - count} more"
        if len(text) <= room:
            return text
    return brief(parts[0], max(room, _NARROWEST)) if parts else "nothing"
