"""Find near-copies: rows that were jittered, rounded or relisted, or that describe one unnamed subject.

Among independent rows, the distances to a row's nearest neighbors grow steadily. A row with near-copies has a few very
near neighbors and then a jump. Rows before such a jump are linked, provided that across the table they predict each
other's targets much better than the rows after it do. Otherwise they flatter nothing, and are left alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.data.dataset import Dataset
from nearkin.data.splits import connected_components
from nearkin.data.targets import Classes
from nearkin.encode.hashing import row_hashes
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Index, Metric
from nearkin.tables.pool import map_columns

# Neighbors examined for each row. A jump is looked for in the first half, so a row can have up to 30 near-copies.
_NEIGHBORS = 60
# With fewer distinct rows, there are too few neighbors to tell a jump from an ordinary step.
_FEWEST_ROWS = 60
# The rows that are examined first. The rest of the table is searched only if these show near-copies.
_SAMPLE_ROWS = 600
# Only the columns with the most distinct values are compared, which bounds the time on a wide table.
_MOST_COLUMNS = 24
# A jump is a step in log distance of this many usual steps. About one independent row in ten has one.
_JUMP = 2.5
# Linked rows' targets must differ by at most this share of how much those after the jump do.
_MOST_DISAGREEMENT = 0.4
# And over the whole table, links must save this share of a blind guess's error. On 35 real tables without known copies
# they saved up to 0.10, and on tables with a fifth of their rows copied, 0.14 or more.
_LEAST_SAVING = 0.11
# A linked set with over this share of the table is a cluster, from which new rows will come too.
_LARGEST_SET = 0.1
# The mean gap between two random quantiles, which is how far apart two different categories count.
_MISMATCH = 1 / 3
_BATCH_ROWS = 10_000


def near_copies(data: Dataset) -> Ints | None:
    """For shuffled data, a number that each row shares with its near-copies; or None if no row has any."""
    _, firsts, which = np.unique(row_hashes(data.features.values), return_index=True, return_inverse=True)
    distinct, original = np.sort(firsts[data.is_real[firsts]]), firsts[which]
    if len(distinct) < _FEWEST_ROWS:
        return None
    table = _RankedTable(data.take(distinct))
    sample = table.neighborhoods(np.arange(min(len(distinct), _SAMPLE_ROWS)))
    steps = {name: sample.usual_step(name) for name in sample.log_distances}
    if not (steps := {name: step for name, step in steps.items() if step and sample.links_flatter(name, step)}):
        return None
    batches = (table.neighborhoods(np.arange(span.start, span.stop)) for span in spans(len(distinct), _BATCH_ROWS))
    links = distinct[np.hstack([batch.links(*pair) for batch in batches for pair in steps.items()])]
    sets, own = connected_components(len(data), *links)[original], np.arange(len(data))
    is_linked = np.bincount(sets[distinct], minlength=len(data))[sets] > 1
    is_cluster = np.bincount(sets, np.bincount(sets)[sets] > _largest_sets(data))[sets] > 0
    return np.where(is_linked & ~is_cluster, sets, own)


def _largest_sets(data: Dataset) -> Floats:
    """For each row, the most rows that can be copies of one another. Most of a class being alike is no copying."""
    most, target = np.full(len(data), _LARGEST_SET * len(data)), data.target
    return np.minimum(most, np.bincount(target.values)[target.values] / 2) if isinstance(target, Classes) else most


@dataclass(frozen=True, eq=False)
class _RankedColumn:
    quantiles: Floats
    shares: Floats
    """For each row, the share of the rows that have its value."""
    is_ordered: bool

    @classmethod
    def of(cls, values: Floats | Ints, is_ordered: bool) -> Self:
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        return cls((np.cumsum(counts) - counts / 2)[which] / len(values), counts[which] / len(values), is_ordered)

    def gaps(self, rows: Ints, others: Ints) -> Floats:
        gaps = np.abs(self.quantiles[others] - self.quantiles[rows])
        return gaps if self.is_ordered else np.sign(gaps) * _MISMATCH

    def chances(self, rows: Ints, others: Ints, gaps: Floats) -> Floats:
        """The chance that a random row is as near in this column as each of the `others` is."""
        if not self.is_ordered:
            return np.where(gaps > 0, 1, self.shares[rows])
        return np.minimum(1, 2 * gaps + (self.shares[rows] + self.shares[others]) / 2).astype(np.float64)


class _RankedTable:
    """Distinct rows with each cell as a quantile, so that no column's scale or skew matters."""

    def __init__(self, data: Dataset) -> None:
        features, columns = data.features, []
        for at, kind in enumerate(features.kinds):
            cells = features.wide[at].T[:_MOST_COLUMNS] if kind == "embedding" else [features.column(at)]
            columns += [(values, kind not in ("category", "text")) for values in cells]
        columns.sort(key=lambda column: -len(np.unique(column[0][:_SAMPLE_ROWS])))
        self.columns = map_columns(lambda column: _RankedColumn.of(*column), columns[:_MOST_COLUMNS], len(data))
        self.target = _RankedColumn.of(data.target.values, not isinstance(data.target, Classes))
        self.largest_sets = _largest_sets(data)
        self.index = Index(np.column_stack([column.quantiles for column in self.columns]), Metric.named("manhattan"))

    def neighborhoods(self, asked: Ints) -> "_Neighborhoods":
        count, rows = len(self.index), asked[:, None]
        _, near = self.index.neighbors(None, min(_NEIGHBORS, count // 3), self_rows=asked)
        manhattan, log_chances = np.zeros((2, *near.shape))
        for column in self.columns:
            manhattan += (gaps := column.gaps(rows, near))
            log_chances += np.log(column.chances(rows, near, gaps))
        errors = self.target.gaps(rows, near)
        # An equal price is evidence of a copy too. An equal class is not.
        equal_target = np.where((errors == 0) & self.target.is_ordered, np.log(self.target.shares[rows]), 0)
        return _Neighborhoods(
            asked,
            near,
            # The first finds small changes to every cell, and the second large changes to a few.
            {"manhattan": np.log(manhattan + 1 / count), "chance": log_chances + equal_target},
            count * np.exp(log_chances),
            errors,
            float(self.target.gaps(asked, np.roll(asked, 1)).mean()),
            self.largest_sets[asked],
        )


@dataclass(frozen=True, eq=False)
class _Neighborhoods:
    """Some rows and their neighbors. The matrices are shaped (row, neighbor)."""

    rows: Ints
    neighbors: Ints
    log_distances: dict[str, Floats]
    expected: Floats
    """How many rows would be as near as that neighbor if the columns were independent."""
    errors: Floats
    """How much that neighbor's target differs from the row's."""
    blind_error: float
    largest_sets: Floats

    def usual_step(self, distance: str) -> float:
        """Among independent rows, j times the j-th step in log distance has the same mean for every j."""
        steps = self._steps(distance)
        scaled = steps * np.arange(1, steps.shape[1] + 1)
        return float(np.minimum(scaled, np.quantile(scaled, 0.9)).mean() / 0.9)  # the largest tenth may be jumps

    def links(self, distance: str, usual_step: float) -> Ints:
        """Shaped (2, link): each row, and each neighbor before its jump."""
        order, counts = self._before_jump(distance, usual_step)
        at, rank = np.nonzero(np.arange(order.shape[1]) < counts[:, None])
        return np.array([self.rows[at], self.neighbors[at, order[at, rank]]])

    def links_flatter(self, distance: str, usual_step: float) -> bool:
        order, counts = self._before_jump(distance, usual_step)
        at = np.flatnonzero(counts)
        errors, counts = np.take_along_axis(self.errors, order, 1)[at], counts[at]
        past = np.arange(order.shape[1]) - counts[:, None]
        linked, following = errors.mean(axis=1, where=past < 0), errors.mean(axis=1, where=(past >= 0) & (past < 3))
        # On a well-filled grid, new rows will have such neighbors too.
        unexpected = np.exp(-self.expected[at, order[at, counts - 1]])
        savings = np.bincount(at, (following - linked) * unexpected, len(self.rows))
        standard_error = savings.std() / np.sqrt(len(savings))
        agree = linked.sum() <= _MOST_DISAGREEMENT * following.sum()
        return bool(agree and savings.mean() > max(_LEAST_SAVING * self.blind_error, 3 * standard_error))

    def _steps(self, distance: str) -> Floats:
        return np.diff(np.sort(self.log_distances[distance]))[:, : self.neighbors.shape[1] // 2]

    def _before_jump(self, distance: str, usual_step: float) -> tuple[Ints, Ints]:
        """The neighbors in order of this distance, and how many of them come before the largest jump, if any."""
        steps = self._steps(distance)
        # Later steps are smaller by nature. The root, not j itself, allows for their being noisier too.
        sizes = steps * np.sqrt(np.arange(1, steps.shape[1] + 1)) / usual_step
        counts = sizes.argmax(axis=1) + 1
        order = np.argsort(self.log_distances[distance], kind="stable")
        return order, counts * ((sizes.max(axis=1) > _JUMP) & (counts < self.largest_sets))
