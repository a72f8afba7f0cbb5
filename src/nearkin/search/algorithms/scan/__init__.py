"""Screen rows on narrow integers, and measure the few that are left. For Euclidean and Manhattan distance.

`quantize` codes a row, `projection` shortens the code, and `encoder` does both. The training rows are `stored` in
`panels`, as `tile`, the inner loop, reads them. `screen` is the search, with its proof, `candidates` has the rows that
it leaves, and `searcher` runs it. `planner` says which of the screens are worth their cost, by a `survey` of the data.
"""

from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.quantize import MOST_COLUMNS
from nearkin.search.algorithms.scan.tile import GAPS, PRODUCTS
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.metrics import L1, L2
from nearkin.search.points.base import Points

# With so few columns a tree always wins.
_FEW_COLUMNS = 4


def cost_estimates(points: Points, job: SearchJob) -> list[CostEstimate]:
    norm = points.metric.norm
    if not isinstance(norm, L1 | L2) or not _FEW_COLUMNS < points.rows.shape[1] <= MOST_COLUMNS:
        return []
    return Planner(points, PRODUCTS if isinstance(norm, L2) else (GAPS,)).cost_estimates(job)
