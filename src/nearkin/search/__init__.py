"""Arrays in, neighbors out. The search knows no labels.

Three things are kept apart:

- the **metric** says how far (`metrics`);
- an **index** says which rows to look at (`pairwise` on NumPy, and the compiled ones in `kernels`);
- the **collector** keeps the nearest so far, with every row that ties for last place.

`Searcher` chooses the index, cuts the queries into blocks and runs the threads. Whatever it chooses, a distance is
the same float64 sum, taken from the first column to the last, so the choice never shows in an answer.
"""

from nearkin.search.found import TOLERANCE, Copies, Found
from nearkin.search.metrics import Metric
from nearkin.search.pairwise import Measure, Measurer
from nearkin.search.rows import as_rows
from nearkin.search.searcher import Searcher

__all__ = ["TOLERANCE", "Copies", "Found", "Measure", "Measurer", "Metric", "Searcher", "as_rows"]
