"""Learn how much each view of each column should count.

This is neighborhood components analysis with one weight a view, under Manhattan distance. An anchor row picks one of
its near rows with a chance that falls as exp(-distance), and the weights make it likely to pick one that agrees.
A distance is then linear in the weights, so each step of the optimizer is two products with one table of gaps.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Dataset, Target
from nearkin.data.splits import Holdout
from nearkin.encode import Encoder, Space
from nearkin.encode.block import UNUSED
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Index, Metric
from nearkin.tuning.text import Blocks
from nearkin.tuning.views import block_views, column_views

Gaps = NDArray[np.float32]
"""Shaped (view, anchor, near row)."""

# An anchor's near rows, and their product with the anchors and views: more would steady the weights, and cost time.
_NEAR_ROWS, _MOST_GAPS = 60, 1 << 24
# A wider table gets one view a number, which leaves room for more anchors.
_MOST_CURVED_COLUMNS = 90
# Near rows are found afresh in each round, as the weights change which they are.
_ROUNDS, _STEPS, _STEP_SIZE = 2, 15, 0.3
# What a unit of weight costs in log-likelihood: more silences noise sooner, and weak columns with it.
_WEIGHT_COST = 0.7
# The pull of log weights toward their start: more overfits less, and adapts less.
_COLUMN_PULL, _VIEW_PULL = 2.0, 2.0
# Added to an anchor's chance, so that a mislabeled row cannot steer the weights.
_LABEL_NOISE = 0.02
# Weights start in proportion to this power of a column's evidence. The floor keeps columns that help only in company.
_EVIDENCE_POWER, _EVIDENCE_FLOOR = 0.25, 0.02
# At the start, the last of an anchor's near rows is picked e^-4 as often as the first.
_SHARPNESS = 4.0
# Where near rows are nearly all copies, their distances are taken to span this much.
_LEAST_SPAN = 0.05
# A column with less than this share of the heaviest's weight is dropped, which shortens every later search.
_NEGLIGIBLE = 0.02
# Adam's running means of the slopes and of their squares take in at least these shares of each new step.
_MOMENTUM_RATE, _POWER_RATE = 0.3, 0.1
# The step size falls by this share from the first step to the last.
_STEP_DECAY = 0.8


def learned_spaces(data: Dataset, counts: Ints, blocks: Blocks, power: float, anchors: Holdout) -> tuple[Space, Space]:
    """The space in which neighbors tend to agree, and a compact form of it that is enough beside a guide."""
    curves = len(counts) <= _MOST_CURVED_COLUMNS
    used = [at for at in range(len(counts)) if blocks.get(at) is not UNUSED]
    columns = [
        block_views(data.features, at, data.target, blocks[at])
        if at in blocks
        else column_views(data.features, at, data.target, int(counts[at]), curves)
        for at in used
    ]

    def space(encoders: Iterable[Encoder], weights: Floats) -> Space:
        by_column = dict(zip(used, encoders, strict=True))
        return Space(
            tuple(by_column.get(at, UNUSED) for at in range(len(counts))),
            np.bincount(used, weights, len(counts)).astype(float),
        )

    view_counts = np.array([len(column.widths) for column in columns])
    owners = np.repeat(np.arange(len(columns)), view_counts)  # each view's column
    evidence = np.array([column.evidence for column in columns])
    start = (evidence / (evidence.mean() or 1) + _EVIDENCE_FLOOR) ** _EVIDENCE_POWER / view_counts

    points = space((column.encoder for column in columns), np.ones(len(columns))).transform(data.features)
    widths = np.concatenate([column.widths for column in columns])
    weights = _learn(points, widths, data.target, owners, start[owners], anchors)
    telling = np.array([not column.idle for column in columns])
    if telling.any():
        weights *= telling[owners]
    totals = np.bincount(owners, weights)
    dropped = (totals < _NEGLIGIBLE * totals.max()) & ~np.isin(used, data.features.forced)
    weights[dropped[owners]] = 0
    weights *= len(columns) / weights.sum()

    weighed = list(zip(columns, np.split(weights, np.cumsum(view_counts)[:-1]), strict=True))
    full = [views.weighted(own, power, compact=False) for views, own in weighed]
    compact = [views.weighted(own, power, compact=True) for views, own in weighed]
    column_weights = np.bincount(owners, weights).astype(float)
    return space(full, column_weights), space(compact, column_weights)


def _learn(points: Floats, widths: Ints, target: Target, owners: Ints, start: Floats, anchors: Holdout) -> Floats:
    """Each view's weight. A view has `widths` of the coordinates of `points`, and belongs to its column in `owners`."""
    anchors = anchors.some(max(1, _MOST_GAPS // (_NEAR_ROWS * len(widths))))
    importance = anchors.weights[:, None].astype(np.float32)
    descent = None
    weights = start
    for _ in range(_ROUNDS):
        distances, near = _near_rows(points * np.repeat(weights, widths), anchors)
        if descent is None:
            descent = _Descent(start, owners, _SHARPNESS / max(np.ptp(distances, axis=1).mean(), _LEAST_SPAN))
        gaps = _gaps(points, widths, anchors.rows, near)
        agree = target.agreement(anchors.rows, near)
        for _ in range(_STEPS):
            descent.step(_loss_gradient(descent.weights, gaps, agree, importance))
        weights = descent.weights
    return weights


def _near_rows(points: Floats, anchors: Holdout) -> tuple[Floats, Ints]:
    count = min(_NEAR_ROWS, anchors.fewest_known)
    distances = np.empty((len(anchors.rows), count))
    rows = np.empty((len(anchors.rows), count), np.intp)
    for known, queries, self_rows, asked in anchors.searches(points):
        index = Index(points[known], Metric.named("manhattan"))
        distances[asked], near = index.neighbors(queries, count, self_rows=self_rows)
        rows[asked] = known[near]
    return distances, rows


def _gaps(points: Floats, widths: Ints, anchors: Ints, near: Ints) -> Gaps:
    gaps = np.zeros((len(widths), *near.shape), np.float32)
    for view, coordinate in zip(np.repeat(np.arange(len(widths)), widths), points.T, strict=True):
        values = coordinate.astype(np.float32)
        gaps[view] += np.abs(values.take(near) - values[anchors, None])
    return gaps


def _loss_gradient(weights: Floats, gaps: Gaps, agree: NDArray[np.float32], importance: NDArray[np.float32]) -> Floats:
    """The slope, by each weight, of minus the log of the chance that anchors pick a row that agrees."""
    # Unlike BLAS, einsum adds in the same order whatever the number of threads.
    distances = np.einsum("v,van->an", weights.astype(np.float32), gaps)
    # Clipped, since arithmetic on numbers that nearly underflow is slow.
    chances = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -30))
    chances /= chances.sum(axis=1, keepdims=True)
    right = (chances * agree).sum(axis=1, keepdims=True)
    gradient: Floats = np.einsum("van,an->v", gaps, chances * (agree - right) * (importance / (right + _LABEL_NOISE)))
    return gradient


class _Descent:
    """Adam on log weights, each the sum of three terms: one for the table, one for its column and one for its view."""

    def __init__(self, start: Floats, owners: Ints, sharpness: float) -> None:
        self._start, self._owners, self._sharpness = start, owners, sharpness
        self._first_view = 1 + owners.max() + 1
        self._pulls = np.repeat([0, _COLUMN_PULL, _VIEW_PULL], [1, owners.max() + 1, len(owners)])
        self._terms, self._momentum, self._power = np.zeros((3, len(self._pulls)))
        self._steps = 0
        self.weights = start * sharpness

    def step(self, gradient: Floats) -> None:
        # Cost is counted in multiples of the starting weight, so a column with no evidence pays the most.
        cost = _WEIGHT_COST / self._start / np.bincount(self._owners)[self._owners]
        by_view = (gradient + cost) * self.weights
        slopes = np.concatenate([[by_view.sum()], np.bincount(self._owners, by_view), by_view])
        slopes += self._pulls * self._terms

        self._steps += 1
        self._momentum += max(_MOMENTUM_RATE, 1 / self._steps) * (slopes - self._momentum)
        self._power += max(_POWER_RATE, 1 / self._steps) * (slopes**2 - self._power)
        size = _STEP_SIZE * (1 - _STEP_DECAY * self._steps / (_ROUNDS * _STEPS))
        self._terms -= size * self._momentum / (np.sqrt(self._power) + 1e-6)
        logs = self._terms[0] + self._terms[1 + self._owners] + self._terms[self._first_view :]
        self.weights = self._start * self._sharpness * np.exp(logs)
