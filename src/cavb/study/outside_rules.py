"""The trading rules, for a user's table of forecasts."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from cavb.contracts import Forecaster
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.panel import Past
from cavb.settings.study import StudySettings
from cavb.study.outside import OwnForecasts, matched_rows
from cavb.study.schedule import Split
from cavb.study.stages.allocate import Allocation, PolicySelection
from cavb.study.walk import walk

# The validation months that a table must cover for its rules to be tuned.
FEWEST_MONTHS = 12
# Scores that are not returns are traded as if they were returns with this standard deviation.
USUAL_SPREAD = 0.005


@dataclass(frozen=True, eq=False)
class Replay(Forecaster):
    """Gives the forecasts that were made for each month."""

    by_month: dict[int, np.ndarray]
    scaled: bool

    def predict(self, past: Past) -> Float[np.ndarray, " N"]:
        forecast = self.by_month[past.month].astype(np.float64)
        if self.scaled or np.isnan(forecast).all():
            return forecast
        return USUAL_SPREAD * (forecast - np.nanmean(forecast)) / (np.nanstd(forecast) or 1)


def with_rules(
    own: OwnForecasts, sample: Sample, splits: list[Split], settings: StudySettings
) -> Predictions:
    """A window's rules are tuned on those of its validation months that the table has reached."""
    panel = sample.panel
    months = range(splits[0].validation.start, splits[-1].test.stop)
    whole = Sample([replace(sample.whole, months=months)])
    forecasts = whole.by_month(matched_rows(whole, own.table)["forecast"].to_numpy())
    by_month = dict(zip(months, forecasts, strict=True))
    first = next(t for t in months if not np.isnan(by_month[t]).all())
    replay = Replay({panel.first_month + t: each for t, each in by_month.items()}, own.scaled)
    allocation = Allocation(sample, settings)
    for split in splits:
        train, validation, test = split.windows(panel)
        covered = range(max(first, split.validation.start), split.validation.stop)
        selection = PolicySelection()
        if len(covered) >= FEWEST_MONTHS:
            selection = PolicySelection.run(
                replay, train, replace(validation, months=covered), settings
            )
        walk(test, replay, *allocation.traders(selection, replay, train.through(validation)))
    return allocation.added_to(own.predictions)
