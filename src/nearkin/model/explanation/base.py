"""The answer for one row of a table, with all that led to it, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import wrap
from typing import Any

from nearkin.display.messages import counted, quoted
from nearkin.display.pages import Grid, Heading, Page, Readable, and_more, brief, percent, printable
from nearkin.encode import Features
from nearkin.model.reasons import Change, Inquiry, Reason
from nearkin.model.reasons.cases import differences, in_common
from nearkin.predict.verdict import Neighbor
from nearkin.search import TOLERANCE

GUIDE = "(guide)"
"""What `column_shares` calls the guide's scores."""

# What a page shows. Ties can give thousands a vote, an image has hundreds of columns, and a text can fill a screen.
_WIDTH, _FEWEST_REASONS, _MOST_REASONS, _CASES_SHOWN = 100, 4, 7, 5
_VOTERS_SHOWN = 15
_COLUMNS_SHOWN = 16
_SHARES_SHOWN = 6
_CHARACTERS_SHOWN = 80


@dataclass(frozen=True)
class Voter(Neighbor):
    """A training row that voted.

    Attributes
    ----------
    row : int
        Its position in the table that was given to `fit`.
    label, value : object
        Its class or its number.
    distance, weight, share : float
        Its distance, its vote, and that as a part of the whole vote.
    id : object
        Its cell in the id column, or None if the model has none.
    cells : dict
        Its compared cells, as written.
    adjusted : float or None
        For a number, what goes into the mean: its value, plus any adjustment by the guide.
    kilometers : float or None
        How far its place is from the row's, if both have one.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.explain_rows([0])[0].neighbors[0].label
    'Adelie'
    """

    id: Any
    cells: dict[str, Any]
    share: float
    adjusted: float | None = None
    kilometers: float | None = None

    @property
    def value(self) -> Any:
        return self.label


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Readable):
    """One row's answer, and all that led to it. It prints as `nearkin explain` shows it.

    Attributes
    ----------
    baseline : float
    reasons : tuple of Reason
    what_if : tuple of Change
        These three are worked out when they are first read.
    neighbors : tuple of Voter
        Nearest first.
    voter_count : int
        How many rows voted, listed or not.
    subject : dict
        The row's compared cells, as written, heaviest first.
    column_shares : dict
        Each column's share of the distance to the voters, with the guide's as "(guide)". These are not reasons: a
        column that decides the answer is alike in every voter, so it has no share.
    reach : float
        The distance within which 99% of training rows have another.
    far : bool
        Whether no voter is that near.
    reason : str or None
        Why there is no answer.
    unseen : tuple of str
        The columns in which the row has a category that no training row has.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> [one] = model.explain({"bill_length_mm": 47, "flipper_length_mm": 220})
    >>> round(one.baseline + sum(reason.effect for reason in one.reasons), 9) == round(one.confidence, 9)
    True
    """

    neighbors: tuple[Voter, ...]
    voter_count: int
    subject: dict[str, Any]
    features: Features = field(compare=False)
    column_shares: dict[str, float]
    far: bool
    reach: float
    reason: str | None
    unseen: tuple[str, ...]
    label_column: str | None
    inquiry: Inquiry | None = field(compare=False)

    @property
    def baseline(self) -> float | None:
        """The model's average answer: the probability of the likeliest class, or the estimate."""
        return self.inquiry.reasons[0] if self.inquiry else None

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """Largest first. With `baseline`, their effects add up to the confidence, or to the prediction."""
        return self.inquiry.reasons[1] if self.inquiry else ()

    @property
    def what_if(self) -> tuple[Change, ...]:
        """The single cells that would move the answer most."""
        return self.inquiry.what_if if self.inquiry else ()

    @property
    def adjusted_for(self) -> tuple[str, ...]:
        """For a number, the columns that the guide mostly adjusts the voters' values for."""
        if not self.inquiry:
            return ()
        heaviest = sorted(self.neighbors, key=lambda voter: -voter.share)
        return self.inquiry.adjusted_for(self.inquiry.state.positions(voter.row for voter in heaviest))

    def page(self, first_row: int = 0) -> Page:
        """The answer, its reasons, what would change it, and the closest cases.

        `first_row` is the number by which to call the table's first row.
        """
        if self.inquiry is None:
            return [self.headline()]
        changes = [f"  {line}" for line in self.changes()] or ["  No one cell that similar rows have would do much."]
        what_if = [Heading("What would change it"), *changes, ""] if self.inquiry.changeable else []
        cases = self.closest()
        named = any(voter.id is not None for voter in cases)
        rows = [[brief(voter.id) if named else voter.row + first_row, *self.case(voter)] for voter in cases]
        header = ["id" if named else "row", *self.case_header()]
        room = (
            _WIDTH - sum(2 + max(len(str(cell)) for cell in column) for column in zip(header, *rows, strict=True)) - 2
        )
        for row, voter in zip(rows, cases, strict=True):
            row.append(_fitted(differences(self.inquiry, int(self.inquiry.state.positions([voter.row])[0])), room))
        sentences = [self.about_voters(), *self.about_cases(cases), *self.warnings()]
        first, *rest = ([type(text)(line) for line in wrap(printable(text), _WIDTH)] for text in sentences)
        return [
            self.headline(),
            "",
            Heading(self.reasons_heading()),
            *(f"  {effect:>{max(len(each) for each, _ in self.effects())}}  {text}" for effect, text in self.effects()),
            "",
            *what_if,
            *first,
            Grid([*header, "differs in" if len(self.reasons) > 1 else brief(self.reasons[0].column)], rows),
            *(line for lines in rest for line in lines),
        ]

    def headline(self) -> Heading:
        return Heading(f"I don't know: {self.reason}." if self.reason else self._headline())

    def effects(self) -> list[tuple[str, str]]:
        """The largest reasons in words, each after its effect, and then the others together."""
        effects, count = [reason.effect for reason in self.reasons], _FEWEST_REASONS
        # The others should be several, and if there is room, should not outweigh the first.
        while effects[count:] and (
            len(effects) == count + 1 or (count < _MOST_REASONS and abs(sum(effects[count:])) > abs(effects[0]))
        ):
            count += 1
        lines = [(self._effect(reason.effect), str(reason)) for reason in self.reasons[:count]]
        if others := self.reasons[count:]:
            lines.append((self._effect(sum(reason.effect for reason in others)), counted(len(others), "other column")))
        return lines

    def changes(self) -> list[str]:
        return [
            f"{brief(each.column)} {brief(each.value)}: {self._answer(each.prediction, each.confidence)}"
            for each in self.what_if
        ]

    def closest(self) -> list[Voter]:
        """The voters to show."""
        return list(self.neighbors[:_CASES_SHOWN])

    def case_header(self) -> list[str]:
        return [brief(self.label_column or "label")]

    def case(self, voter: Voter) -> list[str]:
        return [brief(self.stands_for(voter))]

    def about_voters(self) -> str:
        """How they voted, and what they have in common."""
        voters = self.inquiry.state.positions(voter.row for voter in self.neighbors) if self.inquiry else None
        traits = "; ".join(in_common(self.inquiry, voters)) if self.inquiry and voters is not None else ""
        return f"{self.vote()} {traits[:1].upper()}{traits[1:]}{'.' * bool(traits)}".strip()

    def details(self, first_row: int = 0) -> Page:
        """The arithmetic of the vote, and a table of the heaviest voters."""
        if not self.neighbors:
            return [*self.outcome()]
        return [*self.outcome(), "", *self._voters(first_row), "", *self.remarks()]

    def outcome(self) -> list[str]:
        """The answer as a heading, and then how the vote becomes it."""
        return [self.headline(), *self._sum()] if self.neighbors else [self.headline()]

    def remarks(self) -> list[str]:
        """What sets the voters apart from the subject."""
        shares = [(name, share) for name, share in self.column_shares.items() if share >= 0.005][:_SHARES_SHOWN]
        remarks = []
        if shares:
            parts = (f"{'the guide' if name == GUIDE else name} ({share:.0%})" for name, share in shares)
            remarks.append(f"The distance comes from {', '.join(parts)}.")
        elif self.neighbors and not self.neighbors[-1].distance:
            remarks.append("Every voter matches the subject in the columns that count.")
        if GUIDE in dict(shares):
            remarks.append(
                "The guide is a small boosted model of all the columns: rows that it scores alike are nearer."
            )
        return remarks + self.warnings()

    def warnings(self) -> list[str]:
        remarks = [f"No training row has {quoted(self.subject[name])} for {name}." for name in self.unseen]
        if self.far:
            remarks += [
                Heading("Take care: the subject is farther from the data than training rows are from each other."),
                f"Its nearest is {self.neighbors[0].distance:.3g} away; theirs is usually within {self.reach:.3g}.",
            ]
        return remarks

    def stands_for(self, voter: Voter) -> Any:
        """A voter's class or value, as it is shown."""
        return voter.label

    def figures(self, voters: Sequence[Voter]) -> dict[str, list[str]]:
        """The numbers that are shown of some of the voters, by column."""
        farthest = self.neighbors[-1].distance if self.neighbors else 0
        columns = {
            "distance": [format(voter.distance, ".3f" if 0.01 <= farthest < 1e6 else ".3g") for voter in voters],
            "vote": [f"{voter.share:.1%}" for voter in voters],
        }
        if any(voter.kilometers is not None for voter in voters):
            columns["km"] = [_kilometers(voter.kilometers) for voter in voters]
        return columns

    def _voters(self, first_row: int) -> Page:
        heaviest = {voter.row for voter in sorted(self.neighbors, key=lambda voter: -voter.share)[:_VOTERS_SHOWN]}
        voters, names = tuple(voter for voter in self.neighbors if voter.row in heaviest), list(self.subject)
        named = any(voter.id is not None for voter in voters)
        columns: list[list[Any]] = [
            ["id" if named else "row", "subject", *(voter.id if named else voter.row + first_row for voter in voters)],
            [self.label_column or "label", "", *map(self.stands_for, voters)],
            *([name, "", *cells] for name, cells in self.figures(voters).items()),
        ]
        for name in names[:_COLUMNS_SHOWN]:
            columns.append([name, *(_cut(cells[name]) for cells in (self.subject, *(voter.cells for voter in voters)))])
        header, *rows = zip(*columns, strict=True)
        page: Page = [Grid(header, rows)]
        if others := self.voter_count - len(voters):
            share = max(1 - sum(voter.share for voter in voters), TOLERANCE)
            page.append(f"  and {counted(others, 'more voter')}, with {percent(share)} of the vote{self._rest(voters)}")
        return [*page, *and_more(len(names) - _COLUMNS_SHOWN, "column")]

    def about_the_rest(self, shown: Sequence[Voter]) -> list[str]:
        others, share = self.voter_count - len(shown), max(1 - sum(voter.share for voter in shown), TOLERANCE)
        rows = "row holds" if others == 1 else f"{others:,} rows hold"
        return [f"The other {rows} {percent(share)} of the vote{self._rest(tuple(shown))}."] if others else []

    def reasons_heading(self) -> str:
        raise NotImplementedError

    def about_cases(self, shown: Sequence[Voter]) -> list[str]:
        """What it takes to get from the voters that are `shown` to the answer."""
        raise NotImplementedError

    def _effect(self, effect: float) -> str:
        raise NotImplementedError

    def _answer(self, prediction: Any, confidence: Any) -> str:
        raise NotImplementedError

    def vote(self) -> str:
        raise NotImplementedError

    def _headline(self) -> str:
        raise NotImplementedError

    def _sum(self) -> list[str]:
        raise NotImplementedError

    def _rest(self, shown: tuple[Voter, ...]) -> str:
        """What the voters that are not shown stand for."""
        raise NotImplementedError


def _fitted(parts: list[str], room: int) -> str:
    """As many as there is room for."""
    for count in range(len(parts), 0, -1):
        text = ", ".join(parts[:count]) + f", and {len(parts) - count} more" * (count < len(parts))
        if len(text) <= room:
            return text
    return brief(parts[0], max(room, _CASES_SHOWN)) if parts else "nothing"


def _kilometers(distance: float | None) -> str:
    return "" if distance is None else f"{distance:,.{2 if distance < 10 else 0}f}"


def _cut(cell: Any) -> Any:
    return f"{cell[: _CHARACTERS_SHOWN - 3]}..." if isinstance(cell, str) and len(cell) > _CHARACTERS_SHOWN else cell
