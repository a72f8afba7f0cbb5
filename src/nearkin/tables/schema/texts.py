"""Columns of text: telling them from categories and references, and reading them."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables.parsing.cells import Floats
from nearkin.tables.parsing.spellings import MISSING, plain

MOST_CHARACTERS = 2_000
"""How much of a cell is compared, and kept in a model. More would suit long documents, and slow every fit on them."""

UNSPACED = "\u2600-\u27bf\u2e80-\u2fff\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff\U0001f000-\U0003ffff"
"""Chinese, Japanese, Korean and emoji, in which one character says about as much as a word."""
_PUNCTUATION = r"!-/:-@\[-`{-~" + "\xa1\xab\xbb\xbf\u060c\u061f\u0964\u2010-\u205e\u3001-\u303f"
# Not \w, which would cut a Hindi or Thai word at each vowel sign.
WORD = re.compile(rf"[^\s{_PUNCTUATION}{UNSPACED}]+|\S")
"""A word, a mark of punctuation, or one character of a script without spaces."""
DIGITS = re.compile(r"\d+")

# Up to this many categories are told apart exactly. More than that are text, if they are made of words.
_MANY_VALUES = 64
# Fewer are text too, down to this many, if they are sentences of this many words or if new ones keep turning up.
_SOME_VALUES, _SENTENCE_WORDS = 12, 4
# The share of rows whose value occurs once is the chance that a new row's is unseen (Good and Turing).
_OFTEN_UNSEEN = 0.05


def read_texts(cells: pl.Series) -> NDArray[Any]:
    """Each cell as it is compared: cut to length, plain and in lower case. A missing cell is ""."""
    texts = np.empty(len(cells), object)
    for row, cell in enumerate(cells.cast(pl.String)):
        text = " ".join(plain((cell or "")[:MOST_CHARACTERS]).casefold().split())[:MOST_CHARACTERS]
        texts[row] = "" if text in MISSING else text
    return texts


def digests(cells: Iterable[bytes]) -> Floats:
    """A number for each cell that is equal where the cells are, in every process, and NaN for an empty one."""
    return np.fromiter(
        (int.from_bytes(blake2b(cell, digest_size=8).digest()) >> 11 if cell else np.nan for cell in cells), float
    )


def are_references(values: list[str]) -> bool:
    """Whether values differ in nothing but their digits and punctuation, as INV-0017 and INV-0018 do."""
    return len({"".join(filter(str.isalnum, DIGITS.sub("", value[:MOST_CHARACTERS]))) for value in values}) < 2


def are_messy(values: list[str], counts: NDArray[np.intp]) -> bool:
    """Whether categories that do recur, as job titles and merchants do, are better compared by their words."""
    if len(values) < _SOME_VALUES:
        return False
    sample = sorted(values)[:: 1 + len(values) // 1000]
    # Codes such as NY or A3 have no words.
    words = np.mean([sum(map(_is_a_word, WORD.findall(value[:MOST_CHARACTERS]))) for value in sample])
    many, often_unseen = len(values) > _MANY_VALUES, (counts == 1).sum() >= _OFTEN_UNSEEN * counts.sum()
    enough = 0.8 if many and often_unseen else 1.5 if many or often_unseen else _SENTENCE_WORDS
    return bool(words >= enough) and not are_references(sample)


def _is_a_word(word: str) -> bool:
    return word[0].isalpha() and not DIGITS.search(word) and (len(word) > 2 or not word.isascii())
