import pickle

import numpy as np
import oracle
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin

PLAIN = {"scale": "none", "plain": True}


@pytest.fixture(scope="module")
def tagged(penguins):
    return penguins.with_columns(tag=pl.format("penguin number {}", pl.int_range(pl.len()))).drop_nulls("body_mass_g")


@pytest.fixture(scope="module")
def tuned(tagged):
    return nearkin.fit(tagged, "species", id="tag")


@given(st.integers(0, 999))
def test_the_vote_is_the_oracles_on_the_rows_that_should_be_left(seed):
    random = np.random.default_rng(seed)

    def table(tags, classes):
        points = random.integers(0, 4, (2, len(tags))) + 0.5
        return pl.DataFrame({"tag": tags, "x": points[0], "y": points[1], "c": random.choice(classes, len(tags))})

    old, new = table(np.arange(30), list("bd")), table(random.choice(50, 8, replace=False), list("abce"))
    gone = random.choice(30, 5, replace=False).tolist()
    model = nearkin.fit(old, "c", id="tag", k=3, **PLAIN).update(add=new, remove=gone)
    left = pl.concat([old.filter(~pl.col("tag").is_in([*gone, *new["tag"]])), new])
    queries = random.integers(0, 4, (5, 2)) + 0.25
    expected = oracle.classify(left.select("x", "y").to_numpy(), left["c"].to_numpy(), queries, 3)
    assert model.classes.to_list() == sorted(set(left["c"]))
    for verdict, outcome in zip(model.explain({"x": queries[:, 0], "y": queries[:, 1]}), expected, strict=True):
        assert [(voter.id, voter.label) for voter in verdict.neighbors] == [
            left.select("tag", "c").row(row) for row, _ in outcome.voters
        ]
        assert [verdict.vote_shares.get(label, 0) for label in model.classes] == pytest.approx(outcome.probabilities)


def test_answers_that_no_changed_row_voted_on_stay_as_they_were(tagged, tuned):
    before = tuned.explain(tagged)
    corrected = tagged[:1].with_columns(species=pl.lit("Gentoo"))
    after = tuned.update(add=corrected, remove="penguin number 200").explain(tagged)
    changed = {"penguin number 0", "penguin number 200"}
    same = [(a, b) for a, b in zip(before, after, strict=True) if changed.isdisjoint(v.id for v in a.neighbors)]
    same = [(a, b) for a, b in same if not a.unknown]  # the vote on a row with blanks is made from all the rows
    assert 200 < len(same) < len(tagged)
    assert all(a.probabilities == b.probabilities for a, b in same)
    assert after[0].neighbors[0].label == "Gentoo"
    assert tuned.explain(tagged) == before


@pytest.mark.parametrize("count", [2, 100])
@pytest.mark.parametrize("options", [{}, {"plain": True}])
def test_new_classes_and_categories_are_told_apart_after_saving(count, options, tmp_path):
    random = np.random.default_rng(0)
    shops = random.choice(list("abc"), 90)
    model = nearkin.fit(
        {"shop": shops, "x": random.random(90), "sells": np.char.add(shops, "s")}, "sells", k=1, use="shop", **options
    )
    names = [f"new{number}" for number in range(count)]
    new = {"shop": names, "x": [0.5] * count, "sells": [name.upper() for name in names]}
    model.update(add=new).update(add={"shop": "last", "x": 0.5, "sells": "LAST"}).save(tmp_path / "m.nkin")
    answers = nearkin.load(tmp_path / "m.nkin").predict({"shop": [*names, "last", "b"], "x": [0.5] * (count + 2)})
    assert answers["prediction"].to_list() == [*new["sells"], "LAST", "bs"]


def test_nothing_of_a_removed_row_is_left_in_the_file_or_a_pickle(tagged, tmp_path):
    lone = tagged[:1].with_columns(
        tag=pl.lit("a private name"), island=pl.lit("privateisle"), species=pl.lit("private")
    )
    model = nearkin.fit(pl.concat([tagged, lone]), "species", id="tag")
    assert b"private" in pickle.dumps(model)
    model = model.update(remove=["a private name"])
    model.save(tmp_path / "m.nkin")
    assert b"private" not in (tmp_path / "m.nkin").read_bytes() + pickle.dumps(model)
    assert nearkin.load(tmp_path / "m.nkin").explain(lone)[0].unseen == ("island",)


def test_without_an_id_rows_keep_their_numbers(six):
    model = nearkin.fit(six, "label", k=1).update(add={"x": 5, "y": 5, "label": "a "}, remove=[0, 5])
    assert [verdict.neighbors[0].row for verdict in model.explain({"x": [0.8, 5], "y": [1.0, 5]})] == [1, 6]


def test_labels_given_apart_are_taken_literally():
    model = nearkin.fit([[0.5], [1.5], [4.0]], labels=["a", "a", "b"], k=1).update([[9.0]], labels=["NA"])
    assert model.predict([[8.0]])["prediction"].item() == "NA"


def test_a_file_can_join_a_frames_model(tagged, tuned, tmp_path):
    tagged[:2].with_columns(body_mass_g=pl.Series([3750.5, None])).write_csv(tmp_path / "add.csv")
    model = tuned.update(add=tmp_path / "add.csv")
    assert model.explain(tagged[:1])[0].neighbors[0].cells["body_mass_g"] == 3750.5
    assert "replaced 2" in repr(model)


def test_numbers_and_groups_can_be_updated(tagged):
    model = nearkin.fit(tagged, target="body_mass_g", id="tag", group="year", k=1, plain=True)
    model = model.update(add=tagged[:1].with_columns(body_mass_g=9999))
    assert model.predict(tagged[:1])["prediction"].item() == pytest.approx(9999)
    assert len(set(model.state.data.groups)) == 3


def test_a_row_with_no_label_is_counted_and_replaces_nothing(tagged, tuned):
    with pytest.warns(nearkin.TableWarning, match="1 row with no label"):
        model = tuned.update(add=tagged[:1].with_columns(species=None))
    assert model.explain(tagged[:3]) == tuned.explain(tagged[:3])


def test_what_is_unclear_is_refused(tagged, tuned, six):
    for changes, cause in [
        ({"remove": ["nobody"]}, "no row whose tag is 'nobody'"),
        ({"remove": tagged["tag"]}, "would leave 0 rows"),
        ({"add": tagged[[0, 0]]}, "several rows whose tag"),
        ({"add": tagged.drop("tag")}, "no column 'tag'"),
        ({"add": tagged.drop("species")}, "no column 'species'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            tuned.update(**changes)
    with pytest.raises(ValueError, match="by its number"):
        nearkin.fit(six, "label").update(remove="r7")


@pytest.mark.parametrize("scale", [None, "min-max", "robust", "none"])
@pytest.mark.parametrize("rank", [0, 20, 40])
def test_a_removed_number_is_in_no_encoder(scale, rank):
    values = np.sort(np.random.default_rng(0).normal(size=41))
    model = nearkin.fit({"x": values, "c": [*"ab" * 20, "a"]}, "c", scale=scale, k=3).update(remove=rank)
    [encoder] = model.settings.space.encoders
    ends = encoder.center + encoder.spread * np.array([0, 1, encoder.table[0, -1]])
    assert not np.isclose([*encoder.knots, *ends], values[rank], rtol=1e-9).any()


def test_removing_a_knot_moves_no_other_row(tagged, tuned):
    heaviest = tagged.filter(pl.col("body_mass_g") == pl.col("body_mass_g").max())["tag"].item()
    before, after = (model.similar(k=1) for model in (tuned, tuned.update(remove=heaviest)))
    both = before.join(after, on=["id", "neighbor_id"])
    both = both.filter(pl.col("id").is_in(tagged.drop_nulls().filter(pl.col("sex") != "NA")["tag"].to_list()))
    assert len(both) > 320
    assert both["distance"].to_numpy() == pytest.approx(both["distance_right"].to_numpy())


@pytest.mark.parametrize(("typed", "rows"), [("7.0", 4), ("0102", 3), ("7.5", 4), ("x1", 4)])
def test_an_added_id_changes_no_other(typed, rows):
    model = nearkin.fit({"n": [2**60 + 1, 2**60 + 2, 102], "x": [1, 2, 4], "c": [*"aab"]}, "c", id="n", k=1)
    ids = model.update(add={"n": typed, "x": 9, "c": "b"}).similar(k=1)["id"].cast(pl.String)
    assert ids.n_unique() == len(ids) == rows
    assert ids[:2].to_list() == [str(2**60 + 1), str(2**60 + 2)]


def test_a_row_number_is_never_used_twice(six, tmp_path):
    nearkin.fit(six, "label", k=1).update(remove=5).save(tmp_path / "m.nkin")
    model = nearkin.load(tmp_path / "m.nkin").update(add={"x": 5, "y": 5, "label": "A"})
    assert model.explain({"x": 5, "y": 5})[0].neighbors[0].row == 6


def test_groups_are_stored_without_their_ids_and_an_added_row_joins_its_own():
    def table(people):
        return {"who": [f"person {n}" for n in people], "x": np.sin(np.arange(len(people))), "c": np.array(people) % 2}

    model = nearkin.fit(table(np.arange(200) // 2), "c", group="who", plain=True)
    assert model.state.data.groups.max() < 100 * 16
    groups = model.update(add=table([7])).state.data.groups
    assert groups[-1] == groups[14] == groups[15]
    assert len(set(groups)) > 80
