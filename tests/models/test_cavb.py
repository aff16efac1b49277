from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest
from support import brief_model, fitted_returns, panel_of, small_panel, windows

from cavb.datasets.simulate import simulate_equity
from cavb.errors import FitError, SettingsError
from cavb.evaluation.calibration import count_below
from cavb.evaluation.r2 import r2
from cavb.models import default_model
from cavb.models.factor.cavb import CAVB


@cache
def larger_windows():
    return windows(panel_of(simulate_equity(600, 150, 8, seed=5).panel), 0, 90, 110, 150)


@cache
def trained(name, **settings):
    return replace(default_model(name), **settings).fit(*larger_windows()[:2], seed=0)


def coverage(fitted):
    test = larger_windows()[2]
    below = sum(count_below(m.returns, fitted.quantiles(m.past, fitted.factors(m))) for m in test)
    return below / test.moments.count.sum()


def total_r2(fitted):
    test = larger_windows()[2]
    return r2(test.panel.returns[test.rows], fitted_returns(fitted, test))


@pytest.mark.parametrize("name", ["cae", pytest.param("cavb", marks=pytest.mark.slow)])
def test_networks_find_nonlinear_loadings_that_ipca_cannot(name):
    assert total_r2(trained(name)) > total_r2(trained("ipca")) + 0.003


@pytest.mark.slow
def test_quantiles_cover_their_levels():
    np.testing.assert_allclose(coverage(trained("cavb")), trained("cavb").levels, atol=0.02)


@pytest.mark.slow
def test_without_the_spread_the_quantiles_are_far_too_narrow():
    assert coverage(trained("cavb", spread=False))[0] > 0.15


@pytest.mark.slow
def test_the_mean_of_the_quantiles_is_beta_times_f_so_there_is_no_alpha():
    fitted, month = trained("cavb"), next(iter(larger_windows()[2]))
    for factors in (fitted.factors(month), np.zeros(5)):
        mean = fitted.quantiles(month.past, factors).mean(axis=1)
        np.testing.assert_allclose(mean, fitted.loadings(month.past) @ factors, atol=1e-6)


@pytest.mark.slow
def test_factors_keep_their_premium_unless_told_not_to():
    train = larger_windows()[0]
    market = np.nanmean(train.panel.returns[train.rows])
    kept, lost = (
        fitted_returns(trained("cavb", **kw), train).mean() for kw in ({}, {"keep_premium": False})
    )
    assert kept == pytest.approx(market, rel=0.25)
    assert abs(lost) < abs(market) / 4


@pytest.mark.slow
def test_the_contrastive_loss_separates_the_heads():
    def similarity(fitted):
        month = next(iter(larger_windows()[2]))
        heads = np.asarray(fitted.network.quantiles.encoder(month.past.characteristics)[1])
        heads = heads / (np.linalg.norm(heads, axis=1, keepdims=True) + 1e-9)
        cosines = np.einsum("jun,mun->jm", heads, heads) / heads.shape[-1]
        return cosines[np.triu_indices(9, 1)].mean()

    together, apart = similarity(trained("cavb-no-contrastive")), similarity(trained("cavb"))
    assert apart < together - 0.15


def brief(name, **settings):
    train, validation, test = windows(small_panel(), 0, 40, 52, 72)
    fitted = brief_model(name, **settings).fit(train, validation, 0)
    month = next(iter(test))
    quantiles = fitted.quantiles(month.past, fitted.factors(month))
    return fitted, np.append(fitted_returns(fitted, test), quantiles[:, :1])


CHANGES = {
    "encoder_input": "managed",
    "learning_rate": 1e-3,
    "l1": 1e-2,
    "factor_penalty": 1.0,
    "max_steps": 20,
    "adversarial": False,
    "contrastive": 0.1,
    "joint": True,
    "adaptive_spread": False,
    "kl_weight": 3.0,
    "temperature": 0.1,
    "input_noise": 1.0,
}
# Each of these compiles anew.
RESHAPING = {
    "batch_rows": 256,
    "check_every": 25,
    "levels": (0.2, 0.5, 0.9),
    "shared_units": 8,
    "head_units": 4,
    "factor_units": 8,
}


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        *(("cavb", *change) for change in CHANGES.items()),
        *(pytest.param("cqvae", *change, marks=pytest.mark.slow) for change in RESHAPING.items()),
        ("cae", "encoder_input", "returns"),
        ("cae", "l1", 1e-2),
        ("cae", "factor_penalty", 1.0),
        ("cavb-1step", "factor_penalty", 1.0),
        ("cavb-1step", "kl_weight", 100.0),
    ],
)
def test_each_setting_changes_the_result(name, setting, value):
    assert not np.allclose(brief(name)[1], brief(name, **{setting: value})[1], atol=1e-7)


def test_no_setting_is_left_untested():
    elsewhere = {"k", "refit", "history", "spread", "keep_premium", "patience", "cooling"}
    assert {field.name for field in fields(CAVB)} == {*CHANGES, *RESHAPING, *elsewhere}


def test_early_stopping_keeps_the_best_check_and_says_so():
    steps = []
    for patience in (2, 5):
        (stage,) = brief("cae", max_steps=5000, patience=patience)[0].stages
        assert stage.ending == "stopped early"
        assert stage.best_step == 20 * (1 + np.argmin(stage.validation_loss))
        steps.append(stage.steps)
    assert steps[0] < steps[1] < 5000


def test_the_weights_kept_are_those_of_the_best_check():
    fitted, _ = brief("cae", max_steps=5000, patience=5, l1=0)
    (stage,) = fitted.stages
    (validation,) = windows(small_panel(), 40, 52)
    errors = validation.panel.returns[validation.rows] - fitted_returns(fitted, validation)
    loss = np.nanmean(errors**2) / fitted.info["return_scale"] ** 2
    assert stage.best_step < stage.steps
    assert loss == pytest.approx(min(stage.validation_loss), rel=1e-5)


def test_a_fit_at_its_limit_says_so():
    assert [stage.ending for stage in brief("cavb")[0].stages] == ["hit its limit"] * 2


@pytest.mark.parametrize("name", ["cae", "cavb", "cavb-1step"])
@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_a_diverging_fit_is_a_failure(name, rate):
    with pytest.raises(FitError, match="Lower learning_rate"):
        brief(name, learning_rate=rate)


@pytest.mark.parametrize("name", ["cavb", "cqvae"])
def test_a_collapsed_posterior_is_a_failure(name):
    with pytest.raises(FitError, match="collapsed"):
        brief(name, kl_weight=1e4, learning_rate=0.05, max_steps=2000)


@pytest.mark.parametrize(
    "settings", [{"levels": (0.5, 0.2)}, {"levels": (0.5,)}, {"l1": -1}, {"temperature": np.nan}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        CAVB(**settings)


@pytest.mark.parametrize("cooling", [0, 1])
def test_a_large_sample_stops_sooner_and_explains_as_much(monkeypatch, cooling):
    train, validation, _ = windows(small_panel(), 0, 40, 52, 72)
    model = brief_model("cae", max_steps=5000, patience=24, cooling=0)
    patient = model.fit(train, validation, 0)
    monkeypatch.setattr("cavb.models.networks.model.LARGE_ROWS", 1000)
    for_large_sample = replace(model, cooling=cooling).fit(train, validation, 0)
    assert for_large_sample.stages[0].steps < patient.stages[0].steps
    losses = [min(fit.stages[0].validation_loss) for fit in (for_large_sample, patient)]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)


def test_cooling_adds_its_share_of_steps_and_ends_at_rest(monkeypatch):
    monkeypatch.setattr("cavb.models.networks.model.LARGE_ROWS", 1000)
    train, validation, _ = windows(small_panel(), 0, 40, 52, 72)
    once, twice = (
        brief_model("cae", max_steps=5000, cooling=cooling).fit(train, validation, 0).stages[0]
        for cooling in (1, 5)
    )
    assert once.ending == twice.ending == "stopped early"
    assert twice.steps == 3 * once.steps
    moves = np.abs(np.diff(twice.validation_loss))
    assert moves[-1] < moves[len(moves) // 6 : len(moves) // 2].mean() / 3


@pytest.mark.slow
def test_a_small_sample_takes_lighter_steps_and_fits_as_well(monkeypatch):
    train, validation, _ = windows(small_panel(), 0, 40, 52, 72)
    model = brief_model("cavb", max_steps=5000, check_every=100)
    light = model.fit(train, validation, 0).stages[-1]
    monkeypatch.setattr("cavb.models.factor.cavb.AMPLE_ROWS", 1000)
    usual = model.fit(train, validation, 0).stages[-1]
    assert light.epochs / light.steps == pytest.approx(usual.epochs / usual.steps / 2)
    assert light.epochs < usual.epochs
    assert min(light.validation_loss) == pytest.approx(min(usual.validation_loss), rel=0.005)
