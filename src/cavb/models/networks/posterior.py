"""The posterior over a month's factors: Gaussian, or implicit and trained adversarially.

Adversarial variational Bayes follows Mescheder, Nowozin and Geiger (2017).
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Float, Float32

from cavb.models.networks.factors import FactorLayer
from cavb.models.networks.layers import MLP, Dense, Weights, normal
from cavb.models.networks.losses import discriminator_loss, gaussian_kl


def standard_noise(rng: np.random.Generator, *shape: int) -> Float32[np.ndarray, "*months draws K"]:
    """Normal draws whose mean is exactly zero and whose variance exactly one, in each month.

    That makes the moments of a Gaussian posterior exact from a handful of draws.
    """
    noise = normal(rng, shape[-2], *shape[:-2], shape[-1])
    noise -= noise.mean(axis=0)
    noise /= np.sqrt((noise**2).mean(axis=0))
    return np.ascontiguousarray(np.moveaxis(noise, 0, -2))


def _joined(
    x: Float[Array, "months D"], draws: Float[Array, "months draws K"], layers: tuple[Dense, Dense]
) -> Array:
    """A layer on x and each draw side by side, without repeating x for every draw."""
    return layers[0](x)[:, None] + layers[1](draws)


class Warp(eqx.Module):
    """A network of the returns and the noise, which can bend the noise into any shape."""

    entry: tuple[Dense, Dense]
    rest: MLP

    def __init__(self, rng: np.random.Generator, inputs: int, k: int, units: int) -> None:
        self.entry = Dense.random(rng, inputs, units), Dense.random(rng, k, units, bias=False)
        self.rest = MLP(rng, [units, units, k], jax.nn.elu)

    def __call__(self, x: Float[Array, "months D"], noise: Float[Array, "months draws K"]) -> Array:
        return self.rest(jax.nn.elu(_joined(x, noise, self.entry)))


class Encoder(eqx.Module):
    """f = m(x) + s(x)·(ε + warp(x, ε)). With no warp this is a VAE's Gaussian encoder.

    The warp is centred over a month's draws, so m(x) is the posterior mean.
    """

    mean: FactorLayer
    log_scale: Weights
    widening: MLP
    warp: Warp | None

    def __init__(
        self,
        rng: np.random.Generator,
        mean: FactorLayer,
        scales: Float[np.ndarray, " K"],
        units: int,
        implicit: bool,
    ) -> None:
        inputs = len(mean.linear.weight)
        self.mean = mean
        self.log_scale = np.log(scales).astype(np.float32)
        self.widening = MLP(rng, [inputs, units, len(scales)], jnp.tanh)
        self.warp = Warp(rng, inputs, len(scales), units) if implicit else None

    def gaussian(self, x: Float[Array, "months D"]) -> tuple[Array, Array]:
        """m(x) and log s(x). The latter is bounded, so a crash cannot blow up the scale."""
        return self.mean(x), self.widening(x) + self.log_scale

    def __call__(
        self, x: Float[Array, "months D"], noise: Float[Array, "months draws K"]
    ) -> Float[Array, "months draws K"]:
        mean, log_scale = self.gaussian(x)
        if self.warp is not None:
            warp = self.warp(x, noise)
            noise = noise + warp - warp.mean(axis=1, keepdims=True)
        return mean[:, None] + jnp.exp(log_scale)[:, None] * noise


class Discriminator(eqx.Module):
    """Section 2.1 of the paper: a linear layer on (x, f), residual ELU blocks, a linear output."""

    entry: tuple[Dense, Dense]
    blocks: tuple[Dense, ...]
    exit: Dense

    def __init__(self, rng: np.random.Generator, inputs: int, k: int, units: int) -> None:
        self.entry = Dense.random(rng, inputs, units), Dense.random(rng, k, units, bias=False)
        self.blocks = tuple(Dense.random(rng, units, units) for _ in range(2))
        self.exit = Dense.random(rng, units, 1, gain=0)

    def __call__(
        self, x: Float[Array, "months D"], draws: Float[Array, "months draws K"]
    ) -> Float[Array, "months draws"]:
        hidden = _joined(x, draws, self.entry)
        for block in self.blocks:
            hidden = jax.nn.elu(block(hidden) + hidden)
        return self.exit(hidden)[..., 0]


def _standardise(draws: Float[Array, "months draws K"]) -> tuple[Array, Array]:
    """Adaptive contrast: no gradient flows through the month's mean and standard deviation."""
    fixed = stop_gradient(draws)
    scale = jnp.sqrt(fixed.var(axis=1, keepdims=True) + 1e-12)
    return (draws - fixed.mean(axis=1, keepdims=True)) / scale, scale[:, 0]


def divergence(
    encoder: Encoder,
    discriminator: Discriminator | None,
    x: Float[Array, "months D"],
    draws: Float[Array, "months draws K"],
    floored: bool = False,
) -> Float[Array, " months"]:
    """KL(q(f|x) ‖ N(0, I)): exact for a Gaussian encoder, and otherwise estimated.

    The discriminator judges only how far the standardised draws are from Gaussian; the rest is
    analytic. `floored` keeps its part from going below zero, as it may on months it has not seen.
    """
    if discriminator is None:
        return gaussian_kl(*encoder.gaussian(x))
    standard, scale = _standardise(draws)
    judged = discriminator(x, standard).mean(axis=1)
    analytic = ((draws**2 - standard**2).mean(axis=1) / 2 - jnp.log(scale)).sum(axis=-1)
    return analytic + (jnp.maximum(judged, 0) if floored else judged)


def adversary_loss(
    discriminator: Discriminator,
    x: Float[Array, "months D"],
    draws: Float[Array, "months draws K"],
    contrast: Float[Array, "months draws K"],
) -> Float[Array, ""]:
    logits = discriminator(x, jnp.concatenate([_standardise(draws)[0], contrast], axis=1))
    return discriminator_loss(*jnp.split(logits, 2, axis=1))
