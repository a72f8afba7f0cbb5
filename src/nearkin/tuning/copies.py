"""Tell rows that were copied from rows that are equal by nature, as in a table of three yes/no columns."""

import numpy as np

from nearkin.encode import Features
from nearkin.encode.hashing import Hashes, cell_bits, row_hashes, scramble
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tuning.dataset import Dataset

# A row that chance would give this many twins is never called a copy. Nor are rows unless they repeat this many times
# as often as chance would have it, which leaves room for columns that go together.
_LIKELY, _EXCESS = 0.1, 10
# One repeat alone counts if it is less likely than this.
_UNHEARD_OF = 1e-3
# A row that is this share of the table, in at least this many rows, is a kind of row, and will be met again.
_COMMON_SHARE, _COMMON_ROWS = 0.05, 20
# Copies have one target. If more than this share of the repeats do not, they are separate events.
_MOST_DISAGREEING = 0.25
# An embedding, or a text of this many characters, is about as detailed as this many columns' worth of chance.
_LONG_TEXT, _WIDE_CHANCE = 25, 1e-6


def copies(data: Dataset) -> Ints:
    """For each row, the first that it is a copy of, or else itself."""
    hashes, own = row_hashes(data.features.values), np.arange(len(data))
    if len(np.unique(hashes)) == len(data):
        return own
    _, firsts, which, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    repeated = (sizes > 1) & (sizes < max(_COMMON_SHARE * len(data), _COMMON_ROWS))
    copied = _beyond_chance(_expected_twins(data.features.take(firsts)), repeated)
    targets = data.target.values
    disagreeing = np.bincount(which, targets != targets[firsts][which]) > 0
    if (disagreeing & copied).sum() > _MOST_DISAGREEING * copied.sum():
        return own
    return np.where(copied[which], firsts[which], own)


def _expected_twins(distinct: Features) -> Floats:
    """How many twins chance would give each row: by independent columns, or if more, by the rows one cell away."""
    rows, columns = distinct.values.shape

    def hashes(column: int) -> Hashes:
        return scramble(scramble(cell_bits(distinct.column(column))) + np.uint64(column))

    whole = sum(map(hashes, range(columns)), np.zeros(rows, np.uint64))
    independent, by_near_misses = np.full(rows, float(rows)), np.zeros(rows)
    for column in range(columns):
        chance = _occurrences(cells := hashes(column)) / rows
        if (wide := distinct.wide.get(column)) is not None:
            chance *= np.where(wide.ndim > 1 or [len(text) >= _LONG_TEXT for text in wide], _WIDE_CHANCE, 1)
        independent *= chance
        by_near_misses = np.maximum(by_near_misses, (_occurrences(whole - cells) - 1) * chance)
    # Rounded, since the order of the columns moves a product's last place.
    return np.maximum(independent, by_near_misses).astype(np.float32).astype(np.float64)


def _occurrences(values: Hashes) -> Ints:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[which]


def _beyond_chance(twins: Floats, repeated: Flags) -> Flags:
    """The least likely repeats, as far as chance explains few of them, as in Benjamini and Hochberg's procedure."""
    levels, level = np.unique(twins, return_inverse=True)
    expected, seen = np.cumsum(np.bincount(level, twins)), np.cumsum(np.bincount(level, repeated))
    excessive = (levels < _LIKELY) & (seen >= _EXCESS * expected + (expected > _UNHEARD_OF))
    return repeated & (twins <= levels[excessive].max(initial=-1))
