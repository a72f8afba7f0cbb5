"""An answer, with the rows that voted on it."""

from dataclasses import dataclass
from html import escape
from typing import Any

# Voters shown when a verdict is printed. Ties can seat thousands.
_SHOWN = 20


@dataclass(frozen=True)
class Neighbor:
    """A training row that voted."""

    row: int
    """Its zero-based position in the data as it was given."""
    label: Any
    distance: float
    weight: float
    """Its vote: seat x distance weight x row weight x class weight."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """The class chosen for one subject, and why."""

    label: Any
    confidence: float
    """The winning class's share of the vote."""
    probabilities: dict[Any, float]
    """Every class's share."""
    tied: bool
    """Whether only the order of the classes settled it."""
    neighbors: tuple[Neighbor, ...]
    """Every voter, nearest first. There are more than k when rows share the last seats."""

    @property
    def supporters(self) -> tuple[Neighbor, ...]:
        """The voters of the winning class."""
        return tuple(neighbor for neighbor in self.neighbors if neighbor.label == self.label)

    def __repr__(self) -> str:
        cells = [("row", "label", "distance", "vote")] + [
            (str(voter.row), repr(voter.label), f"{voter.distance:.4g}", f"{voter.weight:.4g}")
            for voter in self.neighbors[:_SHOWN]
        ]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        lines = [f"{self.label!r} with {self.confidence:.0%} of the vote{' (tied)' if self.tied else ''}"]
        lines += ["".join(map(str.rjust, row, widths)) for row in cells]
        if len(self.neighbors) > _SHOWN:
            lines.append(f"  and {len(self.neighbors) - _SHOWN:,} more")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"
