"""The tables of the sample, the summary statistics and the correlations."""

from functools import partial

import numpy as np
import polars as pl

from cavb.evaluation.characteristics.results import Described
from cavb.evaluation.characteristics.statistics import PERSISTENCE, RETURN
from cavb.report.characteristics.words import ranking, significant
from cavb.report.tables.table import Table
from cavb.report.words import BLANK, number, percent

# With more characteristics than this, the strongest pairs take the place of the matrix.
WIDEST_MATRIX, PAIRS = 12, 20
_PERIODS = 12


def sample_table(found: Described) -> Table:
    used = found.sample.filter("used")
    year = pl.col("month").dt.year()
    length = -(-used.select(year.max() - year.min() + 1).item() // _PERIODS)
    runs = used.with_columns(run=(year - year.min()) // length).partition_by("run")

    def row(name: str, months: pl.DataFrame) -> tuple[str, ...]:
        stocks = months["stocks"].to_numpy()
        counts = len(months), stocks.mean(), stocks.min(), stocks.max(), stocks.sum()
        reported = months["returns"].to_numpy().sum() / stocks.sum()
        return name, *(number(count, 0) for count in counts), percent(reported, 1)

    years = ("-".join(dict.fromkeys(f"{run['month'][at]:%Y}" for at in (0, -1))) for run in runs)
    return Table.of(
        "The sample",
        ["Years"],
        [
            "Months",
            *(f"Stocks a month/{each}" for each in ("Mean", "Fewest", "Most")),
            "Stock-months",
            "With a return (%)",
        ],
        [*map(row, years, runs), row("All", used)],
        f"Months are those in which returns are earned. One counts if {found.settings.min_stocks} "
        "stocks or more have a return.",
    )


def summary_table(found: Described) -> Table:
    levels = {"mean": "Mean", "sd": "SD"}
    percentiles = {"p5": "5th", "p25": "25th", "median": "50th", "p75": "75th", "p95": "95th"}
    rows = []
    for row in found.summary.rows(named=True):
        name, is_own = row["characteristic"], row["characteristic"] in found.names
        middle = None if row["sd"] is None else row["p75"] - row["p25"] or row["sd"]
        shown = percent if name == RETURN else partial(significant, scale=middle)
        label = name if is_own else name.strip("()").capitalize() + " (%)" * (name == RETURN)
        rows.append(
            (
                label,
                *(shown(row[column]) for column in levels),
                number(row["skewness"]),
                *(shown(row[column]) for column in percentiles),
                percent(row["coverage"], 1),
                *(number(row[f"persistence_{n}"]) if is_own else BLANK for n in PERSISTENCE),
            )
        )
    return Table.of(
        "Summary statistics",
        ["Variable"],
        [
            *levels.values(),
            "Skewness",
            *(f"Percentile/{each}" for each in percentiles.values()),
            "Coverage (%)",
            *(f"Persistence/{lag} mo." for lag in PERSISTENCE),
        ],
        rows,
        "Each statistic is taken across a month's stocks, in the file's own units, and averaged "
        "over the months. SD is the standard deviation. Coverage is the share of stocks that have "
        "a value. Persistence is the correlation of a characteristic's ranks with the same stocks' "
        f"ranks 1 and 12 months earlier.{ranking(found)}",
    )


def correlation_matrix(found: Described) -> np.ndarray:
    return found.correlations["correlation"].to_numpy().reshape(len(found.names), -1)


def closest_pairs(found: Described) -> pl.DataFrame:
    """Each pair once, from the largest correlation in size."""
    upper = np.triu(np.ones((len(found.names),) * 2, bool), 1).ravel()
    pairs = found.correlations.filter(upper).drop_nulls("correlation")
    return pairs.sort(pl.col("correlation").abs(), descending=True, maintain_order=True)


def correlation_table(found: Described) -> Table:
    names, matrix = found.names, correlation_matrix(found)
    note = (
        "The correlation of two characteristics' ranks, across the stocks that have both, is "
        f"averaged over the months.{ranking(found)}"
    )
    if len(names) > WIDEST_MATRIX:
        pairs = closest_pairs(found).head(PAIRS).rows()
        return Table.of(
            "The most correlated pairs of characteristics",
            ["Characteristic", "With"],
            ["Correlation", "Months"],
            [(one, other, number(value), number(n, 0)) for one, other, value, n in pairs],
            note,
        )
    rows = [
        (
            f"({place + 1}) {name}",
            *(number(None if np.isnan(x) else x) for x in matrix[place, : place + 1]),
            *[BLANK] * (len(names) - place - 1),
        )
        for place, name in enumerate(names)
    ]
    headings = [f"({place + 1})" for place in range(len(names))]
    return Table.of("Rank correlations", ["Characteristic"], headings, rows, note)
