"""One of the numbers that a column's cells hold, such as the storage in `8 GB RAM | 128 GB Storage`."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.conversion import Conversion, Sample, learn_conversions
from nearkin.tables.parsing.grammar import Amount, Quantity
from nearkin.tables.parsing.tokens import NUMERAL, words_in
from nearkin.tables.parsing.units import MAGNITUDE, MEASURES, ORDINAL, PER, PERIOD, Words, leading_key, vocabulary

_PLAIN_NUMBERS = Conversion(MAGNITUDE, "", 1.0, {})
_ORDINALS = Conversion(ORDINAL, "", 1.0, {})
# After a number, these start a remark or go on to something else. Any other token may be its unit.
_NO_UNITS = {"(", "[", ")", "]", "+", "*", "~", ",", ";", "|", "!", "?", "-"}
# In a column counted in k or M, a number was written in full if it is this many times the column's size, and if
# dividing it leaves at least this share of that size.
_IN_FULL, _LEAST_OF_SIZE = 10, 1 / 3000
# The upper end of a range whose ends differ in their magnitudes is at most this many times the lower.
_WIDEST_RANGE = 10


class Converted(NamedTuple):
    """What a slot makes of a quantity's words."""

    factors: list[float]
    """What its number is multiplied by. There are several if a word is new to the slot, and has several meanings."""
    units: Words
    """Those that it is then in, but for the slot's usual ones."""
    rest: Words
    """The words that did not convert."""
    dimensions: list[str]
    """Those of the words that did."""

    def unit_words(self) -> Words:
        """The words of `rest` that may change what the number means: the first, and that of any rate."""
        has_measure = any(dimension not in (MAGNITUDE, ORDINAL) for dimension in self.dimensions)
        first = () if has_measure or set(self.rest[:1]) <= _NO_UNITS else self.rest[:1]
        rates = tuple(word for per, word in zip(self.rest[:2], self.rest[1:], strict=False) if per in PER)
        return (*first, *rates)


@dataclass(frozen=True)
class Slot:
    """A number of a column's cells: how to find it among their others, and what its words mean.

    Attributes:
        before, after: The `anchors` by which it is found.
        conversions: A number with any of their words is converted.
        words: The other words that recur in a unit's place. A number with a word that is in neither is not read, since
            it may be in any unit. `NUMERAL` is among them if a number that has no slot may follow at once.
        currencies: The usual one or "", and then any others that recur.
        unit: The usual unit, as a key such as "kg".
        size: The power of ten above its numbers, or 0 if that is unknown.
        template: How it is written, such as "R${}". This holds no words that only a few rows had.
        has_ranges: Whether many of its amounts are ranges, so that their widths are a feature. A few would stand far
            from all other rows by that, so their ends go into their wordings instead.
    """

    before: Words = ()
    after: Words = ()
    conversions: tuple[Conversion, ...] = ()
    words: Words = ()
    currencies: Words = ("",)
    unit: str = ""
    size: float = 0
    template: str = "{}"
    has_ranges: bool = False

    def read(self, amount: Amount, numerals: Floats) -> tuple[Floats, Floats]:
        """The middle and the width of an amount, for each row of `numerals`. A range that falls is NaN."""
        converted = self.convert(amount.last)
        high = self._scaled(amount.last.values(numerals), converted)
        if len(amount.ends) == 1:
            return high, np.where(np.isnan(high), np.nan, 0)
        first = amount.ends[0]
        low = self._scaled(first.values(numerals), self.convert(first))
        if not first.words:  # In 5-8k both ends have the k, and in 900-1.2k only one can.
            shared = self._scaled(first.values(numerals), converted)
            stands_alone = (shared > high) & (MAGNITUDE in converted.dimensions) & (low * _WIDEST_RANGE > high)
            low = np.where(stands_alone, low, shared)
        width = np.where(low <= high, high - low, np.nan)
        return np.where(np.isnan(width), np.nan, (low + high) / 2), width

    def accepts(self, quantity: Quantity, *, runs_on: bool = False) -> bool:
        """Whether a quantity is in a unit that the slot knows. It `runs_on` if a number with no slot comes next."""
        converted = self.convert(quantity)
        is_cut_short = runs_on and len(converted.rest) <= 1 and "(" not in converted.rest
        unknown = {*converted.unit_words(), *([NUMERAL] if is_cut_short else [])} - set(self.words)
        return not unknown and self._accepts_currency(quantity.currency, converted)

    def wording(self, quantity: Quantity) -> Words:
        """What a quantity says besides its number and the usual unit."""
        converted, currency = self.convert(quantity), self._other_currency(quantity)
        if quantity.joiner:  # any words are those of the list's last number
            return (*currency, *quantity.joiner.split())
        return (*currency, *converted.units, *converted.rest)

    def other_unit(self, quantity: Quantity) -> Words:
        """The words by which a quantity is in another unit than those that convert to the usual one, if it is."""
        converted = self.convert(quantity)
        return (*self._other_currency(quantity), *converted.units, *converted.unit_words())

    def convert(self, quantity: Quantity) -> Converted:
        """Convert a quantity's magnitude, then its measure, and then its period, as far as it has them."""
        found = Converted([1.0], (), quantity.words, [])
        magnitudes = [each for each in self.conversions if each.dimension == MAGNITUDE] or [_PLAIN_NUMBERS]
        ordinals = [] if self.currencies[0] else [_ORDINALS]  # 5th is a spelling of 5, but not of $5
        measures = [each for each in self.conversions if each.dimension in MEASURES] or ordinals
        periods = [each for each in self.conversions if each.dimension == PERIOD]
        if len(quantity.parts) > 1:
            return self._converted_sum(quantity, [*magnitudes, *measures], [measures, periods])
        # In a column of lengths, a new m is no million.
        is_a_measure = any(each.possible_factors(quantity.words)[0] for each in measures)
        found = self._with_step(found, magnitudes, may_be_new=not is_a_measure)
        return self._with_step(self._with_step(found, measures), periods)

    def for_column(self, name: str) -> Self:
        """With any unit that ends the column's name, as in length_mm, if training showed none."""
        if not (named := unit_in(name)):
            return self
        conversions = self.conversions
        if not conversions and not any(self.currencies):
            conversions = learn_conversions([Sample(named, np.ones(1))])
            conversions = tuple(each for each in conversions if each.dimension != MAGNITUDE or len(conversions) == 1)
        return replace(self, conversions=conversions, words=(*self.words, *named))

    def keeping(self, words: Set[str]) -> Self:
        """Without any word of the training table that is not one of `words`."""
        stems = {stem(word) for word in words}

        def kept(anchors: Words) -> Words:
            return tuple(anchor for anchor in anchors if anchor in stems or is_dimension(anchor))

        is_kept = set(words_in(self.template.replace("{}", " "))) <= {*words, *self.unit.split()}
        return replace(
            self,
            before=kept(self.before),
            after=kept(self.after),
            words=tuple(word for word in self.words if word in words),
            unit=self.unit if self.conversions or self.unit in words else "",
            template=self.template if is_kept else "{}",
        )

    def is_sound(self) -> bool:
        return bool(self.currencies) and "{}" in self.template and self.size >= 0

    def _accepts_currency(self, currency: str, converted: Converted) -> bool:
        """A slot that has no currency takes any, but not in the place of its own unit: €5 is not 5 kg."""
        if not currency or any(self.currencies):
            return currency in ("", *self.currencies)
        scales = {each.unit for each in self.conversions if each.dimension not in MEASURES}
        has_own_unit = bool(set(self.unit.split()) - scales)
        shows_measure = any(dimension in MEASURES for dimension in converted.dimensions)
        shows_own_unit = shows_measure or bool(converted.unit_words())
        return shows_own_unit or not has_own_unit

    def _other_currency(self, quantity: Quantity) -> Words:
        return tuple(currency for currency in self.currencies[1:] if currency == quantity.currency)

    def _converted_sum(self, quantity: Quantity, own: list[Conversion], later: list[list[Conversion]]) -> Converted:
        """The grammar has settled what the units of a sum mean."""
        found, unit = Converted([1.0], (), quantity.words, []), quantity.parts[0].unit
        for conversion in own:
            if conversion.dimension == unit.dimension:
                found = _after_step(found, conversion, [unit.size / conversion.size], quantity.words[1:])
                for conversions in later:
                    found = self._with_step(found, conversions)
                break
        return found

    def _with_step(self, found: Converted, conversions: Sequence[Conversion], *, may_be_new: bool = True) -> Converted:
        """After the first of `conversions` that takes the next words: as training had them, or else as a new unit."""
        if not found.rest:
            return found
        for conversion in conversions:
            key, rest = leading_key(found.rest, conversion.factors)
            if key:
                return _after_step(found, conversion, [conversion.factors[key]], rest)
        for conversion in conversions if may_be_new and found.rest[0] not in self.words else ():
            factors, rest = conversion.possible_factors(found.rest)
            is_doubtful = len(found.rest[0]) == 1 or len(vocabulary("en").get(found.rest[0], ())) > len(factors)
            if conversion.dimension == MAGNITUDE and not conversion.factors and is_doubtful:
                factors = [factor for factor in factors if factor <= self.size]  # 1.75 m is seldom 1.75 million
            if factors:
                return _after_step(found, conversion, factors, rest)
        return found

    def _scaled(self, values: Floats, converted: Converted) -> Floats:
        """Numbers in the slot's unit. Of several factors, each takes the one that makes it most typical."""
        if converted.factors == [1]:
            return values if MAGNITUDE in converted.dimensions else self._in_magnitude(values)
        choices = values[:, None] * converted.factors
        oddness = np.abs(np.log10(np.abs(choices) / (self.size or 1)) + 1)
        return _without_rounding_error(choices[np.arange(len(values)), np.nan_to_num(oddness).argmin(axis=1)])

    def _in_magnitude(self, values: Floats) -> Floats:
        """Where numbers are counted in a magnitude, as among 40k and 55k, one such as 40,000 was written in full."""
        for conversion in self.conversions:
            if conversion.dimension == MAGNITUDE and conversion.unit and self.size:
                for factor in conversion.possible_factors((conversion.unit,))[0]:
                    scaled = values / (factor * conversion.size)
                    is_in_full = np.abs(values) > _IN_FULL * self.size
                    values = np.where(is_in_full & (np.abs(scaled) >= self.size * _LEAST_OF_SIZE), scaled, values)
        return values


def _after_step(found: Converted, conversion: Conversion, factors: list[float], rest: Words) -> Converted:
    units = found.units if conversion.is_usual else (*found.units, conversion.unit)
    products = [earlier * factor for earlier in found.factors for factor in factors]
    return Converted(products, units, rest, [*found.dimensions, conversion.dimension])


def _without_rounding_error(values: Floats) -> Floats:
    """To 14 digits, so that 1.1k is 1100 and not 1100.0000000000002."""
    scale = 10.0 ** (13 - np.floor(np.log10(np.abs(values)))).clip(0, 22)
    return np.where(np.isfinite(values * scale), np.rint(values * scale) / scale, values)


def unit_in(name: str) -> Words:
    """The last word of a name such as length_mm, or weight (kg)."""
    return words_in(name.translate(str.maketrans("_()[]", "     ")))[1:][-1:]


def is_dimension(anchor: str) -> bool:
    """Whether an anchor is such as <mass>, and no word of a cell."""
    return anchor.startswith("<") and anchor.endswith(">")


def stem(word: str) -> str:
    """Enough of a word to find a number by, whatever its ending."""
    return word[:4]
