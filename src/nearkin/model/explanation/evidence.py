"""What a row's voters have in common with it, and how the closest of them differ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.model.explanation.record import Voter
from nearkin.model.reasons.columns import cell_of, table_columns, written_names
from nearkin.model.state import State
from nearkin.runtime.arrays import Floats, Ints

# A value is common from this share of the voters, and a range if it holds at most this share of the training rows.
_NEARLY_ALL, _NARROW = 0.9, 0.5
_TRAITS, _COLUMNS_TRIED = 3, 8
# The training rows on which a range's share is measured.
_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Trait:
    """So many of the voters have a cell from `low` to `high`."""

    column: str
    count: int
    low: Any
    high: Any


@dataclass(frozen=True)
class Comparable:
    voter: Voter
    differs: dict[str, Any]
    """Its cells that are not the subject's, in the columns that matter most first."""


@dataclass(frozen=True)
class Evidence:
    """What an explanation's wording needs besides its record. It covers all the voters, listed or not."""

    comparables: tuple[Comparable, ...]
    traits: tuple[Trait, ...]
    only_column: str | None
    """The model's, if it has just one. A comparable's cell is then given whether or not it differs."""
    was_varied: bool
    """Whether any what-if was tried."""
    narrowing: str | None
    """The unknown column that would narrow the answer most, unless none would do much."""
    likeliest: Any
    """The class that won or the estimate, even if the answer was withheld."""
    supporter_count: int = 0
    own_mean: float | None = None
    """If the voters' numbers were adjusted, their mean before that."""


class Comparer:
    """Sets subjects beside a model's training rows."""

    def __init__(self, state: State) -> None:
        self.state, self.values = state, state.data.features.values
        self.columns = table_columns(state.plan)
        self._written = {name: written_names(state.plan, features) for name, features in self.columns.items()}

    def differences(self, subject: Floats, ranked: list[str], voter: Voter, position: int) -> Comparable:
        """`ranked` are the columns in which to look."""
        theirs = self.values[position]
        differs = ((subject != theirs) & ~(np.isnan(subject) & np.isnan(theirs))).tolist()
        if len(self.columns) > 1:
            ranked = [name for name in ranked if any(differs[at] for at in self._features[name])]
        return Comparable(voter, {name: cell_of(voter.cells, self._written[name]) for name in ranked})

    def traits(self, subject: Floats, cells: dict[str, Any], ranked: list[str], voters: Ints) -> tuple[Trait, ...]:
        found: list[Trait] = []
        for name in ranked[:_COLUMNS_TRIED] if len(voters) > 1 else ():
            if len(found) < _TRAITS and name in cells and (trait := self._trait(subject, cells[name], name, voters)):
                found.append(trait)
        return tuple(found)

    def _trait(self, subject: Floats, cell: Any, name: str, voters: Ints) -> Trait | None:
        features = self._features[name]
        theirs = self.values[voters[:, None], features]
        is_same = (theirs == subject[features]) | (np.isnan(theirs) & np.isnan(subject[features]))
        count = int(is_same.all(axis=1).sum())
        if count >= _NEARLY_ALL * len(voters):
            return Trait(name, count, cell, cell)
        values = theirs[:, 0]
        if self.state.data.features.kinds[features[0]] not in ("number", "date") or np.isnan(values).any():
            return None
        everyone = self._sorted[features[0]]
        if everyone.searchsorted(values.max(), "right") - everyone.searchsorted(values.min()) > _NARROW * len(everyone):
            return None
        written = self.state.table.cells[name]
        return Trait(name, len(voters), written[int(voters[values.argmin()])], written[int(voters[values.argmax()])])

    @cached_property
    def _features(self) -> dict[str, list[int]]:
        return {name: features.tolist() for name, features in self.columns.items()}

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.values[self.state.predictor.order[:_SAMPLE_ROWS]].T)
