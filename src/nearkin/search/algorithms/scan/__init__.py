"""The scan: screen rows on quantized codes, and measure only the few that are left. Euclidean and Manhattan distance.

It is an IVF index with scalar quantization and exact reranking, whose bounds are proven, so it misses nothing.

1. `quantize` turns each row into a *code* of 8- or 16-bit integers, and records the code's *error*: how far it may be
   from the row. For wide rows, `projection` also makes a *short* code on principal axes. `encoder` does both.
2. `clusters` partitions the short codes by k-means. `stored` keeps them cluster by cluster, in `panels` of 32 rows.
3. `screen` is the search. It skips the clusters that a query cannot need, and compares the others a `tile` at a time:
   8 queries by one panel, in registers. Rows that may still be neighbors go to `candidates`, to be reranked exactly.
4. `searcher` runs that, and `planner` says which of these parts are worth their cost.

For example, take k = 1, with an error of 0.5 for every code, the query's too:

    row    code distance    so the real one is within
    a           10.0              9.0 to 11.0
    b           11.5             10.5 to 12.5
    c           13.0             12.0 to 14.0

Row a proves that the nearest row is within 11. That rules out c, and any cluster whose bound is over 12. Rows a and b
are candidates, and only they are measured in float64.
"""

from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.quantize import MOST_COLUMNS
from nearkin.search.algorithms.scan.tile import GAPS, PRODUCTS
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.metrics import L1, L2
from nearkin.search.points.base import Points

# With so few columns a tree always wins.
_FEW_COLUMNS = 4


def planner_for(points: Points) -> Planner | None:
    norm = points.metric.norm
    if not isinstance(norm, L1 | L2):
        return None
    if not _FEW_COLUMNS < points.rows.shape[1] <= MOST_COLUMNS:
        return None
    return Planner(points, PRODUCTS if isinstance(norm, L2) else (GAPS,))


def cost_estimates(points: Points, job: SearchJob) -> list[CostEstimate]:
    planner = planner_for(points)
    return planner.cost_estimates(job) if planner else []
