"""The distribution of a month's returns around their forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance
from cavb.risk.specific import SCENARIOS, quantile_curve


@dataclass(frozen=True, eq=False)
class ReturnDistribution:
    """A return is its forecast, plus its loadings times one of the factors' past `shocks`, plus
    a specific return, whose quantiles at the probabilities `levels` are `specific`."""

    loadings: Float[np.ndarray, "N K"]
    shocks: Float64[np.ndarray, "months K"]
    specific: Float[np.ndarray, "N J"]
    levels: tuple[float, ...]

    @cached_property
    def covariance(self) -> Covariance:
        curve = quantile_curve(self.levels)
        curve = curve - curve.mean(axis=1, keepdims=True)
        variance = ((self.specific @ (curve @ curve.T / SCENARIOS)) * self.specific).sum(axis=1)
        return Covariance(self.loadings, shock_covariance(self.shocks), variance + 1e-8)

    def quantiles(
        self, forecast: Float[np.ndarray, " N"], levels: Sequence[float]
    ) -> Float64[np.ndarray, "N levels"]:
        """Of each stock's return, with the shocks drawn from the past months in turn."""
        # The golden ratio spreads each month evenly over the levels of the specific return.
        months = (np.arange(SCENARIOS) * (np.sqrt(5) - 1) / 2 % 1 * len(self.shocks)).astype(int)
        shocks, curve = self.shocks[months].T, quantile_curve(self.levels)
        places = (np.array(levels) * SCENARIOS).astype(int)
        chunks = np.array_split(np.arange(len(forecast)), len(forecast) // 1000 + 1)
        surprises = (self.loadings[rows] @ shocks + self.specific[rows] @ curve for rows in chunks)
        found = np.concatenate([np.sort(each, axis=1)[:, places] for each in surprises])
        return forecast[:, None] + found


def shock_covariance(shocks: Float64[np.ndarray, "months K"]) -> Float64[np.ndarray, "K K"]:
    return shocks.T @ shocks / max(len(shocks) - 1, 1)
