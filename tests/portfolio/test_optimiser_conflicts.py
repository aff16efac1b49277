"""Limits that cannot all be met: the error's names, and the least relaxation."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from optimiser_cases import largest_breach, least_breach, random_problem, reference

from cavb.portfolio.optimiser import (
    Bounds,
    InfeasibleError,
    Linear,
    Problem,
    RiskCeiling,
    Turnover,
    solve,
)

ORDER = ["turnover", "risk", "styles", "beta", "sectors", "leverage", "active", "weight"]
ORDER += ["volume", "no_short"]
BUDGET = Linear("budget", np.ones(10), lower=1, upper=1)


def ten(*limits, held=0.1):
    forecast, variances = np.linspace(-0.01, 0.01, 10), np.full(10, 0.01)
    return Problem(forecast, np.zeros((10, 1)), variances, 3.0, held, limits=limits)


def check_conflict(seed):
    """False if the problem has no conflict to check."""
    problem = random_problem(seed)
    try:
        solve(problem)
    except InfeasibleError as error:
        names = set(error.names)
    else:
        return False
    bounded = replace(problem, forecast=0 * problem.forecast, impact=0)
    assert reference(bounded.keeping(names)) is None
    assert all(reference(bounded.keeping(names - {name})) is not None for name in names)
    found = solve(problem, ORDER)
    assert (
        largest_breach(problem.keeping(set(problem.names) - set(found.relaxed)), found.weights)
        < 1e-9
    )
    # The most important limit that gave way did so by the least that the ones above it allow.
    last = max(map(ORDER.index, found.relaxed))
    least = least_breach(problem.keeping(set(problem.names) - set(ORDER[:last])), ORDER[last])
    (limit,) = problem.keeping([ORDER[last]]).limits
    assert least > 0
    assert found.relaxed[limit.name] == pytest.approx(least, 1e-4, 1e-4 * np.max(limit.unit()))
    return True


def test_conflicts_are_irreducible_and_relaxations_least_by_cvxpy():
    assert sum(map(check_conflict, range(40))) > 10
    assert check_conflict(17841)  # Here a line search by slopes alone goes downhill.


@pytest.mark.slow
def test_many_conflicts_are_irreducible_and_relaxations_least_by_cvxpy():
    assert sum(map(check_conflict, range(40, 640))) > 150


def test_the_error_names_only_the_limits_at_fault():
    problem = ten(BUDGET, Bounds("long_only", lower=0), Bounds("max_weight", upper=0.09))
    with pytest.raises(InfeasibleError, match=r"together: budget, max_weight\.\nLoosen") as caught:
        solve(problem, relax=["long_only", "absent"])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(InfeasibleError, match="the limit backwards"):
        solve(ten(BUDGET, Bounds("backwards", lower=1, upper=0)), relax=["backwards"])


def test_redundant_limits_conflict_with_no_bounds_on_the_weights():
    sectors = Linear("sectors", np.repeat(np.eye(2), 5, axis=1), upper=0.5)
    assert solve(ten(BUDGET, sectors)).binding == {"budget": 1, "sectors": 2}
    with pytest.raises(InfeasibleError, match="budget, sectors"):
        solve(ten(BUDGET, replace(sectors, upper=0.5 - 1e-7)))


@pytest.mark.parametrize(
    "tight", [Bounds("tight", upper=0.1), RiskCeiling("tight", upper=0.1 / np.sqrt(10))]
)
def test_a_limit_that_leaves_one_portfolio_is_met_and_a_hair_less_is_not(tight):
    assert solve(ten(BUDGET, tight, held=0)).weights == pytest.approx(np.full(10, 0.1), abs=1e-5)
    with pytest.raises(InfeasibleError):
        solve(ten(BUDGET, replace(tight, upper=tight.upper * (1 - 1e-7)), held=0))


def test_the_order_decides_which_limit_gives_way():
    held = np.array([0.37, *[0.07] * 9])
    problem = ten(
        BUDGET, Bounds("cap", upper=0.2), Turnover("turnover", upper=0.15, forced=0.05), held=held
    )
    # Meeting the cap means selling 0.17 and buying as much. The turnover allows 0.05 of each.
    assert solve(problem, ["turnover", "cap"]).relaxed == pytest.approx(
        {"turnover": 0.24}, abs=1e-5
    )
    found = solve(problem, ["cap", "turnover"])
    assert found.relaxed == pytest.approx({"cap": 0.12}, abs=1e-5)
    assert found.weights[0] == pytest.approx(0.32, abs=1e-5)


def test_a_frozen_stock_over_its_cap_frees_no_other_stock():
    held, room = np.array([0.37, *[0.07] * 9]), np.array([0, *[np.inf] * 9])
    frozen = Bounds("frozen", lower=held - room, upper=held + room)
    problem = ten(
        BUDGET, Bounds("cap", upper=0.15), frozen, Turnover("turnover", upper=2), held=held
    )
    found = solve(problem, ["turnover", "cap"])
    assert found.relaxed == pytest.approx({"cap": 0.22})
    assert found.weights[0] == 0.37 and found.weights[1:].max() == 0.15
