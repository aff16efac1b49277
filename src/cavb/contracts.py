"""The five contracts between the stages of a study. Anything that meets one can take its place.

Each is asked about one month at a time, and is given the `Past`: what was known when that month
began. Every array has a row for each of `past.ids`. Returns are monthly, in excess of the
risk-free rate, and weights are fractions of capital.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from jaxtyping import Float, Float64

from cavb.panel import CrossSection, Past

# The monthly volatility of every model's tangency portfolio, as in Gu, Kelly and Xiu (2021).
TANGENCY_VOLATILITY = 0.01
FACTOR_GROUPS = ("market", "sector", "characteristic", "latent", "forecast")


class FactorModel(Protocol):
    """Explains returns as r ≈ β'f. With an estimate of f's mean, it is also a forecaster."""

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        """β."""

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        """f, from the month's returns. The month may have only some of its stocks."""


class Forecaster(Protocol):
    """Says which stocks will do better."""

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        """Each stock's expected return."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """The stocks' covariance, exposures · factors · exposures' + diag(specific_variance).

    The full risk model also gives each factor's name, and which of `FACTOR_GROUPS` it is in.
    """

    exposures: Float[np.ndarray, "N K"]
    factors: Float64[np.ndarray, "K K"]
    specific_variance: Float64[np.ndarray, " N"]
    names: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    @cached_property
    def standardised_exposures(self) -> Float64[np.ndarray, "N K"]:
        """The exposures to factors that are uncorrelated and have a variance of one."""
        values, vectors = np.linalg.eigh(self.factors)
        if self.names:  # Many mixes of the full model's factors have no risk, and slow the solver.
            risky = values > 1e-13 * values[-1]
            values, vectors = values[risky], vectors[:, risky]
        return self.exposures @ (vectors * np.sqrt(values.clip(0)))

    @property
    def volatility(self) -> Float64[np.ndarray, " N"]:
        return np.sqrt((self.standardised_exposures**2).sum(axis=1) + self.specific_variance)

    def times(self, weights: Float[np.ndarray, " N"]) -> Float64[np.ndarray, " N"]:
        """Each stock's covariance with the portfolio of these `weights`."""
        common = self.exposures @ (self.factors @ (weights @ self.exposures))
        return common + self.specific_variance * weights

    def betas(self, benchmark: Float[np.ndarray, " N"] | None = None) -> Float64[np.ndarray, " N"]:
        """Each stock's beta to the `benchmark`, or else to the equal-weighted market."""
        stocks = len(self.specific_variance)
        weights = np.ones(stocks) / stocks if benchmark is None else benchmark
        covariances = self.times(weights)
        return covariances / (weights @ covariances or np.nan)


class RiskModel(Protocol):
    """Says how the stocks will move together."""

    def covariance(self, past: Past) -> Covariance: ...


class CostModel(Protocol):
    """Says what trading costs."""

    def cost(self, trades: Float[np.ndarray, " N"], past: Past) -> Float[np.ndarray, " N"]:
        """The cost of each change in weight, as a fraction of capital."""


class Policy(Protocol):
    """Says what to hold."""

    def weights(
        self,
        past: Past,
        forecast: Float[np.ndarray, " N"],
        risk: RiskModel,
        held: Float[np.ndarray, " N"],
    ) -> Float64[np.ndarray, " N"]:
        """The weights to trade to from those `held`. A stock whose forecast is NaN gets none."""
