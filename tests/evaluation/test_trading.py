from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from one_month import Given, past_of
from scipy.optimize import minimize

from cavb.portfolio import mean_variance
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.mean_variance import TARGET_VOLATILITY, MeanVariance
from cavb.portfolio.sorts import buffered_weights, decile_weights

seeds = st.integers(0, 2**32 - 1)


def test_a_buffer_keeps_what_has_not_fallen_far():
    forecasts, held = np.arange(30.0), np.zeros(30)
    held[[21, 20, 8, 9, 28]] = 0.5, 0.5, -0.3, -0.3, -0.4
    expected = np.zeros(30)
    expected[[29, 28, 27, 21]], expected[[0, 1, 2, 8]] = 1 / 4, -1 / 4
    np.testing.assert_allclose(buffered_weights(forecasts, held, 0.3), expected)


@given(seeds, st.integers(0, 60))
def test_no_buffer_is_the_plain_deciles_ties_and_all(seed, stocks):
    rng = np.random.default_rng(seed)
    forecasts, held = rng.integers(6, size=stocks).astype(float), rng.normal(size=stocks)
    expected = (decile_weights(forecasts) - decile_weights(-forecasts)) * (stocks >= 30)
    np.testing.assert_allclose(buffered_weights(forecasts, held, 0.1), expected, atol=1e-12)


def mean_variance_weights(forecasts, exposures, variances, held, penalty):
    """Without its caps, which are tested by themselves."""
    policy = MeanVariance(TradingCosts(10_000 * penalty), 1.0)
    with patch.object(mean_variance, "rule_limits", return_value=[]):
        return policy.weights(past_of(len(held)), forecasts, Given(exposures, variances), held)


def problem(seed, stocks):
    rng = np.random.default_rng(seed)
    exposures, variances = rng.normal(0, 0.03, (stocks, 3)), rng.uniform(0.05, 0.2, stocks) ** 2
    forecasts = exposures @ rng.normal(0, 0.3, 3)
    covariance = exposures @ exposures.T + np.diag(variances)
    inverse = np.linalg.inv(covariance)
    free = inverse @ (forecasts - (inverse @ forecasts).sum() / inverse.sum())
    aversion = np.sqrt(12 * free @ covariance @ free) / TARGET_VOLATILITY
    held = rng.normal(0, 0.05, stocks)
    return (forecasts, exposures, variances, held), covariance, free / aversion, aversion


@given(seeds)
def test_with_no_penalty_the_weights_are_markowitzs(seed):
    inputs, _, expected, _ = problem(seed, 40)
    np.testing.assert_allclose(mean_variance_weights(*inputs, 0.0), expected, atol=1e-8)


@given(seeds, st.sampled_from([1e-4, 3e-3, 1.0]))
def test_with_a_penalty_no_further_trade_pays(seed, penalty):
    inputs, covariance, _, aversion = problem(seed, 200)
    weights = mean_variance_weights(*inputs, penalty)
    gains, trades = inputs[0] - aversion * covariance @ weights, weights - inputs[3]
    traded = np.abs(trades) > 1e-12
    # Each trade's marginal gain, less its cost, is the one price of the zero net position.
    prices = gains[traded] - penalty * np.sign(trades[traded])
    assert np.ptp(prices) < 1e-7 and abs(weights.sum()) < 1e-6
    assert (np.abs(gains - prices[0]) <= penalty + 1e-7).all()


def test_a_general_solver_finds_the_same_weights():
    (forecasts, *_, held), covariance, _, aversion = found = problem(0, 12)

    def weights(trades):
        return held + trades[:12] - trades[12:]

    def loss(trades):
        w = weights(trades)
        return 1e3 * (aversion / 2 * w @ covariance @ w - forecasts @ w + 0.002 * trades.sum())

    neutral = {"type": "eq", "fun": lambda trades: weights(trades).sum()}
    best = minimize(loss, np.zeros(24), bounds=[(0, None)] * 24, constraints=neutral, tol=1e-13)
    assert mean_variance_weights(*found[0], 0.002) == pytest.approx(weights(best.x), abs=1e-5)


def test_equal_forecasts_hold_nothing():
    (_, exposures, variances, held), *_ = problem(0, 30)
    for level in (0, 0.01):
        forecasts = np.full(30, float(level))
        assert not mean_variance_weights(forecasts, exposures, variances, held, 0.001).any()
        assert not buffered_weights(forecasts, held, 0.3).any()
