"""Forecast risk on a panel whose distribution is known, and the rules that trade on it."""

import json
from functools import cache, partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import WINDOW, aligned_frame, panel_of, small_simulation

import cavb
from cavb.risk.calibrator import QuantileCalibrator
from cavb.risk.full import full_risk
from cavb.risk.full.quantiles import return_distribution
from cavb.risk.specific import quantile_curve


def test_the_curve_passes_through_the_heads_and_has_student_tails():
    levels = (0.1, 0.5, 0.9)
    grid = (np.arange(2048) + 0.5) / 2048
    student = stats.t(4, loc=1, scale=3)
    np.testing.assert_allclose(student.ppf(levels) @ quantile_curve(levels), student.ppf(grid))
    skewed = np.array([-1, 0, 5]) @ quantile_curve(levels)
    np.testing.assert_allclose(np.interp(levels, grid, skewed), [-1, 0, 5], atol=0.01)
    assert (np.diff(skewed) > 0).all()


@cache
def risks(turbulent):
    """A market with a volatility of 0.1, and own risk from 0.03 to 0.08 by the first column."""
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (200, 150, 2))
    level = np.where(np.arange(200) // 50 % 2 & turbulent, 2.5, 1)[:, None]
    own = 0.05 * np.exp(z[..., 0] / 2) * rng.standard_t(4, (200, 150)) / np.sqrt(2)
    returns = level * (rng.normal(0, 0.1, (200, 1)) + own)
    panel = panel_of(aligned_frame(z, returns), timing="aligned")
    risk = full_risk(panel)
    months = panel.sections[100:]
    return [(m, return_distribution(risk, m.past, None), np.zeros(150)) for m in months]


def test_volatility_adds_factor_risk_to_each_stocks_own():
    found = [(m.past.characteristics[:, 0], risk.covariance) for m, risk, _ in risks(False)]
    ratios = [
        (np.sqrt(each.specific_variance) / own, each.volatility / np.hypot(own, 0.1))
        for own, each in ((0.05 * np.exp(z / 2), each) for z, each in found)
    ]
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.2)
    np.testing.assert_allclose(np.mean(ratios, axis=(0, 2)), 1, atol=0.07)


def test_quantiles_are_those_of_the_true_mixture():
    month, risk, forecast = risks(False)[0]
    rng, levels = np.random.default_rng(1), (0.05, 0.25, 0.5, 0.75, 0.95)
    own = 0.05 * np.exp(month.past.characteristics[:, :1] / 2) / np.sqrt(2)
    draws = rng.normal(0, 0.1, 20_000) + own * rng.standard_t(4, 20_000)
    below = (draws[..., None] < risk.quantiles(forecast, levels)[:, None]).mean(axis=(0, 1))
    np.testing.assert_allclose(below, levels, atol=0.03)


def test_factor_risk_follows_the_turbulence_of_the_months_just_before():
    """The two panels have the same shocks, and in one they are 2.5 times as large for 50 months."""
    steady, changing = (
        [np.median(risk.covariance.volatility) for _, risk, _ in risks(each)]
        for each in (False, True)
    )
    ratios = np.divide(changing, steady)
    np.testing.assert_allclose(ratios[25:50], 1, rtol=0.2)
    np.testing.assert_allclose(ratios[75:], 2.5, rtol=0.2)
    assert ratios[53] > 1.8


def test_widths_learn_which_stocks_quantiles_are_too_narrow():
    right, wrong = QuantileCalibrator(), QuantileCalibrator()
    for month, risk, forecast in risks(False)[:60]:
        right.update(risk, forecast, month.returns)
        wrong.update(
            risk,
            forecast,
            month.returns
            * np.where(risk.covariance.volatility > np.median(risk.covariance.volatility), 1, 0.5),
        )
    calm, wild = risk.covariance.volatility.argmin(), risk.covariance.volatility.argmax()
    np.testing.assert_allclose(right.multiples(risk), 1, atol=0.2)
    ratios = wrong.multiples(risk) / right.multiples(risk)
    assert (ratios[calm], ratios[wild]) == (pytest.approx(0.53, abs=0.06), pytest.approx(1))
    before, after = (
        np.diff(each(forecast, (0.1, 0.9)))[:, 0]
        for each in (risk.quantiles, partial(wrong.quantiles, risk))
    )
    np.testing.assert_allclose(after / before, wrong.multiples(risk))


def run(frame=None, **settings):
    frame = small_simulation().panel if frame is None else frame
    defaults = {"models": "ipca", "factors": 3, "rules": True, "quiet": True, "jobs": 1}
    return cavb.run(frame, **WINDOW | defaults | settings)


@pytest.fixture(scope="module")
def ruled():
    return run()


@pytest.mark.slow
def test_rules_trade_less_and_each_kind_takes_its_best_on_validation_months(ruled):
    scores = ruled.metrics.row(0, named=True)
    assert scores["turnover_buffered"] < 0.9 * scores["turnover_long_short"]
    assert np.isfinite([scores["sharpe_mean_variance"], scores["sharpe_chosen"]]).all()
    assert run(rules=False).metrics["sharpe_chosen"].is_null().all()
    kind = pl.col("settings").str.json_path_match("$.rule")
    for _, rows in ruled.tuning.group_by("window", kind):
        assert rows.filter("chosen")["score"].to_list() == [rows["score"].max()]


def test_the_default_rule_does_not_depend_on_the_validation_months(ruled):
    """The same training and test months, with and without months to tune on between them."""
    options = {"test_months": 12, "end": "2022-04"}
    tuned = run(refit=True, **options)
    untuned = run(train_months=52, val_months=0, **options)
    assert tuned.tuning["settings"].len() and untuned.tuning.is_empty()
    first, second = (each.portfolios.filter(portfolio="chosen")["net"] for each in (tuned, untuned))
    assert first.std() > 0
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_a_rules_score_is_its_backtest_on_the_validation_months(ruled):
    held_out = run(val_months=0, test_months=12, end="2021-04")
    assert json.loads(ruled.tuning["settings"][1]) == {"rule": "buffered", "strength": 0.3}
    assert ruled.tuning["score"][1] == pytest.approx(held_out.metrics["sharpe_buffered"][0])


def test_rules_are_tuned_on_the_fit_from_before_the_refit(ruled):
    refitted = run(model={"ipca": {"refit": True}})
    assert refitted.tuning.equals(ruled.tuning)
    assert not refitted.forecasts.equals(ruled.forecasts)


def test_rules_keep_out_of_microcaps_when_the_deciles_do():
    weights = run(microcaps=False, microcap_share=0.2).weights
    opening = small_simulation().panel.with_columns(
        month=pl.col("date").dt.offset_by("1mo").dt.month_end(),
        small=pl.col("mktcap") < pl.col("mktcap").median().over("date"),
    )
    held = weights.filter(portfolio="mean_variance").join(opening, ["month", "id"])
    assert len(held) and not held["small"].any()


def test_dearer_trading_slows_the_mean_variance_portfolio(ruled):
    dear = run(cost_bps=100).metrics["turnover_mean_variance"][0]
    assert dear < 0.8 * ruled.metrics["turnover_mean_variance"][0]
