"""What one month's ranking of stocks was worth."""

import numpy as np
from jaxtyping import Bool, Float, Float64

from cavb.evaluation.portfolios import decile_weights

# A decile of one or two stocks earns their luck, so it must hold three.
FEWEST_RANKED = 30


def can_rank(forecasts: Float[np.ndarray, " N"]) -> bool:
    """Whether there are stocks enough for deciles, and their forecasts differ."""
    return len(forecasts) >= FEWEST_RANKED and bool(forecasts.max() > forecasts.min())


def enough_months(traded: int, months: int) -> bool:
    """Whether a portfolio is scored. One that is mostly in cash says little about its forecasts."""
    return 2 * traded >= months


def top_decile(
    forecasts: Float[np.ndarray, " N"], sizes: Float[np.ndarray, " N"]
) -> Float64[np.ndarray, " N"]:
    """Weights in proportion to `sizes`. A stock with no size or no forecast is not ranked.

    They are all zero in a month that cannot be ranked.
    """
    ranked = (sizes > 0) & ~np.isnan(forecasts)
    weights = np.zeros(len(forecasts))
    if can_rank(forecasts[ranked]):
        held = decile_weights(forecasts[ranked]) * sizes[ranked]
        weights[ranked] = held / held.sum()
    return weights


def decile_returns(
    forecasts: Float[np.ndarray, " N"],
    sizes: Float[np.ndarray, " N"],
    returns: Float[np.ndarray, " N"],
) -> Float64[np.ndarray, " 10"]:
    """From the lowest forecasts to the highest; NaN in a month that cannot be ranked.

    The two ends are those of `top_decile`, and the eight between share the other stocks equally.
    """
    ranked = (sizes > 0) & ~np.isnan(forecasts)
    if not can_rank(forecasts[ranked]):
        return np.full(10, np.nan)
    stocks, sizes = int(ranked.sum()), sizes[ranked].astype(np.float64)
    _, ties, counts = np.unique(forecasts[ranked], return_inverse=True, return_counts=True)
    edges = np.r_[0, np.linspace(stocks // 10, stocks - stocks // 10, 9), stocks]

    def by_decile(values: np.ndarray) -> np.ndarray:
        # Interpolation splits tied stocks between the deciles that they straddle.
        running = np.r_[0, np.bincount(ties, values).cumsum()]
        return np.diff(np.interp(edges, np.r_[0, counts.cumsum()], running))

    return by_decile(sizes * np.nan_to_num(returns[ranked])) / by_decile(sizes)


def beyond_microcaps(caps: Float[np.ndarray, " N"], share: float) -> Bool[np.ndarray, " N"]:
    """All but the smallest stocks, which together make up at most `share` of the total cap."""
    known = np.sort(caps[~np.isnan(caps)]).astype(np.float64)
    if not len(known):
        return np.zeros(len(caps), bool)
    return caps >= known[np.searchsorted(known.cumsum(), share * known.sum(), side="right")]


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
