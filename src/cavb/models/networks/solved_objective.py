"""The objective of cavb-plus, whose factors are solved for through its own loadings."""

from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Bool, Float, Int, Int32

from cavb.models.networks.blocks import FIRST_ROW, MONTH, SIZE, Blocks, month_blocks
from cavb.models.networks.factor_objective import Inference
from cavb.models.networks.factors import FactorPenalty
from cavb.models.networks.heads import QuantileNetwork
from cavb.models.networks.losses import check_loss, observed_total
from cavb.models.networks.quantile_objectives import LAPLACE_SCALE, QuantileLoss
from cavb.models.networks.trainer import Objective, Players
from cavb.panel import Window

# Below this size, the penalty on a characteristic's weights is that of a group lasso.
_FAINT = 0.1


def solve(loadings: Any, weights: Any, returns: Any) -> tuple[Any, Any]:
    """Weighted least squares for f under its N(0, I) prior, in NumPy or in JAX.

    Takes loadings (months, K, rows), and weights and returns (months, rows). Gives the factors
    (months, K) and each row's leverage, which is the part that its own return has in its fit.
    """
    xp = loadings.__array_namespace__()
    weighted = loadings * weights[:, None]
    gain = xp.linalg.inv(weighted @ loadings.mT + xp.eye(loadings.shape[1])) @ weighted
    return (gain * returns[:, None]).sum(axis=2), (gain * loadings).sum(axis=1)


def precision(scales: Any, observed: Any, power: float) -> Any:
    """1/scale² at power 2. A lower power evens the weights out, and keeps their overall size."""
    xp = scales.__array_namespace__()
    count = xp.maximum(observed.sum(axis=-1, keepdims=True), 1)
    typical = xp.exp((xp.log(scales) * observed).sum(axis=-1, keepdims=True) / count)
    return observed * (typical / scales) ** power / typical**2


def sampled_months(window: Window, rows: int) -> Int32[np.ndarray, "blocks 3"]:
    """Each month that has returns, once for every `rows` stocks that it holds."""
    blocks = month_blocks(window)
    blocks[:, SIZE] = np.diff(window.panel.offsets)[blocks[:, MONTH]]
    return blocks.repeat(-(-blocks[:, SIZE] // rows), axis=0)


class _Months(NamedTuple):
    """A sample of each month's stocks, with the network's outputs and the solved `statistic`.

    `share` is the part of the month that was sampled.
    """

    statistic: Float[Array, "months K"]
    share: Float[Array, "months 1"]
    returns: Float[Array, "months rows"]
    observed: Bool[Array, "months rows"]
    heads: Float[Array, "J U months rows"]
    linear: Float[Array, "K months rows"]
    loadings: Float[Array, "months K rows"]
    spread: Float[Array, "J months rows"]
    scales: Float[Array, "months rows"]

    def losses(self, network: QuantileNetwork, factors: Array) -> tuple[Array, Array]:
        """Each row's check loss and squared error."""
        shared = self.spread + (self.linear * factors.T[..., None]).sum(axis=0)
        quantiles = network.systematic(self.heads, factors) + shared
        errors = self.returns - (self.loadings * factors[..., None]).sum(axis=1)
        return check_loss(self.returns, quantiles, network.levels), errors**2


class Solved(Objective):
    """Equation 13, with a squared error that holds β'f to the mean while the heads follow skew.

    A block is a month, of which `rows` stocks are sampled; `mean_rows` is how many there are
    on average. `selection` weighs a penalty that grows with the log of a characteristic's weights,
    which removes the faint ones and hardly touches the rest.
    """

    validation_chunk: ClassVar[tuple[int, int]] = 4, 8
    validation_blocks: ClassVar[int] = 256

    inference: Inference
    quantile_loss: QuantileLoss
    penalty: FactorPenalty
    weight_power: float
    mean_weight: float
    selection: float
    mean_rows: float
    rows: int = eqx.field(static=True)

    def noise(self, rng: np.random.Generator, batches: int, blocks: int) -> Any:
        picks = rng.integers(2**30, size=(batches, blocks, self.rows), dtype=np.int32)
        parts = self.inference, self.quantile_loss
        return picks, *(part.noise(rng, batches, blocks) for part in parts)

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        encoder, beta = players[0]
        months = self._sample(beta.quantiles, blocks, noise[0])
        if player == 1:
            return self.inference.adversary_loss(players, months.statistic, noise[1])
        draws, kl = self.inference(players, months.statistic, noise[1])
        check, square = months.losses(beta.quantiles, draws[:, 0])
        total, _ = observed_total(
            check + self.mean_weight * square / months.scales, months.observed
        )
        total += LAPLACE_SCALE / len(beta.quantiles.levels) * kl @ months.share[:, 0]
        return (
            total / (len(blocks) * self.mean_rows)
            + self.quantile_loss.penalty(beta, blocks, noise[2])
            + self.penalty(encoder.mean)
            + self.selection * jnp.log(_FAINT + beta.quantiles.relevance()).sum()
        )

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        encoder, beta = players[0]
        months = self._sample(beta.quantiles, blocks, noise[0])
        check, square = months.losses(beta.quantiles, encoder.mean(months.statistic))
        return observed_total(check + self.mean_weight * square, months.observed)

    def _sample(
        self, network: QuantileNetwork, blocks: Blocks, picks: Int[Array, "months rows"]
    ) -> _Months:
        # One stock from each of `rows` equal parts of the month: none twice, and all if few.
        edges = blocks[:, SIZE, None] * jnp.arange(self.rows + 1) // self.rows
        sizes = jnp.diff(edges)
        rows = blocks[:, FIRST_ROW, None] + edges[:, :-1] + picks % sizes.clip(1)
        batch = self.quantile_loss.rows.take(rows, sizes > 0)
        share = (self.rows / blocks[:, SIZE, None].clip(1)).clip(max=1)

        shared, heads = network.encoder(batch.characteristics)
        linear = network.linear_loadings(batch.characteristics)
        loadings = (network.mean_loadings(heads) + linear).swapaxes(0, 1)
        widths = self.quantile_loss.widths[blocks[:, MONTH], None]
        spread = network.spread(shared).reshape(-1, *rows.shape) * widths
        scales = stop_gradient(network.scale(spread))
        weights = precision(scales, batch.observed, self.weight_power) / share
        statistic, leverage = solve(loadings, weights, batch.returns)

        # A stock's own return flatters its fit, which would reward loadings that single it out.
        # Leaving it out errs as far the other way, and would starve weak factors in a small
        # sample. This mix of the two is the error that it would have, left out of the whole month.
        errors = batch.returns - (loadings * statistic[..., None]).sum(axis=1)
        returns = batch.returns + (1 + share) / 2 * errors * leverage / (1 - leverage).clip(0.05)
        outputs = heads, linear, loadings, spread, scales
        return _Months(statistic, share, returns, batch.observed, *outputs)
