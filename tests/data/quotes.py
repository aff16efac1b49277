"""Made-up daily prices, and faults to plant in them."""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
from polars.testing import assert_frame_equal

import cavb

# LOW and OPEN are real tickers that are also the names of fields.
TICKERS = ("AA", "BRK-B", "CC", "DD", "EE", "FF", "GG", "LOW", "OPEN")
VICTIM = pl.col("ticker") == "CC"
DAY, MONTH_END = date(2011, 2, 15), date(2011, 2, 28)


@cache
def quotes(seed=0):
    """16 months of prices that need no adjustment, with a market factor."""
    rng, days = np.random.default_rng(seed), pd.bdate_range("2010-01-01", "2011-04-30").date
    shape = (len(TICKERS), len(days))
    close = 40 * (1 + rng.normal(0, 0.01, len(days)) + rng.normal(0, 0.012, shape)).cumprod(axis=1)
    return pl.DataFrame(
        {
            "date": list(days) * len(TICKERS),
            "ticker": np.repeat(TICKERS, len(days)),
            "close": close.ravel(),
            "high": (close * rng.uniform(1.005, 1.02, shape)).ravel(),
            "low": (close * rng.uniform(0.98, 0.995, shape)).ravel(),
            "volume": rng.integers(50_000, 100_000, shape).ravel().astype(float),
        }
    )


def during(first=DAY, last=date.max):
    return VICTIM & pl.col("date").is_between(first, last)


def scaled(days, where, by, columns=("close", "high", "low")):
    return days.with_columns(pl.col(columns) * pl.when(where).then(by).otherwise(1.0))


def split(days, ratio):
    """The prices and volume as traded, had the victim split on `DAY`."""
    before = VICTIM & (pl.col("date") < DAY)
    return scaled(scaled(days, before, ratio), before, 1 / ratio, ["volume"])


def daily(*sources, **options):
    return cavb.prepare("daily", *sources, **options).panel


@cache
def clean_panel():
    return daily(quotes())


def assert_clean(panel, tolerance=1e-5):
    """Whatever columns the panel has are those that the faultless prices give."""
    assert_frame_equal(panel, clean_panel().select(panel.columns), rel_tol=0, abs_tol=tolerance)


def cell(panel, column, month=MONTH_END, stock="CC"):
    return panel.filter(id=stock, date=month)[column].item()
