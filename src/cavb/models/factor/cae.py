"""The conditional autoencoder (Gu, Kelly and Xiu 2021), CA0 to CA3."""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Float

from cavb.models.base import Fitted
from cavb.models.linear.portfolios import EncoderInput
from cavb.models.networks.blocks import BLOCK_ROWS, MONTH, Blocks, Rows, map_rows, row_blocks
from cavb.models.networks.encoder_model import EncoderModel, FittedEncoder
from cavb.models.networks.factors import FactorLayer, FactorPenalty, infer_factors
from cavb.models.networks.layers import Trunk, Weights
from cavb.models.networks.losses import observed_total
from cavb.models.networks.trainer import Objective, Players, Trainer
from cavb.panel import CrossSection, Past, Window


class Autoencoder(eqx.Module):
    """The factors are portfolios: one linear layer with no bias."""

    beta: Trunk
    portfolios: FactorLayer


class SquaredError(Objective):
    rows: Rows
    inputs: Float[Weights, "months D"]
    l1: float
    penalty: FactorPenalty

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        total, _ = self.score(players, blocks, noise)
        return (
            total / (len(blocks) * BLOCK_ROWS)
            + self.l1 * players[0].beta.l1()
            + self.penalty(players[0].portfolios)
        )

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        (network,) = players
        batch = self.rows.gather(blocks)
        factors = network.portfolios(self.inputs[blocks[:, MONTH]])
        fitted = network.beta.dot(batch.characteristics, factors)
        return observed_total((batch.returns - fitted) ** 2, batch.observed)


_loadings = jax.jit(Trunk.__call__)


class FittedCAE(FittedEncoder):
    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        loadings = map_rows(_loadings, self.network.beta, past.characteristics)
        return loadings * self.info["return_scale"]

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        return infer_factors(self.network.portfolios, self.inputs(month))


@dataclass(frozen=True, kw_only=True)
class CAE(EncoderModel):
    """`hidden` lists the beta network's hidden layers: none is CA0, and (32, 16, 8) is CA3."""

    description = (
        "A conditional autoencoder: loadings from a network, and factors linear in returns"
    )

    hidden: tuple[int, ...] = (32,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("hidden")

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedCAE

    def build(self, rng: np.random.Generator, inputs: EncoderInput) -> Autoencoder:
        beta = Trunk(rng, inputs.columns, [*self.hidden, self.k], last_gain=0.1)
        return Autoencoder(beta, FactorLayer.on(rng, inputs, self.k))

    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted:
        inputs = EncoderInput.learn(self.encoder_input, train, self.k, centred=False)
        rows = Rows.of(train)
        (network,) = trainer.train(
            "autoencoder",
            SquaredError(
                rows,
                inputs.table(train.through(validation)),
                self.l1_on(train),
                FactorPenalty.on(inputs, self.factor_penalty),
            ),
            (self.started_on(train, self.build(trainer.rng, inputs)),),
            (row_blocks(train), row_blocks(validation)),
            self.schedule_on(train),
        )
        return self._package(network, inputs, trainer, return_scale=rows.scale)
