"""From a learner of demeaned returns to forecasts of excess returns.

A flexible learner would spend itself on the market's return, which no rank of a stock foretells.
So it learns each return less its month's mean, and the forecast is level + scale × its output.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float, Float64

from cavb.errors import require
from cavb.panel import CrossSection, Window

# What is believed of the scale before any validation month is seen: its mean and its deviation.
PRIOR_SCALE, PRIOR_DEVIATION = 0.5, 0.2
# A scale of zero or less would erase or reverse the learner's ranking.
LEAST_SCALE = 0.05


def monthly_means(window: Window) -> Float64[np.ndarray, " months"]:
    """Each month's mean return; zero if it has none."""
    return window.moments.zr[:, -1] / window.moments.count.clip(min=1)


def demeaned_returns(window: Window) -> Float64[np.ndarray, " observed"]:
    """For the rows of `window.observations()`."""
    returns = window.returns[~np.isnan(window.returns)]
    return returns - np.repeat(monthly_means(window), window.moments.count)


def mean_return(window: Window) -> float:
    """The level: the mean over all stocks and months, as the intercept of a pooled regression."""
    return float(window.moments.zr[:, -1].sum() / window.moments.count.sum())


def forecast_scale(outputs: Float[np.ndarray, " observed"], validation: Window) -> float:
    """The slope of demeaned returns on a learner's outputs, in months that it did not train on.

    A few years measure that slope poorly, so it is averaged with `PRIOR_SCALE`, each weighted by
    its precision. The slope's standard error is clustered by month.
    """
    counts = validation.moments.count
    months = np.repeat(np.arange(len(counts)), counts)
    products = np.bincount(months, outputs * demeaned_returns(validation))
    squares = np.bincount(months, outputs**2)
    if (clusters := np.count_nonzero(squares)) < 2:
        return PRIOR_SCALE
    slope = products.sum() / squares.sum()
    errors = (products - slope * squares) / squares.sum()
    variance = errors @ errors * clusters / (clusters - 1)
    weight = PRIOR_DEVIATION**2 / (PRIOR_DEVIATION**2 + variance)
    return max(float(weight * slope + (1 - weight) * PRIOR_SCALE), LEAST_SCALE)


def scaled_r2(outputs: Float[np.ndarray, " observed"], validation: Window) -> tuple[float, float]:
    """The `forecast_scale`, and the R² of demeaned returns that the outputs have at that scale."""
    scale, returns = forecast_scale(outputs, validation), demeaned_returns(validation)
    errors = returns - scale * outputs
    return scale, float(1 - errors @ errors / (returns @ returns)) if returns.any() else 0.0


def traded_months(months: Iterable[CrossSection]) -> list[CrossSection]:
    """Those with the two returns that a long-short portfolio needs."""
    return [month for month in months if month.moments.count > 1]


def centred_returns(month: CrossSection) -> Float64[np.ndarray, " N"]:
    """Less their mean, and zero where missing. A signal earns on these as if it were centred."""
    returns = month.returns.astype(np.float64)
    return np.nan_to_num(returns - np.nanmean(returns))


def require_traded_months(train: Window) -> None:
    require(
        len(traded_months(train)) >= 2,
        f"The training months {train} have two stocks' returns in fewer than two months, "
        "too few to learn a portfolio from.\nRaise --train-months, or use more stocks.",
    )
