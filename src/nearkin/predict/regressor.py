"""An index with numbers. The second step of its vote is a weighted mean."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.predict.base import NeighborsBase, in_pieces
from nearkin.predict.labels import checked_values, checked_weights
from nearkin.predict.neighborhood import Neighborhood, require_votes
from nearkin.predict.sums import RowSums
from nearkin.predict.verdict import Estimate
from nearkin.predict.weighting import Weighting
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import DistanceFunction, Metric, NeighborBlock


@dataclass(frozen=True, eq=False, kw_only=True)
class ValueNeighborhood(Neighborhood):
    """A neighborhood whose rows have numbers."""

    sums: Floats
    """Shaped (slot, query, 1 + output): what a slot's rows weigh, and then the weighted sum of each output."""
    shape: tuple[int, ...]
    """That of one row's values."""

    def mean(self, k: int, weights: Weighting = "uniform") -> Floats:
        """Shaped (query,), or (query, output)."""
        votes = self.weigh(k, weights)[0]
        votes *= self.slot_weights()[: len(votes)] > 0
        largest = votes.max(axis=0)
        require_votes(largest)
        # As fractions of the largest, votes cannot overflow, and a lone voter gives its value unrounded.
        votes /= largest
        with np.errstate(over="ignore", invalid="ignore"):
            return _means((votes[..., None] * self.sums[: len(votes)]).sum(axis=0), self.shape)

    def slot_weights(self) -> Floats:
        return self.sums[..., 0]


class Regressor(NeighborsBase[ValueNeighborhood]):
    """Rows with a number each, or several. Means are shaped (query,) or (query, output), as `values` is."""

    def __init__(
        self,
        rows: Any,
        values: Any,
        *,
        metric: str | Metric | DistanceFunction = "euclidean",
        algorithm: str = "auto",
        recall: float | None = None,
        sample_weight: Any = None,
    ) -> None:
        self.values = checked_values(values)
        weights = checked_weights(sample_weight, len(self.values))
        super().__init__(rows, len(self.values), weights, metric, algorithm, recall)
        numbers = np.column_stack([np.ones(len(self.values)), self.values])
        if weights is not None:
            with np.errstate(over="ignore"):
                numbers = numbers * weights[:, None]
            if not np.isfinite(numbers).all():
                raise ValueError("the targets times sample_weight are too large for float64: scale them down")
        self._sums = RowSums(numbers)

    def predict(self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None) -> Floats:
        return self.decide(queries, k, weights, self_rows=self_rows)[0]

    def decide(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """Each query's mean, and the distance to its nearest row."""
        nearest = np.empty(self.index.count(queries, self_rows))
        means = np.empty((len(nearest), *self.values.shape[1:]))

        def keep(found: NeighborBlock) -> None:
            neighborhood = self._neighborhood(found)
            means[found.queries] = neighborhood.mean(k, weights)
            nearest[found.queries] = neighborhood.kth_distance(1)

        def keep_compiled(block: NeighborBlock) -> None:
            from nearkin.predict.kernels import Slots, add_up

            limbs = self._sums.tables(block.copies)
            for found in in_pieces(block, len(block.rows) * len(limbs.units)):
                numbers = limbs.numbers.take(found.rows, axis=0)  # this waits for many cache misses at once
                distances = np.empty(numbers.shape[1])
                totals = np.zeros(numbers.shape[1:])
                scratch = np.zeros(limbs.units.shape[1])
                add_up(Slots.of(found, k, weights), limbs, numbers, scratch, distances, totals)
                means[found.queries] = _means(totals, means.shape[1:])
                nearest[found.queries] = distances

        self._search(queries, k, keep, self_rows, None if callable(weights) else keep_compiled)
        return means, nearest

    def estimates(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> list[Estimate]:
        """Each query's mean, with its voters."""

        def make(found: NeighborBlock) -> Iterable[Estimate]:
            neighborhood = self._neighborhood(found)
            voters = self._voters(found, neighborhood, k, weights)
            neighbors = voters.as_neighbors(self.values[voters.rows].tolist())
            return map(Estimate, neighborhood.mean(k, weights).tolist(), neighbors)

        return self._one_for_each(queries, k, make, self_rows)

    def _cells_per_query(self, found: NeighborBlock) -> int:
        return len(found.rows) * self._sums.units.size

    def _neighborhood(self, found: NeighborBlock) -> ValueNeighborhood:
        sums = self._sums.by_slot(found, pooled=True)
        return ValueNeighborhood(found.distances, found.counts, sums=sums, shape=self.values.shape[1:])


def _means(totals: Floats, shape: tuple[int, ...]) -> Floats:
    """From each query's total weight and weighted sums."""
    if not np.isfinite(totals).all():
        raise ValueError("the targets are too large for float64 to add up: scale them down")
    require_votes(totals[:, 0])
    return (totals[:, 1:] / totals[:, :1]).reshape(-1, *shape)
