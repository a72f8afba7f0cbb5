"""What the scan keeps of the training rows: their codes in panels, cluster after cluster."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, load
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.clusters import Centers, Separations, assign, cluster_count, k_means
from nearkin.search.algorithms.scan.encoder import Encoder
from nearkin.search.algorithms.scan.panels import Panels, panels_of
from nearkin.search.algorithms.scan.quantize import ERROR, MARGIN, SQUARE, STEP, padded
from nearkin.search.algorithms.scan.tile import TILE_ROWS
from nearkin.search.metrics import Norm

_STEPS, _ERRORS, _FLOORS = range(3)
_PANELS_PER_TASK = 1 << 10


class Stored(NamedTuple):
    """A row's position counts through the panels. Without clusters, all the rows are in one."""

    panels: Panels
    terms: Rows
    """For the float32 test, shaped (panel, 3, row): step, error, and square - error**2, or infinity for no row."""
    row_ids: Ints
    stats: Floats
    """Of the full codes."""
    cells: Ints
    """The full codes, if the panels hold short ones. Otherwise empty."""
    starts: Ints
    """Each cluster's first panel, and then the number of panels."""
    errors: Rows
    """For each cluster, the largest error of a short code."""


def store_rows(
    encoder: Encoder, rows: Rows, row_ids: Ints, clustered: bool
) -> tuple[Stored, Centers | None, Separations | None]:
    """Encode rows[row_ids], and lay them out. The centers and their separations are None unless `clustered`."""
    full, short = encoder(rows, row_ids)
    count = len(row_ids)
    width = encoder.short_width(rows.shape[1])
    centers, separations = None, None
    if clustered:
        means = k_means(encoder.packing, encoder.norm, short, count, width, cluster_count(count))
        centers = Centers.at(encoder.packing, encoder.norm, means)
        homes, separations = assign(encoder.packing, encoder.norm, centers, short, count)
        order, starts = in_panels_by_cluster(homes, len(centers.steps))
    else:
        order, starts = _in_shuffled_panels(count)
    filled = order < count
    order = order.clip(max=count - 1)

    panels = panels_of(encoder.packing, short, order, width)
    terms, errors = _terms_and_errors(encoder.norm, short.stats, order, filled, starts)
    cells = full.cells.take(order if encoder.shortening else order[:0], axis=0)
    stored = Stored(panels, terms, row_ids[order], full.stats.take(order, axis=0), cells, starts, errors)
    return stored, centers, separations


def _in_shuffled_panels(count: int) -> tuple[Ints, Ints]:
    """As `in_panels_by_cluster`, for one cluster. In sorted data each panel could be nearer than the last."""
    shuffled = np.random.default_rng(0).permutation(padded(count, TILE_ROWS) // TILE_ROWS)
    order = (shuffled[:, None] * TILE_ROWS + np.arange(TILE_ROWS)).ravel().astype(np.uint32)
    return order, np.array([0, len(shuffled)])


def _terms_and_errors(norm: Norm, stats: Floats, order: Ints, filled: Flags, starts: Ints) -> tuple[Rows, Rows]:
    """`Stored.terms` and `Stored.errors`, from the stats of the short codes."""
    terms = aligned((starts[-1], 3, TILE_ROWS), np.float32)
    panel_errors = np.empty(len(terms), np.float32)

    def describe(span: slice) -> None:
        _describe(norm, stats, order, filled, terms, panel_errors, span.start, span.stop)

    run_all(describe, even_spans(len(terms), _PANELS_PER_TASK))
    errors = np.zeros(padded(len(starts) - 1, TILE_ROWS), np.float32)
    used = np.flatnonzero(np.diff(starts))
    errors[used] = np.maximum.reduceat(panel_errors, starts[used])
    return terms, errors


def in_panels_by_cluster(homes: Ints, clusters: int) -> tuple[Ints, Ints]:
    """Positions in `homes`, with len(homes) to fill each cluster's last panel; and each cluster's first panel."""
    count, sizes = len(homes), np.bincount(homes, minlength=clusters)
    starts = np.append(0, np.cumsum(-(-sizes // TILE_ROWS)))
    order = np.full(starts[-1] * TILE_ROWS, count, np.uint32)
    positions = np.arange(count) + np.repeat(starts[:-1] * TILE_ROWS - np.cumsum(sizes) + sizes, sizes)
    order[positions] = np.argsort(homes.astype(np.min_scalar_type(clusters)), kind="stable")
    return order, starts


@helper
def terms_of(stored: Stored, panel: int) -> tuple[Any, Any, Any]:
    at = panel * 3 * TILE_ROWS
    steps, errors = load(stored.terms, at, TILE_ROWS), load(stored.terms, at + _ERRORS * TILE_ROWS, TILE_ROWS)
    return steps, errors, load(stored.terms, at + _FLOORS * TILE_ROWS, TILE_ROWS)


@kernel
def _describe(
    norm: Norm, stats: Floats, order: Ints, filled: Flags, terms: Rows, largest: Rows, first: int, last: int
) -> None:
    """Fill in some panels' terms, and in `largest` their largest error."""
    for panel in range(first, last):
        worst = 0.0
        for row in range(TILE_ROWS):
            position = panel * TILE_ROWS + row
            code = order[position]
            step, error, square = stats[code, STEP], stats[code, ERROR], stats[code, SQUARE]
            floor = square * (1 - MARGIN) - (error * error if norm.power == 2 else error) * (1 + MARGIN)
            terms[panel, _STEPS, row], terms[panel, _ERRORS, row] = step, error
            terms[panel, _FLOORS, row] = floor if filled[position] else np.inf
            worst = error if filled[position] and error > worst else worst
        largest[panel] = worst * (1 + MARGIN)
