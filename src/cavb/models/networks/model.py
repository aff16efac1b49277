"""What every neural model shares: its training settings, its refit and its stored form."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cavb.errors import require
from cavb.models.base import Fitted, Model
from cavb.models.factor.base import FittedFactors, linear_slopes
from cavb.models.networks.blocks import BLOCK_ROWS
from cavb.models.networks.layers import with_first_layers_scaled
from cavb.models.networks.schedule import TrainingSchedule
from cavb.models.networks.trainer import Trainer
from cavb.models.networks.weights import with_arrays
from cavb.panel import Window

AMPLE_ROWS = 100_000
LARGE_ROWS = 400_000
_FAINT_START = 0.15


def is_large(train: Window) -> bool:
    return bool(train.moments.count.sum() >= LARGE_ROWS)


@dataclass(frozen=True, kw_only=True)
class NetworkModel(Model):
    """The validation loss is checked every `check_every` steps of `batch_rows` rows.

    `l1` penalises the first layer over the characteristics. With `cooling`, a stage that passes
    over a large sample's rows soon stops waiting for progress, and then lowers its rate to zero
    over that share of its steps so far. Otherwise it cuts the rate in steps while it waits.
    """

    compiled: ClassVar[bool] = True

    learning_rate: float = 6e-3
    l1: float = 3e-4
    batch_rows: int = 2048
    check_every: int = 100
    patience: int = 8
    max_steps: int = 20_000
    cooling: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive(
            "learning_rate", "batch_rows", "check_every", "patience", "max_steps"
        )
        self._require_positive("l1", "cooling", or_zero=True)

    def schedule_on(self, train: Window) -> TrainingSchedule:
        blocks = -(-self.batch_rows // BLOCK_ROWS)
        usual = self._schedule(blocks, shrink=1)
        if not is_large(train):
            return usual
        # Such a sample does not soon overfit, and its loss creeps down long after that matters.
        if self.cooling:
            gentle = replace(usual, learning_rate=2 / 3 * self.learning_rate, cooling=self.cooling)
            # Its last check is nearly always its best, so the checks need only tell when to cool.
            return replace(gentle, validation_share=1 / 3).hastened(1 / 4, least_gain=1e-3)
        return replace(usual.hastened(5 / 8, least_gain=2e-4), cut_every=2)

    def started_on(self, train: Window, network: Any) -> Any:
        """A large sample needs no random start to find its features, and would have to undo it."""
        is_brief = self.cooling and is_large(train)
        return with_first_layers_scaled(network, _FAINT_START) if is_brief else network

    def l1_on(self, train: Window) -> float:
        """As in a lasso, a small sample needs a penalty that grows with its standard errors."""
        return self.l1 * max(math.sqrt(AMPLE_ROWS / train.moments.count.sum()), 1)

    def month_schedule(self, batch_blocks: int) -> TrainingSchedule:
        """A step that sees many of the few hundred months is smaller, and is checked sooner."""
        return self._schedule(batch_blocks, shrink=4)

    def _schedule(self, batch_blocks: int, shrink: int) -> TrainingSchedule:
        every = -(-min(self.check_every, self.max_steps) // shrink)
        return TrainingSchedule(
            self.learning_rate / shrink, batch_blocks, every, self.patience, self.max_steps
        )

    def check(self, train: Window, validation: Window) -> None:
        require(
            validation.moments.count.any(),
            f"The window that trains on {train} has no validation returns, and a network needs "
            "them to know when to stop.\nRaise --val-months.",
        )

    def _fit_once(
        self, train: Window, validation: Window, seed: int, first: Fitted | None
    ) -> Fitted:
        # A refit has no months to stop on, so each stage runs as many epochs as served it best.
        earlier = first.stages if first else ()
        epochs = {stage.name: stage.epochs * stage.best_step / stage.steps for stage in earlier}
        fitted = self._fit(train, validation, Trainer(np.random.default_rng(seed), epochs))
        if isinstance(fitted, FittedFactors):
            fitted.arrays["slopes"] = linear_slopes(fitted, train)
        return fitted

    @abstractmethod
    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted: ...


class FittedNetwork(Fitted):
    @abstractmethod
    def _skeleton(self, rng: np.random.Generator) -> Any:
        """Networks of the shapes that were fitted, with any weights."""

    @cached_property
    def network(self) -> Any:
        return with_arrays(self._skeleton(np.random.default_rng(0)), self.arrays)

    def __getstate__(self) -> dict[str, Any]:
        # Weights on a device stay behind when a fit is sent to another process.
        return {name: value for name, value in vars(self).items() if name != "network"}
