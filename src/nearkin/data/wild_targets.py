"""Find targets that are far beyond all others, as a mistyped price or a sentinel of 999999 is.

Such a row stays and votes, but its target counts only as far as its nearest rows' go. A long tail is left alone:

- Its own spacing decides what is far. In a tail like Pareto's, j times the j-th gap in log size has the same mean for
  every j (Hill, 1975), so a heavy tail needs a far wider gap than a light one.
- Targets that the columns account for are honest: those of rows that are each other's neighbors, such as a few luxury
  cars, and that of a row which is also the extreme of a column that goes with the target, such as the largest firm.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.data.dataset import Dataset
from nearkin.data.order import shuffled
from nearkin.data.targets import Numbers
from nearkin.encode import Features, Space
from nearkin.encode.features import BLOCK_KINDS
from nearkin.encode.hashing import row_hashes
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search import Index, Metric

# With fewer rows there is no tail to judge by.
_FEWEST_ROWS = 20
# Wild targets are at most this share of the rows, or in a small table this many.
_MOST_SHARE, _MOST_ANYWAY = 0.02, 3
# The gaps after a suspect one that give the tail's usual gap.
_TAIL_GAPS = 30
# A wild gap is this many usual ones, which an honest tail has once in 55 tables, and at least doubles the size.
_USUAL_GAPS, _LEAST_GAP = 4, np.log(2)
# Wild rows are each other's neighbors if most have another among this many. A target is capped by those of ten.
_CLOSEST, _NEIGHBORS = 3, 10
# A column goes with the target from this rank correlation.
_CORRELATED = 0.5
# The rows on which that is measured, and among which neighbors are sought.
_SAMPLE_ROWS = 20_000


def capped_targets(data: Dataset) -> Floats | None:
    """For shuffled data of a number, what each row's target counts as; or None if every one counts as it is."""
    values = data.target.values.astype(np.float64)
    if len(values) < _FEWEST_ROWS:
        return None
    capped = values.copy()
    # A target of an ordinary size does no harm, however odd it is for its row.
    first, median, last = np.quantile(values, [_MOST_SHARE, 0.5, 1 - _MOST_SHARE], method="nearest")
    is_extreme = (values <= first) | (values - median >= 2 * (last - median)) | (values == values.max())
    for sizes in _sizes(data.features, values):
        for suspects in _beyond_gaps(sizes):
            if not len(suspects := suspects[is_extreme[suspects]]):
                continue
            near = _nearest(data.features, suspects)
            if not _are_each_others_neighbors(data.features, suspects, near):
                wild = ~_are_extremes(data.features, values, suspects)
                ordinary = np.where(np.isin(near, suspects), np.median(values), values[near])
                bounded = values[suspects].clip(ordinary.min(axis=1), ordinary.max(axis=1))
                capped[suspects[wild]] = bounded[wild]
                break
    return capped if (capped != values).any() else None


def capped_additions(known: Dataset, features: Features, values: Floats) -> Floats | None:
    """The same for rows that come later, which are judged together with the `known` ones."""
    assert isinstance(known.target, Numbers)
    rows = replace(known.features, projected={}).join(replace(features, projected={}))
    together = Dataset(rows, Numbers(np.concatenate([known.target.counted, values])))
    order = shuffled(together)
    if (capped := capped_targets(together.take(order))) is None:
        return None
    capped = capped[np.argsort(order)][len(known) :]
    return capped if (capped != values).any() else None


def _sizes(features: Features, values: Floats) -> Iterator[Floats]:
    """The measures on which a target can be wild: how far it lies above the median, and how far below.

    Skewed, positive targets such as prices go by ratios. None can lie far below the median except by ratio, and the
    tail may be long enough to hide a slip, which shows only beside the row's neighbors.
    """
    lowest, first, median, last = np.quantile(values, [0, _MOST_SHARE, 0.5, 1 - _MOST_SHARE], method="lower")
    yield values - median
    if lowest <= 0 or last - median <= 2 * (median - first):
        yield median - values
        return
    yield median / values - 1
    largest = np.argsort(-values, kind="stable")[: 2 * _TAIL_GAPS]
    over_neighbors = np.zeros(len(values))
    over_neighbors[largest] = values[largest] / np.median(values[_nearest(features, largest)], axis=1)
    yield over_neighbors


def _beyond_gaps(sizes: Floats) -> Iterator[Ints]:
    """The rows beyond each wild gap among the largest sizes, most rows first."""
    distinct, counts = np.unique(sizes[(sizes > 0) & np.isfinite(sizes)], return_counts=True)
    distinct, rows_beyond = distinct[::-1], np.cumsum(counts[::-1])
    gaps = -np.diff(np.log(distinct))
    is_few = rows_beyond[:-1] <= max(_MOST_ANYWAY, _MOST_SHARE * len(sizes))
    for at in np.flatnonzero(is_few & (gaps > _LEAST_GAP))[::-1].tolist():
        # Sizes next to the median have wide gaps by nature, so only the outer half can be the tail.
        following = gaps[at + 1 : (at + 2 + len(gaps)) // 2][:_TAIL_GAPS]
        if len(following) and gaps[at] > _USUAL_GAPS * np.mean(following * np.arange(1, len(following) + 1)):
            yield np.flatnonzero(sizes >= distinct[at])


def _nearest(features: Features, suspects: Ints) -> Ints:
    """Each suspect's nearest rows, with every column of numbers or categories counting alike."""
    rows = np.union1d(np.arange(min(len(features), _SAMPLE_ROWS)), suspects)
    plain = [at for at, kind in enumerate(features.kinds) if kind not in BLOCK_KINDS]
    if not plain:  # any rows will do
        return np.tile(rows[:_NEIGHBORS], (len(suspects), 1))
    known = features.take(rows).select(plain)
    points = Space.fit(known, known.category_counts(), "standard", "manhattan").transform(known)
    index = Index(points, Metric.named("manhattan"))
    return rows[index.neighbors(None, _NEIGHBORS, self_rows=np.searchsorted(rows, suspects))[1]]


def _are_each_others_neighbors(features: Features, suspects: Ints, near: Ints) -> bool:
    """A row that was entered twice is no evidence for itself."""
    closest = near[:, :_CLOSEST]
    is_copy = row_hashes(features.values[closest.ravel()]) == row_hashes(features.values[suspects]).repeat(_CLOSEST)
    has_company = (np.isin(closest, suspects) & ~is_copy.reshape(closest.shape)).any(axis=1)
    return bool(has_company.mean() > 1 / 2)


def _are_extremes(features: Features, targets: Floats, suspects: Ints) -> Flags:
    """Which suspects are beyond all other rows in a column that goes with the target, on the side it implies."""
    sides = np.sign(targets[suspects] - np.median(targets))
    explained = np.zeros(len(suspects), bool)
    for column in (at for at, kind in enumerate(features.kinds) if kind == "number"):
        cells = features.column(column)
        known = np.setdiff1d(np.flatnonzero(~np.isnan(cells)), suspects)
        if len(known) >= _FEWEST_ROWS and np.ptp(cells[known]):
            correlation = _rank_correlation(cells[known[:_SAMPLE_ROWS]], targets[known[:_SAMPLE_ROWS]])
            beyond = (cells[suspects] > cells[known].max()) * 1 - (cells[suspects] < cells[known].min())
            explained |= beyond * sides * correlation >= _CORRELATED
    return explained


def _rank_correlation(first: Floats, second: Floats) -> float:
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in (first, second)], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    return float(ranks[0] @ ranks[1] / (np.prod(np.linalg.norm(ranks, axis=1)) or 1))
