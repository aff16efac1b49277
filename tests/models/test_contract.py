"""What every registered model must do."""

import pickle
from dataclasses import replace
from functools import cache

import jax
import numpy as np
import polars as pl
import pytest
from support import brief_model, fitted_returns, forecaster_of, small_simulation, windows
from support import panel_of as plain_panel

from cavb.evaluation.r2 import r2
from cavb.models import MODELS, Ensemble, FittedFactors
from cavb.risk.characteristic.history import with_history
from cavb.storage.fits import read_fit, write_fit
from cavb.study.stages.predict import predict

EDGES = 0, 40, 52, 72


def panel_of(frame):
    """With two observed factors: the market, and the returns of the third column's portfolio."""
    panel = plain_panel(frame)
    portfolios = panel.moments.zr / panel.moments.count.clip(min=1)[:, None]
    return replace(panel, observed_factors=portfolios[:, [-1, 2]].astype(np.float32))


@cache
def small_panel():
    return panel_of(small_simulation().panel)


@cache
def small_panel_with_history():
    return with_history(small_panel())[0]


def windows_for(model, frame=None, edges=EDGES, columns=None):
    """`columns` marks which of the panel's own characteristics are used."""
    if not model.reads_history:
        panel = small_panel() if frame is None else panel_of(frame)
    else:
        panel = small_panel_with_history() if frame is None else with_history(panel_of(frame))[0]
    columns = columns and columns + [True] * (len(panel.names) - len(columns))
    return windows(panel, *edges, columns=columns)


def predicted(fitted, window):
    """A factor model's fitted returns, or a forecaster's forecasts."""
    if isinstance(fitted, FittedFactors):
        return fitted_returns(fitted, window)
    return np.concatenate([fitted.predict(month.past) for month in window])


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    model = brief_model(request.param)
    return model.fit(*windows_for(model)[:2], seed=0)


@pytest.fixture
def factor_model(fitted):
    if not isinstance(fitted, FittedFactors):
        pytest.skip("it has no factors")
    return fitted


@pytest.fixture
def test_months(fitted):
    return windows_for(fitted.model)[2]


def test_explains_unseen_months(factor_model, test_months):
    realized = test_months.panel.returns[test_months.rows]
    assert r2(realized, fitted_returns(factor_model, test_months)) > 0.05


def test_forecasts_differ_among_stocks_and_are_of_the_size_of_expected_returns(fitted, test_months):
    forecast = predict(test_months, forecaster_of(fitted)).forecast
    assert r2(test_months.panel.returns[test_months.rows], forecast) > -0.1
    assert len(np.unique(forecast[:100])) > 10


def test_shapes_and_ordered_quantiles(factor_model, test_months):
    month = next(iter(test_months))
    factors = factor_model.factors(month)
    assert factors.shape == (2,)
    assert factor_model.loadings(month.past).shape == (len(month.ids), 2)
    quantiles = factor_model.quantiles(month.past, -3 * factors)
    assert quantiles.shape == (len(month.ids), len(factor_model.levels))
    assert (np.diff(quantiles) >= 0).all()


def test_factors_from_any_subset_of_stocks(factor_model, test_months):
    def from_first(count):
        return np.array(
            [factor_model.factors(m.subset(np.arange(len(m.ids)) < count)) for m in test_months]
        )

    whole = np.array([factor_model.factors(month) for month in test_months])
    np.testing.assert_array_equal(from_first(10_000), whole)
    assert np.allclose(from_first(80), whole) == ("factor_file" in factor_model.model.series)
    assert np.corrcoef(from_first(80).ravel(), whole.ravel())[0, 1] > 0.6
    assert np.isfinite([from_first(0), from_first(1)]).all()


def test_the_seed_alone_decides_the_fit(fitted):
    train, validation, _ = windows_for(fitted.model)
    again, other = (fitted.model.fit(train, validation, seed) for seed in (0, 1))
    np.testing.assert_equal(again.arrays, fitted.arrays)
    differs = any(not np.array_equal(other.arrays[n], a) for n, a in fitted.arrays.items())
    assert differs == fitted.model.is_random


def test_survives_storage_and_the_trip_to_a_worker(fitted, test_months, tmp_path):
    expected = predicted(fitted, test_months)
    write_fit(tmp_path / "fit", fitted, "key", {})
    stored = read_fit(tmp_path / "fit", fitted.model, "key")
    assert stored.stages == fitted.stages
    for copy in (stored, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(predicted(copy, test_months), expected)


def test_a_later_window_with_other_columns_compiles_nothing(fitted, test_months, caplog):
    predict(test_months, forecaster_of(fitted))
    train, validation, test = windows_for(fitted.model, None, (5, 50, 60, 72), [True] * 7 + [False])
    with jax.log_compiles():
        later = fitted.model.fit(train, validation, seed=4)
        predict(test, forecaster_of(later))
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


def test_a_column_left_out_has_no_effect(fitted):
    if fitted.model.reads_history:
        pytest.skip("the history is made from every characteristic")
    frame, columns = small_simulation().panel, [False] + [True] * 7
    results = []
    for size in (pl.col("size"), pl.col("size").sin()):
        train, validation, test = windows(
            panel_of(frame.with_columns(size)), *EDGES, columns=columns
        )
        results.append(predicted(fitted.model.fit(train, validation, 0), test))
    np.testing.assert_array_equal(*results)


def test_collinear_columns_and_thin_months(fitted):
    frame = small_simulation().panel.with_columns(
        reversal=-pl.col("size"),
        investment=pl.col("size") + pl.col("value"),
        quality=pl.col("beta"),
    )
    month = pl.col("date").rank("dense")
    thin = (month < 12) | month.is_in([45, 60])
    frame = frame.filter(~thin | (pl.col("id") <= 10_001 + month % 3), month != 20)
    train, validation, test = windows_for(fitted.model, frame)
    explained = predicted(fitted.model.fit(train, validation, 0), test)
    assert np.isfinite(explained).all()
    floor = 0.04 if isinstance(fitted, FittedFactors) else -0.1
    assert r2(test.panel.returns[test.rows], explained) > floor


def test_refit_learns_from_the_validation_months(fitted, test_months):
    train, validation, _ = windows_for(fitted.model)
    refitted = replace(fitted.model, refit=True).fit(train, validation, 0)
    first, final = (predicted(m, test_months) for m in (refitted.before_refit, refitted))
    np.testing.assert_array_equal(first, predicted(fitted.before_refit, test_months))
    assert not np.allclose(first, final)


def test_an_ensemble_averages_predictions(factor_model, test_months):
    other = factor_model.model.fit(*windows_for(factor_model.model)[:2], seed=1)
    ensemble, month = Ensemble((factor_model, other)), next(iter(test_months))
    mean = (fitted_returns(factor_model, test_months) + fitted_returns(other, test_months)) / 2
    np.testing.assert_allclose(fitted_returns(ensemble, test_months), mean, atol=1e-12)
    first, second, both = (
        m.quantiles(month.past, m.factors(month)) for m in (factor_model, other, ensemble)
    )
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-12)
