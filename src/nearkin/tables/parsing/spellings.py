"""The distinct spellings in a column, so that each is examined once however many rows hold it."""

import re
import unicodedata
from datetime import timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables.pool import worth_a_query

# These mean "no value" in any column. "None" and "-" are real categories, but they are no number and no date.
MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"})
DASHES = frozenset({"-", "--", "\N{EN DASH}", "\N{EM DASH}"})
NO_QUANTITY = MISSING | {
    *[*DASHES, "none", "nil", "nat", "missing", "n.a.", "-nan", ".", ".."],
    *["#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"],
}
UNSEEN = -1
"""The code of a category, or a label, that training did not have."""
TRUTH = {"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0}
UNSPACED = "\u2600-\u27bf\u2e80-\u2fff\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff\U0001f000-\U0003ffff"
"""Chinese, Japanese, Korean and emoji, in which one character says about as much as a word."""
_CODE = re.compile("[A-Z][A-Z0-9]{0,4}|[A-Z][a-z]|[a-z]{1,2}")
_INVISIBLE = re.compile("[\x00\x1a\u200b\ufeff]")
_WHOLE = re.compile(r"(-?[0-9]+)[.,](?!000$)0+")  # 3.0 and 3,00, but not 3,000
# How many cells show what a long column holds. More would be surer and slower.
SAMPLE_SIZE = 1_000


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)


def is_comparable(dtype: pl.DataType) -> bool:
    return is_text(dtype) or dtype.is_numeric() or dtype.is_temporal() or isinstance(dtype, pl.Boolean)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Duration:
        return pl.Series([None if span is None else duration_text(span) for span in cells.to_list()], dtype=pl.String)
    return cells.cast(pl.String)


def duration_text(span: timedelta) -> str:
    """A duration as a spreadsheet shows it: 30:00:00."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span.days < 0)}{hours}{str(rest)[1:]}"


class Spellings:
    """`written[codes]` is the column, with "" for null. The order of `written` means nothing."""

    def __init__(self, cells: pl.Series) -> None:
        text = as_text(cells)
        self.codes: NDArray[np.intp]
        if worth_a_query(len(text)):
            text = text.fill_null("") if text.null_count() else text
            firsts = text.to_frame("text").with_row_index().select(pl.first().min().over("text")).to_series().to_numpy()
            is_first = firsts == np.arange(len(text))
            self.distinct, self.codes = text.filter(is_first), (is_first.cumsum() - 1)[firsts]
        else:
            seen: dict[str, int] = {}
            self.codes = np.array([seen.setdefault(cell or "", len(seen)) for cell in text.to_list()], np.intp)
            self.distinct = pl.Series(list(seen), dtype=pl.String)

    @cached_property
    def written(self) -> list[str]:
        return self.distinct.to_list()

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each spelling."""
        return np.bincount(self.codes, minlength=len(self.distinct))

    @cached_property
    def normalized(self) -> list[str]:
        """Each spelling, plain and in lower case."""
        return [plain(text).casefold() for text in self.written]

    @cached_property
    def keys(self) -> list[str | None]:
        """The category that each spelling names, or None for a missing cell."""
        return list(map(category_key, self.normalized))

    @cached_property
    def sample(self) -> "Spellings":
        """Those of a fair sample of the filled cells, the same in any order of rows; or all, if they are few."""
        if len(self.distinct) <= SAMPLE_SIZE:
            return self
        if worth_a_query(len(self.distinct)):
            order = np.argsort(self.distinct.hash().to_numpy())
        else:
            order = np.argsort(np.array(self.written, object))
        is_filled = (self.distinct != "").to_numpy()
        ends = np.cumsum((self.counts * is_filled)[order])
        rows = np.linspace(0, ends[-1], SAMPLE_SIZE, endpoint=False)
        return Spellings(self.distinct.gather(order[np.searchsorted(ends, rows, side="right")]))

    def na_is_a_code(self) -> bool:
        """Whether the column has NA among short codes, such as ZA and BW or EMEA. M and F, or YES and NO, are none."""
        if "na" not in self.normalized:
            return False
        pairs = zip(self.written, self.normalized, strict=True)
        others = {text.strip() for text, normalized in pairs if normalized not in MISSING}
        yes_and_no = len(others) > 1 and all(text.lower() in TRUTH for text in others)
        return all(map(_CODE.fullmatch, others)) and any(len(text) > 1 for text in others) and not yes_and_no


def category_key(text: str) -> str | None:
    """Plain, lower-case text as the name of a category, in which spaces and a closing full stop do not count."""
    key = squeezed(text).rstrip(".") or text
    return None if key in MISSING else key


def plain(text: str) -> str:
    """Text in Unicode's plainest form, without invisible characters or space around it."""
    if not (text.isascii() and text.isprintable()):
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return text.strip()


def squeezed(text: str) -> str:
    """Text without its spaces, and with 3.0 as 3: a column of whole numbers is often saved that way."""
    text = "".join(text.split())
    whole = _WHOLE.fullmatch(text)
    text = whole[1] if whole else text
    return "0" if text == "-0" else text
