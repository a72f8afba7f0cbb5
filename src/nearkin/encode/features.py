"""A table's compared columns, parsed but not yet scaled or weighed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.encode.hashing import row_hashes
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import UNSEEN, Plan, Table, Training

NO_PARTITION = -1
BLOCK_KINDS = ("text", "embedding", "latitude", "longitude")


@dataclass(frozen=True, eq=False)
class Features:
    """Rows by compared columns."""

    values: Annotated[Floats, "NaN"]
    """Shaped (row, column): a number in its own units, or a category's code. A missing cell is NaN."""
    kinds: tuple[str, ...]
    """Each column's kind, as in the plan."""
    wide: dict[int, Annotated[NDArray[Any], "NaN"]] = field(default_factory=dict)
    """The cells of text and embeddings, which one float cannot hold. Their `values` are digests."""
    places: dict[int, int] = field(default_factory=dict)
    """The column of each latitude's longitude."""
    forced: tuple[int, ...] = ()
    """The text columns that the user asked for, which count whether or not they help."""
    projected: dict[int, NDArray[np.floating[Any]]] = field(default_factory=dict)
    """What fitted encoders made of `wide`. Those of training rows hold held-out scores, so cannot be made again."""
    same: tuple[int, ...] = ()
    """The columns in which a neighbor must match."""
    parts: dict[int, int] = field(default_factory=dict)
    """For each feature that is read from another one's cell, such as the unit of a number, that other."""

    @classmethod
    def read(cls, plan: Plan, table: Table) -> Self:
        wide = plan.wide_cells(table)
        return cls._laid_out(plan, plan.features(table, wide), wide)

    @classmethod
    def of(cls, training: Training) -> Self:
        return cls._laid_out(training.plan, training.features, training.plan.wide_cells(training.table))

    @classmethod
    def _laid_out(cls, plan: Plan, values: Floats, wide: dict[int, NDArray[Any]]) -> Self:
        for latitude, longitude in plan.places.items():
            lacking = np.isnan(values[:, longitude])
            if lacking.any():  # half a place is none
                values = values.copy()
                values[lacking, latitude] = np.nan
        same = tuple(at for at, column in enumerate(plan.columns) if column.same)
        forced = tuple(at for at, column in enumerate(plan.columns) if column.forced and column.is_wide)
        return cls(
            values,
            tuple(column.kind for column in plan.columns),
            wide,
            plan.places,
            forced,
            same=same,
            parts=parts_of(plan),
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def categorical(self) -> Flags:
        return np.array(self.kinds) == "category"

    @property
    def blank(self) -> Flags:
        """Which features' cells held nothing. A cell such as `Free` among prices has no number, and is not blank."""
        is_blank = np.isnan(self.values)
        for part, whole in self.parts.items():
            is_blank[:, whole] &= is_blank[:, part]
        for part, whole in self.parts.items():
            is_blank[:, part] = is_blank[:, whole]
        return is_blank

    @property
    def unseen(self) -> Flags:
        """Which cells are categories that training did not have."""
        return (self.values == UNSEEN) & self.categorical

    @property
    def optional_text(self) -> list[int]:
        """The text columns that are dropped if they do not help."""
        return [at for at, kind in enumerate(self.kinds) if kind == "text" and at not in self.forced]

    def partitions(self) -> Ints | None:
        """Equal for rows that match in the `same` columns, if there are any. NO_PARTITION if one is missing."""
        if not self.same:
            return None
        values = self.values[:, self.same] + 0.0
        keys = (row_hashes(values) >> np.uint64(1)).astype(np.intp)  # never negative, as NO_PARTITION is
        return np.where(np.isnan(values).any(axis=1), NO_PARTITION, keys)

    def column(self, position: int) -> Floats:
        return self.values[:, position].copy()

    def take(self, rows: Ints | Flags | slice) -> Self:
        wide = {at: cells[rows] for at, cells in self.wide.items()}
        projected = {at: cells[rows] for at, cells in self.projected.items()}
        return replace(self, values=self.values[rows], wide=wide, projected=projected)

    def select(self, columns: Sequence[int]) -> Self:
        """Some columns, in any order. A place needs both of its own."""
        moved = {int(old): new for new, old in enumerate(columns)}
        return replace(
            self,
            values=self.values.take(columns, axis=1),
            kinds=tuple(self.kinds[old] for old in moved),
            wide={new: self.wide[old] for old, new in moved.items() if old in self.wide},
            places={new: moved[self.places[old]] for old, new in moved.items() if old in self.places},
            forced=tuple(new for old, new in moved.items() if old in self.forced),
            same=tuple(new for old, new in moved.items() if old in self.same),
            parts={moved[part]: moved[whole] for part, whole in self.parts.items() if {part, whole} <= moved.keys()},
            projected={new: self.projected[old] for old, new in moved.items() if old in self.projected},
        )

    def join(self, other: Self) -> Self:
        """These rows, then the `other`s, which must have been projected if these have."""
        return replace(
            self,
            values=np.vstack([self.values, other.values]),
            wide={at: np.concatenate([cells, other.wide[at]]) for at, cells in self.wide.items()},
            projected={at: np.vstack([cells, other.projected[at]]) for at, cells in self.projected.items()},
        )

    def category_counts(self) -> Ints:
        """How many categories each column has, which is 0 for any other kind."""
        counts = np.zeros(len(self.kinds), np.intp)
        counts[self.categorical] = np.fmax.reduce(self.values[:, self.categorical], initial=0) + 1
        return counts

    def as_seen_by(self, known: Self) -> Self:
        """With categories numbered as by a plan that had seen only the `known` rows, and nothing projected."""
        values = self.values.copy()
        for column in np.flatnonzero(self.categorical):
            seen, codes = np.unique(known.values[:, column]), values[:, column]
            recoded = np.where(np.isin(codes, seen), np.searchsorted(seen, codes), UNSEEN)
            codes[:] = np.where(np.isnan(codes), np.nan, recoded)
        return replace(self, values=values, projected={})

    def is_sound(self) -> bool:
        texts, embeddings, latitudes, longitudes = (
            {at for at, its_kind in enumerate(self.kinds) if its_kind == kind} for kind in BLOCK_KINDS
        )
        matrices = [*self.projected.values(), *(cells for at, cells in self.wide.items() if at in embeddings)]
        return (
            self.values.shape[1:] == (len(self.kinds),)
            and {*self.same, *self.parts, *self.parts.values()} <= set(range(len(self.kinds)))
            and self.wide.keys() == texts | embeddings
            and self.projected.keys() <= self.wide.keys()
            and (set(self.places), set(self.places.values())) == (latitudes, longitudes)
            and all(self.wide[at].shape == (len(self),) and set(map(type, self.wide[at])) <= {str} for at in texts)
            and all(cells.dtype.kind == "f" and cells.shape[:-1] == (len(self),) for cells in matrices)
        )


def parts_of(plan: Plan) -> dict[int, int]:
    """`Features.parts` for a plan's columns."""
    positions = {name: at for at, name in enumerate(plan.names)} if plan.companions else {}
    return {positions[part]: positions[whole] for part, whole in plan.companions.items() if whole in positions}


def matching_rows(known: Ints, asked: Ints) -> Iterator[tuple[Ints, Ints]]:
    """For each partition that is on both sides, the positions of its `known` rows and of its `asked` ones."""
    shared = np.setdiff1d(np.intersect1d(known, asked), [NO_PARTITION])
    return zip(_rows_of_each(shared, known), _rows_of_each(shared, asked), strict=True)


def _rows_of_each(partitions: Ints, keys: Ints) -> Iterator[Ints]:
    order = np.argsort(keys, kind="stable")
    for start, stop in np.searchsorted(keys[order], [partitions, partitions + 1]).T:
        yield order[start:stop]
