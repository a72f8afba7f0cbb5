"""What tuning chose, and how well it does."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from nearkin.model import Evaluation, Model
from nearkin.plot.canvas import SIZE, SMALL_TYPE, extent, footnote, heading, prepare, set_ticks
from nearkin.plot.confusion_table import ConfusionTable
from nearkin.plot.palette import COLORS
from nearkin.plot.text import CHARACTER_WIDTH, shown
from nearkin.tables.names import counted

# More rows could not be read on one page.
_MOST_COLUMNS = 25


def accuracy_by_k(model: Model, ax: Axes | None = None) -> Axes:
    """Draw the leave-one-out accuracy that tuning found at each k, and mark the k it chose."""
    curve, chosen = dict(sorted(model.settings.accuracy_by_k.items())), model.settings.k
    if not curve:
        raise ValueError("k was not tuned, so there is no accuracy to draw against it: fit the model without giving k")
    ax = prepare(ax, (SIZE[0], 4))
    ax.plot(list(curve), list(curve.values()), color=COLORS[0], marker="o", markersize=3.5)
    ax.axvline(chosen, color=COLORS[1], zorder=1, label=f"chosen: k = {chosen}")
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    ax.set(xlabel="k (neighbors that vote)", ylabel="leave-one-out accuracy")
    if max(curve) > 2 * len(curve):  # tuning took ever longer steps
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        ks = [k for power in range(7) for k in np.multiply((1, 2, 5), 10**power) if k <= max(curve)]
        ax.set_xticks(ks, map(str, ks))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    # A range of at least two points, so that a flat curve looks flat.
    low, high = min(curve.values()), max(curve.values())
    margin = max(0.08 * (high - low), (0.02 - (high - low)) / 2)
    ax.set_ylim(max(-margin / 4, low - margin), min(1 + margin / 4, high + margin))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=int(high - low < 0.05)))
    ax.set_axisbelow(True)
    ax.grid(axis="y", color="#eeeeee")
    heading(ax, "Accuracy against k")
    footnote(
        ax,
        [
            "Measured in tuning, on a sample if the table is large: it compares one k with another,",
            "and is no estimate for new rows.",
            "The choice of k also counts the shares of the vote, so it need not be the peak.",
        ],
    )
    return ax


def confusion(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how many rows of each class were given each prediction. A model is evaluated first."""
    evaluation = model.evaluate() if isinstance(model, Model) else model
    table = ConfusionTable.of(evaluation)
    down, across = len(table.labels), len(table.predictions)
    ax = prepare(ax, (SIZE[0], float(np.clip(3.4 + 0.2 * down, 4, 8))))
    fills = to_rgba_array([cell.fill for row in table.cells for cell in row]).reshape(down, across, 4)
    ax.pcolormesh(np.arange(across + 1) - 0.5, np.arange(down + 1) - 0.5, fills)
    ax.set(xlabel="prediction", ylabel="label", ylim=(down - 0.5, -0.5))
    width, height = extent(ax)
    size = min(10, 0.75 * height / down)
    set_ticks(ax.xaxis, dict(enumerate(table.predictions)), width, size)
    set_ticks(ax.yaxis, dict(enumerate(table.labels)), height, size)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color="#cccccc")
    for y, row in enumerate(table.cells):
        for x, (count, _, ink) in enumerate(row):
            if count:
                fitting = min(size, 0.95 * width / across / (len(str(count)) * CHARACTER_WIDTH))
                ax.text(x, y, str(count), ha="center", va="center_baseline", size=fitting, color=ink, in_layout=False)
    heading(
        ax,
        f"{evaluation.accuracy:.1%} right",
        f"Scored on {counted(evaluation.rows, 'row')}, {shown(evaluation.method, 200)}",
    )
    footnote(ax, table.notes)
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
