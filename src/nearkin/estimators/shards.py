"""Part of the training rows, with its own index, and how the answers of several such parts join.

The k nearest rows of the whole, and all that tie with the last, are among the k nearest of their own shard or tie with
its last. So a merge loses nothing, and can be done in any grouping.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from nearkin.arrays import Floats, Ints
from nearkin.classifier import Classifier
from nearkin.estimators.inputs import NEW, TRAINING, query_blocks, training_rows
from nearkin.labels import checked_weights, encode_labels
from nearkin.search import TOLERANCE, Found, Metric, as_rows
from nearkin.search.foreign import Foreign
from nearkin.vote import Poll

# Slots beyond k that a poll may carry before its ties are pooled. Pooling costs a sort, and slots cost traffic.
_SPARE_SLOTS = 8


class Shard:
    """The training rows from `start` on. It learns nothing of the other shards, so the data is read once."""

    def __init__(
        self,
        rows: Any,
        labels: Any,
        sample_weight: Any,
        *,
        start: int,
        metric: Metric | Foreign,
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
                threads=1,
            )
            self.size = self.classifier.searcher.size

    def __sizeof__(self) -> int:
        """Dask weighs this when it chooses between moving a shard and moving the queries. It allows for the index."""
        if self.classifier is None:
            return 0
        rows = self.classifier.searcher.rows
        return int(2 * (rows.data if issparse(rows) else rows).nbytes + 16 * self.size)

    def neighbors(self, queries: Any, *, k: int, threads: int) -> tuple[Floats, Ints]:
        """Distances and row numbers in the whole, shaped (query, up to k)."""
        assert self.classifier is not None
        blocks = [self.classifier.neighbors(part, min(k, self.size), threads=threads) for part in self._blocks(queries)]
        distances, rows = map(np.concatenate, zip(*blocks, strict=True))
        return distances, rows + self.start

    def poll(self, queries: Any, *, k: int, threads: int, codes: Ints, n_classes: int) -> Poll:
        """Who may vote from this shard. `codes` gives each of its classes' number in the whole."""
        classifier, start = self.classifier, 0
        assert classifier is not None
        pieces: list[tuple[Ints, Poll]] = []

        def keep(positions: Ints, found: Found) -> None:
            pieces.append((positions + start, _slimmed(classifier.poll(found), k)))

        for block in self._blocks(queries):
            classifier.search(block, min(k, self.size), keep, threads=threads)
            start += block.shape[0]
        poll = _side_by_side(pieces, start)
        return replace(poll, classes=codes[poll.classes], n_classes=n_classes, class_weights=None)

    def _blocks(self, queries: Any) -> Any:
        assert self.classifier is not None
        table = queries if issparse(queries) else as_rows(queries, NEW)
        return query_blocks(table, self.metric, self.classifier.searcher)


def merge_neighbors(lists: Sequence[tuple[Floats, Ints]], k: int) -> tuple[Floats, Ints]:
    """Join the lists of shards that come in row order, which a stable sort then keeps."""
    distances, rows = map(np.hstack, zip(*lists, strict=True))
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, nearest, axis=1), np.take_along_axis(rows, nearest, axis=1)


def merge_polls(polls: Sequence[Poll], k: int) -> Poll:
    return _slimmed(Poll.merge(polls), k)


def _slimmed(poll: Poll, k: int) -> Poll:
    """The same poll in few slots, however many rows tie."""
    seats = min(k, int(poll.counts.sum(axis=0).min()))
    needed = poll.distances <= poll.kth_distance(seats) * (1 + TOLERANCE)
    slots = np.count_nonzero(needed.any(axis=1))
    if slots <= k + _SPARE_SLOTS:
        return replace(poll, **{name: table[:slots].copy() for name, table in _tables(poll).items()})

    # The rows of one class at one distance vote alike, so they can share a slot.
    slot, query = np.nonzero(needed)
    keys = np.stack([poll.classes[slot, query], poll.distances[slot, query], query])
    order = np.lexsort(keys)
    slot, query = slot[order], query[order]
    pools = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
    owner = query[pools]
    place = np.arange(len(pools)) - np.searchsorted(owner, owner)
    tables = _empty_tables(poll, place.max() + 1, poll.distances.shape[1])
    for name, table in _tables(poll).items():
        cells = table[slot, query]
        tables[name][place, owner] = np.add.reduceat(cells, pools) if name in ("counts", "masses") else cells[pools]
    return replace(poll, **tables)


def _side_by_side(pieces: Sequence[tuple[Ints, Poll]], count: int) -> Poll:
    """One poll from those of blocks of queries, each given with its queries' positions."""
    first = pieces[0][1]
    tables = _empty_tables(first, max(len(poll.distances) for _, poll in pieces), count)
    for positions, poll in pieces:
        for name, table in _tables(poll).items():
            tables[name][: len(table), positions] = table
    return replace(first, **tables)


def _tables(poll: Poll) -> dict[str, Any]:
    tables = {"distances": poll.distances, "classes": poll.classes, "counts": poll.counts, "masses": poll.masses}
    return {name: table for name, table in tables.items() if table is not None}


def _empty_tables(like: Poll, slots: int, queries: int) -> dict[str, Any]:
    tables = {name: np.zeros((slots, queries), table.dtype) for name, table in _tables(like).items()}
    tables["distances"].fill(np.inf)
    return tables
