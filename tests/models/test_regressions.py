"""The regressions of returns on characteristics: ols, ridge, gbm and mlp."""

import builtins
import pickle
from functools import cache

import lightgbm
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.linear_model import Ridge as ReferenceRidge
from support import WINDOW, aligned_frame, panel_of, small_panel, small_simulation, windows

import cavb
from cavb.errors import CavbError, SettingsError
from cavb.evaluation.r2 import r2
from cavb.models import default_model
from cavb.models.forecast.scaling import forecast_scale
from cavb.storage.fits import read_fit, write_fit

NAMES = "ols", "ridge", "gbm", "mlp"
BRIEF = {"gbm": {"rounds": (10, 20)}, "mlp": {"max_steps": 100, "epochs": 2.0}}
EDGES = 0, 40, 52, 72


def brief(name, **settings):
    return default_model(name).changed(BRIEF.get(name, {}) | settings)


def forecasts(fitted, window):
    return np.concatenate([fitted.predict(month.past) for month in window])


def doubles(window):
    return [each.astype(np.float64) for each in window.observations()]


def expected_return(z):
    """A level, a square and a product: nothing that a line in z can see."""
    return 0.01 + 0.06 * (z[..., 0] ** 2 - 1 / 3) + 0.06 * z[..., 1] * z[..., 2]


@cache
def planted_panel(signal=1):
    """Its market's returns average to zero every two months, so its level is known."""
    rng, stocks = np.random.default_rng(0), 200
    z = 2 * (rng.random((72, stocks, 8)).argsort(1).argsort(1) + 1) / (stocks + 1) - 1
    market = np.repeat(rng.normal(0, 0.05, 36), 2) * np.tile([1, -1], 36)
    returns = signal * expected_return(z) + market[:, None] + rng.normal(0, 0.05, (72, stocks))
    return panel_of(aligned_frame(z, returns), timing="aligned")


@cache
def awkward_panel():
    """Collinear and constant columns, missing returns, an empty month and some thin ones."""
    month = pl.col("date").rank("dense")
    thin = (month < 6) | month.is_in([45, 60])
    frame = small_simulation().panel.with_columns(
        reversal=-pl.col("size"),
        quality=pl.col("beta"),
        investment=pl.lit(1.0),
        ret=pl.when((pl.col("id") + month) % 9 > 0).then("ret"),
    )
    return panel_of(frame.filter(~thin | (pl.col("id") <= 10_001 + month % 3), month != 20))


@given(
    penalty=st.sampled_from([0, 1e-4, 0.1, 30]),
    columns=st.lists(st.booleans(), min_size=8, max_size=8).filter(any),
    start=st.integers(0, 30),
    awkward=st.booleans(),
)
def test_ols_and_ridge_match_scikit_learn(penalty, columns, start, awkward):
    panel = awkward_panel() if awkward else small_panel()
    train, validation, test = windows(panel, start, *EDGES[1:], columns=columns)
    z, returns = doubles(train.through(validation))
    model = brief("ridge", penalties=(penalty,)) if penalty else brief("ols")
    peer = ReferenceRidge(alpha=penalty * len(z)) if penalty else LinearRegression()
    fitted, peer = model.fit(train, validation, 0), peer.fit(z, returns)
    found = fitted.arrays["coefficients"][[*columns, True]]
    np.testing.assert_allclose(found, [*peer.coef_, peer.intercept_], rtol=1e-8, atol=1e-12)
    expected = peer.predict(test.characteristics[:, columns].astype(np.float64))
    np.testing.assert_allclose(forecasts(fitted, test), expected, rtol=1e-8, atol=1e-12)


def test_ridge_chooses_its_penalty_on_validation_and_keeps_it_in_the_refit():
    train, validation, _ = windows(awkward_panel(), *EDGES)
    model, (z, returns), (held_z, held) = brief("ridge"), doubles(train), doubles(validation)
    peers = [ReferenceRidge(alpha=each * len(z)).fit(z, returns) for each in model.penalties]
    scores = [r2(held, peer.predict(held_z)) for peer in peers]
    best = model.penalties[np.argmax(scores)]
    fitted = model.fit(train, validation, 0)
    trials = fitted.info["trials"]
    np.testing.assert_allclose([trial["score"] for trial in trials], scores, rtol=1e-8)
    assert [trial["settings"] for trial in trials if trial["chosen"]] == [{"penalty": best}]
    assert best > min(model.penalties)  # Which months that it had trained on would favour.
    fixed = brief("ridge", penalties=(best,)).fit(train, validation, 0)
    np.testing.assert_array_equal(fitted.arrays["coefficients"], fixed.arrays["coefficients"])


def test_gbm_matches_lightgbm_called_by_hand():
    train, validation, test = windows(planted_panel(), *EDGES)
    fitted = default_model("gbm").fit(train, validation, seed=7)
    (chosen,) = (trial["settings"] for trial in fitted.info["trials"] if trial["chosen"])
    assert [trial["settings"]["rounds"] for trial in fitted.info["trials"]] == [30, 60, 120]
    z, returns = doubles(train.through(validation))
    by_month = returns.reshape(52, 200)
    peer = lightgbm.LGBMRegressor(
        n_estimators=chosen["rounds"],
        learning_rate=0.04,
        num_leaves=31,
        max_bin=31,
        min_child_samples=len(z) // 500,
        colsample_bytree=5 / 8,
        subsample=0.5,
        subsample_freq=1,
        reg_lambda=100,
        random_state=7,
        n_jobs=1,
        verbose=-1,
    ).fit(z, (by_month - by_month.mean(axis=1, keepdims=True)).ravel())
    scale = fitted.before_refit.info["scale"]
    expected = returns.mean() + scale * peer.booster_.predict(test.characteristics, num_threads=1)
    np.testing.assert_allclose(forecasts(fitted, test), expected, atol=1e-9)


@pytest.mark.parametrize(("name", "least"), [("gbm", 0.75), ("mlp", 0.85)])
def test_finds_a_planted_curve_and_its_level_where_a_line_finds_nothing(name, least):
    train, validation, test = windows(planted_panel(), *EDGES)
    truth = expected_return(test.characteristics)
    found, line = (
        forecasts(default_model(each).fit(train, validation, 0), test) for each in (name, "ols")
    )
    assert r2(truth - 0.01, found - 0.01) > least
    assert r2(truth - 0.01, line - 0.01) < 0.01
    assert found.mean() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("name", ["gbm", "mlp"])
def test_forecasts_of_noise_are_scaled_down(name):
    train, validation, test = windows(planted_panel(signal=0), *EDGES)
    fitted = default_model(name).fit(train, validation, 0)
    assert fitted.info["scale"] < 0.45
    (chosen,) = (trial["settings"] for trial in fitted.info["trials"] if trial["chosen"])
    assert chosen["scale"] == round(fitted.info["scale"], 3)  # So the report says it was tuned.
    assert forecasts(fitted, test).var() < 0.005 * 0.05**2  # The R² that they lose.


@given(seed=st.integers(0, 99), signal=st.floats(-1, 3))
def test_the_scale_is_a_clustered_regressions_slope_drawn_towards_a_half(seed, signal):
    import statsmodels.api as sm

    (validation,) = windows(awkward_panel(), 15, 30)
    observed = ~np.isnan(validation.returns)
    months = np.concatenate([[m.past.month] * len(m.ids) for m in validation])[observed]
    frame = pl.DataFrame({"month": months, "ret": doubles(validation)[1]})
    returns = frame.select(pl.col("ret") - pl.col("ret").mean().over("month"))["ret"].to_numpy()
    outputs = 0.01 * signal * returns + np.random.default_rng(seed).normal(0, 0.01, len(returns))
    peer = sm.OLS(returns, outputs).fit(cov_type="cluster", cov_kwds={"groups": months})
    expected = np.average([peer.params[0], 0.5], weights=[peer.bse[0] ** -2, 0.2**-2])
    assert forecast_scale(outputs, validation) == pytest.approx(max(expected, 0.05), rel=1e-8)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("edges", [EDGES, (0, 52, 52, 72), (0, 19, 20, 72), (0, 3, 4, 72)], ids=str)
def test_awkward_panels_and_no_validation(name, edges):
    train, validation, test = windows(awkward_panel(), *edges)
    brief(name).check(train, validation)
    fitted = brief(name).fit(train, validation, 0)
    assert np.isfinite(forecasts(fitted, test)).all()
    past = awkward_panel().sections[-1].past
    for stocks in (0, 1, 7):
        found = fitted.predict(past.subset(np.arange(stocks)))
        np.testing.assert_allclose(found, fitted.predict(past)[:stocks], rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_decides_the_fit_and_storage_keeps_it(name, tmp_path):
    train, validation, test = windows(small_panel(), *EDGES)
    fitted, again, other = (brief(name).fit(train, validation, seed) for seed in (0, 0, 2**32 - 1))
    np.testing.assert_equal(again.arrays, fitted.arrays)
    expected = forecasts(fitted, test)
    assert np.array_equal(forecasts(other, test), expected) != fitted.model.is_random
    write_fit(tmp_path / "fit", fitted, "key", {})
    for copy in (
        read_fit(tmp_path / "fit", fitted.model, "key"),
        pickle.loads(pickle.dumps(fitted)),
    ):
        np.testing.assert_array_equal(forecasts(copy, test), expected)
    once = forecasts(brief(name, refit=False).fit(train, validation, 0), test)
    np.testing.assert_array_equal(forecasts(fitted.before_refit, test), once)
    assert not np.allclose(once, expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_column_left_out_has_no_effect(name):
    results = []
    for size in (pl.col("size"), pl.col("size").sin()):
        panel = panel_of(small_simulation().panel.with_columns(size))
        train, validation, test = windows(panel, *EDGES, columns=[False] + [True] * 7)
        results.append(forecasts(brief(name).fit(train, validation, 0), test))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("name", "setting", "other", "bad"),
    [
        ("ridge", "penalties", (7.0,), ()),
        ("ridge", "penalties", (0.0,), (-1.0,)),
        ("gbm", "rounds", (5,), (0,)),
        ("gbm", "learning_rate", 0.2, 2),
        ("gbm", "leaves", 3, 1),
        ("gbm", "bins", 4, 1),
        ("gbm", "leaf_share", 0.1, float("nan")),
        ("gbm", "row_share", 1.0, 0),
        ("gbm", "column_share", 1.0, 1.5),
        ("gbm", "l2", 0.0, -1),
        ("gbm", "large_sample", 500, 0),
        ("mlp", "hidden", (), (0,)),
        ("mlp", "epochs", 40.0, 0),
        ("mlp", "l1", 0.1, -1),
        ("mlp", "learning_rate", 1e-4, 0),
    ],
)
def test_each_setting_matters_and_is_checked(name, setting, other, bad):
    train, validation, test = windows(small_panel(), 0, 52, 52, 72)
    usual, changed = (
        forecasts(brief(name, **changes).fit(train, validation, 0), test)
        for changes in ({}, {setting: other})
    )
    assert not np.allclose(usual, changed)
    with pytest.raises(SettingsError, match=setting):
        brief(name, **{setting: bad})


def test_a_row_share_that_leaves_no_rows_is_refused():
    with pytest.raises(SettingsError, match="Raise row_share"):
        brief("gbm", row_share=1e-9).check(*windows(small_panel(), *EDGES)[:2])


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (OSError("libgomp.so.1: cannot open shared object file"), "apt-get install libgomp1"),
        (ModuleNotFoundError("No module named 'lightgbm'"), "pip install lightgbm"),
    ],
)
def test_a_lightgbm_that_cannot_load_stops_a_study_at_once(error, remedy, monkeypatch, tmp_path):
    def failing(name, *arguments, real=builtins.__import__, **options):
        if name == "lightgbm":
            raise error
        return real(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", failing)
    with pytest.raises(CavbError) as caught:
        cavb.run(small_simulation(), tmp_path / "study", models="ols,gbm", jobs=1, **WINDOW)
    first, second = str(caught.value).splitlines()
    assert str(error) in first
    assert remedy in second
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize(
    "name", ["ols", "ridge", "gbm", pytest.param("mlp", marks=pytest.mark.slow)]
)
def test_a_saved_model_predicts_the_same(name, tmp_path):
    simulation = small_simulation()
    model = cavb.fit(simulation, tmp_path / "model", model=name, jobs=1, quiet=True)
    found, expected = (
        cavb.predict(each, simulation).stocks["forecast"] for each in (tmp_path / "model", model)
    )
    assert found.std() > 0
    assert found.equals(expected)


@pytest.mark.real_data
@pytest.mark.slow
def test_gbm_on_the_taiwan_split(real_data):
    """It detects bugs. No default is chosen on these months."""
    window = {"expanding": True, "train_months": 48, "val_months": 24, "test_months": 43}
    study = cavb.run(real_data / "taiwan_stocks.parquet", models="gbm", jobs=1, **window)
    (scores,) = study.metrics.rows(named=True)
    assert scores["sharpe_long_short"] >= 2.2
    assert 0 < scores["predictive_r2"] < 0.02
