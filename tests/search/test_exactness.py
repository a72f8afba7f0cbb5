"""Every index gives the oracle's neighbors, to the bit."""

import awkward
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearkin.predict.classifier import Classifier
from nearkin.runtime.threads import limit_threads
from nearkin.search import Metric
from nearkin.search.kernels import choice, collector, scan, tile

ALGORITHMS = ["auto", "kd_tree", "brute", "pairwise"]
METRICS = [("euclidean", 2), ("manhattan", 1), ("chebyshev", 2), ("minkowski", 3), ("minkowski", 0.5), ("cosine", 2)]


def search(rows, queries, k, algorithm, metric="euclidean", p=2, threads=None):
    labels = np.arange(len(rows)) % 3
    classifier = Classifier(rows, labels, metric=Metric.named(metric, p), algorithm=algorithm)
    with limit_threads(threads):
        return classifier.neighbors(queries, k)


def assert_same(actual, expected):
    assert_array_equal(actual[1], expected[1])
    assert_array_equal(actual[0], expected[0])


@pytest.mark.parametrize("make", awkward.MAKERS)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_awkward_data(make, metric):
    rng = np.random.default_rng(0)
    rows, queries = make(rng, 4000), make(rng, 100).astype(np.float64)
    queries[:6] = queries[:6] * np.logspace(1, 30, 6)[:, None] + 5  # far outside the training range
    queries[6:12] = rows[:6]
    distances, nearest = oracle.neighbors(rows, queries, 40, metric)
    for algorithm in ALGORITHMS:
        for k in (1, 5, 40):
            assert_same(search(rows, queries, k, algorithm, metric), (distances[:, :k], nearest[:, :k]))


@given(
    seed=st.integers(0, 2**32),
    size=st.integers(2, 300),
    width=st.sampled_from([1, 2, 3, 7, 16, 33, 70]),
    levels=st.sampled_from([2, 5, 10**6]),
    metric=st.sampled_from(METRICS),
    leave_one_out=st.booleans(),
    share=st.floats(0, 1),
)
def test_random_shapes(seed, size, width, levels, metric, leave_one_out, share):
    rng = np.random.default_rng(seed)
    rows, queries = (rng.integers(1, levels + 1, (count, width)) / 7 for count in (size, 19))
    queries = None if leave_one_out else queries
    k = 1 + round(share**3 * (size - 1 - leave_one_out))
    expected = oracle.neighbors(rows, queries, k, *metric)
    for algorithm in ALGORITHMS:
        assert_same(search(rows, queries, k, algorithm, *metric), expected)


@given(seed=st.integers(0, 2**32), make=st.sampled_from(awkward.MAKERS), exponent=st.sampled_from([-100, -20, 0, 20]))
@pytest.mark.parametrize("packing", tile.PACKINGS)
def test_every_packing_screens_safely(packing, seed, make, exponent):
    """Even where the screen does not bite, and the chooser would pass it over."""
    rng = np.random.default_rng(seed)
    rows, queries = (make(rng, count).astype(np.float64) * 10.0**exponent for count in (700, 13))
    nearest = collector.collector(len(queries), len(queries), 4, 8, 1.0)
    scan.Scan(packing, rows, np.arange(len(rows), dtype=np.uint32), 1).fill(queries, nearest)
    assert_array_equal(np.sqrt(nearest.totals[:4].T), oracle.neighbors(rows, queries, 4)[0])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_batch_size_and_threads_change_nothing(algorithm, metric):
    rng = np.random.default_rng(1)
    rows, queries = awkward.far_from_zero(rng, 20_000), awkward.far_from_zero(rng, 70)
    expected = oracle.neighbors(rows, queries[:3], 5, metric)
    whole = search(rows, queries, 5, algorithm, metric, threads=1)
    assert_same([part[:3] for part in whole], expected)
    assert_same(search(rows, queries, 5, algorithm, metric, threads=5), whole)
    assert_same(search(rows, queries[:1], 5, algorithm, metric, threads=3), [part[:1] for part in whole])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("size", [1, 33, 2500])
def test_k_can_be_every_row(algorithm, size):
    rng = np.random.default_rng(2)
    rows, queries = rng.integers(0, 9, (size, 5)) / 1, rng.normal(size=(4, 5))
    assert_same(search(rows, queries, size, algorithm), oracle.neighbors(rows, queries, size))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_thousands_of_distinct_rows_can_tie(algorithm):
    rows = np.unpackbits(np.arange(1, 4096, dtype=">u2").view(np.uint8)).reshape(-1, 16) / 1
    queries = np.vstack([np.full(16, 0.5), rows[7]])
    assert_same(search(rows, queries, 3, algorithm), oracle.neighbors(rows, queries, 3))


def test_queries_taken_in_tree_order_come_back_in_their_own():
    rng = np.random.default_rng(3)
    rows, queries = rng.normal(size=(30_000, 2)), rng.normal(size=(150, 2))
    assert_same(search(rows, queries, 3, "kd_tree", threads=3), oracle.neighbors(rows, queries, 3))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("scale", "fault"), [(1e200, "too large"), (1e-200, "too small")])
def test_data_beyond_float64_is_right_or_refused(algorithm, scale, fault):
    rng = np.random.default_rng(4)
    rows, queries = rng.normal(size=(500, 6)), rng.normal(size=(20, 6))
    with pytest.raises(ValueError, match=fault):
        search(rows * scale, queries * scale, 3, algorithm)
    for metric in ("manhattan", "cosine"):
        found = search(rows * scale, queries * scale, 3, algorithm, metric)
        assert_array_equal(found[1], oracle.neighbors(rows, queries, 3, metric)[1])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_few_extreme_cells_do_not_spoil_the_rest(algorithm):
    rng = np.random.default_rng(5)
    rows, queries = rng.normal(size=(500, 6)), rng.normal(size=(20, 6))
    rows[0, 0], rows[1, 1], rows[2, 2] = 1e308, -1e200, 1e-300
    with np.errstate(over="ignore"):
        expected = oracle.neighbors(rows, queries, 3)
    assert_same(search(rows, queries, 3, algorithm), expected)


def chosen(rows, count):
    classifier = Classifier(rows, np.zeros(len(rows)))
    classifier.predict(rows[:count] + 0.01, 5)
    return type(classifier.index._chooser.current.finder)


def test_the_index_is_chosen_from_the_data_and_not_its_width():
    rng = np.random.default_rng(6)
    spread_out = rng.normal(size=(60_000, 24))
    on_a_plane = rng.normal(size=(60_000, 2)) @ rng.normal(size=(2, 24))
    assert chosen(spread_out, 20_000) is choice.Scan
    assert chosen(on_a_plane, 20_000) is choice.Tree
    assert chosen(spread_out, 2) is choice.Sweep
