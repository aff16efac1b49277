"""Monthly scores worked out again from one entry's rows of forecasts.parquet."""

import numpy as np
import polars as pl

from cavb.evaluation.r2 import comparable_squares

# Each R² that those rows can give, and the column that it scores.
PREDICTED = {
    "total_r2": "fitted",
    "predictive_r2": "forecast",
    "predictive_r2_demeaned": "forecast",
}


def stock_losses(rows: pl.DataFrame, months: pl.Series) -> pl.DataFrame:
    """The monthly `errors` and `squares` of each `score`, in these ascending `months`."""
    places, realized = months.search_sorted(rows["month"]).to_numpy(), rows["realized"].to_numpy()
    tables = []
    for score, column in PREDICTED.items():
        predicted, demean = rows[column].to_numpy(), score.endswith("demeaned")
        errors, squares = comparable_squares(realized, predicted, places, len(months), demean)
        sums = {"errors": errors, "squares": squares}
        tables.append(pl.DataFrame({"score": np.full(len(months), score), "month": months, **sums}))
    return pl.concat(tables)


def stock_correlations(rows: pl.DataFrame, months: pl.Series) -> pl.DataFrame:
    """Each month's rank `correlation` of forecasts with returns."""
    ranks = pl.corr("forecast", "realized", method="spearman").cast(pl.Float64).fill_nan(None)
    found = rows.drop_nulls(["forecast", "realized"]).group_by("month").agg(correlation=ranks)
    return months.to_frame("month").join(found, "month", "left", maintain_order="left")


def pooled(score: str) -> pl.Expr:
    """An R² over the rows of a table of monthly losses."""
    errors, squares = (pl.col(name).filter(score=score).sum() for name in ("errors", "squares"))
    return pl.when(squares > 0).then(1 - errors / squares)
