"""The objectives of CAVB's beta network: given the factors, or jointly with their encoder."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from cavb.models.networks.blocks import BLOCK_ROWS, FIRST_ROW, MONTH, SIZE, Blocks, Rows
from cavb.models.networks.factor_objective import Inference
from cavb.models.networks.factors import FactorPenalty
from cavb.models.networks.heads import BetaEncoder, QuantileNetwork
from cavb.models.networks.layers import Weights, normal, spread_over
from cavb.models.networks.losses import check_loss, contrastive_loss, observed_total
from cavb.models.networks.posterior import Encoder
from cavb.models.networks.trainer import Objective, Players

# The rows of each block that the contrastive loss sees.
CONTRASTED_ROWS = 2

# The check loss is a log-likelihood, as the divergence needs, once it is summed over the heads and
# divided by its asymmetric Laplace scale. For returns of unit size that scale is about a quarter.
LAPLACE_SCALE = 0.25


class BetaNetwork(NamedTuple):
    """`twin` is the paper's encoder P. It sees noised characteristics, in training only."""

    quantiles: QuantileNetwork
    twin: BetaEncoder | None


class QuantileLoss(eqx.Module):
    """The part of an objective that is equation 12: check loss plus contrastive loss."""

    rows: Rows
    columns: Weights
    widths: Float[Weights, " months"]
    l1: float
    contrastive: float
    temperature: float
    input_noise: float

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        if not self.contrastive:
            return None
        shape, columns = (batches, blocks, CONTRASTED_ROWS), np.asarray(self.columns)
        shocks = normal(rng, *shape, int(columns.sum()), scale=self.input_noise)
        return rng.integers(2**30, size=shape, dtype=np.int32), spread_over(shocks, columns)

    def __call__(self, network: BetaNetwork, blocks: Blocks, factors: Array, noise: Any) -> Array:
        total, _ = self.total(network, blocks, factors)
        return total / (len(blocks) * BLOCK_ROWS) + self.penalty(network, blocks, noise)

    def penalty(self, network: BetaNetwork, blocks: Blocks, noise: Any) -> Array:
        encoder = network.quantiles.encoder
        loss = self.l1 * network.quantiles.l1()
        if network.twin is None:
            return loss
        places, shocks = noise
        picked = blocks[:, FIRST_ROW, None] + places % blocks[:, SIZE, None]
        z = self.rows.take(picked.ravel(), np.True_).characteristics
        anchors, views = encoder(z)[1], network.twin(z + shocks.reshape(z.shape))[1]
        return loss + self.contrastive * contrastive_loss(anchors, views, self.temperature)

    def total(self, network: BetaNetwork, blocks: Blocks, factors: Array) -> tuple[Array, Array]:
        batch, widths = self.rows.gather(blocks), self.widths[blocks[:, MONTH]]
        quantiles = network.quantiles.quantiles(batch.characteristics, factors, widths)
        losses = check_loss(batch.returns, quantiles, network.quantiles.levels)
        return observed_total(losses, batch.observed)


class GivenFactors(Objective):
    """The second of two steps: the factors are the first step's posterior means."""

    quantile_loss: QuantileLoss
    factors: Float[Weights, "months K"]

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        return self.quantile_loss.noise(rng, batches, blocks)

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        return self.quantile_loss(players[0], blocks, self.factors[blocks[:, MONTH]], noise)

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        return self.quantile_loss.total(players[0], blocks, self.factors[blocks[:, MONTH]])


class JointNetwork(NamedTuple):
    encoder: Encoder
    beta: BetaNetwork


class Joint(Objective):
    """Equation 13. A month's divergence is shared among its stocks' losses."""

    inference: Inference
    inputs: Float[Weights, "months D"]
    quantile_loss: QuantileLoss
    stocks: Float[Weights, " months"]
    penalty: FactorPenalty

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        return tuple(
            part.noise(rng, batches, blocks) for part in (self.inference, self.quantile_loss)
        )

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        x = self.inputs[blocks[:, MONTH]]
        if player == 1:
            return self.inference.adversary_loss(players, x, noise[0])
        draws, kl = self.inference(players, x, noise[0])
        share = blocks[:, SIZE] / self.stocks[blocks[:, MONTH]] / BLOCK_ROWS
        encoder, beta = players[0]
        return (
            self.quantile_loss(beta, blocks, draws[:, 0], noise[1])
            + LAPLACE_SCALE / len(beta.quantiles.levels) * (kl * share).mean()
            + self.penalty(encoder.mean)
        )

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        factors = players[0].encoder.mean(self.inputs[blocks[:, MONTH]])
        return self.quantile_loss.total(players[0].beta, blocks, factors)
