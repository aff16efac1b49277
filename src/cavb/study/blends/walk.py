"""A blend's walk through a study's months, on the forecasts that its members made for them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Float32

from cavb.errors import FitError
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.execution.inside import attempt
from cavb.models.blend_record import BlendRecord
from cavb.panel import Panel
from cavb.settings.study import PipelineSettings, StudySettings
from cavb.storage.tables import Key
from cavb.study.blends.entries import BlendEntry
from cavb.study.blends.forecaster import MarketMean, MemberSignal, UsersBlend
from cavb.study.diagnostics.learners import LearnerLog
from cavb.study.outside_rules import Replay
from cavb.study.stages.combine import Refits
from cavb.study.walk import walk
from cavb.study.window_fit import WindowFit

# For each model in a blend, its forecasts of the first window's validation months.
Validated = dict[Key, np.ndarray | FitError]


def validation_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> list[Float32[np.ndarray, " rows"] | FitError]:
    """The forecasts of one window's validation months, by the fit that did not train on them.

    They come in a list, so that a failure here is the blend's and leaves the model its scores.
    """
    ((split, fits),) = refits
    found = attempt(walk, split.windows(panel)[1], fits.before_refit.forecaster())
    return [found if isinstance(found, FitError) else found.astype(np.float32)]


def first_recorded(entry: BlendEntry, tables: Mapping[Key, Replay], validation: range) -> int:
    """The calendar month from which every member has forecasts in each `validation` month.

    Only a user's table can lack any.
    """
    own = [tables[source.key].by_month for source in entry.sources if source.kind == "table"]
    lacking = (
        month
        for month in validation
        if any(len(each[month]) and np.isnan(each[month]).all() for each in own)
    )
    return max(lacking, default=validation.start - 1) + 1


def member_failure(key: Key, fits: list[WindowFit], in_validation: object = None) -> str:
    """Why a blend with this member failed. A traceback is shown only if the member's own is not."""
    unfitted = [fit for fit in fits if fit.key == key and not fit.fitted_seeds]
    if not unfitted:
        return f"its member {key[0]} failed in the validation months: {in_validation}"
    failure = next(each.failure for each in unfitted[0].outcomes.values() if each.failure)
    return f"its member {key[0]} failed: " + failure.partition("\n")[0]


def replaying(entry: BlendEntry, members: Mapping[Key, Replay], first: int) -> UsersBlend:
    """The blend of these forecasts, with a record that will begin in the `first` month."""
    # A member is standardised, so its values are taken as they are even if they are not returns.
    signals = [
        MemberSignal(
            each, None if each.kind == "column" else replace(members[each.key], scaled=True)
        )
        for each in entry.sources
    ]
    return UsersBlend.of(
        signals, entry.weights, MarketMean(), BlendRecord.empty(len(signals)), first
    )


def blended(
    entry: BlendEntry, members: Mapping[Key, Replay], first: int, sample: Sample, log: LearnerLog
) -> tuple[Predictions, Replay]:
    """Its predictions in the test months, and all its forecasts from the `first` month on.

    Its record runs on through every refit of its members. The `log` is told of each test month.
    """
    blend = replaying(entry, members, first)
    test = sample.whole
    earlier = replace(test, months=range(first - test.panel.first_month, test.months.start))
    forecasts = [walk(earlier, blend), walk(test, blend, log.observer(blend)).astype(np.float32)]
    blank = np.full(len(forecasts[1]), np.nan, np.float32)
    replay = Replay.of(earlier.through(test), np.concatenate(forecasts, dtype=np.float32))
    return Predictions(blank, blank, forecasts[1]), replay
