"""What the user asked for, and what tuning chose."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nearkin.data import Classes, Dataset
from nearkin.encode import SCALES, Space
from nearkin.fitted.intervals import IntervalCalibrator
from nearkin.fitted.trees import Guide
from nearkin.predict.weighting import NAMES as WEIGHTINGS
from nearkin.predict.weighting import is_uniform
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Metric
from nearkin.search.index import check_recall

LEARNED = "learned"
"""The scale of a space whose column weights were learned."""

# Training rows whose nearest neighbor is looked up to learn what is near: more would steady the percentile, and cost.
REACH_ROWS, REACH_PERCENTILE = 1000, 99
_SYNONYMS = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "minkowski": "euclidean"}


@dataclass(frozen=True)
class Options:
    """The settings that the user fixed, which each fold of an evaluation keeps too. None leaves one to be tuned."""

    k: int | None = None
    metric: str | None = None
    weights: str | None = None
    scale: str | None = None
    """Learned column weights are a way of scaling, so a given scale leaves all columns counting alike."""
    plain: bool = False
    recall: float | None = None

    def __post_init__(self) -> None:
        if self.metric is not None:
            Metric.named(self.metric)
            object.__setattr__(self, "metric", _SYNONYMS.get(self.metric, self.metric))
        if self.scale is not None and self.scale not in SCALES:
            raise ValueError(f"unknown scale {self.scale!r}: use one of {', '.join(SCALES)}")
        check_recall(self.recall)
        is_uniform(self.weights)  # which refuses an unknown name


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that a table model needs besides its rows."""

    k: int
    metric: str
    weights: str
    scale: str
    space: Space = field(repr=False)
    accuracy_by_k: dict[int, float] = field(default_factory=dict, repr=False)
    """For classes, held-out accuracy from 0 to 1 at each k tried; empty if k was not tuned. It guided the choice, so it
    flatters the model."""
    error_by_k: dict[int, float] = field(default_factory=dict, repr=False)
    """The same for a number: the root of the mean squared error."""
    column_order: Ints | None = field(default=None, repr=False)
    """The order in which columns add up to a distance, if not the table's."""
    guide: Guide | None = field(default=None, repr=False)
    """Its scores are more coordinates. For a number, they also adjust the voters' numbers."""
    likeness: float = field(default=0.0, repr=False)
    """With a guide, the share of a vote among classes that goes by likeness in the columns alone."""
    base_weight: float = field(default=0.0, repr=False)
    base_rates: Floats | None = field(default=None, repr=False)
    """A class's probability is `(1 - base_weight) * share of the vote + base_weight * base rate`."""
    intervals: IntervalCalibrator | None = field(default=None, repr=False)
    """For a number, how the voters' numbers become an estimate and a range."""

    reach: float | None = field(default=None, repr=False)
    """Where rows are related, the distance within which nearly all have an unrelated one."""
    recall: float | None = field(default=None, repr=False)
    """The share of the true neighbors that a search must find, if not all."""
    guide_weight: float = field(default=0.0, repr=False)
    """For a number, what the guide's score is multiplied by as a coordinate. With 0 it is none."""
    for_near_copies: "Settings | None" = field(default=None, repr=False)
    """If training rows have near-copies, the settings for a new row that is one too. These others are the cautious
    ones, for a row with no such relative."""
    near_copy_radius: float = field(default=0.0, repr=False)
    """How near to a training row a near-copy is, by the distance of those settings."""

    @property
    def guide_coordinates(self) -> int:
        """How many of the searched coordinates are the guide's scores."""
        return self.guide.width if self.guide and (self.guide_weight or not self.intervals) else 0

    @property
    def is_k_tuned(self) -> bool:
        return bool(self.accuracy_by_k or self.error_by_k)

    def with_guide_coordinates(self, points: Floats, scores: Floats | None) -> Floats:
        if scores is None or not self.guide_coordinates:
            return points
        return np.hstack([points, scores * (self.guide_weight or 1)])

    def __str__(self) -> str:
        scaling = "no" if self.scale == "none" else self.scale
        recall = f", at a recall of {self.recall:g}" if self.recall else ""
        guided = ", with a guide" * (self.guide is not None)
        return f"k = {self.k}, {self.metric} distance, {self.weights} vote weights, {scaling} scaling{guided}{recall}"

    def with_columns_at(self, positions: Ints) -> Self:
        """The same settings for a table with each column at another position. Distances stay the same to the bit."""
        inputs = [replace(each, column=int(positions[each.column])) for each in self.guide.inputs] if self.guide else []
        guide, old = self.guide and replace(self.guide, inputs=tuple(inputs)), np.argsort(positions)
        return replace(
            self,
            space=Space(tuple(self.space.encoders[at] for at in old), self.space.column_weights[old]),
            column_order=positions,
            guide=guide,
            for_near_copies=self.for_near_copies and self.for_near_copies.with_columns_at(positions),
        )

    def suits(self, data: Dataset) -> bool:
        """Whether these could be the training rows, as a loaded model's must."""
        widths = None if self.guide is None else (self.guide.width,)
        if isinstance(data.target, Classes):
            rated = not self.base_weight if self.base_rates is None else self.base_rates.shape == (data.target.count,)
            targeted = rated and self.intervals is None and (self.guide is None or self.metric == "manhattan")
        else:
            targeted = self.intervals is not None and widths in (None, (1,))
        if self.for_near_copies and not self.for_near_copies.suits(replace(data, guide_scores=None)):
            return False
        scores = data.guide_scores
        return targeted and self.space.suits(data.features) and widths == (None if scores is None else scores.shape[1:])

    def is_sound(self) -> bool:
        encoders, order, rates = self.space.encoders, self.column_order, self.base_rates
        return (
            self.metric in Metric.NAMES
            and self.weights in WEIGHTINGS
            and self.scale in (*SCALES, LEARNED)
            and all(k >= 1 and 0 <= accuracy <= 1 for k, accuracy in self.accuracy_by_k.items())
            and all(k >= 1 and error >= 0 for k, error in self.error_by_k.items())
            and (order is None or (order.ndim == 1 and np.array_equal(np.sort(order), np.arange(len(encoders)))))
            and (not self.likeness if self.guide is None else all(each.suits(encoders) for each in self.guide.inputs))
            and 0 <= self.guide_weight < 1e100
            and self.near_copy_radius >= 0
            and 0 <= self.likeness <= 1
            and 0 <= self.base_weight < 1
            and (rates is None or bool((rates >= 0).all() and abs(rates.sum() - 1) < 1e-9))
        )
