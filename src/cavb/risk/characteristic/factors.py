"""The factors' returns: each month's regression of returns on the characteristics and sectors."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Float64
from scipy.linalg import eigh, solve

from cavb.panel import Past
from cavb.panel.moments import with_constant

# A factor's return is shrunk as if so many more stocks had an exposure of one and a return of zero.
# The share of the month's stocks that is added keeps near copies of a characteristic together.
PRIOR_STOCKS, PRIOR_SHARE = 8.0, 0.007
SECTOR_PRIOR_STOCKS = 4.0
HALF_LIFE = 48
# Older months hardly count.
MONTHS_USED = 4 * HALF_LIFE
# A month with this many stocks counts for half of a full one.
THIN_MONTH = 30


def exposures(past: Past, width: int, sectors: Sequence[str]) -> Float64[np.ndarray, "N K"]:
    """The first `width` characteristics, a constant for the market, and each sector."""
    styles = with_constant(past.characteristics[:, :width])
    return np.hstack([styles, past.sectors[:, None] == np.array(sectors)]) if sectors else styles


def regress(
    design: Float64[np.ndarray, "N K"],
    returns: Float[np.ndarray, " N"],
    weights: Float[np.ndarray, " N"],
    width: int,
) -> tuple[Float64[np.ndarray, " K"], Float64[np.ndarray, "K K"]]:
    """A weighted ridge regression's slopes and cross-products. The market's is not shrunk."""
    roots = np.sqrt(weights / weights.mean())
    weighted = design * roots[:, None]
    gram = weighted.T @ weighted
    penalties = np.full(len(gram), SECTOR_PRIOR_STOCKS)
    penalties[:width], penalties[width] = PRIOR_STOCKS + PRIOR_SHARE * len(design), 0
    return solve(gram + np.diag(penalties), (roots * returns) @ weighted, assume_a="pos"), gram


def covariance_root(
    returns: Float64[np.ndarray, "months K"], counts: Float[np.ndarray, " months"]
) -> Float64[np.ndarray, "rank K"]:
    """An R whose R'R is the factors' second moments, in which older months count for less."""
    returns, counts = returns[-MONTHS_USED:], counts[-MONTHS_USED:]
    weights = 0.5 ** (np.arange(len(counts))[::-1] / HALF_LIFE) * counts / (counts + THIN_MONTH)
    root = returns * np.sqrt(weights / max(weights.sum(), 1e-12))[:, None]
    return np.asarray(np.linalg.qr(root, mode="r")) if len(root) > root.shape[1] else root


def largest_directions(
    root: Float64[np.ndarray, "rank K"], gram: Float64[np.ndarray, "K K"], count: int
) -> Float64[np.ndarray, "K count"]:
    """The mixes of exposures that carry the most risk among stocks with those cross-products."""
    if len(root) <= count:
        return root.T
    largest = len(root) - count, len(root) - 1
    return root.T @ eigh(root @ gram @ root.T, subset_by_index=largest)[1]
