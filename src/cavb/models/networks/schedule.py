"""How long a stage of training runs: its schedule, and the watch on its losses."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from cavb.errors import FitError


@dataclass(frozen=True)
class TrainingSchedule:
    """Training stops once `patience` checks in a row fail to cut the validation loss by the share
    `least_gain`.

    Every `cut_every` such checks cut the learning rate to a third. With `cooling`, it then goes on
    for that share of the steps so far, while the rate falls evenly to zero. A check reads
    `validation_share` of the most blocks that its objective would.
    """

    learning_rate: float
    batch_blocks: int
    check_every: int
    patience: int
    max_steps: int
    least_gain: float = 1e-4
    cut_every: int = 3
    cooling: float = 0.0
    validation_share: float = 1.0

    def hastened(self, patience: float, least_gain: float) -> "TrainingSchedule":
        """With this share of the patience, and no cuts: cooling takes their place."""
        checks = math.ceil(patience * self.patience)
        return replace(self, patience=checks, least_gain=least_gain, cut_every=checks + 1)


@dataclass
class Watch:
    """Follows a stage's losses. `stale` counts the checks since the last real improvement."""

    name: str
    schedule: TrainingSchedule
    opening: float
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    adversary_losses: list[float] = field(default_factory=list)
    stale: int = 0
    mark: float = np.inf

    def record(self, losses: list[float], score: float) -> None:
        if not np.isfinite([*losses, score]).all():
            raise FitError(f"the {self.name} loss became NaN or infinite. Lower learning_rate")
        self.losses += losses[:1]
        self.adversary_losses += losses[1:]
        self.scores.append(score)
        improved = score + self.schedule.least_gain * abs(score) < self.mark
        self.mark, self.stale = (score, 0) if improved else (self.mark, self.stale + 1)

    @property
    def at_best(self) -> bool:
        return self.scores[-1] <= min(self.scores)

    def reject_divergence(self) -> None:
        if min(self.scores) > self.opening + max(1, abs(self.opening)):
            raise FitError(f"the {self.name} loss ended far above its start. Lower learning_rate")
