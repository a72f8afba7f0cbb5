import csv
import io
import json
import logging
import re
import sys

import polars as pl
import pytest

import nearkin
from nearkin.cli import source

PENGUINS = "penguins.csv new-penguins.csv --label species"


def rows(text):
    return list(csv.reader(io.StringIO(text)))


def unstyled(text):
    return re.sub(r"\x1b\[\d+m", "", text).splitlines()


def test_the_founding_example(run):
    answers = rows(run("classify six.csv two.csv --label label -k 3 --plain").out)
    assert [row[:3] for row in answers] == [["x", "y", "prediction"], ["0.2", "0.4", "B"], ["0.7", "0.4", "A"]]
    assert 0.5 < float(answers[2][3]) < 2 / 3 < float(answers[1][3]) < 1
    verdict = json.loads(run("explain six.csv two.csv --label label -k 3 --plain --scale none --json").out)
    assert [voter["row"] for voter in verdict["neighbors"]] == [6, 4, 5]
    assert [voter["distance"] for voter in verdict["neighbors"]] == pytest.approx([0.3162278, 0.3605551, 0.4123106])


def test_a_saved_model_answers_as_its_table_does_whatever_it_is_called(run):
    assert run("fit penguins.csv --label species -o saved").status == 0
    assert run("classify saved new-penguins.csv").out == run(f"classify {PENGUINS}").out
    assert run("explain saved new-penguins.csv --row 2 --label Species").out == run(f"explain {PENGUINS} --row 2").out
    assert "comes first" in run("classify new-penguins.csv saved").err
    assert "-k is settled" in run("classify saved new-penguins.csv -k 3").err


def test_every_row_comes_back_as_written_with_notes_on_those_unanswered(run, folder):
    (folder / "new.csv").write_text("Y,remark,x\n0.40,=1+1,.2\nNA,blank,?\n0.4,unsure,0.7\n")
    result = run("classify six.csv new.csv --label label -k 3 --plain --min-confidence 0.7")
    assert [[*row[:4], bool(row[4])] for row in rows(result.out)[1:]] == [
        ["0.40", "'=1+1", ".2", "B", True],
        ["NA", "blank", "?", "", False],
        ["0.4", "unsure", "0.7", "", True],
    ]
    assert "1 row with no value to compare" in result.err
    assert "1 row outside the limits" in result.err


def test_earlier_answers_in_new_are_kept(run, folder):
    run("classify six.csv two.csv --label label -o first.csv")
    header = rows(run("classify six.csv first.csv --label label").out)[0]
    assert header == ["x", "y", "prediction", "confidence", "prediction_2", "confidence_2"]


def test_many_batches_give_the_answers_of_one_and_each_note_once(run, folder, monkeypatch):
    (folder / "new.csv").write_text((folder / "penguins.csv").read_text().replace("Dream", "Mars"))
    whole = run("classify penguins.csv new.csv --label species --plain")
    table = nearkin.tables.read_table("new.csv")
    batches = [table.take(table.rows[start : start + 50]) for start in range(0, len(table), 50)]
    monkeypatch.setattr("nearkin.cli.predict.read_batches", lambda *_, **__: iter(batches))
    assert run("classify penguins.csv new.csv --label species --plain") == whole
    assert whole.err.count("No training row has 'Mars' for island") == 1


def test_a_column_that_goes_blank_is_counted_over_all_the_batches(run, folder, monkeypatch):
    (folder / "new.csv").write_text("x,y\n" + "0.8,\n" * 90 + "0.8,0.9\n" * 10)
    table = nearkin.tables.read_table("new.csv")
    batches = [table.take(table.rows[:50]), table.take(table.rows[50:])]
    monkeypatch.setattr("nearkin.cli.predict.read_batches", lambda *_, **__: iter(batches))
    assert "'y' is blank in 90% of the rows" in run("classify six.csv new.csv --label label --plain").err


def test_output_can_be_parquet(run):
    assert run("classify six.csv two.csv --label label -o out.parquet").out == ""
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == ["B", "A"]


def test_a_terminal_gets_a_table_that_fits_and_keeps_the_answers(run):
    lines = unstyled(run("classify penguins.csv penguins.csv --label species --plain", columns=60).out)
    assert lines[0].split()[-2:] == ["prediction", "confidence"]
    assert lines[1].split()[-2:] == ["Adelie", ">99%"]
    assert "244 more rows" in lines[-1]
    assert max(map(len, lines)) <= 60


@pytest.mark.parametrize("command", ["classify odd.csv two.csv", "explain odd.csv two.csv", "evaluate odd.csv"])
def test_a_users_text_cannot_drive_the_terminal(run, folder, command):
    (folder / "odd.csv").write_text((folder / "six.csv").read_text().replace("B", "[red]\x1b[2J\x07"))
    result = run(f"{command} --label label", columns=200)
    assert "[red]\\x1b[2J\\x07" in result.out
    assert not re.search("\x1b|\x07", "".join(unstyled(result.out)) + result.err)


def test_a_character_that_the_output_cannot_encode_is_spelled_out(run, folder, monkeypatch):
    (folder / "odd.csv").write_text((folder / "six.csv").read_text().replace("B", "辰"), encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert run("explain odd.csv two.csv --label label").status == 0
    assert written.getvalue().startswith(b"label: \\u8fb0")


def test_explain_takes_a_row_of_new_typed_values_or_a_training_row(run):
    picked = run("explain six.csv two.csv --label label -k 3 --row 2")
    assert picked.out.startswith("label: A, with")
    assert run("explain six.csv --label label -k 3 --value x=0.7 --value Y=0.4") == picked
    own = json.loads(run("explain six.csv --label label -k 2 --row 1 --json").out)
    assert {voter["row"] for voter in own["neighbors"]} == {2, 3}


def test_evaluate_prints_what_the_library_finds(run):
    expected = nearkin.fit("penguins.csv", "species", k=3, plain=True).evaluate()
    assert run("evaluate penguins.csv --label species -k 3 --plain").out == f"{expected}\n"
    data = json.loads(run("evaluate penguins.csv --label species -k 3 --plain --json").out)
    assert (data["accuracy"], data["settings"]["k"]) == (expected.accuracy, 3)
    assert sum(cell["rows"] for cell in data["confusions"]) == 344
    assert json.loads(run("evaluate six.csv --label label --test six.csv -k 1 --json").out)["accuracy"] == 1


def test_audit_counts_rows_from_one_in_a_pipe_and_on_a_terminal(run, folder):
    (folder / "odd.csv").write_text((folder / "six.csv").read_text() + "0.9,0.9,A\n0.9,1.0,A\n1.0,0.9,B\n")
    listed = list(csv.DictReader(io.StringIO(run("audit odd.csv --label label -k 3 --plain").out)))
    summary = [(row["row"], row["suggested"], row["identical_group"]) for row in listed]
    assert summary == [("9", "A", "1"), ("1", "", "1")]
    assert listed[0]["neighbors"].startswith("1 7")
    lines = unstyled(run("audit odd.csv --label label -k 3 --plain", columns=80).out)
    assert lines[4].split()[:5] == ["9", "B", "0%", "A", "100%"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("classify six.csv two.csv --label lable", "Did you mean 'label'"),
        ("classify six.csv two.csv", "--label"),
        ("classify six.csv two.csv --target x", "nearkin estimate"),
        ("estimate six.csv two.csv --label label", "--target"),
        ("estimate six.csv two.csv --target label", "label"),
        ("estimate six.csv two.csv --target x --class-weight balanced", "no --class-weight"),
        ("classify six.csv two.csv --label label --class-weight A", "CLASS=NUMBER"),
        ("classify six.csv two.csv --label label --threads 0", "at least 1"),
        ("similar six.csv --group label", "without --label"),
        ("update six.csv --remove 1 -o out.nkin", "not a saved model"),
        ("classify six.csv absent.csv --label label", "absent.csv"),
        ("classify absent.nkin two.csv", "absent.nkin"),
        ("classify two.csv absent.nkin", "absent.nkin"),
        ("classify six.csv penguins.csv --label label -o out.csv", "no column 'x'"),
        ("classify six.csv two.csv --label label -k 7", "only 6"),
        ("classify six.csv two.csv --label label -k many", "-k"),
        ("classify six.csv two.csv --label label --metric nearby", "nearby"),
        ("classify six.csv two.csv --label label --weights heavy", "heavy"),
        ("classify six.csv two.csv --label label --min-confidence 80", "0 to 1"),
        ("classify six.csv two.csv --label label -o two.csv", "is an input"),
        ("classify six.csv two.csv --label label -o absent/out.csv", "absent"),
        ("classify six.csv two.csv --label absent -o out.xls", "must end in"),
        ("classify - - --label label", "only one table"),
        ("fit six.csv --label label -o ./six.csv", "is an input"),
        ("fit penguins.csv --label bill_length_mm -o out.nkin", "measurement"),
        ("explain six.csv --label label", "--value"),
        ("explain six.csv two.csv --label label --row 3", "has 2 rows"),
        ("explain six.csv --label label --row 7", "has 6 rows"),
        ("explain six.csv --label label --value x", "COLUMN=VALUE"),
        ("explain six.csv --label label --value x=1 --value X=2", "twice"),
        ("explain six.csv --label label --value xx=1", "Did you mean 'x'"),
        ("evaluate six.csv --label label --test two.csv", "no column 'label'"),
        ("clasify", "classify"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, folder, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = run(line)
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert cause in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_what_the_library_logs_goes_to_standard_error(run, monkeypatch):
    def fit(*arguments, **options):
        logging.getLogger("nearkin").info("Compiling")
        return nearkin.fit(*arguments, **options)

    monkeypatch.setattr(source, "fit", fit)
    assert run("classify six.csv six.csv --label label").err == "Compiling\n"


def test_version_and_help(run):
    assert run("--version") == (0, f"nearkin {nearkin.__version__}\n", "")
    assert "evaluate" in run("").out
    for command in ("classify", "explain", "evaluate", "audit", "fit", "estimate", "similar", "update"):
        assert f"nearkin {command} penguins" in run(f"{command} --help").out
        assert "<bool>" not in run(f"{command} --help").out + run("--help").out
    assert not re.search("--label|--class-weight", run("estimate --help").out)
