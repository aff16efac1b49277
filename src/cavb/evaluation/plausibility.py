"""Signs that forecasts knew the returns, in their monthly rank correlations with them.

A strong factor can give a high correlation too, but the factor's return swings, and the
correlation with it. A leak's is steady, or else extreme in the months that leak.
"""

import numpy as np
from jaxtyping import Bool, Float

from cavb.evaluation.significance import critical_value, mean_variance

# Honest forecasts of monthly stock returns stay near or under the first, and far under the second.
HONEST_CORRELATION, SUSPICIOUS_CORRELATION = 0.1, 0.2
# No factor's swings excuse a mean above this.
IMPOSSIBLE_CORRELATION = 0.6
# A mean as a multiple of its monthly swing. A factor would need a Sharpe ratio of 5, or of 10.
STEADY, VERY_STEADY = 1.4, 3
# The fewest months that can show a usual level and its swing.
FEWEST = 6

Monthly = Float[np.ndarray, " months"]


def is_steady(correlations: Monthly, stocks: Monthly, high_r2: bool = False) -> bool:
    """Whether the correlation is too high and too steady for a factor, after allowing for luck."""
    months = len(correlations)
    if months < 3:
        return False
    if months >= 12 and _least_mean(correlations) > IMPOSSIBLE_CORRELATION:
        return True
    # This is in proportion to a factor's return, whereas a correlation levels off near one.
    slopes = np.sinh(_fisher(correlations))
    # A correlation over few stocks varies by luck alone, which is no sign of a factor.
    luck = np.mean((1 + slopes**2) / (stocks - 3))
    at_most = slopes.var(ddof=1) * (1 + 2 * np.sqrt(2 / months) + (12 / months) ** 2)
    swing = np.sqrt(max(at_most - luck, luck / 4))
    steady = STEADY if high_r2 or correlations.mean() > SUSPICIOUS_CORRELATION else VERY_STEADY
    return bool(_least_mean(slopes) > max(HONEST_CORRELATION, steady * swing))


def extreme_months(correlations: Monthly, stocks: Monthly) -> Bool[np.ndarray, " months"]:
    """The months, scattered or in a run, whose correlation is high and far above the others'."""
    months, z = len(correlations), _fisher(correlations)
    sizes = np.arange(1, months - FEWEST + 1)
    highest = (-z).argsort().argsort() < sizes[:, None]
    since = np.arange(months) - np.arange(months)[:, None]
    runs = np.concatenate(
        [((since >= 0) & (since < n))[: max(months - n + 1, 0)] for n in (12, 36)]
    )
    runs = runs[runs.sum(axis=1) <= months - FEWEST]
    groups, scattered = np.r_[highest, runs], np.arange(len(highest) + len(runs)) < len(highest)
    if not len(groups):
        return np.zeros(months, bool)

    size, others = groups.sum(axis=1), (~groups).sum(axis=1)
    level, usual = groups @ z / size, ~groups @ z / others
    variance = (~groups @ z**2 - others * usual**2) / (others - 1)
    luck = 1 / (stocks - 3)
    spread = np.sqrt(np.maximum(variance * (1 + 8 / others), groups @ luck / size))
    # Picking the highest months sets them apart by itself, so they must stand further out.
    apart = np.where(scattered, 3.3 + 2.5 / np.sqrt(size), 1.5 + 4 / np.sqrt(size))
    apart += 6 * (size / months) ** 3  # The few months that are left then bunch together.
    high = np.where(scattered, 0.3 + 0.6 / np.sqrt(size), SUSPICIOUS_CORRELATION + 1 / size)
    excess = (level - usual) / spread / apart
    # A factor that drives nearly all of returns has correlations near both 1 and −1.
    excess[(np.tanh(level) < high) | (usual < -SUSPICIOUS_CORRELATION)] = 0
    return groups[excess.argmax()] & (excess.max() > 1)


def _least_mean(series: Monthly) -> float:
    error = np.sqrt(mean_variance(series[:, None])[0])
    return float(series.mean() - critical_value(len(series)) * error)


def _fisher(correlations: Monthly) -> Monthly:
    """On this scale a correlation's noise does not shrink as it nears one."""
    return np.arctanh(correlations.clip(-0.999, 0.999))
