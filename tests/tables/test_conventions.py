import datetime
import io
import sys

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nearkin.tables import read_batches, read_table, read_training
from nearkin.tables.files import records
from nearkin.tables.parsing.conventions import Evidence
from nearkin.tables.parsing.dates import Calendar, split_date
from nearkin.tables.parsing.tokens import Split

NUMBERS = ["1.234", "2,345", "7", "2.5", "3,5", "1.234,5", "1,234.5", ""]
DATES = ["01/02/2024", "03/04/2024", "31/01/2024", "01/31/2024", "2024-05-06", ""]
TRAINING = [
    {"a": a, "b": [1.5, 2.5], "day": day}
    for a in ([1.5, 2.5], ["1.5", "2.5"], ["1,5", "2,5"])
    for day in (["2024-01-01", "2024-01-02"], ["31/01/2024", "01/02/2024"])
]


def plan_of(**columns):
    return read_training(columns, labeled=False).plan


def outcome(read):
    try:
        return np.nan_to_num(read(), nan=-1).tolist()
    except ValueError:
        return "refused"


def a_column_of(spellings):
    """Mostly one spelling, as in real files, with a few others."""
    cell = st.sampled_from(spellings)
    return st.tuples(cell, cell, st.sampled_from([0, 1, 2, 40])).map(lambda c: [c[1]] * c[2] + [c[0]] * (300 - c[2]))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    columns=st.tuples(a_column_of(NUMBERS), a_column_of(NUMBERS), a_column_of(DATES)),
    unused=a_column_of(NUMBERS + DATES),
    training=st.sampled_from(TRAINING),
    separator=st.sampled_from(",;\t"),
    options=st.sampled_from([{}, {}, {"decimal": ",", "date_order": "mdy"}]),
    seed=st.integers(0, 100),
)
def test_no_value_depends_on_row_order_batches_or_unused_columns(
    tmp_path_factory, columns, unused, training, separator, options, seed
):
    path, plan = tmp_path_factory.getbasetemp() / "new.csv", plan_of(**training)

    def read(order, extra, characters):
        rows = [("n", "a", "b", "day", "unused"), *((row, *(c[row] for c in (*columns, extra))) for row in order)]
        path.write_text("".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(records, "LEAST_BLOCK_CHARACTERS", characters)
            patch.setattr(records, "MOST_BLOCK_CHARACTERS", characters)
            return [
                outcome(lambda whole=whole: whole()[np.argsort(order)])
                for whole in (
                    lambda: plan.features(read_table(path, plan, **options)),
                    lambda: np.vstack([plan.features(batch) for batch in read_batches(path, plan, **options)]),
                    lambda: read_training(path, labeled=False, ignore=["n", "unused"], use="a", **options).features,
                )
            ]

    clean = read(np.arange(300), ["x"] * 300, 1 << 20)
    assert clean[0] == clean[1]
    for order in (np.arange(300)[::-1], np.random.default_rng(seed).permutation(300)):
        assert read(order, unused, 2000 + 10 * seed) == clean


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.from_regex(r"[-$]?[0-9]{0,4}([., ][0-9]{1,4}){0,3}%?|[0-3]?[0-9][-/][0-3]?[0-9]/(20)?24", fullmatch=True))
def test_the_evidence_of_a_cell_agrees_with_its_readings(text):
    if "/" in text:
        kind, readings = "date", Calendar().days(split_date(text))
    else:
        split = Split([text])
        assume(len(split.numerals) == 1)
        kind, readings = "number", [split.values(mark)[0] if split.fits(mark)[0] else np.nan for mark in ".,"]
    first, second = np.isfinite(readings)
    evidence = Evidence(kind).add(read_table({"x": [text]}), "x")
    if first != second:
        assert evidence.shown == [{"number": ".,", "date": ("dmy", "mdy")}[kind][int(second)]]
    elif first:
        assert (evidence.shown, evidence.ambiguous or readings[0] == readings[1]) == ([], True)


def test_one_mistyped_cell_turns_no_other_round():
    plan = plan_of(day=["31/01/1970", "01/02/1970"], x=["1.5", "2.5"])
    dates = {"day": ["02/01/1970"] * 9 + ["01/13/1970"], "x": [1] * 10}
    with pytest.raises(ValueError, match=r"'01/13/1970' in row 10 has the month first, but the training.*--date-order"):
        read_table(dates, plan)
    assert plan.features(read_table(dates, plan, date_order="mdy"))[0, 0] == 31
    assert "for missing: '01/13/1970'" in read_table(dates, plan, date_order="dmy").notes[0]
    numbers = {"day": [None] * 10, "x": ["1.234"] * 9 + ["2,5"]}
    with pytest.raises(ValueError, match=r"'2,5' in row 10 has a decimal comma.*--decimal"):
        read_table(numbers, plan)
    assert plan.features(read_table(numbers, plan, decimal="."))[-2:, 1].tolist() == [1.234, 2.5]


def test_a_file_that_is_plainly_in_the_other_order_is_read_so():
    plan = plan_of(day=["31/01/1970", "01/02/1970"])
    days = [f"{datetime.date(1970, 1, 1) + datetime.timedelta(day):%m/%d/%Y}" for day in range(45)]
    for options in ({}, {"date_order": "dmy"}):
        assert plan.features(read_table({"day": days}, plan, **options))[:, 0].tolist() == list(range(45))


@pytest.mark.parametrize(
    ("trained", "text", "value"),
    [
        ([1.5, 2.5], 'x,z,unused\n1.234,1,"3,4"\n', 1.234),
        ([1.5, 2.5], "x;z;unused\n1.234;1;3,4\n", 1.234),
        ([1.5, 2.5], "x;z\n1.234;3,4\n", 1234),
        ([1.5, 2.5], "x;z\n1,234;3\n", 1.234),
        ([1.5, 2.5], 'x,z\n"1,234",3\n', 1234),
        ([1.5, 2.5], "x\tz\n1,234\t3\n", None),
        (["1,5", "2,5"], 'x,z\n"1,234",3\n', 1.234),
        (["1,5", "2,5"], "x,z\n1.234,3\n", None),
        (["1.5", "2.5"], "x;z\n1,234;3,4\n", None),
    ],
)
def test_a_silent_column_follows_the_other_evidence_unless_that_conflicts(save, trained, text, value):
    plan = plan_of(x=trained, z=[1, 2])
    if value is None:
        with pytest.raises(ValueError, match="--decimal"):
            plan.features(read_table(save(text), plan))
    else:
        assert plan.features(read_table(save(text), plan))[0, 0] == value


def test_a_pipe_that_turns_out_misread_is_an_error(small_blocks, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x\n" + b"1.234\n" * 400 + b"2,5\n" * 400)))
    with pytest.raises(ValueError, match="--decimal"):
        list(read_batches("-", plan_of(x=[1, 2])))


def test_an_option_is_checked():
    with pytest.raises(ValueError, match="--date-order is 'dmy' or 'mdy', not 'ymd'"):
        read_table({"x": [1]}, date_order="ymd")
