import bz2
import csv
import datetime
import gzip
import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from nearkin.tables import limits, read_batches, read_table, read_training, write_table
from nearkin.tables.files import delimited, parquet

CLEAN = "size,mass,site,kind\n1.5,3750,north,a1\n2.25,980,south,b2\n,4100,north,a1\n0.5,12000,west,b2\n"
FEATURES = [[1.5, 3750, 0], [2.25, 980, 1], [np.nan, 4100, 0], [0.5, 12000, 2]]
HEADER, BODY = CLEAN.split("\n", 1)
LINED_UP = "".join("".join(f"{cell or '?':>7}" for cell in line.split(",")) + "\n" for line in CLEAN.split())
SEMICOLONS = CLEAN.replace(",", ";")
QUICK = settings(max_examples=150, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))

SAVED = {
    "byte order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("3750", "3.750").replace("12000", "12.000"),
    "thousands commas": CLEAN.replace("3750", '"3,750"').replace("12000", '"12,000"'),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": re.sub(r",(\w+)", r', "\1" ', CLEAN),
    "empty lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "title that names the label": "Kind\n" + CLEAN,
    "details that name the label": "Label:,kind\nMade:,2024-01-01\n" + CLEAN,
    "group names": "Body,,Where,\n" + CLEAN,
    "units": f"{HEADER}\ncm,g,,\n{BODY}",
    "a sign as a unit": f"{HEADER}\n-,$,,\n{BODY}",
    "sep line": "sep=;\n" + SEMICOLONS,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": f"{HEADER},\n{BODY}",
    "padding": CLEAN + ",,,\n" * 3,
    "totals": CLEAN + "Total,20830,,\n",
    "totals after a gap": CLEAN + ",,,\nTotal,20830,,\n",
    "notes below": CLEAN + "\nSource: the survey\n2024\n",
    "padded notes below": CLEAN + ",,,\nTotal,20830,,\n,,,\nFigures are provisional,,,\n,,,\n* estimated,,,\n",
    "a note right below the totals": CLEAN + "Total,20830,,\nSource: the survey,,,\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "saved index": f",{HEADER}\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.split())),
    "row names from R": f"{HEADER}\n" + "".join(f'"{n}",{line}\n' for n, line in enumerate(BODY.split(), 1)),
    "other case": CLEAN.replace(HEADER, "SIZE, Mass ,Site,K ind").replace("1.5,3750,north", "1.5,3750,NORTH"),
    "lined up with spaces": LINED_UP,
    "lined up, with decimal commas": "# a survey of some birds\n" + LINED_UP.replace(".", ","),
    "lined up by R": "".join(f'"{n}"' * (n > 0) + line for n, line in enumerate(LINED_UP.splitlines(True))),
    "runs of tabs": CLEAN.replace("\n,", "\n?,").replace(",", "\t").replace("\tnorth", "\t\t\tnorth"),
    "comments": CLEAN.replace("\n0.5", "\n# checked, twice\n0.5"),
    "arff": "% a note, with commas\n@RELATION birds\n@attribute size real\n@ATTRIBUTE 'mass' numeric\n"
    "@attribute site string\n@attribute kind{a1,b2}\n\n@DATA\n% more\n"
    + BODY.replace("\n,", "\n?, ").replace("south", "'south'").replace("b2", '"b2" % sure'),
    "gzip": gzip.compress(CLEAN.encode()),
    **{f"missing as {mark}": CLEAN.replace("\n,", f"\n{mark},") for mark in ["NA", "NaN", "?", "n/a", "-", "#DIV/0!"]},
}


def workbook(**sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "yyyy-mm-dd"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for index, row in enumerate(rows):
                sheet.write_row(index + 1, 1, row)
    return data.getvalue()


def as_parquet(frame):
    data = io.BytesIO()
    frame.write_parquet(data)
    return data.getvalue()


FRAME = pl.read_csv(CLEAN.encode())
SAVED["parquet"] = as_parquet(FRAME)
SAVED["gzipped parquet"] = gzip.compress(SAVED["parquet"])
SAVED["workbook"] = workbook(notes=[["Read me"]], data=[["Survey"], [], FRAME.columns, *FRAME.rows()])
SAVED["workbook with notes"] = workbook(
    data=[FRAME.columns, *FRAME.rows(), ["Total", 4.25], [], ["Source: the survey"]]
)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, form):
    plan = read_training(save(CLEAN, "clean.csv"), "kind").plan
    path = save(SAVED[form])
    training = read_training(path, "kind")
    np.testing.assert_array_equal(training.features, FEATURES)
    assert training.labels.classes.gather(training.labels.codes).to_list() == ["a1", "b2", "a1", "b2"]
    assert training.table.rows.tolist() == [0, 1, 2, 3]
    np.testing.assert_array_equal(plan.features(read_table(path, plan)), FEATURES)


@pytest.mark.parametrize("form", ["windows", "gzip", "parquet", "workbook"])
def test_standard_input_takes_every_format(monkeypatch, form):
    content = SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    np.testing.assert_array_equal(read_training("-", "kind").features, FEATURES)


@pytest.mark.parametrize("label", [3, -1, "4", "-1", "last", "Column 4"])
def test_without_a_header_the_label_is_a_position(save, label):
    np.testing.assert_array_equal(read_training(save(BODY), label).features, FEATURES)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("low,red,yes\nhigh,red,no\nlow,blue,no\n", 3),
        ("cost,colour,ok\nhigh,red,no\nlow,blue,no\n", 2),
        ("1,5;2,5;a\n3,5;4,5;b\n", 2),
        (",,,a\n1,2,3,b\n4,5,7,a\n", 3),
        ("2019,2020,2021,kind\n" + "5,3,8,a\n2,9,1,b\n" * 6, 12),
        ("0,1,2\n" + "5,3,1\n2,9,0\n" * 6, 12),
    ],
)
def test_a_header_is_told_from_data(save, text, rows):
    assert len(read_training(save(text), -1).table) == rows


@pytest.mark.parametrize("text", ["1.5,3750,north\n", "1.5,3750,north,a1\n", "1.5,3750,north,\n"])
def test_new_rows_without_a_header_follow_the_training_order(save, text):
    for training in (read_training(save(BODY), -1), read_training(save(CLEAN), "kind")):
        assert training.plan.features(read_table(save(text), training.plan)).tolist() == FEATURES[:1]


def test_a_single_column_may_have_decimal_commas(save):
    plan = read_training({"x": [1.0, 2.0], "y": ["a", "b"]}, "y").plan
    assert plan.features(read_table(save("x\n1,5\n2,25\n"), plan)).tolist() == [[1.5], [2.25]]


def test_a_row_of_empty_cells_is_a_row_but_a_blank_line_is_not(save):
    assert read_table(save("a,b\n1,2\n\n,\n3,4\n,\n")).cells["a"].to_list() == ["1", None, "3", None]


def test_cells_stay_as_written(save):
    table = read_table(save('id,note,n\n007, 5" pipe ,1.50\n008,"two\nlines, ""quoted""",NA\n009,x,2\n'))
    assert table.cells.rows()[:2] == [("007", ' 5" pipe ', "1.50"), ("008", 'two\nlines, "quoted"', "NA")]
    assert table.place(2, "n") == "table.csv, row 3 (line 5), column 'n'"


def test_a_workbook_keeps_every_digit_and_its_dates(save):
    rows = [["x", "day", "y"], [1.234567891234e-12, datetime.date(1970, 1, 3), 1], [2, datetime.date(1970, 2, 1), 0]]
    training = read_training(save(workbook(data=rows)), "y")
    assert training.features.tolist() == [[1.234567891234e-12, 2], [2, 31]]
    assert training.labels.classes.to_list() == ["0", "1"]
    assert training.table.place(0, "x").endswith("row 1 (line 3), column 'x'")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_named_and_never_guessed(save, encoding):
    path = save(CLEAN.replace("west", "forêt").encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding).cells["site"][3] == "forêt"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n \n", "is empty"),
        (HEADER, "has no rows"),
        (CLEAN + "1,2,north\n", "line 6 has 3 cells, but the table has 4"),
        (CLEAN + "\n1.5\n", "line 7 has 1 cell, but the table has 4"),
        (CLEAN + "\nSource: the survey\n" + BODY, "line 7 has 1 cell"),
        (CLEAN + "\n" + "This is no table\n" * 30, "line 7 has 1 cell"),
        (CLEAN + "1,5,2,north,a1\n", "line 6 has 5 cells"),
        (CLEAN + '1,2,"north,a1\n3,4,west,b2\n', "line 6: a quote"),
        (CLEAN.replace("kind", "kinds"), "Did you mean 'kinds'"),
        (CLEAN.replace("site", "kind"), "two columns called 'kind'"),
        (BODY, "has no header"),
        (CLEAN + "#5,980,south\n", "line 6 has 3 cells"),
        ("1 1:0.5 3:2\n-1 2:1 4:1\n", "a LIBSVM file"),
        ("1 1:0.5\n-1 2:1 4:1\n", "a LIBSVM file"),
        (bz2.compress(b"kind"), "packed with bz2"),
        (FRAME.write_ipc(None).getvalue(), "a Feather"),
        ("@relation r\n@attribute kind real\n@data\n{0 1}\n", "sparse ARFF"),
        (SAVED["gzip"][:-12], "cut short"),
        (SAVED["parquet"][:-20], "not a readable Parquet"),
        (SAVED["workbook"][:-40], "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0....", "has a password"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_the_cause(save, content, message):
    with pytest.raises(ValueError, match=message):
        read_training(save(content), "kind")


def test_a_path_is_only_a_path(save, tmp_path):
    name = "data [1].parquet" if sys.platform == "win32" else "data [1]*.parquet"  # Windows allows no * in a name
    assert len(read_table(save(SAVED["parquet"], name))) == 4
    with pytest.raises(ValueError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(ValueError, match=r"cannot read .*absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("limit", "form"),
    [
        *[(limit, form) for limit in ("MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS") for form in ("gzip", "parquet")],
        ("MAX_UNPACKED_BYTES", "gzip"),
        ("MAX_WORKBOOK_BYTES", "workbook"),
        ("MAX_SHEET_CELLS", "workbook"),
        ("MAX_CLASSES", "gzip"),
    ],
)
def test_a_table_past_a_limit_is_refused(save, monkeypatch, limit, form):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(ValueError, match="which is the limit"):
        read_training(save(SAVED[form]), "kind")


def test_an_endless_row_is_refused(save):
    with pytest.raises(ValueError, match="characters in one row"):
        read_table(save(gzip.compress(b"x" * 2 * limits.MAX_ROW_CHARACTERS, 1)))


@QUICK
@given(
    rows=st.lists(st.lists(st.text('ab1 ,;"\r\né', max_size=30), min_size=2, max_size=2), max_size=40),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@example(rows=[[";\n;", "\n;"]], separator=",", quoting=csv.QUOTE_MINIMAL)
def test_batches_hold_what_the_csv_module_wrote(save, small_blocks, rows, separator, quoting):
    rows = [[str(number), "x", *row] for number, row in enumerate([["p", "q"], *rows])]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["n", "c", "left", "right"], *rows])
    batches = list(read_batches(save(text.getvalue())))
    assert [[cell or "" for cell in row] for batch in batches for row in batch.cells.rows()] == rows
    assert np.concatenate([batch.rows for batch in batches]).tolist() == list(range(len(rows)))


@pytest.mark.parametrize("form", ["text", "gzip", "parquet"])
def test_the_last_batch_shows_how_to_read_the_first(save, small_blocks, monkeypatch, form):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 20)
    plan = read_training({"x": [1, 2], "day": ["2024-01-01", "2024-01-02"], "y": [0, 1]}, "y").plan
    text = b"x;day\n" + b"1.234;01/02/1970\n" * 400 + b"0,5;31/01/1970\n" * 40
    frame = pl.read_csv(text, separator=";", infer_schema=False)
    path = save({"text": text, "gzip": gzip.compress(text), "parquet": as_parquet(frame)}[form])
    reports = []
    batches = [plan.features(batch) for batch in read_batches(path, plan, progress=lambda *at: reports.append(at))]
    assert len(batches) == len(reports) > 3
    assert reports[-1] == (440, 1.0)
    assert np.vstack(batches).tolist() == [[1234, 31]] * 400 + [[0.5, 30]] * 40


def test_a_last_row_with_only_a_name_is_a_row_and_a_skipped_note_is_named(save):
    people = "name,age\nAda,36\nMary Ann Evans,\n"
    assert len(read_table(save(people))) == 2
    table = read_table(save(people + "\nSource: the census\n"))
    assert (len(table), table.notes) == (2, ("Skipped 1 line below the table, from line 5.",))


@pytest.mark.parametrize(
    ("body", "rows", "note"),
    [
        ("BP,20\nEsso,30\nTotal,41\n", 3, None),
        ("BP,20\nEsso,30\nTotal,50\n", 3, None),
        ("BP,20\nEsso,30\nSum,41\n", 3, None),
        ("BP,20\nEsso,30\nSum,50\n", 2, "Skipped the last row, 'Sum'."),
        ("Sum,20\nEsso,30\nSum,50\n", 3, None),
        ("-,-\nBP,20\nEsso,30\n", 3, None),
        ("#1,20\n#2,30\n", 2, None),
        ("BP,20\n# checked\nEsso,30\n", 2, "Skipped 1 comment line."),
        ("BP,20\n,\n,\n", 1, "Skipped 2 empty rows at the end."),
    ],
)
def test_a_new_row_is_kept_or_counted(save, body, rows, note):
    plan = read_training({"brand": ["BP", "Total"], "litres": [1, 2]}, labeled=False).plan
    table = read_table(save("brand,litres\n" + body), plan)
    assert (len(table), table.notes) == (rows, (note,) if note else ())


def test_a_gap_in_a_single_column_is_a_row(save):
    assert read_table(save("x\n\n1\n\n2\n\n")).cells["x"].to_list() == [None, "1", None, "2", None]


def test_prose_is_no_row_wherever_a_batch_ends(save, small_blocks):
    for rows in range(65, 85):
        text = "a,b\n" + "1,2\n" * rows + "\nSource: the survey\n"
        assert len(read_table(save(text))) == rows
        with pytest.raises(ValueError, match=f"line {rows + 3} has 1 cell"):
            read_table(save(text + "3,4\n"))


def test_spaces_may_line_up_numbers_beside_a_quoted_name(save):
    table = read_table(save('18.0   8  307.0\t"ford  torino"\r\n 9.5   4   97.0\t"fiat"\r\n'))
    assert table.cells.rows() == [("18.0", "8", "307.0", "ford  torino"), ("9.5", "4", "97.0", "fiat")]


def test_a_column_of_names_is_not_split_at_its_spaces(save):
    assert read_table(save("name\nAda Lovelace\nAlan Turing\nEmmy Noether\n")).cells.shape == (3, 1)


def test_arff_declares_which_numbers_are_categories(save):
    path = save(
        "@relation r\n@attribute a {1,2}\n"
        "@attribute b integer\n@attribute c string\n@data\n1,1,'a, \\'%\\''\n2,2,it's\n"
    )
    assert read_table(path).cells["c"].to_list() == ["a, '%'", "it's"]
    assert [column.kind for column in read_training(path, "c").plan.columns] == ["category", "number"]


def test_too_many_rows_are_refused_before_any_is_held(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    monkeypatch.delattr(delimited, "_cells")
    with pytest.raises(ValueError, match="more than 3 rows"):
        read_table(save(SAVED["gzip"]))


def test_a_parquet_batch_is_bounded_in_bytes(save, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 1000)
    pages = [*["x"] * 50, *["y" * 300] * 10]
    for frame in (pl.DataFrame({"page": pages}), pl.DataFrame({"page": [[{"text": page}] for page in pages]})):
        batches = [batch.cells for batch in read_batches(save(as_parquet(frame)))]
        assert pl.concat(batches).equals(frame)
        assert max(str(batch.rows()).count("y") for batch in batches) <= 1000


def test_parquet_with_periods_json_and_offsets_is_read_and_written(tmp_path, capsys):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    frame = pd.DataFrame({"month": pd.PeriodIndex(["2024-01", None], freq="M")})
    frame["at"] = pd.to_datetime(["2024-01-01 10:00+05:30", None])
    table = pa.Table.from_pandas(frame).append_column("json", pa.array(["[1]", None], pa.json_()))
    pq.write_table(table, tmp_path / "in.parquet")
    write_table(read_batches(tmp_path / "in.parquet"))
    assert capsys.readouterr().out == "month,at,json\n2024-01,2024-01-01T04:30:00.000000+0000,[1]\n,,\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_first_read_after_a_fork_does_not_hang(save):
    script = """
import multiprocessing, sys, polars
polars.read_csv(sys.argv[1]).group_by("kind").len()
def read():
    from nearkin.tables import read_training
    assert len(read_training(sys.argv[1], "kind").table) == 2400
child = multiprocessing.get_context("fork").Process(target=read, daemon=True)
child.start(), child.join(60), sys.exit(child.exitcode != 0)
"""
    assert subprocess.run([sys.executable, "-c", script, save(HEADER + "\n" + BODY * 600)]).returncode == 0


def test_a_footer_is_found_across_batches(save, small_blocks):
    assert len(read_table(save(HEADER + "\n" + BODY * 20 + "Total,85,,\n" + ",,,\n" * 300))) == 80


@QUICK
@given(
    form=st.sampled_from([form for form, content in SAVED.items() if isinstance(content, str)]),
    edits=st.lists(
        st.tuples(st.integers(0, 120), st.integers(0, 9), st.text('",;\t\n 0.-e/\0é', max_size=4)), max_size=4
    ),
)
def test_a_mangled_file_is_read_or_refused_and_never_crashes(save, form, edits):
    text = SAVED[form]
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    try:
        training = read_training(save(text), "kind")
    except ValueError as error:
        assert re.search("table.csv|column", str(error))  # noqa: PT017
    else:
        np.testing.assert_array_equal(training.plan.features(training.table), training.features)


@pytest.mark.parametrize("mark", ";|")
def test_a_mark_inside_quotes_is_no_separator_for_a_single_column(save, mark):
    texts = [f"first, with {mark} too", *(f"text {number}" for number in range(3000)), f"late {mark} and bare"]
    assert read_table(save(pd.DataFrame({"text": texts}).to_csv(index=False))).cells["text"].to_list() == texts
