"""What tuning chose, and how well it does."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from nearkin.model import Evaluation, Model
from nearkin.plot.canvas import SIZE, SMALL_TYPE, extent, footnote, heading, prepare, set_ticks
from nearkin.plot.palette import COLORS, INK
from nearkin.plot.text import CHARACTER_WIDTH, shown
from nearkin.tables.names import counted

# More rows than these could not be read on one page.
_MOST_CLASSES, _MOST_COLUMNS = 30, 25
_SHADES = LinearSegmentedColormap.from_list("shares", ["white", COLORS[0], "#003a5c"])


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
    kept, notes = _classes_to_show(evaluation)
    labels = [evaluation.classes[at].label for at in kept]
    counts = np.array([[evaluation.confusions.get((label, guess), 0) for guess in labels] for label in labels])
    sizes = np.array([evaluation.classes[at].rows for at in kept])
    names = [shown(label, 24) for label in labels]
    across = names
    if len(kept) < len(evaluation.classes):
        counts, across = np.column_stack([counts, sizes - counts.sum(axis=1)]), [*names, "others"]
    shares = counts / np.maximum(sizes, 1)[:, None]

    ax = prepare(ax, (SIZE[0], float(np.clip(3.4 + 0.2 * len(kept), 4, 8))))
    # The power brings out the small shares, where the mistakes are.
    ax.pcolormesh(*(np.arange(n + 1) - 0.5 for n in shares.shape[::-1]), shares**0.7, cmap=_SHADES, vmin=0, vmax=1)
    ax.set(xlabel="prediction", ylabel="label", ylim=(len(kept) - 0.5, -0.5))
    width, height = extent(ax)
    size = min(10, 0.75 * height / len(kept))
    set_ticks(ax.xaxis, dict(enumerate(across)), width, size)
    set_ticks(ax.yaxis, dict(enumerate(names)), height, size)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color="#cccccc")
    for row, column in np.argwhere(counts):
        count = str(counts[row, column])
        fitting = min(size, 0.95 * width / len(across) / (len(count) * CHARACTER_WIDTH))
        color = "white" if shares[row, column] > 0.27 else INK
        ax.text(column, row, count, ha="center", va="center_baseline", fontsize=fitting, color=color, in_layout=False)
    heading(
        ax,
        f"{evaluation.accuracy:.1%} right",
        f"Scored on {counted(evaluation.rows, 'row')}, {shown(evaluation.method, 200)}",
    )
    footnote(ax, ["Darker cells hold more of their label's rows.", *notes])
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


def _classes_to_show(evaluation: Evaluation) -> tuple[list[int], list[str]]:
    scores = evaluation.classes
    if len(scores) <= _MOST_CLASSES:
        return list(range(len(scores))), []
    # One that is large and never mistaken would tell nothing.
    mistakes = dict.fromkeys((score.label for score in scores), 0)
    for (label, guess), count in evaluation.confusions.items():
        mistakes[label] += count * (label != guess)
        mistakes[guess] += count * (label != guess)
    ranked = sorted(range(len(scores)), key=lambda at: (-mistakes[scores[at].label], -scores[at].rows))
    return sorted(ranked[:_MOST_CLASSES]), [f"These are the {_MOST_CLASSES} most confused of {len(scores):,} classes."]
