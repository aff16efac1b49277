"""From the backtests before costs to the portfolios and scores at one cost and weighting."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cavb.evaluation.performance import performance
from cavb.portfolio.costs import ProportionalCost
from cavb.storage.tables import PORTFOLIOS, SCHEMAS, from_rows, in_view, portfolio_columns

NO_CAPS = "the panel has no market caps in some or all test months"


def charged(backtests: pl.DataFrame, cost_bps: float) -> pl.DataFrame:
    cost = ProportionalCost(cost_bps).of_turnover(pl.col("turnover"))
    return backtests.with_columns(cost=cost, net=pl.col("gross") - cost)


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
    portfolios = charged(in_view(backtests, settings), settings["cost_bps"])
    rows = {(row["model"], row["k"]): row for row in metrics.iter_rows(named=True)}
    for found in measured(
        portfolios.filter(pl.col("portfolio").is_in(PORTFOLIOS)), "model", "k", "portfolio"
    ):
        columns = portfolio_columns(found["portfolio"])
        rows[found["model"], found["k"]] |= {name: found[key] for name, key in columns.items()}
    return {
        "metrics.csv": from_rows(list(rows.values()), SCHEMAS["metrics.csv"]),
        "portfolios.csv": portfolios.select(list(SCHEMAS["portfolios.csv"])),
    }
