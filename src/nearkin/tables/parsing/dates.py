"""Dates and times as people write them, as days since 1970. A time with no date is a number of days.

A cell is first split into its parts, whatever its column. The column's `Calendar` then says what a month's name and a
year of two digits mean.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_tz
from functools import cache
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables.parsing import languages
from nearkin.tables.table import Table, column_of

_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAY_NAMES = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
# An English name is written in full, or cut short after three letters or more.
_ENGLISH_MONTHS = {name[:end]: number for number, name in enumerate(_MONTH_NAMES, 1) for end in range(3, len(name) + 1)}
_WEEKDAY = "|".join(name[:end] for name in _DAY_NAMES for end in range(len(name), 2, -1))
_NAME = r"[^\d\s.,:/()-]{3,20}"
_DATE = (
    rf"(?:(?:{_WEEKDAY}),? )?"
    rf"(?P<first>[0-9]{{4}}|[0-9]{{1,2}}|{_NAME})(?:st|nd|rd|th)?(?P<mark>[-/.] ?| )"
    rf"(?P<second>[0-9]{{1,2}}|{_NAME})(?:st|nd|rd|th)?(?:\.,? |[-/.,] ?| )(?P<third>[0-9]{{4}}|[0-9]{{1,2}})"
)
_TIME = (
    r"(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<zone_name>[a-z]{2,3}t)|(?:gmt|utc)?(?P<zone>[+-][0-9][0-9]?):?(?P<zone_minute>[0-9]{2})?)?"
)
_MOMENT = re.compile(rf"(?:{_DATE})?(?:(?:^|t|,? +){_TIME})?")
_MONTH_ALONE = [
    re.compile(r"(?P<year>(?:1[5-9]|2[01])[0-9]{2})[-/](?P<month>[01][0-9])"),
    re.compile(rf"(?P<month>[01]?[0-9](?=/)|{_NAME})\.?[-/ ](?P<year>[12][0-9]{{3}})"),
]
# Words before a date, as in "Added on 10/06/2021", and after it, as in "17 May 2004 (UK)".
_REMARK = re.compile(r"^(?:[a-z]+ ){0,2}(?:on|since|[a-z]+:) | \([^()]*\)$")
# Other ways to write a date, each with the way in which `_MOMENT` takes it.
_REWRITINGS = [
    (re.compile(r"^(\w+ \w+) +(\d+) (\d+:[\d:]+)( \S+)? (\d{4})$"), r"\1 \2 \5 \3\4"),  # Wed May 21 00:00:00 EDT 2008
    (re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]"), r"\1-\2-\3"),
    (re.compile(r"^(\d\d?)([a-z]{3,9})(\d{4})"), r"\1 \2 \3"),  # 10JUN2018
    (re.compile(r" (?:de|of|at)(?= )| \N{CYRILLIC SMALL LETTER GHE}\.?$|(?<=[a-z]),(?= \d{4}$)"), ""),
]
_LONGEST_DATE = 80
_DURATION = re.compile(
    r"(?:(?P<days>-?[0-9]{1,6}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>[0-9]{1,7}):(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?"
)
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?Z?)?$"
_EPOCH = date(1970, 1, 1).toordinal()
_TICKS_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}


# In choosing a century, a year to come counts as this many that have passed, since most dates lie in the past.
_COST_OF_A_FUTURE_YEAR = 3
# A later table may hold dates up to this many years from now, if training gives no reason to expect later ones.
_YEARS_AHEAD = 20


class DateParts(NamedTuple):
    """A cell's date and time, as written. A time alone has no year."""

    year: str = ""
    month: str = ""
    """A number, or a name in any language."""
    day: str = ""
    microseconds: int = 0
    """Since midnight in UTC. It may be negative, or more than a day."""
    may_swap: bool = False
    """Whether the day and the month may be the other way round, as in 01/02/2024."""
    is_dotted: bool = False
    remark: str = ""


@dataclass(frozen=True)
class Calendar:
    """How a column writes its dates, besides the order of day and month.

    Attributes:
        language: That of its months' names.
        last_year: A year of two digits is in the century that ends with this one. By default, that is POSIX's.
        is_dotted: Whether it has dates such as 01.02.2024, which have the day first unless something shows otherwise.
    """

    language: str = "en"
    last_year: int = 2068
    is_dotted: bool = False

    def days(self, parts: DateParts | None) -> tuple[float, float]:
        """With the day first, and with the month first; or NaN if it is no date that way."""
        if parts is None:
            return nan, nan
        # Whole days are split off first, so that a moment is the same number whether it came typed or as text.
        whole, rest = divmod(parts.microseconds, _TICKS_A_DAY["us"])
        fraction = rest / _TICKS_A_DAY["us"]
        if not parts.year:
            return whole + fraction, whole + fraction
        year = int(parts.year) if len(parts.year) == 4 else _year_ending(int(parts.year), self.last_year)
        month = int(parts.month) if parts.month.isdigit() else self._month(parts.month)
        day_first = _day(year, month, int(parts.day))
        month_first = _day(year, int(parts.day), month) if parts.may_swap else day_first
        return day_first + whole + fraction, month_first + whole + fraction

    def _month(self, name: str) -> int:
        if self.language == "en" and name in _ENGLISH_MONTHS:
            return _ENGLISH_MONTHS[name]
        return _month_numbers(self.language).get(name, 0)

    def is_sound(self) -> bool:
        return self.language == "en" or self.language in languages.month_numbers()


def split_date(text: str) -> DateParts | None:
    """Trimmed, lower-case text as a date, a time or both. A month is its first day, and 30:00 is 1.25 days."""
    if not text or len(text) > _LONGEST_DATE:
        return None
    if found := _MOMENT.fullmatch(text):
        return _parts_of(found)
    remark = " ".join(part.strip() for part in _REMARK.findall(text))
    rewritten = _REMARK.sub("", text)
    for expression, replacement in _REWRITINGS:
        rewritten = expression.sub(replacement, rewritten)
    if (found := _MOMENT.fullmatch(rewritten)) and found["first"] and (parts := _parts_of(found)):
        return parts._replace(remark=remark)
    for expression in _MONTH_ALONE:
        if found := expression.fullmatch(rewritten):
            return DateParts(found["year"], found["month"], "1", remark=remark)
    days = parse_duration(text)
    return None if isnan(days) else DateParts(microseconds=round(days * _TICKS_A_DAY["us"]))


def _parts_of(found: re.Match[str]) -> DateParts | None:
    first, second, third = found["first"], found["second"], found["third"]
    time = _microseconds(found)
    if not first:
        is_a_span = bool(found["zone"]) and found["zone"].startswith("-")  # such as 08:30-21:00
        return None if is_a_span else DateParts(microseconds=time)
    if first.isdigit() and len(first) == 4:
        return DateParts(first, second, third, time)
    if len(third) == 1:
        return None
    if first.isdigit():
        may_swap = second.isdigit()
        return DateParts(third, second, first, time, may_swap, is_dotted=may_swap and "." in found["mark"])
    # Any word before two short numbers is a month in some language.
    is_likely = second.isdigit() and (len(third) == 4 or first in _ENGLISH_MONTHS)
    return DateParts(third, first, second, time) if is_likely else None


def is_english_month(word: str) -> bool:
    return word.casefold() in _ENGLISH_MONTHS


def language_of(names: Counter[str]) -> str:
    """That in which most rows name a month, given how many have each name. English wins a tie."""
    if names.keys() <= _ENGLISH_MONTHS.keys():
        return "en"
    tables = {"en": _ENGLISH_MONTHS} | languages.month_numbers()
    return max(tables, key=lambda language: sum(names[name] for name in names.keys() & tables[language].keys()))


@cache
def _month_numbers(language: str) -> dict[str, int]:
    """The names of a language, then English ones, and then any on which other languages agree."""
    tables = languages.month_numbers()
    widely_used = [tables.get(each, {}) for each in languages.unit_spellings()]
    return _agreed(tables.values()) | _agreed(widely_used) | _ENGLISH_MONTHS | tables.get(language, {})


def _agreed(tables: Iterable[dict[str, int]]) -> dict[str, int]:
    numbers: dict[str, set[int]] = {}
    for table in tables:
        for name, number in table.items():
            numbers.setdefault(name, set()).add(number)
    return {name: min(own) for name, own in numbers.items() if len(own) == 1}


def last_year_of(short_years: Collection[int], full_years: Collection[int], *, is_past: bool) -> int:
    """The end of the century that brings a column's years of two digits nearest to its others and to the present.

    `is_past` says that no date can lie ahead, as no birth does.
    """
    now = date.today().year

    def years_until(last: int) -> list[int]:
        return [*full_years, *(_year_ending(year, last) for year in short_years)]

    def cost(last: int) -> int:
        years = years_until(last)
        return max(0, now - min(years)) + _COST_OF_A_FUTURE_YEAR * max(0, max(years) - now)

    best = now if is_past else min(range(now - 1, now + 99), key=cost)
    earliest, latest = min(years := years_until(best)), max(years)
    # The years that training lacks are shared between its past and its future.
    last = min(latest + max(0, 99 - latest + earliest) // 2, now if is_past else max(latest, now + _YEARS_AHEAD))
    own = [_year_ending(year, best) for year in short_years]
    return min(max(last, *own), min(own) + 99) if own else min(last, now + 99)


def _year_ending(digits: int, last_year: int) -> int:
    return last_year - (last_year - digits) % 100


def parse_declared_date(text: str, declared: str) -> float:
    """Read text by a `strptime` format, or give NaN."""
    try:
        moment = datetime.strptime(text, declared)
    except ValueError:
        return nan
    span = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return span.days + (span % timedelta(1)) / timedelta(1)


def is_local_date(text: str) -> bool:
    """Whether trimmed, lower-case text has a day, a month and a year, no offset from UTC, and no microseconds."""
    parts = _MOMENT.fullmatch(text)
    return bool(
        parts and parts["first"] and not (parts["zone"] or parts["zone_name"]) and not _microseconds(parts) % 1000
    )


def parse_duration(text: str) -> float:
    """Trimmed, lower-case text such as 30:00 or 1 day, 6:00:00 in days, or NaN."""
    parts = _DURATION.fullmatch(text)
    if parts is None:
        return nan
    seconds = 3600 * float(parts["hours"]) + 60 * int(parts["minutes"]) + float(parts["seconds"] or 0)
    seconds = 86_400 * int(parts["days"] or 0) + (-seconds if parts["minus"] else seconds)
    days, rest = divmod(round(1e6 * seconds), _TICKS_A_DAY["us"])
    return days + rest / _TICKS_A_DAY["us"]


def to_timedelta(days: float) -> timedelta:
    """To the millisecond, which hides the rounding of a date that was kept as a float."""
    return timedelta(milliseconds=round(days * _TICKS_A_DAY["ms"]))


def iso_days(text: pl.Series) -> Floats:
    """A short cut for a long column: its cells that are dates as programs write them, and NaN for the rest."""
    cell = pl.first()
    full = pl.when(cell.str.len_bytes() == 10).then(cell + " 00:00:00").otherwise(cell.str.strip_suffix("Z"))
    moments = full.str.replace("T", " ", literal=True).str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    return typed_days(
        text.cast(pl.String).to_frame().select(pl.when(cell.str.contains(_ISO)).then(moments)).to_series()
    )


def typed_days(column: pl.Series, *, floor: bool = False) -> Floats:
    """A column of one of Polars' temporal types, in days."""
    ticks = 1 if column.dtype == pl.Date else _TICKS_A_DAY[getattr(column.dtype, "time_unit", "ns")]
    whole, part = np.divmod(column.drop_nulls().to_physical().to_numpy().astype(np.int64), ticks)
    days = np.full(len(column), np.nan)
    days[column.is_not_null().to_numpy()] = whole if floor else whole + part / ticks
    return days


def check_calendar(table: Table, names: Iterable[str]) -> None:
    """Refuse a typed date, such as a database's "infinity", at which Polars would panic if it had to show it."""
    temporal = {name for name, dtype in table.cells.schema.items() if dtype.is_temporal()}
    for name in names if temporal else ():
        if name in temporal and (beyond := _is_off_the_calendar(column_of(table.cells, name))).any():
            raise ValueError(
                f"{table.place(int(beyond.argmax()), name)}: the date or time is out of range. "
                "Correct it or leave the cell empty."
            )


def _is_off_the_calendar(column: pl.Series) -> Flags:
    """Which cells of a temporal type have no date, time or duration to show for their number."""
    days = typed_days(column, floor=True)  # as a float, the last moment of a day can round up to the next
    if column.dtype == pl.Duration:
        return np.abs(days) >= timedelta.max.days
    first, last = (0, 0) if column.dtype == pl.Time else (date.min.toordinal() - _EPOCH, date.max.toordinal() - _EPOCH)
    return (days < first) | (days > last)


def _microseconds(parts: re.Match[str]) -> int:
    if not parts["hour"]:
        return 0
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = parts["zone"] or "+00"
    offset = 60 * int(zone) + int(zone[0] + (parts["zone_minute"] or "0"))
    if name := parts["zone_name"]:
        # The standard for mail fixes the North American names. Others, such as IST, name several zones and count as
        # UTC.
        offset = ((parsedate_tz(f"1 Jan 2000 0:00 {name}") or [0])[-1] or 0) // 60
    return round(1e6 * (60 * (60 * hour + int(parts["minute"]) - offset) + float(parts["seconds"] or 0)))


def _day(year: int, month: int, day: int) -> float:
    try:
        return date(year, month, day).toordinal() - _EPOCH
    except ValueError:
        return nan
