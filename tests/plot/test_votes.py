"""Regions and verdicts."""

import numpy as np
import oracle
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex

import nearkin
from nearkin import plot


def shading(ax, spots):
    """The class whose series has the color under each spot (None on a border), and how strong the color is."""
    picture, (left, right, bottom, top) = np.asarray(ax.images[0].get_array()), ax.images[0].get_extent()
    classes = {
        to_hex(points.get_facecolor()[0]): points.get_label()
        for points in reversed(ax.collections[:3])
        if not isinstance(points, LineCollection)
    }
    cells = ((np.asarray(spots) - [left, bottom]) / [right - left, top - bottom] * picture.shape[1::-1]).astype(int)
    return [(classes[to_hex(color[:3])] if color[3] else None, color[3]) for color in picture[cells[:, 1], cells[:, 0]]]


def pixel_centers(ax, count):
    (left, right, bottom, top), shape = ax.images[0].get_extent(), ax.images[0].get_array().shape[1::-1]
    shares = (np.random.default_rng(0).integers(0, shape, (count, 2)) + 0.5) / shape
    return [left, bottom] + shares * [right - left, top - bottom]


def lines(ax):
    return np.array(next(part for part in ax.collections if isinstance(part, LineCollection)).get_segments())


def words(ax):
    return " ".join(" ".join([ax.get_title("left"), *(text.get_text() for text in ax.texts)]).split())


def test_regions_are_the_classifiers_answers_shaded_by_confidence(six):
    rows, labels = six
    ax = plot.regions(nearkin.KNeighborsClassifier(3).fit(rows, labels), rows, labels)
    spots = pixel_centers(ax, 300)
    strengths = {}
    for spot, (label, strength) in zip(spots, shading(ax, spots), strict=True):
        nearest = [labels[row] for row in oracle.neighbors(rows, [spot], 3)[1][0]]
        if label is not None:
            strengths.setdefault(nearest.count(label), []).append(strength)
    assert sorted(strengths) == [2, 3]
    assert max(strengths[2]) < min(strengths[3])
    assert len(strengths[2] + strengths[3]) > 290
    assert "other" not in words(ax)


def test_regions_of_more_columns_are_the_whole_models_and_say_what_became_of_the_rest():
    # The third column follows the first, and alone decides. A model of the other two would be far from sure.
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(200), "b": rng.random(200)})
    frame["c"] = np.where(frame["a"] + rng.normal(0, 0.1, 200) > 0.5, 100, 0)
    labels = np.where(frame["c"], "high", "low")
    ax = plot.regions(nearkin.KNeighborsClassifier().fit(frame, labels), frame, labels, x="a", y="b")
    assert [label for label, _ in shading(ax, [(0.1, 0.5), (0.9, 0.5)])] == ["low", "high"]
    assert len({strength for _, strength in shading(ax, pixel_centers(ax, 500))} - {0}) == 1
    assert "the other column is set to the median of the rows nearby" in words(ax)


def test_cosine_regions_may_cover_the_origin():
    rows, labels = [(0, 1), (1, 0), (0, 2), (2, 0)] * 10, ["up", "across"] * 20
    ax = plot.regions(nearkin.KNeighborsClassifier(metric="cosine").fit(rows, labels), rows, labels)
    assert [label for label, _ in shading(ax, rows[:2])] == labels[:2]


def test_regions_of_a_table_model_lie_under_their_own_points(penguins):
    ax = plot.regions(penguins)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("bill_length_mm", "bill_depth_mm")
    for points in ax.collections:
        assert np.mean([label == points.get_label() for label, _ in shading(ax, points.get_offsets())]) > 0.85


def test_a_category_is_spelled_as_written_and_shaded_as_a_whole():
    table = {"town": ["New York", "Oslo", None] * 8, "paid": ["Yes", "No"] * 12, "kind": ["u", "v", "w"] * 8}
    ax = plot.regions(nearkin.fit(table, "kind", plain=True), x="town", y="paid")
    assert [text.get_text() for text in ax.get_xticklabels()] == ["missing", "New York", "Oslo"]
    assert [text.get_text() for text in ax.get_yticklabels()] == ["No", "Yes"]
    assert [label for label, _ in shading(ax, [(-1, 0), (-0.4, 0), (0.4, 1), (0.6, 0), (1.4, 1)])] == list("wuuvv")


@pytest.mark.parametrize("fitted", [False, True])
def test_a_verdict_joins_the_subject_to_its_voters_and_gives_the_tally(six, fitted):
    subject = (0.7, 0.4)
    source = nearkin.KNeighborsClassifier(3).fit(*six) if fitted else nearkin.classify(subject, *six, k=3)
    ax = plot.verdict(source, subject, *six)
    assert lines(ax).tolist() == [[[0.7, 0.4], voter] for voter in ([0.8, 0.9], [0.3, 0.0], [1.0, 0.9])]
    assert ax.get_title("left") == "A, with 67% of the vote"
    assert "2 voters for A (67%), 1 voter for B (33%)" in words(ax)


@pytest.mark.parametrize("form", [dict, pd.Series, lambda row: pd.DataFrame([row])])
def test_a_subject_with_names_is_matched_by_them(six, form):
    frame = pd.DataFrame(six[0], columns=["a", "b"])
    ax = plot.verdict(nearkin.KNeighborsClassifier(3).fit(frame, six[1]), form({"b": 0.4, "a": 0.7}), frame, six[1])
    assert lines(ax)[0].tolist() == [[0.7, 0.4], [0.8, 0.9]]


def test_voters_are_those_of_all_the_columns_whatever_rows_were_set_aside():
    table = {"a": [9, 0.1, 5, 6, 7.5], "b": [9, 0.1, 5, 6.5, 7], "c": [0, 90, 0.5, 1, 80], "kind": [None, *"uvvu"]}
    model = nearkin.fit(table, "kind", k=2, scale="none", plain=True)
    ax = plot.verdict(model, {"a": 0, "b": 0, "c": 0}, x="a", y="b", regions=True)
    assert lines(ax)[:, 1].tolist() == [[5, 5], [6, 6.5]]
    assert shading(ax, [(0, 0)])[0][0] == "v"
    assert "nearest in all 3 columns" in words(ax)
    assert "held as in the subject" in words(ax)


def test_a_subject_is_in_view_with_a_missing_cell_an_unseen_category_or_far_away(penguins):
    for x, subject in (("bill_length_mm", {}), ("island", {"island": "Atlantis"}), ("year", {"year": 2050})):
        ax = plot.verdict(penguins, subject | {"body_mass_g": 4000}, x=x, y="body_mass_g")
        ends = lines(ax).reshape(-1, 2)
        assert ax.viewLim.count_contains(ends) == len(ends)
        assert ends[0, 1] == 4000


def test_an_explanation_is_drawn_as_it_was_given(penguins):
    [verdict] = penguins.explain_rows([0], max_distance=1e-9)
    ax = plot.verdict(penguins, verdict, x="bill_length_mm", y="body_mass_g")
    cells = [[float(voter.cells[name]) for name in ("bill_length_mm", "body_mass_g")] for voter in verdict.neighbors]
    assert lines(ax)[:, 1].tolist() == cells
    assert ax.get_title("left").startswith("I don't know")


def test_the_view_closes_in_on_voters_that_would_be_one_dot():
    data = np.random.default_rng(0).random((20_000, 2))
    labels = data[:, 0] > 0.5
    ax = plot.verdict(nearkin.classify((0.5, 0.5), data, labels), (0.5, 0.5), data, labels)
    assert ax.viewLim.width < 0.1
    assert ax.viewLim.count_contains(lines(ax)[:, 1]) == 5
    assert "zoomed" in words(ax)


def test_a_host_of_tied_voters_is_counted_but_not_all_drawn():
    data, labels = np.zeros((500, 2)), ["u"] * 500
    ax = plot.verdict(nearkin.classify((1, 1), data, labels), (1, 1), data, labels)
    assert f"the nearest {len(lines(ax))} of its 500 voters" in words(ax)


def test_one_column_is_drawn_against_the_label():
    model = nearkin.fit({"size": [1.5, 2, 2.2, 8, 8.5, 9.1], "kind": list("uuuvvv")}, "kind", k=1)
    ax = plot.verdict(model, {"size": 8.1}, regions=True)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("size", "kind")
    assert [label for label, _ in shading(ax, [(2, 0), (2, 1), (8, 0)])] == ["u", "u", "v"]
    assert plot.scatter(model).get_ylabel() == "kind"


def test_a_table_classifier_is_drawn_by_its_model(six):
    ax = plot.regions(nearkin.TableClassifier(k=1).fit(np.array(six[0]), six[1]))
    assert [label for label, _ in shading(ax, six[0])] == six[1]


def test_mistakes_are_named(six, penguins):
    rows, labels = six
    knn, verdict = nearkin.KNeighborsClassifier(3).fit(rows, labels), nearkin.classify((0, 0), rows, labels, k=3)
    for draw, message in [
        (lambda: plot.regions(knn), "give data and labels"),
        (lambda: plot.regions(nearkin.KNeighborsClassifier(), rows, labels), "fitted classifier"),
        (lambda: plot.regions(knn, rows, list("AAACCC")), "class 'B'"),
        (lambda: plot.regions(knn, [(*row, 1) for row in rows], labels), "fitted on 2 columns, but the data has 3"),
        (lambda: plot.regions(verdict, rows, labels), "knows only its own vote"),
        (lambda: plot.regions(penguins, x="species"), "'species' is not one"),
        (lambda: plot.regions(penguins, x="year", y="year"), "two different columns"),
        (lambda: plot.verdict(verdict, (0, 0), rows[::-1], labels[::-1]), "not what voted"),
        (lambda: plot.verdict(knn, (0, 0, 0), rows, labels), "one row of 2 values"),
        (lambda: plot.verdict(penguins, penguins.state.table.cells.head(2)), "must be one row"),
        (lambda: plot.verdict(penguins, {"island": "Atlantis"}), "no vote to draw"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()
