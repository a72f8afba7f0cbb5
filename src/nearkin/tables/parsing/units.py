"""What the words beside a number can mean. Babel has their spellings in every language, and Pint their sizes.

Each takes some tenths of a second to load, so neither is asked until a column needs it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache
from math import log
from typing import Any

from nearkin.tables.parsing.spellings import UNSPACED, plain

Words = tuple[str, ...]
Factors = dict[str, float]
"""Words that convert to one another, each with its size. Among magnitudes, such as k and million, "" is 1."""

# Unicode's block of currency signs ends here. The later ones are wide or small forms, which `plain` folds.
_SIGNS = "".join(sign for sign in map(chr, range(0x20D0)) if unicodedata.category(sign) == "Sc")
CURRENCY_SIGN = f"[{_SIGNS}]"
_WORD = (
    rf"\([^)]*\)|[<>≤≥#′{_SIGNS}{UNSPACED}](?<!′)|′+|/ ?[^\s.,;:()]*|[^\s.,;:*+~≈()\[\]=!/<>#′\-−–{_SIGNS}{UNSPACED}]+"  # noqa: RUF001
)
_TRAILING, _LEADING = re.compile(_WORD), re.compile(rf"[a-z]{{1,3}}{CURRENCY_SIGN}|{_WORD}")
_ONE_SPELLING = str.maketrans({"'": "′", "’": "′", '"': "′′", "”": "′′", "²": "2", "³": "3"})  # noqa: RUF001

_ENGLISH = ("en", "en_GB", "en_IN", "en_CA")
# Temperatures are absent, since they do not convert by a factor.
_DIMENSIONS = ("duration", "length", "mass", "area", "volume", "digital", "speed", "power", "energy", "frequency")
# Common spellings that Babel lacks, each with one that it has.
_ALIASES = {"lac": "lakh", "mn": "million", "mil": "million"}
_ALIASES |= {"gm": "g", "ltr": "l", "cc": "cm3", "bhp": "hp", "sqyrd": "sqyd", "inche": "inch"}
# What makes a unit that of a rate. Pay by the hour or the day does not convert, since nobody works round the clock.
PER, _WORKING_TIME = ("/", "per"), {"hour", "day"}
_DIGIT_OF_ONE = re.compile(r"^0([^0]+)$")


def words_in(text: str, *, leading: bool = False) -> Words:
    """The words of plain, lower-case text, each in the singular. A remark in brackets is one word, and so is /mo."""
    return tuple(map(_singular, (_LEADING if leading else _TRAILING).findall(text.translate(_ONE_SPELLING))))


def _singular(word: str) -> str:
    return word.replace(" ", "").removesuffix("s") if len(word) > 2 else word


def leading_key(words: Words, factors: Collection[str]) -> tuple[str, Words]:
    """The longest start of `words` that is one of `factors`, or "", and the words that remain."""
    length = next((length for length in range(len(words), 0, -1) if "".join(words[:length]) in factors), 0)
    return "".join(words[:length]), words[length:]


def is_currency(word: str) -> bool:
    return word[-1] in _SIGNS or (word.isalpha() and len(word) <= 3 and word in _currencies())


def same_currency(word: str) -> str:
    """One spelling for each currency, so that Rs and ₹ are both inr. Any other word is unchanged."""
    return _currencies().get(word, word) if is_currency(word) else word


def conversions(keys: Collection[Words], *, abroad: bool) -> Iterator[Factors]:
    """The sets of words that convert, and that hold at least two of `keys`, English first.

    The empty key stands for plain numbers, which convert only to magnitudes. Other languages are tried if `abroad`.
    """
    for language in ("en", *(_languages() if abroad else ())):
        for factors in _conversions(keys, language):
            # Any single letter means something in some language.
            if language == "en" or not all(len(word) == 1 and word.isascii() for word in _matches(keys, factors)):
                yield factors


def _conversions(keys: Collection[Words], language: str) -> Iterator[Factors]:
    magnitudes = _with_aliases(_magnitudes(language)) if language == "en" else _magnitudes(language)
    if len(_matches(keys, magnitudes)) + (() in keys) > 1 and _matches(keys, magnitudes):
        yield magnitudes
    has_rates = any("".join(key).startswith(PER) for key in keys)
    for dimension in _DIMENSIONS:
        tables = [(_unit_names(language, dimension), 1)]
        if has_rates:
            tables.append((_rate_names(language, dimension), -1))
        for names, power in tables:
            if len(used := _matches(keys, names)) > 1:
                sizes = {word: list(filter(None, map(_size, names[word]))) for word in used}
                # The m beside h is a minute, and the m beside y is a month.
                sure = [log(some[0]) for some in sizes.values() if len(set(some)) == 1] or [0]
                yield {
                    word: min(some, key=lambda size: abs(log(size) - sum(sure) / len(sure))) ** power
                    for word, some in sizes.items()
                    if some
                }


def _matches(keys: Collection[Words], words: Collection[str]) -> set[str]:
    return {leading_key(key, words)[0] for key in keys} - {""}


@cache
def _languages() -> list[str]:
    from babel import localedata

    return sorted(name for name in localedata.locale_identifiers() if "_" not in name and name not in ("en", "root"))


@cache
def _data(language: str, subject: str) -> list[dict[str, Any]]:
    """Babel's tables on a subject, for a language and any of its regional forms that are used."""
    return [_locale(name).get(subject, {}) for name in (_ENGLISH if language == "en" else [language])]


@cache
def _locale(name: str) -> dict[str, Any]:
    import pickle
    from pathlib import Path

    from babel import localedata

    # Babel's own loader would keep all that it knows of every language, some 200 MB.
    data = pickle.loads(Path(localedata.resolve_locale_filename(name)).read_bytes())
    subjects = ("compact_decimal_formats", "unit_patterns", "currency_symbols", "months")
    return {subject: data.get(subject, {}) for subject in subjects}


def _key(text: str) -> str:
    return "".join(words_in(plain(text).casefold()))


def _patterns(lengths: dict[str, Any]) -> Iterator[Any]:
    """A subject's entries in their long, short and narrow forms, and for each plural."""
    forms = (plurals for plurals in lengths.values() if isinstance(plurals, dict))
    return (entry for plurals in forms for plural, entry in plurals.items() if plural != "per")


def _with_aliases(meanings: dict[str, Any]) -> dict[str, Any]:
    return {alias: meanings[word] for alias, word in _ALIASES.items() if word in meanings} | meanings


@cache
def _magnitudes(language: str) -> Factors:
    factors = {} if language == "en" else dict(_magnitudes("en"))
    for lengths in _data(language, "compact_decimal_formats"):
        for sizes in _patterns(lengths):
            for size, pattern in sizes.items():
                if word := _DIGIT_OF_ONE.match(pattern.pattern.replace("'", "")):
                    factors[_key(word[1])] = float(size)
    return factors | {"": 1.0}


@cache
def _unit_names(language: str, dimension: str) -> dict[str, list[str]]:
    """Each spelling's units, by Unicode's names for them, such as square-foot."""
    names: dict[str, list[str]] = {} if language == "en" else dict(_unit_names("en", dimension))
    for units in _data(language, "unit_patterns"):
        for unit, lengths in units.items():
            if unit.startswith(f"{dimension}-") and not unit.endswith("bit"):  # in lower case, mb is a megabyte
                for pattern in _patterns(lengths):
                    key = _key(pattern.replace("{0}", ""))
                    names[key] = [*names.get(key, ()), unit.removeprefix(f"{dimension}-")]
    for key, sides in _unit_names(language, "length").items() if dimension == "area" else ():
        names[f"sq{key}"] = names[f"{key}2"] = [f"square-{unit}" for unit in sides]
    return _with_aliases(names)


@cache
def _rate_names(language: str, dimension: str) -> dict[str, list[str]]:
    names = _unit_names(language, dimension).items()
    return {per + word: units for word, units in names if _WORKING_TIME.isdisjoint(units) for per in PER}


@cache
def month_numbers() -> dict[str, int]:
    """Each month's names in every language, but for those that name different months in two."""
    months: dict[str, set[int]] = {}
    for language in _languages():
        for names in _patterns(_data(language, "months")[0]):
            for number, name in names.items() if isinstance(names, dict) else ():
                months.setdefault(plain(name).casefold().removeprefix("de ").rstrip("."), set()).add(number)
    return {name: min(numbers) for name, numbers in months.items() if len(numbers) == 1}


@cache
def _size(unit: str) -> float | None:
    """In Pint's base units, if it knows the unit."""
    import pint

    try:
        return float(pint.get_application_registry()(unit.replace("-", " ")).to_base_units().magnitude)  # type: ignore[no-untyped-call]
    except pint.PintError:
        return None


@cache
def _currencies() -> dict[str, str]:
    """Each currency's code, by its symbols and by itself."""
    from babel.core import get_global

    codes = {code.lower(): code.lower() for code in get_global("all_currencies")}
    for language in (*_languages(), "en"):
        for symbols in reversed(_data(language, "currency_symbols")):
            codes |= {
                "".join(words_in(plain(symbol).casefold(), leading=True)): code.lower()
                for code, symbol in symbols.items()
            }
    return codes | {"rs": "inr"}
