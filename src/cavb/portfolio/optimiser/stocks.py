"""Each stock's best weight, in closed form, given prices for the limits that tie stocks."""

from dataclasses import dataclass

import numpy as np

from cavb.portfolio.optimiser.limits import Stocks


@dataclass(frozen=True)
class StockTerms:
    """What a stock's weight w costs, with t = w − held:

    curvature/2·t² + trading·|t| + impact·|t|^1.5 + long·max(w, 0) + short·max(−w, 0).

    An *edge* is the gain from each unit bought, before these costs. A stock's *softness* is the
    derivative of its best weight in its edge: zero at a bound or a kink.
    """

    held: Stocks
    curvature: Stocks
    trading: Stocks
    impact: Stocks
    long: float
    short: Stocks

    def best(self, edge: Stocks, lower: Stocks, upper: Stocks) -> tuple[Stocks, Stocks]:
        """The best weights within bounds, and their softness."""
        held, impact = self.held, 1.5 * self.impact
        sold_out = None
        if self.long or self.short.any():
            # The kink at zero absorbs what it can of the edge that a stock has there.
            at_zero = edge + self.curvature * held
            at_zero += np.sign(held) * (self.trading + impact * np.sqrt(np.abs(held)))
            sold_out = (-self.short < at_zero) & (at_zero < self.long)
            edge = edge - np.minimum(np.maximum(at_zero, -self.short), self.long)
        gain = np.abs(edge) - self.trading
        moves = gain >= 0
        gain = np.maximum(gain, 0)
        if impact.any():
            # curvature·t + impact·√t = gain is a quadratic in √t.
            radical = np.sqrt(impact**2 + 4 * self.curvature * gain) + 1e-150
            root = 2 * gain / (impact + radical)
            size, softness = root**2, 2 * root / radical
        else:
            size, softness = gain / self.curvature, 1 / self.curvature
        weights = held + np.copysign(size, edge)
        if sold_out is not None:
            weights[sold_out] = 0
            moves &= ~sold_out
        moves &= (lower < weights) & (weights < upper)
        return np.minimum(np.maximum(weights, lower), upper), softness * moves

    def best_with_fine(
        self, edge: Stocks, lower: Stocks, upper: Stocks, floor: Stocks, cap: Stocks
    ) -> tuple[Stocks, Stocks]:
        """As `best`, with a fine of one for each unit below `floor` or above `cap`."""
        floor, cap = floor.clip(lower, upper), cap.clip(lower, upper)
        within, softness = self.best(edge, floor, cap)
        below, below_softness = self.best(edge + 1, lower, floor)
        above, above_softness = self.best(edge - 1, cap, upper)
        weights = np.where(below < floor, below, np.where(above > cap, above, within))
        return weights, softness + below_softness + above_softness

    def unmet(self, edge: Stocks, weights: Stocks) -> Stocks:
        """The gain from buying more (positive) or selling more (negative) that bounds forbid."""
        trades = weights - self.held
        edge = edge - self.curvature * trades
        edge -= 1.5 * self.impact * np.sign(trades) * np.sqrt(np.abs(trades))
        up = np.where(trades >= 0, self.trading, -self.trading)
        up += np.where(weights >= 0, self.long, -self.short)
        down = np.where(trades > 0, self.trading, -self.trading)
        down += np.where(weights > 0, self.long, -self.short)
        return edge - edge.clip(down, up)
