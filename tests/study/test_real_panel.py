"""Figures that detect bugs. No default is chosen on these months."""

import numpy as np
import polars.selectors as cs
import pytest

import cavb
from cavb.storage.tables import RULES

pytestmark = [pytest.mark.real_data, pytest.mark.slow]


def test_the_reference_split(real_data):
    window = {"start": "2005-03", "train_months": 72, "val_months": 24, "test_months": 56}
    study = cavb.run(real_data / "us_stocks.parquet", models="ipca,cae,cavb,cavb-1step", **window)
    ipca, *networks = 100 * study.metrics["total_r2"]
    assert ipca == pytest.approx(9.92, abs=0.15)
    assert min(networks) >= 9.6
    assert 100 * study.metrics["predictive_r2_market_mean"][0] == pytest.approx(0.44, abs=0.01)
    assert (study.calibration["coverage"] - study.calibration["level"]).abs().max() < 0.03


def test_the_default_window_over_a_history_that_starts_with_two_stocks(real_data):
    study = cavb.run(real_data / "us_stocks.parquet", models="paper")
    assert study.failed.is_empty()
    scores = study.metrics.drop(*(cs.contains(rule) for rule in RULES)).select(cs.float())
    assert np.isfinite(scores.to_numpy()).all()
