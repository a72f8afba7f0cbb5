"""A filled cell is one that its column could hold, and the stated error is the true one."""

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.model.unlabeled.fill_kinds import rounded_as
from nearkin.tables import Column


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def filled(cells, rng, name="cell"):
    """The cells that are put in every tenth place."""
    gappy = [None if at % 10 == 0 else cell for at, cell in enumerate(cells)]
    return nearkin.impute({"x": rng.random(len(cells)), name: gappy})[name].to_list()[::10]


@pytest.mark.parametrize(
    "cells",
    [
        ["2WD", "4WD"],
        ["1st floor", "2nd floor", "5th floor"],
        [4, 6, 8, 12],
        [75011, 13002, 69007],
        ["126/83", "110/70"],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_a_short_list_gets_only_its_own_values(rng, cells):
    assert set(filled(rng.choice(cells, 200).tolist(), rng)) <= set(cells)


def test_an_estimate_has_the_columns_decimals_and_stays_between_its_ends():
    values = np.array([1.5, 4.2, 9.5])
    cells = rounded_as(np.array([-3, 3.14159, 12]), values, pl.Series(values), Column("x", "number"))
    assert cells.to_list() == [1.5, 3.1, 9.5]


def test_a_date_that_is_written_as_a_number_stays_a_date(rng):
    days = (20210000 + 100 * rng.integers(1, 13, 200) + rng.integers(1, 29, 200)).tolist()
    assert set(filled(days, rng)) <= set(days)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("patient_id", "P{}".format), ("contact", "555-01{:02}-22".format), ("contact", lambda at: 4155550100 + 37 * at)],
)
def test_ids_and_phone_numbers_stay_empty(rng, name, cell):
    assert set(filled([cell(at // 4) for at in range(200)], rng, name)) == {None}


def test_an_amount_comes_in_the_currency_of_the_rows_like_it(rng):
    size, is_yen = rng.random(300), rng.random(300) < 0.4
    fees = [f"¥{share * 9000:.0f}" if yen else f"${share * 60:.0f}" for share, yen in zip(size, is_yen, strict=True)]
    table = {"size": size, "land": np.where(is_yen, "Japan", "Guam"), "fee": [None] * 20 + fees[20:]}
    for cell, share, yen in zip(nearkin.impute(table)["fee"][:20], size, is_yen, strict=False):
        assert (cell[0], float(cell[1:]) / (9000 if yen else 60)) == (
            "¥" if yen else "$",
            pytest.approx(share, abs=0.1),
        )


def test_a_numbered_week_carries_a_trend(rng):
    visits = 50.0 * np.arange(1, 81)
    table = {
        "week": np.arange(1, 81),
        "visits": np.where(np.arange(80) % 9 == 4, np.nan, visits + rng.normal(0, 9, 80)),
    }
    assert np.abs(nearkin.impute(table)["visits"].to_numpy() - visits).max() < 100


def test_cells_that_are_missing_together_get_a_true_error_and_true_ranges(rng):
    kind = rng.normal(size=900)
    power = 100 + 20 * kind + rng.normal(0, 10, 900)
    whole = {"kind": kind, "power": power, "torque": 2 * power + rng.normal(0, 1, 900), "other": rng.random(900)}
    table = pl.DataFrame(whole).with_columns(pl.when(pl.Series(np.arange(900) >= 200)).then(pl.col("power", "torque")))
    result = nearkin.impute(table, details=True)
    cells = result.cells.filter(pl.col("column") == "power")
    error = np.abs(result.table["power"][:200].to_numpy() - power[:200]).mean()
    assert error < 9.5  # the noise alone gives 8
    assert result.scores["error"][0] == pytest.approx(error, rel=0.25)
    low, high = cells["low"].to_numpy(), cells["high"].to_numpy()
    assert 0.82 < np.mean((low <= power[:200]) & (power[:200] <= high)) < 0.97


def test_the_order_of_the_columns_changes_no_fill(rng):
    values = rng.normal(size=(150, 2)) @ rng.normal(size=(2, 4)) + rng.normal(0, 0.3, (150, 4))
    table = pl.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values).round(2), schema=list("abcd"))
    assert nearkin.impute(table.select(list("dbca"))).select(list("abcd")).equals(nearkin.impute(table))
