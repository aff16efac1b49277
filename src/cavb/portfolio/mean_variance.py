"""Long-short weights that weigh a forecast against risk and against the cost of trading."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.portfolio.backtest import FEWEST_HELD
from cavb.portfolio.optimiser import Linear, Problem, solve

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
    neutral = [Linear("net", np.ones(len(held)), lower=0, upper=0)]
    free = solve(Problem(forecasts, exposures, variances, 1.0, limits=neutral)).weights
    # With γ = 1, μ'w is the squared Sharpe ratio and also the variance.
    aversion = np.sqrt(12 * max(forecasts @ free, 0)) / TARGET_VOLATILITY
    if aversion < 1e-6:
        return np.zeros(len(forecasts))
    costly = Problem(
        forecasts, exposures, variances, aversion, held, linear_cost=penalty, limits=neutral
    )
    return solve(costly).weights
