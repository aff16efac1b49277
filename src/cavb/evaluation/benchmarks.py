"""Long-only portfolios beside their benchmarks, which are rebalanced monthly and pay no costs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float, Float64

from cavb.evaluation.intervals import Ratios
from cavb.evaluation.sample import Sample
from cavb.evaluation.significance import FEWEST_MONTHS
from cavb.portfolio.named import NamedPortfolio
from cavb.storage.tables import VARIANT, floats, schema

LABELS = schema(portfolio=pl.String, **VARIANT)
# Each measure of `against_benchmarks` that metrics.csv has, and how its column there begins.
IN_METRICS = {
    "benchmark_return": "benchmark_return",
    "benchmark_sharpe": "benchmark_sharpe",
    "active_return": "active_return",
    "tracking_error": "tracking_error",
    "information_ratio": "information_ratio",
    "low": "low_information_ratio",
    "high": "high_information_ratio",
}
_MEASURES = ("mean", "sharpe", *IN_METRICS, "p_value")
# A smaller active return is the rounding of a portfolio that is its benchmark.
_ROUNDING = 1e-12


def market_weights(
    sample: Sample, forecasts: Float[np.ndarray, " rows"], sizes: Float[np.ndarray, " rows"]
) -> Float64[np.ndarray, " rows"]:
    """The benchmark of a top decile: all the stocks that it was picked from, weighted as it is.

    In a month with no forecasts, that is every stock that has a size.
    """
    sizes = np.where(sizes > 0, sizes, 0).astype(np.float64)
    ranked = sizes * ~np.isnan(forecasts)
    held = np.where(_monthly_sum(sample, ranked)[sample.months] > 0, ranked, sizes)
    totals = _monthly_sum(sample, held)
    return held / np.where(totals > 0, totals, 1)[sample.months]


def named_benchmark(sample: Sample, policy: NamedPortfolio) -> Float64[np.ndarray, " rows"] | None:
    if not policy.settings.is_invested:
        return None
    return np.concatenate([policy.benchmark(month.past) for month in sample.whole])


def benchmark_returns(
    sample: Sample, weights: Float64[np.ndarray, " rows"]
) -> Float64[np.ndarray, " months"]:
    """A stock that reported no return earns zero, as it does in a backtest."""
    return _monthly_sum(sample, weights * np.nan_to_num(sample.realized))


def _monthly_sum(sample: Sample, values: np.ndarray) -> Float64[np.ndarray, " months"]:
    return np.bincount(sample.months, values, len(sample.whole))


def benchmarked_names(settings: Mapping[str, Any]) -> list[str]:
    """The top decile, and the named portfolios that have a benchmark."""
    named = settings.get("portfolio", {})
    return ["long_only", *(name for name, own in named.items() if own["benchmark"])]


def against_benchmarks(records: pl.DataFrame) -> pl.DataFrame:
    """From monthly records after costs, a row of yearly measures for each that has a benchmark.

    `low`, `high` and `p_value` are the information ratio's, by the method for Sharpe ratios.
    """
    if "benchmark" not in records or not records["benchmark"].count():
        return pl.DataFrame(schema=LABELS | floats(*_MEASURES))
    portfolios = (
        records.drop_nulls("benchmark")
        .group_by(list(LABELS), maintain_order=True)
        .agg("net", "benchmark", ever_held=(pl.col("turnover") + pl.col("gross").abs()).max() > 0)
    )
    net, benchmark = (np.array(portfolios[name].to_list()).T for name in ("net", "benchmark"))
    net[:, ~portfolios["ever_held"].to_numpy()] = np.nan
    active = np.where(np.abs(net - benchmark) < _ROUNDING, 0, net - benchmark)
    measures = dict.fromkeys(_MEASURES, np.full(len(portfolios), np.nan)) | {
        "mean": 12 * net.mean(axis=0),
        "benchmark_return": 12 * benchmark.mean(axis=0),
        "active_return": 12 * active.mean(axis=0),
    }
    if len(active) > 1:
        measures["tracking_error"] = np.sqrt(12) * active.std(axis=0, ddof=1)
        ratios = {"sharpe": net, "benchmark_sharpe": benchmark, "information_ratio": active}
        measures |= {name: Ratios.sharpe(each).terms.mean(axis=0) for name, each in ratios.items()}
    if len(active) >= FEWEST_MONTHS:
        found = Ratios.sharpe(active).intervals().informative(r2=False)
        measures |= {"low": found.low, "high": found.high, "p_value": found.p_value}
    return portfolios.select(list(LABELS)).with_columns(**measures).fill_nan(None)
