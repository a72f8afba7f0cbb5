"""The exact graph that meets each pair of rows once."""

from unittest import mock

import awkward
import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from nearkin.search import Index, Metric, choice
from nearkin.search.algorithms.scan import planner_for, symmetric
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.job import CostEstimate


def many_ties(rng, size):
    return rng.integers(0, 2, (size, 10)) / 10


def check_symmetric_graph(make, metric, seed):
    """The rows are too few for it to be chosen, so it is forced, in groups of one panel."""
    rows = make(np.random.default_rng(seed), 403)
    index = Index(rows, Metric.named(metric), algorithm="brute")
    used = []

    def forced(_, job):
        estimates = planner_for(job.points).every_design(job.k)
        while not isinstance(scan := (estimate := estimates.pop(0)).searcher, Scan) or scan.encoder.shortening:
            estimates += estimate.build(job) if estimate.build else []
        used.append(scan)
        return CostEstimate(0, 0, 1000, symmetric.SymmetricScan(scan))

    with mock.patch.object(choice, "graph_estimate", forced), mock.patch.object(symmetric, "_GROUP_PANELS", 1):
        assert_array_equal(index.neighbors(None, 5), oracle.neighbors(rows, None, 5, metric))
        assert_array_equal(index.neighbors(rows, 3), oracle.neighbors(rows, rows, 3, metric))
    assert used


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(
    "make", [awkward.timestamp, awkward.outliers, many_ties, awkward.heavy_tails, awkward.low_rank_copies]
)
def test_it_finds_what_the_oracle_does(make, metric):
    for seed in range(2):
        check_symmetric_graph(make, metric, seed)
