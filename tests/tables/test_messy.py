"""Cells and files as people type and scrape them."""

# ruff: noqa: RUF001
import pickle
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin.report import render
from nearkin.tables import read_table, read_training
from nearkin.tables.pool import LONG_COLUMN

NUMBERS = np.random.default_rng(0).choice(np.arange(400, 3000, 10), 60)


def learn(cells, name="x", **options):
    return read_training({"other": np.sin(np.arange(len(cells))), name: list(cells)}, labeled=False, **options)


def replay(training, cells):
    table = read_table({"other": [0.0] * len(cells), training.plan.header[1]: cells}, training.plan)
    return training.plan.features(table)[:, 1], " ".join(table.notes)


@pytest.mark.parametrize(
    "spelling",
    [
        "R${:,}",
        "Rs. {:,}",
        "Rs.{}",
        "CHF {}",
        "{} zł",
        "{} руб.",
        "{:,} sq. ft.",
        "${:,}/mo",
        "ca. {} m²",
        "{}円",
        "{}/-",
    ],
)
def test_words_around_a_number_are_dropped(spelling):
    cells = list(map(spelling.format, NUMBERS))
    assert_array_equal((training := learn(cells)).features[:, 1], NUMBERS)
    assert_array_equal(replay(training, cells[:1])[0], NUMBERS[:1])


@pytest.mark.parametrize(
    ("written", "factor"),
    [
        (lambda n: f"{n // 60}h {n % 60}m", 1 / 60),
        (lambda n: f"{n // 12} years {n % 12} months", 1),
        (lambda n: f"{n // 12}'{n % 12}\"", 1 / 12),
        (lambda n: f"{n / 1000}k" if n > 999 else str(n), 1),
        (lambda n: f"₹{n / 1000} Cr" if n > 999 else f"₹{n / 10} Lakh", 1e4),
        (lambda n: f"Rp {n / 1000} Miliar".replace(".", ",") if n > 999 else f"Rp {n} Juta", 1e6),
        (lambda n: f"{n / 1000} kg" if n > 999 else f"{n} g", 1e-3),
        (lambda n: f"{n / 1000} кг" if n > 999 else f"{n} г", 1e-3),
        (lambda n: f"{n / 1000} GB" if n > 999 else f"{n}MB", 1e-3),
        (lambda n: f"${n - 20} - ${n + 20}" if n % 3 else f"${n}", 1),
        (lambda n: f"{n - 5} - {n + 5} m²" if n % 3 else f"{n}m2", 1),
        (lambda n: f"{n - 5} to {n + 5} km", 1),
        (lambda n: f"{n} kW ({n * 1.36:.0f} PS)" if n % 3 else f"{n} kW", 1),
        (lambda n: f"{n // 60}h{n % 60:02}", 1 / 60),
        (lambda n: f"PT{n // 60}H{n % 60}M", 1 / 60),
        (lambda n: f"{n // 40} {n // 10 % 4}/4 cups".replace(" 0/4", ""), 1 / 40),
        (lambda n: f"{n // 40}{['', '¼', '½', '¾'][n // 10 % 4]} Zimmer", 1 / 40),
        (lambda n: f"{n // 1000}億{n % 1000 * 10}万円" if n > 999 else f"{n * 10}万円", 1e5),
        (lambda n: f"${n}/mo" if n % 3 else f"${n * 12:,}/year", 1),
        (lambda n: f"R$ {n / 1000} mi".replace(".", ",") if n > 999 else f"R$ {n} mil", 1e3),
        (lambda n: f"Rp {n / 1000} M".replace(".", ",") if n > 999 else f"Rp {n} Jt", 1e6),
        (lambda n: f"${n / 1000}MM" if n > 999 else f"${n}K", 1e3),
        (lambda n: f"{n / 10:.0f} 000 km" if n % 3 else f"{n / 10:.0f} tys. km", 100),
        (lambda n: f"({n / 1000}K)" if n > 999 else f"({n})", 1),
        (lambda n: f"(R${n / 1000}K)" if n > 999 else f"(R${n})", -1),
        (lambda n: f"({n} reviews)", 1),
        (lambda n: f"({n})" if n > 450 else f"-{n}", -1),
        (lambda n: f"-Rs. {n}" if n % 3 else f"- Rs.{n}", -1),
        (lambda n: f"-{n + 5} to -{n - 5}", -1),
        (lambda n: f"{n - 5} .. {n + 5}", 1),
        (lambda n: f"{n / 1000} m" if n > 999 else f"{n} mm", 1e-3),
        (lambda n: f"{n}-inch" if n % 3 else f"{n} inches", 1),
        (lambda n: f"{n} out of {n + 50}", 1),
        (lambda n: f"{n}bhp@{n % 70}00rpm", 1),
        (lambda n: f"{n:,}".translate(str.maketrans("0123456789,", "۰۱۲۳۴۵۶۷۸۹٬")), 1),
        (lambda n: "".join(chr(0x660 + int(digit)) for digit in str(n)), 1),
    ],
)
def test_magnitudes_units_and_ranges_are_converted(written, factor):
    training = learn(list(map(written, NUMBERS)))
    assert not [note for note in training.notes if "missing" in note]
    assert_allclose(training.features[:, 1], NUMBERS * factor)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.sampled_from(["R$ {:,.2f}", "{:.1f} kg", "Rs.{:.0f}", "({:,.2f})", "{:,.0f}.5\xa0zł", "-${:.2f}"]),
    st.integers(0, 9),
)
def test_a_long_column_reads_as_its_cells_do_one_by_one(spelling, seed):
    cells = list(map(spelling.format, np.random.default_rng(seed).uniform(1, 1e7, LONG_COLUMN + 500)))
    training = learn([*cells, "$.50", "on request", None])
    assert_array_equal(training.features[:50, 1], replay(training, cells[:50])[0])
    assert np.isfinite(training.features[:-3, 1]).all()


@pytest.mark.parametrize(
    "spelling", ["INV-{:05}", "A{}", "Store {}", "{}.jpg", "img_{}", "user{}@example.com", "#{}", "3/{0}/{0}"]
)
def test_a_code_is_no_number(spelling):
    assert "number" not in [column.kind for column in learn(list(map(spelling.format, NUMBERS)) * 3).plan.columns[1:]]


@pytest.mark.parametrize(
    "written",
    [
        lambda n: f"{10 + n % 89}-{100 + n % 887}",
        lambda n: f"({100 + n % 887}) 555-{1000 + n}",
        lambda n: f"2019, March {1 + n % 28}",
        lambda n: f"+{n % 90} {100 + n % 887} {1000 + n}",
        lambda n: f"2024/{n:05}",
        lambda n: f"{'EJK'[n % 3]}{n // 100}.{n // 10 % 10}",
        lambda n: f"{6 + n % 4:02}:30-{15 + n // 10 % 8}:00",
    ],
)
def test_postcodes_phone_numbers_and_the_like_are_no_amounts(written):
    assert "number" not in [column.kind for column in learn(list(map(written, NUMBERS)) * 3).plan.columns[1:]]


def test_a_word_in_place_of_the_first_number_does_not_promote_the_second():
    floors = learn([f"{n // 100} out of {n // 10}" for n in NUMBERS])
    assert_array_equal(replay(floors, ["3 out of 7", "Ground out of 9"])[0], [3, np.nan])


def test_a_new_table_may_use_a_unit_that_converts_but_no_other():
    weights, prices = learn([f"{n} g" for n in NUMBERS]), learn([f"${n}" for n in NUMBERS])
    values, notes = replay(weights, ["2 kg", "1 lb", "about 5 g", "7", "3 miles"])
    assert_allclose(values, [2000, 453.59237, 5, 7, np.nan])
    assert "1 cell of 'x' for missing: '3 miles'" in notes
    assert_array_equal(replay(prices, ["$1.5k", "US$20", "€20", "from $30"])[0], [1500, 20, np.nan, 30])
    assert_array_equal(replay(learn(NUMBERS / 1000), ["1.75 m"])[0], [np.nan])
    assert_array_equal(replay(learn(NUMBERS, "length_mm"), ["4 cm", "5 mm"])[0], [40, 5])


def test_stray_words_are_missing_and_quoted_unless_numbers_are_demanded():
    cells = [*map(str, NUMBERS), "on request", "bhp"]
    assert np.isnan((training := learn(cells)).features[-2:, 1]).all()
    assert "2 cells of 'x' for missing: 'bhp', 'on request'" in training.notes[0]
    with pytest.raises(ValueError, match=r"'on request' is not a number.* 2 such cells"):
        learn(cells, numbers="x")
    with pytest.raises(ValueError, match="'ask' is not a number"):
        replay(learn(cells[:-2], numbers="x"), ["ask"])
    assert np.isnan(learn([*(f"2024-01-{day}" for day in range(10, 30)), "soon"]).features[-1, 1])


@pytest.mark.filterwarnings("ignore::nearkin.TableWarning")
def test_units_that_do_not_convert_and_words_that_recur_are_compared_beside_the_number(tmp_path):
    cells = [*(f"{sign}{n}" for n in range(500, 530) for sign in "$¥"), *["NEW"] * 10]
    nearkin.fit({"fee": cells, "y": [*"ab" * 30, *"c" * 10]}, "y").save(tmp_path / "m.nkin")
    model = nearkin.load(tmp_path / "m.nkin").update({"fee": ["$700"], "y": ["a"]})
    assert model.predict({"fee": ["$520", "¥520", "new"]})["prediction"].to_list() == ["a", "b", "c"]
    assert model.predict([["¥510"]])["prediction"].to_list() == ["b"]


def test_a_target_needs_one_unit():
    def targets(cells):
        return read_training({"x": np.arange(60) % 7, "y": cells}, target="y").targets

    assert_array_equal(targets([f"${n}" + " negotiable" * int(n % 3 == 0) for n in NUMBERS]), NUMBERS)
    assert_array_equal(targets([f"Rs. {n}" if n % 3 else f"₹{n}" for n in NUMBERS]), NUMBERS)
    assert_array_equal(targets(["Ask For Price", *(f"R${n:,}" for n in NUMBERS[1:])]), NUMBERS[1:])
    with pytest.raises(ValueError, match=r"do not convert: '¥' in 30 rows, '\$' in 30 rows"):
        targets([f"{'$¥'[row % 2]}{n}" for row, n in enumerate(NUMBERS)])


def test_a_point_that_groups_thousands_is_noticed(save):
    rows = "".join(f"{n:,} €".replace(",", ".") + f",{n % 7}.5\n" for n in NUMBERS)
    training = read_training(save("price,size\n" + rows), labeled=False)
    assert_array_equal(training.features[:, 0], NUMBERS)
    assert training.plan.features(read_table(save("price,size\n1.250 €,2.5\n"), training.plan)).tolist() == [
        [1250, 2.5]
    ]


@pytest.mark.parametrize("words", [("L", "T"), (" N", " S"), ("/hr", "/yr")])
def test_words_that_only_look_as_if_they_convert_are_told_apart(words):
    training = learn([f"{n / 1000}{words[row % 2]}" for row, n in enumerate(NUMBERS)])
    assert_allclose(training.features[:, 1], NUMBERS / 1000)
    assert training.plan.columns[2].part_of == "x"


def test_an_amount_in_full_is_read_in_the_magnitude_of_the_training_table():
    assert_allclose(
        replay(learn([f"${n // 10}k" for n in NUMBERS]), ["$40,500.00", "50000", "60", "70k"])[0], [40.5, 50, 60, 70]
    )
    assert_allclose(replay(learn([f"{n / 1000} m" for n in NUMBERS]), ["175"])[0], [175])


@pytest.mark.parametrize("words", [(" pcm", " per month"), ("K (Glassdoor est.)", "K (Employer est.)")])
def test_a_target_in_one_currency_may_be_worded_in_two_ways(words):
    cells = [f"£{n}{word}" for n in NUMBERS for word in words]
    assert_array_equal(read_training({"x": np.arange(120) % 7, "y": cells}, target="y").targets, NUMBERS.repeat(2))


def test_the_target_shows_how_other_columns_group_their_thousands():
    table = {
        "km": [f"{n // 100}.{n % 9}00" for n in NUMBERS],
        "y": [f"{n * 10:,} €".replace(",", ".") for n in NUMBERS // 100 * 100],
    }
    assert_array_equal(read_training(table, target="y").features[:, 0], NUMBERS // 100 * 1000 + NUMBERS % 9 * 100)


@pytest.mark.parametrize(
    "written",
    [
        "{} ноября 2019",
        "{} de noviembre de 2019",
        "2019年11月{}日",
        "Added on {} Nov 2019",
        "{}NOV2019",
        "{}th of November 2019",
        "November {}, 2019 (Spain)",
        "Noviembre {}, 2019",
        "2019/11/{} 1:00:00 AM GMT+1",
    ],
)
def test_dates_in_other_languages_and_from_forms(written):
    days = np.arange(10, 30)
    assert_array_equal(learn(list(map(written.format, days))).features[:, 1], days + 18200)


def test_the_lines_that_qualtrics_adds_are_no_rows(save):
    lines = [
        "Q1,Q2",
        "Your age?,Happy?",
        '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"',
        "30,yes",
        "41,no",
        "52,no",
    ]
    assert read_training(save("\n".join(lines)), "Q2").features.ravel().tolist() == [30, 41, 52]


@pytest.mark.filterwarnings("ignore::nearkin.TableWarning")
def test_words_of_rows_that_a_model_does_not_hold_are_not_stored(tmp_path):
    cells = [*["withheld"] * 3, *["12 zorkmids"] * 3, *(f"{n} kg" for n in NUMBERS)]
    table = {"x": cells, "z": np.sin(np.arange(66)), "y": [*map(str, range(65)), "Quentin refused"]}
    model = nearkin.fit(table, target="y", k=1)
    assert "Quentin" in " ".join(model.notes)
    model.save(tmp_path / "m.nkin")
    page = render(model)  # which draws a column that has a companion
    assert "Quentin" not in page + repr(nearkin.load(tmp_path / "m.nkin")) + str(pickle.dumps(model))
    updated = model.update(remove=list(range(6)))
    assert not re.search("withheld|zorkmid", str(pickle.dumps(updated)))
    assert updated.predict({"x": "800 kg", "z": 0.0}).height == 1


def test_a_refusal_names_every_column():
    with pytest.raises(ValueError, match=r"(?s)column 'a'.*2 such cells.*column 'b'"):
        read_training({"a": ["1,234", "2,345"], "b": ["01/02/2024", "01/03/2024"]}, labeled=False)


def test_columns_shows_how_each_was_read():
    with pytest.warns(nearkin.TableWarning):
        lines = nearkin.columns({"id": range(60), "weight": [f"{n} g" for n in NUMBERS[1:]] + ["1.25 kg"]})
    assert lines.rows() == [("id", "set aside: an id", "0", None, None), ("weight", "number (g)", "1.25 kg", "1250", 0)]


def test_a_unix_date_and_numbered_coordinates():
    assert learn(["Wed May 21 00:00:00 EDT 2008", "Thu Jan  1 06:00:00 1970"]).features[:, 1].tolist() == [
        14020 + 1 / 6,
        0.25,
    ]
    plan = read_training({"X5 latitude": [24.9, 25.1], "X6 longitude": [121.5, 121.6]}, labeled=False).plan
    assert plan.places == {0: 1}


def test_an_ods_workbook_and_its_sheets(tmp_path):
    def sheet(title, *rows):
        number = '<table:table-cell office:value-type="float" office:value="{}"/>'
        text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        cells = ("".join((text if isinstance(cell, str) else number).format(cell) for cell in row) for row in rows)
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
        return f'<table:table table:name="{title}">{body}</table:table>'

    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml", sheet("Old", ["Title"], ["a", "b"], [1, "x"], [2, "y"]) + sheet("New", ["c", "d"], [2.5, 4])
        )
    assert read_table(path).cells.equals(pl.DataFrame({"a": [1, 2], "b": ["x", "y"]}))
    assert read_table(path, sheet="new").cells.rows() == [(2.5, 4)]
    assert read_table(path, skip_rows=2, no_header=True).cells.rows() == [(1, "x"), (2, "y")]
    with pytest.raises(ValueError, match="has no sheet 'Other'"):
        read_table(path, sheet="Other")


def test_two_header_rows_are_joined(save):
    text = "Who,Rank these,,Group\n,Tea,Coffee,Response\n" + "1,2,3,Day\n4,5,6,Night\n" * 2
    assert read_table(save(text)).cells.columns == ["Who", "Rank these: Tea", "Rank these: Coffee", "Group"]


def test_options_overrule_every_guess_at_the_layout(save):
    path = save('a "title\n2019^2021\n1^2,5\n3^4\n')
    table = read_table(path, separator="^", skip_rows=1)
    assert (table.cells.columns, table.cells.rows(), table.lines.tolist()) == (
        ["2019", "2021"],
        [("1", "2,5"), ("3", "4")],
        [3, 4],
    )
    assert read_table(save("a,b\nc,d\n"), no_header=True).cells.shape == (2, 2)
    with pytest.raises(ValueError, match="one mark of punctuation"):
        read_table(path, separator="ab")


def test_a_typed_cell_must_be_yes_or_no_where_the_column_is():
    plan = learn(["yes", "no"] * 10).plan
    assert len(plan.with_cells(None, read_table({"x": "Y"}, plan))) == 1
    with pytest.raises(ValueError, match="'perhaps' is neither yes nor no"):
        plan.with_cells(None, read_table({"x": "perhaps"}, plan))
