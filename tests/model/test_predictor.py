from dataclasses import replace
from functools import cache

import numpy as np
import oracle
import pytest
from matrices import dataset, interacting

from nearkin.fitted import Options, Settings
from nearkin.model.predictor import Predictor
from nearkin.model.storage.codec import restore, store
from nearkin.runtime.threads import limit_threads

TRAIN = 2000
KINDS = pytest.mark.parametrize("kind", ["classes", "numbers", "prices"])


def table(kind, rows, seed=0):
    features, categorical, signal = interacting(rows, seed)
    noisy = signal + np.random.default_rng(seed + 9).normal(size=rows) * np.where(features[:, 1] > 0, 1.5, 0.3)
    return dataset(
        features, categorical, {"classes": (noisy > 1) * 1, "numbers": noisy, "prices": np.exp(noisy / 3)}[kind]
    )


@cache
def fitted(kind):
    return Predictor.fit(table(kind, TRAIN), Options())


def loss(predictor, test):
    answers = predictor.answer(test.features, probabilities=True)
    estimates = answers.prediction if answers.probabilities is None else answers.probabilities[:, 1]
    return np.mean((estimates - test.target.values) ** 2)


@KINDS
def test_a_guide_beats_the_columns_alone_and_is_not_used_with_a_given_scale(kind):
    unguided, test = Predictor.fit(table(kind, TRAIN), Options(scale="standard")), table(kind, 1500, 1)
    assert fitted(kind).settings.guide
    assert not unguided.settings.guide
    assert loss(fitted(kind), test) < 0.9 * loss(unguided, test)


@KINDS
def test_order_and_threads_change_no_answer(kind):
    data, new, columns = table(kind, TRAIN), table(kind, 200, 1).features, [3, 5, 0, 2, 4, 1]
    moved = data.take(np.random.default_rng(0).permutation(TRAIN))
    with limit_threads(1):
        other = Predictor.fit(replace(moved, features=moved.features.select(columns)), Options())
    for name, values in vars(fitted(kind).answer(new, True)).items():
        np.testing.assert_array_equal(getattr(other.answer(new.select(columns), True), name), values)


@KINDS
def test_stored_settings_answer_the_same(kind):
    predictor, new = fitted(kind), table(kind, 50, 1).features
    settings = restore(Settings, store(predictor.settings, "", members := {}), "", members)
    assert (Predictor(predictor.data, settings).answer(new).prediction == predictor.answer(new).prediction).all()
    with pytest.raises(ValueError, match="another table"):
        Predictor(replace(predictor.data, guide_scores=None), settings)


@KINDS
def test_a_training_row_asked_about_again_lies_on_itself(kind):
    assert not fitted(kind).answer(fitted(kind).data.features.take(slice(50))).nearest.any()


@pytest.mark.parametrize("kind", ["numbers", "prices"])
def test_an_estimate_is_the_mean_of_its_adjusted_voters(kind):
    for subjects in (table(kind, 30, 1).features, np.arange(30)):
        accounts = fitted(kind).explain(subjects)
        voters = accounts.voters
        means = np.bincount(voters.queries, voters.weights * accounts.adjusted) / voters.totals
        assert means == pytest.approx(accounts.answers.prediction)


@pytest.mark.parametrize("kind", ["numbers", "prices"])
@pytest.mark.parametrize("options", [None, Options(plain=True)])
def test_ranges_hold_nine_in_ten_and_are_narrower_where_rows_agree(kind, options):
    predictor = Predictor.fit(table(kind, TRAIN), options) if options else fitted(kind)
    test = table(kind, 3000, 1)
    answers, truth = predictor.answer(test.features), test.target.values
    assert 0.87 < np.mean((answers.low <= truth) & (truth <= answers.high)) < 0.93
    assert (answers.low <= answers.prediction).all()
    assert (answers.prediction <= answers.high).all()
    widths = np.log(answers.high / answers.low) if kind == "prices" else answers.high - answers.low
    calm = test.features.values[:, 1] < 0
    assert widths[calm].mean() < widths[~calm].mean()


def test_a_target_that_is_never_negative_gets_no_negative_estimate():
    data = table("numbers", 700)
    predictor = Predictor.fit(replace(data, target=replace(data.target, values=data.target.values.clip(0))), Options())
    accounts = predictor.explain(table("numbers", 300, 1).features)
    voters = accounts.voters
    assert accounts.answers.low.min() == accounts.answers.prediction.min() == 0
    means = np.bincount(voters.queries, voters.weights * accounts.adjusted) / voters.totals
    assert means == pytest.approx(accounts.answers.prediction, abs=1e-9)


def test_one_wild_value_does_not_decide_the_settings():
    data = table("numbers", TRAIN)
    data.target.values[7] = 1e9
    settings = Predictor.fit(data, Options()).settings
    assert settings.guide
    assert settings.k >= 5


@pytest.mark.parametrize("factor", [1e-200, 1e200])
def test_a_targets_units_do_not_matter(factor):
    data = table("numbers", 100)
    scaled = replace(data, target=replace(data.target, values=data.target.values * factor))
    first, second = (Predictor.fit(each, Options()).answer(np.arange(100)) for each in (data, scaled))
    assert second.high / factor == pytest.approx(first.high)


@pytest.mark.parametrize("weights", [None, np.array([1.0, 3.0])])
def test_the_guided_vote_is_the_naive_one(weights):
    data = fitted("classes").data
    data = data.take(np.r_[:300, :40])  # with copies, which tie
    data = replace(data, target=replace(data.target, weights=weights))
    settings = replace(fitted("classes").settings, k=20, likeness=0.35)
    predictor = Predictor(data, settings)
    places, labels, rows = predictor.voting.index.rows, data.target.values, np.arange(0, 340, 17)
    rows = rows[~np.isnan(data.features.values[rows]).any(axis=1)]
    accounts, of_class = predictor.explain(rows), data.target.row_weights
    for at, row in enumerate(rows):
        away, alike = (oracle.distances(part, part[row], "manhattan") for part in (places, places[:, :-1]))
        votes = (oracle.weigh(away, 20, curve, leave_out=row) for curve in ("uniform", "gaussian"))
        memberships, near = (np.bincount(list(each), list(each.values()), len(away)) for each in votes)
        near *= of_class
        steep = memberships / (alike / np.average(alike, weights=memberships) + 0.2) ** 8 * of_class
        shares = np.bincount(labels, 0.65 * near / near.sum() + 0.35 * steep / steep.sum(), 2)
        expected = (1 - settings.base_weight) * shares + settings.base_weight * settings.base_rates
        assert accounts.answers.prediction[at] == expected.argmax()
        expected /= 1 if weights is None else weights
        assert accounts.answers.probabilities[at] == pytest.approx(expected / expected.sum())
        own = accounts.voters.queries == at
        listed = np.bincount(labels[accounts.voters.rows[own]], accounts.voters.weights[own], 2)
        assert listed / accounts.voters.totals[at] == pytest.approx(shares)


def test_confidence_is_how_often_the_answer_is_right():
    test = table("classes", 3000, 1)
    for predictor in (fitted("classes"), Predictor.fit(table("classes", TRAIN), Options(k=1))):
        answers = predictor.answer(test.features, probabilities=True)
        assert answers.confidence.mean() == pytest.approx(np.mean(answers.prediction == test.target.values), abs=0.04)
        assert 0 < answers.probabilities.min() < answers.probabilities.max() < 1


def test_base_rates_never_overturn_a_plain_vote():
    rng = np.random.default_rng(0)
    data = dataset(rng.normal(size=(400, 2)), np.zeros(2, bool), (rng.random(400) < 0.2) * 1)
    accounts = Predictor.fit(data, Options(plain=True)).explain(np.arange(400))
    assert accounts.answers.prediction.any()
    assert (accounts.answers.prediction == accounts.shares.argmax(axis=1)).all()


@pytest.mark.parametrize("by", ["copies", "near copies", "groups", "times"])
def test_tuning_is_not_fooled_by_rows_that_vouch_for_each_other(by, monkeypatch):
    if by != "near copies":
        monkeypatch.setattr("nearkin.data.relations.near_copies", lambda data: None)
    rng = np.random.default_rng(0)
    cluster = np.arange(600) // 4
    features = rng.normal(size=(150, 3))[cluster] + (by != "copies") * rng.normal(size=(600, 3)) / 100
    data = dataset(features, np.zeros(3, bool), rng.integers(0, 2, 150)[cluster])
    told = {"groups": {"groups": cluster}, "times": {"times": cluster * 1.0}}.get(by, {})
    assert max(Predictor.fit(replace(data, **told), Options()).settings.accuracy_by_k.values()) < 0.7
    if told:
        assert max(Predictor.fit(data, Options()).settings.accuracy_by_k.values()) > 0.95


def test_k_suits_the_whole_table_and_not_its_sample(monkeypatch):
    monkeypatch.setattr("nearkin.tuning.choice._SAMPLE_ROWS", 150)
    monkeypatch.setattr("nearkin.tuning.boosting.fit_guide", lambda *_: None)
    rng = np.random.default_rng(0)
    features = rng.uniform(0, 30, (6000, 1))
    data = dataset(features, [False], np.sin(features[:, 0]) + rng.normal(size=6000) / 2)
    assert (
        Predictor.fit(data, Options()).settings.k > 3 * Predictor.fit(data.take(np.arange(150)), Options()).settings.k
    )
