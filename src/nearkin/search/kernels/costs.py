"""Rough nanoseconds on one core, by which indexes are compared. Only ratios matter; no answer depends on them."""

import math
from dataclasses import dataclass

from nearkin.search.kernels.collector import PANEL
from nearkin.search.kernels.tile import TILE_ROWS, Packing
from nearkin.search.metrics import Lp, Norm

# Bytes that stay in a core's own cache, and in the one that cores share.
_NEAR_CACHE, _FAR_CACHE = 1 << 20, 1 << 25


@dataclass(frozen=True)
class Costs:
    size: int
    width: int
    itemsize: int
    norm: Norm

    def reading(self) -> float:
        """One pass over the rows, which the sweep makes for each call."""
        return self.size * (1.5 + 0.2 * self.width)

    def sweeping(self, k: int) -> float:
        """A query's share of a sweep."""
        return self.size * (0.03 + self.width * self._cell) + self._collecting(k)

    def sketching(self) -> float:
        return self.size * (12 + 0.7 * self.width)

    def scanning(self, packing: Packing, k: int) -> float:
        """A query, if the screen leaves only its k nearest."""
        tiles = self.size / TILE_ROWS * (1.6 + 0.3 * math.ceil(self.width / packing.per_word))
        return tiles + self._collecting(k) + k * self.measuring()

    def measuring(self) -> float:
        """One row that the screen leaves."""
        return 30 + 0.1 * self._row_bytes

    def planting(self) -> float:
        return self.size * (15 + 1.2 * self.width) * (3 if self.size * self._row_bytes > _FAR_CACHE else 1)

    def walking(self, visits: float, k: int) -> float:
        """A query that visits so many nodes and leaves. If they overflow the cache, the next must fetch them again."""
        fetched = self._row_bytes * (0.4 if visits * PANEL * self._row_bytes < _NEAR_CACHE else 1.0)
        return visits * (25 + max(fetched, PANEL * self.width * self._cell)) + 18 * k

    def _collecting(self, k: int) -> float:
        """Rows that come in no order are among the k nearest so far about k log(size / k) times."""
        return 25 * k * math.log(2 + self.size / k)

    @property
    def _cell(self) -> float:
        return 10.0 if isinstance(self.norm, Lp) else 0.045

    @property
    def _row_bytes(self) -> int:
        return self.width * self.itemsize
