"""The multi-head beta network: loadings, and so a return, for each quantile level."""

from statistics import NormalDist

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from cavb.models.networks.layers import Dense, Trunk, Weights, matmul, normal
from cavb.models.networks.losses import step_weights

# The gap between a mean and its quantiles' average is small beside the spread.
_SHIFT_PACE = 0.1
# Linear loadings start near their answer, so they need only small steps.
_LINEAR_PACE = 0.2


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
    """q_τ = β_τ(z)'f + s_τ(z), where s is increasing in τ and has a weighted mean of zero.

    With `skew`, s may also shift as a whole. The quantiles then need not average to the mean,
    as those of a skewed return do not. With `gamma`, every β_τ has a linear part that starts there.
    """

    encoder: BetaEncoder
    weight: Weights
    bias: Weights
    gaps: Dense | None
    shift: Dense | None
    linear: Dense | None
    levels: tuple[float, ...] = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        encoder: BetaEncoder,
        levels: tuple[float, ...],
        k: int,
        spread: bool,
        skew: bool = False,
        gamma: Float[np.ndarray, "P+1 K"] | None = None,
    ) -> None:
        shared_units, head_units = encoder.heads.weight.shape
        self.encoder = encoder
        self.weight = normal(rng, len(levels), head_units // len(levels), k, scale=0.05)
        self.bias = np.zeros((len(levels), k), np.float32)
        self.gaps = Dense.random(rng, shared_units, len(levels) - 1, gain=0) if spread else None
        self.shift = Dense.random(rng, shared_units, 1, gain=0) if skew else None
        start = None if gamma is None else (gamma / _LINEAR_PACE).astype(np.float32)
        self.linear = None if start is None else Dense(start[:-1], start[-1])
        self.levels = levels

    def loadings(self, z: Float[Array, "rows P"]) -> Float[Array, "rows K"]:
        loadings = self.mean_loadings(self.encoder(z)[1])
        return (loadings if self.linear is None else loadings + self.linear_loadings(z)).T

    def linear_loadings(self, z: Float[Array, "*rows P"]) -> Float[Array, "K *rows"]:
        assert self.linear is not None
        weight = self.linear.weight * jax.lax.stop_gradient(self.encoder.trunk.mask)
        return jnp.moveaxis(_LINEAR_PACE * Dense(weight, self.linear.bias)(z), -1, 0)

    def relevance(self) -> Float[Array, " P"]:
        """The length of each characteristic's weights."""
        assert self.linear is not None
        trunk = self.encoder.trunk
        weights = jnp.hstack([trunk.layers[0].weight, self.linear.weight])
        return jnp.sqrt((weights**2).sum(axis=1) + 1e-8) * jax.lax.stop_gradient(trunk.mask)[:, 0]

    def l1(self) -> Float[Array, ""]:
        """The size of all the weights on the characteristics."""
        linear = 0 if self.linear is None else _LINEAR_PACE * jnp.abs(self.linear.weight).sum()
        return self.encoder.trunk.l1() + linear

    def mean_loadings(self, heads: Float[Array, "J U *rows"]) -> Float[Array, "K *rows"]:
        """The loadings of the mean of the step distribution that the quantiles define."""
        masses, k = step_weights(self.levels), self.bias.shape[1]
        weight = jnp.reshape(self.weight * masses[:, None, None], (-1, k))
        layer = Dense(weight, jnp.dot(masses, self.bias))
        return layer.on_columns(heads.reshape(len(weight), -1)).reshape(k, *heads.shape[2:])

    def quantiles(
        self,
        z: Float[Array, "blocks rows P"],
        factors: Float[Array, "blocks K"],
        widths: Float[Array, " blocks"],
    ) -> Float[Array, "J blocks rows"]:
        """One for each head, in the heads' order. All rows of a block share their factors,
        and the width by which s is multiplied."""
        shared, heads = self.encoder(z)
        quantiles = self.systematic(heads, factors)
        if self.linear is not None:
            quantiles += (self.linear_loadings(z) * factors.T[..., None]).sum(axis=0)
        if self.gaps is None:
            return quantiles
        return quantiles + self.spread(shared).reshape(quantiles.shape) * widths[:, None]

    def systematic(
        self, heads: Float[Array, "J U blocks rows"], factors: Float[Array, "blocks K"]
    ) -> Float[Array, "J blocks rows"]:
        # Folding f into the last layer avoids a J × K × rows array of loadings.
        folded = jnp.einsum("juk,bk->jub", self.weight, factors)[..., None]
        return (heads * folded).sum(axis=1) + jnp.dot(self.bias, factors.T)[..., None]

    def spread(self, shared: Float[Array, "H rows"]) -> Float[Array, "J rows"]:
        assert self.gaps is not None
        spread = matmul(self._ladder().T, jnp.exp(self.gaps.on_columns(shared)))
        return (
            spread if self.shift is None else spread + _SHIFT_PACE * self.shift.on_columns(shared)
        )

    def scale(self, spread: Float[Array, "J *rows"]) -> Float[Array, " *rows"]:
        """The standard deviation of a Gaussian whose outer quantiles are as far apart."""
        low, high = (NormalDist().inv_cdf(self.levels[end]) for end in (0, -1))
        return (spread[-1] - spread[0]) / (high - low) + 1e-3

    def _ladder(self) -> Float[np.ndarray, "J-1 J"]:
        """Adds up the gaps between levels, in units of a Gaussian's, and takes off their mean."""
        gaps = np.diff([NormalDist(sigma=0.6).inv_cdf(level) for level in self.levels])
        ladder = np.triu(np.ones((len(gaps), len(self.levels))), 1) * gaps[:, None]
        return (ladder - (ladder @ step_weights(self.levels))[:, None]).astype(np.float32)
