"""Correcting the width of forecast quantiles by how the recent ones fared."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Float64

from cavb.risk.distribution import ReturnDistribution

GROUPS = 5
HALF_LIFE = 12
# Older months hardly count, and need not be seen.
WARM_UP = 4 * HALF_LIFE
_MIDPOINTS = tuple((j + 0.5) / 64 for j in range(64))


@dataclass(eq=False)
class QuantileCalibrator:
    """For each fifth of the stocks by volatility, fading sums of the returns' distances from
    their forecast medians, as they were and as they were expected to be."""

    sums: Float64[np.ndarray, "2 groups"] = field(default_factory=lambda: np.zeros((2, GROUPS)))

    def update(
        self,
        risk: ReturnDistribution,
        forecast: Float[np.ndarray, " N"],
        returns: Float[np.ndarray, " N"],
    ) -> None:
        """Learn from a month, once its forecast has been made."""
        self.sums = self.sums * 0.5 ** (1 / HALF_LIFE)
        if not (seen := ~np.isnan(returns + forecast)).any():
            return
        curves = risk.quantiles(forecast, _MIDPOINTS)[seen]
        # Clipped to the curve's range, one wild return counts no more than the curve allows for.
        outcomes = returns[seen].clip(curves[:, 0], curves[:, -1])
        medians = np.median(curves, axis=1)
        expected = np.abs(curves - medians[:, None]).mean(axis=1) + 1e-12
        groups = (_ranks(risk)[seen] * GROUPS).astype(int)
        self.sums += [
            np.bincount(groups, values, GROUPS)
            for values in (np.abs(outcomes - medians) / expected, None)
        ] / seen.sum()

    def multiples(self, risk: ReturnDistribution) -> Float64[np.ndarray, " N"]:
        """One month's worth of trust in the model keeps a short record from ruling."""
        found, expected = self.sums + 1 / GROUPS
        return np.interp(_ranks(risk), (np.arange(GROUPS) + 0.5) / GROUPS, found / expected)

    def quantiles(
        self, risk: ReturnDistribution, forecast: Float[np.ndarray, " N"], levels: tuple[float, ...]
    ) -> Float64[np.ndarray, "N levels"]:
        medians, quantiles = np.hsplit(risk.quantiles(forecast, (0.5, *levels)), [1])
        return medians + self.multiples(risk)[:, None] * (quantiles - medians)


def _ranks(risk: ReturnDistribution) -> Float64[np.ndarray, " N"]:
    order = risk.covariance.volatility.argsort(kind="stable").argsort()
    return (order + 0.5) / max(len(order), 1)
