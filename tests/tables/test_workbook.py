import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from matrices import plan_from_json, plan_to_json

from nearkin.tables import (
    checked_batches,
    fill_labels,
    limits,
    read_batches,
    read_labeled,
    read_table,
    read_training,
    write_table,
)
from nearkin.tables.files.values import Percentage


@pytest.fixture
def sheet(tmp_path):
    """Write a workbook whose first column has a number format."""

    def write(rows, code="General", more=lambda book, page: None, **options):
        with xlsxwriter.Workbook(tmp_path / "in.xlsx", options) as book:
            page, style = book.add_worksheet(), book.add_format({"num_format": code})
            for line, (first, *rest) in enumerate(rows):
                page.write(line, 0, first, style)
                page.write_row(line, 1, rest)
            more(book, page)
        return tmp_path / "in.xlsx"

    return write


def plan_of(values):
    return read_training({"x": values}, labeled=False).plan


def values_in(path):
    """Each column's cells with their types."""
    table = read_table(path)
    return {column.name: table.sheet_cells(column.name) for column in table.cells}


@pytest.mark.parametrize("options", [{}, {"date_1904": True}, {"constant_memory": True}])
@pytest.mark.parametrize(
    ("code", "stored", "shown"),
    [
        ("General", [1.234, 1e-300], [1.234, 1e-300]),
        ('#,##0.00 "days";[Red]-0', [1234.5, -2.0], [1234.5, -2.0]),
        ("0%", [0.07, 1.05, 0.01234], ["7%", "105%", "1.2340%"]),
        ("00000", [2134, 90210], ["02134", "90210"]),
        ("[h]:mm", [1.25, 0.25], [timedelta(hours=30), timedelta(hours=6)]),
        ("h:mm AM/PM", [0.75, 0], [time(18), time(0)]),
        ("mmm-yy", [date(2024, 1, 1)], [date(2024, 1, 1)]),
        (22, [datetime(2024, 3, 1, 6, 30), date(2024, 3, 2)], [datetime(2024, 3, 1, 6, 30), datetime(2024, 3, 2)]),
        ("General", [True, False], [True, False]),
        ("General", ["a\r\nb", "_x000D_", " 007"], ["a\r\nb", "_x000D_", " 007"]),
    ],
)
def test_a_cell_keeps_its_type_and_what_its_format_shows(sheet, code, stored, shown, options):
    path = sheet([("x", "y"), *((value, 1) for value in stored)], code, **options)
    assert read_table(path).cells["x"].to_list() == shown


def test_a_typed_number_among_text_has_one_reading(sheet):
    plan = plan_of(["1,5", "2,5"])
    assert plan.features(read_table(sheet([("x",), (1.234,), ("3,4",)]), plan)).tolist() == [[1.234], [3.4]]


def test_percentages_follow_the_scale_of_the_training_table(sheet):
    path = sheet([("x",), (0.25,), (1.5,)], "0%")
    first_format = plan_to_json(plan_of([0.5, 7.5]))
    first_format["Plan"]["columns"][0]["Column"]["fractions"] = None
    for plan, values in [
        (plan_of(["5%", "80%"]), [25, 150]),
        (plan_of([0.05, 0.8]), [0.25, 1.5]),
        (plan_of([0.05, 1.2]), [0.25, 1.5]),
        (plan_from_json(first_format), [0.25, 1.5]),
    ]:
        assert plan.features(read_table(path, plan))[:, 0].tolist() == values
    with pytest.raises(ValueError, match="'25%' could be on either scale"):
        plan_of([5, 80]).features(read_table(path))


def test_a_merged_cell_counts_for_all_its_rows_but_a_title_or_note_does_not(sheet):
    def merge(_, page):
        for area, text in [("A1:C1", "Survey"), ("C3:C4", "a"), ("B5:C5", "b"), ("A7:C7", "Source: the survey")]:
            page.merge_range(area, text)

    table = read_table(sheet([[None], ("x", "z", "y"), (1, "p"), (2, "q"), (3,)], more=merge))
    assert table.cells.rows() == [(1, "p", "a"), (2, "q", "a"), (3, "b", "b")]


def test_an_empty_row_is_counted_or_in_a_single_column_kept(sheet):
    assert read_table(sheet([("x", "y"), (1, 2), (None,), (3, 4)])).notes == ("Skipped 1 empty row.",)
    assert read_table(sheet([("x",), (1,), (None,), (3,)])).cells["x"].to_list() == [1, None, 3]


def test_a_far_cell_takes_no_room(sheet):
    def stray(book, _):
        book.add_worksheet().write("XFD1048576", "x")

    assert read_table(sheet([("x", "y"), (1, 2), (3, 4)], more=stray)).cells.rows() == [(1, 2), (3, 4)]


def test_a_text_files_numbers_and_dates_are_written_as_typed_cells(save, tmp_path):
    text = "n;share;day;zip;long;note;ambiguous\n1.234,5;5%;31/01/2024;02134;1234567890123456;=1+1;01/02/2024\n"
    text += "NA;2,5%;01/02/2024 06:00;90210;7;<r>12</r>;01/03/2024\n"
    write_table(read_batches(save(text)), tmp_path / "out.xlsx")
    assert values_in(tmp_path / "out.xlsx") == {
        "n": [1234.5, "NA"],
        "share": [Percentage(0.05), Percentage(0.025)],
        "day": [date(2024, 1, 31), datetime(2024, 2, 1, 6)],
        "zip": ["02134", "90210"],
        "long": ["1234567890123456", "7"],
        "note": ["=1+1", "<r>12</r>"],
        "ambiguous": ["01/02/2024", "01/03/2024"],
    }
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")


def test_money_is_written_as_numbers_that_keep_their_signs(save, tmp_path):
    write_table(read_batches(save("pounds;euros;odd\n£4.50;1.200,5 €;$5%\n-£12;3 €;$6%\n")), tmp_path / "out.xlsx")
    assert values_in(tmp_path / "out.xlsx") == {"pounds": [4.5, -12], "euros": [1200.5, 3], "odd": ["$5%", "$6%"]}
    styles = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/styles.xml").decode().replace("&quot;", "'")
    assert "'£'#,##0.00" in styles
    assert "#,##0' €'" in styles


def test_a_frame_is_written_in_its_own_types(tmp_path):
    frame = pl.DataFrame(
        {
            "=name": ["12", "\x1b"],
            "ok": [True, None],
            "wait": [timedelta(hours=30), None],
            "x": [np.nan, np.inf],
            "born": [date(1850, 1, 1), date(1950, 1, 1)],
        }
    )
    write_table([frame, frame.clear()], tmp_path / "out.xlsx")
    changed = {"x": [None, "inf"], "born": ["1850-01-01", date(1950, 1, 1)]}
    assert values_in(tmp_path / "out.xlsx") == frame.to_dict(as_series=False) | changed


@pytest.mark.parametrize("limit", ["MAX_ROWS_WRITTEN", "MAX_COLUMNS_WRITTEN", "MAX_CHARACTERS_WRITTEN"])
def test_what_a_sheet_cannot_hold_is_refused_before_the_work(save, tmp_path, monkeypatch, limit):
    path = save("a,b\n1,long\n2,x\n3,x\n")
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ValueError, match=r"Write a \.csv"):
        checked_batches(read_batches(path), tmp_path / "out.xlsx", added=1)
    assert len(list(checked_batches(read_batches(path), tmp_path / "out.csv", added=1))) == 1


@pytest.mark.parametrize(
    ("role", "typed", "answer", "filled"),
    [
        ("label", [1, 2], "2", 2),
        ("label", [1, "oak "], "1", 1),
        ("label", [True, False], "true", True),
        ("target", [1, 2], 1.5, 1.5),
        ("target", ["1,5 kg", "2 kg"], 1.75, "1,75 kg"),
    ],
)
def test_filling_a_sheet_changes_only_the_empty_labels(sheet, tmp_path, role, typed, answer, filled):
    path = sheet([("x", "code", "y"), (0.5, "12", typed[0]), (0.6, 1.234), (0.7, "x", typed[1])], "0%")
    before, table = values_in(path), read_labeled(path, "y")
    plan = read_training(table, **{role: "y"}).plan
    write_table(fill_labels(table, plan, pl.Series([None, answer, None])), tmp_path / "out.xlsx")
    assert values_in(tmp_path / "out.xlsx") == before | {"y": [typed[0], filled, typed[1]]}
    assert table.cells["y"][1] is None


def ods(path, columns, *rows):
    """Each row is its cells' attributes, with any of its own first."""
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("table", "office"))
    body = "".join(
        f"<table:table-row {own}>{''.join(f'<table:table-cell {cell}/>' for cell in cells)}</table:table-row>"
        for own, *cells in rows
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table {spaces} table:name="a">{columns}{body}</table:table>')
    return path


def test_an_ods_file_keeps_its_long_durations_and_what_it_hides(tmp_path):
    names = [f'office:value-type="string" office:string-value="{name}"' for name in ("a", "b", "wait")]
    columns = '<table:table-column table:visibility="collapse" table:number-columns-repeated="2"/><table:table-column/>'

    def row(hours):
        number = 'office:value-type="float" office:value="1"'
        return number, number, f'office:value-type="time" office:time-value="PT{hours}H30M00S"'

    rows = [("", *names), ("", *row("06")), ('table:visibility="filter"', *row(30))]
    table = read_table(ods(tmp_path / "t.ods", columns, *rows))
    assert table.cells["wait"].to_list() == [timedelta(hours=6.5), timedelta(hours=30.5)]
    assert (table.hidden, table.sheet.hidden_rows) == (["a", "b"], {1})


def test_an_ods_file_counts_each_repeat_of_the_rows_and_columns_before_a_hidden_one(tmp_path):
    names = [f'office:value-type="string" office:string-value="{name}"' for name in "abcd"]
    numbers = ['office:value-type="float" office:value="1"'] * 4
    columns = '<table:table-column table:number-columns-repeated="2"/><table:table-column table:visibility="collapse"/>'
    rows = [("", *names), ('table:number-rows-repeated="3"', *numbers), ('table:visibility="filter"', *numbers)]
    table = read_table(ods(tmp_path / "t.ods", columns, *rows))
    assert (table.hidden, table.sheet.hidden_rows) == (["c"], {3})


@pytest.mark.parametrize("name", ["hidden-column.xls", "hidden-column-and-chart.xlsb"])
def test_the_binary_formats_keep_their_errors_and_what_they_hide(name):
    training = read_training(Path(__file__).with_name(name), "y")
    assert training.plan.set_aside == {"secret": "hidden in the sheet"}
    assert str(training.table.sheet_cells("ratio")[1]) == "#DIV/0!"
