"""Real tables that scikit-learn ships, on each of which one part of tuning makes the difference."""

import numpy as np
import pytest
from sklearn import datasets

import nearkin

pytestmark = pytest.mark.slow


def brier(rows, labels, scored, **options):
    model = nearkin.fit(rows[scored:], labels[scored:], **options)
    shares = model.predict(rows[:scored], probabilities=True).to_numpy()[:, 2:].astype(float)
    return model, ((shares - np.eye(shares.shape[1])[labels[:scored]]) ** 2).sum(axis=1).mean()


def shuffled(load):
    rows, targets = load(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    return rows[order], targets[order]


def test_column_weights_silence_noise_beside_the_wines():
    rows, labels = shuffled(datasets.load_wine)
    rows = np.hstack([rows, np.random.default_rng(1).normal(size=(len(rows), 60))])
    assert brier(rows, labels, 60)[1] < 0.5 * brier(rows, labels, 60, scale="standard")[1]


def test_k_and_the_weighting_suit_the_noise_in_diabetes_and_the_ranges_hold():
    rows, targets = shuffled(datasets.load_diabetes)
    tuned, plain = (nearkin.fit(rows, target=targets, plain=plain).evaluate() for plain in (False, True))
    assert tuned.rmse < 0.97 * plain.rmse
    assert tuned.coverage == pytest.approx(0.9, abs=0.035)


def test_confidence_is_calibrated_on_breast_cancer():
    rows, labels = shuffled(datasets.load_breast_cancer)
    assert nearkin.fit(rows, labels, k=1).evaluate().log_loss < 0.25  # a bare vote's is above 1


def test_the_guide_is_dropped_on_digits_where_neighbors_do_better():
    model, loss = brier(*shuffled(datasets.load_digits), 400)
    assert model.settings.guide is None
    assert loss < 0.03


def test_the_guide_is_kept_on_friedmans_function_where_it_does_better():
    rows, targets = datasets.make_friedman1(1600, noise=1, random_state=0)
    model = nearkin.fit(rows[400:], target=targets[400:])
    assert model.evaluate(rows[:400], labels=targets[:400]).rmse < 1.35
