"""The walk through the months, which tuning, testing and next month's forecast all take."""

from collections.abc import Callable, Iterable

import numpy as np
from jaxtyping import Float64

from cavb.contracts import Forecaster
from cavb.errors import FitError
from cavb.panel import CrossSection, Past

# It is told each month's returns, once the month's forecast has been made.
Observer = Callable[[CrossSection, Float64[np.ndarray, " N"]], object]


def walk(
    months: Iterable[CrossSection], forecaster: Forecaster, *observers: Observer
) -> Float64[np.ndarray, " rows"]:
    """The forecasts of these months, end to end, each made from the past alone."""
    forecasts = [np.zeros(0)]
    for month in months:
        forecasts.append(forecast_month(forecaster, month.past))
        for observe in observers:
            observe(month, forecasts[-1])
    return np.concatenate(forecasts)


def forecast_month(forecaster: Forecaster, past: Past) -> Float64[np.ndarray, " N"]:
    """Raises `FitError` if a forecast is infinite."""
    forecast = np.asarray(forecaster.predict(past), np.float64)
    if np.isinf(forecast).any():
        raise FitError("its predictions are not finite")
    return forecast
