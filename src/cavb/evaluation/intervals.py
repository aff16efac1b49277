"""95% intervals for Sharpe ratios, R² and their differences.

Each score is a monthly mean over a scale: the mean return over the volatility, or the mean fall in
squared errors over the mean squared return. Its interval holds every ratio that the joint
confidence ellipse of the mean and the log of the scale allows. So only the mean decides the sign,
and a scale that a turbulent spell leaves in doubt stretches the interval by a bounded factor.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Int

from cavb.evaluation.significance import (
    DIGITS,
    PerSeries,
    Series,
    critical_value,
    if_independent,
    mean_variance,
    newey_west,
    p_value,
)

# Volatility moves over years, and a sample shows only part of that. So the variance of the log of
# a mean square gains this many times what the sample's own clustering adds to it.
CLUSTERING = 16
# A month is an outlier this many interquartile ranges beyond the median.
OUTLIER = 3
# A wider interval says nothing about a score's size.
WIDEST_SHARPE, WIDEST_R2 = 10, 0.5
_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)[:, None]


@dataclass(frozen=True)
class Scale:
    """A mean square to this `power`, with the allowances for what a sample does not show of it.

    The variance of the mean square's log gains `drift` / months, for slow moves in volatility.
    A sample that lacks the rare huge months is wrong in both its mean and its scale, and shows no
    sign of either. So the correlation of the two is moved some of the way to its worst: by
    `inner_skew` for the limit towards zero, and by `outer_skew` for the other.
    """

    power: float
    drift: float
    inner_skew: float
    outer_skew: float


# These were chosen to keep the stated rate in simulations; see docs/report.md.
VOLATILITY, SQUARED_RETURNS = Scale(0.5, 3.5, 0.3, 0.1), Scale(1, 2, 0.3, 0.3)


@dataclass(frozen=True, eq=False)
class Intervals:
    """`p_value` is for a true value of zero. It is 5% or less just when the interval excludes zero.

    All but the estimate are NaN where the score does not vary from month to month.
    """

    estimate: PerSeries
    low: PerSeries
    high: PerSeries
    p_value: PerSeries

    def informative(self, r2: bool) -> Self:
        """With NaN for the limits of an interval that is too wide, or of an R² beyond ±100%."""
        kept = self.high - self.low <= (WIDEST_R2 if r2 else WIDEST_SHARPE)
        if r2:
            kept &= (self.low >= -1) & (self.high <= 1)
        low, high = np.where(kept, [self.low, self.high], np.nan)
        return replace(self, low=low, high=high)


@dataclass(frozen=True, eq=False)
class Ratios:
    """Each model's score is the mean of its `terms`. These have been divided by the `scale`,
    and the monthly `squares` behind the scale by their mean."""

    terms: Series
    squares: Series
    scale: Scale

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def sharpe(cls, returns: Series) -> Self:
        volatility = np.where(np.ptp(returns, axis=0) > 0, returns.std(axis=0, ddof=1), np.nan)
        deviations = (returns - returns.mean(axis=0)) / volatility
        return cls(np.sqrt(12) * returns / volatility, deviations**2, VOLATILITY)

    @classmethod
    @np.errstate(divide="ignore", invalid="ignore")
    def r2(cls, errors: Series, totals: Series) -> Self:
        """From each month's sums of squared errors and of squared returns."""
        mean = totals.mean(axis=0)
        return cls((totals - errors) / mean, totals / mean, SQUARED_RETURNS)

    def intervals(self) -> Intervals:
        """A few huge gains add to a mean's error, but are no evidence that it is zero. So the test
        and the limit towards zero may also come from the mean with those gains cut down."""
        plain = self._over_scale(self.terms, mean_variance(self.terms), self.squares)
        side = np.sign(plain.estimate)
        first, median, third = np.quantile(side * self.terms, [0.25, 0.5, 0.75], axis=0)
        terms = side * np.minimum(side * self.terms, median + OUTLIER * (third - first))
        cut = self._over_scale(terms, mean_variance(terms), self.squares)
        surer = (cut.p_value < plain.p_value) & (side * cut.estimate > 0)
        low = np.where(surer & (side > 0), np.fmax(plain.low, cut.low), plain.low)
        high = np.where(surer & (side < 0), np.fmin(plain.high, cut.high), plain.high)
        return Intervals(plain.estimate, low, high, np.where(surer, cut.p_value, plain.p_value))

    @np.errstate(divide="ignore", invalid="ignore")
    def differences(
        self, first: Int[np.ndarray, " pairs"], second: Int[np.ndarray, " pairs"]
    ) -> Intervals:
        """The score of each `first` model less that of its `second`.

        What moves both scales stretches the difference. What moves only one can change its sign.
        """
        months, scores = len(self.terms), self.terms.mean(axis=0)
        level = self.scale.power * (scores[first] + scores[second]) / 2
        # As in a jackknife, a month counts against the scale of the other months.
        left_out = self.squares / (1 - self.squares / months)
        left_out -= left_out.mean(axis=0)
        terms = self.terms[:, first] - self.terms[:, second]
        terms -= level * (left_out[:, first] - left_out[:, second])
        terms[:, np.ptp(terms, axis=0) <= np.abs(self.terms).mean(axis=0)[first] / 10**DIGITS] = 0
        logs = _damped_log(self.squares)
        apart = logs[:, first] - logs[:, second]
        unshared = apart.var(axis=0) / (logs.var(axis=0)[first] + logs.var(axis=0)[second])
        slow = self.scale.drift / 2 / months * unshared + CLUSTERING * _clustering(apart)
        variance = mean_variance(terms) + level**2 * slow
        return self._over_scale(
            terms, variance, (self.squares[:, first] + self.squares[:, second]) / 2
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def _over_scale(self, terms: Series, variance: PerSeries, squares: Series) -> Intervals:
        estimate = terms.mean(axis=0)
        error = np.where(np.ptp(terms, axis=0) > 0, np.sqrt(variance), np.nan)
        months, side = len(terms), np.sign(estimate)
        seen, slow = mean_variance(squares), _slow_variance(squares, self.scale.drift)
        covariance = newey_west(terms, squares)

        def limits(scale_variance: PerSeries, unseen: float) -> Intervals:
            scale_error = np.sqrt(scale_variance)
            correlation = np.clip(covariance / error / scale_error, -1, 1)
            correlation = (1 - unseen) * correlation - unseen * side
            return _ellipse(estimate, error, self.scale.power * scale_error, correlation, months)

        # A calm sample hides the risk that it missed, whereas a turbulent one shows its own. So
        # the limit towards zero needs more caution than the other.
        inner = limits(2 * seen + slow, self.scale.inner_skew)
        outer = limits(np.maximum(seen, slow), self.scale.outer_skew)
        low, high = np.where(side > 0, [inner.low, outer.high], [outer.low, inner.high])
        return replace(inner, low=low, high=high)


@np.errstate(divide="ignore", invalid="ignore")
def total_r2_intervals(errors: Series, totals: Series) -> Intervals:
    """A turbulent month raises what is explained along with what there is to explain, so here the
    two are taken together, as log(totals / errors). That keeps the interval below 100%."""
    ratio = totals.mean(axis=0) / errors.mean(axis=0)
    estimate, r2 = np.log(ratio), 1 - 1 / ratio
    influence = totals / totals.mean(axis=0) - errors / errors.mean(axis=0)
    error = np.where(np.ptp(influence, axis=0) > 0, np.sqrt(mean_variance(influence)), np.nan)
    # The factors' volatility stretches what is explained. This is how far the log follows.
    follows = np.minimum(r2 / estimate, 1)
    stretch = follows * np.sqrt(_slow_variance(totals, SQUARED_RETURNS.drift))
    # A sample that lacks the factors' rare huge months understates the score, and its error too.
    lower = _ellipse(estimate, error, stretch, np.zeros(len(r2)), len(errors))
    upper = _ellipse(estimate, error, stretch, -np.sign(r2) / 2, len(errors))
    return Intervals(r2, -np.expm1(-lower.low), -np.expm1(-upper.high), lower.p_value)


def _ellipse(
    mean: PerSeries, error: PerSeries, scale_error: PerSeries, correlation: PerSeries, months: int
) -> Intervals:
    """The least and the most that the mean over the scale can be, where the scale is now one."""
    reach = critical_value(months)
    means = mean + reach * error * np.cos(_ANGLES)
    log_scales = reach * scale_error * np.cos(_ANGLES - np.arccos(correlation))
    ratios = means / np.exp(log_scales)
    return Intervals(mean, ratios.min(axis=0), ratios.max(axis=0), p_value(mean / error, months))


def _slow_variance(squares: Series, drift: float) -> PerSeries:
    return drift / len(squares) + CLUSTERING * _clustering(_damped_log(squares))


def _damped_log(squares: Series) -> Series:
    """It follows the level of volatility, and is swayed by neither huge months nor tiny ones."""
    return np.log(squares + np.median(squares, axis=0) + squares.mean(axis=0) / 100)


def _clustering(series: Series) -> PerSeries:
    return (newey_west(series) - if_independent(series)).clip(min=0)
