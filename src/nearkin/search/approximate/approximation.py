"""Build the inverted index where it would be quicker than the best exact search, and say what it costs."""

from collections.abc import Callable
from typing import Self

import numpy as np

from nearkin.search import costs
from nearkin.search.algorithms.scan import planner_for
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.tile import pair_cost
from nearkin.search.approximate.calibration import USUAL_QUERIES, calibrated_plans
from nearkin.search.approximate.lists import cluster_count, is_wide
from nearkin.search.approximate.probe import COMPARED, MEASURED, Plan
from nearkin.search.approximate.searcher import InvertedIndex, Probing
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


class Approximation:
    def __init__(self, estimates: dict[int, CostEstimate]) -> None:
        self._estimates = estimates
        """By rising k. Each serves up to its own."""

    @classmethod
    def of(cls, points: Points, recall: float, choose_exact: Callable[[SearchJob], CostEstimate]) -> Self | None:
        """None if the scan's codes do not apply, or an exact search would be about as quick."""
        planner = planner_for(points)
        if planner is None or not planner.can_cluster or planner.size < costs.FEWEST_APPROXIMATED:
            return None
        graph = SearchJob(points, None, points.row_ids, SearchBound(_DESIGN_K), lambda _: None)
        exact = choose_exact(graph)
        assert exact.searcher
        # No answer may depend on the jobs that came before, so it is judged for one query a row, as in a graph.
        hoped = _OVER_FIXED_COST * _cost(planner, compared=0, measured=_DESIGN_K)
        if (hoped + _building_cost(planner, exact) / planner.size) * _LEAST_GAIN > exact.per_query:
            return None
        index = InvertedIndex.of(planner.encoder(0), points.rows, points.row_ids)
        picks = np.random.default_rng(1).choice(graph.count, min(USUAL_QUERIES, graph.count), replace=False)
        queries, per_query = graph.batch(picks).queries, {}

        def is_quicker(k: int, plan: Plan) -> bool:
            _, block = index.search(queries[:_TRIED], SearchBound(k + 1), k + 1, plan)
            per_query[k] = _cost(planner, *block.work[[COMPARED, MEASURED]] / _TRIED)
            each_neighbor = planner.measuring_cost + costs.collecting(planner.size, k) / k
            return per_query[k] * _LEAST_GAIN < exact.per_query + max(0, k - _DESIGN_K) * each_neighbor

        plans = calibrated_plans(index, exact.searcher, queries, recall, is_quicker)
        estimates = {k: CostEstimate(0, 0, per_query[k], Probing(index, plan)) for k, plan in plans.items()}
        return cls(estimates) if estimates else None

    def estimate(self, job: SearchJob) -> CostEstimate | None:
        """None for a job that must be exact, or that would be quicker so."""
        k = job.bound.k - (job.self_rows is not None)
        if job.bound.limit == np.inf:
            for most, estimate in self._estimates.items():
                if k <= most:
                    return estimate
        return None


def _building_cost(planner: Planner, exact: CostEstimate) -> float:
    pair = pair_cost(planner.packing, planner.width)
    each_row = _cluster_count(planner) * pair + planner.width * costs.LIST_CELL
    return planner.size * each_row + costs.CALIBRATION_SETUP + costs.CALIBRATION_QUERIES * exact.per_query


def _cluster_count(planner: Planner) -> int:
    return cluster_count(planner.size, wide=is_wide(planner.points.metric.norm, planner.width))


def _cost(planner: Planner, compared: float, measured: float) -> float:
    """Of one query."""
    pair = pair_cost(planner.packing, planner.width)
    choosing = costs.PROBE_QUERY + _cluster_count(planner) * (pair + costs.PROBE_CLUSTER)
    return choosing + compared * pair * costs.PROBE_TILES + measured * planner.measuring_cost
