"""How well a month's forecasts ranked its stocks."""

import numpy as np
from jaxtyping import Float


def rank_correlation(forecasts: Float[np.ndarray, " N"], returns: Float[np.ndarray, " N"]) -> float:
    """Spearman's, over the stocks that have both. NaN if either side does not vary."""
    observed = ~np.isnan(returns) & ~np.isnan(forecasts)
    first, second = _centred_ranks(forecasts[observed]), _centred_ranks(returns[observed])
    scale = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale else np.nan


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    # scipy.stats has this, but takes over a second to import, and every run would pay.
    _, ties, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts + len(values)) / 2)[ties]
