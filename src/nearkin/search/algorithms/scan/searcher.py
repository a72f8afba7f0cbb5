"""Build the scan, and run it."""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.candidates import MEASURED, no_candidates
from nearkin.search.algorithms.scan.clusters import Distances, locate
from nearkin.search.algorithms.scan.encoder import Encoded, Encoder
from nearkin.search.algorithms.scan.quantize import padded
from nearkin.search.algorithms.scan.screen import EXACT, RUN, Reach, empty_tiles, route_of, scan
from nearkin.search.algorithms.scan.stored import store_rows
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS
from nearkin.search.job import Searcher, SearchJob
from nearkin.search.kernels.collector import TopK, collect_in_parts
from nearkin.search.metrics import SearchBound

# A block's codes, and the part of each query's lists in use, should stay in the second-level cache.
_BLOCK_BYTES, _STATE_BYTES = 600_000, 512
# So should a run's panels.
_RUN_BYTES, _SHORTEST_RUN = 1 << 18, 4
# Cells of the queries that are assigned to their clusters at a time.
_ASSIGNED_CELLS = 1 << 19
_NO_CLUSTERS = Distances(np.empty(0, np.uint32), np.empty(0, np.float32), np.empty((0, 0), np.float32))


class Scan(Searcher):
    def __init__(self, encoder: Encoder, rows: Rows, row_ids: Ints, clustered: bool) -> None:
        self.encoder, self.rows = encoder, rows
        self.stored, self.centers, self.separations = store_rows(encoder, rows, row_ids, clustered)
        panel_bytes = self.stored.panels.words[0].nbytes
        self.block = _BLOCK_BYTES // (panel_bytes // TILE_ROWS + _STATE_BYTES) + TILE_QUERIES
        self.run = min(RUN, max(_SHORTEST_RUN, _RUN_BYTES // panel_bytes))

    def arrange(self, job: SearchJob) -> Ints | None:
        """Queries by their nearest centers, so that a block's queries visit the same clusters and fill whole tiles."""
        if self.centers is None or job.count <= self.block // 4:
            return None
        centers = self.centers
        homes = np.empty(job.count, np.min_scalar_type(len(centers.steps)))
        if job.self_rows is not None:
            return np.argsort(self.clusters_of_rows()[job.self_rows].astype(homes.dtype), kind="stable")

        def assign(span: slice) -> None:
            codes = self.encoder(job.batch(np.arange(span.start, span.stop)).queries).short
            picks = np.arange(span.stop - span.start)
            homes[span] = locate(self.encoder.packing, self.encoder.norm, centers, codes, picks).homes

        run_all(assign, even_spans(job.count, 8 + _ASSIGNED_CELLS // (self.rows.shape[1] + 32)))
        return np.argsort(homes, kind="stable")

    def find(
        self, queries: Floats, bound: SearchBound, width: int, threads: int, reach: Reach = EXACT
    ) -> tuple[Floats, Ints]:
        asked = self.encoder(queries)
        found = self._locate(asked, len(queries))

        def fill(nearest: TopK, share: slice) -> None:
            self._scan(queries, asked, found, nearest, reach, share.start, threads)

        return collect_in_parts(fill, threads, len(queries), bound, width, threads)

    def trial(self, queries: Floats, nearest: TopK, budget: int, reach: Reach = EXACT) -> Floats:
        """The mean work of a query. It stops once they average over `budget` rows measured, and reports every row."""
        asked = self.encoder(queries)
        found = self._locate(asked, len(queries))
        work = self._scan(queries, asked, found, nearest, reach, 0, 1, budget * len(queries)) / len(queries)
        if work[MEASURED] > budget:
            work[MEASURED] = len(self.stored.row_ids)
        return work

    def clusters_of_rows(self) -> Ints:
        """By row number. A row that is not stored, such as a copy of one that is, gets 0."""
        stored = self.stored
        by_position = np.arange(len(stored.starts) - 1).repeat(np.diff(stored.starts) * TILE_ROWS)
        filled = stored.terms[:, -1].ravel() < np.inf
        clusters = np.zeros(self.rows.shape[0], np.uint32)
        clusters[stored.row_ids[filled]] = by_position[filled]
        return clusters

    def bounds_for(self, queries: Floats) -> Distances:
        return self._locate(self.encoder(queries), len(queries))

    def _locate(self, asked: Encoded, count: int) -> Distances:
        if self.centers is None:
            return _NO_CLUSTERS
        return locate(
            self.encoder.packing, self.encoder.norm, self.centers, asked.short, np.arange(count), self.separations
        )

    def _scan(
        self,
        queries: Floats,
        asked: Encoded,
        found: Distances,
        nearest: TopK,
        reach: Reach,
        part: int,
        parts: int,
        budget: int = 1 << 62,
    ) -> Ints:
        packing, norm, scale = self.encoder.packing, self.encoder.norm, self.encoder.scaling.scale
        candidates = no_candidates(asked, padded(len(queries), TILE_QUERIES), nearest.k)
        route = route_of(found, len(queries), reach, self.run, part, parts)
        scan(packing, norm, self.rows, queries, scale, self.stored, route, empty_tiles(), candidates, nearest, budget)
        return candidates.work
