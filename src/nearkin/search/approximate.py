"""Search to a stated recall, by visiting only each query's nearest clusters.

Which clusters a query visits depends on the index and that query alone, and the search among them is exact. The index
depends on the training rows alone. So threads and batches change no answer.
"""

import logging
import warnings
from typing import Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans
from nearkin.search.algorithms import kdtree
from nearkin.search.algorithms.scan import planner_for
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.metrics import SearchBound
from nearkin.search.points.base import Points

# The index is designed for the graph of this many neighbors, whatever is asked of it.
_DESIGN_K = 15
# The recall is set on so many training rows' exact neighbors, and checked on so many queries of a large batch.
_CALIBRATION_ROWS, _CHECKED_QUERIES = 2000, 500
# A batch is checked if that takes at most this share of its queries.
_CHECKED_SHARE = 0.25
# The recall that is promised may be missed by this much, and sampling is allowed so many standard errors.
_TOLERANCE, _STANDARD_ERRORS = 0.003, 2
# Queries that are searched at a time for a sample, which bounds the memory of their bounds.
_SAMPLE_BLOCK = 250


class Approximation:
    def __init__(self, points: Points, planner: Planner, recall: float, graph: SearchJob) -> None:
        self.points, self.planner, self.recall = points, planner, recall
        self.exact = planner.clustered(graph)
        self._scans: dict[int, Scan] = {}

    @classmethod
    def of(cls, points: Points, recall: float) -> Self | None:
        """None if the scan does not apply, or an exact tree would be as quick."""
        if (planner := planner_for(points)) is None or not planner.can_cluster:
            return None
        graph = SearchJob(points, None, points.row_ids, SearchBound(_DESIGN_K), lambda _: None)
        tree, scan = kdtree.trial_estimate(points, graph), planner.approximate_estimate(_DESIGN_K)
        return None if tree.cost(1, graph.count) < scan.cost(1, graph.count) else cls(points, planner, recall, graph)

    def suits(self, job: SearchJob) -> bool:
        return job.bound.limit == np.inf and job.bound.k < len(self.points.row_ids)

    def choose(self, job: SearchJob) -> CostEstimate:
        """The searcher for a job. Warns if a large batch of new rows will fall short."""
        scan = self._scan_for(job)
        if job.self_rows is None and job.count * _CHECKED_SHARE >= _CHECKED_QUERIES:
            recall, error = self.measure(job, _CHECKED_QUERIES)
            if recall + _STANDARD_ERRORS * error < self.recall - _TOLERANCE:
                warnings.warn(
                    f"These rows are unlike the training rows: the recall is about {recall:.3f}, not {self.recall:g}. "
                    "Ask for a higher one, or for none.",
                    stacklevel=2,
                )
        return self.planner.approximate_estimate(job.k)._replace(building=0, searcher=scan, build=None)

    def measure(self, job: SearchJob, count: int) -> tuple[float, float]:
        """The recall on a random sample of a job's queries, and its standard error."""
        found = (self._probes_needed(job, count, seed=1) <= self._scan_for(job).probe).mean(axis=1)
        return float(found.mean()), float(found.std() / np.sqrt(len(found)))

    def _scan_for(self, job: SearchJob) -> Scan:
        k = job.bound.k - (job.self_rows is not None)
        if k not in self._scans:
            graph = SearchJob(self.points, None, self.points.row_ids, SearchBound(k + 1), job.consume)
            needed = self._probes_needed(graph, _CALIBRATION_ROWS, seed=0)
            error = (needed <= np.quantile(needed, self.recall)).mean(axis=1).std() / np.sqrt(len(needed))
            probe = float(np.quantile(needed, min(1, self.recall + _STANDARD_ERRORS * error), method="higher"))
            self._scans[k] = scan = self.exact.probing(probe * (1 + 1e-6), float(np.mean(needed <= probe)))
            logging.getLogger("nearkin").info(f"The search finds {scan.recall:.1%} of a sample's {k} nearest rows.")
        return self._scans[k]

    def _probes_needed(self, job: SearchJob, count: int, seed: int) -> Floats:
        """Shaped (sampled query, true neighbor). A training row is not its own neighbor."""
        picks, k = np.random.default_rng(seed).choice(job.count, min(count, job.count), replace=False), job.bound.k
        needed = np.empty((len(picks), k))

        def search(span: slice) -> None:
            queries = job.batch(picks[span]).queries
            rows: Ints = self.exact.find(queries, SearchBound(k), k, 1)[1]
            needed[span] = self.exact.probes_needed(queries, rows.T)

        run_all(search, spans(len(picks), _SAMPLE_BLOCK))
        return needed[:, int(job.self_rows is not None) :]
