"""Which of the words beside a column's numbers convert to one another, such as g and kg or k and M, and by what.

Words convert only where that is sure. A word such as kg is sure by itself. One such as m, which may be a meter, a
minute, a month or a million, takes the meaning that the column's other cells bear out. Failing that it converts to
nothing, and stays in the cell's wording, where it keeps its rows apart.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.grammar import Part
from nearkin.tables.parsing.languages import unit_spellings
from nearkin.tables.parsing.units import (
    MAGNITUDE,
    MEASURES,
    ORDINAL,
    PERIOD,
    UNITS,
    Unit,
    Words,
    languages_for,
    leading_key,
    vocabulary,
)

USUAL_SHARE = 1 / 3
"""A unit is the usual one, which cells may leave out, if it and those that convert to it are in more rows than this."""
# Doubtful words convert only if they make up this share of the column's words. The letters of seats 12A to 12F do not.
_EXPLAINED = 0.8
# Plain numbers beside 40k have left the k out, unless they are this many times as large as the small ones that have it.
_PLAIN_TO_SCALED = 10
# A gap is the ratio between two converted numbers that have none between them. Any up to this is usual.
_USUAL_GAP = 10
# The widest gap that doubtful words may leave: by themselves, so that 2.6L and 2.6T are no lakh and trillion, and
# beside a sure word or a currency.
_WIDEST_GAP, _WIDEST_GAP_BESIDE_SURE = 100, 3000
# No more ways to read a column's doubtful words are tried.
_MOST_MEANINGS = 64


@dataclass(frozen=True)
class Conversion:
    """The words of one dimension that a column's numbers have.

    Attributes:
        unit: The key of the one in which they are counted, or "" for plain numbers.
        size: That of `unit`, as in `UNITS`.
        factors: What each key that training had multiplies its number by.
        is_usual: Whether a number with no such word is taken to be in `unit`.
        language: That in which any other word is looked up.
    """

    dimension: str
    unit: str
    size: float
    factors: dict[str, float]
    is_usual: bool = True
    language: str = "en"

    def possible_factors(self, words: Words) -> tuple[list[float], Words]:
        """Those of the unit that `words` start with, for each of its meanings, and the words after it."""
        meanings = vocabulary(self.language)
        key, rest = leading_key(words, meanings)
        return [unit.size / self.size for unit in meanings.get(key, ()) if unit.dimension == self.dimension], rest

    def is_sound(self) -> bool:
        return self.dimension in UNITS and self.size > 0 and self.language in ("en", *unit_spellings())


@dataclass(frozen=True, eq=False)
class Sample:
    """Some numbers of a training column that have the same words. A sum such as 1h 25m has several `parts`."""

    words: Words
    numbers: Floats
    parts: tuple[Part, ...] = ()
    is_money: bool = False
    had_usual_unit: bool = False
    """Whether an earlier step has converted a word of theirs that cells may leave out."""

    @property
    def has_other_unit(self) -> bool:
        """Whether they are in some unit already, whatever their `words` say."""
        return self.is_money or self.had_usual_unit

    def may_be(self, dimension: str) -> bool:
        """The grammar has settled that of a sum."""
        return len(self.parts) < 2 or self.parts[0].unit.dimension == dimension


@dataclass(frozen=True, eq=False)
class _Candidate:
    """One dimension of one language, and the samples whose words start with a unit of it, by that unit's key."""

    dimension: str
    language: str
    samples: dict[str, list[Sample]]

    @property
    def rows(self) -> Counter[str]:
        """How many rows have each key, in any part of a sum."""
        rows: Counter[str] = Counter()
        for key, samples in self.samples.items():
            for sample in samples:
                rows.update(dict.fromkeys([key, *(part.key for part in sample.parts[1:])], len(sample.numbers)))
        return rows

    @property
    def explained(self) -> int:
        return sum(map(_rows, self.samples.values()))

    def meanings(self, key: str) -> list[Unit]:
        """What a key may mean. The order of a sum's parts settles that."""
        parts = (part for samples in self.samples.values() for sample in samples for part in sample.parts)
        in_sums = sorted({part.unit for part in parts if part.key == key and part.unit.dimension == self.dimension})
        return in_sums or [unit for unit in vocabulary(self.language)[key] if unit.dimension == self.dimension]

    def is_sure(self, key: str) -> bool:
        """Any letter is the symbol of something, but k is always a thousand."""
        is_letter = len(key) == 1 and key.isascii() and key.isalpha() and key != "k"
        is_short_abroad = len(key) == 2 and key.isascii() and key not in vocabulary("en")
        is_a_measure_too = self.dimension == MAGNITUDE and len(vocabulary(self.language).get(key, ())) > 1
        return len(self.meanings(key)) == 1 and not (is_letter or is_short_abroad or is_a_measure_too)


def learn_conversions(samples: Sequence[Sample], named_unit: Words = ()) -> tuple[Conversion, ...]:
    """Those of a column's magnitudes, its measures and its periods. Its name may end in a unit, as length_mm does."""
    total = _rows(samples)
    bare = _rows([sample for sample in samples if not sample.words])
    named = leading_key(named_unit, vocabulary("en"))[0] if total / 2 < bare < total else ""
    if named:
        samples = [sample if sample.words else replace(sample, words=named_unit) for sample in samples]
    magnitudes = _magnitudes(samples)
    samples = _after(magnitudes, samples)
    measures = _measures([sample for sample in samples if not sample.is_money], MEASURES, samples, named)
    samples = _after(measures, samples)
    periods = _measures(samples, [PERIOD], samples, named)
    return (*magnitudes, *measures, *periods)


def _magnitudes(samples: Sequence[Sample]) -> list[Conversion]:
    """The conversion of a column's magnitudes, if it has any. Of several languages, the one that fits best is taken."""
    # The m beside km is no million.
    measures = _candidates([sample for sample in samples if not sample.is_money], MEASURES)
    claimed = {key for candidate in measures if len(candidate.rows) > 1 for key in candidate.samples}
    choices = []
    for candidate in _candidates(samples, [MAGNITUDE]):
        own = {key: some for key, some in candidate.samples.items() if candidate.is_sure(key) or key not in claimed}
        if own and (choice := _magnitudes_of(replace(candidate, samples=own), samples)):
            choices.append(choice)
    return [min(choices, key=lambda choice: choice[:2])[2]] if choices else []


def _magnitudes_of(candidate: _Candidate, samples: Sequence[Sample]) -> tuple[int, float, Conversion] | None:
    """A conversion, after the two measures by which the best is least: the rows that it leaves out, and its gap."""
    scaled = [sample for some in candidate.samples.values() for sample in some]
    # Beside 177 tys. km, a plain number is such as 177 000 km.
    rests = {leading_key(sample.words, candidate.samples)[1][:1] for sample in scaled}
    unscaled = list(set(samples) - set(scaled))
    plain = [sample for sample in unscaled if sample.words[:1] in {*rests, ()}]
    unexplained = _rows(unscaled) - _rows(plain)
    if _leave_out_the_magnitude(plain, scaled):
        plain = []
    if len(candidate.rows) == 1 and not plain:
        return (unexplained, _USUAL_GAP, _lone_unit(candidate)) if _may_be_left_out(candidate, samples) else None
    if not (choice := _likeliest_sizes(candidate, plain, unexplained)):
        return None
    gap, sizes = choice
    return unexplained, gap, Conversion(MAGNITUDE, "", 1.0, sizes, language=candidate.language)


def _leave_out_the_magnitude(plain: list[Sample], scaled: list[Sample]) -> bool:
    """Whether some plain numbers are such as 60 among 40k and 55k."""
    if _rows(plain) > _rows(scaled):
        return False
    own, others = _sizes(plain), _sizes(scaled)
    return not (len(own) and len(others) and np.median(own) > _PLAIN_TO_SCALED * np.quantile(others, 0.1))


def _measures(
    samples: Sequence[Sample], dimensions: list[str], column: Sequence[Sample], named: str
) -> list[Conversion]:
    """The conversions of some `samples` of a `column`, with that of the most rows first. No word is in two."""
    worded = _rows([sample for sample in samples if sample.words])
    conversions: list[Conversion] = []
    for candidate in sorted(_candidates(samples, dimensions), key=lambda candidate: -candidate.explained):
        is_usual = not conversions and _may_be_left_out(candidate, column)
        rows = candidate.rows
        taken = {key for conversion in conversions for key in conversion.factors}
        if candidate.dimension in [conversion.dimension for conversion in conversions]:
            continue
        if candidate.dimension == ORDINAL:
            if _are_ordinals(candidate) and taken.isdisjoint(rows):
                conversions.append(_ordinals(candidate, column))
        elif len(rows) == 1:
            # A lone m may be a meter or a minute, and a later table will show which.
            if is_usual or (conversions and conversions[0].unit in rows and len(conversions[0].factors) == 1):
                conversions.append(_lone_unit(candidate))
        elif taken.isdisjoint(rows) and (choice := _likeliest_sizes(candidate, [], worded - candidate.explained)):
            sizes = choice[1]
            unit = named if named in sizes else max(sorted(rows), key=rows.__getitem__)
            factors = {key: size / sizes[unit] for key, size in sizes.items()}
            conversions.append(
                Conversion(candidate.dimension, unit, sizes[unit], factors, is_usual, candidate.language)
            )
    return conversions


def _may_be_left_out(candidate: _Candidate, column: Sequence[Sample]) -> bool:
    """Whether a unit is so common that cells without it are taken to be in it.

    Where the column has another such unit, some cell must have both, as $10/mo does. Otherwise they are alternatives,
    and $10 would be the same as 10%.
    """
    usual_rows = USUAL_SHARE * _rows(column)
    has_another = _rows([sample for sample in column if sample.has_other_unit]) > usual_rows
    are_together = any(sample.has_other_unit for samples in candidate.samples.values() for sample in samples)
    return candidate.explained > usual_rows and (are_together or not has_another)


def _are_ordinals(candidate: _Candidate) -> bool:
    """21st is one, and 12st is a weight."""
    return bool((_sizes(candidate.samples.get("st", [])) % 10 == 1).all())


def _ordinals(candidate: _Candidate, column: Sequence[Sample]) -> Conversion:
    """5th is a spelling of 5, unless the column is in a unit: beside $5 or 5 kg, it is another unit."""
    ordinals = {sample for samples in candidate.samples.values() for sample in samples}
    in_a_unit = [sample for sample in column if sample not in ordinals and (sample.words or sample.has_other_unit)]
    is_usual = _rows(in_a_unit) <= USUAL_SHARE * _rows(column)
    factors = dict.fromkeys(sorted(candidate.rows), 1.0)
    return Conversion(ORDINAL, "" if is_usual else "th", 1.0, factors, is_usual)


def _lone_unit(candidate: _Candidate) -> Conversion:
    [key] = candidate.rows
    size = candidate.meanings(key)[0].size
    return Conversion(candidate.dimension, key, size, {key: 1.0}, language=candidate.language)


def _likeliest_sizes(
    candidate: _Candidate, plain: list[Sample], unexplained: int
) -> tuple[float, dict[str, float]] | None:
    """The gap that the likeliest meanings leave, and each key's size; or None if they are in doubt.

    `plain` are numbers that stand as they are, and `unexplained` counts the rows whose words are of no such unit.
    """
    keys = sorted(candidate.rows)
    spans = {key: _sizes(samples) for key, samples in candidate.samples.items()} | {"": _sizes(plain)}
    choices = []
    for units in islice(product(*map(candidate.meanings, keys)), _MOST_MEANINGS):
        sizes = {key: unit.size for key, unit in zip(keys, units, strict=True)}
        choices.append((max(_USUAL_GAP, _widest_gap(spans, sizes)), sizes))
    gap, sizes = min(choices, key=lambda choice: choice[0])

    are_sure = [candidate.is_sure(key) for key in keys]
    samples = [sample for some in candidate.samples.values() for sample in some]
    has_support = any(are_sure) or any(sample.is_money or len(sample.parts) > 1 for sample in samples)
    is_plain_english = candidate.language == "en" and any(len(key) > 1 for key in keys)
    explains_the_column = candidate.explained >= _EXPLAINED * (candidate.explained + unexplained)
    unsupported_gap = _WIDEST_GAP if len(keys) > 1 else _USUAL_GAP  # the 1.6L beside 1998 is no lakh
    gap_is_likely = all(are_sure) or gap <= (_WIDEST_GAP_BESIDE_SURE if has_support else unsupported_gap)
    return (gap, sizes) if gap_is_likely and (is_plain_english or explains_the_column) else None


def _widest_gap(numbers: dict[str, Floats], sizes: dict[str, float]) -> float:
    """The largest ratio between two converted numbers that have none between them, and not the same word."""
    spans = sorted(
        np.multiply([own.min(), own.max()], sizes.get(key, 1)).tolist() for key, own in numbers.items() if len(own)
    )
    lows, highs = np.reshape(spans, (-1, 2)).T
    return float(np.max(lows[1:] / np.maximum.accumulate(highs)[:-1], initial=1))


def _candidates(samples: Sequence[Sample], dimensions: list[str]) -> Iterator[_Candidate]:
    """Those that any sample is of, English first. Another language must bring some meaning of its own."""
    english = vocabulary("en")
    for language in languages_for([sample.words for sample in samples]):
        meanings = vocabulary(language)
        by_key: dict[str, list[Sample]] = {}
        for sample in samples:
            by_key.setdefault(leading_key(sample.words, meanings)[0], []).append(sample)
        for dimension in dimensions:
            units = {key: {unit for unit in meanings.get(key, ()) if unit.dimension == dimension} for key in by_key}
            suited = {key: [each for each in by_key[key] if each.may_be(dimension)] for key in by_key if units[key]}
            own = {key: some for key, some in suited.items() if some}
            is_foreign = any(units[key] - {*english.get(key, ())} for key in own if len(key) > 1 or not key.isascii())
            if own and (language == "en" or is_foreign):
                yield _Candidate(dimension, language, own)


def _after(conversions: list[Conversion], samples: Sequence[Sample]) -> list[Sample]:
    """The samples without the words that convert. A lone word that may be a measure is left to be tried as one."""
    keys = {key for conversion in conversions for key in conversion.factors}
    if [conversion.dimension for conversion in conversions] == [MAGNITUDE] and conversions[0].unit:
        keys -= {key for key in keys if len(vocabulary("en").get(key, ())) > 1}
    usual_keys = {key for each in conversions if each.is_usual and each.unit for key in each.factors}
    remaining = []
    for sample in samples:
        if leading_key(sample.words, usual_keys)[0]:
            sample = replace(sample, had_usual_unit=True)
        if keys:
            sample = replace(sample, words=leading_key(sample.words, keys)[1], parts=())
        remaining.append(sample)
    return remaining


def _rows(samples: Sequence[Sample]) -> int:
    return sum(len(sample.numbers) for sample in samples)


def _sizes(samples: Sequence[Sample]) -> Floats:
    """The sizes of the samples' numbers, but for 0, which is the same in any unit."""
    sizes = np.abs(np.concatenate([[], *(sample.numbers for sample in samples)]))
    return sizes[(sizes > 0) & (sizes < np.inf)]
