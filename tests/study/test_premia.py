import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import forecaster_of, linear_frame, panel_of, windows

import cavb
from cavb.models.factor.ipca import IPCA
from cavb.models.factor.premia import shrunk_mean
from cavb.study.stages.predict import predict

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_shrinking_follows_the_principal_components_of_the_fitted_returns(seed):
    rng = np.random.default_rng(seed)
    loadings, factors = rng.normal(size=(30, 3)), rng.normal(0.3, 1, (50, 3))
    fitted, expected = factors @ loadings.T, np.zeros(30)
    for direction in np.linalg.svd(fitted - fitted.mean(axis=0)).Vh[:3]:
        t = stats.ttest_1samp(fitted @ direction, 0).statistic
        expected += direction * (fitted @ direction).mean() * t**2 / (t**2 + 4)
    np.testing.assert_allclose(loadings @ shrunk_mean(factors, loadings), expected, atol=1e-9)


def test_a_constant_factor_and_a_dead_one_are_harmless():
    rng = np.random.default_rng(0)
    loadings = np.column_stack([rng.normal(size=(20, 2)), np.zeros(20)])
    factors = np.column_stack([np.tile([1, -1.0], 20), np.ones(40), rng.normal(size=40)])
    assert np.isfinite(shrunk_mean(factors, loadings)).all()
    assert not shrunk_mean(factors[:1], loadings).any()


@pytest.fixture(scope="module")
def fit():
    train, test = windows(panel_of(linear_frame(4)[0], timing="aligned"), 0, 40, 60)
    return IPCA(k=2).fit(train, train, 0), train, test


def test_the_expanding_premium_is_the_mean_of_all_earlier_months(fit):
    fitted, train, test = fit
    factors = [fitted.factors(month) for month in train.through(test)]
    forecaster = forecaster_of(fitted, "expanding", 12)
    for t, month in zip(test.months, test, strict=True):
        np.testing.assert_allclose(
            forecaster.forecast(month.past).premia, np.mean(factors[:t], axis=0)
        )


def test_cross_fitting_explains_each_half_by_the_other(fit):
    fitted, _, test = fit
    found = predict(test, forecaster_of(fitted, "rolling", 12)).cross_fitted
    month = next(iter(test))
    beta = fitted.loadings(month.past)
    for half, other in ((0, 1), (1, 0)):
        factors = np.linalg.lstsq(beta[other::2], month.returns[other::2])[0]
        np.testing.assert_allclose(found[:80][half::2], beta[half::2] @ factors, atol=1e-7)


@pytest.mark.slow
def test_the_premium_is_open_to_every_model_and_refits_nothing(tmp_path):
    settings = {"timing": "aligned", "train_months": 30, "val_months": 0, "premium_months": 12}
    frame, scores = linear_frame(4)[0], set()
    for premium in ("rolling", "expanding", "shrunk"):
        study = cavb.run(frame, tmp_path, models="ipca", premium=premium, quiet=True, **settings)
        assert study.fits["reused"].all() == (premium != "rolling")
        scores.add(study.metrics["predictive_r2"][0])
    assert len(scores) == 3


def test_cross_fitting_gives_no_credit_for_fitting_noise():
    noise = linear_frame(0, stocks=40)[0].with_columns(pl.col("ret").shuffle(0))
    settings = {"timing": "aligned", "train_months": 30, "val_months": 0, "test_months": 30}
    scores = cavb.run(noise, models="ipca", quiet=True, **settings).metrics
    assert scores["total_r2"][0] > 0.08 and scores["total_r2_cross_fitted"][0] < 0
