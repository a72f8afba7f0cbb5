"""The nearest rows of a table that has no label, compared on the cells that both rows have.

In the cells that either lacks, two rows are taken to differ as much as they do elsewhere, as `search.partial` has it.
So having many blanks, or none, makes no row near to all. Only a copy, blanks and all, is at distance 0.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from nearkin.encode import Features, Space
from nearkin.encode.features import matching_rows
from nearkin.encode.hashing import row_hashes
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search import Index, Metric
from nearkin.search.partial import PartialIndex

# A pair's blanks are judged as if it shared this much more of the subject's cells, at the typical gap.
_PRIOR = 0.2


class NearestRows:
    """Under cosine and Chebyshev distance, which are no sums of gaps, a blank takes its column's median."""

    def __init__(self, space: Space, features: Features, metric: Metric, recall: float | None) -> None:
        self._space, self._features, self._power = space, features, metric.norm.power
        self._skips_blanks = not metric.cosine and self._power in (1, 2)
        self._points = self._place(features)
        self._is_full = ~np.isnan(self._points).any(axis=1)
        self._full_rows, self._other_rows = np.flatnonzero(self._is_full), np.flatnonzero(~self._is_full)
        self._index = Index(self._points[self._is_full], metric, recall=recall) if self._is_full.any() else None

    def neighbors(self, subjects: Features | Ints, k: int) -> tuple[Floats, Ints]:
        """Distances and positions, for new rows or for positions in the table, each of which is left out."""
        own = None if isinstance(subjects, Features) else subjects
        points = self._place(subjects) if isinstance(subjects, Features) else self._points[subjects]
        is_full = np.asarray(~np.isnan(points).any(axis=1))
        if self._index and is_full.all() and self._is_full.all():
            return self._index.neighbors(points if own is None else None, k, self_rows=own)
        distances, rows = np.empty((len(points), k)), np.empty((len(points), k), np.intp)
        features = subjects if isinstance(subjects, Features) else self._features.take(subjects)
        wanted = k + (own is not None)
        for picked, lists in (
            (is_full, self._for_full(points[is_full], wanted)),
            (~is_full, self._for_partial(points[~is_full], features.take(~is_full), wanted)),
        ):
            if picked.any():
                distances[picked], rows[picked] = _first(lists, k, None if own is None else own[picked])
        return distances, rows

    def _place(self, features: Features) -> Floats:
        points = self._space.transform(features)
        if self._skips_blanks and (is_blank := features.blank).any():
            points[is_blank[:, self._space.sources]] = np.nan
        return points

    def _for_full(self, points: Floats, k: int) -> list[tuple[Floats, Ints]]:
        """The nearest of the rows with no blank, which the ordinary index finds sooner, and of the others."""
        lists: list[tuple[Floats, Ints]] = []
        if self._index and len(points):
            distances, rows = self._index.neighbors(points, min(k, len(self._full_rows)))
            lists.append((distances, self._full_rows[rows]))
        if len(self._other_rows) and len(points):
            weights = np.ones(points.shape, np.float32)
            totals, rows = self._among_others.neighbors(points, weights, min(k, len(self._other_rows)))
            lists.append((totals ** (1 / self._power), self._other_rows[rows]))
        return lists

    def _for_partial(self, points: Floats, features: Features, k: int) -> list[tuple[Floats, Ints]]:
        """The subjects' copies, and the nearest rows."""
        if not len(points):
            return []
        totals, rows = self._among_all.neighbors(points, np.ones(points.shape, np.float32), k)
        typical = self._among_all.typical_gaps.astype(np.float64)
        lacking = (np.isnan(points) * typical).sum(axis=1, keepdims=True)
        having = (typical.sum() - lacking).clip(np.finfo(np.float32).tiny)
        totals += lacking * (totals / having + _PRIOR) / (1 + _PRIOR)
        return [self._copies(features, k), (totals ** (1 / self._power), rows)]

    def _copies(self, features: Features, k: int) -> tuple[Floats, Ints]:
        """At distance 0, and at infinity past the last."""
        hashes, order = self._by_hash
        own = row_hashes(features.values)
        places = hashes.searchsorted(own)[:, None] + np.arange(k)
        is_copy: Flags = places < hashes.searchsorted(own, "right")[:, None]
        return np.where(is_copy, 0, np.inf), order.take(places, mode="clip")

    @cached_property
    def _by_hash(self) -> tuple[Ints, Ints]:
        hashes = row_hashes(self._features.values)
        order = np.argsort(hashes, kind="stable")
        return hashes[order], order

    @cached_property
    def _among_all(self) -> PartialIndex:
        return PartialIndex(self._points, squared=self._power == 2, prior=_PRIOR)

    @cached_property
    def _among_others(self) -> PartialIndex:
        return self._among_all.among(self._other_rows)


def _first(lists: list[tuple[Floats, Ints]], k: int, without: Ints | None) -> tuple[Floats, Ints]:
    """The first k of several lists, by distance and then by row. A row that is in two counts at its nearer."""
    distances, rows = (np.hstack(parts) for parts in zip(*lists, strict=True))
    by_row = np.lexsort([distances, rows])
    distances, rows = np.take_along_axis(distances, by_row, 1), np.take_along_axis(rows, by_row, 1)
    distances[:, 1:][rows[:, 1:] == rows[:, :-1]] = np.inf
    if without is not None:
        distances[rows == without[:, None]] = np.inf
    first = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, first, 1), np.take_along_axis(rows, first, 1)


def matching_neighbors(
    search: Callable[[Features], NearestRows], known: Features, subjects: Features | Ints, k: int
) -> tuple[Floats, Ints]:
    """As `NearestRows.neighbors`, among the rows that match in `known.same`. Past those, the distance is infinite."""
    theirs, is_new = known.partitions(), isinstance(subjects, Features)
    ours = (subjects if isinstance(subjects, Features) else known.take(subjects)).partitions()
    assert theirs is not None
    assert ours is not None
    distances, found = np.full((len(ours), k), np.inf), np.zeros((len(ours), k), np.intp)
    for rows, asked in matching_rows(theirs, ours):
        if count := min(k, len(rows) - (not is_new)):
            own = subjects.take(asked) if isinstance(subjects, Features) else np.searchsorted(rows, subjects[asked])
            distances[asked, :count], near = search(known.take(rows)).neighbors(own, count)
            found[asked, :count] = rows[near]
    return distances, found
