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
    """`explained` is the sum of squared fitted returns, at the start and after each iteration."""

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
    gamma: Float64[np.ndarray, "L K"], moments: Moments
) -> Float64[np.ndarray, "*months K"]:
    """Each month's cross-sectional regression of r on ZΓ; the shortest solution if it has many."""
    zzg = (moments.zz.reshape(-1, len(gamma)) @ gamma).reshape(*moments.zr.shape, -1)
    return (pseudo_inverse(gamma.T @ zzg) @ (moments.zr @ gamma)[..., None])[..., 0]


def alternate(moments: Moments, k: int, tolerance: float, max_iterations: int) -> Solution:
    months, width = moments.zr.shape
    if k > min(months, width):
        raise FitError(
            f"{k} factors need as many months and independent characteristics, and there are "
            f"{months} and {width}. Ask for fewer with --factors"
        )
    portfolios = moments.zr / np.sqrt(moments.count)[:, None]
    gamma = np.linalg.svd(portfolios, full_matrices=False).Vh[:k].T
    factors, total = _explain(gamma, moments)
    if not total > 0:
        raise FitError("the training months have no variation in returns to explain")
    explained, stride = [total], 1.0
    for _ in range(max_iterations):
        step = _best_gamma(gamma, factors, moments) - gamma
        # Weak factors make plain steps creep, so stride further for as long as that pays.
        factors, total = _explain(gamma + stride * step, moments)
        if stride > 1 and total <= explained[-1]:
            stride = 1.0
            factors, total = _explain(gamma + step, moments)
        gamma, triangle = np.linalg.qr(gamma + stride * step)
        factors = factors @ triangle.T
        explained.append(total)
        stalled = total - explained[-2] <= tolerance * total
        if stalled and stride == 1:
            return Solution(gamma, factors, explained, converged=True)
        stride = 1.0 if stalled else 1.5 * stride
    return Solution(gamma, factors, explained, converged=False)


def _explain(
    gamma: Float64[np.ndarray, "L K"], moments: Moments
) -> tuple[Float64[np.ndarray, "months K"], float]:
    factors = regress(gamma, moments)
    return factors, float(np.vdot(moments.zr @ gamma, factors))


def _best_gamma(
    gamma: Float64[np.ndarray, "L K"], factors: Float64[np.ndarray, "months K"], moments: Moments
) -> Float64[np.ndarray, "L K"]:
    """Solve Σ (ff' ⊗ Z'Z) vec Γ = Σ f ⊗ Z'r, with one matrix product and one Cholesky solve."""
    width, k = gamma.shape
    rows, columns = np.triu_indices(k)
    blocks = (factors[:, rows] * factors[:, columns]).T @ moments.zz.reshape(len(factors), -1)
    normal = np.zeros((k * width, k * width))
    normal.reshape(k, width, k, width)[rows, :, columns, :] = blocks.reshape(-1, width, width)
    # A slight pull towards the last Γ holds still the directions that thin months leave open,
    # and vanishes at the solution.
    pull = RANK_TOLERANCE * normal.diagonal().max()
    normal.flat[:: k * width + 1] += pull
    cholesky = cho_factor(normal.T, lower=True, overwrite_a=True, check_finite=False)
    target = factors.T @ moments.zr + pull * gamma.T
    return cho_solve(cholesky, target.ravel(), check_finite=False).reshape(k, width).T
