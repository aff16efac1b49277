"""Whether a month's stocks can tell the factors apart.

A month's Gram matrix is β'β/N. If characteristics are missing, constant or collinear in it, some
mix of the factors moves its stocks hardly at all, and the regression makes that mix as large as it
likes. That does no harm in the month itself. It is absurd on the loadings of another month, the
`target`, whose stocks the same mix does move.
"""

import numpy as np
from jaxtyping import Bool, Float64

from cavb.panel import Moments
from cavb.panel.moments import RANK_TOLERANCE

# The least variance that a mix of loadings may have in a month, as a share of the target's.
WEAKEST = 0.1


def gram_matrices(
    slopes: Float64[np.ndarray, "P+1 K"], moments: Moments
) -> Float64[np.ndarray, "*months K K"]:
    """For the loadings Z·`slopes` of the stocks that have a return."""
    return moments.times(slopes.T) @ slopes / np.maximum(moments.count, 1)[..., None, None]


def identifies(
    grams: Float64[np.ndarray, "*months K K"], target: Float64[np.ndarray, "*members K K"]
) -> Bool[np.ndarray, " *months"]:
    """Whether every mix of loadings varies enough. A matrix that is unknown, as NaN, passes."""
    rounding = RANK_TOLERANCE * np.nan_to_num(np.linalg.trace(target))
    return np.linalg.eigvalsh(np.nan_to_num(grams - WEAKEST * target))[..., 0] >= -rounding


def identified_part(
    factors: Float64[np.ndarray, "months K"],
    grams: Float64[np.ndarray, "months K K"],
    target: Float64[np.ndarray, "K K"],
) -> Float64[np.ndarray, "months K"]:
    """The factors without the mixes that their months cannot identify."""
    values, vectors = np.linalg.eigh(grams + target)
    sizes = np.sqrt(np.where(values > RANK_TOLERANCE * values[:, -1:], values, np.inf))
    whitening = vectors / sizes[:, None]
    # Each mix's variance in the month, as a share of that in the month and the target together.
    shares, turn = np.linalg.eigh(whitening.mT @ grams @ whitening)
    mixes = whitening @ turn * (shares < WEAKEST / (1 + WEAKEST))[:, None]
    return factors - (mixes @ mixes.mT @ (grams + target) @ factors[..., None])[..., 0]


def identifying_months(
    slopes: Float64[np.ndarray, "P+1 K"], moments: Moments
) -> Bool[np.ndarray, " months"]:
    """Those that pass against their own average, or all with returns if too few pass."""
    grams = gram_matrices(slopes, moments)
    passed = identifies(grams, np.average(grams, axis=0, weights=moments.count))
    return passed if passed.sum() >= slopes.shape[1] else moments.count > 0
