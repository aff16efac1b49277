"""Scores by size and by sector, against longhand computations one group at a time."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from support import panel_of, windows

from cavb.evaluation.groups.grouping import size_groups
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.panel import month_end
from cavb.settings.study import StudySettings
from cavb.storage.tables import NO_GROUP, stack
from cavb.study.stages.score import Scorer


def market(seed, months=40, stocks=150):
    """Stocks that come, go and change groups. `signal` pays only in the smallest third."""
    rng = np.random.default_rng(seed)
    shape = months, stocks
    columns = {
        "date": month_end(2000 * 12 + np.indices(shape)[0]),
        "id": np.indices(shape)[1],
        "signal": rng.normal(size=shape).round(1),
        "noise": rng.normal(size=shape),
        "mktcap": np.exp(rng.normal(size=stocks) + rng.normal(0, 0.2, shape)),
        "sector": np.where(rng.random(shape) < 0.05, "c", rng.choice(["a", "b"], stocks)),
        "spread": rng.uniform(0.001, 0.01, shape),
        "traded": rng.uniform(1e5, 1e6, shape),
        "rf": np.full(shape, 0.004),
        "luck": rng.random(shape),
    }
    frame = pl.DataFrame({name: values.ravel() for name, values in columns.items()})
    luck, cap = pl.col("luck"), pl.col("mktcap")
    frame = frame.filter(luck > 0.03).with_columns(
        mktcap=pl.when(luck < 0.98).then(cap), sector=pl.when(luck > 0.05).then("sector")
    )
    third = (3 * (cap.rank() - 0.5) / cap.count()).floor().over("date")
    size = third.replace_strict([0, 1, 2], ["small", "medium", "large"], default=NO_GROUP)
    paid = 0.02 * pl.col("signal") * (size == "small")
    returns = pl.when(~luck.is_between(0.5, 0.52)).then(paid + rng.normal(0, 0.08, len(frame)))
    return frame.with_columns(ret=returns), size


SIDES = {"sector_column": "sector", "spread_column": "spread", "volume_column": "traded"}
READING = {"timing": "aligned", "characteristics": ["signal", "noise"], **SIDES}


@pytest.fixture(scope="module")
def planted(run):
    frame, size = market(0)
    own = frame.select(month="date", id="id", forecast=pl.col("signal") / 150)
    window = {"train_months": 10, "val_months": 0, "test_months": 30}
    study = run(frame, forecasts={"mine": own}, factors=1, check_returns=False, **window | READING)
    groups = frame.select(
        "id", month="date", size=size, sector=pl.col("sector").fill_null(NO_GROUP)
    )
    return study, study.forecasts.join(groups, ["month", "id"], maintain_order="left")


def test_a_signal_planted_in_small_stocks_shows_only_there(planted):
    found = planted[0].by_size.filter(model="mine")
    for score in ("rank_correlation", "predictive_r2_demeaned", "sharpe_long_short_gross"):
        assert found.filter(pl.col("low") > 0, score=score)["group"].to_list() == ["small"]


@pytest.mark.parametrize("by", ["size", "sector"])
def test_each_groups_scores_are_those_of_its_rows(planted, by):
    study, rows = planted
    scores = getattr(study, f"by_{by}").filter(model="ipca")
    assert set(scores["group"]) == set(rows[by])
    for (group,), own in rows.filter(model="ipca").drop_nulls("realized").group_by(by):
        found = dict(scores.filter(group=group).select("score", "estimate").rows())
        own = own.with_columns(pl.col("realized", "fitted", "forecast").cast(float))
        both = pl.col("realized", "forecast")
        centred = own.with_columns(both - both.mean().over("month"))
        for score, table, column in (
            ("total_r2", own, "fitted"),
            ("predictive_r2", own, "forecast"),
            ("predictive_r2_demeaned", centred, "forecast"),
        ):
            errors = ((table["realized"] - table[column]) ** 2).sum()
            assert found[score] == pytest.approx(1 - errors / (table["realized"] ** 2).sum())
        months = [each for each in own.partition_by("month") if len(each) > 1]
        ranks = [spearmanr(each["forecast"], each["realized"])[0] for each in months]
        assert found["rank_correlation"] == pytest.approx(np.mean(ranks))


def test_groups_add_up_to_the_whole(planted):
    study = planted[0]
    sums = study._table("group_scores.parquet").filter(model="ipca")
    for by in ("size", "sector"):
        months = (
            sums.filter(by=by).group_by("month", maintain_order=True).agg(pl.sum("^.*_errors$"))
        )
        for score in ("total_r2", "total_r2_cross_fitted", "predictive_r2"):
            whole = study.losses.filter(model="ipca", score=score)["errors"].to_numpy()
            assert months[f"{score}_errors"].to_numpy() == pytest.approx(whole)
        parts = getattr(study, f"by_{by}").filter(model="mine")
        for score in ("mean_chosen_gross", "mean_chosen", "turnover_chosen"):
            whole = study.overall.filter(model="mine", score=score)["estimate"].item()
            assert parts.filter(score=score)["estimate"].sum() == pytest.approx(whole)


@pytest.mark.parametrize(("seed", "every"), [(1, 1), (2, 3)])
def test_a_groups_deciles_are_the_backtest_of_forecasts_for_its_stocks_alone(seed, every):
    panel = panel_of(market(seed, months=14)[0], **READING)
    sample = Sample(windows(panel, 6, 14))
    scorer = Scorer(sample, StudySettings(rebalance_months=every))
    forecast = np.random.default_rng(seed).normal(size=len(sample.realized)).round(1)
    blank = np.full(len(forecast), np.nan)

    def table(name, forecast):
        parts = scorer.score(Predictions(blank, blank, forecast)).parts
        rows = stack(((("m", 0), part) for part in parts if part[0] == name), pl.Int64())[name]
        return rows.filter(portfolio="long_short").collect()

    grouped = table("group_backtests.parquet", forecast)
    sectors = panel.sectors[sample.whole.rows]
    small = np.concatenate(sample.each_month(size_groups, sample.caps)) == 0
    for group, inside in (("a", sectors == "a"), ("c", sectors == "c"), ("small", small)):
        alone = table("backtests.parquet", np.where(inside, forecast, np.nan))
        found = grouped.filter(group=group)
        assert alone["turnover"].sum() > 0 or group == "c"
        for name in ("gross", "turnover", "spread", "unit_impact", "short"):
            assert found[name].to_numpy() == pytest.approx(alone[name].to_numpy(), rel=1e-5)


def test_groups_follow_the_months_the_costs_and_the_weighting(planted):
    study = planted[0]

    def small(study, score="mean_long_short"):
        return study.by_size.filter(model="mine", group="small", score=score)["estimate"].item()

    saved = 12 * 0.001 * small(study, "turnover_long_short")
    assert small(study.rescore(cost_bps=20)) == pytest.approx(small(study) + saved)
    halves = study.between(last=study.months[14]), study.between(study.months[15])
    assert np.mean([small(half) for half in halves]) == pytest.approx(small(study))
    for other in (halves[0], study.rescore(weighting="value"), study.rescore(aum=1e6)):
        assert small(other) != pytest.approx(small(study))


@pytest.mark.slow
def test_the_report_shows_each_split_and_exports_it(planted, tmp_path):
    study = planted[0]
    study.save_report(tmp_path / "report.html", tables=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for by in ("period", "size", "sector"):
        frame = getattr(study, f"by_{by}")
        assert pl.read_csv(tmp_path / f"by_{by}.csv").shape == frame.shape
        assert f"Scores of mine by {by}" in page
        ranks = frame.filter(score="rank_correlation")["estimate"]
        assert all(f">{value:z.3f}<" in page.replace("−", "-") for value in ranks)
    assert "small" in study.figure("subsamples").layout.yaxis.ticktext


def test_thirds_are_even_and_keep_ties_together():
    assert size_groups(np.array([6, 5, np.nan, 1, 2, 3, 4, 0])).tolist() == [2, 2, 3, 0, 0, 1, 1, 3]
    assert size_groups(np.array([1.0, 2, 2, 2, 2, 9])).tolist() == [0, 1, 1, 1, 1, 2]
