"""The scan's kernel: rule rows out by their codes, and measure only those that are left.

By the triangle inequality, the real distance is within the two codes' errors of the distance between the codes, or
further by what was clipped. So k rows with a small upper bound prove that the k-th neighbor is near, before any row is
measured, and a row is ruled out once

    code distance > radius + error,    where radius = a bound on the k-th distance + the query's error.

Any lower bound on the code distance may stand in for it, so the test is made up to three times, each slower and
sharper: on a whole cluster, on the short codes, and in `candidates` on the full ones.

A tile of queries meets a whole run of panels before any row becomes a candidate. Where many rows pass, the likeliest
go first, and the radius that they prove rules out most of the others.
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
    COMPARED,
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
from nearkin.search.algorithms.scan.clusters import Distances
from nearkin.search.algorithms.scan.quantize import ERROR, MARGIN
from nearkin.search.algorithms.scan.stored import Stored, terms_of
from nearkin.search.algorithms.scan.tile import PRODUCTS_SHAPE, TILE_QUERIES, TILE_ROWS, Packing, compare_panel
from nearkin.search.kernels.collector import TopK, finish, kth_bound
from nearkin.search.metrics import Norm

RUN = 32
"""The most panels in a run."""

# A query takes the clusters in stages, by their lower bounds as multiples of its distance to its own cluster's center.
# Near ones come first, so that its radius is small by the time that far ones are tested. A stage that repeats the last
# limit has no clusters. In it, every query reranks its candidates, which takes the codes' errors out of its radius.
_CLUSTER_STAGES, _LAST_STAGES = (0, 0.3, 0.3), (np.inf, np.inf)
_WORD = 64


class Route(NamedTuple):
    """Which clusters a block of queries visits. Sets of queries are held as bits."""

    found: Distances
    """With no bounds if there are no clusters."""
    stages: Rows
    run: int
    part: int
    parts: int
    """Of threads that share the rows, each takes one run in so many."""
    visitors: Ints
    """Room for each cluster's queries in this stage, shaped (cluster, word). It starts and ends empty."""
    members: Ints
    """Room to list those of one cluster."""


class Tiles(NamedTuple):
    """Room for a tile of queries to meet a run of panels, which take a slot each. Sets are held as bits."""

    passed: Ints
    """For each slot, the tile's queries for which some row of it passed."""
    products: Ints
    """Shaped (slot, query, row)."""
    slots: Ints
    """For each of the tile's queries, the slots that it has yet to consider."""
    rows: Ints
    """And the rows in each of those, shaped (query, slot)."""
    keys: Rows
    """For one query, shaped (slot, row). The least are the likeliest."""
    least_keys: Rows


def empty_tiles() -> Tiles:
    return Tiles(
        passed=np.zeros(RUN, np.int32),
        products=aligned((RUN, *PRODUCTS_SHAPE), np.int32),
        slots=np.empty(TILE_QUERIES, np.int64),
        rows=np.empty((TILE_QUERIES, RUN), np.int64),
        keys=aligned((RUN, TILE_ROWS), np.float32),
        least_keys=np.empty((1, RUN * TILE_ROWS), np.float32),
    )


def route_of(found: Distances, queries: int, run: int, part: int, parts: int) -> Route:
    stages = np.array(_CLUSTER_STAGES + _LAST_STAGES if len(found.bounds) else _LAST_STAGES, np.float32)
    visitors = np.zeros((found.bounds.shape[1], -(-queries // _WORD)), np.int64)
    return Route(found, stages, run, part, parts, visitors, np.zeros(queries + TILE_QUERIES, np.uint32))


@kernel
def scan(
    packing: Packing,
    norm: Norm,
    rows: Rows,
    queries: Floats,
    scale: float,
    stored: Stored,
    route: Route,
    tiles: Tiles,
    candidates: Candidates,
    nearest: TopK,
    budget: int,
) -> None:
    """Fill `nearest`, but give up past `budget` rows measured."""
    for query in range(len(queries)):
        open_list(norm, scale, candidates, nearest, query)
    for stage in range(len(route.stages)):
        reranks = stage > 0 and route.stages[stage] == route.stages[stage - 1]
        takes_all = reranks or not len(route.found.bounds)
        for query in range(0 if takes_all else len(queries)):
            _choose_clusters(stored, route, candidates, query, stage)
        for cluster in range(1 if takes_all else len(stored.starts) - 1):
            count = _list_visitors(stored, route, candidates, cluster, len(queries) if takes_all else 0)
            start, stop = stored.starts[cluster], stored.starts[cluster + 1]
            for first in range(start, start + 1 if reranks else stop if count else start, route.run):
                length = 0 if reranks else route.run if first + route.run < stop else stop - first
                is_mine = reranks or (cluster + (first - start) // route.run) % route.parts == route.part
                for tile in range(0, count * is_mine, TILE_QUERIES):
                    members, size = route.members[tile:], TILE_QUERIES if tile + TILE_QUERIES < count else count - tile
                    opening = unfinished = (
                        _compare(packing, stored, first, length, tiles, candidates, members, size) or reranks
                    )
                    while unfinished:
                        pairs, unfinished = np.uint64(0), False
                        for member in range(size):
                            if tiles.slots[member]:
                                query = int(np.int64(members[member]))
                                cutoff = _test(stored, first, tiles, candidates, query, member, opening, nearest.k)
                                pairs = _take(first, tiles, candidates, query, member, cutoff, pairs)
                                unfinished |= tiles.slots[member] != 0
                        add_candidates(packing, norm, stored, candidates, int(np.int64(pairs)))
                        for member in range(size):
                            query = int(np.int64(members[member]))
                            if reranks or candidates.tallies[query, COUNT] >= candidates.tallies[query, DUE]:
                                rerank(norm, rows, queries, scale, stored, candidates, nearest, query, reranks)
                        if candidates.work[MEASURED] > budget:
                            return
                        opening = False
    for query in range(len(queries)):
        finish(nearest, query, query)


@helper
def _short_radius(candidates: Candidates, query: int) -> float:
    """A cluster is ruled out if its bound, less its largest error, is over this."""
    extra = candidates.short.stats[query, ERROR] - candidates.full.stats[query, ERROR]
    return (candidates.radii[query] + extra) * (1 + MARGIN)


@helper
def _choose_clusters(stored: Stored, route: Route, candidates: Candidates, query: int, stage: int) -> None:
    """Add a query to the visitors of this stage's clusters."""
    bounds, unit = route.found.bounds[query], route.found.to_home[query]
    low = route.stages[stage - 1] * unit if stage else -np.inf
    high = route.stages[stage] * unit if route.stages[stage] < np.inf else np.inf
    radius = _short_radius(candidates, query)
    for at in range(0, len(bounds), TILE_ROWS):
        some = load(bounds, at, TILE_ROWS)
        chosen = bits(some <= high) & ~bits(some <= low) & bits(some <= load(stored.errors, at, TILE_ROWS) + radius)
        while chosen:
            route.visitors[at + first_lane(chosen), query // _WORD] |= 1 << query % _WORD
            chosen &= chosen - 1


@helper
def _list_visitors(stored: Stored, route: Route, candidates: Candidates, cluster: int, everyone: int) -> int:
    """List and count a cluster's visitors that still need it, or else the first `everyone` queries."""
    for query in range(everyone):
        route.members[query] = query
    count = everyone
    for word in range(0 if everyone else route.visitors.shape[1]):
        waiting, route.visitors[cluster, word] = route.visitors[cluster, word], 0
        while waiting:
            query, waiting = word * _WORD + first_lane(waiting), waiting & waiting - 1
            route.members[count] = query
            count += route.found.bounds[query, cluster] <= stored.errors[cluster] + _short_radius(candidates, query)
    return count


@helper
def _compare(
    packing: Packing,
    stored: Stored,
    first: int,
    length: int,
    tiles: Tiles,
    candidates: Candidates,
    members: Ints,
    size: int,
) -> bool:
    """Fill in a tile's products, and each query's slots. Says whether any row passed.

    A short tile is filled up with whichever queries follow its members in their list.
    """
    (words, starts), any_passed = stored.panels, 0
    for slot in range(length):
        compare_panel(packing, words, starts, first + slot, candidates.short.words, members, tiles.products, slot)
        terms, passed = terms_of(stored, first + slot), 0
        for member in range(TILE_QUERIES):
            passed |= (_passing(terms, tiles, candidates, slot, members[member], member)[0] != 0) << member
        tiles.passed[slot], any_passed = passed, any_passed | passed
    for member in range(size):
        tiles.slots[member] = (1 << length) - 1 & bits(has_any(load(tiles.passed, 0, RUN), 1 << member))
    candidates.work[COMPARED] += length * TILE_ROWS * size
    return any_passed != 0


@helper
def _passing(terms: Any, tiles: Tiles, candidates: Candidates, slot: int, query: int, member: int) -> tuple[int, Any]:
    """As bits, the rows of a slot that its short codes cannot rule out. And their keys."""
    (steps, errors, floors), own = terms, candidates.terms[np.uint64(query)]
    products = load(tiles.products, (slot * PRODUCTS_SHAPE[0] + member) * TILE_ROWS, TILE_ROWS)
    keys = multiply_add(convert(products, np.float32) * steps, own[FACTOR], floors)
    return bits(multiply_add(errors, own[RADIUS], keys) <= own[LIMIT]), keys


@helper
def _test(
    stored: Stored, first: int, tiles: Tiles, candidates: Candidates, query: int, member: int, opening: bool, k: int
) -> float:
    """Keep a query's rows that pass. Gives the key up to which to take them: at first, that of about k rows."""
    slots, rows, kept, passing = tiles.slots[member], tiles.rows[member], 0, 0
    while slots:
        slot, slots = first_lane(slots), slots & slots - 1
        near, keys = _passing(terms_of(stored, first + slot), tiles, candidates, slot, query, member)
        near &= -1 if opening else rows[slot]
        store(tiles.keys, slot * TILE_ROWS, keys)
        rows[slot], kept, passing = near, kept | (near != 0) << slot, passing + count_bits(near)
    tiles.slots[member] = kept
    if not opening or passing <= 2 * k + 2:
        return np.inf
    candidates.tallies[query, DUE] = 0
    return _kth_key(tiles, kept, k)


@helper
def _kth_key(tiles: Tiles, slots: int, k: int) -> float:
    """Near the k-th least, going by the least of each of about 2k sets of keys."""
    lines, each = 0, count_bits(slots) // (1 + 2 * k // TILE_ROWS)
    while slots:
        keys, taken = splat(np.float32(np.inf), TILE_ROWS), 0
        while slots and (taken < each or not taken):
            keys = np.minimum(keys, load(tiles.keys, first_lane(slots) * TILE_ROWS, TILE_ROWS))
            slots, taken = slots & slots - 1, taken + 1
        store(tiles.least_keys, lines * TILE_ROWS, keys)
        lines += 1
    return kth_bound(tiles.least_keys, 0, lines * TILE_ROWS, k)


@helper
def _take(
    first: int, tiles: Tiles, candidates: Candidates, query: int, member: int, cutoff: float, pairs: np.uint64
) -> np.uint64:
    """Move a query's rows up to `cutoff` to the pairs, while its list has room for them. Counts the pairs so far."""
    most = np.int64(pairs) + candidates.positions.shape[1] - candidates.tallies[query, COUNT] - TILE_ROWS
    slots, rows = tiles.slots[member], tiles.rows[member]
    while slots and np.int64(pairs) <= most:
        slot, slots = first_lane(slots), slots & slots - 1
        taken = rows[slot] & bits(load(tiles.keys, slot * TILE_ROWS, TILE_ROWS) <= cutoff)
        rows[slot] ^= taken
        tiles.slots[member] ^= (rows[slot] == 0) << slot
        while True:  # one is written even if there is none, which saves a branch that cannot be foreseen
            row = first_lane(taken | 1 << TILE_ROWS - 1)
            candidates.pairs[pairs, QUERY], candidates.pairs[pairs, POSITION] = query, (first + slot) * TILE_ROWS + row
            candidates.pairs[pairs, PRODUCT] = tiles.products[slot, member, row]
            pairs, taken = pairs + np.uint64(taken != 0), taken & taken - 1
            if not taken:
                break
    return pairs
