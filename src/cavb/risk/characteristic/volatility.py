"""Specific volatility: the market's recent level of it, times each stock's own multiple."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.risk.characteristic.factors import THIN_MONTH

# In months: of the market's level, of the regression, and of a stock's own slow and fast records.
LEVEL_HALF_LIFE, SLOPE_HALF_LIFE, OWN_HALF_LIVES = 3, 36, np.array([12, 2])
# Each of a stock's records starts as if it had been average for this many months.
OWN_PRIOR_MONTHS = np.array([2, 1])
SLOPE_PRIOR_STOCKS = 20
# The mean size of a stock's residual until a month has been seen, and the least that it can be.
USUAL_SIZE, LEAST_SIZE = 0.07, 1e-6
# A standard deviation over a mean size, for the fat tails of monthly returns.
DEVIATION_TO_SIZE = 1.35
# Sizes are regressed as log(size + FLOOR), so that a residual near zero is no outlier.
FLOOR, LARGEST_SIZE = 0.25, 10
# The regressors beyond the characteristics: a constant, two records, no record and no coverage.
EXTRA = 5
# A stock that we know little about counts as risky. The last two slopes are at least these: it is
# a fifth more volatile with no record, and two thirds more with no characteristics.
LEAST_SLOPES = 0.2, 0.5


@dataclass(eq=False)
class SpecificVolatility:
    """Fading sums, from which a residual's log size is regressed on what was known of its stock.

    Attributes
    ----------
    gram, products : That regression's cross-products.
    level : The months' mean residual sizes, and their number.
    own : For each stock and half-life, its sizes against the month's mean, and their number.
    """

    gram: Float64[np.ndarray, "P+extra P+extra"]
    products: Float64[np.ndarray, " P+extra"]
    level: Float64[np.ndarray, " 2"]
    own: Float64[np.ndarray, "stocks 2 half_lives"]

    @classmethod
    def start(cls, width: int, stocks: int) -> Self:
        size = width + EXTRA
        return cls(np.zeros((size, size)), np.zeros(size), np.zeros(2), np.zeros((stocks, 2, 2)))

    @property
    def has_level(self) -> bool:
        return bool(self.level[1])

    @property
    def usual_size(self) -> float:
        total, months = self.level
        return max(float(total / months), LEAST_SIZE) if self.has_level else USUAL_SIZE

    def regressors(
        self,
        styles: Float64[np.ndarray, "N P+1"],
        coverage: Float[np.ndarray, " N"],
        stocks: Int[np.ndarray, " N"],
    ) -> Float64[np.ndarray, "N P+extra"]:
        sizes, months = self.own[stocks].transpose(1, 0, 2)
        records = np.log((sizes + OWN_PRIOR_MONTHS) / (months + OWN_PRIOR_MONTHS))
        return np.column_stack([styles, records, 1 / (1 + months[:, 0]), 1 - coverage])

    def forecast(self, regressors: Float64[np.ndarray, "N P+extra"]) -> Float64[np.ndarray, " N"]:
        """Each stock's standard deviation in the month to come."""
        ridge = SLOPE_PRIOR_STOCKS * np.eye(len(self.gram))
        slopes = np.linalg.solve(self.gram + ridge, self.products)
        slopes[-2:] = np.maximum(slopes[-2:], LEAST_SLOPES)
        multiples = np.exp(regressors @ slopes)
        mean = multiples.mean() if len(multiples) else 1
        return DEVIATION_TO_SIZE * self.usual_size * multiples / mean

    def update(
        self,
        regressors: Float64[np.ndarray, "N P+extra"],
        residuals: Float64[np.ndarray, " N"],
        forecast: Float64[np.ndarray, " N"],
        stocks: Int[np.ndarray, " N"],
    ) -> float:
        """Learn from a month's stocks that have a return. Gives its level over that forecast."""
        trust, expected = len(stocks) / (len(stocks) + THIN_MONTH), self.usual_size
        found = np.minimum(np.abs(residuals), 8 * forecast).mean()
        if found < LEAST_SIZE and not self.has_level:
            return 1.0  # A lone stock is fitted exactly. A level of zero would last for a year.
        level = trust * found + (1 - trust) * expected if self.has_level else found
        sizes = np.minimum(np.abs(residuals) / level, LARGEST_SIZE)
        # Adding the floor flattens the logarithm by this much, at the usual size of one.
        logs = np.log(sizes + FLOOR) * (1 + FLOOR)
        fading = 0.5 ** (1 / SLOPE_HALF_LIFE)
        self.gram = fading * self.gram + regressors.T @ regressors
        self.products = fading * self.products + (logs - logs.mean()) @ regressors
        self.level = 0.5 ** (1 / LEVEL_HALF_LIFE) * self.level + trust * np.array([found, 1])
        self.own *= 0.5 ** (1 / OWN_HALF_LIVES)
        self.own[stocks, 0] += sizes[:, None]
        self.own[stocks, 1] += 1
        return float(level / expected)
