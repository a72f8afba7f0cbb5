"""Numbers as the target, and columns of places, text and embeddings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex

import nearkin
from nearkin import plot
from nearkin.plot.palette import Bands


def series(ax):
    return {points.get_label(): np.asarray(points.get_offsets()) for points in ax.collections}


def lines(ax):
    return np.array(next(part for part in ax.collections if isinstance(part, LineCollection)).get_segments())


def holds(name, value):
    """Whether a value is in the band of this name."""
    words = name.replace(",", "").split()
    if words[0] == "under":
        return value < float(words[1])
    if len(words) == 1:
        return value == pytest.approx(float(name.replace(",", "")))
    return float(words[0]) <= value < (np.inf if words[-1] == "over" else float(words[2]))


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.integers(-30, 30) | st.just(0), min_size=1, max_size=80), st.sampled_from([1e-9, 0.37, 1, 1e9]))
def test_each_number_is_in_the_band_that_names_it(whole, unit):
    values = np.array([float(f"{value**3 * unit:.8g}") for value in whole])
    bands = Bands.of(values)
    assert len(set(bands.names)) == len(bands.names) <= 8
    assert all(holds(bands.names[code], value) for code, value in zip(bands.codes(values), values, strict=True))


def test_skewed_numbers_use_every_color_from_dark_to_light():
    price = np.exp(np.random.default_rng(0).normal(12, 1, 800))
    data = {"price": price.round().astype(int), "y": np.arange(800)}
    for ax in (plot.scatter(data, target="price"), plot.scatter(data, price)):
        assert all(60 < len(points) < 140 for points in series(ax).values())
        assert all(holds(name, np.median(points[:, 0])) for name, points in series(ax).items())
        assert (np.diff([points.get_facecolor()[0, 1] for points in ax.collections]) > 0).all()


def test_whole_labels_stay_classes_and_words_are_no_target():
    assert len(series(plot.scatter(np.eye(20), np.arange(20.0)))) == 20
    with pytest.raises(ValueError, match="must hold numbers"):
        plot.scatter(np.eye(2), target=["u", "v"])


def test_a_regressors_regions_and_verdict_are_its_own():
    rows = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    knn = nearkin.KNeighborsRegressor(1).fit(rows, values := [10, 20, 30, 40])
    ax = plot.regions(knn, rows, values)
    corners = np.asarray(ax.images[0].get_array())[[0, 0, -1, -1], [0, -1, 0, -1], :3]
    assert list(map(to_hex, corners)) == [to_hex(points.get_facecolor()[0]) for points in ax.collections]
    ax = plot.verdict(knn.set_params(n_neighbors=2), (0.9, 0.4), rows, values)
    assert ax.get_title("left").startswith("30,")
    assert lines(ax)[:, 1].tolist() == [[1, 0], [1, 1]]


def test_a_place_has_longitude_across_at_a_true_aspect(houses):
    frame = houses.state.table.cells
    for data, how in [
        (houses, ()),
        (houses, (None, None)),
        (frame, ()),
        (frame, ("lon", None)),
        (frame, (None, "lat")),
    ]:
        ax = plot.scatter(data, None, *how)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("lon", "lat")
        assert ax.get_aspect() == pytest.approx(2, rel=0.01)
    assert plot.scatter(houses, x="lat", y="lon").get_aspect() == pytest.approx(0.5, rel=0.01)


def test_places_on_both_sides_of_the_date_line_are_drawn_together():
    table = {"lat": [-16.5, -17.1, -16.8, -17.4], "lon": [178.5, 179.7, -179.9, -178.6], "kind": list("uuvv")}
    ax = plot.verdict(nearkin.fit(table, "kind", k=2), {"lat": -17, "lon": -179.95}, regions=True)
    assert np.abs(np.diff(lines(ax), axis=1)).max() < 1


@pytest.mark.parametrize("kind", ["text", "embedding"])
def test_text_and_embeddings_are_drawn_by_their_components(kind):
    rng = np.random.default_rng(0)
    labels = rng.choice(["refund", "delivery"], 60)
    cells = [f"about my {label} {''.join(rng.choice(list('bcdfghklmn'), 7))}" for label in labels]
    if kind == "embedding":
        cells = (rng.normal(size=(60, 8)) + 4 * (labels == "refund")[:, None] - 2).tolist()
    table = {"a": rng.random(60), "body": cells, "b": rng.random(60), "label": labels}
    model = nearkin.fit(table, "label", text=["body"] * (kind == "text"))
    ax = plot.scatter(model, x="body", y="a")
    left, right = sorted((points[:, 0] for points in series(ax).values()), key=np.mean)
    assert (ax.get_xlabel(), left.max() < right.min()) == ("body, component 1", True)

    new = {name: column[:1] for name, column in table.items()}
    subject = lines(plot.verdict(model, new, x="body", y="body, component 2"))[0, 0]
    own = series(ax)[labels[0]][:, 0]
    assert abs(subject[0] - own.mean()) < abs(right.mean() - left.mean()) / 4
    assert "left empty" in " ".join(plot.regions(model).texts[-1].get_text().split())
    with pytest.raises(ValueError, match="cannot be drawn over text"):
        plot.regions(model, x="body")
