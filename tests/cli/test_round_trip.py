"""The user's cells come back as they went in, and private ones go nowhere else."""

import csv
import io
import json
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest

ROWS = [(0.1, "a"), (0.2, "a"), (0.35, None), (5.1, "b"), (5.2, "b"), (5.4, "b")]
QUICK = "--label y -k 1 --plain"


def workbook(extra, change=lambda sheet: None, top=0):
    book = openpyxl.Workbook()
    for row in [*[["A title"]] * top, ["x", "y", "z"], *([*row, cell] for row, cell in zip(ROWS, extra, strict=True))]:
        book.active.append(row)
    change(book.active)
    book.save("t.xlsx")


def written(column):
    return [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[column][1:]]


def rewrite(*pairs):
    with zipfile.ZipFile("t.xlsx") as archive:
        members = {name.encode(): archive.read(name) for name in archive.namelist()}
    for old, new in pairs:
        assert any(old in data for data in members.values())
        members = {name.replace(old, new): data.replace(old, new) for name, data in members.items()}
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        for name, data in members.items():
            archive.writestr(name.decode(), data)


@pytest.mark.parametrize(
    ("cells", "option", "typed"),
    [
        (["1.10", "1.1"], "--ignore", None),
        (["10.100.100.100", "10.100.100.101"], "--ignore", None),
        (["1.2.10", "1.3.10"], "--ignore", None),
        (["7", "8"], "--id", None),
        (["7", "8"], "--categories", None),
        (["7.5", "8"], "--ignore", [7.5, 8]),
        (["1.10", "1.25"], "--numbers", [1.1, 1.25]),
    ],
)
def test_only_quantities_are_typed_in_a_workbook(run, cells, option, typed):
    pl.DataFrame({"x": [1.5, 9.5, 1.6], "y": ["1.10", "2", None], "z": [*cells, None]}).write_csv("t.csv")
    run(f"classify t.csv t.csv {QUICK} {option} z -o out.xlsx")
    assert (written("B")[:2], written("C")[:2], written("D")[:2]) == (["1.10", "2"], typed or cells, ["1.10", "2"])


@pytest.mark.parametrize("top", [0, 2])
def test_formulas_with_no_value_follow_their_cells(run, top):
    formulas = [f'=A{row + top}*$A${2 + top}&"A9"' for row in range(2, 7)]
    workbook([*formulas, "=Other!A1"], lambda sheet: sheet.cell(2 + top, 2, '="b"'), top)
    result = run(f"classify t.xlsx {QUICK} -o out.xlsx")
    assert written("C") == [*(f'=A{row}*$A$2&"A9"' for row in range(2, 7)), "=Other!A1"]
    assert [cell.data_type for cell in openpyxl.load_workbook("out.xlsx").active["C"][5:]] == ["f", "s"]
    assert written("B")[:3] == ['="b"', "a", "a"]
    assert "7 formulas with no saved value" in result.err
    assert "Not carried over" in result.err
    assert "formulas with no saved value" in run("fit t.xlsx --target z -o m.nkin").err


def test_a_formula_that_was_filled_down_is_written_out(run):
    workbook(["=A2+$A$2", *["=0"] * 5])
    rewrite((b"<f>A2", b'<f t="shared" ref="C2:C7" si="0">A2'), (b"<f>0</f>", b'<f t="shared" si="0"/>'))
    run(f"classify t.xlsx {QUICK} -o out.xlsx")
    assert written("C") == [f"=A{row}+$A$2" for row in range(2, 8)]


def test_errors_stay_errors(run):
    workbook(["#N/A", 1, 2, 3, 4, "#REF!"])
    run(f"classify t.xlsx {QUICK} -o out.xlsx")
    cell = openpyxl.load_workbook("out.xlsx").active["C2"]
    assert (cell.value, cell.data_type) == ("#N/A", "e")
    assert "5.4,b,#REF!" in run(f"classify t.xlsx {QUICK}").out


def test_hidden_cells_stay_hidden_and_out_of_the_model(run, folder):
    def hide(sheet):
        sheet.column_dimensions["C"].hidden = sheet.row_dimensions[3].hidden = True

    workbook([987001, 987005, 987002, 987010, 987020, 987011], hide)
    assert "hidden in the sheet" in run(f"classify t.xlsx {QUICK} -o out.xlsx").err
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [sheet.column_dimensions[name].hidden for name in "AC"] == [False, True]
    assert [sheet.row_dimensions[row].hidden for row in (2, 3, 4)] == [False, True, False]
    assert "987" not in run(f"classify t.xlsx {QUICK}", columns=100).out
    for option, is_stored in (("", False), ("--use z", True)):
        run(f"fit t.xlsx {QUICK} {option} -o m.nkin")
        assert (b"987005" in (folder / "m.nkin").read_bytes()) == is_stored


def test_a_workbook_is_read_however_its_parts_and_cells_are_spelled(run):
    moment = datetime(2024, 3, 1, 9, 30)

    def format_cells(sheet):
        sheet["C2"].number_format = sheet["C3"].number_format = "h:mm"

    workbook([moment, 1.25, 777, "_xD83D__xde00_", 1, 2], format_cells)
    rewrite(
        (b"xl/", b"Book/"),
        (b'Target="Book/workbook.xml"', b'Target="\\book\\WORKBOOK.xml"'),
        (b't="n"><v>777<', b't="d"><v>2024-03-01T09:30:00Z<'),
    )
    assert run(f"classify t.xlsx {QUICK} --ignore z -o out.xlsx").status == 0
    assert written("C")[:4] == [moment, timedelta(hours=30), moment, "\N{GRINNING FACE}"]


def test_filling_keeps_the_header_and_the_decimal_mark_and_names_what_it_replaces(run, folder):
    (folder / "t.csv").write_text(" x ;note;note;;y\n1,5;a;b;c;10\n2,5;a;b;c;15\n9,5;a;b;c;90\n2;a;b;c;NA\n")
    result = run("estimate t.csv --target y -k 2 --plain")
    header, *_, last = csv.reader(io.StringIO(result.out))
    assert header == [" x ", "note", "note", "", "y", "low", "high"]
    assert last[4] == "12,5"
    assert "." not in "".join(last)
    assert "Took 'NA' for empty" in result.err


def test_large_whole_targets_stay_whole(run):
    pl.DataFrame({"x": [1.5, 2.5, 9.5, 1.6], "y": [2**60 + 1, 2**61 + 1, 2**62 + 1, None]}).write_parquet("t.parquet")
    run("estimate t.parquet --target y -k 1 --plain -o out.parquet")
    assert pl.read_parquet("out.parquet")["y"].to_list()[:3] == [2**60 + 1, 2**61 + 1, 2**62 + 1]


def test_texts_to_fill_after_a_blank_line_are_rows_but_a_source_is_not(run, folder):
    text = "text,y\nfly me to Rome,trip\nbuy some fresh bread,food\n\nfly me to Oslo,\n\nSource: a private diary,\n"
    (folder / "t.csv").write_text(text)
    assert run("classify t.csv --label y -k 1").out.splitlines()[-1].startswith("fly me to Oslo,trip")
    run("fit t.csv --label y -k 1 -o m.nkin")
    assert b"private" not in (folder / "m.nkin").read_bytes()


@pytest.mark.parametrize(("command", "goal"), [("classify", "--label"), ("estimate", "--target")])
def test_no_command_takes_its_own_guesses_for_the_truth(run, command, goal):
    x, y = np.random.default_rng(0).normal(size=(2, 120)).round(2)
    table = pl.DataFrame({"x": x, "y": y if command == "estimate" else np.sign(y)})
    table.with_columns(pl.when(pl.int_range(120) < 50).then("y")).write_csv("t.csv")
    run(f"{command} t.csv {goal} y -o filled.csv")
    pl.read_csv("filled.csv", infer_schema=False).with_columns(remark=pl.lit("ok")).write_csv("filled.csv")
    honest, filled, tested = (
        json.loads(run(f"evaluate {source} {goal} y --json").out)
        for source in ("t.csv", "filled.csv", "t.csv --test filled.csv")
    )
    assert filled == honest
    assert tested["rows"] == 50


def test_a_days_own_low_and_high_with_a_gap_are_no_guesses(run):
    low = np.random.default_rng(0).normal(10, 4, 60).round(1)
    table = pl.DataFrame({"y": low + 3, "low": low, "high": low + np.arange(60) % 9 + 3.5})
    pl.concat([table, pl.DataFrame({"y": [9.0]})], how="diagonal").with_columns(x=pl.int_range(61) % 7).write_csv(
        "t.csv"
    )
    assert json.loads(run("evaluate t.csv --target y --plain --json").out)["rows"] == 61


def test_an_option_of_one_value_is_not_taken_twice(run):
    result = run("evaluate penguins.csv --target year --target body_mass_g")
    assert (result.status, "--target" in result.err) == (2, True)
