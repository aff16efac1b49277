"""The objective of CAVB's factor network: the evidence lower bound of the month's portfolios."""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cavb.models.networks.blocks import MONTH, SIZE, Blocks
from cavb.models.networks.factors import FactorPenalty
from cavb.models.networks.layers import MLP, Dense, Weights
from cavb.models.networks.losses import gaussian_nll
from cavb.models.networks.posterior import (
    Discriminator,
    Encoder,
    adversary_loss,
    divergence,
    standard_noise,
)
from cavb.models.networks.trainer import Objective, Players

# Draws of f for each month in a batch.
DRAWS = 8


class Decoder(eqx.Module):
    """Rebuilds the encoder's input from f, with an error variance that is learned."""

    linear: Dense
    hidden: MLP
    log_scale: Weights

    def __init__(
        self, rng: np.random.Generator, outputs: int, k: int, units: int, scale: float, bias: bool
    ) -> None:
        offset = np.zeros(outputs, np.float32) if bias else None
        self.linear = Dense(np.eye(k, outputs, dtype=np.float32), offset)
        self.hidden = MLP(rng, [k, units, outputs], jnp.tanh, bias=bias)
        self.log_scale = np.array(np.log(scale), np.float32)

    def __call__(self, factors: Float[Array, "*draws K"]) -> Float[Array, "*draws D"]:
        return self.linear(factors) + self.hidden(factors)


class Inference(eqx.Module):
    """The part of an objective that draws factors and weighs them against their prior.

    The first player holds the encoder. The second, if there is one, is the discriminator.
    """

    kl_weight: float
    k: int = eqx.field(static=True)

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        return standard_noise(rng, batches, 2, blocks, DRAWS, self.k)

    def __call__(
        self, players: Players, x: Any, noise: Array, floored: bool = False
    ) -> tuple[Float[Array, "blocks draws K"], Float[Array, " blocks"]]:
        encoder = players[0].encoder
        discriminator: Discriminator | None = players[1] if len(players) > 1 else None
        draws = encoder(x, noise[0])
        return draws, self.kl_weight * divergence(encoder, discriminator, x, draws, floored)

    def adversary_loss(self, players: Players, x: Any, noise: Array) -> Array:
        return adversary_loss(players[1], x, players[0].encoder(x, noise[0]), noise[1])


class FactorNetwork(NamedTuple):
    encoder: Encoder
    decoder: Decoder


class EvidenceBound(Objective):
    """Equation 10, with each month weighted by its number of stocks, as the R² is."""

    inference: Inference
    inputs: Float[Weights, "months D"]
    scales: Float[Weights, " D"]
    dimensions: int
    mean_stocks: float
    penalty: FactorPenalty

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        return self.inference.noise(rng, batches, blocks)

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        if player == 1:
            return self.inference.adversary_loss(players, self.inputs[blocks[:, MONTH]], noise)
        bound = self._weighted(players, blocks, noise, False).mean() / self.mean_stocks
        return bound + self.penalty(players[0].encoder.mean)

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        return self._weighted(players, blocks, noise, True).sum(), blocks[:, SIZE].sum(dtype=float)

    def _weighted(self, players: Players, blocks: Blocks, noise: Any, floored: bool) -> Array:
        decoder, x = players[0].decoder, self.inputs[blocks[:, MONTH]]
        draws, kl = self.inference(players, x, noise, floored)
        errors = (x[:, None] - decoder(draws)) * self.scales
        # The floor matters only when K factors rebuild the input exactly.
        log_scale = jnp.maximum(decoder.log_scale, np.log(0.01))
        bound = gaussian_nll(errors, log_scale, self.dimensions).mean(axis=1) + kl
        return bound * blocks[:, SIZE]
