"""The proximal point method (Rockafellar 1976), which lets Newton's method solve any problem.

With little or no aversion to risk a weight jumps from bound to bound as prices move, and the dual
has corners. So each round adds a pull towards the last round's weights, weaker each time. Once the
weights stop moving the pull is zero, and they solve the problem itself.
"""

from dataclasses import dataclass

import numpy as np

from cavb.portfolio.optimiser.dual import RISK, Dual, Point
from cavb.portfolio.optimiser.limits import Linear, Stocks
from cavb.portfolio.optimiser.newton import Newton
from cavb.portfolio.optimiser.problem import NOT_CONVERGED, SolverError

MOST_ROUNDS = 200


@dataclass(frozen=True)
class Optimum:
    """The best weights, the point of the dual that gave them, and the Newton steps taken."""

    point: Point
    weights: Stocks
    steps: int


def optimum(dual: Dual, any_feasible: bool = False) -> Optimum:
    """The best weights, or the first within the limits. Raises `Refuted` if there are none."""
    problem, stocks = dual.problem, len(dual.held)
    costs = problem.linear_cost + problem.borrow_fee + problem.impact / np.sqrt(stocks)
    edge = float(np.mean(np.abs(problem.forecast) + costs))
    edge = edge or problem.risk_aversion * dual.variance / stocks or 1.0
    # At first a typical edge moves a weight by about ten equal shares of the capital.
    first = edge * stocks / dual.variance / 10
    # With risk on every stock and only linear limits, the dual is usually smooth enough as it is.
    smooth = (problem.risk_aversion * problem.specific_variance).min() > 1e-7 * edge
    smooth = smooth and all(isinstance(limit, Linear) for limit in problem.limits)
    anchor = dual.anchor(dual.held.clip(dual.floor, dual.cap), 0 if smooth else first)
    prices = np.zeros(len(dual.lower))
    prices[: dual.k] = problem.risk_aversion * anchor.factors
    newton = Newton(dual, damping=1e-8 if smooth else 1e-3)
    rough, weakening = not (any_feasible or smooth), 10.0
    for rounds in range(MOST_ROUNDS):
        peak = newton.climb(prices, anchor, rough)
        point, weights = peak.point, peak.weights
        prices, moved = point.prices, weights - anchor.weights
        if peak.reached == "short":
            # The dual had too many corners: smooth it again, and go on with more care.
            anchor = dual.anchor(weights, anchor.strength * 10 or first)
            rough, weakening = False, max(weakening / 2, 2)
            continue
        pull = anchor.strength * (dual.variance * moved + dual.exposures @ (moved @ dual.exposures))
        largest = edge + np.abs(prices[:RISK] * dual.units[:RISK]).max()
        # Weights that creep on for long are on ground so flat that the objective has settled.
        negligible = largest * (1e-12 if rounds < MOST_ROUNDS / 4 else 1e-8)
        settled = np.abs(pull).max() <= negligible or np.abs(moved).max() < 1e-13
        if peak.reached == "exact" and (settled or any_feasible):
            return Optimum(point, weights, newton.steps)
        if not problem.risk_aversion and np.abs(weights).max() > 1e6:
            raise SolverError(
                "The best portfolio is infinitely large.\n"
                "Give it an aversion to risk, or limit its risk, its leverage or its weights."
            )
        # Where the problem's own curvature already outweighs the pull, the pull can go quickly.
        outweighed = 0 < anchor.strength * dual.variance * point.softness.max() < 0.5
        strength = anchor.strength / (weakening**3 if outweighed else weakening)
        weakest = 1e-7 * largest / dual.variance  # Below it, rounding the edges shakes the weights.
        rough = rough and strength > weakest
        anchor = dual.anchor(weights, max(strength, weakest))
    raise SolverError(NOT_CONVERGED)
