import pytest

import nearkin
from nearkin import plot


def test_accuracy_by_k_is_what_tuning_found(penguins, is_whole):
    ax = plot.accuracy_by_k(penguins)
    curve, chosen, guess = ax.lines
    assert dict(zip(*curve.get_data(), strict=True)) == dict(penguins.settings.accuracy_by_k)
    assert chosen.get_xdata()[0] == penguins.settings.k
    assert guess.get_ydata()[0] == pytest.approx(152 / 344, abs=0.005)
    assert ax.get_ylim()[0] < guess.get_ydata()[0]
    assert is_whole(ax)


def test_a_given_k_has_no_curve(six):
    with pytest.raises(ValueError, match="k was not tuned"):
        plot.accuracy_by_k(nearkin.fit(six[0], labels=six[1], k=3))


def test_always_guessing_counts_class_weights_as_the_curve_does():
    model = nearkin.fit({"x": [at / 7 for at in range(40)], "y": list("uuuv") * 10}, "y", class_weight="balanced")
    assert plot.accuracy_by_k(model).lines[2].get_ydata()[0] == pytest.approx(0.5)


def test_a_number_has_its_error_against_k(houses):
    curve, _, guess = plot.accuracy_by_k(houses).lines
    assert dict(zip(*curve.get_data(), strict=True)) == houses.settings.error_by_k
    assert guess.get_ydata()[0] == houses.state.data.target.values.std()


def test_column_weights_run_from_the_heaviest(penguins, is_whole):
    ax = plot.column_weights(penguins)
    bars = [(text.get_text(), bar.get_width()) for text, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)]
    assert bars == list(penguins.column_weights.items())
    assert ax.yaxis_inverted()
    assert is_whole(ax)
