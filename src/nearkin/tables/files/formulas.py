"""The cell references in a formula, which must follow the cells when a table is written to a new sheet."""

import re
from collections.abc import Sequence, Set
from functools import cache

from nearkin.tables.sheet import Formula

# Quoted text comes first, so that nothing inside it is taken for a reference.
_REFERENCE = re.compile(
    r'"[^"]*"|'
    r"(?<![\w.])(?P<fixed_column>\$?)(?P<letters>[A-Z]{1,3})(?P<fixed_row>\$?)(?P<row>\d+)(?![\w(.!])"
)
_WHOLE_LINES = re.compile(r"(?<![\w$])\$?(?:[A-Z]+:\$?[A-Z]+|\d+:\$?\d+)\b")
_LETTERS = 26


@cache
def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * _LETTERS**place for place, letter in enumerate(reversed(letters[:3])))


def filled_down(text: str, down: int, across: int) -> str:
    """A formula as it is when copied so many cells down and across."""

    def shift(found: re.Match[str]) -> str:
        if not found["row"]:
            return found[0]
        column = column_number(found["letters"]) + (0 if found["fixed_column"] else across)
        return _reference(found, int(found["row"]) + (0 if found["fixed_row"] else down), column)

    return _REFERENCE.sub(shift, text)


class Addresses:
    """Where a table's cells go: its `lines` and `columns` in the old sheet become 1, 2, 3 and so on."""

    def __init__(self, lines: Sequence[int], columns: Sequence[int], defined_names: Set[str]) -> None:
        self.lines = {old: new for new, old in enumerate(lines, 1)}
        self.columns = {old: new for new, old in enumerate(columns, 1)}
        self.defined_names = defined_names
        self.nothing_moves = lines[-1] == len(lines) and columns[-1] == len(columns)

    def moved(self, formula: Formula) -> Formula:
        """With the new addresses or, if it needs anything outside the table, as it was and not portable."""

        def move(found: re.Match[str]) -> str:
            if not found["row"]:
                return found[0]
            return _reference(found, self.lines[int(found["row"])], self.columns[column_number(found["letters"])])

        code = re.sub('"[^"]*"', "", formula.text).upper()
        reaches_out = "!" in code or "[" in code or not self.defined_names.isdisjoint(re.findall(r"[\w.]+", code))
        if reaches_out or not formula.portable or (_WHOLE_LINES.search(code) and not self.nothing_moves):
            return Formula(formula.text, portable=False)
        try:
            return Formula(_REFERENCE.sub(move, formula.text))
        except KeyError:
            return Formula(formula.text, portable=False)


def _reference(like: re.Match[str], row: int, column: int) -> str:
    letters = ""
    while column > 0:
        column, letter = divmod(column - 1, _LETTERS)
        letters = chr(ord("A") + letter) + letters
    return f"{like['fixed_column']}{letters}{like['fixed_row']}{row}"


def cell_address(cell: str) -> tuple[int, int]:
    letters = cell.rstrip("0123456789")
    return column_number(letters), int(cell[len(letters) :])
