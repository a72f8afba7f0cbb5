"""The notes on how a training table's columns were read. However many columns it has, they fit a screen."""

from collections.abc import Iterator, Mapping

from nearkin.display.messages import listed, quoted
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.finding import Finding
from nearkin.tables.schema.plan import COLUMNS_WITH_A_NOTE, Plan, stray_notes
from nearkin.tables.schema.selection import described

_WORDINGS_QUOTED = 4


def column_notes(plan: Plan, findings: Mapping[str, Finding]) -> Iterator[str]:
    """`findings` are those of the compared columns."""
    yield from stray_notes({name: finding.strays for name, finding in findings.items()})
    yield from _conversion_notes(plan)
    yield from _wording_notes(plan)
    yield from _number_notes(plan, findings)
    if plan.set_aside:
        yield f"Set aside {described(plan.set_aside)}. To compare one anyway, name it in --use."
    if plan.group in plan.set_aside:
        yield (
            f"Rows with the same {quoted(plan.group)} are held out together in tuning and scoring, as with --group, "
            "so the model is for ids that it has not met."
        )


def _conversion_notes(plan: Plan) -> list[str]:
    notes = {}
    for column, _ in plan.with_companions:
        if column.kind == "number" and (words := converted_words(column)):
            notes[column.name] = f"Converted {listed(words)} to {unit_name(column)} in {quoted(column.name)}."
    return _each_or_all(notes, "Converted the numbers of {} to one unit in each column.")


def _wording_notes(plan: Plan) -> list[str]:
    notes = {}
    for column, companions in plan.with_companions:
        if companions and companions[-1].kind == "category":
            notes[column.name] = _wording_note(column, companions[-1])
    return _each_or_all(notes, "Compared the wording in {} as categories, beside their values.")


def _number_notes(plan: Plan, findings: Mapping[str, Finding]) -> Iterator[str]:
    """On the columns whose cells hold several numbers, or numbers and words."""
    several_numbers, ordered = [], []
    for column, companions in plan.with_companions:
        numbers = [each for each in companions if each.kind == "number"]
        if numbers and column.kind != "number":
            ordered.append(column.name)
        elif any(each.slot != column.slot for each in numbers):
            several_numbers.append(column.name)
    if several_numbers:
        yield f"Compared each of the numbers in {listed(several_numbers)}."
    if mixed := [name for name, finding in findings.items() if finding.mixed]:
        yield f"Compared {listed(mixed)} as categories, because words are mixed in with the numbers."
    if ordered:
        yield f"Compared the numbers in {listed(ordered)}, as well as the cells as they are written."


def _wording_note(column: Column, wording: Column) -> str:
    """It quotes all but the usual wording, unless they are many, or are long because a cell has several numbers."""
    has_several = column.notation is not None and len(column.notation.slots) > 1
    others = [name.removeprefix("# ") for name in wording.categories[1:]]
    if has_several or len(others) > _WORDINGS_QUOTED:
        return f"The cells of {quoted(column.name)} are worded in several ways. Compared that too, as a category."
    return f"Compared {listed(others)} in {quoted(column.name)} as categories, beside its values."


def converted_words(column: Column) -> list[str]:
    """The words in a column of numbers, such as "lb" among kilograms, by which a number was converted."""
    conversions = column.notation.slots[column.slot].conversions if column.notation else ()
    return sorted(word for each in conversions if each.is_usual for word, factor in each.factors.items() if factor != 1)


def unit_name(column: Column) -> str:
    return quoted(column.unit) if column.unit else "plain numbers"


def _each_or_all(notes: Mapping[str, str], summary: str) -> list[str]:
    """The notes of a few columns, or else one that names them."""
    return [summary.format(listed(list(notes)))] if len(notes) > COLUMNS_WITH_A_NOTE else list(notes.values())
