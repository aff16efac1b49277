"""Intervals from the studentised circular block bootstrap (Ledoit and Wolf 2008).

R² and the Sharpe ratio are smooth functions of two monthly means, so every draw has a standard
error of its own, and all the models and all their differences can share one pass. `arch` gives
the same interval for one statistic at a time, and the tests compare the two.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Float64

LEVEL, DRAWS, SEED = 0.95, 1999, 0
# With fewer months there are too few blocks to resample.
FEWEST_MONTHS = 24
# Total R² follows the market's volatility, which moves over years, so its sample is cut into only
# this many blocks. The standard error of a draw from so few is wild, and Student's t stands in.
LONG_BLOCKS = 4

# From two means to a statistic, and its slope in each.
Statistic = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


def block_length(months: int) -> int:
    return round(months**0.5)


@dataclass(frozen=True, eq=False)
class Intervals:
    """`p_value` is for a true value of zero. It is 5% or less just when the interval excludes zero.

    All but the estimate are NaN where the statistic does not vary from draw to draw.
    """

    estimate: Float64[np.ndarray, " statistics"]
    low: Float64[np.ndarray, " statistics"]
    high: Float64[np.ndarray, " statistics"]
    p_value: Float64[np.ndarray, " statistics"]


@dataclass(frozen=True, eq=False)
class Resampled:
    """A statistic of each model: in the sample, and then in each draw. Long blocks have none."""

    values: Float64[np.ndarray, "1+draws models"]
    covariances: Float64[np.ndarray, "1+draws models models"]

    @classmethod
    def r2(
        cls,
        errors: Float[np.ndarray, "months models"],
        totals: Float[np.ndarray, "months models"],
        long_blocks: bool = False,
    ) -> Self:
        """From each month's sums of squared errors and of squared returns."""
        return cls._of(lambda e, t: (1 - e / t, -1 / t, e / t**2), errors, totals, long_blocks)

    @classmethod
    def sharpe(cls, returns: Float[np.ndarray, "months models"]) -> Self:
        scale = np.sqrt(12 * (1 - 1 / len(returns)))

        def ratio(mean: np.ndarray, square: np.ndarray) -> tuple[np.ndarray, ...]:
            risk = np.sqrt(square - mean**2)
            return scale * mean / risk, scale * square / risk**3, -scale * mean / 2 / risk**3

        return cls._of(ratio, returns, returns**2, long_blocks=False)

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def _of(
        cls, statistic: Statistic, first: np.ndarray, second: np.ndarray, long_blocks: bool
    ) -> Self:
        months, series = len(first), np.array([first, second])
        length = round(months / LONG_BLOCKS) if long_blocks else block_length(months)
        blocks = np.mean([np.roll(series, -lag, axis=1) for lag in range(length)], axis=0)
        shape = 0 if long_blocks else DRAWS, -(-months // length)
        starts = np.random.default_rng(SEED).integers(months, size=shape)
        values, covariances = [], []
        # The sample has all of its overlapping blocks, and a draw has those that it drew.
        for chosen, independent in (
            (blocks[:, None], months / length),
            (blocks[:, starts], shape[1]),
        ):
            means = chosen.mean(axis=2, keepdims=True)
            value, *slopes = statistic(*means)
            influence = (np.array(slopes) * (chosen - means)).sum(axis=0)
            values.append(value[:, 0])
            covariances.append(influence.mT @ influence / influence.shape[1] / independent)
        return cls(np.concatenate(values), np.concatenate(covariances))

    def intervals(self) -> Intervals:
        return _studentised(self.values, self.covariances.diagonal(axis1=1, axis2=2))

    def differences(self) -> Intervals:
        """Model i less model j, for each pair in `np.triu_indices(models, 1)`."""
        i, j = np.triu_indices(self.values.shape[1], 1)
        own = self.covariances.diagonal(axis1=1, axis2=2)
        variances = own[:, i] + own[:, j] - 2 * self.covariances[:, i, j]
        # What is left of two equal models is rounding error.
        variances[variances < 1e-13 * own[:, i]] = np.nan
        return _studentised(self.values[:, i] - self.values[:, j], variances)


@np.errstate(divide="ignore", invalid="ignore")
def _studentised(values: np.ndarray, variances: np.ndarray) -> Intervals:
    estimate, errors = values[0], np.sqrt(variances)
    pivots = np.abs(values[1:] - estimate) / errors[1:] if len(values) > 1 else _student()
    place = round(LEVEL * (DRAWS + 1)) - 1
    reach = np.partition(pivots, place, axis=0)[place] * errors[0]
    p_value = ((~(pivots < np.abs(estimate) / errors[0])).sum(axis=0) + 1) / (DRAWS + 1)
    valid = np.where(np.isfinite(reach) & (reach > 0), 1, np.nan)
    return Intervals(estimate, estimate - reach * valid, estimate + reach * valid, p_value * valid)


def _student() -> Float64[np.ndarray, "draws 1"]:
    """Evenly spaced quantiles of |t| for a mean of `LONG_BLOCKS`, whose variance is biased down."""
    from scipy.special import stdtrit

    levels = np.linspace(0.5, 1, DRAWS + 2)[1:-1, None]
    return stdtrit(LONG_BLOCKS - 1, levels) * np.sqrt(LONG_BLOCKS / (LONG_BLOCKS - 1))
