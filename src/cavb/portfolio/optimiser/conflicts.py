"""Limits that cannot all be met: which they are, and how little they can give way."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from cavb.portfolio.optimiser.dual import Dual
from cavb.portfolio.optimiser.limits import Bounds, Limit
from cavb.portfolio.optimiser.newton import Refuted
from cavb.portfolio.optimiser.problem import InfeasibleError, Problem
from cavb.portfolio.optimiser.proximal import optimum


def crossed(problem: Problem) -> list[str]:
    """Two bounds that leave some stock no weight, beyond rounding, or none if there are none."""
    bounds = [limit for limit in problem.limits if isinstance(limit, Bounds)]
    for first, second in permutations(bounds, 2):
        if np.any(first.lower > second.upper + 1e-12):
            return [limit.name for limit in bounds if limit in (first, second)]
    return []


def suspects(problem: Problem) -> list[str]:
    """Some limits that cannot all be met, or none if the problem is feasible."""
    if names := crossed(problem):
        return names
    dual = Dual(_only_limits(problem))
    try:
        optimum(dual, any_feasible=True)
    except Refuted as proof:
        unused = [name for name, place in dual.places.items() if not proof.ray[place].any()]
        return [name for name in problem.names if name not in unused]
    return []


def conflict(problem: Problem) -> list[str]:
    """An infeasible problem's limits, less each one without which the rest still conflict."""
    names = suspects(problem) or problem.names
    for name in reversed(problem.names):
        if name in names:
            names = suspects(problem.keeping(set(names) - {name})) or names
    return names


def loosened(problem: Problem, order: Sequence[str], margin: float) -> tuple[Problem, int]:
    """An infeasible problem with one limit widened just enough, and that limit's place in `order`.

    Limits are dropped in that order until the rest can be met. The last one dropped is widened, so
    it gives way only as far as those that matter more force it to.
    """
    rest, names = problem, crossed(problem) or problem.names
    for place, name in enumerate(order):
        with_it, rest = rest, rest.keeping(set(rest.names) - {name})
        if name in names and not (names := suspects(rest)):
            limits = [_widened(with_it, x, margin) if x.name == name else x for x in problem.limits]
            return replace(problem, limits=limits), place
    raise InfeasibleError(conflict(rest))


def _widened(problem: Problem, limit: Limit, margin: float) -> Limit:
    """The limit, moved out by the least total that lets the problem's others be met."""
    weights = optimum(Dual(_only_limits(problem), elastic=limit.name)).weights
    excess = limit.excess(problem, weights)
    room = np.abs(excess) + margin * (limit.unit() + np.abs(excess))
    if isinstance(limit, Bounds):
        room[np.abs(excess) < 1e-12] = 0
    lower, upper = limit.lower - room * (excess < 0), limit.upper + room * (excess > 0)
    if len(excess) == 1:
        return replace(limit, lower=lower.item(), upper=upper.item())
    return replace(limit, lower=lower, upper=upper)


def _only_limits(problem: Problem) -> Problem:
    costless = replace(problem, linear_cost=0.0, impact=0.0, borrow_fee=0.0)
    return replace(costless, forecast=0 * problem.forecast, risk_aversion=0.0)
