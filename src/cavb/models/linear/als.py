"""Alternating least squares for r ≈ ZΓf, on the monthly moments alone."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float64
from scipy.linalg import cho_factor, cho_solve

from cavb.errors import FitError
from cavb.panel import Moments
from cavb.panel.moments import RANK_TOLERANCE, pseudo_inverse


@dataclass(frozen=True, eq=False)
class Solution:
    """`explained` is the fall in the sum of squares, at the start and after each iteration."""

    gamma: Float64[np.ndarray, "L K"]
    factors: Float64[np.ndarray, "months K"]
    explained: list[float]
    converged: bool


def whiten(moments: Moments) -> tuple[Float64[np.ndarray, "P L"], Moments]:
    """A basis of uncorrelated characteristics, in which copied or summed columns count once.

    Returns the basis, and the moments in it of the months that have returns.
    """
    values, vectors = np.linalg.eigh(moments.zz.sum(axis=0) / moments.count.sum())
    spanned = values > RANK_TOLERANCE * values[-1]
    basis = vectors[:, spanned] / np.sqrt(values[spanned])
    moments = moments[moments.count > 0]
    return basis, Moments(basis.T @ moments.zz @ basis, moments.zr @ basis, moments.count)


def regress(
    gamma: Float64[np.ndarray, "L columns"], moments: Moments, k: int
) -> Float64[np.ndarray, "*months columns"]:
    """Each month's cross-sectional regression of r on ZΓ; the shortest solution if it has many.

    A column of Γ beyond the first `k` holds the alphas, and its factor is fixed at one.
    """
    return _explain(gamma, moments, k)[0]


def alternate(
    moments: Moments, k: int, alpha: bool, tolerance: float, max_iterations: int
) -> Solution:
    months, width = moments.zr.shape
    if k + alpha > min(months, width):
        raise FitError(
            f"{k} factors{' and alphas' * alpha} need {k + alpha} months and independent "
            f"characteristics, and there are {months} and {width}. Ask for fewer with --factors"
        )
    portfolios = moments.zr / np.sqrt(moments.count)[:, None]
    gamma = np.pad(
        np.linalg.svd(portfolios, full_matrices=False).Vh[:k].T, ((0, 0), (0, int(alpha)))
    )
    factors, total = _explain(gamma, moments, k)
    if not total > 0:
        raise FitError("the training months have no variation in returns to explain")
    explained, stride = [total], 1.0
    for _ in range(max_iterations):
        step = _best_gamma(gamma, factors, moments) - gamma
        # Weak factors make plain steps creep, so stride further for as long as that pays.
        factors, total = _explain(gamma + stride * step, moments, k)
        if stride > 1 and total <= explained[-1]:
            stride = 1.0
            factors, total = _explain(gamma + step, moments, k)
        gamma, factors = orthonormalise(gamma + stride * step, factors, k)
        explained.append(total)
        stalled = total - explained[-2] <= tolerance * total
        if stalled and stride == 1:
            return Solution(gamma, factors, explained, converged=True)
        stride = 1.0 if stalled else 1.5 * stride
    return Solution(gamma, factors, explained, converged=False)


def orthonormalise(
    gamma: Float64[np.ndarray, "L columns"], factors: Float64[np.ndarray, "months columns"], k: int
) -> tuple[Float64[np.ndarray, "L columns"], Float64[np.ndarray, "months columns"]]:
    """The same fitted values from orthonormal loadings, and alphas that are orthogonal to them."""
    axes, triangle = np.linalg.qr(gamma)
    axes[:, k:] *= triangle.diagonal()[k:]
    triangle[k:, k:] = 1
    return axes, factors @ triangle.T


def normal_matrix(
    factors: Float64[np.ndarray, "months K"], moments: Moments
) -> Float64[np.ndarray, "K*L K*L"]:
    """The blocks of Σ ff' ⊗ Z'Z on and above its diagonal, from one matrix product."""
    k, width = factors.shape[1], moments.zr.shape[1]
    rows, columns = np.triu_indices(k)
    blocks = (factors[:, rows] * factors[:, columns]).T @ moments.zz.reshape(len(factors), -1)
    normal = np.zeros((k * width, k * width))
    normal.reshape(k, width, k, width)[rows, :, columns, :] = blocks.reshape(-1, width, width)
    return normal


def _explain(
    gamma: Float64[np.ndarray, "L columns"], moments: Moments, k: int
) -> tuple[Float64[np.ndarray, "*months columns"], float]:
    """The factors, and by how much they lower the sum of squared returns."""
    gram = gamma.T @ (moments.zz.reshape(-1, len(gamma)) @ gamma).reshape(*moments.zr.shape, -1)
    products = moments.zr @ gamma
    targets = products[..., :k] - gram[..., :k, k:].sum(axis=-1)
    factors = np.ones_like(products)
    factors[..., :k] = (pseudo_inverse(gram[..., :k, :k]) @ targets[..., None])[..., 0]
    return factors, float(np.vdot(factors, 2 * products - (gram @ factors[..., None])[..., 0]))


def _best_gamma(
    gamma: Float64[np.ndarray, "L K"], factors: Float64[np.ndarray, "months K"], moments: Moments
) -> Float64[np.ndarray, "L K"]:
    """Solve Σ (ff' ⊗ Z'Z) vec Γ = Σ f ⊗ Z'r."""
    normal = normal_matrix(factors, moments)
    # A slight pull towards the last Γ holds still the directions that thin months leave open,
    # and vanishes at the solution.
    pull = RANK_TOLERANCE * normal.diagonal()
    pull += RANK_TOLERANCE * pull.max()
    normal.flat[:: len(normal) + 1] += pull
    cholesky = cho_factor(normal.T, lower=True, overwrite_a=True, check_finite=False)
    target = (factors.T @ moments.zr).ravel() + pull * gamma.T.ravel()
    return cho_solve(cholesky, target, check_finite=False).reshape(-1, len(gamma)).T
