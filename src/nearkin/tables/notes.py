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
    conversions, wordings, several_numbers, ordered = {}, {}, [], []
    for column, companions in plan.with_companions:
        if column.kind == "number" and (words := converted_words(column)):
            conversions[column.name] = f"Converted {listed(words)} to {unit_name(column)} in {quoted(column.name)}."
        if companions and companions[-1].kind == "category":
            wordings[column.name] = _wording_note(column, companions[-1])
        if column.kind != "number" and any(each.kind == "number" for each in companions):
            ordered.append(column.name)
        elif any(each.kind == "number" and each.slot != column.slot for each in companions):
            several_numbers.append(column.name)
    yield from _each_or_all(conversions, "Converted the numbers of {} to one unit in each column.")
    yield from _each_or_all(wordings, "Compared the wording in {} as categories, beside their values.")
    if several_numbers:
        yield f"Compared each of the numbers in {listed(several_numbers)}."
    if mixed := [name for name, finding in findings.items() if finding.mixed]:
        yield f"Compared {listed(mixed)} as categories, because words are mixed in with the numbers."
    if ordered:
        yield f"Compared the numbers in {listed(ordered)}, as well as the cells as they are written."
    if plan.set_aside:
        yield f"Set aside {described(plan.set_aside)}. To compare one anyway, name it in --use."
    if plan.group in plan.set_aside:
        yield (
            f"Rows with the same {quoted(plan.group)} are held out together in tuning and scoring, as with --group, "
            "so the model is for ids that it has not met."
        )


def _wording_note(column: Column, wording: Column) -> str:
    """It quotes the wordings but the usual one, if they are few. Those of several numbers are too long."""
    has_several = column.notation is not None and len(column.notation.slots) > 1
    others = [name.removeprefix("# ") for name in wording.categories[1:]]
    what = "the wording" if has_several or len(others) > _WORDINGS_QUOTED else listed(others)
    return f"Compared {what} in {quoted(column.name)} as categories, beside its values."


def converted_words(column: Column) -> list[str]:
    """Those of a column of numbers that changed a number."""
    conversions = column.notation.slots[column.slot].conversions if column.notation else ()
    return sorted(word for each in conversions if each.is_usual for word, factor in each.factors.items() if factor != 1)


def unit_name(column: Column) -> str:
    return quoted(column.unit) if column.unit else "plain numbers"


def _each_or_all(notes: Mapping[str, str], summary: str) -> list[str]:
    """The notes of a few columns, or else one that names them."""
    return [summary.format(listed(list(notes)))] if len(notes) > COLUMNS_WITH_A_NOTE else list(notes.values())
