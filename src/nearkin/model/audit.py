"""Training rows whose label or value is probably wrong, and how the list reads."""

from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from nearkin.model.digits import figure
from nearkin.model.page import Grid, Heading, Page, Readable, and_more, percent
from nearkin.tables.names import counted

ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Readable):
    """Doubtful rows. In each frame `row` is numbered as `Neighbor.row` is, and `id` follows it if there is one."""

    suspects: pl.DataFrame
    """Rows that their neighbors contradict, most suspect first."""
    rows: int
    """How many rows were checked."""

    _noun: ClassVar[str]
    _rule: ClassVar[str]
    _header: ClassVar[tuple[str, ...]]

    def page(self, first_row: int = 0, most: int = ROWS_SHOWN) -> Page:
        """`first_row` is the number by which to call the table's first row, and `most` the length of each list."""
        if self.suspects.is_empty():
            return [Heading(self.headline())]
        named = ["id"] if "id" in self.suspects.columns else []
        rows = [
            [
                suspect["row"] + first_row,
                *(suspect[name] for name in named),
                *self._figures(suspect),
                ", ".join(str(row + first_row) for row in suspect["neighbors"]),
            ]
            for suspect in self.suspects.head(most).iter_rows(named=True)
        ]
        return [
            Heading(self.headline()),
            self._rule,
            "",
            Grid(["row", *named, *self._header, "like rows"], rows),
            *and_more(len(self.suspects) - most, "row"),
        ]

    def headline(self) -> str:
        if self.suspects.is_empty():
            return f"No {self._noun} is contradicted by its neighbors, in {counted(self.rows, 'row')}"
        return f"Neighbors contradict {len(self.suspects):,} of {counted(self.rows, self._noun)}"

    def _figures(self, suspect: dict[str, Any]) -> list[Any]:
        raise NotImplementedError


@dataclass(frozen=True, repr=False, eq=False)
class NumberAudit(Audit):
    """A suspect has `row`, `value`, what the other rows make of it (`prediction`, `low`, `high`), and `neighbors`."""

    _noun = "value"
    _rule = "Most suspect first. Each lies far outside the range that the other rows give it."
    _header = ("value", "estimate", "low", "high")

    def _figures(self, suspect: dict[str, Any]) -> list[Any]:
        width = suspect["high"] - suspect["low"]
        return [figure(suspect["value"], 0), *(figure(suspect[name], width) for name in ("prediction", "low", "high"))]


@dataclass(frozen=True, repr=False, eq=False)
class ClassAudit(Audit):
    """A suspect has `row`, `label`, `suggested`, the shares of the vote for each (`label_share`, `suggested_share`),
    and `neighbors`, the nearest voters that have the suggested label."""

    conflicts: pl.DataFrame
    """Rows that are identical in every used column but differ in label: `group`, `row`, `label`."""

    _noun = "label"
    _rule = "Most suspect first. Each has far less support than is usual in its class."
    _header = ("label", "vote", "suggested", "vote")

    def page(self, first_row: int = 0, most: int = ROWS_SHOWN) -> Page:
        return [*super().page(first_row, most), "", *self._conflicts(first_row, most)]

    def _figures(self, suspect: dict[str, Any]) -> list[Any]:
        shares = percent(suspect["label_share"]), percent(suspect["suggested_share"])
        return [suspect["label"], shares[0], suspect["suggested"], shares[1]]

    def _conflicts(self, first_row: int, most: int) -> Page:
        if self.conflicts.is_empty():
            return ["No identical rows have different labels."]
        groups = self.conflicts["group"].n_unique()
        sides = self.conflicts.filter(pl.col("group") < most).group_by("group", "label", maintain_order=True).agg("row")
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
