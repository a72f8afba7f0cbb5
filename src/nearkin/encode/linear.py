"""Ridge regression from a text's terms, or an embedding, to the target."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# For rows of length 1. More would trust rare terms less.
_PENALTY = 1.0
# Steps of conjugate gradients for all the outputs together, within bounds for each. More would fit texts that recur
# more closely, and cost time.
_STEPS, _FEWEST_STEPS, _MOST_STEPS = 600, 15, 60


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear map, in half precision to keep a saved model small."""

    coefficients: NDArray[np.float16]
    """Shaped (input, output)."""
    offsets: NDArray[np.float32]

    @classmethod
    def ridge(cls, inputs: Any, outputs: NDArray[np.float32]) -> Self:
        """Predicts how far `outputs` are from their mean.

        scikit-learn's `Ridge` hands the same dual problem to the same solver, but once for each output. All outputs
        together take one pass over a sparse matrix for each step.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        if not len(outputs):
            return cls.through_origin(np.zeros((inputs.shape[1], outputs.shape[1])))

        def centered(values: Any) -> Any:
            values = values.reshape(outputs.shape)
            return values - values.mean(axis=0)

        def multiply(dual: Any) -> Any:
            return centered(inputs @ (inputs.T @ centered(dual))).ravel() + _PENALTY * dual

        system = LinearOperator((outputs.size, outputs.size), multiply, dtype=np.float32)
        steps = min(max(_STEPS // outputs.shape[1], _FEWEST_STEPS), _MOST_STEPS)
        dual, _ = cg(system, centered(outputs).ravel(), rtol=1e-3, maxiter=steps)
        coefficients = (inputs.T @ centered(dual)).astype(np.float16)
        return cls(coefficients, -(inputs.mean(axis=0) @ coefficients).astype(np.float32))

    @classmethod
    def mean(cls, maps: list[Self]) -> Self:
        coefficients = sum(each.coefficients.astype(np.float32) for each in maps) / len(maps)
        return cls(np.asarray(coefficients, np.float16), np.mean([each.offsets for each in maps], axis=0))

    @classmethod
    def through_origin(cls, coefficients: NDArray[Any]) -> Self:
        return cls(coefficients.astype(np.float16), np.zeros(coefficients.shape[1], np.float32))

    def apply(self, inputs: Any) -> NDArray[np.float32]:
        """A sparse product adds up each row by itself, where BLAS would round differently in another batch."""
        from scipy import sparse

        return np.asarray(sparse.csr_array(inputs) @ self._single + self.offsets)

    @cached_property
    def _single(self) -> NDArray[np.float32]:
        return self.coefficients.astype(np.float32, order="C")

    def is_sound(self) -> bool:
        return self.coefficients.ndim == 2 and self.offsets.shape == self.coefficients.shape[1:]
