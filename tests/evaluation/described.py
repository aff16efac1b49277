"""A made-up panel with every awkward thing in it, and the same panel as pandas sees it."""

from functools import cache

import numpy as np
import polars as pl
from support import aligned_frame

import cavb

MONTHS, STOCKS = 40, 100
READING = {"timing": "aligned", "check_returns": False}
NAMES = ["value", "gappy", "coarse", "rare", "late"]


@cache
def awkward_frame():
    """Stocks come and go, and lack returns and caps. `value` earns a premium, `gappy` a negative
    one, `coarse` has ties, `rare` is a dummy and `late` starts late and then has a blank month."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(STOCKS, 5)) + 0.5 * rng.normal(size=(MONTHS, STOCKS, 5))
    returns = 0.02 * (values[..., 0] - values[..., 1]) + rng.normal(0.01, 0.08, (MONTHS, STOCKS))
    values[..., 1] = np.where(rng.random(returns.shape) < 0.2, np.nan, np.exp(values[..., 1]))
    values[..., 2] = values[..., 2].round()
    values[..., 3] = 2 + 3 * (values[..., 3].argsort(1).argsort(1) < 7)
    values[[*range(8), 20], :, 4] = np.nan
    returns[rng.random(returns.shape) < 0.03] = np.nan
    caps = np.where(rng.random(returns.size) < 0.03, np.nan, rng.lognormal(5, 1.2, returns.size))
    frame = aligned_frame(values, returns).rename({f"c{p}": name for p, name in enumerate(NAMES)})
    frame = frame.with_columns(
        mktcap=pl.Series(caps, nan_to_null=True), bid_ask=rng.uniform(0.001, 0.01, returns.size)
    )
    return frame.filter(rng.random(returns.size) < 0.95).cast({pl.Float64: pl.Float32})


@cache
def in_pandas():
    return awkward_frame().cast({pl.Float32: pl.Float64}).to_pandas()


@cache
def described(**settings):
    return cavb.describe(awkward_frame(), **{"characteristics": NAMES} | READING | settings)


def ranked(frame, name):
    """From 0 to 1, among the stocks that have a value."""
    if name == "rare":
        return (frame[name] == 5).astype(float)
    months = frame.groupby("date")[name]
    return months.rank() / (months.transform("count") + 1)
