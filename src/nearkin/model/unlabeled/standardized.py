"""A table as standardized numbers, from which a row's blank cells can be given their conditional means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.encode import Features
from nearkin.runtime.arrays import Floats, Ints

# A category has an indicator for each of this many of its commonest values.
_INDICATORS = 6
# Standardized values are cut off here, so that one wild cell cannot decide a covariance.
_WILDEST = 6


@dataclass(frozen=True, eq=False)
class Standardized:
    """Each column is itself, or a category's indicators. Text has none."""

    owners: Ints
    levels: Floats
    """The category that each indicator stands for, or NaN for a number."""
    centers: Floats
    spreads: Floats

    @classmethod
    def fit(cls, sample: Features) -> Self:
        parts: list[tuple[int, float]] = []
        for column in sorted(set(range(len(sample.kinds))) - sample.wide.keys()):
            cells = sample.column(column)
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            if sample.categorical[column]:
                commonest = values[np.argsort(-counts, kind="stable")]
                parts += [(column, level) for level in commonest[: min(_INDICATORS, len(values) - 1)]]
            elif len(values) > 1:
                parts.append((column, np.nan))
        owners, levels = np.array([owner for owner, _ in parts], np.intp), np.array([level for _, level in parts])
        raw = _raw(sample, owners, levels)
        return cls(owners, levels, np.nanmean(raw, axis=0), np.nanstd(raw, axis=0))

    def table(self, features: Features) -> Floats:
        return ((_raw(features, self.owners, self.levels) - self.centers) / self.spreads).clip(-_WILDEST, _WILDEST)


def _raw(features: Features, owners: Ints, levels: Floats) -> Floats:
    values = features.values[:, owners]
    return np.where(np.isnan(levels) | np.isnan(values), values, values == levels)
