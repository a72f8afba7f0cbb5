"""Which rows are held out, for evaluation and for tuning. Neither the table's order nor its class names play a part."""

from dataclasses import replace
from math import ceil

import numpy as np

from nearkin.encode.hashing import row_hashes, scramble
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables.names import counted
from nearkin.tuning.dataset import Dataset

_FOLDS = 5
# Scoring this many rows pins the accuracy to within a point. Each further fold would cost another tuning.
ENOUGH_ROWS = 10_000
# The share of a sample that is added for a rare class, and for all of them: more would distort the mix of classes.
_RARE_SHARE, _MOST_ADDED = 0.02, 0.2


def shuffled(values: Floats, strata: Ints | None = None) -> Ints:
    """Row positions in a random order that their content alone decides."""
    hashes = row_hashes(values)
    by_content = np.argsort(hashes) if strata is None else np.lexsort([strata, hashes])
    return by_content[np.argsort(scramble(np.arange(len(values))))]


def folds(data: Dataset, k: int) -> list[tuple[Ints, Ints]]:
    """The training rows and the scored rows of each turn. Every fold is stratified, and leaves at least k rows."""
    rows, strata = len(data), data.target.strata
    if rows <= k:
        raise ValueError(
            f"with {counted(rows, 'row')} and k = {k}, none can be held out: add rows, or give a test table"
        )
    order = shuffled(data.features.values, strata)
    # Strata line up by first appearance, so that their names play no part.
    first_seen = np.unique(strata[order], return_index=True)[1]
    order = order[np.argsort(first_seen[strata[order]], kind="stable")]
    count = max(min(_FOLDS, rows), ceil(rows / (rows - k)), rows // ENOUGH_ROWS)
    held_out = [order[fold::count] for fold in range(min(count, ceil(ENOUGH_ROWS * count / rows)))]
    return [(np.delete(np.arange(rows), scored), scored) for scored in held_out]


def sample(data: Dataset, size: int) -> Dataset:
    """About `size` rows, shuffled, for tuning to score by leave-one-out."""
    hashes, strata = row_hashes(data.features.values), data.target.strata
    # A stratum is known by its rows. Two with the very same rows can swap places without changing the table.
    signatures = np.zeros(strata.max() + 1, np.uint64)
    np.add.at(signatures, strata, hashes)
    strata = np.argsort(np.argsort(signatures))[strata]
    by_content = np.argsort(hashes + strata.astype(np.uint64))

    # Even steps take a repeated row in proportion to its copies, where the lowest hashes would take all or none.
    size = min(size, len(data))
    places = np.arange(size) * len(data) // size
    if size < len(data):
        places = np.union1d(places, _rare_rows(strata[by_content], size))
    rows = by_content[places[np.argsort(scramble(np.arange(len(places))))]]
    taken = data.take(rows)
    features = replace(taken.features, values=taken.features.values + 0.0)  # -0 would make copies differ
    return replace(taken, features=features, target=taken.target.renumbered(strata[rows]))


def _rare_rows(codes: Ints, size: int) -> Ints:
    """The first rows of each class that a sample would all but miss, and with it the columns that mark it out."""
    counts = np.bincount(codes)
    quota = int(size * min(_RARE_SHARE, _MOST_ADDED / np.count_nonzero(counts)))
    rare = np.flatnonzero((counts * size < quota * len(codes))[codes])
    rare = rare[np.argsort(codes[rare], kind="stable")]
    rank_in_class = np.arange(len(rare)) - np.searchsorted(codes[rare], codes[rare])
    return rare[rank_in_class < quota]
