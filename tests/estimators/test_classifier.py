import pickle
import subprocess
import sys

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, neighbors
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.class_weight import compute_sample_weight

from nearkin import KNeighborsClassifier

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(80, 4)), rng.normal(size=(25, 4))
y = np.array(list("abc"))[(X[:, 0] > 0) + 1 * (X[:, 1] > 0.5)]


@given(
    seed=st.integers(0, 999),
    k=st.integers(1, 8),
    p=st.sampled_from([0.5, 1, 2, 3, np.inf]),
    weights=st.sampled_from(["uniform", "distance"]),
    leave_one_out=st.booleans(),
)
def test_weighted_votes_on_tied_data_follow_the_oracle(seed, k, p, weights, leave_one_out):
    rng = np.random.default_rng(seed)
    rows, labels, sample_weight = rng.integers(3, size=(40, 3)), np.arange(40) % 3, rng.integers(4, size=40)
    queries = None if leave_one_out else rng.integers(3, size=(9, 3))
    knn = KNeighborsClassifier(k, p=p, weights=weights, class_weight={0: 2.5}).fit(rows, labels, sample_weight)
    row_weights = sample_weight * np.where(labels == 0, 2.5, 1)
    outcomes = oracle.classify(rows, labels, queries, k, "minkowski", p, weights, row_weights)
    assert knn.predict(queries).tolist() == [outcome.label for outcome in outcomes]
    assert_allclose(knn.predict_proba(queries), [outcome.probabilities for outcome in outcomes], rtol=1e-12)
    voters = [[voter.row for voter in verdict.neighbors] for verdict in knn.explain(queries)]
    assert voters == [[row for row, _ in outcome.voters] for outcome in outcomes]


@pytest.mark.parametrize("weights", ["uniform", None, "distance", lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("queries", [Q, None])
def test_untied_data_gets_scikit_learns_answers(weights, queries):
    ours, theirs = (kind(weights=weights).fit(X, y) for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier))
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    assert_array_equal(ours.kneighbors(queries, 7, False), theirs.kneighbors(queries, 7, False))
    graphs = [knn.kneighbors_graph(queries, mode="distance") for knn in (ours, theirs)]
    assert_allclose(*(graph.toarray() for graph in graphs))


@pytest.mark.parametrize("algorithm", ["pairwise", "kd_tree"])
@pytest.mark.parametrize("queries", [Q, None])
def test_a_weights_function_sees_the_k_nearest_distances(algorithm, queries):
    def against_the_mean(distances):
        return np.exp(-distances / distances.mean(axis=1, keepdims=True))

    rows, labels = np.vstack([X, X]), np.r_[y, y]
    k = 6 if queries is not None else 5  # whole pairs of copies, so that no tie is cut
    ours = KNeighborsClassifier(k, weights=against_the_mean, algorithm=algorithm).fit(rows, labels)
    theirs = neighbors.KNeighborsClassifier(k, weights=against_the_mean).fit(rows, labels)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))


@pytest.mark.parametrize("settings", [{}, {"p": 1}, {"p": 3}, {"p": np.inf}, {"metric": "cosine"}, {"metric": "l1"}])
def test_fitted_attributes_are_scikit_learns(settings):
    frame = pd.DataFrame(X, columns=list("wxyz"))
    ours, theirs = (kind(**settings).fit(frame, y) for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier))
    for name in vars(theirs):
        if name.endswith("_"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert ours.get_params() == {**theirs.get_params(), "class_weight": None, "recall": None}


@pytest.mark.parametrize("class_weight", [None, "balanced", [{0: 3, 1: 1}, {0: 1, 1: 2, 2: 5}]])
@pytest.mark.parametrize("queries", [Q.round(), None])
def test_each_output_votes_as_if_it_were_alone(class_weight, queries):
    rows, targets = X.round(), np.column_stack([X[:, 2] > 0, np.arange(80) % 3])
    knn = KNeighborsClassifier(4, class_weight=class_weight).fit(rows, targets)
    for output, labels in enumerate(targets.T):
        alone = KNeighborsClassifier(4).fit(rows, labels, class_weight and compute_sample_weight(class_weight, targets))
        assert_array_equal(knn.classes_[output], alone.classes_)
        assert_array_equal(knn.predict(queries)[:, output], alone.predict(queries))
        assert_allclose(knn.predict_proba(queries)[output], alone.predict_proba(queries))
    with pytest.raises(ValueError, match="one label a row"):
        knn.explain(queries)


@pytest.mark.parametrize("frame", [pd.DataFrame(X, columns=list("wxyz")), pl.DataFrame(X, schema=list("wxyz"))])
def test_frames_are_held_to_their_column_names(frame):
    knn = KNeighborsClassifier().fit(frame, pd.Series(y, dtype="category"))
    assert_array_equal(knn.predict(frame), KNeighborsClassifier().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        knn.predict(frame[list("zyxw")])
    with pytest.warns(UserWarning, match="feature names"):
        knn.predict(X)
    assert not hasattr(knn.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_later_edits_and_pickling_change_nothing(metric):
    rows, labels, weights = X.copy(), y.copy(), np.arange(80.0)
    knn = KNeighborsClassifier(metric=metric).fit(rows, labels, weights)
    before = knn.predict_proba(Q), knn.predict(Q)
    rows[:], labels[:], weights[:] = 0, "z", 1
    for model in (knn, pickle.loads(pickle.dumps(knn))):
        assert_array_equal(model.predict_proba(Q), before[0])
        assert_array_equal(model.predict(Q), before[1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "precomputed"])
@pytest.mark.parametrize("include_self", [False, True])
def test_scikit_learns_graph_function_takes_a_fitted_estimator(metric, include_self):
    rows = pairwise_distances(X) if metric == "precomputed" else X
    ours, theirs = (
        neighbors.kneighbors_graph(
            kind(metric=metric).fit(rows, y), 3, mode="distance", metric=metric, include_self=include_self
        ).toarray()
        for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("columns", [4, 4000])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_of_zeros_vote_under_cosine(form, columns):
    rows, queries = (np.pad(table * (table > 0.5), [(0, 0), (0, columns - 4)]) for table in (X, Q))
    assert not rows.any(axis=1).all()
    assert not queries.any(axis=1).all()
    knn = KNeighborsClassifier(30, metric="cosine").fit(form(rows), y)
    expected = oracle.classify(rows[:, :4], y, queries[:, :4], 30, "cosine")
    assert_allclose(knn.predict_proba(form(queries)), [outcome.probabilities for outcome in expected])
    theirs = neighbors.KNeighborsClassifier(30, metric="cosine").fit(form(rows), y)
    assert_allclose(knn.kneighbors(form(queries))[0], theirs.kneighbors(form(queries))[0], atol=1e-12)


def test_k_and_weights_can_change_without_a_new_fit():
    knn = KNeighborsClassifier().fit(X, y).set_params(n_neighbors=9, weights="distance")
    assert_array_equal(knn.predict_proba(Q), clone(knn).fit(X, y).predict_proba(Q))


def test_a_grid_search_scores_as_scikit_learns_does():
    grid = {"n_neighbors": [1, 3, 7], "p": [1, 2]}
    ours, theirs = (
        GridSearchCV(kind(), grid).fit(X, X[:, 0] > 0).cv_results_["mean_test_score"]
        for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    assert_array_equal(ours, theirs)


def test_sample_weight_is_routed_through_a_pipeline():
    weights = np.abs(X[:, 3])
    with config_context(enable_metadata_routing=True):
        knn = KNeighborsClassifier().set_fit_request(sample_weight=True)
        routed = make_pipeline(FunctionTransformer(), knn).fit(X, y, sample_weight=weights).predict_proba(Q)
    assert_array_equal(routed, KNeighborsClassifier().fit(X, y, weights).predict_proba(Q))


def test_weights_that_are_routed_to_a_scorer_do_not_reach_fit():
    with config_context(enable_metadata_routing=True):
        ours, theirs = (
            cross_val_score(
                kind().set_score_request(sample_weight=True), X, X[:, 0] > 0, params={"sample_weight": np.abs(X[:, 3])}
            )
            for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
        )
    assert_array_equal(ours, theirs)


def spoiled(value):
    rows = X.copy()
    rows[7, 2] = value
    return rows


@pytest.mark.parametrize(
    ("settings", "rows", "labels", "message"),
    [
        ({}, spoiled(np.nan), y, "NaN at row 7, column 2"),
        ({}, pd.DataFrame(spoiled(np.inf)), y, "infinity at row 7, column 2"),
        ({}, np.ma.masked_equal(spoiled(9), 9), y, "row 7, column 2"),
        ({}, [[1, 2], [3]], [0, 1], "row 1 has 1 columns"),
        ({}, X[:0], y[:0], "0 sample"),
        ({}, X, y[:-1], "80 training rows, but 79 labels"),
        ({}, X, X[:, 0], "continuous"),
        ({}, X[:2], ["a", np.nan], "label at row 1 is missing"),
        ({"n_neighbors": 0}, X, y, "n_neighbors must be"),
        ({"n_neighbors": 2.5}, X, y, "n_neighbors must be"),
        ({"n_neighbors": 81}, X, y, "only 80 training rows"),
        ({"metric": "near"}, X, y, "unknown metric 'near'"),
        ({"metric": "euclidean", "metric_params": {"V": 1}}, X, y, "holds 'V'"),
        ({"p": 0}, X, y, "p must be"),
        ({"weights": "near"}, X, y, "unknown weights"),
        ({"algorithm": "near"}, X, y, "unknown algorithm"),
        ({"n_jobs": 0}, X, y, "n_jobs"),
        ({"class_weight": [{}]}, X, np.c_[y, y], "one mapping for each"),
    ],
)
def test_bad_input_is_named(settings, rows, labels, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(**settings).fit(rows, labels).predict(Q)


def test_a_failed_fit_leaves_no_stale_model():
    knn = KNeighborsClassifier().fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        knn.set_params(metric="cosine").fit(spoiled(np.nan), y)
    with pytest.raises(NotFittedError):
        knn.predict(Q)


def test_a_small_job_loads_neither_polars_nor_numba():
    script = """
import sys, nearkin, scipy.sparse
rows = scipy.sparse.eye_array(6)
nearkin.KNeighborsClassifier().fit(rows, [0, 1] * 3).predict(rows)
assert not {"polars", "numba"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("labels", [[1, 2, 3], [[1, 1], [2, 2], [3, 1]]])
def test_a_masked_label_is_missing(labels):
    with pytest.raises(ValueError, match="label at row 2 is missing"):
        KNeighborsClassifier(1).fit([[0], [1], [2]], np.ma.masked_equal(labels, 3))
