"""What every neural model shares: its training settings, its refit and its stored form."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from cavb.errors import require
from cavb.models.base import Fitted, Model
from cavb.models.linear.portfolios import EncoderInput, InputKind
from cavb.models.networks.blocks import BLOCK_ROWS
from cavb.models.networks.layers import FactorLayer, Weights
from cavb.models.networks.trainer import Pace, Trainer
from cavb.models.networks.weights import named_arrays, with_arrays
from cavb.panel import Window


@dataclass(frozen=True, kw_only=True)
class NetworkModel(Model):
    """The validation loss is checked every `check_every` steps of `batch_rows` rows.

    `l1` penalises the first layer over the characteristics, and `l2` the factors' distance from
    the principal components of the encoder's input.
    """

    encoder_input: InputKind = "orthonormal"
    learning_rate: float = 6e-3
    l1: float = 3e-4
    l2: float = 3e-3
    batch_rows: int = 2048
    check_every: int = 100
    patience: int = 8
    max_steps: int = 20_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive(
            "learning_rate", "batch_rows", "check_every", "patience", "max_steps"
        )
        self._require_positive("l1", "l2", or_zero=True)

    @property
    def pace(self) -> Pace:
        blocks = -(-self.batch_rows // BLOCK_ROWS)
        every = min(self.check_every, self.max_steps)
        return Pace(self.learning_rate, blocks, every, self.patience, self.max_steps)

    def check(self, train: Window, validation: Window) -> None:
        require(
            validation.moments.count.any(),
            f"The window that trains on {train} has no validation returns, and a network needs "
            "them to know when to stop.\nRaise --val-months.",
        )

    def fit(self, train: Window, validation: Window, seed: int) -> Fitted:
        first = self._fit(train, validation, Trainer(np.random.default_rng(seed)))
        if not self.refit:
            return first
        # No months are left to stop on, so each stage runs as many epochs as served it best.
        epochs = {
            stage.name: stage.epochs * stage.best_step / stage.steps for stage in first.stages
        }
        trainer = Trainer(np.random.default_rng(seed), fixed_epochs=epochs)
        final = self._fit(train.through(validation), validation, trainer)
        again = (replace(stage, name=f"{stage.name} refit") for stage in final.stages)
        return replace(final, stages=(*first.stages, *again))

    @abstractmethod
    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted: ...

    @abstractmethod
    def build(self, rng: np.random.Generator, inputs: EncoderInput) -> Any:
        """The networks that a fitted model keeps, with their starting weights."""

    def _package(self, network: Any, inputs: EncoderInput, trainer: Trainer, **info: Any) -> Fitted:
        arrays = named_arrays(network) | {name: getattr(inputs, name) for name in _INPUT_ARRAYS}
        info["stocks"] = inputs.stocks.tolist()
        return self.fitted_class(self, arrays, tuple(trainer.stages), info)


_INPUT_ARRAYS = ("columns", "centre", "axes", "scales", "residual")


_apply = jax.jit(FactorLayer.__call__)


def infer_factors(layer: FactorLayer, x: Float[Weights, " D"]) -> Float[np.ndarray, " K"]:
    return np.asarray(_apply(layer, x[None]), float)[0]


class FittedNetwork(Fitted):
    model: NetworkModel

    @cached_property
    def inputs(self) -> EncoderInput:
        arrays = {name: self.arrays[name] for name in _INPUT_ARRAYS}
        stocks = np.array(self.info["stocks"], str)
        return EncoderInput(kind=self.model.encoder_input, stocks=stocks, **arrays)

    @cached_property
    def network(self) -> Any:
        return with_arrays(self.model.build(np.random.default_rng(0), self.inputs), self.arrays)

    def __getstate__(self) -> dict[str, Any]:
        # Weights on a device stay behind when a fit is sent to another process.
        return {name: value for name, value in vars(self).items() if name != "network"}
