"""Means over time of monthly figures, in which NaN marks a month that has none, and their tests."""

import numpy as np
from jaxtyping import Float, Float64
from numpy.typing import ArrayLike

from cavb.evaluation.significance import (
    FEWEST_MONTHS,
    NORMAL_CRITICAL,
    critical_value,
    mean_variance,
    newey_west,
    p_value,
)


@np.errstate(invalid="ignore")
def time_mean(monthly: ArrayLike) -> Float64[np.ndarray, "..."]:
    """Along the first axis; NaN where no month has a value."""
    values = np.asarray(monthly)
    known = ~np.isnan(values)
    return values.sum(axis=0, where=known, dtype=np.float64) / known.sum(axis=0)


def tested_means(
    monthly: Float[np.ndarray, "months series"], lags: int | None = None
) -> dict[str, np.ndarray]:
    """Each column's `months` and `mean`, the mean's `error`, `t` and `p_value`, and `p_holm`.

    The test is `t_test`, whose allowance for a short sample is put in the error, so that t is the
    mean over its error. With `lags` it is Newey and West's own, against the normal distribution.
    """
    columns = [column[~np.isnan(column)] for column in monthly.T]
    errors, p_values = np.array([_test(column, lags) for column in columns]).T
    means = time_mean(monthly)
    found = {"months": np.array([len(column) for column in columns]), "mean": means}
    return found | {
        "error": errors,
        "t": means / errors,
        "p_value": p_values,
        "p_holm": holm(p_values),
    }


def _test(series: Float[np.ndarray, " months"], lags: int | None) -> tuple[float, float]:
    from scipy.special import ndtr

    months = len(series)
    if months < max(FEWEST_MONTHS, (lags or 0) + 2) or np.ptp(series) == 0:
        return np.nan, np.nan
    if lags is not None:
        error = np.sqrt(newey_west(series[:, None], lags=lags)[0])
        return error, 2 * ndtr(-abs(series.mean()) / error)
    error = np.sqrt(mean_variance(series[:, None])[0])
    widened = error * critical_value(months) / NORMAL_CRITICAL
    return widened, float(p_value(series.mean() / error, months))


def holm(p_values: Float[np.ndarray, " tests"]) -> Float64[np.ndarray, " tests"]:
    """Holm's (1979) p-values. The chance that any true null gets one under 5% is at most 5%,
    however the tests depend on each other. A NaN is no test."""
    tests = np.count_nonzero(~np.isnan(p_values))
    order, adjusted = np.argsort(p_values)[:tests], np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(tests, 0, -1)).clip(max=1)
    return adjusted
