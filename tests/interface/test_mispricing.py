"""The `mispricing` design has what it claims, and its truth is the truth."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import cavb
from cavb.errors import SettingsError

KEYS = ["date", "id", "ret", "sector", "mktcap"]


def simulate(**options):
    return cavb.simulate(design="mispricing", **options)


def lagged(column, months=1):
    """A column as it stood some months before; null if the stock had no row in one of them."""
    unbroken = pl.col("t").diff(months).over("id") == months
    return pl.when(unbroken).then(pl.col(column).shift(months).over("id"))


@cache
def history(premia=True):
    """The panel with its truth, in which `t` counts the months."""
    drawn = simulate(stocks=500, months=400, characteristics=32, premia=premia, seed=100)
    rows = drawn.panel.join(drawn.truth.rename({"month": "date"}), ["date", "id"], "left")
    return rows.sort("date").with_columns(
        t=pl.col("date").rank("dense"), residual=pl.col("ret") - pl.col("fitted")
    )


def t_statistic(rows, signal, outcome="ret"):
    """Of the mean return on a portfolio whose weights are the signal's demeaned ranks."""
    rows = rows.with_columns(signal=signal).drop_nulls(["signal", outcome])
    weights = (pl.col("signal").rank() - 0.5) / pl.len() - 0.5
    monthly = rows.group_by("t").agg(earned=(weights * pl.col(outcome)).mean())
    return stats.ttest_1samp(monthly["earned"], 0).statistic


def test_the_truth_is_the_conditional_mean_and_predicts_as_the_docs_say():
    rows = history().drop_nulls("fitted")
    demeaned = rows.select(
        pl.col(name) - pl.col(name).mean().over("t") for name in ("ret", "fitted", "forecast")
    )
    assert stats.linregress(rows["fitted"], rows["ret"]).slope == pytest.approx(1, abs=0.02)
    predictive = stats.linregress(demeaned["forecast"], demeaned["ret"])
    assert predictive.slope == pytest.approx(1, abs=0.15)
    assert 0.007 < predictive.rvalue**2 < 0.02
    assert abs(stats.ttest_1samp(rows["residual"], 0).statistic) < 3
    assert abs(t_statistic(history(), lagged("volatility"), "residual")) < 3


@pytest.mark.slow
def test_without_premia_nothing_predicts_that_does_with_them():
    names = [name for name in history().columns if name not in KEYS][:32]
    signals = [lagged(name) for name in [*names, "residual"]]
    planted, absent = (
        np.abs([t_statistic(history(premia), signal) for signal in signals])
        for premia in (True, False)
    )
    assert (planted > 4).sum() >= 4 and absent.max() < 3.3
    assert (history(False)["forecast"].drop_nulls() == 0).all()


def test_residuals_reverse_and_recur_a_year_later():
    rows = history()
    assert t_statistic(rows, lagged("residual")) < -4
    assert t_statistic(rows, lagged("residual", 12) - lagged("residual", 13), "forecast") > 4


def test_volatility_clusters_and_premia_drift_slowly():
    rows = history().with_columns(lagged("noise1")).drop_nulls(["forecast", "noise1"])
    monthly = rows.group_by("t").agg(swing=pl.std("ret"), premium=pl.corr("noise1", "forecast"))
    for series in monthly.sort("t").drop("t").to_numpy().T:
        near, far = (np.corrcoef(series[lag:], series[:-lag])[0, 1] for lag in (1, 60))
        assert near > 0.4 and near > far + 0.3


def test_mispricing_is_stronger_where_trading_is_costly_and_is_not_linear():
    names = [name for name in history().columns if name not in KEYS][:32]
    ranks = (pl.col(names).rank() / pl.col(names).count() * 2 - 1).over("t").fill_null(0)
    rows = history().with_columns(lagged(name).alias(name) for name in names)
    rows = rows.drop_nulls(["forecast", "size"])
    rows = rows.with_columns(ranks, pl.col("forecast") - pl.col("forecast").mean().over("t"))
    liquid, illiquid = (
        rows.filter(side)["forecast"].std()
        for side in (pl.col("dolvol") > 0.5, pl.col("dolvol") < -0.5)
    )
    assert illiquid > 1.4 * liquid
    forecast = rows["forecast"].to_numpy()
    unexplained = np.linalg.lstsq(rows[names].to_numpy(), forecast)[1][0]
    assert 0.15 < 1 - unexplained / (forecast @ forecast) < 0.6


def test_price_characteristics_are_those_of_the_reported_returns():
    rows = history().filter(pl.col("id") < 10_100)
    gross = [1 + pl.col("ret"), *(1 + lagged("ret", months) for months in range(1, 36))]
    prices = [1 / pl.reduce(lambda a, b: a * b, gross[:months]) for months in range(1, 13)]
    longhand = {
        "mom1m": gross[0] - 1,
        "mom6m": pl.reduce(lambda a, b: a * b, gross[1:6]) - 1,
        "mom12m": pl.reduce(lambda a, b: a * b, gross[1:12]) - 1,
        "mom36m": pl.reduce(lambda a, b: a * b, gross[12:36]) - 1,
        "season": gross[11] - 1,
        "high12m": 1 / pl.max_horizontal(1, *prices) + 0 * prices[-1],
    }
    for name, expected in longhand.items():
        found = rows.select(name, expected=expected).drop_nulls()
        assert len(found) > 1000
        np.testing.assert_allclose(found[name], found["expected"], rtol=1e-4, atol=1e-5)


def test_specific_risk_is_skewed_and_fat_tailed_and_partly_hidden():
    rows = history().with_columns(scaled=pl.col("residual") / lagged("vol12m"))
    scaled = rows["scaled"].drop_nulls()
    assert stats.skew(scaled) > 0.5 and stats.kurtosis(scaled) > 3
    rows = rows.with_columns(pl.col("scaled").abs())
    assert t_statistic(rows, lagged("scaled", 13), "scaled") > 4


def test_sectors_move_together_and_stocks_come_and_go():
    rows = history().drop_nulls("ret").with_columns(pl.col("ret") - pl.col("ret").mean().over("t"))
    cells = pl.col("ret").mean().over("t", "sector")
    shuffled = rows.with_columns(pl.col("sector").shuffle(seed=0))
    assert rows.select(cells.var()).item() > 1.5 * shuffled.select(cells.var()).item()
    lives = history().group_by("id").agg(first=pl.min("t"), last=pl.max("t"), rows=pl.len())
    assert (lives["first"] > 1).any() and (lives["last"] < 400).any()
    assert (lives["rows"] < lives["last"] - lives["first"] + 1).any()
    assert history().select(pl.col("sector").n_unique().over("id").max()).item() == 1


def test_the_cross_section_does_not_drift():
    figures = pl.len() / pl.col("t").n_unique(), pl.col("spread").median(), pl.col("size").std()
    early, late = (
        history().filter(part).select(figures).row(0)
        for part in (pl.col("t") <= 100, pl.col("t") > 300)
    )
    assert late == pytest.approx(early, rel=0.2)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.integers(2, 120), st.integers(2, 20), st.integers(8, 200), st.integers(0, 999))
def test_any_size_gives_a_sound_panel(stocks, months, characteristics, seed):
    drawn = simulate(stocks=stocks, months=months, characteristics=characteristics, seed=seed)
    panel = drawn.panel
    assert panel.columns[:5] == KEYS and panel.width == 5 + characteristics
    assert not panel.select("date", "id").is_duplicated().any()
    assert np.isfinite(panel.drop("date", "id", "sector").fill_null(0).to_numpy()).all()
    assert (panel["ret"] > -1).all() and panel["spread"].is_between(0.001, 0.21).all()
    assert (panel["dolvol"] > 0).all() and (panel["mktcap"] > 0).all()
    truth = drawn.truth.rename({"month": "date"})
    later = panel.filter(pl.col("date") > pl.min("date")).drop_nulls("ret")
    assert later.join(truth, ["date", "id"], "anti").is_empty()


def test_the_seed_decides_the_panel_and_a_saved_one_passes_the_checks(tmp_path):
    size = {"stocks": 100, "months": 60, "characteristics": 8}
    first = simulate(out=tmp_path / "panel.csv", **size).panel
    assert first.equals(simulate(**size).panel)
    assert not first.equals(simulate(seed=2, **size).panel)
    assert "8 characteristics" in str(cavb.check(tmp_path / "panel.csv"))
    with pytest.raises(SettingsError, match="uses 8 characteristics"):
        simulate(characteristics=7)
    with pytest.raises(SettingsError, match="cannot go without premia"):
        cavb.simulate(design="cpz", premia=False)
