"""scikit-learn's own checks and tests, run on our estimators."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    check_estimators_nan_inf,
)

import nearkin
from nearkin import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    NearestNeighbors,
    TableClassifier,
    TableRegressor,
)

pytestmark = pytest.mark.slow

NOT_A_REPEAT = "a weight scales a row's vote, while a repeated row would be several of the k nearest"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": NOT_A_REPEAT,
    "check_sample_weight_equivalence_on_sparse_data": NOT_A_REPEAT,
}

MODULES = [f"neighbors.tests.test_{name}" for name in ("neighbors", "neighbors_pipeline", "graph", "lof")]
MODULES += ["impute.tests.test_knn"]

# Each is described in docs/reference/scikit-learn.md.
DIFFERENCES = {
    "test_neighbors_minkowski_semimetric_algo_warn": "p below 1 needs no change of algorithm, so no warning",
    "test_neighbors_minkowski_semimetric_algo_error": "every algorithm takes p below 1",
    "test_predict_sparse_ball_kd_tree": "every algorithm takes sparse queries",
    "test_KNeighborsClassifier_raise_on_all_zero_weights": "the wording of the message",
    "test_neighbors_validate_parameters": "the wording of the message",
    "test_neighbors_metrics": "every algorithm takes every metric",
    "test_auto_algorithm": "it reads a private attribute",
    "test_precomputed_sparse_invalid": "a sparse table need not store a row's distance to itself",
    "test_k_and_radius_neighbors_train_is_not_query": "rows within a radius always come nearest first",
    "test_k_and_radius_neighbors_duplicates": "rows within a radius always come nearest first",
}


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (KNeighborsClassifier(), EXPECTED_FAILURES),
        (KNeighborsRegressor(), EXPECTED_FAILURES),
        (KNeighborsTransformer(), {}),
        (NearestNeighbors(), {}),
        (nearkin.LocalOutlierFactor(), {}),
        (nearkin.RadiusNeighborsClassifier(), {}),
        (nearkin.RadiusNeighborsRegressor(), {}),
        (nearkin.RadiusNeighborsTransformer(), {}),
        (nearkin.KNNImputer(), {}),
        (TableClassifier(), {}),
        (TableRegressor(), {}),
    ],
)
def test_check_estimator(estimator, expected):
    results = check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == expected.keys()
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_precomputed_distances_are_checked_for_nan_as_scikit_learn_expects():
    check_estimators_nan_inf("KNeighborsClassifier", KNeighborsClassifier(metric="precomputed"))


def test_scikit_learns_tests_fail_only_on_our_documented_differences(tmp_path):
    command = [sys.executable, "-m", "pytest", "-p", "substitute", "--junitxml=results.xml", "--tb=short"]
    # By far the slowest, and it compares two settings that mean nothing to us. Its float64 cases show that it runs.
    command += ["-k", "not (radius_neighbors_brute_backend and float32)"]
    run = subprocess.run(
        [*command, "--pyargs", *(f"sklearn.{name}" for name in MODULES)],
        cwd=tmp_path,
        env={
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path]),
            "SKLEARN_RUN_FLOAT32_TESTS": "1",
        },
        capture_output=True,
        text=True,
    )
    cases = ElementTree.parse(tmp_path / "results.xml").iter("testcase")
    ran = [case for case in cases if case.find("skipped") is None]
    failed = [case for case in ran if case.find("failure") is not None or case.find("error") is not None]
    print(f"{len(ran) - len(failed)} of {len(ran)} passed")
    assert {case.get("name").partition("[")[0] for case in failed} == DIFFERENCES.keys(), run.stdout
    assert len(failed) <= 0.15 * len(ran)
