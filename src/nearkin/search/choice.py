"""Choose among the algorithms by their estimated costs. No choice changes an answer.

The best estimate is the one that would have made all the searches so far cheapest, its building included. So a large
table with ten queries builds nothing, and one that is asked a row at a time gets its index in the end.
"""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.search.algorithms import cost_estimates
from nearkin.search.algorithms.scan import planner_for
from nearkin.search.algorithms.scan.symmetric import SymmetricScan, graph_estimate
from nearkin.search.algorithms.scan.tile import PADDING, PRODUCTS
from nearkin.search.approximate import Approximation
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.kernels.collector import PANEL
from nearkin.search.kernels.identical_rows import first_copies
from nearkin.search.metrics import SearchBound
from nearkin.search.points.base import Points

# How this processor's kernels lay an index out.
_LAYOUT = repr((PRODUCTS, PADDING, PANEL))
# A final index is chosen as if for so many queries, which makes building negligible, in calls of this size.
_MANY_QUERIES, _QUERIES_PER_CALL = 10**9, 8


class Chooser:
    def __init__(self, points: Points, algorithm: str, recall: float | None) -> None:
        self.points, self.algorithm = points.distinct(), algorithm
        self.estimates: list[CostEstimate] = []
        self.calls = self.queries = 0
        self.is_final = False
        self._layout = _LAYOUT
        self.approximation = Approximation.of(self.points, recall, self.choose_exact) if recall else None
        if self.approximation and not self.approximation.uses_exact_index:  # which would only hold memory
            self.estimates, self.calls, self.queries = [], 0, 0

    @property
    def suits_this_processor(self) -> bool:
        return self._layout == _LAYOUT

    def finalize(self, job: SearchJob) -> None:
        """Build the exact index that would be best for a great many queries, and rule out building any other."""
        self.calls, self.queries = _MANY_QUERIES // _QUERIES_PER_CALL, _MANY_QUERIES
        self.choose_exact(job)
        self.estimates = [min((estimate for estimate in self.estimates if estimate.searcher), key=self._cost)]
        self.is_final = True

    def choose(self, job: SearchJob) -> CostEstimate:
        approximate = self.approximation.estimate(job) if self.approximation else None
        if approximate:
            return approximate
        exact = self.choose_exact(job)
        is_graph = 2 * job.count > len(self.points.row_ids) and job.is_of_training_rows
        if is_graph:
            exact = graph_estimate(exact, job)
        if self.points.copies and job.count > PANEL and not isinstance(exact.searcher, SymmetricScan):
            assert exact.searcher
            return exact._replace(searcher=OncePerQuery(exact.searcher))
        return exact

    def choose_exact(self, job: SearchJob) -> CostEstimate:
        """The cheapest exact searcher for all the jobs so far. It is built if need be, and then estimated again."""
        if not self.estimates:
            self.estimates = cost_estimates(self.algorithm, self.points, job)
        self.calls += 1
        self.queries += job.count
        while True:
            best = min(self.estimates, key=self._cost)
            if not best.build:
                return best
            estimates = [estimate for estimate in self.estimates if estimate is not best] + best.build(job)
            built = sorted((estimate for estimate in estimates if estimate.searcher), key=self._cost)
            unbuilt = [estimate for estimate in estimates if estimate.build]
            self.estimates = built[:1] + unbuilt  # an index that has lost its trial would only hold memory

    def try_every_algorithm(self, job: SearchJob) -> None:
        """Run a job on each algorithm that could be chosen, so that all their kernels are compiled."""
        estimates = cost_estimates(self.algorithm, self.points, job)
        if planner := planner_for(self.points):
            estimates += planner.every_design(job.k)
        while estimates:
            estimate = estimates.pop()
            if estimate.build:
                estimates += estimate.build(job)
            else:
                job.run(estimate)

    def _cost(self, estimate: CostEstimate) -> float:
        return estimate.cost(self.calls, self.queries)


class OncePerQuery(Searcher):
    """Searches only once for queries that are identical."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher, self.block = searcher, searcher.block

    def arrange(self, job: SearchJob) -> Ints | None:
        return self.searcher.arrange(job)

    def find(self, queries: Floats, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        first = first_copies(queries, np.arange(len(queries), dtype=np.uint32))
        distinct = first == np.arange(len(queries))
        totals, rows = self.searcher.find(queries.compress(distinct, axis=0), bound, width, threads)
        places = (np.cumsum(distinct) - 1).take(first)
        return totals.take(places, axis=1), rows.take(places, axis=1)
