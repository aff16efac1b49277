"""Solves a problem, checks the weights against every limit, and says what each limit does."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cavb.portfolio.optimiser.conflicts import crossed, loosened
from cavb.portfolio.optimiser.dual import Dual
from cavb.portfolio.optimiser.limits import Bounds, Linear, RiskCeiling
from cavb.portfolio.optimiser.newton import Refuted
from cavb.portfolio.optimiser.problem import (
    NOT_CONVERGED,
    InfeasibleError,
    Problem,
    Solution,
    SolverError,
)
from cavb.portfolio.optimiser.proximal import Optimum, optimum

# A level this near an end of its range is at it. One further outside breaks the limit.
NEAR = 1e-8
# A relaxed limit gets this much more room than it needs. With none, its price can be infinite.
# Several limits relaxed in turn can leave less room than rounding takes, and then get the wider.
MARGIN, WIDER_MARGIN = 1e-6, 1e-4


def solve(problem: Problem, relax: Sequence[str] = ()) -> Solution:
    """The best weights within the limits.

    Parameters
    ----------
    problem : The month's forecast, risk, costs and limits.
    relax : The names of the limits that may give way if not all can be met, the least important
        first. Names that the problem lacks are skipped.

    Raises
    ------
    InfeasibleError : If limits that may not give way conflict. It names them.
    SolverError : If the best portfolio is infinite, or the method does not converge.
    """
    for limit in problem.limits:
        if np.any(limit.lower > limit.upper + 1e-12):
            raise InfeasibleError([limit.name])
    order = [name for name in dict.fromkeys(relax) if name in problem.names]
    if order:
        with suppress(InfeasibleError, SolverError):
            return _relaxing(problem, order, MARGIN)
    return _relaxing(problem, order, WIDER_MARGIN)


def _relaxing(problem: Problem, order: list[str], margin: float) -> Solution:
    wider = problem
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            while not (solution := _attempt(wider)):
                wider, place = loosened(wider, order, margin)
                order = order[:place]
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        raise SolverError(NOT_CONVERGED) from error
    relaxed = {
        limit.name: float(np.abs(limit.excess(problem, solution.weights)).sum())
        for limit, widened in zip(problem.limits, wider.limits, strict=True)
        if widened is not limit
    }
    return replace(solution, relaxed=relaxed)


def _attempt(problem: Problem) -> Solution | None:
    """None if the limits cannot all be met."""
    if crossed(problem):
        return None
    dual = Dual(problem)
    try:
        return _described(dual, optimum(dual))
    except Refuted:
        return None


def _described(dual: Dual, found: Optimum) -> Solution:
    """The solution in the limits' own names and units, once every limit is seen to hold."""
    problem, point, weights = dual.problem, found.point, found.weights
    for kink in (0, dual.held, dual.floor, dual.cap):  # No trade or holding is mere rounding.
        weights = np.where(np.abs(weights - kink) < 1e-13, kink, weights)
    unmet = point.terms.unmet(point.edge, point.weights)
    prices, at_limit = {}, {}
    for limit in problem.limits:
        levels = limit.levels(problem, weights)
        near = NEAR * limit.unit() * max(np.abs(weights).sum(), 1)
        if not np.all((limit.lower - near <= levels) & (levels <= limit.upper + near)):
            raise SolverError(NOT_CONVERGED)
        if isinstance(limit, Bounds):
            near = 1e-12
        at_lower, at_upper = levels <= limit.lower + near, levels >= limit.upper - near
        at_limit[limit.name] = at_lower | at_upper
        if isinstance(limit, Bounds):
            # Where two bounds stop a stock at the same weight, the first takes the price.
            price = np.where(np.where(unmet > 0, at_upper, at_lower), unmet, 0)
            unmet = unmet - price
        else:
            price = point.prices[dual.places[limit.name]]
        if isinstance(limit, Linear):
            price = price / limit.unit()
        elif isinstance(limit, RiskCeiling):
            price = price * limit.upper  # The dual prices half the variance.
        prices[limit.name] = price
    return Solution(weights, prices, at_limit, steps=found.steps)
