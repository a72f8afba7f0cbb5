"""What the words beside a column's numbers mean: learned from the training table, and applied to any cell.

Words that convert, such as g and kg or k and M, scale their number. What remains of a cell's words is its unit.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables.parsing.conversion import MOST_UNITS, learn_conversion, unit_in
from nearkin.tables.parsing.numbers import Amounts, Form, with_placeholder
from nearkin.tables.parsing.units import (
    Factors,
    Words,
    conversions,
    is_currency,
    leading_key,
    same_currency,
    words_in,
)

NO_UNIT = -1
# In a column counted in k or M, a number was written in full if it is this many times the column's size, and if
# dividing it leaves at least this share of that size.
_IN_FULL, _LEAST_OF_SIZE = 10, 1 / 3000
IN_BRACKETS = "({})"
"""The template of a column in which brackets are no minus sign."""
ANY_NUMBER = "*"
"""In a unit, it stands for a second number that differs from cell to cell, and is not read."""
# A word or a unit recurs from this many rows, and this share of them.
_RECURRING_ROWS, _RECURRING_SHARE = 3, 0.0005


def recurs(rows: int, of: int) -> bool:
    return rows >= max(_RECURRING_ROWS, _RECURRING_SHARE * of)


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers.

    Attributes:
        base: The word in which values are counted, such as "kg", or "" for plain numbers.
        factors: What each word that converts multiplies its number by.
        units: Those that recur, the usual one first, each as words with spaces between them.
        template: How the column usually writes a number, such as "R${}".
        size: The power of ten above the column's numbers, or 0 if that is unknown.
    """

    base: str = ""
    factors: Factors = field(default_factory=dict)
    units: tuple[str, ...] = ()
    template: str = "{}"
    size: float = 0

    @classmethod
    def learn(cls, amounts: Amounts, plain_numbers: Floats, name: str) -> Self:
        """`plain_numbers` are the cells that have no words, and so are not among `amounts`."""
        forms = Counter(amounts.rows_of_forms) + Counter({Form(): len(plain_numbers)})
        notation, total = cls(*learn_conversion(amounts, plain_numbers, forms, name)), forms.total()
        # Among plain numbers, "Extremely likely 10" is one too.
        may_be_codes = 2 * sum(rows for form, rows in forms.items() if not any((form.before, *form.after))) <= total
        units: Counter[Words] = Counter()
        for form, rows in forms.items():
            if (scaled := notation._scaled(form)) and not (may_be_codes and _is_code(form, amounts)):
                units[scaled[1]] += rows
        if len({unit for unit in units if unit != _with_any_number(unit)}) > MOST_UNITS:  # such as floor 3 out of 8
            units, written = Counter(), units
            for unit, rows in written.items():
                units[_with_any_number(unit)] += rows
        ranked = sorted(units, key=lambda unit: (-units[unit], unit))[:MOST_UNITS]
        # Some cells may leave the unit out.
        usual = next((unit for unit in ranked if unit and 2 * units[unit] > total - units[()] / 2), (*ranked, ())[0])
        kept = [usual]
        for unit in ranked:
            if recurs(units[unit], total) and not _is_part(unit, (*usual, *unit_in(name))):
                kept.append(unit)
        notation = replace(notation, units=tuple(" ".join(unit) for unit in kept))
        # Brackets round every number, as in (1985), make none negative, unless they are round money.
        if forms and all(form.in_brackets and not any(map(is_currency, form.before)) for form in forms):
            return replace(notation, template=IN_BRACKETS)
        return replace(notation, template=notation._template(amounts))

    def read(self, amounts: Amounts, name: str, *, lenient: bool = True) -> tuple[Floats, Ints]:
        """Each spelling's value under either decimal mark, and the position of its unit, or NaN and NO_UNIT.

        Unless `lenient`, a cell's words must all be the column's.
        """
        codes, lines = np.full(len(amounts.forms), NO_UNIT), np.full((len(amounts.forms), 4), np.nan)
        for at, form in enumerate(amounts.forms):
            for notation in self._widening(form, name, lenient) if form else ():
                if form and (scaled := notation._scaled(form)):
                    codes[at] = self._code(scaled[1], form, name, lenient)
                    if codes[at] != NO_UNIT:
                        first, *others = scaled[0]
                        added = np.dot(others, form.later) * (1 if form.is_range else form.sign) if others else (0, 0)
                        sign = 1 if form.in_brackets and self.template == IN_BRACKETS else form.sign
                        lines[at] = sign * first, *added, form.is_range
                        break
        line, codes = lines[amounts.form_codes], codes[amounts.form_codes]
        low, added, is_range = line[:, :1] * amounts.first, line[:, 1:3], line[:, 3:] == 1
        values = np.where(is_range, np.where(low <= added, (low + added) / 2, np.nan), low + added)
        converted = np.abs(line[:, 0]) != 1
        values[converted] = _without_rounding_error(values[converted])
        return values, codes

    @cached_property
    def _factors(self) -> Factors:
        return {"".join(words_in(self.base)): 1.0} | self.factors

    @cached_property
    def _units(self) -> list[Words]:
        return [tuple(unit.split()) for unit in self.units] or [words_in(self.base)]

    def in_base(self, values: Floats) -> Floats:
        """Where the base is a magnitude, as among 40k and 55k, an amount such as 40,000 was written out in full."""
        if self.base and self.size and (far := np.abs(values) > _IN_FULL * self.size).any():
            for factors in conversions({words_in(self.base), ()}, abroad=True):
                scaled = values / factors[leading_key(words_in(self.base), factors)[0]]
                return np.where(far & (np.abs(scaled) >= self.size * _LEAST_OF_SIZE), scaled, values)
        return values

    def _scaled(self, form: Form) -> tuple[list[float], Words] | None:
        """The factor of each of a form's numbers, and its unit. A second part counts only if it converts."""
        keys, rests = zip(*(leading_key(words, self._factors) for words in form.after), strict=True)
        if form.is_range and rests[0] not in ((), rests[1]):
            return None
        if not (form.is_range or len(set(form.after)) == 1 or (all(keys) and not any(rests[:-1]))):
            unit = (*form.before, *form.after[0], ANY_NUMBER, *form.after[1])
            return ([1.0, 0.0], unit) if len(form.later) == 1 else None
        base = words_in(self.base) if keys[-1] else ()
        return [self._factors.get(key, 1.0) for key in keys], (*form.before, *base, *rests[-1])

    def _code(self, unit: Words, form: Form, name: str, lenient: bool) -> int:
        for each in (unit, _with_any_number(unit)):
            if each in self._units:
                return self._units.index(each)
        usual = self._units[0]
        if ANY_NUMBER in "".join(usual) and set(form.before) & set(usual) and form.after == ((),):
            return NO_UNIT  # in "ground out of 9", the only number is the second
        unit = tuple(word for word in unit if word not in unit_in(name))
        if lenient and not _is_part(unit, usual):
            # "From" and "(approx.)" change no unit, and neither does a currency where training named none.
            unit = tuple(word for word in unit if word in usual or not _is_remark(word, form))
            # After a number, a short word is more likely a unit than a currency: kg and ft are both.
            money = [word for word in unit if (word in form.before or not word.isalpha()) and is_currency(word)]
            if money and not any(is_currency(word) for word in usual if word not in words_in(self.base)):
                unit = tuple(word for word in unit if word not in money)
        return next((code for code, known in enumerate(self._units) if _is_part(unit, known)), NO_UNIT)

    def _widening(self, form: Form, name: str, lenient: bool) -> Iterator[Self]:
        """This notation, and then any that add a form's words to it by converting them, as lb does to kg."""
        yield self
        if not lenient:
            return
        known = [word for word in (self.base, *self.factors) if word] or ["".join(unit_in(name)), ""]
        for factors in conversions({*map(words_in, known), *form.after}, abroad=False):
            anchor = next((key for word in known if (key := "".join(words_in(word))) in factors), None)
            word = leading_key(form.after[-1], factors)[0]
            # 1.75 m in a column of heights is not 1.75 million.
            if anchor is not None and word and (anchor or len(word) > 1 or factors[word] <= self.size):
                scale = self._factors.get(anchor, 1.0) / factors[anchor]
                yield replace(self, factors={word: size * scale for word, size in factors.items() if word})

    def _template(self, amounts: Amounts) -> str:
        for form, _ in sorted(amounts.rows_of_forms.items(), key=lambda pair: (-pair[1], repr(pair[0]))):
            if form.sign > 0 and (scaled := self._scaled(form)) and scaled[1] == self._units[0] != ():
                example = min(amounts.spellings.distinct.gather(amounts.spellings_of(form)).to_list())
                before, _, after = with_placeholder(example).partition("{}")
                return (
                    f"{before}{{}}{after}"
                    if scaled[0] == [1]
                    else f"{before}{{}}{' '.join(('', *scaled[1][len(form.before) :]))}"
                )
        return "{}"


def _is_code(form: Form, amounts: Amounts) -> bool:
    """Whether a form is a word and then a whole number, which names a thing: Store 12, but not CHF 12 or Rated 4.5."""
    if not form.before or form.after != ((),):
        return False
    numbers = amounts.first[amounts.spellings_of(form)]
    are_plain = bool((numbers[:, 0] == numbers[:, 1]).all())
    return are_plain and not (
        form.before[-1] in "<>≤≥"
        or ((len(form.before[-1]) > 1 or not form.before[-1].isalpha()) and is_currency(form.before[-1]))
    )


def _with_any_number(unit: Words) -> Words:
    """Unless it has several, as a date does."""
    has_one = len(re.findall(r"\d+", re.sub(r"(?<=\d) (?=\d{3}\b)", "", " ".join(unit)))) == 1
    return tuple(dict.fromkeys(re.sub(r"\d+", ANY_NUMBER, word) for word in unit)) if has_one else unit


def _is_remark(word: str, form: Form) -> bool:
    return word[0] == "(" or (word in form.before and not is_currency(word))


def _is_part(unit: Words, of: Words) -> bool:
    """Whether a unit is another, or that with some words left out."""
    return set(unit) <= set(of) or (bool(of) and set(map(same_currency, unit)) <= set(map(same_currency, of)))


def _without_rounding_error(values: Floats) -> Floats:
    """To 14 digits, so that 1.1k is 1100 and not 1100.0000000000002."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (13 - np.floor(np.log10(np.abs(values)))).clip(0, 22)
        return np.where(np.isfinite(values * scale), np.rint(values * scale) / scale, values)
