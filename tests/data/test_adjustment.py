"""Raw closes beside whatever adjusts them give the panel of prices that never split."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from data.quotes import (
    DAY,
    VICTIM,
    assert_clean,
    cell,
    clean_panel,
    daily,
    during,
    quotes,
    scaled,
    split,
)
from polars.testing import assert_frame_equal

import cavb
from cavb.errors import DataError

TRUE, CLOSE = pl.col("true"), pl.col("close")
RETURN = TRUE.pct_change().over("ticker")
STEP = pl.when(during(DAY, DAY)).then(1.1)
BESIDE = {
    "Adj. Close": TRUE,
    "closeadj": TRUE,
    "5. adjusted close": TRUE,
    "close_hfq": 7 * TRUE,
    "TOT_RETURN_INDEX_GROSS_DVDS": 2 * TRUE,
    "vendor_px_adj_usd": TRUE,
    "DlyRet": RETURN,
    "daily_return": RETURN,
    "Change %": 100 * RETURN,
    "涨跌幅": 100 * RETURN,
    "log_ret": RETURN.log1p(),
    "return": 1 + RETURN,
    "pre_close": CLOSE / (1 + RETURN),
    "CFACPR": CLOSE / TRUE,
    "adj_factor": TRUE / CLOSE,
    "cum_adj_factor": 3 * CLOSE / TRUE,
    "splitFactor": STEP.otherwise(1.0),
    "Stock Splits": STEP.otherwise(0.0),
    "AdjustmentFactor": 1 / STEP.otherwise(1.0),
}


def raw(ratio=1.1):
    """By default a 10% stock dividend, which no test of jumps could find."""
    return split(quotes().with_columns(true="close"), ratio)


@pytest.mark.parametrize("name", BESIDE)
def test_whatever_adjusts_a_raw_close_is_used(name):
    panel = daily(raw().with_columns(BESIDE[name].round(12).alias(name)).drop("true"))
    assert panel.columns == clean_panel().columns
    assert_clean(panel)


@pytest.mark.parametrize(
    "columns",
    [
        {"$factor": TRUE / CLOSE, "close": TRUE},
        {"Stock Splits": STEP.otherwise(0.0), "close": TRUE},
        {"return": RETURN.shift(-1), "close": TRUE},
        {"next_close_adj": TRUE.shift(-1), "close": TRUE},
        {"Adj Close": None, "close": TRUE},
        {"Adj Close": pl.when(VICTIM).then(TRUE)},
        {"return": CLOSE.pct_change().over("ticker"), "adj_factor": (TRUE / CLOSE).round(12)},
    ],
    ids=["factor", "splits", "forward", "lead", "empty", "partly empty", "raw return"],
)
def test_nothing_is_adjusted_twice_or_by_a_column_that_only_has_the_name(columns):
    assert_clean(daily(raw().with_columns(**columns).drop("true", "volume")))


@pytest.mark.parametrize("unit", [1, 100])
def test_returns_alone_are_enough(unit):
    assert_clean(daily(raw().select("date", "ticker", ret=unit * RETURN.fill_null(0))))


def test_options_name_the_columns():
    days = raw().select("date", "ticker", a=CLOSE, b=RETURN, c="volume", d="high", e="low")
    named = {"close_column": "a", "volume_column": "c", "high_column": "d", "low_column": "e"}
    panel = daily(days, return_column="b", **named)
    assert panel.columns == clean_panel().columns
    assert_clean(panel)
    assert cell(daily(days, **named), "ret") < cell(panel, "ret") - 0.05
    with pytest.raises(DataError, match=r"b in .* is not the return since the day before"):
        daily(days.with_columns(pl.col("b").shift(-1)), return_column="b", **named)


def with_dividend():
    """The victim pays 5% on `DAY`, and its close falls by that much."""
    days = scaled(quotes().with_columns(true="close"), during(), 1 / 1.05)
    return days.with_columns(paid=pl.when(during(DAY, DAY)).then(0.05 * CLOSE).otherwise(0))


def test_a_dividend_beside_a_raw_close_is_added():
    assert_clean(daily(with_dividend().select("date", "ticker", "close", divCash="paid")))


def test_dollar_volume_does_not_foretell_a_dividend_that_yahoo_adjusted_for():
    days = with_dividend()
    traded = daily(days.drop("true", "paid"))
    factor = days.select((1 - pl.col("paid") / CLOSE.shift()).min()).item()
    yahoo = scaled(days, VICTIM & ~during(), factor).drop("true").rename({"paid": "Dividends"})
    panel = daily(yahoo.with_columns(pl.lit(0).alias("Stock Splits")))
    np.testing.assert_allclose(panel["log_dolvol"], traded["log_dolvol"], rtol=1e-6)
    assert cell(panel, "ret") == pytest.approx(cell(clean_panel(), "ret"), abs=1e-3)


def test_dollar_volume_is_not_made_from_an_adjusted_price_alone():
    days = raw(4).select("date", "ticker", "volume", adj_close=TRUE)
    assert {"log_dolvol", "illiq"}.isdisjoint(daily(days).columns)
    with pytest.raises(DataError, match="foretells splits"):
        daily(days, min_dollar_volume=1)
    assert_clean(daily(days.with_columns(quotes()["volume"]), close_column="adj_close"))


def test_tushare_amounts_are_thousands():
    days = raw().select(
        ts_code="ticker",
        trade_date="date",
        close=CLOSE,
        pct_chg=100 * RETURN,
        vol=pl.col("volume") / 100,
        amount=pl.col("volume") * CLOSE / 1000,
    )
    assert_clean(daily(days))


def crsp():
    """CC splits, DD's price is often a midpoint, and all share one ticker."""
    midpoint = (pl.col("ticker") == "DD") & (pl.col("date").dt.day() % 2 == 0)
    return raw(2).select(
        "date",
        PERMNO="ticker",
        TICKER=pl.lit("X"),
        PRC=pl.when(midpoint).then(-CLOSE).otherwise(CLOSE),
        RET=RETURN.cast(str).fill_null("C"),
        VOL="volume",
        ASKHI="high",
        BIDLO="low",
    )


def test_crsp_daily():
    assert_clean(daily(crsp()))
    assert_frame_equal(daily(crsp(), price_column="PRC"), daily(crsp()))


@pytest.mark.parametrize(("rule", "loss"), [("exchange", -0.55), ("flat", -0.3), ("ignore", 0)])
def test_crsp_daily_delistings(rule, loss):
    victim = pl.col("PERMNO") == "CC"
    days = crsp().filter(~victim | (pl.col("date") <= DAY))
    failed = pl.when(victim & (pl.col("date") == DAY)).then(574)
    panel = daily(days.with_columns(DLSTCD=failed, DLRET=None, EXCHCD=3), delisting=rule)
    prices = dict(quotes().filter(VICTIM).select("date", "close").rows())
    growth = prices[DAY] / prices[date(2011, 1, 31)] * (1 + loss)
    assert cell(panel, "ret") == pytest.approx(growth - 1)


@pytest.mark.parametrize("column", ["close", "adj_close", "ret", "high"])
def test_a_bad_tick_in_one_column_is_caught_by_the_others(column):
    days = quotes().with_columns(adj_close=CLOSE, ret=CLOSE.pct_change().over("ticker"))
    days = days.drop("adj_close") if column == "ret" else days
    wrong = pl.when(during(DAY, DAY)).then(pl.lit(9.0 if column == "ret" else 4000.0))
    panel = daily(days.with_columns(wrong.otherwise(column).alias(column)))
    assert_clean(panel.select("date", "id", "ret", "beta", "retvol"))
    assert_clean(panel.drop("illiq"), tolerance=0.03)


def test_returns_are_not_taken_for_prices():
    with pytest.raises(DataError, match="negative, as returns are"):
        cavb.prepare("daily", raw().select("date", "ticker", close=RETURN))


def test_deleted_rows_lose_none_of_the_months_return():
    days = raw().with_columns(RET=RETURN).filter(~VICTIM | (pl.col("date").dt.day() != 9))
    assert_clean(daily(days).select("date", "id", "ret"))


def test_a_total_loss_is_kept():
    days = raw().select("date", "ticker", ret=pl.when(during(DAY, DAY)).then(-1).otherwise(RETURN))
    last = daily(days).filter(id="CC").row(-1, named=True)
    assert (last["date"].month, last["ret"], last["eligible"]) == (2, -1, False)
