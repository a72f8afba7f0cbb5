"""The encoder of embeddings."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.encode.block import Guided
from nearkin.encode.features import Features
from nearkin.encode.linear import Linear
from nearkin.runtime.arrays import Floats, Rows

# Scores are kept in half precision. Only a vector far outside the data reaches this, and its own view says how far.
_LARGEST_SCORE = 1e4


@dataclass(frozen=True, eq=False)
class Embedding(Guided):
    """Sees a vector in two views: as it is, and by the scores of a linear model of the target, if one was fitted."""

    center: Floats
    """The mean, which is where a missing vector lies."""
    radius: float
    """The root mean square distance from there."""

    @classmethod
    def fit(cls, vectors: Rows) -> Self:
        known = vectors[~np.isnan(vectors[:, 0])].astype(np.float64)
        width = vectors.shape[1]
        if not len(known):
            known = np.zeros((1, width))
        radius = float(np.sqrt(known.var(axis=0).sum()))
        guide = Linear.through_origin(np.empty((width, 0)))
        return cls(np.array([width, 0]), np.ones(2), guide, known.mean(axis=0), radius or 1.0)

    def inputs(self, vectors: Rows) -> NDArray[Any]:
        """What the linear model reads: vectors around 0, of about length 1."""
        return np.nan_to_num(((vectors - self.center) / self.radius).clip(-1e30, 1e30)).astype(np.float32)

    def project(self, features: Features, column: int) -> Rows:
        if not self.widths[1]:
            return super().project(features, column)
        scores = self.guide.apply(self.inputs(features.wide[column]))
        return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE).astype(np.float16)

    def coordinates(self, features: Features, column: int) -> Rows:
        vectors = features.wide[column]
        return np.hstack([np.where(np.isnan(vectors), self.center, vectors), super().coordinates(features, column)])

    def suits(self, features: Features, column: int) -> bool:
        widths = [*features.wide[column].shape[1:], features.projected[column].shape[1]]
        return features.kinds[column] == "embedding" and widths == self.widths.tolist()

    def _widths(self) -> list[int] | None:
        inputs, outputs = self.guide.coefficients.shape
        return [inputs, outputs] if self.center.shape == (inputs,) and self.radius > 0 else None
