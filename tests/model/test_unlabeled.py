"""Filling gaps, and finding odd rows."""

import re
from datetime import timedelta
from decimal import Decimal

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
    ("table", "message"),
    [(WHOLE, "no missing cell"), (WHOLE.with_columns(blank=None), "'blank': the table has no value")],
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
    others = set(ranked["row"][:24]) - set(range(22))  # the two rows that are farthest out by chance may be among them
    assert (len(others), others & {*range(99, 250), *range(300, 400)}, len(ranked)) == (2, set(), 600)
    assert ranked["why"][0].startswith("weight is 7200, where its nearest rows have")
    assert ranked.filter(pl.col("row") == 5)["why"][0].startswith("age is 1")


def test_new_rows_are_scored_against_the_source_whatever_their_batch():
    new = WHOLE[:4].with_columns(kind=pl.Series(["Castle", *WHOLE["kind"][1:4]]))
    ranked = nearkin.outliers(WHOLE, new)
    assert (ranked["row"][0], ranked["why"][0][:14]) == (0, "kind is Castle")
    assert nearkin.outliers(WHOLE, new[:1])["score"][0] == ranked["score"][0]


@pytest.mark.parametrize("pair", [("young", "old"), ("old", "young"), (True, False), (False, True), (0, 10)])
@pytest.mark.parametrize("age", [25, 50, 80])
def test_a_gap_in_a_column_of_two_values_does_not_make_a_row_odd(pair, age):
    ages = np.append(age, np.random.default_rng(1).uniform(18, 90, 200))
    groups = [pair[40 < each < 60] for each in ages.tolist()]
    whole, holed = (nearkin.outliers({"age": ages, "group": [first, *groups[1:]]}) for first in (groups[0], None))
    assert holed.sort("row")["score"][0] == pytest.approx(whole.sort("row")["score"][0])


@pytest.mark.parametrize("sentinels", [[999999], [-1e30], [999999] * 20])
def test_a_sentinel_hides_no_other_outlier_and_makes_no_gap_odd(sentinels):
    weight, height = np.random.default_rng(1).normal([70, 170], 10, (500, 2)).T
    weight[0], weight[-10:] = 720, np.nan
    weight[1 : 1 + len(sentinels)] = sentinels
    scores = nearkin.outliers({"weight": weight, "height": height}).sort("row")["score"]
    assert scores[0] > 10 * scores[1 + len(sentinels) :].max() > 0


def test_one_row_among_copies_is_odd():
    ranked = nearkin.outliers({"weight": [70] * 99 + [7200]})
    assert ranked.row(0) == (99, pytest.approx(100), "weight is 7200, where most rows have 70")
    assert set(ranked["why"][1:]) == {"nothing stands out"}
    assert nearkin.outliers({"weight": [70] * 9}, {"weight": [70, 71]})["row"].to_list() == [1, 0]


def test_a_column_that_is_set_aside_is_named_however_few_different_rows_remain():
    with pytest.warns(nearkin.TableWarning, match="Set aside 'age'"):
        assert len(nearkin.outliers({"age": list(range(1, 101)), "g": ["a", "b"] * 50})) == 100


@pytest.mark.parametrize(("constant", "other"), [(5, 9000), (0.002, 0.003), ("US", "FR"), (True, False)])
@pytest.mark.parametrize("first", [np.arange(30) % 7, np.arange(30)])
def test_a_new_value_in_a_constant_column_is_odd(constant, other, first):
    source = {"a": first, "c": [constant] * 30}
    ranked = nearkin.outliers(source, {"a": [3, 3, 3, 300], "c": [constant, other, None, constant]}).sort("row")
    assert (ranked["score"] > 10).to_list() == [False, True, False, True]
    assert (ranked["why"][1][:5], ranked["score"].max() < 1e6) == ("c is ", True)
    assert len(nearkin.outliers(source, {"a": [3]})) == 1


def test_a_value_is_never_within_the_range_that_it_is_set_against():
    random = np.random.default_rng(1)
    rows = np.vstack([random.normal(size=(500, 3)), random.normal(8, 0.05, (50, 3)), random.normal(-8, 1, (4, 3))])
    ranked = nearkin.outliers(rows.round(2))
    found = [re.search(r"is (\S+), where .* have (\S+) to (\S+)", why) for why in ranked["why"]]
    ranges = [list(map(float, each.groups())) for each in found if each]
    assert len(ranges) > 54
    assert [each for each in ranges if each[1] <= each[0] <= each[2]] == []
    assert ranked["why"][-1] == "nothing stands out"


@pytest.mark.parametrize(
    ("write", "pattern"),
    [
        (lambda size: f"${size * 1001:,}", r"\$\d+,\d{3}"),
        (lambda size: f"{size:.2f}", r"\d+\.00"),
        (lambda size: f"{size / 2:.2f} kg", r"\d+\.\d0 kg"),
        (lambda size: f"{size / 8:.3f}", r"\d+\.\d{3}"),
        (lambda size: f"{size * 100.5:_.2f} €".replace(".", ",").replace("_", "."), r"\d+\.\d{3},\d0 €"),
        (lambda size: f"{size / 1e7:.2e}", r"\d\.\d\de-0\d"),
        (lambda size: f"{size * 1e4:.2E}", r"\d\.\d\dE\+0\d"),
        (lambda size: f"{size / 1e7:.7f}", r"0\.\d{7}"),
        (lambda size: f"{'-' * (size < 180)}${abs(size - 180):.2f}", r"-\$\d+\.00"),
        (lambda size: f"({size:.2f})", r"\(\d+\.00\)"),
    ],
)
def test_a_filled_number_is_written_as_its_column_is_and_reads_back(write, pattern, tmp_path):
    source = pl.DataFrame({"size": SIZE, "amount": list(map(write, SIZE.tolist()))})
    (tmp_path / "new.csv").write_text("size,amount\n41,\n150,\n")
    holed = source.vstack(pl.DataFrame({"size": [41, 150], "amount": [None, None]}))
    for filled in (nearkin.impute(source, tmp_path / "new.csv"), nearkin.impute(holed)[-2:]):
        assert filled["amount"].str.contains(f"^{pattern}$").all(), filled
        nearest = nearkin.similar(source, filled, k=1, ignore="size")["neighbor"]
        assert SIZE[nearest] == pytest.approx([41, 150], abs=2)


@pytest.mark.parametrize(
    "codes", [np.array(["02134", "02139", "94105"])[SIZE % 3], [f"{code:06}" for code in range(0, 40000, 100)]]
)
def test_a_code_with_leading_zeros_gets_one_of_its_columns_spellings(codes):
    table = pl.DataFrame({"size": SIZE, "zip": pl.Series(codes).scatter(range(30), None)})
    assert set(nearkin.impute(table)["zip"]) == set(table["zip"].drop_nulls())


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series([timedelta(hours=size) for size in SIZE.tolist()]),
        pl.Series([Decimal(size) / 4 for size in SIZE.tolist()]),
        pl.Series(SIZE > 100),
        pl.Series(SIZE, dtype=pl.UInt8),
    ],
)
@pytest.mark.parametrize("empty", [None, np.nan])
def test_an_empty_column_of_a_new_table_takes_the_sources_type(cells, empty):
    filled = nearkin.impute({"size": SIZE, "c": cells}, pl.DataFrame({"size": [30], "c": [empty]}))["c"]
    assert (filled.dtype, filled.null_count()) == (cells.dtype, 0)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt8, pl.Decimal(3, 1)])
def test_a_type_that_cannot_hold_an_estimate_is_widened(dtype):
    new = pl.DataFrame({"size": [3, 70], "c": pl.Series([30, None]).cast(dtype)})
    filled = nearkin.impute({"size": SIZE, "c": SIZE * 10}, new)["c"]
    assert (filled.dtype.is_float(), list(map(float, filled))) == (False, [30, pytest.approx(700, abs=20)])


@pytest.mark.parametrize("constant", ["US", 5, "$2.50", True])
def test_a_constant_columns_gap_gets_the_constant(constant):
    assert nearkin.impute({"size": SIZE, "c": [None] + [constant] * 399})["c"].to_list() == [constant] * 400


def test_the_gaps_that_mark_the_users_own_labels_are_left():
    table = WHOLE.select("size", "kind", confidence=pl.Series([None] * 380 + [0.8438, 0.5291] * 10))
    with pytest.warns(nearkin.TableWarning, match="which labels are your own"):
        assert nearkin.impute(table).equals(table)
    assert nearkin.impute(table, use="confidence")["confidence"].null_count() == 0


@pytest.mark.parametrize(("command", "takes_same"), [("impute", True), ("outliers", False)])
def test_the_help_offers_nothing_that_is_refused(command, takes_same, capsys):
    assert run([command, "--help"]) == 0
    shown = capsys.readouterr().out
    assert [each for each in ("saved model", "--label", "--k ", "--plain") if each in shown] == []
    assert ("--ignore" in shown, "--same" in shown) == (True, takes_same)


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
    printed = capsys.readouterr()
    assert ("size is" in printed.out, "are estimates" in printed.err) == (True, True)
    assert run(["outliers", str(source), "-o", str(tmp_path / "odd.csv")]) == 0
    assert pl.read_csv(tmp_path / "odd.csv")["row"].to_list() == (nearkin.outliers(source)["row"] + 1).to_list()


def test_a_span_of_mixed_units_is_given_in_one():
    weights = [f"{60 + row % 20} kg" if row % 3 else f"{130 + row % 40} lb" for row in range(200)]
    why = nearkin.outliers({"weight": [*weights, "2000 lb"]})["why"][0]
    assert re.fullmatch(r"weight is 2000 lb \(907\.18\d kg\), where .* have [\d.]+ kg to [\d.]+ kg", why)
