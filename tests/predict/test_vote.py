import awkward
import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin.predict.classifier import Classifier
from nearkin.predict.weighting import NAMES

ALGORITHMS = ["kd_tree", "brute", "pairwise"]


def assert_matches_oracle(classifier, queries, k, weights, expected):
    winners, shares = classifier.predict(queries, k, weights), classifier.probabilities(queries, k, weights)
    assert classifier.classes[winners].tolist() == [outcome.label for outcome in expected]
    assert_allclose(shares, [outcome.probabilities for outcome in expected], rtol=1e-11)
    assert_array_equal(shares.argmax(axis=1), winners)
    nearest = classifier.index.neighbors(queries, 1)[0][:, 0]
    assert_array_equal(classifier.decide(queries, k, weights), [winners, shares.max(axis=1), nearest])
    for verdict, outcome in zip(classifier.verdicts(queries, k, weights), expected, strict=True):
        assert (verdict.label, verdict.tied) == (outcome.label, outcome.tied)
        assert_allclose([(voter.row, voter.weight) for voter in verdict.neighbors], outcome.voters, rtol=1e-12)


@given(
    seed=st.integers(0, 2**32),
    levels=st.sampled_from([2, 4, 1000]),
    n_classes=st.sampled_from([1, 2, 9]),
    k=st.integers(1, 12),
    weights=st.sampled_from(NAMES),
    row_weights=st.sampled_from([None, [0, 1, 2], [1e-9, 0.3, 1e20]]),
    class_weight=st.sampled_from([None, "balanced", {0: 2.5}]),
    leave_one_out=st.booleans(),
)
def test_the_vote_follows_the_rules(seed, levels, n_classes, k, weights, row_weights, class_weight, leave_one_out):
    rng = np.random.default_rng(seed)
    rows, labels = rng.integers(0, levels, (80, 2)) / 10, np.arange(80) % n_classes
    queries = None if leave_one_out else rng.integers(0, levels, (15, 2)) / 10
    sample_weight = None if row_weights is None else rng.choice(row_weights, 80)
    full = np.ones(80) if sample_weight is None else sample_weight / 1
    if class_weight == "balanced":
        totals = np.bincount(labels, full)
        full = full * full.sum() / (np.count_nonzero(totals) * np.where(totals, totals, 1))[labels]
    elif class_weight:
        full = full * np.where(labels == 0, 2.5, 1)
    expected = oracle.classify(rows, labels, queries, k, weights=weights, row_weights=full)
    for algorithm in ALGORITHMS:
        classifier = Classifier(
            rows, labels, algorithm=algorithm, sample_weight=sample_weight, class_weight=class_weight
        )
        assert_matches_oracle(classifier, queries, k, weights, expected)


@pytest.mark.parametrize("make", [awkward.binary, awkward.mostly_zero_rows, awkward.tenths, awkward.one_hot])
@pytest.mark.parametrize("weights", NAMES)
def test_row_order_and_index_change_no_bit_of_a_probability(make, weights):
    rng = np.random.default_rng(0)
    rows, labels, queries = make(rng, 3000), rng.integers(0, 4, 3000), make(rng, 20) * 0.9
    first = Classifier(rows, labels, algorithm="pairwise")
    assert_matches_oracle(first, queries, 7, weights, oracle.classify(rows, labels, queries, 7, weights=weights))
    for algorithm in ALGORITHMS:
        order = rng.permutation(len(rows))
        shuffled = Classifier(rows[order], labels[order], algorithm=algorithm)
        assert_array_equal(shuffled.probabilities(queries, 7, weights), first.probabilities(queries, 7, weights))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("seed", range(3))
def test_identical_rows_share_the_seats(algorithm, seed):
    labels = np.random.default_rng(seed).permutation(["a"] * 5 + ["b"] * 15)
    assert Classifier(np.ones((20, 3)), labels, algorithm=algorithm).probabilities([[0, 0, 0]], 5).tolist() == [
        [0.25, 0.75]
    ]


def test_rows_at_the_last_distance_share_what_is_left():
    verdict = nearkin.classify([0, 0], [[1, 0], [2, 0], [0, 2], [-2, 0], [0, -2], [3, 0]], list("abbbca"), k=3)
    assert [voter.weight for voter in verdict.neighbors] == [1, 0.5, 0.5, 0.5, 0.5]
    assert (verdict.label, verdict.confidence) == ("b", 0.5)


def test_a_tied_vote_goes_to_the_nearest_voter_and_then_to_the_first_class():
    nearer = nearkin.classify([0], [[1], [2]], ["z", "a"], k=2)
    tied = nearkin.classify([0], [[1], [-1]], ["z", "a"], k=2)
    assert [(verdict.label, verdict.tied) for verdict in (nearer, tied)] == [("z", False), ("a", True)]
    assert nearer.probabilities["z"] > nearer.probabilities["a"]


def test_an_exact_match_takes_the_whole_vote_by_distance():
    verdict = nearkin.classify([1], [[1], [1.001], [1.002]], ["a", "b", "b"], k=3, weights="distance")
    assert verdict.probabilities == {"a": 1, "b": 0}


def test_one_search_can_be_counted_for_every_smaller_k():
    rng = np.random.default_rng(1)
    rows, labels = rng.integers(0, 4, (200, 3)), rng.integers(0, 3, 200)
    classifier, winners = Classifier(rows, labels, algorithm="kd_tree"), np.empty((12, 200), int)

    def count(positions, neighborhood):
        winners[:, positions] = [neighborhood.tally(k).winners for k in range(1, 13)]

    classifier.neighborhoods(None, 12, count)
    assert_array_equal(winners, [classifier.predict(None, k) for k in range(1, 13)])


@pytest.mark.parametrize("weights", [np.zeros_like, np.negative, lambda distances: distances * np.nan])
def test_a_weights_function_that_leaves_no_vote_is_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        nearkin.classify([0], [[1], [2]], ["a", "b"], k=2, weights=weights)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("most", "supporters"), [(None, False), (4, False), (3, True)])
def test_the_voters_of_some_training_rows_are_listed(algorithm, most, supporters):
    rng = np.random.default_rng(2)
    rows, labels, weights = rng.integers(0, 5, (200, 2)), rng.integers(0, 3, 200), rng.integers(0, 3, 200)
    asked, of_class = rng.permutation(200)[:40], rng.integers(0, 3, 40)
    classifier = Classifier(rows, labels, algorithm=algorithm, sample_weight=weights, class_weight={1: 3})
    voters = classifier.voters(
        None, 9, "gaussian", self_rows=asked, most=most, of_class=of_class if supporters else None
    )
    for query, row in enumerate(asked):
        votes = oracle.weigh(oracle.distances(rows, rows[row]), 9, "gaussian", weights * (1 + 2 * (labels == 1)), row)
        listed = [vote for vote in votes.items() if not supporters or labels[vote[0]] == of_class[query]][:most]
        own = slice(*voters.starts[query : query + 2])
        assert_allclose(list(zip(voters.rows[own], voters.weights[own], strict=True)), listed)
        assert (voters.counts[query], voters.totals[query]) == (len(votes), pytest.approx(sum(votes.values())))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_votes_that_overflow_are_refused(algorithm):
    classifier = Classifier([[0], [1], [2]], list("aab"), algorithm=algorithm, class_weight={"a": 1e308})
    with pytest.raises(ValueError, match="too large to add up"), np.errstate(over="ignore"):
        classifier.predict([[1]], 3)
