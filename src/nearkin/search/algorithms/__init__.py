"""The compiled algorithms. Importing this package loads Numba, so small jobs never do.

- `sweep` measures every row. It needs no preparation.
- `kdtree` skips rows by bounding boxes.
- `scan` screens rows on narrow integers, and measures the few that are left.
- `sparse` does the same for sparse rows, by the columns that they share with the queries.

Each has one function, `offers`, which states its costs and how to build it. To add an algorithm, name it below.
"""

from nearkin.search.algorithms import kdtree, scan, sweep
from nearkin.search.job import Job, Offer
from nearkin.search.points.base import Points
from nearkin.search.rows import is_sparse

_TREES, _BRUTE = [kdtree.offers], [sweep.offers, scan.offers]
BY_NAME = {"auto": _BRUTE + _TREES, "brute": _BRUTE, "kd_tree": _TREES, "ball_tree": _TREES}


def offers(algorithm: str, points: Points, job: Job) -> list[Offer]:
    if is_sparse(points.rows):
        from nearkin.search.algorithms import sparse  # loads SciPy

        return sparse.offers(points, job)
    return [offer for make in BY_NAME[algorithm] for offer in make(points, job)]
