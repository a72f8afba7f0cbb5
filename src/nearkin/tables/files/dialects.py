"""Text that is not delimited as CSV is, rewritten line for line with tabs: columns lined up with spaces, and ARFF."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

_GAP = re.compile(r'(^# .*|(?<!\S)"[^"\n]*")|[ \t]+', re.MULTILINE)
_EDGE = re.compile(r"^\t+|\t+(?=\r?$)", re.MULTILINE)

_ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*@relation\s", re.IGNORECASE)
_ARFF_DATA = re.compile(r"^[ \t]*@data\b.*", re.IGNORECASE | re.MULTILINE)
_ARFF_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ARFF_ATTRIBUTE = re.compile(rf"^[ \t]*@attribute\s+({_ARFF_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE | re.MULTILINE)
_ARFF_VALUE = re.compile(rf"{_ARFF_QUOTED}|[^\s,{{}}]+")
_ARFF_DATE = re.compile(rf"date\s+({_ARFF_QUOTED}|[^\s%]+)", re.IGNORECASE)
# ARFF declares dates in the letters of Java's SimpleDateFormat. A letter stands for any run of it that is not listed.
_JAVA_FIELD = re.compile(r"'([^']*)'|([a-zA-Z])\2*|%")
_STRPTIME = {"yy": "y", "y": "Y", "MMM": "b", "MMMM": "B", "M": "m", "d": "d", "D": "j", "EEEE": "A", "E": "a"}
_STRPTIME |= {"H": "H", "h": "I", "a": "p", "m": "M", "s": "S", "S": "f", "z": "Z", "Z": "z", "X": "z", "%": "%"}
_ARFF_PART = re.compile(rf"(?<![^\s,])(?P<text>{_ARFF_QUOTED})|(?P<comment>(?<![^\s,'\"])%.*)|(?P<comma>[ \t]*,[ \t]*)")


@dataclass(frozen=True)
class Dialect:
    """How to read a text file: the separator, once each block of lines has been rewritten.

    A format that declares its columns gives their `names`, and `categories` and `date_formats` as in `Table`.
    """

    separator: str
    rewrite: Callable[[str], str] = str
    names: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    date_formats: Mapping[str, str] = field(default_factory=dict)


def _without_alignment(text: str) -> str:
    """With one tab for each run of spaces, except in quotes and comments."""
    has_exceptions = '"' in text or "#" in text
    tabbed = _GAP.sub(lambda gap: gap[1] or "\t", text) if has_exceptions else re.sub("[ \t]+", "\t", text)
    return _EDGE.sub("", tabbed)


SPACES = Dialect("\t", _without_alignment)
TAB_RUNS = Dialect("\t", lambda text: _EDGE.sub("", re.sub("\t\t+", "\t", text)))


def is_arff(text: str) -> bool:
    return _ARFF_START.match(text) is not None


def arff(text: str, name: str) -> tuple[Dialect, str]:
    """The dialect of an ARFF file that starts with `text`, and that text with blank lines for its header."""
    data = _ARFF_DATA.search(text)
    attributes = _ARFF_ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if data is None or not attributes:
        raise ValueError(f"{name} is an ARFF file with no @attribute lines or no @data line")
    if re.search(r"^\s*\{", text[data.end() :], re.MULTILINE):
        raise ValueError(f"{name} is a sparse ARFF file, which nearkin does not read. Save it as plain ARFF or CSV.")
    names = tuple(_unquoted(attribute) for attribute, _ in attributes)
    types = {column: declared for column, (_, declared) in zip(names, attributes, strict=True)}
    categories = {
        column: tuple(map(_unquoted, _ARFF_VALUE.findall(values)))
        for column, values in types.items()
        if values[:1] == "{"
    }
    dates = {column: _ARFF_DATE.match(declared) for column, declared in types.items()}
    formats = {column: _JAVA_FIELD.sub(_strptime_field, _unquoted(date[1])) for column, date in dates.items() if date}
    dialect = Dialect("\t", lambda rows: _ARFF_PART.sub(_arff_part, rows), names, categories, formats)
    return dialect, "\n" * text.count("\n", 0, data.end()) + text[data.end() :]


def _strptime_field(java: re.Match[str]) -> str:
    if java[1] is not None:
        return java[1].replace("%", "%%") or "'"
    return "%" + _STRPTIME.get(java[0], _STRPTIME.get(java[0][0], "?"))


def _arff_part(part: re.Match[str]) -> str:
    if part["text"]:
        return '"' + _unquoted(part["text"]).replace('"', '""') + '"'
    return "\t" if part["comma"] else ""


def _unquoted(text: str) -> str:
    if text[0] not in "'\"":
        return text
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t", "r": "\r"}.get(escape[1], escape[1]), text[1:-1])
