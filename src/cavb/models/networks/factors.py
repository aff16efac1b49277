"""From a month's portfolio returns to its factors."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cavb.models.linear.portfolios import EncoderInput
from cavb.models.networks.layers import MLP, Dense, Weights

# A few hundred months inform the factors, against millions of rows for the loadings that train
# beside them, so the factors move more slowly.
DAMPING = 0.1


class FactorLayer(eqx.Module):
    """The first K inputs plus a learned correction, which is linear if there are no `units`.

    It has no bias: a constant factor would be an alpha.
    """

    linear: Dense
    hidden: MLP | None
    damping: float = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        inputs: int,
        k: int,
        units: int = 0,
        damping: float = DAMPING,
    ) -> None:
        self.linear = Dense.random(rng, inputs, k, gain=0, bias=False)
        self.hidden = MLP(rng, [inputs, units, k], jnp.tanh, bias=False) if units else None
        self.damping = damping

    @classmethod
    def on(
        cls, rng: np.random.Generator, inputs: EncoderInput, k: int, units: int = 0
    ) -> "FactorLayer":
        """Principal components of the user's own portfolios need not be near the factors."""
        return cls(rng, inputs.width, k, units, 1.0 if inputs.kind == "portfolios" else DAMPING)

    def __call__(self, x: Float[Array, "months D"]) -> Float[Array, "months K"]:
        correction = self.linear(x) if self.hidden is None else self.linear(x) + self.hidden(x)
        return x[:, : correction.shape[1]] + self.damping * correction


class FactorPenalty(eqx.Module):
    """Holds the factors near the input's principal components or, when `axes` maps the input
    back to the user's own portfolios, to few of those."""

    weight: float
    axes: Weights | None

    @classmethod
    def on(cls, inputs: EncoderInput, weight: float) -> "FactorPenalty":
        return cls(weight, inputs.axes if inputs.kind == "portfolios" else None)

    def __call__(self, layer: FactorLayer) -> Float[Array, ""]:
        linear = layer.damping * jnp.asarray(layer.linear.weight)
        if self.axes is None:
            penalty = (linear**2).sum()
        else:
            holdings = self.axes @ (linear + jnp.eye(len(linear), linear.shape[1]))
            # As a ratio of norms, it cannot be dodged by shrinking f and growing the loadings.
            sizes = jnp.sqrt((holdings**2).sum(axis=0) + 1e-12)
            penalty = (jnp.abs(holdings).sum(axis=0) / sizes).sum()
        if layer.hidden is not None:
            penalty += ((layer.damping * layer.hidden.layers[-1].weight) ** 2).sum()
        return self.weight * penalty


_apply = jax.jit(FactorLayer.__call__)


def infer_factors(layer: FactorLayer, x: Float[Weights, " D"]) -> Float[np.ndarray, " K"]:
    return np.asarray(_apply(layer, x[None]), float)[0]
