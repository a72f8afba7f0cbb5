"""The rows that tuning looks at, in an order that owes nothing to the table's order or to the names of its classes."""

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans

Hashes = NDArray[np.uint64]

# Cells hashed at a time: more would leave the cache, fewer would pay NumPy's cost per call too often.
_BLOCK_CELLS = 1 << 16
# The share of a sample that is added for a rare class, and for all of them: more would distort the mix of classes.
_RARE_SHARE, _MOST_ADDED = 0.02, 0.2


def scramble(numbers: Ints) -> Hashes:
    """SplitMix64: random-looking numbers that, unlike a generator's, are the same in every version of NumPy."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def canonical_sample(features: Floats, labels: Ints, size: int) -> tuple[Floats, Ints]:
    """About `size` rows, shuffled, and their classes numbered afresh."""
    hashes = row_hashes(features)
    # A class is known by its rows. Two classes with the very same rows can swap places without changing the table.
    signatures = np.zeros(labels.max() + 1, np.uint64)
    np.add.at(signatures, labels, hashes)
    codes = np.argsort(np.argsort(signatures))[labels]
    by_content = np.argsort(hashes + codes.astype(np.uint64))

    # Even steps take a repeated row in proportion to its copies, where the lowest hashes would take all or none.
    size = min(size, len(labels))
    places = np.arange(size) * len(labels) // size
    if size < len(labels):
        places = np.union1d(places, _rare_rows(codes[by_content], size))
    picks = by_content[places[np.argsort(scramble(np.arange(len(places))))]]
    return features[picks] + 0.0, np.unique(codes[picks], return_inverse=True)[1]


def _rare_rows(codes: Ints, size: int) -> Ints:
    """The first rows of each class that a sample would all but miss, and with it the columns that mark it out."""
    counts = np.bincount(codes)
    quota = int(size * min(_RARE_SHARE, _MOST_ADDED / np.count_nonzero(counts)))
    rare = np.flatnonzero((counts * size < quota * len(codes))[codes])
    rare = rare[np.argsort(codes[rare], kind="stable")]
    rank_in_class = np.arange(len(rare)) - np.searchsorted(codes[rare], codes[rare])
    return rare[rank_in_class < quota]


def cell_bits(features: Floats) -> Hashes:
    """Equal where the cells are: every NaN has the same bits, and so have 0 and -0."""
    cells = features + 0.0
    cells[np.isnan(cells)] = np.nan
    return cells.view(np.uint64)


def row_hashes(features: Floats) -> Hashes:
    """A random-looking number for each row, which depends on its values alone."""
    factors = scramble(np.arange(features.shape[1])) | np.uint64(1)
    sums = np.empty(len(features), np.uint64)
    for span in spans(len(features), 1 + _BLOCK_CELLS // features.shape[1]):
        words = cell_bits(features[span])
        # Round numbers differ only in their high bits, which a product would lose.
        sums[span] = (words ^ (words >> np.uint64(32))) @ factors
    return scramble(sums)
