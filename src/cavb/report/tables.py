"""The paper's tables, laid out once for the terminal, the notebook and the report."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from cavb.study.results import Results
from cavb.study.run import TRUTH


@dataclass(frozen=True)
class Cell:
    """`place` is 1 for the best model in its column, 2 for the second best, and otherwise 0."""

    text: str
    place: int = 0


@dataclass(frozen=True)
class Table:
    """Each row has its labels, then a cell for each K within each group."""

    title: str
    labels: tuple[str, ...]
    groups: tuple[str, ...]
    factors: list[int]
    rows: list[tuple[tuple[str, ...], list[Cell]]]
    note: str


def display_name(model: str) -> str:
    return "true model" if model == TRUTH else model


def study_tables(results: Results) -> list[Table]:
    metrics, settings = results.metrics, results.manifest["settings"]
    benchmark = _format(metrics["predictive_r2_market_mean"][0], 100)
    return [
        _table(
            metrics,
            "Table 1. Out-of-sample R² (%)",
            ("Total", "Predictive"),
            {
                "stocks": ("total_r2", "predictive_r2"),
                "managed": ("total_r2_managed", "predictive_r2_managed"),
            },
            100,
            f"Forecasting every stock by the past market mean has a predictive R² of {benchmark}%.",
        ),
        _table(
            metrics,
            f"Table 2. Annualised Sharpe ratios after costs of {settings['cost_bps']:g} bps",
            ("Long-only", "Long-short"),
            {"": ("sharpe_long_only", "sharpe_long_short")},
            1,
            "The equal-weighted top decile of forecasts, and the top minus the bottom decile.",
        ),
        _table(
            metrics,
            "Table 3. Predictive R² (%) with each month demeaned",
            ("Stocks",),
            {"": ("predictive_r2_demeaned",)},
            100,
            "This is skill at telling stocks apart, without the guess at the market's mean.",
        ),
    ]


def _table(
    metrics: pl.DataFrame,
    title: str,
    groups: tuple[str, ...],
    assets: dict[str, Sequence[str]],
    scale: float,
    note: str,
) -> Table:
    factors = sorted(set(metrics["k"]))
    scores = {(row["model"], row["k"]): row for row in metrics.iter_rows(named=True)}

    def cell(model: str, k: int, column: str) -> Cell:
        if (model, k) not in scores:
            return Cell("")
        value = scores[model, k][column]
        rivals = [row[column] for (name, n), row in scores.items() if n == k and name != TRUTH]
        ranked = sorted({rival for rival in rivals if rival is not None}, reverse=True)
        # Being last is no distinction, however few ran.
        podium = ranked[:-1][:2] if model != TRUTH else []
        return Cell(_format(value, scale), podium.index(value) + 1 if value in podium else 0)

    rows: list[tuple[tuple[str, ...], list[Cell]]] = []
    for model in metrics["model"].unique(maintain_order=True):
        for index, (asset, columns) in enumerate(assets.items()):
            name = display_name(model) if index == 0 else ""
            cells = [cell(model, k, column) for column in columns for k in factors]
            rows.append(((name, asset) if asset else (name,), cells))
    labels = ("Model", "Assets") if len(assets) > 1 else ("Model",)
    return Table(title, labels, groups, factors, rows, note)


def _format(value: float | None, scale: float) -> str:
    return "n/a" if value is None else f"{value * scale:z.2f}"
