"""Everything that the screens know of a row. Training rows and queries go through the same steps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.projection import Projection
from nearkin.search.algorithms.scan.quantize import (
    ERROR,
    Frame,
    Sketches,
    empty_sketches,
    plain_frame,
    quantize,
)
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, Packing
from nearkin.search.metrics import Norm

BOX_AXES = 16
"""Coordinates in a box: more would rule out more strips, and take longer to test."""

# A task's sketches should still be in cache when they are projected.
_CELLS_PER_TASK = 1 << 19


class Sketched(NamedTuple):
    full: Sketches
    short: Sketches
    """Those of the projections, with both errors. Without a projection they are `full` again."""
    places: Rows
    """Shaped (row, BOX_AXES), and no further apart than the full sketches. Empty if there are no boxes."""


@dataclass(frozen=True, eq=False)
class Sketcher:
    packing: Packing
    norm: Norm
    frame: Frame
    placing: Projection | Ints | None = None
    """What gives the places: a projection, or a list of the sketch's own columns, each with its carriers."""
    shortening: Projection | None = None

    def __call__(self, rows: Rows, row_ids: Ints) -> Sketched:
        count, width = len(row_ids), rows.shape[1] + len(self.frame.carriers)
        full = empty_sketches(self.packing, count, width)
        short = empty_sketches(self.packing, count, self.shortening.width) if self.shortening else full
        places = np.zeros((0 if self.placing is None else len(full.cells), BOX_AXES), np.float32)

        def sketch(span: slice) -> None:
            part = full.part(span)
            quantize(self.packing, self.norm, self.frame, rows, row_ids[span], part)
            if isinstance(self.placing, Projection):
                places[span] = self.placing(part)
            elif self.placing is not None:
                places[span, : len(self.placing)] = part.cells.take(self.placing, axis=1)
                for axis, extra in np.argwhere(self.placing[:, None] == self.frame.carriers):
                    places[span, axis] += part.cells[:, rows.shape[1] + extra]
            if self.shortening:
                frame, everyone = plain_frame(self.shortening.width), np.arange(len(part.cells), dtype=np.uint32)
                quantize(self.packing, self.norm, frame, self.shortening(part), everyone, short.part(span))
                short.facts[span, ERROR] += part.facts[:, ERROR]

        run_all(sketch, even_spans(len(full.cells), 1 + _CELLS_PER_TASK // (width + 64), TILE_QUERIES))
        return Sketched(full, short, places)
