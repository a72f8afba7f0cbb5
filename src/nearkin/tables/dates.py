"""Dates and times as people write them, as days since 1970. A time with no date is a fraction of a day."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<first>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/.] ?| )"
    rf"(?<second>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/.,] ?| )(?<third>[0-9]{{4}}|[0-9]{{1,2}})"
)
_TIME = (
    r"(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?<zone>[+-][0-9]{2}):?(?<zone_minute>[0-9]{2})?)?"
)
_MOMENT = rf"^(?:{_DATE})?(?:(?:^|t|,? +){_TIME})?$"
_LAST_YEAR_OF_THIS_CENTURY = 68  # how POSIX reads a year of two digits
_MICROSECONDS_A_DAY = 86_400e6


@dataclass(frozen=True)
class Dates:
    """Text read in each order, with NaN where it is no date that way. 2024-02-01 is the same in both."""

    day_first: NDArray[np.float64]
    month_first: NDArray[np.float64]

    def order_shown(self) -> bool | None:
        """Whether the day comes first, by the dates that can be read in one order only. None if they do not say."""
        lead = int(np.isnan(self.month_first).sum() - np.isnan(self.day_first).sum())
        return lead > 0 if lead else None


def parse_dates(tidy: pl.Series) -> Dates:
    """Read trimmed, lower-case text as dates."""
    if not tidy.str.contains("[0-9](?:[-/.:, ]|st|nd|rd|th).*[0-9]").any():
        nothing = np.full(len(tidy), np.nan)
        return Dates(nothing, nothing)
    parts = tidy.str.extract_groups(_MOMENT).struct.unnest()
    year_first = pl.col("first").str.contains("^[0-9]{4}$")
    day_leads = pl.col("second").str.contains("^[a-z]") | pl.col("mark").str.starts_with(".")
    month_leads = pl.col("first").str.contains("^[a-z]")
    parts = parts.with_columns(
        *(_number(name) for name in ("first", "second", "third")),
        year_first=year_first,
        day_leads=pl.when(month_leads).then(False).when(day_leads).then(True),
        has_year=year_first | (pl.col("third").str.len_bytes() > 1),
        time=_time_of_day(),
    )
    return Dates(_days(parts, day_first=True), _days(parts, day_first=False))


def typed_days(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A column of one of Polars' temporal types, in days."""
    if dtype == pl.Time:
        return column.to_physical() / (1000 * _MICROSECONDS_A_DAY)
    microseconds = column.dt.total_microseconds() if dtype == pl.Duration else column.dt.epoch("us")
    # Whole days are split off first, so that a date is the same number whether it came typed or as text.
    whole = int(_MICROSECONDS_A_DAY)
    return microseconds // whole + microseconds % whole / _MICROSECONDS_A_DAY


def _number(part: str) -> pl.Expr:
    month = pl.col(part).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)
    return pl.col(part).cast(pl.Int64, strict=False).fill_null(month)


def _time_of_day() -> pl.Expr:
    hour, minute, seconds, zone, zone_minute = (
        pl.col(part).cast(pl.Float64) for part in ("hour", "minute", "seconds", "zone", "zone_minute")
    )
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    offset = 60 * zone + pl.when(zone < 0).then(-1).otherwise(1) * zone_minute.fill_null(0)
    return (60 * (60 * hour + minute - offset.fill_null(0)) + seconds.fill_null(0)) * 1e6 / _MICROSECONDS_A_DAY


def _days(parts: pl.DataFrame, *, day_first: bool) -> NDArray[np.float64]:
    first, second, third, year_first = pl.col("first"), pl.col("second"), pl.col("third"), pl.col("year_first")
    day_leads = pl.col("day_leads").fill_null(day_first)
    century = pl.when(third <= _LAST_YEAR_OF_THIS_CENTURY).then(2000).when(third < 100).then(1900).otherwise(0)
    year = pl.when(year_first).then(first).when(pl.col("has_year")).then(third + century)
    month = pl.when(year_first | day_leads).then(second).otherwise(first)
    day = pl.when(year_first).then(third).when(day_leads).then(first).otherwise(second)
    date = pl.concat_str(year.cast(pl.String).str.zfill(4), month, day, separator="-")
    days = date.str.to_date("%Y-%m-%d", strict=False).to_physical() + pl.col("time").fill_null(0)
    return parts.select(pl.when(first.is_null()).then(pl.col("time")).otherwise(days)).to_series().to_numpy()
