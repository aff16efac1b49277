"""Fit one model on all the history, and work out what its later forecasts will need."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from cavb.contracts import Forecaster
from cavb.data import LoadedPanel
from cavb.errors import DataError, FitError
from cavb.evaluation.results import require_caps
from cavb.execution import Compute
from cavb.live.baseline import Baseline
from cavb.live.blend import BLEND
from cavb.live.blend_fitting import fit_blend, the_blend
from cavb.live.history import History
from cavb.live.mandate import TRADING
from cavb.live.model import LiveModel, Record
from cavb.live.risk import StockRisk
from cavb.models import Fitted
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.risk import FactorRisk
from cavb.months import month_label
from cavb.panel import Panel
from cavb.portfolio.checks import checked
from cavb.risk.calibrator import WARM_UP, QuantileCalibrator
from cavb.risk.characteristic.history import risk_history, with_history
from cavb.risk.full import full_risk
from cavb.settings.data import SERIES
from cavb.settings.study import PipelineSettings, StudySettings
from cavb.study.fit_store import FitStore
from cavb.study.outside_rules import selected_rules
from cavb.study.plan import Plan
from cavb.study.schedule import Split
from cavb.study.stages.allocate import PolicySelection
from cavb.study.stages.combine import Refits
from cavb.study.stages.fit import walk_forward
from cavb.study.window_fit import Outcome, WindowFit, devices_of

# The settings that need not hold for the next file. An encoding that did not would garble it.
_OF_ONE_FILE: dict[str, Any] = {"start": None, "end": None, "encoding": "utf-8"} | dict.fromkeys(
    SERIES
)


class Made(NamedTuple):
    """A model or a blend, once it is fitted. `base` is its name in the registry."""

    name: str
    base: str
    pipeline: PipelineSettings
    members: tuple[Fitted, ...]
    fits: list[WindowFit]
    history: History
    selection: PolicySelection
    risk_state: dict[str, np.ndarray]


def fit_live(
    loaded: LoadedPanel,
    plan: Plan,
    split: Split,
    compute: Compute,
    on_fit: Callable[[Outcome], None],
) -> LiveModel:
    """The plan's one model or blend, tuned and fitted just as a study would in that window."""
    panel = loaded.panel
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
    trading = checked(plan.study, panel, range(len(panel) - 1, len(panel)))
    for spec in plan.specs.values():
        spec.check(*split.windows(panel)[:2])
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        make = _blend if plan.blends else _model
        made = make(loaded, plan, split, compute, Path(scratch), on_fit)
    members, selection = made.members, made.selection
    outcomes = (each for fit in made.fits for each in fit.outcomes.values())
    failures = [each.failure for each in outcomes if each.failure]
    notes = [f"One seed failed and was left out, because {failure}." for failure in failures]
    if any(stage.ending == "hit its limit" for each in members for stage in each.stages):
        notes.append(
            "A fit hit its limit while still improving. Raise max_steps or max_iterations."
        )
    trials = [
        row | ({"member": fit.spec.name} if plan.blends else {})
        for fit in made.fits
        for row in fit.trial_rows()
    ]
    record = Record(
        name=made.name,
        base=made.base,
        pipeline=made.pipeline,
        premium_months=plan.study.premium_months,
        data=replace(plan.data, **_OF_ONE_FILE),
        characteristics=panel.names,
        dropped=split.dropped,
        coverage=tuple((panel.profile.observed[-1] / len(panel.sections[-1].ids)).tolist()),
        columns=loaded.checks["columns"],
        series=loaded.checks["series"],
        first_month=month_label(panel.first_month + split.train.start),
        last_month=month_label(panel.first_month + len(panel) - 1),
        rules=selection.best,
        tuning=trials + selection.rows(month_label(panel.first_month + len(panel))),
        notes=(*loaded.notes, *notes),
        microcap_share=plan.study.screened_share,
        portfolio=trading.portfolio,
        devices=tuple(devices_of(made.fits)),
        **{name: getattr(trading, name) for name in TRADING},
    )
    baseline = Baseline.of(panel, len(panel))
    return LiveModel(record, members, None, made.history, None, baseline, made.risk_state)


def _model(
    loaded: LoadedPanel,
    plan: Plan,
    split: Split,
    compute: Compute,
    scratch: Path,
    on_fit: Callable[[Outcome], None],
) -> Made:
    (spec,) = plan.specs.values()
    given = with_history(loaded.panel)[0] if plan.reads_history else loaded.panel
    with walk_forward(plan, [split], FitStore(given, scratch), compute, scratch, on_fit) as race:
        (fit,) = race.run([split])
        results = race.apply(_review_task, [fit])
        if not results:
            failure = next(each.failure for each in fit.outcomes.values() if each.failure)
            raise FitError(f"{spec.name} could not be fitted, because {failure}.")
        members = race.store.members(fit)
    return Made(spec.name, spec.base, spec.pipeline, members, [fit], *results[fit.key][0])


def _blend(
    loaded: LoadedPanel,
    plan: Plan,
    split: Split,
    compute: Compute,
    scratch: Path,
    on_fit: Callable[[Outcome], None],
) -> Made:
    entry = the_blend(plan, loaded.panel)
    given = with_history(loaded.panel)[0] if plan.reads_history else loaded.panel
    fitted, fits, replay = fit_blend(entry, loaded, given, plan, split, compute, scratch, on_fit)
    with threadpool_limits(1):
        history = _review(given, replay)
        selection = selected_rules(replay, split, loaded.panel, plan.study)
    pipeline = PipelineSettings(rules=entry.rules)
    return Made(
        entry.name, BLEND, pipeline, (fitted,), fits, history, selection, _risk_state(given)
    )


def _review_task(
    panel: Panel, refits: Refits, pipeline: PipelineSettings, settings: StudySettings
) -> tuple[History, PolicySelection, dict[str, np.ndarray]]:
    """All that needs the risk models, so that only one process takes their walks."""
    ((split, fits),) = refits
    train, validation, _ = split.windows(panel)
    history = _review(panel, fits.forecaster())
    selection = PolicySelection.run(fits.before_refit.forecaster(), train, validation, settings)
    return history, selection, _risk_state(panel)


def _risk_state(panel: Panel) -> dict[str, np.ndarray]:
    return risk_history(panel).model.saved(panel.ids) | full_risk(panel).record.saved()


def _review(panel: Panel, forecaster: Forecaster) -> History:
    factors = FactorRisk(forecaster) if isinstance(forecaster, FactorForecaster) else None
    risk = StockRisk(full_risk(panel), factors, QuantileCalibrator())
    for month in panel.sections[max(len(panel) - WARM_UP, len(panel) // 2) :]:
        # A model's own fit of past months can be far too good, so no forecast is used.
        risk.learn(month, np.zeros(len(month.ids)))
    history = History.of(factors.forecaster.history if factors else None, panel)
    return replace(history, widths=risk.calibrator.sums)
