"""Refuse a user's forecasts that plainly hold the returns which they are to forecast."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.errors import DataError
from cavb.evaluation.ranks import rank_correlation
from cavb.evaluation.sample import Sample
from cavb.portfolio.sorts import FEWEST_RANKED

# Rank correlations with returns, where honest forecasts of real stocks stay under 0.1: in any one
# month, on average, and on average for the forecasts' changes.
COPY, FORESIGHT, FOLLOWING = 0.99, 0.5, 0.2
# A mean counts if it is this many standard errors from zero.
SURE = 4


def refuse_hindsight(
    forecast: Float[np.ndarray, " rows"], sample: Sample, whose: str, timing: str
) -> None:
    """`whose` names the forecasts, and `timing` says how their dates were read.

    A signal that was made after its month, such as momentum or size, holds that month's return as
    one term among many. Its level may hardly show that, but its change does.
    """
    late = sample.a_month_late(forecast)
    for month, values in (("the month after theirs", late), ("their own month", forecast)):
        moves = values - sample.a_month_late(values)
        levels, changes = _correlations(values, sample), _correlations(moves, sample)
        level, change = _sure_mean(levels), _sure_mean(changes)
        if len(copied := np.flatnonzero(np.abs(levels) > COPY)):
            cause = f"rank stocks just as the returns of {month} do"
            cause += f" (first: those of {sample.dates[copied[0]].item():%Y-%m})"
        elif abs(level) > FORESIGHT:
            cause = f"have a rank correlation of {level:.2f} with the returns of {month}"
        elif abs(change) > max(FOLLOWING, abs(level)):
            cause = f"change with the returns of {month} (a rank correlation of {change:.2f})"
        else:
            continue
        raise DataError(
            f"{whose} {cause}, so they were made after those were known.\n"
            f"Make each from earlier data only, and check its date: here {timing}."
        )


def _correlations(
    values: Float[np.ndarray, " rows"], sample: Sample
) -> Float64[np.ndarray, " months"]:
    """With the returns; NaN in a month with too few stocks to tell."""
    both = ~np.isnan(values) & ~np.isnan(sample.realized)
    ample = np.bincount(sample.months, both, len(sample.whole)) >= FEWEST_RANKED // 2
    return np.where(ample, sample.each_month(rank_correlation, values, sample.realized), np.nan)


def _sure_mean(correlations: Float64[np.ndarray, " months"]) -> float:
    """Zero if it could be luck. Stocks share factors, so one month's correlation can be large."""
    known = correlations[~np.isnan(correlations)]
    if len(known) < 6:
        return 0.0
    error = known.std(ddof=1) / np.sqrt(len(known))
    return float(known.mean()) if abs(known.mean()) > SURE * error else 0.0
