from dataclasses import replace

import numpy as np
import pytest
from matrices import dataset, interacting
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_predict

from nearkin.data.splits import cross_fitting_codes
from nearkin.encode import Space
from nearkin.fitted.trees import MOST_LEAVES, MOST_TREES
from nearkin.runtime.progress import PROGRESS
from nearkin.tuning import boosting


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 40)


def guided(data):
    space = Space.fit(data.features, data.features.category_counts(), "standard", "manhattan")
    return boosting.fit_guide(data, space), space.encoders


@pytest.mark.parametrize("cuts", [None, [0], [-1, 2]])
def test_the_stored_trees_score_as_they_did_in_boosting(monkeypatch, cuts):
    fits, boost = [], boosting._boost
    monkeypatch.setattr(boosting, "_boost", lambda each: (fits.extend(each), boost(each), 40)[-1])
    features, categorical, signal = interacting(600)
    data = dataset(features, categorical, np.searchsorted(cuts, signal) if cuts else signal)
    (guide, scores), encoders = guided(data)
    turns = cross_fitting_codes(data, len(fits))
    for turn, fit in enumerate(fits):
        theirs = fit.scores[:, fit.rows.training :].T
        # Only a constant is left out.
        assert np.ptp(scores[turns == turn] - theirs, axis=0).max() < 1e-3
    bins = guide.bins(data.features, encoders)
    each = [guide.scores(bins, turn) for turn in range(len(fits))]
    assert guide.scores(bins) == pytest.approx(np.mean(each, axis=0))
    assert np.array_equal(guide.fits_without(bins, scores), turns)
    assert guide.is_sound()
    monkeypatch.setattr("nearkin.fitted.trees.kernels_are_loaded", lambda: False)
    for turn, expected in enumerate(each):
        assert np.array_equal(guide.scores(bins, turn), expected)


def test_a_larger_table_gets_larger_trees_and_learns_from_every_row(monkeypatch):
    monkeypatch.setattr(boosting, "_SMALL_ROWS", 200)
    features, categorical, signal = interacting(3200)
    told = []
    token = PROGRESS.set(lambda _, share: told.append(share))
    (large, scores), _ = guided(dataset(features, categorical, signal))
    PROGRESS.reset(token)
    monkeypatch.setattr(boosting, "_SMALL_ROWS", 3200)
    (small, its_scores), _ = guided(dataset(features, categorical, signal))
    assert (small.values.shape[2:], large.values.shape[3]) == ((40, 12), 24)
    assert 40 < large.values.shape[2] <= 160
    assert np.std(scores[:, 0] - signal) < np.std(its_scores[:, 0] - signal)
    assert 0 < min(told) < max(told) <= 1


@pytest.mark.parametrize("scores", [1, 3, 10, boosting._MOST_CLASSES])
def test_the_largest_guide_is_one_that_a_file_may_hold(monkeypatch, scores):
    monkeypatch.undo()
    size = boosting._Size.of(boosting._MOST_ROWS, scores)
    assert size.leaves <= MOST_LEAVES
    assert boosting.CROSS_FITS * scores * size.rounds <= MOST_TREES
    assert boosting._Size.of(1000, scores).rounds >= boosting._FIRST_ROUNDS


def test_each_of_twenty_classes_gets_a_score():
    features, categorical, signal = interacting(1000)
    labels = signal.argsort().argsort() // 50
    (guide, scores), _ = guided(dataset(features, categorical, labels))
    assert guide.width == 20
    assert np.mean(scores.argmax(axis=1) == scores.argmax(axis=1)[signal.argmax()]) < 0.5
    assert np.mean(scores[labels == 19].argmax(axis=1) == scores[signal.argmax()].argmax()) > 0.4


def test_it_learns_as_well_as_scikit_learns_boosting():
    features, categorical, signal = interacting(1500)
    (_, scores), _ = guided(dataset(features, categorical, signal))
    theirs = HistGradientBoostingRegressor(max_iter=40, max_leaf_nodes=12, min_samples_leaf=10)
    assert np.std(scores[:, 0] - signal) < 1.1 * np.std(cross_val_predict(theirs, features, signal) - signal)


def test_no_rows_score_depends_on_its_own_or_its_groups_targets():
    features, categorical, signal = interacting(600)
    data = replace(dataset(features, categorical, signal), groups=np.arange(600) // 6)
    moved = replace(data, target=replace(data.target, values=signal + 3 * (data.groups == 0)))
    before, after = (guided(each)[0][1] for each in (data, moved))
    assert after[:6] == pytest.approx(before[:6], abs=1e-3)
    assert np.abs(after - before).max() > 0.1


def test_noise_gets_no_guide_even_where_rows_repeat():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(500, 4)).repeat(3, axis=0), rng.integers(0, 2, 500).repeat(3)
    assert guided(dataset(features, np.zeros(4, bool), labels))[0] is None


def test_strange_cells_get_a_score():
    features, categorical, signal = interacting(600)
    features[:, 3] = np.nan
    data = dataset(features, categorical, signal)
    (guide, _), encoders = guided(data)
    strange = np.array([[np.nan] * 6, [1e300] * 5 + [-1], [1e300] * 5 + [99]])
    scores = guide.scores(guide.bins(replace(data.features, values=strange), encoders))
    assert np.isfinite(scores).all()
    assert scores[1] == scores[2]  # a category is unseen, whatever its code
