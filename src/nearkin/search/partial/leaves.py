"""The compiled search among rows with blanks. Importing this module loads Numba.

The rows are sorted into the leaves of a k-d tree, and only the leaves are kept, each with its bounding box. A query's
total to a box, under whatever weights, is no more than that to any row in it. So it measures every box, starts at the
nearest leaf, works outward, and skips each leaf whose box is beyond its k-th row so far.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, first_lane, load, splat, store, where
from nearkin.search.partial.tables import ROW_BITS, Gaps, Keys, Queries, Singles

# Rows in a leaf, and boxes that are measured together. A comparison of so many lanes fits the bits of one integer.
_LANES = 64
# The rows of a node on which the coordinate to split is chosen.
_SAMPLE_ROWS = 128


class Leaves(NamedTuple):
    gaps: Gaps
    cells: Singles
    """Shaped (leaf, coordinate, lane)."""
    rows: Ints
    """Shaped (leaf, lane), with -1 past the last row."""
    lows: Singles
    highs: Singles
    """Shaped (group of leaves, coordinate, lane). A box has no bound in a coordinate in which a row is blank."""

    @classmethod
    def of(cls, columns: Singles, gaps: Gaps) -> "Leaves":
        order = _tree_order(columns, gaps)
        cells = _in_lanes(columns.take(order, axis=1))
        rows = np.pad(order, (0, -len(order) % _LANES), constant_values=-1).reshape(-1, _LANES)
        lows, highs = cells.min(axis=2).T, cells.max(axis=2).T
        lows, highs = np.where(np.isnan(lows), -np.inf, lows), np.where(np.isnan(highs), np.inf, highs)
        return cls(gaps, cells, rows, _in_lanes(lows), _in_lanes(highs))

    def find(self, queries: Queries, k: int) -> Keys:
        """Each query's k nearest, in any order."""
        found = np.empty((len(queries.points), k), np.int64)
        totals = aligned((_LANES,), np.float32)
        room = _Room(
            np.empty(self.cells.shape[1], np.intp),
            aligned((len(self.lows) * _LANES,), np.float32),
            totals,
            totals.view(np.int32),
            np.empty(2 * k + _LANES, np.int64),
        )
        _find(self, queries, room, found)
        return found


class _Room(NamedTuple):
    """What a query works in."""

    weighted: Ints
    """The coordinates that it has."""
    bounds: Singles
    totals: Singles
    total_bits: Ints
    """The same memory as `totals`."""
    keys: Keys


def _tree_order(columns: Singles, gaps: Gaps) -> Ints:
    """The rows, halved again and again along the coordinate in which they differ most. Blanks sort last."""
    order = np.arange(columns.shape[1])
    nodes = [order]
    while nodes:
        rows = nodes.pop()
        if len(rows) > _LANES:
            sample = columns[:, rows[:: 1 + len(rows) // _SAMPLE_ROWS]]
            steps = np.minimum(np.abs(sample - np.roll(sample, sample.shape[1] // 2, axis=1)), gaps.caps[:, None])
            middle = (len(rows) // _LANES + 1) // 2 * _LANES
            rows[:] = rows[np.argpartition(columns[np.nansum(steps, axis=1).argmax()].take(rows), middle)]
            nodes += [rows[:middle], rows[middle:]]
    return order


def _in_lanes(columns: Singles) -> Singles:
    """From (coordinate, row) to (group of rows, coordinate, lane). The last row fills the last group."""
    padded = np.pad(columns, ((0, 0), (0, -columns.shape[1] % _LANES)), mode="edge")
    groups = aligned((padded.shape[1] // _LANES, len(columns), _LANES), np.float32)
    groups[:] = padded.reshape(len(columns), -1, _LANES).swapaxes(0, 1)
    return groups


@kernel
def _find(leaves: Leaves, queries: Queries, room: _Room, found: Keys) -> None:
    k, leaf_count = found.shape[1], len(leaves.rows)
    for query in range(len(found)):
        count = 0
        for coordinate in range(len(room.weighted)):
            room.weighted[count] = coordinate
            count += queries.weights[query, coordinate] > 0
        weighted = room.weighted[:count]
        first = _measure_boxes(leaves, queries, query, weighted, room.bounds)
        held, limit = 0, np.float32(np.inf)
        for step in range(2 * max(first + 1, leaf_count - first)):
            leaf = first - step // 2 if step % 2 == 0 else first + 1 + step // 2
            if 0 <= leaf < leaf_count and room.bounds[leaf] <= limit:
                totals = _totals(leaves, queries, query, weighted, leaf)
                held = _collect(totals, limit, leaves.rows[leaf], queries.without[query], room, held)
                if held >= 2 * k or (held >= k and limit == np.inf):
                    _keep_least(room.keys, held, k)
                    room.total_bits[0] = room.keys[k - 1] >> ROW_BITS
                    held, limit = k, room.totals[0]
        _keep_least(room.keys, held, k)
        for slot in range(k):
            found[query, slot] = room.keys[slot]


@helper
def _measure_boxes(leaves: Leaves, queries: Queries, query: int, weighted: Ints, bounds: Singles) -> int:
    """Fill in the total to each leaf's box, and return the nearest leaf."""
    for group in range(len(leaves.lows)):
        totals = splat(np.float32(0), _LANES)
        for at in range(len(weighted)):
            coordinate = weighted[at]
            place, own = (group * leaves.lows.shape[1] + coordinate) * _LANES, queries.points[query, coordinate]
            below, above = (
                load(leaves.lows, place, _LANES) - own,
                splat(own, _LANES) - load(leaves.highs, place, _LANES),
            )
            outside = np.maximum(np.maximum(below, above), 0)
            totals = totals + _gaps(leaves.gaps, coordinate, outside) * queries.weights[query, coordinate]
        store(bounds, group * _LANES, totals)
    nearest = 0
    for leaf in range(len(leaves.rows)):
        if bounds[leaf] < bounds[nearest]:
            nearest = leaf
    return nearest


@helper
def _totals(leaves: Leaves, queries: Queries, query: int, weighted: Ints, leaf: int) -> Any:
    """Those of one leaf's rows."""
    totals = shared = blank = splat(np.float32(0), _LANES)
    for at in range(len(weighted)):
        coordinate = weighted[at]
        cells = load(leaves.cells, (leaf * leaves.cells.shape[1] + coordinate) * _LANES, _LANES)
        weight = queries.weights[query, coordinate]
        gaps = _gaps(leaves.gaps, coordinate, abs(cells - queries.points[query, coordinate])) * weight
        if leaves.gaps.has_blanks:
            is_known, typical = cells <= cells, weight * leaves.gaps.typical[coordinate]
            totals = where(is_known, totals + gaps, totals)
            shared = where(is_known, shared + typical, shared)
            blank = where(is_known, blank, blank + typical)
        else:
            totals = totals + gaps
    if leaves.gaps.has_blanks:
        prior = queries.priors[query]
        return totals + blank * ((totals + prior) / (shared + prior))
    return totals


@helper
def _gaps(gaps: Gaps, coordinate: int, sizes: Any) -> Any:
    capped = np.minimum(sizes, gaps.caps[coordinate])
    return capped * capped if gaps.squared else capped


@helper
def _collect(totals: Any, limit: np.float32, rows: Ints, without: int, room: _Room, held: int) -> int:
    """Add the keys of a leaf's rows that are within the limit, and return how many keys there now are."""
    store(room.totals, 0, totals)
    within = bits(totals <= limit)
    while within:
        lane = first_lane(within)
        within &= within - 1
        room.keys[held] = np.int64(room.total_bits[lane]) << ROW_BITS | rows[lane]
        held += (rows[lane] >= 0) & (rows[lane] != without)
    return held


@helper
def _keep_least(keys: Keys, count: int, k: int) -> None:
    """Put the k-th least key in its place, with the lesser before it. This is quickselect, with no branch on a key."""
    start, stop = 0, count
    while stop - start > 1:
        middle = (start + stop) // 2
        pivot, keys[middle] = keys[middle], keys[stop - 1]
        lesser = np.uint64(start)
        for at in range(np.uint64(start), np.uint64(stop - 1)):
            key = keys[at]
            keys[at], keys[lesser] = keys[lesser], key
            lesser += np.uint64(key < pivot)
        keys[stop - 1], keys[lesser] = keys[lesser], pivot
        place = int(np.int64(lesser))
        if place == k - 1:
            break
        if place < k:
            start = place + 1
        else:
            stop = place
