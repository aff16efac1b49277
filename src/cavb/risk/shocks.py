"""Factor risk: the factors' past surprises, as they would be in the month to come."""

import numpy as np
from jaxtyping import Float, Float64


def rescaled_shocks(
    factors: Float64[np.ndarray, "months K"],
    dispersions: Float64[np.ndarray, " months"],
    loadings: Float[np.ndarray, "N K"],
    dispersion: float,
) -> Float64[np.ndarray, "months K"]:
    """Each month's surprise, rescaled from the dispersion of returns before it to today's.

    How far the size of a surprise follows that dispersion is estimated from the same months.
    """
    if len(factors) < 2:
        return np.zeros((1, factors.shape[1]))
    shocks = factors - factors.mean(axis=0)
    ratios = np.nan_to_num(np.log(dispersion / dispersions)).clip(-np.log(4), np.log(4))
    sizes = np.log(((shocks @ (loadings.T @ loadings)) * shocks).sum(axis=1) + 1e-30) / 2
    spread = ratios - ratios.mean()
    slope = np.clip(-(spread @ sizes) / (spread @ spread + 1e-12), 0, 2)
    shocks = shocks * np.exp(slope * ratios)[:, None]
    return shocks - shocks.mean(axis=0)
