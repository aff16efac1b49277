"""Scores with their 95% intervals, from the monthly series of many entries and groups."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cavb.evaluation.intervals import Intervals, Ratios, total_r2_intervals
from cavb.evaluation.significance import (
    FEWEST_MONTHS,
    Series,
    critical_value,
    mean_variance,
    p_value,
)
from cavb.storage.tables import floats, schema

LABELS = schema(group=pl.String, score=pl.String)
MEASURES = floats("estimate", "error", "low", "high", "p_value") | {"months": pl.Int64}
# A score's intervals, and its standard error if it is a plain mean.
Method = Callable[..., tuple[Intervals, np.ndarray | float]]


def estimates(
    losses: pl.DataFrame, correlations: pl.DataFrame, portfolios: pl.DataFrame
) -> pl.DataFrame:
    """A row for each entry, `group` and score. Each table has the study's columns, and `group`.

    A portfolio has a Sharpe ratio and a yearly mean, each before and after costs, and a turnover.
    """
    losses = losses.filter(pl.col("squares") > 0)
    is_total, name = pl.col("score").str.starts_with("total"), pl.col("portfolio")
    is_active = (pl.col("turnover") != 0) | (pl.col("gross") != 0)
    held = portfolios.filter(is_active.any().over("model", "k", "group", name))
    ranks = correlations.drop_nulls("correlation").with_columns(score=pl.lit("rank_correlation"))
    r2, yearly = 1 - pl.sum("errors") / pl.sum("squares"), partial(mean_intervals, scale=12)
    found = [
        *_apply(_total_r2, losses.filter(is_total), r2),
        *_apply(_predictive_r2, losses.filter(~is_total), r2),
        *_apply(mean_intervals, ranks, pl.mean("correlation")),
    ]
    for pattern, method, estimate in (
        ("sharpe_{}_gross", _sharpe, 12**0.5 * pl.mean("gross") / pl.std("gross")),
        ("sharpe_{}", _sharpe, 12**0.5 * pl.mean("net") / pl.std("net")),
        ("mean_{}_gross", yearly, 12 * pl.mean("gross")),
        ("mean_{}", yearly, 12 * pl.mean("net")),
        ("turnover_{}", mean_intervals, pl.mean("turnover")),
    ):
        found += _apply(method, held.with_columns(score=pl.format(pattern, name)), estimate)
    return pl.concat([pl.DataFrame(schema=LABELS | MEASURES), *found]).fill_nan(None)


def mean_intervals(series: Series, scale: float = 1) -> tuple[Intervals, np.ndarray]:
    """Of each column's mean, times `scale`, with its standard error."""
    months, mean = len(series), scale * series.mean(axis=0)
    error = scale * np.where(np.ptp(series, axis=0) > 0, np.sqrt(mean_variance(series)), np.nan)
    reach = critical_value(months) * error
    return Intervals(mean, mean - reach, mean + reach, p_value(mean / error, months)), error


def _apply(method: Method, table: pl.DataFrame, estimate: pl.Expr) -> Iterator[pl.DataFrame]:
    """The `estimate` of each series, and its interval from the columns that the estimate reads.

    The series that are equally long go through the `method` together, as one array.
    """
    columns = sorted(set(estimate.meta.root_names()))
    series = table.group_by(list(LABELS), maintain_order=True).agg(
        *columns, estimate=estimate, months=pl.len()
    )
    for (months,), same in series.group_by("months", maintain_order=True):
        measures: dict[str, Any]
        measures = dict.fromkeys(["error", "low", "high", "p_value"], np.full(len(same), np.nan))
        if months >= FEWEST_MONTHS:
            found, error = method(*(same[n].list.to_array(months).to_numpy().T for n in columns))
            measures = {
                "error": error,
                "low": found.low,
                "high": found.high,
                "p_value": found.p_value,
            }
        yield same.with_columns(**measures).select(
            pl.col(name).cast(kind) for name, kind in (LABELS | MEASURES).items()
        )


def _total_r2(errors: Series, squares: Series) -> tuple[Intervals, float]:
    return total_r2_intervals(errors, squares).informative(r2=True), np.nan


def _predictive_r2(errors: Series, squares: Series) -> tuple[Intervals, float]:
    return Ratios.r2(errors, squares).intervals().informative(r2=True), np.nan


def _sharpe(returns: Series) -> tuple[Intervals, float]:
    return Ratios.sharpe(returns).intervals().informative(r2=False), np.nan
