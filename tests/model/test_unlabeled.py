"""Filling gaps, and finding odd rows."""

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.cli.app import run

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.TableWarning")
rng = np.random.default_rng(0)
SIZE = rng.integers(20, 200, 400)
WHOLE = pl.DataFrame(
    {
        "size": SIZE,
        "rooms": SIZE // 30 + 1,
        "price": [f"${size * 1000 + rng.integers(5000):,}" for size in SIZE],
        "kind": np.where(SIZE > 100, "House", "Flat"),
        "garden": SIZE > 150,
        "built": (np.datetime64("1990-01-01") + SIZE * 20).astype(str),
        "noise": rng.normal(size=400).round(2),
    }
)
HOLES = pl.DataFrame([column.clone().scatter(rng.choice(400, 40, replace=False), None) for column in WHOLE])


@pytest.fixture(scope="module")
def result():
    return nearkin.impute(HOLES, details=True)


def test_every_gap_is_filled_as_its_column_is_written_and_nothing_else_changes(result):
    filled = result.table
    assert (filled.schema, filled.null_count().sum_horizontal().item(), len(result.cells)) == (HOLES.schema, 0, 280)
    for name in HOLES.columns:
        assert filled[name].filter(HOLES[name].is_not_null()).equals(HOLES[name].drop_nulls())
    assert filled["price"].str.contains(r"^\$\d+,\d{3}$").all()
    assert filled["noise"].equals(filled["noise"].round(2))
    assert (filled["size"] - WHOLE["size"]).abs().sum() / 40 < 4
    assert (filled["kind"] != WHOLE["kind"]).sum() + (filled["garden"] != WHOLE["garden"]).sum() <= 3


def test_it_says_how_well_it_did_and_which_rows_are_behind_a_cell(result):
    assert result.scores.filter(~pl.col("useful"))["column"].to_list() == ["noise"]
    assert nearkin.impute(HOLES, leave_guesses=True).null_count().row(0) == (0, 0, 0, 0, 0, 0, 40)
    row = HOLES["size"].is_null().arg_true()[0]
    voters = result.explain(row, "size")
    assert voters["size"].to_list() == HOLES["size"].gather(voters["row"]).to_list()
    assert (voters["share"] * voters["size"]).sum() == pytest.approx(result.table[row, "size"], abs=0.5)


def test_a_new_table_is_filled_from_the_source_and_keeps_its_words():
    new = HOLES[:3].with_columns(size=pl.Series(["ask", "NA", "50"]), kind=None, extra=pl.lit("kept"))
    filled = nearkin.impute(WHOLE, new)
    assert filled["size"][::2].to_list() == ["ask", "50"]
    assert int(filled["size"][1]) == pytest.approx(SIZE[1], abs=10)
    assert (set(filled["kind"]) <= {"House", "Flat"}, filled["extra"].to_list()) == (True, ["kept"] * 3)


@pytest.mark.parametrize(
    ("table", "message"), [(WHOLE, "no missing cell"), (WHOLE.with_columns(blank=None), "Left the gaps in 'blank'")]
)
def test_a_table_with_nothing_to_fill_comes_back_whole(table, message):
    with pytest.warns(nearkin.TableWarning, match=message):
        assert nearkin.impute(table).equals(table)


@pytest.mark.parametrize(
    "table", [{"a": [1, None, 3]}, {"a": [1, None], "b": [None, "x"]}, {"a": [1, 2, None], "b": [*"xyx"]}]
)
def test_a_tiny_table_is_filled(table):
    assert nearkin.impute(table)["a"].null_count() == 0


def test_lone_outliers_and_clumps_come_first_and_copies_and_gaps_do_not():
    height = rng.normal(170, 10, 600).round()
    rows = np.column_stack([height, (height - 100 + rng.normal(0, 2, 600)).round(), rng.normal(40, 10, 600).round()])
    rows[0, 1], rows[1] = 7200, [150, 92, 40]
    rows[2:22] = rng.normal([175, 75, 160], 1, (20, 3)).round()
    rows[100:250], rows[300:400, 0] = rows[99], np.nan
    ranked = nearkin.outliers(dict(zip(("height", "weight", "age"), rows.T, strict=True)))
    assert (set(ranked["row"][:22]), len(ranked)) == (set(range(22)), 600)
    assert ranked["why"][0].startswith("weight is 7200, where its nearest rows have")
    assert ranked.filter(pl.col("row") == 5)["why"][0].startswith("age is 1")


def test_new_rows_are_scored_against_the_source_whatever_their_batch():
    new = WHOLE[:4].with_columns(kind=pl.Series(["Castle", *WHOLE["kind"][1:4]]))
    ranked = nearkin.outliers(WHOLE, new)
    assert (ranked["row"][0], ranked["why"][0][:14]) == (0, "kind is Castle")
    assert nearkin.outliers(WHOLE, new[:1])["score"][0] == ranked["score"][0]


def test_the_commands_write_what_the_library_gives(tmp_path, capsys):
    HOLES.write_csv(source := tmp_path / "holes.csv")
    row = str(HOLES["size"].is_null().arg_true()[0] + 1)
    assert (
        run(
            [
                "impute",
                str(source),
                "-o",
                str(tmp_path / "out.csv"),
                "--cells",
                str(tmp_path / "cells.csv"),
                "--row",
                row,
            ]
        )
        == 0
    )
    assert pl.read_csv(tmp_path / "out.csv", infer_schema=False).equals(nearkin.impute(source))
    assert "size is" in capsys.readouterr().out
    assert run(["outliers", str(source), "-o", str(tmp_path / "odd.csv")]) == 0
    assert pl.read_csv(tmp_path / "odd.csv")["row"].to_list() == (nearkin.outliers(source)["row"] + 1).to_list()
