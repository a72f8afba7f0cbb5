"""A model keeps which rows share a group, and not which group that is: a guessed id must not be checkable.

To place an added row, `update` needs something of the id. So each group's number ends in four bits of the id's digest,
which one id in sixteen shares. An added row is held out with every group that it could belong to.
"""

import numpy as np

from nearkin.encode import Features
from nearkin.encode.hashing import row_hashes
from nearkin.runtime.arrays import Ints

# Fewer would leave an updated model too few groups for five folds, and more would say more about an id.
_BUCKETS = 16


def anonymous_groups(digests: Ints | None, features: Features) -> Ints | None:
    """Groups numbered by their rows' content, so that the order of rows and columns plays no part."""
    if digests is None:
        return None
    distinct, which = np.unique(digests, return_inverse=True)
    contents = np.zeros(len(distinct), np.uint64)
    np.add.at(contents, which, row_hashes(np.sort(features.values, axis=1)))
    return (np.argsort(np.argsort(contents, kind="stable")) * _BUCKETS + distinct % _BUCKETS)[which]


def groups_after_update(kept: Ints | None, added_digests: Ints | None, features: Features) -> Ints | None:
    """Those of the `kept` rows, and then of the added ones."""
    if kept is None or added_digests is None:
        return None
    groups = np.concatenate([kept, added_digests])
    could_be_joined = np.isin(groups % _BUCKETS, added_digests % _BUCKETS)
    return anonymous_groups(np.where(could_be_joined, groups % _BUCKETS, groups), features)
