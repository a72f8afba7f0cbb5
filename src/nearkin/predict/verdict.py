"""An answer, with the rows that voted on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nearkin.display.pages import Grid, and_more, as_html, lines

# Voters shown when a verdict is printed. Ties can give thousands a vote.
_SHOWN = 20


@dataclass(frozen=True)
class Neighbor:
    """A training row that voted.

    Attributes
    ----------
    row : int
        Its position, from 0, in the data as it was given.
    label : object
    distance : float
    weight : float
        Its vote: distance weight x row weight x class weight, or part of that if it ties for the last place.

    Examples
    --------
    >>> import nearkin
    >>> verdict = nearkin.classify([0.25], [[0.0], [0.75], [9.0]], ["low", "low", "high"], k=3)
    >>> verdict.neighbors[0]
    Neighbor(row=0, label='low', distance=0.25, weight=1.0)
    """

    row: int
    label: Any
    distance: float
    weight: float


@dataclass(frozen=True, repr=False)
class Verdict:
    """The class chosen for one subject, and why.

    Attributes
    ----------
    label : object
    confidence : float
        The winning class's share of the vote.
    probabilities : dict
        Every class's share.
    tied : bool
        Whether only the order of the classes settled it.
    neighbors : tuple of Neighbor
        Every voter, nearest first. There are more than k when rows tie for the last place.

    Examples
    --------
    >>> import nearkin
    >>> verdict = nearkin.classify([0.25], [[0.0], [0.75], [9.0]], ["low", "low", "high"], k=3)
    >>> verdict.label, len(verdict.supporters)
    ('low', 2)
    """

    label: Any
    confidence: float
    probabilities: dict[Any, float]
    tied: bool
    neighbors: tuple[Neighbor, ...]

    @property
    def supporters(self) -> tuple[Neighbor, ...]:
        """The voters of the winning class."""
        return tuple(neighbor for neighbor in self.neighbors if neighbor.label == self.label)

    def __repr__(self) -> str:
        heading = f"{self.label!r} with {self.confidence:.0%} of the vote{' (tied)' if self.tied else ''}"
        return _printed(heading, "label", self.neighbors)

    _repr_html_ = as_html


def _probabilities(verdict: Verdict) -> dict[Any, float]:
    fields = vars(verdict)
    shares = fields["probabilities"]
    if callable(shares):
        shares = fields["probabilities"] = shares()
    return shares


def _set_probabilities(verdict: Verdict, shares: Any) -> None:
    vars(verdict)["probabilities"] = shares


# The field also takes a function, and calls it when first read, so `explain` need not list every class for every row.
Verdict.probabilities = property(_probabilities, _set_probabilities)  # type: ignore[assignment]


@dataclass(frozen=True, repr=False)
class Estimate:
    """The number predicted for one subject, and the rows whose weighted mean it is.

    Attributes
    ----------
    value : float, or a list of them with several outputs
    neighbors : tuple of Neighbor
        Every voter, nearest first. Each one's `label` is its own value.

    Examples
    --------
    >>> import nearkin
    >>> nearkin.KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90]).explain([[0.4]])[0].value
    15.0
    """

    value: Any
    neighbors: tuple[Neighbor, ...]

    def __repr__(self) -> str:
        return _printed(f"{_rounded(self.value)}, the weighted mean of these rows", "value", self.neighbors, _rounded)

    _repr_html_ = as_html


def _rounded(value: float | list[float]) -> str:
    return f"[{', '.join(map(_rounded, value))}]" if isinstance(value, list) else f"{value:.8g}"


def _printed(heading: str, target: str, voters: tuple[Neighbor, ...], show: Callable[[Any], str] = repr) -> str:
    rows = [(voter.row, show(voter.label), f"{voter.distance:.4g}", f"{voter.weight:.4g}") for voter in voters[:_SHOWN]]
    grid = Grid(("row", target, "distance", "vote"), rows, right_aligned=True)
    return "\n".join(lines([heading, grid, *and_more(len(voters) - _SHOWN, "voter")]))
