"""Times the portfolio optimiser beside cvxpy over a backtest with every kind of limit and cost.

    OPENBLAS_NUM_THREADS=1 python benchmarks/optimiser.py

Ours walks every month, from its own drifted holdings. cvxpy gets the same problems in evenly spaced
months, at its solvers' default tolerances. The solvers ECOS and PIQP are timed if installed.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace

import cvxpy as cp
import numpy as np
from common import FIRST_SEED, print_table
from scipy import sparse

from cavb.portfolio.optimiser import (
    Bounds,
    Leverage,
    Linear,
    Problem,
    RiskCeiling,
    Turnover,
    solve,
)

SECTORS, STYLES, CAPITAL = 30, 12, 5e8
RELAX = ("turnover", "risk", "styles", "beta", "sectors", "leverage", "active", "weight")
CONIC, QUADRATIC = ("CLARABEL", "ECOS", "SCS"), ("CLARABEL", "PIQP", "OSQP")
PORTFOLIOS = {"long-only": CONIC, "long-short": CONIC, "no-cones": QUADRATIC}


def market(stocks: int, months: int) -> Iterator[dict[str, np.ndarray]]:
    """Months of a made-up market, in which 0.7% of the stocks give their place to new ones."""
    rng = np.random.default_rng(FIRST_SEED)
    traits, sector = rng.normal(size=(stocks, STYLES + 1)), rng.integers(SECTORS, size=stocks)
    memory = np.array([0.998, *[0.97] * (STYLES - 1), 0.8])
    for _ in range(months):
        traits = memory * traits + np.sqrt(1 - memory**2) * rng.normal(size=traits.shape)
        new = rng.random(stocks) < 0.007
        traits[new] = rng.normal(size=traits[new].shape)
        size, beta, dummies = traits[:, 0], 1 + 0.3 * traits[:, 1], np.eye(SECTORS)[sector]
        exposures = np.column_stack([0.045 * beta, 0.008 * traits[:, :STYLES], 0.025 * dummies])
        volatility = 0.1 * np.exp(0.25 * (traits[:, 2] - size))
        forecast = 0.003 * traits[:, -1] + 0.001 * traits[:, 3:6].sum(axis=1)
        shocks = exposures @ rng.normal(size=exposures.shape[1])
        yield {
            "new": new,
            "forecast": forecast,
            "exposures": exposures,
            "volatility": volatility,
            "index": np.exp(1.5 * size) / np.exp(1.5 * size).sum(),
            "beta": beta,
            "sectors": dummies.T,
            "styles": traits[:, [0, 6, 7]].T,
            "half_spread": 0.001 * np.exp(-0.6 * size),
            "volume": 1e7 * np.exp(1.5 * size) / CAPITAL,
            "frozen": rng.random(stocks) < 0.005,
            "returns": np.expm1(forecast + shocks + volatility * rng.normal(size=stocks)),
        }


def posed(portfolio: str, month: dict[str, np.ndarray], held: np.ndarray) -> Problem:
    """The month's problem. "no-cones" is "long-only" with neither impact nor a risk ceiling."""
    long_only = portfolio != "long-short"
    forced, held = np.abs(held[month["new"]]).sum(), held * ~month["new"]
    benchmark, ones = month["index"] * long_only, np.ones(len(held))
    tradable, frozen = 0.5 * month["volume"], np.where(month["frozen"], 0, np.inf)
    limits = [
        Linear("budget", ones, lower=1.0 * long_only, upper=1.0 * long_only),
        Bounds("weight", lower=-0.01, upper=0.05 if long_only else 0.01),
        Bounds("volume", lower=held - tradable, upper=held + tradable),
        Bounds("frozen", lower=held - frozen, upper=held + frozen),
        Turnover("turnover", upper=0.2 if long_only else 0.5, forced=forced),
    ]
    for name, room in {"sectors": 0.01, "beta": 0.02, "styles": 0.1}.items():
        centre = month[name] @ benchmark
        limits.append(Linear(name, month[name], lower=centre - room, upper=centre + room))
    if long_only:
        limits.append(Bounds("long_only", lower=0))
        limits.append(Bounds("active", lower=benchmark - 0.01, upper=benchmark + 0.01))
    else:
        lendable = month["volume"] > 0.003
        limits.append(Bounds("no_short", lower=np.where(lendable, -np.inf, held.clip(max=0))))
        limits.append(Leverage("leverage", upper=2))
    problem = Problem(
        month["forecast"],
        month["exposures"],
        month["volatility"] ** 2,
        held=held,
        benchmark=benchmark,
        linear_cost=month["half_spread"],
        borrow_fee=0.0 if long_only else 0.4 * month["half_spread"],
        limits=limits,
    )
    if portfolio == "no-cones":
        return replace(problem, risk_aversion=10.0)
    ceiling = RiskCeiling("risk", upper=0.035 / np.sqrt(12))
    impact = 0.3 * month["volatility"] / np.sqrt(21 * month["volume"])
    return replace(problem, impact=impact, limits=[*limits, ceiling])


def by_cvxpy(problem: Problem, solver: str) -> tuple[np.ndarray | None, float]:
    """Its weights, and the seconds spent compiling, which is all that parameters could save.

    It gets a form that suits it: sparse factors, merged bounds and weights scaled to near one.
    """
    n = len(problem.forecast)
    scaled = cp.Variable(n)
    trades, active = cp.abs(scaled - n * problem.held), scaled - n * problem.benchmark
    factors = sparse.csr_array(problem.exposures.T) @ active
    specific = cp.multiply(np.sqrt(problem.specific_variance), active)
    loss = problem.linear_cost @ trades - problem.forecast @ scaled
    risk, has_ceiling = cp.Variable(), any(isinstance(x, RiskCeiling) for x in problem.limits)
    if problem.risk_aversion and has_ceiling:  # One cone then serves both.
        loss += problem.risk_aversion / n / 2 * cp.square(risk)
    elif problem.risk_aversion:
        loss += problem.risk_aversion / n / 2 * (cp.sum_squares(factors) + cp.sum_squares(specific))
    if problem.impact.any():
        loss += problem.impact / np.sqrt(n) @ cp.power(trades, 1.5)
    if problem.borrow_fee.any():
        loss += problem.borrow_fee @ cp.neg(scaled)
    floor, cap, constraints = -np.inf, np.inf, []
    for limit in problem.limits:
        lower, upper = n * limit.lower, n * limit.upper
        if isinstance(limit, Bounds):
            floor, cap = np.maximum(floor, lower), np.minimum(cap, upper)
        elif isinstance(limit, Linear):
            levels = sparse.csr_array(limit.rows) @ scaled
            equal = np.all(lower == upper)
            constraints += [levels == upper] if equal else [levels >= lower, levels <= upper]
        elif isinstance(limit, Leverage):
            constraints.append(cp.norm1(scaled) <= upper)
        elif isinstance(limit, Turnover):
            constraints.append(cp.sum(trades) <= upper - n * limit.forced)
        else:
            constraints += [cp.norm2(cp.hstack([factors, specific])) <= risk, risk <= upper]
    program = cp.Problem(cp.Minimize(100 * loss), [scaled >= floor, scaled <= cap, *constraints])
    with warnings.catch_warnings(action="ignore"):
        try:
            program.solve(solver)
        except cp.SolverError:
            return None, np.nan
    return None if scaled.value is None else scaled.value / n, program.compilation_time


def walk(portfolio: str, stocks: int, months: int) -> list[tuple]:
    """Each month's problem, solution and CPU seconds, which include posing it."""
    held, walked = None, []
    for month in market(stocks, months):
        if held is None:
            held = month["index"] * (portfolio != "long-short")
        began = time.process_time()
        solution = solve(problem := posed(portfolio, month, held), RELAX)
        walked.append((problem, solution, time.process_time() - began))
        held = solution.weights * (1 + month["returns"]) / (1 + solution.weights @ month["returns"])
    return walked


def compare(portfolio: str, stocks: int, months: int, sampled: int) -> None:
    walked = walk(portfolio, stocks, months)
    _, solutions, seconds = zip(*walked, strict=True)
    feasible = [month for month in walked if not month[1].relaxed]
    sample = [feasible[i] for i in np.linspace(1, len(feasible) - 1, sampled, dtype=int)]
    ours, rows = np.mean(seconds), []
    for solver in [name for name in PORTFOLIOS[portfolio] if name in cp.installed_solvers()]:
        found = []
        for problem, solution, _ in sample:
            began = time.process_time()
            weights, compiling = by_cvxpy(problem, solver)
            if weights is not None:
                gap = problem.objective(weights) - problem.objective(solution.weights)
                off = np.abs(weights - solution.weights).max()
                found.append((time.process_time() - began, compiling, abs(gap), off))
        if not found:
            rows.append([solver, 0, *"-----"])
            continue
        (whole, compiling, *_), (*_, gap, off) = np.mean(found, axis=0), np.max(found, axis=0)
        times = [f"{1e3 * whole:.0f}", f"{whole / ours:.0f}", f"{(whole - compiling) / ours:.0f}"]
        rows.append([solver, len(found), *times, f"{gap:.0e}", f"{off:.0e}"])
    breach = max(
        np.abs(limit.excess(problem, solution.weights)).max()
        for problem, solution, _ in feasible
        for limit in problem.limits
    )
    binding = {name: sum(name in s.binding for s in solutions) for name in walked[0][0].names}
    title = (
        f"{portfolio}: {sum(seconds):.2f} s for {months} months, {1e3 * ours:.1f} ms and "
        f"{np.mean([s.steps for s in solutions]):.0f} steps a month, "
        f"{months - len(feasible)} months relaxed, largest breach in the rest {breach:.0e}\n"
        f"Months in which each limit binds: {binding}"
    )
    header = ["Solver", "Months", "ms a month", "Times ours", "Without compiling"]
    print_table(title, [*header, "Objective gap", "Weight gap"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PORTFOLIOS, nargs="+", default=PORTFOLIOS)
    parser.add_argument("--stocks", type=int, default=3000)
    parser.add_argument("--months", type=int, default=156)
    parser.add_argument("--sampled", type=int, default=6, help="Months given to cvxpy.")
    asked = parser.parse_args()
    for name in asked.only:
        compare(name, asked.stocks, asked.months, asked.sampled)
