import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cavb.evaluation.performance import max_drawdown, performance
from cavb.evaluation.ranks import rank_correlation
from cavb.portfolio.backtest import sharpe_ratio
from cavb.portfolio.limits import beyond_microcaps
from cavb.portfolio.sorts import decile_returns, top_decile


@st.composite
def months(draw):
    """Forecasts with ties, sizes with zeros, and returns with gaps."""
    rng, stocks = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(33, 90))
    forecasts = rng.integers(draw(st.integers(2, 200)), size=stocks).astype(float)
    sizes, returns = rng.lognormal(size=stocks), rng.normal(size=stocks)
    sizes[:3], returns[2:5] = 0, np.nan
    return forecasts, sizes, returns


def test_deciles_of_a_hundred_stocks_are_ten_groups_of_ten():
    forecasts, sizes, returns = np.random.default_rng(0).random((3, 100))
    groups = forecasts.argsort().reshape(10, 10)
    expected = np.average(returns[groups], axis=1, weights=sizes[groups])
    assert decile_returns(forecasts, sizes, returns) == pytest.approx(expected)


@pytest.mark.parametrize("lacking", ["forecast", "size"])
def test_a_decile_holds_three_stocks_or_none(lacking):
    forecasts, sizes, returns = np.random.default_rng(0).random((3, 50))
    for left, held in ((30, 3), (29, 0)):
        if lacking == "forecast":
            forecasts[left:] = np.nan
        else:
            sizes[left:] = 0
        weights = top_decile(forecasts, sizes)
        assert np.count_nonzero(weights) == np.count_nonzero(weights[:left]) == held
        assert np.isnan(decile_returns(forecasts, sizes, returns)).all() == (not held)


def test_one_forecast_for_all_stocks_is_no_ranking():
    assert not top_decile(np.full(50, 0.01), np.ones(50)).any()


@given(months())
def test_the_end_deciles_are_the_traded_ones_whatever_the_order(month):
    forecasts, sizes, returns = month
    deciles = decile_returns(*month)
    for sign, decile in ((-1, 0), (1, 9)):
        weights = top_decile(sign * forecasts, sizes)
        assert weights.sum() == pytest.approx(1) and not weights[sizes == 0].any()
        assert weights @ np.nan_to_num(returns) == pytest.approx(deciles[decile])
    assert decile_returns(*(each[::-1] for each in month)) == pytest.approx(deciles)


@given(months())
def test_rank_correlation_is_spearmans(month):
    forecasts, _, returns = month
    expected = stats.spearmanr(forecasts, returns, nan_policy="omit").statistic
    assert rank_correlation(forecasts, returns) == pytest.approx(expected)
    assert np.isnan(rank_correlation(np.ones(len(returns)), returns))


def test_microcaps_make_up_at_most_their_share_and_ties_stay_together():
    caps = np.array([90, 1, np.nan, 2, 2, 5])
    assert beyond_microcaps(caps, 0.05).tolist() == [True, False, False, False, False, True]
    assert beyond_microcaps(caps, 0.04).tolist() == [True, False, False, True, True, True]
    assert beyond_microcaps(caps, 0).sum() == 5


@pytest.mark.parametrize(
    ("returns", "expected"),
    [([0.1, -0.5, 0.2, -0.5, 3], 0.7), ([-0.2, 0.1], 0.2), ([0.1, 0.1], 0), ([0.5, -1.3, -2], 1)],
)
def test_drawdown(returns, expected):
    assert max_drawdown(np.array(returns)) == pytest.approx(expected)


def test_the_break_even_cost_leaves_no_profit():
    gross, turnover = np.random.default_rng(0).normal([0.01, 1], [0.02, 0.1], (60, 2)).T
    cost = performance(gross, gross, turnover)["break_even_bps"]
    assert sharpe_ratio(gross - turnover * cost / 10_000) == pytest.approx(0, abs=1e-12)
    assert np.isnan(performance(-gross, -gross, turnover)["break_even_bps"])
