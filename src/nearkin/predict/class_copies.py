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
    """Only a compiled search finds copies, so this may load Numba."""

    def __init__(self, points: Copies | None, codes: Ints, n_classes: int) -> None:
        from nearkin.predict.kernels import Groups, split_by_class

        # Zeros cost nothing until they are touched, and where copies agree in class they never are.
        count = len(codes) if points else 0
        self._points, self._heads = points, np.zeros(count, np.int32)
        self.groups = Groups(codes.copy(), np.zeros((count, 3), np.int32), *np.zeros((2, count), np.int32))
        if points:
            split_by_class(points.first, codes, self.groups, self._heads, np.full(n_classes, -1))

    @cached_property
    def _copies(self) -> Copies:
        """The rows grouped by point and class."""
        assert self._points
        first = self._points.first
        return Copies(np.where(self.groups.spans[first, 1] > 0, self._heads, first))

    def split(self, found: NeighborBlock, k: int) -> Iterator[NeighborBlock]:
        """The voting slots of a block, with one slot for each class at each point."""
        voting = found.distances <= Neighborhood(found.distances, found.counts).kth_distance(k) * (1 + TOLERANCE)
        starts, stops, _ = self.groups.spans.take(found.rows, axis=0).T
        widths = np.maximum(stops - starts, 1) * voting.T
        needed = widths.sum(axis=1)
        for span in spans(len(needed), max(1, _BLOCK_SLOTS // needed.max())):
            part, each = found.only(np.arange(span.start, span.stop)), widths[span].ravel()
            groups = np.repeat(starts[span].ravel() - np.cumsum(each) + each, each) + np.arange(each.sum())
            heads = np.where(each.repeat(each) > 1, self.groups.heads[groups], part.rows.T.repeat(each))
            filled = np.arange(needed[span].max()) < needed[span, None]
            rows, distances = np.zeros(filled.T.shape, np.intp), np.full(filled.T.shape, np.inf)
            rows.T[filled], distances.T[filled] = heads, part.distances.T.repeat(each)
            yield replace(part, rows=rows, distances=distances, copies=self._copies)
