import datetime
import decimal
import json
import multiprocessing
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matrices import plan_from_json, plan_to_json

from nearkin.tables import read_table, read_training
from nearkin.tables.pool import LONG_COLUMN

RANDOM = np.random.default_rng(0)
ROWS = 200


def learn(values, name="x", **options):
    """Train on one column, beside a plain measurement."""
    rows = np.arange(len(values))
    return read_training({name: values, "other": np.sin(rows), "y": rows % 7 % 2}, "y", **options)


def kind_of(values, name="x", **options):
    plan = learn(values, name, **options).plan
    return plan.set_aside.get(name) or plan.columns[0].kind


def replay(plan, values):
    return plan.features(read_table({"x": values, "other": np.zeros(len(values))}, plan))[:, 0]


@pytest.mark.parametrize("copies", [1, LONG_COLUMN])
@pytest.mark.parametrize(
    ("written", "values"),
    [
        ([" 1.5", "2e3 ", "+.5", "?"], [1.5, 2000, 0.5, np.nan]),
        (["1,5", "1.234,5", "1.234", "1,234"], [1.5, 1234.5, 1234, 1.234]),
        (["1,234.5", "1,234", "1.234", "12,34,567"], [1234.5, 1234, 1.234, 1234567]),
        (["1\N{NO-BREAK SPACE}234,5", "1'000"], [1234.5, 1000]),
        (["(12.5)", "3-", "\N{MINUS SIGN}4", "\N{FULLWIDTH DIGIT FIVE}"], [-12.5, -3, -4, 5]),
        (["$5", "-$1,200.50", "7 $"], [5, -1200.5, 7]),
        ([" $1,200.50 ", " $-   ", " $(12.00)", "$   7.00", "-   €"], [1200.5, 0, -12, 7, 0]),
        (["39.1 mm", "40mm", "41"], [39.1, 40, 41]),
        (["5%", "12.5 %"], [5, 12.5]),
        (["1970-01-02", "1970/2/1", "1970-01-01T12:00:00Z", "1970-01-01 06:00:00.0", "NA"], [1, 31, 0.5, 0.25, np.nan]),
        (["1970-01-01 12:00+06:00", "1/1/1970 6:00 PM"], [0.25, 0.75]),
        (["31/01/1970", "01/02/70"], [30, 31]),
        (["1/31/1970", "01/02/1970"], [30, 1]),
        (["01.02.1970", "2 Jan 1970", "January 3rd, 1970", "04-Jan-70", "Mon, 5 Jan 1970"], [31, 1, 2, 3, 4]),
        (["06:00", "18:00:00"], [0.25, 0.75]),
        (["Yes", "no ", "Y", ""], [1, 0, 1, np.nan]),
        (["TRUE", "false"], [1, 0]),
        ([f"{n}1st" for n in range(2, 30)], [10 * n + 1 for n in range(2, 30)]),
        (["ZA", "NA", "BW", "", "ZA"], [2, 1, 0, np.nan, 2]),
        (["New York", "new  york", "Newyork.", "None", "?", "Cafe\u0301", "CAFÉ"], [1, 1, 1, 2, np.nan, 0, 0]),
    ],
)
def test_cells_are_read_alike_in_short_and_long_columns(written, values, copies):
    training = learn(written * copies)
    np.testing.assert_array_equal(training.features[:, 0], values * copies)
    np.testing.assert_array_equal(replay(training.plan, written), values)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.datetimes(datetime.datetime(1800, 1, 1), datetime.datetime(2200, 1, 1)), min_size=2, unique=True))
def test_a_moment_is_the_same_number_typed_or_as_text(moments):
    training = learn(moments, use="x")
    days = [(moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1) for moment in moments]
    np.testing.assert_allclose(training.features[:, 0], days, atol=1e-9)
    for copies in (1, LONG_COLUMN // 2):
        text = [moment.isoformat() for moment in moments] * copies
        assert replay(training.plan, text).tolist() == training.features[:, 0].tolist() * copies


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, np.inf], "row 2 .* not a finite number"),
        (["1,234", "2,345"], "decimal comma or a thousands comma"),
        (["01/02/2024", "01/03/2024"], "day or the month first"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "'01/15/2024' in row 3 has the month first"),
    ],
)
def test_an_infinite_or_ambiguous_cell_is_an_error(values, message):
    with pytest.raises(ValueError, match=message):
        learn(values)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("Id", np.arange(6), "an id"),
        ("customerID", RANDOM.integers(0, 10**8, ROWS), "an id"),
        ("Sample Number", np.arange(ROWS) // 2, "an id that repeats"),
        ("Unnamed: 0", RANDOM.permutation(ROWS), "an id"),
        ("n", RANDOM.permutation(ROWS) + 1, "a row counter"),
        ("n", RANDOM.permutation(250)[:ROWS] + 5000, "a row counter"),
        ("ticket", [f"T{n}" for n in range(ROWS)], "nearly all different"),
        ("ticket", [f"T{n}" for n in range(2 * LONG_COLUMN)], "nearly all different"),
        ("story", [f"it was day {n}" for n in range(ROWS)], "free text"),
        ("Comments", ["nest not seen", "no blood sample"] * 9, "text"),
        ("x", ["a", "A "] * 5, "constant"),
        ("x", ["NA", None] * 5, "empty"),
        ("x", [{"a": 1}, {"a": 2}], "not numbers or text"),
        ("store_id", np.arange(ROWS) % 7, "category"),
        ("doors", ["2", "3", "4", "5more"] * 9, "category"),
        ("answer", ["I do not agree at all", "I agree very much"] * 9, "category"),
        ("income", RANDOM.choice(10**6, ROWS, replace=False), "number"),
        ("index", RANDOM.choice(10**4, ROWS, replace=False), "an id"),
        ("row", np.arange(ROWS) // 2, "number"),
        ("year", np.arange(1800, 2000), "number"),
        ("age", np.arange(18, 66), "number"),
        ("Reynolds number", RANDOM.integers(0, 10**5, ROWS), "number"),
        ("acid", RANDOM.integers(0, 10**5, ROWS), "number"),
        ("pipe ID", RANDOM.random(ROWS), "number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_column_is_does_not_depend_on_row_order(name, values, kind):
    shuffled = [values[index] for index in np.random.default_rng(1).permutation(len(values))]
    assert kind_of(values, name) == kind_of(shuffled, name) == kind


def test_an_unnamed_first_column_is_an_id_only_if_it_looks_like_a_serial_number(save):
    for low, high, set_aside in [(10**6, 10**7, {"column_1": "an id"}), (0, 90_000, {})]:
        text = "".join(f"{n},{n % 7},{n % 2}\n" for n in np.random.default_rng(0).integers(low, high, ROWS))
        assert read_training(save(text), -1).plan.set_aside == set_aside


def test_options_override_the_plan():
    assert kind_of(np.arange(30), "id", use="ID") == "number"
    assert kind_of([1, 2, 3], categories=["x"]) == "category"
    assert kind_of([f"T{n}" for n in range(30)], use=[0]) == "category"
    assert learn(["1", "oops", "3"], ignore="x").plan.names == learn([1, 2, 3], id="x").plan.names == ["other"]
    with pytest.raises(ValueError, match="'5more' is not a number"):
        learn(["2", "4", "5more"] * 9, numbers="x")
    with pytest.raises(ValueError, match="both --ignore and --numbers"):
        learn([1, 2], ignore="x", numbers="x")


def test_a_change_to_categories_is_never_silent():
    assert "'x' as categories" in learn(["2", "3", "4", "5more"] * 9).notes[0]


def test_a_word_that_is_neither_yes_nor_no_is_reported():
    plan = learn(["yes", "no"]).plan
    table = read_table({"x": ["maybe", "NA", "no"], "other": [0, 0, 0]})
    assert plan.unseen(table, plan.features(table)) == {"x": ["maybe"]}


def test_a_compared_column_that_comes_twice_is_refused(save):
    with pytest.raises(ValueError, match="two columns called 'x'"):
        learn([1, 2]).plan.features(read_table(save("x,other,x\n1,2,3\n")))


def test_a_counter_is_kept_if_it_is_all_there_is_but_an_id_is_not():
    assert read_training({"x": range(50), "y": [0, 1] * 25}, "y").plan.names == ["x"]
    with pytest.raises(ValueError, match=r"no column to compare: 'id' \(an id\)"):
        read_training({"id": range(50), "y": [0, 1] * 25}, "y")


@pytest.fixture
def plan():
    return read_training({"Bill length": [1.0, 2, 3], "site": ["a", "b", "a"], "y": [0, 1, 0]}, "y").plan


def test_new_columns_match_in_any_order_case_or_spacing(plan):
    table = read_table({"extra": [0, 0, 0], "SITE": ["B", "moon", "moon"], "bill_length": [5, 6, None]}, plan)
    features = plan.features(table)
    np.testing.assert_array_equal(features, [[5, 1], [6, -1], [np.nan, -1]])
    assert plan.nothing_to_compare(features).tolist() == [False, False, True]
    assert plan.unseen(table, features) == {"site": ["moon"]}
    assert plan.cells(table).row(0, named=True) == {"Bill length": 5, "site": "B"}


def test_typed_values_may_leave_columns_out_but_a_table_may_not(plan):
    np.testing.assert_array_equal(plan.features(read_table({"bill length": "2,5"}, plan)), [[2.5, np.nan]])
    with pytest.raises(ValueError, match="Did you mean 'Bill length'"):
        plan.features(read_table({"bil length": "2"}, plan))
    with pytest.raises(ValueError, match=r"no column 'site'.* Did you mean 'sites'"):
        plan.features(read_table({"bill length": [2], "sites": ["a"]}, plan))
    with pytest.raises(ValueError, match="by position it needs 2 or 3"):
        read_table(np.zeros((1, 5)), plan)


@pytest.mark.parametrize("rows", [[[7, "b"]], [7, "b"], [{"site": "b", "Bill length": 7}], np.array([["7", "b"]])])
def test_rows_come_in_many_shapes(plan, rows):
    assert plan.features(read_table(rows, plan)).tolist() == [[7, 1]]


@pytest.mark.parametrize("name", ["^x.*$", "*", "line"])
def test_a_column_may_have_any_name(name):
    training = learn(["1 mm", "2 mm", "?"] * LONG_COLUMN, name)
    np.testing.assert_array_equal(training.plan.features(training.table.take(np.arange(3)))[:, 0], [1, 2, np.nan])


@pd.option_context("mode.string_storage", "python")
def test_a_pandas_frame_of_any_types_needs_no_pyarrow(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    frame = pd.DataFrame(
        {
            "int": pd.array([1, None, 3], "Int64"),
            "text": ["b", None, "a"],
            "mixed": [1, "2.5", np.nan],
            "flag": pd.array([True, None, False], "boolean"),
            "coded": pd.Categorical([30, None, 10]),
            "day": pd.to_datetime(["1970-01-02", None, "1970-01-03"]),
            "zoned": pd.to_datetime(["1970-01-02 06:00+06:00", None, "1970-01-03 06:00+06:00"]),
            "span": pd.to_timedelta([1, None, 2], "D"),
            "money": [decimal.Decimal("1.5"), None, decimal.Decimal("2")],
            "half": np.array([1, np.nan, 2], np.float16),
            7: pd.Categorical([5, 6, 5]),
        }
    ).set_axis([9, 4, 2])
    training = read_training(frame, 7)
    expected = [[1, 1, 1, 1, 1, 1, 1, 1, 1.5, 1], [np.nan, np.nan, 2.5, *[np.nan] * 7], [3, 0, np.nan, 0, 0, *[2] * 5]]
    np.testing.assert_array_equal(training.features, expected)
    np.testing.assert_array_equal(training.plan.features(read_table(frame.iloc[2], training.plan)), expected[2:])
    assert training.labels.classes.to_list() == [5, 6]


def test_editing_an_array_afterwards_changes_nothing():
    array = np.asfortranarray(RANDOM.random((4, 2)))
    training = read_training(array, labels=[0, 1, 0, 1])
    before, array[:] = array.copy(), 0
    np.testing.assert_array_equal(training.plan.features(training.table), before)


def test_a_plan_survives_json_and_a_damaged_one_is_refused(plan):
    data = json.loads(json.dumps(plan_to_json(plan)))
    assert plan_from_json(data) == plan
    column = data["Plan"]["columns"][1]["Column"]
    damage = [{"columns": []}, {"header": 3}, {"label": "z"}, {"set_aside": {}}, {"decimal": ";"}]
    edits = ({"kind": "x"}, {"categories": ["a", "a"]}, {"unit": 1})
    for edit in [*damage, *({"columns": [{"Column": column | edit}]} for edit in edits)]:
        with pytest.raises(ValueError, match="plan"):
            plan_from_json({"Plan": data["Plan"] | edit})


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_plan_is_replayed_after_a_fork(save, small_blocks):
    path = save("x;day;site;ok;y\n" + '1,5;2024-01-31;"a;b";yes;p\n2;2024-02-01;c;no;q\n' * LONG_COLUMN)
    training = read_training(path, "y")
    sources = [path, training.table.cells, pl.concat([training.table.cells] * 2).head(2 * LONG_COLUMN)]

    def child():
        for source in sources:
            table = read_table(source, training.plan)
            np.testing.assert_array_equal(training.plan.features(table), training.features)
            assert training.plan.cells(table.take(np.arange(1))).row(0) == ("1,5", "2024-01-31", "a;b", "yes")

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_percentages_are_never_out_by_a_factor_of_100():
    from_a_workbook, from_its_export = learn(["0.24", "0.05"]).plan, learn(["24%", "5%"]).plan
    np.testing.assert_array_equal(replay(from_a_workbook, ["24%", "5 %", "0.1", ""]), [0.24, 0.05, 0.1, np.nan])
    assert replay(from_its_export, ["0.5%", "1%"]).tolist() == [0.5, 1]
    assert replay(from_its_export, ["24", "0.5"]).tolist() == [24, 0.5]
    for fractions in (["0", "0.24"], [0, 0.24]):
        with pytest.raises(ValueError, match=r"row 2 .* could be a fraction or a percentage"):
            replay(from_its_export, fractions)
    with pytest.raises(ValueError, match="'24%' could be on either scale"):
        replay(learn(["24", "5"]).plan, ["24%"])
    named = learn(["0.24", "0.05"], "rate %").plan
    with pytest.raises(ValueError, match="'24%' could be on either scale"):
        named.features(read_table({"rate %": ["24%"], "other": [0]}, named))


def test_occasional_short_notes_are_text():
    assert kind_of(["call back", "VIP", *[""] * 8] * 5, "Notes") == "text"
    assert kind_of(["red wine", "white wine"] * 5, "description") == "category"
