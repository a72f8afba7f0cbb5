"""Wide rows that are held at their own size, and turned into float64 only as they are read."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.sharing import for_kernels
from nearkin.runtime.threads import run_all
from nearkin.search.metrics import Metric
from nearkin.search.points.base import Points
from nearkin.search.points.dense import DensePoints
from nearkin.search.rows import TRAINING, checked_copy, copy_spans, is_same_table, unit_rows_and_divisors

# Narrower rows take little memory anyway, and may be better served by a tree, which needs floats.
_FEWEST_COLUMNS = 64
_SMALL_TYPES = (bool, np.int8, np.uint8, np.int16, np.float16)


class CompactRows(NamedTuple):
    """Stands in for an array of floats, with the attributes that the algorithms use. `kernels/columns.py` reads it."""

    cells: Ints
    """int8, uint8, int16 or float32. Numba has no float16, so uint16 holds the bits of one."""
    divisors: Floats
    """Under cosine, the two numbers by which each row is divided in turn, shaped (row, 2). Otherwise empty."""
    shape: tuple[int, ...]

    @property
    def dtype(self) -> Any:
        return np.dtype(np.float16) if self.cells.dtype == np.uint16 else self.cells.dtype

    @property
    def itemsize(self) -> int:
        return self.cells.itemsize

    def take(self, row_ids: Ints, axis: int) -> NDArray[Any]:
        rows = self.cells.take(row_ids, axis).view(self.dtype).astype(np.float64 if len(self.divisors) else np.float32)
        for divisors in self.divisors[row_ids].T if len(self.divisors) else ():
            rows /= divisors[:, None]
        return rows


class CompactPoints(DensePoints):
    def __init__(self, table: Any, present: Flags | None, metric: Metric) -> None:
        cells: Any = checked_copy(table, TRAINING, False, np.uint8 if table.dtype == bool else table.dtype)
        Points.__init__(self, cells, present, metric)
        divisors = np.empty((len(cells) * metric.cosine, 2))

        def measure(span: slice) -> None:
            divisors[span] = unit_rows_and_divisors(cells[span])[1]

        run_all(measure, copy_spans(cells[: len(divisors)]))
        self.rows = CompactRows(cells.view(np.uint16) if cells.dtype == np.float16 else cells, divisors, cells.shape)

    @staticmethod
    def suits(table: Any, metric: Metric) -> bool:
        """Cells of 8 or 16 bits do, and under cosine so does float32, whose unit rows would need float64."""
        is_small = table.dtype in _SMALL_TYPES or (metric.cosine and table.dtype == np.float32)
        return is_small and table.shape[1] >= _FEWEST_COLUMNS

    @property
    def given(self) -> Any:
        return self.rows.cells.view(self.rows.dtype)

    def are(self, table: Any) -> bool:
        return is_same_table(table, self.given)

    def distinct(self) -> Self:
        cells, divisors = (for_kernels(np.require(part, requirements="A")) for part in self.rows[:2])
        self.rows = CompactRows(cells, divisors, cells.shape)
        return self._without_copies()
