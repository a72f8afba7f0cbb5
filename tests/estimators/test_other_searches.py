"""The smaller drop-ins, against scikit-learn's answers on rows with no ties, and the oracle's on rows with them."""

import pickle

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute, manifold, neighbors
from sklearn.metrics import DistanceMetric

import nearkin

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(700, 4)), rng.normal(size=(300, 4))


@pytest.mark.parametrize(("name", "options"), [("KDTree", {"p": 3}), ("BallTree", {"metric": "manhattan"})])
def test_a_tree_finds_and_counts_what_scikit_learns_does(name, options):
    ours, theirs = (
        pickle.loads(pickle.dumps(getattr(nearkin, name)(X, **options))),
        getattr(neighbors, name)(X, **options),
    )
    assert_allclose(ours.query(Q, 3), theirs.query(Q, 3))
    radii = rng.uniform(0, 2, len(Q))
    assert_array_equal(ours.query_radius(Q, radii, count_only=True), theirs.query_radius(Q, radii, count_only=True))
    for found, expected in zip(
        *(tree.query_radius(Q, 1, True, sort_results=True) for tree in (ours, theirs)), strict=True
    ):
        assert_allclose(np.concatenate(found), np.concatenate(expected))
    assert_array_equal(ours.two_point_correlation(Q, [1, 0.5]), theirs.two_point_correlation(Q, [1, 0.5]))
    with pytest.raises(AttributeError, match="'kernel_density': nearkin does not offer it"):
        ours.kernel_density(Q, 1)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_imputer_fills_what_scikit_learns_does(weights):
    known, new = (np.where(rng.random(rows.shape) < 0.3, np.nan, rows) for rows in (X, Q))
    known = np.column_stack([known, np.full(len(X), np.nan)])
    new = np.column_stack([new, np.ones(len(Q))])
    ours, theirs = (
        kind(weights=weights, add_indicator=True).fit(known) for kind in (nearkin.KNNImputer, impute.KNNImputer)
    )
    assert_allclose(ours.transform(new), theirs.transform(new), atol=1e-5)


def distance_with_gaps(one, other, missing_values=None):
    gaps = (one - other)[~np.isnan(one - other)]
    return np.sqrt(np.mean(gaps**2) * len(one)) if len(gaps) else np.nan


def filled_by_the_rules(known, row, column, k, weights):
    donors = known[~np.isnan(known[:, column])]
    away = np.array([distance_with_gaps(row, donor) for donor in donors])
    measured = ~np.isnan(away)
    if not measured.any():
        return donors[:, column].mean()
    votes = oracle.weigh(away[measured], min(k, measured.sum()), weights)
    return np.average(donors[measured, column][list(votes)], weights=list(votes.values()))


@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([4, 40, 300]),
    metric=st.sampled_from(["nan_euclidean", "nan_euclidean", distance_with_gaps]),
    k=st.integers(1, 7),
    weights=st.sampled_from(["uniform", "distance"]),
)
def test_tied_donors_share_the_vote_in_any_order(seed, count, metric, k, weights):
    rng = np.random.default_rng(seed)
    # Tenths, so that equal gaps such as 0.3 - 0.2 and 0.2 - 0.1 differ by rounding.
    table = np.where(rng.random((count + 4, 4)) < 0.3, np.nan, rng.integers(5, size=(count + 4, 4)) / 10)
    table[-1] = 0.2  # no column is empty
    new, known = table[:4], table[4:]
    expected = new.copy()
    for row, column in np.argwhere(np.isnan(new)):
        expected[row, column] = filled_by_the_rules(known, new[row], column, k, weights)
    imputer = nearkin.KNNImputer(n_neighbors=k, weights=weights, metric=metric)
    filled = imputer.fit(known).transform(new)
    assert_allclose(filled, expected, atol=1e-12)
    assert_array_equal(imputer.fit(np.asfortranarray(rng.permutation(known))).transform(new), filled)


@pytest.mark.parametrize("kind", [nearkin.RadiusNeighborsClassifier, nearkin.RadiusNeighborsRegressor])
@pytest.mark.parametrize("weights", ["gaussian", "inverse-square"])
def test_a_radius_refuses_the_weights_that_need_a_kth_distance(kind, weights):
    with pytest.raises(ValueError, match="weights must be"):
        kind(weights=weights).fit([[0], [1]], [0, 1])
    fitted = kind().fit([[0], [1]], [0, 1]).set_params(weights=weights)
    with pytest.raises(ValueError, match="weights must be"):
        fitted.predict([[0.2]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nearkin.NearestNeighbors(metric="euclidean", p=None, metric_params={"p": 3}).fit(X), "holds 'p'"),
        (lambda: nearkin.KDTree(X, metric="manhattan", p=3), "holds 'p'"),
        (lambda: nearkin.KDTree(X, metric="chebyshev", w=[1, 2, 3, 4]), "holds 'w'"),
        (lambda: nearkin.KDTree(X, metric=DistanceMetric.get_metric("minkowski", p=3), p=4), "no metric_params"),
        (lambda: nearkin.NearestNeighbors(metric="cosine", p=-1).fit(X), "p must be"),
        (lambda: nearkin.KDTree(X, leaf_size=None), "leaf_size"),
        (lambda: nearkin.kneighbors_graph(X, 3, radius=1), "radius"),
        (lambda: nearkin.radius_neighbors_graph(X, 1, n_neighbors=3), "n_neighbors"),
        (lambda: nearkin.kneighbors_graph(nearkin.NearestNeighbors().fit(X), 3, recall=0.9), "0.9 for recall"),
        (lambda: nearkin.kneighbors_graph(nearkin.NearestNeighbors().fit(X), 3, p=1), "1 for p"),
        (lambda: nearkin.kneighbors_graph(nearkin.NearestNeighbors().fit(X), 3, include_self="no"), "include_self"),
    ],
)
def test_a_parameter_that_would_be_ignored_is_refused(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_a_power_that_agrees_with_the_metric_is_taken():
    assert_array_equal(nearkin.KDTree(X, metric="manhattan", p=1).query(Q), nearkin.KDTree(X, p=1).query(Q))


def test_outlier_factors_and_graphs_are_scikit_learns():
    ours, theirs = (module.LocalOutlierFactor(novelty=True).fit(X) for module in (nearkin, neighbors))
    assert_allclose(ours.score_samples(Q), theirs.score_samples(Q))
    for name, size in (("kneighbors_graph", 4), ("radius_neighbors_graph", 0.9)):
        graphs = (getattr(module, name)(X, size, mode="distance", p=1).toarray() for module in (nearkin, neighbors))
        assert_allclose(*graphs)


def test_scikit_learns_functions_take_a_fitted_search():
    errors = [
        manifold.locally_linear_embedding(module.NearestNeighbors().fit(X[:100]), n_neighbors=8, n_components=2)[1]
        for module in (nearkin, neighbors)
    ]
    assert errors[0] == pytest.approx(errors[1])
