"""What a model learns from."""

from dataclasses import dataclass, replace
from typing import Self

from nearkin.encode import Features
from nearkin.runtime.arrays import Ints
from nearkin.tuning.targets import Target


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features and their target, row for row."""

    features: Features
    target: Target

    def __len__(self) -> int:
        return len(self.features)

    def take(self, rows: Ints) -> Self:
        return replace(self, features=self.features.take(rows), target=self.target.take(rows))

    def split(self, known: Ints, scored: Ints) -> tuple[Self, Features]:
        """A dataset on which the scored rows have left no trace, and their features as it would read them."""
        training = self.take(known)
        seen = training.features
        return replace(training, features=seen.as_seen_by(seen)), self.features.take(scored).as_seen_by(seen)

    def is_sound(self) -> bool:
        return self.target.values.shape == (len(self),)
