"""Build the scan, and run it."""

from dataclasses import replace

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import even_spans, run_all, spans
from nearkin.search.algorithms.scan.held import HIGHEST, LOWEST, hold
from nearkin.search.algorithms.scan.quantize import padded
from nearkin.search.algorithms.scan.screen import LEG, SQUAD, Route, empty_leg, scan
from nearkin.search.algorithms.scan.sketcher import BOX_AXES, Sketched, Sketcher
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS
from nearkin.search.algorithms.scan.waiting import MEASURED, none_waiting
from nearkin.search.job import Finder, Job
from nearkin.search.kernels.collector import Nearest, collect_in_parts
from nearkin.search.kernels.halving import order_by_halving
from nearkin.search.metrics import Reach

# Near queries that visit the strips together, nearest first. More would share each reading, in a worse order.
_GROUP = 4 * SQUAD
# A block's sketches, and the part of each query's lists in use, should stay in the second-level cache.
_BLOCK_BYTES, _STATE_BYTES = 600_000, 512
# Queries that are put in order together, which bounds the memory of their places.
_MOST_ARRANGED = 1 << 18
# A leg's strips should stay in the second-level cache.
_LEG_BYTES, _SHORTEST_LEG = 1 << 18, 4


class Scan(Finder):
    def __init__(self, sketcher: Sketcher, rows: Rows, row_ids: Ints) -> None:
        self.sketcher, self.rows, self.held = sketcher, rows, hold(sketcher, rows, row_ids)
        strips, boxes = self.held.strips.words, self.held.boxes
        self.centers = np.ascontiguousarray((boxes[:, LOWEST] + boxes[:, HIGHEST]).T / 2)
        self.center_squares = np.einsum("as,as->s", self.centers, self.centers)
        # In sorted data each strip can be nearer than the last, and none would be out.
        self.shuffled = np.random.default_rng(0).permutation(len(strips))[None]
        self.block = _BLOCK_BYTES // (strips[0].nbytes // TILE_ROWS + _STATE_BYTES) + TILE_QUERIES
        self.leg = min(LEG, max(_SHORTEST_LEG, _LEG_BYTES // strips[0].nbytes))

    def arrange(self, job: Job) -> Ints | None:
        """Near queries together, since a tile is skipped only if all its queries can skip it."""
        if self.sketcher.placing is None or job.count <= SQUAD:
            return None
        placer = replace(self.sketcher, shortening=None)
        order = np.empty(job.count, np.intp)
        for part in spans(job.count, _MOST_ARRANGED):
            places = np.empty((part.stop - part.start, BOX_AXES), np.float32)

            def place(span: slice, start: int = part.start, places: Rows = places) -> None:
                queries = job.batch(np.arange(start + span.start, start + span.stop)).queries
                places[span] = _sketch(placer, queries).places[: len(queries)]

            run_all(place, even_spans(len(places), 8 + (1 << 18) // (self.rows.shape[1] + 32)))
            order_by_halving(places, within := np.arange(len(places), dtype=np.uint32), TILE_QUERIES, TILE_QUERIES)
            order[part] = within + np.intp(part.start)
        return order

    def find(self, queries: Floats, reach: Reach, width: int, threads: int) -> tuple[Floats, Ints]:
        asked = _sketch(self.sketcher, queries)
        visits = self._visits(asked.places)

        def fill(nearest: Nearest, share: slice) -> None:
            self._scan(queries, asked, np.ascontiguousarray(visits[:, share.start :: threads]), nearest)

        return collect_in_parts(fill, threads, len(queries), reach, width, threads)

    def trial(self, queries: Floats, nearest: Nearest, budget: int) -> Floats:
        """The mean work of a query. If the rows measured would average over `budget`, that is every row."""
        asked = _sketch(self.sketcher, queries)
        work = self._scan(queries, asked, self._visits(asked.places), nearest, budget * len(queries)) / len(queries)
        work[MEASURED] = len(self.held.order) if work[MEASURED] > budget else work[MEASURED]
        return work

    def _visits(self, places: Rows) -> Ints:
        """For each group of queries, the strips by the distance from its mean to their centers."""
        if not len(places):
            return self.shuffled
        starts = np.arange(0, len(places), _GROUP)
        means = np.add.reduceat(places, starts) / np.minimum(_GROUP, len(places) - starts)[:, None].astype(np.float32)
        with np.errstate(all="ignore"):
            return (self.center_squares - np.einsum("ga,as->gs", 2 * means, self.centers)).argsort(axis=1)

    def _scan(self, queries: Floats, asked: Sketched, visits: Ints, nearest: Nearest, budget: int = 1 << 62) -> Ints:
        sketcher, count = self.sketcher, padded(len(queries), SQUAD)
        leg, waiting = empty_leg(asked.places, count), none_waiting(asked, count, nearest.k)
        route, zoom = Route(visits, _GROUP if len(asked.places) else count, self.leg), sketcher.frame.zoom
        scan(sketcher.packing, sketcher.norm, self.rows, queries, zoom, self.held, route, leg, waiting, nearest, budget)
        return waiting.work


def _sketch(sketcher: Sketcher, queries: Floats) -> Sketched:
    return sketcher(queries, np.arange(len(queries), dtype=np.uint32))
