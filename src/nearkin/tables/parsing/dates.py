"""Dates and times as people write them, as days since 1970. A time with no date is a number of days."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_tz
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables.parsing.units import month_numbers
from nearkin.tables.table import Table, column_of

_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DAY_NAMES = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_MONTHS = [name[:3] for name in _MONTH_NAMES]
# A name in full, or cut short after three letters or more.
MONTH, _WEEKDAY = (
    f"(?:{'|'.join(name[:end] for name in names for end in range(len(name), 2, -1))})"
    for names in (_MONTH_NAMES, _DAY_NAMES)
)
_DATE = (
    rf"(?:{_WEEKDAY},? )?"
    rf"(?P<first>[0-9]{{4}}|[0-9]{{1,2}}|{MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.] ?| )"
    rf"(?P<second>[0-9]{{1,2}}|{MONTH})(?:st|nd|rd|th)?(?:[-/.,] ?| )(?P<third>[0-9]{{4}}|[0-9]{{1,2}})"
)
_TIME = (
    r"(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<zone_name>[a-z]{2,3}t)|(?:gmt|utc)?(?P<zone>[+-][0-9][0-9]?):?(?P<zone_minute>[0-9]{2})?)?"
)
_MOMENT = re.compile(rf"(?:{_DATE})?(?:(?:^|t|,? +){_TIME})?")
_AFTER_WORDS = re.compile(rf"(?:[a-z]+ ){{0,2}}(?:on|since|[a-z]+:) {_DATE}(?:,? +{_TIME})?")  # Added on 10/06/2021
_YEAR_LAST = re.compile(r"(\w+ \w+ +\d+) (\d+:[\d:]+) (\S+ )?(\d{4})")  # Wed May 21 00:00:00 EDT 2008
_EAST_ASIAN = re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_HAS_YEAR = re.compile(r"(?=.{,50}$).*(?<!\d)[12]\d{3}(?!\d)")
_RUN_TOGETHER = re.compile(rf"^(\d\d?)({MONTH})(\d{{4}})")
_FILLER = re.compile(r" (?:de|of|at)(?= )| \([^()]*\)$| \N{CYRILLIC SMALL LETTER GHE}\.?$|(?<=[a-z]),(?= \d{4}$)")
_ONE_WORD = re.compile(r"((?:\d\d?\.?[ -])?)([^\d\s.,-]{3,})\.?([ -][\d :,]+)")
_YEAR_MONTH = re.compile(rf"((?:1[5-9]|2[01])[0-9]{{2}})[-/]([01][0-9])|([01]?[0-9](?=/)|{MONTH})[-/ ]([12][0-9]{{3}})")
_DURATION = re.compile(
    r"(?:(?P<days>-?[0-9]{1,6}) days?,? \+?|(?P<minus>-))?"
    r"(?P<hours>[0-9]{1,7}):(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?"
)
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?Z?)?$"
_LAST_YEAR_OF_THIS_CENTURY = 68  # how POSIX reads a year of two digits
_EPOCH = date(1970, 1, 1).toordinal()
_TICKS_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}


class DateReadings(NamedTuple):
    """Text read in each order, with NaN if it is no date that way. 2024-02-01 is the same in both."""

    day_first: float = nan
    month_first: float = nan

    def is_date(self) -> bool:
        return not (isnan(self.day_first) and isnan(self.month_first))


def parse_date(text: str) -> DateReadings:
    """Read trimmed, lower-case text as a date, a time or both. A month is its first day, and 30:00 is 1.25 days."""
    if unix := _YEAR_LAST.fullmatch(text):
        text = f"{' '.join(unix[1].split())} {unix[4]} {unix[2]} {unix[3] or ''}".strip()
    parts = _MOMENT.fullmatch(text)
    if parts is None and _HAS_YEAR.match(text):
        text = _in_plain_english(text)
        parts = _MOMENT.fullmatch(text)
    parts = parts or _AFTER_WORDS.fullmatch(text)
    if parts is None or not text:
        month = _YEAR_MONTH.fullmatch(text)
        value = _day(int(month[1] or month[4]), month[2] or month[3], "1") if month else parse_duration(text)
        return DateReadings(value, value)
    days, microseconds = divmod(_microseconds(parts), _TICKS_A_DAY["us"])
    orders = _days(parts) if parts["first"] else (0, 0)
    return DateReadings(*(day + days + microseconds / _TICKS_A_DAY["us"] for day in orders))


def _in_plain_english(text: str) -> str:
    """Such as 30 de agosto de 2021, 2020年6月29日, 10JUN2018 or 17 May 2004 (UK), as `_MOMENT` takes it."""
    text = _FILLER.sub("", _EAST_ASIAN.sub(r"\1-\2-\3", _RUN_TOGETHER.sub(r"\1 \2 \3", text)))
    named = _ONE_WORD.fullmatch(text)
    if named and not re.fullmatch(MONTH, named[2]) and (number := month_numbers().get(named[2])):
        return named[1] + _MONTHS[number - 1] + named[3]
    return text


def parse_declared_date(text: str, declared: str) -> DateReadings:
    """Read text by a `strptime` format."""
    try:
        moment = datetime.strptime(text, declared)
    except ValueError:
        return DateReadings()
    span = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    days = span.days + (span % timedelta(1)) / timedelta(1)
    return DateReadings(days, days)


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
    # Whole days are split off first, so that a moment is the same number whether it came typed or as text.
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


def _days(parts: re.Match[str]) -> tuple[float, float]:
    """The date with its day first, and with its month first. A month's name or a dotted date allows one order."""
    first, second, third = parts["first"], parts["second"], parts["third"]
    if first.isdigit() and len(first) == 4:
        return (_day(int(first), second, third),) * 2
    year = int(third)
    if len(third) == 1:
        return nan, nan
    if len(third) == 2:
        year += 2000 if year <= _LAST_YEAR_OF_THIS_CENTURY else 1900
    day_first, month_first = _day(year, second, first), _day(year, first, second)
    if first.isalpha():
        return month_first, month_first
    return (day_first, day_first) if second.isalpha() or "." in parts["mark"] else (day_first, month_first)


def _day(year: int, month: str, day: str) -> float:
    try:
        month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return date(year, month_number, int(day)).toordinal() - _EPOCH
    except ValueError:
        return nan
