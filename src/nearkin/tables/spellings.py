"""The distinct spellings in a column of text, so that each is examined once however many rows hold it."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

# These mean "no value" in any column. "None" and "-" are real categories, but they are no number and no date.
MISSING = ["", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"]
NO_QUANTITY = [
    *MISSING,
    *["none", "nil", "nat", "missing", "n.a.", "-nan", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"],
    *["#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"],
]
_INVISIBLE = "[\x00\x1a\u200b\ufeff]"


class Spellings:
    """`written[codes]` is the column, with "" for null."""

    def __init__(self, cells: pl.Series) -> None:
        text = cells.cast(pl.String).fill_null("")
        self.written = text.unique()
        self.codes: NDArray[np.intp] = positions_in(text, self.written)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each spelling."""
        return np.bincount(self.codes, minlength=len(self.written))

    @cached_property
    def tidy(self) -> pl.Series:
        """Each spelling in lower case and Unicode's plainest form, with no space around it."""
        return plain(self.written).str.to_lowercase()

    @cached_property
    def keys(self) -> pl.Series:
        """The category that each spelling names, or null for a missing cell. A closing full stop does not count."""
        keys = squeezed(self.tidy).str.replace(r"([^.])\.$", "${1}")
        return keys.set(keys.is_in(MISSING), None)


def plain(text: pl.Series) -> pl.Series:
    """Text in Unicode's plainest form, without invisible characters or space around it."""
    return text.str.normalize("NFKC").str.replace_all(_INVISIBLE, "").str.strip_chars()


def squeezed(text: pl.Series) -> pl.Series:
    """Text without its spaces, and with 3.0 as 3: a column of whole numbers is often saved that way."""
    return text.str.replace_all(r"\s", "").str.replace(r"^(-?[0-9]+)[.,]0+$", "${1}")


def positions_in(text: pl.Series, known: pl.Series) -> NDArray[np.intp]:
    """Where each item of `text` is among the distinct items `known`, or -1."""
    found = text.cast(pl.Enum(known), strict=False).to_physical()
    return found.cast(pl.Int64).fill_null(-1).to_numpy().astype(np.intp)
