"""Which scan to build: on which packing, with boxes or without, and on codes of what length."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.process import serial_blas
from nearkin.search.algorithms.scan.candidates import MEASURED, REFINED
from nearkin.search.algorithms.scan.encoder import BOX_AXES, Encoder
from nearkin.search.algorithms.scan.projection import Projection, mixed, principal_axes
from nearkin.search.algorithms.scan.quantize import Scaling, scaling_of
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.algorithms.scan.tile import NARROWNESS, Gaps, Packing, column_cost
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.kernels.collector import collecting, collector
from nearkin.search.metrics import Norm, SearchBound
from nearkin.search.points.base import Points

_TRIAL_QUERIES = 8
# Lengths of a short code. It must be at most this share of the full one.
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
# Sampled rows that stand in for queries, and the neighbor whose distance shows how fast rows thin out.
_PROBES, _FARTHER = 16, 8
# The codes' errors widen a query's bound by about this factor.
_ERRORS = 1.08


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
    def scaling(self) -> Scaling:
        return scaling_of(self.packing, self.points.rows)

    def cost_estimates(self, job: SearchJob) -> list[CostEstimate]:
        plain = [self._estimate(Design(None), job.k, None)]
        if self.finer and self.size * self.width < _SMALL_CELLS:
            # The wider that rows with no structure are, the more of them are about equally far.
            measured = min(job.k, 10) * self.width / 1.4 / self.packing.largest
            coarse = self._estimate(Design(None, measured=measured), job.k, None)
            [fine] = self._finer(Design(None), job.k, None)
            if fine.per_query < coarse.per_query and self._lacks_structure():
                plain = [coarse, fine]
        if self.size < _SURVEYED or self.width < _FEWEST_BOXED:
            return plain
        hoped = self._estimate(Design(0.3, *self.shorts[:1]), job.k, None)
        return [
            *plain,
            hoped._replace(building=hoped.building + _RISK * self._axes_cost(_SURVEYED), build=self._survey),
        ]

    def encoder(self, boxes: bool, short: int, axes: Rows | None = None) -> Encoder:
        packing, norm = self.packing, self.points.metric.norm
        if not boxes:
            return Encoder(packing, norm, self.scaling)
        with serial_blas():
            axes = self._axes(self._sample(_MOST_SAMPLED), short) if axes is None else axes
            if isinstance(packing, Gaps):
                return Encoder(packing, norm, self.scaling, axes.argmax(axis=1))
            shortening = Projection(packing, mixed(axes[: short - 1]), short) if short else None
            return Encoder(packing, norm, self.scaling, Projection(packing, axes, BOX_AXES), shortening)

    def _survey(self, job: SearchJob) -> list[CostEstimate]:
        sample = self._sample(_SURVEYED)
        if self.width > 2 * BOX_AXES and effective_rank(sample) > _FULL_RANK * self.width:
            return []
        with serial_blas():
            survey = PruningSample(self.points.metric.norm, sample, job.k / self.size)
            axes = self._axes(sample, max(self.shorts, default=0))
            coordinates = sample @ axes.T
            tiles = survey.tiles(coordinates)
            left = {short: 2 * self.size * survey.passing(coordinates[:, :short]) + 25 * job.k for short in self.shorts}
        # Only one is offered. A trial often finds more work than a survey does, and the others would then look better.
        queries = max(job.count, self.size // _ROWS_PER_QUERY)
        cost_estimates = [self._estimate(Design(tiles, *pair), job.k, axes) for pair in [(0, 0), *left.items()]]
        return [min(cost_estimates, key=lambda estimate: estimate.cost(queries / job.count, queries))]

    def _build(self, design: Design, axes: Rows | None, job: SearchJob) -> list[CostEstimate]:
        searching = self._estimate(design, job.k, axes).per_query * job.count
        if design.short and searching > 12 * self._axes_cost(_MOST_SAMPLED):
            axes = None  # better ones are worth finding
        scan = Scan(self.encoder(design.tiles is not None, design.short, axes), self.points.rows, self.points.row_ids)
        queries, k = job.sample(_TRIAL_QUERIES), min(job.k, self.size)
        work = scan.trial(queries, collector(len(queries), len(queries), SearchBound(k), k), self.size // 8 + 4 * k)
        # The trial's queries are far apart, so each meets the panels in a worse order than it will.
        design = design._replace(refined=0.6 * work[REFINED], measured=max(0, work[MEASURED] - k))
        built = self._estimate(design, k, None)._replace(building=0, searcher=scan, build=None)
        return [built, *self._finer(design._replace(measured=0), k, axes)] if design.measured > k else [built]

    def _lacks_structure(self) -> bool:
        return self.width > 4 * _GLANCED and effective_rank(self._sample(_GLANCED)) > _FULL_RANK * self.width

    def _finer(self, design: Design, k: int, axes: Rows | None) -> list[CostEstimate]:
        return [Planner(self.points, self.finer)._estimate(design, k, axes)] if self.finer else []

    def _estimate(self, design: Design, k: int, axes: Rows | None) -> CostEstimate:
        size, width, column = self.size, self.width, column_cost(self.packing)
        encoding = 30 + (0.3 + 100 * column / NARROWNESS) * width
        pair = 0.06 * NARROWNESS + (design.short or width) * column
        per_query = design.refined * (10 + 0.022 * width * NARROWNESS**0.7)
        per_query += (k + design.measured) * self.measuring
        if design.tiles is None:
            building, per_query = size * encoding + 4e5, per_query + size * pair + 700 + 0.5 * collecting(size, k)
        else:
            encoding += 60 + width * column * (2 * BOX_AXES + design.short) + design.short
            building = size * encoding + 8e5 + 60 * design.short**2
            per_query += size * (design.tiles * pair + 0.012 * NARROWNESS) + 300 + 0.4 * collecting(size, k)
        reading = 8 * size * pair * (design.tiles or 1)
        return CostEstimate(building, reading, per_query + 2 * encoding, build=partial(self._build, design, axes))

    def _sample(self, count: int) -> Rows:
        return scaled_sample(self.scaling, self.points.rows, self.points.row_ids, count)

    def _axes(self, sample: Rows, short: int) -> Rows:
        """Manhattan distance does not survive a rotation, so its axes are the columns that vary most."""
        if not isinstance(self.packing, Gaps):
            return principal_axes(sample, short or 2 * BOX_AXES)
        return (np.argsort(-np.abs(sample).sum(axis=0))[:BOX_AXES, None] == np.arange(self.width)).astype(np.float32)

    def _axes_cost(self, count: int) -> float:
        axes = max(self.shorts, default=BOX_AXES)
        return 2e5 + count * self.width * (2 + axes / 8) + 150 * axes**2


def scaled_sample(scaling: Scaling, rows: Rows, row_ids: Ints, count: int) -> Rows:
    """Some of the rows about their mean, with far cells pulled in so that no outlier takes an axis."""
    picks = row_ids[np.random.default_rng(0).choice(len(row_ids), min(count, len(row_ids)), replace=False)]
    with np.errstate(over="ignore"):
        sample = ((rows.take(picks, axis=0) - scaling.center[: rows.shape[1]]) * scaling.scale).astype(np.float32)
    limit = 4 * np.median(np.abs(sample[:_PROBES]).max(axis=1).clip(max=2.0**10)) or 1
    sample.clip(-limit, limit, out=sample)
    return np.subtract(sample, sample.mean(axis=0), out=sample)


def effective_rank(sample: Rows) -> float:
    """About how many directions centered rows spread in: two of them have a squared cosine of one over that."""
    squares, products = np.einsum("rc,rc->r", sample, sample), np.einsum("rc,rc->r", sample[1:], sample[:-1])
    return float((squares[1:] * squares[:-1]).sum() / ((products * products).sum() or np.inf))


class PruningSample:
    def __init__(self, norm: Norm, sample: Rows, share: float) -> None:
        """A query wants the nearest `share` of the rows."""
        self.norm, self.squares = norm, np.einsum("rc,rc->r", sample, sample)
        near = np.sort(self._distances(sample), axis=1)[:, :_FARTHER] + 1e-30
        # The mean distance to the nearest row is about that at which 0.6 rows are expected.
        thinning = np.log(near[:, -1].sum() / near[:, 0].sum()) / np.log(_FARTHER / 0.6)
        self.bounds = near[:, :1] * (share * len(sample) / 0.6) ** thinning * _ERRORS

    def passing(self, coordinates: Rows) -> float:
        """The share of the rows that these few coordinates of the sample cannot rule out."""
        return float(np.mean(self._distances(coordinates) <= self.bounds))

    def tiles(self, coordinates: Rows) -> float:
        """The share of the tiles that boxes would leave. Both formulas were fitted to counts of real searches."""
        # A box is narrow on the first few axes only. But clusters stay apart on all, by more than a box is wide.
        distances = self._distances(coordinates[:, : BOX_AXES - 1])
        same_cluster = float(np.mean(distances <= self.bounds + 1.5 * distances.min(axis=1, keepdims=True)))
        return float(min(1, 1.25 * self.passing(coordinates[:, :3]) ** 0.5 + 0.01, 1.5 * same_cluster**0.5))

    def _distances(self, table: Rows) -> Rows:
        probes, others = table[:_PROBES], table[_PROBES:]
        if self.norm.power == 1:
            return np.array([np.abs(others - probe).sum(axis=1) for probe in probes])
        rest = np.sqrt(np.abs(self.squares - np.einsum("rc,rc->r", table, table)))
        products = probes @ others.T + rest[:_PROBES, None] * rest[_PROBES:]
        return np.sqrt(np.abs(self.squares[:_PROBES, None] + self.squares[_PROBES:] - 2 * products))
