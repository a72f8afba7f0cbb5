"""A row with blank cells is answered from the cells that it has."""

import warnings

import numpy as np
import oracle
import polars as pl
import pytest

import nearkin
from nearkin.encode import Features
from nearkin.model.predictor.known_cells import unknown_cells


def homes(count, seed):
    rng = np.random.default_rng(seed)
    area, town = rng.uniform(40, 160, count).round(), rng.choice(["Ash", "Elm", "Oak"], count)
    price = area * np.select([town == "Ash", town == "Elm"], [30, 20], 10) + rng.normal(0, 60, count)
    feet = (area * 10.76 + rng.normal(0, 40, count)).round()
    return pl.DataFrame({"area": area, "feet": feet, "town": town, "noise": rng.random(count), "price": price})


KNOWN, NEW = homes(1200, 0), homes(500, 1)


@pytest.fixture(scope="module")
def prices():
    return nearkin.fit(KNOWN, target="price")


@pytest.fixture(scope="module")
def classes():
    return nearkin.fit(KNOWN.with_columns(pl.col("price") > 2000), label="price")


def blanked(names):
    return NEW.with_columns(pl.lit(None).alias(name) for name in names)


@pytest.mark.parametrize("blank", [["area"], ["town"], ["area", "feet"], ["noise"]])
def test_an_estimate_is_as_good_as_a_refits_and_its_range_holds(prices, blank):
    scores = prices.evaluate(blanked(blank))
    assert scores.rmse < 1.15 * nearkin.fit(KNOWN.drop(blank), target="price").evaluate(NEW).rmse
    assert 0.84 < scores.coverage < 0.96


@pytest.mark.parametrize("blank", [["area"], ["town"], ["area", "feet"]])
def test_confidence_shows_what_a_row_lacks(classes, blank):
    answers = classes.predict(blanked(blank))
    right = (answers["prediction"] == (NEW["price"] > 2000)).mean()
    assert answers["confidence"].mean() == pytest.approx(right, abs=0.05)
    assert right > (0.94 if blank == ["area"] else 0.62)


def test_an_unseen_category_is_as_unknown_as_a_blank(prices):
    assert prices.predict(NEW.with_columns(town=pl.lit("Yew"))).equals(prices.predict(blanked(["town"])))


def test_a_row_gets_the_same_answer_alone_in_a_batch_and_from_a_reordered_table(prices):
    rng = np.random.default_rng(0)
    holes = (
        NEW[:40]
        .drop("price")
        .with_columns(pl.when(pl.Series(rng.random(40) > 0.3)).then(pl.col(name)) for name in ("area", "feet", "town"))
    )
    together = prices.predict(holes)
    assert pl.concat([prices.predict(holes[at]) for at in range(40)]).equals(together)
    reordered = nearkin.fit(KNOWN[::-1].select(KNOWN.columns[::-1]), target="price")
    assert reordered.predict(holes).to_numpy() == pytest.approx(together.to_numpy(), rel=1e-6)


def test_the_explanation_rests_on_what_is_known_and_names_what_would_tell_most(prices, classes):
    [one] = prices.explain({"feet": 1100})
    assert [reason.column for reason in one.reasons] == ["feet"]
    assert one.unknown == ("town", "area", "noise")
    assert "Knowing town would narrow the answer most" in repr(one)
    assert max(abs(voter.cells["feet"] - 1100) for voter in one.neighbors[:5]) < 10
    assert sum(voter.share * voter.adjusted for voter in one.neighbors) == pytest.approx(one.prediction)
    [one] = classes.explain({"feet": 1100})
    assert sum(voter.share for voter in one.supporters) == pytest.approx(one.vote_shares[one.label])


def test_a_known_cell_gets_the_credit_for_the_blank_one_that_it_stands_in_for(prices):
    effects = prices.effects({"feet": 1650, "town": "Elm", "noise": 0.5}).row(0, named=True)
    assert effects["area"] == 0
    assert effects["feet"] == pytest.approx(20 * (1650 / 10.76 - 100), rel=0.2)


def test_plain_knn_on_a_row_with_a_blank_is_plain_knn_on_the_other_columns():
    values, asked = KNOWN[:200].select("area", "feet", "noise").to_numpy(), NEW[:10].select("feet", "noise").to_numpy()
    model = nearkin.fit(values, target=KNOWN["price"][:200], plain=True, scale="none")
    for row, estimate in zip(asked, model.predict(np.insert(asked, 0, np.nan, axis=1))["prediction"], strict=True):
        votes = oracle.weigh(oracle.distances(values[:, 1:], row, "euclidean"), 5, "uniform")
        assert estimate == pytest.approx(np.average(KNOWN["price"].gather(list(votes)), weights=list(votes.values())))


def test_a_blank_that_predicted_in_training_still_does_unless_most_of_the_row_is_blank():
    rng = np.random.default_rng(0)
    untested, others = rng.random(600) < 0.15, {name: rng.random(600) for name in "abcdef"}
    model = nearkin.fit({"test": np.where(untested, np.nan, rng.random(600))} | others, untested)
    answers = model.predict([dict.fromkeys(others, 0.5) | {"test": None}, dict.fromkeys("abcde", 0.5), {"a": 0.5}])
    assert answers["prediction"].to_list() == [True, True, False]


def test_one_other_blank_may_be_chance_and_leaves_a_telling_blank_known():
    rows = np.array([[np.nan, 1, 1, 1], [np.nan, np.nan, 1, 1], [np.nan, np.nan, np.nan, 1]])
    unknown = unknown_cells(Features(rows, ("number",) * 4), predictive=np.array([0.1, 0, 0, 0]))
    assert unknown.tolist() == [[False] * 4, [False, True, False, False], [True, True, True, False]]


def test_a_word_in_place_of_a_number_is_known():
    fees = ["Free" if at % 40 == 0 else f"${at % 37 + 1}" for at in range(160)]
    model = nearkin.fit({"fee": fees, "x": np.arange(160) % 7 / 3}, target=np.arange(160) % 3 + 0.5)
    assert [one.unknown for one in model.explain({"fee": ["Free", None], "x": [1.0, 1.0]})] == [(), ("fee",)]


def notes_on(model, new):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(new)
    return " ".join(str(each.message) for each in caught)


def test_the_columns_in_which_new_rows_differ_are_named_and_like_rows_get_no_note(prices):
    assert [notes_on(prices, NEW[:count]) for count in (1, 12, 500)] == ["", "", ""]
    assert "'town' is blank in 100% of the rows, and was in 0%." in notes_on(prices, blanked(["town"]))
    assert notes_on(prices, NEW.with_columns(pl.col("noise") + 0.3)).endswith("rows: 'noise' is higher.")
    assert "'town' has another mix" in notes_on(prices, NEW.filter(pl.col("town") != "Ash"))
    assert "No training row has 'Yew' for town" in notes_on(
        prices, NEW.with_columns(pl.col("town").replace("Ash", "Yew"))
    )


def test_no_row_is_near_to_all_for_its_number_of_blanks():
    rng = np.random.default_rng(0)
    tastes = rng.integers(4, size=400)
    ratings = rng.normal(size=(4, 60))[tastes] + rng.normal(0, 0.8, (400, 60))
    ratings[rng.random(ratings.shape) > rng.uniform(0.08, 0.9, (400, 1))] = np.nan
    nearest = nearkin.similar(np.vstack([ratings, ratings[:1]]), k=1)
    assert nearest.row(0) == (0, 1, 400, 0)  # a copy, blanks and all
    assert np.bincount(nearest["neighbor"]).max() < 20
    assert np.mean(np.append(tastes, tastes[0])[nearest["neighbor"][:400]] == tastes) > 0.9
