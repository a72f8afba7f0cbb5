"""Training rows placed in their tuned space. The model and each fold of its evaluation vote through one of these."""

from functools import cached_property, partial

import numpy as np

from nearkin.model.content import shuffled
from nearkin.predict.classifier import Classifier
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Metric, NeighborBlock
from nearkin.search.index import check_k
from nearkin.tuning import Settings

# Coordinates made at a time. Categories can make many from one column; fewer would give the search too small a job.
_PLACED_CELLS = 1 << 23
# Training rows whose nearest neighbor is looked up to learn what is near: more would steady the percentile, and cost.
_REACH_ROWS = 1000
_REACH_PERCENTILE = 99


class Electorate:
    """Takes features, and answers in class codes and positions among the training rows."""

    def __init__(self, features: Floats, codes: Ints, settings: Settings) -> None:
        check_k(settings.k, len(codes), leave_one_out=False)
        self.features, self.settings = features, settings
        self.metric = Metric.named(settings.metric)
        self.classifier = Classifier(self.place(features), codes, metric=self.metric)

    def place(self, features: Floats) -> Floats:
        """The coordinates that are searched."""
        return self.settings.space.transform(features)

    def vote(self, features: Floats) -> tuple[Ints, Floats, Floats]:
        """Each row's winning class, that class's share of the vote, and the distance to the nearest training row."""
        winners = np.empty(len(features), np.intp)
        confidence, nearest = np.empty((2, len(features)))

        def keep(start: int, positions: Ints, found: NeighborBlock) -> None:
            positions = start + positions
            tally = self.classifier.poll(found).tally(self.settings.k, self.settings.weights)
            winners[positions] = self.classifier.classes[tally.winners]
            confidence[positions] = tally.probabilities().max(axis=1)
            nearest[positions] = found.distances[0]

        for span in spans(len(features), max(1, _PLACED_CELLS // len(self.settings.space.sources))):
            self.classifier.search(self.place(features[span]), self.settings.k, partial(keep, span.start))
        return winners, confidence, nearest

    def column_shares(self, subject: Floats, voters: Ints) -> Floats:
        """How much of the distance between one row of features and its voters each column accounts for."""
        places = self.place(np.vstack([subject, self.features[voters]]))
        if self.metric.cosine:
            places = places / np.linalg.norm(places, axis=1, keepdims=True)
        gaps = np.abs(places[1:] - places[0])
        if self.settings.metric == "chebyshev":
            gaps *= gaps == gaps.max(axis=1, keepdims=True)
        parts = self.metric.norm.add(0, gaps).sum(axis=0)
        return np.bincount(self.settings.space.sources, parts, len(subject)) / float(parts.sum() or 1)

    @cached_property
    def reach(self) -> float:
        """The distance within which nearly every training row has another."""
        if len(self.features) == 1:
            return 0.0
        sample = shuffled(self.features)[:_REACH_ROWS]
        nearest = np.empty(len(sample))

        def keep(found: NeighborBlock) -> None:
            nearest[found.queries] = found.nearest(1)[0][:, 0]

        self.classifier.index.search(None, 1, keep, self_rows=sample)
        return float(np.percentile(nearest, _REACH_PERCENTILE, method="higher"))
