"""A user's own forecasts, and a file of observed factors."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import small_simulation

from cavb.errors import DataError

SAME = ["total_r2", "predictive_r2", "predictive_r2_managed", "sharpe_long_short", "sharpe_delayed"]


@pytest.fixture(scope="module")
def study(run):
    return run(small_simulation())


@pytest.fixture(scope="module")
def own(study):
    return study.forecasts.filter(model="ipca").select("month", "id", "forecast", "fitted")


def test_the_same_forecasts_score_the_same_however_they_come(run, own, tmp_path):
    saved = own.sample(fraction=1, shuffle=True, seed=0).rename(str.upper)
    saved.write_csv(tmp_path / "My Model.csv", separator=";", decimal_comma=True, include_bom=True)
    formed = own.with_columns(date=pl.col("month").dt.offset_by("-1mo")).drop("month", "fitted")
    several = pl.concat(
        [
            own.with_columns(model=pl.lit("ipca")),
            own.with_columns(pl.col("forecast") * 1024, model=pl.lit("=z <b>score")),
        ]
    )
    found = run(forecasts=[tmp_path / "My Model.csv", formed.to_pandas(), several])
    metrics = found.metrics
    assert metrics["model"].to_list() == ["ipca", "my-model", "own", "own-ipca", "z-b-score"]
    fitted, *entered = metrics.select(SAME).rows()
    assert entered == [
        fitted,
        (None, *fitted[1:]),
        fitted,
        (fitted[0], None, None, *fitted[3:]),
    ]
    assert metrics["total_r2_cross_fitted"].null_count() == 4
    assert found.confidence_sets["included"].all()
    for words in ("the month after its date", "has no total R²", "too large to be decimal returns"):
        assert words in str(found)


def test_gaps_are_neither_bought_nor_sold_and_a_peek_is_doubted(run, study, tmp_path):
    peek = study.forecasts.filter(pl.col("id") % 4 > 0, model="ipca")
    peek.select("month", "id", forecast=pl.col("realized") / 2).write_parquet(
        tmp_path / "p.parquet"
    )
    (tmp_path / "study.toml").write_text('forecasts = "p.parquet"')
    found = run(config=tmp_path / "study.toml")
    assert (found.weights.filter(model="p")["id"] % 4 > 0).all()
    gaps = found.metrics["stock_months"][0] - peek["realized"].count()
    assert f"It lacks {gaps:,} of" in str(found) and "R² of p is above 2%" in str(found)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda own: own.drop("forecast"), "no column 'forecast'"),
        (lambda own: own.with_columns(pl.col("id") + 10**6), "30 test months .* ids such as 100"),
        (
            lambda own: own.filter(pl.col("month").dt.year() < 2022),
            r"12 test months \(first: 2022-01",
        ),
        (lambda own: pl.concat([own, own.head(1).with_columns(pl.col("forecast") + 1)]), "twice"),
    ],
)
def test_bad_forecasts_are_refused_before_any_work(run, own, tmp_path, change, words):
    with pytest.raises(DataError, match=words):
        run(None, tmp_path / "study", forecasts=change(own))
    assert not (tmp_path / "study").exists()


def test_the_true_model_is_scored_but_does_not_compete(study):
    truth = study.metrics.filter(model="truth").row(0, named=True)
    assert truth["total_r2_cross_fitted"] == truth["total_r2"] > study.metrics["total_r2"][0]
    assert truth["sharpe_delayed"] is not None and truth["sharpe_tangency"] is None
    assert study.confidence_sets.is_empty() and "truth" in study.comparisons["rival"]
    assert "ipca at K=2 has a total R² of" in str(study)


def test_alphas_regress_the_months_that_the_file_covers(run, study, factor_table, tmp_path):
    covered = factor_table.head(-4)
    found = study.rescore(factor_file=covered).alphas
    row = found.filter(model="ipca", portfolio="delayed").row(0, named=True)
    record = study.portfolios.filter(model="ipca", portfolio="delayed")
    record = record.join(covered, left_on="month", right_on="date")
    design = record.select("market", "noise", one=1.0).to_numpy()
    expected = 12 * np.linalg.lstsq(design, record["gross", "net"].to_numpy())[0][-1]
    assert [row["alpha_gross"], row["alpha"]] == pytest.approx(expected)
    assert row["months"] == 25 and study.alphas.is_empty()

    lines = [f"{d:%Y%m},{100 * m:8.3f},{100 * n:8.3f},0.10" for d, m, n, _ in covered.rows()]
    french = ["This file was created using the 202512 CRSP database.", "", ",Mkt-RF,SMB,RF", *lines]
    (tmp_path / "french.csv").write_text(
        "\r\n".join([*french, "", " Annual Factors: January-December"])
    )
    stored = run(small_simulation(), factor_file=tmp_path / "french.csv")
    assert_frame_equal(stored.alphas, found)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: table.with_columns(pl.col("market") * 100), "'market' .* look like percent"),
        (lambda table: table.head(-20), "in 10 of the test months"),
        (lambda table: table.select("date", "RF"), "has no factor"),
    ],
)
def test_a_bad_factor_file_is_refused(study, factor_table, change, words):
    with pytest.raises(DataError, match=words):
        study.rescore(factor_file=change(factor_table))


@pytest.mark.filterwarnings("error")
def test_forecasts_that_never_differ_hold_nothing_and_leave_a_whole_report(
    run, own, factor_table, tmp_path
):
    flat = own.select("month", "id", forecast=0.01)
    found = run(None, tmp_path, forecasts={"flat": flat}, factor_file=factor_table)
    scores = found.metrics.select("sharpe_long_short", "rank_correlation", "turnover_long_short")
    assert scores.row(1) == (None, None, 0)
    assert found.alphas.filter(model="flat", portfolio="long_short")["alpha"][0] is None
    assert "the forecasts are the same for all stocks" in (tmp_path / "report.html").read_text()
