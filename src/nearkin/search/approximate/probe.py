"""The inverted index's kernel, for Euclidean distance.

A query first visits its nearest clusters, which give it k rows, the last at some distance d. It then visits each
cluster for which

    (distance to its center - distance to the nearest center) * its rank ** 0.25 <= reach * d.

So a query whose neighbors are close stops soon, and one that is near nothing goes far. On embeddings this finds as
many neighbors as a fixed number of clusters does among 1.4 times the rows. The rank is what keeps the search from
running on where very many centers are about equally far.

A block of queries goes cluster by cluster, so that each panel is read once for all its visitors. A row becomes a
candidate if its code is within the k-th distance so far, give or take so many standard errors of rounding. Candidates
are measured from the likeliest on. Each query takes its clusters in the same order whatever others are in its block,
and so gets the same answer.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import (
    CACHE_LINE,
    aligned,
    bits,
    convert,
    count_bits,
    first_lane,
    least,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    where,
)
from nearkin.search.algorithms.scan.clusters import Centers, smallest, totals_to_centers
from nearkin.search.algorithms.scan.quantize import (
    ERROR,
    MARGIN,
    SQUARE,
    STEP,
    UNKNOWN,
    Codes,
    Scaling,
    empty_codes,
    room_to_quantize,
    write_codes,
)
from nearkin.search.algorithms.scan.tile import (
    NIBBLE_QUERIES,
    PRODUCTS_SHAPE,
    TILE_QUERIES,
    TILE_ROWS,
    Packing,
    compare_nibbles,
    compare_nibbles_with_one,
)
from nearkin.search.approximate.lists import FLOORS, NIBBLE_OFFSET, STEPS, Lists
from nearkin.search.kernels.collector import TopK, begin, finish, kth_bound
from nearkin.search.kernels.columns import BATCH, prefetch_row
from nearkin.search.kernels.panel import root, visit_rows
from nearkin.search.metrics import Norm

COMPARED, MEASURED = range(2)
_TO_CENTER, _FACTOR, _SHIFT, _RADIUS = range(4)
NEAREST, REACHED = range(2)
_WORD = 64
# Candidates beyond 2k at which a query measures its own. Sooner, it would measure more rows that nearer ones displace.
_ROOM = 128
# Halvings of the range in which a query's last cluster lies. They leave it within 1% of its place.
_BISECTIONS = 7


class Plan(NamedTuple):
    first_rows: int
    """A query's nearest clusters are as many as hold so many rows."""
    reach: float
    far: float
    far_reach: float
    """This is the reach of a query whose d, scaled as the codes are, is over `far`."""
    margin: float
    """How far a code's distance may be from the real one, in steps of that code."""


class Block(NamedTuple):
    """The state of a block of queries."""

    codes: Codes
    scaled: Rows
    """Room to make those."""
    to_centers: Rows
    """Totals, shaped (query, center)."""
    visited: Rows
    """For each query, the total to the NEAREST center, and that up to which it has REACHED."""
    terms: Rows
    """For each query: its total TO the CENTER at hand, a FACTOR and a SHIFT for its products, and its RADIUS."""
    visitors: Ints
    """For each cluster, the queries that are to visit it, as bits."""
    members: Ints
    """Room to list those of one cluster."""
    lowers: Rows
    """Each query's candidates' least likely distances, shaped (query, slot)."""
    row_ids: Ints
    counts: Ints
    products: Ints
    estimates: Rows
    batch: Ints
    """Room for a tile's products, for a panel's estimates, and for the rows about to be measured."""
    work: Ints
    """Counts of the rows COMPARED by their codes, and MEASURED exactly."""


def block_for(packing: Packing, queries: int, scaling: Scaling, clusters: int, k: int) -> Block:
    codes = empty_codes(packing, queries, len(scaling.center))
    count = len(codes.cells)
    slots = (2 * k + _ROOM) // TILE_ROWS * TILE_ROWS + 2 * TILE_ROWS
    return Block(
        codes,
        scaled=room_to_quantize(scaling),
        to_centers=aligned((count, clusters), np.float32),
        visited=np.empty((count, 2), np.float32),
        terms=np.empty((count, 4), np.float32),
        visitors=np.zeros((clusters, -(-count // _WORD)), np.int64),
        members=np.zeros(count + TILE_QUERIES, np.uint32),
        lowers=np.empty((count, slots), np.float32),
        row_ids=np.empty((count, slots), np.uint32),
        counts=np.zeros(count, np.int64),
        products=aligned((1, *PRODUCTS_SHAPE), np.int32),
        estimates=np.empty(TILE_ROWS, np.float32),
        batch=np.empty(BATCH, np.uint32),
        work=np.zeros(2, np.int64),
    )


@kernel
def probe(
    packing: Packing,
    norm: Norm,
    scaling: Scaling,
    rows: Rows,
    queries: Floats,
    centers: Centers,
    lists: Lists,
    plan: Plan,
    block: Block,
    nearest: TopK,
) -> None:
    """Fill `nearest`."""
    count, scale = len(queries), scaling.scale
    for query in range(count):
        block.members[query] = query
    write_codes(packing, norm, scaling, queries, block.members[:count], block.codes, block.scaled)
    for query in range(count):
        if query % TILE_QUERIES == 0:
            picks, table = block.members[query:], block.to_centers[query:]
            totals_to_centers(packing, norm, centers, block.codes, picks, query + 1 == count, block.products, table)
        begin(nearest, query)
        _open(packing, block, query)
        _choose_nearest(lists, plan, block, query)
    for is_last_stage in (False, True):
        for cluster in range(len(lists.sizes)):
            visitors = _list_visitors(block, cluster)
            for first in range(0, visitors, NIBBLE_QUERIES):
                members, size = block.members[first:], min(NIBBLE_QUERIES, visitors - first)
                _take_up(block, cluster, members, size)
                for panel in range(lists.starts[cluster], lists.starts[cluster + 1]):
                    full = _compare(packing, lists, plan, block, panel, members, size)
                    while full:
                        query = int(np.int64(members[first_lane(full)]))
                        _measure(norm, rows, queries, scale, plan, block, nearest, query)
                        full &= full - 1
            block.work[COMPARED] += visitors * (lists.starts[cluster + 1] - lists.starts[cluster]) * TILE_ROWS
        for query in range(count):
            _fetch_ahead(queries, block, min(query + 1, count - 1))
            _measure(norm, rows, queries, scale, plan, block, nearest, query)
            finish(nearest, query, query)
            if not is_last_stage:
                distance = root(norm, nearest.totals[nearest.k - 1, query]) * scale
                reach = plan.reach if distance <= plan.far else plan.far_reach
                _choose_within_reach(norm, lists, block, query, reach * distance if distance < UNKNOWN else UNKNOWN)


@helper
def _fourth_root(value: float) -> float:
    return np.sqrt(np.sqrt(value))


@helper
def _open(packing: Packing, block: Block, query: int) -> None:
    """Set a query's terms, and make its code signed, as a panel of nibbles needs."""
    terms = block.terms[query]
    cells, total = block.codes.cells[query], 0
    for column in range(len(cells)):
        signed = int(cells[column]) - packing.offset
        cells[column] = signed
        total += signed
    terms[_FACTOR] = -2 * block.codes.stats[query, STEP]
    terms[_SHIFT] = -terms[_FACTOR] * NIBBLE_OFFSET * total
    terms[_RADIUS] = UNKNOWN


@helper
def _choose_nearest(lists: Lists, plan: Plan, block: Block, query: int) -> None:
    totals, visited = block.to_centers[query], block.visited[query]
    visited[REACHED], held = -np.inf, 0
    while held < plan.first_rows:
        lows, reached = splat(np.float32(np.inf), TILE_ROWS), splat(visited[REACHED], TILE_ROWS)
        for at in range(0, len(totals), TILE_ROWS):
            some = load(totals, at, TILE_ROWS)
            lows = np.minimum(lows, where(reached < some, some, np.inf))
        if least(lows) == np.inf:
            return
        if visited[REACHED] == -np.inf:
            visited[NEAREST] = least(lows)
        held += _choose_up_to(lists, block, query, least(lows))


@helper
def _choose_within_reach(norm: Norm, lists: Lists, block: Block, query: int, allowed: float) -> None:
    """Find by bisection how much farther than the nearest center the last may be."""
    totals, nearest = block.to_centers[query], root(norm, block.visited[query, NEAREST])
    low, high = allowed / _fourth_root(len(totals)), allowed
    for _ in range(_BISECTIONS):
        middle, rank = np.sqrt(low * high), 0
        limit = (nearest + middle) ** 2
        for at in range(0, len(totals), TILE_ROWS):
            rank += count_bits(bits(load(totals, at, TILE_ROWS) <= limit))
        low, high = (middle, high) if middle * _fourth_root(rank) <= allowed else (low, middle)
    farthest = nearest + (low + high) / 2
    _choose_up_to(lists, block, query, farthest * farthest)


@helper
def _choose_up_to(lists: Lists, block: Block, query: int, limit: float) -> int:
    """Add a query to the visitors of the clusters that it has not reached, up to a total. Counts their rows."""
    totals, reached, held = block.to_centers[query], block.visited[query, REACHED], 0
    for at in range(0, len(totals), TILE_ROWS):
        some = load(totals, at, TILE_ROWS)
        chosen = bits(some <= limit) & ~bits(some <= reached)
        while chosen:
            cluster, chosen = at + first_lane(chosen), chosen & chosen - 1
            block.visitors[cluster, query // _WORD] |= 1 << query % _WORD
            held += lists.sizes[cluster]
    block.visited[query, REACHED] = max(reached, limit)
    return held


@helper
def _fetch_ahead(queries: Floats, block: Block, query: int) -> None:
    """A block's state is too large for the cache."""
    prefetch_row(queries, query)
    for slot in range(0, block.counts[query], CACHE_LINE // block.lowers.itemsize):
        prefetch(block.lowers[query], slot)
        prefetch(block.row_ids[query], slot)


@helper
def _list_visitors(block: Block, cluster: int) -> int:
    count = 0
    for word in range(block.visitors.shape[1]):
        waiting, block.visitors[cluster, word] = block.visitors[cluster, word], 0
        while waiting:
            query, waiting = word * _WORD + first_lane(waiting), waiting & waiting - 1
            block.members[count], count = query, count + 1
            prefetch(block.to_centers, query * block.to_centers.shape[1] + cluster)
    return count


@helper
def _take_up(block: Block, cluster: int, members: Ints, size: int) -> None:
    for member in range(size):
        block.terms[members[member], _TO_CENTER] = block.to_centers[members[member], cluster]


@helper
def _compare(packing: Packing, lists: Lists, plan: Plan, block: Block, panel: int, members: Ints, size: int) -> int:
    """Add a panel's rows to the candidates of a tile's queries. Gives as bits the members that have no room left."""
    prefetch(lists.row_ids, panel * TILE_ROWS)
    prefetch(lists.row_ids, panel * TILE_ROWS + TILE_ROWS - 1)
    if size == 1:
        compare_nibbles_with_one(packing, lists.panels, None, panel, block.codes.words, members, block.products, 0)
    else:
        compare_nibbles(packing, lists.panels, None, panel, block.codes.words, members, block.products, 0)
    steps = load(lists.terms, (2 * panel + STEPS) * TILE_ROWS, TILE_ROWS)
    floors = load(lists.terms, (2 * panel + FLOORS) * TILE_ROWS, TILE_ROWS)
    margins, full = steps * plan.margin, 0
    for member in range(size):
        query = members[member]
        terms, products = block.terms[query], convert(load(block.products, member * TILE_ROWS, TILE_ROWS), np.float32)
        scaled = multiply_add(products, terms[_FACTOR], terms[_SHIFT])
        estimates = multiply_add(scaled, steps, floors + terms[_TO_CENTER])
        limits = margins + terms[_RADIUS]
        passing = bits(estimates <= limits * limits)
        if passing:
            store(block.estimates, 0, np.sqrt(np.maximum(estimates, 0.0)) - margins)
            slot = np.uint64(block.counts[query])
            while passing:
                row, passing = np.uint64(first_lane(passing)), passing & passing - 1
                block.lowers[query, slot] = block.estimates[row]
                block.row_ids[query, slot] = lists.row_ids[np.uint64(panel * TILE_ROWS) + row]
                slot += np.uint64(1)
            block.counts[query] = slot
            full |= (np.int64(slot) > block.lowers.shape[1] - 2 * TILE_ROWS) << member
    return full


@helper
def _measure(
    norm: Norm,
    rows: Rows,
    queries: Floats,
    scale: float,
    plan: Plan,
    block: Block,
    nearest: TopK,
    query: int,
) -> None:
    """Measure a query's candidates, the likeliest first, until the others are beyond its radius."""
    count, terms = block.counts[query], block.terms[query]
    # `smallest` reads whole vectors, so the last is filled up with infinity.
    store(block.lowers[query], count, splat(np.float32(np.inf), TILE_ROWS))
    vectors = (count + TILE_ROWS - 1) // TILE_ROWS
    lowers = block.lowers[query, : vectors * TILE_ROWS]
    block.counts[query] = 0
    taken = wanted = 0
    while taken == wanted:
        # The first k give a radius, which may rule out the very next.
        missing = nearest.k - nearest.tallies[query, 0]
        taken, wanted = 0, missing if 0 < missing < BATCH else BATCH
        while taken < wanted:
            slot, lower = smallest(lowers)
            if not lower <= terms[_RADIUS]:
                break
            lowers[slot], row = np.inf, block.row_ids[query, slot]
            if not _is_among(row, nearest.candidate_rows[query], nearest.tallies[query, 0], block.batch, taken):
                block.batch[taken], taken = row, taken + 1
                prefetch_row(rows, row)
        visit_rows(norm, rows, block.batch, taken, queries, query, nearest)
        kth = kth_bound(nearest.candidates, query, nearest.tallies[query, 0], nearest.k)
        distance = root(norm, kth * nearest.slack + nearest.floor) * scale
        terms[_RADIUS] = min(terms[_RADIUS], _radius(plan, block.codes.stats[query], distance))
        block.work[MEASURED] += taken


@helper
def _is_among(row: int, kept: Ints, kept_count: int, batch: Ints, batch_count: int) -> bool:
    """A row may be met in two clusters."""
    found = False
    for at in range(kept_count):
        found |= kept[np.uint64(at)] == row
    for at in range(batch_count):
        found |= batch[np.uint64(at)] == row
    return found


@helper
def _radius(plan: Plan, stats: Floats, distance: float) -> float:
    """How far from the query's code a row at some distance from the query may be."""
    return np.sqrt(distance * distance + stats[ERROR] ** 2 + MARGIN * stats[SQUARE]) + plan.margin * stats[STEP]
