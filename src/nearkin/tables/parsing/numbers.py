"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $5, 39 mm and 2nd."""

import re
from collections.abc import Iterable
from math import isnan, nan
from typing import NamedTuple

import polars as pl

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
# A table's decimal mark is looked for in this many cells from its top, and this many of them that have a mark.
_EVIDENCE_CELLS, _EVIDENCE_NUMBERS = 100_000, 2_000


class Number(NamedTuple):
    """Text read under each decimal mark, with NaN if it is no number that way, and the unit that follows it."""

    with_point: float = nan
    with_comma: float = nan
    unit: str = ""

    def is_number(self) -> bool:
        return not (isnan(self.with_point) and isnan(self.with_comma))


def parse_number(text: str) -> Number:
    """Read trimmed, lower-case text as a number."""
    parts = _NUMBER.fullmatch(text) or _NUMBER.fullmatch(_BEFORE_BRACKET.sub("", text))
    if parts is None and _ACCOUNTING_ZERO.fullmatch(text):
        return Number(0.0, 0.0)
    if parts is None or (parts["before"] == "(") != (parts["after"] == ")"):
        return Number()
    negative = parts["before"] not in ("", "+") or parts["after"] or parts["sign"]
    digits = parts["digits"].translate(_NO_GAPS)
    signed = f"{'-' if negative else ''}{digits}{parts['exponent'] or ''}"
    return Number(
        float(signed.replace(",", "")) if _WITH_POINT.fullmatch(digits) else nan,
        float(signed.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(digits) else nan,
        "" if parts["unit"] in (None, "st", "nd", "rd", "th") else parts["unit"],
    )


def marks_shown(texts: Iterable[str]) -> set[str]:
    """The decimal marks that `texts` prove they use: 12,5 proves a comma, and 1,234 proves nothing."""
    numbers = [parse_number(text.strip().lower()) for text in texts]
    return {"," if isnan(point) else "." for point, comma, _ in numbers if isnan(point) != isnan(comma)}


def decimal_mark(cells: pl.DataFrame, separator: str | None = None) -> str | None:
    """The decimal mark of a table, by its own numbers or else by its separator. None if it shows neither or both."""
    columns = [cells.to_series(position) for position, dtype in enumerate(cells.dtypes) if isinstance(dtype, pl.String)]
    height = _EVIDENCE_CELLS // max(1, len(columns))
    texts = {text for column in columns for text in column.slice(0, height).to_list() if text}
    with_comma = sorted(text for text in texts if "," in text)[:_EVIDENCE_NUMBERS]
    if separator == "," and not with_comma:
        return "."
    shown = marks_shown(with_comma)
    if any(marks_shown([text]) == {"."} for text in texts if "." in text):
        shown.add(".")
    if shown:
        return shown.pop() if len(shown) == 1 else None
    # Spreadsheets turn to semicolons exactly where the comma is the decimal mark.
    if separator == ";" and any(parse_number(text.strip()).is_number() for text in with_comma):
        return ","
    return "." if separator == "," else None
