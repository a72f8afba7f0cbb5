"""Tell rows apart by their values, so that nothing depends on how a table was sorted."""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.tuning.sample import cell_bits, row_hashes, scramble


def shuffled(features: Floats, codes: Ints | None = None) -> Ints:
    """Row positions in a random order that their content alone decides."""
    hashes = row_hashes(features)
    by_content = np.argsort(hashes) if codes is None else np.lexsort([codes, hashes])
    return by_content[np.argsort(scramble(np.arange(len(features))))]


def conflicting(features: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """The rows that have a copy in another class, in order, and for each the first of its copies."""
    likely, _ = _in_mixed_groups(row_hashes(features), codes)
    certain, firsts = _in_mixed_groups(cell_bits(features[likely]), codes[likely])
    return likely[certain], likely[firsts]


def _in_mixed_groups(keys: Ints, codes: Ints) -> tuple[Ints, Ints]:
    _, firsts, groups = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_index=True, return_inverse=True)
    mixed = np.flatnonzero(np.bincount(groups, codes != codes[firsts[groups]])[groups])
    return mixed, firsts[groups[mixed]]
