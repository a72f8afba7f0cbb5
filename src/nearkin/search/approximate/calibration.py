"""How far a query must reach, going by two samples whose exact neighbors are known.

Training rows stand for the usual queries. Each leaves out itself and its near-copies, which a new row would not have.
Rows whose columns are shuffled, each on its own, stand for queries that are near nothing. Their reach is given to any
query whose neighbors are farther than nearly all the training rows' are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Protocol, Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.encoder import Encoder
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.approximate.probe import Plan
from nearkin.search.job import Searcher
from nearkin.search.metrics import SearchBound

USUAL_QUERIES = 2000
# One query in so many has a shuffled twin.
_USUAL_PER_STRANGE = 4
# The values of k that are calibrated; any other gets the next one's plan. Each series has its own sample of so many
# queries, with twice its last k in exact neighbors, up to half of which may be near-copies. A larger k needs fewer.
_SERIES = {(1, 2, 3, 5, 10, 15, 20, 32): USUAL_QUERIES, (50, 100, 150, 256): 400}
# A near-copy is within this share of the distance to the last of those neighbors.
_NEAR_COPY = 0.5
# The share of the training rows whose neighbors count as being at a usual distance.
_USUAL_SHARE = 0.95
# A query's first clusters hold so many rows for each neighbor, at the last k of its series.
_FIRST_ROWS_PER_NEIGHBOR = 12
# Of the neighbors that may be missed, at most this share are lost to rounding, even if all are tied with the k-th.
_SHARE_LOST_TO_ROUNDING = 0.1
# The standard deviation of what rounding takes from a cell, in steps.
_ROUNDING_DEVIATION = 12**-0.5
_SAMPLE_BLOCK = 250


class Clustered(Protocol):
    """An index in which a query searches its first clusters, and then those that are within its reach."""

    @property
    def encoder(self) -> Encoder: ...

    def searcher(self, plan: Plan) -> Searcher: ...

    def first_search(self, queries: Floats, neighbors: Ints, plan: Plan) -> tuple[Floats, Floats]:
        """For a plan with no reach: the totals that it finds, and the `excesses` of the exact `neighbors`."""

    def query_cost(self, planner: Planner, queries: Floats, k: int, plan: Plan) -> float: ...


@dataclass(frozen=True, eq=False)
class _Sample:
    """Tables are shaped (query, neighbor), and their distances are scaled as the codes are."""

    exact: Floats
    first: Floats
    """The distances of the nearest rows in each query's first clusters."""
    excesses: Floats
    """For each exact neighbor, the least `reach * distance` at which it is found."""

    @classmethod
    def of(cls, index: Clustered, exact: Searcher, queries: Floats, neighbors: int, plan: Plan) -> Self:
        sample, bound = cls(*np.empty((3, len(queries), neighbors))), SearchBound(neighbors)
        scale, root = index.encoder.scaling.scale, 1 / index.encoder.norm.power

        def search(span: slice) -> None:
            totals, rows = exact.find(queries[span], bound, neighbors, 1)
            first, sample.excesses[span] = index.first_search(queries[span], rows.T, plan)
            sample.exact[span] = totals.T**root * scale
            sample.first[span] = first**root * scale

        run_all(search, even_spans(len(queries), _SAMPLE_BLOCK))
        return sample

    def reaches_needed(self, k: int, skipped: Ints) -> Floats:
        """For each query's k neighbors after those `skipped`."""
        last_skipped = np.take_along_axis(self.exact, skipped - 1, axis=1)
        skipped_first = np.where(skipped > 0, (self.first <= last_skipped).sum(axis=1, keepdims=True), 0)
        distances = np.take_along_axis(self.first, np.minimum(skipped_first, skipped) + k - 1, axis=1)
        excesses = np.take_along_axis(self.excesses, skipped + np.arange(k), axis=1)
        return np.divide(excesses, distances, out=np.zeros_like(excesses), where=distances > 0)


def calibrated_plans(
    index: Clustered, exact: Searcher, queries: Floats, recall: float, is_wanted: Callable[[int, Plan], bool]
) -> dict[int, Plan]:
    """A plan for each of a rising series of k, for as long as it `is_wanted`. `queries` are some training rows."""
    plans: dict[int, Plan] = {}
    margin = NormalDist().inv_cdf(1 - _SHARE_LOST_TO_ROUNDING * (1 - recall)) * _ROUNDING_DEVIATION
    for series, count in _SERIES.items():
        first_only = Plan(_FIRST_ROWS_PER_NEIGHBOR * series[-1], 0.0, 0.0, 0.0, margin)
        if plans and not is_wanted(series[0], plans[max(plans)]._replace(first_rows=first_only.first_rows)):
            break
        shuffled = np.random.default_rng(0).permuted(queries, axis=0)[: count // _USUAL_PER_STRANGE]
        usual = _Sample.of(index, exact, queries[:count], 2 * series[-1], first_only)
        strange = _Sample.of(index, exact, shuffled, 2 * series[-1], first_only)
        for k in series:
            if not is_wanted(k, plan := _plan_for(k, recall, usual, strange, first_only)):
                return plans
            plans[k] = plan
    return plans


def _plan_for(k: int, recall: float, usual: _Sample, strange: _Sample, plan: Plan) -> Plan:
    far_reach = _reach_for(recall, strange.reaches_needed(k, np.zeros((len(strange.exact), 1), np.intp)))
    distances = usual.first[:, k]
    far = float(np.quantile(distances, _USUAL_SHARE, method="lower"))
    near_copies = (usual.exact < _NEAR_COPY * usual.exact[:, -1:]).sum(axis=1, keepdims=True)
    needed = usual.reaches_needed(k, near_copies.clip(1, usual.exact.shape[1] - k))
    needed[(distances > far)[:, None] & (needed <= far_reach)] = 0
    reach = _reach_for(recall, needed)
    return plan._replace(reach=reach, far=far, far_reach=max(reach, far_reach))


def _reach_for(recall: float, needed: Floats) -> float:
    """That at which the sample's recall is a standard error above the one asked for."""
    error = (needed <= np.quantile(needed, recall)).mean(axis=1).std() / np.sqrt(len(needed))
    return float(np.quantile(needed, min(1, recall + error), method="higher"))
