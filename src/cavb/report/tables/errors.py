"""Standard errors as a table's cells have them. One that the months cannot tell is blank."""

from collections.abc import Mapping
from math import isnan
from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.intervals import Ratios
from cavb.evaluation.significance import FEWEST_MONTHS
from cavb.evaluation.standard_errors import interval_error, mean_errors
from cavb.report.tables.table import Cell, Table
from cavb.report.words import number, percent, score_text, with_notes
from cavb.storage.tables import Key

_NOTE = (
    "In parentheses are Newey-West standard errors, widened to agree with the tests: an estimate "
    "over 1.96 of them is significant at 5%, taken alone."
)


def error_text(
    score: str,
    row: Mapping[str, Any],
    estimate: str = "estimate",
    beside: Mapping[str, Any] | None = None,
) -> str:
    """From a row that has a score's `estimate`, and the `low` and `high` of its interval.

    `beside` sets the digits, as for `score_text`.
    """
    if row["low"] is None:
        return ""
    return score_text(score, interval_error(row[estimate], row["low"], row["high"]), beside)


def score_errors(study: Analysis, key: Key | None = None) -> dict[tuple[str, int, str], str]:
    """By model, K and score, for all entries or for one."""
    found = study.intervals.filter(model=key[0], k=key[1]) if key else study.intervals
    return {
        (row["model"], row["k"], row["score"]): error_text(row["score"], row)
        for row in found.rows(named=True)
    }


def return_cells(study: Analysis, row: Mapping[str, Any]) -> list[Cell]:
    """Gross and net in % a year, from a row of `economics` in the study's own weighting."""
    months = study.portfolios.filter(model=row["model"], k=row["k"], portfolio=row["portfolio"])
    errors = 12 * mean_errors(months["gross", "net"].to_numpy())
    return [
        Cell(percent(mean, 1), error="" if mean is None or isnan(error) else percent(error, 1))
        for mean, error in zip((row["mean_gross"], row["mean"]), errors, strict=True)
    ]


def sharpe_cells(study: Analysis, row: Mapping[str, Any]) -> list[Cell]:
    """The same for the Sharpe ratios."""
    key, score = (row["model"], row["k"]), f"sharpe_{row['portfolio']}"
    errors = score_errors(study, key)
    return [
        Cell(number(row[f"sharpe{end}"]), error=errors.get((*key, score + end), ""))
        for end in ("_gross", "")
    ]


def sharpe_error(months: pl.Series) -> str:
    """That of the Sharpe ratio of these monthly returns."""
    if len(months) < FEWEST_MONTHS:
        return ""
    found = Ratios.sharpe(months.to_numpy()[:, None]).intervals().informative(r2=False)
    error = interval_error(found.estimate[0], found.low[0], found.high[0])
    return "" if isnan(error) else number(error)


def with_errors(table: Table, wanted: bool) -> Table:
    """With its standard errors and a note on them, or else with neither."""
    return with_errors_note(table) if wanted else table.without_errors()


def with_errors_note(table: Table) -> Table:
    return with_notes(table, _NOTE) if table.has_errors else table
