"""The discount-factor rivals, against closed forms, scikit-learn and planted answers."""

from dataclasses import replace
from functools import cache
from itertools import product

import jax
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from support import aligned_frame, panel_of, windows

import cavb
from cavb.errors import FitError, SettingsError
from cavb.models import default_model
from cavb.models.forecast.sdf_net import DiscountLoss, whole_months
from cavb.models.forecast.sdf_ridge import ridge_coefficients
from cavb.models.networks.blocks import row_blocks
from cavb.models.networks.layers import Trunk
from cavb.portfolio.sorts import decile_weights
from cavb.storage.fits import read_fit, write_fit

NAMES = "sdf-linear", "sdf-random", "sdf-net"
EDGES = 0, 60, 96, 156
STOCKS = 100
TRUTHS = {
    "linear": lambda z: 0.02 * (z[..., 0] - 0.5 * z[..., 1]),
    "product": lambda z: 0.05 * z[..., 0] * z[..., 1],
    "noise": lambda z: 0 * z[..., 0],
}
BRIEF = {
    "sdf-linear": {},
    "sdf-random": {"features": 256},
    "sdf-net": {"batch_rows": 512, "check_every": 25, "max_steps": 200, "learning_rate": 3e-3},
}


@cache
def frame(truth):
    """Returns are their planted mean, plus the market and noise."""
    rng, months = np.random.default_rng(0), EDGES[-1]
    z = 2 * (rng.random((months, STOCKS, 4)).argsort(1).argsort(1) + 1) / (STOCKS + 1) - 1
    shocks = rng.normal(0.01, 0.04, (months, 1)) + rng.normal(0, 0.1, (months, STOCKS))
    return aligned_frame(z, TRUTHS[truth](z) + shocks)


@cache
def split(truth):
    return windows(panel_of(frame(truth), timing="aligned"), *EDGES)


@cache
def ragged():
    """With missing returns, an empty month, thin months, and duplicated and constant columns."""
    month = pl.col("date").rank("dense")
    data = frame("linear").with_columns(
        c2=pl.col("c0"), c3=pl.when(month > 110).then("c3").otherwise(0)
    )
    data = data.with_columns(ret=pl.when((pl.col("id") + month) % 7 > 0).then("ret"))
    thin = (month < 8) | month.is_in([70, 71, 72, 120])
    data = data.filter(~thin | (pl.col("id") <= 1 + month % 3), ~month.is_in([20, 80]))
    return windows(panel_of(data, timing="aligned"), *EDGES)


def model(name, **settings):
    return replace(default_model(name), **BRIEF[name] | settings)


@cache
def fit(name, truth="linear", **settings):
    return model(name, **settings).fit(*split(truth)[:2], seed=0)


def forecasts(fitted, window):
    return np.concatenate([fitted.predict(month.past) for month in window])


def earned(fitted, window):
    return np.array([fitted.tangency(month.past) @ month.returns for month in window])


def managed_returns(window, features):
    rows = []
    for month in window:
        seen = ~np.isnan(month.returns)
        if seen.sum() > 1:
            values = features(month.past.characteristics[seen].astype(float))
            rows.append(month.returns[seen] @ (values - values.mean(axis=0)) / np.sqrt(seen.sum()))
    return np.array(rows)


def test_linear_coefficients_are_the_shrunk_mean_variance_weights():
    train, validation, _ = ragged()
    fitted = model("sdf-linear").fit(train, validation, 0)
    for each, window in ((fitted.before_refit, train), (fitted, train.through(validation))):
        returns = managed_returns(window, lambda z: z)
        mean, second = returns.mean(axis=0), returns.T @ returns / len(returns)
        ridge = fitted.info["penalty"] * np.trace(second) / len(returns)
        weights = np.linalg.solve(np.cov(returns.T, ddof=0) + ridge * np.eye(4), mean)
        expected = weights / (1 + mean @ weights)
        np.testing.assert_allclose(each.arrays["coefficients"], expected, atol=1e-9)


def test_random_features_match_scikit_learn():
    train, validation, test = ragged()
    fitted = model("sdf-random", features=2048, refit=False).fit(train, validation, 0)

    def features(z):
        return np.maximum(z @ fitted.arrays["projection"] + fitted.arrays["offsets"], 0)

    returns = managed_returns(train, features)
    alpha = fitted.info["penalty"] * (returns @ returns.T).diagonal().mean()
    peer = Ridge(alpha, fit_intercept=False).fit(returns, np.ones(len(returns)))
    past = max((month.past for month in test), key=lambda each: len(each.ids))
    expected = peer.predict(features(past.characteristics))
    np.testing.assert_allclose(fitted.signal(past), expected, atol=1e-4)


@given(st.integers(1, 12), st.integers(1, 12), st.floats(1e-3, 1e3), st.floats(1e-4, 1e4))
def test_ridge_matches_scikit_learn_in_any_shape_and_units(months, portfolios, penalty, unit):
    returns = np.random.default_rng(months).normal(0.2, 1, (months, portfolios))
    peer = Ridge(penalty * (returns**2).sum() / months, fit_intercept=False)
    expected = peer.fit(returns, np.ones(months)).coef_
    np.testing.assert_allclose(ridge_coefficients(returns * unit, [penalty])[0] * unit, expected)


def test_the_sampled_loss_averages_to_the_loss_on_all_stocks():
    """Over every pair of samples that can be drawn from a month of five, one without a return."""
    data = frame("linear").filter(pl.col("id") <= 5)
    data = data.with_columns(ret=pl.when(pl.col("id") != 2).then("ret"))
    (train,) = windows(panel_of(data, timing="aligned"), 0, 10)
    network = Trunk(np.random.default_rng(0), train.columns, [8, 1])
    objective = DiscountLoss.of(train, train, penalty=0.0, sampled=2)
    draws = np.array(list(product(range(5), repeat=4)), np.int32).reshape(-1, 1, 2, 2)
    block = whole_months(train)[3:4]
    losses = jax.jit(jax.vmap(lambda noise: objective.loss(0, (network,), block, noise)))(draws)
    exact = managed_returns(train, jax.jit(network.__call__))[:, 0] / objective.rows.scale
    assert losses.std() > 0.1
    assert losses.mean() == pytest.approx((1 - exact[3]) ** 2, rel=1e-4)
    scored = jax.jit(DiscountLoss.score)(objective, (network,), row_blocks(train), None)
    np.testing.assert_allclose(scored[0][:10], exact, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_recovers_planted_expected_returns_on_their_scale(name):
    train, validation, test = split("linear")
    found, truth = forecasts(fit(name), test), TRUTHS["linear"](test.characteristics)
    assert np.corrcoef(found, truth)[0, 1] > 0.85
    assert np.polyfit(found, truth, 1)[0] == pytest.approx(1, abs=0.25)
    assert found.mean() == pytest.approx(train.through(validation).returns.mean(), abs=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_only_the_nonlinear_ones_find_a_planted_product(name):
    test = split("product")[2]
    found, truth = forecasts(fit(name, "product"), test), TRUTHS["product"](test.characteristics)
    correlation = np.corrcoef(found, truth)[0, 1]
    assert abs(correlation) < 0.1 if name == "sdf-linear" else correlation > 0.75


@pytest.mark.parametrize("name", NAMES)
def test_tangency_has_the_target_volatility_in_later_months(name):
    """Even with almost no penalty, when its return barely varies in the training months."""
    test = split("linear")[2]
    for fitted in (fit(name), fit(name, penalties=(1e-6,))):
        assert earned(fitted, test).std() == pytest.approx(0.01, rel=0.3)
        assert fitted.tangency(next(iter(test)).past).sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_an_overfitted_signal_forecasts_little_and_still_ranks(name):
    fitted, test = fit(name, "noise", penalties=(1e-6,)), split("noise")[2]
    assert forecasts(fitted, test).std() < 0.002
    for month in test:
        stored = fitted.predict(month.past).astype(np.float32)
        weights = fitted.tangency(month.past)
        np.testing.assert_array_equal(decile_weights(stored), decile_weights(weights))


@pytest.mark.parametrize("name", NAMES)
def test_a_signal_that_lost_in_validation_keeps_its_order(name):
    held_out = pl.col("date").rank("dense") > EDGES[1]
    data = frame("linear").with_columns(pl.col("ret") * pl.when(held_out).then(-1).otherwise(1))
    train, validation, test = windows(panel_of(data, timing="aligned"), *EDGES)
    found = forecasts(model(name, refit=False).fit(train, validation, 0), test)
    assert np.corrcoef(found, TRUTHS["linear"](test.characteristics))[0, 1] > 0.5
    assert found.std() == pytest.approx(0.005 * 0.1, rel=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_takes_the_penalty_with_the_best_validation_sharpe_ratio(name):
    fitted, validation, scores = fit(name), split("linear")[1], []
    for penalty in fitted.model.penalties:
        returns = earned(fit(name, penalties=(penalty,), refit=False), validation)
        scores.append(np.sqrt(12) * returns.mean() / returns.std())
        assert returns.std() == pytest.approx(0.01)
    trials = fitted.info["trials"]
    np.testing.assert_allclose([trial["score"] for trial in trials], scores)
    chosen = [trial["settings"]["penalty"] for trial in trials if trial["chosen"]]
    assert chosen == [fitted.info["penalty"]] == [fitted.model.penalties[np.argmax(scores)]]


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_decides_the_fit_and_storage_keeps_it(name, tmp_path):
    fitted, (train, validation, test) = fit(name), split("linear")
    first = fit(name, refit=False)
    write_fit(tmp_path / "fit", fitted.model.fit(train, validation, 0, first), "key", {})
    stored, expected = read_fit(tmp_path / "fit", fitted.model, "key"), forecasts(fitted, test)
    np.testing.assert_array_equal(forecasts(stored, test), expected)
    np.testing.assert_array_equal(forecasts(stored.before_refit, test), forecasts(first, test))
    assert not np.allclose(forecasts(first, test), expected)
    other = forecasts(fitted.model.fit(train, validation, 1), test)
    assert np.array_equal(other, expected) != fitted.model.is_random


@pytest.mark.parametrize("name", NAMES)
def test_a_column_left_out_has_no_effect(name):
    found = []
    for data in (frame("linear"), frame("linear").with_columns(c0=(9 * pl.col("c0")).sin())):
        panel = panel_of(data, timing="aligned")
        train, validation, test = windows(panel, *EDGES, columns=[False, True, True, True])
        found.append(forecasts(model(name).fit(train, validation, 0), test))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("edges", [EDGES, (0, 96, 96, 156), (0, 94, 96, 156)])
def test_ragged_panels_with_few_validation_months_or_none(name, edges):
    train, validation, test = windows(ragged()[0].panel, *edges)
    fitted = model(name).fit(train, validation, 0)
    truth = TRUTHS["linear"](test.characteristics)
    assert np.corrcoef(forecasts(fitted, test), truth)[0, 1] > 0.7
    for stocks in range(3):
        past = next(iter(test)).past.subset(np.arange(stocks))
        found = np.array([fitted.predict(past), fitted.tangency(past)])
        assert found.shape == (2, stocks)
        assert np.isfinite(found).all()


@pytest.mark.parametrize("name", NAMES)
def test_two_months_are_the_fewest(name):
    panel = split("linear")[0].panel
    train, validation, test = windows(panel, 0, 2, 2, 5)
    assert np.isfinite(earned(model(name).fit(train, validation, 0), test)).all()
    with pytest.raises(SettingsError, match="fewer than two months"):
        model(name).fit(*windows(panel, 0, 1, 9), 0)


@pytest.mark.parametrize("name", NAMES)
def test_stocks_that_all_earn_the_same_fail_the_fit(name):
    panel = panel_of(frame("linear").with_columns(ret=0.125), timing="aligned")
    with pytest.raises(FitError, match="earns nothing"):
        model(name).fit(*windows(panel, *EDGES)[:2], 0)


@pytest.mark.parametrize(
    ("name", "setting", "good", "bad"),
    [
        ("sdf-linear", "penalties", (100.0,), (0.0,)),
        ("sdf-random", "penalties", (100.0,), ()),
        ("sdf-random", "features", 16, 0),
        ("sdf-random", "offset_scale", 0.0, -1.0),
        ("sdf-net", "penalties", (0.0,), (-1.0,)),
        ("sdf-net", "learning_rate", 1e-4, np.nan),
        ("sdf-net", "max_steps", 25, 0),
        pytest.param("sdf-net", "hidden", (), (0,), marks=pytest.mark.slow),
        pytest.param("sdf-net", "hidden", (8, 4), (8, -1), marks=pytest.mark.slow),
        pytest.param("sdf-net", "batch_rows", 64, 10**6, marks=pytest.mark.slow),
        pytest.param("sdf-net", "batch_months", 2, 0, marks=pytest.mark.slow),
        pytest.param("sdf-net", "check_every", 7, 0, marks=pytest.mark.slow),
    ],
)
def test_each_setting_matters_and_is_checked(name, setting, good, bad):
    test = split("linear")[2]
    assert not np.allclose(
        forecasts(fit(name, **{setting: good}), test), forecasts(fit(name), test)
    )
    with pytest.raises(SettingsError, match=setting):
        model(name, **{setting: bad})


def test_patience_ends_training():
    steps = [fit("sdf-net", "noise", patience=each).stages[0].steps for each in (1, 6)]
    assert steps[0] < steps[1]


@pytest.mark.parametrize("name", [*NAMES[:2], pytest.param(NAMES[2], marks=pytest.mark.slow)])
def test_a_saved_model_forecasts_next_month(name, tmp_path):
    data = frame("linear").with_columns(pl.col("ret").shift().over("id"))
    settings = {"model": name, "val_months": 36, "jobs": 1, "quiet": True, "check_returns": False}
    cavb.fit(data, tmp_path / "model", **settings)
    stocks = cavb.predict(tmp_path / "model", data).stocks.sort(pl.col("id").cast(int))
    truth = TRUTHS["linear"](data.tail(STOCKS).select("c0", "c1").to_numpy())
    assert np.corrcoef(stocks["forecast"], truth)[0, 1] > 0.85
