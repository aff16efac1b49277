"""One month's attribution, against longhand on the stocks' full covariance matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cavb.contracts import Covariance
from cavb.portfolio.attribution import Attribution
from cavb.risk.full import realised_returns

GROUPS = ("market", "sector", "sector", "characteristic", "latent")
# Eight stocks, in which the sectors, the characteristic and the latent factor are all balanced.
SECTOR, TILT, LATENT = (np.resize(np.repeat([1.0, -1.0], n), 8) for n in (4, 2, 1))
EXPOSURES = np.column_stack([np.ones(8), SECTOR > 0, SECTOR < 0, TILT, LATENT])
PLANTED = Covariance(EXPOSURES, np.diag([25, 4, 4, 9, 1]) / 1e4, np.full(8, 0.01), GROUPS, GROUPS)
OWN = SECTOR * TILT
RETURNS = 0.05 + 0.02 * SECTOR - 0.03 * TILT + 0.004 * LATENT + 0.01 * OWN


def attribute(weights, benchmark, covariance, returns):
    factors = realised_returns(covariance, returns)[0]
    return Attribution.of(weights, benchmark, covariance, returns, factors)


@pytest.mark.parametrize("benchmark", [None, np.full(8, 1 / 8)])
@pytest.mark.parametrize(
    ("bet", "source", "earned", "variance"),
    [
        (SECTOR, "sector", 0.02, 2e-4),
        (TILT, "characteristic", -0.03, 9e-4),
        (LATENT, "selection", 0.004, 1e-4),
        (OWN, "selection", 0.01, 0),
    ],
)
def test_a_pure_bet_goes_to_its_own_source(benchmark, bet, source, earned, variance):
    weights = bet / 8 + (0 if benchmark is None else benchmark)
    found = attribute(weights, benchmark, PLANTED, RETURNS)
    nothing, specific = dict.fromkeys(found.returns, 0.0), 0.01 / 8
    assert found.returns == pytest.approx(nothing | {source: earned}, abs=1e-8)
    risk = np.sqrt(variance + specific)
    risks = nothing | {"selection": specific / risk}
    risks[source] += variance / risk
    assert found.risks == pytest.approx(risks, abs=1e-8)


def test_holding_every_stock_is_the_markets_and_cash_against_it_is_minus_that():
    market = np.full(8, 1 / 8)
    for weights, benchmark, sign in ((market, None, 1), (0 * market, market, -1)):
        found = attribute(weights, benchmark, PLANTED, RETURNS)
        assert found.returns["market"] == pytest.approx(sign * 0.05)
        assert found.returns["selection"] == pytest.approx(0, abs=1e-8)
        assert found.risks["market"] == pytest.approx(found.risk)


def test_a_tilt_to_high_betas_gets_no_credit_for_the_markets_rise():
    """The characteristic's factor is half the market's, so the bet has a beta of a half."""
    root = np.array([0.05, 0, 0, 0.025, 0])
    covariance = Covariance(EXPOSURES, np.outer(root, root), np.full(8, 1e-10), GROUPS, GROUPS)
    found = attribute(TILT / 8, None, covariance, 0.1 + 0.05 * TILT)
    assert found.beta == pytest.approx(0.5)
    assert found.returns["market"] == pytest.approx(0.05)
    assert found.returns["characteristic"] == pytest.approx(0, abs=1e-8)


@given(st.integers(0, 2**32), st.integers(1, 30), st.booleans())
def test_each_part_is_its_longhand_and_they_add_up(seed, stocks, has_benchmark):
    rng = np.random.default_rng(seed)
    exposures, root = rng.normal(size=(stocks, 5)), rng.normal(0, 0.02, (5, 5))
    factors, specific = root @ root.T, rng.uniform(0.001, 0.02, stocks)
    weights, returns, realised = (rng.normal(0, 0.1, size) for size in (stocks, stocks, 5))
    returns[rng.random(stocks) < 0.1] = np.nan
    benchmark = rng.dirichlet(np.ones(stocks)) if has_benchmark else None
    covariance = Covariance(exposures, factors, specific, GROUPS, GROUPS)
    found = Attribution.of(weights, benchmark, covariance, returns, realised)

    # Every return as a mix of the five factors and the stocks' own.
    mixes = np.hstack([exposures, np.eye(stocks)])
    joint = np.diag(np.r_[np.zeros(5), specific])
    joint[:5, :5] = factors
    outcome = np.r_[realised, np.nan_to_num(returns) - exposures @ realised]
    market = (benchmark if has_benchmark else np.full(stocks, 1 / stocks)) @ mixes
    whole = (weights - benchmark if has_benchmark else weights) @ mixes

    def beta(mix):
        return mix @ joint @ market / (market @ joint @ market)

    bets = whole - (weights.sum() - has_benchmark) * market
    owners = np.array([*GROUPS, *["own"] * stocks])
    parts = {source: bets * (owners == source) for source in ("sector", "characteristic")}
    parts["selection"] = bets - sum(parts.values())
    parts = {source: part - beta(part) * market for source, part in parts.items()}
    parts["market"] = beta(whole) * market
    risk = np.sqrt(whole @ joint @ whole)
    for source, part in parts.items():
        assert found.returns[source] == pytest.approx(part @ outcome, abs=1e-12)
        assert found.risks[source] == pytest.approx(part @ joint @ whole / risk, abs=1e-12)
    assert sum(found.returns.values()) == pytest.approx(whole @ outcome, abs=1e-13)
    assert found.risk == pytest.approx(risk, abs=1e-13)
