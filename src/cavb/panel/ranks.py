"""The ranks of one month's values."""

import numpy as np
from jaxtyping import Float, Float64


def centred_ranks(values: Float[np.ndarray, " N"]) -> Float64[np.ndarray, " N"]:
    """Ties share their mean rank, and NaN stays NaN."""
    ranks, known = np.full(len(values), np.nan), ~np.isnan(values)
    # scipy.stats has this, but takes over a second to import, and every run would pay.
    _, ties, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks[known] = (counts.cumsum() - (counts + known.sum()) / 2)[ties]
    return ranks
