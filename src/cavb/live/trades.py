"""The trade list, and what it costs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cavb.contracts import Covariance, RiskModel
from cavb.live.limit_use import stock_limits
from cavb.live.rebalance import Rebalance
from cavb.panel import Past
from cavb.portfolio.costs import Rates
from cavb.portfolio.liquidity import WORST_SHARE, daily_volumes

TRADING_COSTS = ("commission", "spread", "impact")
_held, _trade, _weight = pl.col("held"), pl.col("trade"), pl.col("weight")
_SIDE = (
    pl.when(_trade == 0)
    .then(pl.lit("hold"))
    .when(_trade > 0)
    .then(pl.when(_held < 0).then(pl.lit("cover")).otherwise(pl.lit("buy")))
    .otherwise(pl.when(_weight < 0).then(pl.lit("short")).otherwise(pl.lit("sell")))
)


def positions(rebalance: Rebalance) -> pl.DataFrame:
    """A row for each of the month's stocks, and then for each holding that has left the panel."""
    month, held, costs = rebalance.month, rebalance.held, rebalance.costs
    present = _market(month.past, costs.risk).with_columns(
        held=held.weights,
        weight=rebalance.weights,
        benchmark=rebalance.decision.benchmark,
        forecast=month.forecast,
        limit=stock_limits(rebalance),
    )
    rows = pl.concat([present, _departed(rebalance)], how="diagonal")
    rows = rows.with_columns(
        pl.col("weight", "benchmark", "half_spread", "unit_impact").fill_null(0)
    )
    trades = (rows["weight"] - rows["held"]).to_numpy()
    paid = Rates(rows["half_spread"].to_numpy(), rows["unit_impact"].to_numpy()).paid(trades)
    shorts = np.abs(rows["weight"].to_numpy().clip(max=0))
    rows = rows.with_columns(trade=trades, **costs.charges(np.abs(trades), *paid, shorts))
    return rows.with_columns(cost=pl.sum_horizontal(TRADING_COSTS)).fill_nan(None)


def trade_list(rows: pl.DataFrame, rebalance: Rebalance) -> pl.DataFrame:
    """The `positions` before or after, from the largest trade down to those that are only held."""
    aum, money = rebalance.costs.aum, {}
    if aum:
        money = {f"{name}_value": pl.col(name) * aum for name in ("trade", "held", "cost")}
        if rows["volume"].count():
            money["volume_share"] = pl.when(_trade != 0).then(_trade.abs() * aum / pl.col("volume"))
    rows = rows.filter((_held != 0) | (_weight != 0))
    return rows.sort(_trade.abs(), _weight.abs(), descending=True, maintain_order=True).select(
        "id",
        pl.lit(rebalance.mandate.name).alias("portfolio"),
        _SIDE.alias("side"),
        *("trade", "held", "weight"),
        *(["benchmark"] if rebalance.benchmark is not None else []),
        *(column.alias(name) for name, column in money.items()),
        *("cost", *TRADING_COSTS, "forecast", "limit"),
    )


def cost_table(rows: pl.DataFrame, aum: float | None) -> pl.DataFrame:
    """Each kind of cost of the `positions`, with the coming month's borrowing fee."""
    kinds = [*TRADING_COSTS, "borrowing"]
    table = rows.select(kinds).sum().unpivot(variable_name="kind", value_name="cost")
    return table.with_columns(value=pl.col("cost") * pl.lit(aum, pl.Float64))


def _market(past: Past, risk: RiskModel | None) -> pl.DataFrame:
    volumes = daily_volumes(past)
    return pl.DataFrame({"id": past.ids}, {"id": pl.String}).with_columns(
        **Rates.of(past, risk)._asdict(), volume=pl.lit(volumes, pl.Float64)
    )


def _departed(rebalance: Rebalance) -> pl.DataFrame:
    """Each is sold at its last known rates. One that the panel never had pays the commission."""
    month, risk, departed = rebalance.month, rebalance.costs.risk, rebalance.held.departed
    assert risk is not None
    rows = pl.DataFrame([*departed.items()], {"id": pl.String, "held": pl.Float64}, orient="row")
    found, left = [_market(month.past, None).clear()], set(departed)
    for earlier in reversed(month.past.earlier):
        if here := left.intersection(earlier.ids.tolist()):
            since_fit = earlier.past.month >= month.model.record.first_unseen
            market = _market(earlier.past, risk if since_fit else _Risky(risk, month.past))
            found, left = [*found, market.filter(pl.col("id").is_in(here))], left - here
    return rows.join(pl.concat(found), "id", how="left", maintain_order="left")


@dataclass(frozen=True)
class _Risky(RiskModel):
    """For the fit's own months, whose risk is not kept. All are among the most volatile `now`."""

    risk: RiskModel
    now: Past

    def covariance(self, past: Past) -> Covariance:
        high = np.quantile(self.risk.covariance(self.now).volatility, 1 - WORST_SHARE)
        stocks = len(past.ids)
        return Covariance(np.zeros((stocks, 1)), np.zeros((1, 1)), np.full(stocks, high**2))
