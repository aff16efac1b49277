"""Long-short weights that weigh a forecast against risk and against the cost of trading."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.portfolio.backtest import FEWEST_HELD

# The yearly volatility that the model expects of the mean-variance portfolio, before costs slow it.
TARGET_VOLATILITY = 0.1


def mean_variance_weights(
    forecasts: Float[np.ndarray, " N"],
    exposures: Float[np.ndarray, "N K"],
    variances: Float[np.ndarray, " N"],
    held: Float[np.ndarray, " N"],
    penalty: float | np.ndarray,
) -> Float64[np.ndarray, " N"]:
    """The w that sums to zero and maximises μ'w − γ/2·w'Σw − penalty·|w − held|₁.

    Σ is EE' + diag(variances). γ is such that with no penalty w has the target volatility.
    """
    if len(forecasts) < FEWEST_HELD or np.ptp(forecasts) == 0:
        return np.zeros(len(forecasts))
    free = _solve(forecasts, exposures, variances, held, 0.0)
    # With γ = 1, μ'w is the squared Sharpe ratio and also the variance.
    aversion = np.sqrt(12 * max(forecasts @ free, 0)) / TARGET_VOLATILITY
    if aversion < 1e-6:
        return np.zeros(len(forecasts))
    return _solve(forecasts, exposures, variances, held * aversion, penalty) / aversion


def _solve(
    forecasts: np.ndarray,
    exposures: np.ndarray,
    variances: np.ndarray,
    held: np.ndarray,
    penalty: float | np.ndarray,
) -> Float64[np.ndarray, " N"]:
    """At γ = 1, by Newton's method on the dual.

    Given a price for each factor exposure and for the net position, each stock's weight has a
    closed form, so there are only K + 1 unknowns however many stocks there are.
    """
    design = np.column_stack([exposures, np.ones(len(held))])
    curvature = np.append(np.ones(exposures.shape[1]), 0)
    edges, softness = forecasts - variances * held, 1 / variances

    def dual(prices: np.ndarray) -> tuple[float, np.ndarray]:
        edge = edges - design @ prices
        beyond = edge - edge.clip(-penalty, penalty)
        value = (beyond**2 @ softness + curvature @ prices**2) / 2 - held @ design @ prices
        return value, beyond * softness

    prices = np.zeros(design.shape[1])
    value, trades = dual(prices)
    for _ in range(200):
        slope = curvature * prices - (held + trades) @ design
        # Stocks that do not trade add a trace of curvature, so that a step exists if none does.
        hessian = (design.T * (softness * np.where(trades != 0, 1, 1e-7))) @ design
        step = np.linalg.solve(hessian + np.diag(curvature), slope)
        if step @ slope < 1e-20:
            break
        size = 1.0
        while (tried := dual(prices - size * step))[0] > value - 0.1 * size * step @ slope:
            if (size := size / 3) < 1e-12:
                return held + trades
        prices, (value, trades) = prices - size * step, tried
    return held + trades
