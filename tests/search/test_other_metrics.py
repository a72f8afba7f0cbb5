"""Metrics that are searched in another form than the rows came in, against SciPy's distances."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import nearkin


@pytest.mark.parametrize(
    "metric", ["sqeuclidean", "correlation", "seuclidean", "mahalanobis", "hamming", "jaccard", "inner_product"]
)
@given(seed=st.integers(0, 999), width=st.sampled_from([3, 20, 70]))
@settings(max_examples=8)
def test_every_algorithm_finds_the_nearest(metric, seed, width):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(530, width)) * 10.0 ** rng.integers(-2, 3, width) + rng.choice([0, 1000])
    table = (rng.random(table.shape) < 0.3) * 1.0 if metric in ("hamming", "jaccard") else table
    rows, queries = table[:500], table[500:]
    queries[0, 0] = 0.5
    params = {"seuclidean": {"V": rows.var(axis=0)}, "mahalanobis": {"VI": np.linalg.inv(np.cov(rows.T))}}.get(
        metric, {}
    )
    true = (
        -queries @ rows.T
        if metric == "inner_product"
        else cdist(queries != 0 if metric == "jaccard" else queries, rows, metric, **params)
    )
    plain, compiled = (
        nearkin.NearestNeighbors(metric=metric, metric_params=params, algorithm=algorithm).fit(rows)
        for algorithm in ("pairwise", "brute")
    )
    distances, found = compiled.kneighbors(queries)
    assert_array_equal((distances, found), plain.kneighbors(queries))
    assert_allclose(distances, np.sort(true)[:, :5], rtol=1e-6, atol=1e-12)
    assert_allclose(distances, np.take_along_axis(true, found, 1), rtol=1e-6, atol=1e-12)
    assert_array_equal(others := compiled.kneighbors()[1], plain.kneighbors()[1])
    assert (others != np.arange(500)[:, None]).all()


def test_an_inner_product_has_no_vote_and_no_radius():
    with pytest.raises(ValueError, match="no distance"):
        nearkin.KNeighborsClassifier(1, metric="inner_product").fit([[1.0]], [0])
    with pytest.raises(ValueError, match="no distance"):
        nearkin.NearestNeighbors(metric="inner_product").fit([[1.0]]).radius_neighbors([[1.0]])


@pytest.mark.parametrize("algorithm", ["pairwise", "brute"])
def test_products_that_float32_cannot_tell_apart_are_still_ranked(algorithm):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=20) + 3e-7 * rng.normal(size=(400, 20))).astype(np.float32)
    queries = rows[0] + 0.01 * rng.normal(size=(30, 20))  # so near that the slack for ties does not cover rounding
    search = nearkin.NearestNeighbors(metric="inner_product", algorithm=algorithm).fit(rows)
    assert_array_equal(search.kneighbors(queries)[1], np.argsort(-queries @ rows.T.astype(float))[:, :5])


@pytest.mark.parametrize(("metric", "far"), [("inner_product", 999_999), ("seuclidean", 1e15), ("mahalanobis", 1e15)])
def test_a_far_cell_changes_no_answer_and_leaves_few_rows_to_measure(metric, far):
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(3000, 8)).astype(np.float32), rng.normal(size=(40, 8))
    rows[0, 2], rows[7, 3], rows[8] = far, -far, rows[7]
    queries[0] = rows[0]
    params = {"seuclidean": {"V": np.full(8, 2.0)}, "mahalanobis": {"VI": np.eye(8) + 0.1}}.get(metric, {})
    true = -queries @ rows.T.astype(float) if metric == "inner_product" else cdist(queries, rows, metric, **params)
    search = nearkin.NearestNeighbors(metric=metric, metric_params=params, algorithm="brute").fit(rows)
    distances, found = search.kneighbors(queries)
    assert_allclose(distances, np.sort(true)[:, :5], rtol=1e-9)
    assert_allclose(distances, np.take_along_axis(true, found, 1), rtol=1e-9)
    assert sorted(search.kneighbors(queries[:1], 3000)[1][0]) == list(range(3000))
    slots = []
    search._index.search(queries[1:], 5, lambda block: slots.append(len(block.rows)))
    assert max(slots) < 20
