"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $5 and 39 mm."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MINUS = "\\-\N{MINUS SIGN}\N{EN DASH}"
_GAP = " '\N{RIGHT SINGLE QUOTATION MARK}"
_MONEY = "[$€£¥₹]"
_NUMBER = (
    rf"^(?<before>[(+{_MINUS}]?)(?:{_MONEY} ?(?<sign>-?))?"
    rf"(?<digits>[0-9]{{1,3}}(?:[{_GAP}][0-9]{{3}})+(?:[.,][0-9]+)?|[.,]?[0-9][0-9.,]*)(?<exponent>(?:e[+-]?[0-9]+)?)"
    rf"(?<after>[)-]?) ?(?:{_MONEY}|(?<unit>[a-zμ%°][a-z/°]{{0,7}}[23]?))?$"
)
# Digits under each decimal mark. The other mark may group them in threes or, as in India, in twos and then three.
_FORMS = {
    ".": r"(?:[0-9]+\.?[0-9]*|\.[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]*)?)",
    ",": r"(?:[0-9]+|[0-9]*,[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?)",
}


@dataclass(frozen=True)
class Numbers:
    """Text read under each decimal mark, with NaN where it is no number that way, and the unit after it, or ""."""

    with_point: NDArray[np.float64]
    with_comma: NDArray[np.float64]
    units: pl.Series


def parse_numbers(tidy: pl.Series) -> Numbers:
    """Read trimmed, lower-case text as numbers."""
    if not tidy.str.contains("[0-9]").any():
        nothing = np.full(len(tidy), np.nan)
        return Numbers(nothing, nothing, tidy.clear(len(tidy)).fill_null(""))
    parts = tidy.str.extract_groups(_NUMBER).struct.unnest()
    before, after = pl.col("before"), pl.col("after")
    negative = ~before.is_in(["", "+"]) | (after == "-") | pl.col("sign").eq_missing("-")
    sign = pl.when((before == "(") == (after == ")")).then(pl.when(negative).then(-1.0).otherwise(1.0))
    digits = pl.col("digits").str.replace_all(f"[{_GAP}]", "")

    def read(mark: str, grouping: str) -> pl.Expr:
        bare = digits.str.replace_all(grouping, "", literal=True).str.replace(mark, ".", literal=True)
        size = (bare + pl.col("exponent")).cast(pl.Float64, strict=False)
        return pl.when(digits.str.contains(f"^{_FORMS[mark]}$")).then(sign * size)

    both = parts.select(point=read(".", ","), comma=read(",", "."))
    return Numbers(both["point"].to_numpy(), both["comma"].to_numpy(), parts["unit"].fill_null(""))


def marks_shown(text: pl.Series) -> set[str]:
    """The decimal marks that `text` proves it uses: 12,5 proves a comma, and 1,234 proves nothing."""
    text = text.filter(text.str.contains("[0-9][.,][0-9]"))
    if text.is_empty():
        return set()
    point, comma = (text.str.contains(rf"^[ (+$€£{_MINUS}]*{form}[ )%€]*$") for form in _FORMS.values())
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def decimal_mark(cells: pl.DataFrame, separator: str | None = None) -> str | None:
    """The decimal mark of a table, by its own numbers or else by its separator. None if it shows neither or both."""
    columns = [column.alias("") for column in cells.get_columns() if column.dtype == pl.String]
    if not columns:
        return None
    text = pl.concat(columns)
    has_commas = text.str.contains(",", literal=True).any()
    if separator == "," and not has_commas:
        return "."
    if shown := marks_shown(text):
        return shown.pop() if len(shown) == 1 else None
    # Spreadsheets turn to semicolons exactly where the comma is the decimal mark.
    if separator == ";" and text.str.contains("^ *-?[0-9]+,[0-9]+ *$").any():
        return ","
    return "." if separator == "," else None
