"""What a search hands back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints

TOLERANCE = 1e-12
"""Distances, or votes, this close in relative terms are tied."""

# The kernel that lists neighbors may take k steps for each tied slot. Beyond this many steps, NumPy's sort is quicker.
_MOST_MERGED = 1 << 16


@dataclass(frozen=True, eq=False)
class Copies:
    """Identical rows. An index holds only the first of each group, so ties among them cost nothing."""

    first: Ints
    """For each row, the first row of its group."""

    @cached_property
    def sizes(self) -> Ints:
        """For a first row, the size of its group; 0 for the others."""
        return np.bincount(self.first, minlength=len(self.first))

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        return np.argsort(self.first, kind="stable"), np.cumsum(self.sizes) - self.sizes

    @cached_property
    def links(self) -> Ints:
        from nearkin.search.listing import next_copies

        return next_copies(self.first)

    def member(self, firsts: Ints, ranks: Ints) -> Ints:
        """The row at each rank, counted in row order, within each group."""
        in_group_order, starts = self._members
        return in_group_order[starts[firsts] + ranks]


@dataclass(frozen=True, eq=False)
class NeighborBlock:
    """The neighbors of a block of queries: at least the k nearest rows, and every row tied with the k-th.

    The tables are shaped (slot, query), as NumPy is quickest along the long axis. A query's slots run from near to
    far, and tied ones come in any order. Slots past those promised may hold any farther row, or be empty.
    """

    queries: Ints
    """Each query's position in the caller's batch."""
    rows: Ints
    """A training row, which stands for its whole group where there are `copies`."""
    distances: Floats
    """Infinite in an empty slot."""
    copies: Copies | None = None
    self_rows: Ints | None = None
    """In leave-one-out, the row that each query is."""
    compiled: bool = False
    """Whether kernels found these, so that using more of them costs no loading."""

    @cached_property
    def holds_self(self) -> Ints:
        """1 in the slot that stands for the query itself."""
        assert self.self_rows is not None
        standing = self.self_rows if self.copies is None else self.copies.first[self.self_rows]
        return (self.rows == standing).astype(np.intp)

    @cached_property
    def counts(self) -> Ints:
        """How many rows each slot stands for, the query itself left out."""
        counts = np.ones(self.rows.shape, np.intp) if self.copies is None else self.copies.sizes.take(self.rows)
        if self.self_rows is not None:
            counts -= self.holds_self
        counts[self.distances == np.inf] = 0
        return counts

    def only(self, picks: Ints) -> "NeighborBlock":
        """The same for some of the queries."""
        rows, distances = self.rows.take(picks, axis=1), self.distances.take(picks, axis=1)
        self_rows = None if self.self_rows is None else self.self_rows[picks]
        return NeighborBlock(self.queries[picks], rows, distances, self.copies, self_rows, self.compiled)

    def expand(self, wanted: Ints) -> tuple[Ints, Ints, Ints]:
        """List the first `wanted` rows of each slot, but for the query itself: by query, distance, then row.

        Returns each one's slot, query and row.
        """
        query, slot = np.nonzero(wanted.T)
        rows = self.rows[slot, query]
        if self.copies is not None:
            amounts = wanted[slot, query]
            query, slot, firsts = query.repeat(amounts), slot.repeat(amounts), rows.repeat(amounts)
            ranks = np.arange(len(firsts)) - np.repeat(np.cumsum(amounts) - amounts, amounts)
            rows = self.copies.member(firsts, ranks)
            if self.self_rows is not None:
                rows = self.copies.member(
                    firsts, ranks + (self.holds_self[slot, query] & (rows >= self.self_rows[query]))
                )
        distances = self.distances[slot, query]
        tied = (distances[1:] == distances[:-1]) & (query[1:] == query[:-1])
        if tied.any():
            order = _ties_by_row(tied, rows)
            slot, rows = slot[order], rows[order]
        return slot, query, rows

    def within(self, radii: Floats) -> tuple[Ints, Ints, Floats]:
        """How many rows are within each query's radius; then those rows and their distances, listed as by `expand`."""
        is_near = (self.distances <= radii) & (self.distances < np.inf)
        if self.copies is not None:
            wanted = self.counts * is_near
            slot, query, rows = self.expand(wanted)
            return wanted.sum(axis=0), rows, self.distances[slot, query]
        # Each slot is one row, so a mask lists them, in a third of the time.
        if self.self_rows is not None:
            is_near &= self.rows != self.self_rows
        by_query = np.ascontiguousarray(is_near.T)
        sizes = np.count_nonzero(by_query, axis=1)
        rows, distances = self.rows.T[by_query], self.distances.T[by_query]
        tied = distances[1:] == distances[:-1]
        if tied.any():
            query = np.arange(len(sizes)).repeat(sizes)
            rows = rows[_ties_by_row(tied & (query[1:] == query[:-1]), rows)]
        return sizes, rows, distances

    def nearest(self, k: int) -> tuple[Floats, Ints]:
        """The first k neighbors by distance, then by row. Both tables are shaped (query, k)."""
        if self.compiled and k * len(self.rows) <= _MOST_MERGED:
            from nearkin.search.listing import list_nearest

            return list_nearest(
                self.distances, self.rows, self.copies.links if self.copies else None, self.self_rows, k
            )
        if self.copies is None and self.self_rows is None:
            distances = self.distances[: k + 1]
            if (distances[1:] > distances[:-1]).all():
                return distances[:k].T, self.rows[:k].T
        kth = np.where(np.cumsum(self.counts, axis=0) >= k, self.distances, np.inf).min(axis=0)
        wanted = np.minimum(self.counts, k) * (self.distances <= kth)
        slot, query, rows = self.expand(wanted)
        listed = wanted.sum(axis=0)
        picks = (np.cumsum(listed) - listed)[:, None] + np.arange(k)
        return self.distances[slot[picks], query[picks]], rows[picks]


def _ties_by_row(tied: Flags, rows: Ints) -> Ints:
    """The order that sorts each run of tied entries by row. `tied` marks the entries that tie with the next."""
    run = np.concatenate([[0], np.cumsum(~tied)])
    return np.argsort(run * (int(rows.max()) + 1) + rows)
