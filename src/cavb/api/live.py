"""Fit a model on all the history, save it, and ask it about next month."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from cavb.api.inputs import data_inputs, request_inputs
from cavb.api.progress import progress
from cavb.api.request import Request
from cavb.data import Source
from cavb.data.companions.factors import with_observed_factors
from cavb.data.companions.holdings import read_holdings, read_tradable
from cavb.data.io.writing import is_csv, table_output, write_table
from cavb.datasets.simulate import Simulation
from cavb.errors import require
from cavb.evaluation.results import source_name
from cavb.execution import Compute
from cavb.execution.inside import as_a_worker
from cavb.files import check_outputs, input_paths
from cavb.live.forecast import NextMonth
from cavb.live.model import LiveModel, fit_live
from cavb.live.saved import check_model_folder, read_model, require_storable, write_model
from cavb.months import month_label, parse_month
from cavb.portfolio.sorts import FEWEST_RANKED
from cavb.settings.data import SERIES, DataSettings
from cavb.settings.declaring import settings_of
from cavb.settings.options import apply_options, reject_unknown
from cavb.settings.study import StudySettings
from cavb.storage.spreadsheets import guarded, unguarded
from cavb.study.schedule import whole_split
from cavb.study.stages.fit import count_fits
from cavb.words import counted, listed

Place = str | os.PathLike[str]

_STUDY_ONLY = settings_of("run", StudySettings).keys() - settings_of("fit", StudySettings).keys()


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """`stocks` has a row for each stock, `factors` one for each past month, and `covariance` one
    for each factor, with its premium. Returns are monthly, in excess of the risk-free rate."""

    stocks: pl.DataFrame
    factors: pl.DataFrame
    covariance: pl.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        best = self.stocks.sort("forecast", descending=True, nulls_last=True).head(5)
        shown = best.select("id", "forecast", "volatility", "q05", "q95", "weight")
        with pl.Config(
            tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, float_precision=4
        ):
            return "\n".join([*self.notes, "The highest forecasts:", str(shown)])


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
    `refit` is false, a final fit learns from those too. The default `model` is cavb-plus,
    and your own is given as ("name", model).
    `train_months` limits how far back it reaches.
    `options` are the model's own settings, and the other arguments are those of `run`.
    """
    for option in _STUDY_ONLY:
        require(option not in settings, f"{option} belongs to a study, not to a fit. Leave it out.")
    given = {"models": model, "train_months": train_months, "val_months": val_months}
    settings |= {key: value for key, value in given.items() if value is not None}
    defaults = {"models": "cavb-plus", "model": {"all": {"refit": True}}}
    compute, request = Compute(jobs, scheduler), Request.of(panel, settings, config, **defaults)
    require(
        len(request.plan.specs) == 1,
        "A fit is of one model with one number of factors. To compare several, use `cavb run`.",
    )
    (spec,) = request.plan.specs.values()
    own = (options or {}) | ({} if refit is None else {"refit": refit})
    request = Request.of(panel, settings | {"model": {spec.name: own}}, config, **defaults)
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


def predict(
    model: LiveModel | Place,
    panel: Source | Simulation,
    out: Place | None = None,
    *,
    holdings: Source | None = None,
    tradable: Source | None = None,
    factor_file: Source | None = None,
    accept: str | Sequence[str] = (),
    rule: str | None = None,
    cost_bps: float | None = None,
    factors_out: Place | None = None,
    covariance_out: Place | None = None,
    **reading: Any,
) -> Forecast:
    """Forecasts, risks and weights for the month after the panel's latest characteristics.

    Months since the fit update the premium. `rule` is deciles, buffered or mean_variance, and
    `holdings` is a table of `id` and `weight` to trade from. With a table of the `id`s that
    are `tradable`, all stocks are ranked and forecast, and only those are held. A month that is
    unlike the model's is refused, unless you have checked its rows and `accept` it as YYYY-MM.
    The panel is read as the model's was, unless `reading` has other options of `run`, such as
    `end` or `id_column`. Its `encoding` and any `risk_free` table are given anew.
    """
    model = model if isinstance(model, LiveModel) else load_model(model)
    record = model.record
    rule = rule.replace("-", "_") if rule else "chosen" if record.pipeline.rules else "deciles"
    reject_unknown([rule], record.rules, "portfolio rule")
    cost = {"cost_bps": record.cost_bps if cost_bps is None else cost_bps}
    cost_bps = apply_options(StudySettings(), cost, "a forecast").cost_bps
    reject_unknown(reading, settings_of("predict", DataSettings), "option of predict")
    series = {n: table for n in SERIES if (table := reading.pop(n, None)) is not None}
    named = {name: source_name(table) for name, table in series.items()}
    data = apply_options(record.data, reading | named, "the data")
    if factor_file is not None:
        series["factor_file"] = factor_file
    if isinstance(panel, Simulation):
        panel, data = panel.panel, replace(data, check_returns=False)
    inputs = data_inputs(data, panel, holdings, tradable, factor_file)
    outputs = {
        table: table_output(path, kind, inputs)
        for table, kind, path in (
            ("stocks", "forecast", out),
            ("factors", "table of factors", factors_out),
            ("covariance", "table of covariances", covariance_out),
        )
        if path is not None
    }
    check_outputs(outputs.values())
    held = None if holdings is None else unguarded(read_holdings(holdings, data))
    listed_ids = None if tradable is None else unguarded(read_tradable(tradable, data))["id"]
    months = accept.split(",") if isinstance(accept, str) else accept
    accepted = {parse_month(each.strip()) for each in months}

    with as_a_worker() if model.model.compiled else nullcontext():
        month = NextMonth.of(model, panel, data, series, accepted)
        allowed = month.allowed(listed_ids)
        stocks = month.stocks(record.rules[rule], held, allowed, cost_bps)
    notes = [
        f"Forecasts of {counted(stocks['forecast'].count(), 'stock')} for "
        f"{month_label(month.month)} by {record.name}, fitted up to {record.last_month}.",
        *model.age_notes,
        *month.notes,
        *_portfolio_notes(
            stocks, record.rules[rule].kind, int(allowed.sum()), traded=held is not None
        ),
    ]
    forecast = Forecast(stocks, month.factor_returns(), month.factor_risk(), tuple(notes))
    for name, output in outputs.items():
        table = getattr(forecast, name)
        write_table(guarded(table) if is_csv(output) else table, output)
    return forecast


def _portfolio_notes(stocks: pl.DataFrame, kind: str, allowed: int, traded: bool) -> Iterator[str]:
    long, short = (stocks["weight"].clip(*bounds).sum() for bounds in ((0, None), (None, 0)))
    among = (
        f", among the {allowed:,} stocks that may be held"
        if allowed < stocks["forecast"].count()
        else ""
    )
    yield f"Portfolio: {kind}, {long:.2f} long and {-short:z.2f} short{among}."
    if long < 0.01 and allowed < FEWEST_RANKED and kind != "mean_variance":
        yield f"It is empty: only {allowed} stocks may be held, and deciles need {FEWEST_RANKED}."
    elif long < 0.01 and kind == "mean_variance":
        yield "The rule has too few stocks, or too little to gain after costs. Try --rule deciles."
    elif long < 0.01:
        yield "It is empty, as every stock has the same forecast."
    if traded:
        yield (
            f"Trades: {stocks['trade'].abs().sum():.3f} of capital, costing "
            f"{10_000 * stocks['cost'].sum():.1f} bps of it. Holdings that have no forecast, and "
            f"so are closed: {stocks['forecast'].null_count():,}."
        )
