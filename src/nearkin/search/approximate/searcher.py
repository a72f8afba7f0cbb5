"""The inverted index, and its search of a block of queries."""

import threading
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.search import costs
from nearkin.search.algorithms.scan.clusters import Centers
from nearkin.search.algorithms.scan.encoder import Encoder
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.tile import pair_cost
from nearkin.search.approximate.lists import Lists, cluster_count, lists_of, partition
from nearkin.search.approximate.probe import COMPARED, MEASURED, NEAREST, REACHED, Block, Plan, block_for, probe
from nearkin.search.job import Searcher, SearchJob
from nearkin.search.kernels.collector import TopK, collector, result
from nearkin.search.metrics import SearchBound

# The larger a block, the more queries share the reading of each cluster. Its totals to the centers set the limit.
_BLOCK_CELLS = 1 << 24
_lone = threading.local()


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    encoder: Encoder
    rows: Rows
    centers: Centers
    lists: Lists
    clusters: Ints
    """Those that hold each row, by row number, shaped (2, row). A row that is not held has 0."""

    @classmethod
    def of(cls, encoder: Encoder, rows: Rows, row_ids: Ints) -> Self:
        centers, clusters = partition(encoder, rows, row_ids)
        by_number = np.zeros((len(clusters), rows.shape[0]), np.uint16)
        by_number[:, row_ids] = clusters
        return cls(encoder, rows, centers, lists_of(encoder, centers, rows, row_ids, clusters), by_number)

    def searcher(self, plan: Plan) -> "Probing":
        return Probing(self, plan)

    def first_search(self, queries: Floats, neighbors: Ints, plan: Plan) -> tuple[Floats, Floats]:
        count = neighbors.shape[1]
        nearest, block = self.search(queries, SearchBound(count), count, plan)
        excesses = [
            _excesses(block.to_centers[query], block.visited[query], self.clusters[:, rows])
            for query, rows in enumerate(neighbors)
        ]
        return nearest.totals.T, np.array(excesses)

    def query_cost(self, planner: Planner, queries: Floats, k: int, plan: Plan) -> float:
        _, block = self.search(queries, SearchBound(k), k, plan)
        return probing_cost(planner, *block.work[[COMPARED, MEASURED]] / len(queries))

    def search(self, queries: Floats, bound: SearchBound, width: int, plan: Plan) -> tuple[TopK, Block]:
        encoder, nearest = self.encoder, collector(len(queries), len(queries), bound, width)
        block = self._block(len(queries), bound.k)
        probe(
            encoder.packing,
            encoder.norm,
            encoder.scaling,
            self.rows,
            queries,
            self.centers,
            self.lists,
            plan,
            block,
            nearest,
        )
        return nearest, block

    def _block(self, queries: int, k: int) -> Block:
        """Each thread keeps the last that it made for a lone query, since making one takes a tenth of that search."""
        make = partial(block_for, self.encoder.packing, queries, self.encoder.scaling, len(self.lists.sizes), k)
        if queries > 1:
            return make()
        key = len(self.encoder.scaling.center), self.rows.shape[1], len(self.lists.sizes), k, self.encoder.packing
        if getattr(_lone, "key", None) != key:
            _lone.key, _lone.block = key, make()
        block: Block = _lone.block
        return block


def _excesses(to_centers: Rows, visited: Rows, clusters: Ints) -> Floats:
    """The left side of the rule in `probe`, for each neighbor's nearer cluster. 0 if that is among the first."""
    totals = to_centers[clusters].min(axis=0)
    ranks = np.sort(to_centers).searchsorted(totals, "right")
    farther = np.sqrt(totals.clip(0)) - np.sqrt(visited[NEAREST].clip(0))
    return np.where(totals <= visited[REACHED], 0, farther * ranks**0.25)


def probing_cost(planner: Planner, compared: float, measured: float) -> float:
    """Of one query."""
    pair = pair_cost(planner.packing, planner.width)
    choosing = costs.PROBE_QUERY + cluster_count(planner.size) * (pair + costs.PROBE_CLUSTER)
    return choosing + compared * pair * costs.PROBE_TILES + measured * planner.measuring_cost


def building_cost(planner: Planner) -> float:
    assigning = cluster_count(planner.size) * pair_cost(planner.packing, planner.width)
    return planner.size * (assigning + planner.width * costs.LIST_CELL)


class Probing(Searcher):
    is_exact = False

    def __init__(self, index: InvertedIndex, plan: Plan) -> None:
        self.index, self.plan = index, plan
        self.block = _BLOCK_CELLS // len(index.lists.sizes)
        self.smallest_block = self.block

    def arrange(self, job: SearchJob) -> Ints | None:
        """Training rows by their clusters, so that a block's queries visit the same few."""
        if job.count <= self.block or not job.is_of_training_rows:
            return None
        return np.argsort(job.of_each_query(self.index.clusters[0]), kind="stable")

    def find(self, queries: Floats, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        return result(self.index.search(queries, bound, width, self.plan)[0])
