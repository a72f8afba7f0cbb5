"""A guess about the data must be harmless on an honest table that looks like what it hunts for."""

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.oversampling import oversampled_from
from nearkin.data.wild_targets import capped_targets
from nearkin.encode import Features


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def dataset(values, target):
    return Dataset(Features(values, ("number",) * values.shape[1]), target)


SHAPES = {
    "a line": lambda rng, steps: steps * rng.normal(size=5),
    "three lines": lambda rng, steps: steps * rng.normal(size=(3, 5))[rng.integers(3, size=len(steps))],
    "a curve": lambda rng, steps: np.sin(steps * rng.random(5) + rng.random(5) * 6),
    "a plane": lambda rng, steps: rng.normal(size=(len(steps), 2)) @ rng.normal(size=(2, 5)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_class_of_few_dimensions_is_no_oversampling(rng, shape):
    order = rng.permutation(900)
    values = np.vstack([rng.normal(size=(600, 5)), SHAPES[shape](rng, rng.normal(size=(300, 1)))])
    assert oversampled_from(dataset(values[order], Classes((order >= 600) * 1, 2))) is None


def test_oversampled_rows_stay_and_vote_but_are_not_scored(rng):
    real, starts = rng.normal(size=(40, 4)), rng.integers(40, size=260)
    ends = nearkin.NearestNeighbors(n_neighbors=4).fit(real).kneighbors()[1][starts, rng.integers(4, size=260)]
    made = real[starts] + rng.random((260, 1)) * (real[ends] - real[starts])
    values, labels = np.vstack([real, made, rng.normal(size=(300, 4))]), np.arange(600) < 300
    parents = oversampled_from(dataset(values, Classes(labels * 1, 2)))
    assert np.mean(np.sort(parents[40:300]) == np.sort(np.column_stack([starts, ends]))) > 0.95
    model = nearkin.fit(values, labels)
    scores = model.evaluate()
    assert (len(model.state.data), scores.classes[1].rows) == (600, pytest.approx(40, abs=5))
    assert scores.auc < 0.65  # the classes come from one distribution
    assert "If they are real, expect an accuracy of" in " ".join(scores.notes)


def test_an_item_that_was_measured_before_gets_its_answer_and_a_stranger_does_not(rng, tmp_path):
    items, prices = rng.normal(size=(70, 3)), rng.uniform(10, 20, 70)
    known, again = rng.integers(70, size=(2, 400))
    nearkin.fit(items[known] + rng.normal(0, 0.01, (400, 3)), target=prices[known]).save(tmp_path / "m.nkin")
    model = nearkin.load(tmp_path / "m.nkin").update(remove=[0])
    seen = model.predict(items[again] + rng.normal(0, 0.01, (400, 3)))
    assert np.median(np.abs(seen["prediction"] - prices[again])) < 0.05
    strangers = model.predict(rng.normal(size=(400, 3)))
    assert (strangers["high"] - strangers["low"]).quantile(0.1) > 5
    scores = model.evaluate()
    second = float(" ".join(scores.notes).split("expect a mean absolute error of ")[1].split(". ")[0].rstrip("."))
    assert second < 0.5 < 2 < scores.mae


def cars(rng, count):
    age, size = rng.integers(1, 20, count), rng.uniform(1, 3, count).round(2)
    return pl.DataFrame({"age": age, "size": size, "price": 9e3 * size * 0.9**age * rng.lognormal(0, 0.1, count)})


@pytest.mark.parametrize("slip", [lambda price: price * 1000, lambda price: price / 1000, lambda price: -999_999.0])
def test_a_mistyped_target_is_named_and_spoils_nothing(rng, slip):
    clean, new = cars(rng, 300), cars(rng, 500)
    typed = clean.with_columns(clean["price"].clone().scatter(7, slip(clean["price"][7])))
    model, ideal = nearkin.fit(typed, target="price"), nearkin.fit(clean, target="price").evaluate(new).mae
    assert "row 7 (" in model.notes[-1]
    assert model.evaluate(new).mae < 1.15 * ideal
    scores = model.evaluate()
    assert (scores.rows, scores.mae < 1.4 * ideal) == (299, True)
    assert "Left out row 7 (" in scores.notes[-1]
    assert len(model.state.data) == 300


def test_a_mistyped_target_is_as_harmless_when_it_is_added_or_tested_on(rng):
    model, new = nearkin.fit(cars(rng, 300), target="price"), cars(rng, 200)
    typed = new.with_columns(new["price"].clone().scatter(3, 5e7))
    assert model.update(add=typed[:10]).evaluate(new[10:]).mae < 1.1 * model.evaluate(new[10:]).mae
    assert model.evaluate(typed).mae == pytest.approx(model.evaluate(new).mae, rel=0.05)


def test_a_mistyped_target_in_a_test_is_named_by_its_own_row_after_rows_with_none(rng):
    model, new = nearkin.fit(cars(rng, 100), target="price", k=3), cars(rng, 60)
    typed = new.with_columns(new["price"].clone().scatter([0, 1, 9], [None, None, 5e7]))
    assert "Left out row 9 (" in " ".join(model.evaluate(typed).notes)


@pytest.mark.parametrize("kind", ["long tail", "luxury kind", "largest of all"])
def test_large_targets_that_are_honest_count_in_full(rng, kind):
    values = rng.normal(size=(500, 3))
    targets = np.exp((2 if kind == "long tail" else 0.3) * values[:, 0] + rng.normal(0, 0.1, 500))
    if kind == "luxury kind":
        values[:4, 1], targets[:4] = 9, targets[:4] * 100
    if kind == "largest of all":
        values[0, 0], targets[0] = 15, 300
    assert capped_targets(dataset(values, Numbers(targets))) is None


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("slope", [1, -1])
def test_an_extreme_cell_excuses_a_far_target_only_on_the_side_that_it_implies(rng, side, slope):
    values = rng.normal(size=(200, 2))
    targets = slope * values[:, 0] + rng.normal(0, 0.1, 200)
    targets[0] = 500 * side
    values[0, 0] = 15 * side * slope
    assert capped_targets(dataset(values, Numbers(targets))) is None
    values[0, 0] *= -1
    assert abs(capped_targets(dataset(values, Numbers(targets)))[0]) < 5


@pytest.mark.parametrize("shots", [1, 2, 4])
def test_confidence_is_about_right_with_a_few_rows_of_each_class(rng, shots):
    centers = rng.normal(size=(60, 12))
    known, new = np.arange(60).repeat(shots), rng.integers(60, size=1500)
    model = nearkin.fit(centers[known] + rng.normal(0, 0.75, (len(known), 12)), known)
    answers = model.predict(centers[new] + rng.normal(0, 0.75, (1500, 12)))
    accuracy = np.mean(answers["prediction"].to_numpy() == new)
    assert answers["confidence"].mean() == pytest.approx(accuracy, abs=0.15)


@pytest.mark.parametrize("name_of", [lambda site: site * 1.37 + 0.001, lambda site: 1000 + site])
def test_a_group_is_found_by_what_its_rows_do_whatever_its_column(rng, name_of):
    sites, depth = rng.integers(80, size=480), rng.random(480)
    table = {"place": name_of(sites), "depth": depth, "oxygen": 3 * depth + rng.normal(size=80)[sites]}
    assert "each 'place' held out together" in nearkin.fit(table, target="oxygen", k=3).evaluate().method
