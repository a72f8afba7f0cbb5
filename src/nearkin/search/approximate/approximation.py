"""Build an approximate index where it would be quicker than the best exact search, and say what it costs."""

from collections.abc import Callable
from typing import Self

import numpy as np

from nearkin.search import costs
from nearkin.search.algorithms.scan import planner_for
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.approximate.calibration import USUAL_QUERIES, Clustered, calibrated_plans
from nearkin.search.approximate.limited_scan import ScanClusters
from nearkin.search.approximate.probe import Plan
from nearkin.search.approximate.searcher import InvertedIndex, building_cost, probing_cost
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.metrics import SearchBound
from nearkin.search.points.base import Points

# The exact index is the best for this many neighbors, so that nothing depends on what was asked first.
_DESIGN_K = 10
# Queries whose work is counted.
_TRIED = 64
# The estimates are rough, so the exact search must seem to take this many times as long.
_LEAST_GAIN = 1.2
# A query takes at least this many times what it would if it compared no row, on every set that was tried.
_OVER_FIXED_COST = 1.6
# Rows with more columns are wide. Short codes and second clusters pay on embeddings of 300 and 384 columns, but on 50
# principal axes of images the inverted index takes 1.5 times as long as the scan's own clusters do.
_NARROW = 64


class Approximation:
    def __init__(self, estimates: dict[int, CostEstimate], *, uses_exact_index: bool) -> None:
        self._estimates = estimates
        """By rising k. Each serves up to its own."""
        self.uses_exact_index = uses_exact_index

    @classmethod
    def of(cls, points: Points, recall: float, choose_exact: Callable[[SearchJob], CostEstimate]) -> Self | None:
        """None if the scan's codes do not apply, or an exact search would be about as quick."""
        planner = planner_for(points)
        if planner is None or not planner.can_cluster or planner.size < costs.FEWEST_APPROXIMATED:
            return None
        graph = SearchJob(points, None, points.row_ids, SearchBound(_DESIGN_K), lambda _: None)
        exact = choose_exact(graph)
        assert exact.searcher
        if (index := _index_for(planner, exact)) is None:
            return None
        picks = np.random.default_rng(1).choice(graph.count, min(USUAL_QUERIES, graph.count), replace=False)
        queries = graph.batch(picks).queries
        per_query = {}

        def is_quicker(k: int, plan: Plan) -> bool:
            per_query[k] = index.query_cost(planner, queries[:_TRIED], k + 1, plan)
            each_neighbor = planner.measuring_cost + costs.collecting(planner.size, k) / k
            return per_query[k] * _LEAST_GAIN < exact.per_query + max(0, k - _DESIGN_K) * each_neighbor

        plans = calibrated_plans(index, exact.searcher, queries, recall, is_quicker)
        if not plans:
            return None
        estimates = {k: CostEstimate(0, 0, per_query[k], index.searcher(plan)) for k, plan in plans.items()}
        return cls(estimates, uses_exact_index=isinstance(index, ScanClusters) and index.scan is exact.searcher)

    def estimate(self, job: SearchJob) -> CostEstimate | None:
        """None for a job that must be exact, or that would be quicker so."""
        k = job.bound.k - (job.self_rows is not None)
        if job.bound.limit == np.inf:
            for most, estimate in self._estimates.items():
                if k <= most:
                    return estimate
        return None


def _index_for(planner: Planner, exact: CostEstimate) -> Clustered | None:
    """None if building it would not be repaid by one query for each row. No answer may depend on earlier jobs."""
    points, scan = planner.points, exact.searcher
    is_wide = points.metric.norm.power == 2 and planner.width > _NARROW
    hoped = _OVER_FIXED_COST * probing_cost(planner, compared=0, measured=_DESIGN_K)
    building = costs.CALIBRATION_SETUP + costs.CALIBRATION_QUERIES * exact.per_query
    if is_wide:
        building += building_cost(planner)
    if (hoped + building / planner.size) * _LEAST_GAIN > exact.per_query:
        return None
    if is_wide:
        return InvertedIndex.of(planner.encoder(0), points.rows, points.row_ids)
    if not isinstance(scan, Scan):  # a tree prunes such rows as well as clusters would
        return None
    if scan.centers is None:
        scan = Scan(planner.encoder(0), points.rows, points.row_ids, clustered=True)
    return ScanClusters(scan)
