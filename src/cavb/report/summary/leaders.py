"""Who leads, and whether the tests support it. The summary and the tables' marks share this."""

from collections.abc import Iterable
from math import comb
from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.significance import SIZE
from cavb.report.entries import best_first
from cavb.storage.tables import RULES, TRUTH, Key


def long_short_portfolios(study: Analysis) -> list[str]:
    """The deciles, the rules and the named portfolios with no benchmark: as much long as short.

    The others also earn the market's return, which takes no skill.
    """
    named = study.manifest["settings"].get("portfolio", {})
    return ["long_short", *RULES, *(name for name, own in named.items() if not own["benchmark"])]


def best_portfolios(study: Analysis) -> list[tuple[Key, str, float]]:
    """Each entry's long-short portfolios that compete, by their Sharpe ratio after costs."""
    found = [
        (key, portfolio, sharpe)
        for portfolio in long_short_portfolios(study)
        for key, sharpe in study.standings(f"sharpe_{portfolio}")
    ]
    return sorted(found, key=lambda each: -each[2])


def leading(study: Analysis) -> tuple[Key, str]:
    """The entry and the portfolio that the summary names for trading, on which the page opens."""
    ranked = best_portfolios(study)
    return ranked[0][:2] if ranked else (best_first(study)[0], "long_short")


def tries(study: Analysis, *scores: str) -> int:
    """How many results there are on these scores, counting those that cannot win."""
    entered = study.metrics.filter(pl.col("model") != TRUTH)
    return sum(entered[score].count() for score in scores)


def row_of(table: pl.DataFrame, key: Key, **equal: object) -> dict[str, Any]:
    """One entry's first row, which is empty if it has none."""
    return next(table.filter(model=key[0], k=key[1], **equal).iter_rows(named=True), {})


def is_surely_positive(study: Analysis, score: str, key: Key, tried: int) -> bool:
    """Whether a score is above zero by Bonferroni's bound, for the best of so many `tried`."""
    own = row_of(study.intervals, key, score=score)
    return own.get("p_value") is not None and own["estimate"] > 0 and own["p_value"] * tried <= SIZE


def is_surely_ahead(study: Analysis, score: str, key: Key, rivals: Iterable[Key]) -> bool:
    """Whether an entry leads each rival significantly, allowing for how many were tried.

    Where the score has a confidence set, the rivals must be out of it. For other scores,
    Bonferroni's bound is taken over all pairs.
    """
    field = study.confidence_sets.filter(score=score)
    pairs = 1 if len(field) else comb(tries(study, score), 2)
    leads = study.comparisons.filter(
        pl.col("p_value") * pairs <= SIZE,
        pl.col("difference") > 0,
        model=key[0],
        k=key[1],
        score=score,
    )
    beaten = set(leads["rival", "rival_k"].rows())
    if len(field) > 2:
        beaten -= set(field.filter("included")["model", "k"].rows())
    return beaten.issuperset(rivals)
