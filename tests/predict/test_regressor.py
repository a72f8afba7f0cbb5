import tracemalloc

import awkward
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from nearkin.predict.regressor import Regressor
from nearkin.predict.weighting import NAMES
from nearkin.runtime.threads import limit_threads

ALGORITHMS = ["pairwise", "kd_tree", "brute"]


@given(
    seed=st.integers(0, 2**32),
    levels=st.sampled_from([2, 4, 12, 1000]),
    k=st.integers(1, 25),
    weights=st.sampled_from(NAMES),
    shape=st.sampled_from([(), (1,), (3,)]),
    spread=st.sampled_from([1, 100]),
    row_weights=st.sampled_from([None, [0, 1, 2], [1e-9, 0.3, 1e20]]),
    leave_one_out=st.booleans(),
)
def test_the_mean_follows_the_rules(seed, levels, k, weights, shape, spread, row_weights, leave_one_out):
    rng = np.random.default_rng(seed)
    rows, values = rng.integers(0, levels, (80, 2)) / 10, rng.lognormal(0, spread, (80, *shape))
    queries = None if leave_one_out else rng.integers(0, levels, (15, 2)) / 10
    sample_weight = None if row_weights is None else rng.choice(row_weights, 80)
    expected, voters = oracle.regress(rows, values, queries, k, weights=weights, row_weights=sample_weight)
    for algorithm in ALGORITHMS:
        regressor = Regressor(rows, values, algorithm=algorithm, sample_weight=sample_weight)
        (means, nearest), estimates = regressor.decide(queries, k, weights), regressor.estimates(queries, k, weights)
        assert means.shape == np.shape(expected)
        assert_allclose(means, expected, rtol=1e-12)
        assert_array_equal(nearest, regressor.index.neighbors(queries, 1)[0][:, 0])
        assert_array_equal([estimate.value for estimate in estimates], means)
        listed = [(voter.row, voter.weight) for estimate in estimates for voter in estimate.neighbors]
        assert_allclose(listed, np.concatenate(voters), rtol=1e-12)


@pytest.mark.parametrize("make", [awkward.binary, awkward.mostly_zero_rows, awkward.tenths])
@pytest.mark.parametrize("weights", NAMES)
def test_row_order_index_and_batch_change_no_bit_of_a_mean(make, weights):
    rng = np.random.default_rng(0)
    rows, values, row_weights = make(rng, 1000), rng.standard_cauchy(1000), rng.random(1000)
    first = Regressor(rows, values, algorithm="pairwise", sample_weight=row_weights)
    expected = first.predict(None, 20, weights)
    assert [first.predict(None, 20, weights, self_rows=np.array([row]))[0] for row in range(9)] == list(expected[:9])
    for algorithm in ALGORITHMS:
        order = rng.permutation(len(rows))
        shuffled = Regressor(rows[order], values[order], algorithm=algorithm, sample_weight=row_weights[order])
        assert_array_equal(shuffled.predict(None, 20, weights), expected[order])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("weights", NAMES)
def test_a_lone_voter_gives_its_value_unrounded(algorithm, weights):
    values = np.random.default_rng(1).normal(size=50) * np.logspace(-300, 300, 50)
    rows = np.arange(50.0)[:, None]
    assert_array_equal(Regressor(rows, values, algorithm=algorithm).predict(rows + 0.3, 1, weights), values)


def test_one_search_can_be_averaged_for_every_smaller_k():
    rng = np.random.default_rng(2)
    regressor = Regressor(rng.integers(0, 4, (200, 3)), rng.normal(size=200), algorithm="kd_tree")
    means = np.empty((12, 200))

    def average(positions, neighborhood):
        means[:, positions] = [neighborhood.mean(k, "gaussian") for k in range(1, 13)]

    regressor.neighborhoods(None, 12, average)
    assert_array_equal(means, [regressor.predict(None, k, "gaussian") for k in range(1, 13)])


def test_copies_with_different_values_take_one_slot_and_little_memory():
    rng = np.random.default_rng(3)
    points = rng.integers(0, 10, 200_000)
    rows, values = rng.normal(size=(10, 4))[points], rng.normal(size=200_000)
    regressor, slots = Regressor(rows, values, algorithm="kd_tree"), []
    regressor.neighborhoods(rows[:999], 5, lambda _, neighborhood: slots.append(len(neighborhood.counts)))
    assert max(slots) <= 6
    regressor.predict(rows[:9], 5)
    tracemalloc.start()
    with limit_threads(1):
        means = regressor.predict(rows, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert_allclose(means, (np.bincount(points, values) / np.bincount(points))[points])


@pytest.mark.parametrize("algorithm", ALGORITHMS[:2])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, "dear", 3], "must be numbers .*'dear'"),
        ([1, None, 3], "row 1 is missing"),
        (np.ma.masked_equal([1, 2, 3], 3), "row 2 is missing"),
        ([[1, 1], [2, -np.inf], [3, 3]], "row 1 is infinity"),
        (np.arange(3).astype("datetime64[D]"), "real numbers"),
        ([1, 2], "3 training rows, but 2"),
        ([1.5e308] * 3, "too large"),
    ],
)
def test_bad_targets_are_named(algorithm, values, message):
    with pytest.raises(ValueError, match=message):
        Regressor([[0], [1], [2]], values, algorithm=algorithm).predict([[1]], 3)


def test_an_estimate_prints_its_voters():
    [estimate] = Regressor([[0], [1], [5]], [100, 200.5, 900]).estimates([[0.25]], 2)
    assert repr(estimate).splitlines() == [
        "150.25, the weighted mean of these rows",
        "  row  value  distance  vote",
        "    0    100      0.25     1",
        "    1  200.5      0.75     1",
    ]
