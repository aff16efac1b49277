"""Monthly characteristics from daily prices and volume. docs/prepare.md defines each."""

import numpy as np
import polars as pl

from cavb.datasets.vendors.draft import KEYS
from cavb.datasets.vendors.momentum import momentum, trailing_sum

FEWEST_DAYS, FEWEST_DAYS_A_YEAR = 10, 120
# A stock with no price for longer than this has stopped trading.
LONGEST_PAUSE = pl.duration(days=7)
# In the market's return, no stock counts as further than this from the day's median.
_FARTHEST = 0.25


def monthly_sums(days: pl.DataFrame) -> pl.DataFrame:
    """Each stock-month's last price, its extremes, and the count and sum of each daily term.

    NumPy adds in a fixed order, so that a month's sums never depend on threads or on later rows.
    """
    price, date = pl.col("price"), pl.col("date")
    follows = (pl.col("id") == pl.col("id").shift()) & (date - date.shift() <= LONGEST_PAUSE)
    days = days.with_columns(r=pl.when(follows).then(price / price.shift() - 1))
    days = days.with_columns(m=pl.when(pl.col("r").is_not_null()).then(_market(days)))
    r, m, dollars = pl.col("r"), pl.col("m"), pl.col("dollars")
    terms = {
        "r": r, "rr": r**2, "rrr": r**3, "m": m, "mm": m**2, "rm": r * m, "zero": r == 0,
        "dollars": dollars, "log": dollars.log(), "loglog": dollars.log() ** 2,
        "impact": r.abs() / dollars, "range": (pl.col("high") / pl.col("low")).log(),
    }  # fmt: skip
    starts = days.select(pl.struct(KEYS).rle_id().is_first_distinct().arg_true()).to_series()
    first = starts.to_numpy()
    sums = {}
    for name, term in terms.items():
        values = days.select(term.cast(pl.Float64)).to_series().to_numpy()
        known = np.isfinite(values)
        sums[f"n_{name}"] = np.add.reduceat(known, first)
        sums[f"s_{name}"] = np.add.reduceat(np.where(known, values, 0), first)
    extremes = {"max_r": (np.fmax, "r"), "min_r": (np.fmin, "r"), "peak": (np.fmax, "price")}
    for name, (reduction, column) in extremes.items():
        sums[name] = reduction.reduceat(days[column].to_numpy(), first)
    last = np.append(first[1:], len(days)) - 1
    return days.select(*KEYS, "stock", "date", "price", "unsettled")[last].hstack(
        pl.DataFrame(sums)
    )


def _market(days: pl.DataFrame) -> pl.Series:
    """Each day's equal-weighted return of the stocks given, which no one of them can dominate."""
    r = pl.when(~pl.col("unsettled")).then("r")
    middle = r.median().over("date")
    returns = days.select(r.clip(middle - _FARTHEST, middle + _FARTHEST)).to_series()
    day = (days["date"].to_physical() - days["date"].to_physical().min()).to_numpy()
    sums = np.bincount(day, returns.fill_null(0).to_numpy())
    counts = np.bincount(day, returns.is_not_null().to_numpy())
    return pl.Series((sums / np.maximum(counts, 1))[day])


def is_padded() -> pl.Expr:
    """Whether price and volume stood still all month, as when a dead stock is filled forward."""
    same_volume = (_covariance("log", "log") < 1e-9).fill_null(True)
    return (daily_mean("zero") == 1) & same_volume


def daily_mean(term: str, months: int = 1) -> pl.Expr:
    """The mean of a daily term over the last `months`, if it is known on enough days."""
    count, total = pl.col(f"n_{term}"), pl.col(f"s_{term}")
    if months > 1:
        count, total = trailing_sum(count, months, 1), trailing_sum(total, months, 1)
    return pl.when(count >= (FEWEST_DAYS if months == 1 else FEWEST_DAYS_A_YEAR)).then(
        total / count
    )


def _covariance(a: str, b: str, months: int = 1) -> pl.Expr:
    return daily_mean(a + b, months) - daily_mean(a, months) * daily_mean(b, months)


def formulas() -> dict[str, pl.Expr]:
    def deviation(variance: pl.Expr) -> pl.Expr:
        return variance.clip(0).sqrt()

    def residual(months: int) -> pl.Expr:
        explained = _covariance("r", "m", months) ** 2 / _covariance("m", "m", months)
        return deviation(_covariance("r", "r", months) - explained)

    def skew(months: int) -> pl.Expr:
        mean, variance = daily_mean("r", months), _covariance("r", "r", months)
        third = daily_mean("rrr", months) - 3 * mean * variance - mean**3
        return pl.when(variance > 1e-12).then(third / variance**1.5)

    enough = pl.when(pl.col("n_r") >= FEWEST_DAYS)
    return momentum() | {
        "high52": pl.col("price") / pl.col("peak").rolling_max(12),
        "retvol": deviation(_covariance("r", "r")),
        "retvol12": deviation(_covariance("r", "r", 12)),
        "beta": _covariance("r", "m", 12) / _covariance("m", "m", 12),
        "idiovol": residual(1),
        "idiovol12": residual(12),
        "skew": skew(1),
        "skew12": skew(12),
        "maxret": enough.then("max_r"),
        "minret": enough.then("min_r"),
        "zero_ret": daily_mean("zero"),
        "log_dolvol": pl.when(daily_mean("dollars") > 0).then(daily_mean("dollars").log()),
        "std_dolvol": deviation(_covariance("log", "log")),
        "dolvol_trend": daily_mean("dollars") / daily_mean("dollars", 12) - 1,
        "illiq": 1e6 * daily_mean("impact"),
        "hl_range": daily_mean("range"),
    }
