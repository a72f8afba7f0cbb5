"""Which of the words beside a column's numbers convert to one another, such as g and kg or k and M, and by what."""

from collections import Counter

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.numbers import Amounts, Form
from nearkin.tables.parsing.units import PER, Factors, Words, conversions, is_currency, leading_key, words_in

# A column has at most this many units, or words in place of numbers. With more it is something else.
MOST_UNITS = 12
# Words convert if one dimension of one language explains this share of them. The letters of seats 12A to 12F do not.
_EXPLAINED = 0.8
# Beside plain numbers, m is a million and not a meter only if they are this many times as large as those with a word.
_PLAIN_TO_SCALED = 10
# A word may have several meanings, as mil and M do. The first is taken that leaves the column's numbers no wider gap
# than this factor, or else that with the narrowest. Magnitudes may leave none wider than the second, so
# that 2.6L and 2.6T are not taken for a lakh and a trillion.
_USUAL_GAP, _WIDEST_GAP = 10, 3000


def learn_conversion(amounts: Amounts, plain_numbers: Floats, forms: Counter[Form], name: str) -> tuple[str, Factors]:
    """The word to count in, and the factors of the words that convert to it."""
    trailing: Counter[Words] = Counter()
    for form, rows in forms.items():
        for words in form.after:
            trailing[words] += rows
    # Beside 177 000 km, the word that converts in 177 tys. km is followed by the column's unit.
    bare = next((words for words in trailing if words and all(other[-len(words) :] == words for other in trailing)), ())
    bare = bare if len(trailing) > 1 else ()
    plain = trailing.pop(bare, 0)
    common = sorted(trailing, key=lambda words: (-trailing[words], words))[: 2 * MOST_UNITS]
    if not common or sum(trailing[words] for words in common) < _EXPLAINED * trailing.total():
        return "", {}
    named = unit_in(name) if plain > trailing.total() and not bare else ()
    keys = {*common, *filter(None, [named, bare])}
    if plain and _has_larger_plain_numbers(amounts, plain_numbers, bare):
        keys.add(())
    is_money = any(is_currency(word) for form, _ in forms.most_common(1) for word in form.before)
    choices: list[tuple[float, str, Factors]] = []
    abroad = len(amounts.first) > MOST_UNITS or not str(keys).isascii()
    for factors in conversions(keys, abroad=abroad) if len(keys) > 1 else ():
        found: Counter[str] = Counter()
        for words in common:
            found[leading_key(words, factors)[0]] += trailing[words]
        is_explained = found.total() - found.pop("", 0) >= _EXPLAINED * trailing.total()
        if not found or not (is_explained or ("" in factors and () in keys)):
            continue
        if is_money and "" not in factors and not all(word.startswith(PER) for word in found):
            continue  # R$ 875 mil is no length
        if word := leading_key(bare, factors)[0]:
            found[word] += plain
        base = "" if "" in factors else leading_key(named, factors)[0] or max(sorted(found), key=found.__getitem__)
        own = {word: factors[word] / factors[base] for word in sorted(found)}
        if (gap := _largest_gap(amounts, plain_numbers, own | {"": 1.0} if () in keys else own)) <= _USUAL_GAP:
            return base, own
        if gap <= _WIDEST_GAP or base:
            choices.append((gap, base, own))
    if choices:
        return min(choices, key=lambda choice: choice[0])[1:]
    return (" ".join(common[0]), {}) if 2 * trailing[common[0]] > plain and not bare else ("", {})


def _largest_gap(amounts: Amounts, plain_numbers: Floats, factors: Factors) -> float:
    """The largest ratio between two converted numbers that have none between them, and not the same word."""
    words = np.array([leading_key(form.after[0], factors)[0] if form else "?" for form in amounts.forms])
    first, spans = np.abs(np.fmax(*amounts.first.T)), []
    for word, factor in factors.items():
        sizes = np.append(first[(words == word)[amounts.form_codes]], [] if word else np.abs(plain_numbers))
        if len(sizes := sizes[sizes > 0] * factor):
            spans.append((sizes.min(), sizes.max()))
    lows, highs = np.reshape(sorted(spans), (-1, 2)).T
    return float(np.max(lows[1:] / np.maximum.accumulate(highs)[:-1], initial=1))


def _has_larger_plain_numbers(amounts: Amounts, plain_numbers: Floats, bare: Words) -> bool:
    has_word = np.array([bool(form and form.after[-1] != bare) for form in amounts.forms])[amounts.form_codes]
    first = np.abs(np.fmax(*amounts.first.T))
    plain, scaled = np.concatenate([np.abs(plain_numbers), first[~has_word]]), first[has_word & np.isfinite(first)]
    return bool(
        (plain > 0).any() and len(scaled) and np.median(plain[plain > 0]) > _PLAIN_TO_SCALED * np.quantile(scaled, 0.1)
    )


def unit_in(name: str) -> Words:
    """The last word of a name such as length_mm, or weight (kg)."""
    return words_in(name.casefold().translate(str.maketrans("_()[]", "     ")))[1:][-1:]
