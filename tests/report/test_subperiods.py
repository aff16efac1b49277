"""A study cut to some months, against a study that tested only those months."""

import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import small_simulation
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.report.contents import EXHIBITS
from cavb.report.selection import LeftOut
from cavb.report.summary.failures import failures

STORED = Path(__file__).parents[1] / "stored"
WINDOW = {"train_months": 20, "val_months": 4, "test_months": 12, "rules": False}


@pytest.fixture(scope="module")
def patchy():
    """Forecasts and fitted values that cover more of the stocks as time goes on."""
    rows = small_simulation().panel.select(forecast_month="date", id="id", ret="ret").drop_nulls()
    noise = np.random.default_rng(0).normal(size=(3, len(rows)))
    rows = rows.with_columns(forecast=0.003 * noise[0], fitted=0.5 * pl.col("ret") + noise[1] / 20)
    time = pl.col("forecast_month").rank() / pl.len()
    return rows.filter(pl.lit(noise[2]) < 3 * time - 1).drop("ret")


@pytest.fixture(scope="module")
def whole(run, patchy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return run(out=folder, forecasts={"mine": patchy}, **WINDOW), folder


@pytest.fixture(scope="module")
def ends(whole):
    """From the start of the second window to the middle of the fourth."""
    return [f"{whole[0].months[place]:%Y-%m}" for place in (12, 41)]


def test_a_subperiod_equals_a_study_that_tested_only_those_months(run, whole, patchy, ends):
    part = whole[0].between(*ends)
    alone = run(forecasts={"mine": patchy}, test_start=ends[0], end=ends[1], **WINDOW)
    assert part.manifest["windows"] == alone.manifest["windows"]
    assert part.months == alone.months
    for name in ("forecasts", "losses", "rank_correlations", "decay", "deciles", "pricing_errors"):
        assert len(getattr(alone, name))
        assert_frame_equal(getattr(part, name), getattr(alone, name), abs_tol=1e-9)
    # Betas depend on the fit that the factors were aligned with, and alphas hardly do.
    assert_frame_equal(*(s.asset_alphas.drop("^beta_.*$") for s in (part, alone)), abs_tol=1e-3)
    # A study of its own buys its first holdings with cash, and has no earlier signal to delay.
    differ = "^.*(turnover|delayed|sharpe_long_only$|sharpe_long_short$|tangency$|_long_only).*$"
    assert_frame_equal(part.metrics.drop(differ), alone.metrics.drop(differ), abs_tol=1e-9)
    later = (pl.col("month") > part.months[0]) & pl.col("portfolio").str.starts_with("long")
    assert_frame_equal(part.portfolios.filter(later), alone.portfolios.filter(later))
    same = pl.col("score").str.contains("r2|rank|long_short_gross")
    for name in ("intervals", "comparisons", "by_period", "by_size"):
        assert_frame_equal(*(getattr(s, name).filter(same) for s in (part, alone)), abs_tol=1e-9)
    assert part.fits["window"].unique().len() == 3


@pytest.mark.parametrize("seed", range(3))
def test_its_scores_are_those_of_the_rows_of_any_months(whole, seed):
    first, last = np.random.default_rng(seed).integers([0, 26], [22, 48])
    ends = [f"{whole[0].months[place]:%Y-%m}" for place in (first, last)]
    study, part = whole[0], whole[0].between(*ends)
    month = pl.col("month").dt.strftime("%Y-%m")
    for row in part.metrics.rows(named=True):
        rows = study.forecasts.filter(month.is_between(*map(pl.lit, ends)), model=row["model"])
        assert row["stock_months"] == len(rows)
        r, f = rows.select("realized", "forecast").drop_nulls().cast(float).to_numpy().T
        assert row["predictive_r2"] == pytest.approx(1 - ((r - f) ** 2).sum() / (r**2).sum())
        net = study.portfolios.filter(
            month.is_between(*map(pl.lit, ends)), model=row["model"], portfolio="long_short"
        )["net"]
        assert row["sharpe_long_short"] == pytest.approx(12**0.5 * net.mean() / net.std())


def test_it_combines_with_rescoring_in_either_order(whole, ends, factor_table):
    changes = {"cost_bps": 5, "weighting": "value", "factor_file": factor_table}
    study = whole[0]
    one, other = study.between(*ends).rescore(**changes), study.rescore(**changes).between(*ends)
    for name in ("metrics", "alphas", "by_period", "by_size"):
        assert_frame_equal(getattr(one, name), getattr(other, name))
    assert one.alphas["months"].max() == 30
    for unlike in (study.between(*ends), study.rescore(**changes)):
        assert unlike.metrics["sharpe_long_short"][0] != one.metrics["sharpe_long_short"][0]
    assert one.between(last=ends[0]).alphas["alpha"].count() == 0


@pytest.mark.slow
def test_months_that_a_factor_file_lacks_have_no_alphas(whole, factor_table, tmp_path):
    study = whole[0]
    early = factor_table.filter(pl.col("date") <= study.months[25])
    part = study.rescore(
        factor_file=early, test_assets=early.drop("RF"), test_asset_returns="excess"
    )
    part.between(study.months[26]).save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "the factor file has none of these months" in page


def test_what_was_stored_for_all_months_is_left_out_with_its_reason(whole, ends):
    study, key = whole[0], ("ipca", 2)
    part = study.between(*ends)
    assert len(study.importance) and part.importance.is_empty()
    with pytest.raises(LeftOut, match=f"only for all test months, {study.period}"):
        EXHIBITS["importance"].shown(part, key)
    with pytest.raises(LeftOut, match="no quantiles"):
        EXHIBITS["calibration"].shown(part, key)


class FailsLate:
    """Its fit fails once the training months are not the first ones."""

    def fit(self, train):
        if train.months.start:
            raise ValueError("no luck")

    def predict(self, past):
        return past.characteristics[:, 0] / 100


def test_a_failure_in_other_months_still_explains_why_a_model_has_no_scores(run):
    study = run(models=["ipca", ("late", FailsLate())], rules=False)
    early = study.between(None, study.months[5])
    assert early.fits.filter(model="ipca")["window"].n_unique() == 1
    assert len(study.failed) == 1 and early.failed.equals(study.failed)
    assert "It has no scores" in failures(early)[0]


def test_the_command_reports_on_those_months_and_changes_no_table(whole, ends, tmp_path):
    study, folder = whole[0], shutil.copytree(whole[1], tmp_path / "study")
    tables = [path for path in folder.glob("*.*") if path.suffix in (".csv", ".parquet", ".json")]
    before = [path.read_bytes() for path in tables]
    split = f"{study.months[20]:%Y-%m}"
    options = ["--from", ends[0], "--to", ends[1], "--breaks", split, "--cost-bps", "5"]
    out = ["--out", str(page := tmp_path / "part.html")]
    found = CliRunner().invoke(app, ["report", str(folder), *options, *out])
    assert found.exit_code == 0, found.exception
    assert [path.read_bytes() for path in tables] == before
    text = page.read_text(encoding="utf-8")
    assert f"{split} to {ends[1]}" in text
    assert "SUBPERIOD" in text
    drawn = set(re.findall(r'"(\d{4}-\d\d)"', "".join(re.findall(r'"months": ?\[\[.*?]]', text))))
    assert (min(drawn), max(drawn)) == tuple(ends)


def test_periods_are_halves_or_your_own_and_each_is_what_between_gives(whole):
    study = whole[0]
    assert [len(each) for each in study.subperiods] == [24, 24]
    own = study.split_at(study.months[30], f"{study.months[5]:%Y-%m}")
    assert [len(each) for each in own.subperiods] == [5, 25, 18]
    assert own.rescore(cost_bps=1).subperiods == own.subperiods
    part = study.between(study.months[5], study.months[29])
    found = own.by_period.filter(group=str(part.period))
    both = part.intervals.drop_nulls("estimate").join(found, ["model", "k", "score"], "left")
    for name in ("estimate", "low", "high", "p_value"):
        assert both[name].to_numpy() == pytest.approx(both[f"{name}_right"].to_numpy(), nan_ok=True)
    assert own.by_period.filter(months=18)["p_value"].count() == 0


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_study_of_any_format_can_be_cut(version, tmp_path):
    study = cavb.load(STORED / f"format-{version}" / "study")
    part = study.between(study.months[2]).rescore(cost_bps=10)
    rows = study.forecasts.filter(
        pl.col("month") >= study.months[2], model=part.metrics["model"][0]
    )
    r, f = rows.select("realized", "forecast").drop_nulls().cast(float).to_numpy().T
    assert part.metrics["predictive_r2"][0] == pytest.approx(1 - ((r - f) ** 2).sum() / (r @ r))
    assert part.pricing_errors.is_empty() and part.by_size.is_empty() and len(part.by_period)
    part.save_report(tmp_path / "report.html")


@pytest.mark.slow
def test_one_month_is_enough_for_a_report(managed, tmp_path):
    study = cavb.load(managed)
    study.between(study.months[4], study.months[4]).save_report(tmp_path / "report.html")
    untraded = study.portfolios.filter(portfolio="long_short", turnover=0)
    month = untraded["month"][0]
    held = study.between(month, month).economics.filter(portfolio="long_short")
    assert held["mean_gross"][0] == pytest.approx(12 * untraded["gross"][0])
    assert study.between("1900-01", date(2900, 1, 1)) is study


@pytest.mark.parametrize(
    ("cut", "cause"),
    [
        (lambda study: study.between("2990-01"), "no test month from 2990-01"),
        (lambda study: study.between(last="1900-01"), "no test month up to 1900-01"),
        (lambda study: study.between("2001-02", "2001-01"), "is after the last"),
        (lambda study: study.between("March"), "not a month"),
        (lambda study: study.between(2005), "not a month"),
        (lambda study: study.split_at(study.months[0]), "does not split"),
    ],
)
def test_months_that_make_no_sense_are_refused(whole, cut, cause):
    with pytest.raises(cavb.CavbError, match=cause):
        cut(whole[0])
