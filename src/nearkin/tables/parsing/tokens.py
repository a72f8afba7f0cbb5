"""The tokenizer: what a numeral is, and the words and signs around it.

Whatever in nearkin must tell a number from other text asks here, or uses the expressions that are defined here.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables.parsing.spellings import UNSPACED

NUMERAL = "\x01"
"""What stands for each numeral in a pattern. No cell can hold it."""

# Unicode's block of currency signs ends here. The later ones are wide or small forms, which are normalized.
_CURRENCY_SIGNS = "".join(sign for sign in map(chr, range(0x20D0)) if unicodedata.category(sign) == "Sc")
CURRENCY_SIGN = f"[{_CURRENCY_SIGNS}]"

_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_SPACED_DIGITS = "[0-9]{1,3}(?:[ '][0-9]{3})+"
# Commas may also group digits as in India: 12,34,567.
_WHOLE_PART = {
    ".": f"[0-9]+|{_SPACED_DIGITS}|[1-9][0-9]{{0,2}}(?:,[0-9]{{2,3}})*,[0-9]{{3}}",
    ",": f"[0-9]+|{_SPACED_DIGITS}|[1-9][0-9]{{0,2}}(?:[.][0-9]{{3}})+",
}
NUMERAL_UNDER = {
    mark: f"(?:(?:{whole})(?:[{mark}][0-9]+)?|[{mark}][0-9]+){_EXPONENT}" for mark, whole in _WHOLE_PART.items()
}
"""For each decimal mark, the numerals that it can read. Both Python and Polars can run these expressions."""
TWO_READINGS = {mark: f"[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}" for mark in ".,"}
"""The numerals, such as 1,234, in which a mark may be the decimal one or may group thousands."""
_NOT_THREE_DIGITS = "(?:[0-9][0-9]?|[0-9]{4,})"
ONE_READING = {
    mark: f"(?:[0-9]*[{mark}]{_NOT_THREE_DIGITS}|(?:0|[0-9]{{4,}}|{TWO_READINGS[other]})[{mark}][0-9]+){_EXPONENT}"
    for mark, other in ((".", ","), (",", "."))
}
"""The usual numerals that only one decimal mark can read: 1.5, 0.123, 1234.567 and 1,234.5."""

# Digits with any marks among them. The point of "$.50" is part of the numeral, and that of "Rs.50" is not.
_MARKED_DIGITS = rf"{_SPACED_DIGITS}(?![0-9])(?:[.,][0-9]+)?|(?:(?<![\w.,)])[.,])?[0-9]+(?:[.,][0-9]+)*"
# After a letter, as in S05E13, an E starts no exponent.
_NUMERAL = re.compile(f"((?=[0-9.,])(?:(?<![A-Za-z])(?:{_MARKED_DIGITS}){_EXPONENT}|{_MARKED_DIGITS}))")
_NOT_IN_A_WORD = rf"\s{NUMERAL}!-/:-@\[-`{{-~\xa1-\xa9\xab-\xb1\xb6\xb7\xbb\xbf\u2010-\u25ff\u3001-\u303f"
_TOKEN = re.compile(
    rf"(?P<space>\s*)(?:(?P<word>(?i:(?![kmb]\$)[a-z]{{1,3}}\$|°[cf]\b)|[{UNSPACED}]|"
    rf"[^{_NOT_IN_A_WORD}{_CURRENCY_SIGNS}{UNSPACED}]+)|(?P<other>''|\.\.+|[<>]=|\S))"
)
_BARE_NUMBER = re.compile(rf"[-+( {_CURRENCY_SIGNS}]*(?:(?>{_NUMERAL.pattern})[-.,:/ ]*+)++[ %){_CURRENCY_SIGNS}]*")

_BETWEEN_CELLS = "\0"
# Made before Unicode's own normalization, which would turn 1½ into 11/2 and 10⁴ into 104.
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SUPERSCRIPT_POWER = re.compile("(?<=10)(?=[⁻⁰¹²³⁴-⁹])")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_INVISIBLE = re.compile("[\x01-\x08\x0e-\x1b\u200b-\u200f\u202a-\u202e\ufe0f\ufeff]")
_ONE_SPELLING = {
    "'": "\N{RIGHT SINGLE QUOTATION MARK}\N{PRIME}",
    "''": '"\N{RIGHT DOUBLE QUOTATION MARK}',
    "-": "\N{MINUS SIGN}\N{HYPHEN}\N{EN DASH}\N{EM DASH}",
    "~": "\N{WAVE DASH}",
    "x": "\N{MULTIPLICATION SIGN}",
    "/": "\N{FRACTION SLASH}",
    ".": "\N{ARABIC DECIMAL SEPARATOR}",
    " ": "\N{ARABIC THOUSANDS SEPARATOR}",
    "<=": "≤",
    ">=": "≥",
}
# The 2 of m2 is no numeral. That of 5ft2 is, since nothing is five square feet.
_POWER_OF_A_LENGTH = re.compile(r"([mMмtd])(?<![^f]t)(?<![^y]d)(?<!\b\dft)([23])(?!\w|[.,]\d)")
_DIGITS_AS_NINES = str.maketrans("0123456789", "9" * 10)
# A longer cell is prose, in which no numeral is looked for.
_MOST_CHARACTERS = 150
# Words whose case tells units apart. Any other is compared in lower case.
_CASE_MATTERS = {"MW", "mW", "MWh", "mWh", "Cal"}


class Token(NamedTuple):
    """A word, a sign, or `NUMERAL`."""

    text: str
    """As it is compared: in lower case and in the singular."""
    written: str
    is_word: bool
    is_glued: bool
    """Whether it follows another token with no space between them."""


@lru_cache(maxsize=4096)
def tokenize(pattern: str) -> tuple[Token, ...]:
    tokens = []
    for found in _TOKEN.finditer(pattern.strip()):
        written, is_word = found["word"] or found["other"], bool(found["word"])
        is_glued = found.start() > 0 and not found["space"]
        tokens.append(Token(_compared(written) if is_word else written, written, is_word, is_glued))
    return tuple(tokens)


def words_in(text: str) -> tuple[str, ...]:
    """The tokens of any text as they are compared, with `NUMERAL` for each numeral."""
    return tuple(token.text for token in tokenize(Split([text]).patterns[0]))


def _compared(word: str) -> str:
    if word in _CASE_MATTERS:
        return word
    is_plural = len(word) > 2 and word.endswith("s") and word[-2] not in "sui"
    return (word[:-1] if is_plural else word).casefold()


class Split:
    """Some cells, each split into its numerals and its pattern, which is the text around them.

    Attributes:
        cells: As they were written.
        patterns: The distinct ones.
        pattern_codes: Each cell's position in `patterns`.
        numerals: Those of all the cells, in order, as text.
        starts: Where each cell's numerals start among those, and then where the last cell's end.
    """

    def __init__(self, cells: Sequence[str]) -> None:
        self.cells = cells
        pieces = _NUMERAL.split(_normalized(cells))
        self.numerals: list[str] = pieces[1::2]
        each = NUMERAL.join(pieces[::2]).split(_BETWEEN_CELLS) if cells else []
        code_of = {pattern: code for code, pattern in enumerate(dict.fromkeys(each))}
        self.patterns = list(code_of)
        self.pattern_codes: Ints = np.fromiter(map(code_of.__getitem__, each), np.intp, len(each))
        counts = np.array([pattern.count(NUMERAL) for pattern in self.patterns], np.intp)
        self.starts: Ints = np.append(0, np.cumsum(counts[self.pattern_codes]))
        self._matching: dict[str, Flags] = {}

    def numerals_of(self, cell: int) -> list[str]:
        return self.numerals[self.starts[cell] : self.starts[cell + 1]]

    def values(self, mark: str | None) -> Floats:
        """Each numeral's value. One with two readings takes `mark` as the decimal mark, or else the point."""
        preferred, other = (",", ".") if mark == "," else (".", ",")
        values = np.full(len(self.numerals), np.nan)
        for each, wanted in ((preferred, self.fits(preferred)), (other, self.fits(other) & ~self.fits(preferred))):
            if wanted.any():
                values[wanted] = self._floats(each)[wanted]
        return values

    def fits(self, mark: str) -> Flags:
        """Which numerals can be read under a decimal mark."""
        return self.matching(NUMERAL_UNDER[mark])

    def matching(self, expression: str) -> Flags:
        """Which numerals match an expression in full. It may tell 0 from other digits only at the start."""
        if expression not in self._matching:
            shapes, codes = self._shapes
            self._matching[expression] = np.array([_matches(expression, shape) for shape in shapes], bool)[codes]
        return self._matching[expression]

    @cached_property
    def _shapes(self) -> tuple[list[str], Ints]:
        """The numerals with 9 for each digit but a leading zero, such as 9,999 and 0.99, of which there are few."""
        marked = "\n".join(["", *self.numerals]).replace("\n0", "\nZ")
        each = marked.translate(_DIGITS_AS_NINES).replace("Z", "0").split("\n")[1:]
        code_of = {shape: code for code, shape in enumerate(dict.fromkeys(each))}
        return list(code_of), np.fromiter(map(code_of.__getitem__, each), np.intp, len(each))

    def _floats(self, mark: str) -> Floats:
        grouping = " '" + ("," if mark == "." else ".")
        texts = "\n".join(self.numerals).translate(str.maketrans(mark, ".", grouping)).split("\n")
        return pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()


@lru_cache(maxsize=4096)
def _matches(expression: str, shape: str) -> bool:
    return re.fullmatch(expression, shape) is not None


def _normalized(cells: Sequence[str]) -> str:
    """The cells as one text, in which each digit and sign has one spelling. To treat them together is far quicker."""
    short = [cell if len(cell) <= _MOST_CHARACTERS else "" for cell in cells]
    text = _BETWEEN_CELLS.join(short)
    if text.count(_BETWEEN_CELLS) >= len(short):
        text = _BETWEEN_CELLS.join(cell.replace(_BETWEEN_CELLS, "") for cell in short)
    if not text.isascii():
        text = _SUPERSCRIPT_POWER.sub("^", _VULGAR_FRACTION.sub(r" \g<0>", text))
        text = unicodedata.normalize("NFKC", text)
        text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text)
    for usual, others in _ONE_SPELLING.items():
        for other in others:
            text = text.replace(other, usual)
    return _POWER_OF_A_LENGTH.sub(lambda power: power[1] + ("²" if power[2] == "2" else "³"), _INVISIBLE.sub("", text))


def is_bare_number(cell: str) -> bool:
    """Whether a cell has numerals and no words, as 12, (1,200.50), $5, 24% and 2024-01-31 do."""
    return _BARE_NUMBER.fullmatch(cell if cell.isascii() else _normalized([cell])) is not None


def with_placeholder(cell: str) -> str:
    """A cell that has one numeral, as it is written but with {} in place of that."""
    return re.sub(r"(?:(?<![\w.])[.,])?\d(?:[.,'\u2019\s]?\d|[eE][+-]?\d)*", "{}", cell.strip(), count=1)
