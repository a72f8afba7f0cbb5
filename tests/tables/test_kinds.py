"""Which columns are text, embeddings and places."""

import numpy as np
import pytest
from matrices import plan_from_json, plan_to_json
from texts import gibberish, payments

from nearkin.tables import read_table, read_training

ROWS = 300
NUMBERS = np.random.default_rng(0).uniform(-80, 80, (4, ROWS))


def plan_of(columns, **options):
    table = columns | {"x": NUMBERS[3], "kind": ["a", "b", "b"] * (ROWS // 3)}
    return read_training(table, "kind", **options).plan


def repeated(values):
    return np.random.default_rng(0).choice(values, ROWS).tolist()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (payments(ROWS)["description"], "text"),
        (gibberish(ROWS, words=1), "text"),
        (repeated(gibberish(90)), "text"),
        (repeated(gibberish(15, words=6)), "text"),
        (repeated(gibberish(30)), "category"),
        (repeated([name.replace(" ", "_") for name in gibberish(15, words=6)]), "category"),
        (repeated(gibberish(5, words=6)), "category"),
        (repeated([f"{letter}{digit}" for letter in "ABCDEFGHIJ" for digit in range(9)]), "category"),
        (repeated([f"Store number {digit}" for digit in range(90)]), "category"),
        ([f"INV-{row:05}" for row in range(ROWS)], None),
        ([f"Order number {row} of 2024" for row in range(ROWS)], None),
        (repeated(["[0, 10]", "[10, 20]"]), "category"),
        ([str(row) for row in np.tile(NUMBERS.T, 2).tolist()], "embedding"),
        (NUMBERS.T.tolist(), "embedding"),
    ],
)
def test_the_kind_of_a_column(cells, kind):
    assert {column.name: column.kind for column in plan_of({"cells": cells}).columns}.get("cells") == kind


def test_options_settle_what_is_text():
    columns = {"notes": gibberish(ROWS, words=4), "color": repeated(["dark red", "red", "blue"])}
    assert [(c.kind, c.forced) for c in plan_of(columns, use="notes", text="color").columns[:2]] == [("text", True)] * 2
    assert plan_of(columns, categories="notes").columns[0].kind == "category"
    assert plan_of(columns, find_text=False).set_aside == {"notes": "free text"}


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["Longitude", "Latitude"], {1: 0}),
        (["pickup_lat", "dropoff_lat", "pickupLng"], {0: 2}),
        (["lat1", "lon2", "long1"], {0: 2}),
        (["Lat (deg)", "Lon (deg)"], {0: 1}),
        (["lat", "how_long"], {}),
        (["latency", "longevity"], {}),
    ],
)
def test_a_place_is_known_by_its_names(names, places):
    plan = plan_of(dict(zip(names, NUMBERS, strict=False)))
    assert plan.places == places
    assert plan_from_json(plan_to_json(plan)) == plan


def test_numbers_off_the_globe_or_named_as_numbers_are_no_place():
    assert not plan_of({"lat": NUMBERS[0] * 2, "lon": NUMBERS[1]}).places
    assert not plan_of({"lat": NUMBERS[0], "lon": NUMBERS[1]}, numbers="lat").places
    assert not plan_of({"lat": NUMBERS[0], "lon": NUMBERS[1]}, ignore="lon").places


def test_a_flat_list_under_an_embeddings_name_is_one_row():
    plan = read_training({"v": [[0.5, 1.0], [1.5, 0.0]], "x": [1, 2]}, labeled=False).plan
    for vector in ([0.5, 1.0], np.array([0.5, 1.0], np.float32)):
        assert plan.wide_cells(read_table({"V": vector}, plan))[0].tolist() == [[0.5, 1.0]]
    assert len(read_table({"v": [np.nan, None], "x": [1, 2]}, plan)) == 2


def test_a_long_unclosed_list_is_text_and_is_told_so_at_once():
    cells = ["[" + "1" * 300_000, "other"]  # a pattern that backtracked would take minutes
    assert read_training({"v": cells}, labeled=False).plan.columns[0].kind == "category"
