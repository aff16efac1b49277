"""The losses, as plain functions. Equation numbers are those of Liu, Huang and Ruf (2025)."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float


def observed_total(
    losses: Float[Array, "blocks rows"], observed: Bool[Array, "blocks rows"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The sum of the losses of the rows that have a return, and their number."""
    return jnp.where(observed, losses, 0).sum(), observed.sum(dtype=jnp.float32)


def check_loss(
    returns: Float[Array, " *rows"], quantiles: Float[Array, "J *rows"], levels: Sequence[float]
) -> Float[Array, " *rows"]:
    """Equation 12's ρ_τ(r − q), averaged over the levels τ."""
    errors = returns - quantiles
    taus = np.array(levels, np.float32).reshape(-1, *[1] * returns.ndim)
    return (errors * (taus - (errors < 0))).mean(axis=0)


def step_weights(levels: Sequence[float]) -> Float[np.ndarray, " J"]:
    """The mass of each quantile in the step distribution: the gaps between midpoints of τ."""
    midpoints = (np.array(levels[1:]) + np.array(levels[:-1])) / 2
    return np.diff(midpoints, prepend=0, append=1).astype(np.float32)


def contrastive_loss(
    anchors: Float[Array, "J U rows"], views: Float[Array, "J U rows"], temperature: float
) -> Float[Array, ""]:
    """Equation 9 as its prose has it: head j must pick out head j among all the view's heads."""
    anchors, views = (
        x * jax.lax.rsqrt((x**2).sum(axis=1, keepdims=True) + 1e-6) for x in (anchors, views)
    )
    similarity = (anchors[:, None] * views).sum(axis=2) / temperature
    matching = (anchors * views).sum(axis=1) / temperature
    return (jax.nn.logsumexp(similarity, axis=1) - matching).mean()


def gaussian_nll(
    errors: Float[Array, "*draws D"], log_scale: Float[Array, ""], dimensions: float
) -> Float[Array, " *draws"]:
    """Equation 10's squared error as a negative log-likelihood, up to a constant."""
    return (errors**2).sum(axis=-1) * jnp.exp(-2 * log_scale) / 2 + dimensions * log_scale


def gaussian_kl(
    mean: Float[Array, "*months K"], log_scale: Float[Array, "*months K"]
) -> Float[Array, " *months"]:
    """The divergence of a Gaussian with independent coordinates from N(0, I)."""
    return ((mean**2 + jnp.exp(2 * log_scale) - 1) / 2 - log_scale).sum(axis=-1)


def discriminator_loss(posterior: Float[Array, "..."], contrast: Float[Array, "..."]) -> Array:
    """Equation 11. At its minimum the logits are the log ratio of the two densities."""
    return jax.nn.softplus(-posterior).mean() + jax.nn.softplus(contrast).mean()
