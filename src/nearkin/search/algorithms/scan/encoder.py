"""Everything that the screens know of a row. Training rows and queries go through the same steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.projection import Projection
from nearkin.search.algorithms.scan.quantize import (
    ERROR,
    Codes,
    Scaling,
    empty_codes,
    no_scaling,
    quantize,
)
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, Packing
from nearkin.search.metrics import Norm

BOX_AXES = 16
"""Coordinates in a box: more would rule out more panels, and take longer to test."""

# A task's codes should still be in cache when they are projected.
_CELLS_PER_TASK = 1 << 19


class Encoded(NamedTuple):
    full: Codes
    short: Codes
    """Those of the projections, with both errors. Without a projection they are `full` again."""
    places: Rows
    """Shaped (row, BOX_AXES), and no further apart than the full codes. Empty if there are no boxes."""


@dataclass(frozen=True, eq=False)
class Encoder:
    packing: Packing
    norm: Norm
    scaling: Scaling
    placing: Projection | Ints | None = None
    """What gives the places: a projection, or a list of the code's own columns, each with its overflow."""
    shortening: Projection | None = None

    def __call__(self, rows: Rows, row_ids: Ints) -> Encoded:
        count, width = len(row_ids), rows.shape[1] + len(self.scaling.overflow)
        full = empty_codes(self.packing, count, width)
        short = empty_codes(self.packing, count, self.shortening.width) if self.shortening else full
        places = np.zeros((0 if self.placing is None else len(full.cells), BOX_AXES), np.float32)

        def code(span: slice) -> None:
            part = full.part(span)
            quantize(self.packing, self.norm, self.scaling, rows, row_ids[span], part)
            if isinstance(self.placing, Projection):
                places[span] = self.placing(part)
            elif self.placing is not None:
                places[span, : len(self.placing)] = part.cells.take(self.placing, axis=1)
                for axis, extra in np.argwhere(self.placing[:, None] == self.scaling.overflow):
                    places[span, axis] += part.cells[:, rows.shape[1] + extra]
            if self.shortening:
                scaling, everyone = no_scaling(self.shortening.width), np.arange(len(part.cells), dtype=np.uint32)
                quantize(self.packing, self.norm, scaling, self.shortening(part), everyone, short.part(span))
                short.stats[span, ERROR] += part.stats[:, ERROR]

        run_all(code, even_spans(len(full.cells), 1 + _CELLS_PER_TASK // (width + 64), TILE_QUERIES))
        return Encoded(full, short, places)
