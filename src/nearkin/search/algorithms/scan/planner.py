"""Which scan to build: on which packing, with boxes or without, and on sketches of what length."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Rows
from nearkin.runtime.native import serial_blas
from nearkin.search.algorithms.scan.finder import Scan
from nearkin.search.algorithms.scan.projection import Projection, mixed, principal_axes
from nearkin.search.algorithms.scan.quantize import Frame, frame_of
from nearkin.search.algorithms.scan.sketcher import BOX_AXES, Sketcher
from nearkin.search.algorithms.scan.survey import Survey, effective_rank, zoomed_sample
from nearkin.search.algorithms.scan.tile import NARROWNESS, Gaps, Packing, column_cost
from nearkin.search.algorithms.scan.waiting import MEASURED, REFINED
from nearkin.search.job import Job, Offer
from nearkin.search.kernels.collector import collecting, collector
from nearkin.search.metrics import Reach
from nearkin.search.points.base import Points

_TRIAL_QUERIES = 8
# Lengths of a short sketch. It must be at most this share of the full one.
_SHORT_WIDTHS, _SHORTER = (32, 64, 128, 192), 0.34
# Rows in a first glance, in the survey, and in the sample for the axes of a job large enough to pay for better ones.
_GLANCED, _SURVEYED, _MOST_SAMPLED = 48, 384, 2048
# With fewer columns, a tree prunes as well as boxes do, in less memory.
_FEWEST_BOXED = 13
# Wide rows that spread in more than this share of their directions are not surveyed further.
_FULL_RANK = 0.45
# On a table this small, a second build would cost more than a coarse packing can save.
_SMALL_CELLS = 1 << 22
# A survey is serial, and may find nothing. So it must hope to gain this many times its cost.
_RISK = 5
# Where queries come a few at a time, the design suits one query for so many rows.
_ROWS_PER_QUERY = 16


class Design(NamedTuple):
    """A scan, and the work that a query is expected to take on it."""

    tiles: float | None
    """The share of the tiles that boxes leave, if there are boxes."""
    short: int = 0
    refined: float = 0
    measured: float = 0


class Planner:
    def __init__(self, points: Points, packings: tuple[Packing, ...]) -> None:
        self.points, self.packing, self.finer = points, packings[0], packings[1:]
        self.size, self.width = len(points.row_ids), points.rows.shape[1]
        # Nanoseconds for one row, which is mostly the time to fetch it.
        self.measuring = 30 + self.width * points.rows.itemsize * (0.12 if points.rows.nbytes > 1 << 24 else 0.05)
        manhattan = isinstance(self.packing, Gaps)
        self.shorts = [short for short in _SHORT_WIDTHS if short <= _SHORTER * self.width and not manhattan]

    @cached_property
    def frame(self) -> Frame:
        return frame_of(self.packing, self.points.rows)

    def offers(self, job: Job) -> list[Offer]:
        plain = [self._offer(Design(None), job.k, None)]
        if self.finer and self.size * self.width < _SMALL_CELLS:
            # The wider that rows with no structure are, the more of them are about equally far.
            measured = min(job.k, 10) * self.width / 1.4 / self.packing.largest
            coarse = self._offer(Design(None, measured=measured), job.k, None)
            [fine] = self._finer(Design(None), job.k, None)
            if fine.per_query < coarse.per_query and self._lacks_structure():
                plain = [coarse, fine]
        if self.size < _SURVEYED or self.width < _FEWEST_BOXED:
            return plain
        hoped = self._offer(Design(0.3, *self.shorts[:1]), job.k, None)
        return [
            *plain,
            hoped._replace(building=hoped.building + _RISK * self._axes_cost(_SURVEYED), build=self._survey),
        ]

    def sketcher(self, boxes: bool, short: int, axes: Rows | None = None) -> Sketcher:
        packing, norm = self.packing, self.points.metric.norm
        if not boxes:
            return Sketcher(packing, norm, self.frame)
        with serial_blas():
            axes = self._axes(self._sample(_MOST_SAMPLED), short) if axes is None else axes
            if isinstance(packing, Gaps):
                return Sketcher(packing, norm, self.frame, axes.argmax(axis=1))
            shortening = Projection(packing, mixed(axes[: short - 1]), short) if short else None
            return Sketcher(packing, norm, self.frame, Projection(packing, axes, BOX_AXES), shortening)

    def _survey(self, job: Job) -> list[Offer]:
        sample = self._sample(_SURVEYED)
        if self.width > 2 * BOX_AXES and effective_rank(sample) > _FULL_RANK * self.width:
            return []
        with serial_blas():
            survey = Survey(self.points.metric.norm, sample, job.k / self.size)
            axes = self._axes(sample, max(self.shorts, default=0))
            coordinates = sample @ axes.T
            tiles = survey.tiles(coordinates)
            left = {short: 2 * self.size * survey.passing(coordinates[:, :short]) + 25 * job.k for short in self.shorts}
        # Only one is offered. A trial often finds more work than a survey does, and the others would then look better.
        queries = max(job.count, self.size // _ROWS_PER_QUERY)
        offers = [self._offer(Design(tiles, *pair), job.k, axes) for pair in [(0, 0), *left.items()]]
        return [min(offers, key=lambda offer: offer.cost(queries / job.count, queries))]

    def _build(self, design: Design, axes: Rows | None, job: Job) -> list[Offer]:
        searching = self._offer(design, job.k, axes).per_query * job.count
        if design.short and searching > 12 * self._axes_cost(_MOST_SAMPLED):
            axes = None  # better ones are worth finding
        scan = Scan(self.sketcher(design.tiles is not None, design.short, axes), self.points.rows, self.points.row_ids)
        queries, k = job.sample(_TRIAL_QUERIES), min(job.k, self.size)
        work = scan.trial(queries, collector(len(queries), len(queries), Reach(k), k), self.size // 8 + 4 * k)
        # The trial's queries are far apart, so each meets the strips in a worse order than it will.
        design = design._replace(refined=0.6 * work[REFINED], measured=max(0, work[MEASURED] - k))
        built = self._offer(design, k, None)._replace(building=0, finder=scan, build=None)
        return [built, *self._finer(design._replace(measured=0), k, axes)] if design.measured > k else [built]

    def _lacks_structure(self) -> bool:
        return self.width > 4 * _GLANCED and effective_rank(self._sample(_GLANCED)) > _FULL_RANK * self.width

    def _finer(self, design: Design, k: int, axes: Rows | None) -> list[Offer]:
        return [Planner(self.points, self.finer)._offer(design, k, axes)] if self.finer else []

    def _offer(self, design: Design, k: int, axes: Rows | None) -> Offer:
        size, width, column = self.size, self.width, column_cost(self.packing)
        sketching = 30 + (0.3 + 100 * column / NARROWNESS) * width
        pair = 0.06 * NARROWNESS + (design.short or width) * column
        per_query = design.refined * (10 + 0.022 * width * NARROWNESS**0.7)
        per_query += (k + design.measured) * self.measuring
        if design.tiles is None:
            building, per_query = size * sketching + 4e5, per_query + size * pair + 700 + 0.5 * collecting(size, k)
        else:
            sketching += 60 + width * column * (2 * BOX_AXES + design.short) + design.short
            building = size * sketching + 8e5 + 60 * design.short**2
            per_query += size * (design.tiles * pair + 0.012 * NARROWNESS) + 300 + 0.4 * collecting(size, k)
        reading = 8 * size * pair * (design.tiles or 1)
        return Offer(building, reading, per_query + 2 * sketching, build=partial(self._build, design, axes))

    def _sample(self, count: int) -> Rows:
        return zoomed_sample(self.frame, self.points.rows, self.points.row_ids, count)

    def _axes(self, sample: Rows, short: int) -> Rows:
        """Manhattan distance does not survive a rotation, so its axes are the columns that vary most."""
        if not isinstance(self.packing, Gaps):
            return principal_axes(sample, short or 2 * BOX_AXES)
        return (np.argsort(-np.abs(sample).sum(axis=0))[:BOX_AXES, None] == np.arange(self.width)).astype(np.float32)

    def _axes_cost(self, count: int) -> float:
        axes = max(self.shorts, default=BOX_AXES)
        return 2e5 + count * self.width * (2 + axes / 8) + 150 * axes**2
