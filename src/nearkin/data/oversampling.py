"""Find rows that oversampling made, as SMOTE does: each lies on the line between two other rows of its class.

Such a row carries its two parents into every fold, so no way of holding rows out gives an honest score.
"""

import numpy as np

from nearkin.data.dataset import Dataset
from nearkin.data.order import shuffled
from nearkin.encode import Features
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Index, Metric

# Every pair of this many nearest rows is tried as the ends of a line.
_NEIGHBORS = 20
# The rows of a class that are tried first, and the shares of them that show it to be oversampled, or not to be.
_SAMPLE_ROWS, _LEAST_SHARE, _CHANCE_SHARE = 100, 0.1, 0.02
# Classes are even if their sizes are in this ratio, which allows for a later split into training and test rows.
_EVENED = 0.85
# The chance that an ordinary row passes for one on a line: in the sample, and in a class known to be oversampled.
_FALSE_ALARMS_IN_SAMPLE, _FALSE_ALARMS = 1e-4, 1e-2
# The largest bend in a line, in radians, that is put down to rounding.
_LARGEST_BEND = 0.1
# Each class costs a search, so only a table of up to this many classes is examined, on up to this many columns.
_MOST_CLASSES, _MOST_COLUMNS = 50, 24
_BATCH_ROWS = 5000
# The rows that show which columns are measurements, and their spreads. Beside a column's largest cell, a smaller
# spread than this could make a square overflow.
_SURVEYED_ROWS, _SMALLEST_SPREAD = 20_000, 1e-100


def synthetic_rows(data: Dataset) -> Flags:
    """Which rows of a table of classes were interpolated."""
    synthetic, labels = np.zeros(len(data), bool), data.target.values
    if not 2 <= labels.max() + 1 <= _MOST_CLASSES:
        return synthetic
    order = shuffled(data)
    sample = data.features.take(order[:_SURVEYED_ROWS])
    if len(columns := _measurements(sample)) < 2:
        return synthetic
    points = data.features.values.take(columns, axis=1)
    largest = np.fmax(np.fmax.reduce(points), -np.fmin.reduce(points))  # so that no square overflows
    points /= largest
    points /= np.nanstd(sample.values[:, columns] / largest, axis=0).clip(_SMALLEST_SPREAD)
    order = order[np.isnan(points).sum(axis=1)[order] == 0]
    codes = labels[order]
    classes = [rows for code in range(labels.max() + 1) if len(rows := order[codes == code]) > _NEIGHBORS]
    shares = [_between_others(points.take(rows, 0), _SAMPLE_ROWS, _FALSE_ALARMS_IN_SAMPLE).mean() for rows in classes]
    # Oversampling leaves one class alone, and makes no other larger. Otherwise it is the columns that draw the lines.
    untouched = max(
        (len(rows) for rows, share in zip(classes, shares, strict=True) if share <= _CHANCE_SHARE), default=0
    )
    # In two columns, such as a rate and a total, real rows often line up, so the classes must also have been evened.
    smallest = untouched * _EVENED if len(columns) == 2 else 0
    for rows, share in zip(classes, shares, strict=True):
        if share < _LEAST_SHARE or not smallest <= len(rows) <= untouched / _EVENED:
            continue
        # A row's parents may be among its nearest only once the other synthetic rows are gone.
        while len(rows) > 2 and (found := _between_others(points[rows], len(rows), _FALSE_ALARMS)).any():
            synthetic[rows[found]], rows = True, rows[~found]
    return synthetic


def _measurements(features: Features) -> Ints:
    """The columns with fractions and many values. In any other, oversampling rounds a row off its line."""
    distinct = np.zeros(len(features.kinds), np.intp)
    for at, kind in enumerate(features.kinds):
        if kind == "number" and ((values := features.column(at)) % 1 > 0).any():
            distinct[at] = len(np.unique(values))
    columns = np.argsort(-distinct, kind="stable")[:_MOST_COLUMNS]
    return columns[distinct[columns] > _NEIGHBORS]


def _between_others(points: Floats, count: int, false_alarms: float) -> Flags:
    """For the first `count` rows, whether two of their neighbors lie in opposite directions."""
    index, k, found = Index(points, Metric.named("euclidean")), min(_NEIGHBORS, len(points) - 1), []
    # A random direction is within an angle a of a given one with a chance of about a ** (columns - 1).
    bend = min(_LARGEST_BEND, (false_alarms / k**2) ** (1 / (points.shape[1] - 1)))
    for span in spans(min(count, len(points)), _BATCH_ROWS):
        distances, near = index.neighbors(None, k, self_rows=np.arange(span.start, span.stop))
        offsets = points[near] - points[span, None]
        # Rows on a grid line up by nature, along an axis or halfway along a diagonal.
        is_oblique = np.count_nonzero(offsets, axis=2) > max(1, points.shape[1] // 2)
        directions = offsets * (is_oblique / np.where(is_oblique, distances, 1))[..., None]
        opposite = np.einsum("rac,rbc->rab", directions, directions) < -np.cos(bend)
        found.append((opposite & ~np.isclose(distances[:, :, None], distances[:, None])).any(axis=(1, 2)))
    return np.concatenate(found)
