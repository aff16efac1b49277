"""Monthly characteristics from daily prices and volume. docs/prepare.md defines each."""

import numpy as np
import polars as pl

from cavb.data.ledger import Ledger
from cavb.data.rows import OUT_OF_BOUNDS
from cavb.data.sources.draft import KEYS, Draft, Inputs
from cavb.data.sources.momentum import momentum, on_calendar, trailing_sum
from cavb.data.sources.prices import read_prices
from cavb.data.sources.settings import DailySelection
from cavb.errors import DataError, require
from cavb.panel import month_end

FEWEST_DAYS, FEWEST_DAYS_A_YEAR = 10, 120
# A stock with no price for longer than this has stopped trading.
LONGEST_PAUSE = pl.duration(days=7)


def draft_daily(inputs: Inputs, selection: DailySelection) -> Draft:
    days, ledger = read_prices(inputs, selection)
    days = _whole_months(days, ledger)
    if len(days) < 5 * days.select(KEYS).n_unique() or days.is_empty():
        raise DataError(
            f"{ledger.name} does not hold whole months of daily prices.\n"
            "Give daily rows. A monthly panel goes straight to `cavb run`."
        )
    formulas = {name: formula for name, formula in _formulas().items() if selection.wants(name)}
    for name in (*selection.characteristics, *selection.exclude):
        known = ", ".join(_formulas())
        require(
            name.lower() in _formulas(), f"{name!r} is not made from prices.\nChoose from: {known}."
        )
    for name, needs in _NEEDS.items():
        if days[needs].is_null().all() and formulas.pop(name, None) is not None:
            ledger.ignored[name] = f"the prices come with no {needs}"

    months = (
        on_calendar(_monthly_sums(days))
        .with_columns(ret=(pl.col("price") / pl.col("price").shift() - 1).over("id"))
        .with_columns(formula.over("id").alias(name) for name, formula in formulas.items())
        .drop_nulls("price")
    )
    returns = months.select(*KEYS, "ret")
    book = inputs.ledger("those days, summed up by month")
    book.read = len(months)
    outside = ~pl.col("month").is_between(selection.months.start, selection.months.stop - 1)
    months = book.drop(months, outside, OUT_OF_BOUNDS)
    stopped = pl.col("date").max().over("month") - pl.col("date") > LONGEST_PAUSE
    months = book.drop(months, stopped, "not trading at the month's end")
    if floor := selection.min_dollar_volume:
        thin = ~(_mean("dollars") >= floor).fill_null(False)
        months = book.drop(months, thin, f"mean daily dollar volume under {floor:,.0f}")
    characteristics = {name: months[name].cast(pl.Float32) for name in formulas}
    return Draft(months.select(KEYS).with_row_index("row"), characteristics, returns)


def _whole_months(days: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """Without the last month, if the data stop short of its end by more than a holiday."""
    if days.is_empty():
        return days
    date, month = days.select(pl.max("date"), pl.max("month")).row(0)
    unfinished = np.busday_count(np.datetime64(date) + 1, month_end(month) + 1) > 1
    return ledger.drop(days, (pl.col("month") == month) & unfinished, "in an unfinished last month")


def _monthly_sums(days: pl.DataFrame) -> pl.DataFrame:
    """Each stock-month's last price, its extremes, and the count and sum of each daily term.

    NumPy adds in a fixed order, so that a month's sums never depend on threads or on later rows.
    """
    price, date = pl.col("price"), pl.col("date")
    follows = (pl.col("id") == pl.col("id").shift()) & (date - date.shift() <= LONGEST_PAUSE)
    days = days.with_columns(
        r=pl.when(follows).then(price / price.shift() - 1),
        dollars=pl.coalesce("close", "price") * pl.col("volume"),
    )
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
    return days.select(*KEYS, "date", "price")[last].hstack(pl.DataFrame(sums))


def _market(days: pl.DataFrame) -> pl.Series:
    """Each day's equal-weighted return of all the stocks given."""
    day = (days["date"].to_physical() - days["date"].to_physical().min()).to_numpy()
    known = days["r"].is_not_null().to_numpy()
    sums, counts = np.bincount(day, days["r"].fill_null(0).to_numpy()), np.bincount(day, known)
    return pl.Series((sums / np.maximum(counts, 1))[day])


def _mean(term: str, months: int = 1) -> pl.Expr:
    """The mean of a daily term over the last `months`, if it is known on enough days."""
    count, total = pl.col(f"n_{term}"), pl.col(f"s_{term}")
    if months > 1:
        count, total = trailing_sum(count, months, 1), trailing_sum(total, months, 1)
    return pl.when(count >= (FEWEST_DAYS if months == 1 else FEWEST_DAYS_A_YEAR)).then(
        total / count
    )


def _covariance(a: str, b: str, months: int = 1) -> pl.Expr:
    return _mean(a + b, months) - _mean(a, months) * _mean(b, months)


def _formulas() -> dict[str, pl.Expr]:
    def deviation(variance: pl.Expr) -> pl.Expr:
        return variance.clip(0).sqrt()

    def residual(months: int) -> pl.Expr:
        explained = _covariance("r", "m", months) ** 2 / _covariance("m", "m", months)
        return deviation(_covariance("r", "r", months) - explained)

    def skew(months: int) -> pl.Expr:
        mean, variance = _mean("r", months), _covariance("r", "r", months)
        third = _mean("rrr", months) - 3 * mean * variance - mean**3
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
        "zero_ret": _mean("zero"),
        "log_dolvol": pl.when(_mean("dollars") > 0).then(_mean("dollars").log()),
        "std_dolvol": deviation(_covariance("log", "log")),
        "dolvol_trend": _mean("dollars") / _mean("dollars", 12) - 1,
        "illiq": 1e6 * _mean("impact"),
        "hl_range": _mean("range"),
    }


_NEEDS = dict.fromkeys(["log_dolvol", "std_dolvol", "dolvol_trend", "illiq"], "volume") | {
    "hl_range": "high"
}
