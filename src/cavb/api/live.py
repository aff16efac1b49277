"""Fit a model on all the history, save it, and open it again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cavb.api.forecast import Forecast, Place
from cavb.api.inputs import request_inputs
from cavb.api.predict import predict
from cavb.api.progress import progress
from cavb.api.request import Request
from cavb.data import Source
from cavb.data.companions.factors import with_observed_factors
from cavb.datasets.simulate import Simulation
from cavb.errors import require
from cavb.execution import Compute
from cavb.execution.devices import trained_on
from cavb.live.blend import BlendModel
from cavb.live.blend_fitting import ONE_AT_A_TIME
from cavb.live.fitting import fit_live
from cavb.live.model import LiveModel
from cavb.live.saved import check_model_folder, read_model, require_storable, write_model
from cavb.months import month_label
from cavb.settings.blend import read_blends
from cavb.settings.declaring import settings_of
from cavb.settings.study import StudySettings
from cavb.study.blends.entries import members_in_words
from cavb.study.schedule import whole_split
from cavb.study.specs import merge_tables
from cavb.study.stages.fit import count_fits
from cavb.words import counted, listed

_STUDY_ONLY = settings_of("run", StudySettings).keys() - settings_of("fit", StudySettings).keys()


class Model(LiveModel):
    """A fitted model, with its preprocessing and its factors' history."""

    def __repr__(self) -> str:
        record, members = self.record, self.members
        k = getattr(members[0], "k", 0)
        used = len(record.characteristics) - len(self.left_out)
        what = f" with {counted(k, 'factor') + ' and ' if k else ''}{counted(len(members), 'seed')}"
        if isinstance(self.model, BlendModel):
            what = f", a blend of {members_in_words(self.model.sources, self.model.weights)}"
        lines = [
            f"{record.name}{what}, on {counted(used, 'characteristic')} and returns "
            f"from {record.first_month} to {record.last_month}.",
            f"Timing: {record.data.timing}."
            + (f" Premium: {record.pipeline.premium}." if k else ""),
            f"To predict, it needs the panel's rows from "
            f"{month_label(self.first_needed - record.data.lag)} on: the last "
            f"{record.first_unseen - self.first_needed} months of returns that it was fitted on, "
            "and every month since.",
            *(["Its portfolios hold no microcaps."] if record.microcap_share else []),
            *([f"Its portfolios: {listed([*record.portfolio])}."] if record.portfolio else []),
            *([trained_on(record.devices)] if record.devices else []),
            *self.age_notes,
            *record.notes,
        ]
        if dropped := [f"{name} ({why})" for name, why in self.left_out.items()]:
            lines.append(f"Characteristics left out: {listed(dropped)}.")
        return "\n".join(lines)

    def save(self, folder: Place) -> None:
        """Save the model, for `cavb.load_model` or `cavb predict`.

        Parameters
        ----------
        folder : A new or empty folder, or one with an earlier model, which is replaced.
        """
        write_model(self, Path(folder).expanduser())

    def predict(
        self, panel: Source | Simulation, out: Place | None = None, **options: Any
    ) -> Forecast:
        """Next month's forecasts, weights and trades: `cavb.predict` with this model.

        Parameters
        ----------
        panel, out, **options : As for `cavb.predict`.
        """
        return predict(self, panel, out, **options)


def fit(
    panel: Source | Simulation,
    out: Place | None = None,
    *,
    model: str | tuple[str, Any] | None = None,
    train_months: int | None = None,
    val_months: int | None = None,
    refit: bool | None = None,
    config: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    options: dict[str, Any] | None = None,
    factor_file: Source | None = None,
    blend: Mapping[str, Any] | list[str] | str | None = None,
    **settings: Any,
) -> Model:
    """Fit one model on all the history, to forecast the months to come.

    The named portfolios and the costs are kept with the model, for `predict`.

    Parameters
    ----------
    panel : A path, a Polars or pandas frame, or a simulation, with a row for each stock and month.
    out : The folder to save the model in. Without it, nothing is kept on disk.
    model : A model's name, an estimator, a blend's name, or your own as ("name", model). By default
        it is cavb-alpha.
    train_months : How many months before the validation months to fit on. By default, all.
    val_months : The last months, which stop and tune the fit. By default they are a third of the
        months, and at most 120.
    refit : Whether a final fit learns from the validation months too. By default it does.
    options : The model's own settings. For a blend, a table of them for each member.
    blend : A blend of the package's models and the panel's characteristics, written as for `run`.
        It may also be in the `config` file.
    config, jobs, scheduler, quiet, factor_file : As for `run`.
    **settings : The other options of `cavb fit`, with underscores.
    """
    for option in _STUDY_ONLY:
        require(option not in settings, f"{option} belongs to a study, not to a fit. Leave it out.")
    blends = list(read_blends(blend or {}))
    given: dict[str, Any] = {"blend": blend, "factor_file": factor_file}
    given["models"] = blends if blends and model is None else model
    given |= {"train_months": train_months, "val_months": val_months}
    settings |= {key: value for key, value in given.items() if value is not None}
    defaults = {"models": "cavb-alpha", "model": {"all": {"refit": True}}}
    compute, plan = Compute(jobs, scheduler), Request.of(panel, settings, config, defaults).plan
    single = len(plan.study.models if plan.blends else plan.specs) == 1
    require(single and plan.blends.keys() >= set(blends), ONE_AT_A_TIME)
    (name,) = plan.blends or [model for model, _ in plan.specs]
    tables = merge_tables("model", (options or {}) if plan.blends else {name: options or {}})
    for member, _ in plan.specs if refit is not None else ():
        tables.setdefault(member, {})["refit"] = refit
    request = Request.of(panel, settings | {"model": tables}, config, defaults)
    require(not request.plan.study.placebo, "A placebo is a study. Take it out of the config file.")
    if out is not None:
        for spec in plan.specs.values():
            require_storable(spec.model)
        check_model_folder(Path(out).expanduser(), request_inputs(request, config))
    reads_factors = "factor_file" in request.plan.series
    require(
        factor_file is None or reads_factors,
        f"{name} does not read the factor file.\nLeave it out, or choose the model observed.",
    )
    loaded, study = request.load(), request.plan.study
    if reads_factors and request.factor_file is not None:
        loaded = with_observed_factors(loaded, request.factor_file, request.plan.data.encoding)
    held_out = min(120, len(loaded.panel) // 3) if val_months is None else study.val_months
    split = whole_split(loaded.panel, study, held_out, train_months and study.train_months)
    with progress(count_fits(request.plan, [split]), quiet) as on_fit:
        fitted = Model(**vars(fit_live(loaded, request.plan, split, compute, on_fit)))
    if out is not None:
        fitted.save(out)
    return fitted


def load_model(folder: Place) -> Model:
    """Open a saved model.

    Parameters
    ----------
    folder : The folder that `fit` or `Model.save` wrote.
    """
    return Model(**vars(read_model(Path(folder).expanduser())))
