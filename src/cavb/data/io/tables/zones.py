"""Timestamps whose month depends on the time zone.

Midnight on 1 March in Tokyo is 15:00 on 28 February in UTC. A stamp does not say where its market
is, so a column that looks like this is refused. Any other stamp has the date that is written in it.
"""

import polars as pl

from cavb.errors import DataError

# One for each clock that a stock market keeps, summer time included.
_MARKETS = (
    "UTC", "Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Istanbul", "Europe/Moscow",
    "Africa/Lagos", "Africa/Johannesburg", "Asia/Jerusalem", "Asia/Riyadh", "Asia/Tehran",
    "Asia/Dubai", "Asia/Karachi", "Asia/Kolkata", "Asia/Kathmandu", "Asia/Bangkok", "Asia/Shanghai",
    "Asia/Tokyo", "Australia/Darwin", "Australia/Adelaide", "Australia/Brisbane",
    "Australia/Sydney", "Pacific/Auckland", "America/Sao_Paulo", "America/Argentina/Buenos_Aires",
    "America/New_York", "America/Lima", "America/Chicago", "America/Mexico_City",
    "America/Los_Angeles", "Etc/GMT+6", "Etc/GMT+8",
)  # fmt: skip
_CLOCK = (
    r"(?i)[ T:](?P<hour>\d\d?):(?P<minute>\d\d)(?::[\d.,]+)?\s*(?P<half>[AP]M)?\s*(?:UTC|GMT)?\s*"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
# A few stamps may have been typed in, or come from a market that is not listed.
_NEARLY_ALL = 0.9


def refuse_shifted(stamps: pl.Series, dates: pl.Series, where: str, monthly: bool) -> None:
    """`stamps` are a column's distinct cells as text, and `dates` the days written in them."""
    if not stamps.str.contains(":", literal=True).any():
        return
    clocks = _clocks(stamps, dates)
    if not len(clocks) or _conventional(clocks):
        return
    clocks = _with_midnights(clocks)
    day, minute = pl.col("date"), pl.col("minute")
    # With no offset from UTC, any whole hour from 10:00 on is midnight somewhere further east.
    early = pl.col("next_day") | ((pl.col("offset") == 0) & (minute % 60 == 0) & (minute >= 600))
    # A time before any market opens is the evening before somewhere further west.
    late = pl.col("day_before") | (minute < 9 * 60)
    unexplained = clocks.filter(~pl.col("same_day"))
    for days, suspect in ((1, early), (-1, late)):
        moved = unexplained.with_columns(meant=day + pl.duration(days=days), suspect=suspect)
        crossing = moved.filter("suspect", pl.col("meant").dt.month() != day.dt.month())
        if len(crossing) and _fits_better(moved, days, monthly):
            raise _shifted_error(crossing, where, days)


def _clocks(stamps: pl.Series, dates: pl.Series) -> pl.DataFrame:
    """The stamps that are not midnight, with the `minute` of the day and the `offset` from UTC."""
    part = {name: pl.col(name).cast(pl.Int32) for name in ("hour", "minute", "hours", "minutes")}
    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hour = (part["hour"] % 12 + 12 * afternoon).fill_null(part["hour"])
    offset = (60 * part["hours"] + part["minutes"].fill_null(0)).fill_null(0)
    clocks = stamps.str.extract_groups(_CLOCK).struct.unnest()
    clocks = clocks.with_columns(stamp=stamps, date=dates).select(
        "stamp",
        "date",
        minute=60 * hour + part["minute"],
        offset=pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset),
    )
    instant = pl.col("date").cast(pl.Datetime) + pl.duration(
        minutes=pl.col("minute") - pl.col("offset")
    )
    timed = clocks.filter(pl.col("minute") > 0, pl.col("date").is_not_null())
    return timed.with_columns(instant=instant.dt.replace_time_zone("UTC"))


def _minute_in(zone: str) -> pl.Expr:
    local = pl.col("instant").dt.convert_time_zone(zone)
    return 60 * local.dt.hour().cast(pl.Int32) + local.dt.minute()


def _conventional(clocks: pl.DataFrame) -> bool:
    """Whether all are at noon, or all at New York's close."""
    noon = pl.col("minute") == 12 * 60
    close = _minute_in("America/New_York") == 16 * 60
    # Some files give New York's winter offset, or its summer one, all year.
    as_written = (pl.col("minute") == 16 * 60) & pl.col("offset").is_between(-5 * 60, -4 * 60)
    # Kept in an Asian zone, that close falls on the next day.
    same_day = (pl.col("offset") <= 0) & (close | as_written)
    return clocks.select(noon.all() | same_day.all()).item()


def _with_midnights(clocks: pl.DataFrame) -> pl.DataFrame:
    """Whether each stamp begins some market's `same_day` or `next_day`, or ends its `day_before`.

    `zone` is a market that has every stamp on another day, if there is one.
    """
    same_day, next_day, day_before, zones = [], [], [], []
    for zone in _MARKETS:
        minute, day = _minute_in(zone), pl.col("instant").dt.convert_time_zone(zone).dt.date()
        same_day.append((minute == 0) & (day == pl.col("date")))
        next_day.append((minute == 0) & (day > pl.col("date")))
        day_before.append((minute == 24 * 60 - 1) & (day < pl.col("date")))
        zones.append(pl.when((next_day[-1] | day_before[-1]).all()).then(pl.lit(zone)))
    return clocks.with_columns(
        same_day=pl.any_horizontal(same_day),
        next_day=pl.any_horizontal(next_day),
        day_before=pl.any_horizontal(day_before),
        zone=pl.coalesce(zones),
    )


def _fits_better(moved: pl.DataFrame, days: int, monthly: bool) -> bool:
    """Whether the dates that may be meant lie at the turn of the month, or on weekdays."""
    meant, written = pl.col("meant").dt, pl.col("date").dt
    if monthly:
        fits = (meant.day() <= 10 if days > 0 else meant.day() >= 22).mean() >= _NEARLY_ALL
    else:
        fits = (meant.weekday() > 5).mean() <= (written.weekday() > 5).mean() + 0.05
    return moved.select(fits & (pl.col("suspect").mean() >= _NEARLY_ALL)).item()


def _shifted_error(crossing: pl.DataFrame, where: str, days: int) -> DataError:
    stamp, meant, zone = crossing.select("stamp", "meant", "zone").row(0)
    place = f"a time zone further {'east' if days > 0 else 'west'}"
    return DataError(
        f"{where} has times whose month depends on the time zone: {stamp} is on {meant} in "
        f"{zone or place}.\nConvert them to the market's own time zone, if they are not in it, "
        "and then keep only the dates."
    )
