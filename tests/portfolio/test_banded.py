"""The default portfolio."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from support import WINDOW, small_panel, small_simulation

import cavb
from cavb.contracts import Covariance
from cavb.portfolio.banded import RISK_BUDGET, Banded
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.optimiser import SolverError

PAST = small_panel().sections[-1].past
N = len(PAST.ids)
FORECAST = 0.005 * np.linspace(-1, 1, N)
CASH = np.zeros(N)


def weights(forecast, held=CASH, bps=30, volatility=0.1, exposures=CASH, multiple=1):
    covariance = Covariance(exposures[:, None], np.ones((1, 1)), np.full(N, volatility**2))
    risk = SimpleNamespace(covariance=lambda past: covariance)
    return Banded(TradingCosts(bps), multiple).weights(PAST, forecast, risk, held)


def test_without_costs_weights_are_in_proportion_to_the_forecast():
    expected = FORECAST / np.abs(FORECAST).sum() * RISK_BUDGET / 0.1
    np.testing.assert_allclose(weights(FORECAST + 0.01, bps=0), expected, atol=1e-9)
    np.testing.assert_allclose(weights(FORECAST, bps=0, volatility=0.2), expected / 2, atol=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(5, 40), st.floats(0.3, 1))
def test_a_stock_trades_only_to_the_edge_of_its_band(seed, bps, multiple):
    noise = np.random.default_rng(seed).uniform(-0.01, 0.01, N)
    held = noise - noise[::-1]  # With both sides alike, staying neutral has no price.
    per_weight = np.abs(FORECAST).sum() / (RISK_BUDGET / 0.1)
    band = multiple * bps / 10_000
    expected = np.clip(per_weight * held, FORECAST - band, FORECAST + band) / per_weight
    np.testing.assert_allclose(weights(FORECAST, held, bps, multiple=multiple), expected, atol=1e-8)


def test_a_forecast_smaller_than_the_cost_is_not_traded():
    assert not weights(FORECAST / 2).any() and weights(FORECAST).any()


def test_a_factor_is_mostly_hedged():
    exposures = 0.05 * (np.linspace(-1, 1, N) + np.random.default_rng(0).normal(size=N))
    hedged, plain = weights(FORECAST, bps=0, exposures=exposures), weights(FORECAST, bps=0)
    assert 0 < hedged @ exposures < plain @ exposures / 4
    assert hedged.sum() == pytest.approx(0, abs=1e-9)


def test_calm_stocks_and_one_wild_forecast_stay_within_the_caps():
    found = weights(np.r_[FORECAST[:-1], 0.2], bps=0, volatility=0.002)
    assert 1 < np.abs(found).sum() <= 3 + 1e-8 and found.max() == pytest.approx(0.05)


def test_a_stock_with_no_forecast_is_sold():
    held = weights(FORECAST)
    assert held[-1] > 0 and weights(np.r_[FORECAST[:-1], np.nan], held)[-1] == 0


def test_a_month_that_cannot_be_solved_fails_only_its_model(monkeypatch):
    def stuck(problem):
        raise SolverError("It did not converge.")

    monkeypatch.setattr("cavb.portfolio.banded.solve", stuck)
    options = {"models": [("mine", LinearRegression()), "ols"], "quiet": True, "jobs": 1}
    study = cavb.run(small_simulation(), **options, **WINDOW | {"val_months": 0, "test_months": 40})
    assert "banded rule has no solution" in study.failed["failure"][0]
    assert study.metrics["predictive_r2"].is_null().to_list()[:2] == [True, False]
