"""Portfolios from a month's ranking of the stocks."""

import numpy as np
from jaxtyping import Float, Float64, Int

# A decile of one or two stocks earns their luck, so it must hold three.
FEWEST_RANKED = 30


def can_rank(forecasts: Float[np.ndarray, " N"]) -> bool:
    """Whether there are stocks enough for deciles, and their forecasts differ."""
    return len(forecasts) >= FEWEST_RANKED and bool(forecasts.max() > forecasts.min())


def enough_months(traded: int, months: int) -> bool:
    """Whether a portfolio is scored. One that is mostly in cash says little about its forecasts."""
    return 2 * traded >= months


def decile_weights(forecasts: Float[np.ndarray, " N"]) -> Float64[np.ndarray, " N"]:
    """Equal weights, summing to one, on the highest tenth: N // 10 stocks, and at least one.

    Stocks tied at the boundary share the places that are left, so their order never matters.
    """
    if not len(forecasts):
        return np.zeros(0)
    places = max(len(forecasts) // 10, 1)
    boundary = np.partition(forecasts, -places)[-places]
    above, tied = forecasts > boundary, forecasts == boundary
    return (above + tied * (places - above.sum()) / tied.sum()) / places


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


def decile_edges(stocks: int | Int[np.ndarray, " sorts"]) -> Float64[np.ndarray, "*sorts 11"]:
    """The number of stocks below each decile, and then all of them."""
    inner = np.linspace(stocks // 10, stocks - stocks // 10, 9)
    return np.array([0 * stocks, *inner, stocks]).T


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
    edges = decile_edges(stocks)

    def by_decile(values: np.ndarray) -> np.ndarray:
        # Interpolation splits tied stocks between the deciles that they straddle.
        running = np.r_[0, np.bincount(ties, values).cumsum()]
        return np.diff(np.interp(edges, np.r_[0, counts.cumsum()], running))

    return by_decile(sizes * np.nan_to_num(returns[ranked])) / by_decile(sizes)


def buffered_weights(
    forecasts: Float[np.ndarray, " N"], held: Float[np.ndarray, " N"], buffer: float
) -> Float64[np.ndarray, " N"]:
    """A dollar each side. A stock enters from an outer decile, and stays while it is within the
    outer `buffer` share. At a buffer of a tenth these are the plain deciles."""
    if not can_rank(forecasts):
        return np.zeros(len(forecasts))

    def side(forecasts: np.ndarray, held: np.ndarray) -> np.ndarray:
        weights = decile_weights(forecasts)
        places = int(buffer * len(forecasts) + 1e-9)
        first_out = np.partition(forecasts, -places - 1)[-places - 1]
        weights[(held > 0) & (forecasts > first_out)] = 1 / (len(forecasts) // 10)
        return weights / weights.sum()

    return side(forecasts, held) - side(-forecasts, -held)
