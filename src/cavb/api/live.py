"""Fit a model on all the history, save it, and open it again."""

from pathlib import Path
from typing import Any

from cavb.api.forecast import Forecast, Place, predict
from cavb.api.inputs import request_inputs
from cavb.api.progress import progress
from cavb.api.request import Request
from cavb.data import Source
from cavb.data.companions.factors import with_observed_factors
from cavb.datasets.simulate import Simulation
from cavb.errors import require
from cavb.execution import Compute
from cavb.files import input_paths
from cavb.live.fitting import fit_live
from cavb.live.model import LiveModel
from cavb.live.saved import check_model_folder, read_model, require_storable, write_model
from cavb.months import month_label
from cavb.settings.declaring import settings_of
from cavb.settings.study import StudySettings
from cavb.study.schedule import whole_split
from cavb.study.stages.fit import count_fits
from cavb.words import counted, listed

_STUDY_ONLY = settings_of("run", StudySettings).keys() - settings_of("fit", StudySettings).keys()


class Model(LiveModel):
    """A fitted model, with its preprocessing and its factors' history."""

    def __repr__(self) -> str:
        record, members = self.record, self.members
        k = getattr(members[0], "k", 0)
        used = len(record.characteristics) - len(record.dropped)
        lines = [
            f"{record.name} with {counted(k, 'factor') + ' and ' if k else ''}"
            f"{counted(len(members), 'seed')}, on {counted(used, 'characteristic')} and returns "
            f"from {record.first_month} to {record.last_month}.",
            f"Timing: {record.data.timing}. "
            + (f"Premium: {record.pipeline.premium}." if k else "Its risk model is IPCA."),
            f"To predict, it needs the panel's rows from "
            f"{month_label(self.first_needed - record.data.lag)} on: the last "
            f"{record.first_unseen - self.first_needed} months of returns that it was fitted on, "
            "and every month since.",
            *(["Its portfolios hold no microcaps."] if record.microcap_share else []),
            *self.age_notes,
            *record.notes,
        ]
        if dropped := [f"{name} ({why})" for name, why in record.dropped.items()]:
            lines.append(f"Characteristics left out: {listed(dropped)}.")
        return "\n".join(lines)

    def save(self, folder: Place) -> None:
        write_model(self, Path(folder).expanduser())

    def predict(
        self, panel: Source | Simulation, out: Place | None = None, **options: Any
    ) -> Forecast:
        """The same as `cavb.predict` with this model."""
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
    **settings: Any,
) -> Model:
    """Fit one model on all the history, and save it in the folder `out` if that is given.

    The last `val_months` (a third of the months, and at most 120) stop and tune the fit. Unless
    `refit` is false, a final fit learns from those too. The default `model` is cavb-alpha,
    and your own is given as ("name", model).
    `train_months` limits how far back it reaches.
    `options` are the model's own settings, and the other arguments are those of `run`.
    """
    for option in _STUDY_ONLY:
        require(option not in settings, f"{option} belongs to a study, not to a fit. Leave it out.")
    given = {"models": model, "train_months": train_months, "val_months": val_months}
    settings |= {key: value for key, value in given.items() if value is not None}
    defaults = {"models": "cavb-alpha", "model": {"all": {"refit": True}}}
    compute, request = Compute(jobs, scheduler), Request.of(panel, settings, config, defaults)
    require(
        len(request.plan.specs) == 1,
        "A fit is of one model with one number of factors. To compare several, use `cavb run`.",
    )
    (spec,) = request.plan.specs.values()
    own = (options or {}) | ({} if refit is None else {"refit": refit})
    request = Request.of(panel, settings | {"model": {spec.name: own}}, config, defaults)
    require(not request.plan.study.placebo, "A placebo is a study. Take it out of the config file.")
    if out is not None:
        require_storable(spec.model)
        inputs = request_inputs(request, config) + input_paths(factor_file)
        check_model_folder(Path(out).expanduser(), inputs)
    reads_factors = "factor_file" in spec.series
    require(
        factor_file is None or reads_factors,
        f"{spec.name} does not read the factor file.\nLeave it out, or choose the model observed.",
    )
    loaded, study = request.load(), request.plan.study
    factor_file = study.factor_file if factor_file is None else factor_file
    if reads_factors and factor_file is not None:
        loaded = with_observed_factors(loaded, factor_file, request.plan.data.encoding)
    held_out = min(120, len(loaded.panel) // 3) if val_months is None else study.val_months
    split = whole_split(loaded.panel, study, held_out, train_months and study.train_months)
    with progress(count_fits(request.plan, [split]), quiet) as on_fit:
        fitted = Model(**vars(fit_live(loaded, request.plan, split, compute, on_fit)))
    if out is not None:
        fitted.save(out)
    return fitted


def load_model(folder: Place) -> Model:
    """Open the model in a folder that `fit` wrote."""
    return Model(**vars(read_model(Path(folder).expanduser())))
