"""Limits on what a portfolio may hold."""

import numpy as np
from jaxtyping import Bool, Float


def beyond_microcaps(caps: Float[np.ndarray, " N"], share: float) -> Bool[np.ndarray, " N"]:
    """All but the smallest stocks, which together make up at most `share` of the total cap."""
    known = np.sort(caps[~np.isnan(caps)]).astype(np.float64)
    if not len(known):
        return np.zeros(len(caps), bool)
    return caps >= known[np.searchsorted(known.cumsum(), share * known.sum(), side="right")]
