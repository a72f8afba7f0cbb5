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
        none = np.empty(0, np.intp)
        positions = np.concatenate([none, *(block for block, _ in blocks)])
        queries = np.concatenate([none, *(block[voters.queries] for block, voters in blocks)])

        def joined(name: str, order: Ints) -> Any:
            empty = none if name in ("rows", "counts") else np.empty(0)
            return np.concatenate([empty, *(getattr(voters, name) for _, voters in blocks)])[order]

        by_voter, by_query = np.argsort(queries, kind="stable"), np.argsort(positions)
        rows, distances, weights = (joined(name, by_voter) for name in ("rows", "distances", "weights"))
        return cls(queries[by_voter], rows, distances, weights, joined("counts", by_query), joined("totals", by_query))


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
        votes = np.divide(*neighborhood.weigh(k, weights))
        voting = found.counts[: len(votes)] * (votes > 0)
        wanted = voting if among is None else voting * among[: len(votes)]
        slot, query, rows = found.expand(wanted if most is None else np.minimum(wanted, most))
        if most is not None:
            kept = np.arange(len(query)) - np.searchsorted(query, query) < most
            slot, query, rows = slot[kept], query[kept], rows[kept]
        cast = votes[slot, query] if self._row_weights is None else votes[slot, query] * self._row_weights[rows]
        totals = np.einsum("sq,sq->q", votes, neighborhood.slot_weights()[: len(votes)])
        return Voters(query, rows, found.distances[slot, query], cast, voting.sum(axis=0), totals)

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
        """Hand on blocks for `_neighborhood`. Once a job has loaded Numba, `compiled` gets the index's own."""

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
    pieces = spans(len(found.queries), 1 + _BLOCK_CELLS // cells_per_query)
    return [found] if len(pieces) == 1 else (found.only(np.arange(piece.start, piece.stop)) for piece in pieces)
