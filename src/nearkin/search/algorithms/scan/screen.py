"""Rule rows out by their sketches, and measure only those that are left.

Call the distance between two sketches *rough*. By the triangle inequality the real distance is within the two errors
of it, or further by what was clipped. So k rows with a small upper bound prove that the k-th neighbor is near, before
any row is measured, and a row is out once

    rough > radius + error,    where radius = a bound on the k-th distance + the query's error.

Anything that is at most `rough` may stand in for it, so the test is made up to three times, each dearer and sharper:
on a box around a strip's places, on the short sketches, and in `waiting` on the full ones.

A tile of queries meets a whole leg of strips before any row is listed. Where many rows are not out, the likeliest go
first, and the radius that they prove rules out most of the others.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, convert, count_bits, first_lane, load, multiply_add, spread, store
from nearkin.search.algorithms.scan.held import HIGHEST, LOWEST, TILT, WORST, Held, terms_of
from nearkin.search.algorithms.scan.sketcher import BOX_AXES
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS, Packing, compare_strip
from nearkin.search.algorithms.scan.waiting import (
    DUE,
    FACTOR,
    LIMIT,
    MEASURED,
    POSITION,
    PRODUCT,
    QUERY,
    RADIUS,
    WAITS,
    Waiting,
    enlist,
    open_list,
    settle,
)
from nearkin.search.kernels.collector import Nearest, finish, kth_bound
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import Norm

SQUAD = 32
"""Queries that are tested against a box at once."""

# Most boxes are out after this many axes, so the others are not tested.
_LEADING_AXES = 6

_ALL_ROWS = (1 << TILE_ROWS) - 1


class Leg(NamedTuple):
    """Room for a tile of queries to meet some strips. Each that the boxes leave takes a slot."""

    places: Rows
    """The block's, shaped (axis, query)."""
    reached: Ints
    """For each strip, as bits, the queries of the squad for which its box is not out."""
    strips: Ints
    """For each slot."""
    products: Ints
    """Shaped (query, slot, row)."""
    hits: Ints
    """For each query, the rows still to consider: a slot, then a bit for each of its rows. The last line has all."""
    counts: Ints
    """How long each of those lines is."""
    keys: Rows
    """For one query's hits, shaped (hit, row). The least are the likeliest."""
    least_keys: Rows


def empty_leg(places: Rows, queries: int, length: int) -> Leg:
    across = aligned((BOX_AXES, queries), np.float32)
    across[:, : len(places)], across[:, len(places) :] = places.T, 0
    slots = length + 1  # so that the queries' products do not all compete for one set of the cache
    return Leg(
        across,
        reached=np.empty(length, np.int64),
        strips=np.empty(slots, np.intp),
        products=aligned((TILE_QUERIES, slots, TILE_ROWS), np.int32),
        hits=np.tile(np.arange(slots) << TILE_ROWS | _ALL_ROWS, (TILE_QUERIES + 1, 1)),
        counts=np.empty(TILE_QUERIES + 1, np.intp),
        keys=aligned((slots, TILE_ROWS), np.float32),
        least_keys=aligned((1, slots * TILE_ROWS), np.float32),
    )


@kernel
def scan(
    packing: Packing,
    norm: Norm,
    rows: Rows,
    queries: Floats,
    zoom: float,
    held: Held,
    visits: Ints,
    group: int,
    leg: Leg,
    waiting: Waiting,
    nearest: Nearest,
    budget: int,
) -> None:
    """Take each `group` of queries through the strips in its line of `visits`. Gives up past `budget` rows measured."""
    for query in range(len(queries)):
        open_list(norm, zoom, waiting, nearest, query)
    for first in range(0, len(queries), group):
        last, length = first + group if first + group < len(queries) else len(queries), len(leg.reached)
        # One more leg, with no strips, in which every query empties its list.
        for start in range(0, visits.shape[1] + length, length):
            strips = visits[first // group, start : start + length]
            for tile in range(first, last, TILE_QUERIES):
                members = TILE_QUERIES if tile + TILE_QUERIES < last else last - tile
                _compare(packing, norm, held, strips, leg, waiting, tile, members)
                opening = unfinished = leg.counts[TILE_QUERIES] > 0 or not len(strips)
                while unfinished:
                    pairs, unfinished = np.uint64(0), False
                    for member in range(members):
                        cutoff = _test(held, leg, waiting, tile + member, member, opening, nearest.k)
                        pairs = _take(leg, waiting, tile + member, member, cutoff, pairs)
                        unfinished |= leg.counts[member] > 0
                    enlist(packing, norm, held, waiting, np.int64(pairs))
                    for query in range(tile, tile + members):
                        if not len(strips) or waiting.tallies[query, WAITS] >= waiting.tallies[query, DUE]:
                            settle(norm, rows, queries, zoom, held, waiting, nearest, query, not len(strips))
                    if waiting.work[MEASURED] > budget:
                        return
                    opening = False
        for query in range(first, last):
            finish(nearest, query, query)


@helper
def _compare(
    packing: Packing, norm: Norm, held: Held, strips: Ints, leg: Leg, waiting: Waiting, tile: int, members: int
) -> None:
    """Fill in the products of those strips whose boxes are not out for all of a tile's queries."""
    for turn in range(0 if tile % SQUAD else len(strips)):
        leg.reached[turn] = _near_box(norm, held.boxes[strips[turn]], leg, waiting, tile) if len(held.boxes) else -1
    slots, asking = np.uint64(0), ((1 << members) - 1) << tile % SQUAD
    for turn in range(len(strips)):
        leg.strips[slots] = strips[turn]
        slots += np.uint64(leg.reached[turn] & asking != 0)
    leg.counts[TILE_QUERIES] = slots
    words, starts = held.strips
    for slot in range(np.int64(slots)):
        compare_strip(packing, words, starts, leg.strips[slot], waiting.short.words, tile, leg.products, slot)


@helper
def _near_box(norm: Norm, box: Rows, leg: Leg, waiting: Waiting, first: int) -> int:
    """As bits, the queries from `first` on for which a box is not out."""
    totals = zero = spread(np.float32(0), SQUAD)
    limits = add_gap(norm, zero, load(waiting.radii, first, SQUAD) + box[WORST, 0]) * (1 + TILT)
    for axis in range(BOX_AXES):
        places = load(leg.places, axis * leg.places.shape[1] + first, SQUAD)
        totals = add_gap(norm, totals, np.minimum(np.maximum(places, box[LOWEST, axis]), box[HIGHEST, axis]) - places)
        if axis == _LEADING_AXES - 1 and not bits(totals <= limits):
            return 0
    return bits(totals <= limits)


@helper
def _test(held: Held, leg: Leg, waiting: Waiting, query: int, member: int, opening: bool, k: int) -> float:
    """Keep a query's hits that are not out. Gives the key up to which to take them: at first, that of about k rows."""
    line, hits, passing = TILE_QUERIES if opening else member, np.uint64(0), 0
    factor, radius, limit = waiting.terms[query, FACTOR], waiting.terms[query, RADIUS], waiting.terms[query, LIMIT]
    for hit in leg.hits[line, : leg.counts[line]]:
        steps, errors, floors = terms_of(held, leg.strips[np.uint64(hit >> TILE_ROWS)])
        products = load(leg.products[member], (hit >> TILE_ROWS) * TILE_ROWS, TILE_ROWS)
        keys = multiply_add(convert(products, np.float32) * steps, factor, floors)
        near = hit & bits(multiply_add(errors, radius, keys) <= limit)
        store(leg.keys, np.int64(hits) * TILE_ROWS, keys)
        leg.hits[member, hits] = hit & ~_ALL_ROWS | near
        hits, passing = hits + np.uint64(near != 0), passing + count_bits(near)
    leg.counts[member] = hits
    if not opening or passing <= 2 * k + 2:
        return np.inf
    waiting.tallies[query, DUE] = 0
    return _kth_key(leg, leg.counts[member], k)


@helper
def _kth_key(leg: Leg, hits: int, k: int) -> float:
    """Near the k-th least, going by the least of each of about 2k sets of keys."""
    lines = 1 + 2 * k // TILE_ROWS
    lines = lines if lines < hits else hits
    for line in range(lines):
        keys = load(leg.keys, line * TILE_ROWS, TILE_ROWS)
        hit = line + lines
        while hit < hits:
            keys, hit = np.minimum(keys, load(leg.keys, hit * TILE_ROWS, TILE_ROWS)), hit + lines
        store(leg.least_keys, line * TILE_ROWS, keys)
    return kth_bound(leg.least_keys, 0, lines * TILE_ROWS, k)


@helper
def _take(leg: Leg, waiting: Waiting, query: int, member: int, cutoff: float, pairs: np.uint64) -> np.uint64:
    """Move a query's hits up to `cutoff` to the pairs, while its list has room for them. Counts the pairs so far."""
    most, left = np.int64(pairs) + waiting.positions.shape[1] - waiting.tallies[query, WAITS] - TILE_ROWS, np.uint64(0)
    for turn in range(leg.counts[member]):
        hit = leg.hits[member, turn]
        taken = hit & bits(load(leg.keys, turn * TILE_ROWS, TILE_ROWS) <= cutoff) if np.int64(pairs) <= most else 0
        leg.hits[member, left] = hit ^ taken
        left += np.uint64(hit & _ALL_ROWS != taken)
        slot = np.uint64(hit >> TILE_ROWS)
        while True:  # one is written even if there is none, which saves a branch that cannot be foreseen
            row = first_lane(taken | 1 << TILE_ROWS - 1)
            waiting.pairs[pairs, QUERY], waiting.pairs[pairs, POSITION] = query, leg.strips[slot] * TILE_ROWS + row
            waiting.pairs[pairs, PRODUCT] = leg.products[member, slot, np.uint64(row)]
            pairs, taken = pairs + np.uint64(taken != 0), taken & taken - 1
            if not taken:
                break
    leg.counts[member] = left
    return pairs
