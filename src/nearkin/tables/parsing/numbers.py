"""Split a cell into its number and the words around it: R$1,777, 1.234,5 kg, (12), 10k - 20k and 1h 25m.

What the words mean is decided for a whole column, in `notation`.
"""

import re
import unicodedata
from collections import Counter
from functools import cached_property, lru_cache
from math import nan
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables.parsing.dates import MONTH
from nearkin.tables.parsing.spellings import Spellings, plain
from nearkin.tables.parsing.units import CURRENCY_SIGN, Words, is_currency, words_in
from nearkin.tables.pool import worth_a_query

_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_DIGITS = rf"(?:[0-9]{{1,3}}(?:[{_GAPS}][0-9]{{3}})+(?:[.,][0-9]+)?|[0-9]+(?:[.,][0-9]+)*)(?:[eE][+-]?[0-9]+)?"
# The point of "Rs.500" is not a decimal mark, and that of "$.50" is.
_NUMBER = re.compile(rf"((?:(?<![\w.])[.,](?=[0-9]))?{_DIGITS})")
# Digits under each decimal mark. The other mark may group them in threes or, as in India, in twos and then three.
_UNDER_MARK = (
    r"^(?:[0-9]*\.?[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?)(?:[eE].*)?$",
    r"^(?:[0-9]*,?[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]+)?)(?:[eE].*)?$",
)
_MINUS = "-\N{MINUS SIGN}\N{EN DASH}"
_NEGATIVE = re.compile(rf"^ *[{_MINUS}]|[{_MINUS}](?:[a-z]{{0,3}}{CURRENCY_SIGN} *)?$")
_TRAILING_MINUS = re.compile(rf"-(?: |$|{CURRENCY_SIGN})")
_IN_BRACKETS = re.compile(rf"(?:{CURRENCY_SIGN} *|\([^()]*\) *)?\((?:[a-z]{{0,3}}{CURRENCY_SIGN} *)?")
# What may follow a negative amount in brackets: (12), (12k) and (12 €), but not (12 reviews).
_END_OF_BRACKETS = re.compile(rf" ?(?:[a-z]{{1,2}}|%|{CURRENCY_SIGN})?\)")
# A remark that holds a number, as in 240 kW (326 PS), is neither a part of the amount nor its unit.
_REMARK = re.compile(r" *\([^()]*\d[^()]*\)")
_FRACTION, _FRACTION_SIGN = re.compile(r" ([1-9]\d?)/(2|3|4|8|16)\b"), re.compile(r"(\d*)(\d)\N{FRACTION SLASH}")
# The unit that is meant by a bare number after these, as in 1h35, 5'7 and 4억 1300.
_NEXT_UNIT: dict[Words, Words] = {words_in("h"): ("min",), words_in("'"): words_in('"'), ("억",): ("만",)}
_ARABIC_MARKS = str.maketrans("\N{ARABIC THOUSANDS SEPARATOR}\N{ARABIC DECIMAL SEPARATOR}", " .")
# A spreadsheet's accounting format writes 0 as "$ -".
_ACCOUNTING_ZERO = re.compile(rf"{CURRENCY_SIGN} *-|- *{CURRENCY_SIGN}")
_POWER = re.compile(r"(?<=[^\W\d])[23]\b")  # that of m2, which is no further number
_ORDINAL = re.compile(r"^(?:st|nd|rd|th)\b")
_RANGE = re.compile(rf"([^,]*?) *(?:[{_MINUS}\N{{EM DASH}}~]|\bto\b|\.\.) *(.*)")
# What joins the parts of a code, a date or a file's name, as in INV-0017, 18-Dec, 12:30 and 12.jpg.
_JOINED_BEFORE, _JOINED_AFTER = re.compile(r"\w(?: ?[-_] |[-_/])$"), re.compile(r"[-_.:@]\w|[-,. ]*\d")
_HYPHENATED_UNIT = re.compile(r"-[a-z]{3,}")  # as in 15-inch
_NAMES_A_MONTH = re.compile(rf"(?<![a-z]){MONTH}(?![a-z])")
# A longer cell is prose.
_MOST_CHARACTERS, _MOST_WORDS = 60, 5

Pair = tuple[float, float]
"""A number read with a decimal point and with a decimal comma. It is NaN if it cannot be read that way."""


class Form(NamedTuple):
    """All of a cell but its first number, so that $12k and $15k have one form."""

    before: Words = ()
    after: tuple[Words, ...] = ((),)
    """The words that follow each of its numbers."""
    later: tuple[Pair, ...] = ()
    """Its numbers after the first: the upper end of a range, or parts to add."""
    sign: int = 1
    is_range: bool = False
    in_brackets: bool = False


class Amounts:
    """The distinct spellings of a column, each as a first number and a form. One that is no number has the form None.

    Attributes:
        first: Shaped (spelling, 2), a `Pair` for each.
        form_codes: Each spelling's position in `forms`.
    """

    def __init__(self, spellings: Spellings) -> None:
        self.spellings, count = spellings, len(spellings.distinct)
        self.first: Floats = np.full((count, 2), nan)
        self.form_codes: Ints = np.full(count, -1)
        codes: dict[Form | None, int] = {}
        if worth_a_query(count):
            self.first, around = _split_column(spellings.distinct)
            forms = [
                _form(*plain(f"|{text}|").casefold()[1:-1].split("0", 1)) if text else None for text in around.written
            ]
            split = np.array([codes.setdefault(form, len(codes)) for form in forms])[around.codes]
            self.form_codes = np.where(np.isnan(self.first).all(axis=1), -1, split)
        left = np.flatnonzero(self.form_codes < 0)
        for at, text in zip(left.tolist(), spellings.distinct.gather(left).to_list(), strict=True):
            self.first[at], form = split_number(plain(text).casefold())
            self.form_codes[at] = codes.setdefault(form, len(codes))
        self.forms = list(codes)

    @cached_property
    def rows_of_forms(self) -> Counter[Form]:
        rows = np.bincount(self.form_codes, self.spellings.counts, len(self.forms)).astype(int).tolist()
        return Counter({form: count for form, count in zip(self.forms, rows, strict=True) if form and count})

    def spellings_of(self, form: Form) -> Ints:
        return np.flatnonzero(self.form_codes == self.forms.index(form))


def split_number(text: str) -> tuple[Pair, Form | None]:
    """Plain, lower-case text as its first number and its form."""
    if not text.isascii():
        text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text).translate(_ARABIC_MARKS)
        text = _FRACTION_SIGN.sub(lambda sign: f"{sign[1] or 0} {sign[2]}/", text)  # `plain` has spelled out any ½
    if len(parts := _NUMBER.split(text, maxsplit=1)) == 1:
        return ((0.0, 0.0), Form()) if _ACCOUNTING_ZERO.fullmatch(text) else ((nan, nan), None)
    pair = _pair(parts[1])
    form = _form(parts[0], parts[2]) if pair[0] == pair[0] or pair[1] == pair[1] else None
    return (pair, form) if form else ((nan, nan), None)


def with_placeholder(text: str) -> str:
    """A cell as written, with {} in place of its first number."""
    return _NUMBER.sub("{}", text.strip(), count=1)


def _pair(digits: str) -> Pair:
    digits = digits if digits.isdigit() else re.sub(f"[{_GAPS}]", "", digits)
    return (
        float(digits.replace(",", "")) if re.match(_UNDER_MARK[0], digits) else nan,
        float(digits.replace(".", "").replace(",", ".")) if re.match(_UNDER_MARK[1], digits) else nan,
    )


def _split_column(texts: pl.Series) -> tuple[Floats, Spellings]:
    """A short cut for many spellings: their pairs, and each with 0 for its first number. An unusual one is NaN."""
    text, digits = pl.first(), pl.col("digits")
    is_usual = text.str.contains(r"^(?:[^\d]*[^\d.,]|[^\d]*\pL\.)?[0-9]") & ~text.str.contains("[¼-¾⅐-⅞]")
    parts = texts.to_frame().select(
        digits=pl.when(is_usual).then(text.str.extract(_DIGITS, 0).str.replace_many(list(_GAPS), [""])),
        around=pl.when(is_usual).then(text.str.strip_chars().str.replace(_DIGITS, "0")),
    )
    point = digits.str.replace_all(",", "", literal=True)
    comma = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    pairs = parts.select(
        point=pl.when(digits.str.contains(_UNDER_MARK[0])).then(point.cast(pl.Float64, strict=False)),
        comma=pl.when(digits.str.contains(_UNDER_MARK[1])).then(comma.cast(pl.Float64, strict=False)),
    )
    return pairs.to_numpy(writable=True), Spellings(parts["around"])


def _superscript(power: re.Match[str]) -> str:
    return "²³"[int(power[0]) - 2]


@lru_cache(maxsize=1024)
def _form(before: str, after: str) -> Form | None:
    before, after = "" if before == "pt" else before, _REMARK.sub("", after)  # PT1H30M is ISO's 1h30m
    if (fraction := _FRACTION.match(after)) and (share := int(fraction[1]) / int(fraction[2])) < 1:
        whole = _form(before, after[fraction.end() :])
        return whole._replace(after=whole.after * 2, later=((share, share),)) if whole and not whole.later else None
    if (
        len(before + after) > _MOST_CHARACTERS
        or _JOINED_BEFORE.search(before)
        or _NAMES_A_MONTH.search(f"{before} {after}")
    ):
        return None
    if (before + after).count("(") != (before + after).count(")"):
        return None
    leading, (between, *rest) = words_in(before, leading=True), _NUMBER.split(_POWER.sub(_superscript, after))
    if before[-1:].isalpha() and before[-1].isascii() and not (len(leading[-1]) > 1 and is_currency(leading[-1])):
        return None  # A11 or img12
    if len(leading) > _MOST_WORDS:
        return None
    sign, in_brackets = -1 if _NEGATIVE.search(before) else 1, bool(_IN_BRACKETS.fullmatch(before))
    if leading and is_currency(leading[-1]) and between.strip() == "mm":
        between = after = "m"  # millions, which would otherwise be millimeters
    if len(rest) == 2 and (span := _RANGE.fullmatch(between)) and words_in(span[2], leading=True) in ((), leading):
        if rest[0][0] == "0" and rest[0][1:2].isdigit():
            return None
        upper, (point, comma) = words_in(rest[1]), _pair(rest[0])
        end = (-point, -comma) if _NEGATIVE.search(span[2]) else (point, comma)
        return Form(leading, (words_in(span[1]) or upper, upper), (end,), sign, is_range=True, in_brackets=in_brackets)
    if (_JOINED_AFTER.match(after) and not _HYPHENATED_UNIT.fullmatch(after)) or (in_brackets and rest):
        return None
    parts = tuple(map(words_in, [between, *rest[1::2]]))
    if rest and not parts[-1]:
        parts = (*parts[:-1], _NEXT_UNIT.get(parts[-2], ()))
    are_units = all(len(words) == 1 for words in parts[:-1]) and len(set(parts)) == len(parts)
    if rest and are_units and all(words and words[0][0] != "/" for words in parts):
        return Form(leading, parts, tuple(map(_pair, rest[::2])), sign)
    if _TRAILING_MINUS.match(after) or (in_brackets and _END_OF_BRACKETS.match(after)):
        sign = -1
    trailing = words_in(_ORDINAL.sub("", after))
    return Form(leading, (trailing,), (), sign, in_brackets=in_brackets) if len(trailing) <= _MOST_WORDS else None
