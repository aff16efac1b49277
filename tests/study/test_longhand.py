"""A whole study against the same study written out with none of its code."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file
from support import aligned_frame, linear_frame

import cavb

SETTINGS = {"train_months": 20, "val_months": 5, "test_months": 20, "premium_months": 12}


def run(frame, out=None, **settings):
    defaults = {"models": "ipca", "factors": 2, "timing": "aligned", "quiet": True, "jobs": 1}
    return cavb.run(frame, out, **SETTINGS | defaults | settings)


def test_forecasts_and_metrics(tmp_path):
    frame = linear_frame(4)[0]
    study = run(frame, tmp_path, cost_bps=25)
    r = frame["ret"].to_numpy().reshape(60, 80)
    z = frame.select(pl.col("^c.$"), one=1.0).to_numpy().reshape(60, 80, 7)
    gammas = [load_file(path)["gamma"] for path in sorted((tmp_path / "fits").iterdir())]
    assert len(gammas) == 2

    fitted, forecast = np.zeros((2, 35, 80))
    for t in range(25, 60):
        beta = z @ gammas[(t - 25) // 20]
        factors = [np.linalg.lstsq(beta[s], r[s])[0] for s in range(t - 12, t + 1)]
        fitted[t - 25] = beta[t] @ factors[-1]
        forecast[t - 25] = beta[t] @ np.mean(factors[:-1], axis=0)
    table = study.forecasts
    assert table.columns == ["model", "k", "month", "id", "realized", "fitted", "forecast"]
    assert table["month"][0] == date(2002, 2, 28)
    assert table["id"].to_list() == list(range(1, 81)) * 35
    for name, expected in {"realized": r[25:], "fitted": fitted, "forecast": forecast}.items():
        np.testing.assert_allclose(table[name], expected.ravel(), atol=1e-7)

    def score(predicted, change=lambda values: values):
        return 1 - ((change(r[25:]) - change(predicted)) ** 2).sum() / (change(r[25:]) ** 2).sum()

    def managed(values):
        return np.array([np.linalg.lstsq(z[25 + t], values[t])[0] for t in range(35)])

    def sharpe(short):
        places = forecast.argsort(axis=1).argsort(axis=1)
        weights = (places >= 72) / 8 - short * (places < 8) / 8
        gross = (weights * r[25:]).sum(axis=1)
        drifted = np.vstack([np.zeros(80), (weights * (1 + r[25:]) / (1 + gross[:, None]))[:-1]])
        net = gross - 0.0025 * np.abs(weights - drifted).sum(axis=1)
        return np.sqrt(12) * net.mean() / net.std(ddof=1)

    market = np.array([np.full(80, r[:t].mean()) for t in range(25, 60)])
    expected = {
        "total_r2": score(fitted),
        "predictive_r2": score(forecast),
        "total_r2_managed": score(fitted, managed),
        "predictive_r2_managed": score(forecast, managed),
        "predictive_r2_demeaned": score(forecast, lambda v: v - v.mean(axis=1, keepdims=True)),
        "predictive_r2_market_mean": score(market),
        "sharpe_long_only": sharpe(short=False),
        "sharpe_long_short": sharpe(short=True),
    }
    found = pl.read_csv(tmp_path / "metrics.csv").select(list(expected)).row(0, named=True)
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_stock_with_no_return_is_forecast_held_and_counted():
    frame = linear_frame(4)[0]
    month = date(2003, 6, 30)
    held = run(frame).weights.filter(month=month, portfolio="long_only")["id"].to_list()
    gone = (pl.col("date") == month) & (pl.col("id") == held[0])
    study = run(frame.with_columns(ret=pl.when(~gone).then("ret")))
    row = study.forecasts.filter(month=month, id=held[0]).row(0, named=True)
    assert row["realized"] is None and np.isfinite(row["forecast"])
    earned = study.portfolios.filter(month=month, portfolio="long_only").row(0, named=True)
    others = frame.filter(pl.col("id").is_in(held[1:]), date=month)["ret"].sum()
    assert (earned["gross"], earned["missing"]) == (pytest.approx(others / 8, abs=1e-8), 1)
    assert study.metrics["missing_returns"][0] == 1
    assert "1 of 2,800 test stock-months have no return" in str(study)


def test_thin_and_absent_months_do_not_wreck_the_premium():
    frame = linear_frame(4)[0]
    month = pl.col("date").rank("dense")
    study = run(frame.filter((month != 30) | (pl.col("id") <= 2), month != 35, month != 10))
    assert (
        study.forecasts["forecast"].abs().max() < 1.5 * run(frame).forecasts["forecast"].abs().max()
    )
    scores = study.metrics.select(pl.col(pl.Float64)).drop("^.*(buffered|variance|chosen).*$")
    assert np.isfinite(scores.to_numpy()).all() and scores.width == 27


def test_returns_that_are_all_zero_fail_with_a_reason(tmp_path):
    z = np.random.default_rng(0).normal(size=(50, 20, 3))
    study = run(aligned_frame(z, np.zeros((50, 20))), tmp_path, models="ipca,cae")
    assert study.failed["failure"].str.contains("no variation").to_list() == [True] * 4
    page = (tmp_path / "report.html").read_text()
    assert re.search("FAILED: 2 of the fits of each of ipca.{,20}; cae", page)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"train_months": 15, "val_months": 10},
        {"test_months": 7},
        {"premium_months": 24},
        {"cost_bps": 0},
        {"start": "2000-04"},
        {"end": "2004-06"},
        {"keep_binary": True},
        {"min_coverage": 0.5},
        {"model": {"ipca": {"constant": False}}},
        {"model": {"ipca": {"tolerance": 0.5}}, "factors": 5},
    ],
    ids=str,
)
def test_each_setting_changes_the_scores(change):
    frame = linear_frame(4)[0].with_columns(
        pl.col("c0").sign(), pl.when(pl.col("id") % 3 == 0).then("c1")
    )
    usual = run(frame, factors=change.get("factors", 2))
    assert not run(frame, **change).metrics.equals(usual.metrics)
