"""The exact scan's own clusters, searched with a limited `Reach`. It serves narrow rows, and Manhattan distance."""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.screen import Reach
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.approximate.probe import Plan
from nearkin.search.job import Searcher, SearchJob
from nearkin.search.kernels.collector import collector
from nearkin.search.metrics import SearchBound

# A query whose own cluster has fewer than k rows has no radius yet. Any share of that but 0 takes it to every cluster.
_LEAST_REACH = 1e-6


class ScanClusters:
    def __init__(self, scan: Scan) -> None:
        self.scan, self.encoder = scan, scan.encoder
        self._clusters = scan.clusters_of_rows().astype(np.uint16)

    def searcher(self, plan: Plan) -> "LimitedScan":
        usual, far = max(plan.reach, _LEAST_REACH), max(plan.far_reach, _LEAST_REACH)
        return LimitedScan(self.scan, Reach(usual, plan.far, far))

    def first_search(self, queries: Floats, neighbors: Ints, plan: Plan) -> tuple[Floats, Floats]:
        count = neighbors.shape[1]
        totals, _ = self.scan.find(queries, SearchBound(count), count, 1, Reach(0.0, 0.0, 0.0))
        found = self.scan.bounds_for(queries)
        bounds = np.take_along_axis(found.bounds[: len(queries)], self._clusters[neighbors], axis=1)
        return totals.T, bounds.clip(0)

    def query_cost(self, planner: Planner, queries: Floats, k: int, plan: Plan) -> float:
        nearest = collector(len(queries), len(queries), SearchBound(k), k)
        return planner.query_cost(self.scan.trial(queries, nearest, planner.size, self.searcher(plan).reach), k)


class LimitedScan(Searcher):
    is_exact = False

    def __init__(self, scan: Scan, reach: Reach) -> None:
        self.scan, self.reach, self.block = scan, reach, scan.block

    def arrange(self, job: SearchJob) -> Ints | None:
        return self.scan.arrange(job)

    def find(self, queries: Floats, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        """On one thread, since each that took a share of the rows would have a radius of its own."""
        return self.scan.find(queries, bound, width, 1, self.reach)
