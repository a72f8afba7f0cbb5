"""How new rows differ from the training rows, column by column. Rows like the training rows get no note."""

from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.display.messages import counted, listed, quoted
from nearkin.encode import Features
from nearkin.fitted.settings import REACH_PERCENTILE
from nearkin.model.state import State
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Table

# The rows that stand for training, and for each batch of new ones.
_TRAINING_ROWS, _BATCH_ROWS = 10_000, 1000
# A share of fewer new rows says nothing.
_FEWEST_ROWS = 10
# A number's values are counted in so many bands of the training rows.
_BANDS = 20
# A share has changed if it moves by this many standard errors, which chance does to under one column in a thousand.
_STANDARD_ERRORS = 4.5
# And it matters if it moves by this much: that of the blank cells, and that of the values below any one.
_MORE_BLANK, _SHIFTED = 0.1, 0.15
# `reach` is itself measured on a sample, so rows like the training rows may be beyond it this many times as often.
_FAR_MARGIN = 3
# Unseen categories named for each column. Remembering them all would let memory grow with the table.
_EXAMPLES = 3
_COLUMNS_NAMED = 8

_profiles: WeakKeyDictionary[State, list["_Profile"]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Profile:
    """One feature of the training rows."""

    cuts: Floats | None
    """Between a number's bands. A category is counted by its code, and a text only as blank or not."""
    counts: Ints
    """The rows in each band, and last the blank ones."""
    unseen_share: float
    """That of new rows which would have an unseen category, going by those that only one row has (Good and Turing)."""

    @classmethod
    def of(cls, features: Features, sample: Features, at: int) -> Self:
        values, cuts, unseen_share = sample.column(at), None, 0.0
        if features.categorical[at]:
            codes = features.column(at)
            sizes = np.bincount(codes[codes >= 0].astype(np.intp))
            unseen_share, bands = np.count_nonzero(sizes == 1) / len(codes), len(sizes)
        else:
            known = np.empty(0) if at in features.wide else values[~np.isnan(values)]
            cuts = np.unique(np.quantile(known, np.arange(_BANDS) / _BANDS, method="lower")) if len(known) else known
            bands = len(cuts) + 1
        return cls(cuts, cls(cuts, np.empty(bands + 1, np.intp), 0).count(values), unseen_share)

    def count(self, values: Floats) -> Ints:
        known = values[values >= 0] if self.cuts is None else self.cuts.searchsorted(values[~np.isnan(values)])
        bands = np.bincount(known.astype(np.intp), minlength=len(self.counts) - 1)[: len(self.counts) - 1]
        return np.append(bands, np.isnan(values).sum())

    def gone_blank(self, counts: Ints) -> str | None:
        ours, theirs = counts[-1] / counts.sum(), self.counts[-1] / self.counts.sum()
        if ours - theirs <= max(_MORE_BLANK, _chance(counts.sum(), self.counts.sum(), max(theirs, _MORE_BLANK))):
            return None
        return f"is blank in {ours:.0%} of the rows, and was in {theirs:.0%}"

    def shift(self, counts: Ints) -> str | None:
        ours, theirs = counts[:-1], self.counts[:-1]
        if ours.sum() < _FEWEST_ROWS or not theirs.sum():
            return None
        gaps = ours / ours.sum() - theirs / theirs.sum()
        gaps = gaps if self.cuts is None else gaps.cumsum()
        widest = gaps[np.abs(gaps).argmax()]
        if abs(widest) <= max(_SHIFTED, _chance(ours.sum(), theirs.sum(), 0.5)):
            return None
        if self.cuts is None:
            return "has another mix of categories"
        return f"is {'lower' if widest > 0 else 'higher'}"


def _chance(first: int, second: int, share: float) -> float:
    """How far apart two samples' shares may be by chance."""
    return float(_STANDARD_ERRORS * np.sqrt(min(share, 0.5) * (1 - min(share, 0.5)) * (1 / first + 1 / second)))


def _exceeds(count: int, expected: float) -> bool:
    """Whether a count of rare events is more than chance would give."""
    return bool(count > expected + 3 * np.sqrt(expected))


class Drift:
    """Counts the rows of one table, which may come in batches."""

    def __init__(self, state: State) -> None:
        self._state, self._rows, self._answered, self._far = state, 0, 0, 0
        self._counts: list[Ints] = []
        self._unseen_counts = np.zeros(len(state.plan.columns), np.intp)
        self._unseen: dict[str, list[str]] = {}

    def add(self, table: Table, features: Features, nearest: Floats | None = None) -> None:
        """`nearest` are the answered rows' distances, if the far ones are to be counted."""
        self._rows += len(features)
        if nearest is not None:
            self._answered += len(nearest)
            self._far += int((nearest > self._state.predictor.reach).sum())
        unseen = features.unseen
        is_boolean = np.equal(features.kinds, "boolean")  # a word that is neither yes nor no is read as blank
        if unseen.any() or np.isnan(features.values[:, is_boolean]).any():
            self._unseen_counts += unseen.sum(axis=0)
            for name, values in self._state.plan.unseen(table, features.values).items():
                self._unseen[name] = list(dict.fromkeys([*self._unseen.get(name, []), *values]))[: _EXAMPLES + 1]
        if self._rows >= _FEWEST_ROWS and len(features):
            sample = features.values[:: 1 + len(features) // _BATCH_ROWS].T.copy()
            counts = [profile.count(values) for profile, values in zip(self._profiles, sample, strict=True)]
            self._counts = (
                [old + new for old, new in zip(self._counts, counts, strict=True)] if self._counts else counts
            )

    def notes(self) -> list[str]:
        notes = self._new_categories()
        if changed := self._changed_columns():
            phrases = [f"{quoted(name)} {change}" for name, change in list(changed.items())[:_COLUMNS_NAMED]]
            if len(changed) > _COLUMNS_NAMED:
                phrases.append(f"and {counted(len(changed) - _COLUMNS_NAMED, 'more column')}")
            notes.append(f"These rows differ from the training rows: {'; '.join(phrases)}.")
        if _exceeds(self._far, _FAR_MARGIN * self._answered * (1 - REACH_PERCENTILE / 100)):
            notes.append(
                f"Far from the training rows: {self._far:,} of {counted(self._rows, 'row')}, where about 1 in 100 is "
                f"usual. --max-distance {self._state.predictor.reach:.3g} leaves such rows unanswered."
            )
        return notes

    def _new_categories(self) -> list[str]:
        names, notes = self._state.plan.names, []
        for name, values in self._unseen.items():
            at = names.index(name)
            is_category = self._state.data.features.categorical[at]
            if not is_category or _exceeds(self._unseen_counts[at], self._rows * self._profiles[at].unseen_share):
                others = " and others" if len(values) > _EXAMPLES else ""
                notes.append(f"No training row has {listed(values[:_EXAMPLES])}{others} for {name}.")
        if len(notes) > _COLUMNS_NAMED:
            notes[_COLUMNS_NAMED:] = [f"{counted(len(notes) - _COLUMNS_NAMED, 'more column')} had new values too."]
        return notes

    def _changed_columns(self) -> dict[str, str]:
        """Heaviest first."""
        plan, changed = self._state.plan, dict[str, str]()
        for at in np.argsort(-self._state.settings.space.column_weights, kind="stable")[: len(self._counts)].tolist():
            profile, counts, column = self._profiles[at], self._counts[at], plan.columns[at]
            if counts.sum() and (change := profile.gone_blank(counts) or profile.shift(counts)):
                changed.setdefault(column.part_of or column.name, change)
        return changed

    @property
    def _profiles(self) -> list[_Profile]:
        if self._state not in _profiles:
            features = self._state.data.features
            sample = features.take(self._state.predictor.order[:_TRAINING_ROWS])
            _profiles[self._state] = [_Profile.of(features, sample, at) for at in range(len(features.kinds))]
        return _profiles[self._state]
