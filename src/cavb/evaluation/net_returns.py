"""From the backtests before costs to the portfolios and scores at one cost and weighting."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from cavb.evaluation.benchmarks import IN_METRICS, against_benchmarks, benchmarked_names
from cavb.evaluation.performance import performance
from cavb.portfolio.costs import TradingCosts
from cavb.storage.tables import (
    COST_PARTS,
    PORTFOLIOS,
    SCHEMAS,
    floats,
    from_rows,
    in_view,
    portfolio_columns,
)

NO_CAPS = "the panel has no market caps in some or all test months"


def portfolio_names(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """Those that every study has, and then the named ones."""
    return (*PORTFOLIOS, *settings.get("portfolio", ()))


def charged(
    backtests: pl.DataFrame, settings: Mapping[str, Any], aum: float | None = None
) -> pl.DataFrame:
    """With each month's `commission`, `spread`, `impact` and `borrowing`, their sum `cost`, and
    the `net` return. An `aum` takes the place of every portfolio's own."""
    parts = [pl.col(name) if name in backtests else pl.lit(0.0) for name in COST_PARTS]

    def charges(portfolio: str | None) -> dict[str, pl.Expr]:
        costs = TradingCosts.of(settings, portfolio=portfolio)
        return (costs if aum is None else replace(costs, aum=aum)).charges(
            pl.col("turnover"), *parts
        )

    kinds = charges(None)
    for name in settings.get("portfolio", ()):
        is_it = pl.when(pl.col("portfolio") == name)
        kinds = {
            kind: is_it.then(own).otherwise(kinds[kind]) for kind, own in charges(name).items()
        }
    cost = pl.sum_horizontal(kinds.values())
    return backtests.with_columns(**kinds, cost=cost, net=pl.col("gross") - cost)


def measured(records: pl.DataFrame, *by: str) -> list[dict[str, Any]]:
    """The `performance` of each group of monthly records."""
    return [
        dict(zip(by, key, strict=True))
        | performance(*(months[name].to_numpy() for name in ("gross", "net", "turnover")))
        for key, months in records.group_by(by, maintain_order=True)
    ]


def traded(
    metrics: pl.DataFrame, backtests: pl.DataFrame, settings: Mapping[str, Any]
) -> dict[str, pl.DataFrame]:
    """The two tables that depend on these settings."""
    portfolios, names = charged(in_view(backtests, settings), settings), portfolio_names(settings)
    rows = {(row["model"], row["k"]): row for row in metrics.iter_rows(named=True)}
    for found in measured(
        portfolios.filter(pl.col("portfolio").is_in(names)), "model", "k", "portfolio"
    ):
        columns = portfolio_columns(found["portfolio"])
        rows[found["model"], found["k"]] |= {name: found[key] for name, key in columns.items()}
    trading = floats(*(column for name in names for column in portfolio_columns(name)))
    for found in against_benchmarks(portfolios).iter_rows(named=True):
        own = {f"{start}_{found['portfolio']}": found[key] for key, start in IN_METRICS.items()}
        rows[found["model"], found["k"]] |= own
    for name in benchmarked_names(settings) if "benchmark" in backtests else ():
        trading |= floats(*(f"{start}_{name}" for start in IN_METRICS.values()))
    return {
        "metrics.csv": from_rows(list(rows.values()), SCHEMAS["metrics.csv"] | trading),
        "portfolios.csv": net_portfolios(backtests, settings),
    }


def net_portfolios(backtests: pl.DataFrame, settings: Mapping[str, Any]) -> pl.DataFrame:
    """The rows of portfolios.csv."""
    portfolios = charged(in_view(backtests, settings), settings)
    return portfolios.select(name for name in SCHEMAS["portfolios.csv"] if name in portfolios)
