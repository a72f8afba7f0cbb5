"""What the model learned: its k, and how much each column counts, in all answers or in one."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from nearkin.display.numbers import format_number, tick_label
from nearkin.model import ClassExplanation, Evaluation, Explanation, Model
from nearkin.plot.canvas import SIZE, SMALL_TYPE, extent, footnote, heading, prepare, set_ticks, shown
from nearkin.plot.palette import COLORS, FAINT_INK, REFERENCE

# More rows could not be read on one page.
_MOST_COLUMNS, _MOST_REASONS = 25, 10


def accuracy_by_k(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the held-out accuracy, or a number's error, that tuning found at each k, and mark the k it chose.

    Parameters
    ----------
    model : Model
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> accuracy_by_k(model).figure.savefig("accuracy_by_k.png")
    """
    target, chosen = model.state.data.target, model.settings.k
    numeric = model.classes is None
    scores = model.settings.error_by_k if numeric else model.settings.accuracy_by_k
    curve = dict(sorted(scores.items()))
    if not curve:
        raise ValueError("k was not tuned, so there is no score to draw against it: fit the model without giving k")
    if numeric:
        baseline = float(target.values.std())
    else:
        baseline = float(np.bincount(target.values, target.row_weights).max() / target.row_weights.sum())
    ax = prepare(ax, (SIZE[0], 4))
    ax.plot(list(curve), list(curve.values()), color=COLORS[0], marker="o", markersize=3.5)
    ax.axvline(chosen, color=COLORS[1], zorder=1, label=f"chosen: k = {chosen}")
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, handlelength=1, fontsize=9)
    _mark_baseline(ax, baseline, f"always guessing the {'mean' if numeric else 'largest class'}")
    ax.set(xlabel="k (neighbors that vote)", ylabel=f"held-out {'RMSE' if numeric else 'accuracy'}")
    _fit_k_axis(ax, list(curve))
    _fit_score_axis(ax, [*curve.values(), baseline], numeric=numeric)
    ax.set_axisbelow(True)
    ax.grid(axis="y", color="#eeeeee")
    heading(ax, f"{'Error' if numeric else 'Accuracy'} against k")
    notes = [
        "Measured in tuning, on a sample if the table is large: it compares one k with another,",
        "and is no estimate for new rows.",
    ]
    if not numeric:
        notes.append("The choice of k also counts the shares of the vote, so it need not be the peak.")
    if np.ptp(target.row_weights):
        notes.append("Rows count by their class weights.")
    footnote(ax, notes)
    return ax


def _mark_baseline(ax: Axes, baseline: float, name: str) -> None:
    ax.axhline(baseline, **REFERENCE)
    ax.annotate(
        name,
        (1, baseline),
        (0, 2),
        ax.get_yaxis_transform(),
        "offset points",
        ha="right",
        va="bottom",
        size=SMALL_TYPE,
        color=FAINT_INK,
    )


def _fit_k_axis(ax: Axes, ks: list[int]) -> None:
    if max(ks) <= 2 * len(ks):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        return
    ax.set_xscale("log")  # tuning took ever longer steps
    ax.xaxis.set_minor_locator(NullLocator())
    round_ks = [step * 10**power for power in range(7) for step in (1, 2, 5)]
    ticks = [k for k in round_ks if min(ks) <= k <= max(ks)]
    ax.set_xticks(ticks, map(str, ticks))


def _fit_score_axis(ax: Axes, scores: list[float], *, numeric: bool) -> None:
    low, high = min(scores), max(scores)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if numeric:
        ax.set_ylim(0, 1.1 * high or 1)
        ax.yaxis.set_major_formatter(lambda value, _: tick_label(value))
    else:
        # A range of at least two points, so that a flat curve looks flat.
        margin = max(0.08 * (high - low), (0.02 - (high - low)) / 2)
        ax.set_ylim(max(-margin / 4, low - margin), min(1 + margin / 4, high + margin))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1 if high - low < 0.05 else 0))


def column_effects(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how far each column moves an answer on average, largest first.

    Parameters
    ----------
    model : Model or Evaluation
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> column_effects(model).figure.savefig("column_effects.png")
    """
    unit = 1 if model.settings.intervals else 100
    effects = {name: unit * effect for name, effect in model.column_effects.items()}
    ax = _bars(list(effects.items()), "mean effect" if unit == 1 else "mean effect in percentage points", ax)
    heading(ax, "How far each column moves an answer")
    footnote(
        ax,
        ["Each is the mean size of the column's reason, up or down, over a sample of the rows.", *_cut_short(effects)],
    )
    return ax


def reasons(explanation: Explanation, ax: Axes | None = None) -> Axes:
    """Draw how much each column moved one row's answer from the average one.

    Parameters
    ----------
    explanation : Explanation
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> reasons(model.explain_rows([0])[0]).figure.savefig("reasons.png")
    """
    if not explanation.reasons:
        raise ValueError(f"the row has no answer, so it has no reasons: {explanation.reason}")
    unit = 100 if isinstance(explanation, ClassExplanation) else 1
    bars = [(str(reason), unit * reason.effect) for reason in explanation.reasons]
    others = bars[_MOST_REASONS:]
    if len(others) > 1:
        bars[_MOST_REASONS:] = [(f"{len(others):,} other columns", sum(effect for _, effect in others))]
    ax = _bars(bars, "effect" if unit == 1 else "effect in percentage points", ax)
    heading(ax, shown(explanation.view.headline, 90))
    footnote(ax, [f"{shown(explanation.view.reasons_heading, 120)}."])
    return ax


def _bars(bars: list[tuple[str, float]], name: str, ax: Axes | None, labels: Any = None) -> Axes:
    names, values = zip(*bars[:_MOST_COLUMNS], strict=True)
    ax = prepare(ax, (SIZE[0], 1.7 + 0.24 * len(names)))
    largest = max(map(abs, values))
    colors = [COLORS[1] if value < 0 else COLORS[0] for value in values]
    drawn = ax.barh(range(len(names)), values, height=0.7, color=colors)
    ax.bar_label(drawn, fmt=labels or (lambda value: format_number(value, largest)), padding=3, fontsize=SMALL_TYPE)
    set_ticks(ax.yaxis, {at: shown(name, 50) for at, name in enumerate(names)}, extent(ax)[1])
    ax.tick_params(axis="y", length=0)
    low = min(values) - 0.2 * largest if min(values) < 0 else 0
    ax.set(xlabel=name, xlim=(low, max(*values, 0) + 0.15 * largest or 1), ylim=(len(names) - 0.4, -0.6))
    return ax


def _cut_short(columns: dict[str, float]) -> list[str]:
    """A note, if not every column has a bar."""
    if len(columns) <= _MOST_COLUMNS:
        return []
    return [f"These are the heaviest {_MOST_COLUMNS} of {len(columns):,}."]


def column_weights(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how much each column counts in the distance, heaviest first.

    Parameters
    ----------
    model : Model or Evaluation
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> column_weights(model).figure.savefig("column_weights.png")
    """
    ax = _bars(list(model.column_weights.items()), "weight", ax, "%.2f")
    heading(ax, "How much each column counts")
    notes = ["The heavier a column, the more a difference in it adds to the distance. The weights average 1."]
    footnote(ax, notes + _cut_short(model.column_weights))
    return ax
