"""An index groups identical rows by their point. A vote needs each such group split by class."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from nearkin.predict.neighborhood import Neighborhood
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import spans
from nearkin.search import TOLERANCE, Copies, NeighborBlock

# Slots in a block once it is split, which bounds memory where one point has thousands of classes.
_BLOCK_SLOTS = 1 << 17


class ClassCopies:
    """The identical rows of each point, grouped by class. Only a compiled search finds copies, so this loads Numba."""

    def __init__(self, points: Copies | None, codes: Ints, n_classes: int) -> None:
        from nearkin.predict.kernels import Groups, split_by_class

        # Zeros cost nothing until they are touched, and where copies agree in class they never are.
        count = len(codes) if points else 0
        self._points = points
        self._heads = np.zeros(count, np.int32)
        self.groups = Groups(
            point_codes=codes.copy(),
            spans=np.zeros((count, 3), np.int32),
            heads=np.zeros(count, np.int32),
            sizes=np.zeros(count, np.int32),
        )
        if points:
            split_by_class(points.first, codes, self.groups, self._heads, np.full(n_classes, -1))

    @cached_property
    def _copies(self) -> Copies:
        """The rows grouped by point and class."""
        assert self._points
        first = self._points.first
        has_groups = self.groups.spans[first, 1] > 0
        return Copies(np.where(has_groups, self._heads, first))

    def split(self, found: NeighborBlock, k: int) -> Iterator[NeighborBlock]:
        """The voting slots of a block, with one slot for each class at each point."""
        kth = Neighborhood(found.distances, found.counts).kth_distance(k)
        voting = found.distances <= kth * (1 + TOLERANCE)
        starts, stops, _ = self.groups.spans.take(found.rows, axis=0).T
        widths = np.maximum(stops - starts, 1) * voting.T  # how many slots each becomes, shaped (query, slot)
        slots_needed = widths.sum(axis=1)
        for span in spans(len(slots_needed), max(1, _BLOCK_SLOTS // slots_needed.max())):
            part = found.only(np.arange(span.start, span.stop))
            repeats = widths[span].ravel()
            # The new slots of an old one take its point's groups in turn: start, start + 1, and so on.
            groups = np.repeat(starts[span].ravel() - np.cumsum(repeats) + repeats, repeats) + np.arange(repeats.sum())
            is_split = repeats.repeat(repeats) > 1
            heads = np.where(is_split, self.groups.heads[groups], part.rows.T.repeat(repeats))

            filled = np.arange(slots_needed[span].max()) < slots_needed[span, None]
            rows = np.zeros(filled.T.shape, np.intp)
            distances = np.full(filled.T.shape, np.inf)
            rows.T[filled] = heads
            distances.T[filled] = part.distances.T.repeat(repeats)
            yield replace(part, rows=rows, distances=distances, copies=self._copies)
