"""Choose an index from the data, by counting the work of a few queries. No choice changes an answer.

It starts with the sweep, which is free to build. Once the searches so far would have paid for a tree or a scan, it
tries one. So a large table with ten queries builds nothing, and one asked a row at a time gets its index in the end.

Costs are nanoseconds on one core. Only their ratios matter.
"""

import math

import numpy as np

from nearkin.arrays import Floats, Ints, Rows
from nearkin.search.job import Index, Job, Plan
from nearkin.search.kernels.collector import PANEL, collector
from nearkin.search.kernels.copies import find_copies
from nearkin.search.kernels.planting import plant
from nearkin.search.kernels.scan import Scan
from nearkin.search.kernels.sweep import Sweep
from nearkin.search.kernels.tile import PACKINGS, TILE_ROWS, Packing
from nearkin.search.kernels.tree import Tree
from nearkin.search.metrics import Fold, Powers, Squares

# Queries in a trial, and the share of the rows in a trial tree.
_TRIAL_QUERIES, _TRIAL_SHARE = 16, 16
# With this few columns a tree always prunes well, so nothing else is tried.
_FEW_COLUMNS = 4


class Chooser:
    def __init__(self, rows: Rows, fold: Fold, kinds: Ints | None, algorithm: str) -> None:
        self.rows, self.fold, self.algorithm = rows, fold, algorithm
        self.copies = find_copies(rows, kinds)
        picks = np.arange(len(rows)) if self.copies is None else np.flatnonzero(self.copies.sizes != 0)
        self.picks = picks.astype(np.uint32)
        self.size, self.width = len(picks), rows.shape[1]
        self.cell_cost = 10.0 if isinstance(fold, Powers) else 0.04
        self.current = self._plan(Sweep(fold, rows, self.picks), self.size * (self.width * self.cell_cost + 0.05))
        self.spent = 0.0
        self.tree_untried = algorithm != "brute"
        self.scan_untried = algorithm in ("auto", "brute") and isinstance(fold, Squares)
        self.scan_untried &= algorithm == "brute" or self.width > _FEW_COLUMNS

    def plan(self, job: Job) -> Plan:
        # Each call reads the rows once, however few its queries.
        reading = 0 if isinstance(self.current.finder, Tree) else self.size * self.width * 0.3
        if self.tree_untried or self.scan_untried:
            self.spent += job.count * self.current.cost + reading
            self._upgrade(job)
        return self.current._replace(cost=self.current.cost + reading / job.count)

    def _upgrade(self, job: Job) -> None:
        forced = self.algorithm != "auto"
        rival_cost, rival_total = self.current.cost, self.spent
        if self.scan_untried:
            scan_cost = self._scan_cost(PACKINGS[0], job.k)
            scan_total = self.size * (self.width * 0.5 + 3) + job.count * scan_cost
            rival_cost, rival_total = min(rival_cost, scan_cost), min(rival_total, scan_total)
        if self.tree_untried and (forced or rival_total > self._planting_cost() + job.count * 100):
            self.tree_untried = False
            if self._try_tree(job, math.inf if forced else rival_cost):
                self.scan_untried = False
        if self.scan_untried and (forced or self.spent > scan_total):
            self.scan_untried = False
            self._try_scan(job)

    def _try_tree(self, job: Job, rival_cost: float) -> bool:
        queries = _trial_queries(job)
        if rival_cost < math.inf and self.width > _FEW_COLUMNS and self.size > _TRIAL_SHARE * 4 * PANEL:
            sample = self.picks[::_TRIAL_SHARE].copy()
            small = Tree(self.fold, plant(self.rows, sample, job.threads))
            share = min(1, self._tree_cost(small, queries, 1 + job.k // _TRIAL_SHARE) / self._every_leaf(len(sample)))
            # A larger tree skips a larger share. The cube is a hopeful guess at how much, for a real trial to check.
            if max(share**3, share / _TRIAL_SHARE) * self._every_leaf(self.size) > rival_cost:
                return False
        tree = Tree(self.fold, plant(self.rows, self.picks, job.threads))
        cost = self._tree_cost(tree, queries, job.k)
        if cost < rival_cost or self.width <= _FEW_COLUMNS:
            self.current = self._plan(tree, cost)
        return self.current.finder is tree

    def _try_scan(self, job: Job) -> None:
        """Take the coarsest packing whose screen bites, and keep the sweep if none does."""
        queries, measuring = _trial_queries(job), 20 + self.width * 0.25
        rivals = [*(self._scan_cost(packing, job.k) for packing in PACKINGS[1:]), self.current.cost]
        for packing, rival in zip(PACKINGS, rivals, strict=True):
            cost = self._scan_cost(packing, job.k)
            budget = int(len(queries) * (max(0, rival - cost) / measuring + 2 * job.k + 16))
            scan = Scan(packing, self.rows, self.picks, job.threads)
            measured = scan.fill(
                queries, collector(len(queries), len(queries), min(job.k, self.size), job.k, job.slack), budget=budget
            )
            if measured <= budget:
                self.current = self._plan(scan, cost + measured / len(queries) * measuring)
                return
            del scan  # before the next is built

    def _plan(self, index: Index, cost: float) -> Plan:
        return Plan(index, self.picks, self.copies, cost)

    def _scan_cost(self, packing: Packing, k: int) -> float:
        tiles = self.size / TILE_ROWS * (math.ceil(self.width / packing.per_word) * 0.28 + 1.2)
        return tiles + k * (25 * math.log(2 + self.size / k) + self.width * 0.5)

    def _planting_cost(self) -> float:
        return self.size * (1.3 * math.log2(2 + self.size / PANEL) + 1.5 * self.width)

    def _tree_cost(self, tree: Tree, queries: Floats, k: int) -> float:
        k = min(k, len(tree.nodes.order))
        return tree.visits(queries, collector(len(queries), 1, k, k, 1.0)) / len(queries) * self._visit_cost() + 15 * k

    def _visit_cost(self) -> float:
        return 12 + PANEL * self.width * self.cell_cost

    def _every_leaf(self, size: int) -> float:
        """The cost of a query that skips nothing. Leaves are two thirds full, and there is a node to every four."""
        return size / PANEL * 1.5 * 1.25 * self._visit_cost()


def _trial_queries(job: Job) -> Floats:
    return job.block(np.arange(0, job.count, -(-job.count // _TRIAL_QUERIES)))
