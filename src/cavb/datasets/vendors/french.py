"""A real panel that needs no download: the Kenneth French portfolios that linearmodels ships."""

import polars as pl

from cavb.data.io.tables.dates import last_day_of, month_of
from cavb.datasets.vendors.momentum import momentum

_FACTORS = ("MktRF", "SMB", "HML", "Mom", "RF")


def french_portfolios() -> pl.DataFrame:
    """A plain panel of 12 industry, 9 size-value and 9 size-momentum portfolios, with `rf`.

    Its characteristics come from past returns. It starts in 1953-12, once all of them are known.
    """
    from linearmodels.datasets import french  # Slow to import, and needed nowhere else.

    wide = french.load()
    wide = pl.DataFrame({name: wide[name].to_numpy() for name in wide.columns})
    ret, market = pl.col("ret"), pl.col("MktRF")
    beta = pl.rolling_cov(ret - pl.col("RF"), market, window_size=60) / market.rolling_var(60)
    formulas = momentum() | {
        "retvol12": ret.rolling_std(12),
        "beta": beta,
        "skew60": ret.rolling_skew(60),
    }
    return (
        wide.unpivot(index=["dates", *_FACTORS], variable_name="id", value_name="ret")
        .sort("id", "dates")
        .select(
            last_day_of(month_of(pl.col("dates"))).alias("date"),
            "id",
            "ret",
            pl.col("RF").alias("rf"),
            *(formula.over("id").alias(name) for name, formula in formulas.items()),
        )
        .drop_nulls()
    )
