"""Labels: which spellings are one class, and which cells hold no label."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables import limits
from nearkin.tables.cells import TRUTH, is_comparable, is_text
from nearkin.tables.names import listed, quoted
from nearkin.tables.spellings import MISSING, Spellings, plain, positions_in, squeezed

UNSEEN, UNLABELED = -1, -2

# Among short codes such as ZA and BW, EMEA and APAC, or Mg and K, "NA" is one more code.
_CODE = "^(?:[A-Z][A-Z0-9]{0,4}|[A-Z][a-z]|[a-z]{1,2})$"
_MERGES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Labels:
    """`classes[codes]` is the labels. The classes are sorted and as written: a frame's numbers keep their type."""

    classes: pl.Series
    codes: NDArray[np.intp]


def read_labels(cells: pl.Series, *, literal: bool = False) -> tuple[Labels, list[str]]:
    """The labels in a column, with code UNLABELED for a row that has none, and notes for the user.

    With `literal`, only an empty cell has no label.
    """
    if not is_comparable(cells.dtype):
        raise ValueError(f"labels must be text, numbers, booleans or dates, not {cells.dtype}")
    if not is_text(cells.dtype):
        classes = cells.drop_nulls().drop_nans().unique().sort()
        limits.check("the label column", len(classes), limits.MAX_CLASSES, "classes")
        return Labels(classes, match_labels(cells, classes)), []
    spellings = Spellings(cells)
    keys = _keys(spellings.written)
    markers = [""] if literal else [key for key in MISSING if key != "na" or not _are_codes(spellings)]
    forms = pl.DataFrame({"key": keys, "text": spellings.written.str.strip_chars(), "count": spellings.counts})
    forms = forms.filter(~keys.is_in(markers)).group_by("key", "text").agg(pl.sum("count"))
    limits.check("the label column", forms["key"].n_unique(), limits.MAX_CLASSES, "classes")
    # The commonest spelling speaks for its class. Classes that are numbers are sorted as numbers.
    forms = forms.sort("count", "text", descending=[True, False])
    chosen = forms.unique("key", keep="first").sort(pl.col("key").cast(pl.Float64, strict=False), "key")
    codes = positions_in(keys, chosen["key"])
    labels = Labels(chosen["text"].alias(""), np.where(codes < 0, UNLABELED, codes)[spellings.codes])
    return labels, _notes(forms, chosen, spellings.written.filter((codes < 0) & (keys == "na").to_numpy()))


def match_labels(cells: pl.Series, classes: pl.Series) -> NDArray[np.intp]:
    """Each cell's position among `classes`: UNSEEN if it is none of them, and UNLABELED if it holds no label."""
    if not is_comparable(cells.dtype):
        raise ValueError(f"labels must be text, numbers, booleans or dates, not {cells.dtype}")
    spellings = Spellings(cells.alias(""))
    keys = _keys(spellings.written)
    known = _keys(classes.alias("").cast(pl.String))
    first = known.arg_unique()
    codes = np.append(first.to_numpy().astype(np.intp), UNSEEN)[positions_in(keys, known.gather(first))]
    codes[(codes == UNSEEN) & keys.is_in(MISSING).to_numpy()] = UNLABELED
    return codes[spellings.codes]


def _keys(text: pl.Series) -> pl.Series:
    """What the spellings of one class share. Single letters keep their case: they may be what is being recognised."""
    keys = squeezed(plain(text))
    return keys.zip_with(keys.str.len_chars() == 1, keys.str.to_lowercase())


def _are_codes(spellings: Spellings) -> bool:
    """Whether the labels are short codes. M and F, or YES and NO, are not: beside them, NA is a gap."""
    if not (spellings.tidy == "na").any():
        return False
    real = ~spellings.tidy.is_in(MISSING)
    others, lower = spellings.written.filter(real).str.strip_chars(), spellings.tidy.filter(real)
    yes_and_no = len(others) > 1 and lower.is_in(list(TRUTH)).all()
    return bool(others.str.contains(_CODE).all() and (others.str.len_chars() > 1).any() and not yes_and_no)


def _notes(forms: pl.DataFrame, chosen: pl.DataFrame, gaps: pl.Series) -> list[str]:
    notes = []
    if len(forms) > len(chosen):
        merged = forms.join(chosen, on="key").filter(pl.col("text") != pl.col("text_right")).sort("key", "text")
        pairs = [
            f"{quoted(row['text'])} as {quoted(row['text_right'])}" for row in merged.head(_MERGES_SHOWN).to_dicts()
        ]
        more = f", and {len(merged) - len(pairs):,} more" if len(merged) > len(pairs) else ""
        notes.append(f"Labels that differ only in spaces or case are one class: read {', '.join(pairs)}{more}.")
    stopped = chosen.filter(chosen["key"].is_in((chosen["key"] + ".").implode()))["text"]
    if len(stopped):
        notes.append(f"These labels differ from another only by a full stop, and stay apart: {listed(list(stopped))}.")
    if len(gaps):
        notes.append("The label NA is read as missing. If it is a class, name the label column in --categories.")
    return notes
