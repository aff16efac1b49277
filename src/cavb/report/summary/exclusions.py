"""The results that cannot win, in words: those that cannot be honest, and ruined portfolios."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.figures.style import Figure
from cavb.report.tables.table import Table
from cavb.report.words import PORTFOLIO_NAMES, entry_names
from cavb.storage.tables import RULES, Key

Shown = TypeVar("Shown", bound=Table | Figure)


def set_aside(study: Analysis) -> str:
    groups: dict[str, list[Key]] = {}
    for key, evidence in study.set_aside.items():
        groups.setdefault(evidence, []).append(key)
    if not groups:
        return ""
    findings = [
        f"The scores of {entry_names(keys)} cannot be honest, and are set aside. {evidence}"
        for evidence, keys in groups.items()
    ]
    remedy = "Check when each value behind the forecasts was known"
    if trusted := study.manifest["settings"]["trust"]:
        remedy += f", starting with the trusted {', '.join(trusted)}"
    return " ".join([*findings, f"{remedy}."])


def lost_capital(
    study: Analysis, portfolios: tuple[str, ...] = ("long_short", "long_only", *RULES)
) -> str:
    """By default, of the portfolios in the summary's tables."""
    ruined = study.ruined.filter(pl.col("portfolio").is_in(portfolios)).with_columns(
        lost=pl.col("drawdown").map_elements(share_lost, pl.String)
    )
    findings = [
        f"The {PORTFOLIO_NAMES[portfolio].lower()} portfolio of "
        f"{entry_names(rows.select('model', 'k').rows())} lost {lost} of its capital."
        for (portfolio, lost), rows in ruined.group_by("portfolio", "lost", maintain_order=True)
    ]
    void = "Such a portfolio's Sharpe ratio is not what an investor earned, and is not ranked."
    return " ".join([*findings, void]) if findings else ""


def share_lost(drawdown: float) -> str:
    return "all" if drawdown >= 1 else "nearly all"


def set_aside_note(keys: Collection[Key]) -> str:
    return f"Set aside, as the scores cannot be honest: {entry_names(keys)}." if keys else ""


def with_notes(shown: Shown, *notes: str) -> Shown:
    return replace(shown, note=" ".join(filter(None, [shown.note, *notes])))
