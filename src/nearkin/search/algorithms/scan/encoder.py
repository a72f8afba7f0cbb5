"""From rows to their full codes and their short ones. Training rows and queries go through the same steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.projection import Projection
from nearkin.search.algorithms.scan.quantize import ERROR, Codes, Scaling, empty_codes, no_scaling, quantize
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, Packing
from nearkin.search.metrics import Norm

# A task's codes should still be in cache when they are projected.
_CELLS_PER_TASK = 1 << 19


class Encoded(NamedTuple):
    full: Codes
    short: Codes
    """Those of the projections, with both errors. Without a projection they are `full` again."""


@dataclass(frozen=True, eq=False)
class Encoder:
    packing: Packing
    norm: Norm
    scaling: Scaling
    shortening: Projection | None = None

    def __call__(self, rows: Rows, row_ids: Ints | None = None) -> Encoded:
        """Encode rows[row_ids], or all the rows."""
        row_ids = np.arange(len(rows), dtype=np.uint32) if row_ids is None else row_ids
        count, width = len(row_ids), rows.shape[1] + len(self.scaling.overflow)
        full = empty_codes(self.packing, count, width)
        short = empty_codes(self.packing, count, self.shortening.width) if self.shortening else full

        def encode(span: slice) -> None:
            part = full.part(span)
            quantize(self.packing, self.norm, self.scaling, rows, row_ids[span], part)
            if self.shortening:
                scaling = no_scaling(self.shortening.width)
                every_row = np.arange(len(part.cells), dtype=np.uint32)
                quantize(self.packing, self.norm, scaling, self.shortening(part), every_row, short.part(span))
                short.stats[span, ERROR] += part.stats[:, ERROR]

        run_all(encode, even_spans(len(full.cells), 1 + _CELLS_PER_TASK // (width + 64), TILE_QUERIES))
        return Encoded(full, short)

    def short_width(self, columns: int) -> int:
        """How many columns a short code has."""
        return self.shortening.width if self.shortening else columns + len(self.scaling.overflow)
