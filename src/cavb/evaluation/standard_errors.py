"""Standard errors for readers who hold an estimate against 1.96 of them.

The tests allow for few months and for swings in volatility. These errors are scaled to agree:
an estimate is over 1.96 of its errors just when its test rejects zero at 5%.
"""

import numpy as np

from cavb.evaluation.significance import (
    FEWEST_MONTHS,
    NORMAL_CRITICAL,
    PerSeries,
    Series,
    critical_value,
    mean_variance,
)


def mean_errors(series: Series) -> PerSeries:
    """Those of each column's mean, as `t_test` has them; NaN if the months are too few."""
    if len(series) < FEWEST_MONTHS:
        return np.full(series.shape[1], np.nan)
    return np.sqrt(mean_variance(series)) * critical_value(len(series)) / NORMAL_CRITICAL


def interval_error(estimate: float, low: float, high: float) -> float:
    """That of a score with this 95% interval, whose limit towards zero decides its test."""
    return (estimate - low if estimate > 0 else high - estimate) / NORMAL_CRITICAL
