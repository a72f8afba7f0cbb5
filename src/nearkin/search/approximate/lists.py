"""The inverted lists: the rows' codes in panels, cluster after cluster.

A code holds the row's residual from its cluster's center, in four bits a column. Each row
is also spilled into a second cluster, as in SOAR (Sun et al., 2023). A query misses a row's own cluster when it lies
along the row's residual, so the second is one that is near, and whose residual points another way.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import add_up, aligned, convert, load, multiply_add, splat, store
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.clusters import Centers, k_means, move_to_means, smallest, totals_to_centers
from nearkin.search.algorithms.scan.encoder import Encoder
from nearkin.search.algorithms.scan.quantize import (
    ERROR,
    SQUARE,
    STEP,
    Codes,
    Scaling,
    decoded,
    empty_codes,
    room_to_quantize,
    write_codes,
)
from nearkin.search.algorithms.scan.stored import in_panels_by_cluster
from nearkin.search.algorithms.scan.tile import (
    CHUNK,
    NIBBLE_BITS,
    PRODUCTS_SHAPE,
    TILE_QUERIES,
    TILE_ROWS,
    Packing,
    nibbles_per_cell,
)
from nearkin.search.metrics import Norm

NIBBLE_OFFSET = 1 << NIBBLE_BITS - 1
"""A residual's whole numbers are stored plus this."""
STEPS, FLOORS = range(2)

# There are this many clusters for each root of the rows. More would leave a query fewer rows to compare, and more
# centers. Building takes time in proportion.
_CLUSTERS_PER_ROOT = 4
# But no fewer rows than this to a cluster, since its last panel is half empty on average. And no more clusters than
# this, for which spilling needs a table of 256 MB.
_SMALLEST_CLUSTER, _MOST_CLUSTERS = 64, 8192
_PAIRS_PER_TASK, _CELLS_PER_TASK = 1 << 23, 1 << 21


class Lists(NamedTuple):
    panels: Ints
    """Shaped (panel, word, row)."""
    terms: Rows
    """Shaped (panel, 2, row): each code's step, and the part of its estimate that no query changes. That floor is
    infinite where there is no row."""
    row_ids: Ints
    """By position, which counts through the panels."""
    starts: Ints
    """Each cluster's first panel, and then the number of panels."""
    sizes: Ints
    """Each cluster's rows."""


def cluster_count(size: int) -> int:
    return max(2, min(int(_CLUSTERS_PER_ROOT * size**0.5), size // _SMALLEST_CLUSTER, _MOST_CLUSTERS))


def partition(encoder: Encoder, rows: Rows, row_ids: Ints) -> tuple[Centers, Ints]:
    """The centers, and each row's clusters, shaped (2, row)."""
    packing, norm, count = encoder.packing, encoder.norm, len(row_ids)
    codes, width = encoder(rows, row_ids).full, encoder.short_width(rows.shape[1])
    means = k_means(packing, norm, codes, count, width, cluster_count(count))
    centers = Centers.at(packing, norm, means)
    clusters = _two_clusters_each(packing, norm, centers, codes)[:, :count]
    move_to_means(packing, codes, np.arange(count), clusters[0], means)
    return Centers.at(packing, norm, means), clusters


def _two_clusters_each(packing: Packing, norm: Norm, centers: Centers, codes: Codes) -> Ints:
    between = center_table(packing, norm, centers, centers.codes)
    clusters, picks = np.empty((2, len(codes.cells)), np.uint32), np.arange(len(codes.cells), dtype=np.uint32)

    def assign(span: slice) -> None:
        room = aligned((1, *PRODUCTS_SHAPE), np.int32), aligned((TILE_QUERIES, len(centers.steps)), np.float32)
        _assign_twice(packing, norm, centers, between, codes, picks[span], clusters, *room)

    run_all(assign, even_spans(len(picks), 1 + _PAIRS_PER_TASK // len(centers.steps), TILE_QUERIES))
    return clusters


def center_table(packing: Packing, norm: Norm, centers: Centers, codes: Codes) -> Rows:
    """The total from each code to each center."""
    table, picks = aligned((len(codes.cells), len(centers.steps)), np.float32), np.arange(len(codes.cells))
    _fill_table(packing, norm, centers, codes, picks.astype(np.uint32), aligned((1, *PRODUCTS_SHAPE), np.int32), table)
    return table


@kernel
def _fill_table(
    packing: Packing, norm: Norm, centers: Centers, codes: Codes, picks: Ints, products: Ints, table: Rows
) -> None:
    for first in range(0, len(picks), TILE_QUERIES):
        totals_to_centers(packing, norm, centers, codes, picks[first:], False, products, table[first:])


@kernel
def _assign_twice(
    packing: Packing,
    norm: Norm,
    centers: Centers,
    between: Rows,
    codes: Codes,
    picks: Ints,
    clusters: Ints,
    products: Ints,
    totals: Rows,
) -> None:
    """The second cluster has the least squared residual, counting twice the part that lies along the first."""
    for first in range(0, len(picks), TILE_QUERIES):
        totals_to_centers(packing, norm, centers, codes, picks[first:], False, products, totals)
        for member in range(TILE_QUERIES):
            losses = totals[member]
            home, square = smallest(losses)
            share = np.float32(0.25) / square if square > 0 else np.float32(0)
            for at in range(0, len(losses), TILE_ROWS):
                others = load(losses, at, TILE_ROWS)
                # Twice the product of the two residuals, by the law of cosines. Past the last center, it is NaN.
                along = others - load(between[home], at, TILE_ROWS) + square
                store(losses, at, np.minimum(multiply_add(along * along, share, others), np.inf))
            losses[home] = np.inf
            clusters[0, picks[first + member]], clusters[1, picks[first + member]] = home, smallest(losses)[0]


def lists_of(encoder: Encoder, centers: Centers, rows: Rows, row_ids: Ints, clusters: Ints) -> Lists:
    packing, norm, width = encoder.packing, encoder.norm, encoder.short_width(rows.shape[1])
    order, starts = in_panels_by_cluster(clusters.ravel(), len(centers.steps))
    coding = type(packing)(NIBBLE_OFFSET - 1.0, NIBBLE_OFFSET)
    sample, parts = empty_codes(coding, 1, width), nibbles_per_cell(packing)
    words = -(-width * sample.cells.itemsize // (sample.words.itemsize * parts))
    lists = Lists(
        panels=aligned((starts[-1], words, TILE_ROWS), sample.words.dtype),
        terms=aligned((starts[-1], 2, TILE_ROWS), np.float32),
        row_ids=row_ids[order % len(row_ids)],
        starts=starts,
        sizes=np.bincount(clusters.ravel(), minlength=len(centers.steps)),
    )
    origins = decoded(packing, centers.codes)

    def encode(span: slice) -> None:
        moved = encoder.scaling._replace(center=encoder.scaling.center.copy())
        room = moved, empty_codes(coding, TILE_ROWS, width), room_to_quantize(moved)
        _encode(coding, norm, encoder.scaling.center, origins, rows, parts, lists, span.start, span.stop, *room)

    clusters_per_task = 1 + _CELLS_PER_TASK * len(origins) // (len(order) * width)
    run_all(encode, even_spans(len(origins), clusters_per_task))
    return lists


@kernel
def _encode(
    coding: Packing,
    norm: Norm,
    center: Floats,
    origins: Floats,
    rows: Rows,
    parts: int,
    lists: Lists,
    first: int,
    last: int,
    moved: Scaling,
    codes: Codes,
    room: Rows,
) -> None:
    """Fill in some clusters' panels and terms. `origins` are the scaled points from which their rows are coded."""
    for cluster in range(first, last):
        for column in range(len(center)):
            moved.center[column] = center[column] + origins[cluster, column] / moved.scale
        left = lists.sizes[cluster]
        for panel in range(lists.starts[cluster], lists.starts[cluster + 1]):
            write_codes(coding, norm, moved, rows, lists.row_ids[panel * TILE_ROWS :], codes, room)
            for row in range(len(codes.cells)):
                for word in range(lists.panels.shape[1]):
                    lists.panels[panel, word, row] = _packed(codes.words, row, word, parts)
                lists.terms[panel, STEPS, row] = codes.stats[row, STEP]
                floor = _floor(coding, codes, row, origins[cluster])
                lists.terms[panel, FLOORS, row] = floor if row < left else np.inf
            left -= TILE_ROWS


@helper
def _packed(words: Ints, row: int, word: int, parts: int) -> int:
    packed = 0
    for part in range(parts):
        packed |= words[np.uint64(row), np.uint64(word * parts + part)] << part * NIBBLE_BITS
    return packed


@helper
def _floor(coding: Packing, codes: Codes, row: int, origin: Floats) -> float:
    """With c the center and r the code, |q - c - r|**2 = |q - c|**2 - 2 q.r + (|r|**2 + 2 c.r).

    On average that exceeds the real total by the square of the code's error, which is therefore taken off.
    """
    stats = codes.stats[row]
    products = splat(0.0, CHUNK)
    for column in range(0, len(origin), CHUNK):
        residual = convert(load(codes.cells[row], column, CHUNK), np.float64) - coding.offset
        products = multiply_add(residual, load(origin, column, CHUNK), products)
    return stats[SQUARE] + 2 * stats[STEP] * add_up(products) - stats[ERROR] * stats[ERROR]
