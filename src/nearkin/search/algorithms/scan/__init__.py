"""Screen rows on narrow integers, and measure the few that are left. For Euclidean and Manhattan distance.

`quantize` sketches a row, `projection` shortens the sketch, and `sketcher` does both. `strips` lays sketches out for
`tile`, the inner loop. `screen` is the search, with its proof, and `finder` builds and runs it. This module says which
of the screens are worth their cost.
"""

from functools import partial

import numpy as np

from nearkin.search.algorithms.scan.finder import Scan
from nearkin.search.algorithms.scan.projection import Projection, mixed, principal_axes, serial_blas, zoomed_sample
from nearkin.search.algorithms.scan.quantize import MOST_COLUMNS, frame_of
from nearkin.search.algorithms.scan.screen import MEASURED
from nearkin.search.algorithms.scan.sketcher import BOX_AXES, Sketcher
from nearkin.search.algorithms.scan.tile import GAPS, PRODUCTS, Gaps, Packing, column_cost
from nearkin.search.job import Job, Offer
from nearkin.search.kernels.collector import collecting, collector
from nearkin.search.metrics import L1, L2, Reach
from nearkin.search.points.base import Points

_TRIAL_QUERIES = 16


def make_sketcher(points: Points, packing: Packing, boxes: bool, short: int, count: int = 1000) -> Sketcher:
    frame, norm = frame_of(packing, points.rows), points.metric.norm
    if not boxes:
        return Sketcher(packing, norm, frame)
    sample = zoomed_sample(frame, points.rows, points.row_ids, count)
    if isinstance(packing, Gaps):
        return Sketcher(packing, norm, frame, np.argsort(-np.abs(sample).sum(axis=0))[:BOX_AXES])
    with serial_blas():
        axes = principal_axes(sample, short or 2 * BOX_AXES)
        shortening = Projection(packing, mixed(axes[: short - 1]), short) if short else None
        return Sketcher(packing, norm, frame, Projection(packing, axes, BOX_AXES), shortening)


def offers(points: Points, job: Job) -> list[Offer]:
    size, width = len(points.row_ids), points.rows.shape[1]
    if not isinstance(points.metric.norm, L1 | L2) or not 4 < width <= MOST_COLUMNS:
        return []
    measuring = 30 + 0.1 * width * points.rows.itemsize

    def scanning(packing: Packing, measured: float, k: int) -> float:
        return size * (0.05 + width * column_cost(packing)) + collecting(size, k) + measured * measuring

    def build(packing: Packing, job: Job) -> list[Offer]:
        scan, queries = Scan(make_sketcher(points, packing, False, 0), points.rows, points.row_ids), job.sample(16)
        k = min(job.k, size)
        work = scan.trial(queries, collector(len(queries), len(queries), Reach(k), k), len(queries) * (size // 4 + k))
        return [Offer(0, 0.04 * size * width, scanning(packing, work[MEASURED], k), scan)]

    return [
        Offer(size * (12 + 0.7 * width), 0.04 * size * width, scanning(each, job.k, job.k), build=partial(build, each))
        for each in (PRODUCTS if isinstance(points.metric.norm, L2) else (GAPS,))
    ]
