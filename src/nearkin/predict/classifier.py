"""An index with labels. Every interface reaches the search and the vote through this class."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from nearkin.predict.labels import ClassWeight, checked_weights, class_factors, class_names, encode_labels
from nearkin.predict.verdict import Neighbor, Verdict
from nearkin.predict.vote import Poll
from nearkin.predict.weighting import Weighting, is_uniform
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Copies, DistanceFunction, Index, Metric, NeighborBlock, as_rows
from nearkin.search.index import check_k

# Cells in one block's table of queries by classes, which bounds memory where classes are many.
_BLOCK_SHARES = 1 << 21


class Classifier:
    """Labelled rows, ready to vote. Safe to share between threads, and to pickle.

    In every method `queries=None` means leave-one-out over the training rows.
    """

    def __init__(
        self,
        rows: Any,
        labels: Any,
        *,
        metric: str | Metric | DistanceFunction = "euclidean",
        algorithm: str = "auto",
        sample_weight: Any = None,
        class_weight: ClassWeight = None,
    ) -> None:
        metric = metric if isinstance(metric, Metric) or callable(metric) else Metric.named(metric)
        rows = as_rows(rows, "the training data") if isinstance(metric, Metric) else rows
        self.classes, self.codes = encode_labels(labels)
        if len(self.codes) != rows.shape[0]:
            raise ValueError(f"there are {rows.shape[0]} training rows, but {len(self.codes)} labels")
        weights = checked_weights(sample_weight, len(self.codes))
        self._class_weights = None
        if class_weight is not None:
            totals = np.bincount(self.codes, weights, len(self.classes))
            self._class_weights = class_factors(self.classes, totals, class_weight)

        # A row of weight 0 is absent: the index never sees it, and numbers the others afresh.
        self._codes, self._weights = self.codes, weights
        self._present: Ints | None = None
        absent = np.asarray(self._full_weights(slice(None)) == 0)
        if absent.any():
            if absent.all():
                raise ValueError("every training row has a weight of zero")
            Index(rows, metric)  # so that a bad cell is reported by its own row number
            self._present, self._absent = np.flatnonzero(~absent), np.flatnonzero(absent)
            self._absent_rows, rows = rows[self._absent], rows[self._present]
            self._codes, self._weights = self.codes[self._present], None if weights is None else weights[self._present]
        self.index = Index(rows, metric, algorithm=algorithm, kinds=self._codes)
        self._small_codes = self._codes.astype(np.min_scalar_type(len(self.classes)))  # these stay in cache
        self._group_weights: tuple[Floats, Floats] | None = None

    def predict(self, queries: Any, k: int, weights: Weighting = "uniform") -> Ints:
        """Each query's winner, as a position in `classes`."""
        is_uniform(weights)
        winners = np.empty(self.count(queries), np.intp)

        def keep(positions: Ints, found: NeighborBlock) -> None:
            # Where every neighbor is of one class there is nothing to count, and on real data that is most queries.
            classes = self._small_codes.take(found.rows)
            divided = np.flatnonzero((classes != classes[0]).any(axis=0))
            if 2 * len(divided) > len(positions) or callable(weights):
                winners[positions] = self.poll(found).tally(k, weights).winners
                return
            winners[positions] = classes[0]
            if len(divided):
                winners[positions[divided]] = self.poll(found.only(divided)).tally(k, weights).winners

        self.search(queries, k, keep)
        return winners

    def probabilities(self, queries: Any, k: int, weights: Weighting = "uniform") -> Floats:
        """Each class's share of the vote, shaped (query, class)."""
        shares = np.empty((self.count(queries), len(self.classes)))

        def keep(positions: Ints, found: NeighborBlock) -> None:
            shares[positions] = self.poll(found).tally(k, weights).probabilities()

        self.search(queries, k, keep)
        return shares

    def neighbors(self, queries: Any, k: int) -> tuple[Floats, Ints]:
        """Distances and rows, shaped (query, k), listed by distance and then by row."""
        check_k(k, self.index.size, queries is None)
        shape = (self.count(queries), k)
        distances, rows = np.empty(shape), np.empty(shape, np.intp)

        def keep(positions: Ints, found: NeighborBlock) -> None:
            distances[positions], nearest = found.nearest(k)
            rows[positions] = self.as_given(nearest)

        self.search(queries, k, keep)
        return distances, rows

    def verdicts(self, queries: Any, k: int, weights: Weighting = "uniform") -> list[Verdict]:
        verdicts: dict[int, Verdict] = {}

        def keep(positions: Ints, found: NeighborBlock) -> None:
            verdicts.update(zip(positions.tolist(), self.verdicts_of(found, k, weights), strict=True))

        self.search(queries, k, keep)
        return [verdicts[position] for position in range(len(verdicts))]

    def search(self, queries: Any, k: int, consume: Callable[[Ints, NeighborBlock], None]) -> None:
        """Call `consume(positions, found)` for each block of queries, in any order and from several threads."""
        most = 1 + _BLOCK_SHARES // len(self.classes)

        def hand_on(found: NeighborBlock, places: Ints | None = None) -> None:
            pieces = spans(len(found.queries), most)
            for piece in pieces:
                part = found if len(pieces) == 1 else found.only(np.arange(piece.start, piece.stop))
                consume(part.queries if places is None else places[part.queries], part)

        if queries is not None or self._present is None:
            self.index.search(queries, k, hand_on)
        else:
            self.index.search(None, k, partial(hand_on, places=self._present))
            self.index.search(self._absent_rows, k, partial(hand_on, places=self._absent))

    def poll(self, found: NeighborBlock) -> Poll:
        """Put classes and weights to a block of neighbors."""
        classes, masses = self._small_codes.take(found.rows).astype(np.intp), self._masses(found)
        return Poll(found.distances, classes, found.counts, masses, len(self.classes), self._class_weights)

    def as_given(self, rows: Ints) -> Ints:
        """The index's row numbers as positions in the data given."""
        return rows if self._present is None else self._present[rows]

    def verdicts_of(self, found: NeighborBlock, k: int, weights: Weighting) -> list[Verdict]:
        tally = self.poll(found).tally(k, weights)
        wanted = found.counts[: len(tally.votes)] * (tally.votes > 0)
        slot, query, rows = found.expand(wanted)
        votes = tally.votes[slot, query] * self._full_weights(rows)
        names = class_names(self.classes)
        voters = map(
            Neighbor,
            self.as_given(rows).tolist(),
            [names[code] for code in self._codes[rows].tolist()],
            found.distances[slot, query].tolist(),
            votes.tolist(),
        )
        # Most of many classes have no voter, so each query's shares start as a copy of zeros.
        nothing, table = dict.fromkeys(names, 0.0), tally.probabilities()
        shares = [nothing.copy() for _ in table]
        cells = np.nonzero(table)
        for position, code, share in zip(*(part.tolist() for part in (*cells, table[cells])), strict=True):
            shares[position][names[code]] = share
        outcomes = zip(
            shares, *(part.tolist() for part in (tally.winners, tally.tied, wanted.sum(axis=0))), strict=True
        )
        return [
            Verdict(names[winner], share[names[winner]], share, tied, tuple(islice(voters, count)))
            for share, winner, tied, count in outcomes
        ]

    def count(self, queries: Any) -> int:
        """How many answers `queries` will get."""
        if queries is None:
            return len(self.codes)
        return int((as_rows(queries, "the new data") if isinstance(self.index.metric, Metric) else queries).shape[0])

    def _full_weights(self, rows: Ints | slice) -> Floats | float:
        row_weights = 1.0 if self._weights is None else self._weights[rows]
        return row_weights if self._class_weights is None else row_weights * self._class_weights[self._codes[rows]]

    def _masses(self, found: NeighborBlock) -> Floats | None:
        if self._weights is None:
            return None
        if found.copies is None:
            return self._weights[found.rows] * found.counts
        if self._group_weights is None:
            self._group_weights = _group_weights(found.copies, self._weights)
        totals, others = self._group_weights
        masses = (
            totals[found.rows]
            if found.self_rows is None
            else np.where(found.holds_self, others[found.self_rows], totals[found.rows])
        )
        return masses * (found.counts > 0)


def _group_weights(copies: Copies, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of each group of identical rows, by first row; and for each row, that of the rest of its group."""
    totals: Any = np.bincount(copies.first, weights, len(weights))
    # Taking a row from the total would lose the rest to rounding if it outweighs them, so add those up instead.
    heavy = weights > 0.75 * totals[copies.first]
    light_totals = np.bincount(copies.first, weights * ~heavy, len(weights))
    return totals, np.where(heavy, light_totals[copies.first], totals[copies.first] - weights)
