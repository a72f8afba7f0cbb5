"""Columns that may make a score look better than it is. These are only candidates, which `evaluate` tests."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from nearkin.data import Dataset
from nearkin.data.duplicates import copies
from nearkin.display.messages import quoted
from nearkin.encode.features import BLOCK_KINDS
from nearkin.model.analysis.held_out import HeldOut
from nearkin.model.state import State
from nearkin.runtime.arrays import Floats, Ints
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
# The share of the table that a row's group may hold on average, unless the column is named as an id. A category in
# words must have smaller groups, or they are kinds such as districts and job titles, which new rows will have too.
_LARGEST_GROUP, _LARGEST_KIND = 1 / 19, 1 / 60
# Rows of one value must be more alike than others by this many standard errors.
_STANDARD_ERRORS = 3
# The share of rows that must repeat an earlier row's id, and that must have a time.
_FEWEST_REPEATS, _FEWEST_TIMES = 0.1, 0.5
# Within-group ratios under which rows of one value are alike; far more alike than those of the next; and nearly the
# same.
_ALIKE, _FAR_MORE_ALIKE, _NEARLY_SAME = 0.9, 0.8, 0.2
# Rows on which every column is tried as a leak of the target: more would cost a wide table a long sort for each.
_TARGET_LEAK_ROWS = 2000


def target_leakage(state: State, held_out: HeldOut, try_alone: Callable[[int], HeldOut]) -> list[str]:
    """A note on each column that is nearly perfect by itself. `try_alone` scores a model of one."""
    if len(state.plan.names) == 1 or not held_out.is_nearly_perfect():
        return []
    alone = {state.plan.names[column]: try_alone(column) for column in LeakageCandidates(state).target_leaks()}
    return [
        f"Column {quoted(name)} alone gives {its_own.headline()}. If it is filled in only once the answer is known, "
        "leave it out with --ignore."
        for name, its_own in alone.items()
        if its_own.is_nearly_perfect()
    ]


def only_column(data: Dataset, column: int) -> Dataset:
    return replace(data, features=data.features.select([column]))


class LeakageCandidates:
    """Looks through a model's columns.

    The within-group ratio of some pairs of rows is how much their targets differ, over how much any two rows' do.
    """

    def __init__(self, state: State) -> None:
        self.state, self.features = state, state.data.features
        self.order = state.predictor.order

    def ids(self, among: Collection[str] | None = None) -> list[tuple[str, Ints]]:
        """The columns that seem to name something with several rows, likeliest first, each with its rows' groups."""
        found: dict[str, tuple[float, Floats]] = {}
        for name, values, is_ordered in self._repeating_columns():
            if among is None or name in among:
                saving = self._saving(name, values, is_ordered)
                if saving is not None and (name not in found or saving > found[name][0]):
                    found[name] = saving, values
        likeliest = sorted(found, key=lambda name: (-found[name][0], name))[:_MOST_CANDIDATES]
        return [(name, self._groups(found[name][1])) for name in likeliest]

    def times(self) -> list[tuple[str, Floats]]:
        """The columns of dates, heaviest first."""
        plan, found = self.state.plan, {}
        for column, values in zip(plan.columns, self.features.values.T, strict=True):
            is_number = column.kind == "number" and not column.part_of
            if column.kind == "date" or (is_number and self._counts_time(column.name, values)):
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
        words = words_of(name)
        if words and words[-1] in _TIMES:
            return True
        known = values[~np.isnan(values)]
        if not len(known) or not is_whole(known):
            return False
        if _PERIODS.isdisjoint(words) and not are_years(known.min(), known.max()):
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

    def _repeating_columns(self) -> Iterator[tuple[str, Floats, bool]]:
        """Every column of any kind, and the id: its name, a number for each cell, and whether those have an order."""
        plan = self.state.plan
        for column, values in zip(plan.columns, self.features.values.T, strict=True):
            if column.kind not in ("date", "boolean"):
                yield column.part_of or column.name, values, column.written_as == "number"
        if plan.id is not None and plan.id not in (plan.group, *plan.names):
            codes: dict[object, int] = {}
            cells = self.state.table.cells[plan.id].to_list()
            numbers = [np.nan if cell is None else codes.setdefault(cell, len(codes)) for cell in cells]
            yield plan.id, np.array(numbers), False

    def _saving(self, name: str, values: Floats, is_ordered: bool) -> float | None:
        """The share of a blind guess's error that another row of the same value saves, beyond a row of another.

        For a number, that other is the next value: ages that are next to each other are alike too, and ids are not.
        It is None if the column does not act as an id.
        """
        rows = self._distinct[~np.isnan(values[self._distinct])]
        rows = rows[np.argsort(values[rows], kind="stable")]
        _, firsts, sizes = np.unique(values[rows], return_index=True, return_counts=True)
        if len(sizes) < _FEWEST_VALUES or len(rows) - len(sizes) < _FEWEST_REPEATS * len(values) or not self._usual_gap:
            return None
        # Each row that repeats a value is set beside the one before it, and beside a row of the value before its own.
        repeats = np.setdiff1d(np.arange(len(rows)), firsts)
        group = np.searchsorted(firsts, repeats) - 1
        others = rows[firsts[group - 1] + (repeats - firsts[group]) % sizes[group - 1]]
        within = self._gaps(rows[repeats], rows[repeats - 1])
        beside = self._gaps(rows[repeats], others) if is_ordered else np.full(len(within), self._usual_gap)
        gains = beside - within
        saving = float(gains.sum() / len(values) / self._usual_gap)
        if is_named_as_id(name) or is_named_as_subject(name):
            return saving + 1  # which puts it before any column that has no such name
        if _AREAS.intersection(words_of(name)):
            return None
        mean_group_share = sizes @ sizes / len(rows) ** 2
        if mean_group_share > self._largest_group(name, rows[firsts]):
            return None
        standard_error = np.linalg.norm(np.bincount(group, gains - gains.mean()))  # of the sum, clustered by group
        is_clear = gains.sum() > _STANDARD_ERRORS * standard_error
        are_alike = within.mean() < (_FAR_MORE_ALIKE if is_ordered else _ALIKE) * beside.mean()
        return saving if is_clear and are_alike else None

    def _largest_group(self, name: str, examples: Ints) -> float:
        """The share of the table that a row's group may hold on average. `examples` has a row of each value."""
        plan = self.state.plan
        if name not in plan.names or plan.columns[plan.names.index(name)].kind != "category":
            return _LARGEST_GROUP
        cells = [str(cell) for cell in self.state.table.cells[name].gather(examples)]
        # "3 GB RAM, 64 GB ROM" has digits too, and is a description.
        are_codes = all(any(map(str.isdigit, cell)) and len(cell.split()) <= 2 for cell in cells)
        return _LARGEST_GROUP if are_codes else _LARGEST_KIND

    def _groups(self, values: Floats) -> Ints:
        """A row with no id is a group of its own."""
        groups = np.unique(values, return_inverse=True)[1]
        alone = self.order[np.isnan(values[self.order])]
        groups[alone] = len(values) + np.arange(len(alone))
        return groups.astype(np.int64)

    def _within_ratio(self, first: Ints, second: Ints) -> float:
        return float(self._gaps(first, second).mean()) / self._usual_gap if self._usual_gap else 1.0

    def _gaps(self, first: Ints, second: Ints) -> Floats:
        gaps = np.abs(self._targets[first] - self._targets[second])
        return (gaps if self.state.classes is None else gaps > 0).astype(np.float64)

    @cached_property
    def _distinct(self) -> Ints:
        """The shuffled rows without their copies, which repeat a value in every column and are held out anyway."""
        firsts = copies(self.state.data)
        return self.order[np.sort(np.unique(firsts[self.order], return_index=True)[1])]

    @cached_property
    def _usual_gap(self) -> float:
        return float(self._gaps(self.order[:-1], self.order[1:]).mean()) if len(self.order) > 1 else 0.0

    @cached_property
    def _targets(self) -> Ints:
        """As ranks, so that a few huge numbers do not decide."""
        values = self.state.data.target.values
        return np.searchsorted(np.sort(values), values)
