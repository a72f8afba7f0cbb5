"""Near-copies, oversampled rows, panels and repeated ids must flatter neither the score nor the confidence."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin
from nearkin.data.splits import connected_components


@pytest.fixture
def random():
    return np.random.default_rng(3)


def noisy_table(random, rows):
    """The best possible accuracy is 75%."""
    values = random.normal(size=(rows, 5))
    return values, (values[:, 0] + random.normal(size=rows) > 0) * 1


ALTERATIONS = {
    "jitter": lambda random, values: values + random.normal(0, 0.03, values.shape),
    "rounding": lambda random, values: values.round(random.integers(1, 4)),
    "another cell": lambda random, values: np.column_stack([values[:, :-1], random.normal(size=len(values))]),
}


@pytest.mark.parametrize(("alteration", "times"), [*((name, 3) for name in ALTERATIONS), ("jitter", 12)])
def test_altered_copies_are_held_out_together(random, alteration, times):
    (values, labels), (new, truth) = noisy_table(random, 900 // times), noisy_table(random, 2000)
    copies = np.vstack([ALTERATIONS[alteration](random, values) for _ in range(times)])
    model = nearkin.fit(copies, np.tile(labels, times))
    actual, scores = model.evaluate(new, labels=truth).accuracy, model.evaluate()
    assert scores.accuracy < actual + 0.12
    assert model.predict(new)["confidence"].mean() < actual + 0.12
    assert any("nearly repeat" in note for note in scores.notes)
    assert np.mean([verdict.far for verdict in model.explain(new[:200], change=[])]) < 0.1


def test_an_equal_price_gives_away_a_relisted_house(random):
    houses = random.integers(1, 6, (200, 5))
    prices = (houses[:, 0] * 1000 * random.lognormal(0, 0.4, 200)).round()
    listings = np.column_stack([np.tile(houses, (2, 1)), random.integers(0, 9, 400)])
    alone, twice = nearkin.fit(houses, target=prices), nearkin.fit(listings, target=np.tile(prices, 2))
    assert twice.evaluate().mae > 0.85 * alone.evaluate().mae


@pytest.mark.parametrize("shape", ["dense", "filled grid", "tight classes"])
def test_rows_that_are_near_by_nature_are_left_alone(random, shape):
    plane, grid, classes = random.random((900, 2)), random.integers(0, 5, (900, 5)), np.arange(400) % 80
    table, goal = {
        "dense": (plane, {"labels": (plane * 4).astype(int).sum(axis=1) % 2}),
        "filled grid": (grid, {"target": grid[:, :3] @ [1, 5, 25]}),
        "tight classes": (random.normal(size=(80, 8))[classes] + random.normal(0, 0.05, (400, 8)), {"labels": classes}),
    }[shape]
    assert not any("nearly repeat" in note for note in nearkin.fit(table, **goal, plain=True).evaluate().notes)


@pytest.mark.parametrize("decimals", [3, 15])
def test_oversampled_rows_become_class_weights(random, decimals):
    values, labels = noisy_table(random, 800)
    rare, common = values[labels == 1][:60], values[labels == 0]
    near, starts = nearkin.similar(rare, k=1)["neighbor"].to_numpy(), random.integers(60, size=len(common) - 60)
    made = rare[starts] + random.random((len(starts), 1)) * (rare[near[starts]] - rare[starts])
    model = nearkin.fit(np.vstack([common, rare, made]).round(decimals), np.arange(2 * len(common)) >= len(common))
    assert model.evaluate().classes[1].rows == pytest.approx(60, abs=15 if decimals == 3 else 2)
    assert model.predict(values + 0.1)["prediction"].mean() == pytest.approx(0.5, abs=0.2)


def test_a_rate_and_its_total_are_no_oversampling(random):
    rate, months = random.uniform(20, 100, 900).round(2), random.integers(1, 60, 900)
    months[left := np.arange(900) < 250] = random.integers(1, 3, 250)
    assert nearkin.fit({"rate": rate, "total": rate * months}, left, plain=True).notes == ()


@pytest.mark.parametrize(("name", "first"), [("year", 1990), ("wave", 1), ("Jahr", 2000)])
def test_the_periods_of_a_panel_are_a_time(random, name, first):
    walks = random.normal(size=(20, 24)).cumsum(axis=1).ravel()
    table = {"land": np.repeat(list("abcdefghijklmnopqrst"), 24), name: np.tile(first + np.arange(24), 20)}
    assert "earlier rows only" in nearkin.fit(table, target=walks, k=2).evaluate().method


def test_a_year_of_building_is_no_time(random):
    years = (2020 - random.exponential(20, 400)).round()
    model = nearkin.fit({"year": years, "area": random.random(400)}, target=(years - 1900) ** 4, k=2)
    assert "earlier rows" not in model.evaluate().method


def visits(random, name):
    people = random.permutation(5000)[:80].repeat(6)
    return pl.DataFrame({name: people, "x": random.normal(size=480), "y": random.normal(size=80).repeat(6)})


def test_a_repeated_id_is_a_group_unless_it_is_asked_for(random):
    table = visits(random, "patient_id")
    model = nearkin.fit(table, target="y")
    assert list(model.column_weights) == ["x"]
    assert model.evaluate().r2 < 0.1
    assert len(model.update(add={"x": 0, "y": 0}).similar(k=1)) == 481
    assert next(iter(nearkin.fit(table, target="y", use="patient_id").column_weights)) == "patient_id"


def test_fit_names_a_heavy_column_that_only_looks_like_an_id(random):
    assert "leans on 'gård'" in nearkin.fit(visits(random, "gård"), target="y").notes[-1]


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=30))
def test_components_are_those_of_a_naive_merge(links):
    expected = list(range(20))
    for pair in links:
        low, high = sorted(expected[row] for row in pair)
        expected = [low if root == high else root for root in expected]
    assert connected_components(20, *np.array(links, int).reshape(-1, 2).T).tolist() == expected
