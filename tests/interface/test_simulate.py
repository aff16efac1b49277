import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import WINDOW, small_simulation

import cavb
from cavb.errors import SettingsError
from cavb.evaluation.r2 import r2


def with_truth(simulation):
    truth = simulation.truth.rename({"month": "date"})
    return simulation.panel.join(truth, ["date", "id"]).drop_nulls("ret")


@pytest.fixture(scope="module")
def long_history():
    return cavb.simulate(stocks=300, months=2400, characteristics=8, seed=0)


def test_the_true_model_scores_like_a_good_model_of_real_stocks(long_history):
    rows = with_truth(long_history)
    realized = rows["ret"].to_numpy()
    assert 0.15 < r2(realized, rows["fitted"].to_numpy()) < 0.25
    assert r2(realized, rows["forecast"].to_numpy()) == pytest.approx(0.006, abs=0.002)
    assert realized.min() > -1


def test_volatility_clusters_and_depends_on_characteristics_as_skew_does(long_history):
    rows = with_truth(long_history).with_columns(error=pl.col("ret") - pl.col("fitted"))
    swings = rows.group_by("date").agg(pl.col("ret").mean()).sort("date")["ret"].abs().to_numpy()
    assert np.corrcoef(swings[1:], swings[:-1])[0, 1] > 0.05
    calm, wild = (
        rows.filter(side)["error"] for side in (pl.col("volatility") < -1, pl.col("volatility") > 1)
    )
    assert wild.std() > 2 * calm.std()
    assert stats.skew(wild) > stats.skew(calm) + 0.5


def test_stocks_enter_leave_and_have_gaps(long_history):
    lives = long_history.panel.with_columns(pl.col("date").rank("dense")).group_by("id")
    lives = lives.agg(first=pl.col("date").min(), last=pl.col("date").max(), rows=pl.len())
    assert (lives["first"] > 1).any() and (lives["last"] < 2400).any()
    assert (lives["rows"] < lives["last"] - lives["first"] + 1).any()
    assert long_history.panel["value"].null_count() > 0


def test_the_seed_decides_the_panel():
    first, again, other = (
        cavb.simulate(stocks=20, months=5, seed=seed).panel for seed in (1, 1, 2)
    )
    assert first.equals(again) and not first.equals(other)


def test_a_study_of_a_simulation_says_so_and_scores_the_true_model(capsys):
    study = cavb.run(small_simulation(), models="ipca", **WINDOW)
    assert "SIMULATED" in capsys.readouterr().out and "true model" in str(study)
    tested = study.forecasts.filter(model="ipca").select("id", date="month")
    rows = with_truth(small_simulation()).join(tested, ["date", "id"])
    expected = r2(rows["ret"].to_numpy(), rows["fitted"].to_numpy())
    assert study.metrics.filter(model="truth")["total_r2"][0] == pytest.approx(expected, abs=1e-6)


def test_no_file_is_overwritten_and_no_size_is_unbounded(tmp_path):
    (tmp_path / "panel.csv").write_text("mine")
    with pytest.raises(SettingsError, match="already exists"):
        cavb.simulate(tmp_path / "panel.csv")
    assert (tmp_path / "panel.csv").read_text() == "mine"
    with pytest.raises(SettingsError, match="limited to"):
        cavb.simulate(stocks=10**7)


@pytest.mark.parametrize(
    ("design", "total", "predictive"),
    [("gkx-linear", 0.40, 0.033), ("gkx-nonlinear", 0.40, 0.033), ("cpz", 0.167, 0.083)],
)
def test_published_designs_have_their_true_models_scores(design, total, predictive):
    rows = with_truth(cavb.simulate(design=design, stocks=100, months=3000, characteristics=3))
    realized = rows["ret"].to_numpy()
    assert r2(realized, rows["fitted"].to_numpy()) == pytest.approx(total, abs=0.02)
    assert r2(realized, rows["forecast"].to_numpy()) == pytest.approx(predictive, abs=0.008)
    assert realized.min() < -1


def test_a_saved_published_design_runs_with_its_portfolios_and_its_losses(tmp_path):
    cavb.simulate(tmp_path / "gkx.parquet", design="gkx-linear", stocks=2000, characteristics=3)
    checks = cavb.check(
        tmp_path / "gkx.parquet", portfolios=tmp_path / "gkx.portfolios.parquet"
    ).checks
    assert len(checks["series"]["portfolios"]) == 50
    with pytest.raises(SettingsError, match="Did you mean 'gkx-linear'"):
        cavb.simulate(design="gkx-liner")
