from datetime import date
from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.colors import to_rgb
from scipy import sparse

from nearkin import plot
from nearkin.plot.canvas import offscreen, render
from nearkin.plot.palette import COLORS

AWKWARD = ["$5_$9^", "</script><b>", "_other"]


def series(ax):
    return {points.get_label(): np.asarray(points.get_offsets()).tolist() for points in ax.collections}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def pixels_by_class(ax, count):
    picture = pyplot.imread(BytesIO(render(ax, "png")))[::-1, :, :3]
    left, bottom, right, top = (ax.get_position().extents * np.tile(picture.shape[1::-1], 2)).astype(int)
    return [
        (np.abs(picture[bottom:top, left:right] - to_rgb(color)).max(axis=2) < 0.04).sum() for color in COLORS[:count]
    ]


@pytest.mark.parametrize(
    "form", [list, np.array, pd.DataFrame, lambda rows: pl.DataFrame(rows, orient="row")], ids=range(4)
)
def test_each_class_is_a_series_and_each_of_a_few_points_is_named(six, form):
    rows, labels = six
    ax = plot.scatter(form(rows), labels)
    assert series(ax) == {"A": [list(row) for row in rows[:3]], "B": [list(row) for row in rows[3:]]}
    assert legend(ax) == ["A", "B"]
    assert [(text.get_text(), text.xy) for text in ax.texts] == list(zip(labels, rows, strict=True))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_columns_go_by_name_or_position(frame):
    data = frame({"a": [1, 2], "Body Mass": [3, 4], "c": [5, 6], "kind": ["u", "v"]})
    for ax in (plot.scatter(data, "kind", x="c", y="body_mass"), plot.scatter(data, data["kind"], x=-2, y=1)):
        assert series(ax) == {"u": [[5, 3]], "v": [[6, 4]]}
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "Body Mass")


def test_without_labels_there_is_one_series_and_no_legend(six):
    ax = plot.scatter(six[0])
    assert [len(points) for points in series(ax).values()] == [6]
    assert (ax.get_legend(), list(ax.texts)) == (None, [])


def test_it_draws_on_the_axes_given_and_changes_no_setting(six):
    before = dict(matplotlib.rcParams)
    figure, (left, right) = pyplot.subplots(1, 2)
    assert plot.scatter(*six, ax=left) is left
    render(left, "svg")
    assert dict(matplotlib.rcParams) == before
    assert (pyplot.get_fignums(), list(right.collections)) == ([figure.number], [])
    assert left.get_legend().get_window_extent().x1 < right.bbox.x0


def in_view(ax, points):
    return all(ax.viewLim.contains(*point) for point in points)


def test_what_else_is_on_the_axes_stays_in_view(six):
    _, (left, right) = pyplot.subplots(1, 2, sharex=True, sharey=True)
    left.plot([-5], [-5])
    plot.scatter(*six, ax=left)
    plot.scatter([(3, 3), (4, 4)], ax=right)
    left.scatter([9], [9])
    assert in_view(left, [(-5, -5), *six[0], (4, 4), (9, 9)])


def test_the_view_has_one_margin_and_ends_with_the_categories():
    ax = plot.scatter({"x": [0, 100], "kind": ["u", "v"]})
    assert (ax.get_xlim(), ax.get_ylim()) == ((-6, 106), (-0.5, 1.5))


def test_the_callers_limits_and_direction_are_kept(six):
    ax = pyplot.subplot(xlim=(0, 7))
    ax.invert_yaxis()
    ax.set_autoscaley_on(True)
    plot.scatter(*six, ax=ax)
    assert (ax.get_xlim(), ax.yaxis_inverted()) == ((0, 7), True)


@pytest.mark.parametrize("first", [True, False])
def test_a_logarithmic_scale_loses_no_point(first):
    data = 10.0 ** np.random.default_rng(0).uniform(-3, 3, (100, 2))
    ax = pyplot.subplot(xscale="log", yscale="log") if first else pyplot.subplot()
    plot.scatter(data, ax=ax).set(xscale="log", yscale="log")
    ax.figure.draw_without_rendering()
    assert in_view(ax, data)


def test_records_pairs_and_a_column_of_labels_are_read():
    records = [{"a": 1, "b": 2}, {"b": 4, "a": 3}]
    for data in (records, zip([1, 3], [2, 4], strict=True), pd.DataFrame(records).to_records(index=False)):
        assert series(plot.scatter(data, pd.DataFrame({"kind": ["u", "v"]}))) == {"u": [[1, 2]], "v": [[3, 4]]}


def test_a_lazy_frame_and_lazy_labels_are_read():
    ax = plot.scatter(pl.LazyFrame({"a": [1, 3], "b": [2, 4]}), map(str.upper, "uv"))
    assert series(ax) == {"U": [[1, 2]], "V": [[3, 4]]}


def test_numbers_too_near_infinity_count_as_missing():
    ax = plot.scatter([(1.7e308, 1e300), (-1.7e308, -1e300), (1, 0), (2, 0)], list("abab"), None, None)
    render(ax, "png", 30)
    assert ticks(ax.xaxis)[0] == "missing"
    assert in_view(ax, np.vstack(list(series(ax).values())))


def test_users_words_show_as_typed():
    data = {"$a_$^": [0, 1, 2], "b": AWKWARD, "_$c_$^": AWKWARD}
    ax = plot.scatter(data, "_$c_$^")
    words = ["".join(text.itertext()) for text in ElementTree.fromstring(render(ax, "svg")).findall(".//{*}text")]
    assert [words.count(label) for label in AWKWARD] == [3, 3, 3]  # a tick, a point and the legend
    assert {"$a_$^", "_$c_$^"} <= set(words)


@pytest.mark.filterwarnings("ignore:Glyph")
@settings(max_examples=15)
@given(st.text("$\\_^{}<&\n\x00\x1b\uffff é語", min_size=1, max_size=60))
def test_any_label_makes_a_well_formed_file(label):
    ax = plot.scatter([[0, 1]], np.array([label], object), ax=offscreen())
    assert legend(ax)[0] in ["".join(text.itertext()) for text in ElementTree.fromstring(render(ax, "svg")).iter()]


@pytest.mark.parametrize(("count", "width"), [(2, 1), (26, 1), (26, 60), (246, 2), (246, 25)])
def test_the_legend_fits_and_says_what_it_leaves_off(count, width):
    codes = np.repeat(np.arange(count), 1 + (np.arange(count) == count - 1) * 30)
    labels = [f"{code:0{width}}" for code in codes]
    ax = plot.scatter(np.random.default_rng(0).random((len(codes), 2)), labels)
    ax.figure.draw_without_rendering()
    box, page = ax.get_legend().get_window_extent(), ax.figure.bbox
    assert ax.bbox.x1 <= box.x0 < box.x1 <= page.x1
    assert ax.bbox.y0 <= box.y0 < box.y1 <= page.y1
    assert ax.bbox.width > 5 * ax.figure.dpi
    assert any(name.endswith(str(count - 1)) for name in legend(ax))
    listed = len(legend(ax))
    assert ax.get_legend().get_title().get_text() == ("" if listed == count else f"largest {listed} of {count}")


def test_names_of_points_do_not_overlap_even_on_one_spot():
    ax = plot.scatter([(0, 0), (1, 1), (0.5, 0.5), (0.5, 0.5), (0.51, 0.5)], ["left", "right", "one", "two", "three"])
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.count_contains(box.corners()) == 4 for box in boxes)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda data: pd.DataFrame(data).convert_dtypes()])
def test_categories_and_missing_cells_have_places(frame):
    data = frame({"sex": ["m", "f", None, "f"], "age": [20, None, 30, 40], "kind": ["u", "u", "u", None]})
    ax = plot.scatter(data, "kind")
    assert ticks(ax.xaxis) == ["missing", "f", "m"]
    assert ticks(ax.yaxis)[0] == "missing"
    assert legend(ax) == ["u", "(no label)"]
    x, y = np.transpose(series(ax)["u"])
    assert x.round().tolist() == [1, 0, -1]
    assert (y[0], y[2]) == (20, 30)
    assert ax.get_ylim()[0] < y[1] < 19


def test_codes_written_as_text_stay_categories():
    assert ticks(plot.scatter(pl.DataFrame({"zip": ["007", "010"], "y": [0, 1]})).xaxis) == ["007", "010"]


def test_a_rare_missing_cell_is_counted():
    data = np.random.default_rng(0).random((200, 2))
    data[7, 0] = np.nan
    ax = plot.scatter(data)
    assert len(ax.collections[0].get_offsets()) == 199
    assert ax.texts[0].get_text() == "Not shown: 1 row with a missing value."


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, lambda data: pd.DataFrame(data).astype({"on": "M8[ns]"})])
def test_dates_are_marked_as_dates(frame):
    ax = plot.scatter(frame({"on": [date(2019, 1, 1), date(2024, 1, 1)], "y": [0, 1]}))
    marks = dict(zip(ticks(ax.xaxis), ax.get_xticks(), strict=True))
    assert ax.collections[0].get_offsets()[:, 0].tolist() == [marks["2019"], marks["2024"]]


def test_times_are_marked_at_round_moments():
    times = np.array(["2020-01-01T00:07", "2020-01-01T02:31"], "datetime64[s]")
    assert ticks(plot.scatter({"at": times, "y": [0, 1]}).xaxis)[1:3] == ["2020-01-01 00:30", "2020-01-01 01:00"]


def test_the_last_date_of_all_can_be_drawn():
    assert "10000" in ticks(plot.scatter({"y": [0, 1], "on": [date(2019, 1, 1), date(9999, 12, 31)]}).yaxis)


def test_spreading_shows_no_trend_that_the_data_lacks():
    x = np.random.default_rng(0).random(100)
    points = plot.scatter({"x": x, "kind": ["u"] * 100}).collections[0].get_offsets()
    assert abs(np.corrcoef(points.T)[0, 1]) < 0.3


def test_piled_points_are_spread_within_their_step_and_the_figure_says_so():
    data = np.random.default_rng(0).integers(0, 3, (200, 2)) * 10
    ax = plot.scatter(data)
    points = np.asarray(ax.collections[0].get_offsets())
    assert len(np.unique(points, axis=0)) == 200
    assert (points.round(-1) == data).all()
    assert "spread" in ax.texts[0].get_text()


def test_in_a_crowd_no_class_hides_another():
    rng = np.random.default_rng(0)
    data, labels = rng.random((200_000, 2)), np.arange(200_000) % 2 * 2
    labels[:20] = 1
    ax = plot.scatter(data, labels)
    first, rare, last = pixels_by_class(ax, 3)
    assert 0.5 < first / last < 2
    assert rare > 20 * 30
    assert sum(len(points.get_offsets()) for points in ax.collections) == len(data)


def test_a_crowd_follows_a_zoom_and_a_hidden_series():
    data = np.random.default_rng(0).random((4000, 2))
    ax = plot.scatter(data, data[:, 0] > 0.5)
    assert min(pixels_by_class(ax, 2)) > 0
    ax.set_xlim(0, 0.4)
    assert [bool(count) for count in pixels_by_class(ax, 2)] == [True, False]
    ax.collections[0].set_visible(False)
    assert pixels_by_class(ax, 2) == [0, 0]


@pytest.mark.parametrize("format", ["svg", "pdf"])
def test_many_points_make_a_small_vector_file(format):
    data = np.random.default_rng(0).normal(size=(200_000, 2))
    assert len(render(plot.scatter(data, data[:, 0] > 0), format)) < 1_000_000


def test_the_best_pair_is_found_even_if_neither_column_helps_alone():
    data = np.random.default_rng(0).normal(size=(1000, 8))
    labels = (data[:, 2] > 0) ^ (data[:, 5] > 0)
    for x, y in ((None, None), (2, None), (None, 5)):
        ax = plot.scatter(data, labels, x, y)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("column 2", "column 5")


def test_a_telling_category_beats_a_cloud_of_noise_even_for_a_rare_class():
    rng = np.random.default_rng(0)
    rare = rng.random(5000) < 0.05
    data = {"noise": rng.random(5000), "more": rng.random(5000), "flag": rare | (rng.random(5000) < 0.1)}
    assert plot.scatter(data, rare, None, None).get_ylabel() == "flag"


def test_the_best_pair_is_found_in_a_wide_table_and_is_never_the_label():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 100)))
    data["kind"] = (data[70] > 0) + 2 * (data[91] > 0)
    ax = plot.scatter(data, "kind", None, None)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("70", "91")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "no rows"),
        (("penguins.csv", "species"), "not a path"),
        ((sparse.eye_array(2),), "toarray"),
        (([1, 2, 3],), "rows and columns"),
        ((pd.Series([1, 2]),), "rows and columns"),
        (([[1, 2], [3]],), "rows differ in length"),
        (({"a": [1], "b": [1, 2]},), "differ in length"),
        (([[1, 2]], ["a", "b"]), "1 rows, but 2 labels"),
        (([[1], [2]],), "no column 1"),
        (({"length": [1], "b": [2]}, None, "lenght"), "Did you mean 'length'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        plot.scatter(*arguments)
    assert not pyplot.get_fignums()
