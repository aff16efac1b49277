"""What the pricing tables and figures share: their rows, their names and their methods."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from cavb.evaluation.analysis import Analysis
from cavb.evaluation.pricing.frames import FACTOR_FILE, MANAGED, TEST_ASSETS
from cavb.evaluation.significance import SIZE
from cavb.report.entries import factor_models
from cavb.report.selection import TOO_OLD, LeftOut, factor_returns, rows_of
from cavb.report.tables.table import Cell
from cavb.report.words import model_name, p_value, percent
from cavb.storage.tables import Key

ASSET_NAMES = {MANAGED: "Managed portfolios", TEST_ASSETS: "Test assets"}
FACTORS_USED = (
    "A model's factors are the returns, before costs, of portfolios that mimic them with weights "
    "that are known when each month begins."
)
ERRORS_USED = (
    "Brackets hold Newey-West standard errors, widened for how few the months are, and bold is "
    "significant at 5%."
)


def factors_name(model: str) -> str:
    return "Factor file" if model == FACTOR_FILE[0] else model_name(model)


def alpha_cell(row: Mapping[str, Any], end: str = "") -> Cell:
    """In percent a year, with its standard error. `end` is the suffix of its columns."""
    error = row[f"error{end}"]
    shown = "" if error is None else percent(error)
    return Cell(percent(row[f"alpha{end}"]), _significant(row[f"p_value{end}"]), shown)


def p_cell(value: float | None) -> Cell:
    return Cell(p_value(value), _significant(value))


def priced(study: Analysis, table: pl.DataFrame, key: Key, reason: str) -> pl.DataFrame:
    """One factor model's rows of a pricing table."""
    factor_returns(study, key)
    rows_of(study.factor_portfolios, key, TOO_OLD)
    return rows_of(table, key, reason)


def no_factors(study: Analysis) -> LeftOut:
    """Why a study has no factors to test."""
    if factor_models(study) and study.managed_portfolios.is_empty():
        return LeftOut(TOO_OLD)
    return LeftOut("it needs a factor model or a factor file (--factor-file)")


def reasons(rows: pl.DataFrame) -> str:
    """Why each blank test is blank."""
    found = rows["reason"].drop_nulls().unique(maintain_order=True)
    return "".join(f" n/a: {reason}." for reason in found)


def asset_source(study: Analysis) -> str:
    """How the test assets were read; nothing if there are none."""
    if (record := study.manifest.get("test_assets")) is None:
        return ""
    table = f" ({record['table']})" if record["table"] else ""
    if record["rate"]:
        return f" The test assets{table} have lost the risk-free rate, taken from {record['rate']}."
    return f" The test assets{table} are taken to be excess returns."


def _significant(value: float | None) -> int:
    return int(value is not None and value <= SIZE)
