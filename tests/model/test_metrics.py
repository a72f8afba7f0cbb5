import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from nearkin.model.analysis import metrics as measures


@given(st.integers(0, 999), st.integers(2, 4))
def test_auc_with_ties_is_that_of_scikit_learn(seed, count):
    random = np.random.default_rng(seed)
    truth, votes = np.arange(30) % count, random.integers(1, 4, (30, count))
    shares = votes / votes.sum(axis=1, keepdims=True)
    expected = np.mean([metrics.roc_auc_score(truth == code, shares[:, code]) for code in range(count)])
    assert measures.auc(truth, shares) == pytest.approx(expected)


def test_one_class_has_no_auc():
    assert measures.auc(np.zeros(3, int), np.full((3, 2), 0.5)) is None


@given(st.integers(0, 40), st.integers(1, 5))
def test_rows_that_fare_alike_in_a_cluster_count_once(hits, copies):
    right = np.arange(40) < hits
    expected = stats.binomtest(hits, 40).proportion_ci(method="wilson")
    assert measures.wilson(right.repeat(copies), np.arange(40).repeat(copies)) == pytest.approx(expected, abs=1e-6)


def test_a_difference_is_paired_where_the_clusters_are_shared():
    first, second = np.random.default_rng(0).random((2, 50))
    rows = np.arange(50)
    assert measures.error_of_difference(first, rows, second, rows) == pytest.approx(stats.sem(first - second, ddof=0))
    apart = np.hypot(stats.sem(first, ddof=0), stats.sem(second, ddof=0))
    assert measures.error_of_difference(first, rows, second, rows + 50) == pytest.approx(apart)


def test_huge_errors_do_not_overflow():
    assert measures.root_mean_square(np.array([-1e200, 1e200])) == pytest.approx(1e200)
