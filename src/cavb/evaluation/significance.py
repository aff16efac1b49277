"""Tests on monthly series, which all come down to one t-test of a mean.

A `Series` holds many at once, one in each column. SciPy is slow to import, so it loads on use.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Float64, Int

# Fewer months cannot show how a series hangs together over time.
FEWEST_MONTHS = 24
# The months that a regression needs beyond its number of factors.
SPARE_MONTHS = 12
SIZE = 0.05
NORMAL_CRITICAL = 1.959964
# Scores that agree to this many digits differ by rounding alone.
DIGITS = 10
# A residual with under this share of a return's variance is only the rounding of a file.
REDUNDANT = 1e-6

Series = Float[np.ndarray, "months series"]
PerSeries = Float64[np.ndarray, " series"]


def by_history(
    known: Bool[np.ndarray, "months series"],
) -> Iterator[tuple[Bool[np.ndarray, " months"], list[int]]]:
    """Each set of months in which some series are `known`, and their columns, to test together."""
    groups: dict[bytes, list[int]] = {}
    for column, months in enumerate(known.T):
        groups.setdefault(months.tobytes(), []).append(column)
    return ((known[:, columns[0]], columns) for columns in groups.values())


def block_length(months: int) -> int:
    return round(months**0.5)


def newey_west(first: Series, second: Series | None = None, lags: int | None = None) -> PerSeries:
    """The variance of each column's mean, or the covariance of two, with √T − 1 lags.

    Centring a series makes the plain estimate too small, which is undone here. Given a number of
    `lags`, it is the plain estimate that other programs report, with T − 1 degrees of freedom.
    """
    months, length = len(first), block_length(len(first)) if lags is None else lags + 1

    def block_sums(series: Series) -> np.ndarray:
        padded = np.pad(series - series.mean(axis=0), [(length, length - 1), (0, 0)])
        running = padded.cumsum(axis=0)
        return running[length:] - running[:-length]

    sums, span = block_sums(first), length / months
    products = (sums * (sums if second is None else block_sums(second))).sum(axis=0)
    shrinkage = 1 - span + span**2 / 3 if lags is None else 1 - 1 / months
    return products / length / months**2 / shrinkage


def if_independent(series: Series) -> PerSeries:
    """The variance of each column's mean if the months were independent."""
    return series.var(axis=0, ddof=1) / len(series)


def mean_variance(series: Series) -> PerSeries:
    """The variance of each column's mean.

    Newey and West's estimate is noisy, and false findings come from the samples in which it is
    small by chance. So the months never count for more than independent ones would.
    """
    return np.maximum(newey_west(series), if_independent(series))


def critical_value(months: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(_degrees_of_freedom(months), 1 - SIZE / 2))


def p_value(ratios: np.ndarray, months: int, extra_freedom: float = 0) -> np.ndarray:
    """Two-sided, for means that are these multiples of their standard errors."""
    from scipy.special import stdtr

    return 2 * stdtr(_degrees_of_freedom(months) + extra_freedom, -np.abs(ratios))


@np.errstate(divide="ignore", invalid="ignore")
def t_test(series: Series) -> tuple[PerSeries, PerSeries]:
    """Each column's t and p-value for a mean of zero; NaN if the column does not vary.

    Readers hold a t against 1.96, so it is scaled down until that is its critical value.
    """
    months = len(series)
    errors = np.where(np.ptp(series, axis=0) > 0, np.sqrt(mean_variance(series)), np.nan)
    ratios = series.mean(axis=0) / errors
    return ratios * NORMAL_CRITICAL / critical_value(months), p_value(ratios, months)


def diebold_mariano(
    losses: Series, first: Int[np.ndarray, " pairs"], second: Int[np.ndarray, " pairs"]
) -> tuple[PerSeries, PerSeries]:
    """Each pair's statistic, positive if `first` has the smaller losses, and two-sided p-value."""
    gains = losses[:, second] - losses[:, first]
    gains[:, np.abs(gains).max(axis=0) <= np.abs(losses).mean(axis=0)[first] / 10**DIGITS] = 0
    return t_test(gains)


def confidence_set(losses: Float[np.ndarray, "months models"]) -> Float64[np.ndarray, " models"]:
    """Each model's p-value in the model confidence set of Hansen, Lunde and Nason (2011).

    The models with a p-value above 5% include the best ones with probability 95% or more. Each
    round drops the loser of the most lopsided pair. Its p-value is Bonferroni's bound over the
    pairs left: their bootstrap takes each pair's variance as known, and rejects too often.
    """
    months, models = losses.shape
    first, second = np.triu_indices(models, 1)
    t = diebold_mariano(losses, first, second)[0] * critical_value(months) / NORMAL_CRITICAL
    losers = np.where(t > 0, second, first)
    left, p_values, so_far = np.ones(models, bool), np.ones(models), 0.0
    while (pairs := np.flatnonzero(left[first] & left[second] & ~np.isnan(t))).size:
        worst = pairs[np.abs(t[pairs]).argmax()]
        # Many pairs reach far into the tail, which the floor on the variance keeps thin.
        bound = len(pairs) * p_value(t[worst], months, extra_freedom=np.log(len(pairs)))
        so_far = min(max(so_far, float(bound)), 1)
        p_values[losers[worst]], left[losers[worst]] = so_far, False
    return p_values


class Regression(NamedTuple):
    """The first row of each array is the intercept's, and the others are the slopes'.

    An error is scaled up as `t_test` scales a t down, so the t is the coefficient over its error.
    """

    coefficients: Float64[np.ndarray, "1+factors series"]
    errors: Float64[np.ndarray, "tested series"]
    t: Float64[np.ndarray, "tested series"]
    p_values: Float64[np.ndarray, "tested series"]
    r2: PerSeries


@np.errstate(divide="ignore", invalid="ignore")
def regression(
    returns: Series, factors: Float[np.ndarray, "months factors"], test_slopes: bool = False
) -> Regression:
    """Each column on the factors and a constant. Only the intercept is tested, unless asked.

    The tests are NaN if the months are too few, or if the factors fit a column exactly.
    """
    months = len(returns)
    design = np.column_stack([np.ones(months), factors])
    solver = np.linalg.pinv(design)
    coefficients = solver @ returns
    residuals = returns - design @ coefficients
    unexplained = np.where(np.ptp(returns, axis=0), residuals.var(0) / returns.var(0), np.nan)
    tested = coefficients[: None if test_slopes else 1]
    errors, t, p_values = np.full((3, *tested.shape), np.nan)
    # A month pulls the fit towards itself by its leverage, which shrinks its residual (HC3).
    freedom = 1 - np.vecdot(design, solver.T)
    if months >= FEWEST_MONTHS and freedom.min() >= 1e-8:
        weights = months * solver[: len(tested)] / freedom
        influence = (weights.T[:, :, None] * residuals[:, None]).reshape(months, -1)
        spread = np.sqrt(mean_variance(influence)).reshape(tested.shape)
        spread = np.where(unexplained > REDUNDANT, spread, np.nan)
        errors = spread * critical_value(months) / NORMAL_CRITICAL
        t, p_values = tested / errors, p_value(tested / spread, months)
    return Regression(coefficients, errors, t, p_values, 1 - unexplained)


def alpha(
    returns: Float[np.ndarray, " months"],
    factors: Float[np.ndarray, "months factors"],
    names: Sequence[str] = (),
) -> dict[str, float]:
    """The annualised intercept of a regression on the factors, with its error, t and p-value.

    Given the factors' `names`, it has their betas too. Returns that never vary, as of a
    portfolio that holds nothing, have no such figures.
    """
    if np.ptp(returns) == 0:
        return {}
    fit = regression(returns[:, None], factors, test_slopes=bool(names))
    found = {"alpha": 12 * fit.coefficients[0, 0], "r2": fit.r2[0]}
    for place, name in enumerate(names, 1):
        found[f"beta_{name}"] = fit.coefficients[place, 0]
        found[f"error_beta_{name}"] = fit.errors[place, 0]
    if np.isnan(fit.t[0, 0]):
        return found
    return found | {"error": 12 * fit.errors[0, 0], "t": fit.t[0, 0], "p_value": fit.p_values[0, 0]}


def _degrees_of_freedom(months: int) -> float:
    """Those of the chi-squared that is as noisy as `newey_west`."""
    return 1.5 * months / block_length(months)
