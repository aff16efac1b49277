"""Everything that a forecast needs besides the latest rows, and how it is fitted."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from jaxtyping import Float64, Int

from cavb.data import DataSettings, LoadedPanel
from cavb.data.settings import SERIES
from cavb.errors import DataError, FitError
from cavb.live.baseline import Baseline
from cavb.models import Ensemble
from cavb.panel import Panel, month_label, parse_month
from cavb.study.contenders import Usage
from cavb.study.forecasts import Forecaster
from cavb.study.race import Outcome, Race, count_fits
from cavb.study.results import require_caps
from cavb.study.risk import ResidualSpread, Risk
from cavb.study.rules import UNTUNED, Rule, Trial
from cavb.study.schedule import Split
from cavb.study.settings import Plan, StudySettings
from cavb.study.tasks import Refits
from cavb.study.widths import WARM_UP, Widths
from cavb.study.workers import Compute

# The settings that need not hold for the next file. An encoding that did not would garble it.
_OF_ONE_FILE: dict[str, Any] = {"start": None, "end": None, "encoding": "utf-8"} | dict.fromkeys(
    SERIES
)


@dataclass(frozen=True, eq=False)
class History:
    """Each month that the fit's panel had, as a `Forecaster` saw it, and the sums of `Widths`.

    A model that cavb 0.1.0 saved has no `grams`.
    """

    factors: Float64[np.ndarray, "months M*K"]
    counts: Int[np.ndarray, " months"]
    dispersions: Float64[np.ndarray, " months"]
    widths: Float64[np.ndarray, "2 groups"]
    grams: Float64[np.ndarray, "months M K K"] = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Record:
    """The part of a model that is plain data.

    `base` is its name in the registry. `dropped` says why a characteristic is not used, `series`
    names the columns of the macro and portfolio tables, and `rules` has the tuned portfolio rules.
    `coverage` is each characteristic's in the last month, and `columns` lists the optional ones.
    With a `microcap_share`, the smallest stocks that make up that share of the cap are not held.
    """

    name: str
    base: str
    usage: Usage
    premium_months: int
    cost_bps: float
    data: DataSettings
    characteristics: tuple[str, ...]
    dropped: dict[str, str]
    coverage: tuple[float, ...]
    columns: list[str]
    series: dict[str, list[str]]
    first_month: str
    last_month: str
    rules: dict[str, Rule]
    tuning: list[dict[str, Any]]
    notes: tuple[str, ...]
    microcap_share: float | None = None

    @property
    def first_unseen(self) -> int:
        """The first month whose returns the fit did not have."""
        return parse_month(self.last_month) + 1


@dataclass(frozen=True, eq=False, repr=False)
class LiveModel:
    """A model that cavb 0.1.0 saved has no `baseline`."""

    record: Record
    ensemble: Ensemble
    history: History
    spread: ResidualSpread | None
    baseline: Baseline | None

    @property
    def age_notes(self) -> list[str]:
        note = (
            "OLD MODEL: cavb 0.1.0 fitted it, and its forecasts may keep that version's faults, "
            "such as a wrong premium, or microcaps held despite microcaps = false (see "
            "CHANGELOG.md). Fit it again before you trade on it."
        )
        return [] if self.baseline else [note]


def fit_live(
    loaded: LoadedPanel,
    plan: Plan,
    split: Split,
    compute: Compute,
    on_fit: Callable[[Outcome], None],
) -> LiveModel:
    """The plan's one contender, tuned and fitted just as a study would in that window."""
    panel, (contender,) = loaded.panel, plan.contenders.values()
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
    contender.check(*split.windows(panel)[:2])
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        compute.start(panel, Path(scratch), count_fits(plan, [split]), plan.is_light) as workers,
    ):
        race = Race(plan, panel, workers, Path(scratch), on_fit)
        (entry,) = race.run([split])
        (results,) = race.apply([_review_task], [entry])
        failures = [each.failure for each in entry.outcomes.values() if each.failure]
        if not results:
            raise FitError(f"{contender.name} could not be fitted, because {failures[0]}.")
        ensemble = race.ensemble(entry)
    history, spread, trial = results[entry.key]
    notes = [f"One seed failed and was left out, because {failure}." for failure in failures]
    if any(stage.ending == "hit its limit" for fit in ensemble.members for stage in fit.stages):
        notes.append(
            "A fit hit its limit while still improving. Raise max_steps or max_iterations."
        )
    record = Record(
        name=contender.name,
        base=contender.base,
        usage=contender.usage,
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
        rules=trial.best if trial else UNTUNED,
        tuning=entry.trial_rows() + (trial.rows(entry.window) if trial else []),
        notes=(*loaded.notes, *notes),
        microcap_share=None if plan.study.microcaps else plan.study.microcap_share,
    )
    return LiveModel(record, ensemble, history, spread, Baseline.of(panel, len(panel)))


def _review_task(
    panel: Panel, refits: Refits, usage: Usage, settings: StudySettings
) -> tuple[History, ResidualSpread | None, Trial | None]:
    ((split, model),) = refits
    train, validation, _ = split.windows(panel)
    seen = Forecaster(model, usage.premium, settings.premium_months)
    spread, widths = ResidualSpread.learn(model, train.through(validation)), Widths()
    recent = replace(train, months=range(max(len(panel) - WARM_UP, len(panel) // 2), len(panel)))
    for section, outlook in seen.walk(recent, whole_past=True):
        widths.see(Risk(model, spread, outlook), section.returns)
    parts = seen.factors, seen.counts, seen.dispersions, widths.sums, seen.grams
    history = History(*map(np.array, parts))
    tunable = validation.moments.count.any()
    trial = Trial.run(model, train, validation, usage, settings) if tunable else None
    return history, spread, trial
