"""Find identical rows, so that an index can hold each once, and search for each once."""

from dataclasses import dataclass

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.search.block import Copies
from nearkin.search.job import Algorithm, Job

# With a sample of 4 * sqrt(n) rows, about 8 are repeats for each copy that the average row has.
_SAMPLE_FACTOR = 4
_REPEATS_WORTH_FINDING = 4

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def find_copies(rows: Rows, kinds: Ints | None) -> Copies | None:
    """Group rows that are identical and of one kind, unless a sample shows too few of them to matter."""
    kinds = np.zeros(len(rows), np.intp) if kinds is None else kinds
    size = min(len(rows), int(_SAMPLE_FACTOR * len(rows) ** 0.5))
    sample = np.random.default_rng(0).choice(len(rows), size, replace=False, shuffle=False)
    first = _first_copies(rows.take(sample, axis=0), kinds.take(sample))
    if np.count_nonzero(first != np.arange(len(sample))) < _REPEATS_WORTH_FINDING:
        return None
    return Copies(_first_copies(rows, kinds))


@dataclass(frozen=True)
class OncePerQuery:
    """An index that searches for each distinct query of a block once. Where training rows repeat, so do queries."""

    finder: Algorithm

    @property
    def block(self) -> int:
        return self.finder.block

    def arrange(self, job: Job) -> Ints | None:
        return self.finder.arrange(job)

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        first = _first_copies(queries, np.zeros(len(queries), np.intp))
        distinct = first == np.arange(len(queries))
        totals, rows = self.finder.find(queries.compress(distinct, axis=0), k, width, slack, threads)
        places = (np.cumsum(distinct) - 1).take(first)
        return totals.take(places, axis=1), rows.take(places, axis=1)


def _first_copies(rows: Rows, kinds: Ints) -> Ints:
    first = np.empty(len(rows), np.intp)
    table = np.full(2 << len(rows).bit_length(), -1, np.int32)
    _look_up(rows.view(f"u{rows.itemsize}"), np.ascontiguousarray(kinds, np.intp), table, first)
    return first


@kernel
def _look_up(cells: Ints, kinds: Ints, table: Ints, first: Ints) -> None:
    """A hash table of rows, with linear probing. Its size is a power of two."""
    # All the hashes come first, so that the processor can look several rows ahead in the table.
    for row in range(len(cells)):
        digest = np.uint64(kinds[row])
        for column in range(cells.shape[1]):
            mixed = (np.uint64(cells[row, column]) + np.uint64(column) * _MIXER) * _MIXER
            digest += (mixed ^ (mixed >> _HALF)) * _MIXER
        first[row] = (digest * _MIXER) >> _HALF
    for row in range(len(cells)):
        slot, same = first[row], False
        while not same:
            slot = (slot + 1) & (len(table) - 1)
            other = table[np.uint64(slot)] = row if table[np.uint64(slot)] < 0 else table[np.uint64(slot)]
            same = kinds[np.uint64(other)] == kinds[row]
            for column in range(cells.shape[1]):
                same &= cells[np.uint64(other), column] == cells[row, column]
        first[row] = other
