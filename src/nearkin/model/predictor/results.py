"""What a vote is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes
from nearkin.encode import Features
from nearkin.fitted.class_vote import calibrated
from nearkin.predict.base import Voters
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search import TOLERANCE


@dataclass(frozen=True, eq=False)
class Query:
    """Subjects, as a vote takes them."""

    features: Features
    """Projected."""
    scores: Floats | None = None
    """The guide's."""
    without: Ints | None = None
    """For each subject, a training row that has no vote on it, since the subject is that row or a changed copy."""
    is_unchanged: bool = False
    """Whether the subjects are those very rows."""
    fits: Ints | None = None
    """The guide's fit that left out each of those rows."""

    def __len__(self) -> int:
        return len(self.features)

    def take(self, subjects: Ints) -> Self:
        if len(subjects) == len(self):
            return self
        parts = {name: getattr(self, name) for name in ("scores", "without", "fits")}
        taken: dict[str, Any] = {name: part[subjects] for name, part in parts.items() if part is not None}
        return replace(self, features=self.features.take(subjects), **taken)


@dataclass(frozen=True, eq=False)
class Answers:
    """One value for each subject, or None where the target has no such thing."""

    prediction: NDArray[Any]
    nearest: Floats
    """The distance to the nearest training row. It is infinite if none qualifies, and then all rows have answered."""
    confidence: Floats | None = None
    probabilities: Floats | None = None
    """Shaped (subject, class), if asked for."""
    low: Floats | None = None
    high: Floats | None = None

    @classmethod
    def of_vote(
        cls, shares: Floats, winners: Ints, nearest: Floats, base_weight: float, rates: Floats | None, target: Classes
    ) -> Self:
        """From a vote in which each class counts by its weight.

        The weights choose the class. They make no class likelier, so they are divided out of the probabilities.
        """
        probabilities, chosen = calibrated(shares, winners, base_weight, rates)
        if target.weights is not None:
            probabilities = probabilities / target.weights
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return cls(chosen, nearest, probabilities[np.arange(len(chosen)), chosen], probabilities)

    def is_level(self, target: Classes) -> Flags:
        """Whether another class has as good a claim as the chosen one."""
        assert self.probabilities is not None
        claims = self.probabilities * (1 if target.weights is None else target.weights)
        return np.asarray((claims >= claims.max(axis=1, keepdims=True) * (1 - TOLERANCE)).sum(axis=1) > 1)


@dataclass(frozen=True, eq=False)
class Explained:
    """Answers, with all that went into them."""

    answers: Answers
    voters: Voters
    column_shares: Floats
    """Shaped (subject, column), and then the guide: shares of the distance to the voters."""
    tied: Flags | None = None
    shares: Floats | None = None
    """Shaped (subject, class): the vote, before the base rates join it."""
    base_weights: Floats | None = None
    likeness: Floats | None = None
    """As in `Settings`, for each subject."""
    adjusted: Floats | None = None
    """Each voter's number as it counts, after any adjustment."""


class Vote(Protocol):
    """A way to answer from some training rows. Rows are known by their positions among those."""

    def answer(self, query: Query) -> Answers: ...

    def explain(self, query: Query, most: int | None) -> Explained:
        """Only each subject's nearest `most` voters are listed."""

    def neighbors(self, query: Query, k: int) -> tuple[Floats, Ints]: ...


Result = TypeVar("Result", Answers, Explained)


def merged(parts: Sequence[tuple[Ints, Result]]) -> Result:
    """One result from those for some of the subjects each, which are given with those subjects' positions."""
    first = parts[0][1]
    if len(parts) == 1:
        return first
    order = np.argsort(np.concatenate([asked for asked, _ in parts]))

    def joined(name: str) -> Any:
        values = [getattr(part, name) for _, part in parts]
        if values[0] is None:
            return None
        if name == "answers":
            return merged([(asked, own) for (asked, _), own in zip(parts, values, strict=True)])
        if name == "voters":
            return Voters.join([(asked, own) for (asked, _), own in zip(parts, values, strict=True)])
        if name == "adjusted":
            subjects = [asked[part.voters.queries] for asked, part in parts if isinstance(part, Explained)]
            return np.concatenate(values)[np.argsort(np.concatenate(subjects), kind="stable")]
        return np.concatenate(values)[order]

    return type(first)(*(joined(each.name) for each in fields(first)))


def shares_by_column(gaps: Floats, subjects: Ints, sources: Ints, shape: tuple[int, int]) -> Floats:
    """Add up `gaps`, shaped (voter, coordinate), by each voter's subject and each coordinate's column."""
    parts = np.zeros(shape)
    asked, firsts = np.unique(subjects, return_index=True)
    if len(asked):
        np.add.at(parts, (asked[:, None], sources), np.add.reduceat(gaps, firsts))
    return parts


def as_fractions(parts: Floats) -> Floats:
    """Rows that add up to 1, unless they are all 0."""
    totals = parts.sum(axis=1, keepdims=True)
    return parts / np.where(totals > 0, totals, 1)
