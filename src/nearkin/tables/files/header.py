"""Finding the header, if there is one, among the first rows of a text file or a sheet."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from nearkin.display.messages import counted
from nearkin.tables.names import distinct_names, name_key, unnamed
from nearkin.tables.parsing.grammar import parse
from nearkin.tables.parsing.spellings import NO_QUANTITY
from nearkin.tables.parsing.tokens import Split, is_bare_number, tokenize

# The header is looked for in this many rows. More would allow a longer preamble, and slow every small file.
HEAD_ROWS = 60
# A row such as 1, 2, 3 is taken for names only if this many rows below it are nothing of the kind.
_ROWS_TO_COMPARE = 10

TextRows = list[list[str]]


@dataclass(frozen=True)
class Expected:
    """What is known of a table beforehand.

    Attributes:
        names: Some of those in its header.
        widths: How many columns it is likely to have.
        headerless: Whether it may well have no header.
        categories: Those that could be taken for a row of totals.
        embeddings: The columns in which one cell is a list.
        separator, skip_rows, no_header, sheet: What the user said of its layout, as in `ReadOptions`.
    """

    names: tuple[str, ...] = ()
    widths: tuple[int, ...] = ()
    headerless: bool = False
    categories: tuple[str, ...] = ()
    embeddings: tuple[str, ...] = ()
    separator: str | None = None
    skip_rows: int | None = None
    no_header: bool = False
    sheet: str | int | None = None

    def matches(self, rows: TextRows) -> list[int]:
        """How many of the names are in each row. A number proves nothing, since data holds numbers too."""
        keys = {name_key(name) for name in self.names if name and not is_bare_number(name)}
        if not keys:
            return [0] * len(rows)
        found = {cell: key for cell in set().union(*rows) if not cell.isdigit() and (key := name_key(cell)) in keys}
        return [len({found[cell] for cell in found.keys() & row}) for row in rows]


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and the index of the row at which its data starts."""

    names: list[str]
    start: int
    named: bool
    notes: tuple[str, ...] = ()
    row: int | None = None
    """The index of the row that has the names."""
    is_joined: bool = False
    """Whether the names were made from two rows."""

    def as_written(self, rows: TextRows) -> tuple[str, ...]:
        """The names, given the first rows untrimmed. R leaves the first one out."""
        if self.is_joined:
            return tuple(self.names)
        cells = [] if self.row is None else rows[self.row]
        if cells and cells[0].strip() and not self.names[0]:
            cells = ["", *cells]
        return tuple(cells[: len(self.names)])


def find_header(written: TextRows, expected: Expected) -> Header:
    """Read the layout from the first rows, whose cells are trimmed. One of them at least is not empty."""
    rows = _without_units(written)
    if expected.skip_rows is not None or expected.no_header:  # the user has said where the table starts
        top = next(index for index, row in enumerate(rows) if any(row))
        is_surely_header = not expected.no_header
    else:
        top = _first_full_row(rows)
        by_name = _row_with_names(rows, written, top, expected)
        is_surely_header = by_name is not None
        if by_name is not None:
            top = by_name
    if not expected.no_header and (joined := _two_rows_of_names(rows, top)):
        return joined
    below = [row for row in rows[top + 1 :] if any(row)]
    titles = sum(any(row) for row in rows[:top])
    notes = [f"Skipped {counted(titles, 'line')} above the table."] if titles else []
    has_header = not expected.no_header and (is_surely_header or _is_header(rows[top], below, expected))
    if not has_header:
        return Header(unnamed(_width([rows[top], *below], expected)), top, False, tuple(notes))
    header = _with_index(written[top], below)
    width = max(_extent(header), min(len(header), _width([header, *below], Expected())))
    skipped, more_notes = _lines_below_the_names(rows[top + 1 :], below)
    return Header(distinct_names(header[:width]), top + 1 + skipped, True, (*notes, *more_notes), top)


def _two_rows_of_names(rows: TextRows, top: int) -> Header | None:
    for first in (top, top - 1):
        if first >= 0 and (names := _joined_names(rows[first], rows[first + 1 :])):
            return Header(distinct_names(names), first + 2, True, ("Joined two rows of names.",), first, True)
    return None


def _lines_below_the_names(rows: TextRows, filled: TextRows) -> tuple[int, list[str]]:
    """How many of the rows after the header are no data, and a note on them. `filled` are those that are not empty."""
    if len(filled) > 2 and rows[1][:1] and rows[1][0].startswith('{"ImportId"'):
        return 2, ["Skipped the two lines that Qualtrics writes below the header."]
    if len(filled) > 1 and rows[0] is filled[0] and _is_units(filled[0], filled[1:]):
        return 1, ["Skipped a line of units below the header."]
    return 0, []


def _without_units(rows: TextRows) -> TextRows:
    """The rows with a bare number for each amount whose words its column shares, such as 12 kg.

    An amount that is unlike the rest of its column, such as 400nm over plain numbers, may be its name.
    """
    worded = list({cell for cell in set().union(*rows) if any(map(str.isdigit, cell)) and not is_bare_number(cell)})
    split = Split(worded)
    patterns = [split.patterns[code] for code in split.pattern_codes]
    words = {cell: _words_of_amount(pattern) for cell, pattern in zip(worded, patterns, strict=True)}
    if not any(words.values()):
        return rows
    columns: dict[int, Counter[str]] = {}
    for row in rows:
        for position, cell in enumerate(row):
            columns.setdefault(position, Counter()).update(words.get(cell, ()))

    def bare(position: int, cell: str) -> str:
        is_shared = words.get(cell) and all(columns[position][word] > 1 for word in words[cell])
        return f"{''.join(filter(str.isdigit, cell))}.0" if is_shared else cell

    return [[bare(position, cell) for position, cell in enumerate(row)] for row in rows]


def _words_of_amount(pattern: str) -> set[str]:
    """The words of a cell's pattern, if it starts with an amount."""
    amounts = parse(pattern)
    is_an_amount = bool(amounts) and not any(word.isalpha() for word in amounts[0].before)
    return {token.text for token in tokenize(pattern) if token.is_word} if is_an_amount else set()


def _is_word(cell: str) -> bool:
    return not is_bare_number(cell) and cell.lower() not in NO_QUANTITY


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _extent(row: list[str]) -> int:
    """A row's width without the empty cells at its end."""
    return next((position for position in range(len(row), 0, -1) if row[position - 1]), 0)


def _column(rows: TextRows, position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row)]


def _width(rows: TextRows, expected: Expected) -> int:
    """The table's width. Empty cells at the end of every row are a trailing separator, unless they are expected."""
    usual = Counter(len(row) for row in rows).most_common(1)[0][0]
    used = min(usual, max(_extent(row) for row in rows))
    return min((width for width in expected.widths if used <= width <= usual), default=used)


def _first_full_row(rows: TextRows) -> int:
    """The first row that is no title: it is over half as full as the others, or it is data with many gaps."""
    indices = [index for index, row in enumerate(rows) if any(row)]
    counts = sorted(_filled(rows[index]) for index in indices)
    # In a short table the titles may outnumber the rows, so it is the fuller rows that set the standard.
    usual = counts[3 * len(counts) // 4]
    top = next(index for index in indices if 2 * _filled(rows[index]) > usual or _has_index(rows[index]))
    if top == indices[0] or _is_header(rows[top], rows[top + 1 :], Expected(headerless=True)):
        return top
    for index in indices[: indices.index(top)]:
        if len(rows[index]) == len(rows[top]) and _is_like(rows[index], rows[top:]):
            return index
    return top


def _has_index(row: list[str]) -> bool:
    """Whether a row lacks only its first cell, as the header over a saved index does."""
    return not row[0] and all(row[1:])


def _row_with_names(rows: TextRows, written: TextRows, top: int, expected: Expected) -> int | None:
    """The row with most of the expected names. A title may hold one too, and so may the data."""
    matches = expected.matches(written[: top + 1])
    if matches[top] and matches[top] == max(matches) and not _is_title(rows, top):
        return top
    matches = expected.matches(written)
    candidates = [index for index, count in enumerate(matches) if count and count == max(matches)]
    best = max(candidates, key=lambda index: _filled(rows[index]), default=None)
    if best is None or best <= top:
        return best
    return best if len(candidates) <= 2 and _is_header(rows[best], rows[best + 1 :], Expected()) else None


def _is_title(rows: TextRows, index: int) -> bool:
    """Whether a row is narrower than the next, which is all names."""
    following = next((row for row in rows[index + 1 :] if any(row)), [])
    return _filled(following) > _filled(rows[index]) and not any(map(is_bare_number, following))


def _holds_quantities(cells: list[str]) -> bool:
    """Whether more of the cells are numbers than are words."""
    lead = 0
    for cell, count in Counter(cells).items():
        if is_bare_number(cell):
            lead += count
        elif cell.lower() not in NO_QUANTITY:
            lead -= count
    return lead > 0


def _is_like(row: list[str], below: TextRows) -> bool:
    """Whether each filled cell of a row is a number over numbers, or a value that its column holds again."""
    columns = ((cell, _column(below, position)) for position, cell in enumerate(row) if cell)
    return all(cell in column or (is_bare_number(cell) and _holds_quantities(column)) for cell, column in columns)


def _is_header(row: list[str], below: TextRows, expected: Expected) -> bool:
    """Whether a row is unlike those below it: words over numbers or, if all is text, values that never recur."""
    words = {position: cell for position, cell in enumerate(row) if _is_word(cell)}
    over_numbers = sum(_holds_quantities(_column(below, position)) for position in words)
    recurs = any(cell in _column(below, position) for position, cell in words.items())
    if numbers := sum(map(is_bare_number, row)):
        # Columns may be named by years or wavelengths, or 0, 1, 2 as pandas names them.
        steps = _is_series(row) and len(below) >= _ROWS_TO_COMPARE and not any(map(_is_series, below))
        return not recurs and (over_numbers >= numbers or steps)
    return over_numbers > 0 or (bool(words) and not recurs and not expected.headerless)


def _is_series(row: list[str]) -> bool:
    """Whether a row's numbers are three or more, whole, and rise in equal steps."""
    cells = [cell for cell in row if is_bare_number(cell)]
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    steps = {second - first for first, second in pairwise(map(int, cells))}
    return len(steps) == 1 and min(steps) > 0


def _is_units(row: list[str], below: TextRows) -> bool:
    """Whether a row is a rule of dashes, or holds different words over numbers and nothing that looks like data."""
    words = {position: cell for position, cell in enumerate(row) if cell.strip("-")}
    if not words:
        return any(len(cell) > 2 for cell in row) and not any(set(other) & set(row) - {""} for other in below)
    if any(map(is_bare_number, row)) or any(cell in _column(below, position) for position, cell in words.items()):
        return False
    units = [cell for position, cell in words.items() if _is_word(cell) and _holds_quantities(_column(below, position))]
    return len(set(units)) > 1 or any(unit[0] in "([$€£%" for unit in units)


def _joined_names(upper: list[str], rest: TextRows) -> list[str]:
    """The names, if a row and the next are a survey's header, in which a question spans the columns of its parts."""
    if not rest:
        return []
    lower = rest[0]
    below = [row for row in rest[1:] if any(row)]
    if len(below) < 2 or len(upper) != len(lower) or _filled(upper) < 2:
        return []
    width = max(_extent(upper), _extent(lower))
    questions, parts = upper[:width], lower[:width]
    # A column continues the question to its left if its own is empty or the same.
    continues = [at > 0 and question in ("", questions[at - 1]) for at, question in enumerate(questions)]
    parts_suffice = len(set(parts) - {""}) == width
    if not any(continues) or parts_suffice or any(map(is_bare_number, upper + lower)):
        return []
    if not any(_is_unlike_its_column(part, _column(below, at)) for at, part in enumerate(parts)):
        return []
    if any(goes_on and not part for goes_on, part in zip(continues, parts, strict=True)):
        return []

    names = []
    question = ""
    for at, part in enumerate(parts):
        if not continues[at]:
            question = questions[at]
        has_several_parts = any(continues[at : at + 2])
        names.append(": ".join(filter(None, [question, part])) if has_several_parts else question or part)
    return names


def _is_unlike_its_column(cell: str, below: list[str]) -> bool:
    """Whether a cell is a word over numbers, or is empty over a full column."""
    if not below:
        return False
    if _is_word(cell):
        return _holds_quantities(below)
    return not cell and all(below)


def _with_index(header: list[str], below: TextRows) -> list[str]:
    """The header, with a place for the row numbers that R writes without a name or a separator."""
    numbered = [row[0] for row in below] == [str(number) for number in range(1, len(below) + 1)]
    wider = all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below)
    return ["", *header] if numbered and wider and len(below) > 1 else header
