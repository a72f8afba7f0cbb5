"""The coordinates in which rows are compared. Each comes from one column, so a distance can be shared among columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from nearkin.encode.category import Category
from nearkin.encode.features import Features
from nearkin.encode.number import Number
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans
from nearkin.search import Metric

Encoder: TypeAlias = Number | Category
"""Each has `width` coordinates, and `transform(cells, out)` writes them to `out`, shaped (coordinate, row)."""

# Rows placed at a time: more would leave the cache, fewer would pay NumPy's cost per call too often.
_BLOCK_ROWS = 1 << 13


@dataclass(frozen=True, eq=False)
class Space:
    """One encoder a column. A column of weight 0 has no coordinate."""

    encoders: tuple[Encoder, ...]
    column_weights: Floats
    """How much each column counts, averaging 1. The encoders already include it."""

    @classmethod
    def fit(cls, features: Features, counts: Ints, scale: str, metric: str) -> Self:
        """The space of plain kNN, in which every column counts alike. `counts` are the whole table's categories."""
        power = np.inf if metric == "chebyshev" else Metric.named(metric).norm.power
        encoders = [
            Category.fit(features.column(at), count, power) if count else Number.fit(features.column(at), scale)
            for at, count in enumerate(counts.tolist())
        ]
        return cls(tuple(encoders), np.ones(len(encoders)))

    @cached_property
    def sources(self) -> Ints:
        """The column that each coordinate comes from."""
        return np.repeat(np.arange(len(self.encoders)), [encoder.width for encoder in self.encoders])

    def transform(self, features: Features) -> Floats:
        """The coordinates of each row. No row's place depends on the rows beside it."""
        places = np.empty((len(features), len(self.sources)))
        starts = np.searchsorted(self.sources, np.arange(len(self.encoders) + 1)).tolist()

        def place(span: slice) -> None:
            rows, block = features.take(span), np.empty(places[span].shape[::-1])
            with np.errstate(over="ignore"):  # the search refuses what overflows
                for column, encoder in enumerate(self.encoders):
                    if encoder.width:
                        encoder.transform(rows.column(column), block[starts[column] : starts[column + 1]])
            places[span] = block.T

        run_all(place, spans(len(features), _BLOCK_ROWS))
        return places

    def is_sound(self) -> bool:
        weights = self.column_weights
        return weights.shape == (len(self.encoders),) and bool((weights >= 0).all()) and len(self.sources) > 0
