"""λ, the factors' expected returns, from their past."""

from typing import Literal

import numpy as np
from jaxtyping import Float, Float64

from cavb.panel.moments import RANK_TOLERANCE

Premium = Literal["rolling", "expanding", "shrunk"]

# A direction's mean is half believed at a t-statistic of two.
HALF_BELIEVED = 2.0


def shrunk_mean(
    factors: Float[np.ndarray, "past K"], loadings: Float[np.ndarray, "N K"]
) -> Float64[np.ndarray, " K"]:
    """The mean, times t² / (t² + 4) along each principal direction of the fitted returns.

    Those directions, unlike the factors, do not depend on how a fit happens to be rotated.
    """
    values, vectors = np.linalg.eigh(loadings.T @ loadings)
    spanned = values > RANK_TOLERANCE * values[-1]
    if len(factors) < 2 or not spanned.any():
        return np.zeros(loadings.shape[1])
    basis, sizes = vectors[:, spanned], np.sqrt(values[spanned])
    returns = factors @ (basis * sizes)
    mean = returns.mean(axis=0)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(returns.T)))
    means = mean @ directions
    noise = HALF_BELIEVED**2 * variances.clip(0) / len(factors)
    return (basis / sizes) @ directions @ (means**3 / (means**2 + noise + 1e-300))
