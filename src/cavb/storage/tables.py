"""The tables of a study folder, and their columns. docs/report.md says what each means."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from cavb.portfolio.attribution import SOURCES

# A model's name and K. A simulation's true model has this name, and a model with no K this K.
Key = tuple[str, int]
TRUTH, NO_K = "truth", 0
# The managed portfolio of all stocks, in pricing_errors.csv.
CONSTANT = "(constant)"
# The part of a blend's profit that no learner accounts for, in learners.csv.
OTHER = "(other)"
# The stocks whose cap or sector is not known, in the tables by group.
NO_GROUP = "(unknown)"

R2_SCORES = (
    "total_r2",
    "predictive_r2",
    "total_r2_managed",
    "predictive_r2_managed",
    "total_r2_cross_fitted",
    "predictive_r2_demeaned",
    "predictive_r2_market_mean",
)
# Those that can be split among groups of stocks.
STOCK_R2_SCORES = tuple(score for score in R2_SCORES if not score.endswith("_managed"))
RULES = ("buffered", "mean_variance", "chosen")
PORTFOLIOS = ("long_only", "long_short", *RULES, "delayed", "tangency")
# With turnover, all that costs are charged on. Studies before format 3 lack these columns.
COST_PARTS = ("spread", "unit_impact", "short")
SEED_SCORES = ("total_r2", "predictive_r2", "predictive_r2_demeaned", "sharpe_long_short_gross")


def portfolio_columns(portfolio: str) -> dict[str, str]:
    """Its columns in metrics.csv, each with its name among the measures of `performance`."""
    return {
        f"sharpe_{portfolio}": "sharpe",
        f"sharpe_{portfolio}_gross": "sharpe_gross",
        f"turnover_{portfolio}": "turnover",
    }


def schema(**columns: Any) -> dict[str, Any]:
    return {"model": pl.String, "k": pl.Int64, **columns}


def floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


_FIRST = (*R2_SCORES[:4], "sharpe_long_only", "sharpe_long_short")
_TRADING = (column for portfolio in PORTFOLIOS for column in portfolio_columns(portfolio))
VARIANT = {"weighting": pl.String, "microcaps": pl.Boolean}
GROUP = {"by": pl.String, "group": pl.String}

SCHEMAS: dict[str, dict[str, Any]] = {
    "metrics.csv": schema(
        **floats(*_FIRST, *R2_SCORES, "rank_correlation", *_TRADING),
        **dict.fromkeys(["months", "stock_months", "missing_returns"], pl.Int64),
    ),
    "forecasts.parquet": schema(
        month=pl.Date, id=pl.String, **dict.fromkeys(["realized", "fitted", "forecast"], pl.Float32)
    ),
    "weights.parquet": schema(portfolio=pl.String, month=pl.Date, id=pl.String, weight=pl.Float64),
    "portfolios.csv": schema(
        portfolio=pl.String,
        month=pl.Date,
        **floats("gross", "turnover", "cost", "net"),
        missing=pl.Int64,
        benchmark=pl.Float64,
    ),
    "backtests.parquet": schema(
        portfolio=pl.String,
        **VARIANT,
        month=pl.Date,
        **floats("gross", "turnover"),
        missing=pl.Int64,
        **floats(*COST_PARTS, "benchmark"),
    ),
    "attribution.parquet": schema(
        portfolio=pl.String,
        **VARIANT,
        month=pl.Date,
        **floats(*SOURCES, *(f"{source}_risk" for source in SOURCES), "beta"),
    ),
    "exposures.parquet": schema(
        portfolio=pl.String,
        **VARIANT,
        group=pl.String,
        factor=pl.String,
        **floats("exposure", "mean", "risk_share"),
    ),
    "limits.csv": schema(
        portfolio=pl.String, month=pl.Date, limit=pl.String, binding=pl.Int64, relaxed=pl.Float64
    ),
    "deciles.parquet": schema(**VARIANT, decile=pl.Int64, month=pl.Date, gross=pl.Float64),
    "losses.parquet": schema(score=pl.String, month=pl.Date, **floats("errors", "squares")),
    "rank_correlations.csv": schema(month=pl.Date, correlation=pl.Float64),
    "group_scores.parquet": schema(
        **GROUP,
        month=pl.Date,
        stocks=pl.Int64,
        **floats(*(f"{r2}_{part}" for r2 in STOCK_R2_SCORES for part in ("errors", "squares"))),
        correlation=pl.Float64,
    ),
    "group_backtests.parquet": schema(
        **GROUP,
        portfolio=pl.String,
        **VARIANT,
        month=pl.Date,
        **floats("gross", "turnover", *COST_PARTS),
    ),
    "decay.parquet": schema(
        horizon=pl.Int64, month=pl.Date, **floats("correlation", "spread", "autocorrelation")
    ),
    "learners.csv": schema(
        month=pl.Date,
        learner=pl.String,
        **floats("weight", "scale", "skill", "correlation", "profit"),
    ),
    "pricing_errors.csv": schema(characteristic=pl.String, **floats("mean", "alpha", "t")),
    "managed_fits.parquet": schema(
        characteristic=pl.String, month=pl.Date, **floats("realized", "fitted")
    ),
    "seeds.csv": schema(seed=pl.Int64, **floats(*SEED_SCORES)),
    "importance.csv": schema(characteristic=pl.String, **floats("fitted", "forecast")),
    "attention.csv": schema(window=pl.String, characteristic=pl.String, weight=pl.Float64),
    "loadings.csv": schema(
        characteristic=pl.String, rank=pl.Float64, factor=pl.Int64, **floats("loading", "forecast")
    ),
    "factors.csv": schema(factor=pl.Int64, month=pl.Date, **floats("value", "match")),
    "calibration.csv": schema(**floats("level", "coverage")),
    "heads.csv": schema(**floats("level", "other_level", "similarity")),
    "curves.parquet": schema(
        window=pl.String,
        seed=pl.Int64,
        stage=pl.String,
        step=pl.Int64,
        **floats("training", "validation", "discriminator"),
    ),
    "fits.csv": schema(
        window=pl.String,
        seed=pl.Int64,
        stage=pl.String,
        ending=pl.String,
        steps=pl.Int64,
        best_step=pl.Int64,
        epochs=pl.Float64,
        seconds=pl.Float64,
        active_factors=pl.Int64,
        reused=pl.Boolean,
        failure=pl.String,
    ),
    "tuning.csv": schema(
        window=pl.String, part=pl.String, settings=pl.String, score=pl.Float64, chosen=pl.Boolean
    ),
    "risk_test.csv": {"kind": pl.String, **floats("ratio", "low", "high")}
    | dict.fromkeys(["portfolios", "months"], pl.Int64),
    "observed_factors.csv": {"factor": pl.String, "month": pl.Date, "value": pl.Float64},
    "factor_portfolios.parquet": schema(factor=pl.Int64, month=pl.Date, value=pl.Float64),
    "managed_portfolios.parquet": {"asset": pl.String, "month": pl.Date, "value": pl.Float64},
    "test_assets.parquet": {"asset": pl.String, "month": pl.Date, "value": pl.Float64},
    "risk_free.parquet": {"month": pl.Date, "value": pl.Float64},
}

# Some of one model's rows for a file: a list, an array or one shared value for each column.
Part = tuple[str, Mapping[str, Any]]


def stack(parts: Iterable[tuple[Key, Part]], id_type: pl.DataType) -> dict[str, pl.LazyFrame]:
    """Every table, even those that have no rows. A column that a part lacks is blank."""
    kinds = {
        file: each | ({"id": id_type} if "id" in each else {}) for file, each in SCHEMAS.items()
    }
    frames = {file: [pl.LazyFrame(schema=each)] for file, each in kinds.items()}
    for (model, k), (file, columns) in parts:
        known = {"model": model, "k": k, **columns}
        # Single values stay single until they are written, which spares a long table's memory.
        long = {
            name: v for name, v in known.items() if hasattr(v, "__len__") and not isinstance(v, str)
        }
        frame = pl.LazyFrame(long or {"row": [0]}, strict=False).with_columns(
            (pl.col(name) if name in long else pl.lit(known.get(name))).cast(kind).alias(name)
            for name, kind in kinds[file].items()
        )
        frames[file].append(frame.select(list(kinds[file])))
    return {file: pl.concat(each).fill_nan(None) for file, each in frames.items()}


def from_rows(rows: Sequence[Mapping[str, Any]], columns: dict[str, Any]) -> pl.DataFrame:
    values = [[row.get(name) for name in columns] for row in rows]
    return pl.DataFrame(values, columns, orient="row").fill_nan(None)


def in_view(table: pl.DataFrame, settings: Mapping[str, Any]) -> pl.DataFrame:
    """The rows of the chosen weighting, and those of portfolios that set their own weights."""
    chosen = [pl.col(name) == settings[name] for name in ("weighting", "microcaps")]
    return table.filter(pl.all_horizontal(chosen) | pl.col("weighting").is_null())
