"""From a labelled table to all that a model learns from: the plan, the features and the labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.tables.files import frames
from nearkin.tables.files.header import Expected
from nearkin.tables.names import counted, listed, quoted
from nearkin.tables.parsing.cells import Cells, Floats, plain_numbers
from nearkin.tables.read import read_whole
from nearkin.tables.schema import identifiers
from nearkin.tables.schema.labels import UNLABELED, Labels, read_labels
from nearkin.tables.schema.plan import Plan
from nearkin.tables.schema.survey import A_COUNTER, AN_ID, CONSTANT, Finding, survey
from nearkin.tables.table import Columns, Table, column_of


@dataclass(frozen=True, eq=False)
class Training:
    """The labelled rows of a table, ready to learn from. `features` equals `plan.features(table)`."""

    table: Table
    plan: Plan
    features: Floats
    labels: Labels
    notes: tuple[str, ...]


def read_training(
    source: Any,
    label: Any = None,
    *,
    labels: Any = None,
    ignore: Columns = (),
    id: str | int | None = None,
    use: Columns = (),
    categories: Columns = (),
    numbers: Columns = (),
    encoding: str | None = None,
) -> Training:
    """Read a labelled table and learn its plan. Columns are named as `find_column` describes.

    Args:
        source: Whatever `read_table` takes.
        label: The label column, or the `labels` themselves.
        labels: In place of `label`, a sequence with one label for each row. Text in it is taken literally.
        ignore: Columns to leave out.
        id: The column that names a row. It is not compared.
        use: Columns to compare although they look like ids, free text or constants.
        categories: Columns to compare as categories. If the label is among them, NA and ? are classes.
        numbers: Columns to compare as numbers.
        encoding: That of a text file, if it is not UTF-8.
    """
    if frames.is_column(label):
        label, labels = None, label  # as in scikit-learn's fit(X, y)
    table = read_whole(source, Expected(names=() if label is None else (str(label),)), encoding)
    table = replace(table, sample=None)  # all rows are evidence, so that their order cannot matter
    if not len(table):
        raise ValueError(f"{table.name} has no rows")
    label = None if label is None else table.find(label)
    id = None if id is None else table.find(id)
    roles = _roles(table, {"ignore": ignore, "use": use, "categories": categories, "numbers": numbers})
    table, found, notes = _labelled(table, label, labels, literal=roles.get(label or "") == "categories")
    implied = dict.fromkeys(frames.coded_categories(source), "categories") | ({} if id is None else {id: "ignore"})
    roles = implied | roles
    names = [name for name in table.cells.columns if name != label and roles.get(name) != "ignore"]
    findings = _survey_all(table, names, roles)
    set_aside = _set_aside(table, findings, roles)
    used = [finding for name, finding in findings.items() if name not in set_aside]
    columns = tuple(finding.column for finding in used if finding.column)
    plan = Plan(columns, tuple(table.cells.columns), label, id, set_aside, table.named, table.decimal)
    features = np.array([finding.values for finding in used]).T
    if mixed := [name for name in plan.names if findings[name].mixed]:
        notes.append(f"Compared {listed(mixed)} as categories, because words are mixed in with the numbers.")
    if set_aside:
        notes.append(f"Set aside {_reasons(set_aside)}. To compare one anyway, name it in --use.")
    return Training(table, plan, np.ascontiguousarray(features), found, (*table.notes, *notes))


def _roles(table: Table, options: dict[str, Columns]) -> dict[str, str]:
    """The option in which the user named each column."""
    roles: dict[str, str] = {}
    for option, columns in options.items():
        for name in table.find_all(columns):
            if roles.get(name, option) not in (option, "use"):
                raise ValueError(f"column {quoted(name)} is named in both --{roles[name]} and --{option}")
            roles[name] = option
    return roles


def _labelled(table: Table, label: str | None, labels: Any, *, literal: bool) -> tuple[Table, Labels, list[str]]:
    """The rows that have a label, their labels, and notes."""
    if label is not None:
        if f"{label} (2)" in table.cells.columns:
            raise ValueError(f"{table.name} has two columns called {quoted(label)}. Rename the one that is no label.")
        cells = column_of(table.cells, label)
    elif labels is not None:
        cells, literal = frames.to_series(labels), True
    else:
        raise ValueError(f"name the label column with --label. {table.name} has {listed(table.cells.columns)}.")
    if len(cells) != len(table):
        raise ValueError(f"{table.name} has {counted(len(table), 'row')} but {counted(len(cells), 'label')}")
    found, notes = read_labels(cells, literal=literal)
    kept = np.flatnonzero(found.codes != UNLABELED)
    if not len(kept):
        raise ValueError(f"no row of {table.name} has a label" + (f" in column {quoted(label)}" if label else ""))
    if len(kept) < len(table):
        notes.insert(0, f"Set aside {counted(len(table) - len(kept), 'row')} with no label.")
        table, found = table.take(kept), replace(found, codes=found.codes[kept])
    return table, found, notes


def _survey_all(table: Table, names: list[str], roles: dict[str, str]) -> dict[str, Finding]:
    if not names:
        advice = " Cells must be separated by commas, semicolons or tabs." * (table.cells.width == 1)
        raise ValueError(f"{table.name} has no column to compare besides the label and any left out.{advice}")
    plain = plain_numbers([table.cells.get_column(name) for name in names], table.decimal)
    findings = {}
    for position, name in enumerate(names):
        kind = {"categories": "category", "numbers": "number"}.get(roles.get(name, ""))
        findings[name] = survey(Cells(table, name, plain[:, position], table.decimal), kind=kind, wanted=name in roles)
    return findings


def _set_aside(table: Table, findings: dict[str, Finding], roles: dict[str, str]) -> dict[str, str]:
    """The columns to leave out, each with the reason."""
    reasons = {name: finding.objection for name, finding in findings.items() if finding.objection}
    first = findings.get(table.cells.columns[0], Finding())
    headerless_file = not table.named and table.lines is not None
    if headerless_file and first.column and first.values is not None and identifiers.is_serial_number(first.values):
        reasons[first.column.name] = AN_ID
    reasons = {name: why for name, why in reasons.items() if name not in roles or findings[name].column is None}
    # Where nothing else is left, what looked like a counter is the measurement, and constants are all there is.
    for doubtful in (A_COUNTER, CONSTANT):
        if len(reasons) == len(findings):
            reasons = {name: why for name, why in reasons.items() if why != doubtful}
    if len(reasons) == len(findings):
        raise ValueError(f"{table.name} has no column to compare: {_reasons(reasons)}. Name one in --use.")
    return reasons


def _reasons(set_aside: dict[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for name, reason in set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())
