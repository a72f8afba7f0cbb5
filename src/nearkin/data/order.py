"""Orders of rows and of columns that their content alone decides, so that a table's own order changes nothing."""

import numpy as np

from nearkin.data.dataset import Dataset
from nearkin.encode.hashing import Hashes, cell_bits, row_hashes, scramble
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans

# The share of a sample that is added for a rare class, and for all of them: more would distort the mix of classes.
_RARE_SHARE, _MOST_ADDED = 0.02, 0.2
# Cells hashed at a time, so that they stay in the cache.
_BLOCK_CELLS = 1 << 16


def column_order(data: Dataset) -> Ints:
    """By the values that each column holds, and then by the rows in which it holds them."""
    values = data.features.values
    blocks = spans(len(values), 1 + _BLOCK_CELLS // values.shape[1])
    signatures = scramble(np.unique(data.features.kinds, return_inverse=True)[1])
    signatures += sum(_words(values[span]).sum(axis=0) for span in blocks)
    if len(np.unique(signatures)) == len(signatures):
        return np.argsort(signatures)
    # Some columns hold the same values. Weighing each cell by a hash of its row and its target tells them apart.
    rows = np.concatenate([_words(values[span]) @ (scramble(signatures) | np.uint64(1)) for span in blocks])
    rows = scramble(rows)
    rows = scramble(rows + data.target.tie_breakers(rows).astype(np.uint64))
    by_rows = np.sum([rows[span] @ _words(values[span]) for span in blocks], axis=0)
    return np.lexsort([by_rows, signatures])


def shuffled(data: Dataset, columns: Ints | None = None) -> Ints:
    """Row positions in a random order, which a changed target does not disturb. `columns` is their `column_order`."""
    if columns is None:
        columns = column_order(data)
    keys = row_hashes(data.features.values.take(columns, axis=1))
    keys += data.target.tie_breakers(keys).astype(np.uint64)
    for extra in (data.groups, None if data.times is None else cell_bits(data.times)):
        if extra is not None:  # small beside a hash, so they too only order equal rows
            keys += scramble(extra) >> np.uint64(30)
    # Shuffling by place takes a repeated row in proportion to its copies, where by hash they would all come together.
    return np.argsort(keys)[np.argsort(scramble(np.arange(len(keys))))]


def sample_rows(data: Dataset, size: int) -> Ints:
    """Of shuffled data, the first `size` rows, and more of each class that they would all but miss."""
    if size >= len(data):
        return np.arange(len(data))
    strata = data.target.strata
    counts = np.bincount(strata)
    quota = int(size * min(_RARE_SHARE, _MOST_ADDED / np.count_nonzero(counts)))
    is_rare_stratum = counts * size < quota * len(data)
    rare = np.flatnonzero(is_rare_stratum[strata])
    return np.union1d(np.arange(size), rare[ranks_within(strata[rare]) < quota])


def ranks_within(codes: Ints) -> Ints:
    """How many earlier entries have each one's code."""
    order = np.argsort(codes, kind="stable")
    ranks = np.empty(len(codes), np.intp)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def _words(cells: Floats) -> Hashes:
    # Round numbers differ only in their high bits, which a sum or a product would lose.
    bits = cell_bits(cells)
    return bits ^ (bits >> np.uint64(32))
