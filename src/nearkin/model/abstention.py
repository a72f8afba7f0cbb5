"""When to answer "I don't know"."""

from dataclasses import dataclass
from typing import Any

from nearkin.search import TOLERANCE


@dataclass(frozen=True)
class Abstention:
    """The user's limits. The tests take one number or an array."""

    min_confidence: float = 0
    max_distance: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"the minimum confidence is a share from 0 to 1, such as 0.8, not {self.min_confidence:g}")
        if self.max_distance is not None and not self.max_distance >= 0:
            raise ValueError(f"the maximum distance must be 0 or more, not {self.max_distance:g}")

    def check(self, classes: bool) -> None:
        if self.min_confidence and not classes:
            raise ValueError("an estimate has a range, not a confidence, so it takes no --min-confidence")

    def unsure(self, confidence: Any) -> Any:
        return confidence < self.min_confidence * (1 - TOLERANCE)

    def far(self, nearest: Any) -> Any:
        return self.max_distance is not None and nearest > self.max_distance * (1 + TOLERANCE)

    def reason(self, confidence: float, nearest: float) -> str | None:
        """Why a row gets no answer, if it gets none."""
        if self.far(nearest):
            return f"the nearest training row is {nearest:.4g} away, over the maximum of {self.max_distance:g}"
        if self.unsure(confidence):
            return f"the confidence is {confidence:.4g}, under the minimum of {self.min_confidence:g}"
        return None
