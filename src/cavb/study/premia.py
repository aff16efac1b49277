"""λ, the factors' expected returns, from their past."""

from typing import Literal

import numpy as np
from jaxtyping import Float, Float64

from cavb.panel.moments import RANK_TOLERANCE

Premium = Literal["rolling", "expanding", "shrunk"]

# A direction's mean is believed only by as much as its squared t-statistic exceeds this.
HURDLE = 4.0


def shrunk_mean(
    factors: Float[np.ndarray, "past K"], loadings: Float[np.ndarray, "N K"]
) -> Float64[np.ndarray, " K"]:
    """The mean, times max(0, 1 − 4/t²) along each principal direction of the fitted returns.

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
    kept = 1 - HURDLE * variances / len(factors) / np.maximum(means**2, 1e-300)
    return (basis / sizes) @ directions @ (kept.clip(0, 1) * means)
