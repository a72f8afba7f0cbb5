"""Pieces of messages and notes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_ERRORS_SHOWN = 20
SHOWN_CHARACTERS = 60
_SHOWN_ITEMS = 8

IN_COMMAND = ContextVar("in_command", default=False)
_OPTION = re.compile(
    r"(?<![^ (])--(?P<name>[a-z]+(?:-[a-z]+)*)"
    r"(?: (?:(?P<word>dmy|mdy|balanced|[.,](?= |$))|(?P<number>\d[\d.e+-]*\d|\d)))?"
)


def quoted(value: object) -> str:
    """A user's text for a message: in quotes, short, and with its control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "...")


def listed(values: Sequence[object]) -> str:
    """The first few of `values`, quoted, and how many more there are."""
    shown = ", ".join(quoted(value) for value in values[:_SHOWN_ITEMS])
    return shown if len(values) <= _SHOWN_ITEMS else f"{shown} and {len(values) - _SHOWN_ITEMS:,} more"


class NotForStoring(str):
    """A note that quotes rows which the model does not hold, so that a saved model or a report must leave it out."""


def counted(count: int, noun: str) -> str:
    """A count with its noun: 1 row, 2 rows."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def for_caller(message: str) -> str:
    """Messages are written with the command's options. Outside the command, those become Python's keywords."""

    def keyword(option: re.Match[str]) -> str:
        value = option["number"] or (option["word"] and f'"{option["word"]}"') or ""
        return f"{option['name'].replace('-', '_')}={value}"

    return message if IN_COMMAND.get() else _OPTION.sub(keyword, message)


@contextmanager
def errors_for_caller() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        error.args = tuple(for_caller(part) if isinstance(part, str) else part for part in error.args)
        raise


def for_each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` for every item. If any raise a ValueError, one is raised at the end, with a line for each."""
    results, errors = [], []
    for item in items:
        try:
            results.append(work(item))
        except ValueError as error:
            errors.append(error)
    raise_together(errors)
    return results


def raise_together(errors: list[ValueError]) -> None:
    if len(errors) > 1:
        lines = [str(error) for error in errors[:_ERRORS_SHOWN]]
        if len(errors) > _ERRORS_SHOWN:
            lines.append(f"And {counted(len(errors) - _ERRORS_SHOWN, 'more column')}.")
        raise ValueError("\n".join(lines))
    if errors:
        raise errors[0]
