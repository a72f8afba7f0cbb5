"""Columns that may make a score look better than it is. These are only candidates, which `evaluate` tests."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from nearkin.data.order import shuffled
from nearkin.encode.features import BLOCK_KINDS
from nearkin.model.state import State
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Column
from nearkin.tables.schema.identifiers import are_years, is_named_as_id, is_named_as_subject, is_whole, words_of

# Candidates of each kind that are tested. Each costs a cross-validation.
_MOST_CANDIDATES = 2
# These look like ids, but new rows come from the same areas.
_AREAS = {"postal", "postcode", "zip", "zipcode"}
_TIMES = {"date", "datetime", "timestamp"}
_PERIODS = {"year", "yr", "season", "quarter", "month", "week", "day", "period", "wave", "time", "t"}
# In a panel, this share of the periods have equally many rows, or this share of the rows are their subject's only one
# in their period. Subjects must then have a row in the second share of the periods.
_BALANCED, _FEWEST_OBSERVED = 0.9, 0.4
# With fewer different values, a column is a list of kinds or of seasons, whatever its name.
_FEWEST_VALUES = 10
# The share of the table that a row's id may hold on average, if the column is not named as an id: when its values are
# numbers or have digits, and when they are words, as those of districts and of job titles are.
_LARGEST_CODE, _LARGEST_NAME = 1 / 19, 1 / 60
# The share of rows that must repeat an earlier row's id, and that must have a time.
_FEWEST_REPEATS, _FEWEST_TIMES = 0.1, 0.5
# Within-group ratios under which rows of one value are alike; far more alike than those of the next; and nearly the
# same.
_ALIKE, _FAR_MORE_ALIKE, _NEARLY_SAME = 0.9, 0.5, 0.2
# Rows on which every column is tried as a leak of the target: more would cost a wide table a long sort for each.
_TARGET_LEAK_ROWS = 2000


class LeakageCandidates:
    """Looks through a model's columns.

    The within-group ratio of some pairs of rows is how much their targets differ, over how much any two rows' do.
    """

    def __init__(self, state: State) -> None:
        self.state, self.features = state, state.data.features
        self.order = shuffled(state.data)

    def ids(self, among: Collection[str] | None = None) -> list[tuple[str, Ints]]:
        """The columns that seem to name something with several rows, each with its rows' groups."""
        plan = self.state.plan
        found = [
            (ratio, column.name, values)
            for column, values in zip(plan.columns, self.features.values.T, strict=True)
            if among is None or column.name in among
            if column.kind in ("category", "number") and (ratio := self._as_id(column, values)) is not None
        ]
        if among is None and plan.id not in (None, plan.group, *plan.names):
            assert plan.id is not None
            codes: dict[object, int] = {}
            cells = self.state.table.cells[plan.id].to_list()
            values = np.array([np.nan if cell is None else codes.setdefault(cell, len(codes)) for cell in cells])
            if (ratio := self._as_id(Column("id", "category"), values)) is not None:
                found.append((ratio, plan.id, values))
        found.sort(key=lambda candidate: candidate[:2])
        return [(name, self._groups(values)) for _, name, values in found[:_MOST_CANDIDATES]]

    def times(self) -> list[tuple[str, Floats]]:
        """The columns of dates, heaviest first."""
        plan, found = self.state.plan, {}
        for column, values in zip(plan.columns, self.features.values.T, strict=True):
            if column.kind == "date" or (column.kind == "number" and self._counts_time(column.name, values)):
                known = values[~np.isnan(values)]
                if len(known) >= _FEWEST_TIMES * len(values) and len(np.unique(known)) >= _FEWEST_VALUES:
                    found[column.name] = values
        weights = self.state.column_weights
        return sorted(found.items(), key=lambda pair: (-weights[pair[0]], pair[0]))[:_MOST_CANDIDATES]

    def target_leaks(self) -> list[int]:
        """The positions of the columns by which rows sort into their targets."""
        rows, names = self.order[:_TARGET_LEAK_ROWS], self.state.plan.names
        found = []
        for at, kind in enumerate(self.features.kinds):
            if kind not in BLOCK_KINDS:
                ranked = rows[np.argsort(self.features.values[rows, at], kind="stable")]
                found.append((self._within_ratio(ranked[:-1], ranked[1:]), names[at], at))
        return [at for ratio, _, at in sorted(found)[:_MOST_CANDIDATES] if ratio < _NEARLY_SAME]

    def _counts_time(self, name: str, values: Floats) -> bool:
        """Whether numbers are named as dates, or are the years or periods at which the same subjects were observed.

        A year of building or of birth is no time in that sense: new rows will have the old years.
        """
        words = set(words_of(name))
        if _TIMES.intersection(words_of(name)[-1:]):
            return True
        known = values[~np.isnan(values)]
        if not len(known) or not is_whole(known) or not (words & _PERIODS or are_years(known.min(), known.max())):
            return False
        _, periods, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if np.mean(sizes == np.median(sizes)) > _BALANCED:
            return True
        for subjects in self.features.values.T:
            distinct, codes = np.unique(subjects, return_inverse=True)
            is_dense = len(values) >= _FEWEST_OBSERVED * len(distinct) * len(sizes)
            if is_dense and len(np.unique(codes * len(sizes) + periods)) > _BALANCED * len(values):
                return True
        return False

    def _as_id(self, column: Column, values: Floats) -> float | None:
        """The ratio among the rows of one id, or None if the column is no repeated id."""
        words, present = words_of(column.name), ~np.isnan(values)
        if _AREAS.intersection(words) or not is_whole(values[present]):
            return None
        rows = self.order[present[self.order]]
        rows = rows[np.argsort(values[rows], kind="stable")]
        _, firsts, sizes = np.unique(values[rows], return_index=True, return_counts=True)
        if len(sizes) < _FEWEST_VALUES or len(rows) - len(sizes) < _FEWEST_REPEATS * len(values):
            return None
        same = values[rows[:-1]] == values[rows[1:]]
        within = self._within_ratio(rows[:-1][same], rows[1:][same])
        if is_named_as_id(column.name) or is_named_as_subject(column.name):
            return within
        is_code = all(any(map(str.isdigit, name)) for name in column.categories)
        if column.kind == "category":  # but "3 GB RAM, 64 GB ROM" is a description
            is_code &= (
                max(len(str(cell).split()) for cell in self.state.table.cells[column.name].gather(rows[firsts])) <= 2
            )
        if sizes @ sizes / len(rows) ** 2 > (_LARGEST_CODE if is_code else _LARGEST_NAME):
            return None
        if column.kind == "category":
            return within if within < _ALIKE else None
        # Ages that are next to each other are alike too. Ids are not.
        firsts = firsts[1:][sizes[1:] > 1]
        own, lower = (self._within_ratio(rows[firsts], rows[firsts + step]) for step in (1, -1))
        return within if max(own, within) < _FAR_MORE_ALIKE * lower and lower > _FAR_MORE_ALIKE else None

    def _groups(self, values: Floats) -> Ints:
        """A row with no id is a group of its own."""
        groups = np.unique(values, return_inverse=True)[1]
        alone = self.order[np.isnan(values[self.order])]
        groups[alone] = len(values) + np.arange(len(alone))
        return groups.astype(np.int64)

    def _within_ratio(self, first: Ints, second: Ints) -> float:
        return self._gap(first, second) / self._usual_gap if self._usual_gap else 1.0

    def _gap(self, first: Ints, second: Ints) -> float:
        gaps = np.abs(self._targets[first] - self._targets[second])
        return float(gaps.mean() if self.state.classes is None else (gaps > 0).mean())

    @cached_property
    def _usual_gap(self) -> float:
        return self._gap(self.order[:-1], self.order[1:])

    @cached_property
    def _targets(self) -> Ints:
        """As ranks, so that a few huge numbers do not decide."""
        values = self.state.data.target.values
        return np.searchsorted(np.sort(values), values)
