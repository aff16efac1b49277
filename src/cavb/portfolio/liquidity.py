"""Each stock's spread and volume, with the gaps filled. An unknown stock is dear and illiquid."""

from itertools import chain

import numpy as np
from jaxtyping import Float64

from cavb.panel import Past
from cavb.panel.sides import without_repeats

# A stock with no value counts as worse than all but this share of the month's stocks.
WORST_SHARE = 0.05


def half_spreads(past: Past) -> Float64[np.ndarray, " N"]:
    """What crossing the spread costs for each dollar traded; zero if no spread is known."""
    spreads = _filled(past, "spreads", 1 - WORST_SHARE)
    return np.zeros(len(past.ids)) if spreads is None else spreads / 2


def daily_volumes(past: Past) -> Float64[np.ndarray, " N"] | None:
    """The value traded in a day, which may be zero; None if no volume is known."""
    return _filled(past, "volumes", WORST_SHARE)


def _filled(past: Past, side: str, quantile: float) -> Float64[np.ndarray, " N"] | None:
    """A month in which no stock has a value takes those of the last month that had any."""
    is_left_out = without_repeats(getattr(past, side)).ndim == 0  # And so in every earlier month.
    months = chain([past], () if is_left_out else (each.past for each in reversed(past.earlier)))
    source = next((each for each in months if _is_given(getattr(each, side))), None)
    if source is None:
        return None
    known = values = getattr(source, side).astype(np.float64)
    if source is not past:
        _, now, then = np.intersect1d(past.ids, source.ids, return_indices=True)
        values = np.full(len(past.ids), np.nan)
        values[now] = known[then]
    gaps = np.isnan(values)
    return np.where(gaps, np.quantile(known[known > 0], quantile), values) if gaps.any() else values


def _is_given(column: np.ndarray) -> bool:
    return bool((without_repeats(column) > 0).any())
