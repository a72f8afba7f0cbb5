from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matrices import dataset

from nearkin.data import splits
from nearkin.data.duplicates import copies
from nearkin.data.order import sample_rows, shuffled


def numbers(values, labels):
    return dataset(np.asarray(values, float), np.zeros(np.shape(values)[1], bool), labels)


def copied_rows(values, labels):
    return len(values) - len(np.unique(copies(numbers(values, labels))))


def test_detailed_rows_that_repeat_are_copies():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(300, 4)).round(2), rng.integers(0, 2, 300)
    for rows in (np.arange(900) % 300, np.r_[:300, 7], np.r_[:300, np.arange(120) % 12]):
        assert copied_rows(values[rows], labels[rows]) == len(rows) - 300


def test_a_coarse_table_that_was_repeated_whole_has_copies():
    values = np.random.default_rng(0).integers(0, 4, (400, 5))
    assert copied_rows(values, values[:, 0]) == 0
    assert copied_rows(np.tile(values, (2, 1)), np.tile(values[:, 0], 2)) >= 400


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["yes or no", "survey", "one-hot", "one column", "catalog", "mostly zeros"])
def test_rows_that_are_equal_by_nature_are_not(shape, seed):
    rng = np.random.default_rng(seed)
    mood = rng.normal(size=(2000, 1))
    values = {
        "yes or no": rng.integers(0, 2, (2000, 3)),
        "survey": (mood + rng.normal(size=(2000, 8))).round().clip(-2, 2),
        "one-hot": np.eye(6)[rng.integers(0, 6, (2000, 4))].reshape(2000, -1),
        "one column": mood.round(2),
        "catalog": rng.normal(size=(8, 10))[rng.integers(0, 8, 2000)],
        "mostly zeros": rng.normal(size=(2000, 5)) * (rng.random((2000, 5)) < 0.3),
    }[shape]
    assert copied_rows(values, (values.sum(axis=1) > 1) * 1) == 0


def test_repeats_with_different_outcomes_are_separate_events():
    rng = np.random.default_rng(0)
    assert copied_rows(rng.normal(size=(200, 5)).repeat(6, axis=0), rng.integers(0, 2, 1200)) == 0


@st.composite
def tables(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(60, 150))
    originals = np.r_[:rows, rng.integers(0, rows, draw(st.sampled_from([0, 8])))]
    data = numbers(rng.normal(size=(rows, 4))[originals], rng.integers(0, 3, rows)[originals])
    groups = rng.integers(0, 30, len(data)) * 10**15 if draw(st.booleans()) else None
    times = np.where(rng.random(len(data)) < 0.05, np.nan, rng.integers(0, 40, len(data)))
    return replace(data, groups=groups, times=times if draw(st.booleans()) else None), originals, rng


@given(tables())
def test_no_known_row_is_a_scored_rows_copy_group_or_future(table):
    data, originals, _ = table
    turns = splits.folds(data, 3)
    for known, scored in turns + splits.cross_fitting_folds(data):
        assert not set(originals[known]) & set(originals[scored])
        assert data.groups is None or not set(data.groups[known]) & set(data.groups[scored])
    if data.times is None:
        assert sorted(np.concatenate([scored for _, scored in turns])) == list(range(len(data)))
    else:
        assert all(data.times[known].max() < data.times[scored].min() for known, scored in turns)


@given(tables())
def test_the_same_rows_are_held_out_in_any_order(table):
    data, originals, rng = table
    order = rng.permutation(len(data))
    moved = replace(data.take(order), features=data.features.take(order).select([2, 0, 3, 1]))
    first, second = ([scored for _, scored in splits.folds(each, 1)] for each in (data, moved))
    assert [sorted(originals[rows]) for rows in first] == [sorted(originals[order[rows]]) for rows in second]


@pytest.mark.parametrize(("field", "word"), [("groups", "groups"), ("times", "dates")])
def test_one_group_or_one_date_is_refused(field, word):
    data = numbers(np.arange(20)[:, None], np.arange(20) % 2)
    with pytest.raises(splits.TooFewRows, match=f"too few {word}"):
        splits.folds(replace(data, **{field: np.ones(20, int if field == "groups" else float)}), 1)


def test_a_sample_takes_copies_in_proportion():
    data = numbers(np.repeat([0, 1, 2], [7000, 2000, 1000])[:, None], np.zeros(10_000, int))
    data = data.take(shuffled(data))
    counts = np.unique(data.features.values[sample_rows(data, 1000)], return_counts=True)[1]
    assert counts == pytest.approx([700, 200, 100], abs=40)


def test_a_rare_class_is_asked_about_more_but_counts_the_same():
    labels = (np.arange(5000) % 50 == 0) * 1
    holdout = splits.Holdout.of(numbers(np.arange(5000)[:, None], labels)).some(500)
    assert labels[holdout.rows].mean() > 0.1
    assert np.average(labels[holdout.rows], weights=holdout.weights) == pytest.approx(0.02)
