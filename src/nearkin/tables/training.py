"""From a table to all that a model learns from: the plan, the features, and the labels or numbers to predict."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from nearkin.display.messages import counted, listed, quoted
from nearkin.runtime.arrays import Floats
from nearkin.tables.files import frames
from nearkin.tables.files.header import Expected
from nearkin.tables.guesses import earlier_answers
from nearkin.tables.names import distinct_names
from nearkin.tables.notes import column_notes
from nearkin.tables.parsing.dates import check_calendar
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.read import ReadOptions, read_whole
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.finding import EMPTY, Finding
from nearkin.tables.schema.identifiers import is_named_as_id, is_named_as_subject
from nearkin.tables.schema.labels import Labels
from nearkin.tables.schema.plan import Plan
from nearkin.tables.schema.selection import described, select_columns, survey_columns
from nearkin.tables.table import Columns, Table, column_of
from nearkin.tables.targets import TrainingTargets, with_labels, with_targets

HIDDEN, FORMULAS, EARLIER_ANSWER = "hidden in the sheet", "formulas with no saved value", "an earlier answer"
REPEATED_ID = "an id that repeats"

# Ids that repeat in up to this share of the rows are slips.
_SHARE_OF_SLIPS = 0.1
# With fewer values, or more rows to each, a column such as store_id lists kinds that new rows will have too.
_FEWEST_IDS, _MOST_ROWS_OF_AN_ID = 10, 20


class ColumnOptions(ReadOptions, total=False):
    """How to read a training table, and what to make of its columns. `nearkin.fit` describes each."""

    id: str | int | None
    ignore: Columns
    use: Columns
    categories: Columns
    numbers: Columns
    text: Columns


class TableOptions(ColumnOptions, total=False):
    """With the columns in which a neighbor must match."""

    same: Columns


def file_options(options: Mapping[str, Any]) -> Any:
    """Those that are `ReadOptions`."""
    return {name: value for name, value in options.items() if name in ReadOptions.__annotations__}


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of a table that can be learned from. `features`, `groups` and `times` are what `plan` reads in `table`.

    It has `labels`, or numbers to estimate (`targets`), or neither.
    """

    table: Table
    plan: Plan
    features: Floats
    labels: Labels | None
    notes: tuple[str, ...]
    targets: Floats | None = None
    groups: NDArray[np.int64] | None = None
    times: Floats | None = None
    rows_given: int = 0
    """How many rows the table had, before any were set aside."""

    def take(self, indices: NDArray[np.intp]) -> Self:
        """The rows at `indices`. A class that loses all its rows is still listed."""
        arrays = {name: getattr(self, name) for name in ("features", "targets", "groups", "times")}
        kept = {name: array[indices] for name, array in arrays.items() if array is not None}
        labels = self.labels and replace(self.labels, codes=self.labels.codes[indices])
        return replace(self, table=self.table.take(indices), labels=labels, **kept)


@dataclass(frozen=True, eq=False)
class _Question:
    """What is to be predicted: a `column`, or values that are given `apart`, or neither."""

    column: Any
    apart: Any
    is_number: bool

    @classmethod
    def of(cls, label: Any, labels: Any, target: Any) -> Self:
        if label is not None and labels is not None:
            raise ValueError("the labels were given twice: give either label or labels")
        if target is not None and (label is not None or labels is not None):
            raise ValueError("give either --label, for classes, or --target, for a number, but not both")
        given = label if target is None else target
        if frames.is_column(given):  # as in scikit-learn's fit(X, y)
            return cls(None, given, is_number=target is not None)
        return cls(given, labels, is_number=target is not None)


@dataclass(frozen=True, eq=False)
class _Named:
    """The columns that the user named, as the table spells them. `roles` has the option that says how to take each."""

    label: str | None
    id: str | None
    group: str | None
    time: str | None
    same: list[str]
    roles: dict[str, str]

    @classmethod
    def of(cls, table: Table, label: Any, group: Any, time: Any, options: Mapping[str, Any]) -> Self:
        label, id, group, time = (
            None if name is None else table.find(name) for name in (label, options.get("id"), group, time)
        )
        if label is not None and label in (group, time):
            raise ValueError(f"column {quoted(label)} is to be predicted, so it cannot be --group or --time too")
        roles = _roles(table, options)
        same = table.find_all(options.get("same"))
        if wrong := [name for name in same if name == label or roles.get(name) in ("ignore", "text")]:
            raise ValueError(f"--same needs a column that is compared by its value, which {quoted(wrong[0])} is not")
        implied = {name: "ignore" for name in (id, group) if name is not None} | dict.fromkeys(same, "same")
        return cls(label, id, group, time, same, implied | roles)


def read_labeled(source: Any, label: str | int | None = None, **options: Unpack[ReadOptions]) -> Table:
    """A whole training table, with its unlabeled rows. The label's name shows which row is the header."""
    return read_whole(source, Expected(names=() if label is None else (str(label),)), options)


def read_training(
    source: Any,
    label: Any = None,
    *,
    labels: Any = None,
    target: Any = None,
    labeled: bool = True,
    group: str | int | None = None,
    time: str | int | None = None,
    find_text: bool = True,
    **options: Unpack[TableOptions],
) -> Training:
    """Read a table and learn its plan. The arguments are those of `nearkin.fit`, and two more.

    Without `labeled`, there need be no label or target. Without `find_text`, only a column that is named as text is
    compared as text, unless there is nothing else.
    """
    question = _Question.of(label, labels, target)
    table = replace(read_labeled(source, question.column, **file_options(options)), conventions=None)
    if not len(table):
        raise ValueError(f"{table.name} has no rows")
    rows_given = len(table)
    named = _Named.of(table, question.column, group, time, options)

    table, unasked = _without_guesses(table, named.label, question.is_number, named.roles)
    unasked |= {name: HIDDEN for name in table.hidden if name not in (named.label, named.time, *named.roles)}
    names = _candidates(table, named, unasked, was_split=options.get("separator") is not None)
    check_calendar(table, [*names, *filter(None, (named.label, named.id, named.group, named.time))])
    table, answers = _with_answers(table, question, named, names, labeled=labeled)

    target_mark = answers.column.decimal if answers.column else None
    findings, set_aside = select_columns(table, names, named.roles, answers.values, target_mark, find_text=find_text)
    set_aside |= {name: FORMULAS for name, why in set_aside.items() if why == EMPTY and table.formulas(name).any()}
    if answers.values is not None and (repeated := _id_to_group_by(table, named, names, set_aside)):
        named = replace(named, group=repeated)
        set_aside[repeated] = REPEATED_ID
    compared = {name: finding for name, finding in findings.items() if name not in set_aside}

    plan, features = _plan_and_features(table, named, compared, set_aside | unasked, answers.column)
    table = replace(table, conventions={column.name: column.convention for column in plan.columns})
    notes = (*table.notes, *answers.notes, *column_notes(plan, compared))
    groups, times = plan.groups(table), plan.times(table)
    return Training(table, plan, features, answers.labels, notes, answers.targets, groups, times, rows_given)


def _candidates(table: Table, named: _Named, unasked: Mapping[str, str], *, was_split: bool) -> list[str]:
    """The columns that may be compared. The table `was_split` if the user named its separator."""
    left_out = {named.label, *unasked, *(name for name, role in named.roles.items() if role == "ignore")}
    if names := [name for name in table.cells.columns if name not in left_out]:
        return names
    advice = ""
    if table.cells.width == 1 and table.separator is not None:
        if was_split:
            advice = " It has another separator than the one named."
        else:
            advice = " Name what separates its cells with --separator."
    if unasked:
        advice += f" Name one in --use: {described(unasked)}."
    raise ValueError(f"{table.name} has no column to compare besides the label and any left out.{advice}")


def _with_answers(
    table: Table, question: _Question, named: _Named, compared: list[str], *, labeled: bool
) -> tuple[Table, TrainingTargets]:
    """The rows that have a label or a target, and those. Unless it is to be `labeled`, a table may have neither."""
    if question.is_number:
        return with_targets(table, named.label, question.apart, compared)
    if labeled or named.label is not None or question.apart is not None:
        is_literal = named.label is None or named.roles.get(named.label) == "categories"
        return with_labels(table, named.label, question.apart, literal=is_literal)
    return table, TrainingTargets()


def _plan_and_features(
    table: Table, named: _Named, compared: Mapping[str, Finding], set_aside: dict[str, str], target: Column | None
) -> tuple[Plan, Floats]:
    if unusable := [name for name in named.same if name not in compared]:
        raise ValueError(f"--same needs a column with values, but {quoted(unusable[0])} is {set_aside[unusable[0]]}")
    found = [each for finding in compared.values() for each in (finding, *finding.companions)]
    columns = _with_free_names([each.column for each in found if each.column], table.cells.columns)
    marks = {column.decimal for column in columns} - {None}
    plan = Plan(
        tuple(replace(column, same=column.name in named.same) for column in columns),
        tuple(table.cells.columns),
        named.label,
        named.id,
        set_aside,
        table.named,
        decimal=marks.pop() if len(marks) == 1 else None,
        target=target,
        group=named.group,
        time=named.time,
        time_column=None if named.time is None else _time_column(table, named.time),
        separator=table.separator,
    )
    return plan, np.ascontiguousarray(np.array([each.values for each in found]).T)


def _with_free_names(columns: list[Column], header: list[str]) -> list[Column]:
    """The columns, with a number after any companion's name that is already in the header."""
    companions = [column.name for column in columns if column.part_of]
    free = iter(distinct_names([*header, *companions])[len(header) :])
    return [replace(column, name=next(free)) if column.part_of else column for column in columns]


def _without_guesses(
    table: Table, label: str | None, is_number: bool, vouched: Collection[str]
) -> tuple[Table, dict[str, str]]:
    """The rows that nearkin did not fill in, and the columns that it added, each with that reason."""
    if label is None:
        return table, {}
    earlier = earlier_answers(table, label, is_number, vouched)
    if count := int(earlier.guessed.sum()):
        note = (
            f"Did not learn from {counted(count, 'row')} filled in earlier, going by {listed(earlier.columns)}. "
            "To vouch for a row, clear its cells there; for all, name the columns in --ignore."
        )
        table = replace(table, notes=(*table.notes, note)).take(np.flatnonzero(~earlier.guessed))
    return table, dict.fromkeys(earlier.columns, EARLIER_ANSWER)


def _id_to_group_by(table: Table, named: _Named, names: list[str], set_aside: Collection[str]) -> str | None:
    """The column, if any, that is named as an id and that gives each id a few rows, as a person's visits do."""
    if named.group is not None or named.time is not None:
        return None
    candidates = [name for name in names if name not in named.roles]
    if named.id is not None and named.id not in names:
        candidates.append(named.id)
    compared = [name for name in names if name not in set_aside]
    # The only column to compare must stay.
    counts = {name: _repeated_ids(table, name) for name in candidates if [name] != compared}
    ranked = [(is_named_as_subject(name), count, name) for name, count in counts.items() if count >= _FEWEST_IDS]
    return max(ranked)[2] if ranked else None


def _repeated_ids(table: Table, name: str) -> int:
    """How many ids a column has, if it is named as one and they repeat; or else 0."""
    if not (is_named_as_id(name) or is_named_as_subject(name)):
        return 0
    ids = Spellings(column_of(table.cells, name))
    counts = ids.counts[[key is not None for key in ids.keys]]
    repeats = counts.sum() - len(counts) > max(1, _SHARE_OF_SLIPS * len(table))
    is_small = is_named_as_subject(name) or counts.sum() <= _MOST_ROWS_OF_AN_ID * len(counts)
    is_whole = not any(re.fullmatch(r"-?\d*[.,]\d+", key or "") for key in ids.keys)
    return len(counts) if repeats and is_small and is_whole else 0


def _roles(table: Table, options: Mapping[str, Any]) -> dict[str, str]:
    """The option in which the user named each column."""
    roles: dict[str, str] = {}
    for option in ("ignore", "use", "categories", "numbers", "text"):
        for name in table.find_all(options.get(option)):
            if roles.get(name, option) not in (option, "use"):
                raise ValueError(f"column {quoted(name)} is named in both --{roles[name]} and --{option}")
            roles[name] = option
    return roles


def _time_column(table: Table, name: str) -> Column:
    column = survey_columns(table, [name], {name: "time"})[name].column
    if column is None or column.kind not in ("number", "date"):
        raise ValueError(f"--time needs a column of dates or numbers, which {quoted(name)} is not")
    return column
