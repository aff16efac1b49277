"""Tests that many alphas are all zero, from monthly excess returns.

linearmodels has only the large-sample χ² test, which rejects far too often unless the months are
many times the assets.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float64

from cavb.evaluation.significance import REDUNDANT

FLIPS = 1999
# The one-sided 5% point of the normal, beyond which residuals do not pass for normal and iid.
DOUBT = 1.645

Returns = Float[np.ndarray, "months assets"]
Factors = Float[np.ndarray, "months factors"]


class GRS(NamedTuple):
    """`f_p_value` is the textbook's. `p_value` is the same unless there is a `doubt` about its
    assumptions, and then comes from sign flips."""

    statistic: float
    restrictions: int
    f_p_value: float
    p_value: float
    doubt: str | None


@dataclass(frozen=True, eq=False)
class AlphaTests:
    """Tests on these `factors`. They start from the regressions that have no intercept."""

    factors: Factors

    @property
    def spare_months(self) -> int:
        """The months less the factors. The GRS test needs fewer assets than this."""
        return len(self.factors) - self._basis.shape[1]

    def grs(self, returns: Returns) -> GRS | None:
        """The test of Gibbons, Ross and Shanken (1989).

        Any mix of the assets that repeats the factors or other assets is no restriction, and is
        left out. None if that leaves nothing.
        """
        from scipy.special import fdtrc

        portfolios = orthonormal(self._residuals(returns), column_norms(returns))
        if not (count := portfolios.shape[1]):
            return None
        # α'Σ⁻¹α / (1 + the factors' squared Sharpe ratio) is R²/(1 − R²) of this projection.
        alphas = self._intercept @ portfolios
        r2, freedom = min(float(alphas @ alphas), 1 - 1e-12), self.spare_months - count
        statistic = freedom / count * r2 / (1 - r2)
        f_p_value = float(fdtrc(count, freedom, statistic))
        doubt = self._doubt(portfolios - np.outer(self._intercept, alphas))
        p_value = self._sign_flip(portfolios) if doubt else f_p_value
        return GRS(statistic, count, f_p_value, p_value, doubt)

    def squared_t(self, returns: Returns) -> float | None:
        """The p-value, by sign flips, of the sum of the alphas' squared t-ratios.

        It inverts no covariance, so the assets may outnumber the months. None if every asset is
        a mix of the factors.
        """
        residuals = self._residuals(returns)
        norms = np.linalg.norm(residuals, axis=0)
        kept = norms**2 > REDUNDANT * column_norms(returns) ** 2
        return self._sign_flip(residuals[:, kept] / norms[kept]) if kept.any() else None

    def _doubt(self, residuals: Returns) -> str | None:
        """What, if anything, shows that residuals are not normal and iid.

        If they are, these checks are independent of the F statistic, which so stays exact.
        """
        portfolios, space = orthonormal(residuals), self.spare_months - 1
        months, count = portfolios.shape
        if not 0 < count < space:
            return None
        # Mardia's kurtosis, from each month's share of the residuals, which has a beta law.
        shares = (portfolios**2).sum(axis=1) / (self._freedom - self._intercept**2).clip(1e-8)
        mean = count / space
        excess = np.mean((shares - mean) ** 2) / (2 * mean * (1 - mean) / (space + 2)) - 1
        if excess > DOUBT * np.sqrt((2 + 4 / min(count, space - count)) / months):
            return "have fat tails or changing volatility"
        autocorrelation = np.sum(portfolios[1:] * portfolios[:-1]) / count + 1 / months
        if autocorrelation > DOUBT * np.sqrt((1 - mean) / count / months):
            return "are autocorrelated"
        return None

    def _sign_flip(self, residuals: Returns) -> float:
        """How often residuals with random signs give as large a sum of squared alphas.

        All assets share a sign for a block of months. That keeps their correlation, their fat
        tails, their changing volatility and most of any autocorrelation.
        """
        observed = np.sum((self._intercept @ residuals) ** 2)
        # The factors' largest months have their residuals shrunk most, and are often the wildest.
        flipped = self._flipped_squares(residuals / np.sqrt(self._freedom)[:, None])
        return (1 + np.count_nonzero(flipped >= observed * self._flipped_variances)) / (1 + FLIPS)

    def _flipped_squares(self, series: Returns) -> Float64[np.ndarray, " flips"]:
        starts, signs = _block_signs(len(series))
        blocks = np.add.reduceat(self._intercept[:, None] * series, starts)
        if blocks.shape[1] > len(blocks):  # The same sums of squares, from fewer columns.
            blocks = np.linalg.qr(blocks.T).R.T
        flipped = signs @ blocks
        return np.einsum("ij,ij->i", flipped, flipped)

    @cached_property
    def _flipped_variances(self) -> Float64[np.ndarray, " flips"]:
        """Flipped weights lie partly along the factors, where residuals have no variance."""
        return 1 - self._flipped_squares(self._basis)

    @cached_property
    def _basis(self) -> Float64[np.ndarray, "months rank"]:
        return orthonormal(self.factors)

    @cached_property
    def _freedom(self) -> Float64[np.ndarray, " months"]:
        """One less each month's leverage."""
        return (1 - (self._basis**2).sum(axis=1)).clip(1e-8)

    @cached_property
    def _intercept(self) -> Float64[np.ndarray, " months"]:
        """Each month's weight in an alpha, scaled to a sum of squares of one."""
        weights = self._residuals(np.ones((len(self.factors), 1)))
        return (weights / column_norms(weights))[:, 0]

    def _residuals(self, returns: Returns) -> Returns:
        return returns - self._basis @ (self._basis.T @ returns)


def orthonormal(series: Returns, norms: np.ndarray | None = None) -> Returns:
    """A basis of the columns' span, less what is negligible beside their `norms`."""
    scaled = series / (column_norms(series) if norms is None else norms)
    left, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    return left[:, sizes**2 > REDUNDANT]


def column_norms(series: Returns) -> Float64[np.ndarray, " assets"]:
    """What to divide by for a sum of squares of one; a column of zeros stays as it is."""
    norms = np.linalg.norm(series, axis=0)
    return np.where(norms > 0, norms, 1)


@cache
def _block_signs(months: int) -> tuple[np.ndarray, Float64[np.ndarray, "flips blocks"]]:
    """Where each block of ∛T months starts, and the signs, which are the same every time."""
    starts = np.arange(0, months, round(months ** (1 / 3)))
    return starts, np.random.default_rng(0).choice([-1.0, 1.0], (FLIPS, len(starts)))
