"""Rows that do not follow a stock month by month: too few, too many, or filtered."""

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, month_end

import cavb
from cavb.errors import DataError

FRAME = honest_panel(stocks=100, months=72)
ID, DATE = pl.col("id"), pl.col("date")
QUARTER_END = DATE.dt.month() % 3 == 0
DEAD = (ID % 10 == 0) & (month_end(30) < DATE)


@pytest.mark.parametrize("timing", ["lag", "aligned"])
@pytest.mark.parametrize(
    ("kept", "message"),
    [
        (QUARTER_END, "quarterly rows, not monthly ones, for 100 stocks"),
        (DATE.dt.month() == 12, "annual rows"),
        (QUARTER_END | (DATE.dt.year() > 2001), "quarterly .* within 2000-06 to 2001-12"),
        (QUARTER_END | (ID % 10 > 0), "quarterly rows, not monthly ones, for 10 stocks"),
        ((DATE.dt.month() + ID) % 3 == 0, "quarterly"),
    ],
)
def test_rows_for_longer_periods_are_refused(kept, message, timing):
    with pytest.raises(DataError, match=message):
        load(FRAME.filter(kept), timing=timing)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.9])
def test_rows_that_are_missing_at_random_pass(share):
    load(FRAME.sample(fraction=share, seed=0))


def padded(ret, characteristic, where=DEAD):
    still = pl.col("still")

    def fill(name, value):
        last = pl.when(~still).then(name).forward_fill().over("id")
        return pl.when(still).then(last if value == "last" else value).otherwise(name).alias(name)

    values = {"ret": ret, "size": characteristic, "value": characteristic}
    frame = FRAME.with_columns(still=where)
    return frame.with_columns(fill(name, value) for name, value in values.items()).drop("still")


@pytest.mark.parametrize("timing", ["lag", "aligned"])
@pytest.mark.parametrize("fills", [(0, "last"), (None, "last"), ("last", "last"), (0, 0)])
def test_the_padding_of_dead_stocks_is_left_out_and_counted(fills, timing):
    loaded = load(padded(*fills), timing=timing)
    assert_same_panel(loaded.panel, load(FRAME.filter(~DEAD), timing=timing).panel)
    assert list(loaded.checks["rows_dropped"].values()) == [10 * 41]


def test_values_filled_backwards_before_a_first_trade_are_left_out():
    unborn = (ID % 10 == 0) & (month_end(30) > DATE)
    frame = FRAME.with_columns(
        pl.when(~unborn).then(pl.col("size", "value")).backward_fill().over("id"),
        ret=pl.when(unborn).then(0).otherwise(pl.col("ret").abs()),
    )
    assert list(load(frame).checks["rows_dropped"].values()) == [10 * 29]


@pytest.mark.parametrize("fills", [(0, "last"), (0, 0)])
def test_padding_is_known_after_the_rate_was_taken_off(fills):
    excess = pl.col("ret") - 0.003 - DATE.dt.month() / 10_000
    found = load(padded(*fills).with_columns(excess)).panel
    assert_same_panel(found, load(FRAME.filter(~DEAD).with_columns(excess)).panel)


def test_padding_less_the_rate_is_refused_beside_characteristics_that_move_on():
    frame = FRAME.with_columns(ret=pl.when(DEAD).then(0).otherwise("ret") - DATE.dt.month() / 3000)
    with pytest.raises(DataError, match=r"10 stocks end with a year or more.*\n.*`eligible`"):
        load(frame)
    load(frame.with_columns(eligible=~DEAD))


MONTH = pl.int_range(pl.len()).over("id") - ID % 45


@pytest.mark.parametrize("months", [1, 3, 14])
@pytest.mark.parametrize("fills", [(0, "last"), (None, "last"), ("last", "last"), (0, 0)])
def test_a_suspended_stock_is_held_and_earns_its_return_on_reopening(fills, months):
    frame = padded(*fills, where=MONTH.is_between(5, 4 + months) & (ID % 2 == 0))
    reopens = (5 + months == MONTH) & (ID % 2 == 0)
    loaded = load(frame.with_columns(ret=pl.when(reopens).then(-0.4).otherwise("ret")))
    assert (loaded.panel.returns == np.float32(-0.4)).sum() == 50
    assert loaded.checks["rows_dropped"] == {}
    if fills[0] == "last":  # A return that was filled forwards was never earned.
        assert np.isnan(loaded.panel.returns).sum() > 40 * months


def test_whether_a_suspended_stock_reopens_has_no_say_in_earlier_months():
    frame = padded(0, "last", where=MONTH.is_between(5, 8))
    whole, cut = load(frame).panel, load(frame, end="2003-04").panel
    np.testing.assert_array_equal(cut.characteristics, whole.characteristics[: len(cut.stocks)])


def test_padding_is_left_out_among_suspensions():
    suspended = MONTH.is_between(5, 7) & (ID % 10 > 0)
    twin = padded(0, "last", where=suspended).filter(~DEAD)
    assert_same_panel(load(padded(0, "last", where=suspended | DEAD)).panel, load(twin).panel)


def test_a_flat_month_is_no_padding_where_characteristics_seldom_change():
    yearly = FRAME.with_columns(pl.col("size", "value").first().over("id", DATE.dt.year()))
    flat = yearly.with_columns(ret=pl.when(pl.col("ret").abs() > 0.01).then("ret").otherwise(0))
    assert load(flat).checks["rows_dropped"] == {}


@pytest.mark.parametrize("ret", [0, None])
@pytest.mark.parametrize("where", [DEAD, (ID % 10 == 0) & (month_end(30) > DATE)])
def test_padding_beside_characteristics_that_move_on_is_refused(where, ret):
    frame = FRAME.with_columns(ret=pl.when(where).then(ret).otherwise("ret"))
    with pytest.raises(DataError, match=r"10 stocks whose return is zero.*\n.*`eligible`"):
        load(frame)
    load(frame.with_columns(eligible=~where))


@pytest.mark.parametrize("side", ["highest", "lowest"])
def test_a_filter_that_drops_returns_is_refused_and_a_screen_keeps_them(side):
    cap = (pl.col("size").first() * (1 + pl.col("ret")).cum_prod()).over("id")
    frame = FRAME.with_columns(mktcap=cap)
    small = pl.col("mktcap") < pl.col("mktcap").median().over("date")
    passes = small if side == "highest" else ~small
    with pytest.raises(DataError, match=rf"filtered on mktcap.* {side} values.*\n.*`eligible`"):
        load(frame.filter(passes))
    assert np.isnan(load(frame.filter(passes), trust=("mktcap",)).panel.returns).sum() > 50
    assert not np.isnan(load(frame.with_columns(eligible=passes)).panel.returns).any()


PRICED = honest_panel(stocks=300, months=120).with_columns(
    price=((1 + pl.col("ret")).cum_prod() * (ID % 9 / 5).exp()).over("id")
)
PRICED = PRICED.with_columns(cheap=pl.col("price") < pl.col("price").median().over("date"))
CHEAP = pl.col("cheap")
WAS_CHEAP = CHEAP.shift().over("id")
CHOSEN = r"chosen on the returns in them.*\n.*`eligible`.*--trust rows"


@pytest.mark.parametrize("blanked", [["ret"], ["ret", "size", "value", "price"]])
def test_a_filter_that_blanks_returns_is_refused(blanked):
    frame = PRICED.with_columns(pl.when(CHEAP).then(pl.col(blanked))).rename({"cheap": "eligible"})
    with pytest.raises(DataError, match=r"filtered on price.* highest values"):
        load(frame)
    with pytest.raises(DataError, match=CHOSEN):
        load(frame.drop("price"))


def test_aligned_rows_may_be_filtered_on_the_opening_price_and_not_on_the_last():
    frame = PRICED.with_columns(pl.col("price").shift().over("id"))
    load(frame.filter(WAS_CHEAP).drop("cheap"), timing="aligned")
    chosen = frame.filter(CHEAP).drop("cheap")
    with pytest.raises(DataError, match=CHOSEN):
        load(chosen, timing="aligned")
    load(chosen, timing="aligned", trust=("rows",))


def test_rows_may_be_filtered_on_last_decembers_price_and_not_on_the_coming_ones():
    year = "id", DATE.dt.year()
    load(PRICED.with_columns(cheap=WAS_CHEAP).filter(CHEAP.first().over(year)).drop("cheap"))
    with pytest.raises(DataError, match=CHOSEN):
        load(PRICED.filter(CHEAP.last().over(year)).drop("cheap"))


def test_suspensions_that_end_in_crashes_are_no_filter():
    since = pl.int_range(pl.len()).over("id") - (ID % 100 + 5)
    frame = PRICED.drop("cheap", "price").with_columns(
        ret=pl.when(since == 3).then(-0.4).otherwise("ret")
    )
    load(frame.filter(~since.is_between(0, 2)))


def test_blanked_bad_ticks_are_no_filter():
    tick = pl.int_range(pl.len()) % 997
    ret = pl.when(tick == 50).then(None).when(tick == 51).then(-0.9).otherwise("ret")
    load(PRICED.drop("cheap").with_columns(ret=ret))


def test_small_stocks_that_are_delisted_are_no_filter():
    frame = FRAME.with_columns(mktcap=ID.cast(pl.Float64))
    load(frame.filter(pl.int_range(pl.len()).over("id") <= ID - 10_000))


def test_ipcas_tests_refuse_too_many_characteristics_for_the_months():
    keys = honest_panel(stocks=3, months=120).select("date", "id", "ret")
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(360, 1500)))
    with pytest.raises(DataError, match=r"months × characteristics².*\n.*at most 1,449 with"):
        cavb.ipca_tests(keys.hstack(wide), check_returns=False)
