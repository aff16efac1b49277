"""Ask a fitted model about next month."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from cavb.api.forecast import Forecast, Place, holdings_table
from cavb.api.inputs import data_inputs
from cavb.data import Source
from cavb.data.companions.id_lists import read_ids
from cavb.data.io.writing import is_csv, table_output, write_table
from cavb.datasets.simulate import Simulation
from cavb.errors import require
from cavb.evaluation.results import source_name
from cavb.execution.inside import as_a_worker
from cavb.files import check_outputs
from cavb.live.forecast import NextMonth
from cavb.live.held import Held
from cavb.live.mandate import TRADING, Mandate
from cavb.live.model import LiveModel
from cavb.live.rebalance import Rebalance
from cavb.live.restrictions import (
    allowed_stocks,
    change_of_strategy,
    checked_mandate,
    restriction_notes,
)
from cavb.live.saved import read_model
from cavb.months import parse_month
from cavb.settings.data import SERIES, SIDES, DataSettings
from cavb.settings.declaring import settings_of
from cavb.settings.options import apply_options, reject_unknown
from cavb.storage.spreadsheets import guarded, unguarded
from cavb.study.plan import SETTING_NAMES, read_config


def predict(
    model: LiveModel | Place,
    panel: Source | Simulation,
    out: Place | None = None,
    *,
    portfolio: str | Mapping[str, Any] | None = None,
    rule: str | None = None,
    config: Place | None = None,
    holdings: Source | None = None,
    drift: bool | None = None,
    tradable: Source | None = None,
    no_short: Source | None = None,
    no_trade: Source | None = None,
    relax: bool = False,
    factor_file: Source | None = None,
    accept: str | Sequence[str] = (),
    reasons: bool = True,
    trades_out: Place | None = None,
    factors_out: Place | None = None,
    covariance_out: Place | None = None,
    **settings: Any,
) -> Forecast:
    """Forecasts, risks, weights and trades for the month after the panel's latest characteristics.

    Parameters
    ----------
    model, panel : A fitted model or its folder, and the rows since its fit.
    out, trades_out, factors_out, covariance_out : Files for the `Forecast`'s tables.
    portfolio : The name of a portfolio, or {name: settings} to change one or to define a new one.
    rule : Instead of a portfolio: banded, deciles, buffered or mean_variance.
    config : A TOML file, whose portfolios and costs replace those saved with the model.
    holdings : What to trade from: a table of `id` and `weight`, or of `id` and `value` in money,
        or the stocks or the trades of an earlier forecast.
    drift : Whether an earlier forecast's weights are moved by the returns since. By default they
        are, and weights that were edited are refused.
    tradable : A table of the `id`s that may be held. All stocks are still ranked and forecast.
    no_short, no_trade : Tables of `id`s, which are added to the portfolio's own lists.
    relax : Let limits that cannot all be met give way, as they do in a backtest.
    factor_file : The factors' returns, if the model was fitted with them.
    accept : Months, as YYYY-MM, whose rows are unlike the model's but which you have checked.
    reasons : Give each stock the three characteristics that move its forecast most.
    **settings : `aum`, `cost_bps`, `impact_coefficient`, `borrow_fee` and `rebalance_months`, and
        options of `run` for reading the panel, such as `end`. By default they are the model's,
        but its `encoding` and any `risk_free` table are given anew.
    """
    model = model if isinstance(model, LiveModel) else read_model(Path(model).expanduser())
    reject_unknown(settings, [*settings_of("predict", DataSettings), *TRADING], "option of predict")
    stored = read_config(Path(config).expanduser()) if config else {}
    reject_unknown(stored, SETTING_NAMES, "setting")
    costs = {name: value for name in TRADING if (value := settings.pop(name, None)) is not None}
    mandate = Mandate.of(model, rule, portfolio, stored, costs)
    series = {n: table for n in SERIES if (table := settings.pop(n, None)) is not None}
    sides = {name: stored[name] for name in SIDES.values() if name in stored}
    named = {name: source_name(table) for name, table in series.items()}
    data = apply_options(model.record.data, sides | settings | named, "the data")
    if factor_file is not None:
        series["factor_file"] = factor_file
    if isinstance(panel, Simulation):
        panel, data = panel.panel, replace(data, check_returns=False)
    lists = {"tradable": tradable, "no_short": no_short, "no_trade": no_trade}
    inputs = data_inputs(data, panel, holdings, factor_file, config, *lists.values())
    outputs = {
        table: table_output(path, kind, inputs)
        for table, kind, path in (
            ("stocks", "forecast", out),
            ("trades", "trade list", trades_out),
            ("factors", "table of factors", factors_out),
            ("covariance", "table of covariances", covariance_out),
        )
        if path is not None
    }
    require(
        outputs.keys() <= {"stocks", "trades"} or model.history.factors.size,
        f"{model.record.name} has no factors to write.\n"
        "Leave out --factors-out and --covariance-out.",
    )
    check_outputs(outputs.values())
    table = None if holdings is None else holdings_table(holdings, data)
    ids = {
        kind: unguarded(read_ids(source, kind, data))["id"].to_list()
        for kind, source in lists.items()
        if source is not None
    }
    tradable_ids = ids.pop("tradable", None)
    mandate = mandate.restricted(ids)
    months = accept.split(",") if isinstance(accept, str) else accept
    accepted = {parse_month(each.strip()) for each in months}

    with as_a_worker() if model.model.compiled else nullcontext():
        month = NextMonth.of(model, panel, data, series, accepted)
        held = Held.of(table, month.loaded, mandate.aum, drift)
        mandate = checked_mandate(mandate.at(held.aum), month.loaded)
        notes = change_of_strategy(table, held, mandate) if table else []
        notes += [*restriction_notes(mandate, model.record, month.loaded)]
        allowed = allowed_stocks(mandate, month.loaded, tradable_ids)
        forecast = Forecast.of(Rebalance.of(month, mandate, held, allowed, relax), reasons, notes)
    for name, output in outputs.items():
        found = getattr(forecast, name)
        write_table(guarded(found) if is_csv(output) else found, output)
    return forecast
