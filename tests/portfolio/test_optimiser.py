"""The optimiser's weights and prices, against cvxpy, closed forms and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from optimiser_cases import largest_breach, random_problem, reference

from cavb.errors import SettingsError
from cavb.portfolio.optimiser import (
    Bounds,
    InfeasibleError,
    Leverage,
    Linear,
    Problem,
    RiskCeiling,
    SolverError,
    Turnover,
    newton,
    solve,
)


def agrees_with_cvxpy(problem):
    expected = reference(problem)
    if expected is None:
        with pytest.raises(InfeasibleError):
            solve(problem)
        return
    found = solve(problem)
    assert largest_breach(problem, found.weights) < 1e-9
    lead = problem.objective(found.weights) - problem.objective(expected)
    assert -1e-9 < lead < 1e-7
    aversion = problem.risk_aversion + sum(found.prices.get("risk", []))
    if aversion > 1e-2:  # Otherwise the best weights need not be unique.
        # Where the objective is very flat, cvxpy can stop short, with a lower one than ours.
        assert np.abs(found.weights - expected).max() < (1e-4 if lead > 1e-12 else 1e-6)


@pytest.mark.parametrize("seed", [*range(48), 7277])  # The last has an almost flat objective.
def test_the_optimum_is_cvxpys(seed):
    agrees_with_cvxpy(random_problem(seed))


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "stocks"), [(range(48, 848), None), (range(30), 1000)])
def test_the_optimum_is_cvxpys_on_many_and_on_large_problems(seeds, stocks):
    for seed in seeds:
        agrees_with_cvxpy(random_problem(seed, stocks))


def plain(stocks=60, **changes):
    rng = np.random.default_rng(0)
    exposures, variances = rng.normal(0, 0.03, (stocks, 4)), rng.uniform(0.05, 0.2, stocks) ** 2
    return replace(Problem(rng.normal(0, 0.01, stocks), exposures, variances, 5.0), **changes)


def budget(stocks=60):
    return Linear("budget", np.ones(stocks), lower=1, upper=1)


def test_a_ceiling_alone_scales_the_tangency_portfolio():
    problem = plain(risk_aversion=0, limits=[RiskCeiling("risk", upper=0.02)])
    covariance = problem.exposures @ problem.exposures.T + np.diag(problem.specific_variance)
    tangency = np.linalg.solve(covariance, problem.forecast)
    sharpe, found = np.sqrt(problem.forecast @ tangency), solve(problem)
    np.testing.assert_allclose(found.weights, tangency * 0.02 / sharpe, atol=1e-11)
    assert found.prices["risk"] == pytest.approx([sharpe])


def test_with_no_aversion_and_a_slack_ceiling_the_best_stocks_fill_their_caps():
    limits = [Bounds("long_only", lower=0), Bounds("cap", upper=0.08), budget()]
    problem = plain(risk_aversion=0, limits=[*limits, RiskCeiling("risk", upper=1)])
    best, expected, found = np.argsort(-problem.forecast), np.zeros(60), solve(problem)
    expected[best[:12]], expected[best[12]] = 0.08, 0.04
    np.testing.assert_allclose(found.weights, expected, atol=1e-12)
    assert found.binding == {"long_only": 47, "cap": 12, "budget": 1}
    assert found.prices["budget"] == pytest.approx([problem.forecast[best[12]]])


@pytest.mark.parametrize("level", [0, 0.01])
def test_equal_forecasts_trade_nothing_without_a_reason(level):
    held = np.random.default_rng(1).dirichlet(np.ones(60))
    limits = [budget(), Bounds("long_only", lower=0), RiskCeiling("risk", upper=1)]
    problem = plain(forecast=np.full(60, level), risk_aversion=0, held=held, limits=limits)
    np.testing.assert_allclose(solve(problem).weights, held, atol=1e-7)
    assert (solve(replace(problem, linear_cost=0.001)).weights == held).all()


def test_each_price_is_the_gain_from_moving_its_limit():
    rng = np.random.default_rng(2)
    limits = [
        budget(),
        Bounds("weight", lower=-0.03, upper=0.06),
        Linear("styles", rng.normal(0, 50, (3, 60)), lower=-1, upper=1),
        Leverage("leverage", upper=1.25),
        Turnover("turnover", upper=1.1, forced=0.1),
        RiskCeiling("risk", upper=0.0245),
    ]
    costs = {"linear_cost": 0.001, "impact": 0.01, "borrow_fee": 0.001}
    problem = plain(held=rng.normal(1 / 60, 0.03, 60), limits=limits, **costs)
    found = solve(problem)
    for limit in limits:
        prices = found.prices[limit.name]
        assert prices.any() and found.at_limit[limit.name][prices != 0].all()
        shift, values = 1e-7 * rng.normal(size=len(prices)).squeeze(), []
        for by in (shift, -shift):
            moved = replace(limit, lower=limit.lower + by, upper=limit.upper + by)
            other = replace(problem, limits=[moved if x is limit else x for x in limits])
            values.append(problem.objective(solve(other).weights))
        assert (values[0] - values[1]) / 2 == pytest.approx((prices * shift).sum(), 1e-4, 1e-16)


def test_the_order_of_stocks_and_the_unit_of_return_change_nothing():
    limits = [budget(), Bounds("long_only", lower=0), Turnover("turnover", upper=0.5)]
    problem = plain(held=1 / 60, linear_cost=0.001, limits=limits)
    exposures, variances = 100 * problem.exposures[::-1], 1e4 * problem.specific_variance[::-1]
    percent = Problem(100 * problem.forecast[::-1], exposures, variances, 0.05, 1 / 60)
    found = solve(replace(percent, linear_cost=0.1, limits=limits))
    np.testing.assert_allclose(found.weights[::-1], solve(problem).weights, atol=1e-10)


def test_a_riskless_asset_one_stock_and_no_stock():
    cash = Problem(np.array([0.01, 0.002]), np.zeros((2, 0)), np.array([0.01, 0]), 2.0)
    assert solve(replace(cash, limits=[budget(2)])).weights == pytest.approx([0.4, 0.6])
    assert solve(plain(1, limits=[budget(1)])).weights == pytest.approx([1])
    with pytest.raises(SettingsError, match="at least one stock"):
        plain(0)


def test_an_infinite_portfolio_is_refused():
    with pytest.raises(SolverError, match="infinitely large"):
        solve(plain(risk_aversion=0, limits=[budget()]))


def test_a_climb_that_never_ends_raises(monkeypatch):
    monkeypatch.setattr(newton, "PATIENCE", 0)
    with pytest.raises(SolverError, match="did not converge"):
        solve(plain(limits=[budget()]))


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"forecast": np.full(60, np.nan)}, "forecast"),
        ({"held": np.zeros(59)}, "held"),
        ({"impact": -1}, "impact"),
        ({"exposures": np.ones((59, 2))}, "exposures"),
        ({"risk_aversion": -1}, "risk_aversion"),
        ({"limits": [budget(), budget()]}, "named differently"),
        ({"limits": [Leverage("a", upper=1), Leverage("b", upper=2)]}, "at most one"),
        ({"limits": [budget(59)]}, "budget"),
        ({"limits": [Bounds("cap", upper=np.nan)]}, "cap"),
        ({"limits": [Bounds("cap", upper=np.ones(3))]}, "cap"),
        ({"limits": [Leverage("gross", lower=1)]}, "gross"),
        ({"limits": [RiskCeiling("risk", upper=0)]}, "risk"),
        ({"limits": [Turnover("turnover", upper=1, forced=-1)]}, "turnover"),
    ],
)
def test_bad_input_is_named(changes, named):
    with pytest.raises(SettingsError, match=named):
        plain(**changes)
