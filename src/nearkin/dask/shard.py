"""Part of the training rows, with its own index."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.dask.merging import side_by_side, slimmed
from nearkin.estimators.inputs import NEW, TRAINING, query_blocks, training_rows
from nearkin.predict.classifier import Classifier
from nearkin.predict.labels import checked_weights, encode_labels
from nearkin.predict.vote import Poll
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Metric, NeighborBlock, as_rows
from nearkin.search.external import ExternalMetric


class Shard:
    """The training rows from `start` on. It learns nothing of the other shards, so the data is read once."""

    def __init__(
        self,
        rows: Any,
        labels: Any,
        sample_weight: Any,
        *,
        start: int,
        metric: Metric | ExternalMetric,
        algorithm: str,
        class_weight: Any,
    ) -> None:
        self.start, self.metric = start, metric
        self.classes, codes = encode_labels(labels)
        weights = checked_weights(sample_weight, len(codes))
        self.totals = np.bincount(codes, weights, len(self.classes))
        """Each class's summed row weights."""
        # Class weights wait for the merge, except that a class of weight 0 must take no seats.
        given = class_weight if isinstance(class_weight, Mapping) else {}
        voting = np.array([given.get(label) != 0 for label in self.classes.tolist()])
        self.classifier, self.size = None, 0
        if self.totals[voting].any():
            rows, measurer = training_rows(rows if issparse(rows) else as_rows(rows, TRAINING), metric)
            self.classifier = Classifier(
                rows,
                codes,
                metric=measurer,
                algorithm=algorithm,
                sample_weight=weights,
                class_weight=dict(enumerate(voting.tolist())),
            )
            self.size = self.classifier.index.size

    def __sizeof__(self) -> int:
        """Dask weighs this when it chooses between moving a shard and moving the queries. It allows for the index."""
        if self.classifier is None:
            return 0
        rows = self.classifier.index.rows
        return int(2 * (rows.data if issparse(rows) else rows).nbytes + 16 * self.size)

    def neighbors(self, queries: Any, *, k: int) -> tuple[Floats, Ints]:
        """Distances and row numbers in the whole, shaped (query, up to k)."""
        assert self.classifier is not None
        blocks = [self.classifier.neighbors(part, min(k, self.size)) for part in self._blocks(queries)]
        distances, rows = map(np.concatenate, zip(*blocks, strict=True))
        return distances, rows + self.start

    def poll(self, queries: Any, *, k: int, codes: Ints, n_classes: int) -> Poll:
        """Who may vote from this shard. `codes` gives each of its classes' number in the whole."""
        classifier, start = self.classifier, 0
        assert classifier is not None
        pieces: list[tuple[Ints, Poll]] = []

        def keep(positions: Ints, found: NeighborBlock) -> None:
            pieces.append((positions + start, slimmed(classifier.poll(found), k)))

        for block in self._blocks(queries):
            classifier.search(block, min(k, self.size), keep)
            start += block.shape[0]
        poll = side_by_side(pieces, start)
        return replace(poll, classes=codes[poll.classes], n_classes=n_classes, class_weights=None)

    def _blocks(self, queries: Any) -> Any:
        assert self.classifier is not None
        table = queries if issparse(queries) else as_rows(queries, NEW)
        return query_blocks(table, self.metric, self.classifier.index)
