"""Joint tests of alphas, and the Hansen-Jagannathan distance, from monthly excess returns.

linearmodels has only the large-sample χ² forms of these, which reject far too often unless the
months are many times the assets.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float64

from cavb.evaluation.significance import REDUNDANT, SIZE

FLIPS = 1999

Returns = Float[np.ndarray, "months assets"]
Factors = Float[np.ndarray, "months factors"]


class Test(NamedTuple):
    statistic: float
    p_value: float


class Distance(NamedTuple):
    """`critical` is the distance that luck alone exceeds 5% of the time."""

    distance: float
    critical: float
    p_value: float


@dataclass(frozen=True, eq=False)
class AlphaTests:
    """Tests that some returns all have an alpha of zero on these `factors`.

    They start from the regressions that have no intercept, as the null hypothesis says.
    """

    factors: Factors

    @cached_property
    def _basis(self) -> Float64[np.ndarray, "months rank"]:
        return orthonormal(self.factors)

    @property
    def spare_months(self) -> int:
        """The months less the factors. The GRS test needs fewer assets than this."""
        return len(self.factors) - self._basis.shape[1]

    def residuals(self, returns: Returns) -> Returns:
        return returns - self._basis @ (self._basis.T @ returns)

    def unspanned(self, returns: Returns) -> Float64[np.ndarray, "months rank"]:
        """Orthonormal portfolios of the residuals.

        They leave out any mix of the assets that repeats the factors or other assets.
        """
        return orthonormal(self.residuals(returns), _norms(returns))

    def standardised(self, returns: Returns) -> Returns:
        """Each asset's residuals with a sum of squares of one, unless the factors repeat it."""
        residuals = self.residuals(returns)
        norms = np.linalg.norm(residuals, axis=0)
        kept = norms**2 > REDUNDANT * _norms(returns) ** 2
        return residuals[:, kept] / norms[kept]

    @cached_property
    def _intercept(self) -> Float64[np.ndarray, " months"]:
        """Each month's weight in an alpha, scaled to a sum of squares of one."""
        weights = self.residuals(np.ones((len(self.factors), 1)))[:, 0]
        return weights / np.linalg.norm(weights)

    def grs(self, unspanned: Float64[np.ndarray, "months rank"]) -> Test:
        """The F test of Gibbons, Ross and Shanken (1989). It is exact for normal iid errors."""
        from scipy.special import fdtrc

        # α'Σ⁻¹α / (1 + the factors' squared Sharpe ratio) is R²/(1 − R²) of this projection.
        r2 = min(float(np.sum((self._intercept @ unspanned) ** 2)), 1 - 1e-12)
        assets = unspanned.shape[1]
        freedom = self.spare_months - assets
        statistic = freedom / assets * r2 / (1 - r2)
        return Test(statistic, float(fdtrc(assets, freedom, statistic)))

    def sign_flip(self, residuals: Returns) -> float:
        """The p-value of the sum of squared alphas, among those of residuals with random signs.

        All assets share a sign for a block of months. That keeps their correlation, their fat
        tails and their changing volatility, and most of any autocorrelation. Of the `unspanned`
        portfolios this is a test of the GRS statistic, and of `standardised` ones of the sum of
        squared t's, which allows more assets than months.
        """
        sums = self._flipped_squares(residuals) / self._flipped_variances
        return float(np.mean(sums >= sums[0] * (1 - 1e-9)))

    def _flipped_squares(self, series: Returns) -> Float64[np.ndarray, " flips"]:
        starts, signs = _block_signs(len(series))
        blocks = np.add.reduceat(self._intercept[:, None] * series, starts)
        if blocks.shape[1] > len(blocks):  # The same sums of squares, from fewer columns.
            blocks = np.linalg.qr(blocks.T, mode="r").T
        flipped = signs @ blocks
        return np.einsum("ij,ij->i", flipped, flipped)

    @cached_property
    def _flipped_variances(self) -> Float64[np.ndarray, " flips"]:
        """Flipped weights are partly along the factors, where the residuals have no variance.

        Without this correction the flipped sums would be too small, and the test too eager.
        """
        return 1 - self._flipped_squares(self._basis)


def hansen_jagannathan(returns: Returns, factors: Factors) -> Distance | None:
    """The distance of the best discount factor 1 − b'(f − E f) from those that price the assets.

    This is Kan and Robotti's (2008) form for excess returns: the highest monthly Sharpe ratio
    of the pricing errors that are left by any premia. The test is Shanken's (1985) F, without
    a zero-beta rate. None if the assets are no more than the factors, and so fitted exactly.
    """
    from scipy.special import fdtrc, fdtri

    months = len(returns)
    # In these units the assets and the factors each have the identity as their covariance.
    assets, asset_means = _whitened(returns)
    common, _ = _whitened(factors)
    betas = assets.T @ common / months
    premia, _, rank, _ = np.linalg.lstsq(betas, asset_means)
    if not (restrictions := len(betas) - int(rank)):
        return None
    squared = np.sum((asset_means - betas @ premia) ** 2)
    freedom = months - len(betas)
    scale = (1 + premia @ premia) * restrictions / freedom
    critical = scale * fdtri(restrictions, freedom, 1 - SIZE)
    return Distance(squared**0.5, critical**0.5, fdtrc(restrictions, freedom, squared / scale))


def squared_sharpe(factors: Factors) -> tuple[float, float]:
    """The highest annual squared Sharpe ratio of a fixed mix, and the same less its bias.

    The mix is chosen with hindsight. For normal returns the second figure is unbiased.
    """
    months, means = len(factors), _whitened(factors)[1]
    squared, count = float(means @ means), len(means)
    return 12 * squared, 12 * (squared * (months - count - 2) - count) / months


def orthonormal(series: Returns, norms: np.ndarray | None = None) -> Returns:
    """A basis of the columns' span, less what is negligible beside their `norms`."""
    scaled = series / (_norms(series) if norms is None else norms)
    left, sizes, _ = np.linalg.svd(scaled, full_matrices=False)
    return left[:, sizes**2 > REDUNDANT]


def _whitened(returns: Returns) -> tuple[Returns, Float64[np.ndarray, " rank"]]:
    """Uncorrelated portfolios with a variance of one: their centred returns, and their means."""
    scaled = returns / _norms(returns)
    means, root = scaled.mean(axis=0), len(returns) ** 0.5
    left, sizes, right = np.linalg.svd(scaled - means, full_matrices=False)
    kept = sizes**2 > REDUNDANT
    return root * left[:, kept], root * (right[kept] @ means) / sizes[kept]


def _norms(series: Returns) -> Float64[np.ndarray, " assets"]:
    norms = np.linalg.norm(series, axis=0)
    return np.where(norms > 0, norms, 1)


@cache
def _block_signs(months: int) -> tuple[np.ndarray, Float64[np.ndarray, "flips blocks"]]:
    """Where each block of ∛T months starts, and the signs. The first row is the data as they are.

    The seed is fixed, so that a p-value is the same every time.
    """
    starts = np.arange(0, months, round(months ** (1 / 3)))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (FLIPS + 1, len(starts)))
    signs[0] = 1
    return starts, signs
