"""What workers do. Each task takes the panel first."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from cavb.errors import FitError
from cavb.evaluation.r2 import r2
from cavb.evaluation.sample import Sample
from cavb.execution.devices import CPU, UNRECORDED
from cavb.execution.inside import attempt
from cavb.models import Fitted, Model
from cavb.models.cores import using_cores
from cavb.panel import Panel
from cavb.settings.study import PipelineSettings, StudySettings
from cavb.study.diagnostics.learners import LearnerLog
from cavb.study.schedule import Split
from cavb.study.stages.allocate import Allocation, PolicySelection
from cavb.study.stages.combine import Combination, Refits
from cavb.study.stages.predict import joined, predict
from cavb.study.stages.score import Scored, Scorer

# A model's compiled code takes about 30 MB and 600 memory maps, of which Linux allows 65,000.
KEPT_COMPILED = 10
_compiled: set[Model] = set()


def fit_task(
    panel: Panel,
    model: Model,
    fits: Sequence[tuple[Split, int, Fitted | None]],
    batched: int,
    device: str = CPU,
    cores: int = 1,
) -> list[Fitted | FitError]:
    """For each window and seed, with its fit without the refit if that has been made already."""
    attempts = [partial(attempt, _fit, panel, model, device, cores, *each) for each in fits]
    if model.compiled:
        _make_room_for(model)
    if batched == 1 or not model.compiled:
        return [each() for each in attempts]
    from cavb.models.networks.batched import side_by_side

    return side_by_side(attempts, batched)


def _make_room_for(model: Model) -> None:
    import jax

    if model not in _compiled and len(_compiled) >= KEPT_COMPILED:
        jax.clear_caches()
        _compiled.clear()
    _compiled.add(model)


def _fit(
    panel: Panel,
    model: Model,
    device: str,
    cores: int,
    split: Split,
    seed: int,
    first: Fitted | None,
) -> Fitted:
    train, validation, _ = split.windows(panel)
    with using_cores(cores):
        fitted = model.fit(train, validation, seed, first)
    if model.compiled:
        fitted.info["devices"] = sorted({device, *(recorded_devices(first) if first else ())})
    return fitted


def recorded_devices(fitted: Fitted) -> tuple[str, ...]:
    """Where it was trained, if it has a network. A refit may follow a fit from elsewhere."""
    return tuple(fitted.info.get("devices", [UNRECORDED])) if fitted.model.compiled else ()


def validate_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> float:
    """A candidate's score on the validation months of its one window.

    A model that has no fitted returns is scored on its forecasts, whatever `tune_by` is.
    """
    ((split, fits),) = refits
    validation = split.windows(panel)[1]
    found = predict(validation, fits.forecaster())
    explains = settings.tune_by == "total_r2" and not np.isnan(found.fitted).all()
    predicted = found.fitted if explains else np.nan_to_num(found.forecast)
    return r2(panel.returns[validation.rows], predicted)


def select_task(
    panel: Panel, split: Split, fits: Combination, settings: StudySettings
) -> PolicySelection:
    """How each trading rule did in a window's validation months."""
    train, validation, _ = split.windows(panel)
    return PolicySelection.run(fits.before_refit.forecaster(), train, validation, settings)


def score_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> Scored:
    """Takes a model's fits through the other stages: combine, predict, allocate and score."""
    sample = Sample([split.windows(panel)[2].plain for split, _ in refits])
    allocation, windows, learners = Allocation(sample, settings), [], LearnerLog()
    for split, fits in refits:
        train, validation, test = split.windows(panel)
        forecaster, traders = fits.forecaster(), []
        if pipeline.rules:
            selection = fits.selection or select_task(panel, split, fits, settings)
            traders = allocation.traders(selection, train.through(validation))
        windows.append(predict(test, forecaster, learners.observer(forecaster), *traders))
    found = joined(windows)
    found = allocation.added_to(found) if pipeline.rules else found
    scored = Scorer(sample, settings).score(found)
    return scored._replace(parts=scored.parts + learners.parts(sample, found))
