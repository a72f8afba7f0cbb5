"""A table's compared columns, parsed but not yet scaled or weighed."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import UNSEEN, Plan, Table, Training


@dataclass(frozen=True, eq=False)
class Features:
    """Rows by compared columns."""

    values: Annotated[Floats, "NaN"]
    """Shaped (row, column): a number in its own units, or a category's code. A missing cell is NaN."""
    kinds: tuple[str, ...]
    """Each column's kind, as in the plan."""
    wide: dict[int, NDArray[Any]] = field(default_factory=dict)
    """The cells of each column that one float cannot hold. Its `values` are then digests, equal where the cells are."""

    @classmethod
    def read(cls, plan: Plan, table: Table) -> Self:
        return cls(plan.features(table), tuple(column.kind for column in plan.columns))

    @classmethod
    def of(cls, training: Training) -> Self:
        return cls(training.features, tuple(column.kind for column in training.plan.columns))

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def categorical(self) -> Flags:
        return np.array(self.kinds) == "category"

    def column(self, position: int) -> NDArray[Any]:
        """One column's cells, as its encoder takes them."""
        return self.wide[position] if position in self.wide else self.values[:, position].copy()

    def take(self, rows: Ints | Flags | slice) -> Self:
        return replace(self, values=self.values[rows], wide={at: cells[rows] for at, cells in self.wide.items()})

    def category_counts(self) -> Ints:
        """How many categories each column has, which is 0 for any other kind."""
        counts = np.zeros(len(self.kinds), np.intp)
        counts[self.categorical] = np.fmax.reduce(self.values[:, self.categorical], initial=0) + 1
        return counts

    def as_seen_by(self, known: Self) -> Self:
        """With categories numbered as by a plan that had seen only the `known` rows."""
        values = self.values.copy()
        for column in np.flatnonzero(self.categorical):
            seen, codes = np.unique(known.values[:, column]), values[:, column]
            recoded = np.where(np.isin(codes, seen), np.searchsorted(seen, codes), UNSEEN)
            codes[:] = np.where(np.isnan(codes), np.nan, recoded)
        return replace(self, values=values)

    def is_sound(self) -> bool:
        return self.values.shape[1:] == (len(self.kinds),) and not self.wide
