"""Build the scan, and run it."""

from dataclasses import replace

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import even_spans, run_all, spans
from nearkin.search.algorithms.scan.candidates import MEASURED, no_candidates
from nearkin.search.algorithms.scan.encoder import BOX_AXES, Encoded, Encoder
from nearkin.search.algorithms.scan.quantize import padded
from nearkin.search.algorithms.scan.screen import LEG, SQUAD, Route, empty_leg, scan
from nearkin.search.algorithms.scan.stored import HIGHEST, LOWEST, store_rows
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS
from nearkin.search.job import Searcher, SearchJob
from nearkin.search.kernels.collector import TopK, collect_in_parts
from nearkin.search.kernels.halving import order_by_halving
from nearkin.search.metrics import SearchBound

# Near queries that visit the panels together, nearest first. More would share each reading, in a worse order.
_GROUP = 4 * SQUAD
# A block's codes, and the part of each query's lists in use, should stay in the second-level cache.
_BLOCK_BYTES, _STATE_BYTES = 600_000, 512
# Queries that are put in order together, which bounds the memory of their places.
_MOST_ARRANGED = 1 << 18
# A leg's panels should stay in the second-level cache.
_LEG_BYTES, _SHORTEST_LEG = 1 << 18, 4


class Scan(Searcher):
    def __init__(self, encoder: Encoder, rows: Rows, row_ids: Ints) -> None:
        self.encoder, self.rows, self.stored = encoder, rows, store_rows(encoder, rows, row_ids)
        panels, boxes = self.stored.panels.words, self.stored.boxes
        self.centers = np.ascontiguousarray((boxes[:, LOWEST] + boxes[:, HIGHEST]).T / 2)
        self.center_squares = np.einsum("as,as->s", self.centers, self.centers)
        # In sorted data each panel can be nearer than the last, and none would be out.
        self.shuffled = np.random.default_rng(0).permutation(len(panels))[None]
        self.block = _BLOCK_BYTES // (panels[0].nbytes // TILE_ROWS + _STATE_BYTES) + TILE_QUERIES
        self.leg = min(LEG, max(_SHORTEST_LEG, _LEG_BYTES // panels[0].nbytes))

    def arrange(self, job: SearchJob) -> Ints | None:
        """Near queries together, since a tile is skipped only if all its queries can skip it."""
        if self.encoder.placing is None or job.count <= SQUAD:
            return None
        placer = replace(self.encoder, shortening=None)
        order = np.empty(job.count, np.intp)
        for part in spans(job.count, _MOST_ARRANGED):
            places = np.empty((part.stop - part.start, BOX_AXES), np.float32)

            def place(span: slice, start: int = part.start, places: Rows = places) -> None:
                queries = job.batch(np.arange(start + span.start, start + span.stop)).queries
                places[span] = _encode(placer, queries).places[: len(queries)]

            run_all(place, even_spans(len(places), 8 + (1 << 18) // (self.rows.shape[1] + 32)))
            order_by_halving(places, within := np.arange(len(places), dtype=np.uint32), TILE_QUERIES, TILE_QUERIES)
            order[part] = within + np.intp(part.start)
        return order

    def find(self, queries: Floats, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        asked = _encode(self.encoder, queries)
        visits = self._visits(asked.places)

        def fill(nearest: TopK, share: slice) -> None:
            self._scan(queries, asked, np.ascontiguousarray(visits[:, share.start :: threads]), nearest)

        return collect_in_parts(fill, threads, len(queries), bound, width, threads)

    def trial(self, queries: Floats, nearest: TopK, budget: int) -> Floats:
        """The mean work of a query. If the rows measured would average over `budget`, that is every row."""
        asked = _encode(self.encoder, queries)
        work = self._scan(queries, asked, self._visits(asked.places), nearest, budget * len(queries)) / len(queries)
        work[MEASURED] = len(self.stored.order) if work[MEASURED] > budget else work[MEASURED]
        return work

    def _visits(self, places: Rows) -> Ints:
        """For each group of queries, the panels by the distance from its mean to their centers."""
        if not len(places):
            return self.shuffled
        starts = np.arange(0, len(places), _GROUP)
        means = np.add.reduceat(places, starts) / np.minimum(_GROUP, len(places) - starts)[:, None].astype(np.float32)
        with np.errstate(all="ignore"):
            return (self.center_squares - np.einsum("ga,as->gs", 2 * means, self.centers)).argsort(axis=1)

    def _scan(self, queries: Floats, asked: Encoded, visits: Ints, nearest: TopK, budget: int = 1 << 62) -> Ints:
        encoder, count = self.encoder, padded(len(queries), SQUAD)
        leg, candidates = empty_leg(asked.places, count), no_candidates(asked, count, nearest.k)
        route, scale = Route(visits, _GROUP if len(asked.places) else count, self.leg), encoder.scaling.scale
        scan(
            encoder.packing,
            encoder.norm,
            self.rows,
            queries,
            scale,
            self.stored,
            route,
            leg,
            candidates,
            nearest,
            budget,
        )
        return candidates.work


def _encode(encoder: Encoder, queries: Floats) -> Encoded:
    return encoder(queries, np.arange(len(queries), dtype=np.uint32))
