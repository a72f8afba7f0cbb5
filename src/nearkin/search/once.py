"""Search for each distinct query of a block once. Where training rows repeat, so do queries."""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.search.job import Finder, Job
from nearkin.search.kernels.copies import first_copies
from nearkin.search.metrics import Reach


class OncePerQuery(Finder):
    def __init__(self, finder: Finder) -> None:
        self.finder, self.block = finder, finder.block

    def arrange(self, job: Job) -> Ints | None:
        return self.finder.arrange(job)

    def find(self, queries: Floats, reach: Reach, width: int, threads: int) -> tuple[Floats, Ints]:
        first = first_copies(queries, np.arange(len(queries), dtype=np.uint32))
        distinct = first == np.arange(len(queries))
        totals, rows = self.finder.find(queries.compress(distinct, axis=0), reach, width, threads)
        places = (np.cumsum(distinct) - 1).take(first)
        return totals.take(places, axis=1), rows.take(places, axis=1)
