"""The smaller drop-ins, against scikit-learn's answers on rows with no ties."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import impute, manifold, neighbors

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
