"""A guide's sums as a compiled loop. Importing this module loads Numba."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from nearkin.fitted.tree_layout import FIRST, INPUT, LEAF, WIDTH
from nearkin.runtime.arrays import Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, broadcast, instruction, load, splat, store

# Rows that go through a split together: two vectors of AVX-512, or four of AVX2, which hides each one's latency.
_ROWS = 128


def add_leaves(bins: Ints, levels: Ints, splits: Ints, values: Ints, totals: Ints) -> None:
    """Add each row's leaves to totals[row, score]. The tables are those of a `Guide`."""
    row_levels, leaves = aligned((len(bins), _ROWS), np.uint8), aligned((_ROWS,), np.uint8)
    sums = aligned((_ROWS,), np.int32)
    _add_leaves(np.array(bins, order="C"), levels, splits, values, row_levels, leaves, sums, totals)


@kernel
def _add_leaves(
    bins: Ints, levels: Ints, splits: Ints, values: Ints, row_levels: Ints, leaves: Ints, sums: Ints, totals: Ints
) -> None:
    fits, scores, rounds, _ = values.shape
    for start in range(0, len(totals), _ROWS):
        count = min(_ROWS, len(totals) - start)
        for fit in range(fits):
            for column in range(len(bins)):
                own, by_bin = bins[column, start:], levels[fit, column]
                for row in range(count):
                    row_levels[column, row] = by_bin[own[row]]
            for score in range(scores):
                sums[:] = 0
                for tree in range(rounds):
                    _find_leaves(row_levels, splits[fit, score, tree], leaves)
                    by_leaf = values[fit, score, tree]
                    for row in range(count):
                        sums[row] += by_leaf[leaves[row]]
                for row in range(count):
                    totals[start + row, score] += sums[row]


@helper
def _find_leaves(row_levels: Ints, splits: Ints, leaves: Ints) -> None:
    current = splat(np.uint8(0), _ROWS)
    for at in range(len(splits)):
        tested = load(row_levels, splits[at, INPUT] * _ROWS, _ROWS)
        current = _moved(current, tested, splits[at, LEAF], splits[at, FIRST], splits[at, WIDTH], np.uint8(at + 1))
    store(leaves, 0, current)


@instruction
def _moved(_: Any, leaves: Any, levels: Any, leaf: Any, first: Any, width: Any, new: Any) -> Any:
    """The rows' leaves after one split: `new` for those in `leaf` whose level lies in the span."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> Any:
        current, tested = values[:2]
        old, start, size, moved = (broadcast(builder, value, leaves.count) for value in values[2:])
        within_span = builder.icmp_unsigned("<", builder.sub(tested, start), size)
        return builder.select(builder.and_(within_span, builder.icmp_unsigned("==", current, old)), moved, current)

    return leaves(leaves, levels, *[types.uint8] * 4), emit
