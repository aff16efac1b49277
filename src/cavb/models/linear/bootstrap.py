"""The wild bootstrap behind IPCA's tests for alpha and for each characteristic.

Each draw multiplies every month's managed-portfolio residuals by one Student-t number. In place
of running the least squares again, it takes one Newton step from the fit. The step is linear in
the multipliers, so all the draws of a test are a single matrix product.
"""

import numpy as np
from jaxtyping import Float64
from scipy.linalg import orth

from cavb.models.linear.als import normal_matrix, regress
from cavb.panel import Moments
from cavb.panel.moments import pseudo_inverse

DEGREES_OF_FREEDOM = 5


def student_multipliers(
    rng: np.random.Generator, draws: int, months: int
) -> Float64[np.ndarray, "draws months"]:
    variance = DEGREES_OF_FREEDOM / (DEGREES_OF_FREEDOM - 2)
    return rng.standard_t(DEGREES_OF_FREEDOM, (draws, months)) / np.sqrt(variance)


def influence(
    gamma: Float64[np.ndarray, "L columns"], moments: Moments, k: int
) -> Float64[np.ndarray, "months L columns"]:
    """How far each month's residuals move Γ, leaving aside moves that only rotate the factors.

    The first `k` columns of `gamma` must be orthonormal. A further one holds the alphas.
    """
    (months, width), columns = moments.zr.shape, gamma.shape[1]
    loadings, factors = gamma[:, :k], regress(gamma, moments, k)
    residuals = moments.zr - (moments.zz @ (factors @ gamma.T)[..., None])[..., 0]
    exposures = moments.zz @ loadings

    # The Hessian of the sum of squares in Γ, with each month's factors solved out.
    cross = factors[:, :, None, None] * exposures[:, None]
    cross[:, range(k), :, range(k)] -= residuals
    cross = cross.reshape(months, columns * width, k)
    solved = cross @ pseudo_inverse(loadings.T @ exposures)
    upper = np.triu(normal_matrix(factors, moments, np.eye(width)))
    hessian = upper + np.triu(upper, 1).T - np.tensordot(solved, cross, ([0, 2], [0, 2]))

    spanned = orth(moments.zz.sum(axis=0), rcond=1e-10)
    free = np.kron(np.eye(columns), orth(spanned - loadings @ (loadings.T @ spanned), rcond=1e-5))
    scores = (factors[:, :, None] * residuals[:, None]).reshape(months, -1)
    steps = np.linalg.solve(free.T @ hessian @ free, (scores @ free).T).T @ free.T
    # Fitted residuals are smaller than true errors, by the degrees of freedom that the fit used.
    return steps.reshape(months, columns, width).mT * np.sqrt(months / (months - columns))


def p_values(
    estimates: Float64[np.ndarray, "tests D"],
    influences: Float64[np.ndarray, "months tests D"],
    multipliers: Float64[np.ndarray, "draws months"],
) -> Float64[np.ndarray, " tests"]:
    """Of the hypothesis that each estimate is zero, with its sum of squares as the statistic."""
    beyond = [
        (((multipliers @ influences[:, test]) ** 2).sum(axis=1) >= estimate @ estimate).sum()
        for test, estimate in enumerate(estimates)
    ]
    return (1 + np.array(beyond)) / (1 + len(multipliers))
