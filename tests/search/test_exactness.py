"""Every algorithm gives the oracle's neighbors, to the bit."""

import awkward
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from nearkin.runtime.threads import limit_threads
from nearkin.search import Haversine, Index, Metric

ALGORITHMS = ["auto", "kd_tree", "brute", "pairwise"]
METRICS = [("euclidean", 2), ("manhattan", 1), ("chebyshev", 2), ("minkowski", 3), ("minkowski", 0.5), ("cosine", 2)]


def search(rows, queries, k, algorithm, metric="euclidean", p=2, threads=None):
    with limit_threads(threads):
        return Index(rows, Metric.named(metric, p), algorithm=algorithm).neighbors(queries, k)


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


@given(
    seed=st.integers(0, 2**32),
    metric=st.sampled_from(METRICS),
    density=st.sampled_from([0.02, 0.3, 1]),
    leave_one_out=st.booleans(),
    stored=st.booleans(),
    k=st.sampled_from([1, 4, 30]),
)
def test_absent_rows_zero_rows_and_radii(seed, metric, density, leave_one_out, stored, k):
    rng = np.random.default_rng(seed)
    rows, queries = (rng.integers(-2, 3, (count, 6)) * (rng.random((count, 6)) < density) / 3 for count in (160, 40))
    present = rng.random(160) < 0.7
    asked = rng.integers(0, 160, 40) if leave_one_out else None
    away = np.array([oracle.distances(rows, query, *metric) for query in (rows[asked] if leave_one_out else queries)])
    away[:, ~present] = np.inf
    if leave_one_out:
        away[np.arange(40), asked] = np.inf
    order = np.argsort(away, axis=1, kind="stable")
    away = np.take_along_axis(away, order, axis=1)
    radii = away[:, k] if seed % 2 else away[0, k]
    inside = away <= np.reshape(radii, (-1, 1))
    if stored:
        rows, queries = (
            sparse.hstack([sparse.csr_array(table), sparse.csr_array((len(table), 900))]) for table in (rows, queries)
        )
    for algorithm in ALGORITHMS:
        index = Index(rows, Metric.named(*metric), algorithm=algorithm, present=present)
        assert_same(
            index.neighbors(None if leave_one_out else queries, k, self_rows=asked), (away[:, :k], order[:, :k])
        )
        starts, near, distances = index.within(None if leave_one_out else queries, radii, self_rows=asked)
        assert_array_equal(np.diff(starts), inside.sum(axis=1))
        assert_same((distances, near), (away[inside], order[inside]))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_radius_can_hold_every_row_or_none(algorithm):
    rows = np.random.default_rng(0).normal(size=(5000, 5))
    index = Index(rows, Metric.named("euclidean"), algorithm=algorithm)
    starts, near, distances = index.within(rows[:3] + 0.1, [np.inf, 0, 1e300])
    assert starts.tolist() == [0, 5000, 5000, 10_000]
    assert_same((distances.reshape(2, -1), near.reshape(2, -1)), oracle.neighbors(rows, rows[[0, 2]] + 0.1, 5000))


@given(seed=st.integers(0, 2**32), step=st.sampled_from([1e-15, 1e-9, 1e-4, 0.4]), turns=st.sampled_from([0, 100]))
def test_chords_lose_no_neighbor_on_the_globe(seed, step, turns):
    rng = np.random.default_rng(seed)
    middle = rng.choice([0.7, np.pi / 2, 0]), rng.choice([-1.3, np.pi]) + 2 * np.pi * turns
    rows, queries = (middle + step * rng.integers(-8, 9, (count, 2)) for count in (300, 20))
    (north, east), (their_north, their_east) = queries.T[:, :, None].copy(), rows.T.copy()
    across, along = np.sin((north - their_north) / 2), np.sin((east - their_east) / 2)
    away = 2 * np.arcsin(np.sqrt((across * across + np.cos(north) * np.cos(their_north) * along * along).clip(0, 1)))
    order = np.argsort(away, axis=1, kind="stable")[:, :6]
    for algorithm in ALGORITHMS:
        index = Index(rows, Haversine(), algorithm=algorithm)
        assert_same(index.neighbors(queries, 6), (np.take_along_axis(away, order, axis=1), order))
        radius = away[0, order[0, -1]]
        assert_array_equal(np.diff(index.within(queries, radius)[0]), (away <= radius).sum(axis=1))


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


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_a_row_that_is_barely_nearer_is_found_after_ties_have_filled_the_slots(algorithm):
    rows = np.column_stack([np.ones(3000), np.linspace(-0.5, 0.5, 3000)])
    rows[-1, 0] = np.nextafter(1, 0)
    found = Index(rows, Metric.named("chebyshev"), algorithm=algorithm).neighbors(np.zeros((1, 2)), 3)
    assert_array_equal(found, oracle.neighbors(rows, np.zeros((1, 2)), 3, "chebyshev"))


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
