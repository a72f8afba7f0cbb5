"""Tables on which a careless score flatters, and ordinary ones on which no guard may speak."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.model.analysis.leakage import LeakageCandidates

QUICK = {"k": 3, "plain": True}


@pytest.fixture
def random():
    return np.random.default_rng(5)


def measurements(random, rows, **columns):
    return pl.DataFrame({"u": random.normal(size=rows), "v": random.normal(size=rows), **columns})


def days(count):
    return [date(2020, 1, 1) + timedelta(day) for day in range(count)]


def test_copies_are_counted_and_vouch_for_nothing(random):
    table = measurements(random, 150, kind=random.integers(0, 2, 150))
    result = nearkin.fit(pl.concat([table] * 4), "kind", **QUICK).evaluate()
    low, high = result.interval
    assert low < 0.5 < high
    assert high - low > 0.15  # that of 150 rows
    assert "450 rows are copies" in result.notes[0]


@pytest.mark.parametrize("spell", [int, "farm {}".format])
@pytest.mark.parametrize("goal", ["label", "target"])
def test_a_repeated_id_leads_with_the_score_on_new_ones(random, spell, goal, monkeypatch):
    monkeypatch.setattr("nearkin.data.relations.near_copies", lambda data: None)  # which would find these rows first
    farms = random.permutation(5000)[:60].repeat(5)
    table = pl.DataFrame(
        {
            "u": random.normal(size=60).repeat(5) + random.normal(0, 0.01, 300),
            "gård": [spell(farm) for farm in farms],
            "crop": random.integers(0, 2, 60).repeat(5),
        }
    )
    result = nearkin.fit(table, **{goal: "crop"}, **QUICK).evaluate()
    assert (1 - result.accuracy if goal == "label" else result.mae) > 0.3
    assert "each 'gård' held out together" in result.method
    (note,) = result.notes
    assert "group=" in note
    assert note.count("expect") == 2

    told = nearkin.fit(table, **{goal: "crop"}, group="gård", **QUICK).evaluate()
    assert (1 - told.accuracy if goal == "label" else told.mae) > 0.3
    assert (told.method, told.notes) == (result.method, ())


def test_a_repeated_id_that_only_names_the_voters_is_followed_too(random):
    table = measurements(random, 60, who=np.arange(60), kind=random.integers(0, 2, 60))[np.arange(60).repeat(5)]
    table = table.with_columns(pl.col("u") + random.normal(0, 0.01, 300))
    assert nearkin.fit(table, "kind", id="who", **QUICK).evaluate().accuracy < 0.7


def test_a_date_leads_with_the_score_on_later_rows(random):
    table = pl.DataFrame({"when": days(900), "wet": random.integers(0, 2, 90).repeat(10)})
    for time, notes in ((None, 1), ("when", 0)):
        result = nearkin.fit(table, "wet", time=time, **QUICK).evaluate()
        assert result.accuracy < 0.7
        assert "earlier rows only" in result.method
        assert sum("time=" in note for note in result.notes) == notes


@pytest.mark.parametrize("seed", range(3))
def test_an_id_and_a_date_that_give_nothing_away_change_nothing(seed):
    random = np.random.default_rng(seed)
    table = measurements(random, 600, shop_id=random.integers(0, 12, 600), when=days(600))
    model = nearkin.fit(table, labels=table["u"] + random.normal(0, 0.3, 600) > 0, k=9, plain=True)
    assert [len(found) for found in (LeakageCandidates(model.state).ids(), LeakageCandidates(model.state).times())] == [
        1,
        1,
    ]
    result = model.evaluate()
    assert (result.rows, result.notes) == (600, ())


@pytest.mark.parametrize("others", [[], ["shop"]])
def test_copies_are_found_where_one_measurement_is_all_the_detail(random, others):
    columns = {"weight": random.normal(size=400), "shop": random.choice(list("abcde"), 400)}
    table = pl.DataFrame(columns).select("weight", *others).with_columns(kind=random.integers(0, 2, 400))
    result = nearkin.fit(pl.concat([table, table[:200]]), "kind", k=1).evaluate()
    assert result.notes[0].startswith("200 rows are copies")
    assert result.accuracy < 0.6


def test_fares_that_many_pay_are_no_copies(random):
    fares = random.uniform(5, 500, 300).round(4)[random.zipf(1.3, 900) % 300]
    notes = nearkin.fit({"fare": fares}, labels=fares > 100, **QUICK).evaluate().notes
    assert not any("copies" in note for note in notes)


def test_an_age_a_job_title_and_a_district_are_no_ids(random):
    age, job = random.integers(18, 80, 2000), random.zipf(1.5, 2000) % 60
    district = random.integers(0, 26, 2000)
    table = pl.DataFrame({"age": age, "job": job, "district": [chr(97 + at) * 3 for at in district], "zip": district})
    for labels in (age > 50, job % 2, district % 2):
        assert LeakageCandidates(nearkin.fit(table, labels=labels, categories="job", **QUICK).state).ids() == []


@pytest.mark.parametrize("kind", ["number", "category", "missing"])
def test_a_column_that_alone_is_nearly_perfect_is_named(random, kind):
    left = random.random(400) < 0.4
    refund = {
        "number": left * 50 + random.random(400),
        "category": np.where(left, random.choice(["late", "lost"], 400), random.choice(["fine", "good"], 400)),
        "missing": np.where(left, random.random(400), np.nan),
    }[kind]
    table = measurements(random, 400, refund=refund, left=left)
    model = nearkin.fit(table[:300], "left")
    for result in (model.evaluate(), model.evaluate(table[300:])):
        (note,) = result.notes
        assert note.startswith("Column 'refund' alone gives an accuracy of")


def test_a_number_in_other_units_is_named(random):
    table = measurements(random, 400, metres=random.random(400)).with_columns(feet=pl.col("metres") * 3.28)
    assert "Column 'feet' alone" in nearkin.fit(table, target="metres").evaluate().notes[0]


def test_a_nearly_perfect_score_from_several_columns_is_left_in_peace(model):
    result = model.evaluate()
    assert result.accuracy > 0.97
    assert result.notes == ()


def test_test_rows_that_the_model_has_met_are_counted(random):
    table = measurements(random, 300, kind=random.integers(0, 2, 300))
    model = nearkin.fit(table[:200], "kind", k=1, plain=True)
    fresh = model.evaluate(table[200:])
    assert fresh.notes == ()
    (note,) = model.evaluate(table[130:]).notes
    assert note.startswith("70 of the scored rows are in the training table")
    assert f"{fresh.accuracy:.1%}" in note
    assert model.evaluate(table[:200]).notes[0].startswith("All 200")


def test_test_rows_that_are_equal_by_nature_are_no_cause_for_alarm(random):
    answers = random.integers(0, 2, (300, 3))
    model = nearkin.fit(answers[:200], labels=answers[:200, 0] ^ answers[:200, 1], **QUICK)
    (note,) = model.evaluate(answers[200:], labels=answers[200:, 0] ^ answers[200:, 1]).notes
    assert "no more than chance" in note
    assert model.evaluate().notes == ()


def test_two_groups_are_enough_to_score(random):
    table = measurements(random, 100, ward=["east", "west"] * 50)
    assert nearkin.fit(table, labels=table["u"] > 0, group="ward").evaluate().accuracy > 0.85


def test_a_description_with_digits_is_no_id():
    rng = np.random.default_rng(0)
    memory, storage = rng.integers(2, 8, 300), 32 << rng.integers(0, 6, 300)
    specs = [f"{ram} GB RAM | {rom} GB ROM" for ram, rom in zip(memory, storage, strict=True)]
    table = {
        "specs": specs,
        "x": rng.normal(size=300),
        "price": 2000 * memory + 40 * storage + rng.normal(size=300) * 999,
    }
    assert nearkin.fit(table, target="price", categories=["specs"]).evaluate().r2 > 0.9


def test_a_measurement_that_repeats_is_not_taken_for_an_id():
    rng = np.random.default_rng(0)
    subject = np.arange(60).repeat(6)
    labels, values = rng.integers(0, 2, 60)[subject], rng.permutation(60)[subject] + 1000
    notes = [nearkin.fit({"x": x, "noise": rng.normal(size=360)}, labels=labels).notes for x in (values, values / 8)]
    assert ["repeated ids" in " ".join(each) for each in notes] == [True, False]
