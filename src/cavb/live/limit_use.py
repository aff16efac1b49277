"""Which limits a rebalancing reaches, and which the holdings break before and after it."""

import numpy as np
import polars as pl

from cavb.live.rebalance import Rebalance
from cavb.portfolio.optimiser import Bounds, Limit, Problem, RiskCeiling

# A level this near an end of its range is at it, and no further beyond it breaks nothing.
_NEAR = 1e-7
_SCHEMA = {"limit": pl.String, "binding": pl.Int64}
_SCHEMA |= {"broken_before": pl.Float64, "broken_after": pl.Float64}


def limit_table(rebalance: Rebalance) -> pl.DataFrame:
    """For each limit, the stocks or rows that are at it, and how far they all are beyond it."""
    problem, decision = rebalance.problem, rebalance.decision
    rows = [
        (
            limit.name,
            int(_reached(limit, problem, decision.weights).sum()) if decision.rebalanced else 0,
            *(_broken(limit, problem, each) for each in (decision.start, decision.weights)),
        )
        for limit in problem.limits
        if limit.name != "budget" or limit.name in decision.relaxed
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def stock_limits(rebalance: Rebalance) -> pl.Series:
    """For each stock, a limit on its own weight or trade that it has reached, if there is one."""
    problem, names = rebalance.problem, np.full(len(rebalance.weights), "", object)
    for limit in problem.limits if rebalance.decision.rebalanced else ():
        if isinstance(limit, Bounds):
            names[_reached(limit, problem, rebalance.weights)] = limit.name
    return pl.Series(names.tolist(), dtype=pl.String).replace("", None)


def _reached(limit: Limit, problem: Problem, weights: np.ndarray) -> np.ndarray:
    levels, near = limit.levels(problem, weights), _NEAR * limit.unit()
    return (levels <= limit.lower + near) | (levels >= limit.upper - near)


def _broken(limit: Limit, problem: Problem, weights: np.ndarray) -> float:
    """In the unit of its setting, so risk is for a year."""
    excess = np.abs(limit.excess(problem, weights))
    total = float(excess[excess > _NEAR * limit.unit()].sum())
    return total * float(np.sqrt(12)) if isinstance(limit, RiskCeiling) else total
