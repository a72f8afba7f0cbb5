"""Sketches turned on their side, TILE_ROWS at a time, as the tile reads them."""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import aligned
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.quantize import Sketches
from nearkin.search.algorithms.scan.tile import TILE_ROWS, Packing, cancel_offset

_WORDS_PER_TASK = 1 << 18


class Strips(NamedTuple):
    words: Ints
    """Shaped (strip, word, row)."""
    starts: Ints
    """Shaped (strip, run, row): where sums start, so as to cancel the offset of the queries."""


def strips_of(packing: Packing, sketches: Sketches, order: Ints, width: int) -> Strips:
    """`order` lists the sketches, and fills whole strips."""
    count, words = len(order) // TILE_ROWS, -(-width * sketches.cells.itemsize // sketches.words.itemsize)
    shapes = (count, words, TILE_ROWS), (count, -(-words // packing.run), TILE_ROWS)
    strips = Strips(*(aligned(shape, sketches.words.dtype) for shape in shapes))
    tasks = even_spans(count, 1 + _WORDS_PER_TASK // (words * TILE_ROWS))
    run_all(lambda span: _turn(packing, sketches.words, order, strips, span.start, span.stop), tasks)
    return strips


@kernel
def _turn(packing: Packing, words: Ints, order: Ints, strips: Strips, first: int, last: int) -> None:
    for strip in range(np.uint64(first), np.uint64(last)):
        for row in range(strips.words.shape[2]):  # not TILE_ROWS, which LLVM would be slow to unroll
            sketch = order[strip * np.uint64(TILE_ROWS) + np.uint64(row)]
            for word in range(strips.words.shape[1]):
                strips.words[strip, word, row] = words[sketch, word]
            for run in range(strips.starts.shape[1]):
                strips.starts[strip, run, row] = 0
        for word in range(strips.words.shape[1]):
            cancel_offset(packing, strips.words, strips.starts, strip, word, word // packing.run)
