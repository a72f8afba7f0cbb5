"""The coordinates in which rows are compared. Each comes from one column, so a distance can be shared among columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from nearkin.encode.block import Block
from nearkin.encode.category import Category
from nearkin.encode.embedding import Embedding
from nearkin.encode.features import BLOCK_KINDS, Features
from nearkin.encode.number import Number
from nearkin.encode.place import Place
from nearkin.encode.text import Text
from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import run_all, spans
from nearkin.search import Metric

Encoder: TypeAlias = Number | Category | Text | Embedding | Place | Block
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
    def fit(
        cls, features: Features, counts: Ints, scale: str, metric: str, blocks: Mapping[int, Block] | None = None
    ) -> Self:
        """The space of plain kNN, in which every column counts alike.

        `counts` are the whole table's categories, and `blocks` the encoders of its text, embeddings and places.
        """
        power = power_of(metric)

        def fit(column: int, count: int) -> Encoder:
            if blocks and column in blocks:
                return blocks[column].unweighted(scale, power)
            cells = features.column(column)
            return Category.fit(cells, count, power) if count else Number.fit(cells, scale)

        encoders = tuple(map(fit, range(len(counts)), counts.tolist()))
        return cls(encoders, np.array([float(encoder.width > 0) for encoder in encoders]))

    @cached_property
    def sources(self) -> Ints:
        """The column that each coordinate comes from."""
        return np.repeat(np.arange(len(self.encoders)), [encoder.width for encoder in self.encoders])

    def sources_in(self, order: Ints | None) -> Ints:
        """The same, with the columns in any `order`."""
        return self.sources if order is None else np.repeat(order, self._widths[order])

    @cached_property
    def _widths(self) -> Ints:
        return np.bincount(self.sources, minlength=len(self.encoders))

    def project(self, features: Features) -> Features:
        """New rows with their `projected` coordinates, which are then made once, however often they are used."""
        blocks = {at: block for at, block in enumerate(self.encoders) if isinstance(block, Text | Embedding)}
        if blocks.keys() <= features.projected.keys():
            return features
        parts: dict[int, dict[int, Rows]] = {}

        def project(span: slice) -> None:
            parts[span.start] = {at: block.project(features.take(span), at) for at, block in blocks.items()}

        run_all(project, spans(len(features), _BLOCK_ROWS) or [slice(0, 0)])
        return replace(
            features, projected={at: np.vstack([parts[start][at] for start in sorted(parts)]) for at in blocks}
        )

    def transform(self, features: Features, order: Ints | None = None) -> Floats:
        """The coordinates of each row, with the columns in any `order`. No row affects another's."""
        places = np.empty((len(features), len(self.sources)))
        columns = np.flatnonzero(self._widths) if order is None else order[self._widths[order] > 0]
        ends = self._widths[columns].cumsum().tolist()

        def place(span: slice) -> None:
            rows = features.take(span) if len(places) > _BLOCK_ROWS else features
            block = np.empty((len(self.sources), len(rows)))
            with np.errstate(over="ignore"):  # the search refuses what overflows
                for column, start, end in zip(columns.tolist(), [0, *ends], ends, strict=False):
                    encoder = self.encoders[column]
                    if isinstance(encoder, Block):
                        encoder.transform(encoder.coordinates(rows, column), block[start:end])
                    else:
                        encoder.transform(rows.column(column), block[start:end])
            places[span] = block.T

        run_all(place, spans(len(features), _BLOCK_ROWS))
        return places

    def suits(self, features: Features) -> bool:
        """Whether these could be the training rows, as a loaded model's must."""
        return len(self.encoders) == len(features.kinds) and all(
            encoder.suits(features, at) if isinstance(encoder, Block) else features.kinds[at] not in BLOCK_KINDS
            for at, encoder in enumerate(self.encoders)
        )

    def is_sound(self) -> bool:
        weights = self.column_weights
        return weights.shape == (len(self.encoders),) and bool((weights >= 0).all()) and len(self.sources) > 0


def power_of(metric: str) -> float:
    """The power to which a metric raises the gaps that it adds up."""
    return np.inf if metric == "chebyshev" else Metric.named(metric).norm.power
