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
# With a `Reach`, a query's own cluster gives the radius by which it chooses among the others.
_STAGES_WITH_A_REACH = (0, 0)
# Bits in a word of a set of queries.
_WORD = 64


class Reach(NamedTuple):
    """Past its own cluster, a query skips a cluster whose bound is over this share of its radius."""

    usual: float
    far_radius: float
    far: float
    """The share for a query whose radius is over `far_radius`."""


EXACT = Reach(np.inf, np.inf, np.inf)


class Route(NamedTuple):
    """Which clusters a block of queries visits. Sets of queries are held as bits."""

    found: Distances
    """With no bounds if there are no clusters."""
    stages: Rows
    reach: Reach
    run: int
    """How many panels a run has."""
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


def route_of(found: Distances, queries: int, reach: Reach, run: int, part: int, parts: int) -> Route:
    first_stages = _CLUSTER_STAGES if reach is EXACT else _STAGES_WITH_A_REACH
    stages = np.array(first_stages + _LAST_STAGES if len(found.bounds) else _LAST_STAGES, np.float32)
    visitors = np.zeros((found.bounds.shape[1], -(-queries // _WORD)), np.int64)
    return Route(found, stages, reach, run, part, parts, visitors, np.zeros(queries + TILE_QUERIES, np.uint32))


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
    """Fill `nearest`, but give up past `budget` rows measured.

    A stage that only reranks goes through the same loops, as one run of no panels that every query visits. Helpers
    are inlined, so a second call of `rerank` would compile all of it again.
    """
    for query in range(len(queries)):
        open_list(norm, scale, candidates, nearest, query)
    for stage in range(len(route.stages)):
        only_reranks = stage > 0 and route.stages[stage] == route.stages[stage - 1]
        by_cluster = len(route.found.bounds) > 0 and not only_reranks
        if by_cluster:
            for query in range(len(queries)):
                _choose_clusters(stored, route, candidates, query, stage)
        for cluster in range(len(stored.starts) - 1 if by_cluster else 1):
            count = _list_visitors(stored, route, candidates, cluster) if by_cluster else _list_all(route, len(queries))
            if not count:
                continue
            start = stored.starts[cluster]
            stop = start + 1 if only_reranks else stored.starts[cluster + 1]
            for first in range(start, stop, route.run):
                if not (only_reranks or _is_this_threads(route, cluster, first - start)):
                    continue
                length = 0 if only_reranks else _at_most(route.run, stop - first)
                for tile in range(0, count, TILE_QUERIES):
                    members = route.members[tile:]
                    size = _at_most(TILE_QUERIES, count - tile)
                    unfinished = _compare(packing, stored, first, length, tiles, candidates, members, size)
                    unfinished |= only_reranks
                    is_first_round = True
                    while unfinished:
                        pairs, unfinished = _take_pairs(
                            stored, first, tiles, candidates, members, size, is_first_round, nearest.k
                        )
                        add_candidates(packing, norm, stored, candidates, pairs)
                        _rerank_due(
                            norm, rows, queries, scale, stored, candidates, nearest, members, size, only_reranks
                        )
                        if candidates.work[MEASURED] > budget:
                            return
                        is_first_round = False
    for query in range(len(queries)):
        finish(nearest, query, query)


@helper
def _at_most(limit: int, count: int) -> int:
    return limit if limit < count else count


@helper
def _is_this_threads(route: Route, cluster: int, panel: int) -> bool:
    """Whether this thread takes the run that starts at a cluster's `panel`. Threads take the runs in turn."""
    return (cluster + panel // route.run) % route.parts == route.part


@helper
def _take_pairs(
    stored: Stored,
    first: int,
    tiles: Tiles,
    candidates: Candidates,
    members: Ints,
    size: int,
    is_first_round: bool,
    k: int,
) -> tuple[int, bool]:
    """Move a tile's rows that still pass to `candidates.pairs`. Returns their count, and whether any had to wait."""
    pairs, any_waiting = np.uint64(0), False
    for member in range(size):
        if tiles.slots[member]:
            query = int(np.int64(members[member]))
            cutoff = _test(stored, first, tiles, candidates, query, member, is_first_round, k)
            pairs = _take(first, tiles, candidates, query, member, cutoff, pairs)
            any_waiting |= tiles.slots[member] != 0
    return int(np.int64(pairs)), any_waiting


@helper
def _rerank_due(
    norm: Norm,
    rows: Rows,
    queries: Floats,
    scale: float,
    stored: Stored,
    candidates: Candidates,
    nearest: TopK,
    members: Ints,
    size: int,
    wholly: bool,
) -> None:
    """Rerank those of a tile's queries whose lists have grown long enough, or empty every one's list `wholly`."""
    for member in range(size):
        query = int(np.int64(members[member]))
        if wholly or candidates.tallies[query, COUNT] >= candidates.tallies[query, DUE]:
            rerank(norm, rows, queries, scale, stored, candidates, nearest, query, wholly)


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
    radius = _short_radius(candidates, query)
    if route.stages[stage] < np.inf:
        high = route.stages[stage] * unit
    else:
        share = route.reach.usual if radius <= route.reach.far_radius else route.reach.far
        high = share * radius if share < np.inf else np.inf
    for at in range(0, len(bounds), TILE_ROWS):
        some = load(bounds, at, TILE_ROWS)
        in_stage = bits(some <= high) & ~bits(some <= low)
        chosen = in_stage & bits(some <= load(stored.errors, at, TILE_ROWS) + radius)
        while chosen:
            route.visitors[at + first_lane(chosen), query // _WORD] |= 1 << (query % _WORD)
            chosen &= chosen - 1


@helper
def _list_all(route: Route, count: int) -> int:
    """List every query in `route.members`. Returns their count."""
    for query in range(count):
        route.members[query] = query
    return count


@helper
def _list_visitors(stored: Stored, route: Route, candidates: Candidates, cluster: int) -> int:
    """Move a cluster's visitors that still need it to `route.members`. Returns their count."""
    count = 0
    for word in range(route.visitors.shape[1]):
        waiting = route.visitors[cluster, word]
        route.visitors[cluster, word] = 0
        while waiting:
            query = word * _WORD + first_lane(waiting)
            waiting &= waiting - 1
            route.members[count] = query  # the next one overwrites it unless it is counted, which saves a branch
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
    words, starts = stored.panels
    any_passed = 0
    for slot in range(length):
        compare_panel(packing, words, starts, first + slot, candidates.short.words, members, tiles.products, slot)
        terms = terms_of(stored, first + slot)
        passed = 0
        for member in range(TILE_QUERIES):
            rows, _ = _passing(terms, tiles, candidates, slot, members[member], member)
            passed |= (rows != 0) << member
        tiles.passed[slot] = passed
        any_passed |= passed
    slots_in_run = (1 << length) - 1
    for member in range(size):
        tiles.slots[member] = slots_in_run & bits(has_any(load(tiles.passed, 0, RUN), 1 << member))
    candidates.work[COMPARED] += length * TILE_ROWS * size
    return any_passed != 0


@helper
def _passing(terms: Any, tiles: Tiles, candidates: Candidates, slot: int, query: int, member: int) -> tuple[int, Any]:
    """As bits, the rows of a slot that its short codes cannot rule out. And their keys."""
    steps, errors, floors = terms
    own = candidates.terms[np.uint64(query)]
    products = load(tiles.products, (slot * PRODUCTS_SHAPE[0] + member) * TILE_ROWS, TILE_ROWS)
    keys = multiply_add(convert(products, np.float32) * steps, own[FACTOR], floors)
    return bits(multiply_add(errors, own[RADIUS], keys) <= own[LIMIT]), keys


@helper
def _test(
    stored: Stored,
    first: int,
    tiles: Tiles,
    candidates: Candidates,
    query: int,
    member: int,
    is_first_round: bool,
    k: int,
) -> float:
    """Keep those of a query's rows that pass its current radius. Returns the key up to which to take them.

    If many pass in the first round, only about the likeliest k are taken, and they are reranked at once.
    """
    slots, rows = tiles.slots[member], tiles.rows[member]
    kept, passing = 0, 0
    while slots:
        slot = first_lane(slots)
        slots &= slots - 1
        near, keys = _passing(terms_of(stored, first + slot), tiles, candidates, slot, query, member)
        if not is_first_round:
            near &= rows[slot]  # the others have been taken or ruled out
        store(tiles.keys, slot * TILE_ROWS, keys)
        rows[slot] = near
        kept |= (near != 0) << slot
        passing += count_bits(near)
    tiles.slots[member] = kept
    if not is_first_round or passing <= 2 * k + 2:
        return np.inf
    candidates.tallies[query, DUE] = 0
    return _kth_key(tiles, kept, k)


@helper
def _kth_key(tiles: Tiles, slots: int, k: int) -> float:
    """About the k-th least key. The keys are dealt into some 2k sets, and only the least of each set is ranked."""
    slots_per_line = count_bits(slots) // (1 + 2 * k // TILE_ROWS)
    lines = 0
    while slots:
        keys = splat(np.float32(np.inf), TILE_ROWS)
        taken = 0
        while slots and (taken < slots_per_line or not taken):
            keys = np.minimum(keys, load(tiles.keys, first_lane(slots) * TILE_ROWS, TILE_ROWS))
            slots &= slots - 1
            taken += 1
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
        slot = first_lane(slots)
        slots &= slots - 1
        taken = rows[slot] & bits(load(tiles.keys, slot * TILE_ROWS, TILE_ROWS) <= cutoff)
        rows[slot] ^= taken
        tiles.slots[member] ^= (rows[slot] == 0) << slot
        while True:  # one is written even if there is none, which saves a branch that cannot be foreseen
            row = first_lane(taken | (1 << (TILE_ROWS - 1)))
            candidates.pairs[pairs, QUERY] = query
            candidates.pairs[pairs, POSITION] = (first + slot) * TILE_ROWS + row
            candidates.pairs[pairs, PRODUCT] = tiles.products[slot, member, row]
            pairs += np.uint64(taken != 0)
            taken &= taken - 1
            if not taken:
                break
    return pairs
