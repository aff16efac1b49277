"""What a study adds to its forecasts, against the same written out with none of its code."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file
from scipy import stats
from support import linear_frame, small_simulation

import cavb
from cavb.errors import FolderError, SettingsError
from cavb.evaluation.significance import t_test

FRAME, _ = linear_frame(4, months=72)
CAPS = np.random.default_rng(0).lognormal(5, 1.5, (72, 80)).astype(np.float32)
FRAME = FRAME.with_columns(mktcap=CAPS.ravel())
RETURNS = FRAME["ret"].to_numpy().reshape(72, 80)
Z = FRAME.select(pl.col("^c.$"), one=1.0).to_numpy().reshape(72, 80, 7)


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    run(FRAME, out := tmp_path_factory.mktemp("study"), timing="aligned", factors="1,3")
    return out


@pytest.fixture(scope="module")
def study(folder):
    return cavb.load(folder)


def monthly(study, column):
    return study.forecasts.filter(k=3)[column].to_numpy().reshape(30, 80)


def long_short(forecast, returns, caps, weighting, microcaps, cost):
    weights = np.zeros(forecast.shape)
    for t in range(len(forecast)):
        by_size = caps[t].argsort()
        kept = by_size if microcaps else by_size[caps[t][by_size].cumsum() > 0.03 * caps[t].sum()]
        ranked, count = kept[forecast[t][kept].argsort()], len(kept) // 10
        for sign, held in ((-1, ranked[:count]), (1, ranked[-count:])):
            sizes = caps[t][held] if weighting == "value" else np.ones(count)
            weights[t, held] = sign * sizes / sizes.sum()
    gross = (weights * returns).sum(axis=1)
    drifted = np.vstack([np.zeros(80), (weights * (1 + returns) / (1 + gross[:, None]))[:-1]])
    return gross, gross - cost / 10_000 * np.abs(weights - drifted).sum(axis=1)


@pytest.mark.parametrize("weighting", ["equal", "value"])
@pytest.mark.parametrize("microcaps", [True, False])
def test_each_weighting_and_the_delay(study, weighting, microcaps):
    found = study.rescore(cost_bps=12, weighting=weighting, microcaps=microcaps)
    forecast, terms = monthly(study, "forecast"), (weighting, microcaps, 12)
    gross, net = long_short(forecast, RETURNS[42:], CAPS[42:], *terms)
    _, late = long_short(forecast[:-1], RETURNS[43:], CAPS[43:], *terms)
    for name, expected in {"long_short": net, "delayed": late}.items():
        record = found.portfolios.filter(k=3, portfolio=name)
        np.testing.assert_allclose(record["net"], expected, atol=1e-7)
        sharpe = np.sqrt(12) * expected.mean() / expected.std(ddof=1)
        assert found.metrics[f"sharpe_{name}"][1] == pytest.approx(sharpe, abs=1e-5)
    deciles = found.deciles.filter(k=3)["gross"].to_numpy().reshape(30, 10)
    np.testing.assert_allclose(deciles[:, 9] - deciles[:, 0], gross, atol=1e-7)


def test_rescoring_equals_running_again_and_leaves_the_study_alone(run, study):
    change, before = {"cost_bps": 5, "weighting": "value", "microcaps": False}, study.metrics
    again, rescored = run(FRAME, timing="aligned", factors="1,3", **change), study.rescore(**change)
    for table in ("metrics", "portfolios", "intervals", "economics"):
        assert_frame_equal(getattr(again, table), getattr(rescored, table))
    assert study.metrics.equals(before) and not again.metrics.equals(before)
    assert again.weights["weight"].abs().n_unique() > study.weights["weight"].abs().n_unique()
    with pytest.raises(SettingsError, match="Run it again with this weighting"):
        _ = rescored.weights
    narrower = run(FRAME, timing="aligned", factors="1,3", microcap_share=0.2, **change)
    assert not narrower.metrics.equals(again.metrics)


def test_rank_correlations_and_pricing_errors(study):
    pairs = zip(monthly(study, "forecast"), monthly(study, "realized"), strict=True)
    expected = [stats.spearmanr(*pair).statistic for pair in pairs]
    np.testing.assert_allclose(study.rank_correlations.filter(k=3)["correlation"], expected)
    assert study.metrics["rank_correlation"][1] == pytest.approx(np.mean(expected))
    residuals = RETURNS[42:] - monthly(study, "fitted")
    managed = [np.linalg.lstsq(z, e)[0] for z, e in zip(Z[42:], residuals, strict=True)]
    found = study.pricing_errors.filter(k=3)
    assert found["characteristic"][-1] == "(constant)"
    np.testing.assert_allclose(found["alpha"], 12 * np.mean(managed, axis=0), atol=1e-5)
    np.testing.assert_allclose(found["t"], t_test(np.array(managed))[0], atol=1e-3)


def test_tangency_uses_only_the_past(study, folder):
    paths, expected = sorted(folder.glob("fits/ipca-k3-*")), []
    for t in range(42, 72):
        window = (t - 42) // 15
        beta = Z @ load_file(paths[window])["gamma"]
        past = np.array([np.linalg.lstsq(beta[s], RETURNS[s])[0] for s in range(15 * window, t)])
        recent = RETURNS[t - 3 : t]
        spread = np.abs(recent - np.median(recent, axis=1, keepdims=True)).mean()
        risk = beta[t] @ np.cov(past.T) @ beta[t].T + np.pi / 2 * spread**2 * np.eye(80)
        weights = np.linalg.solve(risk, beta[t] @ past.mean(axis=0))
        expected.append(weights @ RETURNS[t] * 0.01 / np.sqrt(weights @ risk @ weights))
    found = study.portfolios.filter(k=3, portfolio="tangency")["gross"]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_every_score_has_an_interval_and_the_planted_winner_wins(study):
    scores = [name for name in study.metrics.columns if "r2" in name or name.startswith("sharpe")]
    stored = study.metrics.unpivot(scores, index="k", variable_name="score").drop_nulls()
    both = stored.join(study.intervals, ["k", "score"], how="left")
    np.testing.assert_allclose(both["estimate"], both["value"])
    assert (both["low"] < both["value"]).all() and (both["value"] < both["high"]).all()
    lead, lag = (study.comparisons.filter(k=k, score="total_r2").row(0, named=True) for k in (3, 1))
    assert lead["difference"] == pytest.approx(study.metrics["total_r2"].diff()[1])
    assert lead["dm"] > 0 and lead["dm_p_value"] < 0.05
    assert lag["dm"] == -lead["dm"]
    ahead, behind = study.comparisons.filter(score="sharpe_long_only").select("low", "high").rows()
    assert behind == (-ahead[1], -ahead[0])
    assert study.confidence_sets.filter(score="total_r2")["included"].to_list() == [False, True]
    assert "ipca at K=3 (K is the number of factors) has the highest total R²" in str(study)
    assert f"ipca at K=1 by {100 * lead['difference']:.2f} points, which is significant" in str(
        study
    )


def test_importance_loadings_and_factors_find_what_was_planted(run):
    rng = np.random.default_rng(1)
    factors = rng.normal(0.01, [0.06, 0.03], (72, 2))
    returns = (
        Z[..., 4] * factors[:, :1] - Z[..., 1] * factors[:, 1:] + rng.normal(0, 0.002, (72, 80))
    )
    study = run(FRAME.with_columns(ret=returns.ravel()), timing="aligned", test_months=5)
    assert study.importance["characteristic"][:2].to_list() == ["c4", "c1"]
    share = (factors[:, 0] ** 2).sum() / (factors**2).sum()
    assert study.importance["fitted"][:2].to_list() == pytest.approx([share, 1 - share], abs=0.08)
    # Six refits, and each factor is still the one that it was.
    aligned = study.factors.sort("factor", "month")["value"].to_numpy().reshape(2, 30)
    mixing, residual = np.linalg.lstsq(factors[42:], aligned.T)[:2]
    assert (residual < 0.02 * (aligned**2).sum(axis=1)).all()
    assert np.corrcoef(aligned[0], factors[42:, 0])[0, 1] > 0.95
    assert study.factors["match"].min() > 0.99
    # A step in c4 moves fitted returns by the first planted factor.
    curve = study.loadings.filter(characteristic="c4", rank=1)["loading"].to_numpy()
    curve = curve - study.loadings.filter(characteristic="c4", rank=0)["loading"].to_numpy()
    assert mixing @ curve == pytest.approx([1, 0], abs=0.05)


def test_the_placebo_keeps_each_months_returns_and_shows_no_skill(run, study, folder):
    placebo = run(FRAME, timing="aligned", factors="1,3", placebo=True)
    shuffled = monthly(placebo, "realized")
    np.testing.assert_array_equal(np.sort(shuffled), np.sort(monthly(study, "realized")))
    assert study.metrics["total_r2_cross_fitted"][1] > 0.5
    assert placebo.metrics["total_r2_cross_fitted"].max() < 0.01
    assert placebo.metrics["predictive_r2_demeaned"].max() < 0.003
    assert placebo.metrics["rank_correlation"].abs().max() < 3 / np.sqrt(30 * 80)
    assert "PLACEBO" in str(placebo) and "PLACEBO" not in str(study)
    shorter = run(FRAME, timing="aligned", factors="1,3", placebo=True, end="2004-12")
    earlier = placebo.forecasts.filter(pl.col("month") <= date(2004, 12, 31))
    assert_frame_equal(shorter.forecasts, earlier, check_exact=True)
    with pytest.raises(FolderError, match="on the real returns"):
        run(FRAME, folder, timing="aligned", placebo=True)


@pytest.mark.slow
def test_placebos_find_skill_no_more_often_than_chance(run):
    frame = linear_frame(5, months=180, stocks=200, noise=0.1)[0]
    frame = frame.with_columns(pl.col("ret") + 0.03 * pl.col("c0"))
    window = {"timing": "aligned", "train_months": 60, "val_months": 0, "test_months": 60}
    real, *placebos = (
        run(frame, factors=4, placebo=seed > 0, seed=seed, trust="c0", **window).intervals
        for seed in range(101)
    )
    for score, most in {"predictive_r2_demeaned": 0, "sharpe_long_short_gross": 0.1}.items():
        (true,) = real.filter(score=score).rows(named=True)
        found = pl.concat(placebos).filter(score=score)
        mean, skilled = found["estimate"].mean(), (found["low"] > 0).mean()
        print(f"{score}: {true['estimate']:.4f}; placebos {mean:.4f}, {skilled:.0%} above zero")
        assert true["low"] > 0 and mean < most and skilled <= 0.06


def test_thin_empty_and_lone_months_leave_a_whole_report(run, tmp_path):
    month = pl.col("date").rank("dense")
    frame = small_simulation().panel.filter(month != 43, (month != 50) | (pl.col("id") < 10_004))
    study = run(frame, tmp_path / "gaps", factors="1-2")
    assert study.intervals["low"].is_finite().all()
    assert study.factors["value"].abs().max() < 0.5
    lone = run(frame, tmp_path / "lone", end="2020-05", train_months=28)
    assert lone.metrics["months"][0] == 1 and "need 24 test months" in str(lone)
    assert "need 24 test months" in (tmp_path / "lone" / "report.html").read_text()


def test_doubts_about_the_data(run):
    frame = small_simulation().panel
    survivors = frame.filter(
        pl.col("size").last().over("id").is_not_null(),
        pl.col("date").max().over("id") == pl.max("date"),
    )
    sparse = pl.when(pl.col("id") % 2 == 0).then(
        pl.col("value", "quality", "beta", "momentum", "reversal")
    )
    doubted, plain = str(run(survivors.with_columns(sparse), trust="size")), str(run(frame))
    for words in ("A panel of survivors", "size went unchecked for leaks", "values are gaps"):
        assert words in doubted and words not in plain
