"""Decision regions: the real model's answer at each spot of the plane.

A spot gives values to only two columns. Holding the others at one value throughout would ask about rows that cannot
exist, such as a penguin on an island where its species never lives, and the regions would contradict the points on
them. So at each spot the others take the values that are typical of the rows drawn nearby.
"""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from nearkin.plot.adapters import Adapter, Case
from nearkin.plot.axis import ColumnAxis
from nearkin.plot.data import Variable, sample_rows
from nearkin.plot.plane import Plane
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Index, Metric

# Spots asked along an axis. More give smoother borders, so only a model of many rows and columns gets fewer.
_MOST_SPOTS, _FEWEST_SPOTS = 360, 60
# Training cells that all the spots together may have to be compared with.
_WORK = 2e10
# Cells of spots, or of their shares of the vote, that are held at once.
_BLOCK_CELLS = 1 << 21
# The most rows that say what is typical at a spot, and the sample they come from. Fewer would make the regions patchy.
_NEARBY, _SAMPLE = 25, 3000
# How opaque the shading is for a tied vote, and for a unanimous one. Any more would drown the points.
_FAINTEST, _STRONGEST = 0.05, 0.27
# That of a number, whose bands are closer in color.
_BANDS = 0.4


def shade(ax: Axes, plane: Plane, adapter: Adapter, case: Case | None = None) -> list[str]:
    """With a case, the other columns keep its subject's values. Returns notes for the reader."""
    dataset = plane.dataset
    if plane.columns[0] == plane.columns[1]:
        raise ValueError("regions need two different columns, but x and y are the same")
    if any(column in dataset.components for column in plane.columns):
        raise ValueError("regions cannot be drawn over text or an embedding, since a spot there stands for no one row")
    winners, opacity = _survey(plane, adapter, case)
    picture = to_rgba_array([style.color for style in plane.styles])[winners]
    picture[..., 3] = opacity
    # A clear line parts two regions, even if they have one color.
    picture[1:, :, 3] *= winners[1:] == winners[:-1]
    picture[:, 1:, 3] *= winners[:, 1:] == winners[:, :-1]
    limits = (*plane.axes[0].limits, *plane.axes[1].limits)
    ax.imshow(picture, extent=limits, origin="lower", aspect="auto", interpolation="bilinear", zorder=0)

    return _notes(plane, case)


def _notes(plane: Plane, case: Case | None) -> list[str]:
    dataset = plane.dataset
    if dataset.bands:
        notes = ["Shading shows the estimate, in the colors of the points."]
    else:
        notes = ["Shading shows the predicted class, stronger where the model is more confident."]
    if others := _other_columns(plane):
        which = "the other column is" if len(others) == 1 else f"the other {len(others):,} columns are"
        categorical = any(dataset.variable(at).categories for at in others)
        typical = "the median or commonest value" if categorical else "the median"
        how = f"set to {typical} of the rows nearby" if case is None else "held as in the subject"
        notes.append(f"At each spot, {which} {how}.")
    if dataset.components:
        notes.append(f"Text and embeddings are {'left empty' if case is None else 'held as in the subject'}.")
    return notes


def _survey(plane: Plane, adapter: Adapter, case: Case | None) -> tuple[Ints, Floats]:
    """The class or band at each pixel, and how opaque it is, shaped (up, across)."""
    count = _spots_along(adapter)
    across, xs = _spots(plane.axes[0], count, used=True)
    up, ys = _spots(plane.axes[1], count, used=plane.columns[1] is not None)
    spots = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)

    columns = len(plane.dataset.names)
    drawn = [column for column in plane.columns if column is not None]
    others = _other_columns(plane)
    fill = _typical_nearby(plane, others) if case is None and others else None
    tied_share = 1 / max(2, len(plane.dataset.classes))
    winners, opacities = [], []
    cells = len(spots) * max(columns, adapter.dimensions, len(plane.styles), _NEARBY)
    for block in np.array_split(spots, 1 + cells // _BLOCK_CELLS):
        rows = np.zeros((len(block), columns)) if case is None else np.tile(case.subject, (len(block), 1))
        rows[:, drawn] = block[:, : len(drawn)]
        if fill:
            rows[:, others] = fill(block)
        prediction, confidence = adapter.answer(rows, case)
        if confidence is None:
            assert plane.dataset.bands is not None
            prediction = plane.dataset.bands.codes(prediction)
            opacities.append(np.full(len(rows), _BANDS))
        else:
            opacities.append(np.interp(confidence, [tied_share, 1], [_FAINTEST, _STRONGEST]))
        winners.append(prediction)

    def as_pixels(blocks: list[Any]) -> Any:
        return np.concatenate(blocks).reshape(len(up), -1)[ys][:, xs]

    return as_pixels(winners), as_pixels(opacities)


def _other_columns(plane: Plane) -> list[int]:
    drawn = {*plane.columns, *plane.dataset.components}
    return [position for position in range(len(plane.dataset.names)) if position not in drawn]


def _spots(axis: ColumnAxis, count: int, *, used: bool) -> tuple[Floats, Ints]:
    """The values to ask about, and which of them each pixel along the axis shows."""
    pixels = (np.arange(_MOST_SPOTS) + 0.5) / _MOST_SPOTS
    if axis.step * count < np.ptp(axis.limits):
        pixels = (np.floor(pixels * count) + 0.5) / count
    values = axis.values_at(np.interp(pixels, [0, 1], axis.limits))
    return np.unique(values if used else np.zeros(len(values)), return_inverse=True)


def _spots_along(adapter: Adapter) -> int:
    # In a few columns a tree looks at few rows, however many there are.
    cells = len(adapter.dataset.codes) * adapter.dimensions if adapter.dimensions > 3 else 1
    count = np.clip(np.sqrt(_WORK / cells), _FEWEST_SPOTS, _MOST_SPOTS)
    # Each spot covers a whole number of pixels.
    return int(_MOST_SPOTS // np.ceil(_MOST_SPOTS / count))


def _typical_nearby(plane: Plane, others: list[int]) -> Callable[[Floats], Floats]:
    """A function from spots to their values in the `others`."""

    def fractions(pairs: Floats) -> Floats:
        points = np.column_stack([axis.fractions(values) for axis, values in zip(plane.axes, pairs.T, strict=True)])
        return np.nan_to_num(points, nan=-1)

    rows = sample_rows(len(plane.points), _SAMPLE)
    pairs = np.column_stack([axis.variable.values[rows] for axis in plane.axes])
    sampled = Index(fractions(pairs), Metric.named("euclidean"))
    variables = [plane.dataset.variable(position) for position in others]

    def fill(spots: Floats) -> Floats:
        nearby = rows[sampled.neighbors(fractions(spots), min(_NEARBY, isqrt(len(rows))))[1]]
        return np.column_stack([_typical(variable, nearby) for variable in variables])

    return fill


def _typical(variable: Variable, groups: Ints) -> Floats:
    """For each group of rows, the lower median or the commonest category. It is missing only if all are."""
    values = np.sort(variable.values[groups], axis=1)
    if variable.categories is None:
        picks = np.maximum(np.count_nonzero(~np.isnan(values), axis=1) - 1, 0) // 2
    else:
        # In a sorted group, the commonest value is the one that gets farthest from the start of its run.
        offsets = np.arange(values.shape[1])
        starts = np.maximum.accumulate(offsets * (values != np.roll(values, 1, axis=1)), axis=1)
        picks = (offsets - starts).argmax(axis=1)
    return np.asarray(values[np.arange(len(values)), picks])
