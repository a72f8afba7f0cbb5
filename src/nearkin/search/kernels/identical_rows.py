"""Find identical rows, so that an index can hold each once, and search for each once."""

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.sharing import for_kernels
from nearkin.search.block import Copies

# With a sample of 4 * sqrt(n) rows, about 8 are repeats for each copy that the average row has.
_SAMPLE_FACTOR = 4
_REPEATS_WORTH_FINDING = 4

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def find_copies(rows: Rows, row_ids: Ints) -> tuple[Copies, Ints] | None:
    """Group those of `row_ids` that are identical, and list each group's first; unless too few are for it to matter."""
    size = min(len(row_ids), int(_SAMPLE_FACTOR * len(row_ids) ** 0.5))
    sample = row_ids.take(np.random.default_rng(0).choice(len(row_ids), size, replace=False, shuffle=False))
    if np.count_nonzero(first_copies(rows, sample) != sample) < _REPEATS_WORTH_FINDING:
        return None
    first = found = first_copies(rows, row_ids)
    if len(row_ids) < len(rows):
        first = np.arange(len(rows))
        first[row_ids] = found
    return Copies(first), row_ids.compress(found == row_ids)


def first_copies(rows: Rows, row_ids: Ints) -> Ints:
    """For each of `row_ids`, the earliest of them whose row has the same bits."""
    first = np.empty(len(row_ids), np.intp)
    table = np.full(2 << len(row_ids).bit_length(), -1, np.int32)
    _look_up(for_kernels(rows).view(f"u{rows.itemsize}"), row_ids, table, first)
    return first


@kernel
def _look_up(cells: Ints, row_ids: Ints, table: Ints, first: Ints) -> None:
    """A hash table of rows, with linear probing. Its size is a power of two."""
    # All the hashes come first, so that the processor can look several rows ahead in the table.
    for position in range(len(row_ids)):
        digest = np.uint64(0)
        for column in range(cells.shape[1]):
            mixed = (np.uint64(cells[row_ids[position], column]) + np.uint64(column) * _MIXER) * _MIXER
            digest += (mixed ^ (mixed >> _HALF)) * _MIXER
        first[position] = (digest * _MIXER) >> _HALF
    for position in range(len(row_ids)):
        row, slot, same = row_ids[position], first[position], False
        while not same:
            slot = (slot + 1) & (len(table) - 1)
            other = table[np.uint64(slot)] = np.int32(row) if table[np.uint64(slot)] < 0 else table[np.uint64(slot)]
            same = True
            for column in range(cells.shape[1]):
                same &= cells[np.uint64(other), column] == cells[row, column]
        first[position] = other
