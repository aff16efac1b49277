"""The limits that every portfolio has unless it is told otherwise."""

import numpy as np
from jaxtyping import Bool, Float, Float64

from cavb.panel import Past
from cavb.portfolio.liquidity import daily_volumes
from cavb.portfolio.optimiser import Bounds, Leverage, Limit

MAX_LEVERAGE = 3.0
# No position passes this share of the capital, nor a rule's this many times 1 / N.
MAX_WEIGHT, MAX_MULTIPLE = 0.05, 20
# No position is built beyond this many days of the stock's volume.
MAX_DAYS_VOLUME = 5.0
# For that limit, a capital that is not given is taken for this share of all stocks' daily volume.
ASSUMED_CAPITAL = 0.05


def beyond_microcaps(caps: Float[np.ndarray, " N"], share: float) -> Bool[np.ndarray, " N"]:
    """All but the smallest stocks, which together make up at most `share` of the total cap."""
    known = np.sort(caps[~np.isnan(caps)]).astype(np.float64)
    if not len(known):
        return np.zeros(len(caps), bool)
    return caps >= known[np.searchsorted(known.cumsum(), share * known.sum(), side="right")]


def investable(past: Past, microcap_share: float | None) -> Bool[np.ndarray, " N"]:
    """The stocks beyond the microcaps, or all of them if there is no share."""
    if microcap_share is None:
        return np.ones(len(past.ids), bool)
    return beyond_microcaps(past.caps, microcap_share)


def liquid_weights(
    past: Past, aum: float | None, days: float = MAX_DAYS_VOLUME
) -> Float64[np.ndarray, " N"]:
    """The weight that is `days` of each stock's volume; infinite if no volume is known."""
    volumes = daily_volumes(past)
    if volumes is None or not volumes.any():
        return np.full(len(past.ids), np.inf)
    return days * volumes / (aum or ASSUMED_CAPITAL * volumes.sum())


def rule_limits(
    past: Past, known: Bool[np.ndarray, " N"], held: Float[np.ndarray, " N"], aum: float | None
) -> list[Limit]:
    """Those of the banded and mean-variance rules, for the `known` stocks.

    A stock whose volume dries up is not dumped, since that is when selling costs most.
    """
    largest, liquid = min(MAX_WEIGHT, MAX_MULTIPLE / known.sum()), liquid_weights(past, aum)
    lower, upper = np.minimum(-liquid, held)[known], np.maximum(liquid, held)[known]
    return [
        Bounds("weight", lower=lower.clip(min=-largest), upper=upper.clip(max=largest)),
        Leverage("leverage", upper=MAX_LEVERAGE),
    ]


def within_caps(
    weights: Float[np.ndarray, " N"], past: Past, aum: float | None
) -> Float64[np.ndarray, " N"]:
    """Weights that no optimiser made, cut to the stocks' volumes and then scaled down together."""
    liquid = liquid_weights(past, aum)
    weights = weights.astype(np.float64).clip(-liquid, liquid)
    sizes = np.abs(weights)
    return weights / max(1, sizes.sum() / MAX_LEVERAGE, sizes.max(initial=0) / MAX_WEIGHT)
