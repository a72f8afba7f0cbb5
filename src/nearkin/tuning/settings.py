"""What the user asked for, and what tuning chose."""

from dataclasses import dataclass, field

from nearkin.encode import SCALES, Space
from nearkin.predict.weighting import NAMES as WEIGHTINGS
from nearkin.predict.weighting import is_uniform
from nearkin.search import Metric

LEARNED = "learned"
"""The scale of a space whose column weights were learnt."""


@dataclass(frozen=True)
class Options:
    """The settings that the user fixed, which each fold of an evaluation keeps too. None leaves one to be tuned."""

    k: int | None = None
    metric: str | None = None
    weights: str | None = None
    scale: str | None = None
    """Learnt column weights are a way of scaling, so a given scale leaves all columns counting alike."""
    plain: bool = False

    def __post_init__(self) -> None:
        if self.metric is not None:
            Metric.named(self.metric)
        if self.scale is not None and self.scale not in SCALES:
            raise ValueError(f"unknown scale {self.scale!r}: use one of {', '.join(SCALES)}")
        is_uniform(self.weights)  # which refuses an unknown name


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that a table model needs besides its rows."""

    k: int
    metric: str
    weights: str
    scale: str
    space: Space = field(repr=False)
    accuracy_by_k: dict[int, float] = field(repr=False)
    """Leave-one-out accuracy, from 0 to 1, at each k tried; empty if k was not tuned. It guided the choice, so it
    flatters the model."""

    def __str__(self) -> str:
        scaling = "no" if self.scale == "none" else self.scale
        return f"k = {self.k}, {self.metric} distance, {self.weights} vote weights, {scaling} scaling"

    def is_sound(self) -> bool:
        named = self.metric in Metric.NAMES and self.weights in WEIGHTINGS and self.scale in (*SCALES, LEARNED)
        return named and all(k >= 1 and 0 <= accuracy <= 1 for k, accuracy in self.accuracy_by_k.items())
