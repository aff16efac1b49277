"""Characteristics made of past monthly returns, for daily prices and for portfolios alike."""

import polars as pl


def on_calendar(monthly: pl.DataFrame) -> pl.DataFrame:
    """With an empty row for each month that a stock skips, so that a shift by rows is by months."""
    months = pl.int_ranges(pl.col("first"), pl.col("last") + 1, dtype=pl.Int32).alias("month")
    spans = monthly.group_by("id").agg(first=pl.min("month"), last=pl.max("month"))
    calendar = spans.select("id", months).explode("month")
    return calendar.join(monthly, on=["id", "month"], how="left").sort("id", "month")


def trailing_sum(values: pl.Expr, months: int, fewest: int | None = None) -> pl.Expr:
    return values.rolling_sum(months, min_samples=fewest)


def momentum() -> dict[str, pl.Expr]:
    """From the column `ret`, to be taken over each id of a frame that is `on_calendar`."""

    def compounded(oldest: int, newest: int) -> pl.Expr:
        """The return from `oldest` through `newest` months before the row's own."""
        growth = pl.col("ret").log1p()
        return trailing_sum(growth, oldest - newest + 1).shift(newest).exp() - 1

    # The returns that fell in the same calendar month as the coming one.
    anniversaries = [pl.col("ret").shift(12 * years - 1) for years in range(1, 6)]
    return {
        "mom1m": pl.col("ret"),
        "mom6m": compounded(5, 1),
        "mom12m": compounded(11, 1),
        "intmom": compounded(11, 6),
        "mom36m": compounded(35, 12),
        "chmom": compounded(5, 0) - compounded(11, 6),
        "season": pl.mean_horizontal(anniversaries),
    }
