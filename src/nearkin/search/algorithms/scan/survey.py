"""Guess from a sample how many rows each screen would leave, before anything is built."""

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.search.algorithms.scan.quantize import Frame
from nearkin.search.algorithms.scan.sketcher import BOX_AXES
from nearkin.search.metrics import Norm

# Sampled rows that stand in for queries, and the neighbor whose distance shows how fast rows thin out.
_PROBES, _FARTHER = 16, 8
# The sketches' errors widen a query's reach by about this factor.
_ERRORS = 1.08


def zoomed_sample(frame: Frame, rows: Rows, row_ids: Ints, count: int) -> Rows:
    """Some of the rows about their mean, with far cells pulled in so that no outlier takes an axis."""
    picks = row_ids[np.random.default_rng(0).choice(len(row_ids), min(count, len(row_ids)), replace=False)]
    with np.errstate(over="ignore"):
        sample = ((rows.take(picks, axis=0) - frame.center[: rows.shape[1]]) * frame.zoom).astype(np.float32)
    limit = 4 * np.median(np.abs(sample[:_PROBES]).max(axis=1).clip(max=2.0**10)) or 1
    sample.clip(-limit, limit, out=sample)
    return np.subtract(sample, sample.mean(axis=0), out=sample)


def effective_rank(sample: Rows) -> float:
    """About how many directions centered rows spread in: two of them have a squared cosine of one over that."""
    squares, products = np.einsum("rc,rc->r", sample, sample), np.einsum("rc,rc->r", sample[1:], sample[:-1])
    return float((squares[1:] * squares[:-1]).sum() / ((products * products).sum() or np.inf))


class Survey:
    def __init__(self, norm: Norm, sample: Rows, share: float) -> None:
        """A query wants the nearest `share` of the rows."""
        self.norm, self.squares = norm, np.einsum("rc,rc->r", sample, sample)
        near = np.sort(self._distances(sample), axis=1)[:, :_FARTHER] + 1e-30
        # The mean distance to the nearest row is about that at which 0.6 rows are expected.
        thinning = np.log(near[:, -1].sum() / near[:, 0].sum()) / np.log(_FARTHER / 0.6)
        self.reaches = near[:, :1] * (share * len(sample) / 0.6) ** thinning * _ERRORS

    def passing(self, coordinates: Rows) -> float:
        """The share of the rows that these few coordinates of the sample cannot rule out."""
        return float(np.mean(self._distances(coordinates) <= self.reaches))

    def tiles(self, coordinates: Rows) -> float:
        """The share of the tiles that boxes would leave. Both formulas were fitted to counts of real searches."""
        # A box is narrow on the first few axes only. But clusters stay apart on all, by more than a box is wide.
        distances = self._distances(coordinates[:, : BOX_AXES - 1])
        same_cluster = float(np.mean(distances <= self.reaches + 1.5 * distances.min(axis=1, keepdims=True)))
        return float(min(1, 1.25 * self.passing(coordinates[:, :3]) ** 0.5 + 0.01, 1.5 * same_cluster**0.5))

    def _distances(self, table: Rows) -> Rows:
        probes, others = table[:_PROBES], table[_PROBES:]
        if self.norm.power == 1:
            return np.array([np.abs(others - probe).sum(axis=1) for probe in probes])
        rest = np.sqrt(np.abs(self.squares - np.einsum("rc,rc->r", table, table)))
        products = probes @ others.T + rest[:_PROBES, None] * rest[_PROBES:]
        return np.sqrt(np.abs(self.squares[:_PROBES, None] + self.squares[_PROBES:] - 2 * products))
