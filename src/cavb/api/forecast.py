"""Ask a fitted model about next month."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from cavb.api.inputs import data_inputs
from cavb.data import Source
from cavb.data.companions.holdings import read_holdings, read_tradable
from cavb.data.io.writing import is_csv, table_output, write_table
from cavb.datasets.simulate import Simulation
from cavb.errors import require
from cavb.evaluation.results import source_name
from cavb.execution.inside import as_a_worker
from cavb.files import check_outputs
from cavb.live.forecast import NextMonth
from cavb.live.holdings_risk import BENCHMARKS, holdings_report
from cavb.live.model import LiveModel
from cavb.live.reasons import explanation
from cavb.live.saved import read_model
from cavb.months import month_label, parse_month
from cavb.portfolio.sorts import FEWEST_RANKED
from cavb.risk.full.tables import RiskReport
from cavb.settings.data import SERIES, DataSettings
from cavb.settings.declaring import settings_of
from cavb.settings.options import apply_options, reject_unknown
from cavb.settings.study import StudySettings
from cavb.storage.spreadsheets import guarded, unguarded
from cavb.words import counted

Place = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """`stocks` has a row for each stock, `factors` one for each past month, and `covariance` one
    for each factor, with its premium; those two are empty if the model has no factors.
    Returns are monthly, in excess of the risk-free rate."""

    stocks: pl.DataFrame
    factors: pl.DataFrame
    covariance: pl.DataFrame
    notes: tuple[str, ...]
    _month: NextMonth = field(kw_only=True)

    def risk(self, holdings: Source | None = None, benchmark: Source | None = None) -> RiskReport:
        """Next month's volatility, tracking error, beta, exposures and contributions to risk.

        Parameters
        ----------
        holdings : A table of `id` and `weight`. By default, this forecast's own weights.
        benchmark : "equal", "cap", "column" for the panel's benchmark column, or such a table.
        """

        def read(table: Source) -> pl.DataFrame:
            return unguarded(read_holdings(table, self._month.model.record.data))

        own = self.stocks.select(pl.col("id").cast(pl.String), held="weight").filter(
            pl.col("held") != 0
        )
        held = own if holdings is None else read(holdings)
        if benchmark is None or (isinstance(benchmark, str) and benchmark in BENCHMARKS):
            return holdings_report(self._month, held, benchmark)
        return holdings_report(self._month, held, read(benchmark))

    def __repr__(self) -> str:
        best = self.stocks.sort("forecast", descending=True, nulls_last=True).head(5)
        shown = best.select("id", "forecast", "volatility", "q05", "q95", "weight", "^reason_1$")
        with pl.Config(
            tbl_hide_dataframe_shape=True,
            tbl_hide_column_data_types=True,
            float_precision=4,
            fmt_str_lengths=50,
        ):
            return "\n".join([*self.notes, "The highest forecasts:", str(shown)])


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
    reasons: bool = True,
    factors_out: Place | None = None,
    covariance_out: Place | None = None,
    **reading: Any,
) -> Forecast:
    """Forecasts, risks and weights for the month after the panel's latest characteristics.

    Months since the fit update the premium. `rule` is banded, deciles, buffered or mean_variance,
    and `holdings` is a table of `id` and `weight` to trade from. With a table of the `id`s that
    are `tradable`, all stocks are ranked and forecast, and only those are held. A month that is
    unlike the model's is refused, unless you have checked its rows and `accept` it as YYYY-MM.
    With `reasons`, each stock gets the three characteristics that move its forecast most.
    The panel is read as the model's was, unless `reading` has other options of `run`, such as
    `end` or `id_column`. Its `encoding` and any `risk_free` table are given anew.
    """
    model = model if isinstance(model, LiveModel) else read_model(Path(model).expanduser())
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
    require(
        outputs.keys() <= {"stocks"} or model.history.factors.size,
        f"{record.name} has no factors to write.\nLeave out --factors-out and --covariance-out.",
    )
    check_outputs(outputs.values())
    held = None if holdings is None else unguarded(read_holdings(holdings, data))
    listed_ids = None if tradable is None else unguarded(read_tradable(tradable, data))["id"]
    months = accept.split(",") if isinstance(accept, str) else accept
    accepted = {parse_month(each.strip()) for each in months}

    with as_a_worker() if model.model.compiled else nullcontext():
        month = NextMonth.of(model, panel, data, series, accepted)
        allowed = month.allowed(listed_ids)
        stocks = month.stocks(record.rules[rule], held, allowed, cost_bps)
        why, doubts = explanation(month.forecaster, month.past, month.forecast, reasons)
    stocks = stocks.with_columns(each.extend_constant(None, len(stocks) - len(why)) for each in why)
    notes = [
        f"Forecasts of {counted(stocks['forecast'].count(), 'stock')} for "
        f"{month_label(month.month)} by {record.name}, fitted up to {record.last_month}.",
        *model.age_notes,
        *month.notes,
        *doubts,
        *_portfolio_notes(
            stocks, record.rules[rule].kind, int(allowed.sum()), traded=held is not None
        ),
    ]
    factors = month.risk.factor_returns(month.past)
    covariance = month.risk.factor_risk(month.past, borrowed=bool(model.risk_model))
    forecast = Forecast(stocks, factors, covariance, tuple(notes), _month=month)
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
    optimised = kind in ("mean_variance", "banded")
    if long < 0.01 and allowed < FEWEST_RANKED and not optimised:
        yield f"It is empty: only {allowed} stocks may be held, and deciles need {FEWEST_RANKED}."
    elif long < 0.01 and optimised:
        yield "The rule has too few stocks, or too little to gain after costs. Try --rule deciles."
    elif long < 0.01:
        yield "It is empty, as every stock has the same forecast."
    if traded:
        yield (
            f"Trades: {stocks['trade'].abs().sum():.3f} of capital, costing "
            f"{10_000 * stocks['cost'].sum():.1f} bps of it. Holdings that have no forecast, and "
            f"so are closed: {stocks['forecast'].null_count():,}."
        )
