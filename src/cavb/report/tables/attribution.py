"""Tables of where one entry's portfolios got their return and risk, and what capital they bear."""

import polars as pl

from cavb.evaluation.accounts import COSTS
from cavb.evaluation.analysis import Analysis
from cavb.portfolio.attribution import SOURCES
from cavb.report.cost_words import money
from cavb.report.selection import NOT_REOPTIMISED, attributed, by_portfolio, with_impact
from cavb.report.tables.table import Table
from cavb.report.words import BLANK, UNKNOWN, entry_name, number, percent
from cavb.storage.tables import Key

# How many sectors, and how many characteristics, are shown for each portfolio.
LEADING = 3


def returns(study: Analysis, key: Key) -> Table:
    columns = ["benchmark", *SOURCES, *COSTS, "net"]
    rows = []
    for name, months in by_portfolio(study, key, attributed(study, study.attribution, key)):
        benchmark, *parts = map(percent, months.select(pl.mean(*columns) * 12).row(0))
        rows.append((name, benchmark if months["benchmark"].abs().sum() else BLANK, *parts))
    return Table.of(
        f"Where the returns of {entry_name(key)} came from (% a year)",
        ["Portfolio"],
        [
            "Benchmark",
            *(f"Active return before costs/{source.capitalize()}" for source in SOURCES),
            *(f"Costs/{kind.capitalize()}" for kind in COSTS),
            "Net",
        ],
        rows,
        "Each row adds up to its net return. Market is from the forecast beta, less one if there "
        "is a benchmark. Sectors and characteristics get what the market leaves of their returns, "
        "and selection is all the rest.",
    )


def risk(study: Analysis, key: Key) -> Table:
    rows = []
    for name, found in by_portfolio(study, key, attributed(study, study.portfolio_risk, key)):
        (row,) = found.rows(named=True)
        forecast, realised = row["forecast"], row["realised"]
        ratio = number(realised / forecast) if forecast and realised is not None else UNKNOWN
        risks = (percent(row[column]) for column in (*SOURCES, "forecast", "realised"))
        rows.append((name, *risks, ratio, number(row["beta"])))
    return Table.of(
        f"Where the risk of {entry_name(key)} came from (% a year)",
        ["Portfolio"],
        [
            *(f"Contributions to the forecast/{source.capitalize()}" for source in SOURCES),
            *(f"Risk/{part}" for part in ("Forecast", "Realised", "Ratio")),
            "Beta",
        ],
        rows,
        "Risk is the tracking error where there is a benchmark, and else the volatility, before "
        "costs. The contributions add up to the forecast. A ratio above 1 means that risk was "
        "understated. Beta is the mean forecast, to the benchmark or the equal-weighted market.",
    )


def leading_bets(study: Analysis, key: Key) -> Table:
    found = attributed(study, study.exposures, key)
    rows = []
    for name, own in by_portfolio(study, key, found):
        largest = own.sort("group", pl.col("mean").abs(), descending=True, maintain_order=True)
        largest = largest.group_by("group", maintain_order=True).head(LEADING)
        rows += [
            (
                "" if index else name,
                *(row["group"], row["factor"], number(row["exposure"], 3)),
                *(percent(row["mean"]), percent(row["risk_share"], 1)),
            )
            for index, row in enumerate(largest.rows(named=True))
        ]
    return Table.of(
        f"The sectors and characteristics that mattered most to {entry_name(key)}",
        ["Portfolio", "Kind", "Name"],
        ["Mean exposure", "Return (% a year)", "Share of risk (%)"],
        rows,
        f"The {LEADING} of each kind with the largest gain or loss. Exposures are active. "
        "A sector's is a weight, and a characteristic's a weighted sum of ranks from -1 to 1.",
    )


def capacity(study: Analysis, key: Key) -> Table:
    rows = []
    for name, found in by_portfolio(study, key, with_impact(study, study.capacity, key)):
        profit, *limits = found["profit", "aum_half", "aum_zero"].row(0)
        rows.append((name, percent(profit), *(money(x) if x else "no profit" for x in limits)))
    return Table.of(
        f"How much capital the portfolios of {entry_name(key)} can take",
        ["Portfolio"],
        ["Profit (% a year)", "AUM at which impact takes/Half", "AUM at which impact takes/All"],
        rows,
        "Profit is after all costs but impact, and over any benchmark's return. AUM is in the "
        f"currency of the volumes. {NOT_REOPTIMISED}",
    )
