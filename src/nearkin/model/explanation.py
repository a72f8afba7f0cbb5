"""A verdict on a table's row: who voted, as they were written, and what sets them apart from the subject."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode import Features
from nearkin.model.abstention import Abstention
from nearkin.model.core import Core
from nearkin.model.page import Grid, Heading, Page, Readable, percent
from nearkin.predict.verdict import Neighbor, Verdict
from nearkin.runtime.arrays import Ints
from nearkin.search import TOLERANCE
from nearkin.tables import UNSEEN, Table
from nearkin.tables.names import counted

# What a page shows. Ties can seat thousands of voters, and an image has hundreds of columns.
_VOTERS_SHOWN = 15
_COLUMNS_SHOWN = 16
_SHARES_SHOWN = 6

_BLANK = "the row has no value to compare in the columns that count"


@dataclass(frozen=True)
class Voter(Neighbor):
    """A training row that voted."""

    id: Any
    """Its cell in the id column, or None if the model has none."""
    cells: dict[str, Any]
    """Its used columns, as written."""


@dataclass(frozen=True, repr=False)
class Explanation(Readable, Verdict):
    """A verdict on one row of a table. Its `label` is None when the answer is "I don't know"."""

    neighbors: tuple[Voter, ...]
    subject: dict[str, Any] = field(default_factory=dict)
    """The row's used columns, as written, heaviest first."""
    column_shares: dict[str, float] = field(default_factory=dict)
    """The share of the distance to the voters that each column accounts for, largest first."""
    far: bool = False
    """Whether the subject is farther from the data than training rows are from each other."""
    reach: float = 0.0
    """The distance within which 99% of training rows have another. A subject is `far` if no voter is that near."""
    reason: str | None = None
    """Why there is no answer."""
    unseen: tuple[str, ...] = ()
    """The columns in which the subject has a category that no training row has."""
    label_column: str | None = None

    def page(self, first_row: int = 0) -> Page:
        """`first_row` is the number by which to call the table's first row."""
        if not self.neighbors:
            return [Heading(f"I don't know: {self.reason}.")]
        return [*self._outcome(), "", *self._voters(first_row), "", *self._remarks()]

    def _outcome(self) -> Page:
        shares = sorted(self.probabilities.items(), key=lambda p: -p[1])
        even = len(shares) > 1 and shares[1][1] >= self.confidence * (1 - TOLERANCE)
        tally = [f"{label} ({percent(share)})" for label, share in shares[:_SHARES_SHOWN] if share]
        if self.reason:
            return [Heading(f"I don't know: {self.reason}."), f"The vote: {', '.join(tally)}."]
        page: Page = [
            Heading(f"{self.label_column or 'label'}: {self.label}, with {percent(self.confidence)} of the vote")
        ]
        if len(tally) > 1:
            page.append(f"Also: {', '.join(tally[1:])}.")
        if self.tied:
            page.append("The vote was tied, so the class that sorts first was chosen.")
        elif even:
            page.append("The vote was tied, so it went to the class with the nearest voter.")
        return page

    def _voters(self, first_row: int) -> Page:
        names = list(self.neighbors[0].cells)
        shown, total = names[:_COLUMNS_SHOWN], sum(voter.weight for voter in self.neighbors)
        farthest = self.neighbors[-1].distance
        named = any(voter.id is not None for voter in self.neighbors)
        rows = [["subject", "", "", "", *map(self.subject.get, shown)]] if self.subject else []
        rows += [
            [
                voter.id if named else voter.row + first_row,
                voter.label,
                f"{voter.distance:.3f}" if 0.01 <= farthest < 1e6 else f"{voter.distance:.3g}",
                f"{voter.weight / total:.1%}",
                *map(voter.cells.get, shown),
            ]
            for voter in self.neighbors[:_VOTERS_SHOWN]
        ]
        page: Page = [Grid(["id" if named else "row", self.label_column or "label", "distance", "vote", *shown], rows)]
        if others := self.neighbors[_VOTERS_SHOWN:]:
            share = percent(sum(voter.weight for voter in others) / total)
            page.append(f"  and {counted(len(others), 'more voter')}, with {share} of the vote")
        if len(names) > len(shown):
            page.append(f"  and {counted(len(names) - len(shown), 'more column')}")
        return page

    def _remarks(self) -> Page:
        shares = [f"{name} ({share:.0%})" for name, share in self.column_shares.items() if share >= 0.005]
        page: Page = []
        if shares:
            page.append(f"The distance comes from {', '.join(shares[:_SHARES_SHOWN])}.")
        elif not self.neighbors[-1].distance:
            page.append("Every voter matches the subject in the columns that count.")
        page += [f"No training row has {self.subject.get(name, 'this value')!r} for {name}." for name in self.unseen]
        if self.far:
            page.append(
                Heading("Take care: the subject is farther from the data than training rows are from each other.")
            )
            page.append(
                f"Its nearest is {self.neighbors[0].distance:.3g} away; theirs is usually within {self.reach:.3g}."
            )
        return page


def explain_new(core: Core, table: Table, abstention: Abstention) -> list[Explanation]:
    features = Features.read(core.plan, table)
    asked = np.flatnonzero(~core.nothing_to_compare(features))
    with core.locating_faults(table, features):
        verdicts = _verdicts(core, features.take(asked)) if len(asked) else []
    return _explain(core, dict(zip(asked.tolist(), verdicts, strict=True)), features, table, abstention)


def explain_training_rows(core: Core, positions: Ints, abstention: Abstention) -> list[Explanation]:
    """Explain training rows, each left out of its own vote."""
    verdicts = dict(enumerate(_verdicts(core, positions)))
    return _explain(core, verdicts, core.data.features.take(positions), core.table.take(positions), abstention)


def _verdicts(core: Core, subjects: Features | Ints) -> list[Any]:
    accounts = core.predictor.accounts(subjects)
    answers: Any = accounts.answers
    voters = accounts.voters.as_neighbors(core.data.target.values[accounts.voters.rows].tolist())
    listings = [dict(enumerate(row)) for row in answers.probabilities.tolist()]
    tied: Any = accounts.tied
    verdicts = map(Verdict, answers.prediction.tolist(), answers.confidence.tolist(), listings, tied.tolist(), voters)
    return list(zip(verdicts, accounts.column_shares, strict=True))


def _explain(
    core: Core, verdicts: dict[int, Any], features: Features, table: Table, abstention: Abstention
) -> list[Explanation]:
    """Put verdicts, which speak in codes and positions, into the user's terms. A row without one was blank."""
    classes, names = core.classes.to_list(), core.plan.names
    subjects = _cells(core, table)
    voters = _as_written(core, sorted({voter.row for verdict, _ in verdicts.values() for voter in verdict.neighbors}))
    unseen = (features.values == UNSEEN) & features.categorical

    def explain(row: int) -> Explanation:
        strange = tuple(names[column] for column in np.flatnonzero(unseen[row]))
        if row not in verdicts:
            nothing = dict.fromkeys(classes, 0.0)
            return Explanation(None, 0.0, nothing, False, (), subjects[row], reason=_BLANK, unseen=strange)
        verdict, shares = verdicts[row]
        nearest = verdict.neighbors[0].distance
        reason = abstention.reason(verdict.confidence, nearest)
        return Explanation(
            label=None if reason else classes[verdict.label],
            confidence=verdict.confidence,
            probabilities={classes[code]: share for code, share in verdict.probabilities.items()},
            tied=verdict.tied,
            neighbors=tuple(
                replace(voters[voter.row], distance=voter.distance, weight=voter.weight) for voter in verdict.neighbors
            ),
            subject=subjects[row],
            column_shares=dict(sorted(zip([*names, "guide"], shares.tolist(), strict=False), key=lambda p: -p[1])),
            far=nearest > core.predictor.reach,
            reach=core.predictor.reach,
            reason=reason,
            unseen=strange,
            label_column=core.plan.label,
        )

    return [explain(row) for row in range(len(features))]


def _cells(core: Core, table: Table) -> list[dict[str, Any]]:
    """Each row's used columns as written, heaviest first."""
    cells = core.plan.cells(table)
    return pl.DataFrame({name: cells[name] for name in core.column_weights}).to_dicts()


def _as_written(core: Core, positions: list[int]) -> dict[int, Voter]:
    """Training rows as voters that have yet to vote."""
    picked = np.array(positions, np.intp)
    table = core.table.take(picked)
    ids = [None] * len(picked) if core.plan.id is None else table.cells[core.plan.id].to_list()
    cells = _cells(core, table)
    labels = core.labels(picked).to_list()
    return {
        position: Voter(row, label, 0, 0, name, written)
        for position, row, label, name, written in zip(positions, table.rows.tolist(), labels, ids, cells, strict=True)
    }
