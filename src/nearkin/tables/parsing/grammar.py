"""The grammar of a cell's numbers. It works on a pattern, so it knows nothing of the numerals' values or the column.

    cell     = words, {amount}
    amount   = quantity, [range word, quantity]             5-10 kg      $10k to $20k
    quantity = [sign], [currency], part, {part}, words      -$5/mo       2 hrs and 20 mins      5 ft 11
    part     = number, [unit]
    number   = numeral | fraction | power of ten            1,234.5      3/8      1 1/2         2.5 x 10^4

Every token belongs to some amount, so nothing is dropped here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.dates import is_english_month
from nearkin.tables.parsing.tokens import NUMERAL, Token, tokenize
from nearkin.tables.parsing.units import (
    MAGNITUDE,
    ORDINAL,
    Unit,
    Words,
    currency_code,
    languages_for,
    leading_key,
    vocabulary,
)


class Construct(StrEnum):
    """What some columns use the same signs for in another sense: 2-1 is a score, and 126/83 a blood pressure."""

    RANGE = "range"
    FRACTION = "fraction"
    SUM = "sum"
    NEGATIVE_BRACKETS = "negative brackets"
    TRAILING_MINUS = "trailing minus"


# The forms of a number that have several numerals.
_FORMS = {
    "negative power": "# x # ^ - #",
    "power": "# x # ^ #",
    "mixed fraction": "# # / #",
    "hyphenated fraction": "# - # / #",
    "fraction": "# / #",
}
_DOUBTFUL_FRACTIONS = ("fraction", "hyphenated fraction")
_RANGE_WORDS = {"-", "~", "..", "...", "to", "a", "à", "bis", "tot", "до"}
_SUM_WORDS = {"and", "&", ",", "und", "et", "y", "e", "и"}
# What may be all that stands between the numbers of a list, such as 1920x1080 or 50+8+2.
_JOINERS = {"x", "*", "+", "/", "-", ":", ",", ";"}
# The unit that is meant by a bare number after each of these, as in 1h35, 1m80, 5'7 and 4억 1300.
_NEXT_UNIT = {
    "h": "min",
    "hr": "min",
    "m": "cm",
    "'": "''",
    "ft": "in",
    "feet": "in",
    "st": "lb",
    "stone": "lb",
    "억": "만",
}
_DENOMINATORS = (2, 3, 4, 8, 16, 32, 64)
# What follows a price that has no cents: in Germany, Switzerland and India.
_ENDS_OF_A_ROUND_PRICE = [[",", "-"], [".", "-"], ["/", "-"]]
# A currency follows its number within this many tokens, as in 1,2 Mio. €.
_REACH_OF_A_CURRENCY = 2
# A word of up to this many letters that is glued to a number makes a code of it, as in A11, whatever follows.
_LONGEST_PREFIX = 3


@dataclass(frozen=True)
class Number:
    """One of the forms of a number. Its numerals are those of the pattern at `numerals`."""

    form: str
    numerals: range

    def values(self, numerals: Floats) -> Floats:
        """For each row of `numerals`. It is NaN where the form does not suit them, as a fraction does not 7/5."""
        own = numerals[:, self.numerals].T
        match self.form:
            case "zero":
                return np.zeros(len(numerals))
            case "fraction":
                return _usual_fraction(*own)
            case "hyphenated fraction":
                return own[0] + _usual_fraction(*own[1:])
            case "mixed fraction":
                whole, top, bottom = own
                return np.where(top < bottom, whole + top / bottom, np.nan)
            case "power" | "negative power":
                mantissa, base, exponent = own
                return np.where(base == 10, mantissa * 10 ** (exponent if self.form == "power" else -exponent), np.nan)
        return own[0]


def _usual_fraction(top: Floats, bottom: Floats) -> Floats:
    """NaN unless it is one that measures are given in. 4/5 and 2/8 are more likely scores."""
    in_lowest_terms = np.where(bottom == 3, top % 1 == 0, top % 2 == 1)
    return np.where((top < bottom) & np.isin(bottom, _DENOMINATORS) & in_lowest_terms, top / bottom, np.nan)


@dataclass(frozen=True)
class Part:
    """A number and, in a sum such as 1h 25m, its unit as written and as meant."""

    number: Number
    key: str = ""
    unit: Unit = Unit("", 1)  # noqa: RUF009


@dataclass(frozen=True)
class Quantity:
    """A number, or a sum of several, with all that follows it up to the next.

    Attributes:
        words: Those that follow it, less its currency. A sum has the unit of its first part, and is counted in that.
        joiner: What alone stands between it and the next number, as x does in 10 x 20, or " " if nothing does.
        is_code: Whether it is joined to a word, as in A11, INV-0017 and 12.jpg.
    """

    parts: tuple[Part, ...]
    sign: int = 1
    currency: str = ""
    words: Words = ()
    joiner: str = ""
    is_code: bool = False

    def values(self, numerals: Floats) -> Floats:
        """For each row of `numerals`. It is NaN where a part exceeds the unit before it, as in 6ft 183cm."""
        with np.errstate(all="ignore"):  # a cell may hold 1/0
            total = self.parts[0].number.values(numerals)
            for larger, part in pairwise(self.parts):
                size = part.number.values(numerals) * part.unit.size
                total = np.where(size <= larger.unit.size, total + size / self.parts[0].unit.size, np.nan)
        return self.sign * total


@dataclass(frozen=True)
class Amount:
    """A quantity, or the two ends of a range. `before` is the words since the last amount, or since the start."""

    ends: tuple[Quantity, ...]
    before: Words = ()

    @property
    def last(self) -> Quantity:
        """The end that has the words."""
        return self.ends[-1]

    @property
    def numerals(self) -> range:
        return range(self.ends[0].parts[0].number.numerals.start, self.last.parts[-1].number.numerals.stop)

    @property
    def constructs(self) -> set[Construct]:
        """Those whose sense shows in the values."""
        parts = [part for end in self.ends for part in end.parts]
        uses = {
            Construct.RANGE: len(self.ends) > 1,
            Construct.SUM: len(parts) > len(self.ends),
            Construct.FRACTION: any(part.number.form in _DOUBTFUL_FRACTIONS for part in parts),
        }
        return {construct for construct, is_used in uses.items() if is_used}


@lru_cache(maxsize=4096)
def parse(pattern: str, unused: tuple[Construct, ...] = ()) -> tuple[Amount, ...]:
    """The amounts in a pattern, without the constructs that its column leaves `unused`."""
    if NUMERAL not in pattern and "-" not in pattern:  # so that prose costs little; a dash may stand for zero
        return ()
    is_iso_duration = pattern.startswith(f"PT{NUMERAL}")  # PT1H30M is 1H30M
    tokens = list(tokenize(pattern[2:] if is_iso_duration else pattern))
    if zero := _accounting_zero(tokens):
        return (Amount((zero,)),)
    if NUMERAL not in pattern or any(token.is_word and is_english_month(token.written) for token in tokens):
        return ()
    inside = _inside_brackets(tokens)
    lead, quantities = _quantities(inside or tokens, with_fractions=Construct.FRACTION not in unused)
    if inside and Construct.NEGATIVE_BRACKETS not in unused:
        quantities = [replace(quantities[0], sign=-1)]
    if quantities[-1].words == ("-",) and not pattern.endswith(" -") and Construct.TRAILING_MINUS not in unused:
        quantities[-1] = replace(quantities[-1], sign=-1, words=())
    if Construct.SUM not in unused:
        quantities = _with_sums(quantities)
    ends = _with_shared_units(
        [(each,) for each in quantities] if Construct.RANGE in unused else _with_ranges(quantities)
    )
    befores = [lead, *((*each[-1].words, *each[-1].joiner.split()) for each in ends[:-1])]
    return tuple(map(Amount, ends, befores))


def _accounting_zero(tokens: list[Token]) -> Quantity | None:
    """A spreadsheet's accounting format writes 0 as `$ -`."""
    others = [token for token in tokens if token.text != "-"]
    if len(tokens) == 2 and len(others) == 1 and currency_code(others[0].written):
        return Quantity((Part(Number("zero", range(0))),))
    return None


def _inside_brackets(tokens: list[Token]) -> list[Token] | None:
    """The tokens without their brackets, if they are such as (12), $(12) or (12k), and not such as (12 reviews)."""
    texts = [token.text for token in tokens if token.text != "." and not currency_code(token.written)]
    is_bracketed = texts[:2] == ["(", NUMERAL] and texts[-1] == ")" and len(texts) <= 4
    if is_bracketed and (texts[2] in (")", "%") or (texts[2].isalpha() and len(texts[2]) <= 2)):
        return [token for token in tokens if token.text not in ("(", ")")]
    return None


def _quantities(tokens: list[Token], *, with_fractions: bool) -> tuple[Words, list[Quantity]]:
    """The words before the first number, and a quantity for each number."""
    texts = [token.text for token in tokens]
    # Each number, with where its tokens start and end.
    numbers: list[tuple[Number, int, int]] = []
    at = 0
    while NUMERAL in texts[at:]:
        start = texts.index(NUMERAL, at)
        form, at = _form_of_number(texts, start, with_fractions)
        numbers.append((Number(form, range(texts[:start].count(NUMERAL), texts[:at].count(NUMERAL))), start, at))
    previous_ends = [0, *(end for _, _, end in numbers[:-1])]
    openings = [
        _opening(tokens, earliest, start) for earliest, (_, start, _) in zip(previous_ends, numbers, strict=True)
    ]
    limits = [*(start for start, _, _ in openings[1:]), len(tokens)]
    quantities = []
    for (number, start, end), (_, sign, currency), limit in zip(numbers, openings, limits, strict=True):
        quantity = Quantity((Part(number),), sign, currency, is_code=not currency and _is_code(tokens, start, end))
        quantities.append(_with_following(quantity, tokens[end:limit], is_last=limit == len(tokens)))
    return _words(tokens[: openings[0][0]]), quantities


def _form_of_number(texts: list[str], start: int, with_fractions: bool) -> tuple[str, int]:
    """The form of the number that starts at a numeral, and where its tokens end."""
    for form, spelling in _FORMS.items():
        wanted = spelling.replace("#", NUMERAL).split()
        end = start + len(wanted)
        is_in_a_list = "/" in (*texts[end : end + 1], *texts[start - 1 : start])
        is_allowed = form not in _DOUBTFUL_FRACTIONS or (with_fractions and not is_in_a_list)
        if texts[start:end] == wanted and is_allowed:
            return form, end
    return "numeral", start + 1


def _opening(tokens: list[Token], earliest: int, numeral: int) -> tuple[int, int, str]:
    """Where the quantity of a numeral starts, and its sign and currency. Earlier tokens than `earliest` are taken."""
    start, sign, currency = numeral, 1, ""
    while start > earliest:
        at = start - 2 if tokens[start - 1].text == "." and start - 2 >= earliest else start - 1  # as in Rs. 500
        follows_a_number = at == earliest > 0
        code = currency_code(tokens[at].written)
        if code and not currency and (tokens[start].is_glued or not follows_a_number):
            currency = code
        elif tokens[at].text in ("-", "+") and sign > 0 and not follows_a_number and _is_sign(tokens, at):
            sign = -1 if tokens[at].text == "-" else 1
        else:
            break
        start = at
    return start, sign, currency


def _is_sign(tokens: list[Token], at: int) -> bool:
    """Whether a dash or a plus before a number is its sign. Those of A-1, 5kg-10kg and Floor - 3 are not."""
    if at == 0 or (at == 1 and currency_code(tokens[0].written) and not tokens[0].text.isalpha()):
        return True
    joins_a_word = tokens[at].is_glued and (tokens[at - 1].is_word or tokens[at - 1].text in (")", "%", "'", "''"))
    return tokens[at + 1].is_glued and not joins_a_word and not currency_code(tokens[at - 1].written)


def _is_code(tokens: list[Token], start: int, end: int) -> bool:
    """Whether the number in `tokens[start:end]` is part of a code or of a file's name."""
    after = tokens[end : end + 2]
    are_glued = len(after) == 2 and all(token.is_glued for token in after)
    if are_glued and after[0].text in (".", "_", "@") and after[1].is_word:
        return True
    if start == 0 or not tokens[start].is_glued:
        return False
    prefix = tokens[start - 1]
    before_prefix = tokens[start - 2] if start > 1 and prefix.is_glued else None
    if prefix.text in ("-", "_", "/", "="):
        is_a_unit = start > 2 and tokens[start - 3].text == NUMERAL  # 5W-40 and 120 mg/5 ml
        return bool(before_prefix and before_prefix.is_word and not is_a_unit)
    if not (prefix.is_word and prefix.text.isascii()):
        return prefix.text == "#"
    is_missing_a_space = len(prefix.written) > _LONGEST_PREFIX and bool(after) and after[0].is_word  # stars41 ratings
    return not (prefix.written in ("x", "v") or is_missing_a_space or _follows_a_numeral(tokens, start - 1))


def _follows_a_numeral(tokens: list[Token], at: int) -> bool:
    """Whether a word is glued to the numeral before it, as h is in 1h35."""
    return at > 0 and tokens[at].is_glued and tokens[at - 1].text == NUMERAL


def _with_following(quantity: Quantity, tokens: list[Token], *, is_last: bool) -> Quantity:
    """A quantity with the tokens that follow it: any currency, and then a joiner or its words."""
    if [token.text for token in tokens[:2]] in _ENDS_OF_A_ROUND_PRICE:
        tokens = tokens[2:]
    tokens = [token for token in tokens if token.text != "."]
    for at, token in enumerate(tokens[:_REACH_OF_A_CURRENCY]):
        if code := currency_code(token.written):
            quantity, tokens = replace(quantity, currency=code), [*tokens[:at], *tokens[at + 1 :]]
            break
        if not (token.is_word or token.text == "-"):
            break
    words = _words(tokens)
    if not is_last and (not words or (len(words) == 1 and words[0] in _JOINERS)):
        return replace(quantity, joiner="".join(words) or " ")
    parts_it_from_its_unit = len(tokens) > 1 and tokens[0].is_glued and tokens[1].is_word
    if parts_it_from_its_unit and words[0] == "-" and tokens[1].is_glued:  # 15-inch
        return replace(quantity, words=words[1:])
    if parts_it_from_its_unit and words[0] == "+":  # 30+ days
        return replace(quantity, words=(*words[1:], "+"))
    return replace(quantity, words=words)


def _words(tokens: Sequence[Token]) -> Words:
    return tuple(token.text for token in tokens if token.text != ".")


def _with_sums(quantities: list[Quantity]) -> list[Quantity]:
    """The quantities, with each run such as 9d 22h 19m as one."""
    joined, start = [], 0
    while start < len(quantities):
        total, end = quantities[start], start + 1
        while end < len(quantities) and (longer := _sum_of(quantities[start : end + 1])):
            total, end = longer, end + 1
        joined.append(total)
        start = end
    return joined


def _sum_of(run: list[Quantity]) -> Quantity | None:
    """Some quantities as one, if their units are of one dimension and ever smaller."""
    first, last = run[0], run[-1]
    if not all(each.words for each in run[:-1]) or any(each.sign < 0 for each in run[1:]):
        return None
    for language in languages_for([each.words for each in run]):
        meanings = vocabulary(language)
        keys, rests = map(list, zip(*(leading_key(each.words, meanings) for each in run), strict=True))
        if not keys[-1] and not last.joiner.strip("-"):
            keys[-1] = _NEXT_UNIT.get(keys[-2], "")
        is_joined = all(len(rest) <= 1 and set(rest) <= _SUM_WORDS for rest in rests[:-1])
        if is_joined and (units := _ever_smaller([meanings.get(key, ()) for key in keys])):
            parts = tuple(map(Part, (each.parts[0].number for each in run), keys, units))
            currency, words = first.currency or last.currency, (keys[0], *rests[-1])
            return replace(first, parts=parts, currency=currency, words=words, joiner=last.joiner)
    return None


def _ever_smaller(choices: list[tuple[Unit, ...]]) -> tuple[Unit, ...] | None:
    """A unit from each choice, each smaller than the last and by the least steps: in 1y 6m, m is a month."""

    def is_falling(units: tuple[Unit, ...]) -> bool:
        return all(unit.dimension == later.dimension and unit.size > later.size for unit, later in pairwise(units))

    return min(filter(is_falling, product(*choices)), key=lambda units: units[0].size / units[-1].size, default=None)


def _with_ranges(quantities: list[Quantity]) -> list[tuple[Quantity, ...]]:
    """The quantities, with the two ends of each range together."""
    amounts: list[tuple[Quantity, ...]] = []
    for quantity in quantities:
        if amounts and len(amounts[-1]) == 1 and (low := _lower_end(amounts[-1][0], quantity)):
            amounts[-1] = low, replace(quantity, currency=quantity.currency or low.currency)
        else:
            amounts.append((quantity,))
    return amounts


def _lower_end(low: Quantity, high: Quantity) -> Quantity | None:
    """`low` without its range word, if a range runs from it to `high`. Any unit of its own must suit that of `high`."""
    *words, range_word = low.words or (low.joiner,)
    own = tuple(words)
    if range_word not in _RANGE_WORDS or low.is_code or len({low.currency, high.currency} - {""}) > 1:
        return None
    if own != high.words[: len(own)] and not dimensions_of(own) & dimensions_of(high.words):
        return None
    return replace(low, words=own, joiner="")


def _with_shared_units(amounts: list[tuple[Quantity, ...]]) -> list[tuple[Quantity, ...]]:
    """In 50+8 MP and 10 x 20 cm, each number has the words of the last. In 2 x 500 ml, the first is a count."""
    shared = list(amounts)
    for at in reversed(range(len(shared) - 1)):
        own, words = shared[at][-1], shared[at + 1][-1].words
        is_size = own.joiner in ("x", "*") and "length" in dimensions_of(words)
        if not own.words and (own.joiner in ("+", "/") or is_size):
            shared[at] = (*shared[at][:-1], replace(own, words=words))
    return shared


@lru_cache(maxsize=4096)
def dimensions_of(words: Words) -> frozenset[str]:
    """Those that the start of `words` may be a unit of. A short word in Latin letters counts only in English."""
    found: set[str] = set()
    for language in languages_for([words]):
        key, _ = leading_key(words, vocabulary(language))
        if key and (language == "en" or len(key) > 2 or not key.isascii()):
            found |= {unit.dimension for unit in vocabulary(language)[key]}
    return frozenset(found)


def measures_of(words: Words) -> frozenset[str]:
    """The `dimensions_of` some words that are neither magnitudes nor ordinals."""
    return dimensions_of(words) - {MAGNITUDE, ORDINAL}
