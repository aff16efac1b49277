"""Newton's method for the peak of the dual, with damping, a line search and signs on the prices."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cavb.portfolio.optimiser.dual import LEVERAGE, RISK, Anchor, Dual, Point, Prices
from cavb.portfolio.optimiser.limits import Stocks
from cavb.portfolio.optimiser.quadratic import bounded_step

# How far a limit may be off, as a share of the capital.
TOLERANCE = 1e-10
# The same in a rough climb, as a share of the distance from the anchor.
ROUGH = 0.03
# The steps after which a climb stops short.
PATIENCE = 30


class Refuted(Exception):
    """The dual rises for ever along `ray`, so the limits cannot all be met."""

    def __init__(self, ray: Prices) -> None:
        self.ray = ray


@dataclass(frozen=True)
class Peak:
    """Where a climb ends: at the peak to within rounding, near it, or short of it."""

    point: Point
    weights: Stocks
    reached: Literal["exact", "rough", "short"]


@dataclass
class Newton:
    """Climbs a dual. It keeps its damping, and its count of steps, from one anchor to the next."""

    dual: Dual
    damping: float
    steps: int = 0

    def climb(self, prices: Prices, anchor: Anchor, rough: bool = False) -> Peak:
        """The peak. If `rough`, limits may be off by a small share of the way from the anchor."""
        dual, point = self.dual, self.dual.at(prices, anchor)
        for _ in range(PATIENCE):
            ends, lowest, highest = self._sides(point)
            slope = point.levels - ends
            stuck = np.where(slope > 0, point.prices >= highest, point.prices <= lowest)
            off, sizes = np.where(stuck, 0, np.abs(slope)), dual.units.copy()
            sizes[RISK] = min(point.levels[RISK], dual.upper[RISK])
            if rough:
                share = ROUGH * min(np.abs(point.weights - anchor.weights).sum(), 1)
                if share > 100 * TOLERANCE and (off <= share * sizes).all():
                    return Peak(point, point.weights, "rough")
            self.steps += 1
            sizes[:RISK] *= max(point.levels[LEVERAGE], 1)
            curvature, allowed = dual.curvature(point), TOLERANCE * sizes
            # What rounding the edges can do to each level.
            noise = point.largest_edge * np.sqrt(curvature.diagonal() * point.softness.sum())
            np.fill_diagonal(curvature, self._damped(point, curvature.diagonal(), off))
            step = bounded_step(curvature, slope, lowest - point.prices, highest - point.prices)
            if (off <= allowed + 1e-15 * noise).all():
                weights, levels = self._refined(point, step)
                aims = np.where(point.prices == 0, levels.clip(dual.lower, dual.upper), ends)
                fined = stuck & (point.prices != 0)
                if (fined | (np.abs(levels - aims) <= allowed))[dual.k :].all():
                    return Peak(point, weights, "exact")
                if (off <= allowed).all():
                    return Peak(point, point.weights, "exact")
            point, size = self._search(point, anchor, step, ends)
            # A dual that barely bends may rise for ever. A proof costs a step, so seek it seldom.
            still_rising = (point.levels - ends) @ step > 0.7 * slope @ step
            if still_rising or self.steps % 16 == 0:
                for ray in (step, point.prices):
                    if dual.refutes(ray, point):
                        raise Refuted(ray)
            # Trust Newton's model more after a full step, and less after one that was cut short.
            change = 0.1 if size == 1 else min(1 / size, 10) if size < 0.5 else 1
            self.damping = min(self.damping * change, 1.0)
        return Peak(point, point.weights, "short")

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
        typical[: dual.k] = 0  # The factors' own risk curves the dual in their prices.
        typical[RISK] = 2 * max(point.levels[RISK], off[RISK], 1e-30) / point.aversion
        return diagonal * (1 + 1e-13) + self.damping * typical

    def _refined(self, point: Point, step: Prices) -> tuple[Stocks, Prices]:
        """Weights and levels after a step taken in the weights, which round less than prices."""
        dual, free, weights = self.dual, np.flatnonzero(point.softness), point.weights.copy()
        weights[free] -= point.softness[free] * (dual.gradients(point, free) @ step)
        weights = weights.clip(dual.floor, dual.cap)
        return weights, dual.levels(weights, weights @ dual.exposures - dual.benchmark_factors)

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
            near_peak = -0.1 * first <= slope and (size == 1 or slope <= 0.9 * first)
            if near_peak and (slope >= 0 or self._no_lower(point, start, anchor, ends)):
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

    def _no_lower(self, point: Point, start: Point, anchor: Anchor, ends: Prices) -> bool:
        """Whether the dual is as high at `point` as at `start`, to within rounding."""
        before, after = (
            self.dual.loss(each, anchor) + each.prices @ (each.levels - ends)
            for each in (start, point)
        )
        return after >= before - 1e-13 * start.largest_edge * max(start.levels[LEVERAGE], 1)
