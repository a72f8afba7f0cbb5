"""The nearest rows of a table that has no label, where a row's gaps count against it.

A missing number is placed in the middle of its column, so a nearly empty row would be near every
other. Its expected distance is greater by the spread of each column that it lacks. That sum is one more coordinate,
which is 0 for the row that is asked about.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nearkin.encode import Features, Number, Space
from nearkin.encode.features import matching_rows
from nearkin.encode.hashing import row_hashes
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Index, Metric


class NearestRows:
    def __init__(self, space: Space, features: Features, metric: Metric, recall: float | None) -> None:
        power, gaps, encoders = metric.norm.power, np.zeros(len(features)), list(space.encoders)
        for column, encoder in enumerate(space.encoders) if not metric.cosine and 0 < power < np.inf else ():
            missing = np.isnan(values := features.column(column))
            if isinstance(encoder, Number) and 0 < missing.sum() < len(values):
                present = (np.sort(values[~missing]) - encoder.center) / encoder.spread
                middle = np.median(present) if power == 1 else present.mean()
                encoders[column] = replace(encoder, table=np.array([[middle]]))
                gaps[missing] += np.mean(np.abs(present - middle) ** power)
        self.space, self.features = replace(space, encoders=tuple(encoders)), features
        points = self.space.transform(features)
        self._gaps = gaps ** (1 / power) if gaps.any() else None
        self.index = Index(
            points if self._gaps is None else np.column_stack([points, self._gaps]), metric, recall=recall
        )

    def neighbors(self, subjects: Features | Ints, k: int) -> tuple[Floats, Ints]:
        """Distances and positions, for new rows or for positions in the table, each of which is left out."""
        own = None if isinstance(subjects, Features) else subjects
        if self._gaps is None:
            return self.index.neighbors(self.space.transform(subjects) if own is None else None, k, self_rows=own)  # type: ignore[arg-type]
        features = subjects if isinstance(subjects, Features) else self.features.take(subjects)
        points, wanted = (
            np.column_stack([self.space.transform(features), np.zeros(len(features))]),
            k + (own is not None),
        )
        distances, rows = self.index.neighbors(points, wanted)
        # A copy is at distance 0, gaps and all, or duplicates would go unfound.
        hashes, firsts = np.unique(row_hashes(self.features.values), return_index=True)
        theirs = row_hashes(features.values)
        at = np.searchsorted(hashes, theirs).clip(max=len(hashes) - 1)
        points[:, -1] = np.where(hashes[at] == theirs, self._gaps[firsts[at]], 0)
        if len(gappy := np.flatnonzero(points[:, -1])):
            near, copies = self.index.neighbors(points[gappy], wanted)
            is_listed = (rows[gappy, :, None] == np.where(near == 0, copies, -1)[:, None]).any(axis=2)
            merged = np.hstack([np.where(near == 0, 0, np.inf), np.where(is_listed, np.inf, distances[gappy])])
            order = np.argsort(merged, axis=1, kind="stable")[:, :wanted]
            distances[gappy] = np.take_along_axis(merged, order, 1)
            rows[gappy] = np.take_along_axis(np.hstack([copies, rows[gappy]]), order, 1)
        if own is None:
            return distances, rows
        others = np.argsort(rows == own[:, None], axis=1, kind="stable")[:, :k]
        return np.take_along_axis(distances, others, 1), np.take_along_axis(rows, others, 1)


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
