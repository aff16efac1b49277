"""Fit one model on all the history, and work out what its later forecasts will need."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cavb.data import LoadedPanel
from cavb.errors import DataError, FitError
from cavb.evaluation.results import require_caps
from cavb.execution import Compute
from cavb.live.baseline import Baseline
from cavb.live.model import History, LiveModel, Record
from cavb.models import Fitted
from cavb.models.factor.risk import FactorRisk
from cavb.months import month_label
from cavb.panel import CrossSection, Panel
from cavb.risk.calibrator import WARM_UP, QuantileCalibrator
from cavb.risk.characteristic.history import risk_history, with_history
from cavb.risk.specific import ResidualSpread
from cavb.settings.data import SERIES
from cavb.settings.study import PipelineSettings, StudySettings
from cavb.study.fit_store import FitStore
from cavb.study.plan import Plan
from cavb.study.schedule import Split
from cavb.study.stages.allocate import PolicySelection
from cavb.study.stages.combine import Refits, risk_model
from cavb.study.stages.fit import walk_forward
from cavb.study.walk import walk
from cavb.study.window_fit import Outcome

# The settings that need not hold for the next file. An encoding that did not would garble it.
_OF_ONE_FILE: dict[str, Any] = {"start": None, "end": None, "encoding": "utf-8"} | dict.fromkeys(
    SERIES
)


def fit_live(
    loaded: LoadedPanel,
    plan: Plan,
    split: Split,
    compute: Compute,
    on_fit: Callable[[Outcome], None],
) -> LiveModel:
    """The plan's one model, tuned and fitted just as a study would in that window."""
    panel, (spec,) = loaded.panel, plan.specs.values()
    plan.refuse_unread_series()
    *_, before, latest = panel.moments.count
    if latest < before / 2 or not latest:
        last = panel.first_month + len(panel) - 1
        raise DataError(
            f"{loaded.name} has {latest:,} returns in its last month, {month_label(last)}, against "
            f"{before:,} a month earlier.\nComplete it, or pass --end {month_label(last - 1)}."
        )
    has_caps = (panel.caps[panel.rows(len(panel) - 1, len(panel))] > 0).any()
    require_caps(replace(plan.study, weighting="equal"), bool(has_caps))
    spec.check(*split.windows(panel)[:2])
    given = with_history(panel)[0] if plan.reads_history else panel
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        walk_forward(
            plan, [split], FitStore(given, Path(scratch)), compute, Path(scratch), on_fit
        ) as race,
    ):
        (fit,) = race.run([split])
        results = race.apply(_review_task, [fit])
        failures = [each.failure for each in fit.outcomes.values() if each.failure]
        if not results:
            raise FitError(f"{spec.name} could not be fitted, because {failures[0]}.")
        members = race.store.members(fit)
    ((borrowed, history, spread, selection),) = results[fit.key]
    notes = [f"One seed failed and was left out, because {failure}." for failure in failures]
    if any(stage.ending == "hit its limit" for each in members for stage in each.stages):
        notes.append(
            "A fit hit its limit while still improving. Raise max_steps or max_iterations."
        )
    record = Record(
        name=spec.name,
        base=spec.base,
        pipeline=spec.pipeline,
        premium_months=plan.study.premium_months,
        cost_bps=plan.study.cost_bps,
        data=replace(plan.data, **_OF_ONE_FILE),
        characteristics=panel.names,
        dropped=split.dropped,
        coverage=tuple((panel.profile.observed[-1] / len(panel.sections[-1].ids)).tolist()),
        columns=loaded.checks["columns"],
        series=loaded.checks["series"],
        first_month=month_label(panel.first_month + split.train.start),
        last_month=month_label(panel.first_month + len(panel) - 1),
        rules=selection.best,
        tuning=fit.trial_rows() + selection.rows(fit.window),
        notes=(*loaded.notes, *notes),
        microcap_share=None if plan.study.microcaps else plan.study.microcap_share,
    )
    baseline, risk_state = (
        Baseline.of(panel, len(panel)),
        risk_history(panel).model.saved(panel.ids),
    )
    return LiveModel(record, members, borrowed, history, spread, baseline, risk_state)


def _review_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> tuple[Fitted | None, History, ResidualSpread | None, PolicySelection]:
    """The fit of any borrowed risk model, its factors' history and spread, and the rules."""
    ((split, fits),) = refits
    train, validation, _ = split.windows(panel)
    forecaster, calibrator = fits.forecaster(), QuantileCalibrator()
    risk = risk_model(forecaster, train.through(validation))
    # A forecaster's own fit of past months can be far too good, so the factors' stands in for it.
    factors, recent = risk.forecaster, panel.sections[max(len(panel) - WARM_UP, len(panel) // 2) :]
    walk(recent, factors, partial(calibrate, calibrator, risk))
    months = zip(*map(factors.history.of, panel.sections), strict=True)
    returns, counts, dispersions, grams = map(np.array, months)
    history = History(returns, counts, dispersions, calibrator.sums, grams)
    selection = PolicySelection.run(fits.before_refit.forecaster(), train, validation, settings)
    borrowed = None if factors is forecaster else factors.model.members[0]
    return borrowed, history, risk.spread, selection


def calibrate(
    calibrator: QuantileCalibrator, risk: FactorRisk, month: CrossSection, forecast: np.ndarray
) -> None:
    calibrator.update(risk.distribution(month.past), forecast, month.returns)
