"""Rule rows out by their codes, and measure only those that are left.

Call the distance between two codes *code_distance*. By the triangle inequality the real distance is within the two
errors of it, or further by what was clipped. So k rows with a small upper bound prove that the k-th neighbor is near,
before any row is measured, and a row is out once

    code_distance > radius + error,    where radius = a bound on the k-th distance + the query's error.

Anything that is at most `code_distance` may stand in for it, so the test is made up to three times, each dearer and
sharper: on a box around a panel's places, on the short codes, and in `candidates` on the full ones.

A tile of queries meets a whole leg of panels before any row is listed. Where many rows are not out, the likeliest go
first, and the radius that they prove rules out most of the others.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import (
    aligned,
    bits,
    convert,
    count_bits,
    first_lane,
    has_any,
    load,
    multiply_add,
    splat,
    store,
)
from nearkin.search.algorithms.scan.candidates import (
    COUNT,
    DUE,
    FACTOR,
    LIMIT,
    MEASURED,
    POSITION,
    PRODUCT,
    QUERY,
    RADIUS,
    Candidates,
    add_candidates,
    open_list,
    rerank,
)
from nearkin.search.algorithms.scan.encoder import BOX_AXES
from nearkin.search.algorithms.scan.stored import HIGHEST, LOWEST, MARGIN, WORST, Stored, terms_of
from nearkin.search.algorithms.scan.tile import PRODUCTS_SHAPE, TILE_QUERIES, TILE_ROWS, Packing, compare_panel
from nearkin.search.kernels.collector import TopK, finish, kth_bound
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import Norm

SQUAD = 32
"""Queries that are tested against a box at once."""

LEG = 32
"""The most panels in a leg."""

# Most boxes are out after this many axes, so the others are not tested.
_LEADING_AXES = 6


class Route(NamedTuple):
    """Each `group` of queries goes through the panels in its line of `visits`, in legs of `length`."""

    visits: Ints
    group: int
    length: int


class Leg(NamedTuple):
    """Room for a tile of queries to meet some panels, which take a slot each. Sets are stored as bits."""

    places: Rows
    """The block's, shaped (axis, query)."""
    reached: Ints
    """For each slot, the queries of the squad that may need it."""
    products: Ints
    """Shaped (slot, query, row)."""
    slots: Ints
    """For each of the tile's queries, the slots that it has yet to consider."""
    rows: Ints
    """And the rows in each of those, shaped (query, slot)."""
    keys: Rows
    """For one query, shaped (slot, row). The least are the likeliest."""
    least_keys: Rows


def empty_leg(places: Rows, queries: int) -> Leg:
    across = aligned((BOX_AXES, queries), np.float32)
    across[:, : len(places)], across[:, len(places) :] = places.T, 0
    return Leg(
        across,
        reached=np.zeros(LEG, np.int32),
        products=aligned((LEG, *PRODUCTS_SHAPE), np.int32),
        slots=np.empty(TILE_QUERIES, np.int64),
        rows=np.empty((TILE_QUERIES, LEG), np.int64),
        keys=aligned((LEG, TILE_ROWS), np.float32),
        least_keys=np.empty((1, LEG * TILE_ROWS), np.float32),
    )


@kernel
def scan(
    packing: Packing,
    norm: Norm,
    rows: Rows,
    queries: Floats,
    scale: float,
    stored: Stored,
    route: Route,
    leg: Leg,
    candidates: Candidates,
    nearest: TopK,
    budget: int,
) -> None:
    """Fill `nearest`, but give up past `budget` rows measured."""
    visits, group, length = route
    for query in range(len(queries)):
        open_list(norm, scale, candidates, nearest, query)
    for first in range(0, len(queries), group):
        last = first + group if first + group < len(queries) else len(queries)
        # One more leg, with no panels, in which every query empties its list.
        for start in range(0, visits.shape[1] + length, length):
            panels = visits[first // group, start : start + length]
            for tile in range(first, last, TILE_QUERIES):
                members = TILE_QUERIES if tile + TILE_QUERIES < last else last - tile
                _compare(packing, norm, stored, panels, leg, candidates, tile, members)
                opening = unfinished = True
                while unfinished:
                    pairs, unfinished = np.uint64(0), False
                    for member in range(members):
                        if leg.slots[member]:
                            cutoff = _test(stored, panels, leg, candidates, tile + member, member, opening, nearest.k)
                            pairs = _take(panels, leg, candidates, tile + member, member, cutoff, pairs)
                            unfinished |= leg.slots[member] != 0
                    add_candidates(packing, norm, stored, candidates, int(np.int64(pairs)))
                    for query in range(tile, tile + members):
                        if not len(panels) or candidates.tallies[query, COUNT] >= candidates.tallies[query, DUE]:
                            rerank(norm, rows, queries, scale, stored, candidates, nearest, query, not len(panels))
                    if candidates.work[MEASURED] > budget:
                        return
                    opening = False
        for query in range(first, last):
            finish(nearest, query, query)


@helper
def _compare(
    packing: Packing,
    norm: Norm,
    stored: Stored,
    panels: Ints,
    leg: Leg,
    candidates: Candidates,
    tile: int,
    members: int,
) -> None:
    """Fill in a tile's products, and each query's slots.

    Where there are no boxes to say which queries need a panel, its products are tested while they are at hand.
    """
    needed = every = (1 << len(panels)) - 1
    lane, (words, starts) = tile % SQUAD, stored.panels
    if len(stored.boxes):
        for slot in range(0 if lane else len(panels)):
            leg.reached[slot] = _near_box(norm, stored.boxes[panels[slot]], leg, candidates, tile)
        needed &= bits(has_any(load(leg.reached, 0, LEG), (1 << members) - 1 << lane))
    while needed:
        slot, needed = first_lane(needed), needed & needed - 1
        compare_panel(packing, words, starts, panels[slot], candidates.short.words, tile, leg.products, slot)
        if not len(stored.boxes):
            terms, reached = terms_of(stored, panels[slot]), 0
            for member in range(TILE_QUERIES):
                reached |= (_not_out(terms, leg, candidates, slot, tile + member, member)[0] != 0) << member
            leg.reached[slot] = reached << lane
    for member in range(members):
        leg.slots[member] = every & bits(has_any(load(leg.reached, 0, LEG), 1 << lane + member))


@helper
def _not_out(terms: Any, leg: Leg, candidates: Candidates, slot: int, query: int, member: int) -> tuple[int, Any]:
    """As bits, the rows of a slot that its short codes cannot rule out. And their keys."""
    (steps, errors, floors), own = terms, candidates.terms[np.uint64(query)]
    products = load(leg.products, (slot * PRODUCTS_SHAPE[0] + member) * TILE_ROWS, TILE_ROWS)
    keys = multiply_add(convert(products, np.float32) * steps, own[FACTOR], floors)
    return bits(multiply_add(errors, own[RADIUS], keys) <= own[LIMIT]), keys


@helper
def _near_box(norm: Norm, box: Rows, leg: Leg, candidates: Candidates, first: int) -> int:
    """As bits, the queries from `first` on for which a box is not out."""
    totals = zero = splat(np.float32(0), SQUAD)
    limits = add_gap(norm, zero, load(candidates.radii, first, SQUAD) + box[WORST, 0]) * (1 + MARGIN)
    for axis in range(BOX_AXES):
        places = load(leg.places, axis * leg.places.shape[1] + first, SQUAD)
        totals = add_gap(norm, totals, np.minimum(np.maximum(places, box[LOWEST, axis]), box[HIGHEST, axis]) - places)
        if axis == _LEADING_AXES - 1 and not bits(totals <= limits):
            return 0
    return bits(totals <= limits)


@helper
def _test(
    stored: Stored, panels: Ints, leg: Leg, candidates: Candidates, query: int, member: int, opening: bool, k: int
) -> float:
    """Keep a query's rows that are not out. Gives the key up to which to take them: at first, that of about k rows."""
    slots, rows, kept, passing = leg.slots[member], leg.rows[member], 0, 0
    while slots:
        slot, slots = first_lane(slots), slots & slots - 1
        near, keys = _not_out(terms_of(stored, panels[slot]), leg, candidates, slot, query, member)
        near &= -1 if opening else rows[slot]
        store(leg.keys, slot * TILE_ROWS, keys)
        rows[slot], kept, passing = near, kept | (near != 0) << slot, passing + count_bits(near)
    leg.slots[member] = kept
    if not opening or passing <= 2 * k + 2:
        return np.inf
    candidates.tallies[query, DUE] = 0
    return _kth_key(leg, kept, k)


@helper
def _kth_key(leg: Leg, slots: int, k: int) -> float:
    """Near the k-th least, going by the least of each of about 2k sets of keys."""
    lines, each = 0, count_bits(slots) // (1 + 2 * k // TILE_ROWS)
    while slots:
        keys, taken = splat(np.float32(np.inf), TILE_ROWS), 0
        while slots and (taken < each or not taken):
            keys = np.minimum(keys, load(leg.keys, first_lane(slots) * TILE_ROWS, TILE_ROWS))
            slots, taken = slots & slots - 1, taken + 1
        store(leg.least_keys, lines * TILE_ROWS, keys)
        lines += 1
    return kth_bound(leg.least_keys, 0, lines * TILE_ROWS, k)


@helper
def _take(
    panels: Ints, leg: Leg, candidates: Candidates, query: int, member: int, cutoff: float, pairs: np.uint64
) -> np.uint64:
    """Move a query's rows up to `cutoff` to the pairs, while its list has room for them. Counts the pairs so far."""
    most = np.int64(pairs) + candidates.positions.shape[1] - candidates.tallies[query, COUNT] - TILE_ROWS
    slots, rows = leg.slots[member], leg.rows[member]
    while slots and np.int64(pairs) <= most:
        slot, slots = first_lane(slots), slots & slots - 1
        taken = rows[slot] & bits(load(leg.keys, slot * TILE_ROWS, TILE_ROWS) <= cutoff)
        rows[slot] ^= taken
        leg.slots[member] ^= (rows[slot] == 0) << slot
        while True:  # one is written even if there is none, which saves a branch that cannot be foreseen
            row = first_lane(taken | 1 << TILE_ROWS - 1)
            candidates.pairs[pairs, QUERY], candidates.pairs[pairs, POSITION] = query, panels[slot] * TILE_ROWS + row
            candidates.pairs[pairs, PRODUCT] = leg.products[slot, member, row]
            pairs, taken = pairs + np.uint64(taken != 0), taken & taken - 1
            if not taken:
                break
    return pairs
