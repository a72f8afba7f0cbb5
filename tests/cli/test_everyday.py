import csv
import io
import json

import polars as pl
import pytest

import nearkin


def records(text, **options):
    return list(csv.DictReader(io.StringIO(text), **options))


def test_a_half_labelled_sheet_gets_only_its_empty_labels(run, folder):
    rows = (folder / "six.csv").read_text().replace(
        "B", "Bee"
    ) + "0.10,0.00,A\n0.0,0.0, bee\n.9,1.00,\n,,\n0.0,0.05,?\n"
    (folder / "half.csv").write_text(rows + "5,5,A\n")
    result = run("classify half.csv --label label -k 3 --plain")
    typed, filled = records(rows), records(result.out)[:-1]
    assert [row["label"] for row in filled] == [*(row["label"] for row in typed[:8]), "A", "", "Bee"]
    assert [bool(row["confidence"]) for row in filled] == [False] * 8 + [True, False, True]
    assert [(row["x"], row["y"]) for row in filled] == [(row["x"], row["y"]) for row in typed]
    assert "Filled in 2 of 3 empty cells" in result.err


@pytest.mark.parametrize(("cells", "expected"), [(("1,5", "2,0", "9,5"), "1,75"), (("15%", "20%", "90%"), "17.5%")])
def test_an_estimate_is_written_as_the_columns_other_cells_are(run, folder, cells, expected):
    (folder / "half.csv").write_text("x\ty\n10\t{}\n12\t{}\n50\t{}\n11\t\n".format(*cells))
    filled = records(run("estimate half.csv --target y -k 2 --plain").out)
    assert [row["y"] for row in filled] == [*cells, expected]
    assert [bool(row["low"] and row["high"]) for row in filled] == [False, False, False, True]


@pytest.mark.parametrize(
    "command",
    ["classify {} --label sex", "classify {} --min-confidence 0.8 --label sex", "estimate {} --target body_mass_g"],
)
def test_filling_in_again_does_not_learn_from_earlier_guesses(run, command):
    label, row = command.split()[-1], pl.int_range(pl.len())
    table = pl.read_csv("penguins.csv", infer_schema=False).with_columns(pl.when(row % 3 == 0).then(label))
    table[:300].write_csv("first.csv")
    run(command.format("first.csv --plain -o filled.csv"))
    filled, new = pl.read_csv("filled.csv", infer_schema=False), table[300:].drop(label)
    pl.concat([filled, new], how="diagonal").write_csv("again.csv")
    pl.concat([table[:300], new], how="diagonal").write_csv("once.csv")

    def last_rows(line):
        written = pl.read_csv(run(command.format(f"{line} --plain")).out.encode(), infer_schema=False)
        return written.select(label, pl.last())[300:].rows()

    vouching = " ".join(f"--ignore {name}" for name in filled.columns[table.width :])
    assert last_rows("again.csv") == last_rows("once.csv") != last_rows(f"again.csv {vouching}")


@pytest.mark.parametrize(("first", "last"), [("1,2", ","), (",", "8,9")])
def test_a_low_and_high_of_the_users_own_are_compared(run, folder, first, last):
    (folder / "days.csv").write_text(f"x,y,low,high\n1,1,{first}\n2,2,2,4\n5,5,3,5\n9,9,7,9\n8,,{last}\n")
    result = run("estimate days.csv --target y -k 1 --plain")
    assert records(result.out)[-1]["y"]
    assert "Did not learn" not in result.err


def test_explain_says_why_an_empty_label_was_filled_in_so(run, folder):
    (folder / "half.csv").write_text((folder / "six.csv").read_text() + "0.2,0.4,\n")
    assert run("explain half.csv --label label --row 7").out == run("explain six.csv two.csv --label label").out != ""


@pytest.mark.parametrize("command", ["evaluate", "report -o page.html"])
def test_a_skipped_row_of_a_test_table_is_announced(run, folder, command):
    (folder / "titled.csv").write_text("Results\n" + (folder / "six.csv").read_text())
    assert "Skipped" in run(f"{command} six.csv --label label --plain --test titled.csv").err


def test_a_filled_label_keeps_its_type(run):
    pl.DataFrame({"x": [1.5, 2.5, 9.5, 1.6], "y": [10, 20, 90, None]}).write_parquet("half.parquet")
    assert run("classify half.parquet --label y -k 1 -o out.parquet").status == 0
    assert pl.read_parquet("out.parquet")["y"].equals(pl.Series([10, 20, 90, 10]), check_dtypes=True)


def test_estimate_writes_what_the_library_finds_to_a_few_digits(run):
    expected = nearkin.fit("penguins.csv", target="body_mass_g").predict("penguins.csv")
    assert run("fit penguins.csv --target body_mass_g -o mass.nkin").status == 0
    written = pl.read_csv(run("estimate mass.nkin penguins.csv").out.encode()).select("prediction", "low", "high")
    assert written.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.51)
    assert max(len(str(value)) for value in written["prediction"]) <= 7
    assert json.loads(run("explain mass.nkin --row 1 --json").out)["neighbors"][0]["adjusted"] > 0
    assert "use nearkin estimate" in run("classify mass.nkin penguins.csv").err


def test_probabilities_are_short_but_never_0_or_1(run):
    rows = records(run("classify penguins.csv penguins.csv --label species --probabilities").out)
    names = [f"probability_{name}" for name in ("Adelie", "Chinstrap", "Gentoo")]
    assert list(rows[0])[-5:] == ["prediction", "confidence", *names]
    for row in rows:
        assert row["confidence"] == row[f"probability_{row['prediction']}"]
        assert all(0 < float(row[name]) < 1 and len(row[name]) <= 10 for name in names)
        assert sum(float(row[name]) for name in names) == pytest.approx(1, abs=2e-4)


def test_far_rows_are_counted(run, folder):
    (folder / "new.csv").write_text("x,y\n0.1,0.1\n40,2\n")
    assert "Far from the training rows: 1 of 2 rows" in run("classify six.csv new.csv --label label").err
    assert "Far from" not in run("classify six.csv six.csv --label label").err


def test_class_weights_turn_a_vote(run):
    line = "classify six.csv two.csv --label label -k 3 --plain"
    assert [row["prediction"] for row in records(run(line).out)] == ["B", "A"]
    assert [row["prediction"] for row in records(run(f"{line} --class-weight B=3").out)] == ["B", "B"]


def test_similar_counts_rows_from_one_with_or_without_a_label(run):
    for options in ("--ignore label", "--label label"):
        pairs = records(run(f"similar six.csv {options} -k 2").out)
        assert [(pair["row"], pair["rank"], pair["neighbor"]) for pair in pairs[2:4]] == [
            ("2", "1", "3"),
            ("2", "2", "1"),
        ]
    assert len(records(run("similar six.csv two.csv --ignore label").out)) == 10


def test_update_rewrites_a_model_in_place_or_not_at_all(run, folder):
    run("fit six.csv --label label -k 1 -o m.nkin")
    before = (folder / "m.nkin").read_bytes()
    (folder / "add.csv").write_text("x,y,label\n0.2,0.4,C\n")
    assert "no row with the number '7'" in run("update m.nkin --add add.csv --remove 7 -o m.nkin").err
    assert (folder / "m.nkin").read_bytes() == before
    assert "Added 1 row, replaced 0 and removed 1" in run("update m.nkin --add add.csv --remove 6 -o m.nkin").err
    assert records(run("classify m.nkin two.csv").out)[0]["prediction"] == "C"
    assert "no labeled row 6" in run("explain m.nkin --row 6").err


@pytest.mark.parametrize("options", ["--group year --class-weight balanced", "--time year"])
def test_a_saved_model_remembers_how_it_is_scored(run, options):
    run(f"fit penguins.csv --label species --plain {options} -o m.nkin")
    saved, plain = run("evaluate m.nkin").out, run("evaluate penguins.csv --label species --plain").out
    assert saved == run(f"evaluate penguins.csv --label species --plain {options}").out != plain
