"""Pooled linear regressions of returns on the characteristics (Gu, Kelly and Xiu 2020).

They read only the panel's monthly moments, so their time does not grow with the number of stocks.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Float64

from cavb.errors import require
from cavb.models.base import Fitted, TrainingStage
from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.panel import Past, Window
from cavb.panel.moments import pseudo_inverse


class FittedLinear(FittedForecaster):
    """`coefficients` has one for each of the panel's characteristics, then the intercept."""

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        coefficients = self.arrays["coefficients"]
        return past.characteristics @ coefficients[:-1] + coefficients[-1]


@dataclass(frozen=True, kw_only=True)
class OLS(ForecastModel):
    """Ordinary least squares. Collinear characteristics share their slope."""

    description = "Pooled least squares of returns on the characteristics"

    @property
    def is_random(self) -> bool:
        return False

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedLinear

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        began = time.perf_counter()
        (coefficients,) = ridge_coefficients(train, (0,))
        return FittedLinear(self, {"coefficients": coefficients}, (_solved_since(began),))


@dataclass(frozen=True, kw_only=True)
class Ridge(OLS):
    """Minimises the mean squared error plus a penalty times the sum of the squared slopes.

    Of the `penalties` it takes the one with the highest predictive R² on the validation months.
    If there are none, it takes the middle one.
    """

    description = "Pooled ridge regression, with its penalty chosen on the validation months"

    penalties: tuple[float, ...] = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.penalties, "penalties is empty.\nList one or more, such as [0.1, 1].")
        self._require_positive("penalties", or_zero=True)

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        began = time.perf_counter()
        info = first.info if first else self._tuned(train, validation)
        (coefficients,) = ridge_coefficients(train, (info["penalty"],))
        return FittedLinear(self, {"coefficients": coefficients}, (_solved_since(began),), info)

    def _tuned(self, train: Window, validation: Window) -> dict[str, Any]:
        """The chosen `penalty`, and the `trials` behind it."""
        penalties = tuple(sorted(set(self.penalties)))
        if not validation.squares:
            return {"penalty": penalties[len(penalties) // 2]}
        scores = _r2(ridge_coefficients(train, penalties), validation)
        best = penalties[scores.argmax()]
        trials = [
            {"settings": {"penalty": penalty}, "score": score, "chosen": penalty == best}
            for penalty, score in zip(penalties, scores.tolist(), strict=True)
        ]
        return {"penalty": best, "trials": trials}


def ridge_coefficients(
    window: Window, penalties: tuple[float, ...]
) -> Float64[np.ndarray, "penalties P+1"]:
    """For each penalty, the slopes and then the intercept, which is not penalised."""
    moments, used = window.moments, np.flatnonzero(window.columns)
    zz, zr = (each / moments.count.sum() for each in (moments.total(), moments.zr.sum(axis=0)))
    means, mean_return = zz[used, -1], zr[-1]
    covariance = zz[np.ix_(used, used)] - np.outer(means, means)
    with_returns = zr[used] - means * mean_return
    coefficients = np.zeros((len(penalties), len(zr)))
    for row, penalty in zip(coefficients, penalties, strict=True):
        row[used] = pseudo_inverse(covariance + penalty * np.eye(len(used))) @ with_returns
        row[-1] = mean_return - means @ row[used]
    return coefficients


def _r2(
    coefficients: Float64[np.ndarray, "fits P+1"], window: Window
) -> Float64[np.ndarray, " fits"]:
    """Each fit's predictive R² against zero."""
    zz, zr = window.moments.total(), window.moments.zr.sum(axis=0)
    return ((2 * zr - coefficients @ zz) * coefficients).sum(axis=1) / window.squares


def _solved_since(began: float) -> TrainingStage:
    return TrainingStage("least squares", "converged", 1, 1, 1, time.perf_counter() - began, [], [])
