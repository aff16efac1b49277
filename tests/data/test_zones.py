"""A timestamp gives the month that was meant, or is refused with its time zone."""

from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, saved

from cavb.data.io.tables.dates import to_dates
from cavb.errors import DataError

DAYS = pd.bdate_range("2009-01-01", "2011-12-31")
CALENDARS = {
    "month starts": pd.date_range("2009-01-01", periods=36, freq="MS"),
    "month ends": pd.date_range("2009-01-01", periods=36, freq="ME"),
    "first trading days": pd.date_range("2009-01-01", periods=36, freq="BMS"),
    "last trading days": pd.date_range("2009-01-01", periods=36, freq="BME"),
    "trading days": DAYS,
}
MARKETS = ["Asia/Tokyo", "Asia/Taipei", "Asia/Kolkata", "Australia/Sydney", "Europe/Paris"]
MARKETS += ["Europe/London", "UTC", "America/New_York", "America/Los_Angeles"]
REFUSED = "refused"


def months_read(days, clock, market, stored):
    """The months read from these local days and times, kept in the zone `stored`, or in none."""
    stamps = (days + pd.Timedelta(clock)).tz_localize(market).tz_convert(stored or "UTC")
    cells = pl.Series(stamps.astype(str) if stored else stamps.tz_localize(None).astype(str))
    try:
        return to_dates(cells, "Here", monthly=days is not DAYS).dt.month().to_list()
    except DataError as error:
        assert "time zone" in str(error)
        return REFUSED


@pytest.mark.parametrize("calendar", CALENDARS)
def test_no_stamp_is_read_into_another_month(calendar):
    days = CALENDARS[calendar]
    for market in MARKETS:
        for stored in ("UTC", None, "America/New_York", "Etc/GMT+8", "Asia/Tokyo"):
            for clock in ("0h", "23:59:59"):
                found = months_read(days, clock, market, stored)
                assert found in (REFUSED, days.month.to_list()), (market, stored, clock)


HONEST = [
    *((market, market, clock) for market in MARKETS for clock in ("0h", "12h", "23:59:59")),
    ("America/New_York", "UTC", "0h"),
    ("America/Los_Angeles", None, "0h"),
    ("America/New_York", "UTC", "16h"),
    ("America/New_York", "America/New_York", "16h"),
    ("America/New_York", "America/New_York", "9:30:00"),
    ("Asia/Tokyo", "Asia/Tokyo", "15h"),
    ("Europe/Paris", "Europe/Paris", "17:30:00"),
    ("UTC", "Asia/Tokyo", "0h"),
]


@pytest.mark.parametrize("calendar", CALENDARS)
def test_stamps_that_are_on_their_own_day_are_read(calendar):
    days = CALENDARS[calendar]
    for market, stored, clock in HONEST:
        found = months_read(days, clock, market, stored)
        assert found == days.month.to_list(), (market, stored, clock)


@pytest.mark.parametrize("calendar", ["last trading days", "trading days"])
def test_weekdays_tell_a_closing_time_from_another_zones_midnight(calendar):
    days = CALENDARS[calendar]
    assert months_read(days, "16h", "UTC", None) == days.month.to_list()
    assert months_read(days, "15h", "Asia/Tokyo", "UTC") == days.month.to_list()


def test_month_ends_in_utc_keep_their_month():
    days = CALENDARS["month ends"]
    assert months_read(days, "0h", "Asia/Tokyo", "UTC") == days.month.to_list()


def test_markets_may_share_a_column():
    starts = [date(2010, month, 1) for month in range(2, 13)]
    cells = [f"{day} 05:00Z" for day in starts] + [f"{d - timedelta(1)} 3:00 PM" for d in starts]
    with pytest.raises(DataError, match="time zone"):
        to_dates(pl.Series(cells), "Here", monthly=True)


def test_every_container_of_month_starts_in_utc_is_refused(tmp_path):
    frame = honest_panel()
    starts = pl.col("date").dt.month_start().cast(pl.Datetime).dt.replace_time_zone("Asia/Tokyo")
    local = frame.with_columns(starts)
    utc = local.with_columns(pl.col("date").dt.convert_time_zone("UTC"))
    naive = utc.with_columns(pl.col("date").dt.replace_time_zone(None))
    utc.write_parquet(tmp_path / "panel.parquet")
    naive.write_excel(tmp_path / "panel.xlsx")
    naive.to_pandas().to_stata(tmp_path / "panel.dta", convert_dates={"date": "tc"})
    saved(tmp_path, utc.write_csv())
    frames = naive, utc.to_pandas(), naive.to_pandas().set_index("date")
    for source in (*tmp_path.iterdir(), *frames, utc.to_pandas(use_pyarrow_extension_array=True)):
        with pytest.raises(DataError, match=r"1999-12-31.* is on 2000-01-01 in Asia/Tokyo"):
            load(source)
    for source in (local, local.to_pandas(), saved(tmp_path, local.write_csv())):
        assert_same_panel(load(source).panel, load(frame).panel)
