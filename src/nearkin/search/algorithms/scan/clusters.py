"""Partition the rows by k-means, and bound a query's distance to every row of a cluster (an exact IVF index).

Everything here is measured between short codes, and the centers are codes too. Each row x is assigned to its nearest
center c. So for any other center a, such as the one nearest to the query q, x lies on c's side of the plane halfway
between them, and

    |q - x| >= (|q - c|**2 - |q - a|**2) / (2 |c - a|)     under Euclidean distance,
    |q - x| >= (|q - c| - |q - a|) / 2                     under Manhattan, by the triangle inequality twice.

Rounding. Manhattan distances between codes are whole numbers below 2**24, which float32 holds exactly. A
squared Euclidean one is |u|**2 + |v|**2 - 2 u.v, which loses at most 6 roundings of 2**-24 of |u|**2 + |v|**2. That
holds for the assignment too, so x may be on the wrong side of the plane by that much. MARGIN is 32 such roundings. The
numerator is lowered by it for all four distances, from q and x to c and a, and the denominator is raised by it.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, convert, first_lane, least, load, multiply_add, splat, store
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.panels import Panels, panels_of
from nearkin.search.algorithms.scan.quantize import (
    MARGIN,
    SQUARE,
    STEP,
    Codes,
    empty_codes,
    no_scaling,
    padded,
    quantize,
)
from nearkin.search.algorithms.scan.tile import PRODUCTS_SHAPE, TILE_QUERIES, TILE_ROWS, Packing, compare_panel
from nearkin.search.kernels.halving import order_by_halving
from nearkin.search.metrics import Norm

MOST_COLUMNS = 1 << 15
"""With more, a Manhattan distance between codes could pass 2**24."""

# There are this many clusters for each root of the rows: more would prune more rows, and cost each query more bounds.
_CLUSTERS_PER_ROOT = 1.5
# But no fewer rows than this to a cluster, since its last panel is half empty on average.
_SMALLEST_CLUSTER = 128
# k-means runs on so many rows for each cluster, for so many rounds. More of either would prune a little more.
_SAMPLE_PER_CLUSTER, _ROUNDS = 32, 3
# Pairs of a row and a center in one task.
_PAIRS_PER_TASK = 1 << 23


class Centers(NamedTuple):
    """Their number is rounded up to whole panels, with squares of infinity."""

    codes: Codes
    panels: Panels
    steps: Rows
    squares: Rows
    """Under Manhattan distance the steps are 1 and the squares 0."""

    @classmethod
    def at(cls, packing: Packing, norm: Norm, means: Rows) -> Self:
        count, width = means.shape
        codes = empty_codes(packing, count, width)
        quantize(packing, norm, no_scaling(width), means, np.arange(count, dtype=np.uint32), codes)
        order = np.arange(padded(count, TILE_ROWS), dtype=np.uint32).clip(max=count - 1)
        steps, squares = (codes.stats[order, stat].astype(np.float32) for stat in (STEP, SQUARE))
        squares[count:] = np.inf
        return cls(codes, panels_of(packing, codes, order, width), steps, squares)


class Distances(NamedTuple):
    """What `locate` finds out about each of some codes."""

    homes: Ints
    """The nearest center."""
    to_home: Rows
    bounds: Rows
    """Shaped (code, center), if wanted: at most the distance to any code of that cluster."""


def cluster_count(size: int) -> int:
    return max(1, min(int(_CLUSTERS_PER_ROOT * size**0.5), size // _SMALLEST_CLUSTER))


def k_means(packing: Packing, norm: Norm, codes: Codes, size: int, width: int) -> Centers:
    """Centers for the first `size` codes, with near ones next to each other. They depend on nothing but the codes."""
    count = cluster_count(size)
    picks = np.random.default_rng(0).choice(size, min(size, count * _SAMPLE_PER_CLUSTER), replace=False)
    means = np.zeros((count, width), np.float32)
    _add_to_means(packing, codes, picks[:count], np.arange(count, dtype=np.uint32), np.ones(count, np.intp), means)
    for _ in range(_ROUNDS):
        homes = locate(packing, norm, Centers.at(packing, norm, means), codes, picks).homes
        means[(sizes := np.bincount(homes, minlength=count)) > 0] = 0
        _add_to_means(packing, codes, picks, homes, sizes, means)
    order_by_halving(means, order := np.arange(count, dtype=np.uint32), 2)
    return Centers.at(packing, norm, means[order])


@kernel
def _add_to_means(packing: Packing, codes: Codes, picks: Ints, homes: Ints, sizes: Ints, means: Rows) -> None:
    for at in range(len(picks)):
        cells, mean = codes.cells[picks[at]], means[homes[at]]
        share = np.float32(codes.stats[picks[at], STEP] / sizes[homes[at]])
        for column in range(len(mean)):
            mean[column] += (np.float32(cells[column]) - np.float32(packing.offset)) * share


def locate(
    packing: Packing, norm: Norm, centers: Centers, codes: Codes, picks: Ints, largest: Rows | None = None
) -> Distances:
    """For codes[picks]. Bounds are found too if `largest` gives each cluster's largest square of a code."""
    count, width = len(picks), len(centers.steps)
    picks = np.resize(picks, padded(count, TILE_QUERIES)).astype(np.uint32)
    bounds = aligned((0 if largest is None else len(picks), width), np.float32)
    found = Distances(np.empty(len(picks), np.uint32), np.empty(len(picks), np.float32), bounds)

    def work(span: slice) -> None:
        room = aligned((1, *PRODUCTS_SHAPE), np.int32), aligned((TILE_QUERIES, width), np.float32)
        squares = centers.squares if largest is None else largest
        _locate(packing, norm, centers, squares, codes, picks, span.start, span.stop, found, *room)

    run_all(work, even_spans(len(picks), 1 + _PAIRS_PER_TASK // (width + 256), TILE_QUERIES))
    return Distances(found.homes[:count], found.to_home[:count], bounds[:count])


@kernel
def _locate(
    packing: Packing,
    norm: Norm,
    centers: Centers,
    largest: Rows,
    codes: Codes,
    picks: Ints,
    start: int,
    stop: int,
    found: Distances,
    products: Ints,
    totals: Rows,
) -> None:
    """`totals` is room for a tile's distances to every center, which under Euclidean distance are squared."""
    width = len(centers.steps)
    for first in range(start, stop, TILE_QUERIES):
        # First the tile's codes meet every center. Then, for the bounds, their homes do.
        for are_homes in range(2 if len(found.bounds) else 1):
            words, stats = (centers.codes.words, centers.codes.stats) if are_homes else (codes.words, codes.stats)
            members = found.homes[first:] if are_homes else picks[first:]
            for panel in range(width // TILE_ROWS):
                compare_panel(packing, centers.panels.words, centers.panels.starts, panel, words, members, products, 0)
                for member in range(TILE_QUERIES):
                    at, own = panel * TILE_ROWS, stats[members[member]]
                    between = _totals(norm, centers, at, own, load(products, member * TILE_ROWS, TILE_ROWS))
                    if are_homes:
                        gaps = load(totals, member * width + at, TILE_ROWS) - found.to_home[first + member]
                        squares = codes.stats[picks[first + member], SQUARE] + own[SQUARE]
                        bounds = _lower_bounds(norm, gaps, between, load(largest, at, TILE_ROWS), squares)
                        store(found.bounds, (first + member) * width + at, bounds)
                    else:
                        store(totals, member * width + at, between)
            for member in range(0 if are_homes else TILE_QUERIES):
                found.homes[first + member], found.to_home[first + member] = _smallest(totals[member])
        for code in range(first, first + TILE_QUERIES if norm.power == 2 else first):
            found.to_home[code] = np.sqrt(abs(found.to_home[code]))


@helper
def _totals(norm: Norm, centers: Centers, at: int, own: Floats, products: Any) -> Any:
    factor = -2 * own[STEP] if norm.power == 2 else 1.0
    scaled = convert(products, np.float32) * load(centers.steps, at, TILE_ROWS)
    return multiply_add(scaled, factor, load(centers.squares, at, TILE_ROWS) + own[SQUARE])


@helper
def _lower_bounds(norm: Norm, gaps: Any, between: Any, largest: Any, squares: float) -> Any:
    """`gaps` are the totals to each center less that to the home, and `between` those from the home to each."""
    if norm.power == 1:
        return gaps * 0.5
    rounding = (largest * 2.0 + squares) * (2 * MARGIN) + 2.0**-120
    return (gaps - rounding) / np.sqrt(between + rounding) * (0.5 - MARGIN)


@helper
def _smallest(values: Rows) -> tuple[int, float]:
    """The first smallest value's position, and that value."""
    lows = splat(np.float32(np.inf), TILE_ROWS)
    for at in range(0, len(values), TILE_ROWS):
        lows = np.minimum(lows, load(values, at, TILE_ROWS))
    low = least(lows)
    for at in range(0, len(values), TILE_ROWS):
        equal = bits(load(values, at, TILE_ROWS) <= low)
        if equal:
            return at + first_lane(equal), low
    return 0, low
