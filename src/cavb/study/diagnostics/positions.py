"""The part of each position that each learner of a blend accounts for."""

import numpy as np
from jaxtyping import Float, Float64, Int

from cavb.contracts import Covariance
from cavb.portfolio.banded import FACTOR_AVERSION


def hedged(
    forecasts: Float[np.ndarray, "N learners"], covariance: Covariance
) -> Float64[np.ndarray, "N learners"]:
    """What the banded rule would hold for each forecast with no costs or limits, up to its size.

    That is linear in the forecast, so the learners' portfolios add up to the blend's. It is Σ⁻¹μ
    by the Woodbury identity, less the multiple of Σ⁻¹1 that makes the longs equal the shorts.
    """
    volatility = np.sqrt(covariance.specific_variance)[:, None]
    variance = volatility * volatility.mean()
    exposures = np.sqrt(FACTOR_AVERSION) * covariance.standardised_exposures
    weights = np.column_stack([forecasts, np.ones(len(forecasts))]) / variance
    system = np.eye(exposures.shape[1]) + exposures.T @ (exposures / variance)
    weights -= exposures @ np.linalg.solve(system, exposures.T @ weights) / variance
    free, safest = weights[:, :-1], weights[:, -1]
    return free - np.outer(safest / safest.sum(), free.sum(axis=0))


class PositionSplit:
    """Splits each month's weights in turn, by a regression on the aim and on last month's weights.

    The aim is the sum of the learners' own, so its slope gives their parts of the new positions.
    The other slope carries their parts of last month's weights forward, so a position that is held
    over stays with the learners that opened it. Nothing is left over if the portfolio moves some
    share of the way to its aim each month, as in Gârleanu and Pedersen (2013).
    """

    def __init__(self, stocks: int, learners: int) -> None:
        self.weights, self.parts = np.zeros(stocks), np.zeros((stocks, learners))

    def update(
        self,
        stocks: Int[np.ndarray, " N"],
        weights: Float[np.ndarray, " N"],
        aims: Float[np.ndarray, "N learners"],
    ) -> Float64[np.ndarray, "N learners"]:
        """The next month's parts. `stocks` are its stocks' places among all of the panel's."""
        from scipy.optimize import nnls  # It takes long to load.

        design = np.column_stack([aims.sum(axis=1), self.weights[stocks]])
        # A slope below zero could only offset the other, where the two are nearly the same.
        new, kept = nnls(design, weights)[0] if weights.any() else (0, 0)
        parts = new * aims + kept * self.parts[stocks]
        self.weights[:], self.parts[:] = 0, 0
        self.weights[stocks], self.parts[stocks] = weights, parts
        return parts
