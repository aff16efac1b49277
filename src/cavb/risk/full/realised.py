"""A month's returns, split into those of the factors and what they leave."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance

# A factor's return is held to zero as firmly as by this share of its stocks. That is too little to
# shrink it, but it makes the sectors' returns average zero, and splits those of copies evenly.
_TIE_BREAK = 1e-8


def realised_returns(
    covariance: Covariance, returns: Float[np.ndarray, " N"]
) -> tuple[Float64[np.ndarray, " K"], Float64[np.ndarray, " N"]]:
    """The factors' returns f and the residuals, so that `returns` = exposures · f + residuals.

    They come from a regression weighted by one over specific volatility. The latent factors
    explain only what the market, sectors and characteristics leave, and the forecast the rest.
    """
    seen, groups = ~np.isnan(returns), np.array(covariance.groups)
    found, residuals = np.zeros(len(groups)), np.array(returns, np.float64)
    weights = covariance.specific_variance[seen] ** -0.5
    for step in (("market", "sector", "characteristic"), ("latent",), ("forecast",)):
        columns = np.isin(groups, step)
        exposures = covariance.exposures[:, columns]
        design = exposures[seen]
        weighted = design.T * (weights / weights.sum())
        sizes = (design**2).sum(axis=0) / max(len(design), 1)
        penalties = np.where(sizes > 0, _TIE_BREAK * sizes * (groups[columns] != "market"), 1)
        found[columns] = np.linalg.solve(
            weighted @ design + np.diag(penalties), weighted @ residuals[seen]
        )
        residuals -= exposures @ found[columns]
    return found, residuals
