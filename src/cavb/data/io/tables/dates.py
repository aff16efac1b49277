"""Cells to dates. A spelling that could mean two things is settled by the column or refused."""

import re
from collections.abc import Mapping
from datetime import date
from functools import lru_cache

import polars as pl

from cavb.data.io.tables.numbers import to_text
from cavb.data.io.tables.zones import refuse_shifted
from cavb.errors import DataError

_MONTHS = "january february march april may june july august september october november december"
_NUMBER_OF = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_TIME = r"([ t:]\d\d?:\d\d.*)?"
_YEAR, _DAY, _NAME = r"(?P<year>[12]\d{3})", r"(?P<day>\d\d?)", r"(?P<month>[a-z]{3,9})"
_SPELLINGS = [
    re.compile(spelling + _TIME)
    for spelling in (
        rf"{_YEAR}[-/.](?P<month>\d\d?|[a-z]{{3,9}})[-/.]{_DAY}",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?([.,]0+)?",
        rf"{_YEAR}[-/m: ](?P<month>\d\d?|[a-z]{{3,9}})",
        rf"(?P<month>\d\d?)[-/.]{_YEAR}",
        rf"({_DAY}[-/. ]*)?{_NAME}[-/., ]*{_YEAR}",
        rf"{_NAME}[-/. ]+{_DAY}[-/, ]+{_YEAR}",
    )
]
_EITHER_WAY = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.]{_YEAR}{_TIME}")
_REMEDY = "Write dates as YYYY-MM-DD, YYYY-MM or YYYYMM"


def to_dates(cells: pl.Series, where: str, monthly: bool) -> pl.Series:
    """The cells as dates, null where empty or not a date. A month alone gets its first day."""
    if cells.dtype == pl.Date:
        return cells
    if cells.dtype == pl.Datetime:
        stamps = cells.unique().drop_nulls().sort()
        refuse_shifted(to_text(stamps), stamps.dt.date(), where, monthly)
        return cells.dt.date()
    keys = cells if cells.dtype.is_integer() else to_text(cells)
    known = keys.unique().drop_nulls().sort()
    spellings = to_text(known).to_list()
    dates = {spelling: _plain_date(spelling.lower()) for spelling in spellings}
    unread = (spelling for spelling in spellings if dates[spelling] is None)
    unsettled = {s: match for s in unread if (match := _EITHER_WAY.fullmatch(s.lower()))}
    dates |= _settle(unsettled, where, monthly)
    meanings = pl.Series(list(dates.values()), dtype=pl.Date)
    refuse_shifted(to_text(known), meanings, where, monthly)
    return keys.replace_strict(known, meanings, default=None, return_dtype=pl.Date)


def is_date(text: str) -> bool:
    return bool(_plain_date(text.lower()) or _EITHER_WAY.fullmatch(text.lower()))


def why_not_a_date(text: str) -> str:
    """The end of a sentence about a cell that `to_dates` could not read, and the remedy."""
    if re.fullmatch(r"-?\d{1,5}(\.\d+)?", text):
        cause = "a bare count, which Excel, SAS and Stata would each read as another date"
    elif re.fullmatch(r"(\d\d?[-/. ]?)?(\d\d?[-/.]|[A-Za-z]{3}[-/. ]?)\d\d", text):
        cause = "a date with a two-digit year, whose century is unknown"
    else:
        return f"which is not a date.\n{_REMEDY}, and delete any row of totals, units or notes."
    return f"{cause}.\n{_REMEDY}."


def month_of(dates: pl.Expr) -> pl.Expr:
    """The month's number, as in `cavb.months`."""
    return (dates.dt.year() * 12 + dates.dt.month() - 1).cast(pl.Int32)


def last_day_of(months: pl.Expr) -> pl.Expr:
    return pl.date(months // 12, months % 12 + 1, 1).dt.month_end()


@lru_cache(maxsize=50_000)  # The files of a folder of tickers share their days.
def _plain_date(text: str) -> date | None:
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text):
            month = match["month"]
            number = int(month) if month.isdigit() else _NUMBER_OF.get(month, 0)
            return _date(match["year"], number, match.groupdict().get("day") or 1)
    return None


def _date(year: str, month: str | int, day: str | int) -> date | None:
    try:
        return date(int(year), int(month), int(day))
    except ValueError:
        return None


def _settle(
    matches: Mapping[str, re.Match[str]], where: str, monthly: bool
) -> dict[str, date | None]:
    """Read dates such as 01/02/2000 all day first or all month first."""
    readings = [
        {text: _date(match["year"], match[month], match[day]) for text, match in matches.items()}
        for month, day in ((1, 2), (2, 1))
    ]
    if readings[0] == readings[1]:
        return readings[0]
    valid = [[day for day in reading.values() if day] for reading in readings]
    if len(valid[0]) != len(valid[1]):
        return readings[len(valid[1]) > len(valid[0])]
    if monthly:  # Read the wrong way, a year's months would pile up as the days of one month.
        months = [len({(day.year, day.month) for day in days}) for days in valid]
        if months[0] != months[1]:
            return readings[months[1] > months[0]]
    example = next(text for text in matches if readings[0][text] != readings[1][text])
    raise DataError(
        f"{where} has dates such as {example} that could be day first or month first.\n{_REMEDY}."
    )
