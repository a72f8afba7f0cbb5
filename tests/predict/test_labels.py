import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearkin.predict.classifier import Classifier
from nearkin.predict.labels import encode_labels


@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([1, 3, 2000]),
    dtype=st.sampled_from([np.int64, np.uint8, np.int16, bool, float, str, object]),
    low=st.sampled_from([0, -(2**40)]),
    size=st.sampled_from([10, 5000]),
)
def test_encoding_agrees_with_sorting(seed, count, dtype, low, size):
    rng = np.random.default_rng(seed)
    labels = rng.choice(rng.integers(low, 300 - low, count), size).astype(dtype)
    for actual, expected in zip(encode_labels(labels), np.unique(labels, return_inverse=True), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("labels", [[1, "1", 1], [2**63 + 1, 2**63 + 2, -1], [(1, 2), (0, 5), (1, 2)]])
def test_labels_come_back_as_given(labels):
    classes, codes = encode_labels(labels)
    assert classes[codes].tolist() == labels


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1, -1]}, "sample_weight at row 1 is -1"),
        ({"sample_weight": [1, 1, 1]}, "2 training rows"),
        ({"sample_weight": [0, 0]}, "weight of zero"),
        ({"class_weight": {"a": np.nan}}, "class_weight for 'a' is nan"),
        ({"class_weight": {"A": 2}}, "'A', which is not among the labels"),
        ({"sample_weight": {0: 1}}, "must be numbers"),
        ({"class_weight": np.ones(2)}, "'balanced' or a mapping"),
        ({"class_weight": "even"}, "'balanced' or a mapping"),
    ],
)
def test_bad_weights_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        Classifier([[0], [1]], ["a", "b"], **options)


@pytest.mark.parametrize(("common", "rare"), [("word", ""), (-5, 0), ("", "word")])
def test_a_label_that_appears_once_among_many_is_a_class(common, rare):
    labels = np.array([common] * 70_000 + [rare] + [common] * 9)
    classes, codes = encode_labels(labels)
    assert len(classes) == 2
    assert_array_equal(classes[codes], labels)
