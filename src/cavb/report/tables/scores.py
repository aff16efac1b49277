"""The paper's tables, and two more of their shape: a row for each model and a column for each K."""

from collections.abc import Mapping, Sequence
from functools import cache

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.selection import at_k
from cavb.report.summary.description import model_notes
from cavb.report.summary.exclusions import lost_capital, set_aside_note, with_notes
from cavb.report.tables.table import Cell, Table
from cavb.report.words import PORTFOLIO_NAMES, model_name, percent, score_text, weighting
from cavb.storage.tables import NO_K, RULES, TRUTH


def study_tables(results: Analysis) -> dict[str, Table]:
    """By the names of the files that they are exported to."""
    metrics, settings = results.metrics, results.manifest["settings"]
    factors, costs = (
        sorted(set(settings["factors"])),
        f"after costs of {settings['cost_bps']:g} bps",
    )
    benchmark = percent(metrics["predictive_r2_market_mean"][0])
    tables = {
        "r2": Table(
            "Table 1. Out-of-sample R² (%)",
            ("Model", "Assets"),
            *_by_k(
                results,
                factors,
                ("Total", "Predictive"),
                {
                    "stocks": ("total_r2", "predictive_r2"),
                    "managed": ("total_r2_managed", "predictive_r2_managed"),
                },
            ),
            " ".join(
                [
                    "Forecasting every stock by the past market mean has a predictive R² of "
                    f"{benchmark}%.",
                    *(
                        f"The true model has {k} factors; a fitted one can pass its total R² by "
                        "fitting the month's noise."
                        for k in metrics.filter(model=TRUTH)["k"]
                    ),
                    *model_notes(results.manifest),
                ]
            ),
        ),
        "sharpe": Table(
            f"Table 2. Annualised Sharpe ratios {costs}",
            ("Model",),
            *_by_k(
                results,
                factors,
                ("Long-only", "Long-short"),
                {"": ("sharpe_long_only", "sharpe_long_short")},
            ),
            f"The top decile of forecasts, and the top minus the bottom; {weighting(settings)}.",
        ),
        "stricter_r2": Table(
            "Table 3. Stricter forms of R² (%)",
            ("Model",),
            *_by_k(
                results,
                factors,
                ("Cross-fitted", "Demeaned"),
                {"": ("total_r2_cross_fitted", "predictive_r2_demeaned")},
            ),
            "Cross-fitted is total R² with the factors taken from the other half of the stocks. "
            "Demeaned is predictive R² without the guess at each month's mean: skill at telling "
            "stocks apart.",
        ),
    }
    ruled = metrics.filter(pl.col("turnover_chosen").is_not_null())
    if len(ruled):
        names = {"long_short": "deciles"} | {rule: PORTFOLIO_NAMES[rule].lower() for rule in RULES}
        rules = {name: (f"sharpe_{rule}", f"turnover_{rule}") for rule, name in names.items()}
        tuned_for = results.as_run["cost_bps"]
        tables["rules"] = Table(
            f"Table 4. Long-short trading rules, {costs}",
            ("Model", "Rule"),
            *_by_k(results, factors, ("Sharpe", "Turnover"), rules, unranked=ruled),
            f"The rules set their own weights, and were tuned for costs of {tuned_for:g} bps. The "
            "chosen one is whichever of the other three did best on each window's validation "
            "months. They hold microcaps unless the study was run without them. Turnover is "
            "dollars traded a month, for a dollar of capital.",
        )
    ruin = {
        "sharpe": lost_capital(results, ("long_only", "long_short")),
        "rules": lost_capital(results, RULES),
    }
    aside = set_aside_note(results.set_aside)
    return {name: with_notes(table, aside, ruin.get(name, "")) for name, table in tables.items()}


def _by_k(
    study: Analysis,
    factors: list[int],
    groups: Sequence[str],
    lines: Mapping[str, Sequence[str]],
    unranked: pl.DataFrame | None = None,
) -> tuple[list[tuple[str, str]], list[tuple[Sequence[str], list[Cell]]]]:
    """The columns and the rows. Each model has these `lines`, with a score for each group.

    `unranked` are rows of the metrics to show instead of all, with no marks.
    """
    metrics = study.metrics if unranked is None else unranked
    standings = cache(study.standings)
    racing = {k: {row["model"]: row for row in at_k(metrics, k).rows(named=True)} for k in factors}

    def cell(model: str, k: int, score: str) -> Cell:
        value = racing[k].get(model, {}).get(score)
        ranked = standings(score) if unranked is None else []
        rivals = {name: own for (name, its_k), own in ranked if its_k in (k, NO_K)}
        # Being last is no distinction, however few ran.
        podium = sorted(set(rivals.values()), reverse=True)[:-1][:2] if model in rivals else []
        return Cell(score_text(score, value), podium.index(value) + 1 if value in podium else 0)

    rows: list[tuple[Sequence[str], list[Cell]]] = []
    for model in metrics["model"].unique(maintain_order=True):
        for index, (line, scores) in enumerate(lines.items()):
            name = model_name(model) if index == 0 else ""
            cells = [cell(model, k, score) for score in scores for k in factors]
            rows.append(((name, line) if line else (name,), cells))
    return [(group, f"K={k}") for group in groups for k in factors], rows
