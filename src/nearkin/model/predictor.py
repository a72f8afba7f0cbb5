"""Training rows placed in their tuned space. The model and each fold of its evaluation answer through one of these."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.encode import Features
from nearkin.predict.classifier import Classifier
from nearkin.predict.verdict import Verdict
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Metric
from nearkin.search.index import check_k
from nearkin.tuning import Dataset, Settings
from nearkin.tuning.splits import shuffled

# Coordinates made at a time. Categories can make many from one column; fewer would give the search too small a job.
_PLACED_CELLS = 1 << 23
# Training rows whose nearest neighbor is looked up to learn what is near: more would steady the percentile, and cost.
_REACH_ROWS = 1000
_REACH_PERCENTILE = 99


@dataclass(frozen=True, eq=False)
class Answers:
    """One value for each subject."""

    prediction: NDArray[Any]
    confidence: Floats
    nearest: Floats
    """The distance to the nearest training row."""


class Predictor:
    """Takes features, and answers in class codes and positions among the training rows. It knows no names."""

    def __init__(self, data: Dataset, settings: Settings) -> None:
        check_k(settings.k, len(data), leave_one_out=False)
        self.data, self.settings = data, settings
        self.metric = Metric.named(settings.metric)
        self.classifier = Classifier(self.place(data.features), data.target.values, metric=self.metric)

    def place(self, features: Features) -> Floats:
        """The coordinates that are searched."""
        return self.settings.space.transform(features)

    def answer(self, features: Features) -> Answers:
        """Every row is answered, even one with no values."""
        winners = np.empty(len(features), np.intp)
        confidence, nearest = np.empty((2, len(features)))

        for span in spans(len(features), max(1, _PLACED_CELLS // len(self.settings.space.sources))):
            places = self.place(features.take(span))
            codes, confidence[span], nearest[span] = self.classifier.decide(
                places, self.settings.k, self.settings.weights
            )
            winners[span] = self.classifier.classes[codes]
        return Answers(winners, confidence, nearest)

    def probabilities(self, features: Features) -> Floats:
        """Shaped (row, class)."""
        return self.classifier.probabilities(self.place(features), self.settings.k, self.settings.weights)

    def verdicts(self, subjects: Features | Ints) -> list[Verdict]:
        """`subjects` are new rows, or the positions of training rows, each left out of its own vote."""
        if isinstance(subjects, Features):
            return self.classifier.verdicts(self.place(subjects), self.settings.k, self.settings.weights)
        k = max(1, min(self.settings.k, len(self.data) - 1))
        return self.classifier.verdicts(None, k, self.settings.weights, self_rows=subjects)

    def column_shares(self, subject: Features, voters: Ints) -> Floats:
        """How much of the distance between one row and its voters each column accounts for."""
        places = np.vstack([self.place(subject), self.classifier.index.rows[voters]])
        if self.metric.cosine:
            lengths = np.linalg.norm(places, axis=1, keepdims=True)
            places = places / np.where(lengths > 0, lengths, 1)
        gaps = np.abs(places[1:] - places[0])
        if self.settings.metric == "chebyshev":
            gaps *= gaps == gaps.max(axis=1, keepdims=True)
        parts = self.metric.norm.add(0, gaps).sum(axis=0)
        return np.bincount(self.settings.space.sources, parts, len(subject.kinds)) / float(parts.sum() or 1)

    @cached_property
    def reach(self) -> float:
        """The distance within which nearly every training row has another."""
        if len(self.data) == 1:
            return 0.0
        sample = shuffled(self.data.features.values)[:_REACH_ROWS]
        nearest = self.classifier.index.neighbors(None, 1, self_rows=sample)[0]
        return float(np.percentile(nearest, _REACH_PERCENTILE, method="higher"))
