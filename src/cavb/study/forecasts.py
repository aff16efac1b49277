"""From a fitted model to predictions. The rule against look-ahead lives here, for every model."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float32, Float64, Int

from cavb.errors import FitError
from cavb.evaluation import count_below
from cavb.models.base import FactorModel
from cavb.panel import Window
from cavb.panel.moments import thick_months


@dataclass(frozen=True, eq=False)
class Predictions:
    """A value for each row of some test months. `fitted` is NaN in a month with no returns.

    `below` counts the returns under the model's quantile at each of its `levels`.
    """

    fitted: Float32[np.ndarray, " rows"]
    forecast: Float32[np.ndarray, " rows"]
    levels: tuple[float, ...]
    below: Int[np.ndarray, " J"]

    @classmethod
    def join(cls, parts: list["Predictions"]) -> "Predictions":
        return cls(
            np.concatenate([part.fitted for part in parts]),
            np.concatenate([part.forecast for part in parts]),
            parts[0].levels,
            np.sum([part.below for part in parts], axis=0),
        )


def premia(
    factors: Float[np.ndarray, "past K"], counts: Int[np.ndarray, " past"], k: int
) -> Float64[np.ndarray, " K"]:
    """λ: the mean of past factors, over the months with stocks enough to tell `k` of them apart."""
    usable = thick_months(counts, k)
    return factors[usable].sum(axis=0) / max(usable.sum(), 1)


def predict(model: FactorModel, k: int, test: Window, premium_months: int) -> Predictions:
    """Each refit has its own rotation, so past factors are recomputed with this one."""
    sections, counts = test.panel.sections, test.panel.moments.count
    first = max(test.months.start - premium_months, 0)
    factors = [model.factors(section) for section in sections[first : test.months.start]]
    months = []
    for t, section in zip(test.months, test, strict=True):
        loadings = model.loadings(section.formation)
        past = np.array(factors[-premium_months:])
        forecast = loadings @ premia(past, counts[t - len(past) : t], k)
        # Only now, with the forecast made, are the month's returns read.
        factors.append(model.factors(section))
        fitted = loadings @ factors[-1]
        quantiles = model.quantiles(section.formation, factors[-1])
        fitted, forecast = fitted.astype(np.float32), forecast.astype(np.float32)
        if not all(np.isfinite(values).all() for values in (fitted, forecast, quantiles)):
            raise FitError("its predictions are not finite")
        if not counts[t]:
            fitted[:] = np.nan
        below = count_below(section.returns, quantiles)
        months.append(Predictions(fitted, forecast, model.levels, below))
    return Predictions.join(months)


def past_market_mean(test: Window) -> Float64[np.ndarray, " rows"]:
    """The benchmark that gives every stock the equal-weighted market's mean in all past months."""
    moments = test.panel.moments
    market = moments.zr[:, -1:] / moments.count.clip(min=1)[:, None]
    means = [premia(market[:t], moments.count[:t], k=1)[0] for t in test.months]
    return np.repeat(means, [len(section.ids) for section in test])
