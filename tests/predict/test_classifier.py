import json
import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.predict.classifier import Classifier
from nearkin.runtime.threads import limit_threads


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    return rng.normal(size=(20_000, 9)), rng.integers(0, 3, 20_000), rng.normal(size=(2000, 9))


def test_editing_the_arrays_after_fitting_changes_nothing(data):
    rows, labels, queries = data
    weights = np.arange(len(rows)) % 3 + 1.0
    expected = Classifier(rows, labels, sample_weight=weights).probabilities(queries, 5)
    classifier = Classifier(rows, labels, sample_weight=weights)
    rows[:], labels[:], weights[:] = 0, 0, 1
    assert_array_equal(classifier.probabilities(queries, 5), expected)


def test_any_array_layout_gives_the_same_answer(data):
    rows, labels, queries = data
    expected = Classifier(rows, labels).predict(queries, 5)
    frozen = queries.copy()
    frozen.flags.writeable = False
    classifier = Classifier(np.asfortranarray(rows).astype(">f8"), labels)
    for variant in (frozen, np.asfortranarray(queries), np.repeat(queries, 2, axis=1)[:, ::2], queries.tolist()):
        assert_array_equal(classifier.predict(variant, 5), expected)


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "brute"])
def test_many_threads_can_share_a_fresh_classifier(data, algorithm):
    rows, labels, queries = data
    shared = Classifier(rows, labels, algorithm=algorithm)
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(lambda part: shared.predict(part, 5), np.split(queries, 16)))
    assert_array_equal(np.concatenate(parts), Classifier(rows, labels).predict(queries, 5))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_used_classifier_works_after_a_fork_or_a_pickle(data):
    rows, labels, queries = data
    classifier = Classifier(rows, labels)
    expected = classifier.predict(queries, 5)
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(classifier.predict(queries, 5)))
    child.start()
    assert_array_equal(answers.get(timeout=60), expected)
    child.join()
    assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict(queries, 5), expected)


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "brute"])
def test_ties_among_copies_take_a_few_slots_and_little_memory(algorithm):
    rng = np.random.default_rng(1)
    rows, labels = rng.normal(size=(10, 4))[rng.integers(0, 10, 200_000)], rng.integers(0, 3, 200_000)
    classifier, slots = Classifier(rows, labels, algorithm=algorithm), []
    classifier.neighborhoods(rows, 5, lambda _, neighborhood: slots.append(len(neighborhood.counts)))
    assert max(slots) <= 2 * 3
    peaks = []
    for queries in (rows[:100_000], rows):
        tracemalloc.start()
        with limit_threads(1):
            classifier.predict(queries, 5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 32 * 100_000


def test_a_bad_cell_keeps_its_row_number_when_rows_are_absent():
    with pytest.raises(ValueError, match="row 2"):
        Classifier([[0], [1], [np.nan]], list("abc"), sample_weight=[0, 1, 1])


def test_no_queries_give_no_answers():
    assert Classifier([[0], [1]], ["a", "b"]).probabilities(np.empty((0, 1)), 1).shape == (0, 2)


def test_many_classes_come_in_small_blocks():
    rows = np.random.default_rng(2).normal(size=(20_000, 2))
    classifier, sizes = Classifier(rows, np.arange(len(rows))), []
    classifier.neighborhoods(rows[:3000], 1, lambda positions, _: sizes.append(len(positions)))
    assert sum(sizes) == 3000
    assert max(sizes) * len(rows) * 8 < 20e6
    assert_array_equal(classifier.predict(rows[:3000], 1), np.arange(3000))


def test_zeros_of_either_sign_are_copies():
    rows, slots = np.round(np.random.default_rng(3).normal(0, 0.01, (5000, 24))), []
    Classifier(rows, np.zeros(5000), algorithm="brute").neighborhoods(
        rows[:9], 5, lambda _, neighborhood: slots.append(len(neighborhood.counts))
    )
    assert slots == [1]


def test_verdicts_among_thousands_of_classes_stay_small_until_their_probabilities_are_read():
    rows = np.random.default_rng(4).normal(size=(5000, 2))
    classifier = Classifier(rows, np.arange(5000), algorithm="kd_tree")
    classifier.verdicts(rows[:300], 2)
    tracemalloc.start()
    verdicts = classifier.verdicts(rows[:300], 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 4000
    expected = dict(enumerate(classifier.probabilities(rows[7:8], 2)[0]))
    assert pickle.loads(pickle.dumps(verdicts[7])).probabilities == expected
    assert asdict(verdicts[7])["probabilities"] == expected
    assert json.loads(json.dumps(verdicts[7].probabilities))["7"] == verdicts[7].confidence
