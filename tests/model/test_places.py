"""Latitudes and longitudes, through the model."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics.pairwise import haversine_distances

import nearkin


def globe(rows, seed=0):
    random = np.random.default_rng(seed)
    lat, lon = np.degrees(np.arcsin(random.uniform(-1, 1, rows))), random.uniform(-180, 180, rows)
    return pl.DataFrame({"lat": lat, "lon": lon, "kind": np.where(np.abs(lon) > 120, "pacific", "other")})


def kilometers(first, second):
    return 6371.0088 * haversine_distances(*(np.radians(table["lat", "lon"].to_numpy()) for table in (first, second)))


@pytest.mark.parametrize("options", [{}, {"plain": True}, {"scale": "none", "metric": "euclidean"}])
def test_the_voters_are_the_nearest_on_the_globe(options):
    table, new = globe(150), globe(40, seed=1)
    explanations = nearkin.fit(table, "kind", k=3, **options).explain(new)
    expected = kilometers(new, table).argsort(axis=1)[:, :3]
    assert [[voter.row for voter in each.neighbors] for each in explanations] == expected.tolist()
    ways = [[voter.kilometers for voter in each.neighbors] for each in explanations]
    np.testing.assert_allclose(ways, np.sort(kilometers(new, table))[:, :3])


def test_beside_other_columns_the_date_line_is_no_edge():
    table = globe(300).with_columns(x=np.random.default_rng(0).normal(size=300))
    model = nearkin.fit(table, "kind")
    west, east = model.explain({"lat": [10, 10], "lon": [-180, 180], "x": [0, 0]})
    assert west.neighbors == east.neighbors
    assert {np.sign(voter.cells["lon"]) for voter in west.neighbors} == {-1, 1}


def test_a_saved_model_gives_the_same_answers(tmp_path):
    model, new = nearkin.fit(globe(100), "kind"), globe(30, seed=1)
    model.save(tmp_path / "model.nkin")
    assert nearkin.load(tmp_path / "model.nkin").predict(new).equals(model.predict(new))


def test_a_latitude_off_the_globe_is_refused_by_its_row():
    with pytest.raises(ValueError, match=r"row 2 .*'lat'.*120.* is not a latitude, from -90 to 90"):
        nearkin.fit(globe(50), "kind").predict({"lat": [10, 120], "lon": [5, 45]})


def test_half_a_place_is_nothing_to_compare():
    answers = nearkin.fit(globe(50), "kind").predict({"lat": [10, None, 10], "lon": [None, 5, 5]})
    assert answers["prediction"].is_null().to_list() == [True, True, False]
