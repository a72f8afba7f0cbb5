"""The reading of a cell loses nothing, and converts only what is sure."""

# ruff: noqa: RUF001
import pickle
from datetime import date
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin.report import render
from nearkin.tables import read_table, read_training
from nearkin.tables.parsing.units import MAGNITUDE, ORDINAL, PERIOD, UNITS
from nearkin.tables.pool import LONG_COLUMN

QUICK = settings(max_examples=60, deadline=None, derandomize=True)
WHOLE = np.arange(1, 41)
NOISE = np.random.default_rng(0).random(LONG_COLUMN * 20)
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.TableWarning", "error::RuntimeWarning")


def learn(cells, name="x", **options):
    return read_training({"other": NOISE[: len(cells)], name: list(cells)}, labeled=False, **options)


def replay(training, cells, **options):
    table = read_table({"other": [0.0] * len(cells), training.plan.header[1]: cells}, training.plan, **options)
    return training.plan.features(table)[:, 1:]


def numbers_of(training):
    return training.features[:, [column.kind == "number" for column in training.plan.columns]][:, 1:]


def kinds_of(training):
    return [column.kind for column in training.plan.columns[1:]]


def written(number, decimals, group, mark):
    return f"{abs(number):,.{decimals}f}".translate(str.maketrans({",": group, ".": mark}))


MARKS = st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("\u2009", "."), ("\u202f", ","), ("’", ".")])
AFFIXES = st.sampled_from(
    [
        "{}",
        "${}",
        "R$ {}",
        "Rs. {}",
        "CHF\xa0{}",
        "{} €",
        "{} zł",
        "{}円",
        "{} kg",
        "{}m²",
        "{} sq. ft.",
        "£{}/mo",
        "{} bhp",
    ]
)
NEGATIVES = st.sampled_from(["-{}", "−{}"])
CENTS = st.lists(st.integers(-(10**9), 10**9), min_size=3, max_size=30, unique=True)


@QUICK
@given(CENTS, MARKS, AFFIXES, NEGATIVES, st.sampled_from([1, 2, 4]))
def test_amounts_in_any_style_read_back_as_themselves(cents, marks, affix, negative, decimals):
    amounts = np.array(cents) / 10**decimals
    cells = [(negative if n < 0 else "{}").format(affix.format(written(n, decimals, *marks))) for n in amounts]
    training = learn(cells, use="x")
    assert_allclose(training.features[:, 1:], amounts[:, None])
    assert_allclose(replay(training, cells[:1]), amounts[:1, None])


LADDERS = [
    [("g", 1), ("kg", 1e3)],
    [("mcg", 1), ("mg", 1e3)],
    [("Wh", 1), ("kWh", 1e3), ("MWh", 1e6)],
    [("mW", 1), ("W", 1e3)],
    [("ml", 1), ("fl oz", 29.5735295625), ("L", 1e3)],
    [("", 1), ("K", 1e3), ("M", 1e6)],
    [("Lakh", 1), ("Cr", 100)],
    [("mil", 1), ("milhões", 1e3)],
    [("m", 1), ("h", 60), ("d", 1440)],
    [("m", 1), ("y", 12)],
    [("м", 1), ("км", 1e3)],
    [("Tage", 1), ("Wochen", 7)],
]


@QUICK
@given(st.sampled_from(LADDERS), st.sampled_from(["", " "]), st.integers(0, 99))
def test_amounts_in_units_that_convert_keep_their_proportions(ladder, space, seed):
    amounts = 2 * (ladder[-1][1] * 20) ** np.random.default_rng(seed).random(80)
    units = [max((unit for unit in ladder if unit[1] <= n), key=lambda unit: unit[1]) for n in amounts]
    cells = [f"{n / size:.5f}{space}{word}".strip() for n, (word, size) in zip(amounts, units, strict=True)]
    [read] = learn(cells).features[:, 1:].T
    assert_allclose(read / read[0], amounts / amounts[0], rtol=1e-4)


SHAPES = [
    *["{0}", "{0}+", "<{0}", ">{0}", "{0}x{1}", "{0}/{1}", "{0}-{1}", "{0}:{1}", "{0}W-{1}", "{0} Q{1}", "{0}% wool"],
    *["{0}% silk", "{0} mg BID", "{0} mg QD", "{0} ml", "${0}", "¥{0}", "{0} kg (dry)", "{0}°C", "{0}°F", "none"],
    *["{0} GB RAM | {1} GB Storage", "{0} out of {1}", "Level {0}", "{0} (+{1})", "{0} (-{1})", "about {0}"],
]


@settings(QUICK, max_examples=150)
@given(
    st.lists(st.sampled_from(SHAPES), min_size=1, max_size=3, unique=True),
    st.sampled_from([2, 5, 30]),
    st.integers(0, 9),
)
def test_cells_that_differ_get_different_features(shapes, most, seed):
    random = np.random.default_rng(seed)
    # The second number differs from the first, since 5-5 is 5. A bare number may have left out the usual unit.
    pairs = random.integers(1, most + 1, (60, 2)) + np.array([0, most])
    shapes = [shape for shape in shapes if shape not in ("{0}", "none") or len(shapes) == 1] or ["{0}"]
    cells = [shapes[row % len(shapes)].format(*pair) for row, pair in enumerate(pairs)] * 4
    training = learn(cells, use="x")
    assert len({row.tobytes() for row in training.features[:, 1:]}) == len(set(cells))
    assert_array_equal(replay(training, cells), training.features[:, 1:])


@settings(QUICK, max_examples=25)
@given(st.lists(st.sampled_from(SHAPES[:20]), min_size=1, max_size=2, unique=True), MARKS, st.integers(0, 9))
def test_a_column_reads_the_same_at_any_length(shapes, marks, seed):
    pairs = np.random.default_rng(seed).uniform(1, 1e5, (LONG_COLUMN + 100, 2)).cumsum(axis=1)
    cells = [shapes[row % len(shapes)].format(*(written(n, 2, *marks) for n in pair)) for row, pair in enumerate(pairs)]
    short, long = learn(cells[:100], use="x"), learn(cells, use="x")
    assert kinds_of(short) == kinds_of(long)
    assert_array_equal(numbers_of(short), numbers_of(long)[:100])
    assert_array_equal(replay(short, cells)[:100], short.features[:, 1:])


@QUICK
@given(st.lists(st.sampled_from(SHAPES), min_size=1, max_size=4), st.integers(0, 9))
def test_the_order_of_the_rows_changes_no_plan(shapes, seed):
    random = np.random.default_rng(seed)
    cells = [str(random.choice(shapes)).format(*random.integers(1, 40, 2)) for _ in range(80)]
    assert learn(cells).plan == learn(cells[::-1]).plan


@settings(QUICK, max_examples=200)
@given(st.lists(st.text("0123456789 .,-+/:x$%()kmh'e^½²万\n\0", max_size=9), min_size=1, max_size=6))
def test_any_cells_are_read_or_refused_and_never_crash(cells):
    try:
        training = learn(cells * 4)
    except ValueError as error:
        assert "column 'x'" in str(error)  # noqa: PT017
    else:
        assert_array_equal(training.plan.features(training.table), training.features)


@pytest.mark.parametrize(
    "write",
    [
        lambda n: f"{n * 7 // 60} hrs and {n * 7 % 60} mins" if n > 8 else f"{n * 7} mins",
        lambda n: f"{n * 131 // 1440}d {n * 131 // 60 % 24}h {n * 131 % 60}m",
        lambda n: f"{n // 12}y {n % 12}m" if n > 11 else f"{n}m",
        lambda n: f"{n * 7 // 60} Std. {n * 7 % 60} Min.",
        lambda n: f"{n * 3 // 12} ft {n * 3 % 12}",
        lambda n: f"{n // 2}st 7lb" if n % 2 else f"{n // 2}st",
        lambda n: f"{n * 50} gr" if n < 20 else f"{n / 20} kg",
        lambda n: f"{n // 4 or ''} {['', '1/4', '1/2', '3/4'][n % 4]} in",
        lambda n: f'{n // 2}-1/2"' if n % 2 else f'{n // 2}"',
        lambda n: f"{n / 10} x 10^4" if n > 9 else f"{n}×10³",
        lambda n: f"{n / 10} MW" if n > 29 else f"{n * 100} kW",
        lambda n: f"{n * 20} Cal" if n % 2 else f"{n * 20 * 4.184:.3f}1 kJ",
        lambda n: f"R$ {n * 50} mil" if n < 20 else f"R$ {n * 50_000:,}".replace(",", "."),
        lambda n: f"{n // 7}+ weeks" if n % 7 == 0 else f"{n} days",
        lambda n: f"CHF {n * 100:,}.–".replace(",", "’"),
        lambda n: f"{n}–" if n % 3 else f"{n - 1}–{n + 1}",
        lambda n: f"{n * 1111:,} €".replace(",", "."),
    ],
)
def test_a_target_comes_back_in_proportion(write):
    targets = read_training({"x": NOISE[:40], "y": list(map(write, WHOLE.tolist()))}, target="y").targets
    assert_allclose(targets / targets[-1], WHOLE / 40, rtol=1e-4)
    assert targets[-1] > 0


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda a, b: f"{a + 100}/{b + 50}", lambda a, b: [a + 100, b + 50]),
        (lambda a, b: f"{a * 100}x{b * 100}", lambda a, b: [a * 100, b * 100]),
        (lambda a, b: f"{a}-{b}", lambda a, b: [a, b]),
        (lambda a, b: f"{a}:{b}", lambda a, b: [a, b]),
        (lambda a, b: f"({a}.5, -{b}.5)", lambda a, b: [a + 0.5, -b - 0.5]),
        (lambda a, b: f"{a} GB RAM | {b} {'TB' if b < 9 else 'GB'} SSD", lambda a, b: [a, b * (1000 if b < 9 else 1)]),
        (
            lambda a, b: f"{a}.5 ★\n{b}K Ratings" if b % 2 else f"{a}.5 ★\n{b}00 Ratings",
            lambda a, b: [a + 0.5, b * (1000 if b % 2 else 100)],
        ),
        (lambda a, b: f"{a} x {b} cm" if a % 4 else f"{a}0 x {b}0 mm", lambda a, b: [a, b]),
        (lambda a, b: f"{a} bds {b} ba" if a % 5 else f"Studio {b} ba", lambda a, b: [a if a % 5 else np.nan, b]),
        (lambda a, b: f"{a}階建" if a % 5 else f"地下{b}地上{a}階建", lambda a, b: [a, np.nan if a % 5 else b]),
        (lambda a, b: f"${a}K - ${a + b}K", lambda a, b: [a + b / 2, b]),
        (lambda a, b: f"{a} kW ({a * 1.36:.2f} PS)", lambda a, b: [a]),
    ],
)
def test_every_number_of_a_pattern_counts(write, expected):
    pairs = np.random.default_rng(0).integers(1, 40, (200, 2)).tolist()
    assert_allclose(numbers_of(learn([write(*pair) for pair in pairs])), [expected(*pair) for pair in pairs])


def test_a_power_of_ten_keeps_its_sign():
    training = learn(["2 x 10^-3", "5×10⁻²", "3 x 10^2", *map(str, WHOLE)])
    assert_allclose(training.features[:3, 1], [0.002, 0.05, 300])


def test_the_lower_end_of_a_range_shares_the_upper_ones_magnitude_unless_it_cannot():
    training = learn(["5-8k", "900-1.2k", *(f"{n}k-{2 * n}k" for n in WHOLE), "500-700"])
    assert_allclose(numbers_of(training)[:2], [[6500, 3000], [1050, 300]])


def test_a_second_number_counts_even_if_the_first_decides_it():
    training = learn([f"{n + 10}/{n * n}" for n in WHOLE])
    assert_array_equal(numbers_of(training), np.column_stack([WHOLE + 10, WHOLE**2]))


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["1st class", "2nd class", "3rd class"], [1, 2, 3]),
        (["<18", "18-24", "25-34", "65+"], [18, 21, 29.5, 65]),
        (["2WD", "4WD", "AWD"], [2, 4, np.nan]),
        (["Level 1", "Level 2", "Level 10"], [1, 2, 10]),
        (["1,000+", "50,000+", "500+"], [1000, 50_000, 500]),
    ],
)
def test_a_short_list_keeps_its_identity_and_its_order(cells, order):
    training = learn(cells * 5)
    assert (kinds_of(training), training.plan.companions) == (["category", "number"], {"x (number)": "x"})
    assert_array_equal(training.features[: len(cells), 2], order)


@pytest.mark.parametrize("cells", [["<=50K", ">50K"], ["A11", "A12", "A14"], ["100% wool", "100% silk"]])
def test_a_list_with_no_order_is_just_categories(cells):
    assert kinds_of(learn(cells * 5)) == ["category"]


def test_a_letter_that_is_in_doubt_converts_nothing():
    training = learn([f"{n / 10 + 1:.1f}L" if n % 3 == 0 else str(1000 + 51 * n) for n in WHOLE])
    assert (training.features[2, 1], kinds_of(training)) == (1.3, ["number", "category"])


@pytest.mark.parametrize("share", [0.2, 0.4, 0.5, 0.6, 0.8])
@pytest.mark.parametrize(
    "styles",
    [("${}", "{}%"), ("{} €", "{} hours"), ("{}k", "{}%"), ("{}m", "{} kg"), ("{}/mo", "{}%"), ("£{}", "{}m")],
    ids=" ".join,
)
def test_units_that_no_cell_has_together_stay_apart_however_common_both_are(styles, share):
    training = learn([styles[row % 10 < 10 * share].format(row * row % 53 + 1) for row in range(100)])
    first, second = replay(training, [style.format(12) for style in styles])
    assert (first[0], second[0]) == (12, 12)
    assert first[1] != second[1]


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("style", ["${}", "{} kg", "{}%", "{} bhp", "{}"])
def test_an_ordinal_is_a_spelling_of_a_plain_number_but_not_of_an_amount_in_a_unit(style, share):
    numbers = [row // 10 * 10 + row * row % 6 + 4 for row in range(100)]  # each ends in a digit that takes "th"
    training = learn([(style if row % 10 < 10 * share else "{}th").format(n) for row, n in enumerate(numbers)], use="x")
    amount, ordinal = replay(training, [style.format(14), "14th"])
    assert (amount[0], ordinal[0]) == (14, 14)
    assert np.array_equal(amount, ordinal) == (style == "{}")


@pytest.mark.parametrize(
    ("style", "cell"),
    [
        *product(["{} kg", "{}%", "{} bhp", "{} hours", "{} widgets"], ["€14", "14 USD", "$14k", "$14 (approx.)"]),
        *product(["{} kg", "{}%"], ["14th"]),
        *product(["${}", "{} €", "${}/mo"], ["14th", "14 kg", "14%", "¥14"]),
    ],
)
def test_a_new_amount_in_another_unit_than_the_columns_is_not_read(style, cell):
    training = learn([style.format(n * n % 53 + 1) for n in WHOLE])
    assert_array_equal(replay(training, [style.format(14), cell]), [[14], [np.nan]])
    assert training.plan.plain_row({"other": 0.0, "x": cell}) is None


@pytest.mark.parametrize("style", ["{}", "{}k", "{}m", "{}/mo", "{}/kg", "{} each"])
def test_a_column_that_named_no_currency_takes_any_beside_its_own_words(style):
    training = learn([style.format(n * n % 53 + 1) for n in WHOLE])
    assert_array_equal(replay(training, [style.format(14), "$" + style.format(14)]), [[14], [14]])


def test_a_new_ordinal_is_read_beside_a_word_that_is_no_known_unit():
    training = learn([f"{n * n % 53 + 1} floor" for n in WHOLE])
    assert replay(training, ["14th floor", "14th"]).tolist() == [[14], [14]]


def test_units_that_cells_have_together_may_each_be_left_out():
    training = learn([["${}/mo", "${}", "{}/mo"][n % 3].format(n * n % 53) for n in WHOLE])
    assert_array_equal(training.features[:, 1:], (WHOLE**2 % 53)[:, None])


def test_a_sum_of_money_is_shown_without_the_unit_of_other_cells():
    training = learn([("${}" if n % 2 else "{} hours").format(n * n % 53) for n in WHOLE])
    assert training.plan.columns[1].with_unit("5") == "$5"


def test_two_numbers_that_fall_are_no_range_for_ending_in_a_letter_like_a_magnitude():
    pairs = np.random.default_rng(0).integers([40, 20], [60, 40], (100, 2))
    assert_array_equal(numbers_of(learn([f"{large}-{small}T" for large, small in pairs])), pairs)


def test_an_amount_that_cannot_be_read_beside_one_that_can_stays_in_the_wording():
    cells = [f"{n % 4 + 1} bd | {n}-{n + 5} kg" for n in WHOLE] + ["2 bd | 9-3 kg", "2 bd | 8-2 kg"]
    first, second = learn(cells).features[-2:, 1:]
    assert (first[0], second[0]) == (2, 2)
    assert not np.array_equal(first, second, equal_nan=True)


def test_a_number_with_another_label_is_not_the_columns():
    training = learn([*map(str, range(1990, 2020)), "Doors: 4", "B12"])
    assert np.isnan(training.features[-2:, 1]).all()


def test_a_new_doubtful_word_takes_the_meaning_that_suits_the_column():
    assert replay(learn(WHOLE * 100_001), ["R$ 200 mil", "1.5 mil"]).tolist() == [[200_000], [1_500_000]]
    assert replay(learn([f"{n * 9} min" for n in WHOLE]), ["45m", "2 hrs and 20 mins"]).tolist() == [[45], [140]]
    assert np.isnan(replay(learn([f"{n} cm" for n in WHOLE]), ["10 x 20 cm", "5 cm/s", "3 kg", "12:30"])).all()


def engines(rows):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("bdklmnaeiou"), 7)) for _ in range(40)]
    power = random.integers(80, 400, rows)
    return power, [f"{random.choice(words)} engine {n} HP turbo" for n in power]


@pytest.mark.parametrize("plain", [False, True])
def test_the_numbers_in_a_text_count_even_if_its_words_do_not(tmp_path, plain):
    power, cells = engines(400)
    nearkin.fit({"engine": cells, "y": power + 0.5}, target="y", plain=plain).save(tmp_path / "m.nkin")
    model = nearkin.load(tmp_path / "m.nkin")
    estimates = model.predict({"engine": ["new engine 100 HP turbo", "new engine 260 kW turbo"]})["prediction"]
    assert estimates[0] < 200 < estimates[1]
    assert "engine" not in model.state.plan.set_aside
    assert [reason.column for reason in model.explain({"engine": cells[0]})[0].reasons] == ["engine"]


@pytest.mark.parametrize("cell", ["{} kg", "-{}.5 €", "< {}", "{0}/{0}", "{} GB RAM | 1 TB SSD", "{}%", "3WD", 7, None])
@pytest.mark.parametrize("style", ["{} g", "{}.25 €", "{}k", "{0}/{1}", "{0} GB RAM | {1} GB SSD", "{}%", "{2}WD"])
def test_the_short_cut_for_one_row_agrees_with_a_table(style, cell):
    training = learn([style.format(n * 7, n * n % 17 + 1, n % 3 + 2) for n in WHOLE])
    cell = cell.format(12) if isinstance(cell, str) else cell
    if (quick := training.plan.plain_row({"other": 0.0, "x": cell})) is not None:
        assert_array_equal(quick[:, 1:], replay(training, [cell]))
    own = training.table.cells["x"][5]
    assert_array_equal(training.plan.plain_row({"other": 0.0, "x": own})[0, 1:], training.features[5, 1:])


def test_the_short_cut_leaves_a_bare_fraction_among_percentages_to_be_refused():
    training = learn([f"{n * n % 97}%" for n in WHOLE])
    assert training.plan.plain_row({"other": 0.0, "x": 0.24}) is None
    with pytest.raises(ValueError, match="a fraction or a percentage"):
        replay(training, [0.24])


@pytest.mark.parametrize(
    ("style", "takes_estimates", "shown"),
    [
        ("${}", True, "-$1,200"),
        ("{} m²", True, "-1,200 m²"),
        ("{0}h {1}m", True, "-1,200 h"),
        ("{3}{0}", False, "-¥1,200"),
        ("{0}/{1} mmHg", False, "-1,200"),
        ("Q{2} 190{0}", False, "-1,200"),
        ("{2}WD", False, "-1,200"),
        ("{0}1st", False, "-1,200"),
    ],
)
def test_which_columns_take_an_estimate_and_how_a_number_is_shown(style, takes_estimates, shown):
    column = learn([style.format(n * 7, n * n % 17 + 1, n % 3 + 2, "$¥"[n % 2]) for n in WHOLE]).plan.columns[1]
    assert (column.takes_estimates, column.with_unit("-1,200")) == (takes_estimates, shown)


def test_every_job_shows_a_cell_with_several_features_as_it_is_written():
    random = np.random.default_rng(0)
    ram, disk = random.integers(2, 33, 120), random.integers(100, 999, 120)
    specs = [f"{a} GB RAM | {b} GB {'SSD' if b % 2 else 'HDD'}" for a, b in zip(ram, disk, strict=True)]
    table = {"spec": specs, "seat": [["1st class", "2nd class"][int(b > 500)] for b in disk], "size": disk + ram / 64}
    model = nearkin.fit(table | {"y": disk * 2.0 + ram}, target="y").update(
        {"spec": ["9 GB RAM | 1 TB SSD"], "seat": ["3rd class"], "size": [1.0], "y": [5.0]}
    )
    row = {name: cells[0] for name, cells in table.items()}
    [explanation] = model.explain(row)
    assert {reason.column: reason.value for reason in explanation.reasons} == row
    assert explanation.neighbors[0].cells == row
    assert "number)" not in str(explanation) + str(nearkin.outliers(table)["why"].to_list())
    assert specs[0] in render(model)
    assert nearkin.similar(table, k=1).height == 120
    gaps = {name: [None, *cells[1:]] if name != "size" else cells for name, cells in table.items()}
    filled = nearkin.impute(gaps).row(0, named=True)
    assert (filled["spec"] in specs, filled["seat"]) == (True, row["seat"])


@pytest.mark.parametrize(
    "style", ["{} kg", "{0}/1{0}", "{1}WD", "2024-03-{2:02}"], ids=["unit", "two numbers", "short list", "date"]
)
@pytest.mark.parametrize("remark", [" (zelda 555 0134)", " (zelda)", " zelda"])
def test_a_remark_stays_in_its_own_row(tmp_path, style, remark):
    cells = [style.format(50 + n, n % 2 * 2 + 2, n % 28 + 1) for n in range(60)]
    cells[7] += remark
    table = {"cell": cells, "near": np.where(np.arange(60) < 2, 7.01, np.arange(60.0))}
    model = nearkin.fit(table | {"y": [*"ab" * 30]}, "y").update(remove=[7])
    model.save(tmp_path / "m.nkin")
    assert b"zelda" not in (tmp_path / "m.nkin").read_bytes() + pickle.dumps(model)
    filled = nearkin.impute(table | {"cell": [None, None, *cells[2:]]})["cell"]
    assert (filled.null_count(), sum("zelda" in cell for cell in filled)) == (0, 1)


def test_a_word_in_the_column_of_times_goes_with_its_rows():
    days = [f"2024-03-{n % 28 + 1:02}" for n in range(54)] + ["zelda"] * 6
    model = nearkin.fit({"x": NOISE[:60], "day": days, "y": [*"ab" * 30]}, "y", time="day", plain=True)
    assert b"zelda" in pickle.dumps(model)
    assert b"zelda" not in pickle.dumps(model.update(remove=range(54, 60)))


def test_a_remark_of_the_target_is_not_written_into_other_rows():
    cells = [f"{n} kg (row {n} {'ab'[n % 2] * n})" for n in WHOLE]
    assert read_training({"x": NOISE[:40], "y": cells}, target="y").plan.target.with_unit("5") == "5 kg"


@pytest.mark.parametrize(
    ("months", "numbers"),
    [
        ("April Mai Juni", [4, 5, 6]),
        ("avril mai juin", [4, 5, 6]),
        ("stycznia listopada", [1, 11]),
        ("siječnja listopada", [1, 10]),
    ],
)
def test_a_column_of_dates_has_one_language(months, numbers):
    training = learn([f"3 {month} 2022" for month in months.split()])
    days = [(date(2022, number, 3) - date(1970, 1, 1)).days for number in numbers]
    assert training.features[:, 1].tolist() == days
    assert replay(training, [f"3 {months.split()[1]} 2022"]).item() == days[1]


@pytest.mark.parametrize(
    ("name", "years", "new"),
    [("x", [1964, 1980, 1999], 1950), ("x", [1998, 2005, 2021], 2030), ("born", [1935, 1980, 2015], 1930)],
)
def test_a_year_of_two_digits_takes_the_century_that_fits(name, years, new):
    def year_of(days):
        return (days.astype("M8[D]").astype("M8[Y]").astype(int) + 1970).tolist()

    for digits in (100, 10_000):
        training = learn([f"20-Dec-{year % digits:02}" for year in years], name)
        assert year_of(training.features[:, 1]) == years
        assert year_of(replay(training, [f"20-Dec-{new % 100:02}"])[0]) == [new]


def test_a_dotted_date_has_the_day_first_unless_something_shows_otherwise():
    assert learn(["01.02.1970", "02.02.1970"]).features[0, 1] == 31
    assert learn(["01.02.1970", "01.30.1970", "01.31.1970"]).features[0, 1] == 1
    assert replay(learn(["01.02.1970", "02.02.1970"], date_order="mdy"), ["01.03.1970"]).item() == 2
    assert replay(learn(["01/31/1970", "02/28/1970"]), ["01.02.1970"]).item() == 31


@pytest.mark.parametrize(
    ("cells", "odd"),
    [
        ([str(n * 50) for n in WHOLE], "20%"),
        ([f"{n}.5" for n in WHOLE] + ["1.234"], "2,5"),
        ([f"{n % 28 + 1}/03/2024" for n in WHOLE], "03/25/2024"),
    ],
)
def test_one_odd_cell_stops_no_table_and_turns_no_other_cell(cells, odd):
    clean = learn(cells)
    assert_array_equal(learn([*cells, odd]).features[:-1, 1], clean.features[:, 1])
    assert_array_equal(replay(clean, [*cells, odd])[:-1, 0], clean.features[:, 1])


def test_a_lone_decimal_comma_does_not_turn_thousands_into_ones():
    cells = [f"{n * 1000:,} kms" for n in WHOLE]
    assert learn([*cells, "1,5 kms"]).features[0, 1] == 1000
    with pytest.raises(ValueError, match="'1,5 kms' in row 41 has a decimal comma, but the training table"):
        replay(learn(cells), [*cells, "1,5 kms"])


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6, 0.8])
@pytest.mark.parametrize("measure", ["{}%", "{} hours"])
def test_a_target_may_not_mix_money_and_a_measure_of_the_same_size(measure, share):
    cells = [("${}" if row % 10 < 10 * share else measure).format(row * row % 53 + 1) for row in range(100)]
    with pytest.raises(ValueError, match="units that do not convert"):
        read_training({"x": NOISE[:100], "y": cells}, target="y")


def test_a_target_may_have_limits_or_be_mostly_undisclosed():
    limits = read_training({"x": NOISE[:40], "y": ["< 0.5" if n < 15 else str(n) for n in WHOLE]}, target="y")
    assert (limits.targets[0], "at its limit in 14 rows" in limits.notes[0]) == (0.5, True)
    hidden = ["Not disclosed" if n % 5 else f"{n} Lacs PA" for n in WHOLE]
    assert read_training({"x": NOISE[:40], "y": hidden}, target="y").targets.tolist() == list(range(5, 41, 5))


def test_advice_does_not_repeat_what_has_failed(save):
    for read, advice in [
        (lambda: read_training({"x": [None, None], "y": [*"ab"]}, "y", use="x"), "--use"),
        (lambda: read_training(save("y\na\nb\n"), "y", separator=";"), "--separator"),
        (lambda: read_table(save(b"a,b\n\x81,1\n"), encoding="cp1252"), "such as cp1252"),
        (
            lambda: read_training(
                {"x": NOISE[:60], "y": [*map(str, WHOLE / 7), *map("v{}x".format, range(20))]}, target="y"
            ),
            "--label",
        ),
    ]:
        with pytest.raises(ValueError, match=rf"(?s)\A(?!.*{advice})"):
            read()


def test_the_notes_on_many_columns_fit_a_screen():
    cells = [*(f"{n} g" for n in WHOLE), "2 kg", "< 5 g", "ask"]
    notes = read_training({f"c{at}": cells for at in range(40)}, labeled=False).notes
    assert len(notes) == 3
    assert all("and 32 more" in note for note in notes)


def test_every_stray_is_looked_at_in_any_order():
    words = ["".join(letters) for letters in np.random.default_rng(0).choice(list("bdfgklmpqrsvwz"), (1100, 8))]
    cells = [*words, *["4 zz 2 q"] * 3, *(f"{n}.1.1" for n in range(4000)), *map(str, NOISE[:30_000].round(2))]
    assert kinds_of(learn(cells)) == kinds_of(learn(cells[::-1])) != ["number"]


@pytest.mark.parametrize("money", ["R${}", "CHF {}", "Rs. {}", "{} kg"])
def test_a_header_and_a_row_of_totals_are_known_in_any_unit(save, money):
    lines = [f"{money.format(n * 7)},{money.format(n * 11)}" for n in WHOLE]
    assert not (table := read_table(save("\n".join(lines)))).named
    assert len(table) == 40
    total = f"Total,{money.format(11 * WHOLE.sum())}"
    assert len(read_table(save("\n".join(["a,b", *(f"x,{line.split(',')[1]}" for line in lines), total])))) == 40


@pytest.mark.parametrize("odd", ["1/0", "0/0", "1x10^999", "1/0-3"])
def test_a_number_that_has_no_value_raises_no_warning(save, odd):
    assert len(read_table(save(f"a,b\n1,2\n{odd},{odd}\n3,4\nTotal,6\n"))) == 3
    assert len(learn([odd] * 5 + ["7"]).features) == 6


def test_columns_may_be_named_by_amounts(save):
    assert read_table(save("400nm,410nm,5 kg\n" + "1.5,2.5,3\n" * 5)).cells.columns == ["400nm", "410nm", "5 kg"]


def test_the_sizes_of_the_units_agree_with_pint():
    units = pytest.importorskip("pint").UnitRegistry()
    for dimension in UNITS.keys() - {MAGNITUDE, ORDINAL, PERIOD, "bandwidth"}:
        names = {
            name: name.replace("-per-", "/").replace("square-", "square ").replace("-", "_")
            for name in UNITS[dimension]
        }
        names["decade"] = "10 years"  # Pint's is a ratio
        sizes = [units(names[name]).to_base_units().magnitude / size for name, (size, _) in UNITS[dimension].items()]
        assert_allclose(sizes, sizes[0], rtol=1e-5, err_msg=dimension)
