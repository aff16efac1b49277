"""Tables of the scores by period, by size and by sector."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.net_returns import NO_CAPS
from cavb.evaluation.significance import FEWEST_MONTHS, SIZE
from cavb.portfolio.sorts import FEWEST_RANKED
from cavb.report.cost_words import costs_charged, rebalancing
from cavb.report.selection import TOO_OLD, LeftOut, at_k, rows_of
from cavb.report.tables.errors import error_text, with_errors
from cavb.report.tables.table import Cell, Table
from cavb.report.words import (
    BLANK,
    UNKNOWN,
    at_k_words,
    entry_name,
    interval,
    model_name,
    number,
    score_text,
    weighting,
)
from cavb.storage.tables import NO_GROUP, Key

By = Literal["period", "size", "sector"]

_SCORES = {
    "total_r2": "Total R² (%)/Plain",
    "total_r2_cross_fitted": "Total R² (%)/Cross-fitted",
    "predictive_r2": "Predictive R² (%)/Plain",
    "predictive_r2_demeaned": "Predictive R² (%)/Demeaned",
    "rank_correlation": "Rank correlation",
    "sharpe_long_short_gross": "Long-short Sharpe/Gross",
    "sharpe_long_short": "Long-short Sharpe/Net",
}
# A group of stocks holds only a part of the default portfolio, and so earns a part of its return.
_DEFAULT = {
    "sharpe_chosen_gross": "Default rule's Sharpe/Gross",
    "sharpe_chosen": "Default rule's Sharpe/Net",
}
_PART_OF_DEFAULT = {
    "mean_chosen_gross": "Default rule's return (%)/Gross",
    "mean_chosen": "Default rule's return (%)/Net",
}
_OF_ALL_MODELS = {
    "predictive_r2_demeaned": "Demeaned R² (%)",
    "rank_correlation": "Rank correlation",
    "sharpe_long_short": "Net long-short Sharpe",
}
_GROUPS = {
    "period": "Portfolios carry their holdings from one period into the next.",
    "size": "The groups are thirds of each month's stocks, by their cap when it began.",
    "sector": "A stock's sector is the one known when the month began.",
}


def grouped(study: Analysis, by: By) -> pl.DataFrame:
    """The scores in each group, or the reason why there are none."""
    if by == "period" and len(study.subperiods) < 2:
        raise LeftOut("the test months make only one period")
    if by == "size" and not study.manifest["data"]["has_caps"]:
        raise LeftOut(NO_CAPS)
    if by == "sector" and not study.manifest["settings"].get("sector_column"):
        raise LeftOut("it needs each stock's sector (--sector-column)")
    if (found := getattr(study, f"by_{by}")).is_empty():
        is_old = "group_scores.parquet" not in study.manifest.get("checksums", ())
        raise LeftOut(TOO_OLD if is_old and by != "period" else f"no {by} has scores")
    return found


def one_entry(study: Analysis, key: Key, by: By, errors: bool = False) -> Table:
    found = pl.concat([rows_of(grouped(study, by), key), rows_of(study.overall, key)])
    default = _DEFAULT if by == "period" else _PART_OF_DEFAULT
    present = set(found["score"])
    scores = {score: name for score, name in (_SCORES | default).items() if score in present}
    whole, rows = len(rows_of(study.overall, key)), list[Sequence[str | Cell]]()
    # A sector may itself be called "all".
    for part in (found.head(-whole), found.tail(whole)):
        for group, own in _by_group(part).items():
            stocks = number(next(iter(own.values()))["stocks"], 0)
            cells = (estimate(s, own.get(s), with_interval=True) for s in scores)
            rows.append((group, "estimate", stocks, *cells))
            if any(row["months"] >= FEWEST_MONTHS for row in own.values()):
                limits = (score_interval(score, own.get(score)) for score in scores)
                rows.append((BLANK, "95% interval", BLANK, *limits))
    notes = _method(study, by, found)
    if "mean_chosen" in scores:
        notes += (
            " The default rule's return is the yearly part that it earned in the group's stocks, "
            "so the groups add up to all."
        )
    title = f"Scores of {entry_name(key)} by {by}"
    table = Table.of(title, [by.capitalize(), "Row"], ["Stocks", *scores.values()], rows, notes)
    return with_errors(table, errors)


def all_entries(study: Analysis, k: int, by: By, errors: bool = False) -> Table:
    found = at_k(grouped(study, by), k).filter(
        pl.col("score").is_in(list(_OF_ALL_MODELS)), pl.col("group") != NO_GROUP
    )
    if found.is_empty():
        raise LeftOut(f"no model has scores{at_k_words(k)}")
    groups = found["group"].unique(maintain_order=True).to_list()
    rows: list[Sequence[str | Cell]] = []
    for (model,), own in found.group_by("model", maintain_order=True):
        known = _by_group(own)
        cells = [
            estimate(s, known.get(group, {}).get(s)) for s in _OF_ALL_MODELS for group in groups
        ]
        rows.append((model_name(model), *cells))
    headings = [f"{name}/{group}" for name in _OF_ALL_MODELS.values() for group in groups]
    title = f"Every model by {by}{at_k_words(k)}"
    return with_errors(
        Table.of(title, ["Model"], headings, rows, _method(study, by, found)), errors
    )


def estimate(score: str, row: Mapping[str, Any] | None, with_interval: bool = False) -> Cell:
    """Any factor model explains something, so a total R² is not marked for being above zero."""
    if row is None:
        return Cell(BLANK if "r2" in score else UNKNOWN)
    sure = row["p_value"] is not None and row["p_value"] <= SIZE and not score.startswith("total")
    beside = row if with_interval else None
    text, error = score_text(score, row["estimate"], beside), error_text(score, row, beside=beside)
    return Cell(text, int(sure and row["estimate"] > 0), error)


def score_interval(score: str, row: Mapping[str, Any] | None) -> str:
    if row is None or row["p_value"] is None:
        return BLANK
    return interval(score, row)


def _by_group(rows: pl.DataFrame) -> dict[str, dict[str, dict[str, Any]]]:
    groups: dict[str, dict[str, dict[str, Any]]] = {}
    for row in rows.rows(named=True):
        groups.setdefault(row["group"], {})[row["score"]] = row
    return groups


def _method(study: Analysis, by: By, found: pl.DataFrame) -> str:
    settings = study.manifest["settings"]
    notes = [_GROUPS[by]]
    if by != "period":
        notes.append(
            "Ranks, deciles and the demeaned R² are formed within the group. Deciles that have "
            f"{FEWEST_RANKED} stocks to rank in under half of the months are {UNKNOWN}."
        )
    notes.append(
        f"The deciles are {weighting(settings)}{rebalancing(settings)}; net is after costs of "
        f"{costs_charged(study)}."
    )
    if found["p_value"].count():
        notes.append(
            "A forecast's score is bold if it is above zero at 5%, with Newey-West errors. "
            "Each is tested alone, so up to one in twenty will pass by luck."
        )
    if (found["months"] < FEWEST_MONTHS).any():
        notes.append(f"A score of fewer than {FEWEST_MONTHS} months has no interval and no test.")
    return " ".join(notes)
