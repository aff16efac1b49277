"""Means over time of monthly figures, in which NaN marks a month that has none, and their tests."""

import numpy as np
from jaxtyping import Float, Float64
from numpy.typing import ArrayLike

from cavb.evaluation.significance import (
    FEWEST_MONTHS,
    PerSeries,
    Series,
    by_history,
    newey_west,
    t_test,
)
from cavb.evaluation.standard_errors import mean_errors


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
    known, means = ~np.isnan(monthly), time_mean(monthly)
    errors, p_values = np.full((2, monthly.shape[1]), np.nan)
    for months, places in by_history(known):
        series = monthly[months][:, places]
        if len(series) >= max(FEWEST_MONTHS, (lags or 0) + 2):
            errors[places], p_values[places] = _errors_and_p_values(series, lags)
    tests = {"error": errors, "t": means / errors, "p_value": p_values, "p_holm": holm(p_values)}
    return {"months": known.sum(axis=0), "mean": means} | tests


def _errors_and_p_values(series: Series, lags: int | None) -> tuple[PerSeries, PerSeries]:
    from scipy.special import ndtr

    varies = np.ptp(series, axis=0) > 0
    if lags is None:
        return np.where(varies, mean_errors(series), np.nan), t_test(series)[1]
    errors = np.where(varies, np.sqrt(newey_west(series, lags=lags)), np.nan)
    return errors, 2 * ndtr(-np.abs(series.mean(axis=0)) / errors)


def holm(p_values: Float[np.ndarray, " tests"]) -> Float64[np.ndarray, " tests"]:
    """Holm's (1979) p-values. The chance that any true null gets one under 5% is at most 5%,
    however the tests depend on each other. A NaN is no test."""
    tests = np.count_nonzero(~np.isnan(p_values))
    order, adjusted = np.argsort(p_values)[:tests], np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(tests, 0, -1)).clip(max=1)
    return adjusted
