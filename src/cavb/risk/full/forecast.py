"""The forecast's own direction as a factor of risk."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from cavb.contracts import Covariance


def with_forecast(covariance: Covariance, forecast: Float[np.ndarray, " N"]) -> Covariance:
    """With each stock's exposure to the last factor, which is the `forecast`.

    The forecast's mean and scale do not matter, and a NaN is no view.
    """
    known, exposures = ~np.isnan(forecast), covariance.exposures.copy()
    exposures[:, -1] = 0
    if known.any() and np.ptp(forecast[known]) > 0:
        exposures[known, -1] = (forecast[known] - forecast[known].mean()) / forecast[known].std()
    return replace(covariance, exposures=exposures)
