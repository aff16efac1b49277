"""What a reader must know about the deciles: months not traded, and one stock for a decile."""

import polars as pl

from cavb.evaluation.results import Results
from cavb.portfolio.sorts import FEWEST_RANKED, enough_months
from cavb.report.words import model_name, weighting
from cavb.words import listed


def idle_months(results: Results) -> list[str]:
    return [*_not_traded(results), *_concentrated(results)]


def _not_traded(results: Results) -> list[str]:
    held = results.portfolios.filter(portfolio="long_only").select("model", "k", "month", "gross")
    top = results.deciles.filter(decile=10).join(held, ["model", "k", "month"], suffix="_held")
    idle = pl.col("gross").is_null() & (pl.col("gross_held") == 0)
    counts = top.group_by("model", "k").agg(idle=idle.sum(), months=pl.len())
    counts = counts.filter(pl.col("idle") > 0).sort("idle", "model")
    lines = []
    for (count, months), same in counts.group_by("idle", "months", maintain_order=True):
        names = listed([model_name(name) for name in same["model"].unique(maintain_order=True)], 10)
        effect = (
            "They hold cash then, which counts in their scores as a return of zero."
            if enough_months(months - count, months)
            else "That leaves too few months, so their scores are blank. The R² stand."
        )
        lines.append(
            f"The deciles of {names} ({weighting(results.manifest['settings'])}) are not traded in "
            f"{count} of the {months} test months, which have fewer than {FEWEST_RANKED} stocks to "
            f"rank or the same forecast for all. {effect}"
        )
    return lines


def _concentrated(results: Results) -> list[str]:
    settings, run = results.manifest["settings"], results.as_run
    if settings["weighting"] != "value" or any(
        settings[name] != run[name] for name in ("weighting", "microcaps")
    ):
        return []  # A study keeps the holdings of its own weighting only.
    large = results.weights.filter(pl.col("weight").abs() > 0.5, portfolio="long_short")
    if large.is_empty():
        return []
    most = large.group_by("model", "k").agg(pl.col("month").n_unique())["month"].to_list()
    return [
        f"One stock is over half of a value-weighted decile in up to {max(most)} of the "
        f"{results.metrics['months'][0]} test months, so these returns are largely its own."
    ]
