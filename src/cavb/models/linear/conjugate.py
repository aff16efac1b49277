"""IPCA's step in Γ by conjugate gradients, where its normal matrix is too large to factorise."""

import numpy as np
from jaxtyping import Float64

from cavb.panel import Moments
from cavb.panel.moments import pseudo_inverse

# A step ends once its squared gradient has fallen to this share. The next one goes on from there.
SHARE_LEFT, MOST_PRODUCTS = 1e-2, 50


def gamma_step(
    factors: Float64[np.ndarray, "months K"],
    exposures: Float64[np.ndarray, "months K L"],
    moments: Moments,
    basis: Float64[np.ndarray, "L D"],
) -> Float64[np.ndarray, "D K"]:
    """The change in Γ that best fits these `factors`. `exposures` are today's Γ'Z'Z.

    In the `basis` each month's Z'Z is about its count times the identity, which is the
    preconditioner.
    """
    residuals = moments.zr - (factors[:, None] @ exposures)[:, 0]
    gradient = factors.T @ residuals @ basis
    preconditioner = pseudo_inverse(factors.T * moments.count @ factors)
    step, direction = np.zeros_like(gradient), preconditioner @ gradient
    size = first = np.vdot(gradient, direction)
    for _ in range(MOST_PRODUCTS):
        slopes = factors @ (direction @ basis.T)
        curved = factors.T @ moments.times(slopes[:, None], rough=True)[:, 0] @ basis
        if not (curvature := np.vdot(direction, curved)) > 0:
            break
        step += size / curvature * direction
        gradient -= size / curvature * curved
        scaled = preconditioner @ gradient
        size, last = np.vdot(gradient, scaled), size
        if size <= SHARE_LEFT * first:
            break
        direction = scaled + size / last * direction
    return step.T
