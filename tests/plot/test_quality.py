import numpy as np
import pytest

import nearkin
from nearkin import plot


def cells(ax):
    labels, guesses = ([text.get_text() for text in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    counts = [(text.get_position(), int(text.get_text())) for text in ax.texts if text.get_text().isdigit()]
    return {(labels[row], guesses[column]): count for (column, row), count in counts}


def assert_nothing_is_clipped(ax):
    ax.figure.draw_without_rendering()
    assert ax.figure.bbox.count_contains(ax.get_tightbbox().corners()) == 4


def test_accuracy_by_k_is_what_tuning_found(penguins):
    ax = plot.accuracy_by_k(penguins)
    curve, chosen = ax.lines
    assert dict(zip(*curve.get_data(), strict=True)) == dict(penguins.settings.accuracy_by_k)
    assert chosen.get_xdata()[0] == penguins.settings.k
    assert_nothing_is_clipped(ax)


def test_a_given_k_has_no_curve(six):
    with pytest.raises(ValueError, match="k was not tuned"):
        plot.accuracy_by_k(nearkin.fit(six[0], labels=six[1], k=3))


def test_confusion_has_labels_down_and_predictions_across():
    model = nearkin.fit({"x": [0.1, 0.2, 5.1, 5.2], "y": ["$5_$9^", "$5_$9^", "_other", "_other"]}, "y", k=1)
    ax = plot.confusion(model.evaluate({"x": [0, 5, 5, 5], "y": ["$5_$9^"] * 3 + ["_other"]}))
    assert cells(ax) == {("$5_$9^", "$5_$9^"): 1, ("$5_$9^", "_other"): 2, ("_other", "_other"): 1}
    assert_nothing_is_clipped(ax)


def test_of_many_classes_the_most_confused_are_shown():
    x, labels = np.repeat(np.arange(60), 3) * 1.5, np.repeat([f"class {code:02}" for code in range(60)], 3)
    model = nearkin.fit({"x": x, "y": labels}, "y", k=1)
    ax = plot.confusion(model.evaluate({"x": np.minimum(x, x[-4]), "y": labels}))
    assert cells(ax)["class 59", "class 58"] == 3
    assert "30 most confused of 60" in " ".join(ax.texts[-1].get_text().split())
    assert_nothing_is_clipped(ax)


def test_column_weights_run_from_the_heaviest(penguins):
    ax = plot.column_weights(penguins)
    bars = [(text.get_text(), bar.get_width()) for text, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)]
    assert bars == list(penguins.column_weights.items())
    assert ax.yaxis_inverted()
    assert_nothing_is_clipped(ax)


def test_the_confusion_of_a_model_is_that_of_its_evaluation(penguins):
    of_model, of_evaluation = (plot.confusion(given).texts for given in (penguins, penguins.evaluate()))
    assert [text.get_text() for text in of_model] == [text.get_text() for text in of_evaluation]
