"""What predicting a class and predicting a number share: an index of weighted rows, and its voters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from nearkin.predict.neighborhood import Neighborhood
from nearkin.predict.verdict import Neighbor
from nearkin.predict.weighting import Weighting
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.process import collection_paused
from nearkin.runtime.threads import spans
from nearkin.search import DistanceFunction, Index, Metric, NeighborBlock
from nearkin.search.rows import TRAINING, as_table

AnyNeighborhood = TypeVar("AnyNeighborhood", bound=Neighborhood)
Result = TypeVar("Result")
Consumer: TypeAlias = Callable[[NeighborBlock], None]

# Cells in one table of a block's vote, which bounds memory where classes or outputs are many.
_BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Voters:
    """The rows that voted, as flat arrays listed by query, then distance, then row."""

    queries: Ints
    rows: Ints
    distances: Floats
    weights: Floats
    """Each one's vote: membership x distance weight x row weight x class weight."""
    counts: Ints
    """For each query, how many rows voted, listed or not."""
    totals: Floats
    """For each query, the sum of their votes."""

    @cached_property
    def starts(self) -> Ints:
        """Query `q` has the voters from `starts[q]` up to `starts[q + 1]`."""
        return np.searchsorted(self.queries, np.arange(len(self.counts) + 1))

    def as_neighbors(self, labels: list[Any]) -> list[tuple[Neighbor, ...]]:
        """Each query's voters, given a label for each voter."""
        voters = map(Neighbor, self.rows.tolist(), labels, self.distances.tolist(), self.weights.tolist())
        return [tuple(islice(voters, count)) for count in np.diff(self.starts).tolist()]

    @classmethod
    def join(cls, blocks: list[tuple[Ints, Self]]) -> Self:
        """One listing from those of blocks, each given with its queries' positions."""
        no_integers, no_floats = np.empty(0, np.intp), np.empty(0)  # these give the types where there are no blocks
        positions = np.concatenate([no_integers, *(block for block, _ in blocks)])
        queries = np.concatenate([no_integers, *(block[voters.queries] for block, voters in blocks)])
        by_voter = np.argsort(queries, kind="stable")
        by_query = np.argsort(positions)
        parts = [voters for _, voters in blocks]
        return cls(
            queries=queries[by_voter],
            rows=np.concatenate([no_integers, *(part.rows for part in parts)])[by_voter],
            distances=np.concatenate([no_floats, *(part.distances for part in parts)])[by_voter],
            weights=np.concatenate([no_floats, *(part.weights for part in parts)])[by_voter],
            counts=np.concatenate([no_integers, *(part.counts for part in parts)])[by_query],
            totals=np.concatenate([no_floats, *(part.totals for part in parts)])[by_query],
        )


class NeighborsBase(ABC, Generic[AnyNeighborhood]):
    """Training rows with a target. Safe to share between threads, and to pickle.

    In every method `queries=None` asks about training rows, each left out of its own vote: all, or `self_rows`.
    """

    def __init__(
        self,
        rows: Any,
        count: int,
        weights: Floats | None,
        metric: str | Metric | DistanceFunction,
        algorithm: str,
        recall: float | None,
    ) -> None:
        metric = Metric.named(metric) if isinstance(metric, str) else metric
        rows = as_table(rows, TRAINING) if isinstance(metric, Metric) else rows
        if count != rows.shape[0]:
            raise ValueError(f"there are {rows.shape[0]} training rows, but {count} labels")
        if weights is not None and count and not weights.any():
            raise ValueError("every training row has a weight of zero")
        self.index = Index(
            rows, metric, algorithm=algorithm, recall=recall, present=None if weights is None else weights > 0
        )
        self._row_weights = weights

    def neighborhoods(
        self, queries: Any, k: int, consume: Callable[[Ints, AnyNeighborhood], None], *, self_rows: Ints | None = None
    ) -> None:
        """Call `consume(positions, neighborhood)` for each block of queries, in any order, from several threads."""
        self._search(queries, k, lambda found: consume(found.queries, self._neighborhood(found)), self_rows)

    def voters(
        self,
        queries: Any,
        k: int,
        weights: Weighting = "uniform",
        *,
        self_rows: Ints | None = None,
        most: int | None = None,
        of_class: Ints | None = None,
    ) -> Voters:
        """Who voted. Only each query's nearest `most` are listed, and only those of its class in `of_class`."""
        blocks = []

        def keep(found: NeighborBlock) -> None:
            neighborhood: Any = self._neighborhood(found)
            among = None if of_class is None else neighborhood.classes == of_class[found.queries]
            blocks.append((found.queries, self._voters(found, neighborhood, k, weights, most, among)))

        self._search(queries, k, keep, self_rows)
        return Voters.join(blocks)

    def _voters(
        self,
        found: NeighborBlock,
        neighborhood: Neighborhood,
        k: int,
        weights: Weighting,
        most: int | None = None,
        among: Flags | None = None,
    ) -> Voters:
        """One block's voters. Only each query's nearest `most` are listed, and only from the slots in `among`."""
        numerators, denominators = neighborhood.weigh(k, weights)
        votes = numerators / denominators
        voter_counts = found.counts[: len(votes)] * (votes > 0)
        listed_counts = voter_counts if among is None else voter_counts * among[: len(votes)]
        if most is not None:
            listed_counts = np.minimum(listed_counts, most)
        slot, query, rows = found.expand(listed_counts)
        if most is not None:
            ranks = np.arange(len(query)) - np.searchsorted(query, query)
            kept = ranks < most
            slot, query, rows = slot[kept], query[kept], rows[kept]
        cast = votes[slot, query]
        if self._row_weights is not None:
            cast = cast * self._row_weights[rows]
        totals = np.einsum("sq,sq->q", votes, neighborhood.slot_weights()[: len(votes)])
        return Voters(query, rows, found.distances[slot, query], cast, voter_counts.sum(axis=0), totals)

    def _one_for_each(
        self, queries: Any, k: int, make: Callable[[NeighborBlock], Iterable[Result]], self_rows: Ints | None
    ) -> list[Result]:
        """The objects that `make` gives for each block's queries, in the caller's order."""
        results: dict[int, Result] = {}

        def keep(found: NeighborBlock) -> None:
            results.update(zip(found.queries.tolist(), make(found), strict=True))

        with collection_paused():
            self._search(queries, k, keep, self_rows)
        return [results[position] for position in range(len(results))]

    def _search(
        self, queries: Any, k: int, consume: Consumer, self_rows: Ints | None, compiled: Consumer | None = None
    ) -> None:
        """Search, and give `consume` each block of neighbors in the form that `_neighborhood` takes.

        If the search ran on kernels, and so has loaded Numba, `compiled` gets the blocks instead, just as they are.
        """

        def hand_on(found: NeighborBlock) -> None:
            if compiled and found.compiled:
                return compiled(found)
            for block in self._blocks(found, k):
                for piece in in_pieces(block, self._cells_per_query(block)):
                    consume(piece)

        self.index.search(queries, k, hand_on, self_rows=self_rows)

    def _blocks(self, found: NeighborBlock, k: int) -> Iterable[NeighborBlock]:
        """A block in the form that `_neighborhood` takes."""
        return [found]

    @abstractmethod
    def _cells_per_query(self, found: NeighborBlock) -> int:
        """How large the vote's tables are."""

    @abstractmethod
    def _neighborhood(self, found: NeighborBlock) -> AnyNeighborhood:
        """Put targets and weights to a block of neighbors."""


def in_pieces(found: NeighborBlock, cells_per_query: int) -> Iterable[NeighborBlock]:
    """The block, cut so that no table of a piece's vote has many more than _BLOCK_CELLS cells."""
    pieces = spans(len(found.queries), 1 + _BLOCK_CELLS // cells_per_query)
    if len(pieces) == 1:
        return [found]
    return (found.only(np.arange(piece.start, piece.stop)) for piece in pieces)
