"""Part of the training rows, with its own index."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from nearkin.dask.merging import join_blocks, trimmed
from nearkin.estimators.metrics import query_rows, training_rows
from nearkin.predict.base import NeighborsBase
from nearkin.predict.classifier import Classifier
from nearkin.predict.labels import checked_weights, encode_labels
from nearkin.predict.neighborhood import Neighborhood
from nearkin.predict.regressor import Regressor
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Metric
from nearkin.search.external import ExternalMetric


@dataclass(eq=False)
class Shard:
    """The training rows from `start` on. It learns nothing of the other shards, so the data is read once."""

    start: int
    metric: Metric | ExternalMetric
    algorithm: str
    recall: float | None
    size: int = 0
    """How many of its rows can vote. If none can, it has no index and is never searched."""
    classes: NDArray[Any] | None = None
    totals: Floats | None = None
    """Each class's summed row weights."""

    def fit_classes(self, rows: Any, labels: Any, sample_weight: Any, *, class_weight: Any) -> None:
        self.classes, codes = encode_labels(labels)
        weights = checked_weights(sample_weight, len(codes))
        self.totals = np.bincount(codes, weights, len(self.classes)).astype(np.float64)
        # Class weights wait for the merge, except that a class of weight 0 must not count among the k nearest.
        given = class_weight if isinstance(class_weight, Mapping) else {}
        voting = [given.get(label) != 0 for label in self.classes.tolist()]
        if self.totals[voting].any():
            self._fit(Classifier, rows, codes, sample_weight=weights, class_weight=dict(enumerate(voting)))

    def fit_values(self, rows: Any, values: Any, sample_weight: Any) -> None:
        weights = checked_weights(sample_weight, len(values))
        if weights is None or weights.any():
            self._fit(Regressor, rows, values, sample_weight=weights)

    def __sizeof__(self) -> int:
        """An estimate, by which Dask chooses between moving a shard and moving the queries."""
        if not self.size:
            return 0
        rows = self._predictor.index.rows
        cells = rows.data if issparse(rows) else rows
        # The index holds about one more copy of the cells, and each row has a target and a weight of 8 bytes.
        return int(2 * cells.nbytes + 16 * self.size)

    def neighbors(self, queries: Any, *, k: int) -> tuple[Floats, Ints]:
        """Distances and row numbers in the whole, shaped (query, up to k)."""
        distances, rows = self._predictor.index.neighbors(self._queries(queries), min(k, self.size))
        return distances, rows + self.start

    def neighborhood(self, queries: Any, *, k: int) -> Any:
        """The rows of this shard that may vote on each query."""
        pieces: list[tuple[Ints, Neighborhood]] = []

        def keep(positions: Ints, neighborhood: Neighborhood) -> None:
            pieces.append((positions, trimmed(neighborhood, k)))

        self._predictor.neighborhoods(self._queries(queries), min(k, self.size), keep)
        return join_blocks(pieces, queries.shape[0])

    def class_neighborhood(self, queries: Any, *, k: int, codes: Ints, n_classes: int) -> Any:
        """The same, with classes numbered in the whole. `codes` gives that number for each of its own."""
        neighborhood = self.neighborhood(queries, k=k)
        return replace(neighborhood, classes=codes[neighborhood.classes], n_classes=n_classes, class_weights=None)

    def _queries(self, queries: Any) -> Any:
        return query_rows(queries, self._predictor.index.metric)

    def _fit(self, kind: Callable[..., NeighborsBase[Any]], rows: Any, targets: Any, **options: Any) -> None:
        rows, metric = training_rows(rows, self.metric)
        self._predictor = kind(rows, targets, metric=metric, algorithm=self.algorithm, recall=self.recall, **options)
        self.size = self._predictor.index.size
