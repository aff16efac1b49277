"""Characteristics from daily prices and from portfolios' returns, against NumPy longhand."""

import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from data.made_up import month_end
from polars.testing import assert_frame_equal
from scipy.stats import skew

import cavb
from cavb.datasets.vendors.french import french_portfolios
from cavb.errors import DataError


@pytest.fixture(scope="module")
def days():
    rng, dates = np.random.default_rng(0), pd.bdate_range("2000-01-01", "2003-06-30").date
    frames = []
    for ticker in ("A", "BRK.B", "NA"):
        close = (20 * rng.lognormal(0, 0.02, len(dates)).cumprod()).round(1)
        columns = {
            "Date": list(dates),
            "Ticker": ticker,
            "High": close * rng.uniform(1, 1.05, len(dates)),
            "Low": close * 0.99,
            "Close": 2 * close,
            "Adj Close": close,
            "Volume": rng.integers(1, 1_000, len(dates)),
        }
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


@pytest.fixture(scope="module")
def panel(days):
    return cavb.prepare("daily", days).panel


def test_every_characteristic_matches_longhand(days, panel):
    frame = days.to_pandas().set_index("Date")
    market = frame.pivot(columns="Ticker", values="Adj Close").pct_change().mean(axis=1)
    own = frame[frame["Ticker"] == "A"]
    price, dollars = own["Adj Close"], own["Close"] * own["Volume"]
    ends, daily = price.resample("ME").last()[:"2003-03"].to_numpy(), price.pct_change()
    month, year = slice("2003-03", "2003-03"), slice("2002-04", "2003-03")

    def gain(start, stop):
        return ends[-1 - stop] / ends[-1 - start] - 1

    def regression(span):
        slope, intercept = np.polyfit(market[span], daily[span], 1)
        return slope, np.std(daily[span] - slope * market[span] - intercept)

    expected = {
        "ret": gain(1, 0),
        "mom1m": gain(1, 0),
        "mom6m": gain(6, 1),
        "mom12m": gain(12, 1),
        "intmom": gain(12, 6),
        "mom36m": gain(36, 12),
        "chmom": gain(6, 0) - gain(12, 6),
        "season": np.mean([gain(12, 11), gain(24, 23), gain(36, 35)]),
        "high52": ends[-1] / price[year].max(),
        "retvol": np.std(daily[month]),
        "retvol12": np.std(daily[year]),
        "beta": regression(year)[0],
        "idiovol": regression(month)[1],
        "idiovol12": regression(year)[1],
        "skew": skew(daily[month]),
        "skew12": skew(daily[year]),
        "maxret": daily[month].max(),
        "minret": daily[month].min(),
        "zero_ret": (daily[month] == 0).mean(),
        "log_dolvol": np.log(dollars[month].mean()),
        "std_dolvol": np.std(np.log(dollars[month])),
        "dolvol_trend": dollars[month].mean() / dollars[year].mean() - 1,
        "illiq": 1e6 * (daily.abs() / dollars)[month].mean(),
        "hl_range": np.log(own["High"] / own["Low"])[month].mean(),
    }
    row = panel.filter(id="A", date=date(2003, 3, 31)).drop("date", "id", "eligible")
    assert row.row(0, named=True) == pytest.approx(expected, rel=1e-5)


def test_a_folder_or_a_zip_of_tickers_gives_the_same_panel(days, panel, tmp_path):
    (folder := tmp_path / "prices").mkdir()
    (folder / "GONE.csv").touch()
    with zipfile.ZipFile(tmp_path / "prices.zip", "w") as archive:
        for (ticker,), rows in days.group_by("Ticker"):
            rows.drop("Ticker").reverse().write_csv(folder / f"{ticker}.csv")
            archive.write(folder / f"{ticker}.csv", f"daily/{ticker}.csv")
    for source in (folder, tmp_path / "prices.zip"):
        assert_frame_equal(cavb.prepare("daily", source).panel, panel, check_exact=True)


@pytest.mark.parametrize("last_day", [date(2002, 5, 31), date(2002, 6, 12)])
def test_later_days_and_an_unfinished_month_change_nothing(last_day, days, panel):
    cut = cavb.prepare("daily", days.filter(pl.col("Date") <= last_day)).panel
    assert_frame_equal(cut, panel.filter(pl.col("date") < date(2002, 6, 1)), check_exact=True)


def test_a_stock_that_stops_gives_its_last_return_and_none_crosses_the_gap(days):
    halted = pl.col("Date").is_between(date(2001, 3, 10), date(2001, 5, 31))
    rows = days.filter(~(halted & (pl.col("Ticker") == "A")))
    prices = dict(rows.filter(Ticker="A").select("Date", "Adj Close").rows())
    panel = cavb.prepare("daily", rows).panel.filter(id="A")
    march, june = panel.filter(pl.col("date") >= month_end(14)).head(2).rows(named=True)
    assert march["ret"] == pytest.approx(prices[date(2001, 3, 9)] / prices[date(2001, 2, 28)] - 1)
    assert not march["eligible"]
    assert (june["date"], june["ret"], june["eligible"]) == (month_end(17), None, True)


def test_options(days, panel):
    bare = days.select(t="Date", code="Ticker", px="Adj Close")
    prepared = cavb.prepare("daily", bare, date_column="t", id_column="code", price_column="px")
    assert_frame_equal(prepared.panel, panel[:, :-5])
    floor = panel["log_dolvol"].exp().mean()
    liquid = cavb.prepare("daily", days, min_dollar_volume=floor).panel.filter("eligible")
    assert_frame_equal(liquid, panel.filter(pl.col("log_dolvol").exp() >= floor))


def test_refusals(days):
    with pytest.raises(DataError, match=r"1 day twice.*id A, 2000-01-03"):
        cavb.prepare("daily", pl.concat([days, days.head(1).with_columns(pl.col("Volume") + 1)]))
    with pytest.raises(DataError, match="daily prices"):
        cavb.prepare("daily", days.gather_every(21))


def test_french_portfolios_are_described_by_their_own_past():
    from linearmodels.datasets import french

    frame, source = french_portfolios(), french.load().set_index("dates")[:"1990-06"]
    row = frame.filter(id="Hlth", date=date(1990, 6, 30)).row(0, named=True)
    assert (row["ret"], row["rf"]) == (source["Hlth"].iloc[-1], source["RF"].iloc[-1])
    assert row["mom12m"] == pytest.approx((1 + source["Hlth"].iloc[-12:-1]).prod() - 1)
    excess, market = (source["Hlth"] - source["RF"]).tail(60), source["MktRF"].tail(60)
    assert row["beta"] == pytest.approx(np.polyfit(market, excess, 1)[0])
    assert cavb.check(frame).checks["stocks"] == 30
