"""Which scan to build: on which packing, with clusters or without, and on short codes of what length."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Rows
from nearkin.runtime.process import serial_blas
from nearkin.search import costs
from nearkin.search.algorithms.scan.candidates import COMPARED, MEASURED, REFINED
from nearkin.search.algorithms.scan.clusters import MOST_COLUMNS, cluster_count
from nearkin.search.algorithms.scan.encoder import Encoder
from nearkin.search.algorithms.scan.projection import Projection, mixed, principal_axes
from nearkin.search.algorithms.scan.quantize import Scaling, scaling_of
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.algorithms.scan.tile import NARROWNESS, Gaps, Packing, column_cost, pair_cost
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.kernels.collector import collector
from nearkin.search.metrics import SearchBound
from nearkin.search.points.base import Points

# A trial takes one of a job's queries in so many, within these limits. Among few, one odd query can sway the choice.
_QUERIES_PER_TRIED, _FEWEST_TRIED, _MOST_TRIED = 128, 8, 128
# Lengths of a short code. It must be at most this share of the full one.
_SHORT_WIDTHS, _SHORTER = (32, 64, 128, 192), 0.34
# What else is kept for a row, padding included. With it, an index of bytes must stay under 2.5 times their size.
_BYTES_BESIDE_CODES = 200
# Rows sampled to see whether the data has any structure, to estimate what pruning would save, and for the best axes.
_FEW_SAMPLED, _SAMPLED, _MOST_SAMPLED = 48, 384, 2048
# With fewer columns, a tree prunes as well as clusters do, in less memory.
_FEWEST_CLUSTERED = 13
# Rows with over this many columns, that spread in over this share of their directions, get no clusters or short codes.
_WIDE, _FULL_RANK = 32, 0.45
# Up to this many cells, building a second scan on a finer packing would cost too much to leave to a trial.
_SMALL_CELLS = 1 << 22
# Run the single-threaded PCA probe only if the expected saving is this many times its cost.
_LEAST_RETURN = 5
# Where queries come a few at a time, the design suits one query for so many rows.
_ROWS_PER_QUERY = 16
# Sampled rows that stand in for queries, and the neighbor whose distance shows how fast rows thin out.
_SAMPLE_QUERIES, _FARTHER = 16, 8
# The codes' errors widen a query's radius by about this factor.
_ERRORS = 1.08
# A query visits about those clusters whose centers are within so many times its radius, going by trials on real sets.
_VISITED_RADII = 2.1
# The share of the rows that clusters are hoped to leave, before any sample is taken.
_HOPED_SHARE = 0.2
# Tiles are seldom full where there are clusters, so a compared row costs this many times as much.
_PARTLY_FULL = 1.4
# A sampled table's nearest row is, on average, at about the distance within which this many rows are expected.
_ROWS_WITHIN_NEAREST = 0.6


class Design(NamedTuple):
    """A scan, and the work that a query is expected to take on it."""

    share: float | None
    """The share of the rows that clusters leave, if there are clusters."""
    short: int = 0
    """The length of the short codes, or 0 for none."""
    refined: float = 0
    """How many rows have their full codes compared."""
    measured: float = 0
    """How many rows beyond k are measured exactly."""


class Planner:
    def __init__(self, points: Points, packings: tuple[Packing, ...]) -> None:
        self.points = points
        self.packing, self.finer = packings[0], packings[1:]
        self.size, self.width = len(points.row_ids), points.rows.shape[1]
        self.shorts = [short for short in _SHORT_WIDTHS if short <= _SHORTER * self.width]
        if isinstance(self.packing, Gaps):
            self.shorts = []  # a rotation to principal axes would change Manhattan distances
        if points.rows.itemsize == 1:
            self.finer = ()  # 16-bit codes would be twice the size of the rows
            self.shorts = [short for short in self.shorts if short + _BYTES_BESIDE_CODES <= self.width / 2]

    @property
    def can_cluster(self) -> bool:
        return self.size >= _SAMPLED and self.width <= MOST_COLUMNS

    @cached_property
    def scaling(self) -> Scaling:
        return scaling_of(self.packing, self.points.rows)

    @property
    def measuring_cost(self) -> float:
        """Of one row's exact distance."""
        return costs.measuring(self.size, self.width * self.points.rows.itemsize)

    def cost_estimates(self, job: SearchJob) -> list[CostEstimate]:
        """What could be built for a job. A design with clusters or short codes is first checked on a sample."""
        plain = self._plain_estimates(job.k)
        if not self.can_cluster or self.width < _FEWEST_CLUSTERED:
            return plain
        if self.shorts:
            hopes = [Design(_HOPED_SHARE, self.shorts[0]), Design(None, self.shorts[0])]
        else:
            hopes = [Design(_HOPED_SHARE)]
        hoped = self._cheapest(job, [self._estimate(design, job.k, None) for design in hopes])
        probing = _LEAST_RETURN * self._axes_cost(_SAMPLED)
        return [*plain, hoped._replace(building=hoped.building + probing, build=self._sample_pruning)]

    def _plain_estimates(self, k: int) -> list[CostEstimate]:
        """Without clusters or short codes. A small table that needs a finer packing is offered one at once."""
        if self.finer and self.size * self.width < _SMALL_CELLS:
            # The wider that rows with no structure are, the more of them are about equally far.
            measured = min(k, 10) * self.width / 1.4 / self.packing.largest
            coarse = self._estimate(Design(None, measured=measured), k, None)
            [fine] = self._finer(Design(None), k, None)
            finer_would_pay = fine.per_query < coarse.per_query and self.width > 4 * _FEW_SAMPLED
            if finer_would_pay and self._lacks_structure(_FEW_SAMPLED):
                return [coarse, fine]
        return [self._estimate(Design(None), k, None)]

    def every_design(self, k: int) -> list[CostEstimate]:
        """One of each kind that has kernels of its own."""
        own = [self._estimate(Design(_HOPED_SHARE, short), k, None) for short in (0, *self.shorts[:1])]
        if not self.finer:
            return own
        return own + Planner(self.points, self.finer).every_design(k)

    def encoder(self, short: int, axes: Rows | None = None) -> Encoder:
        packing, norm = self.packing, self.points.metric.norm
        if not short:
            return Encoder(packing, norm, self.scaling)
        with serial_blas():
            axes = principal_axes(self._sample(_MOST_SAMPLED), short) if axes is None else axes
            return Encoder(packing, norm, self.scaling, Projection(packing, mixed(axes[: short - 1]), short))

    def query_cost(self, work: Floats, k: int) -> float:
        """On a scan with clusters and no short codes, from the `work` of a trial."""
        tried = Design(work[COMPARED] / self.size, 0, work[REFINED], max(0, work[MEASURED] - k))
        return self._estimate(tried, k, None).per_query

    def _sample_pruning(self, job: SearchJob) -> list[CostEstimate]:
        """Estimate from a sample what clusters and short codes would leave, and offer the best design."""
        if self.width > _WIDE and self._lacks_structure(_SAMPLED):
            return []
        sample = self._sample(_SAMPLED)
        axes = None
        refined = {0: 0.0}  # for each length of short code, the rows that it would leave to the full codes
        with serial_blas():
            distances = _distances(self.points.metric.norm.power, sample)
            radii = _radii(distances, job.k / self.size * len(sample))
            if self.shorts:
                axes = principal_axes(sample, self.shorts[-1])
                for short in self.shorts:
                    passing = np.mean(_distances(2, sample, sample @ axes[:short].T) <= radii)
                    refined[short] = 2 * self.size * float(passing) + 25 * job.k
        share = min(1.0, float(np.mean(distances <= _VISITED_RADII * radii)) + 2 / cluster_count(self.size))
        designs = []
        for short, rows_left in refined.items():
            designs += [Design(share, short, rows_left), Design(None, short, rows_left)]
        # Only one is offered. A trial often finds more work than a sample does, and the others would then look better.
        return [self._cheapest(job, [self._estimate(design, job.k, axes) for design in designs])]

    def _cheapest(self, job: SearchJob, estimates: list[CostEstimate]) -> CostEstimate:
        queries = max(job.count, self.size // _ROWS_PER_QUERY)
        return min(estimates, key=lambda estimate: estimate.cost(queries / job.count, queries))

    def _build(self, design: Design, axes: Rows | None, job: SearchJob) -> list[CostEstimate]:
        """Build a scan, and estimate it again from a trial. If it measured many rows, also offer a finer packing."""
        searching = self._estimate(design, job.k, axes).per_query * job.count
        if design.short and searching > 12 * self._axes_cost(_MOST_SAMPLED):
            axes = None  # better ones are worth finding
        clustered = design.share is not None
        scan = Scan(self.encoder(design.short, axes), self.points.rows, self.points.row_ids, clustered)

        queries = job.sample(min(_MOST_TRIED, max(_FEWEST_TRIED, job.count // _QUERIES_PER_TRIED)))
        k = min(job.k, self.size)
        nearest = collector(len(queries), len(queries), SearchBound(k), k)
        work = scan.trial(queries, nearest, budget=self.size // 8 + 4 * k)
        share = work[COMPARED] / self.size if clustered else None
        tried = Design(share, design.short, work[REFINED], max(0, work[MEASURED] - k))

        estimates = [self._estimate(tried, k, None)._replace(building=0, searcher=scan, build=None)]
        if tried.measured > k:
            estimates += self._finer(tried._replace(measured=0), k, axes)
        return estimates

    def _lacks_structure(self, count: int) -> bool:
        """Whether a sample's effective rank is high. Two centered rows have a squared cosine of about 1 / that rank."""
        sample = self._sample(count)
        squares = np.einsum("rc,rc->r", sample, sample)
        products = np.einsum("rc,rc->r", sample[1:], sample[:-1])
        return bool((squares[1:] * squares[:-1]).sum() > _FULL_RANK * self.width * (products * products).sum())

    def _finer(self, design: Design, k: int, axes: Rows | None) -> list[CostEstimate]:
        return [Planner(self.points, self.finer)._estimate(design, k, axes)] if self.finer else []

    def _estimate(self, design: Design, k: int, axes: Rows | None) -> CostEstimate:
        size, width, column = self.size, self.width, column_cost(self.packing)
        encoding = costs.ENCODE_ROW + costs.ENCODE_CELL * width
        if design.short:
            encoding += costs.ENCODE_ROW + design.short * (width * column + 2 * costs.ENCODE_CELL)
        pair = pair_cost(self.packing, design.short or width)
        building = costs.SCAN_SETUP + size * encoding + costs.AXES_PAIR * design.short**2 / 2
        per_query = costs.SCAN_QUERY + 2 * encoding + costs.collecting(size, k) / 2
        per_query += design.refined * (costs.REFINE_ROW + costs.REFINE_CELL * width * NARROWNESS**0.7)
        per_query += (k + design.measured) * self.measuring_cost
        comparing = size * pair
        if design.share is not None:
            clusters = cluster_count(size)
            building += costs.CLUSTER_SETUP + 1.3 * size * (costs.ASSIGN_ROW + clusters * pair)
            comparing = comparing * design.share * _PARTLY_FULL + clusters * (2 * pair + costs.CLUSTER_BOUND)
        # A lone query takes as long as a whole tile.
        return CostEstimate(building, 8 * comparing, per_query + comparing, build=partial(self._build, design, axes))

    def _sample(self, count: int) -> Rows:
        """Some of the rows about their mean, with far cells pulled in so that no outlier takes an axis."""
        rows, row_ids = self.points.rows, self.points.row_ids
        picks = row_ids[np.random.default_rng(0).choice(len(row_ids), min(count, len(row_ids)), replace=False)]
        with np.errstate(over="ignore"):
            centered = rows.take(picks, axis=0) - self.scaling.center[: self.width]
            sample = (centered * self.scaling.scale).astype(np.float32)
        peaks = np.abs(sample[:_SAMPLE_QUERIES]).max(axis=1).clip(max=2.0**10)
        limit = 4 * np.median(peaks) or 1
        sample.clip(-limit, limit, out=sample)
        return np.subtract(sample, sample.mean(axis=0), out=sample)

    def _axes_cost(self, count: int) -> float:
        axes = max(self.shorts, default=0)
        return costs.AXES_SETUP + count * self.width * costs.AXES_CELL * (16 + axes) + costs.AXES_PAIR * axes**2


def _distances(power: float, sample: Rows, projected: Rows | None = None) -> Rows:
    """From a sample's first rows to the others: in full, or the lower bounds that a projection gives."""
    table = sample if projected is None else projected
    first = _SAMPLE_QUERIES
    if power == 1:
        return np.array([np.abs(table[first:] - query).sum(axis=1) for query in table[:first]])
    squares = np.einsum("rc,rc->r", sample, sample)
    rest = np.sqrt(np.abs(squares - np.einsum("rc,rc->r", table, table)))
    products = table[:first] @ table[first:].T + rest[:first, None] * rest[first:]
    return np.sqrt(np.abs(squares[:first, None] + squares[first:] - 2 * products))


def _radii(distances: Rows, expected: float) -> Rows:
    """Each query's distance within which so many of the sample are `expected`, which is far under 1."""
    near = np.sort(distances, axis=1)[:, :_FARTHER] + 1e-30
    # The distance grows as this power of the number of rows within it.
    exponent = np.log(near[:, -1].sum() / near[:, 0].sum()) / np.log(_FARTHER / _ROWS_WITHIN_NEAREST)
    return near[:, :1] * (expected / _ROWS_WITHIN_NEAREST) ** exponent * _ERRORS
