"""Surveying a training table's columns together, and choosing those to compare."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from nearkin.display.messages import for_each, listed, raise_together
from nearkin.tables.parsing.cells import Cells, quick_numbers
from nearkin.tables.parsing.conventions import Evidence, Settlement
from nearkin.tables.pool import map_columns
from nearkin.tables.schema import identifiers
from nearkin.tables.schema.finding import A_COUNTER, AN_ID, CONSTANT, EMPTY, NOT_COMPARABLE, Finding
from nearkin.tables.schema.places import are_degrees, named_pairs
from nearkin.tables.schema.quantities import may_hold_numbers
from nearkin.tables.schema.survey import survey
from nearkin.tables.table import Table

A_CODE = "a code of the label"
# The kind that a column has in each role.
_KINDS = {
    "categories": "category",
    "same": "category",
    "numbers": "number",
    "text": "text",
    "target": "target",
    "time": "time",
}


def select_columns(
    table: Table,
    names: list[str],
    roles: Mapping[str, str],
    answers: NDArray[Any] | None,
    target_mark: str | None,
    *,
    find_text: bool,
) -> tuple[dict[str, Finding], dict[str, str]]:
    """What each column is, and why any are set aside. `answers` are the rows' class codes or targets.

    `target_mark` is the target's decimal mark, which may show how the other numbers are written.
    """
    findings = survey_columns(table, names, roles, find_text=find_text, target_mark=target_mark)
    if not find_text and all(finding.objection for finding in findings.values()):
        findings = survey_columns(table, names, roles)
    reasons = {name: finding.objection for name, finding in findings.items() if finding.objection}
    reasons |= _leading_counter(table, findings)
    if answers is not None:
        codes = [name for name in findings if name not in reasons and _codes(findings[name], answers, len(findings))]
        reasons |= dict.fromkeys(codes, A_CODE)
    # A column that the user named is compared, if it can be.
    reasons = {name: why for name, why in reasons.items() if name not in roles or findings[name].column is None}
    reasons = _leaving_a_column(table, reasons, names, roles)
    compared = {name: finding for name, finding in findings.items() if name not in reasons}
    return findings | _places(compared, roles), reasons


def _leading_counter(table: Table, findings: Mapping[str, Finding]) -> dict[str, str]:
    """The first column, with the reason, if it numbers the rows. Less evidence will do there than elsewhere."""
    name = table.cells.columns[0]
    first = findings.get(name, Finding())
    if not first.column or first.values is None:
        return {}
    if first.column.kind != "number" or first.objection or first.companions:
        return {}
    if identifiers.is_loose_counter(first.values):
        return {name: A_COUNTER}
    is_a_file_without_names = not table.named and table.lines is not None
    return {name: AN_ID} if is_a_file_without_names and identifiers.is_serial_number(first.values) else {}


def _codes(finding: Finding, answers: NDArray[Any], columns: int) -> bool:
    """Whether a column, or any number that is read from it, gives the answers away."""
    numbers = [each for each in finding.companions if each.column and each.column.kind == "number"]
    return any(identifiers.is_code_of(each.values, answers, columns) for each in (finding, *numbers))


def _leaving_a_column(
    table: Table, reasons: dict[str, str], names: list[str], roles: Mapping[str, str]
) -> dict[str, str]:
    """Where nothing else is left, what looked like a code or a counter is the measurement, and a constant will do."""
    for doubtful in (A_CODE, A_COUNTER, CONSTANT):
        if len(reasons) == len(names):
            reasons = {name: why for name, why in reasons.items() if why != doubtful}
    if len(reasons) < len(names):
        return reasons
    for name in names:
        table.require_values(name)
    can_be_used = any(name not in roles and why not in (EMPTY, NOT_COMPARABLE) for name, why in reasons.items())
    advice = " Name one in --use." if can_be_used else ""
    raise ValueError(f"{table.name} has no column to compare: {described(reasons)}.{advice}")


def _places(findings: Mapping[str, Finding], roles: Mapping[str, str]) -> dict[str, Finding]:
    """The numbers that are latitudes and longitudes, by their names and ranges."""
    numbers = {
        name: (finding.column, finding.values)
        for name, finding in findings.items()
        if finding.column and finding.column.kind == "number" and finding.values is not None
        if roles.get(name) != "numbers" and finding.column.slot == 0
    }
    places = {}
    for pair in named_pairs(numbers):
        (latitude, north), (longitude, east) = (numbers[name] for name in pair)
        if are_degrees(north, east):
            column = replace(latitude, kind="latitude", longitude=longitude.name)
            places[latitude.name] = replace(findings[latitude.name], column=column)
            places[longitude.name] = replace(findings[longitude.name], column=replace(longitude, kind="longitude"))
    return places


def survey_columns(
    table: Table,
    names: list[str],
    roles: Mapping[str, str],
    other_columns: Sequence[str] = (),
    *,
    find_text: bool = True,
    target_mark: str | None = None,
) -> dict[str, Finding]:
    """Examine some columns. `other_columns` are other compared columns, which may show how numbers are written.

    Only compared columns are evidence, so each is first read in its likeliest way to see if it will be compared.
    """
    evidence = _evidence(table, names)
    if any(own.ambiguous and not (own.clear_choice() or own.inferred) for own in evidence.values()):
        evidence |= _evidence(table, other_columns)
    likeliest = {name: own.likeliest for name, own in evidence.items()}
    findings = _surveyed(table, likeliest, roles, find_text)
    settled = _settled(table, evidence, findings, roles, target_mark)
    turned = {name: convention for name, convention in settled.items() if convention != likeliest[name]}
    return findings | _surveyed(table, turned, roles, find_text)


def _surveyed(
    table: Table, conventions: Mapping[str, str | None], roles: Mapping[str, str], find_text: bool
) -> dict[str, Finding]:
    """The columns of `conventions`, each read by its own. An error names every column that has one."""
    numbers = quick_numbers([table.cells[name] for name in conventions], list(conventions.values()), len(table))
    quick = dict(zip(conventions, numbers.T, strict=True))

    def survey_one(name: str) -> Finding | ValueError:
        cells = Cells(table, name, quick[name], conventions[name])
        try:
            return survey(cells, kind=_KINDS.get(roles.get(name, "")), wanted=name in roles, find_text=find_text)
        except ValueError as error:
            return error

    results = map_columns(survey_one, list(conventions), len(table))
    raise_together([result for result in results if isinstance(result, ValueError)])
    return {name: result for name, result in zip(conventions, results, strict=True) if isinstance(result, Finding)}


def _settled(
    table: Table,
    evidence: Mapping[str, Evidence],
    findings: Mapping[str, Finding],
    roles: Mapping[str, str],
    target_mark: str | None,
) -> dict[str, str | None]:
    """The convention of each compared column of numbers or dates.

    The numbers in a list or a text are only a second reading, so they are evidence but never cause an error.
    """
    compared = {name: found.column for name, found in findings.items() if name in roles or not found.objection}
    own = [name for name, column in compared.items() if column and column.kind == evidence[name].kind]
    inside = [name for name, column in compared.items() if column and column.notation and column.kind != "number"]
    witnesses = {name: evidence[name] for name in (*own, *inside)}
    settlement = Settlement(witnesses, table, target_mark=target_mark)
    conventions = dict(zip(own, for_each(settlement.convention, own), strict=True))
    for name in inside:
        with suppress(ValueError):
            conventions[name] = settlement.convention(name)
    return conventions


def described(set_aside: Mapping[str, str]) -> str:
    """Columns, with the reasons for which they are set aside."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())


def _evidence(table: Table, names: Sequence[str]) -> dict[str, Evidence]:
    """What each column shows as dates or as numbers, whichever it has more of."""

    def of_column(name: str) -> Evidence:
        numbers = Evidence("number").add(table, name, partial(may_hold_numbers, name=name))
        has_room_for_dates = 3 * numbers.counts.total() <= 2 * len(table)
        dates = Evidence("date").add(table, name) if has_room_for_dates else Evidence("date")
        are_dates = dates.counts and 2 * dates.counts.total() >= numbers.counts.total()
        return dates if are_dates else numbers.with_inference(table, name)

    return dict(zip(names, map_columns(of_column, names, len(table)), strict=True))
