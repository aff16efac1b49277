"""The record of one model in one window: its settings, its seeds and how each of them ended."""

from dataclasses import dataclass, field
from typing import Any

from cavb.models import Model, TrainingStage
from cavb.study.schedule import Split
from cavb.study.specs import ModelSpec
from cavb.study.stages.allocate import PolicySelection


@dataclass(frozen=True)
class Outcome:
    """What became of one seed. A failed fit has a `failure` and no stages.

    `trials` are the settings that the fit tried by itself. `devices` are those that trained a
    network, in this run or in the one that stored it.
    """

    stages: tuple[TrainingStage, ...] = ()
    active_factors: int | None = None
    reused: bool = False
    failure: str | None = None
    trials: tuple[dict[str, Any], ...] = ()
    devices: tuple[str, ...] = ()


@dataclass(eq=False)
class WindowFit:
    """One model in one window, named by its first test month.

    `trials` has each candidate's changes and validation score, None if its fit failed.
    `chosen` is the changes that won, and `selection` says how the trading rules did.
    """

    spec: ModelSpec
    model: Model
    split: Split
    window: str
    seeds: range
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    trials: list[tuple[dict[str, Any], float | None]] = field(default_factory=list)
    chosen: dict[str, Any] | None = None
    selection: PolicySelection | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.spec.name, self.model.k

    @property
    def fitted_seeds(self) -> list[int]:
        return [seed for seed in self.seeds if self.outcomes[seed].failure is None]

    def trial_rows(self) -> list[dict[str, Any]]:
        """For tuning.csv."""
        shared = {"window": self.window, "part": "model"}
        grid = [
            shared | {"settings": changes, "score": score, "chosen": changes is self.chosen}
            for changes, score in self.trials
        ]
        own = [self.outcomes[seed].trials for seed in self.fitted_seeds[:1]]
        return grid + [shared | {"part": "fit"} | trial for trials in own for trial in trials]


def devices_of(fits: list[WindowFit]) -> list[str]:
    """Every device on which a network among them was trained."""
    return sorted({name for fit in fits for each in fit.outcomes.values() for name in each.devices})
