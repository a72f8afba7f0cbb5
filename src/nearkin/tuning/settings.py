"""What tuning chose, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from nearkin.tuning.space import Space


@dataclass(frozen=True, eq=False)
class Settings:
    """Everything that a table model needs besides its rows."""

    k: int
    metric: str
    weights: str
    scale: str
    space: Space
    accuracy_by_k: Mapping[int, float]
    """Leave-one-out accuracy, from 0 to 1, at each k that was tried; empty if k was not tuned."""

    def to_data(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """JSON-safe data, and named arrays."""
        data = {"k": self.k, "metric": self.metric, "weights": self.weights, "scale": self.scale}
        return data | {"accuracy_by_k": list(self.accuracy_by_k.items())}, dict(vars(self.space))

    @classmethod
    def from_data(cls, data: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Settings":
        """The reverse of `to_data`. Raises ValueError if the settings are damaged."""
        try:
            space = Space(**arrays)
            return cls(data["k"], data["metric"], data["weights"], data["scale"], space, dict(data["accuracy_by_k"]))
        except (KeyError, TypeError) as error:
            raise ValueError(f"the stored settings are damaged: {error}") from error
