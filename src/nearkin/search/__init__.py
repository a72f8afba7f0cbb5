"""Arrays in, neighbors out. The search knows no labels.

Three things are kept apart:

- the **metric** says how far (`metrics`);
- an **index** says which rows to look at (`pairwise` on NumPy, and the compiled ones in `kernels`);
- the **collector** keeps the nearest so far, with every row that ties for last place.

`Index` chooses the index, cuts the queries into blocks and runs the threads. Whatever it chooses, a distance is
the same float64 sum, taken from the first column to the last, so the choice never shows in an answer.
"""

from nearkin.search.block import TOLERANCE, Copies, NeighborBlock
from nearkin.search.index import Index
from nearkin.search.metrics import Metric
from nearkin.search.pairwise import DistanceFunction, Measure
from nearkin.search.rows import as_rows

__all__ = ["TOLERANCE", "Copies", "DistanceFunction", "Index", "Measure", "Metric", "NeighborBlock", "as_rows"]
