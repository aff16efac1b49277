import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cavb.portfolio.backtest import Holdings, backtest, sharpe_ratio
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.sorts import decile_weights


def holdings(positions, returns, risk_free=0.0):
    return Holdings(
        np.array(list(positions), int),
        np.array(list(positions.values())),
        np.array(returns),
        risk_free,
    )


def test_a_backtest_worked_by_hand():
    months = [
        holdings({1: 0.5, 2: 0.5}, [0.2, 0.0]),
        holdings({2: 0.5, 3: 0.5}, [np.nan, -0.1]),
        holdings({}, []),
    ]
    result = backtest(months)
    # After the first month $0.60 and $0.50 are held out of $1.10.
    turnover = [1, 0.6 / 1.1 + (0.5 - 0.5 / 1.1) + 0.5, 1]
    np.testing.assert_allclose(result.gross, [0.1, -0.05, 0])
    np.testing.assert_allclose(result.turnover, turnover)
    np.testing.assert_allclose(
        result.net(TradingCosts(30)), [0.1, -0.05, 0] - 0.003 * np.array(turnover)
    )
    assert result.missing.tolist() == [0, 1, 0]


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_turnover_is_that_of_an_account_kept_in_dollars(seed, short):
    rng = np.random.default_rng(seed)
    months, traded, dollars, cash = [], [], np.zeros(30), 100.0
    for _ in range(6):
        forecasts, excess, rate = rng.normal(size=30), rng.normal(0, 0.1, 30), rng.uniform(0, 0.01)
        weights = decile_weights(forecasts) - short * decile_weights(-forecasts)
        capital = cash + dollars.sum()
        traded.append(np.abs(weights * capital - dollars).sum() / capital)
        cash = capital * (1 - weights.sum()) * (1 + rate)
        dollars = weights * capital * (1 + rate + excess)
        held = np.flatnonzero(weights)
        months.append(Holdings(held, weights[held], excess[held], rate))
    np.testing.assert_allclose(backtest(months).turnover, traded)


def test_a_ruined_short_book_still_has_finite_costs():
    months = [holdings({1: 1.0, 2: -1.0}, [0.0, 1.0])] * 2
    np.testing.assert_allclose(backtest(months).turnover, [2, 1])


@pytest.mark.parametrize("left", [0.2, 1e-3, 1e-9, 0, -1e-9])
def test_after_a_ruinous_month_trading_goes_on_with_a_whole_dollar(left):
    long_only = [holdings({1: 1.0}, [left - 1]), holdings({1: 1.0}, [0.0])]
    assert backtest(long_only).turnover[1] == pytest.approx(1 - left)
    # The short position has grown to 2 - left dollars, and is bought back down to one.
    long_short = [holdings({1: 1.0, 2: -1.0}, [0.0, 1 - left])] * 2
    result = backtest(long_short)
    assert result.turnover[1] == pytest.approx(1 - left)
    assert result.gross[0] == pytest.approx(left - 1)


@given(st.lists(st.floats(-1, 1), min_size=4, max_size=4))
def test_no_loss_makes_turnover_absurd(returns):
    month = holdings({1: 0.5, 2: 0.5, 3: -0.5, 4: -0.5}, returns)
    assert backtest([month, holdings({5: 1.0, 6: -1.0}, [0, 0])]).turnover[1] <= 18


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60), st.randoms())
def test_deciles_share_ties_and_ignore_order(values, random):
    forecasts = np.array(values, float)
    weights = decile_weights(forecasts)
    order = random.sample(range(len(values)), len(values))
    np.testing.assert_array_equal(decile_weights(forecasts[order]), weights[order])
    assert weights.sum() == pytest.approx(1)
    assert weights.max() <= 1 / max(len(values) // 10, 1)
    assert (np.diff(weights[np.argsort(forecasts)]) >= 0).all()


def test_a_tie_at_the_boundary_shares_the_last_place():
    forecasts = np.array([9, 5, 5, 5] + [0] * 21)
    np.testing.assert_allclose(decile_weights(forecasts)[:5], [1 / 2, 1 / 6, 1 / 6, 1 / 6, 0])


def test_sharpe_ratio():
    assert sharpe_ratio(np.array([0.01, 0.03, -0.01])) == pytest.approx(12**0.5 * 0.01 / 0.02)
    assert np.isnan(sharpe_ratio(np.array([0.01])))
    assert np.isnan(sharpe_ratio(np.zeros(5)))
