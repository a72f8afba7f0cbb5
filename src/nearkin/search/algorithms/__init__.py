"""The compiled algorithms. Importing this package loads Numba, so small jobs never do.

- `sweep` measures every row. It needs no preparation.
- `kdtree` skips rows by bounding boxes.
- `scan` screens rows on narrow integers, and measures the few that are left.
- `sparse` does the same for sparse rows, by the columns that they share with the queries.
- `popcount` measures rows of bits.
- `graph` reads distances that the user gave in a sparse table.

Each has one function, `cost_estimates`, which states its costs and how to build it. To add an algorithm, name it below.
`gaps` stands apart: it serves `KNNImputer` alone.
"""

from nearkin.search.algorithms import graph, kdtree, popcount, scan, sweep
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.points.base import Points
from nearkin.search.points.bits import BitPoints
from nearkin.search.points.compact import CompactPoints
from nearkin.search.points.measured import GraphPoints
from nearkin.search.rows import is_sparse

_TREES, _BRUTE = [kdtree.cost_estimates], [sweep.cost_estimates, scan.cost_estimates]
BY_NAME = {"auto": _BRUTE + _TREES, "brute": _BRUTE, "kd_tree": _TREES, "ball_tree": _TREES}


def cost_estimates(algorithm: str, points: Points, job: SearchJob) -> list[CostEstimate]:
    if isinstance(points, BitPoints):
        return popcount.cost_estimates(points, job)
    if isinstance(points, GraphPoints):
        return graph.cost_estimates(points, job)
    if is_sparse(points.rows):
        from nearkin.search.algorithms import sparse  # loads SciPy

        return sparse.cost_estimates(points, job)
    if isinstance(points, CompactPoints) and algorithm == "auto":  # a tree would hold them again, as floats
        algorithm = "brute"
    return [estimate for make in BY_NAME[algorithm] for estimate in make(points, job)]
