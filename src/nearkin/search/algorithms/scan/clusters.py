"""Partition the rows by k-means, and bound a query's distance to every row of a cluster (an exact IVF index).

Everything here is measured between short codes, and the centers are codes too. Let a be the center nearest to the query
q, and x a row in the cluster of center c. With T for the Manhattan or the squared Euclidean distance,

    q's gap = T(q, c) - T(q, a)     is how far q is on a's side of the plane halfway between the centers, and
    x's gap = T(x, a) - T(x, c)     how far x is on c's side.

The two add up to 2 (x - q).(c - a), which is at most 2 |q - x| |c - a|. Under Manhattan distance they add up to at most
2 |q - x|, by the triangle inequality twice. The least gap of any of c's rows toward each a is noted as the rows are
assigned, and stands in for x's. That leaves about half the rows that the plane alone would.

Rounding. Manhattan distances between codes are whole numbers below 2**23, so float32 adds them exactly. A squared
Euclidean one is |u|**2 + |v|**2 - 2 u.v, which loses at most 6 roundings of 2**-24 of |u|**2 + |v|**2. So the four lose
12 of the squares of q, x, a and c together, and the sums that follow lose fewer than that again. The gaps are lowered
by 2 * MARGIN, which is 64 such roundings, and |c - a| is raised likewise.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import (
    aligned,
    bits,
    convert,
    first_lane,
    lane_at,
    least,
    load,
    lower_atomically,
    multiply_add,
    splat,
    store,
)
from nearkin.runtime.process import serial_blas
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.panels import Panels, panels_of
from nearkin.search.algorithms.scan.quantize import (
    MARGIN,
    SQUARE,
    STEP,
    Codes,
    decoded,
    empty_codes,
    no_scaling,
    padded,
    quantize,
)
from nearkin.search.algorithms.scan.tile import (
    PRODUCTS_SHAPE,
    TILE_QUERIES,
    TILE_ROWS,
    Packing,
    compare_panel,
    compare_panel_with_one,
)
from nearkin.search.kernels.halving import order_by_halving
from nearkin.search.metrics import Norm

MOST_COLUMNS = 1 << 15
"""With more, a Manhattan distance between codes could pass 2**23."""

# Clusters, as a multiple of the square root of the rows: more would prune more rows, and cost each query more bounds.
_CLUSTERS_PER_ROOT = 1.5
# But no fewer rows than this to a cluster, since its last panel is half empty on average.
_SMALLEST_CLUSTER = 128
# k-means runs on so many rows for each cluster, for so many rounds. More of either would prune a little more.
_SAMPLE_PER_CLUSTER, _ROUNDS = 32, 3
# Pairs of a row and a center in one task.
_PAIRS_PER_TASK = 1 << 23
# It covers underflow, and keeps centers that coincide from being divided by zero.
_TINY = 2.0**-120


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


class Separations(NamedTuple):
    """Both are shaped (a, c). A query's bound for c is (its gap + offset) * scale."""

    offsets: Rows
    scales: Rows


class Distances(NamedTuple):
    """What `locate` finds out about each of some codes."""

    homes: Ints
    """The nearest center."""
    to_home: Rows
    bounds: Rows
    """Shaped (code, center), if wanted: at most the distance to any code of that cluster."""


_NO_TABLE = np.empty((0, 0), np.float32)
_NO_SEPARATIONS = Separations(_NO_TABLE, _NO_TABLE)


def cluster_count(size: int) -> int:
    return max(1, min(int(_CLUSTERS_PER_ROOT * size**0.5), size // _SMALLEST_CLUSTER))


def k_means(packing: Packing, norm: Norm, codes: Codes, size: int, width: int, count: int) -> Rows:
    """`count` means of the first `size` codes, with near ones next to each other. Only the codes decide them."""
    picks = np.random.default_rng(0).choice(size, min(size, count * _SAMPLE_PER_CLUSTER), replace=False)
    means = np.zeros((count, width), np.float32)
    move_to_means(packing, codes, picks[:count], np.arange(count, dtype=np.uint32), means)
    for _ in range(_ROUNDS):
        homes = locate(packing, norm, Centers.at(packing, norm, means), codes, picks).homes
        move_to_means(packing, codes, picks, homes, means)
    order = np.arange(count, dtype=np.uint32)
    order_by_halving(means, order, 2)
    return means[order]


def move_to_means(packing: Packing, codes: Codes, picks: Ints, homes: Ints, means: Rows) -> None:
    """Move each center to the mean of its rows among codes[picks], if it has any."""
    sizes = np.bincount(homes, minlength=len(means))
    means[sizes > 0] = 0
    _add_to_means(packing, codes, picks, homes, sizes, means)


@kernel
def _add_to_means(packing: Packing, codes: Codes, picks: Ints, homes: Ints, sizes: Ints, means: Rows) -> None:
    for at in range(len(picks)):
        cells, mean = codes.cells[picks[at]], means[homes[at]]
        share = np.float32(codes.stats[picks[at], STEP] / sizes[homes[at]])
        for column in range(len(mean)):
            mean[column] += (np.float32(cells[column]) - np.float32(packing.offset)) * share


def assign(packing: Packing, norm: Norm, centers: Centers, codes: Codes, size: int) -> tuple[Ints, Separations]:
    """The nearest center of each of the first `size` codes, and what bounds a query's distance to their clusters."""
    width = len(centers.steps)
    least_gaps = np.full((width, width), np.inf, np.float32)
    homes = _run(packing, norm, centers, codes, np.arange(size), least_gaps, _NO_SEPARATIONS).homes
    if norm.power == 1:
        return homes, Separations(least_gaps.T.copy(), np.full_like(least_gaps, 0.5))
    means = np.zeros((width, centers.codes.cells.shape[1]))
    means[: len(centers.codes.cells)] = decoded(packing, centers.codes)
    squares = np.einsum("rc,rc->r", means, means)
    largest_squares = np.zeros(width)  # of each cluster's rows
    np.maximum.at(largest_squares, homes, codes.stats[:size, SQUARE])
    rounding = 2 * MARGIN * (squares[:, None] + squares + largest_squares) + _TINY
    with serial_blas():
        apart = np.sqrt(squares[:, None] + squares - 2 * means @ means.T + rounding)
    offsets = np.ascontiguousarray(least_gaps.T - rounding, np.float32)
    scales = np.ascontiguousarray((0.5 - MARGIN) / apart, np.float32)
    return homes, Separations(offsets, scales)


def locate(
    packing: Packing, norm: Norm, centers: Centers, codes: Codes, picks: Ints, separations: Separations | None = None
) -> Distances:
    """The nearest center of each of codes[picks]. Given `separations`, also its bounds on every cluster."""
    return _run(packing, norm, centers, codes, picks, _NO_TABLE, separations or _NO_SEPARATIONS)


def _run(
    packing: Packing,
    norm: Norm,
    centers: Centers,
    codes: Codes,
    picks: Ints,
    least_gaps: Rows,
    separations: Separations,
) -> Distances:
    count, width = len(picks), len(centers.steps)
    picks = np.resize(picks, padded(count, TILE_QUERIES)).astype(np.uint32)
    bounds = aligned((len(picks) if len(separations.scales) else 0, width), np.float32)
    found = Distances(np.empty(len(picks), np.uint32), np.empty(len(picks), np.float32), bounds)

    def work(span: slice) -> None:
        room = aligned((1, *PRODUCTS_SHAPE), np.int32), aligned((TILE_QUERIES, width), np.float32)
        _locate(packing, norm, centers, codes, picks, span.start, span.stop, least_gaps, separations, found, *room)

    run_all(work, even_spans(len(picks), 1 + _PAIRS_PER_TASK // (width + 256), TILE_QUERIES))
    return Distances(found.homes[:count], found.to_home[:count], bounds[:count])


@kernel
def _locate(
    packing: Packing,
    norm: Norm,
    centers: Centers,
    codes: Codes,
    picks: Ints,
    start: int,
    stop: int,
    least_gaps: Rows,
    separations: Separations,
    found: Distances,
    products: Ints,
    totals: Rows,
) -> None:
    """`totals` is room for a tile's T to every center. Unless it is empty, `least_gaps`, shaped (c, a), is lowered."""
    width = len(centers.steps)
    for first in range(start, stop, TILE_QUERIES):
        totals_to_centers(packing, norm, centers, codes, picks[first:], False, products, totals)
        for code in range(first, first + TILE_QUERIES):
            home, total = smallest(totals[code - first])
            found.homes[code] = home
            found.to_home[code] = np.sqrt(abs(total)) if norm.power == 2 else total
            if len(found.bounds):
                rounding = 2 * MARGIN * codes.stats[picks[code], SQUARE]
                for at in range(0, width, TILE_ROWS):
                    place = home * width + at
                    gaps = load(totals[code - first], at, TILE_ROWS) - total
                    gaps = gaps - rounding + load(separations.offsets, place, TILE_ROWS)
                    store(found.bounds[code], at, gaps * load(separations.scales, place, TILE_ROWS))
            elif len(least_gaps):
                for at in range(0, width, TILE_ROWS):
                    gaps = load(totals[code - first], at, TILE_ROWS) - total
                    _lower_gaps(least_gaps, home * width + at, gaps)


@helper
def _lower_gaps(least_gaps: Rows, place: int, gaps: Any) -> None:
    """Keep the lesser in each of a panel's cells from `place`, which other threads may be lowering too."""
    lower = bits(gaps < load(least_gaps, place, TILE_ROWS))
    while lower:
        lane = first_lane(lower)
        lower_atomically(least_gaps, place + lane, lane_at(gaps, lane))
        lower &= lower - 1


@helper
def totals_to_centers(
    packing: Packing, norm: Norm, centers: Centers, codes: Codes, picks: Ints, alone: bool, products: Ints, totals: Rows
) -> None:
    """Write T from each of a tile of `picks` to every center. If `alone`, only the first pick is compared."""
    width = len(centers.steps)
    words, starts = centers.panels
    for panel in range(width // TILE_ROWS):
        if alone:
            compare_panel_with_one(packing, words, starts, panel, codes.words, picks, products, 0)
        else:
            compare_panel(packing, words, starts, panel, codes.words, picks, products, 0)
        for member in range(1 if alone else TILE_QUERIES):
            at, own = panel * TILE_ROWS, codes.stats[picks[member]]
            between = _totals(norm, centers, at, own, load(products, member * TILE_ROWS, TILE_ROWS))
            store(totals, member * width + at, between)


@helper
def _totals(norm: Norm, centers: Centers, at: int, own: Floats, products: Any) -> Any:
    factor = -2 * own[STEP] if norm.power == 2 else 1.0
    scaled = convert(products, np.float32) * load(centers.steps, at, TILE_ROWS)
    return multiply_add(scaled, factor, load(centers.squares, at, TILE_ROWS) + own[SQUARE])


@helper
def smallest(values: Rows) -> tuple[int, float]:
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
