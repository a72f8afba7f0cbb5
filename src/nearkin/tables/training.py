"""From a table to all that a model learns from: the plan, the features, and the labels or numbers to predict."""

import re
from collections.abc import Collection, Iterator, Mapping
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
from nearkin.tables.parsing.dates import check_calendar
from nearkin.tables.parsing.notation import ANY_NUMBER
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.read import ReadOptions, read_whole
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.identifiers import is_named_as_id, is_named_as_subject
from nearkin.tables.schema.labels import Labels
from nearkin.tables.schema.plan import Plan, stray_notes
from nearkin.tables.schema.selection import described, select_columns, survey_columns
from nearkin.tables.schema.survey import EMPTY, Finding
from nearkin.tables.table import Columns, Table, column_of
from nearkin.tables.targets import TrainingTargets, with_labels, with_targets

HIDDEN, FORMULAS, EARLIER_ANSWER = "hidden in the sheet", "formulas with no saved value", "an earlier answer"
REPEATED_ID = "an id that repeats"

# Ids that repeat in up to this share of the rows are slips.
_SHARE_OF_SLIPS = 0.1
# With fewer values, or more rows to each, a column such as store_id lists kinds that new rows will have too.
_FEWEST_IDS, _MOST_ROWS_OF_AN_ID = 10, 20


class TableOptions(ReadOptions, total=False):
    """How to read a training table, and what to make of its columns. `nearkin.fit` describes each."""

    id: str | int | None
    ignore: Columns
    use: Columns
    categories: Columns
    numbers: Columns
    text: Columns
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
    targets, id = None, options.get("id")
    if label is not None and labels is not None:
        raise ValueError("the labels were given twice: give either label or labels")
    if frames.is_column(label):
        label, labels = None, label  # as in scikit-learn's fit(X, y)
    if frames.is_column(target):
        target, targets = None, target
    is_number = target is not None or targets is not None
    if is_number and (label is not None or labels is not None):
        raise ValueError("give either --label, for classes, or --target, for a number, but not both")
    label, apart = (target, targets) if is_number else (label, labels)
    table = replace(read_labeled(source, label, **file_options(options)), conventions=None)
    if not len(table):
        raise ValueError(f"{table.name} has no rows")
    label, id, group, time = (None if name is None else table.find(name) for name in (label, id, group, time))
    if label is not None and label in (group, time):
        raise ValueError(f"column {quoted(label)} is to be predicted, so it cannot be --group or --time too")
    roles = _roles(table, options)
    same = table.find_all(options.get("same"))
    if wrong := [name for name in same if name == label or roles.get(name) in ("ignore", "text")]:
        raise ValueError(f"--same needs a column that is compared by its value, which {quoted(wrong[0])} is not")
    roles = {name: "ignore" for name in (id, group) if name is not None} | dict.fromkeys(same, "same") | roles
    rows_given, claimed = len(table), {label, time, *roles}
    table, unasked = _without_guesses(table, label, is_number, roles)
    unasked |= {name: HIDDEN for name in table.hidden if name not in claimed}
    names = [name for name in table.cells.columns if name not in (label, *unasked) and roles.get(name) != "ignore"]
    if not names:
        advice = " Name what separates its cells with --separator." * (table.cells.width == 1)
        advice += f" Name one in --use: {described(unasked)}." * bool(unasked)
        raise ValueError(f"{table.name} has no column to compare besides the label and any left out.{advice}")
    check_calendar(table, [*names, *filter(None, (label, id, group, time))])

    answers = TrainingTargets()
    if is_number:
        table, answers = with_targets(table, label, apart, names)
    elif labeled or label is not None or apart is not None:
        table, answers = with_labels(table, label, apart, literal=label is None or roles.get(label) == "categories")

    findings, set_aside = select_columns(
        table, names, roles, answers.values, answers.column.decimal if answers.column else None, find_text=find_text
    )
    set_aside |= {name: FORMULAS for name, why in set_aside.items() if why == EMPTY and table.formulas(name).any()}
    if answers.values is not None and group is None and time is None:
        candidates = [name for name in names if name not in roles] + [id] * (id not in (None, *names))
        only = [name for name in names if name not in set_aside]
        if group := _repeated_id(table, [name for name in candidates if name and [name] != only]):
            set_aside[group] = REPEATED_ID
    set_aside |= unasked
    used = _with_companions({name: finding for name, finding in findings.items() if name not in set_aside}, table)
    if unusable := [name for name in same if name not in used]:
        raise ValueError(f"--same needs a column with values, but {quoted(unusable[0])} is {set_aside[unusable[0]]}")
    columns = tuple(replace(found.column, same=name in same) for name, found in used.items() if found.column)
    marks = {column.decimal for column in columns} - {None}
    plan = Plan(
        columns,
        tuple(table.cells.columns),
        label,
        id,
        set_aside,
        table.named,
        decimal=marks.pop() if len(marks) == 1 else None,
        target=answers.column,
        group=group,
        time=time,
        time_column=None if time is None else _time_column(table, time),
        separator=table.separator,
    )
    table = replace(table, conventions={column.name: column.convention for column in columns})
    features = np.ascontiguousarray(np.array([finding.values for finding in used.values()]).T)
    notes = (*table.notes, *answers.notes, *_column_notes(table, plan, used))
    return Training(
        table, plan, features, answers.labels, notes, answers.targets, plan.groups(table), plan.times(table), rows_given
    )


def _with_companions(findings: dict[str, Finding], table: Table) -> dict[str, Finding]:
    """Each column, followed by the category of its units and recurring words, if it has one."""
    used = {}
    for name, finding in findings.items():
        used[name] = finding
        if finding.column and (companion := finding.column.companion()):
            free = distinct_names([*table.cells.columns, companion.name])[-1]
            used[free] = Finding(replace(companion, name=free), finding.companion)
    return used


def _column_notes(table: Table, plan: Plan, used: dict[str, Finding]) -> Iterator[str]:
    yield from stray_notes({name: finding.strays for name, finding in used.items()})
    for column in plan.columns:
        if column.notation and column.notation.factors:
            into = quoted(column.unit) if column.unit else "plain numbers"
            words = listed(sorted(column.notation.factors.keys() - {column.unit}))
            yield f"Converted {words} to {into} in {quoted(column.name)}."
        if column.notation and ANY_NUMBER in "".join(column.notation.units):
            yield f"Read only the first number in each cell of {quoted(column.name)}."
        if column.part_of:
            told_apart = [value.removeprefix("# ") for value in column.categories[1:]]
            yield f"Compared {listed(told_apart)} in {quoted(column.part_of)} as categories, beside its values."
    if mixed := [name for name, finding in used.items() if finding.mixed]:
        yield f"Compared {listed(mixed)} as categories, because words are mixed in with the numbers."
    if plan.set_aside:
        yield f"Set aside {described(plan.set_aside)}. To compare one anyway, name it in --use."
    if plan.group in plan.set_aside:
        yield (
            f"Rows with the same {quoted(plan.group)} are held out together in tuning and scoring, as with --group, "
            "so the model is for ids that it has not met."
        )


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


def _repeated_id(table: Table, names: list[str]) -> str | None:
    """The column, if any, that is named as an id and that gives each id a few rows, as a person's visits do."""
    found = []
    for name in names:
        if is_named_as_id(name) or is_named_as_subject(name):
            ids = Spellings(column_of(table.cells, name))
            counts = ids.counts[[key is not None for key in ids.keys]]
            repeats = counts.sum() - len(counts) > max(1, _SHARE_OF_SLIPS * len(table))
            is_small = is_named_as_subject(name) or counts.sum() <= _MOST_ROWS_OF_AN_ID * len(counts)
            is_whole = not any(re.fullmatch(r"-?\d*[.,]\d+", key or "") for key in ids.keys)
            if repeats and is_small and is_whole and len(counts) >= _FEWEST_IDS:
                found.append((is_named_as_subject(name), len(counts), name))
    return max(found)[2] if found else None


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
    column = survey_columns(table, [name], {name: "use"})[name].column
    if column is None or column.kind not in ("number", "date"):
        raise ValueError(f"--time needs a column of dates or numbers, which {quoted(name)} is not")
    return column
