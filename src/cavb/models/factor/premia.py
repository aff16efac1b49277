"""λ, the factors' expected returns, from their past."""

import numpy as np
from jaxtyping import Float, Float64

from cavb.errors import FitError
from cavb.panel.moments import RANK_TOLERANCE

# A direction's mean is half believed at a t-statistic of two.
HALF_BELIEVED = 2.0
# One forecast alone is absurd only above this return and this many times the limit on the spread.
WILD_RETURN, WILD_MULTIPLE = 0.5, 10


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


def refuse_absurd(
    forecast: Float[np.ndarray, " N"], dispersions: Float[np.ndarray, " past"], latest: float
) -> None:
    """Raise if forecasts lie further apart than the returns that they are an average of.

    `dispersions` are those of the months averaged, and `latest` is that of the last few months.
    """
    dispersions = dispersions[dispersions > 0]
    if not len(dispersions) or not len(forecast):
        return
    usual = float(np.fmax(dispersions.mean(), latest))
    # The mean of a few months may be nearly as wide as the most turbulent of them.
    limit = usual * (1 + 3 / np.sqrt(len(dispersions)))
    spread, largest = np.abs(forecast - np.median(forecast)).mean(), np.abs(forecast).max()
    if spread > limit or largest > max(WILD_MULTIPLE * limit, WILD_RETURN):
        raise FitError(
            f"its forecasts reach {largest:.0%} a month, which is absurd where returns have lain "
            f"{usual:.1%} from their median. Fit it with fewer factors, or with a later --start"
        )
