"""Networks of a stock's characteristics and, if there are macro series, of the economy's state."""

from collections.abc import Sequence
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import stop_gradient
from jaxtyping import Array, Bool, Float, Float32

from cavb.models.networks.layers import Dense, Trunk, Weights, spread_over
from cavb.panel import Past, Window

# Adam moves every weight at one pace. Attention must be able to reach zero within the first few
# checks, since the best of them often comes early.
_ATTENTION_PACE = 32
# Attention that is added to a trained network starts at this power of the length of each
# characteristic's weights. That is about as sparse as attention becomes when it is learned.
_FOCUS = 3


@dataclass(frozen=True, eq=False)
class MacroInput:
    """The last `months` values of each macro series, standardised on the training months."""

    months: int
    mean: Float32[np.ndarray, " series"]
    scale: Float32[np.ndarray, " series"]

    @classmethod
    def learn(cls, train: Window, months: int) -> "MacroInput":
        values = train.panel.macro[train.months]
        varies = np.ptp(values, axis=0) > 0
        return cls(months, values.mean(axis=0), varies / np.where(varies, values.std(axis=0), 1))

    def __call__(self, past: Past) -> Float32[np.ndarray, "months series"]:
        recent = (past.macro[-self.months :] - self.mean) * self.scale
        return np.pad(recent, ((self.months - len(recent), 0), (0, 0))).astype(np.float32)


class LSTM(eqx.Module):
    gates: Dense

    def __init__(self, rng: np.random.Generator, series: int, units: int) -> None:
        self.gates = Dense.random(rng, series + units, 4 * units)

    def __call__(
        self, history: Float[Array, "*months past series"]
    ) -> Float[Array, "*months units"]:
        def step(state: tuple[Array, Array], values: Array) -> tuple[tuple[Array, Array], None]:
            output, cell = state
            gates = self.gates(jnp.concatenate([values, output], axis=-1))
            keep, admit, emit, news = jnp.split(gates, 4, axis=-1)
            cell = jax.nn.sigmoid(keep + 1) * cell + jax.nn.sigmoid(admit) * jnp.tanh(news)
            return (jax.nn.sigmoid(emit) * jnp.tanh(cell), cell), None

        rest = jnp.zeros((*history.shape[:-2], self.gates.weight.shape[1] // 4))
        return jax.lax.scan(step, (rest, rest), jnp.moveaxis(history, -2, 0))[0][0]


class Attention(eqx.Module):
    """A stock's weights over its characteristics: none negative, summing to one, many exactly 0."""

    scorer: Trunk
    scores: Weights

    def __init__(
        self, rng: np.random.Generator, columns: Bool[np.ndarray, " P"], units: int
    ) -> None:
        self.scorer = Trunk(rng, columns, [units])
        self.scores = spread_over(np.zeros((units + 1, columns.sum()), np.float32), columns)

    def __call__(self, z: Float[Array, "*rows P"]) -> Float[Array, "*rows P"]:
        weights = self.unscaled(z)
        return weights / (weights.sum(axis=-1, keepdims=True) + 1e-12)

    def unscaled(self, z: Float[Array, "*rows P"]) -> Float[Array, "*rows P"]:
        # What all stocks share learns faster than each one's own part, which can only rescale it.
        shared = jax.nn.relu(1 + _ATTENTION_PACE * self.scores[0]) * stop_gradient(
            self.scorer.mask[:, 0]
        )
        return shared * jax.nn.sigmoid(Dense(self.scores[1:], None)(jax.nn.relu(self.scorer(z))))


class StockNetwork(eqx.Module):
    """Outputs for each stock. The macro state shifts the first layer, as an extra input would."""

    trunk: Trunk
    macro: tuple[LSTM, Dense] | None
    attention: Attention | None

    def __init__(
        self,
        rng: np.random.Generator,
        columns: Bool[np.ndarray, " P"],
        sizes: Sequence[int],
        macro_sizes: tuple[int, int],
        attention: Attention | None = None,
    ) -> None:
        series, units = macro_sizes
        self.trunk = Trunk(rng, columns, sizes, last_gain=0.1)
        self.attention = attention
        self.macro = None
        if series:
            self.macro = LSTM(rng, series, units), Dense.random(rng, units, sizes[0], bias=False)

    def __call__(
        self, z: Float[Array, "*rows P"], history: Float[Array, "*#rows past series"]
    ) -> Float[Array, "*rows O"]:
        return self.attending(z, history)[0]

    def attending(
        self, z: Float[Array, "*rows P"], history: Float[Array, "*#rows past series"]
    ) -> tuple[Float[Array, "*rows O"], Float[Array, "*rows P"] | None]:
        """The outputs and, if it has attention, that attention's unscaled weights."""
        weights = None if self.attention is None else self.attention.unscaled(z)
        if weights is not None:
            # Scaled to a fixed length, so that the input neither fades nor swells as it narrows.
            squares = (weights**2).sum(axis=-1, keepdims=True) + 1e-12
            z = z * weights * jnp.sqrt(stop_gradient(self.trunk.mask).sum() / squares)
        return self.trunk(z, self.shift(history)), weights

    def without_attention(self) -> "StockNetwork":
        return eqx.tree_at(lambda network: network.attention, self, None)

    def with_attention(self, attention: Attention) -> "StockNetwork":
        """With this untrained `attention`, turned to the characteristics that it relies on."""
        first, used = np.asarray(self.trunk.layers[0].weight), np.asarray(self.trunk.mask)[:, 0] > 0
        sizes = np.linalg.norm(first, axis=1)
        sizes = (sizes / sizes.max()) ** _FOCUS
        sizes /= np.sqrt(np.mean(sizes[used] ** 2))  # What attention then multiplies each input by.
        scores = np.array(attention.scores)
        scores[0] = used * (sizes - 1) / _ATTENTION_PACE
        return eqx.tree_at(
            lambda network: (network.attention, network.trunk.layers[0].weight),
            self,
            (eqx.tree_at(lambda a: a.scores, attention, scores), first / sizes.clip(1)[:, None]),
            is_leaf=lambda part: part is None,
        )

    def shift(self, history: Float[Array, "*rows past series"]) -> Float[Array, "*rows H"] | float:
        return 0 if self.macro is None else self.macro[1](self.macro[0](history))
