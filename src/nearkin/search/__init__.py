"""Rows in, neighbors out. The search knows no labels.

Four things are kept apart:

- the **metric** says how far (`metrics`);
- the **points** are the training rows in the form that the metric reads (`points`);
- an **algorithm** says which rows to look at (`pairwise` on NumPy, and the compiled ones in `algorithms`);
- the **collector** keeps the nearest so far, with every row that ties for last place.

`Index` chooses the algorithm, and a `SearchJob` cuts the queries into blocks and runs the threads. Whatever is chosen,
a distance is the same float64 sum, taken from the first column to the last, so the choice never shows in an answer.
"""

from nearkin.search.block import TOLERANCE, Copies, NeighborBlock
from nearkin.search.index import Index
from nearkin.search.metrics import Haversine, Metric
from nearkin.search.points.measured import DistanceFunction
from nearkin.search.rows import as_rows
