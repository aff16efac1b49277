"""Limits that cannot all be met: which they are, and how little they can give way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cavb.portfolio.optimiser.dual import Dual
from cavb.portfolio.optimiser.limits import Bounds, Limit
from cavb.portfolio.optimiser.newton import Newton, Refuted
from cavb.portfolio.optimiser.problem import Problem
from cavb.portfolio.optimiser.proximal import TOLERANCE, optimum

# A relaxed limit gets this much more room than it needs. With none, its price can be infinite.
MARGIN = 1e-6


def crossed(dual: Dual) -> bool:
    """Whether some range is empty, beyond rounding."""
    return bool((dual.floor > dual.cap + 1e-12).any() or (dual.lower > dual.upper + 1e-12).any())


def suspects(problem: Problem) -> list[str]:
    """Some limits that cannot all be met, or none if the problem is feasible."""
    dual = Dual(_only_limits(problem))
    if crossed(dual):
        return problem.names
    anchor = dual.anchor(dual.held.clip(dual.floor, dual.cap), 1.0)
    try:
        Newton(dual).climb(np.zeros(len(dual.lower)), anchor, TOLERANCE)
    except Refuted as proof:
        unused = [name for name, place in dual.places.items() if not proof.ray[place].any()]
        return [name for name in problem.names if name not in unused]
    return []


def conflict(problem: Problem) -> list[str]:
    """An infeasible problem's limits, less each one without which the rest still conflict."""
    names = problem.names
    for name in reversed(problem.names):
        if name in names:
            names = suspects(problem.keeping(set(names) - {name})) or names
    return names


def loosened(problem: Problem, order: Sequence[str]) -> Problem:
    """The problem with the limits in `order` widened just enough, given that the rest can be met.

    They come back one at a time, from the last. So each gives way only as far as those that matter
    more force it to, whatever that does to those that matter less.
    """
    limits = {limit.name: limit for limit in problem.limits}
    kept = [limit for name, limit in limits.items() if name not in order]
    for name in reversed(order):
        trial = replace(problem, limits=[*kept, limits[name]])
        if suspects(trial):
            limits[name] = _widened(trial, limits[name])
        kept.append(limits[name])
    return replace(problem, limits=list(limits.values()))


def _widened(problem: Problem, limit: Limit) -> Limit:
    weights = optimum(Dual(_only_limits(problem), elastic=limit.name)).weights
    excess = limit.excess(problem, weights)
    room = np.abs(excess) + MARGIN * (limit.unit() + np.abs(excess))
    if isinstance(limit, Bounds):
        room[np.abs(excess) < 1e-12] = 0
    lower, upper = limit.lower - room * (excess < 0), limit.upper + room * (excess > 0)
    if len(excess) == 1:
        return replace(limit, lower=lower.item(), upper=upper.item())
    return replace(limit, lower=lower, upper=upper)


def _only_limits(problem: Problem) -> Problem:
    costless = replace(problem, linear_cost=0.0, impact=0.0, borrow_fee=0.0)
    return replace(costless, forecast=0 * problem.forecast, risk_aversion=0.0)
