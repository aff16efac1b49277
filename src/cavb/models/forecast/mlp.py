"""A feed-forward network from characteristics to returns: Gu, Kelly and Xiu's (2020) NN3."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cavb.models.base import Fitted
from cavb.models.forecast.base import FittedForecaster, ForecastModel
from cavb.models.forecast.scaling import PRIOR_SCALE, mean_return, monthly_means, scaled_r2
from cavb.models.networks.blocks import MONTH, Blocks, Rows, map_rows, row_blocks
from cavb.models.networks.layers import Trunk, Weights
from cavb.models.networks.model import FittedNetwork, NetworkModel
from cavb.models.networks.trainer import Objective, Players, Trainer
from cavb.models.networks.weights import named_arrays
from cavb.panel import Past, Window

_STAGE = "network"


class DemeanedSquaredError(Objective):
    """`means` has each month's mean return, in the units of `rows`."""

    rows: Rows
    means: Float[Weights, " months"]
    l1: float

    def loss(self, player: int, players: Players, blocks: Blocks, noise: Any) -> Array:
        returns, outputs = self._returns_and_outputs(players[0], blocks)
        return ((returns - outputs) ** 2).mean() + self.l1 * players[0].l1()

    def score(self, players: Players, blocks: Blocks, noise: Any) -> tuple[Array, Array]:
        """The cross-products of the returns and the outputs, as the two rows of a matrix."""
        returns, outputs = pair = self._returns_and_outputs(players[0], blocks)
        return (returns * pair).sum(axis=(1, 2)), (outputs * pair).sum(axis=(1, 2))

    def summarise(self, sums: Float[np.ndarray, "2 2"]) -> float:
        """One less the correlation, which ignores the outputs' scale, as that is set afterwards."""
        size = np.sqrt(sums[0, 0] * sums[1, 1])
        return float(1 - sums[0, 1] / size) if size else 1.0

    def _returns_and_outputs(self, network: Trunk, blocks: Blocks) -> Float[Array, "2 blocks rows"]:
        """Both are zero where there is no return."""
        batch = self.rows.gather(blocks)
        demeaned = batch.returns - self.means[blocks[:, MONTH], None]
        return jnp.stack([demeaned, network(batch.characteristics)[..., 0]]) * batch.observed


_outputs = jax.jit(Trunk.__call__)


class FittedMLP(FittedNetwork, FittedForecaster):
    def _skeleton(self, rng: np.random.Generator) -> Trunk:
        assert isinstance(self.model, MLP)
        return self.model.build(rng, self.arrays["columns"])

    def outputs(self, characteristics: Float[np.ndarray, "N P"]) -> Float[np.ndarray, " N"]:
        """The network's estimates of demeaned returns, before they are scaled."""
        return map_rows(_outputs, self.network, characteristics)[:, 0] * self.info["return_scale"]

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        return self.info["level"] + self.info["scale"] * self.outputs(past.characteristics)


@dataclass(frozen=True, kw_only=True)
class MLP(ForecastModel, NetworkModel):
    """`hidden` lists the widths of its ReLU layers.

    It learns the demeaned return, and stops when its correlation with that in the validation
    months no longer rises. If there are no such months, it trains for `epochs`.
    """

    description = "A multilayer perceptron: a plain neural network from characteristics to returns"
    pipeline: ClassVar[dict[str, Any]] = {"seeds": 5}

    hidden: tuple[int, ...] = (32, 16, 8)
    epochs: float = 10.0
    learning_rate: float = 0.01
    l1: float = 1e-4
    check_every: int = 50
    cooling: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("hidden", "epochs")

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedMLP

    def check(self, train: Window, validation: Window) -> None:
        """Unlike the other networks, it can do without validation months."""

    def fit_untuned(self, train: Window, seed: int) -> FittedForecaster:
        """For `max_steps` steps, which unlike `epochs` regularise a small sample as a large one."""
        epochs = self.max_steps * self.batch_rows / train.moments.count.sum()
        return ForecastModel.fit_untuned(replace(self, epochs=float(epochs)), train, seed)

    def build(self, rng: np.random.Generator, columns: np.ndarray) -> Trunk:
        return Trunk(rng, columns, [*self.hidden, 1], last_gain=0.1)

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        fitted = super()._fit_once(train, validation, seed, first)
        assert isinstance(fitted, FittedMLP)
        if first:
            fitted.info.update(scale=first.info["scale"], trials=first.info.get("trials", []))
        elif validation.moments.count.any():
            outputs = fitted.outputs(validation.characteristics)[~np.isnan(validation.returns)]
            scale, score = scaled_r2(outputs, validation)
            trial = {"settings": {"scale": round(scale, 3)}, "score": score, "chosen": True}
            fitted.info.update(scale=scale, trials=[trial])
        return fitted

    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted:
        rows, seen, blocks = Rows.of(train), train.through(validation), row_blocks(train)
        if validation.moments.count.any():
            held = row_blocks(validation)
        else:
            held, trainer.fixed_epochs = blocks[:0], {_STAGE: self.epochs}
        (network,) = trainer.train(
            _STAGE,
            DemeanedSquaredError(
                rows, seen.table(monthly_means(seen) / rows.scale), self.l1_on(train)
            ),
            (self.build(trainer.rng, train.columns),),
            (blocks, held),
            replace(self.schedule_on(train), validation_share=1),  # Its gains are faint.
        )
        arrays = named_arrays(network) | {"columns": train.columns}
        info = {"return_scale": rows.scale, "level": mean_return(train), "scale": PRIOR_SCALE}
        return FittedMLP(self, arrays, tuple(trainer.stages), info)
