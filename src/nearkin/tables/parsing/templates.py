"""Learning how to write a number back as a cell of its column."""

from itertools import chain

from nearkin.tables.parsing.members import Member, rows_having, rows_of
from nearkin.tables.parsing.slot import Slot
from nearkin.tables.parsing.tokens import NUMERAL, Token, tokenize, with_placeholder
from nearkin.tables.parsing.units import LONGEST_NAME, ORDINAL, currency_code, leading_key

# A unit's spelling is looked for in this many of the commonest patterns.
_PATTERNS_FOR_A_SPELLING = 100
# Any number makes a likely cell only if this share of the cells have one wording.
_SHARE_OF_ONE_WORDING = 0.8
BOUNDS = {"<", ">", "<=", ">=", "+"}
"""The signs by which a number is only a limit."""


def is_one_amount(slot: Slot, members: list[Member]) -> bool:
    """Whether a lone slot has one unit and a usual wording, so that any number makes a likely cell."""
    accepted = [member for member in members if slot.accepts(member.amount.last, runs_on=member.runs_on)]
    has_one_unit = len({slot.other_unit(member.amount.last) for member in accepted} - {()}) <= 1
    are_ordinals = any(each.dimension == ORDINAL for each in slot.conversions)
    alone = [member for member in accepted if len(member.amount.numerals) == member.group.numerals.shape[1]]
    simple = [member for member in alone if len(member.amount.ends) == 1]
    wordings = rows_having((group, [(amount.before, slot.wording(amount.last))]) for group, amount, _ in simple)
    is_usual = max(wordings.values(), default=0) >= _SHARE_OF_ONE_WORDING * rows_of(accepted)
    return has_one_unit and is_usual and not are_ordinals


def template_of(slot: Slot, members: list[Member]) -> str:
    """A cell of the usual wording with {} for its number or, if there is none, just the currency and the unit."""
    wordings = rows_having((group, [(amount.before, slot.wording(amount.last))]) for group, amount, _ in members)
    for group, amount, _ in members:
        quantity, rows = amount.last, wordings[amount.before, slot.wording(amount.last)]
        is_usual = rows > max(1, rows_of(members) / 2) and BOUNDS.isdisjoint([*amount.before, *quantity.words])
        converted = slot.convert(quantity)
        is_plain = group.numerals.shape[1] == 1 and quantity.sign > 0 and converted.factors == [1]
        is_plain &= "+" not in group.pattern
        if is_usual and is_plain and ORDINAL not in converted.dimensions:
            return "{}" if group.split is None else with_placeholder(min(group.spellings()))
    return _bare_template(slot, members)


def _bare_template(slot: Slot, members: list[Member]) -> str:
    """The usual currency and unit, as the commonest patterns write them."""
    patterns = [tokenize(member.group.pattern) for member in members[:_PATTERNS_FOR_A_SPELLING]]
    units = [_as_written(unit, list(chain.from_iterable(patterns))) for unit in slot.unit.split()]
    for tokens in patterns:
        for at, token in enumerate(tokens):
            if currency_code(token.written) != slot.currencies[0]:
                continue
            if NUMERAL in [earlier.text for earlier in tokens[:at]]:
                return " ".join(["{}", *units, token.written])
            space = " " if token.written.isalpha() else ""
            return " ".join([f"{token.written}{space}{{}}", *units])
    return " ".join(["{}", *units])


def _as_written(key: str, tokens: list[Token]) -> str:
    """The first spelling of a unit among some tokens, or else its key."""
    words = [token for token in tokens if token.text != "."]
    texts = tuple(token.text for token in words)
    for start in range(len(words)):
        found, rest = leading_key(texts[start : start + LONGEST_NAME], [key])
        if found:
            own = words[start : min(start + LONGEST_NAME, len(words)) - len(rest)]
            return "".join(token.written if token.is_glued else f" {token.written}" for token in own).strip()
    return key
