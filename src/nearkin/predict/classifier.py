"""An index with labels. Every interface reaches the vote through this class."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from nearkin.predict.base import NeighborsBase, in_pieces
from nearkin.predict.class_copies import ClassCopies
from nearkin.predict.labels import ClassWeight, checked_weights, class_factors, class_names, encode_labels
from nearkin.predict.neighborhood import NO_VOTE
from nearkin.predict.sums import RowSums
from nearkin.predict.verdict import Verdict
from nearkin.predict.vote import ClassNeighborhood, as_shares
from nearkin.predict.weighting import Weighting, is_uniform
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import DistanceFunction, Metric, NeighborBlock

# Up to this many, listing every class's share in a verdict costs less than putting that off.
_FEW_CLASSES = 12


class Classifier(NeighborsBase[ClassNeighborhood]):
    """Labeled rows, ready to vote."""

    def __init__(
        self,
        rows: Any,
        labels: Any,
        *,
        metric: str | Metric | DistanceFunction = "euclidean",
        algorithm: str = "auto",
        recall: float | None = None,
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
        super().__init__(rows, len(self.codes), weights, metric, algorithm, recall)
        self._small_codes = self.codes.astype(np.min_scalar_type(len(self.classes)))  # these stay in cache
        self._copies: dict[bool, ClassCopies] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_copies": {}}  # like the index's own tables, these are built again

    def predict(self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None) -> Ints:
        """Each query's winner, as a position in `classes`."""
        winners = np.empty(self.index.count(queries, self_rows), np.intp)

        def keep(positions: Ints, chosen: Ints, *_: Floats) -> None:
            winners[positions] = chosen

        self._vote(queries, k, weights, self_rows, keep, with_shares=False)
        return winners

    def decide(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> tuple[Ints, Floats, Floats]:
        """Each query's winner, that class's share of the vote, and the distance to the nearest row."""
        winners = np.empty(self.index.count(queries, self_rows), np.intp)
        confidence, nearest = np.empty((2, len(winners)))

        def keep(positions: Ints, chosen: Ints, distances: Floats, shares: Floats) -> None:
            winners[positions], nearest[positions] = chosen, distances
            confidence[positions] = shares[np.arange(len(chosen)), chosen]

        self._vote(queries, k, weights, self_rows, keep)
        return winners, confidence, nearest

    def probabilities(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> Floats:
        """Each class's share of the vote, shaped (query, class)."""
        table = np.empty((self.index.count(queries, self_rows), len(self.classes)))

        def keep(positions: Ints, chosen: Ints, distances: Floats, shares: Floats) -> None:
            table[positions] = shares

        self._vote(queries, k, weights, self_rows, keep)
        return table

    def verdicts(
        self, queries: Any, k: int, weights: Weighting = "uniform", *, self_rows: Ints | None = None
    ) -> list[Verdict]:
        names = self._names

        def make(found: NeighborBlock) -> Iterable[Verdict]:
            neighborhood = self._neighborhood(found)
            tally = neighborhood.tally(k, weights)
            voters = self._voters(found, neighborhood, k, weights)
            neighbors = voters.as_neighbors([names[code] for code in self._small_codes[voters.rows].tolist()])
            listings: list[Any]
            if len(names) <= _FEW_CLASSES:
                shares = tally.probabilities()
                confidence = shares.max(axis=1)
                listings = [dict(zip(names, row)) for row in shares.tolist()]  # noqa: B905
            else:  # a verdict calls its function when its probabilities are first read
                shares = tally.voted_shares()
                confidence = shares.max(axis=0)
                listings = [
                    partial(_every_share, names, *voted) for voted in zip(tally.classes.T, shares.T, strict=True)
                ]
            labels = [names[winner] for winner in tally.winners.tolist()]
            return map(Verdict, labels, confidence.tolist(), listings, tally.tied.tolist(), neighbors)

        return self._one_for_each(queries, k, make, self_rows)

    @cached_property
    def _names(self) -> list[Any]:
        return class_names(self.classes)

    def _vote(
        self,
        queries: Any,
        k: int,
        weights: Weighting,
        self_rows: Ints | None,
        keep: Callable[..., None],
        with_shares: bool = True,
    ) -> None:
        """Call `keep(positions, winners, nearest distances, shares)` for each block.

        Unless `with_shares`, it may be given only the first two.
        """
        is_uniform(weights)  # refuses an unknown weighting, even if there turns out to be nothing to count

        def count_shares(found: NeighborBlock) -> None:
            neighborhood = self._neighborhood(found)
            tally = neighborhood.tally(k, weights)
            keep(found.queries, tally.winners, neighborhood.kth_distance(1), tally.probabilities())

        def count_winners(found: NeighborBlock) -> None:
            # Where every neighbor is of one class there is nothing to count, and on real data that is most queries.
            classes = self._small_codes.take(found.rows)
            divided = np.flatnonzero((classes != classes[0]).any(axis=0))
            if 2 * len(divided) <= len(found.queries) and not callable(weights):
                keep(found.queries, classes[0])
                found = found.only(divided)
            if len(found.queries):
                keep(found.queries, self._neighborhood(found).tally(k, weights).winners)

        def count_compiled(block: NeighborBlock) -> None:
            from nearkin.predict.kernels import Slots, tally

            n_classes = len(self.classes)
            groups = self._class_copies(block).groups
            factors = np.empty(0) if self._class_weights is None else self._class_weights
            for found in in_pieces(block, n_classes if with_shares else 1):
                winners = np.empty(len(found.queries), np.intp)
                nearest = np.empty(len(found.queries))
                support = np.zeros((len(winners) if with_shares else 0, n_classes))
                scratch = np.zeros((3, n_classes))
                lists = np.empty((2, n_classes), np.intp)
                slots = Slots.of(found, k, weights)
                if not tally(slots, self._small_codes, groups, factors, scratch, lists, winners, nearest, support):
                    raise ValueError(NO_VOTE)
                keep(found.queries, winners, nearest, as_shares(support, winners) if with_shares else None)

        count = count_shares if with_shares else count_winners
        can_compile = self._masses is None and not callable(weights)
        self._search(queries, k, count, self_rows, count_compiled if can_compile else None)

    def _blocks(self, found: NeighborBlock, k: int) -> Iterable[NeighborBlock]:
        return [found] if found.copies is None else self._class_copies(found).split(found, k)

    def _cells_per_query(self, found: NeighborBlock) -> int:
        return len(self.classes)

    def _class_copies(self, found: NeighborBlock) -> ClassCopies:
        has_copies = bool(found.copies)
        if has_copies not in self._copies:
            self._copies[has_copies] = ClassCopies(found.copies, self._small_codes, len(self.classes))
        return self._copies[has_copies]

    def _neighborhood(self, found: NeighborBlock) -> ClassNeighborhood:
        return ClassNeighborhood(
            found.distances,
            found.counts,
            None if self._masses is None else self._masses.by_slot(found)[..., 0],
            classes=self._small_codes.take(found.rows).astype(np.intp),
            n_classes=len(self.classes),
            class_weights=self._class_weights,
        )


def _every_share(names: list[Any], classes: Ints, shares: Floats) -> dict[Any, float]:
    every = dict.fromkeys(names, 0.0)
    every.update(zip([names[code] for code in classes.tolist()], shares.tolist(), strict=True))
    return every
