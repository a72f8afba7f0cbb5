"""How well a model does on rows that it has not met. Each figure takes an evaluation, or a model to evaluate."""

from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba_array
from matplotlib.ticker import PercentFormatter

from nearkin.display.messages import counted
from nearkin.display.numbers import format_number
from nearkin.model import ClassEvaluation, Evaluation, Model, NumberEvaluation
from nearkin.plot.axis import ColumnAxis
from nearkin.plot.canvas import (
    CHARACTER_WIDTH,
    SIZE,
    extent,
    footnote,
    heading,
    literal,
    prepare,
    set_ticks,
    shown,
    take_in,
)
from nearkin.plot.data import Variable
from nearkin.plot.legend import small_legend, swatch
from nearkin.plot.palette import COLORS, INK, MARKERS, REFERENCE, Style
from nearkin.plot.series import draw_series
from nearkin.runtime.arrays import Flags, Floats, Ints

Scores = TypeVar("Scores", ClassEvaluation, NumberEvaluation)

_SQUARE = 5.6, 5.6
# A calibration curve has a point for about this many rows, whose share is then steady enough to read.
_ROWS_A_BIN, _MOST_BINS = 30, 10
# More curves would be a tangle.
_MOST_CURVES = 6
# More rows could not be read on one page.
_MOST_CLASSES = 30
# From this share of a label's rows, a cell is dark enough to need white ink.
_DARK_SHARE = 0.27
_SHADES = LinearSegmentedColormap.from_list("shares", ["white", COLORS[0], "#003a5c"])


def confusion(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how many rows of each class were given each prediction.

    Parameters
    ----------
    model : Model or Evaluation
        A model is evaluated first.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> confusion(model).figure.savefig("confusion.png")
    """
    evaluation = _evaluated(model, ClassEvaluation, "a confusion matrix")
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
    heading(ax, f"{evaluation.accuracy:.1%} right", _method(evaluation))
    footnote(ax, table.notes)
    return ax


def calibration(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw how often a probability comes true: that of the rarer of two classes, or else that of the prediction.

    Parameters
    ----------
    model : Model or Evaluation
        A model is evaluated first.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> calibration(model).figure.savefig("calibration.png")
    """
    evaluation = _evaluated(model, ClassEvaluation, "a calibration curve")
    probabilities = _probabilities(evaluation)
    if len(evaluation.classes) == 2:
        code = _rarer(evaluation)
        stated, happened = probabilities[:, code], evaluation.truth == code
        name = shown(evaluation.classes[code].label, 20)
        labels = f"probability of {name}", f"share that are {name}"
    else:
        stated, happened = probabilities.max(axis=1), probabilities.argmax(axis=1) == evaluation.truth
        labels = "confidence", "share that are right"
    # Bins of equal size show where most rows are, and bins of equal width the rare, telling ones at the other end.
    count = int(np.clip(len(stated) // _ROWS_A_BIN, 2, _MOST_BINS))
    bins = _bins(stated, np.union1d(np.quantile(stated, np.arange(1, count) / count), np.arange(1, count) / count))
    sizes = np.bincount(bins)
    ax = _unit_square(ax, *labels)
    ax.plot([0, 1], [0, 1], **REFERENCE)
    ax.plot(np.bincount(bins, stated) / sizes, np.bincount(bins, happened) / sizes, color=COLORS[0], marker="o", ms=4)
    heading(ax, "Calibration")
    note = "Each point is a group of rows. On the dashed line, a probability comes true as often as it says."
    footnote(ax, [note, _method(evaluation)])
    return ax


def precision_recall(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw precision against recall as the threshold falls: for the rarer of two classes, or else for each.

    Parameters
    ----------
    model : Model or Evaluation
        A model is evaluated first.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> precision_recall(model).figure.savefig("precision_recall.png")
    """
    evaluation = _evaluated(model, ClassEvaluation, "precision against recall")
    probabilities = _probabilities(evaluation)
    scores = evaluation.classes
    codes = [_rarer(evaluation)] if len(scores) == 2 else [code for code, score in enumerate(scores) if score.rows]
    curves = {code: _precision_recall(probabilities[:, code], evaluation.truth == code) for code in codes}
    averages = {code: np.diff(recall, prepend=0) @ precision for code, (precision, recall) in curves.items()}
    hardest = sorted(codes, key=lambda code: averages[code])[:_MOST_CURVES]
    drawn = sorted(hardest)
    ax = _unit_square(ax, "recall", "precision")
    lines = {}
    for order, code in enumerate(drawn):
        precision, recall = curves[code]
        score = scores[code]
        color = COLORS[code if len(scores) <= len(COLORS) else order]
        [line] = ax.step([0, *recall], [precision[0], *precision], color=color, linewidth=1.3)
        ax.plot(score.recall or 0, score.precision or 0, color=color, marker="o", markeredgecolor="white", markersize=8)
        lines[line] = f"{shown(score.label, 24)} ({averages[code]:.2f})"
    if len(drawn) == 1:
        lines[ax.axhline(scores[drawn[0]].rows / evaluation.rows, **REFERENCE)] = "guessing"
    small_legend(ax, lines)
    heading(ax, "Precision against recall")
    notes = ["A dot marks the model's own predictions, and the number is the curve's average precision."]
    if len(drawn) < len(codes):
        notes.append(f"These are the {len(drawn)} hardest of {len(codes):,} classes.")
    footnote(ax, [*notes, _method(evaluation)])
    return ax


def estimates(model: Model | Evaluation, ax: Axes | None = None) -> Axes:
    """Draw each scored row's estimate against its true value.

    Parameters
    ----------
    model : Model or Evaluation
        A model is evaluated first.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", target="body_mass_g")
    >>> estimates(model).figure.savefig("estimates.png")
    """
    evaluation = _evaluated(model, NumberEvaluation, "the plot of estimates")
    points = np.column_stack([evaluation.truth, evaluation.estimates])
    missed = (evaluation.truth < evaluation.low) | (evaluation.truth > evaluation.high)
    names = [f"within its range ({evaluation.coverage:.0%})", "outside it"]
    styles = [Style(COLORS[code], MARKERS[code]) for code in (0, 1)]
    ax = prepare(ax, _SQUARE)
    draw_series(ax, points, missed.astype(np.intp), styles, names)
    for name, drawn, length in zip(("true value", "estimate"), (ax.xaxis, ax.yaxis), extent(ax), strict=True):
        axis = ColumnAxis.covering(Variable(name, points.ravel()), points.ravel(), step=0, lane=False)
        axis.mark(drawn, length)
    take_in(ax, points, axis.limits, axis.limits)
    ax.plot(axis.limits, axis.limits, color=INK, linestyle="--", linewidth=1, zorder=3)
    small_legend(ax, dict(zip(map(swatch, styles), names, strict=True)), "upper left")
    heading(ax, f"Mean absolute error {format_number(evaluation.mae, evaluation.mae)}")
    footnote(ax, ["A row on the dashed line was estimated exactly.", _method(evaluation)])
    return ax


def _evaluated(model: Model | Evaluation, kind: type[Scores], what: str) -> Scores:
    """The evaluation, if it is of the kind that `what` needs. A model of the wrong kind is refused before the work."""
    numeric = model.classes is None if isinstance(model, Model) else isinstance(model, NumberEvaluation)
    if numeric and kind is ClassEvaluation:
        raise ValueError(f"{what} is drawn for classes, but this model predicts a number: try its estimates")
    if not numeric and kind is NumberEvaluation:
        raise ValueError(f"{what} is drawn for a number, but this model predicts classes: try the confusion matrix")
    return cast(Scores, model.evaluate() if isinstance(model, Model) else model)


def _probabilities(evaluation: ClassEvaluation) -> Floats:
    if evaluation.probabilities is None:
        raise ValueError("there are too many rows and classes to keep their probabilities: score a smaller test table")
    return evaluation.probabilities


def _rarer(evaluation: ClassEvaluation) -> int:
    """The position of the rarer of two classes, unless it has no scored row."""
    first, second = (score.rows or np.inf for score in evaluation.classes)
    return int(second <= first)


def _method(evaluation: Evaluation) -> str:
    return f"Scored on {counted(evaluation.rows, 'row')}, {shown(evaluation.method, 200)}."


def _bins(values: Floats, edges: Floats) -> Ints:
    """Each value's bin, once those that are too small have been joined to the next."""
    bins = np.searchsorted(edges, values)
    fewest = min(_ROWS_A_BIN, len(values) / 3)
    joined = []
    current, held, left = 0, 0, len(values)
    for size in np.bincount(bins).tolist():
        joined.append(current)
        held += size
        left -= size
        if min(held, left) >= fewest:
            current += 1
            held = 0
    return np.array(joined)[bins]


def _precision_recall(probabilities: Floats, positive: Flags) -> tuple[Floats, Floats]:
    """At each distinct threshold, from the highest down."""
    thresholds = np.unique(-probabilities, return_inverse=True)[1]
    hits = np.cumsum(np.bincount(thresholds, positive))
    return hits / np.cumsum(np.bincount(thresholds)), hits / hits[-1]


def _unit_square(ax: Axes | None, across: str, up: str) -> Axes:
    ax = prepare(ax, _SQUARE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis, name in ((ax.xaxis, across), (ax.yaxis, up)):
        axis.set_label_text(name, **literal())
        axis.set_major_formatter(PercentFormatter(1))
    return ax


class ShadedCount(NamedTuple):
    rows: int
    fill: str
    ink: str


@dataclass(frozen=True)
class ConfusionTable:
    labels: list[str]
    predictions: list[str]
    cells: list[list[ShadedCount]]
    """By label, then prediction."""
    notes: list[str]

    @classmethod
    def of(cls, evaluation: ClassEvaluation) -> Self:
        kept, notes = _classes_to_show(evaluation)
        scores = [evaluation.classes[at] for at in kept]
        names = [shown(score.label, 24) for score in scores]
        has_others = len(kept) < len(evaluation.classes)
        cells = []
        for score in scores:
            counts = [evaluation.confusions.get((score.label, guess.label), 0) for guess in scores]
            if has_others:
                counts.append(score.rows - sum(counts))
            cells.append([_shaded(count, score.rows) for count in counts])
        predictions = [*names, "others"] if has_others else names
        return cls(names, predictions, cells, ["Darker cells hold more of their label's rows.", *notes])


def _shaded(count: int, total: int) -> ShadedCount:
    share = count / max(total, 1)
    # The power brings out the small shares, where the mistakes are.
    return ShadedCount(count, to_hex(_SHADES(share**0.7)), "white" if share > _DARK_SHARE else INK)


def _classes_to_show(evaluation: ClassEvaluation) -> tuple[list[int], list[str]]:
    scores = evaluation.classes
    if len(scores) <= _MOST_CLASSES:
        return list(range(len(scores))), []
    # One that is large and never mistaken would tell nothing.
    mistakes = dict.fromkeys((score.label for score in scores), 0)
    for (label, guess), count in evaluation.confusions.items():
        if label != guess:
            mistakes[label] += count
            mistakes[guess] += count
    ranked = sorted(range(len(scores)), key=lambda at: (-mistakes[scores[at].label], -scores[at].rows))
    return sorted(ranked[:_MOST_CLASSES]), [f"These are the {_MOST_CLASSES} most confused of {len(scores):,} classes."]
