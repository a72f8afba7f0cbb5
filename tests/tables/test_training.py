import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from matrices import plan_from_json, plan_to_json

from nearkin.tables import (
    fill_labels,
    read_labeled,
    read_table,
    read_targets,
    read_training,
    write_table,
)

ROWS = np.arange(200)


def set_aside(first, labels=ROWS % 7 % 2, **options):
    """Why a first column is set aside, which must be the same in any order of rows."""
    first, labels, reasons = np.array(first), np.array(labels)[: len(first)], set()
    for order in (np.arange(len(first)), np.random.default_rng(0).permutation(len(first))):
        table = {"Nomor": first[order], "x": np.sin(order), "y": labels[order]}
        reasons.add(read_training(table, "y", **options).plan.set_aside.get("Nomor"))
    [reason] = reasons
    return reason


def test_a_leading_counter_may_have_gaps_or_a_repeat_but_a_measurement_is_kept():
    random = np.random.default_rng(0)
    assert set_aside([*range(1, 60), *range(59, 100)]) == "a row counter"
    assert set_aside(random.choice(900, 200, replace=False)) == "a row counter"
    assert set_aside(np.arange(1801, 2001)) is None
    for high in (50, 200, 1000, 2000, 5000, 10**5):
        assert {set_aside(random.integers(0, high, 200)) for _ in range(5)} == {None}


def test_a_code_of_the_label_is_set_aside_unless_the_table_is_too_small_to_tell():
    labels = np.array(["ash", "elm", "oak"])[ROWS % 3]
    assert set_aside(ROWS % 3 * 10, labels) == set_aside(np.char.upper(labels), labels) == "a code of the label"
    assert set_aside(ROWS % 3, labels, use="Nomor") is None
    assert set_aside(ROWS[:9] % 3, labels) is None
    assert set_aside(ROWS % 6, labels) is set_aside(ROWS % 3 > 0, labels) is None
    assert read_training({"x": ROWS % 3, "y": labels}, "y").plan.names == ["x"]
    copied = {"x": np.sin(ROWS), "copy": ROWS / 7, "y": ROWS / 7}
    assert read_training(copied, target="y").plan.names == ["x"]


def test_an_id_that_repeats_points_to_the_group_option():
    for ids, is_noted in [(ROWS // 2, True), (ROWS, False)]:
        notes = read_training({"patient_id": ids, "x": np.sin(ROWS), "y": ROWS % 7 % 2}, "y").notes
        assert any("--group" in note for note in notes) == is_noted


def test_a_target_is_read_as_any_number_and_rows_without_one_are_counted(save):
    table = read_labeled(save("x;price\n1;1.200,50 €\n2;-\n4;900 €\n8;\n"), "price")
    training = read_training(table, target="price")
    assert (training.targets.tolist(), training.labels) == ([1200.5, 900], None)
    assert training.notes == ("Set aside 2 rows with no target.",)
    plan = plan_from_json(json.loads(json.dumps(plan_to_json(training.plan))))
    np.testing.assert_array_equal(plan.targets(read_table({"x": [1, 2], "PRICE": ["1.500", ""]})), [1500, np.nan])
    np.testing.assert_array_equal(read_targets([1, None, "2.5"]), [1, np.nan, 2.5])
    filled = fill_labels(table, plan, pl.Series([None, 1.234, None, None]))
    assert filled.cells["price"].to_list() == ["1.200,50 €", "1,2340 €", "900 €", None]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (["a", "b", "c"], "'a' is not a number.*--label"),
        ([1, np.inf, 3], "not a finite number"),
        ([True, False, True], "holds Boolean, not numbers"),
        ([None, "?", ""], "no row of the table has a target"),
    ],
)
def test_a_target_that_is_no_number_is_refused(targets, message):
    for options in ({"target": "y"}, {"target": targets, "ignore": "y"}):
        with pytest.raises(ValueError, match=message):
            read_training({"x": [1, 2, 4], "y": targets}, **options)


def test_a_constant_target_gets_a_note_and_no_label_is_needed():
    assert "every estimate will be that" in read_training({"x": [1, 2], "y": [5, 5]}, target="y").notes[0]
    assert read_training({"x": [1, 2], "y": [5, 6]}, labeled=False).features.tolist() == [[1, 5], [2, 6]]


def test_groups_and_times_are_read_alike_in_later_tables():
    table = {"who": ["Ann", "ann ", "Bo", None, None], "day": ["1970-01-02"] * 5, "x": [1, 2, 4, 8, 9], "y": [*"ababa"]}
    training = read_training(table, "y", group="who", time="day")
    assert (training.plan.names, training.times.tolist()) == (["x"], [1] * 5)
    assert training.groups[0] == training.groups[1]
    assert len(set(training.groups)) == 4
    plan = plan_from_json(json.loads(json.dumps(plan_to_json(training.plan))))
    later = read_table({"x": [0], "WHO": ["BO"], "day": ["3 Jan 1970"]}, plan)
    assert (plan.groups(later).tolist(), plan.times(later).tolist()) == ([training.groups[2]], [2])
    with pytest.raises(ValueError, match="--time needs a column of dates or numbers"):
        read_training(table, "y", time="who")


def test_a_duration_and_a_plain_number_are_never_confused():
    waits = {"wait": [timedelta(hours=6), timedelta(hours=30)]}
    timed, counted = (read_training(table, labeled=False).plan for table in (waits, {"wait": [6, 30]}))
    for table in (waits, {"wait": ["6:00", "1 day, 6:00:00"]}, {"wait": np.array([6, 30], "m8[h]")}):
        assert timed.features(read_table(table)).tolist() == [[0.25], [1.25]]
    for plan, table in ((timed, {"wait": [6]}), (counted, waits)):
        with pytest.raises(ValueError, match="wait"):
            plan.features(read_table(table))
    assert read_training(waits, labeled=False, categories="wait").plan.columns[0].categories == ("30:00:00", "6:00:00")


@pytest.mark.parametrize(
    ("source", "values"),
    [
        (np.ma.masked_equal([[1], [-9], [3]], -9), [1, np.nan, 3]),
        (list(np.ma.masked_equal([[1], [-9], [3]], -9)), [1, np.nan, 3]),
        ({"x": np.ma.masked_equal(["b", "gap", "a"], "gap")}, [1, np.nan, 0]),
        ({"x": list(np.ma.masked_equal([1, -9, 3], -9))}, [1, np.nan, 3]),
        ({"x": list(np.array(["1970-01-02", "NaT", "1970-01-04"], "M8[ns]"))}, [1, np.nan, 3]),
        (list(np.array([["1970-01-02"], ["1970-01-04"]], "M8[ns]")), [1, 3]),
        ({"x": ["1970-02", "Mar 1970", "01/1970"]}, [31, 59, 0]),
        ({"x": ["2010-11", "2011-12", "2012-13"]}, [2010, 2011, 2012]),
        ({"x": ["23:30", "30:00"]}, [23.5 / 24, 1.25]),
    ],
)
def test_masks_months_and_moments_keep_their_meaning(source, values):
    np.testing.assert_array_equal(read_training(source, labeled=False).features[:, 0], values)


def test_filling_leaves_single_precision_targets_as_they_were():
    table = read_labeled(pl.DataFrame({"x": [1, 2, 4], "y": pl.Series([0.1, None, 0.7], dtype=pl.Float32)}))
    filled = fill_labels(table, read_training(table, target="y").plan, pl.Series([None, 0.3, None]))
    assert filled.cells.write_csv() == "x,y\n1,0.1\n2,0.3\n4,0.7\n"


def test_filling_durations_keeps_their_type():
    table = read_labeled({"x": [1, 2, 4], "y": [timedelta(hours=1), None, timedelta(hours=3)]})
    filled = fill_labels(table, read_training(table, target="y").plan, pl.Series([None, 1 / 12, None]))
    assert filled.cells["y"].to_list() == [timedelta(hours=hours) for hours in (1, 2, 3)]


def test_a_huge_number_is_refused_by_its_cell_unless_its_column_is_set_aside(save):
    with pytest.raises(ValueError, match=r"table.csv, row 2 \(line 3\), column 'x': '-1.79e308' is beyond 1e\+300"):
        read_training(save("x,y\n1,a\n-1.79e308,b\n"), "y")
    assert read_training(save("x,z,y\n1,1e308,a\n2,1e308,b\n"), "y").plan.set_aside == {"z": "constant"}


@pytest.mark.parametrize(
    ("dtype", "endless"),
    [(pl.Date, 2**31 - 1), (pl.Date, -800_000), (pl.Datetime("us"), 2**63 - 1), (pl.Duration("ms"), -(2**62))],
)
def test_a_date_out_of_range_is_refused_wherever_it_would_be_shown(tmp_path, dtype, endless):
    frame = pl.DataFrame({"x": [1, 2], "until": pl.Series([5, endless]).cast(dtype), "y": ["a", "b"]})
    frame.write_parquet(path := tmp_path / "in.parquet")
    plan = read_training(frame.with_columns(until=pl.Series([5, 6]).cast(dtype)), "y").plan
    for use in (
        lambda: read_training(path, "y"),
        lambda: read_training(path, "y", id="until"),
        lambda: read_training(path, "until"),
        lambda: plan.features(read_table(path, plan)),
        lambda: write_table(read_table(path), tmp_path / "out.csv"),
        lambda: write_table(read_table(path), tmp_path / "out.xlsx"),
    ):
        with pytest.raises(ValueError, match=r"in.parquet, row 2 .*'until': the date or time is out of range"):
            use()
    assert read_training(path, "y", ignore="until").plan.names == ["x"]
