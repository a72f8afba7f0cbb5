"""The result of an audit, and how it reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from nearkin.display.messages import counted
from nearkin.display.numbers import format_number
from nearkin.display.pages import Grid, Heading, Page, Readable, and_more, brief, percent
from nearkin.model.pandas_frames import Frame, Origin, as_given

ROWS_SHOWN = 20
_LONGEST_CELL = 24


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Readable):
    """Doubtful rows. It prints as `nearkin audit` shows it.

    Attributes
    ----------
    suspects : DataFrame
        Rows that their neighbors contradict, most suspect first. `row` counts from 0, and any `id` follows it. Last
        come a few of its cells, by which to recognize it. For a model of a pandas frame, the index has its label.
    rows : int
        How many rows were checked.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.audit().suspects.columns[:3]
    ['row', 'label', 'suggested']
    """

    listed: pl.DataFrame
    """`suspects`, always in Polars."""
    rows: int
    cell_names: tuple[str, ...]
    origin: Origin | None

    _noun: ClassVar[str]
    _rule: ClassVar[str]
    _header: ClassVar[tuple[str, ...]]

    @cached_property
    def suspects(self) -> Frame:
        return as_given(self.listed, self.origin, self.listed["row"])

    def page(self, first_row: int = 0, most: int = ROWS_SHOWN) -> Page:
        """`first_row` is the number by which to call the table's first row, and `most` the length of each list."""
        if self.listed.is_empty():
            return [Heading(self.headline())]
        named = ["id"] if "id" in self.listed.columns else []
        rows = [
            [
                suspect["row"] + first_row,
                *(suspect[name] for name in named),
                *self._figures(suspect),
                ", ".join(str(row + first_row) for row in suspect["neighbors"]),
                *(brief(suspect[name], _LONGEST_CELL) for name in self.cell_names),
            ]
            for suspect in self.listed.head(most).iter_rows(named=True)
        ]
        return [
            Heading(self.headline()),
            self._rule,
            "",
            Grid(["row", *named, *self._header, "like rows", *self.cell_names], rows),
            *and_more(len(self.listed) - most, "row"),
        ]

    def headline(self) -> str:
        if self.listed.is_empty():
            return f"No {self._noun} is contradicted by its neighbors, in {counted(self.rows, 'row')}"
        return f"Neighbors contradict {len(self.listed):,} of {counted(self.rows, self._noun)}"

    def _figures(self, suspect: dict[str, Any]) -> list[Any]:
        raise NotImplementedError


@dataclass(frozen=True, repr=False, eq=False)
class NumberAudit(Audit):
    """An `Audit` of numbers.

    Attributes
    ----------
    suspects : DataFrame
        `row`, `value`, what the other rows make of it (`prediction`, `low`, `high`), and `neighbors`.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", target="body_mass_g")
    >>> model.audit().suspects.columns[:3]
    ['row', 'value', 'prediction']
    """

    _noun = "value"
    _rule = "Most suspect first. Each lies far outside the range that the other rows give it."
    _header = ("value", "estimate", "low", "high")

    def _figures(self, suspect: dict[str, Any]) -> list[Any]:
        width = suspect["high"] - suspect["low"]
        return [
            format_number(suspect["value"], 0),
            *(format_number(suspect[name], width) for name in ("prediction", "low", "high")),
        ]


@dataclass(frozen=True, repr=False, eq=False)
class ClassAudit(Audit):
    """An `Audit` of classes.

    Attributes
    ----------
    suspects : DataFrame
        `row`, `label`, `suggested`, the shares of the vote for each (`label_share`, `suggested_share`), and
        `neighbors`, the nearest voters that have the suggested label.
    conflicts : DataFrame
        Rows that are identical in every used column but differ in label: `group`, `row`, `label`.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.audit().conflicts.is_empty()
    True
    """

    conflicting: pl.DataFrame
    """`conflicts`, always in Polars."""

    _noun = "label"
    _rule = "Most suspect first. Each has far less support than is usual in its class."
    _header = ("label", "vote", "suggested", "vote")

    @cached_property
    def conflicts(self) -> Frame:
        return as_given(self.conflicting, self.origin, self.conflicting["row"])

    def page(self, first_row: int = 0, most: int = ROWS_SHOWN) -> Page:
        return [*super().page(first_row, most), "", *self._conflicts(first_row, most)]

    def _figures(self, suspect: dict[str, Any]) -> list[Any]:
        own, other = percent(suspect["label_share"]), percent(suspect["suggested_share"])
        return [suspect["label"], own, suspect["suggested"], other]

    def _conflicts(self, first_row: int, most: int) -> Page:
        if self.conflicting.is_empty():
            return ["No identical rows have different labels."]
        groups = self.conflicting["group"].n_unique()
        sides = (
            self.conflicting.filter(pl.col("group") < most).group_by("group", "label", maintain_order=True).agg("row")
        )
        rows = [[group + 1, label, _some(members, first_row)] for group, label, members in sides.iter_rows()]
        return [
            Heading(f"Identical rows have different labels, in {counted(groups, 'group')}"),
            "",
            Grid(["group", "label", "rows"], rows),
            *and_more(groups - most, "group"),
        ]


def _some(rows: list[int], first_row: int, most: int = 6) -> str:
    shown = ", ".join(str(row + first_row) for row in rows[:most])
    return f"{shown} and {len(rows) - most:,} more" if len(rows) > most else shown
