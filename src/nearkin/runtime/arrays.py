"""Names for the kinds of array that the layers hand to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.floating[Any]]
"""A table of float32 or float64, shaped (row, column)."""
