"""Tell rows apart by their values, so that nothing depends on how a table was sorted."""

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search.threads import spans

# Cells hashed at a time, so that the work stays in the cache.
_HASHED_CELLS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def shuffled(features: Floats, codes: Ints | None = None) -> Ints:
    """Row positions in a random order that their content alone decides."""
    hashes = _hashes(features)
    by_content = np.argsort(hashes) if codes is None else np.lexsort([codes, hashes])
    return by_content[np.random.default_rng(0).permutation(len(features))]


def conflicting(features: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """The rows that have a copy in another class, in order, and for each the first of its copies."""
    likely, _ = _in_mixed_groups(_hashes(features), codes)
    certain, firsts = _in_mixed_groups(_bits(features[likely]), codes[likely])
    return likely[certain], likely[firsts]


def _in_mixed_groups(keys: Ints, codes: Ints) -> tuple[Ints, Ints]:
    _, firsts, groups = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_index=True, return_inverse=True)
    mixed = np.flatnonzero(np.bincount(groups, codes != codes[firsts[groups]])[groups])
    return mixed, firsts[groups[mixed]]


def _bits(features: Floats) -> Ints:
    """Equal where the cells are: every NaN has the same bits, and so have 0 and -0."""
    return np.where(np.isnan(features), np.nan, features + 0.0).view(np.uint64)


def _hashes(features: Floats) -> Ints:
    salts = np.random.default_rng(0).integers(1 << 64, size=features.shape[1], dtype=np.uint64)
    hashes = np.empty(len(features), np.uint64)
    for span in spans(len(features), max(1, _HASHED_CELLS // features.shape[1])):
        cells = _bits(features[span]) ^ salts
        for _ in range(2):
            cells = (cells ^ (cells >> 32)) * _ODD
        hashes[span] = (cells ^ (cells >> 32)).sum(axis=1)
    return hashes
