"""How well a month's forecasts ranked its stocks."""

import numpy as np
from jaxtyping import Float

from cavb.panel.ranks import centred_ranks


def rank_correlation(forecasts: Float[np.ndarray, " N"], returns: Float[np.ndarray, " N"]) -> float:
    """Spearman's, over the stocks that have both. NaN if either side does not vary."""
    observed = ~np.isnan(returns) & ~np.isnan(forecasts)
    return correlation(centred_ranks(forecasts[observed]), centred_ranks(returns[observed]))


def correlation(first: Float[np.ndarray, " N"], second: Float[np.ndarray, " N"]) -> float:
    """Pearson's, over the stocks that have both. NaN if either side does not vary."""
    both = ~np.isnan(first + second)
    if not both.any():
        return np.nan
    first, second = first[both], second[both]
    first, second = first - first.mean(), second - second.mean()
    scale = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / scale) if scale else np.nan
