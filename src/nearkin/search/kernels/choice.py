"""Choose an index from the data, by counting the work of a few queries. No choice changes an answer.

It starts with the sweep, which is free to build. Once the searches so far would have paid for a tree or a scan, it
tries one. So a large table with ten queries builds nothing, and one asked a row at a time gets its index in the end.
"""

import math

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.search.job import Algorithm, Job, Plan
from nearkin.search.kernels.collector import PANEL, collector
from nearkin.search.kernels.copies import OncePerQuery, find_copies
from nearkin.search.kernels.costs import Costs
from nearkin.search.kernels.planting import plant
from nearkin.search.kernels.scan import Scan
from nearkin.search.kernels.sweep import Sweep
from nearkin.search.kernels.tile import PACKINGS
from nearkin.search.kernels.tree import Tree
from nearkin.search.metrics import L2, Norm

# Queries in a trial, and how many times smaller a trial tree is than the real one.
_TRIAL_QUERIES, _TRIAL_SHRINK = 16, 16
# With this few columns a tree always prunes well, so nothing else is tried.
_FEW_COLUMNS = 4
# Visits a query, in a tree that prunes well.
_FEW_VISITS = 8


class Chooser:
    def __init__(self, rows: Rows, norm: Norm, kinds: Ints | None, algorithm: str) -> None:
        self.rows, self.norm, self.forced = rows, norm, algorithm != "auto"
        self.copies = find_copies(rows, kinds)
        if self.copies is None:
            self.row_ids = np.arange(len(rows), dtype=np.uint32)
        else:
            self.row_ids = np.flatnonzero(self.copies.sizes != 0).astype(np.uint32)
        self.costs = Costs(len(self.row_ids), rows.shape[1], rows.itemsize, norm)
        self.current = self._plan(Sweep(norm, rows, self.row_ids), 0)
        narrow = rows.shape[1] <= _FEW_COLUMNS
        self._tree_open = algorithm != "brute"
        self._scan_open = isinstance(norm, L2) and (algorithm == "brute" or not (self.forced or narrow))
        self._visits: float | None = _FEW_VISITS if narrow else None
        self._spent = 0.0

    def plan(self, job: Job) -> Plan:
        if isinstance(self.current.finder, Sweep):
            self.current = self.current._replace(cost=self.costs.sweeping(job.k))
        if self._tree_open or self._scan_open:
            self._spent += job.count * self.current.cost + self._reading()
            self._upgrade(job)
        finder = OncePerQuery(self.current.finder) if self.copies and job.count > PANEL else self.current.finder
        return self._plan(finder, self.current.cost + self._reading() / job.count)

    def _reading(self) -> float:
        """What a call costs however few its queries. The scan reads a quarter of the bytes, or less."""
        finder = self.current.finder
        return self.costs.reading() * (0 if isinstance(finder, Tree) else 1 if isinstance(finder, Sweep) else 0.2)

    def _upgrade(self, job: Job) -> None:
        # Without a tree: the best that a query can cost, and that all the searches so far could have.
        cost, total = self.current.cost, self._spent
        if self._scan_open:
            scanning = self.costs.scanning(PACKINGS[0], job.k)
            cost, total = min(cost, scanning), min(total, self.costs.sketching() + job.count * scanning)
        if self._tree_open and (self.forced or self._tree_would_pay(job, cost, total)):
            self._tree_open = False
            tree = Tree(self.norm, plant(self.rows, self.row_ids, job.threads))
            walking = self.costs.walking(_visits(tree, job, job.k), job.k)
            if self.forced or walking < cost:
                self.current, self._scan_open = self._plan(tree, walking), False
        if self._scan_open and (self.forced or total < self._spent):
            self._scan_open = False
            self._try_scan(job)

    def _tree_would_pay(self, job: Job, cost: float, total: float) -> bool:
        planting = self.costs.planting()
        if self._visits is None:
            if total * (1 - self.costs.walking(_FEW_VISITS, job.k) / cost) < planting:
                return False
            self._visits = self._guess_visits(job)
        # Where the scan is at hand, a tree must promise more: one that then loses its trial was built for nothing.
        return total * (1 - self.costs.walking(self._visits, job.k) / cost) > planting * (1 + self._scan_open)

    def _guess_visits(self, job: Job) -> float:
        if len(self.row_ids) < _TRIAL_SHRINK * 4 * PANEL:
            return _FEW_VISITS  # the real tree is trial enough
        small = Tree(self.norm, plant(self.rows, self.row_ids[::_TRIAL_SHRINK].copy(), job.threads))
        visits = _visits(small, job, 1 + job.k // _TRIAL_SHRINK)
        # The more ways the data spreads, the more a query visits, and the faster that grows with the tree. On real
        # and generated data the growth was about 0.7 sqrt(visits). This errs low, for the real tree to check.
        return visits * min(_TRIAL_SHRINK, 0.6 * math.sqrt(visits))

    def _try_scan(self, job: Job) -> None:
        """Take the coarsest packing whose screen bites, and keep the sweep if none does."""
        queries, k = _trial_queries(job), min(job.k, len(self.row_ids))
        costs = [*(self.costs.scanning(packing, k) for packing in PACKINGS), self.current.cost]
        for packing, cost, next_cost in zip(PACKINGS, costs, costs[1:], strict=False):
            spare = max(0, next_cost - cost) + self.costs.sketching() / max(job.count, 1000)
            budget = int(len(queries) * (spare / self.costs.measuring() + 2 * k + 8))
            scan = Scan(packing, self.rows, self.row_ids, job.threads)
            measured = scan.fill(queries, collector(len(queries), len(queries), k, k, job.slack), budget=budget)
            if measured <= budget:
                self.current = self._plan(scan, cost + (measured / len(queries) - k) * self.costs.measuring())
                return
            del scan  # before the next is built

    def _plan(self, finder: Algorithm, cost: float) -> Plan:
        return Plan(finder, self.row_ids, self.copies, cost)


def _trial_queries(job: Job) -> Floats:
    return job.block(np.arange(0, job.count, math.ceil(job.count / _TRIAL_QUERIES)))


def _visits(tree: Tree, job: Job, k: int) -> float:
    queries, k = _trial_queries(job), min(k, len(tree.nodes.order))
    return tree.visits(queries, collector(len(queries), 1, k, k, 1.0)) / len(queries)
