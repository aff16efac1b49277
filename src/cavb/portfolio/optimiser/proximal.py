"""The proximal point method (Rockafellar 1976), which lets Newton's method solve any problem.

With little or no aversion to risk a weight jumps from bound to bound as prices move, and the dual
has corners. So each round adds a pull towards the last round's weights, weaker each time. Once the
weights stop moving the pull is zero, and they solve the problem itself.
"""

from dataclasses import dataclass

import numpy as np

from cavb.portfolio.optimiser.dual import RISK, Dual, Point
from cavb.portfolio.optimiser.limits import Stocks
from cavb.portfolio.optimiser.newton import NOT_CONVERGED, Newton
from cavb.portfolio.optimiser.problem import SolverError

TOLERANCE = 1e-10
MOST_ROUNDS = 200


@dataclass(frozen=True)
class Optimum:
    point: Point
    weights: Stocks
    steps: int


def optimum(dual: Dual) -> Optimum:
    """Raises `Refuted` if the limits cannot all be met."""
    problem, newton, stocks = dual.problem, Newton(dual), len(dual.held)
    costs = problem.linear_cost + problem.borrow_fee + problem.impact / np.sqrt(stocks)
    edge = float(np.mean(np.abs(problem.forecast) + costs))
    edge = edge or problem.risk_aversion * dual.variance / stocks or 1.0
    # At first a typical edge moves a weight by about an equal share of the capital.
    anchor = dual.anchor(dual.held.clip(dual.floor, dual.cap), edge * stocks / dual.variance / 3)
    prices = np.zeros(len(dual.lower))
    prices[: dual.k] = problem.risk_aversion * anchor.factors
    tolerance = TOLERANCE
    for _ in range(MOST_ROUNDS):
        point, weights = newton.climb(prices, anchor, tolerance)
        prices, moved = point.prices, weights - anchor.weights
        pull = anchor.strength * (dual.variance * moved + dual.exposures @ (moved @ dual.exposures))
        largest = edge + np.abs(prices[:RISK] * dual.units[:RISK]).max()
        if np.abs(pull).max() <= 1e-12 * largest or np.abs(moved).max() < 1e-13:
            return Optimum(point, weights, newton.steps)
        if not problem.risk_aversion and np.abs(weights).max() > 1e6:
            raise SolverError(
                "The best portfolio is infinitely large.\n"
                "Give it an aversion to risk, or limit its risk, its leverage or its weights."
            )
        weakest = 1e-7 * largest / dual.variance
        anchor = dual.anchor(weights, max(anchor.strength / 10, weakest))
    raise SolverError(NOT_CONVERGED)
