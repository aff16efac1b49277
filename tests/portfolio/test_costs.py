"""Costs against sums worked by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from one_month import Given, past_of

from cavb.portfolio.backtest import Holdings, Quotes, backtest
from cavb.portfolio.costs import Rates, TradingCosts
from cavb.portfolio.liquidity import daily_volumes, half_spreads


def test_trading_four_days_of_volume_costs_two_days_of_volatility():
    past = past_of(2, spreads=[0.004, 0.01], volumes=[1e6, 1e8])
    risk, trades = Given(np.zeros((2, 1)), np.full(2, 21 * 0.02**2)), np.array([-0.04, 0.01])
    expected = [0.04 * (0.001 + 0.002 + 2 * 0.02), 0.01 * (0.001 + 0.005 + 0.1 * 0.02)]
    np.testing.assert_allclose(TradingCosts(10, 1e8, risk=risk).cost(trades, past), expected)
    halved = TradingCosts(10, 4e8, impact_coefficient=0.5, risk=risk)
    np.testing.assert_allclose(halved.cost(trades, past), expected)
    np.testing.assert_allclose(TradingCosts(10, risk=risk).cost(trades, past), [1.2e-4, 6e-5])


def test_an_unknown_stock_is_dear_and_illiquid_and_one_that_did_not_trade_is_not_free():
    values = np.r_[np.nan, np.arange(1, 102)]
    past = past_of(102, spreads=values / 1e4, volumes=values)
    assert half_spreads(past)[0] == pytest.approx(96e-4 / 2)
    assert daily_volumes(past)[0] == pytest.approx(6)
    idle = past_of(3, volumes=[0.0, 1, 4])
    impact = TradingCosts(0, 21, risk=Given(np.zeros((3, 1)), np.ones(3))).impact(idle)
    np.testing.assert_allclose(impact, [1, 1, 0.5])


def test_a_month_with_no_spreads_takes_the_last_ones():
    earlier = [SimpleNamespace(past=past_of(2, spreads=[x, 0.02])) for x in (0.5, 0.02)]
    blank = SimpleNamespace(past=past_of(2, spreads=[np.nan] * 2))
    latest = past_of(3, spreads=[np.nan] * 3, earlier=(*earlier, blank))
    np.testing.assert_allclose(half_spreads(latest), 0.01)
    assert not half_spreads(past_of(3)).any() and daily_volumes(past_of(3)) is None


def test_a_stock_that_leaves_is_sold_at_its_last_rates():
    def month(weights, half_spreads):
        stocks, rates = np.array(list(weights)), np.array(half_spreads)
        held = Holdings(stocks, np.array(list(weights.values())), np.zeros(len(stocks)), 0.0)
        return held, Quotes(stocks, Rates(rates, rates / 100))

    months, quotes = zip(
        month({0: 0.25, 1: -0.25}, [0.01, 0.02]),
        month({0: 0.25, 1: -0.25}, [0.03, 0.04]),
        month({0: 0.0}, [0.05]),
        strict=True,
    )
    result = backtest(months, quotes)
    spread = 0.25 * np.array([0.01 + 0.02, 0, 0.05 + 0.04])
    impact = spread / 100 * np.sqrt(0.25 * 400)
    paid = 0.001 * np.array([0.5, 0, 0.5]) + spread + impact + 0.01 * np.array([0.25, 0.25, 0])
    np.testing.assert_allclose(result.net(TradingCosts(10, 400, borrow_fee=0.12)), -paid)
