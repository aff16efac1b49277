"""Seeded portfolio problems with every mix of limits, and cvxpy's answers to them."""

import warnings

import cvxpy as cp
import numpy as np

from cavb.portfolio.optimiser import Bounds, Leverage, Linear, Problem, RiskCeiling, Turnover


def random_problem(seed, stocks=None):
    rng = np.random.default_rng(seed)

    def maybe(chance=0.5):
        return rng.random() < chance

    def between(low, high, size=None):
        return np.exp(rng.uniform(np.log(low), np.log(high), size))

    n = stocks or int(between(8, 150))
    sectors = np.eye(groups := rng.integers(2, 3 + min(n // 5, 60)))[rng.integers(groups, size=n)]
    beta, styles = rng.normal(1, 0.3, n), rng.uniform(-1, 1, (n, 3))
    # From bond-like to penny stocks, within one month or from one problem to the next.
    volatility = between(0.002, 0.8, n) if maybe(0.3) else between(0.05, 0.2, n)
    scale = 0.03 if maybe(0.15) else 1
    exposures = scale * np.column_stack([0.045 * beta, 0.015 * styles, 0.03 * sectors])
    forecast = rng.normal(0.005, 0.005, n) * scale
    if maybe(0.15):
        forecast[:] = rng.choice([0, 0.01])
    long_only, index = maybe(), rng.dirichlet(np.full(n, rng.choice([0.5, 5])))
    benchmark = index * (long_only and maybe(0.8))
    held = (index + rng.dirichlet(np.ones(n))) / 2 if long_only else rng.normal(0, 2 / n, n)
    entering = rng.random(n) < rng.choice([0.05, 0.3])
    held *= between(0.8, 1.25, n) * ~entering * maybe(0.9)
    forced = 0.03 * maybe()

    limits = [Bounds("long_only", lower=0)] if long_only else []
    if maybe(0.9):
        limits += [Linear("budget", np.ones(n), lower=1.0 * long_only, upper=1.0 * long_only)]
    if maybe():
        cap = rng.choice([1, 2, 4, 10], p=[0.1, 0.2, 0.3, 0.4]) / n
        limits += [Bounds("weight", lower=-cap, upper=cap)]
    if maybe(0.3):
        room = between(0.5, 5) / n
        limits += [Bounds("active", lower=benchmark - room, upper=benchmark + room)]
    if maybe(0.3):
        room = between(1, 50, n) / n
        limits += [Bounds("volume", lower=held - room, upper=held + room)]
    if maybe(0.3):
        limits += [Bounds("no_short", lower=np.where(rng.random(n) < 0.3, 0, -np.inf))]
    if maybe(0.25):
        room = np.where(rng.random(n) < 0.08, 0, np.inf)
        limits += [Bounds("frozen", lower=held - room, upper=held + room)]
    for name, rows in {"sectors": sectors.T, "beta": beta, "styles": styles.T * 100}.items():
        if maybe():
            centre = rows @ index * long_only
            room = rng.choice([0, 0.002, 0.05]) * np.abs(rows).max()
            limits += [Linear(name, rows, lower=centre - room, upper=centre + room)]
    if maybe(0.2 if long_only else 0.6):
        limits += [Leverage("leverage", upper=rng.choice([1, 1.6, 3]))]
    if maybe():
        limits += [Turnover("turnover", upper=between(0.1, 3), forced=forced)]
    aversion = between(1, 100) / scale
    if maybe():
        limits += [RiskCeiling("risk", upper=between(0.004, 0.15) * scale)]
        aversion *= rng.choice([0, 1e-7, 1], p=[0.6, 0.2, 0.2])
    elif any(limit.name in ("weight", "leverage", "turnover") for limit in limits) and maybe(0.3):
        aversion = 0
    costs = {
        "linear_cost": between(2e-4, 1e-2, n if maybe(0.7) else None) * scale * maybe(0.7),
        "impact": between(1e-3, 0.3, n) * scale * maybe() * (rng.random(n) < rng.choice([0.8, 1])),
        "borrow_fee": between(1e-4, 5e-3, n) * scale * maybe(),
    }
    variances = (scale * volatility) ** 2
    return Problem(
        forecast, exposures, variances, aversion, held, benchmark, **costs, limits=limits
    )


def _formulated(problem):
    """cvxpy's weights, their variance, and each limit's levels."""
    weights = cp.Variable(len(problem.forecast))
    active = weights - problem.benchmark
    specific = cp.multiply(np.sqrt(problem.specific_variance), active)
    risks, levels = cp.hstack([problem.exposures.T @ active, specific]), {}
    for limit in problem.limits:
        if isinstance(limit, Bounds):
            levels[limit.name] = weights
        elif isinstance(limit, Linear):
            levels[limit.name] = limit.rows @ weights
        elif isinstance(limit, Leverage):
            levels[limit.name] = cp.hstack([cp.norm1(weights)])
        elif isinstance(limit, Turnover):
            levels[limit.name] = cp.hstack([cp.norm1(weights - problem.held) + limit.forced])
        else:
            levels[limit.name] = cp.hstack([cp.norm2(risks / limit.upper) * limit.upper])
    return weights, cp.sum_squares(risks), levels


def _breaches(limit, levels):
    """Expressions that are positive where the limit is broken."""
    lower, upper = (np.broadcast_to(end, levels.shape) for end in (limit.lower, limit.upper))
    low, high = np.flatnonzero(np.isfinite(lower)), np.flatnonzero(np.isfinite(upper))
    below = [lower[low] - levels[low]] if len(low) else []
    return below + ([levels[high] - upper[high]] if len(high) else [])


def _solved(loss, limits, levels):
    constraints = [each <= 0 for limit in limits for each in _breaches(limit, levels[limit.name])]
    program = cp.Problem(cp.Minimize(loss), constraints)
    for tolerance in (1e-13, 1e-10, 1e-8):
        tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], tolerance)
        with warnings.catch_warnings(action="ignore"):
            try:
                return program.solve(cp.CLARABEL, **tight)
            except cp.SolverError:
                continue
    raise AssertionError("cvxpy found no answer")


def reference(problem):
    """cvxpy's best weights, or None if it finds the limits infeasible."""
    weights, variance, levels = _formulated(problem)
    trades = cp.abs(weights - problem.held)
    loss = problem.risk_aversion / 2 * variance - problem.forecast @ weights
    loss += problem.linear_cost @ trades + problem.borrow_fee @ cp.neg(weights)
    if (some := np.flatnonzero(problem.impact)).size:
        n = len(problem.forecast)
        loss += problem.impact[some] / n**1.5 @ cp.power(n * trades[some], 1.5)
    _solved(1e3 * loss, problem.limits, levels)
    return weights.value


def least_breach(problem, name):
    """By cvxpy, the least total by which one limit must be broken for the others to hold."""
    *_, levels = _formulated(problem)
    (limit,) = problem.keeping([name]).limits
    loss = sum(cp.sum(cp.pos(each)) for each in _breaches(limit, levels[name]))
    return _solved(loss, [other for other in problem.limits if other is not limit], levels)


def largest_breach(problem, weights):
    """How far the weights break any limit, by cvxpy's arithmetic and not the product's."""
    variable, _, levels = _formulated(problem)
    variable.value = weights
    breaches = [
        each.value.max() / (np.abs(limit.rows).max() if isinstance(limit, Linear) else 1)
        for limit in problem.limits
        for each in _breaches(limit, levels[limit.name])
    ]
    return max(breaches, default=0)
