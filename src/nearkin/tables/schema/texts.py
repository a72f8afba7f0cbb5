"""Columns of text: telling them from categories and references, and reading them."""

import re
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from operator import countOf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.display.messages import quoted
from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.spellings import MISSING, SAMPLE_SIZE, UNSPACED, as_text, is_comparable, plain
from nearkin.tables.schema.identifiers import words_of
from nearkin.tables.table import Table, column_of

# How much of a cell shows what kind of column it is in.
_EXAMINED_CHARACTERS = 2_000

_PUNCTUATION = r"!-/:-@\[-`{-~" + "\xa1\xab\xbb\xbf\u060c\u061f\u0964\u2010-\u205e\u3001-\u303f"
# Not \w, which would cut a Hindi or Thai word at each vowel sign.
WORD = re.compile(rf"[^\s{_PUNCTUATION}{UNSPACED}]+|\S")
"""A word, a mark of punctuation, or one character of a script without spaces."""
DIGITS = re.compile(r"\d+")

_SHAPE = re.compile(rf"[^\s\d{_PUNCTUATION}]+")

_TEXT_NAMES = {"text", "message", "review", "sentence"}
# Up to this many categories are told apart exactly, and fewer than the second are categories whatever they hold.
_MANY_VALUES, _SOME_VALUES = 64, 12
# The words that a value needs on average: if values are both many and often unseen, if they are either, or neither.
_ONE_WORD, _PHRASE_WORDS, _SENTENCE_WORDS = 0.8, 1.6, 4
# The share of rows whose value occurs once is the chance that a new row's is unseen (Good and Turing).
_OFTEN_UNSEEN = 0.05


def read_texts(table: Table, name: str, length: int = 0) -> NDArray[Any]:
    """Each cell as it is compared: cut to any `length`, plain and in lower case. A missing cell is ""."""
    cells = column_of(table.cells, name)
    if not is_comparable(cells.dtype):
        raise ValueError(f"{table.name}: column {quoted(name)} holds {cells.dtype}, not text")
    texts = np.empty(len(cells), object)
    for row, cell in enumerate(as_text(cells)):
        text = " ".join(plain((cell or "")[: length or None]).casefold().split())[: length or None]
        texts[row] = "" if text in MISSING else text
    return texts


def digests(cells: NDArray[Any]) -> Floats:
    """A number for each text or vector that is equal where they are, in every process. NaN if it is missing."""
    if cells.dtype == object:
        contents = (text.encode() for text in cells)
    else:
        contents = (b"" if np.isnan(vector[:1]).all() else vector.astype("<f8").tobytes() for vector in cells)
    # 53 bits, which a float holds exactly.
    numbers = (int.from_bytes(blake2b(data, digest_size=8).digest()) >> 11 if data else np.nan for data in contents)
    return np.fromiter(numbers, float, len(cells))


def are_references(values: Iterable[str]) -> bool:
    """Whether many values differ in nothing but their digits and punctuation, as INV-0017 and INV-0018 do."""
    shapes = {tuple(_SHAPE.findall(value[:_EXAMINED_CHARACTERS])) for value in values}
    return len(shapes - {()}) < 2


def are_messy(counts: Mapping[str, int], name: str) -> bool:
    """Whether values that do recur, as job titles and merchants do, are better compared by their words."""
    sample = sorted(counts)[:: 1 + len(counts) // SAMPLE_SIZE]
    if are_references(sample):
        return False
    # Such as full-time and One_Story are one word each.
    joined = (re.sub("[-_]", "", value[:_EXAMINED_CHARACTERS]) for value in sample)
    words = np.mean([sum(map(_is_a_word, WORD.findall(value))) for value in joined])
    if not _TEXT_NAMES.isdisjoint(words_of(name)) and words >= _PHRASE_WORDS:
        return True
    are_many = len(counts) > _MANY_VALUES
    are_often_unseen = countOf(counts.values(), 1) >= _OFTEN_UNSEEN * sum(counts.values())
    if are_many and are_often_unseen:
        enough = _ONE_WORD
    elif are_many or are_often_unseen:
        enough = _PHRASE_WORDS
    else:
        enough = _SENTENCE_WORDS
    return len(counts) >= _SOME_VALUES and bool(words >= enough)


def _is_a_word(word: str) -> bool:
    """A code such as NY or A3 is none."""
    return word[0].isalpha() and not DIGITS.search(word) and (len(word) > 2 or not word.isascii())
