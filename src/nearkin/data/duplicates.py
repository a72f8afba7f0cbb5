"""Tell rows that were copied from rows that are equal by nature, as in a table of three yes/no columns."""

import numpy as np

from nearkin.data.dataset import Dataset
from nearkin.encode import Features
from nearkin.encode.hashing import Hashes, row_hashes, scramble
from nearkin.runtime.arrays import Flags, Floats, Ints

# A row that chance would give this many twins is never called a copy. Nor are rows unless they repeat this many times
# as often as chance would have it, which leaves room for columns that go together.
_LIKELY, _EXCESS = 0.1, 10
# One repeat alone counts if it is less likely than this.
_UNHEARD_OF = 1e-3
# A row that is this share of the table, in at least this many rows, is a kind of row, and will be met again.
_COMMON_SHARE, _COMMON_ROWS = 0.05, 20
# A cell that over this share of the rows have is no detail: it often follows from another, as one-hot zeros do.
_USUAL = 0.6
# Where most repeats are by nature, a few unlikely ones are too, unless they reach this share of the table.
_STRAY_SHARE = 0.02
# Copies have one target. If more than this share of the repeats do not, they are separate events.
_MOST_DISAGREEING = 0.25
# An embedding, or a text of this many characters, is so much less likely to recur than its count suggests.
_LONG_TEXT, _WIDE_CHANCE = 25, 1e-6
# So is a measurement: one of at least this many numbers, where the average row's is in no more than this many rows.
_FEWEST_MEASURED, _LARGEST_CLUMP = 20, 3


def copies(data: Dataset) -> Ints:
    """For each row, the first that it is a copy of, or else itself."""
    hashes = row_hashes(data.features.values)
    own = np.arange(len(data))
    all_differ = np.diff(np.sort(hashes)).all()  # several times quicker than np.unique
    if all_differ:
        return own
    _, firsts, which, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    repeated = (sizes > 1) & (sizes < max(_COMMON_SHARE * len(data), _COMMON_ROWS))
    copied = repeated if _repeated_whole(sizes) else _beyond_chance(_expected_twins(data.features, firsts), repeated)
    if sizes[copied].sum() < min(sizes[repeated].sum() / 2, _STRAY_SHARE * len(data)):
        return own
    targets = data.target.values
    disagreeing = np.bincount(which, targets != targets[firsts][which]) > 0
    if (disagreeing & copied).sum() > _MOST_DISAGREEING * copied.sum():
        return own
    return np.where(copied[which], firsts[which], own)


def _repeated_whole(sizes: Ints) -> bool:
    """Whether the whole table was copied. Chance would leave many more rows that occur only once, as Poisson has it."""
    usual = np.median(sizes)
    expected = len(sizes) * usual * np.exp(-usual)
    return bool(expected > _EXCESS * (1 + np.count_nonzero(sizes == 1)))


def _expected_twins(features: Features, firsts: Ints) -> Floats:
    """How many twins chance would give each of the distinct rows at `firsts`.

    That goes by independent columns or, if it gives more, by the rows that are one cell away.
    """
    distinct = features.take(firsts)
    rows, columns = distinct.values.shape
    ranks = [np.unique(distinct.column(column), return_inverse=True)[1].astype(np.int32) for column in range(columns)]

    def hashes(column: int, step: int = 0) -> Hashes:
        return scramble((ranks[column].astype(np.int64) + step) * columns + column)

    whole = sum(map(hashes, range(columns)), np.zeros(rows, np.uint64))
    independent = np.full(rows, float(rows))
    by_near_misses = np.zeros(rows)
    for column in range(columns):
        # The chance that a row has each one's cell in this column.
        occurrences = _occurrences(ranks[column])
        is_number = column not in distinct.wide and not distinct.categorical[column]
        density = np.where(occurrences == 1, _density(features.column(column)), 1) if is_number else 1
        chance = density * occurrences / rows
        if (wide := distinct.wide.get(column)) is not None:
            is_long = True if wide.ndim > 1 else [len(text) >= _LONG_TEXT for text in wide]
            chance *= np.where(is_long, _WIDE_CHANCE, 1)
        independent *= np.where(chance > _USUAL, 1, chance)

        rest = whole - hashes(column)  # equal for rows that differ only in this column
        others = _occurrences(np.unique(rest, return_inverse=True)[1]) - 1
        by_near_misses = np.maximum(by_near_misses, others * chance)
        if is_number and others.any():
            # Where the next number up or down is taken, as among pixels' colors, the same one is as likely.
            adjacent = sum(np.isin(rest + hashes(column, step), whole) for step in (-1, 1))
            by_near_misses = np.maximum(by_near_misses, density * adjacent / 2)
    # Rounded, since the order of the columns moves a product's last place.
    return np.maximum(independent, by_near_misses).astype(np.float32).astype(np.float64)


def _density(values: Floats) -> float:
    """About what share of its possible values a measurement takes. Numbers that clump, as fares do, get 1."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < _FEWEST_MEASURED or counts @ counts > _LARGEST_CLUMP * counts.sum():
        return 1.0
    gaps = np.diff(distinct)
    return float(gaps.min() / np.median(gaps))


def _occurrences(codes: Ints) -> Ints:
    return np.bincount(codes)[codes]


def _beyond_chance(twins: Floats, repeated: Flags) -> Flags:
    """The least likely repeats, as far as chance explains few of them, as in Benjamini and Hochberg's procedure."""
    chances, which = np.unique(twins, return_inverse=True)
    expected = np.cumsum(np.bincount(which, twins))
    seen = np.cumsum(np.bincount(which, repeated))
    one_more = np.where(expected > _UNHEARD_OF, 1, 0)  # so that one repeat alone is seldom enough
    excessive = (chances < _LIKELY) & (seen >= _EXCESS * expected + one_more)
    return repeated & (twins <= chances[excessive].max(initial=-1))
