"""The factors' covariance in the month to come, from the record of their portfolios' returns.

Each `Basis` portfolio has a specific variance of one, so its factor variance is what it has shown
beyond that. Its returns are in units of specific volatility, so they rise and fall with it.
"""

import numpy as np
from jaxtyping import Float64

from cavb.risk.full.design import Basis
from cavb.risk.full.record import MONTHS_USED, MonthRecord, stacked

HALF_LIFE, REGIME_HALF_LIFE = 36, 3
# The power to which the last months' turbulence, against the usual, carries on.
MARKET_REGIME, OTHER_REGIME = 0.4, 0.6
# A portfolio's variance starts as the median one's for so many months, and its mean as zero.
PRIOR_MONTHS, MEAN_PRIOR_MONTHS = 3, 12
# With no record, the market's variance and another factor's, as shares of a stock's specific one.
USUAL_MARKET, USUAL_OTHER = 0.25, 0.002
# The correlations' eigenvalues move this share of the way to their cross-validated values.
FOLDS, SHRINKAGE = 5, 0.7
# An estimate that is too low costs more than one too high, in returns over forecast volatility.
MARGIN = 1.12


def covariance_root(
    months: list[MonthRecord], basis: Basis, stocks: int, styles: slice
) -> Float64[np.ndarray, "K rank"]:
    """An R whose RR' is the covariance. `styles` are the factors that may be near copies."""
    size = len(basis.presence)
    (factors, rest, presence), counts = stacked(months[-MONTHS_USED:], size)
    ages = np.arange(len(counts))[::-1]
    trust = np.minimum(counts / stocks, 1)
    weights, recent = (trust * 0.5 ** (ages / life) for life in (HALF_LIFE, REGIME_HALF_LIFE))
    usual_stocks = np.average(counts, weights=weights) if len(counts) else stocks

    # Principal components of the exposures have nearly uncorrelated returns, to shrink towards.
    axes, own = np.eye(size), basis.loadings[styles, styles]
    axes[styles, styles] = np.linalg.eigh(own @ own.T)[1]
    returns, presence = (factors @ basis.loadings.T + rest) @ axes, presence @ axes**2
    means = weights @ returns / (weights @ presence + MEAN_PRIOR_MONTHS)
    returns[:, 1:] -= (presence * means)[:, 1:]

    variances = _variances(weights @ returns**2, weights @ presence, usual_stocks)
    standardised = returns / np.sqrt(variances)
    covariance = _correlations(standardised, weights) * np.sqrt(np.outer(variances, variances))
    values, vectors = np.linalg.eigh(covariance)
    # A factor's share of its portfolio's variance grows with the number of stocks.
    root = vectors[:, values > 1] * np.sqrt((values[values > 1] - 1) * stocks / usual_stocks)
    regime = _regime(recent @ returns**2, recent @ presence * variances)
    return basis.mixes @ axes @ (root * np.sqrt(MARGIN * regime)[:, None])


def _variances(squares: np.ndarray, months: np.ndarray, stocks: float) -> Float64[np.ndarray, " K"]:
    """A factor that came late is judged on its own months, and taken for a usual one until then."""
    known = np.flatnonzero(months[1:] > 0.5) + 1
    usual = np.median(squares[known] / months[known]) if len(known) else 1 + USUAL_OTHER * stocks
    variances = (squares + PRIOR_MONTHS * max(usual, 1e-6)) / (months + PRIOR_MONTHS)
    variances[0] = (squares[0] + 0.5 * (1 + USUAL_MARKET * stocks)) / (months[0] + 0.5)
    return np.asarray(variances)


def _correlations(
    standardised: Float64[np.ndarray, "months K"], weights: Float64[np.ndarray, " months"]
) -> Float64[np.ndarray, "K K"]:
    """A sample's calmest directions are calm partly by chance, and an optimiser would seek them.

    So each eigenvector gets the variance that its like had in months left out of the sample.
    """
    from scipy.optimize import isotonic_regression  # It takes long to load.

    rows = standardised * np.sqrt(weights / (weights.sum() + PRIOR_MONTHS))[:, None]
    unseen = np.diag((1 - (rows**2).sum(axis=0)).clip(0))
    folds = [rows[::-1][fold::FOLDS] for fold in range(FOLDS)]
    parts = [fold.T @ fold + unseen / FOLDS for fold in folds]
    whole, left_out = np.sum(parts, axis=0), np.zeros(len(unseen))
    for part in parts:
        vectors = np.linalg.eigh(whole - part)[1]
        left_out += (part @ vectors * vectors).sum(axis=0)
    values, vectors = np.linalg.eigh(whole)
    values += SHRINKAGE * (isotonic_regression(left_out).x - values)
    shrunk = (vectors * values) @ vectors.T
    return np.asarray(shrunk / np.sqrt(np.outer(np.diag(shrunk), np.diag(shrunk))))


def _regime(found: np.ndarray, expected: np.ndarray) -> Float64[np.ndarray, " K"]:
    """A multiple of variance for the market and one for the rest, from the last months' squares."""

    def ratio(factors: slice) -> float:
        total = expected[factors].sum()
        return float(np.clip(found[factors].sum() / total, 0.25, 9)) if total > 1e-9 else 1.0

    multiples = np.full(len(found), ratio(slice(1, None)) ** OTHER_REGIME)
    multiples[0] = ratio(slice(1)) ** MARKET_REGIME
    return multiples
