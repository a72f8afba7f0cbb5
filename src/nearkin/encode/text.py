"""The encoder of text."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from nearkin.encode.block import Guided
from nearkin.encode.features import Features
from nearkin.encode.linear import Linear
from nearkin.encode.terms import Vocabulary, count_terms
from nearkin.runtime.arrays import Rows

# Characters vectorized at a time: more would take memory, and fewer would cut the same words up more often.
_BATCH_CHARACTERS = 1 << 18


@dataclass(frozen=True, eq=False)
class Text(Guided):
    """Sees a text's TF-IDF in three views. A missing text has no terms.

    The leading singular vectors (latent semantic analysis) hold common words, and those that go together. A count
    sketch holds all terms roughly, so that two rows that share a rare name are near. Last come the scores of a linear
    model of the target, if one was fitted.
    """

    vocabulary: Vocabulary
    topics: Linear

    @classmethod
    def fit(cls, vocabulary: Vocabulary, tfidf: Any, width: int) -> Self:
        """`tfidf` is that of the training texts, within the vocabulary. The first two views are `width` wide."""
        from sklearn.utils.extmath import randomized_svd

        _, strengths, axes = randomized_svd(tfidf, min(width, *tfidf.shape), n_iter=2, random_state=0)
        axes = axes[strengths > 1e-3 * strengths[0]]  # any others are rounding
        guide = Linear.through_origin(axes.T[:, :0])
        return cls(np.array([len(axes), width, 0]), np.ones(3), guide, vocabulary, Linear.through_origin(axes.T))

    def project(self, features: Features, column: int) -> Rows:
        texts = features.wide[column]
        projected = np.empty((len(texts), self.widths.sum()), np.float16)
        batches = np.cumsum([len(text) + 1 for text in texts], dtype=np.intp) // _BATCH_CHARACTERS
        for start, stop in pairwise([*np.unique(batches, return_index=True)[1], len(texts)]):
            projected[start:stop] = self.project_terms(*self.vocabulary.weigh(count_terms(texts[start:stop])))
        return projected

    def project_terms(self, by_hash: Any, tfidf: Any) -> Rows:
        """`project`, for what the vocabulary made of some texts."""
        topics = self.topics.apply(tfidf)
        # Of length 1, or a text of rare words would be near every other such text.
        topics /= np.maximum(np.linalg.norm(topics, axis=1, keepdims=True), 1e-6)
        return np.hstack([topics, _sketch(by_hash, int(self.widths[1])), self.guide.apply(tfidf)])

    def suits(self, features: Features, column: int) -> bool:
        return features.kinds[column] == "text" and features.projected[column].shape[1] == self.widths.sum()

    def _widths(self) -> list[int] | None:
        terms = {len(self.vocabulary.hashes), len(self.topics.coefficients), len(self.guide.coefficients)}
        sketch = max(1, int(self.widths[1:2].sum()))
        return [len(self.topics.offsets), sketch, len(self.guide.offsets)] if len(terms) == 1 else None


def _sketch(by_hash: Any, width: int) -> Any:
    """Each term's weight is added to one coordinate, or taken from it, as its hash says."""
    sign, coordinate = np.divmod(by_hash.indices % (2 * width), width)
    parts = (by_hash.data * (1 - 2 * sign), coordinate, by_hash.indptr)
    return type(by_hash)(parts, shape=(by_hash.shape[0], width)).toarray()
