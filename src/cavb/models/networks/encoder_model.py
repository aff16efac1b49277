"""What the models whose factors come from a vector of portfolio returns share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cavb.errors import require
from cavb.models.base import Fitted
from cavb.models.factor.base import FittedFactors, LatentFactorModel
from cavb.models.linear.portfolios import EncoderInput, InputKind
from cavb.models.networks.model import FittedNetwork, NetworkModel
from cavb.models.networks.trainer import Trainer
from cavb.models.networks.weights import named_arrays
from cavb.panel import Window

_INPUT_ARRAYS = ("columns", "centre", "axes", "scales", "residual")


@dataclass(frozen=True, kw_only=True)
class EncoderModel(NetworkModel, LatentFactorModel):
    encoder_input: InputKind = "orthonormal"
    factor_penalty: float = 3e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("factor_penalty", or_zero=True)

    @property
    def series(self) -> set[str]:
        return {"portfolios"} if self.encoder_input == "portfolios" else set()

    def check(self, train: Window, validation: Window) -> None:
        super().check(train, validation)
        require(
            self.encoder_input != "portfolios" or train.panel.portfolios.size,
            "encoder_input is 'portfolios', but there are none.\nGive them with --portfolios.",
        )

    @abstractmethod
    def build(self, rng: np.random.Generator, inputs: EncoderInput) -> Any:
        """The networks that a fitted model keeps, with their starting weights."""

    def _package(self, network: Any, inputs: EncoderInput, trainer: Trainer, **info: Any) -> Fitted:
        arrays = named_arrays(network) | {name: getattr(inputs, name) for name in _INPUT_ARRAYS}
        info["stocks"] = inputs.stocks.tolist()
        return self.fitted_class(self, arrays, tuple(trainer.stages), info)


class FittedEncoder(FittedNetwork, FittedFactors):
    model: EncoderModel

    @cached_property
    def inputs(self) -> EncoderInput:
        arrays = {name: self.arrays[name] for name in _INPUT_ARRAYS}
        stocks = np.array(self.info["stocks"], str)
        return EncoderInput(kind=self.model.encoder_input, stocks=stocks, **arrays)

    def _skeleton(self, rng: np.random.Generator) -> Any:
        return self.model.build(rng, self.inputs)
