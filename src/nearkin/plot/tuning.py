"""What tuning chose."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from nearkin.display.numbers import tick_label
from nearkin.model import Evaluation, Model
from nearkin.plot.canvas import SIZE, SMALL_TYPE, extent, footnote, heading, prepare, set_ticks, shown
from nearkin.plot.palette import COLORS, FAINT_INK, REFERENCE

# More rows could not be read on one page.
_MOST_COLUMNS = 25


def accuracy_by_k(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the held-out accuracy, or a number's error, that tuning found at each k, and mark the k it chose."""
    target, chosen, numeric = model.state.data.target, model.settings.k, model.classes is None
    curve = dict(sorted((model.settings.error_by_k if numeric else model.settings.accuracy_by_k).items()))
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
    ax.axhline(baseline, **REFERENCE)
    guess = f"always guessing the {'mean' if numeric else 'largest class'}"
    ax.annotate(
        guess,
        (1, baseline),
        (0, 2),
        ax.get_yaxis_transform(),
        "offset points",
        ha="right",
        va="bottom",
        size=SMALL_TYPE,
        color=FAINT_INK,
    )
    ax.set(xlabel="k (neighbors that vote)", ylabel=f"held-out {'RMSE' if numeric else 'accuracy'}")
    if max(curve) > 2 * len(curve):  # tuning took ever longer steps
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        ks = [k for power in range(7) for k in np.multiply((1, 2, 5), 10**power) if min(curve) <= k <= max(curve)]
        ax.set_xticks(ks, map(str, ks))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    low, high = min(*curve.values(), baseline), max(*curve.values(), baseline)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if numeric:
        ax.set_ylim(0, 1.1 * high or 1)
        ax.yaxis.set_major_formatter(lambda value, _: tick_label(value))
    else:
        # A range of at least two points, so that a flat curve looks flat.
        margin = max(0.08 * (high - low), (0.02 - (high - low)) / 2)
        ax.set_ylim(max(-margin / 4, low - margin), min(1 + margin / 4, high + margin))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=int(high - low < 0.05)))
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


def column_weights(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how much each column counts in the distance, heaviest first."""
    weights = dict(list(model.column_weights.items())[:_MOST_COLUMNS])
    ax = prepare(ax, (SIZE[0], 1.7 + 0.24 * len(weights)))
    bars = ax.barh(range(len(weights)), list(weights.values()), height=0.7, color=COLORS[0])
    ax.bar_label(bars, fmt="%.2f", padding=3, fontsize=SMALL_TYPE)
    set_ticks(ax.yaxis, dict(enumerate(map(shown, weights))), extent(ax)[1])
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel="weight", xlim=(0, 1.1 * max(weights.values()) or 1), ylim=(len(weights) - 0.4, -0.6))
    heading(ax, "How much each column counts")
    notes = ["The heavier a column, the more a difference in it adds to the distance. The weights average 1."]
    if len(model.column_weights) > len(weights):
        notes.append(f"These are the heaviest {len(weights)} of {len(model.column_weights):,}.")
    footnote(ax, notes)
    return ax
