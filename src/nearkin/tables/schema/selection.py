"""Surveying a training table's columns together, and choosing those to compare."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from nearkin.display.messages import listed, raise_together
from nearkin.tables.parsing.cells import Cells, quick_numbers
from nearkin.tables.parsing.conventions import Evidence, settle
from nearkin.tables.pool import map_columns
from nearkin.tables.schema import identifiers
from nearkin.tables.schema.places import are_degrees, named_pairs
from nearkin.tables.schema.survey import A_COUNTER, AN_ID, CONSTANT, Finding, survey
from nearkin.tables.table import Table

A_CODE = "a code of the label"
_KINDS = {"categories": "category", "numbers": "number", "target": "target", "text": "text", "same": "category"}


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
    first = findings.get(table.cells.columns[0], Finding())
    if first.column and first.column.kind == "number" and first.values is not None and not first.objection:
        if identifiers.is_loose_counter(first.values):
            reasons[first.column.name] = A_COUNTER
        elif not table.named and table.lines is not None and identifiers.is_serial_number(first.values):
            reasons[first.column.name] = AN_ID
    if answers is not None:
        for name, finding in findings.items():
            if name not in reasons and identifiers.is_code_of(finding.values, answers, len(findings)):
                reasons[name] = A_CODE
    reasons = {name: why for name, why in reasons.items() if name not in roles or findings[name].column is None}
    # Where nothing else is left, what looked like a code or a counter is the measurement, and a constant will do.
    for doubtful in (A_CODE, A_COUNTER, CONSTANT):
        if len(reasons) == len(findings):
            reasons = {name: why for name, why in reasons.items() if why != doubtful}
    if len(reasons) == len(findings):
        for name in names:
            table.require_values(name)
        raise ValueError(f"{table.name} has no column to compare: {described(reasons)}. Name one in --use.")
    return findings | _places({name: findings[name] for name in findings if name not in reasons}, roles), reasons


def _places(findings: Mapping[str, Finding], roles: Mapping[str, str]) -> dict[str, Finding]:
    """The numbers that are latitudes and longitudes, by their names and ranges."""
    numbers = {
        name: (finding.column, finding.values)
        for name, finding in findings.items()
        if finding.column and finding.column.kind == "number" and finding.values is not None
        if roles.get(name) != "numbers"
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

    def evidence_of(columns: Sequence[str]) -> dict[str, Evidence]:
        return dict(zip(columns, map_columns(partial(_evidence, table), columns, len(table)), strict=True))

    evidence = evidence_of(names)
    if any(own.ambiguous and not (own.is_clear() or own.inferred) for own in evidence.values()):
        evidence |= evidence_of(other_columns)

    def surveyed(conventions: dict[str, str | None]) -> dict[str, Finding]:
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

    likeliest = {name: own.likeliest for name, own in evidence.items()}
    findings = surveyed(likeliest)
    compared = {
        name: evidence[name]
        for name, finding in findings.items()
        if finding.column and finding.column.kind == evidence[name].kind and (name in roles or not finding.objection)
    }
    settled = settle(compared, table, {}, target_mark=target_mark)
    return findings | surveyed({name: way for name, way in settled.items() if way != likeliest[name]})


def described(set_aside: Mapping[str, str]) -> str:
    """Columns, with the reasons for which they are set aside."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in by_reason.items())


def _evidence(table: Table, name: str) -> Evidence:
    dates = Evidence("date").add(table, name)
    numbers = Evidence("number").add(table, name).with_inference(table, name)
    return dates if dates.counts and 2 * dates.counts.total() >= numbers.counts.total() else numbers
