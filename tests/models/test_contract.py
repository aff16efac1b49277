"""What every registered model must do."""

import pickle
from dataclasses import replace

import jax
import numpy as np
import polars as pl
import pytest
from support import brief_model, fitted_returns, panel_of, small_panel, small_simulation, windows

from cavb.evaluation.r2 import r2
from cavb.models import MODELS, Ensemble
from cavb.storage.fits import read_fit, write_fit

EDGES = 0, 40, 52, 72


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    return brief_model(request.param).fit(*windows(small_panel(), *EDGES)[:2], seed=0)


@pytest.fixture
def test_months():
    return windows(small_panel(), *EDGES)[2]


def test_explains_unseen_months(fitted, test_months):
    realized = test_months.panel.returns[test_months.rows]
    assert r2(realized, fitted_returns(fitted, test_months)) > 0.05


def test_shapes_and_ordered_quantiles(fitted, test_months):
    month = next(iter(test_months))
    factors = fitted.factors(month)
    assert factors.shape == (2,)
    assert fitted.loadings(month.past).shape == (len(month.ids), 2)
    quantiles = fitted.quantiles(month.past, -3 * factors)
    assert quantiles.shape == (len(month.ids), len(fitted.levels))
    assert (np.diff(quantiles) >= 0).all()


def test_factors_from_any_subset_of_stocks(fitted, test_months):
    def from_first(count):
        return np.array(
            [fitted.factors(m.subset(np.arange(len(m.ids)) < count)) for m in test_months]
        )

    whole = np.array([fitted.factors(month) for month in test_months])
    np.testing.assert_array_equal(from_first(10_000), whole)
    assert not np.allclose(from_first(80), whole)
    assert np.corrcoef(from_first(80).ravel(), whole.ravel())[0, 1] > 0.6
    assert np.isfinite([from_first(0), from_first(1)]).all()


def test_the_seed_alone_decides_the_fit(fitted):
    train, validation, _ = windows(small_panel(), *EDGES)
    again, other = (fitted.model.fit(train, validation, seed) for seed in (0, 1))
    np.testing.assert_equal(again.arrays, fitted.arrays)
    differs = any(not np.array_equal(other.arrays[n], a) for n, a in fitted.arrays.items())
    assert differs == fitted.model.is_random


def test_survives_storage_and_the_trip_to_a_worker(fitted, test_months, tmp_path):
    expected = fitted_returns(fitted, test_months)
    write_fit(tmp_path / "fit", fitted, "key", {})
    stored = read_fit(tmp_path / "fit", fitted.model, "key")
    assert stored.stages == fitted.stages
    for copy in (stored, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(fitted_returns(copy, test_months), expected)


def test_a_later_window_with_other_columns_compiles_nothing(fitted, test_months, caplog):
    month = next(iter(test_months))
    fitted.quantiles(month.past, fitted.factors(month))
    fitted.loadings(month.past)
    train, validation, test = windows(small_panel(), 5, 50, 60, 72, columns=[True] * 7 + [False])
    with jax.log_compiles():
        later = fitted.model.fit(train, validation, seed=4)
        fitted_returns(later, test)
        later.quantiles(month.past, later.factors(month))
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(1)
    assert "Compiling" in caplog.text


def test_a_column_left_out_has_no_effect(fitted):
    frame, columns = small_simulation().panel, [False] + [True] * 7
    results = []
    for size in (pl.col("size"), pl.col("size").sin()):
        train, validation, test = windows(
            panel_of(frame.with_columns(size)), *EDGES, columns=columns
        )
        results.append(fitted_returns(fitted.model.fit(train, validation, 0), test))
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
    train, validation, test = windows(panel_of(frame), *EDGES)
    explained = fitted_returns(fitted.model.fit(train, validation, 0), test)
    assert np.isfinite(explained).all()
    assert r2(test.panel.returns[test.rows], explained) > 0.04


def test_refit_learns_from_the_validation_months(fitted, test_months):
    train, validation, _ = windows(small_panel(), *EDGES)
    refitted = replace(fitted.model, refit=True).fit(train, validation, 0)
    first, final = (fitted_returns(m, test_months) for m in (refitted.before_refit, refitted))
    np.testing.assert_array_equal(first, fitted_returns(fitted.before_refit, test_months))
    assert not np.allclose(first, final)


def test_an_ensemble_averages_predictions(fitted, test_months):
    other = fitted.model.fit(*windows(small_panel(), *EDGES)[:2], seed=1)
    ensemble, month = Ensemble((fitted, other)), next(iter(test_months))
    mean = (fitted_returns(fitted, test_months) + fitted_returns(other, test_months)) / 2
    np.testing.assert_allclose(fitted_returns(ensemble, test_months), mean, atol=1e-12)
    first, second, both = (
        m.quantiles(month.past, m.factors(month)) for m in (fitted, other, ensemble)
    )
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-12)
