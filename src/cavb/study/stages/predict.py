"""Predict a window's months with its fits: forecasts and, from a factor model, fitted returns."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float64, Int

from cavb.contracts import Forecaster
from cavb.errors import FitError
from cavb.evaluation.calibration import count_below
from cavb.evaluation.predictions import Predictions
from cavb.models.factor.forecaster import FactorForecaster
from cavb.panel import CrossSection
from cavb.study.walk import Observer, walk

# A month's fitted and cross-fitted returns, and how many returns fell below each quantile.
Explained = tuple[Float64[np.ndarray, " N"], Float64[np.ndarray, " N"], Int[np.ndarray, " J"]]


def predict(
    months: Iterable[CrossSection], forecaster: Forecaster, *observers: Observer
) -> Predictions:
    if not isinstance(forecaster, FactorForecaster):
        forecast = walk(months, forecaster, *observers).astype(np.float32)
        blank = np.full(len(forecast), np.nan, np.float32)
        return Predictions(blank, blank, forecast)
    explained: list[Explained] = []
    forecast = walk(
        months,
        forecaster,
        lambda month, _: explained.append(explain(forecaster, month)),
        *observers,
    )
    fitted, crossed, below = zip(*explained, strict=True)
    return Predictions(
        np.concatenate(fitted, dtype=np.float32),
        np.concatenate(crossed, dtype=np.float32),
        forecast.astype(np.float32),
        forecaster.model.levels,
        np.sum(below, axis=0),
    )


def explain(forecaster: FactorForecaster, month: CrossSection) -> Explained:
    """The fitted returns are NaN in a month that has no returns."""
    model, forecast = forecaster.model, forecaster.forecast(month.past)
    loadings, found = forecast.loadings, forecaster.history.of(month)
    crossed = np.empty(len(loadings))
    for stocks, half in month.halves():
        own, gram = model.factors(half)[None], model.grams(half.moments)[None]
        crossed[~stocks] = loadings[~stocks] @ model.identified_part(own, gram, forecast.gram)[0]
    fitted, unseen = loadings @ found.factors, np.isnan(month.returns)
    # The stocks that have a return may be too few to speak for the others.
    safe = model.identified_part(found.factors[None], found.gram[None], forecast.gram)[0]
    fitted[unseen] = loadings[unseen] @ safe
    quantiles = model.quantiles(month.past, found.factors)
    values = np.array([fitted, crossed, forecast.returns], np.float32)
    if not (np.isfinite(values).all() and np.isfinite(quantiles).all()):
        raise FitError("its predictions are not finite")
    if not month.moments.count:
        values[:] = np.nan
    return values[0], values[1], count_below(month.returns, quantiles)


def joined(windows: Sequence[Predictions]) -> Predictions:
    """Quantiles are counted only if every window has the same levels, as tuning may not leave."""
    shared = len({each.levels for each in windows}) == 1
    return Predictions(
        np.concatenate([each.fitted for each in windows]),
        np.concatenate([each.cross_fitted for each in windows]),
        np.concatenate([each.forecast for each in windows]),
        windows[0].levels if shared else (),
        np.sum([each.below for each in windows], axis=0) if shared else np.zeros(0, int),
    )
