"""Training rows whose label is probably wrong."""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode.hashing import cell_bits, row_hashes
from nearkin.model.core import Core
from nearkin.model.page import Grid, Heading, Page, Readable, percent
from nearkin.predict.vote import ClassPoll
from nearkin.runtime.arrays import Ints
from nearkin.tables.names import counted

# A tuned k can be 1, and then a wrong label makes its neighbor look as wrong. So up to this many rows are asked.
_JURY = 10
# The neighbors named as evidence.
_WITNESSES = 3
ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Readable):
    """Doubtful labels. In both frames `row` is numbered as `Neighbor.row` is, and `id` follows it if there is one."""

    suspects: pl.DataFrame
    """Rows that their neighbors contradict, most suspect first: `row`, `label`, `suggested`, the shares of the vote
    for each (`label_share`, `suggested_share`), and `neighbors`, the nearest rows that have the suggested label."""
    conflicts: pl.DataFrame
    """Rows that are identical in every used column but differ in label: `group`, `row`, `label`."""
    rows: int
    """How many rows were checked."""
    k: int
    """How many neighbors were asked about each."""

    def page(self, first_row: int = 0, most: int = ROWS_SHOWN) -> Page:
        """`first_row` is the number by which to call the table's first row, and `most` the length of each list."""
        return [*self._suspects(first_row, most), "", *self._conflicts(first_row, most)]

    def _suspects(self, first_row: int, most: int) -> Page:
        if self.suspects.is_empty():
            return [Heading(f"No label is contradicted by its neighbors, in {counted(self.rows, 'row')}")]
        named = ["id"] if "id" in self.suspects.columns else []
        rows = [
            [
                suspect["row"] + first_row,
                *(suspect[name] for name in named),
                suspect["label"],
                percent(suspect["label_share"]),
                suspect["suggested"],
                percent(suspect["suggested_share"]),
                ", ".join(str(row + first_row) for row in suspect["neighbors"]),
            ]
            for suspect in self.suspects.head(most).iter_rows(named=True)
        ]
        return [
            Heading(f"Neighbors contradict {len(self.suspects):,} of {counted(self.rows, 'label')}"),
            f"Most suspect first, by the vote of each row's {counted(self.k, 'nearest neighbor')}.",
            "",
            Grid(["row", *named, "label", "vote", "suggested", "vote", "like rows"], rows),
            *_rest(len(self.suspects) - most, "more row"),
        ]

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
            *_rest(groups - most, "more group"),
        ]


def _rest(count: int, noun: str) -> Page:
    return [f"  and {counted(count, noun)}"] if count > 0 else []


def _some(rows: list[int], first_row: int, most: int = 6) -> str:
    return ", ".join(str(row + first_row) for row in rows[:most]) + (
        f" and {len(rows) - most:,} more" * (len(rows) > most)
    )


def audit(core: Core) -> Audit:
    rows = len(core.data)
    if rows == 1:
        raise ValueError("there is only one row, so it has no neighbors to check it")
    # Were half the table asked, the other classes would outvote every row.
    k = min(max(core.settings.k, min(_JURY, isqrt(rows))), max(1, (rows - 1) // 2))
    return Audit(_suspects(core, k), _conflicts(core), rows, k)


def _suspects(core: Core, k: int) -> pl.DataFrame:
    """Rows that lose both the model's own vote and that of their k nearest, each taken without the row itself."""
    classifier, settings = core.predictor.voting, core.settings
    comparable = ~core.nothing_to_compare(core.data.features)
    labels = core.data.target.values
    suggested, doubted, shares = np.empty_like(labels), comparable.copy(), np.empty((2, len(labels)))

    def keep(positions: Ints, poll: ClassPoll) -> None:
        own, jury = labels[positions], poll.tally(k, "uniform")
        suggested[positions] = jury.winners
        shares[:, positions] = jury.probabilities()[np.arange(len(own)), [own, jury.winners]]
        doubted[positions] &= (jury.winners != own) & (poll.tally(min(settings.k, k), settings.weights).winners != own)

    classifier.polls(None, k, keep)
    suspects = np.flatnonzero(doubted)
    witnesses = classifier.voters(None, k, self_rows=suspects, most=_WITNESSES, of_class=suggested[suspects])
    positions = suspects[witnesses.queries]
    evidence = {
        "position": positions,
        "suggested": suggested[positions],
        "label_share": shares[0, positions],
        "suggested_share": shares[1, positions],
        "distance": witnesses.distances,
        "neighbors": core.table.rows[witnesses.rows],
    }
    found = (
        pl.DataFrame(evidence)
        .group_by("position")
        .agg(pl.exclude("neighbors").first(), pl.col("neighbors"))
        .sort(pl.col("label_share") - pl.col("suggested_share"), "distance", "position")
    )
    return pl.DataFrame(_naming(core, found["position"].to_numpy())).with_columns(
        core.classes.gather(found["suggested"]).alias("suggested"),
        *found.select("label_share", "suggested_share", "neighbors"),
    )


def _conflicts(core: Core) -> pl.DataFrame:
    values, codes = core.data.features.values, core.data.target.values
    likely, _ = _in_mixed_groups(row_hashes(values), codes)
    certain, firsts = _in_mixed_groups(cell_bits(values[likely]), codes[likely])
    positions = likely[certain]
    order = np.lexsort([codes[positions], firsts])
    return pl.DataFrame({"group": np.unique(firsts[order], return_inverse=True)[1], **_naming(core, positions[order])})


def _in_mixed_groups(keys: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """The rows that share their key with another class, and for each the first row with that key."""
    _, firsts, groups = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_index=True, return_inverse=True)
    mixed = np.flatnonzero(np.bincount(groups, codes != codes[firsts[groups]])[groups])
    return mixed, firsts[groups[mixed]]


def _naming(core: Core, positions: Ints) -> dict[str, Any]:
    """The columns that tell the user which rows these are."""
    ids = {} if core.plan.id is None else {"id": core.table.cells[core.plan.id].gather(positions)}
    return {"row": core.table.rows[positions], **ids, "label": core.labels(positions)}
