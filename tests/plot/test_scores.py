import numpy as np
import pytest
from sklearn import metrics

import nearkin
from nearkin import plot


def cells(ax):
    labels, guesses = ([text.get_text() for text in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    counts = [(text.get_position(), int(text.get_text())) for text in ax.texts if text.get_text().isdigit()]
    return {(labels[row], guesses[column]): count for (column, row), count in counts}


def test_confusion_has_labels_down_and_predictions_across(is_whole):
    model = nearkin.fit({"x": [0.1, 0.2, 5.1, 5.2], "y": ["$5_$9^", "$5_$9^", "_other", "_other"]}, "y", k=1)
    ax = plot.confusion(model.evaluate({"x": [0, 5, 5, 5], "y": ["$5_$9^"] * 3 + ["_other"]}))
    assert cells(ax) == {("$5_$9^", "$5_$9^"): 1, ("$5_$9^", "_other"): 2, ("_other", "_other"): 1}
    assert is_whole(ax)


def test_of_many_classes_the_most_confused_are_shown(is_whole):
    x, labels = np.repeat(np.arange(60), 3) * 1.5, np.repeat([f"class {code:02}" for code in range(60)], 3)
    model = nearkin.fit({"x": x, "y": labels}, "y", k=1)
    ax = plot.confusion(model.evaluate({"x": np.minimum(x, x[-4]), "y": labels}))
    assert cells(ax)["class 59", "class 58"] == 3
    assert "30 most confused of 60" in " ".join(ax.texts[-1].get_text().split())
    assert is_whole(ax)


def test_the_confusion_of_a_model_is_that_of_its_evaluation(penguins):
    of_model, of_evaluation = (plot.confusion(given).texts for given in (penguins, penguins.evaluate()))
    assert [text.get_text() for text in of_model] == [text.get_text() for text in of_evaluation]


def noisy(classes, rows=400):
    """The scores of a model on labels that follow x loosely. The last class is the rarest."""
    rng = np.random.default_rng(0)
    x = rng.random(rows + 100)
    y = np.digitize(x + rng.normal(0, 0.2, len(x)), np.linspace(0, 0.8, classes)[1:])
    return nearkin.fit({"x": x[:100], "y": y[:100]}, "y", k=7).evaluate({"x": x[100:], "y": y[100:]})


@pytest.mark.parametrize("classes", [2, 4])
def test_each_point_of_a_calibration_curve_is_the_mean_of_the_next_rows(classes, is_whole):
    scores = noisy(classes)
    ax = plot.calibration(scores)
    asked = np.ones(400, int) if classes == 2 else scores.probabilities.argmax(axis=1)
    stated, happened = scores.probabilities[np.arange(400), asked], scores.truth == asked
    rows = np.argsort(stated)
    points = ax.lines[1].get_xydata()
    assert len(points) >= 3
    for point in points:
        means = np.cumsum([stated[rows], happened[rows]], axis=1).T / np.arange(1, len(rows) + 1)[:, None]
        size = 1 + np.flatnonzero(np.isclose(means, point, rtol=1e-9, atol=1e-12).all(axis=1))[-1]
        assert size >= 30
        rows = rows[size:]
    assert not len(rows)
    assert is_whole(ax)


@pytest.mark.parametrize(("classes", "drawn"), [(2, [1]), (3, [0, 1, 2])])
def test_precision_against_recall_is_scikit_learns(classes, drawn, is_whole):
    scores = noisy(classes)
    ax = plot.precision_recall(scores)
    for code, curve, dot, text in zip(drawn, ax.lines[::2], ax.lines[1::2], ax.get_legend().get_texts(), strict=False):
        given = scores.truth == code, scores.probabilities[:, code]
        precision, recall, _ = metrics.precision_recall_curve(*given)
        assert curve.get_xydata()[1:] == pytest.approx(np.column_stack([recall, precision])[-2::-1])
        assert dot.get_xydata().tolist() == [[scores.classes[code].recall, scores.classes[code].precision]]
        assert text.get_text() == f"{code} ({metrics.average_precision_score(*given):.2f})"
    assert len(ax.lines) // 2 == len(drawn)
    assert is_whole(ax)


def test_estimates_stand_over_their_true_values(houses, is_whole):
    scores = houses.evaluate({"lat": [59.5, 60.5], "lon": [10.3, 10.7], "age": [0.5] * 2, "price": [104_000, 1000]})
    ax = plot.estimates(scores)
    assert {points.get_label(): points.get_offsets().tolist() for points in ax.collections} == {
        "within its range (50%)": [[104_000, scores.estimates[0]]],
        "outside it": [[1000, scores.estimates[1]]],
    }
    assert ax.get_xlim() == ax.get_ylim()
    assert is_whole(ax)


def test_a_figure_for_the_other_kind_of_target_is_refused(houses, penguins):
    for draw in (plot.confusion, plot.calibration, plot.precision_recall):
        with pytest.raises(ValueError, match="predicts a number"):
            draw(houses)
    with pytest.raises(ValueError, match="predicts classes"):
        plot.estimates(penguins)
