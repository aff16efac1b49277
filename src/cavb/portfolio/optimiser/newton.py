"""Newton's method for the peak of the dual, with damping, a line search and signs on the prices."""

from dataclasses import dataclass

import numpy as np

from cavb.portfolio.optimiser.dual import LEVERAGE, RISK, Anchor, Dual, Point, Prices
from cavb.portfolio.optimiser.limits import Stocks
from cavb.portfolio.optimiser.problem import SolverError
from cavb.portfolio.optimiser.quadratic import bounded_step

MOST_STEPS = 3000
NOT_CONVERGED = (
    "The optimiser did not converge.\n"
    "Loosen any limit that leaves almost no room, and check the units of forecasts, risk and costs."
)


class Refuted(Exception):
    """The dual rises for ever along `ray`, so the limits cannot all be met."""

    def __init__(self, ray: Prices) -> None:
        self.ray = ray


@dataclass
class Newton:
    """Climbs a dual. It keeps its damping, and its count of steps, from one anchor to the next."""

    dual: Dual
    damping: float = 1e-3
    steps: int = 0

    def climb(self, prices: Prices, anchor: Anchor, tolerance: float) -> tuple[Point, Stocks]:
        """The peak, where no limit is off by more than `tolerance`, and its refined weights."""
        dual, point = self.dual, self.dual.at(prices, anchor)
        while self.steps < MOST_STEPS:
            self.steps += 1
            ends, lowest, highest = self._sides(point)
            slope, curvature = point.levels - ends, dual.curvature(point)
            stuck = np.where(slope > 0, point.prices >= highest, point.prices <= lowest)
            off = np.where(stuck, 0, np.abs(slope))
            done = (off <= self._allowed(point, curvature, tolerance)).all()
            np.fill_diagonal(curvature, self._damped(point, curvature.diagonal(), off))
            step = bounded_step(curvature, slope, lowest - point.prices, highest - point.prices)
            if done:
                return point, self._refined(point, step)
            reached, size = self._search(point, anchor, step, ends)
            still_rising = (reached.levels - ends) @ step > 0.5 * slope @ step
            if still_rising or self.steps % 8 == 0:
                for ray in (step, reached.prices):
                    if dual.refutes(ray, reached):
                        raise Refuted(ray)
            change = 0.1 if size == 1 else min(1 / size, 10) if size < 0.5 else 1
            self.damping = min(self.damping * change, 1.0)
            point = reached
        raise SolverError(NOT_CONVERGED)

    def _sides(self, point: Point) -> tuple[Prices, Prices, Prices]:
        """The end of its range that each level aims at, and the prices that go with that end."""
        dual, prices, levels = self.dual, point.prices, point.levels
        above = (prices > 0) | ((prices == 0) & (levels > dual.upper))
        below = (prices < 0) | ((prices == 0) & (levels < dual.lower))
        equal = dual.lower == dual.upper
        ends = np.where(above, dual.upper, np.where(below, dual.lower, levels))
        lowest = np.where(below | equal, dual.lowest, 0)
        # Weights grow as one over the aversion, so Newton's model holds only for modest changes.
        lowest[RISK] = max(prices[RISK] - 0.8 * point.aversion, 0)
        highest = np.where(above | equal, dual.highest, 0)
        highest[RISK] = min(prices[RISK] + 100 * point.aversion, highest[RISK])
        return ends, lowest, highest

    def _damped(self, point: Point, diagonal: Prices, off: Prices) -> Prices:
        """The curvature's diagonal, raised so that a step exists where no stock is free to move."""
        dual = self.dual
        typical = dual.squares / (point.aversion * dual.variance)  # If every stock were.
        # Along a flat stretch prices may grow about tenfold, and rounding must not push them.
        drift = (np.maximum(off, 1e-11) / typical)[dual.k : RISK].max()
        self.damping = max(self.damping, drift / (10 * point.largest_edge))
        typical[RISK] = 2 * max(point.levels[RISK], off[RISK], 1e-30) / point.aversion
        return diagonal * (1 + 1e-13) + self.damping * typical

    def _allowed(self, point: Point, curvature: np.ndarray, tolerance: float) -> Prices:
        """How far each level may be off: the tolerance, and what rounding the edges does to it."""
        dual = self.dual
        allowed = tolerance * dual.units * max(point.levels[LEVERAGE], 1)
        allowed[RISK] = tolerance * min(point.levels[RISK], dual.upper[RISK])
        reach = np.sqrt(curvature.diagonal() * point.softness.sum())
        return allowed + 1e-15 * point.largest_edge * reach

    def _refined(self, point: Point, step: Prices) -> Stocks:
        """The last step, taken in the weights, where it is not lost in the prices' rounding."""
        free, weights = np.flatnonzero(point.softness), point.weights.copy()
        weights[free] -= point.softness[free] * (self.dual.gradients(point, free) @ step)
        return weights.clip(self.dual.floor, self.dual.cap)

    def _search(
        self, start: Point, anchor: Anchor, step: Prices, ends: Prices
    ) -> tuple[Point, float]:
        """A point near the peak along a step, found from slopes, which round less than values."""
        first = (start.levels - ends) @ step
        near, near_slope, far, far_slope, size = 0.0, first, 1.0, 0.0, 1.0
        for attempt in range(60):
            prices = (start.prices + size * step).clip(self.dual.lowest, self.dual.highest)
            point = self.dual.at(prices, anchor)
            slope = (point.levels - ends) @ step
            if -0.01 * first <= slope and (size == 1 or slope <= 0.7 * first):
                break
            if slope > 0:
                near, near_slope = size, slope
            else:
                far, far_slope = size, slope
            if not near_slope > far_slope:
                break
            share = near_slope / (near_slope - far_slope)
            least = 0.5 if attempt % 3 == 2 else 0.1
            size = near + (far - near) * min(max(share, least), 0.95)
        return point, size
