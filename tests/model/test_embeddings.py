"""Embeddings, through the model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin
from nearkin.tables import write_table


def vectors(rows, seed=0):
    """Two wide coordinates tell the class. Standardized one by one, thirty narrow ones would drown them."""
    random = np.random.default_rng(seed)
    points = random.normal(size=(rows, 32)) * [1, 1, *[0.01] * 30]
    return points.astype(np.float32), np.where(points[:, 0] * points[:, 1] > 0, "a", "b")


POINTS, KINDS = vectors(200)
NEW, TRUTH = vectors(100, seed=1)


@pytest.fixture(scope="module")
def model():
    return nearkin.fit(pl.DataFrame({"vector": POINTS, "kind": KINDS}), "kind")


def test_an_embedding_is_one_column_that_keeps_its_geometry(model):
    assert list(model.column_weights) == ["vector"]
    assert (model.predict(pl.DataFrame({"vector": NEW}))["prediction"].to_numpy() == TRUTH).mean() > 0.88


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_unscaled_neighbors_are_those_of_the_vectors(metric):
    from scipy.spatial.distance import cdist

    model = nearkin.fit({"vector": POINTS, "kind": KINDS}, "kind", plain=True, scale="none", metric=metric)
    expected = np.sort(cdist(NEW[:5], POINTS, {"manhattan": "cityblock"}.get(metric, metric)))[:, :5]
    found = [[voter.distance for voter in each.neighbors] for each in model.explain({"vector": NEW[:5]})]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_every_way_of_holding_the_vectors_gives_the_same_answers(model, tmp_path):
    expected = model.predict(pl.DataFrame({"vector": NEW}))
    frame = pd.DataFrame({"vector": POINTS.tolist(), "kind": KINDS})
    frame.to_csv(tmp_path / "table.csv", index=False)
    pl.DataFrame({"vector": POINTS.tolist(), "kind": KINDS}).write_parquet(tmp_path / "table.parquet")
    for table in (frame, frame.assign(vector=list(POINTS)), tmp_path / "table.csv", tmp_path / "table.parquet"):
        assert nearkin.fit(table, "kind").predict({"vector": NEW.tolist()}).equals(expected)
    assert model.predict({"vector": [str(vector) for vector in NEW.tolist()]}).equals(expected)
    assert pl.concat(model.predict({"vector": NEW[row : row + 1]}) for row in range(9)).equals(expected[:9])


def test_vectors_written_as_csv_read_back_the_same(model, tmp_path):
    new = pl.DataFrame({"vector": [None, *NEW.tolist()], "row": range(101)}).cast({"vector": pl.Array(pl.Float32, 32)})
    write_table(new, tmp_path / "new.csv")
    assert model.predict(tmp_path / "new.csv").equals(model.predict(new))


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    model.save(tmp_path / "model.nkin")
    assert nearkin.load(tmp_path / "model.nkin").predict({"vector": NEW}).equals(model.predict({"vector": NEW}))
    assert (tmp_path / "model.nkin").stat().st_size < 2 * POINTS.nbytes


def test_a_missing_vector_is_a_missing_cell():
    cells = [None, [np.nan] * 32, *POINTS[2:].tolist()]
    model = nearkin.fit(pd.DataFrame({"vector": cells, "x": POINTS[:, 5], "kind": KINDS}), "kind")
    answers = model.predict(pd.DataFrame({"vector": [None, None], "x": [None, 0.01]}))
    assert answers["prediction"].isna().to_list() == [True, False]


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [([1.0, 2.0], "has 2 numbers, but .* have 32"), ([], "has 0 numbers"), ([np.inf] + [0.0] * 31, "infinite")],
)
def test_a_wrong_list_is_refused_by_its_row(model, cell, complaint):
    cells = [*POINTS[:7].tolist(), cell, *POINTS[8:].tolist()]
    with pytest.raises(ValueError, match=f"row 8 .*'vector'.*{complaint}"):
        nearkin.fit(pl.DataFrame({"vector": cells, "kind": KINDS}), "kind")
    with pytest.raises(ValueError, match=f"row 8 .*'vector'.*{complaint}"):
        model.predict(pl.DataFrame({"vector": cells}))


def test_a_column_of_something_else_is_refused(model):
    with pytest.raises(ValueError, match=r"row 1 .*'hello' is not a list of numbers"):
        model.predict({"vector": ["hello"]})
    with pytest.raises(ValueError, match="'vector' holds Int64, not lists of numbers"):
        model.predict(pl.DataFrame({"vector": [1, 2]}))
