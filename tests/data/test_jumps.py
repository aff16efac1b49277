"""Bad ticks, raw splits and real crashes, each planted in prices whose panel is known."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from data.quotes import (
    DAY,
    MONTH_END,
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
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import cavb
from cavb.errors import DataError, SettingsError

MARCH = date(2011, 3, 31)


def with_burst(days, day=DAY):
    return scaled(days, during(day, day), 12, ["volume"])


@pytest.mark.parametrize(
    ("by", "first", "length"),
    [
        (100, DAY, 1),
        (0.01, DAY, 3),
        (1.35, DAY, 3),
        (0.6, DAY, 7),
        (2.7, DAY, 2),
        (1e4, MONTH_END, 1),
        (0.5, MONTH_END, 2),
    ],
)
def test_bad_ticks_give_the_panel_of_a_file_without_those_days(by, first, length):
    wrong = during(first, first + timedelta(length - 1))
    prepared = cavb.prepare("daily", scaled(quotes(), wrong, by))
    assert_frame_equal(prepared.panel, daily(quotes().filter(~wrong)), abs_tol=1e-6)
    assert f"bad ticks (CC on {first})" in repr(prepared)


def test_a_huge_tick_is_bad_whatever_the_volume():
    days = with_burst(scaled(quotes(), during(DAY, DAY), 0.03))
    assert cell(daily(days), "minret") > -0.1


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    by=st.sampled_from([0.02, 0.1, 0.37, 0.5, 0.72, 1.4, 2.6, 3, 7, 100]),
    early=st.integers(0, 6),
    length=st.integers(1, 5),
)
@example(by=0.37, early=0, length=1)
@example(by=1.4, early=0, length=1)
def test_a_month_owes_nothing_to_whether_its_last_prices_come_back(by, early, length):
    first = MONTH_END - timedelta(early)
    last = max(first + timedelta(length - 1), MONTH_END)
    known = pl.col("date") <= MONTH_END
    try:
        stays = daily(scaled(quotes(), during(first), by)).filter(known)
    except DataError:
        stays = daily(quotes().filter(~during(first, last))).filter(known)
    returns = daily(scaled(quotes(), during(first, last), by)).filter(known)
    # The month's return is an outcome. It is no characteristic, and may be judged with hindsight.
    assert_frame_equal(returns.drop("ret"), stays.drop("ret"), abs_tol=1e-6)


def test_a_doubtful_last_price_gives_no_characteristics_and_no_false_returns():
    panel = daily(scaled(quotes(), during(MONTH_END, MONTH_END), 2.6))
    assert not cell(panel, "eligible")
    for month in (MONTH_END, MARCH):
        expected = cell(clean_panel(), "ret", month)
        assert cell(panel, "ret", month) == pytest.approx(expected, abs=0.05)


def test_a_tick_on_the_files_last_day_is_left_out():
    last = date(2011, 4, 29)
    panel = daily(scaled(quotes(), during(last), 100))
    assert_frame_equal(panel, daily(quotes().filter(~during(last))), abs_tol=1e-6)


@pytest.mark.parametrize(
    ("ratio", "words"),
    [(2, "2-for-1"), (1.5, "1.5-for-1"), (7, "7-for-1"), (0.1, "1-for-10"), (100, "pence")],
)
def test_a_split_that_nothing_adjusts_is_refused(ratio, words):
    with pytest.raises(DataError, match=f"price of CC moves by .* on {DAY}.*{words}"):
        daily(split(quotes(), ratio))


@pytest.mark.parametrize(
    "days",
    [
        split(quotes(), 3).drop("volume", "high", "low"),
        split(quotes(), 2).with_columns(ret=pl.col("close").pct_change().over("ticker")),
        scaled(quotes(), during(), 0.01).rename({"close": "adj_close"}),
        with_burst(scaled(quotes(), during(), 100)),
        scaled(quotes(), during(DAY, MARCH), 0.38),
        scaled(quotes(), during(), 2.6).filter(~during(date(2011, 1, 25), DAY - timedelta(1))),
    ],
    ids=["bare", "own return", "pence", "pounds", "long stretch", "reused ticker"],
)
def test_other_wrong_levels_are_refused(days):
    with pytest.raises(DataError, match=f"price of CC moves by .* on {DAY}"):
        daily(days)


@pytest.mark.parametrize(
    ("by", "dressed"),
    [
        (0.66, lambda days: days.drop("volume")),
        (0.4, lambda days: days),
        (0.56, lambda days: days),
        (0.5, with_burst),
        (0.04, with_burst),
        (6, with_burst),
        (0.5, lambda days: scaled(days, during(DAY, DAY), 1.5, ["high"])),
        (0.5, lambda days: days.with_columns(adj_close="close")),
        (0.01, lambda days: days.with_columns(DlyRet=pl.col("close").pct_change().over("ticker"))),
    ],
)
def test_real_jumps_are_kept_and_leave_other_stocks_betas_alone(by, dressed):
    panel = daily(dressed(scaled(quotes(), during(), by)))
    assert 1 + cell(panel, "mom1m") == pytest.approx(by * (1 + cell(clean_panel(), "ret")), 1e-4)
    betas = [frame.filter(pl.col("id") != "CC")["beta"] for frame in (panel, clean_panel())]
    assert (betas[0] - betas[1]).abs().max() < 0.1


@pytest.mark.parametrize("burst", [1, 4, 20])
@pytest.mark.parametrize("ratio", [1.5, 1.8, 2, 2.5, 3.5, 4, 10, 0.4])
def test_a_lasting_inverse_step_in_volume_marks_a_split(ratio, burst):
    days = scaled(split(quotes(), ratio), during(DAY, DAY), burst, ["volume"]).drop("high", "low")
    with pytest.raises(DataError, match=f"price of CC moves by .* on {DAY}.*split"):
        daily(days)


@pytest.mark.parametrize("half_life", [2, 10])
@pytest.mark.parametrize("by", [0.65, 0.5, 0.4, 0.25])
def test_a_crash_whose_trading_fades_stays_a_crash(by, half_life):
    age = pl.col("date").rank("dense").cast(pl.Int64)
    age -= age.filter(pl.col("date") == DAY).first()
    trading = 1 + 7 * (-np.log(2) * age / half_life).exp() + 12 * (age == 0)
    days = scaled(scaled(quotes(), during(), by), during(), trading, ["volume"])
    assert cell(daily(days.drop("high", "low")), "minret") == pytest.approx(by - 1, abs=0.03)


@pytest.mark.parametrize("jumps", ["refuse", "cut"])
@pytest.mark.parametrize("by", [2, 3.5, 4, 0.25])
def test_a_tick_with_a_wrong_volume_too_gives_no_false_return(by, jumps):
    wrong = during(MONTH_END, MONTH_END)
    panel = daily(with_burst(scaled(quotes(), wrong, by), MONTH_END), jumps=jumps)
    assert panel["ret"].equals(daily(quotes().filter(~wrong))["ret"])


def test_a_stretch_of_wrong_prices_is_cut_at_both_ends():
    panel = daily(with_burst(scaled(quotes(), during(DAY, date(2011, 3, 15)), 4)), jumps="cut")
    assert cell(panel, "ret") is None and cell(panel, "ret", MARCH) is None


@pytest.mark.parametrize(("by", "volume"), [(3.3, 1), (1.4, 1), (0.4, 1), (3.4, 4), (0.1, 10)])
def test_a_jump_that_the_file_ends_too_soon_to_test_gives_no_return(by, volume):
    last, april = date(2011, 4, 29), date(2011, 4, 30)
    days = scaled(scaled(quotes(), during(last), by), during(last), volume, ["volume"])
    prepared = cavb.prepare("daily", days)
    assert prepared.panel.filter(id="CC", date=april)["ret"].count() == 0
    assert f"too soon to tell from a bad tick: CC on {last}" in repr(prepared)
    real = by * (1 + cell(clean_panel(), "ret", april)) - 1
    assert cell(daily(days, real_jumps=f"CC:{last}"), "ret", april) == pytest.approx(real, 1e-4)


def test_a_fall_of_a_third_that_leaves_trading_higher_is_no_split():
    days = scaled(scaled(quotes(), during(), 0.65), during(), 1.4, ["volume"])
    days = with_burst(scaled(days, during(DAY, DAY + timedelta(2)), 2.5, ["volume"]))
    assert cell(daily(days), "minret") < -0.3


def test_a_stocks_last_price_may_collapse_but_not_triple_unnoticed():
    days = quotes().filter(~during(DAY + timedelta(1)))
    assert cell(daily(scaled(days, during(), 0.4)), "ret") < -0.5
    assert daily(scaled(days, during(), 3.4)).filter(id="CC", date=MONTH_END)["ret"].count() == 0


def test_a_crash_and_rebound_on_heavy_volume_is_kept():
    panel = daily(with_burst(scaled(quotes(), during(DAY, DAY), 0.6)))
    assert cell(panel, "minret") == pytest.approx(-0.4, abs=0.03)


def test_the_remedies():
    days = split(quotes(), 2)
    cut = daily(days, jumps="cut")
    assert cut.filter(id="CC", date=MONTH_END)["ret"].item() is None
    assert cell(cut, "ret", MARCH) == pytest.approx(cell(clean_panel(), "ret", MARCH))
    assert cell(cut, "mom6m", MARCH) is None
    for real in ("CC", f"CC:{DAY}"):
        assert cell(daily(days, real_jumps=real), "ret") < -0.4
    with pytest.raises(DataError, match="2-for-1"):
        daily(days, real_jumps="AA,CC:2011-02-14")
    with pytest.raises(SettingsError, match="no ZZ"):
        daily(days, real_jumps="ZZ")


def test_a_ticker_that_comes_back_has_none_of_the_earlier_firms_past():
    days = quotes().filter(~during(date(2010, 11, 1), date(2010, 12, 31)))
    new_firm = days.filter(~VICTIM | during(date(2011, 1, 1)))
    rows = pl.col("id") == "CC", pl.col("date") > date(2011, 1, 1)
    assert_frame_equal(daily(days).filter(*rows), daily(new_firm).filter(*rows))
    assert cell(daily(days, id_column="ticker"), "beta") is None
    assert cell(daily(days.rename({"ticker": "permno"})), "beta") is not None


@pytest.mark.parametrize("counter", [pl.int_range(pl.len()), pl.int_range(pl.len()).over("ticker")])
def test_a_row_number_called_id_is_not_the_stock(counter):
    assert_clean(daily(quotes().with_columns(id=counter)))


def test_a_close_outside_its_range_is_left_out_however_small():
    wrong = during(MONTH_END, MONTH_END)
    assert_frame_equal(
        daily(scaled(quotes(), wrong, 1.2, ["close"])), daily(quotes().filter(~wrong))
    )


def test_a_dead_stock_that_is_filled_forward_is_not_eligible():
    alive = pl.when(~during(date(2011, 1, 1)))
    days = quotes().with_columns(
        alive.then(pl.col("close", "high", "low", "volume")).forward_fill()
    )
    assert daily(days).filter("eligible", id="CC")["date"].max() == date(2010, 12, 31)
