"""The portfolio optimiser: one month's weights from a forecast, risk, costs and limits.

It works on plain arrays. `problem` and `limits` state the problem, `stocks` and `dual` give the
weights at any prices of the limits, `newton` and `proximal` find the right prices, and `conflicts`
deals with limits that cannot all be met.
"""

from cavb.portfolio.optimiser.limits import Bounds, Leverage, Limit, Linear, RiskCeiling, Turnover
from cavb.portfolio.optimiser.problem import InfeasibleError, Problem, Solution, SolverError
from cavb.portfolio.optimiser.solver import solve

__all__ = [
    "Bounds",
    "InfeasibleError",
    "Leverage",
    "Limit",
    "Linear",
    "Problem",
    "RiskCeiling",
    "Solution",
    "SolverError",
    "Turnover",
    "solve",
]
