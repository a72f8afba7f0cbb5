"""Column names: matching them whatever their case or spacing."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from nearkin.display.messages import SHOWN_CHARACTERS, counted, listed, quoted


def name_key(name: str) -> str:
    """What is left of a name without its case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Pair each wanted name with the one in `names` that it means, where there is one. Exact matches come first."""
    wanted, present = list(wanted), set(names)
    found = {name: name for name in wanted if name in present}
    if len(found) == len(wanted):
        return found
    spare: dict[str, list[str]] = {}
    for name in names:
        if name not in found:
            spare.setdefault(name_key(name), []).append(name)
    for name in wanted:
        if name not in found and len(spare.get(name_key(name), ())) == 1:
            found[name] = spare.pop(name_key(name))[0]
    return found


def find_name(column: str | int, names: Sequence[str], where: str = "the table", noun: str = "column") -> str:
    """The name in `names` that a user means by `column`, which may also be a sheet.

    That is a name or, failing that, a position: an int counts from 0, text such as "5" from 1, and a negative
    number from the end. "first" and "last" work too.
    """
    text = str(column)
    if found := match_names([text], names):
        return found[text]
    position = _position(text) if isinstance(column, str) else column
    if position is None:
        raise ValueError(
            f"{where} has no {noun} {quoted(text)}. {suggest(text, names, f'Its {noun}s are {listed(names)}.')}"
        )
    if not -len(names) <= position < len(names):
        raise ValueError(f"{where} has {counted(len(names), noun)}, so there is no {noun} {column}")
    return names[position]


def _position(text: str) -> int | None:
    try:
        number = int(text)
    except ValueError:
        return {"first": 0, "last": -1}.get(name_key(text))
    if number == 0:
        raise ValueError("there is no column 0: columns are counted from 1, or from -1 at the end")
    return number - 1 if number > 0 else number


def suggest(name: str, names: Sequence[str], otherwise: str = "") -> str:
    """A sentence for someone who asked for `name`: the nearest of `names`, or `otherwise`, or a list of them."""
    key = name_key(name)[:SHOWN_CHARACTERS]
    by_key = {name_key(other)[:SHOWN_CHARACTERS]: other for other in names}
    near = difflib.get_close_matches(key, by_key, n=1) or [other for other in by_key if key and key in other]
    if near:
        return f"Did you mean {quoted(by_key[near[0]])}?"
    return otherwise or f"Its columns are {listed(names)}."


def unnamed(count: int) -> list[str]:
    """Names for the columns of a table that has no header."""
    return [f"column_{position}" for position in range(1, count + 1)]


def distinct_names(header: Sequence[str]) -> list[str]:
    """A header with its gaps filled and its repeats numbered. A saved index, in first place, keeps its empty name."""
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    for position, (written, fallback) in enumerate(zip(header, unnamed(len(header)), strict=True)):
        name = stem = written if written or position == 0 else fallback
        while name in names:
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem} ({copies[stem]})"
        names[name] = None
    return list(names)
