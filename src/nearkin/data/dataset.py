"""What a model learns from."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from nearkin.data.targets import Target
from nearkin.encode import Features
from nearkin.runtime.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and their target, row for row."""

    features: Features
    target: Target
    groups: Ints | None = None
    """Equal for rows that are held out together."""
    times: Annotated[Floats, "NaN"] | None = None
    """If given, a row is scored only from earlier ones."""
    guide_scores: Floats | None = None
    """Shaped (row, score). Each comes from the fit that left its row out, so they cannot be made again."""
    parents: Ints | None = None
    """While an oversampled table is tuned or scored: the numbers of the two rows that each lies between. A real row has
    its own twice."""

    def __len__(self) -> int:
        return len(self.features)

    @property
    def is_real(self) -> Flags:
        """Which rows were not made by oversampling."""
        return np.ones(len(self), bool) if self.parents is None else self.parents[:, 0] == self.parents[:, 1]

    def take(self, rows: Ints) -> Self:
        parts: list[Any] = [self.groups, self.times, self.guide_scores, self.parents]
        rest: list[Any] = [None if part is None else part[rows] for part in parts]
        return type(self)(self.features.take(rows), self.target.take(rows), *rest)

    def split(self, known: Ints, scored: Ints) -> tuple[Self, Features]:
        """A dataset on which the scored rows have left no trace, and their features as it would read them."""
        training = self.take(known)
        seen = training.features
        training = replace(training, features=seen.as_seen_by(seen), guide_scores=None, parents=None)
        return training, self.features.take(scored).as_seen_by(seen)

    def is_sound(self) -> bool:
        scored = self.guide_scores is None or self.guide_scores.shape[:-1] == (len(self),)
        columns = (self.target.values, self.groups, self.times)
        return (
            scored
            and self.parents is None
            and all(column is None or column.shape == (len(self),) for column in columns)
        )
