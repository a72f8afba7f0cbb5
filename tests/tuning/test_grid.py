from itertools import product

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matrices import mixed, place, tune

from nearkin.data import Classes
from nearkin.data.splits import Holdout
from nearkin.tuning.grid import class_trials


def check_against_the_oracle(rows, labels, scored, ks):
    holdout, rules = Holdout(None, labels, scored, np.ones(len(scored))), list(product(ks, ["uniform", "distance"]))
    results = class_trials(rows, Classes(labels, 3), "euclidean", 0, holdout, rules, [0])
    assert len(results) == 2 * len(ks)
    for trial in results:
        outcomes = [
            oracle.vote(oracle.distances(rows, rows[row]), labels, trial.k, trial.weights, leave_out=row)
            for row in scored
        ]
        winners, shares = (np.array([outcome[part] for outcome in outcomes]) for part in (0, 1))
        assert trial.score == np.mean(winners == labels[scored])
        truth = labels[scored, None] == np.unique(labels)
        assert trial.loss == pytest.approx(((shares - truth) ** 2).sum(axis=1).mean())


@given(st.integers(0, 999), st.integers(6, 30), st.sampled_from([2, 4, 1000]))
def test_scores_are_those_of_the_naive_vote(seed, count, distinct):
    rng = np.random.default_rng(seed)
    rows, labels = rng.integers(0, distinct, (count, 2)) * 1.0, rng.integers(0, 3, count)
    check_against_the_oracle(rows, labels, np.arange(0, count, 2), [1, 2, 5])


def test_blocks_with_few_ties_and_with_many_are_joined_rightly():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(2000, 2)), rng.integers(0, 3, (1000, 2))])
    check_against_the_oracle(rows, rng.integers(0, 3, 3000), np.arange(0, 3000, 12), [1, 6])


def test_the_curve_is_the_accuracy_of_the_settings_chosen():
    features, categorical, labels = mixed(120)
    settings = tune(features, categorical, labels, weights="distance")
    places = place(settings.space, features)
    assert settings.k in settings.accuracy_by_k
    for k, accuracy in settings.accuracy_by_k.items():
        outcomes = oracle.classify(places, labels, None, k, settings.metric, weights="distance")
        assert accuracy == pytest.approx(np.mean([outcome[0] for outcome in outcomes] == labels))
