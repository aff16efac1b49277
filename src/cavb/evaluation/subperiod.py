"""A study's tables, cut to some of its test months."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cavb.evaluation.net_returns import net_portfolios, traded
from cavb.evaluation.period import Period
from cavb.evaluation.r2 import pricing_errors
from cavb.evaluation.stock_months import pooled, stock_losses
from cavb.months import month_label
from cavb.portfolio.sorts import enough_months
from cavb.storage.tables import COST_PARTS, NO_GROUP, R2_SCORES, SCHEMAS

if TYPE_CHECKING:
    from cavb.evaluation.stored import StoredTables

# The portfolios that are not scored if they hold cash in most months.
_SORTS = ("long_only", "long_short", "delayed", "buffered")
_KEY = ("model", "k")


def subperiod_manifest(whole: "StoredTables", period: Period) -> dict[str, Any]:
    """With only the windows that test these months. What it says of the panel stays whole."""
    manifest, groups = whole.manifest, whole._scan("group_scores.parquet")
    no_cap = groups.filter(period.holds(), by="size", group=NO_GROUP).unique("month")
    caps_missing = no_cap.select(pl.sum("stocks")).collect().item()
    windows = [
        window | {"test": str(tested)}
        for window in manifest["windows"]
        if (tested := Period.parse(window["test"]) & period)
    ]
    return manifest | {
        "test_months": str(period),
        "windows": windows,
        "whole_test_months": manifest["test_months"],
        "whole_windows": manifest["windows"],
        "data": manifest["data"] | {"caps_missing": caps_missing},
    }


def subperiod_table(part: "StoredTables", name: str) -> pl.DataFrame:
    """One of its tables, from those of the whole study."""
    settings = part.manifest["settings"]
    if name == "metrics.csv":
        return traded(_before_trading(part), part._table("backtests.parquet"), settings)[name]
    if name == "portfolios.csv":
        return net_portfolios(part._table("backtests.parquet"), settings)
    if name == "pricing_errors.csv":
        return _pricing_errors(part._table("managed_fits.parquet"))
    if name == "fits.csv":
        return _fits(part)
    table = _cut(name, part.whole._table(name), part.period, part.whole.manifest["windows"])
    return _with_own_coverage(table, part) if name == "losses.parquet" else table


def _cut(
    name: str, table: pl.DataFrame, period: Period, windows: list[dict[str, Any]]
) -> pl.DataFrame:
    """The rows of these months, or of the `windows` that test them.

    A table that has neither describes the whole test period, and so none of it is kept.
    """
    if name == "decay.parquet":  # Its month is that of the ranking, and its returns come later.
        ahead = pl.col("horizon")
        return table.filter(period.holds(ahead - 1)).with_columns(
            autocorrelation=pl.when(period.holds(ahead)).then("autocorrelation")
        )
    if name.endswith("backtests.parquet"):
        return _without_idle_sorts(table.filter(period.holds()))
    if "month" in table:
        return table.filter(period.holds())
    if "window" in table:
        return table.filter(_tests_any_of(period, windows))
    is_of_last_window = name == "heads.csv"
    last = Period.parse(windows[-1]["test"])
    return table if is_of_last_window and last & period else table.clear()


def _tests_any_of(period: Period, windows: list[dict[str, Any]]) -> pl.Expr:
    """Whether a row's `window` tests some of these months, or it has no window."""
    tests = (Period.parse(window["test"]) for window in windows)
    labels = [month_label(test.first) for test in tests if test & period]
    return pl.col("window").is_in(labels) | pl.col("window").is_null()


def _fits(part: "StoredTables") -> pl.DataFrame:
    """Those of these months, and any failure that left an entry with no scores in any month."""
    whole = part.whole
    scored = whole._table("rank_correlations.csv").select(pl.struct(_KEY).unique().implode())
    is_fatal = pl.col("failure").is_not_null() & ~pl.struct(_KEY).is_in(scored.to_series())
    is_own = _tests_any_of(part.period, whole.manifest["windows"])
    return whole._table("fits.csv").filter(is_own | is_fatal)


def _without_idle_sorts(backtests: pl.DataFrame) -> pl.DataFrame:
    """A sort that held cash in most of these months is not traded at all, as in a whole study."""
    labels = [n for n, kind in backtests.schema.items() if kind in (pl.String, pl.Boolean)]
    held = (pl.col("gross") != 0).sum().over(*labels, "k")
    often: Any = enough_months(held, pl.len().over(*labels, "k"))  # type: ignore[arg-type]
    kept = often | ~pl.col("portfolio").is_in(_SORTS)
    records = [name for name in ("gross", "turnover", *COST_PARTS) if name in backtests]
    return backtests.with_columns(pl.when(kept).then(name).otherwise(0.0) for name in records)


def _with_own_coverage(losses: pl.DataFrame, part: "StoredTables") -> pl.DataFrame:
    """The losses of some months, with those of entries that skip stocks worked out again.

    Their errors were scaled to the share of the stocks that they covered in all test months. Such
    an entry has no R² on managed portfolios.
    """
    found = []
    for key, own in losses.group_by(_KEY, maintain_order=True):
        scores = set(own["score"])
        if any(r2 in scores and f"{r2}_managed" not in scores for r2 in R2_SCORES[:2]):
            own = _covered(own, stock_losses(part.forecasts_of(key), pl.Series(part.months)))
        found.append(own)
    return pl.concat([losses.clear(), *found])


def _covered(stored: pl.DataFrame, again: pl.DataFrame) -> pl.DataFrame:
    """Cross-fitted returns are not stored. They cover the stocks that the fitted ones do."""
    gain = (pl.col("squares") - pl.col("errors")).abs().sum()
    before, after = (t.filter(score="total_r2").select(gain).item() for t in (stored, again))
    scale = after / before if before else np.nan
    crossed = pl.col("squares") - (pl.col("squares") - pl.col("errors")) * scale
    is_crossed = pl.col("score") == "total_r2_cross_fitted"
    updated = stored.with_columns(errors=pl.when(is_crossed).then(crossed).otherwise("errors"))
    return updated.update(again, on=["score", "month"]).filter(
        pl.col("errors").is_not_nan() & (pl.col("squares").sum().over("score") > 0)
    )


def _before_trading(part: "StoredTables") -> pl.DataFrame:
    """The counts, R² and rank correlations of metrics.csv, from their monthly tables."""
    counts = part.whole.stock_counts.filter(part.period.holds())
    metrics = part.whole._table("metrics.csv").select(
        *_KEY,
        months=len(part.period),
        stock_months=counts["stocks"].sum(),
        missing_returns=counts["missing"].sum(),
    )
    losses, correlations = part._table("losses.parquet"), part._table("rank_correlations.csv")
    r2 = losses.group_by(_KEY).agg(pooled(score).alias(score) for score in R2_SCORES)
    ranks = correlations.group_by(_KEY).agg(rank_correlation=pl.mean("correlation"))
    for scores in (r2, ranks):
        metrics = metrics.join(scores, _KEY, "left", maintain_order="left")
    return metrics


def _pricing_errors(monthly: pl.DataFrame) -> pl.DataFrame:
    tables = [pl.DataFrame(schema=SCHEMAS["pricing_errors.csv"])]
    portfolios = monthly.group_by(*_KEY, "characteristic", maintain_order=True).agg(
        "realized", "fitted"
    )
    for own in portfolios.partition_by(_KEY):
        months = len(own["realized"][0])
        returns = (own[n].list.to_array(months).to_numpy().T for n in ("realized", "fitted"))
        found = dict(zip(("mean", "alpha", "t"), pricing_errors(*returns), strict=True))
        tables.append(own.drop("realized", "fitted").with_columns(**found))
    return pl.concat(tables).fill_nan(None).drop_nulls("mean")
