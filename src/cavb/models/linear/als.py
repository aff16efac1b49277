"""Alternating least squares for r ≈ ZΓf, on the monthly moments alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float64
from scipy.linalg import cho_factor, cho_solve

from cavb.errors import FitError
from cavb.panel import Moments
from cavb.panel.moments import RANK_TOLERANCE, pseudo_inverse
from cavb.panel.unformed import WIDE

# The most quasi-Newton steps in one iteration.
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Solution:
    """`gamma` has a row for each of the moments' columns, and `factors` one for each month.

    `explained` is the fall in the sum of squares, at the start and after each iteration.
    """

    gamma: Float64[np.ndarray, "L K"]
    factors: Float64[np.ndarray, "months K"]
    explained: list[float]
    converged: bool


class _Point(NamedTuple):
    """Γ in the whitened basis, with its best factors and Z'Z Γ in the original one."""

    gamma: Float64[np.ndarray, "D columns"]
    factors: Float64[np.ndarray, "months columns"]
    exposures: Float64[np.ndarray, "months columns L"]
    explained: float


@dataclass(frozen=True, eq=False)
class _Problem:
    """`basis` makes the columns in use uncorrelated, so that copied or summed ones count once.

    The moments stay as they are: turning them all would cost more than the fit.
    """

    moments: Moments
    basis: Float64[np.ndarray, "L D"]
    k: int
    tolerance: float

    def at(self, gamma: Float64[np.ndarray, "D columns"]) -> _Point:
        gamma, _ = orthonormalise(gamma, np.zeros_like(gamma), self.k)
        return _Point(gamma, *_explain(self.basis @ gamma, self.moments, self.k))

    def principal(self, portfolios: Float64[np.ndarray, "months D"]) -> Float64[np.ndarray, "D K"]:
        """The answer, were each month's Z'Z the same multiple of the identity."""
        if self.basis.shape[1] > max(WIDE + 1, len(portfolios)):
            scaled = portfolios / np.sqrt(self.moments.count.clip(1))[:, None]
            return np.linalg.svd(scaled, full_matrices=False).Vh[: self.k].T
        second = (portfolios.T / self.moments.count.clip(1)) @ portfolios
        return np.linalg.eigh(second).eigenvectors[:, ::-1][:, : self.k]

    def quick_step(self, point: _Point) -> _Point:
        """`principal` of the portfolios that such months would give, with today's residuals."""
        residuals = _residuals(point.factors, point.exposures, self.moments)
        fitted = point.factors @ point.gamma.T * self.moments.count[:, None]
        return self.at(self.principal(fitted + residuals @ self.basis))

    def best_gamma(self, point: _Point) -> Float64[np.ndarray, "D columns"]:
        """Solve Σ (ff' ⊗ Z'Z) vec Γ = Σ f ⊗ Z'r."""
        if len(self.basis) > WIDE + 1:
            return self.climb(point)
        normal = normal_matrix(point.factors, self.moments, self.basis)
        # A slight pull towards the last Γ holds still the directions that thin months leave open,
        # and vanishes at the solution.
        pull = RANK_TOLERANCE * normal.diagonal()
        pull += RANK_TOLERANCE * pull.max()
        normal.flat[:: len(normal) + 1] += pull
        cholesky = cho_factor(normal.T, lower=True, overwrite_a=True, check_finite=False)
        target = (point.factors.T @ self.moments.zr @ self.basis).ravel()
        solved = cho_solve(cholesky, target + pull * point.gamma.T.ravel(), check_finite=False)
        return solved.reshape(-1, len(point.gamma)).T

    def climb(self, point: _Point) -> Float64[np.ndarray, "D columns"]:
        """A better Γ by L-BFGS, where the normal matrix is too large to factorise.

        Each trial has its own best factors, so it does not creep as alternation does when the
        weights are many for the returns.
        """
        from scipy.optimize import minimize

        # In these units, the curvature is about one in every direction.
        values, vectors = np.linalg.eigh(point.factors.T * self.moments.count @ point.factors)
        units = vectors * np.sqrt(point.explained / values.clip(RANK_TOLERANCE * values[-1]))
        start = self.basis @ point.gamma

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            change = units @ step.reshape(len(units), -1) @ self.basis.T
            # Only the change is rounded to float32, so the error fades as the steps do.
            exposures = point.exposures + self.moments.times(change, rough=True)
            factors, explained = _solve(start + change.T, exposures, self.moments, self.k)
            slope = units.T @ factors.T @ _residuals(factors, exposures, self.moments) @ self.basis
            return 1 - explained / point.explained, -2 * slope.ravel() / point.explained

        options = {"maxiter": _MOST_STEPS, "ftol": self.tolerance, "gtol": 0}
        step = minimize(loss, np.zeros(point.gamma.size), (), "L-BFGS-B", True, options=options).x
        return point.gamma + (units @ step.reshape(len(units), -1)).T


def whitening(moments: Moments, used: Bool[np.ndarray, " L"]) -> Float64[np.ndarray, "L D"]:
    """A basis in which the `used` columns are uncorrelated. The other rows are zero."""
    values, vectors = np.linalg.eigh(moments.total()[used][:, used] / moments.count.sum())
    spanned = values > RANK_TOLERANCE * values[-1]
    basis = np.zeros((len(used), spanned.sum()))
    basis[used] = vectors[:, spanned] / np.sqrt(values[spanned])
    return basis


def regress(
    gamma: Float64[np.ndarray, "L columns"], moments: Moments, k: int
) -> Float64[np.ndarray, "*months columns"]:
    """Each month's cross-sectional regression of r on ZΓ; the shortest solution if it has many.

    A column of Γ beyond the first `k` holds the alphas, and its factor is fixed at one.
    """
    return _explain(gamma, moments, k)[0]


def alternate(
    moments: Moments,
    basis: Float64[np.ndarray, "L D"],
    k: int,
    alpha: bool,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Cheap steps for as long as they converge fast, then exact ones, which alone may end it."""
    months, width = np.count_nonzero(moments.count), basis.shape[1]
    if k + alpha > min(months, width):
        raise FitError(
            f"{k} factors{' and alphas' * alpha} need {k + alpha} months and independent "
            f"characteristics, and there are {months} and {width}. Ask for fewer with --factors"
        )
    problem = _Problem(moments, basis, k, tolerance)
    point = problem.at(np.pad(problem.principal(moments.zr @ basis), ((0, 0), (0, int(alpha)))))
    if not point.explained > 0:
        raise FitError("the training months have no variation in returns to explain")
    explained, last_gain = [point.explained], np.inf
    while not alpha and len(explained) <= max_iterations:
        trial = problem.quick_step(point)
        if (gain := trial.explained - point.explained) > 0:
            point = trial
            explained.append(point.explained)
        if not tolerance * point.explained < gain < last_gain / 2:
            break
        last_gain = gain

    stride, converged = 1.0, False
    while not converged and len(explained) <= max_iterations:
        step = problem.best_gamma(point) - point.gamma
        # Weak factors make plain steps creep, so stride further for as long as that pays.
        trial = problem.at(point.gamma + stride * step)
        if stride > 1 and trial.explained <= point.explained:
            stride, trial = 1.0, problem.at(point.gamma + step)
        stalled = trial.explained - point.explained <= tolerance * trial.explained
        point, converged = trial, stalled and stride == 1
        explained.append(point.explained)
        stride = 1.0 if stalled else 1.5 * stride
    return Solution(basis @ point.gamma, point.factors, explained, converged)


def orthonormalise(
    gamma: Float64[np.ndarray, "L columns"], factors: Float64[np.ndarray, "months columns"], k: int
) -> tuple[Float64[np.ndarray, "L columns"], Float64[np.ndarray, "months columns"]]:
    """The same fitted values from orthonormal loadings, and alphas that are orthogonal to them."""
    axes, triangle = np.linalg.qr(gamma)
    axes[:, k:] *= triangle.diagonal()[k:]
    triangle[k:, k:] = 1
    return axes, factors @ triangle.T


def normal_matrix(
    factors: Float64[np.ndarray, "months K"], moments: Moments, basis: Float64[np.ndarray, "L D"]
) -> Float64[np.ndarray, "K*D K*D"]:
    """The blocks of Σ ff' ⊗ Z'Z on and above its diagonal, from one matrix product."""
    k, width = factors.shape[1], basis.shape[1]
    rows, columns = np.triu_indices(k)
    blocks = (factors[:, rows] * factors[:, columns]).T @ moments.zz.reshape(len(factors), -1)
    blocks = basis.T @ blocks.reshape(-1, len(basis), len(basis)) @ basis
    normal = np.zeros((k * width, k * width))
    normal.reshape(k, width, k, width)[rows, :, columns, :] = blocks
    return normal


def _explain(
    gamma: Float64[np.ndarray, "L columns"], moments: Moments, k: int
) -> tuple[Float64[np.ndarray, "*months columns"], Float64[np.ndarray, "*months columns L"], float]:
    """The factors, Γ'Z'Z, and by how much the factors lower the sum of squared returns."""
    exposures = moments.times(np.ascontiguousarray(gamma.T))
    factors, explained = _solve(gamma, exposures, moments, k)
    return factors, exposures, explained


def _solve(
    gamma: Float64[np.ndarray, "L columns"], exposures: np.ndarray, moments: Moments, k: int
) -> tuple[Float64[np.ndarray, "*months columns"], float]:
    gram, products = exposures @ gamma, moments.zr @ gamma
    targets = products[..., :k] - gram[..., :k, k:].sum(axis=-1)
    factors = np.ones_like(products)
    factors[..., :k] = (pseudo_inverse(gram[..., :k, :k]) @ targets[..., None])[..., 0]
    explained = np.vdot(factors, 2 * products - (gram @ factors[..., None])[..., 0])
    return factors, float(explained)


def _residuals(
    factors: np.ndarray, exposures: np.ndarray, moments: Moments
) -> Float64[np.ndarray, "months L"]:
    """Each month's Z'(r − ZΓf)."""
    return moments.zr - (factors[:, None] @ exposures)[:, 0]
