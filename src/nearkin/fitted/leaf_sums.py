"""A guide's sums as a compiled loop, for large jobs. Importing this module loads Numba."""

import numpy as np

from nearkin.runtime.arrays import Ints
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import first_lane


@kernel
def add_leaves(table: Ints, first: int, lines: Ints, values: Ints, possible: Ints, totals: Ints) -> None:
    """Add to totals[row, score] the leaves that a row's `lines` of the table leave, in the trees from `first` on.

    `values` is shaped (fit, score, round, leaf), and `possible` has room for each tree.
    """
    fits, scores, rounds, leaves = values.shape
    for row in range(len(totals)):
        possible[:] = 0xFFFF
        for line in lines[row]:
            allowed = table[line, first:]
            for tree in range(len(possible)):
                possible[tree] &= allowed[tree]
        for fit in range(fits):
            for score in range(scores):
                sets, total = possible[(fit * scores + score) * rounds :], 0
                for tree in range(rounds):
                    total += values[fit, score, tree, np.uint64(first_lane(sets[tree] | 1 << leaves) & leaves - 1)]
                totals[row, score] += total
