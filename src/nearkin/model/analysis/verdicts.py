"""The answer for one row of a table, with all that led to it, and how it reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from nearkin.display.messages import counted, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import Grid, Heading, Page, Readable, and_more, percent
from nearkin.encode import Features
from nearkin.predict.verdict import Neighbor, Verdict
from nearkin.search import TOLERANCE

GUIDE = "(guide)"
"""What `column_shares` calls the guide's scores."""

# What a page shows. Ties can seat thousands of voters, an image has hundreds of columns, and a text can fill a screen.
_VOTERS_SHOWN = 15
_COLUMNS_SHOWN = 16
_SHARES_SHOWN = 6
_CHARACTERS_SHOWN = 80


@dataclass(frozen=True)
class Voter(Neighbor):
    """A training row that voted. For a number, its `label` is its value."""

    id: Any
    """Its cell in the id column, or None if the model has none."""
    cells: dict[str, Any]
    """Its compared columns, as written."""
    share: float
    """Its part of the whole vote."""
    adjusted: float | None = None
    """For a number, what goes into the mean: its value, plus any adjustment by the guide."""
    kilometers: float | None = None
    """How far its place is from the subject's, if both have one."""

    @property
    def value(self) -> Any:
        return self.label


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Readable):
    """What the explanations of a class and of a number share."""

    neighbors: tuple[Voter, ...]
    voter_count: int
    """How many rows voted, listed or not."""
    subject: dict[str, Any]
    """The row's compared columns, as written, heaviest first."""
    features: Features = field(compare=False)
    column_shares: dict[str, float]
    """The share of the distance to the voters that each column explained for, largest first."""
    far: bool
    """Whether the subject is farther from the data than training rows are from each other."""
    reach: float
    """The distance within which 99% of training rows have another. A subject is `far` if no voter is that near."""
    reason: str | None
    """Why there is no answer."""
    unseen: tuple[str, ...]
    """The columns in which the subject has a category that no training row has."""
    label_column: str | None

    def page(self, first_row: int = 0) -> Page:
        """`first_row` is the number by which to call the table's first row."""
        if not self.neighbors:
            return [*self.outcome()]
        return [*self.outcome(), "", *self._voters(first_row), "", *self.remarks()]

    def outcome(self) -> list[str]:
        """The answer as a heading, and then how the vote becomes it."""
        answer = Heading(f"I don't know: {self.reason}." if self.reason else self._headline())
        return [answer, *self._sum()] if self.neighbors else [answer]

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
        remarks += [f"No training row has {quoted(self.subject[name])} for {name}." for name in self.unseen]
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

    def _headline(self) -> str:
        raise NotImplementedError

    def _sum(self) -> list[str]:
        raise NotImplementedError

    def _rest(self, shown: tuple[Voter, ...]) -> str:
        """What the voters that are not shown stand for."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False, kw_only=True)
class ClassExplanation(Explanation, Verdict):
    """A class's probability is `(1 - base_weight) * vote_shares[label] + base_weight * base_rates[label]`.

    `label` is None when the answer is "I don't know".
    """

    vote_shares: dict[Any, float]
    """The share of the vote of each class that has one, largest first."""
    base_rates: dict[Any, float]
    """Each class's share of the training rows, by class weight; or even shares, if k was not tuned."""
    base_weight: float
    likeness: float
    """The part of the vote that is shared out by likeness in the columns alone, apart from the guide."""

    @property
    def prediction(self) -> Any:
        return self.label

    def remarks(self) -> list[str]:
        alike = f"{self.likeness:.0%} of the vote goes to the voters most like the subject in the columns themselves."
        return [alike] * bool(self.likeness and self.neighbors) + super().remarks()

    def _headline(self) -> str:
        sure = "confidence" if self.base_weight else "of the vote"
        return f"{self.label_column or 'label'}: {self.label}, with {percent(self.confidence)} {sure}"

    def _sum(self) -> list[str]:
        votes, lines = self.vote_shares, []
        if len(votes) > 1 or self.base_weight or self.reason:
            lines.append(f"The vote: {_tally(votes)}.")
        if weight := self.base_weight:
            label = max(self.probabilities, key=self.probabilities.__getitem__)
            share, rate = votes.get(label, 0), self.base_rates[label]
            base = "its base rate among all rows" if len(set(self.base_rates.values())) > 1 else "an even chance"
            lines.append(
                f"Confidence in {label}: {_exact(share)} of the vote x {_term(1 - weight)}, plus {base}, "
                f"{_exact(rate)} x {_term(weight)}, makes {_exact(self.confidence)}."
            )
        if self.reason:
            return lines
        if self.tied:
            lines.append("The vote was tied, so the class that sorts first was chosen.")
        elif sum(p >= self.confidence * (1 - TOLERANCE) for p in self.probabilities.values()) > 1:
            lines.append("The vote was tied, so it went to the class with the nearest voter.")
        return lines

    def _rest(self, shown: tuple[Voter, ...]) -> str:
        left = dict(self.vote_shares)
        for voter in shown:
            left[voter.label] -= voter.share
        left = {label: share for label, share in left.items() if share > TOLERANCE}
        return f": {_tally(left)}" if left else ""


@dataclass(frozen=True, repr=False, kw_only=True)
class NumberExplanation(Explanation):
    """The prediction is the sum of each voter's `share * adjusted`. It is None when the answer is "I don't know"."""

    prediction: float | None
    low: float | None
    high: float | None

    def stands_for(self, voter: Voter) -> str:
        return format_number(voter.value, 0)

    def figures(self, voters: Sequence[Voter]) -> dict[str, list[str]]:
        adjusted = {"adjusted": [self._figure(voter.adjusted) for voter in voters]}
        return (adjusted if self._is_adjusted() else {}) | super().figures(voters)

    def _figure(self, value: Any) -> str:
        return format_number(value, 0 if self.high is None or self.low is None else self.high - self.low)

    def _is_adjusted(self) -> bool:
        return any(voter.adjusted != voter.value for voter in self.neighbors)

    def _headline(self) -> str:
        prediction, low, high = map(self._figure, (self.prediction, self.low, self.high))
        return f"{self.label_column or 'value'}: {prediction}, and nine times in ten between {low} and {high}"

    def _sum(self) -> list[str]:
        if self.prediction is None:
            return []
        rows = counted(self.voter_count, "comparable row")
        if not self._is_adjusted():
            return [f"It is the mean of {rows}, each weighted by its vote."]
        lines = [f"It is the mean of {rows}, each weighted by its vote and adjusted by the guide for how it differs."]
        if self.voter_count == len(self.neighbors):
            mean = sum(voter.share * voter.value for voter in self.neighbors)
            change = f"{'add' if self.prediction >= mean else 'take off'} {self._figure(abs(self.prediction - mean))}"
            lines.append(f"Their own values average {self._figure(mean)}, and the adjustments {change}.")
        return lines

    def _rest(self, shown: tuple[Voter, ...]) -> str:
        rows = {voter.row for voter in shown}
        rest = [voter for voter in self.neighbors if voter.row not in rows]
        if len(shown) + len(rest) < self.voter_count:
            return ""
        mean = sum(voter.share * (voter.adjusted or 0) for voter in rest) / sum(voter.share for voter in rest)
        return f" and {'an adjusted' if self._is_adjusted() else 'a'} mean of {self._figure(mean)}"


def _tally(shares: dict[Any, float]) -> str:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])
    parts = [f"{percent(share)} for {label}" for label, share in ranked[:_SHARES_SHOWN]]
    if others := ranked[_SHARES_SHOWN:]:
        parts.append(f"{percent(sum(share for _, share in others))} for {counted(len(others), 'other')}")
    return ", ".join(parts)


def _exact(share: float) -> str:
    """A term of a sum, which reads 0% or 100% only if it is."""
    return f"{format_number(100 * share, min(share, 1 - share, 0.1) * 100 if 0 < share < 1 - TOLERANCE else 0)}%"


def _term(weight: float) -> str:
    return format_number(weight, min(weight, 1 - weight))


def _kilometers(distance: float | None) -> str:
    return "" if distance is None else f"{distance:,.{2 if distance < 10 else 0}f}"


def _cut(cell: Any) -> Any:
    return f"{cell[: _CHARACTERS_SHOWN - 3]}..." if isinstance(cell, str) and len(cell) > _CHARACTERS_SHOWN else cell
