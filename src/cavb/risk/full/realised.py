"""A month's returns, split into those of the factors and what they leave."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance

# The groups of factors that a user can name. The others explain only what these leave.
NAMED = ("market", "sector", "characteristic")
# A factor's return is held to zero as firmly as by this share of its stocks. That is too little to
# shrink it, but it makes the sectors' returns average zero, and splits those of copies evenly.
_TIE_BREAK = 1e-9


def realised_returns(
    covariance: Covariance, returns: Float[np.ndarray, " N"]
) -> tuple[Float64[np.ndarray, " K"], Float64[np.ndarray, " N"]]:
    """The factors' returns f and the residuals, so that `returns` = exposures · f + residuals.

    They come from a regression weighted by one over specific volatility. The latent factors
    explain only what the market, sectors and characteristics leave, and the forecast the rest.
    """
    seen, groups = ~np.isnan(returns), np.array(covariance.groups)
    found, residuals = np.zeros(len(groups)), np.array(returns, np.float64)
    for step in (NAMED, ("latent",), ("forecast",)):
        columns = np.isin(groups, step)
        exposures, variance = covariance.exposures[:, columns], covariance.specific_variance[seen]
        found[columns] = slopes(exposures[seen], groups[columns], variance, residuals[seen])
        residuals -= exposures @ found[columns]
    return found, residuals


def slopes(
    exposures: Float[np.ndarray, "N K"],
    groups: np.ndarray,
    specific_variance: Float64[np.ndarray, " N"],
    targets: Float[np.ndarray, "N *targets"],
) -> Float64[np.ndarray, "K *targets"]:
    """Of the `targets` on the `exposures`, each of which is in one of the `groups`."""
    weights = specific_variance**-0.5
    weighted = exposures.T * (weights / weights.sum())
    sizes = (exposures**2).sum(axis=0) / max(len(exposures), 1)
    penalties = np.where(sizes > 1e-10, _TIE_BREAK * sizes * (groups != "market"), 1)
    return np.linalg.solve(weighted @ exposures + np.diag(penalties), weighted @ targets)
