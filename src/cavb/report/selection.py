"""Picks the rows that a table or figure shows, or says why there are none."""

import polars as pl

from cavb.errors import CavbError
from cavb.evaluation.analysis import Analysis
from cavb.report.entries import factor_models, portfolio_names
from cavb.report.words import TOO_SHORT
from cavb.storage.tables import NO_K, TRUTH, Key

TOO_OLD = "the study is older than this table, so run it again"
NOT_REOPTIMISED = (
    "The trades are the same at every AUM: the weights were not optimised again, and a larger fund "
    "would trade less."
)
_UNMOVED = "no characteristic moves this model's forecasts"


class LeftOut(CavbError):
    """A table or figure cannot be made for this study. The message is the reason."""


def rows_of(
    table: pl.DataFrame, key: Key, reason: str = "this model has no scores", **equal: object
) -> pl.DataFrame:
    """One entry's rows. If it has none, whatever wanted them is left out for this `reason`."""
    rows = table.filter(model=key[0], k=key[1], **equal)
    if rows.is_empty():
        raise LeftOut(reason)
    return rows


def learned(study: Analysis, table: pl.DataFrame, key: Key, reason: str) -> pl.DataFrame:
    """The same, for a table that only a fitted model can have rows in."""
    if key[0] not in study.manifest["models"]:
        raise LeftOut("it needs a model that this study has fitted")
    return rows_of(table, key, reason)


def factor_returns(study: Analysis, key: Key) -> pl.DataFrame:
    """One entry's rows of factors.csv."""
    has_factors = key[0] in factor_models(study)
    reason = "its number of factors changes" if has_factors else "it needs a factor model"
    return learned(study, study.factors, key, reason)


def importance_shares(study: Analysis, key: Key) -> tuple[pl.DataFrame, dict[str, str]]:
    """One entry's rows of importance.csv, and the heading of each column that it has shares in."""
    if key[0] in factor_models(study):
        factor_returns(study, key)
    shares = learned(study, study.importance, key, _UNMOVED)
    headings = {"fitted": "Fitted returns", "forecast": "Forecasts"}
    headings = {column: name for column, name in headings.items() if shares[column].sum()}
    if not headings:
        raise LeftOut(_UNMOVED)
    return shares, headings


def learner_months(study: Analysis, key: Key) -> pl.DataFrame:
    """One entry's rows of learners.csv."""
    return rows_of(study.learners, key, "this model is not a blend")


def decay_rows(study: Analysis, key: Key) -> pl.DataFrame:
    """One entry's horizons, of those at which its forecasts could rank the stocks."""
    rows_of(study.rank_correlations, key)
    rows_of(study.decay, key, TOO_OLD)
    return rows_of(study.decay.drop_nulls("correlation"), key, "the forecasts rank no stocks")


def named_only(study: Analysis, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of the portfolios that the user named."""
    if "portfolio" not in (settings := study.manifest["settings"]):
        raise LeftOut("the study is older than named portfolios")
    if not settings["portfolio"]:
        raise LeftOut("no portfolio was named, in a table [portfolio.NAME] of the --config file")
    return table.filter(pl.col("portfolio").is_in(list(settings["portfolio"])))


def attributed(study: Analysis, table: pl.DataFrame, key: Key) -> pl.DataFrame:
    """One entry's rows of a table of attribution."""
    rows_of(study.benchmarks, key, TOO_OLD)
    return rows_of(table, key, "it is made only with trading rules (--rules) or named portfolios")


def with_impact(study: Analysis, table: pl.DataFrame, key: Key) -> pl.DataFrame:
    """One entry's rows of a table that needs market impact."""
    rows_of(study.benchmarks, key, TOO_OLD)
    return rows_of(table, key, "it needs each stock's daily volume (--volume-column)")


def by_portfolio(study: Analysis, key: Key, rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """What each portfolio is called, and its share of one entry's `rows` if it has any."""
    parts, names = rows.partition_by("portfolio", as_dict=True), portfolio_names(study, key)
    return [(name, parts[each,]) for each, name in names.items() if (each,) in parts]


def at_k(table: pl.DataFrame, k: int) -> pl.DataFrame:
    """The rows of the entries at this K, which include those that have none."""
    return table.filter(pl.col("k").is_in([k, NO_K]) | (pl.col("model") == TRUTH))


def require_months(study: Analysis) -> None:
    if study.intervals.is_empty():
        raise LeftOut(TOO_SHORT)


def require_factor_file(study: Analysis) -> None:
    if study.whole.observed_factors.is_empty():
        raise LeftOut("no factor file was given (--factor-file)")
    if study.observed_factors.is_empty():
        raise LeftOut("the factor file has none of these months")
