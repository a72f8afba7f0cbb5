"""An index with labels. Every interface reaches the vote through this class."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nearkin.predict.base import NeighborsBase
from nearkin.predict.copies import ClassCopies
from nearkin.predict.labels import ClassWeight, checked_weights, class_factors, class_names, encode_labels
from nearkin.predict.sums import RowSums
from nearkin.predict.verdict import Verdict
from nearkin.predict.vote import ClassPoll
from nearkin.predict.weighting import Weighting, is_uniform
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import DistanceFunction, Metric, NeighborBlock


class Classifier(NeighborsBase[ClassPoll]):
    """Labelled rows, ready to vote."""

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
        self.classes, self.codes = encode_labels(labels)
        weights = checked_weights(sample_weight, len(self.codes))
        self._masses = None if weights is None else RowSums(weights[:, None])
        self._class_weights = None
        if class_weight is not None:
            totals = np.bincount(self.codes, weights, len(self.classes))
            self._class_weights = class_factors(self.classes, totals, class_weight)
            weights = self._class_weights[self.codes] * (1 if weights is None else weights)
        super().__init__(rows, len(self.codes), weights, metric, algorithm)
        self._small_codes = self.codes.astype(np.min_scalar_type(len(self.classes)))  # these stay in cache
        self._copies: ClassCopies | None = None

    def predict(self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None) -> Ints:
        """Each query's winner, as a position in `classes`."""
        is_uniform(weights)
        winners = np.empty(self.index.count(queries, self_rows), np.intp)

        def keep(found: NeighborBlock) -> None:
            # Where every neighbor is of one class there is nothing to count, and on real data that is most queries.
            classes = self._small_codes.take(found.rows)
            divided = np.flatnonzero((classes != classes[0]).any(axis=0))
            if 2 * len(divided) <= len(found.queries) and not callable(weights):
                winners[found.queries], found = classes[0], found.only(divided)
            if len(found.queries):
                winners[found.queries] = self._poll(found).tally(k, weights).winners

        self._search(queries, k, keep, self_rows)
        return winners

    def decide(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> tuple[Ints, Floats, Floats]:
        """Each query's winner, that class's share of the vote, and the distance to the nearest row."""
        winners = np.empty(self.index.count(queries, self_rows), np.intp)
        confidence, nearest = np.empty((2, len(winners)))

        def keep(positions: Ints, poll: ClassPoll) -> None:
            tally = poll.tally(k, weights)
            winners[positions], confidence[positions] = tally.winners, tally.probabilities().max(axis=1)
            nearest[positions] = poll.kth_distance(1)

        self.polls(queries, k, keep, self_rows=self_rows)
        return winners, confidence, nearest

    def probabilities(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> Floats:
        """Each class's share of the vote, shaped (query, class)."""
        shares = np.empty((self.index.count(queries, self_rows), len(self.classes)))

        def keep(positions: Ints, poll: ClassPoll) -> None:
            shares[positions] = poll.tally(k, weights).probabilities()

        self.polls(queries, k, keep, self_rows=self_rows)
        return shares

    def verdicts(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> list[Verdict]:
        verdicts: dict[int, Verdict] = {}

        def keep(found: NeighborBlock) -> None:
            verdicts.update(zip(found.queries.tolist(), self._verdicts(found, k, weights), strict=True))

        self._search(queries, k, keep, self_rows)
        return [verdicts[position] for position in range(len(verdicts))]

    def _verdicts(self, found: NeighborBlock, k: int, weights: Weighting) -> list[Verdict]:
        poll, names = self._poll(found), class_names(self.classes)
        tally, voters = poll.tally(k, weights), self._voters(found, poll, k, weights)
        neighbors = voters.as_neighbors([names[code] for code in self.codes[voters.rows].tolist()])
        # Most of many classes have no voter, so each query's shares start as a copy of zeros.
        nothing, table = dict.fromkeys(names, 0.0), tally.probabilities()
        shares = [nothing.copy() for _ in table]
        cells = np.nonzero(table)
        for position, code, share in zip(*(part.tolist() for part in (*cells, table[cells])), strict=True):
            shares[position][names[code]] = share
        outcomes = zip(shares, tally.winners.tolist(), tally.tied.tolist(), neighbors, strict=True)
        return [Verdict(names[winner], share[names[winner]], share, *rest) for share, winner, *rest in outcomes]

    def _blocks(self, found: NeighborBlock, k: int) -> Iterable[NeighborBlock]:
        return [found] if found.copies is None else self._class_copies(found).split(found, k)

    def _cells_per_query(self, found: NeighborBlock) -> int:
        return len(self.classes)

    def _class_copies(self, found: NeighborBlock) -> ClassCopies:
        assert found.copies is not None
        if self._copies is None:
            self._copies = ClassCopies(found.copies, self.codes, len(self.classes))
        return self._copies

    def _poll(self, found: NeighborBlock) -> ClassPoll:
        return ClassPoll(
            found.distances,
            found.counts,
            None if self._masses is None else self._masses.by_slot(found)[..., 0],
            classes=self._small_codes.take(found.rows).astype(np.intp),
            n_classes=len(self.classes),
            class_weights=self._class_weights,
        )
