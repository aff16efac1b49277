"""Tables of long-only portfolios beside their benchmarks."""

from collections.abc import Mapping
from typing import Any

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.benchmarks import benchmarked_names
from cavb.evaluation.significance import FEWEST_MONTHS, SIZE
from cavb.report.cost_words import costs_charged, own_costs_note, rebalancing
from cavb.report.selection import TOO_OLD, rows_of
from cavb.report.summary.leaders import tries
from cavb.report.tables.table import Cell, Table
from cavb.report.words import (
    BENCHMARK_NAMES,
    TOO_SHORT,
    entry_name,
    number,
    percent,
    score_text,
    weighting,
)
from cavb.storage.tables import Key, in_view

_HEADINGS = [
    *(f"{whose}/{part}" for whose in ("Portfolio", "Benchmark") for part in ("Return", "Sharpe")),
    *("Active/Return", "Active/Tracking error"),
    *(f"Information ratio/{part}" for part in ("Estimate", "Low", "High")),
]


def beats_benchmark(row: Mapping[str, Any], tried: int = 1) -> bool:
    """Surely in return, and in its Sharpe ratio too, or the gain could be only more market risk.

    Bonferroni's bound allows for how many were `tried`.
    """
    surely = row["p_value"] is not None and row["p_value"] * tried <= SIZE
    return surely and row["active_return"] > 0 and has_higher_sharpe(row)


def has_higher_sharpe(row: Mapping[str, Any]) -> bool:
    both = row["sharpe"], row["benchmark_sharpe"]
    return None not in both and both[0] > both[1]


def all_entries(study: Analysis, place: int) -> Table:
    """The headline table, which has this `place` among the others."""
    settings = study.manifest["settings"]
    found = in_view(study.benchmarks, settings).rows(named=True)
    rows = [
        (entry_name((row["model"], row["k"])), _name(row), *_cells(study, row)) for row in found
    ]
    return Table.of(
        f"Table {place}. Long-only portfolios beside their benchmarks",
        ["Model", "Portfolio"],
        _HEADINGS,
        rows,
        f"The top decile is {weighting(settings)}{rebalancing(settings)}. {_note(study)}",
    )


def one_entry(study: Analysis, key: Key) -> Table:
    rows_of(study.portfolios, key)
    rows = [
        (_name(row), weighting(row) if row["weighting"] else "its own", *_cells(study, row))
        for row in rows_of(study.benchmarks, key, TOO_OLD).rows(named=True)
    ]
    title = f"The long-only portfolios of {entry_name(key)} beside their benchmarks"
    return Table.of(title, ["Portfolio", "Weights"], _HEADINGS, rows, _note(study))


def _name(row: Mapping[str, Any]) -> str:
    return "top decile" if row["portfolio"] == "long_only" else row["portfolio"]


def _cells(study: Analysis, row: Mapping[str, Any]) -> list[str | Cell]:
    key, score = (row["model"], row["k"]), f"sharpe_{row['portfolio']}"
    praised = beats_benchmark(row, tries(study, score)) and key in dict(study.standings(score))
    return [
        *(percent(row["mean"], 1), number(row["sharpe"])),
        *(percent(row["benchmark_return"], 1), number(row["benchmark_sharpe"])),
        *(percent(row["active_return"], 1), percent(row["tracking_error"], 1)),
        Cell(score_text("sharpe", row["information_ratio"], row), int(praised)),
        *(score_text("sharpe", row[end], row) for end in ("low", "high")),
    ]


def _note(study: Analysis) -> str:
    named = study.manifest["settings"].get("portfolio", {})
    sentences = [
        "A top decile's benchmark is all the stocks that it was picked from, weighted as it is.",
        *(
            f"That of {name} is {BENCHMARK_NAMES[own['benchmark']]}."
            for name, own in named.items()
            if own["benchmark"]
        ),
        f"A benchmark pays nothing, and the portfolios' costs are {costs_charged(study)}.",
        own_costs_note(study, benchmarked_names(study.manifest["settings"])),
        "Returns and tracking errors are in % a year.",
        f"The {TOO_SHORT}."
        if study.metrics["months"][0] < FEWEST_MONTHS
        else "Low and high are the 95% interval. A ratio is bold only if it is significantly above "
        "zero, allowing for how many were tried, and the Sharpe ratio is above the benchmark's.",
    ]
    return " ".join(filter(None, sentences))
