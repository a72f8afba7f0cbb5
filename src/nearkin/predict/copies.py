"""An index groups identical rows by their point. A vote needs each such group split by class."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.predict.poll import Poll
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import spans
from nearkin.search import TOLERANCE, Copies, NeighborBlock

# Slots in a block once it is split, which bounds memory where one point has thousands of classes.
_BLOCK_SLOTS = 1 << 17


class ClassCopies:
    """`copies` groups the rows by point and class. The groups of the point whose first row is `p` have the first rows
    `heads[starts[p] : starts[p + 1]]`."""

    def __init__(self, points: Copies, codes: Ints, n_classes: int) -> None:
        from nearkin.predict.kernels import split_by_class  # only compiled searches find copies

        count = len(codes)
        first, self.starts, self.heads = (np.empty(size, np.intp) for size in (count, count + 1, count))
        split_by_class(points.first, codes, np.full(count, -1), np.full(n_classes, -1), first, self.starts, self.heads)
        self.copies = Copies(first)

    def split(self, found: NeighborBlock, k: int) -> Iterator[NeighborBlock]:
        """The seated slots of a block, with one slot for each class at each point."""
        seated = found.distances <= Poll(found.distances, found.counts).kth_distance(k) * (1 + TOLERANCE)
        starts = self.starts.take(found.rows.T)
        widths = (self.starts[1:].take(found.rows.T) - starts) * seated.T
        needed = widths.sum(axis=1)
        for span in spans(len(needed), max(1, _BLOCK_SLOTS // needed.max())):
            each = widths[span].ravel()
            groups = np.repeat(starts[span].ravel() - np.cumsum(each) + each, each) + np.arange(each.sum())
            filled = np.arange(needed[span].max()) < needed[span, None]
            rows, distances = np.zeros(filled.T.shape, np.intp), np.full(filled.T.shape, np.inf)
            rows.T[filled], distances.T[filled] = self.heads[groups], found.distances.T[span].repeat(each)
            part = found.only(np.arange(span.start, span.stop))
            yield replace(part, rows=rows, distances=distances, copies=self.copies)
