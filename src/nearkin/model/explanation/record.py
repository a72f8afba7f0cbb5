"""The answer for one row of a table, with all that led to it. These hold no model, and work nothing out."""

from dataclasses import dataclass, field
from typing import Any

from nearkin.display.pages import Page, Readable
from nearkin.encode import Features
from nearkin.model.explanation.view import View
from nearkin.model.reasons import Change, Reason
from nearkin.predict.verdict import Neighbor, Verdict

GUIDE = "(guide)"
"""What `column_shares` calls the guide's scores."""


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
        For a number, what goes into the mean: its value, with any adjustment for how its row differs.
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
        The model's average answer: the estimate, or the probability of the class that the reasons speak of.
    reasons : tuple of Reason
        Largest first. With `baseline`, their effects add up to this row's estimate or probability.
    what_if : tuple of Change
        Those that change the class come first, and then those that move the answer most.
    unknown : tuple of str
        The columns that the row was not compared on, first the one whose cell would narrow the answer most.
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
    view : View
        All of it in words.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> [one] = model.explain({"bill_length_mm": 47, "flipper_length_mm": 220})
    >>> round(one.baseline + sum(reason.effect for reason in one.reasons), 9) == round(one.confidence, 9)
    True
    """

    baseline: float | None
    reasons: tuple[Reason, ...]
    what_if: tuple[Change, ...]
    unknown: tuple[str, ...]
    neighbors: tuple[Voter, ...]
    voter_count: int
    subject: dict[str, Any]
    column_shares: dict[str, float]
    far: bool
    reach: float
    reason: str | None
    unseen: tuple[str, ...]
    label_column: str | None
    view: View
    _features: Features = field(compare=False)
    """The row as it was read, by which a figure places it."""

    def page(self) -> Page:
        return self.view.page()


@dataclass(frozen=True, repr=False, kw_only=True)
class ClassExplanation(Explanation, Verdict):
    """An `Explanation` of a class.

    Attributes
    ----------
    label, prediction : object
        The class, or None for "I don't know".
    confidence : float
    toward : object
        The class that the reasons and what-ifs speak of: the one that was asked about, or else the answer's.
    probabilities : dict
        Each class's is `(1 - base_weight) * vote_shares[label] + base_weight * base_rates[label]`. If there are
        `class_weights`, the largest of those is the answer, and each is then divided by its class's weight and scaled.
    vote_shares : dict
        Those of the classes that have one, largest first.
    base_rates : dict
        Each class's share of the training rows, by class weight; or even shares, if k was not tuned.
    class_weights : dict or None
    tied : bool
        Whether only the order of the classes settled it.
    supporters : tuple of Voter
        Those of the winning class.
    likeness : float
        The part of the vote that is shared out by likeness in the columns alone, apart from the guide.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.explain_rows([0])[0].vote_shares
    {'Adelie': 1.0}
    """

    toward: Any
    vote_shares: dict[Any, float]
    base_rates: dict[Any, float]
    base_weight: float
    class_weights: dict[Any, float] | None
    likeness: float

    @property
    def prediction(self) -> Any:
        return self.label


@dataclass(frozen=True, repr=False, kw_only=True)
class NumberExplanation(Explanation):
    """An `Explanation` of a number.

    Attributes
    ----------
    prediction : float or None
        The sum of each voter's `share * adjusted`, or None for "I don't know".
    low, high : float or None
        They hold the truth nine times in ten.
    adjusted_for : tuple of str
        The columns that the voters' values are mostly adjusted for.

    Examples
    --------
    >>> import nearkin
    >>> [one] = nearkin.fit("examples/penguins.csv", target="body_mass_g").explain_rows([0])
    >>> one.low < one.prediction < one.high
    True
    """

    prediction: float | None
    low: float | None
    high: float | None
    adjusted_for: tuple[str, ...]
