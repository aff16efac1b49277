"""A leak's monthly rank correlations are told from a factor's, on made-up series of both."""

import numpy as np
import pytest
from evaluation.markets import DESIGNS

from cavb.evaluation.plausibility import extreme_months, is_steady


def factors(rng, months, stocks, sharpe, strength, design="normal", markets=100):
    """Markets by months. `strength` is the factor's volatility over the stocks' own."""
    ((returns, _),) = DESIGNS[design].portfolios(rng, (months, markets), [sharpe])
    luck = rng.standard_normal(returns.shape) / np.sqrt(stocks - 3)
    return np.tanh(np.arcsinh(strength * returns / 0.03) + luck).T


def flagged(markets, stocks):
    counts = np.full(markets.shape[1], stocks)
    return np.mean([is_steady(m, counts) or extreme_months(m, counts).any() for m in markets])


@pytest.mark.parametrize("months", [1, 4, 12, 30, 150])
def test_a_factor_passes_in_any_size_of_panel(months):
    rng = np.random.default_rng(months)
    rates = [
        flagged(factors(rng, months, stocks, sharpe, strength, design), stocks)
        for stocks in (12, 1000)
        for sharpe, strength in ((0, 0.1), (4, 0.1), (3, 0.25), (1, 5))
        for design in ("normal", "clustering")
    ]
    assert np.mean(rates) < 0.004 and max(rates) <= 0.03


@pytest.mark.parametrize(
    ("level", "leaking"),
    [
        (0.25, slice(None)),
        (0.5, slice(-12, None)),
        (0.8, slice(None, None, 12)),
        (0.8, slice(None, None, 2)),
        (0.99, slice(40, 41)),
        (0.99, slice(10, None)),
        (0.99, slice(3, None)),
    ],
)
def test_a_leak_is_found_in_all_months_or_some(level, leaking):
    rng = np.random.default_rng(0)
    markets = factors(rng, 96, 500, 1, 0.1)
    luck = rng.standard_normal(markets[:, leaking].shape) / np.sqrt(500)
    markets[:, leaking] = np.tanh(np.arctanh(level) + luck)
    assert flagged(markets, 500) >= 0.95


def test_a_near_copy_is_found_in_a_short_test_however_its_closeness_varies():
    markets = 1 - np.random.default_rng(0).lognormal(-3.5, 1.2, (100, 18)).clip(max=0.5)
    assert flagged(markets, 500) == 1
