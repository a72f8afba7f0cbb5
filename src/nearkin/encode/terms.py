"""Text as TF-IDF over its words, pairs of words, and runs of three or four characters within words.

A term is known by its hash, so a word that training never saw still counts toward making two texts alike. scikit-learn
and SciPy are imported only when there is text to compare.
"""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.tables.schema.texts import DIGITS, WORD

# Hashes for each of the two kinds of term. So many seldom collide, and nothing of this size is allocated.
_HASHES = 1 << 29
# Words and their pairs count this much beside runs of characters, which also match across typos and endings.
_WORD_WEIGHT = 0.7


def count_terms(texts: NDArray[Any]) -> Any:
    """A sparse matrix of texts by hashes: first those of runs of characters, then those of words and pairs."""
    from scipy import sparse
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.feature_extraction.text import HashingVectorizer

    words = [WORD.findall(text) for text in texts]
    distinct: dict[str, int] = {"": 0}
    positions = [distinct.setdefault(word, len(distinct)) for word in chain.from_iterable(words)]
    hashing: dict[str, Any] = {"n_features": _HASHES, "alternate_sign": False, "dtype": np.float32}
    # A word is cut into runs once, however many texts have it. Numbers are alike only if they are equal: the first
    # digits of a serial number would give away the label of a sorted table.
    cutter = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), lowercase=False, norm=None, **hashing)
    by_word = cutter.transform([DIGITS.sub("0", word) for word in distinct])[np.array(positions, np.intp)]
    starts = by_word.indptr[np.cumsum([0, *map(len, words)])]
    runs = sparse.csr_array((by_word.data, by_word.indices, starts), shape=(len(texts), _HASHES))
    words_and_pairs = ([*some, *map(" ".join, pairwise(some))] for some in words)
    whole = FeatureHasher(input_type="string", **hashing).transform(words_and_pairs)
    counts = sparse.hstack([runs, sparse.csr_array(whole)], format="csr")
    counts.sum_duplicates()
    return counts


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The commonest terms of the training texts."""

    hashes: NDArray[np.int32]
    """In order."""
    idf: NDArray[np.float16]
    """Each term's inverse document frequency, and last that of any other term."""

    @classmethod
    def fit(cls, counts: Any, size: int) -> Self:
        hashes, texts = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-texts, kind="stable")[:size])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + np.append(texts[kept], 0)))
        return cls(hashes[kept].astype(np.int32), idf.astype(np.float16))

    def weigh(self, counts: Any) -> tuple[Any, Any]:
        """TF-IDF in rows of length 1, by hash; and the part of it that is in the vocabulary, by position there."""
        from scipy import sparse

        terms = np.searchsorted(self.hashes, counts.indices)
        known = np.append(self.hashes, -1)[terms] == counts.indices
        weights = (1 + np.log(counts.data)) * self.idf[np.where(known, terms, -1)]
        is_word = counts.indices >= _HASHES
        # A text has two parts, its runs of characters and its words, and each is scaled by itself.
        parts = 2 * np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr)) + is_word
        lengths = np.sqrt(np.bincount(parts, weights**2) * (1 + _WORD_WEIGHT**2))
        weights = (weights / lengths[parts] * np.where(is_word, _WORD_WEIGHT, 1)).astype(np.float32)
        starts = np.append(0, np.cumsum(known))[counts.indptr]
        return (
            sparse.csr_array((weights, counts.indices, counts.indptr), shape=counts.shape),
            sparse.csr_array((weights[known], terms[known], starts), shape=(counts.shape[0], len(self.hashes))),
        )

    def is_sound(self) -> bool:
        ordered = self.hashes.ndim == 1 and bool((self.hashes[1:] > self.hashes[:-1]).all())
        return ordered and self.idf.shape == (len(self.hashes) + 1,) and bool((self.idf >= 1).all())
