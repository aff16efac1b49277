"""Tables of how sure one entry's scores are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.report.entries import entries, is_random, portfolio_names
from cavb.report.selection import LeftOut, by_portfolio, require_months, rows_of
from cavb.report.tables.errors import error_text, with_errors_note
from cavb.report.tables.table import Cell, Table
from cavb.report.words import (
    BLANK,
    CANNOT_TELL,
    R2_NAMES,
    UNKNOWN,
    entry_name,
    has_no_k,
    interval,
    number,
    p_value,
    score_text,
)
from cavb.storage.tables import SEED_SCORES, TRUTH, Key, in_view

_TOO_WIDE = (
    f' "{CANNOT_TELL.capitalize()}" means that the months leave the size too uncertain to state.'
)
_COMPARED = {
    "total_r2": "Total R² (%)",
    "predictive_r2_demeaned": "Predictive R², demeaned (%)",
    "sharpe_long_short": "Long-short deciles' Sharpe ratio after costs",
}


def _scores(study: Analysis, key: Key) -> dict[str, dict[str, Any]]:
    require_months(study)
    rows_of(study.portfolios, key)
    return {row["score"]: row for row in rows_of(study.intervals, key).rows(named=True)}


def _estimate(score: str, row: Mapping[str, Any]) -> tuple[str, str]:
    return score_text(score, row["estimate"], row), interval(score, row)


def _too_wide(rows: Iterable[Sequence[str | Cell]]) -> str:
    return _TOO_WIDE if any(CANNOT_TELL in row for row in rows) else ""


def r2_intervals(study: Analysis, key: Key) -> Table:
    found = _scores(study, key)
    rows = [
        (name, *_estimate(score, found[score]))
        for score, name in R2_NAMES.items()
        if score in found
    ]
    wide = (
        "Total R² rises and falls with the market's volatility, so its interval is wide even when "
        "a difference between two models is sure."
    )
    return Table.of(
        f"R² of {entry_name(key)} (%)",
        ["Score"],
        ["Estimate", "95% interval"],
        rows,
        ((wide if "total_r2" in found else "") + _too_wide(rows)).strip(),
    )


def sharpe_intervals(study: Analysis, key: Key) -> Table:
    found = _scores(study, key)
    rows = [
        (name, *_estimate(net, found[f"{net}_gross"]), *_estimate(net, found[net]))
        for portfolio, name in portfolio_names(study, key).items()
        if (net := f"sharpe_{portfolio}") in found
    ]
    return Table.of(
        f"Sharpe ratios of {entry_name(key)}",
        ["Portfolio"],
        [
            f"{when} costs/{part}"
            for when in ("Before", "After")
            for part in ("Ratio", "95% interval")
        ],
        rows,
        "Annualised. No interval allows for this model having been picked from many."
        + _benchmarks(study, key)
        + _too_wide(rows),
    )


def _benchmarks(study: Analysis, key: Key) -> str:
    found = in_view(study.benchmarks, study.manifest["settings"]).filter(model=key[0], k=key[1])
    ratios = by_portfolio(study, key, found)
    each = ", ".join(f"{number(own['benchmark_sharpe'][0])} for {name}" for name, own in ratios)
    return f" The benchmark's ratio is {each}." if ratios else ""


def rivals(study: Analysis, key: Key) -> Table:
    require_months(study)
    found = rows_of(study.comparisons, key, "there is no other model to compare it with")
    compared = {score: name for score, name in _COMPARED.items() if score in found["score"]}
    if not compared:
        raise LeftOut("it shares no score with another model")
    ranked = {score: dict(study.standings(score)) for score in compared}
    rows = []
    for rival, scores in found.filter(pl.col("score").is_in(list(compared))).group_by(
        "rival", "rival_k"
    ):
        if has_no_k(key) or has_no_k(rival) or rival[0] == key[0] or rival[1] == key[1]:
            by_score = {row["score"]: row for row in scores.rows(named=True)}
            cells = []
            for score in compared:
                compete = all(each in ranked[score] or each[0] == TRUTH for each in (key, rival))
                cells += _gap(score, by_score.get(score), compete)
            rows.append((rival, cells))
    order = entries(study)
    rows.sort(key=lambda row: (row[0][0] == key[0], order.index(row[0])))
    table = Table.of(
        f"{entry_name(key)} against its rivals",
        ["Rival"],
        [f"{name}/{part}" for name in compared.values() for part in ("Lead", "95% interval", "p")],
        [(entry_name(rival), *cells) for rival, cells in rows],
        "A lead is this model's score less the rival's. It is bold if its interval is above zero, "
        "unless either model was set aside or lost its capital. "
        "Each row is tested alone, so up to one in twenty will pass by luck."
        + _too_wide(cells for _, cells in rows),
    )
    return with_errors_note(table)


def _gap(score: str, row: Mapping[str, Any] | None, compete: bool) -> list[str | Cell]:
    if row is None:
        return [BLANK if score in R2_NAMES else UNKNOWN] * 3
    is_clear = compete and row["low"] is not None and row["low"] > 0
    error = error_text(score, row, "difference", row)
    lead = Cell(score_text(score, row["difference"], row), int(is_clear), error)
    return [lead, interval(score, row), p_value(row["p_value"])]


def seed_spread(study: Analysis, key: Key) -> Table:
    if not is_random(study, key[0]):
        raise LeftOut("no seed of the study moves these forecasts")
    reason = "it needs two or more seeds that fitted every window (--seeds)"
    seeds, ensemble = rows_of(study.seeds, key, reason), rows_of(study.metrics, key)
    # The seeds' portfolios are always equal-weighted and of all stocks.
    plain = rows_of(study.economics, key, portfolio="long_short", weighting="equal", microcaps=True)
    ensemble = ensemble.with_columns(sharpe_long_short_gross=plain["sharpe_gross"])
    names = {score: f"{name} (%)" for score, name in R2_NAMES.items()}
    rows = []
    for score in SEED_SCORES:
        if not (own := seeds[score]).count():
            continue
        values: list[Any] = [own.min(), own.mean(), own.max(), own.std(), ensemble[score][0]]
        name = names.get(score, "Long-short Sharpe ratio, equal-weighted, before costs")
        rows.append((name, *(score_text(score, value) for value in values)))
    return Table.of(
        f"The {len(seeds)} seeds of {entry_name(key)}",
        ["Score"],
        [
            *(f"Each seed alone/{name}" for name in ("Lowest", "Mean", "Highest", "Std. dev.")),
            "Ensemble",
        ],
        rows,
        "The report's intervals cover the luck of the months, and not the luck of the seeds.",
    )
