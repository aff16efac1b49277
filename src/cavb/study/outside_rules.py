"""The trading rules, for forecasts that have been made already: a user's table, or a blend."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from cavb.contracts import Forecaster
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.panel import Panel, Past, Window
from cavb.settings.study import StudySettings
from cavb.study.outside import OwnForecasts, matched_rows
from cavb.study.schedule import Split
from cavb.study.stages.allocate import Allocation, PolicySelection, as_returns
from cavb.study.walk import walk

# The validation months that a table must cover for its rules to be tuned.
FEWEST_MONTHS = 12


@dataclass(frozen=True, eq=False)
class Replay(Forecaster):
    """Gives the forecasts that were made for each calendar month."""

    by_month: dict[int, np.ndarray]
    scaled: bool

    @classmethod
    def of(cls, months: Window, forecast: Float[np.ndarray, " rows"], scaled: bool = True) -> Self:
        first = months.panel.first_month + months.months.start
        return cls(dict(enumerate(Sample([months]).by_month(forecast), first)), scaled)

    @classmethod
    def of_table(cls, own: OwnForecasts, months: Window) -> Self:
        forecast = matched_rows(Sample([months]), own.table)["forecast"].to_numpy()
        return cls.of(months, forecast, own.scaled)

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        return as_returns(self.by_month[past.month], self.scaled)


def with_rules(
    found: Predictions, replay: Replay, sample: Sample, splits: list[Split], settings: StudySettings
) -> Predictions:
    """The predictions, with the weights of each trading rule."""
    allocation = Allocation(sample, settings)
    for split in splits:
        train, validation, test = split.windows(sample.panel)
        selection = selected_rules(replay, split, sample.panel, settings)
        walk(test, replay, *allocation.traders(selection, train.through(validation)))
    return allocation.added_to(found)


def selected_rules(
    replay: Replay, split: Split, panel: Panel, settings: StudySettings
) -> PolicySelection:
    """A window's rules are tuned on those of its validation months that the `replay` reaches."""
    train, validation, _ = split.windows(panel)
    reached = (month for month, each in replay.by_month.items() if not np.isnan(each).all())
    first = next(reached, panel.first_month + len(panel)) - panel.first_month
    covered = range(max(first, split.validation.start), split.validation.stop)
    if len(covered) < FEWEST_MONTHS:
        return PolicySelection()
    return PolicySelection.run(replay, train, replace(validation, months=covered), settings)
