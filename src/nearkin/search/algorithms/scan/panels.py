"""Codes transposed, TILE_ROWS at a time, as the tile reads them."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import aligned
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.quantize import Codes
from nearkin.search.algorithms.scan.tile import TILE_ROWS, Packing, cancel_offset

_WORDS_PER_TASK = 1 << 18


class Panels(NamedTuple):
    words: Ints
    """Shaped (panel, word, row)."""
    starts: Ints
    """Shaped (panel, run, row): where sums start, so as to cancel the offset of the queries."""


def panels_of(packing: Packing, codes: Codes, order: Ints, width: int) -> Panels:
    """`order` lists the codes, and fills whole panels."""
    count = len(order) // TILE_ROWS
    words = math.ceil(width * codes.cells.itemsize / codes.words.itemsize)
    runs = math.ceil(words / packing.run)
    dtype = codes.words.dtype
    panels = Panels(aligned((count, words, TILE_ROWS), dtype), aligned((count, runs, TILE_ROWS), dtype))
    tasks = even_spans(count, 1 + _WORDS_PER_TASK // (words * TILE_ROWS))
    run_all(lambda span: _transpose(packing, codes.words, order, panels, span.start, span.stop), tasks)
    return panels


@kernel
def _transpose(packing: Packing, words: Ints, order: Ints, panels: Panels, first: int, last: int) -> None:
    for panel in range(np.uint64(first), np.uint64(last)):
        for row in range(panels.words.shape[2]):  # not TILE_ROWS, which LLVM would be slow to unroll
            code = order[panel * np.uint64(TILE_ROWS) + np.uint64(row)]
            for word in range(panels.words.shape[1]):
                panels.words[panel, word, row] = words[code, word]
            for run in range(panels.starts.shape[1]):
                panels.starts[panel, run, row] = 0
        for word in range(panels.words.shape[1]):
            cancel_offset(packing, panels.words, panels.starts, panel, word, word // packing.run)
