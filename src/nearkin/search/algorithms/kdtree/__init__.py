"""A k-d tree: `build` makes it, and `walk` searches it.

The column count does not tell whether a tree prunes well, so its cost is found by counting the work of a few queries:
first in a small tree, then in the real one.
"""

import math

import numpy as np

from nearkin.runtime.arrays import Ints
from nearkin.search import costs
from nearkin.search.algorithms.kdtree.build import build
from nearkin.search.algorithms.kdtree.walk import TRAVERSALS, Tree
from nearkin.search.job import CostEstimate, SearchJob
from nearkin.search.kernels.collector import PANEL, collector
from nearkin.search.kernels.panel import gap_cost
from nearkin.search.metrics import SearchBound
from nearkin.search.points.base import Points

# Queries in a trial, and how many times smaller a trial tree is than the real one.
_TRIAL_QUERIES, _TRIAL_SHRINK = 16, 16
# With this few columns a tree always prunes well, and a query then makes about this many visits.
_FEW_COLUMNS, _FEW_VISITS = 4, 8
# Bytes that stay in a core's own cache, and in the one that cores share.
_NEAR_CACHE, _FAR_CACHE = 1 << 20, 1 << 25


def cost_estimates(points: Points, job: SearchJob) -> list[CostEstimate]:
    size, width, norm = len(points.row_ids), points.rows.shape[1], points.metric.norm
    row_bytes = width * points.rows.itemsize
    building = (
        size
        * (costs.TREE_ROW + costs.TREE_CELL * width)
        * (costs.TREE_UNCACHED if size * row_bytes > _FAR_CACHE else 1)
    )

    def walking(visits: float, k: int) -> float:
        """What overflows the cache of a query's nodes and leaves, the next query must fetch again."""
        cached_share = min(1, _NEAR_CACHE / (visits * PANEL * row_bytes))
        fetched = row_bytes * (cached_share * costs.NEAR_BYTE + (1 - cached_share) * costs.FAR_BYTE)
        return visits * (costs.TREE_VISIT + max(fetched, PANEL * width * gap_cost(norm))) + costs.TREE_NEIGHBOR * k

    def trial(row_ids: Ints, job: SearchJob, k: int) -> tuple[Tree, float]:
        tree, queries = Tree(norm, build(points.rows, row_ids)), job.sample(_TRIAL_QUERIES)
        k = min(k, len(row_ids))
        return tree, tree.visits(queries, collector(len(queries), TRAVERSALS, SearchBound(k), k)) / len(queries)

    def build_small(job: SearchJob) -> list[CostEstimate]:
        tree, visits = trial(points.row_ids[::_TRIAL_SHRINK], job, 1 + job.k // _TRIAL_SHRINK)
        # The more ways the data spreads, the more a query visits, and the faster that grows with the tree. On real
        # and generated data the growth was about 0.7 sqrt(visits), but nearly the tree's own where a query sees most
        # of it. This errs low, for the real tree to check.
        seen = visits / (1 + np.count_nonzero(tree.nodes.children))
        visits *= min(_TRIAL_SHRINK, max(0.6 * math.sqrt(visits), 0.75 * _TRIAL_SHRINK * seen))
        return [CostEstimate(building, 0, walking(visits, job.k), build=build_whole)]

    def build_whole(job: SearchJob) -> list[CostEstimate]:
        tree, visits = (
            (Tree(norm, build(points.rows, points.row_ids)), _FEW_VISITS)
            if narrow
            else trial(points.row_ids, job, job.k)
        )
        return [CostEstimate(0, 0, walking(visits, job.k), tree)]

    narrow = width <= _FEW_COLUMNS
    sure = narrow or size < _TRIAL_SHRINK * 4 * PANEL
    hoped = walking(_FEW_VISITS + width / 8, job.k)
    return [
        CostEstimate(building + (not narrow) * costs.TREE_TRIAL, 0, hoped, build=build_whole if sure else build_small)
    ]
