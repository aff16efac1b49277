from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from support import cavb_command, linear_frame, panel_of, windows

import cavb
from cavb.data.preprocessing.placebo import shuffled
from cavb.errors import CavbError, SettingsError
from cavb.models.factor.ipca import IPCA
from cavb.models.linear.als import regress
from cavb.models.linear.bootstrap import influence, student_multipliers
from cavb.panel import Moments
from cavb.panel.monthly import monthly_moments
from cavb.study.ipca_tests import run_tests

MONTHS, STOCKS, WIDTH = 120, 100, 6


@cache
def characteristics():
    return panel_of(linear_frame(0, MONTHS, STOCKS, WIDTH)[0], timing="aligned")


def planted(seed, alpha=0.0):
    """Two factors that load on the first four characteristics. The fifth carries any alpha."""
    rng, panel = np.random.default_rng(seed), characteristics()
    z = panel.characteristics.reshape(MONTHS, STOCKS, WIDTH)
    gamma = np.linalg.qr(rng.normal(size=(4, 2))).Q
    factors = rng.normal(0.01, [0.08, 0.05], (MONTHS, 2))
    returns = np.einsum("tnp,pk,tk->tn", z[..., :4], gamma, factors) + alpha * z[..., 4]
    returns = (returns + 0.06 * rng.standard_t(5, returns.shape)).astype(np.float32).ravel()
    moments = monthly_moments(panel.characteristics, returns, panel.offsets)
    return windows(replace(panel, returns=returns, moments=moments), 0, MONTHS)[0]


def rejections(repetitions, alpha):
    verdicts = [
        run_tests(IPCA(k=2), planted(seed, alpha), 199, seed) for seed in range(repetitions)
    ]
    return np.mean([[each.p_value <= 0.05 for each in one] for one in verdicts], axis=0)


@pytest.mark.slow
def test_true_nulls_are_rejected_about_one_time_in_twenty():
    alpha, *useful, fifth, sixth, constant = rejections(300, alpha=0)
    assert 0.02 <= alpha <= 0.08
    assert 0.03 <= np.mean([fifth, sixth, constant]) <= 0.08
    assert min(useful) > 0.9


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.slow
def test_shuffled_returns_are_rejected_at_no_more_than_the_stated_rate(k):
    panel = characteristics()
    market = np.repeat(np.random.default_rng(0).normal(0.01, 0.05, MONTHS), STOCKS)
    panel = replace(panel, returns=(planted(0).panel.returns + market).astype(np.float32))
    found = []
    for seed in range(60):
        window = windows(shuffled(panel, seed), 0, MONTHS)[0]
        found.append([each.p_value for each in run_tests(IPCA(k=k), window, 199, seed)[:-1]])
    alpha, rows = np.hsplit(np.array(found, float), [1])
    assert np.mean(rows <= 0.05) <= 0.05 + 3 * np.sqrt(0.05 * 0.95 / rows.size)
    assert np.mean(alpha <= 0.05) <= 0.1
    # The market's move survives a shuffle, so one factor is real.
    assert np.isnan(rows).mean() == (k > 1)


def test_a_planted_alpha_is_found_and_estimated():
    assert rejections(20, alpha=0.01)[0] >= 0.95
    window = planted(0, alpha=0.01)
    gamma = IPCA(k=2, alpha=True).fit(window, window, 0).arrays["gamma"]
    np.testing.assert_allclose(gamma[:, -1], [0, 0, 0, 0, 0.01, 0, 0], atol=0.003)
    np.testing.assert_allclose(gamma[:, -1] @ gamma[:, :2], 0, atol=1e-12)


def test_one_newton_step_gives_the_draws_of_a_bootstrap_that_refits():
    window, model = planted(1), IPCA(k=2, alpha=True, tolerance=1e-12)
    moments, gamma = window.moments, model.fit(window, window, 0).arrays["gamma"]
    factors = regress(gamma, moments, 2)
    residuals = moments.zr - np.einsum("tlm,mk,tk->tl", moments.zz, gamma, factors)
    under_null = np.einsum("tlm,mk,tk->tl", moments.zz, gamma[:, :2], factors[:, :2])
    multipliers = student_multipliers(np.random.default_rng(0), 40, MONTHS)
    refitted = []
    for draw in multipliers:
        drawn = Moments(moments.zz, under_null + draw[:, None] * residuals, moments.count)
        again = replace(window, panel=replace(window.panel, moments=drawn))
        refitted.append((model.fit(again, again, 0).arrays["gamma"][:, -1] ** 2).sum())
    stepped = ((multipliers @ influence(gamma, moments, 2)[:, :, -1]) ** 2).sum(axis=1)
    assert np.corrcoef(refitted, stepped)[0, 1] > 0.9
    assert np.mean(stepped) == pytest.approx(np.mean(refitted), rel=0.1)


def test_multipliers_have_unit_variance():
    draws = student_multipliers(np.random.default_rng(0), 2000, 200)
    assert draws.var() == pytest.approx(1, abs=0.02)


def test_the_command_and_the_function_agree(tmp_path):
    frame = linear_frame(0)[0]
    frame.write_csv(tmp_path / "panel.csv")
    options = "--timing", "aligned", "--factors", "2-3", "--draws", 200
    printed = cavb_command("ipca-tests", tmp_path / "panel.csv", *options).stdout
    tests = cavb.ipca_tests(frame, timing="aligned", factors="2-3", draws=200)
    assert printed.strip() == str(tests) and "Timing: aligned" in printed
    assert tests.alpha["k"].to_list() == [2, 3] and len(tests.characteristics) == 14
    other = cavb.ipca_tests(frame, timing="aligned", factors="2-3", draws=200, seed=1)
    assert not other.characteristics.equals(tests.characteristics)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"draws": 0}, "1 to 100,000"),
        ({"factors": 7}, "at most 6"),
        ({"end": "2000-12"}, "30 months"),
    ],
)
def test_what_cannot_be_tested_is_refused(options, words):
    with pytest.raises(SettingsError, match=words):
        cavb.ipca_tests(linear_frame(0)[0], timing="aligned", **options)


def p_values(**settings):
    tests = cavb.ipca_tests(linear_frame(0)[0], timing="aligned", factors=2, draws=200, **settings)
    return tests.characteristics.filter(pl.col("characteristic") != "constant")["p_value"], tests


def test_a_placebo_finds_no_characteristic_that_matters(tmp_path):
    real, (placebo, tests) = p_values()[0], p_values(placebo=True)
    assert real.max() < 0.05 and placebo.is_null().all() and "PLACEBO" in str(tests)
    assert "no p-values at K=2" in str(tests) and tests.alpha["p_value"].item() > 0.05
    (tmp_path / "study.toml").write_text("placebo = true\ncost_bps = 5\nmodels = ['cae']")
    from_file, tests = p_values(config=tmp_path / "study.toml")
    assert from_file.equals(placebo) and "do not use the file's cost_bps" in str(tests)


@pytest.mark.parametrize(
    "setting",
    [
        {"train_months": 30},
        {"weighting": "value"},
        {"microcaps": False},
        {"premium": "shrunk"},
        {"forecasts": "mine.csv"},
        {"macro": "macro.csv"},
        {"models": "cae"},
        {"model": {"ipca": {"alpha": True}}},
        {"tune": {"ipca": {"constant": [True, False]}}},
    ],
    ids=str,
)
def test_a_setting_that_would_not_act_is_refused(setting):
    with pytest.raises(SettingsError, match="Leave"):
        p_values(**setting)


def test_a_grid_in_the_file_is_refused_and_a_variant_is_tested(tmp_path):
    (tmp_path / "study.toml").write_text("[tune.ipca]\nconstant = [true, false]")
    with pytest.raises(SettingsError, match="no validation months"):
        p_values(config=tmp_path / "study.toml")
    _, tests = p_values(models="bare", model={"bare": {"base": "ipca", "constant": False}})
    assert "constant" not in tests.characteristics["characteristic"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"placebo": True}, "cannot be a placebo"),
        ({"weighting": "value"}, "no market caps"),
        ({"train_months": 50, "val_months": 20}, "too short"),
        ({"train_months": 30, "val_months": 10, "factors": 9}, "cannot have 9 factors"),
        (
            {"train_months": 30, "val_months": 10, "forecasts": pl.DataFrame({"id": [1]})},
            "forecast",
        ),
        ({"train_months": 30, "val_months": 10, "factor_file": "absent.csv"}, "absent.csv"),
    ],
)
def test_a_check_refuses_what_a_run_would(setting, words):
    frame, usual = linear_frame(0)[0], {"timing": "aligned", "models": "ipca"}
    assert cavb.check(frame, **usual).checks["stocks"] == 80
    with pytest.raises(CavbError, match=words):
        cavb.check(frame, **usual | setting)
