"""One model fitted on a whole panel in this process, by the steps that a study takes."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float64
from threadpoolctl import threadpool_limits

from cavb.api.request import Request
from cavb.data import DataSettings, Source
from cavb.data.companions.factors import with_observed_factors
from cavb.errors import FitError
from cavb.evaluation.r2 import r2
from cavb.execution import Compute
from cavb.execution.inside import as_a_worker
from cavb.models import Fitted, Model
from cavb.models.factor.base import FactorSettings
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.history import FactorMonth
from cavb.panel import Panel
from cavb.panel.moments import has_enough_stocks
from cavb.risk.characteristic.history import with_history
from cavb.study.schedule import Split, whole_split
from cavb.study.specs import ModelSpec
from cavb.study.stages.combine import Combination
from cavb.study.tasks import fit_task
from cavb.study.walk import walk


@dataclass(frozen=True, eq=False)
class InSampleFactors:
    """A factor model in the months of its fit.

    `returns` are NaN in a month that cannot identify them, and `mean` is that of the others.
    """

    months: list[FactorMonth]
    returns: Float64[np.ndarray, "months M*K"]
    mean: Float64[np.ndarray, " M*K"]

    @classmethod
    def of(cls, forecaster: FactorForecaster, panel: Panel) -> "InSampleFactors":
        months = [forecaster.history.of(month) for month in panel.sections]
        fullest = panel.sections[panel.moments.count.argmax()]
        judged = forecaster.history.judge(months, fullest.past)
        sound = judged.identified & has_enough_stocks(judged.counts, judged.k)
        returns = np.where(sound[:, None], judged.factors, np.nan)
        return cls(months, returns, judged.factors[judged.usable()].mean(axis=0))


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a fitted estimator keeps, which is none of the panel's rows.

    `months` are the calendar months of its returns, and `stocks` counts the rows of each.
    `tables` are the monthly tables that it was given, and `checks` the account of its panel.
    A model with the history has the characteristic risk model's last `risk_state`.
    """

    combination: Combination
    data: DataSettings
    tables: dict[str, Source]
    checks: dict[str, Any]
    names: tuple[str, ...]
    risk_state: dict[str, np.ndarray] | None
    split: Split
    months: range
    stocks: np.ndarray
    observations: int
    factors: InSampleFactors | None
    total_r2: float | None
    predictive_r2: float
    notes: tuple[str, ...]

    @property
    def members(self) -> tuple[Fitted, ...]:
        return self.combination.members

    @property
    def model(self) -> Model:
        return self.members[0].model


@contextmanager
def computing(model: Model) -> Iterator[None]:
    """With a worker's precision and its one thread for NumPy, which decide a result's last bits."""
    with as_a_worker() if model.compiled else nullcontext(), threadpool_limits(1):
        yield


def fit_here(request: Request, factor_file: Source | None) -> Fit:
    """The plan's one model, on all the months of the request's panel."""
    plan, (spec,) = request.plan, request.plan.specs.values()
    plan.refuse_unread_series()
    loaded, tables = request.load(), dict(request.series)
    if factor_file is not None:
        loaded = with_observed_factors(loaded, factor_file, plan.data.encoding)
        tables["factor_file"] = factor_file
    panel, held_out = loaded.panel, plan.study.val_months
    if "val_months" not in plan.given:
        held_out = _usual_validation_months(spec.model, len(panel))
    split = whole_split(panel, plan.study, held_out)
    spec.check(*split.windows(panel)[:2])
    names, risk_state = panel.names, None
    if spec.model.reads_history:
        panel, history = with_history(panel)
        risk_state = history.model.saved(panel.ids)
    with computing(spec.model):
        members, notes = _fit_seeds(panel, spec, split, plan.study.seed)
        combination = Combination(members, spec.pipeline.premium, plan.study.premium_months)
        factors, total_r2, predictive_r2 = _in_sample(combination, panel)
    return Fit(
        combination=combination,
        data=plan.data,
        tables=tables,
        checks=loaded.checks,
        names=names,
        risk_state=risk_state,
        split=split,
        months=range(panel.first_month, panel.first_month + len(panel)),
        stocks=np.diff(panel.offsets),
        observations=int(panel.moments.count.sum()),
        factors=factors,
        total_r2=total_r2,
        predictive_r2=predictive_r2,
        notes=(*loaded.notes, *notes),
    )


def _usual_validation_months(model: Model, months: int) -> int:
    """A linear factor model has nothing to stop or to tune."""
    is_linear_factors = isinstance(model, FactorSettings) and not model.compiled
    return 0 if is_linear_factors else min(120, months // 3)


def _fit_seeds(
    panel: Panel, spec: ModelSpec, split: Split, first_seed: int
) -> tuple[tuple[Fitted, ...], list[str]]:
    """The fits that succeeded, and notes on how they ended."""
    model = spec.model if len(split.validation) else spec.variant({"refit": False})
    seeds = [(split, seed, None) for seed in spec.seeds(first_seed)]
    results = fit_task(panel, model, seeds, batched=1, cores=Compute().cores_each(1)[0])
    members = tuple(each for each in results if isinstance(each, Fitted))
    failures = [each for each in results if isinstance(each, FitError)]
    if not members:
        cause = str(failures[0]).replace(". ", ".\n", 1)
        raise FitError(f"{spec.name} could not be fitted, because {cause}.")
    notes = [f"One seed failed and was left out, because {failure}." for failure in failures]
    if any(stage.ending == "hit its limit" for each in members for stage in each.stages):
        notes.append(
            "A fit hit its limit while still improving. Raise max_steps or max_iterations."
        )
    return members, notes


def _in_sample(
    combination: Combination, panel: Panel
) -> tuple[InSampleFactors | None, float | None, float]:
    """The factors and the total R², if there are any, and the predictive R²."""
    forecaster = combination.forecaster()
    if not isinstance(forecaster, FactorForecaster):
        return None, None, r2(panel.returns, np.nan_to_num(walk(panel.sections, forecaster)))
    factors = InSampleFactors.of(forecaster, panel)
    fitted, expected = np.concatenate(
        [
            forecaster.model.loadings(month.past) @ np.column_stack([found.factors, factors.mean])
            for month, found in zip(panel.sections, factors.months, strict=True)
        ]
    ).T
    if forecaster.own:
        expected = walk(panel.sections, forecaster)
    return factors, r2(panel.returns, fitted), r2(panel.returns, expected)
