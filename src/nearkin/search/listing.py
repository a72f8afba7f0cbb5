"""`NeighborBlock.nearest` as a compiled loop: the first k neighbors by distance, and then by row.

Importing this module loads Numba.
"""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import kernel

_NO_ROW = 1 << 30


def next_copies(first: Ints) -> Ints:
    """For each row, the next that is identical to it."""
    links = np.full(len(first), _NO_ROW, np.int32)
    _link(first, links)
    return links


@kernel
def _link(first: Ints, links: Ints) -> None:
    for row in range(len(first) - 1, 0, -1):
        if first[row] != row:
            links[row], links[first[row]] = links[first[row]], row


def list_nearest(
    distances: Floats, rows: Ints, links: Ints | None, self_rows: Ints | None, k: int
) -> tuple[Floats, Ints]:
    """From tables shaped (slot, query), two shaped (query, k)."""
    count = rows.shape[1]
    listed = np.empty((count, k)), np.empty((count, k), np.intp)
    links = np.empty(0, np.int32) if links is None else links
    skipped = np.full(count, -1 if self_rows is None else self_rows, np.intp)
    tables = np.ascontiguousarray(distances), np.ascontiguousarray(rows, np.intp)
    _list(*tables, links, skipped, np.empty(len(rows), np.intp), *listed)
    return listed


@kernel
def _list(distances: Floats, rows: Ints, links: Ints, skipped: Ints, heads: Ints, near: Floats, listed: Ints) -> None:
    """Merge the chains of copies in each run of tied slots. `heads` has room for each slot's next row."""
    for query in range(len(listed)):
        count = start = 0
        while count < listed.shape[1] and start < len(rows):
            stop = start
            while stop < len(rows) and distances[stop, query] == distances[start, query]:
                heads[stop], stop = rows[stop, query], stop + 1
            while count < listed.shape[1]:
                lowest = start
                for slot in range(start + 1, stop):
                    lowest = slot if heads[slot] < heads[lowest] else lowest
                row = heads[lowest]
                if row == _NO_ROW:
                    break
                heads[lowest] = links[row] if len(links) else _NO_ROW
                near[query, count], listed[query, count] = distances[start, query], row
                count += row != skipped[query]
            start = stop
