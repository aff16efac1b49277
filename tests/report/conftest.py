import numpy as np
import polars as pl
import pytest
from support import small_simulation

import cavb


@pytest.fixture(scope="session")
def run():
    """A study of the small simulation with 30 test months, enough for intervals."""

    def run(panel=None, out=None, **settings):
        usual = {"models": "ipca", "factors": 2, "quiet": True, "jobs": 1}
        window = {"train_months": 30, "val_months": 12, "test_months": 15}
        panel = small_simulation().panel if panel is None else panel
        return cavb.run(panel, out, **usual | window | settings)

    return run


@pytest.fixture(scope="session")
def factor_table():
    """The market, a series of noise, and a risk-free rate."""
    market = small_simulation().panel.group_by("date").agg(market=pl.mean("ret")).drop_nulls()
    noise = np.random.default_rng(0).normal(0, 0.02, len(market))
    return market.sort("date").with_columns(
        pl.col("market").cast(float).round(5), noise=noise.round(5), RF=0.001
    )
