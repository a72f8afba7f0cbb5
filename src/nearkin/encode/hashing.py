"""Tell rows apart by their values, so that nothing depends on how a table was sorted."""

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans

Hashes = NDArray[np.uint64]

# Cells hashed at a time: more would leave the cache, fewer would pay NumPy's cost per call too often.
_BLOCK_CELLS = 1 << 16


def scramble(numbers: Ints) -> Hashes:
    """SplitMix64: random-looking numbers that, unlike a generator's, are the same in every version of NumPy."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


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
