"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $5, 39 mm and 2nd."""

import re
from math import isnan, nan
from typing import NamedTuple

_GAP = " '\N{RIGHT SINGLE QUOTATION MARK}"
_NUMBER = re.compile(
    r"(?P<before>[-+(\N{MINUS SIGN}\N{EN DASH}]?)(?:[$€£¥₹] *(?P<sign>-?))?"
    rf"(?P<digits>[0-9]{{1,3}}(?:[{_GAP}][0-9]{{3}})+(?:[.,][0-9]+)?|[.,]?[0-9][0-9.,]*+)(?P<exponent>e[+-]?[0-9]+)?"
    r"(?P<after>[)-]?) ?(?:[$€£¥₹]|(?P<unit>[a-zμ%°][a-z/°]{0,7}[23]?))?"
)
# A spreadsheet's accounting format writes 0 as "$ -", and -12 as "$ (12)".
_ACCOUNTING_ZERO = re.compile(r"[$€£¥₹] *-|- *[$€£¥₹]")
_BEFORE_BRACKET = re.compile(r"^[$€£¥₹] *(?=\()")
# Digits under each decimal mark. The other mark may group them in threes or, as in India, in twos and then three.
_WITH_POINT = re.compile(r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?")
_WITH_COMMA = re.compile(r"[0-9]+|[0-9]*,[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?")
_NO_GAPS = str.maketrans("", "", _GAP)


class NumberReadings(NamedTuple):
    """Text read under each decimal mark, with NaN if it is no number that way, and the unit that follows it."""

    with_point: float = nan
    with_comma: float = nan
    unit: str = ""

    def is_number(self) -> bool:
        return not (isnan(self.with_point) and isnan(self.with_comma))


def parse_number(text: str) -> NumberReadings:
    """Read trimmed, lower-case text as a number."""
    parts = _NUMBER.fullmatch(text) or _NUMBER.fullmatch(_BEFORE_BRACKET.sub("", text))
    if parts is None and _ACCOUNTING_ZERO.fullmatch(text):
        return NumberReadings(0.0, 0.0)
    if parts is None or (parts["before"] == "(") != (parts["after"] == ")"):
        return NumberReadings()
    negative = parts["before"] not in ("", "+") or parts["after"] or parts["sign"]
    digits = parts["digits"].translate(_NO_GAPS)
    signed = f"{'-' if negative else ''}{digits}{parts['exponent'] or ''}"
    return NumberReadings(
        float(signed.replace(",", "")) if _WITH_POINT.fullmatch(digits) else nan,
        float(signed.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(digits) else nan,
        "" if parts["unit"] in (None, "st", "nd", "rd", "th") else parts["unit"],
    )
