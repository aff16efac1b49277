"""A named portfolio's policy and the default rules' caps, one month at a time."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from one_month import Given, past_of

from cavb.portfolio.banded import Banded
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.limits import within_caps
from cavb.portfolio.mean_variance import MeanVariance
from cavb.portfolio.named import NamedPortfolio
from cavb.settings.portfolio import PortfolioSettings

N = 120
rng = np.random.default_rng(0)
CAPS = np.exp(rng.normal(20, 1, N))
INDEX = CAPS / CAPS.sum()
PAST = past_of(
    N,
    caps=CAPS,
    sectors=np.array(["a", "b", "c", ""])[rng.integers(4, size=N)],
    spreads=rng.uniform(0.001, 0.01, N),
    volumes=CAPS * rng.uniform(0.001, 0.01, N),
    benchmark=np.r_[np.full(40, 1 / 40), np.zeros(N - 40)],
)
EXPOSURES = np.column_stack([0.05 * rng.normal(1, 0.3, N), 0.01 * rng.normal(size=N)])
VARIANCES = rng.uniform(0.05, 0.12, N) ** 2
RISK, CASH = Given(EXPOSURES, VARIANCES), np.zeros(N)
FORECAST = 0.01 * rng.normal(size=N) + 0.005 * PAST["size"] + 0.3 * EXPOSURES[:, 0]
BEST, WORST = FORECAST.argmax(), FORECAST.argmin()
CORE = {"long_only": True, "benchmark": "cap"}


def decide(forecast=FORECAST, held=CASH, past=PAST, departed=0.0, share=None, **settings):
    own = PortfolioSettings(**settings)
    costs = TradingCosts(10, own.aum, own.borrow_fee or 0, risk=RISK)
    policy = NamedPortfolio(own, costs, own.rebalance_months or 1, share)
    return policy.decide(past, forecast, RISK, held, departed)


def yearly_risk(weights):
    return np.sqrt(12 * (np.sum((weights @ EXPOSURES) ** 2) + VARIANCES @ weights**2))


@pytest.mark.parametrize(
    "change",
    [
        {"long_only": True},
        {"benchmark": "equal"},
        {"volatility": 0.05},
        {"max_weight": 0.01},
        {"max_active_weight": 0.01},
        {"max_sector_active": 0.0},
        {"max_beta": 0.0},
        {"max_exposure": {"size": 0.0}},
        {"max_leverage": 1.0},
        {"max_turnover": 0.2},
        {"max_volume_share": 0.1},
        {"max_days_volume": 0.1},
        {"no_short": (PAST.ids[WORST],)},
        {"no_trade": (PAST.ids[BEST],)},
        {"aum": 1e9},
        {"borrow_fee": 0.05},
        {"holding_months": 6},
        {"ignore_costs": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_setting_changes_the_weights_and_a_limit_says_that_it_binds(change):
    found, (name,) = decide(**{"aum": 1e7} | change), change
    assert np.abs(found.weights - decide(aum=1e7).weights).max() > 1e-3
    assert name in found.binding or not name.startswith(("max", "no_", "vol", "long"))


@pytest.mark.parametrize(
    ("kind", "expected"), [("cap", INDEX), ("equal", 1 / N), ("column", PAST.benchmark)]
)
def test_with_no_view_a_portfolio_is_its_benchmark(kind, expected):
    for forecast in (np.full(N, 0.01), np.full(N, np.nan), np.r_[FORECAST[:5], [np.nan] * (N - 5)]):
        found = decide(forecast, long_only=True, benchmark=kind, tracking_error=0.04)
        np.testing.assert_allclose(found.weights, expected, atol=1e-9)
        assert not decide(forecast).weights.any()


def test_a_named_target_is_met_even_by_weak_forecasts_and_a_default_one_is_not():
    assert yearly_risk(decide(FORECAST / 1000, volatility=0.06).weights) == pytest.approx(0.06)
    active = decide(FORECAST / 1000, **CORE, tracking_error=0.02).weights - INDEX
    assert yearly_risk(active) == pytest.approx(0.02)
    assert not decide(FORECAST / 1000).weights.any()
    assert yearly_risk(decide().weights) == pytest.approx(0.1)


def test_a_long_only_volatility_is_that_of_the_whole_portfolio():
    assert yearly_risk(decide(**CORE, volatility=0.15).weights) == pytest.approx(0.15)


def test_a_stock_with_no_forecast_keeps_its_weight_in_the_benchmark():
    blank = np.arange(N) % 5 == 0
    forecast = np.where(blank, np.nan, FORECAST)
    np.testing.assert_allclose(decide(forecast, **CORE).weights[blank], INDEX[blank], atol=1e-12)
    assert not decide(forecast, held=np.where(blank, 0.01, 0)).weights[blank].any()


def test_max_weight_holds_against_a_giant_and_the_active_limit_gives_way_only_there():
    caps = np.r_[CAPS[1:].sum() / 3, CAPS[1:]]
    giant = replace(PAST, caps=caps)
    assert decide(past=giant, **CORE).weights[0] >= 0.2 - 1e-9
    found = decide(past=giant, **CORE, max_weight=0.2, max_active_weight=0.01, tracking_error=0.1)
    assert found.weights.max() <= 0.2 and found.weights.sum() == pytest.approx(1)
    assert found.relaxed == {"max_active_weight": pytest.approx(0.04, abs=1e-5)}
    assert np.abs(found.weights - found.benchmark)[1:].max() <= 0.01 + 1e-9


def test_risk_gives_way_before_turnover_then_turnover_before_weights_and_volume_never():
    held = np.r_[np.zeros(N - 4), [0.25] * 4]
    found = decide(held=held, **CORE, max_weight=0.3, max_turnover=0.1)
    excess = (yearly_risk(found.weights - INDEX) - 0.04) / np.sqrt(12)
    assert found.relaxed == {"tracking_error": pytest.approx(excess)}
    found = decide(held=held, **CORE, max_weight=0.2, max_turnover=0.1)
    assert found.relaxed["max_turnover"] == pytest.approx(4 * 0.05 * 2 - 0.1, abs=1e-5)
    stuck = decide(held=held, **CORE, max_weight=0.2, aum=1e9, max_volume_share=0.1)
    assert "max_weight" in stuck.relaxed
    assert (np.abs(stuck.weights - held) * 1e9 <= 0.1 * PAST.volumes + 1e-3).all()


def test_the_sale_of_a_stock_that_left_counts_as_turnover():
    found = decide(held=0.9 * INDEX, departed=0.1, **CORE, max_turnover=0.3)
    assert np.abs(found.weights - 0.9 * INDEX).sum() == pytest.approx(0.2)


def test_microcaps_are_left_out_of_the_portfolio_and_of_a_benchmark_that_we_make():
    small = np.quantile(CAPS, 0.3) > CAPS
    for kind in ("equal", "cap", "column"):
        found = decide(long_only=True, benchmark=kind, share=0.2, max_active_weight=0.02)
        assert not found.weights[small].any() and found.weights.sum() == pytest.approx(1)
        assert found.benchmark[small].any() == (kind == "column")
        assert "max_active_weight" not in found.relaxed


@pytest.mark.parametrize("month", range(12))
def test_a_quarterly_portfolio_trades_for_january_april_july_and_october(month):
    past = replace(PAST, month=2001 * 12 + month)
    found = decide(held=INDEX, past=past, **CORE, rebalance_months=3)
    assert found.rebalanced == (past.date.month in (1, 4, 7, 10)) == (found.weights != INDEX).any()
    assert decide(past=past, **CORE, rebalance_months=3).rebalanced


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 0.2, 0.01]), st.integers(10, 150))
def test_every_default_portfolio_caps_leverage_positions_and_illiquid_stocks(seed, calm, stocks):
    rng, free = np.random.default_rng(seed), TradingCosts(0)
    risk = Given(
        calm * rng.normal(0.04, 0.01, (stocks, 1)), (calm * rng.uniform(0.005, 0.1, stocks)) ** 2
    )
    forecast, held = calm * np.r_[0.1, rng.normal(0, 0.01, stocks - 1)], np.zeros(stocks)
    past = past_of(stocks, volumes=np.r_[6e3, rng.uniform(1e8, 1e9, stocks - 1)])
    policies = Banded(free, 1), MeanVariance(free, 1), NamedPortfolio(PortfolioSettings(), free)
    for weights in (
        *(policy.weights(past, forecast, risk, held) for policy in policies),
        within_caps(forecast / calm**2 * 10, past, None),
    ):
        assert 0.05 < np.abs(weights).sum() <= 3 + 1e-8 and np.abs(weights).max() <= 0.05 + 1e-12
        assert abs(weights[0]) < 1e-3
