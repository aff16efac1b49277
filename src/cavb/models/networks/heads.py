"""The multi-head beta network: loadings, and so a return, for each quantile level."""

from statistics import NormalDist

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from cavb.models.networks.layers import Dense, Trunk, Weights, matmul, normal
from cavb.models.networks.losses import step_weights


class BetaEncoder(eqx.Module):
    """A shared layer, then one layer for each head. The paper has two of these, Q and P."""

    trunk: Trunk
    heads: Dense
    count: int = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        columns: Bool[np.ndarray, " P"],
        shared_units: int,
        head_units: int,
        count: int,
    ) -> None:
        self.trunk = Trunk(rng, columns, [shared_units])
        self.heads = Dense.random(rng, shared_units, count * head_units)
        self.count = count

    def __call__(
        self, z: Float[Array, "*rows P"]
    ) -> tuple[Float[Array, "H flat_rows"], Float[Array, "J U *rows"]]:
        """Rows come last, so that sums over a head's few units are vectorised across rows."""
        shared = jax.nn.relu(jax.lax.optimization_barrier(self.trunk(z.reshape(-1, z.shape[-1])).T))
        heads = jax.nn.relu(self.heads.on_columns(shared))
        return shared, heads.reshape(self.count, -1, *z.shape[:-1])


class QuantileNetwork(eqx.Module):
    """q_τ = β_τ(z)'f + s_τ(z), where s is increasing in τ and has a weighted mean of zero."""

    encoder: BetaEncoder
    weight: Weights
    bias: Weights
    gaps: Dense | None
    levels: tuple[float, ...] = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        encoder: BetaEncoder,
        levels: tuple[float, ...],
        k: int,
        spread: bool,
    ) -> None:
        shared_units, head_units = encoder.heads.weight.shape
        self.encoder = encoder
        self.weight = normal(rng, len(levels), head_units // len(levels), k, scale=0.05)
        self.bias = np.zeros((len(levels), k), np.float32)
        self.gaps = Dense.random(rng, shared_units, len(levels) - 1, gain=0) if spread else None
        self.levels = levels

    def loadings(self, z: Float[Array, "rows P"]) -> Float[Array, "rows K"]:
        """The loadings of the mean of the step distribution that the quantiles define."""
        by_level = jnp.einsum("jun,juk->njk", self.encoder(z)[1], self.weight) + self.bias
        return jnp.einsum("njk,j->nk", by_level, step_weights(self.levels))

    def quantiles(
        self,
        z: Float[Array, "blocks rows P"],
        factors: Float[Array, "blocks K"],
        widths: Float[Array, " blocks"],
    ) -> Float[Array, "J blocks rows"]:
        """One for each head, in the heads' order. All rows of a block share their factors,
        and the width by which s is multiplied."""
        shared, heads = self.encoder(z)
        # Folding f into the last layer avoids a J × K × rows array of loadings.
        folded = jnp.einsum("juk,bk->jub", self.weight, factors)[..., None]
        quantiles = (heads * folded).sum(axis=1) + jnp.dot(self.bias, factors.T)[..., None]
        if self.gaps is None:
            return quantiles
        spread = matmul(self._ladder().T, jnp.exp(self.gaps.on_columns(shared)))
        return quantiles + spread.reshape(quantiles.shape) * widths[:, None]

    def _ladder(self) -> Float[np.ndarray, "J-1 J"]:
        """Adds up the gaps between levels, in units of a Gaussian's, and takes off their mean."""
        gaps = np.diff([NormalDist(sigma=0.6).inv_cdf(level) for level in self.levels])
        ladder = np.triu(np.ones((len(gaps), len(self.levels))), 1) * gaps[:, None]
        return (ladder - (ladder @ step_weights(self.levels))[:, None]).astype(np.float32)
