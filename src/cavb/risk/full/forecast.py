"""The forecast's own direction as a factor of risk.

Stocks that a forecast treats alike also move alike, and not only through the other factors. An
optimiser that is not told so hedges those factors away, and takes what is left for an arbitrage.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance
from cavb.risk.full.design import Basis

# The factor's variance, as a share of a stock's specific variance, among this many stocks. Among
# more it is smaller, to this power, since a learner then finds many finer patterns.
SHARE, STOCKS, POWER = 0.00075, 1000, 0.3
# A forecast of which the other factors leave less than this share adds little risk of its own.
_LEAST_LEFT = 1e-3


def forecast_variance(specific_variance: Float64[np.ndarray, " N"]) -> float:
    """The variance of the factor's return."""
    share = SHARE * (STOCKS / len(specific_variance)) ** POWER
    return float(share * np.sqrt(specific_variance).mean() ** 2)


def with_forecast(covariance: Covariance, forecast: Float[np.ndarray, " N"]) -> Covariance:
    """With each stock's exposure to the last factor: what the others leave of its `forecast`.

    The forecast's mean and scale do not matter, and a NaN is no view.
    """
    if covariance.groups[-1:] != ("forecast",):
        return covariance
    known, exposures = ~np.isnan(forecast), covariance.exposures.copy()
    exposures[:, -1] = 0
    if known.any() and np.ptp(forecast[known]) > 0:
        volatility = np.sqrt(covariance.specific_variance)
        scaled = exposures[known, :-1] / volatility[known, None]
        mixes = Basis.of(scaled).mixes
        scores = (forecast[known] - forecast[known].mean()) / volatility[known]
        left = scores - scaled @ (mixes @ (scores @ scaled @ mixes))
        size = np.sqrt(np.mean(left**2 + _LEAST_LEFT * scores**2))
        exposures[known, -1] = left / size * volatility[known] / volatility.mean()
    return replace(covariance, exposures=exposures)
