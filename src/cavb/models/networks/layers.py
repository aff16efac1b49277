"""Dense layers. Starting weights are drawn with NumPy, so building a network compiles nothing."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier, stop_gradient
from jaxtyping import Array, Bool, Float, Float32

# Weights are NumPy arrays outside a compiled function and JAX arrays inside one.
Weights = Array | np.ndarray


def _product(left: Array, right: Array) -> Array:
    return optimization_barrier(optimization_barrier(left) @ optimization_barrier(right))


def _matmul_gradient(saved: tuple[Array, Array], slope: Array) -> tuple[Array, Array]:
    left, right = saved
    if left.size < slope.size:
        return _product(slope, right.T), _product(left.T, slope)
    return _product(slope, right.T), _product(slope.T, left).T


# A matrix product whose operands are transposed beforehand, the smaller where there is a choice.
# XLA otherwise folds a transpose into a CPU kernel that is about three times slower.
matmul = jax.custom_vjp(_product)
matmul.defvjp(lambda left, right: (_product(left, right), (left, right)), _matmul_gradient)


def normal(rng: np.random.Generator, *shape: int, scale: float = 1.0) -> Float32[np.ndarray, "..."]:
    return rng.standard_normal(shape, np.float32) * np.float32(scale)


def spread_over(values: np.ndarray, columns: Bool[np.ndarray, " P"]) -> np.ndarray:
    """Put the last axis into the used `columns`, so that unused ones consume no random draws."""
    if columns.all():
        return values
    full = np.zeros((*values.shape[:-1], len(columns)), values.dtype)
    full[..., columns] = values
    return full


class Dense(eqx.Module):
    weight: Weights
    bias: Weights | None

    @classmethod
    def random(
        cls, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1, bias: bool = True
    ) -> "Dense":
        weight = normal(rng, inputs, outputs, scale=gain / np.sqrt(inputs))
        return cls(weight, np.zeros(outputs, np.float32) if bias else None)

    def __call__(self, x: Float[Array, "*rows I"]) -> Float[Array, "*rows O"]:
        y = matmul(x.reshape(-1, x.shape[-1]), self.weight).reshape(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias

    def on_columns(self, x: Float[Array, "I rows"]) -> Float[Array, "O rows"]:
        y = matmul(self.weight.T, x)
        return y if self.bias is None else y + self.bias[:, None]


def _stack(
    rng: np.random.Generator,
    sizes: Sequence[int],
    last_gain: float,
    gain: float = 1,
    bias: bool = True,
) -> tuple[Dense, ...]:
    *hidden, last = pairwise(sizes)
    layers = [Dense.random(rng, *pair, gain=gain, bias=bias) for pair in hidden]
    return (*layers, Dense.random(rng, *last, gain=last_gain, bias=bias))


class MLP(eqx.Module):
    """Hidden layers, then a linear one that starts at zero."""

    layers: tuple[Dense, ...]
    activation: Callable[[Array], Array] = eqx.field(static=True)

    def __init__(
        self,
        rng: np.random.Generator,
        sizes: Sequence[int],
        activation: Callable[[Array], Array],
        bias: bool = True,
    ) -> None:
        self.layers = _stack(rng, sizes, last_gain=0, bias=bias)
        self.activation = activation

    def __call__(self, x: Array) -> Array:
        for layer in self.layers[:-1]:
            x = self.activation(layer(x))
        return self.layers[-1](x)


class Trunk(eqx.Module):
    """Layers over characteristics, with ReLU between them and none after the last.

    Columns that the window leaves out are masked, not removed, so every window has the same
    shapes and shares one compilation.
    """

    mask: Weights
    layers: tuple[Dense, ...]

    def __init__(
        self,
        rng: np.random.Generator,
        columns: Bool[np.ndarray, " P"],
        sizes: Sequence[int],
        last_gain: float = 2,
    ) -> None:
        first, *rest = _stack(rng, [int(columns.sum()), *sizes], last_gain, gain=2)
        weight = np.ascontiguousarray(spread_over(np.asarray(first.weight).T, columns).T)
        self.mask = columns.astype(np.float32)[:, None]
        self.layers = (Dense(weight, first.bias), *rest)

    def __call__(
        self, z: Float[Array, "*rows P"], shift: Array | float = 0
    ) -> Float[Array, "*rows O"]:
        """`shift` is added to the first layer's output."""
        if len(self.layers) == 1:
            return self._first(z) + shift
        hidden, last = self._before_last(z, shift)
        return last(hidden)

    def dot(
        self,
        z: Float[Array, "blocks rows P"],
        factors: Float[Array, "blocks O"],
        shift: Array | float = 0,
    ) -> Float[Array, "blocks rows"]:
        """Each row's output times its block's factors, which are folded into the last layer."""
        hidden, last = self._before_last(z, shift)
        assert last.bias is not None
        folded = jnp.einsum("brh,bh->br", hidden, factors @ last.weight.T)
        return folded + (factors @ last.bias)[:, None]

    @property
    def _first(self) -> Dense:
        return Dense(self.layers[0].weight * stop_gradient(self.mask), self.layers[0].bias)

    def _before_last(self, x: Array, shift: Array | float = 0) -> tuple[Array, Dense]:
        *hidden, last = self._first, *self.layers[1:]
        for layer in hidden:
            x, shift = jax.nn.relu(layer(x) + shift), 0
        return x, last

    def l1(self) -> Float[Array, ""]:
        """The size of the first layer's weights; a penalty on it selects characteristics."""
        return jnp.abs(self._first.weight).sum()


def with_first_layers_scaled(network: Any, scale: float) -> Any:
    """The network with the first weights of each of its `Trunk`s multiplied by `scale`."""

    def scaled(part: Any) -> Any:
        if not isinstance(part, Trunk):
            return part
        return eqx.tree_at(
            lambda trunk: trunk.layers[0].weight, part, scale * part.layers[0].weight
        )

    return jax.tree.map(scaled, network, is_leaf=lambda part: isinstance(part, Trunk))
