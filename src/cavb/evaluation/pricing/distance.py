"""Sharpe ratios with hindsight: that of some factors, and that of the errors that they leave."""

import numpy as np
from jaxtyping import Float64

from cavb.evaluation.pricing.joint import GRS, AlphaTests, Factors, Returns, column_norms
from cavb.evaluation.significance import REDUNDANT


def hansen_jagannathan(returns: Returns, factors: Factors) -> tuple[float, GRS] | None:
    """The distance of the best discount factor 1 − b'(f − E f) from those that price the assets.

    This is Kan and Robotti's (2008) form for excess returns: the highest monthly Sharpe ratio
    of a portfolio with no betas. The test is that such portfolios have no alphas once the
    factors' means are set to the best premia, which is Shanken's (1985) F without a zero-beta
    rate. None if the assets are no more than the factors, and so fitted exactly.
    """
    assets, means = _whitened(returns)
    common, _ = _whitened(factors)
    betas = assets.T @ common / len(returns)
    premia, _, rank, _ = np.linalg.lstsq(betas, means)
    hedged = np.linalg.svd(betas).U[:, rank:]
    test = AlphaTests(common + premia).grs((assets + means) @ hedged) if hedged.size else None
    return None if test is None else (float(np.linalg.norm(means @ hedged)), test)


def squared_sharpe(factors: Factors) -> tuple[float, float]:
    """The highest annual squared Sharpe ratio of a fixed mix, and the same less its bias.

    The mix is chosen with hindsight. For normal returns the second figure is unbiased.
    """
    months, means = len(factors), _whitened(factors)[1]
    squared, count = float(means @ means), len(means)
    return 12 * squared, 12 * (squared * (months - count - 2) - count) / months


def _whitened(returns: Returns) -> tuple[Returns, Float64[np.ndarray, " rank"]]:
    """Uncorrelated portfolios with a variance of one: their centred returns, and their means."""
    scaled = returns / column_norms(returns)
    means, root = scaled.mean(axis=0), len(returns) ** 0.5
    left, sizes, right = np.linalg.svd(scaled - means, full_matrices=False)
    kept = sizes**2 > REDUNDANT
    return root * left[:, kept], root * (right[kept] @ means) / sizes[kept]
