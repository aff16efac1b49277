"""A blend that is fitted and saved does what the study's did."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import BRIEF, WINDOW, cavb_command, small_simulation

import cavb
from cavb.errors import DataError, FitError, SettingsError
from cavb.models.forecast.linear import OLS

# No model uses `flag`, since it has only two values.
FRAME = small_simulation().panel.with_columns(flag=pl.col("value").sign())
QUICK = {"factors": 2, "jobs": 1, "quiet": True}
FIRST, LATER = date(2021, 5, 31), date(2021, 10, 31)
CONFIG = """
refit = true
[model.long]
base = "ols"
history = true
[tune.ipca]
constant = [false, true]
[blend.mix]
members = ["ipca", "ridge", "long", "pca", "-volatility", "flag"]
weights = "learned"
"""


def fit(out=None, **settings):
    return cavb.fit(FRAME, out, end="2021-04", val_months=12, **QUICK | settings)


def assert_repeats(found, study, month):
    expected = study.forecasts.filter(model="mix", month=month).select("id", "month", "forecast")
    assert_frame_equal(found[expected.columns], expected, check_dtypes=False, abs_tol=1e-8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blend")
    (folder / "study.toml").write_text(CONFIG)
    fit(folder / "model", model="mix", config=folder / "study.toml")
    return folder


@pytest.fixture(scope="module")
def study(folder):
    options = {"models": "mix", "end": "2021-12", "config": folder / "study.toml"}
    return cavb.run(FRAME, **options | WINDOW | QUICK)


def test_a_saved_blend_repeats_the_studys_forecasts_and_weights(folder, study):
    model = cavb.load_model(folder / "model")
    assert "mix, a blend of ipca, ridge, long, pca, -volatility, flag, with learned" in str(model)
    assert_repeats(model.predict(FRAME, end="2021-09").stocks, study, LATER)
    for rule in ("chosen", "buffered", "mean_variance"):
        found = model.predict(FRAME, end="2021-04", rule=rule, reasons=False).stocks
        assert_repeats(found, study, FIRST)
        held = study.weights.filter(model="mix", month=FIRST, portfolio=rule)["id", "weight"]
        found = found.filter(pl.col("weight") != 0)["id", "weight"]
        assert_frame_equal(found, held, check_dtypes=False, abs_tol=1e-5)


def test_a_characteristics_effect_and_each_members_part_are_given():
    model = fit(blend={"mix": {"members": ["-volatility", "flag"], "weights": [3, 1]}})
    latest = FRAME.filter(pl.col("date") >= date(2021, 1, 1))
    stocks = model.predict(latest, end="2021-04").stocks
    parts = stocks.select("^from_.*$").to_numpy()
    np.testing.assert_allclose(parts.sum(axis=1), stocks["forecast"] - stocks["forecast"].mean())
    assert parts[:, 0].std() == pytest.approx(3 * parts[:, 1].std())
    led = stocks["reason_1"].to_numpy() == "volatility"
    np.testing.assert_allclose(stocks["effect_1"].to_numpy()[led], parts[led, 0], atol=1e-7)
    assert led.mean() > 0.5


def test_a_members_reasons_are_the_blends_in_proportion():
    blend = {"mix": {"members": ["-ipca", "ols"], "weights": [1, 0]}}
    models = fit(model="ipca"), fit(blend=blend, options={"ols": {"history": True}})
    alone, blended = (each.predict(FRAME, end="2021-06").stocks for each in models)
    assert blended["reason_1"].equals(alone["reason_1"])
    slope = -blended["forecast"].std() / alone["forecast"].std()
    np.testing.assert_allclose(blended["effect_1"], slope * alone["effect_1"], rtol=1e-3)


@pytest.mark.slow
def test_a_members_settings_and_refit_reach_it():
    def forecast(**settings):
        return fit(blend="mix=ipca+value", **settings).predict(FRAME).stocks["forecast"]

    usual = forecast()
    for other in (forecast(refit=False), forecast(options={"ipca": {"premium": "shrunk"}})):
        assert not np.allclose(other, usual)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"blend": "mix=ols+mine"}, "add its values to the panel as a column"),
        ({"blend": "mix=ols+ipca", "factors": "1,2"}, "one model or blend"),
        ({"blend": "mix=ols+ipca", "model": "ridge"}, "one model or blend"),
        ({"blend": ["one=ols", "two=ipca"]}, "one model or blend"),
    ],
)
def test_what_cannot_be_saved_is_refused(settings, words):
    with pytest.raises(SettingsError, match=words):
        fit(**settings)


def test_a_member_that_fails_fails_the_fit(monkeypatch):
    def fail(*_, **__):
        raise FitError("it diverged")

    monkeypatch.setattr(OLS, "_fit_once", fail)
    with pytest.raises(FitError, match="mix could not be fitted, because its member ols failed"):
        fit(blend="mix=ols+value")


@pytest.mark.slow
def test_a_blend_with_cavb_alpha_repeats_the_study_in_a_new_process(tmp_path):
    FRAME.write_parquet(tmp_path / "panel.parquet")
    own = {"blend": "mix=cavb-alpha+gbm+-volatility", "refit": True}
    tables = {"cavb-alpha": BRIEF}
    study = cavb.run(FRAME, models="mix", model=tables, end="2021-12", **own | WINDOW | QUICK)
    fit(tmp_path / "model", options=tables, **own)
    options = "--end", "2021-09", "--out", "next.parquet"
    assert cavb_command("predict", "model", "panel.parquet", *options, cwd=tmp_path).returncode == 0
    assert_repeats(pl.read_parquet(tmp_path / "next.parquet"), study, LATER)


def test_a_blend_needs_the_months_that_set_its_scale():
    model = fit(blend="mix=size+value")
    with pytest.raises(DataError, match="Give the rows from 2021-01 on"):
        model.predict(FRAME.filter(pl.col("date") >= date(2021, 2, 1)), end="2021-04")
