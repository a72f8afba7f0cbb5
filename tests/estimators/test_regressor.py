import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neighbors
from sklearn.metrics import DistanceMetric

from nearkin import KNeighborsRegressor

rng = np.random.default_rng(0)
X, Q, Y = rng.normal(size=(80, 4)), rng.normal(size=(25, 4)), rng.normal(size=(80, 2))


@pytest.mark.parametrize("weights", ["uniform", None, "distance", lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", DistanceMetric.get_metric("canberra")])
@pytest.mark.parametrize("y", [Y, Y[:, :1], pd.Series(Y[:, 0]), np.arange(80)])
def test_untied_data_gets_scikit_learns_answers(weights, metric, y):
    ours, theirs = (
        kind(weights=weights, metric=metric).fit(X, y) for kind in (KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    assert ours.get_params() == theirs.get_params() | {"recall": None}
    for queries in (Q, None):
        means, expected = ours.predict(queries), theirs.predict(queries)
        assert (means.shape, means.dtype) == (expected.shape, expected.dtype)
        assert_allclose(means, expected)
    assert ours.score(None, y) == pytest.approx(theirs.score(None, y))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_tied_and_weighted_rows_follow_the_oracle_and_explain_adds_up(form):
    rows, queries, row_weights = X.round(), Q.round(), np.arange(80) % 3
    knn = KNeighborsRegressor(4, p=1).fit(form(rows), Y, row_weights)
    means, voters = oracle.regress(rows, Y, queries, 4, "manhattan", row_weights=row_weights)
    assert_allclose(knn.predict(form(queries)), means)
    for estimate, mean, expected in zip(knn.explain(form(queries)), means, voters, strict=True):
        assert_allclose([(voter.row, voter.weight) for voter in estimate.neighbors], expected)
        values, votes = zip(*((voter.label, voter.weight) for voter in estimate.neighbors), strict=True)
        assert_allclose([estimate.value, np.average(values, axis=0, weights=votes)], [mean, mean])


def test_editing_the_targets_after_fitting_changes_nothing():
    knn = KNeighborsRegressor().fit(X, targets := Y.copy())
    targets[:] = 0
    assert_array_equal(knn.predict(Q), KNeighborsRegressor().fit(X, Y).predict(Q))
