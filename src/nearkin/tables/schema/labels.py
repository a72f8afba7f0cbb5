"""Labels: which spellings are one class, and which cells hold no label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import listed, quoted
from nearkin.tables import limits
from nearkin.tables.parsing.spellings import DASHES, MISSING, UNSEEN, Spellings, is_comparable, is_text, plain, squeezed

UNLABELED = -2

_DECIMAL = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")
_MERGES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Labels:
    """`classes[codes]` is the labels. The classes are sorted and as written: a frame's numbers keep their type."""

    classes: pl.Series
    codes: NDArray[np.intp]


def read_labels(cells: pl.Series, *, literal: bool = False, declared: Sequence[str] = ()) -> tuple[Labels, list[str]]:
    """The labels in a column, with code UNLABELED for a row that has none, and notes for the user.

    With `literal`, only an empty cell has no label. Whatever the file has `declared` is a class.
    """
    spellings = _spellings(cells)
    limits.check("the label column", len(spellings.written), limits.MAX_CLASSES, "classes")
    keys = [_key(text) for text in spellings.written]
    markers = _markers_of_no_label(spellings, keys, literal=literal, are_text=is_text(cells.dtype))
    markers -= set(map(_key, declared))
    forms: dict[str, Counter[str]] = {}
    for key, text, count in zip(keys, spellings.written, spellings.counts.tolist(), strict=True):
        if key not in markers:
            forms.setdefault(key, Counter())[text.strip()] += count
    # The commonest spelling speaks for its class. Classes that are numbers are sorted as numbers.
    order = sorted(forms, key=lambda key: (float(key) if _DECIMAL.fullmatch(key) else np.inf, key))
    chosen = {key: min(forms[key], key=lambda text: (-forms[key][text], text)) for key in order}
    code_of = {key: code for code, key in enumerate(order)}
    codes = np.array([code_of.get(key, UNLABELED) for key in keys], np.intp)[spellings.codes]
    if not is_text(cells.dtype):
        return _typed(cells, codes, len(order)), []
    notes = _notes(forms, chosen)
    for key in sorted({"na", *DASHES}.intersection(keys, markers)):
        notes.append(
            f"The label {key.upper()} is read as missing. If it is a class, name the label column in --categories."
        )
    return Labels(pl.Series(list(chosen.values()), dtype=pl.String), codes), notes


def _markers_of_no_label(spellings: Spellings, keys: list[str], *, literal: bool, are_text: bool) -> set[str]:
    """The keys that stand for a missing label in this column."""
    markers = {""} if literal and are_text else set(MISSING)
    # Beside a single class, NA is the other: a table with one class has nothing to teach.
    if spellings.na_is_a_code() or len(set(keys) - MISSING) == 1:
        markers -= {"na"}
    # Likewise a dash, which is also a class beside + or other signs.
    others = set(keys) - markers - DASHES
    if not literal and len(others) > 1 and all(any(map(str.isalnum, key)) for key in others):
        markers |= DASHES
    return markers


def match_labels(cells: pl.Series, classes: pl.Series) -> NDArray[np.intp]:
    """Each cell's position among `classes`: UNSEEN if it is none of them, and UNLABELED if it holds no label."""
    spellings = _spellings(cells)
    code_of = dict.fromkeys(MISSING | DASHES, UNLABELED)
    code_of |= {_key(text): code for code, text in enumerate(classes.cast(pl.String).to_list())}
    return np.array([code_of.get(_key(text), UNSEEN) for text in spellings.written], np.intp)[spellings.codes]


def _spellings(cells: pl.Series) -> Spellings:
    if not is_comparable(cells.dtype) or cells.dtype == pl.Duration:
        raise ValueError(f"labels must be text, numbers, booleans or dates, not {cells.dtype}")
    return Spellings(cells.alias(""))


def _key(text: str) -> str:
    """What the spellings of one class share. Single letters keep their case: they may be what is being recognized."""
    key = squeezed(plain(text))
    return key if len(key) == 1 else key.casefold()


def _typed(cells: pl.Series, codes: NDArray[np.intp], count: int) -> Labels:
    """Labels whose classes keep the type of `cells`, in that type's own order."""
    labeled = np.flatnonzero(codes != UNLABELED)
    examples = np.empty(count, np.intp)
    examples[codes[labeled]] = labeled
    order = np.argsort(np.array(_sortable(cells.gather(examples)).to_list(), object))
    codes[labeled] = np.argsort(order)[codes[labeled]]
    return Labels(cells.gather(examples[order]), codes)


def _sortable(cells: pl.Series) -> pl.Series:
    """Python orders zoned times by the clock, on which an hour can come twice."""
    return cells.to_physical() if cells.dtype.is_temporal() else cells


def _notes(forms: dict[str, Counter[str]], chosen: dict[str, str]) -> list[str]:
    notes = []
    merged = [(text, name) for key, name in chosen.items() for text in sorted(forms[key]) if text != name]
    if merged:
        pairs = ", ".join(f"{quoted(text)} as {quoted(name)}" for text, name in merged[:_MERGES_SHOWN])
        more = f", and {len(merged) - _MERGES_SHOWN:,} more" if len(merged) > _MERGES_SHOWN else ""
        notes.append(f"Labels that differ only in spaces or case are one class: read {pairs}{more}.")
    if stopped := [name for key, name in chosen.items() if key.endswith(".") and key[:-1] in chosen]:
        notes.append(f"These labels differ from another only by a full stop, and stay apart: {listed(stopped)}.")
    return notes
