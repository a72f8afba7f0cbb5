"""What tuning chose, and its stored form.

A space is stored as the tables that it looks values up in, not as the recipe that made them, so a saved model gives
the same answers however tuning changes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.predict.weighting import NAMES as WEIGHTINGS
from nearkin.runtime.arrays import Floats
from nearkin.search import Metric
from nearkin.tuning.plain import SCALES
from nearkin.tuning.space import Category, Coding, Number, Space

LEARNED = "learned"
"""The scale of a space whose column weights were learnt."""

# Well above what tuning makes. It stops a small file from asking for a huge table of coordinates.
_MOST_COORDINATES_A_COLUMN = 64


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that a table model needs besides its rows."""

    k: int
    metric: str
    weights: str
    scale: str
    space: Space = field(repr=False)
    accuracy_by_k: Mapping[int, float] = field(repr=False)
    """Leave-one-out accuracy, from 0 to 1, at each k tried; empty if k was not tuned. It guided the choice, so it
    flatters the model."""

    def to_data(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON-safe data, and named arrays."""
        codings = self.space.codings
        numbers = [coding for coding in codings if isinstance(coding, Number)]
        data = {"k": self.k, "metric": self.metric, "weights": self.weights, "scale": self.scale}
        return data | {"accuracy_by_k": [list(point) for point in self.accuracy_by_k.items()]}, {
            "categorical": np.array([isinstance(coding, Category) for coding in codings]),
            "column_weights": self.space.column_weights,
            "shapes": np.array([coding.table.shape for coding in codings], np.int64),
            "tables": np.concatenate([coding.table.ravel() for coding in codings]),
            "centers": np.array([number.center for number in numbers], np.float64),
            "spreads": np.array([number.spread for number in numbers], np.float64),
            "knots": np.concatenate([np.empty(0), *(number.knots for number in numbers)]),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The reverse of `to_data`. Raises ValueError if the settings are damaged."""
        try:
            k, metric, weights, scale = (data[name] for name in ("k", "metric", "weights", "scale"))
            _require(type(k) is int and k >= 1, "k is not a whole number above 0")
            _require(
                metric in Metric.NAMES and weights in WEIGHTINGS and scale in (*SCALES, LEARNED), "a name is unknown"
            )
            curve = dict(data["accuracy_by_k"])
            _require(all(type(at) is int and at >= 1 and 0 <= curve[at] <= 1 for at in curve), "an accuracy is wrong")
            return cls(k, metric, weights, scale, _space(arrays), curve)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"the stored settings are damaged: {cause}") from error


def _space(arrays: Mapping[str, NDArray[Any]]) -> Space:
    categorical, shapes = arrays["categorical"], arrays["shapes"]
    _require(categorical.dtype == bool and categorical.ndim == 1, "the kinds of column are wrong")
    _require(shapes.dtype == np.int64 and shapes.shape == (len(categorical), 2), "the shapes are wrong")
    widths, lengths = shapes.T
    _require(widths.any() and ((widths >= 0) & (widths <= _MOST_COORDINATES_A_COLUMN)).all(), "a width is wrong")
    _require(((lengths > categorical) & (lengths < 2**31)).all(), "a table's length is wrong")

    knot_counts = lengths[~categorical] - 1
    centers, spreads = (_floats(arrays, name, len(knot_counts)) for name in ("centers", "spreads"))
    knots = np.split(_floats(arrays, "knots", knot_counts.sum()), np.cumsum(knot_counts))
    tables = np.split(_floats(arrays, "tables", (widths * lengths).sum()), np.cumsum(widths * lengths))
    column_weights = _floats(arrays, "column_weights", len(categorical))
    _require((spreads > 0).all() and (column_weights >= 0).all(), "a spread or a weight is too low")
    _require(all((some[1:] > some[:-1]).all() for some in knots), "knots are out of order")
    _require(((knot_counts > 0) | (widths[~categorical] <= 1)).all(), "a curve has no knots")

    numbers = zip(centers.tolist(), spreads.tolist(), knots, strict=False)
    codings: list[Coding] = [
        Category(table.reshape(shape)) if is_category else Number(*next(numbers), table.reshape(shape))
        for is_category, shape, table in zip(categorical, shapes, tables, strict=False)
    ]
    return Space(tuple(codings), column_weights)


def _floats(arrays: Mapping[str, NDArray[Any]], name: str, count: int) -> Floats:
    values = arrays[name]
    _require(values.dtype == np.float64 and values.shape == (count,), f"{name} has the wrong type or size")
    _require(np.isfinite(values).all(), f"{name} is not finite")
    return values


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
