"""ridge-random, and the monthly update of the models on random features."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from support import aligned_frame, panel_of, windows

from cavb.errors import SettingsError
from cavb.evaluation.r2 import r2
from cavb.models import default_model


@cache
def panel():
    """A product predicts, and c2 is a large factor with no premium."""
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (48, 150, 3))
    returns = 0.05 * z[..., 0] * z[..., 1] + z[..., 2] * rng.normal(0, 0.1, (48, 1))
    return panel_of(aligned_frame(z, returns + rng.normal(0, 0.1, (48, 150))), timing="aligned")


def fit(name="ridge-random", edges=(0, 36, 36), **settings):
    model = default_model(name).changed({"features": 40, "refit": False} | settings)
    return model.fit(*windows(panel(), *edges), seed=0)


def centred(fitted, month):
    z, arrays = month.past.characteristics.astype(float), fitted.arrays
    x = np.hstack(
        [np.maximum(z @ arrays["projection"] + arrays["offsets"], 0), arrays["linear"] * z]
    )
    return x - x.mean(axis=0), month.returns - month.returns.mean()


def forecast(fitted, t=47):
    values = fitted.predict(panel().sections[t].past)
    return values - values.mean()


def test_without_factor_risk_it_is_scikit_learns_ridge():
    fitted = fit(factor_risk=0, half_life=1e12)
    x, y = map(
        np.concatenate, zip(*(centred(fitted, m) for m in panel().sections[:36]), strict=True)
    )
    # Its X'X is the rows times an unbiased covariance, which is larger by 150 / 149.
    peer = Ridge(x.var(axis=0).sum() / fitted.model.prior_r2, fit_intercept=False).fit(x, y)
    expected = peer.predict(centred(fitted, panel().sections[47])[0]) * 149 / 150
    np.testing.assert_allclose(forecast(fitted), expected, atol=1e-6)


def test_factor_risk_and_fading_follow_the_longhand_formula():
    fitted = fit(factor_risk=0.4, half_life=10)
    months = [centred(fitted, month) for month in panel().sections[:36]]
    weights = 0.5 ** (np.arange(36)[::-1] / 10)
    covariance = sum(x.T @ x for x, _ in months) / (36 * 149)
    earned = np.array([y @ x for x, y in months])
    shocks = earned - weights @ earned / weights.sum()
    matrix = 150 * weights.sum() * covariance + np.eye(43) * np.trace(covariance) / 0.02
    matrix += 0.4 * (shocks.T * weights) @ shocks / np.mean([y**2 for _, y in months])
    expected = centred(fitted, panel().sections[47])[0] @ np.linalg.solve(matrix, weights @ earned)
    np.testing.assert_allclose(forecast(fitted), expected, atol=1e-6)


def test_it_finds_a_product_and_distrusts_a_factors_luck():
    past = panel().sections[47].past
    truth, careful, naive = 0.05 * past["c0"] * past["c1"], fit(features=256), fit(factor_risk=0)
    assert r2(truth, forecast(careful)) > 0.6
    assert abs(forecast(careful) @ past["c2"]) < abs(forecast(naive) @ past["c2"]) / 2


@pytest.mark.parametrize(
    "change",
    [{"features": 41}, {"offset_scale": 1}, {"linear": 0}, {"prior_r2": 0.1}, {"update": True}],
)
def test_each_setting_changes_the_forecast(change):
    assert not np.allclose(forecast(fit()), forecast(fit(**change)), atol=1e-5)


def test_updating_a_discount_factor_is_fitting_it_again():
    model = default_model("sdf-random").changed({"features": 40, "update": True})
    early, late = (model.fit_untuned(*windows(panel(), 0, stop), seed=0) for stop in (30, 47))
    np.testing.assert_allclose(forecast(early), forecast(late), rtol=1e-4, atol=1e-7)
    assert not np.allclose(forecast(early, 30), forecast(late, 30), rtol=0.01)


@pytest.mark.parametrize("name", ["ridge-random", "sdf-random"])
def test_a_fit_that_was_shown_later_months_uses_each_only_once_it_has_passed(name):
    model = default_model(name).changed({"features": 40, "update": True})
    train, later = windows(panel(), 0, 30, 44)
    plain = model.fit_untuned(train, seed=0)
    for t in (30, 37, 44, 47):
        np.testing.assert_array_equal(forecast(plain.shown(later), t), forecast(plain, t))


@pytest.mark.parametrize("change", [{"features": 10_000}, {"prior_r2": 0}, {"factor_risk": -1}])
def test_settings_that_cannot_work_are_refused(change):
    with pytest.raises(SettingsError, match=next(iter(change))):
        fit(**change)


def test_one_panels_first_month_does_not_decide_anothers_forecast():
    early, late = (replace(panel().sections[t].past, earlier=()) for t in (32, 43))
    used, fresh = (fit(edges=(0, 30, 44), update=True) for _ in range(2))
    used.predict(late)
    np.testing.assert_array_equal(used.predict(early), fresh.predict(early))
