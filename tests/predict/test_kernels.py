"""The compiled vote gives the bits of the NumPy one. The other tests hold both to the oracle."""

import pickle
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearkin.predict.classifier import Classifier
from nearkin.predict.neighborhood import Neighborhood
from nearkin.predict.regressor import Regressor
from nearkin.predict.weighting import NAMES


@given(
    seed=st.integers(0, 2**32),
    levels=st.sampled_from([1, 3, 12, 1000]),
    n_classes=st.sampled_from([2, 14, 250]),
    k=st.sampled_from([1, 2, 5, 60]),
    weights=st.sampled_from(NAMES),
    class_weight=st.sampled_from([None, "balanced"]),
    leave_one_out=st.booleans(),
)
def test_both_forms_agree_to_the_bit(seed, levels, n_classes, k, weights, class_weight, leave_one_out):
    rng = np.random.default_rng(seed)
    rows, labels, values = rng.integers(0, levels, (250, 2)) / 10, rng.integers(0, n_classes, 250), rng.normal(size=250)
    question = None if leave_one_out else rng.integers(0, levels + 1, (40, 2)) / 10, k, weights

    def answers(algorithm):
        classifier = Classifier(rows, labels, algorithm=algorithm, class_weight=class_weight)
        means = Regressor(rows, values, algorithm=algorithm).decide(*question)
        return classifier.probabilities(*question), classifier.predict(*question), *classifier.decide(*question), *means

    with patch.object(Neighborhood, "weigh", side_effect=AssertionError("NumPy counted the vote")):
        compiled = answers("kd_tree")
    for ours, expected in zip(compiled, answers("pairwise"), strict=True):
        assert_array_equal(ours, expected, strict=True)
    verdicts = Classifier(rows, labels, algorithm="kd_tree", class_weight=class_weight).verdicts(*question)
    assert_array_equal([list(verdict.probabilities.values()) for verdict in verdicts], compiled[0])
    assert_array_equal([verdict.confidence for verdict in verdicts], compiled[3])


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_a_pickle_leaves_the_kernels_tables_behind(kind):
    rows = np.random.default_rng(0).integers(0, 3, (2000, 2))
    predictor = kind(rows, np.arange(2000) % 3, algorithm="kd_tree")
    expected, saved = predictor.predict(rows, 5), pickle.dumps(predictor)
    assert b"kernels" not in saved
    assert_array_equal(pickle.loads(saved).predict(rows, 5), expected)
