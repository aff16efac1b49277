"""A user's own forecasts, and a file of observed factors."""

import numpy as np
import polars as pl
import pytest
from data.made_up import honest_panel
from polars.testing import assert_frame_equal
from support import small_simulation

import cavb
from cavb.errors import DataError

SAME = ["total_r2", "predictive_r2", "predictive_r2_managed", "sharpe_long_short", "sharpe_delayed"]


@pytest.fixture(scope="module")
def study(run):
    return run(small_simulation())


@pytest.fixture(scope="module")
def own(study):
    return study.forecasts.filter(model="ipca").select("month", "id", "forecast", "fitted")


@pytest.mark.slow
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


def test_a_stock_with_no_forecast_is_in_no_decile_and_no_r2(run, study, own, tmp_path):
    sparse = own.filter(pl.col("id") % 5 < 2)
    sparse.write_parquet(tmp_path / "p.parquet")
    own.filter(pl.col("id") % 10 == 0).write_parquet(tmp_path / "few.parquet")
    (tmp_path / "study.toml").write_text('forecasts = ["p.parquet", "few.parquet"]')
    found = run(config=tmp_path / "study.toml")
    held = found.weights.filter(model="p")
    assert (held["id"] % 5 < 2).all()
    best = pl.col("forecast").rank(descending=True).over("month") <= pl.len().over("month") // 10
    longs = held.filter(portfolio="long_only")
    assert_frame_equal(longs["month", "id"], sparse.filter(best)["month", "id"])
    assert f"It lacks {len(own) - len(sparse):,} of" in str(found)

    for name, kept in (("p", pl.col("id") % 5 < 2), ("few", pl.col("id") % 10 == 0)):
        rows = study.forecasts.filter(kept, model="ipca").drop_nulls()
        scores = found.metrics.filter(model=name).row(0, named=True)
        for score, column in (("predictive_r2", "forecast"), ("total_r2", "fitted")):
            errors = ((rows["realized"] - rows[column]) ** 2).sum()
            assert scores[score] == pytest.approx(1 - errors / (rows["realized"] ** 2).sum(), 1e-3)
        assert scores["predictive_r2_managed"] is None
        assert (scores["sharpe_long_short"] is None) == (name == "few")
    # Fewer stocks have fewer errors, which must not pass for a better forecast.
    test = found.comparisons.filter(model="p", rival="ipca", score="predictive_r2")
    assert abs(test["dm"][0]) < 3


def on_the_panels_dates(own):
    return own.select("id", "forecast", date=pl.col("month").dt.offset_by("-1mo"))


def test_a_panel_whose_date_is_called_month_leaves_no_doubt_about_timing(run, study, own):
    panel = small_simulation().panel.rename({"date": "month"})
    cut = on_the_panels_dates(own)
    clear = {
        "date": cut,
        "named": own.rename({"month": "forecast_month"}),
        "both": cut.with_columns(month=own["month"]),
        "study": study.forecasts.filter(model="ipca").drop("model", "k"),
    }
    scores = run(panel, date_column="month", forecasts=clear).metrics["sharpe_long_short"]
    assert scores.to_list() == [study.metrics["sharpe_long_short"][0]] * 5
    with pytest.raises(DataError, match=r"a month earlier\.\nKeep one date column"):
        run(panel, date_column="MONTH", forecasts=cut.rename({"date": "month"}))


def test_a_second_date_column_is_not_taken_for_the_month_forecast(run, study, own):
    cut = on_the_panels_dates(own)
    with pytest.raises(DataError, match="'date' and 'month', which disagree"):
        run(forecasts=cut.with_columns(month="date"))
    panel = small_simulation().panel.with_columns(month=pl.col("date").dt.strftime("%Y%m"))
    with pytest.raises(DataError, match="a month earlier"):
        run(panel.cast({"month": int}), forecasts=cut.rename({"date": "month"}))
    found = run(forecasts=cut.with_columns(month=pl.col("date").dt.month()))
    assert found.metrics["sharpe_long_short"][1] == study.metrics["sharpe_long_short"][0]


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        (pl.col("ret"), "just as the returns of their own month"),
        (-pl.col("ret") - pl.col("ret").shift() / 2, r"correlation of -0\.\d+ with the returns"),
        (pl.col("ret").rolling_mean(12, min_samples=1), "change with the returns of their own"),
        (pl.col("ret").cum_sum(), "change with the returns of their own"),
    ],
)
def test_a_signal_is_refused_a_month_early_and_accepted_in_step(run, signal, words):
    panel = small_simulation().panel.sort("id", "date")
    dated = panel.select("date", "id", forecast=signal.over("id") / 100)
    assert run(forecasts=dated).metrics["sharpe_long_short"][1] is not None
    with pytest.raises(DataError, match=words):
        run(forecasts=dated.rename({"date": "month"}))


def test_later_returns_are_refused_even_in_a_few_months(run, study):
    rows = study.forecasts.filter(model="ipca").drop("model", "k")
    last = pl.col("month") == pl.col("month").max()
    with pytest.raises(DataError, match="their own month"):
        run(
            forecasts=rows.with_columns(
                forecast=pl.when(last).then("realized").otherwise("forecast")
            )
        )
    ahead = pl.col("realized").shift(-1).over("id").fill_null(0)
    with pytest.raises(DataError, match="the month after theirs"):
        run(forecasts=rows.with_columns(forecast=ahead))


def test_a_wild_month_is_a_bad_score_and_not_another_unit(run, own):
    first = pl.col("month") == pl.col("month").min()
    wild = own.with_columns(forecast=pl.when(first).then(0.6).otherwise("forecast"))
    small_percent = own.with_columns(forecast=0.09 + pl.col("forecast"))
    scores = run(forecasts=[wild, small_percent]).metrics["predictive_r2"]
    assert scores[1] < -0.2 and scores[2] is None


@pytest.mark.slow
def test_ids_without_their_zeros_percent_and_another_encoding(run, study, own, tmp_path):
    code = pl.col("id").cast(pl.String).str.zfill(6)
    text = own.with_columns(model=pl.lit("Zoé")).write_csv()
    (tmp_path / "own.csv").write_bytes(text.encode("cp1252"))
    percent = own.with_columns(pl.col("forecast", "fitted") * 128)
    found = run(
        small_simulation().panel.with_columns(code),
        forecasts=[tmp_path / "own.csv", percent],
        encoding="cp1252",
    )
    assert found.metrics["model"].to_list() == ["ipca", "zoé", "own"]
    ipca, same, large = found.metrics.select(SAME).rows()
    assert same == ipca and large == (None, None, None, *ipca[3:])
    assert "If they are in percent, divide them by 100" in str(found)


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
    assert "has a total R² on stocks of" in str(study)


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
    betas = "^.*beta_.*$"  # They are named after the factors.
    assert_frame_equal(stored.alphas.drop(betas), found.drop(betas))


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
    assert scores.row(1) == (None, None, None)
    assert found.alphas.filter(model="flat", portfolio="long_short")["alpha"][0] is None
    assert found.weights.filter(model="flat").is_empty()
    assert "the forecasts are the same for all stocks" in (tmp_path / "report.html").read_text()


def test_total_returns_are_never_regressed_on_excess_factors():
    rate, excess = 0.006, honest_panel(stocks=60, months=90)
    total = excess.with_columns(pl.col("ret") + rate)
    french = excess.group_by("date").agg(pl.mean("ret").alias("Mkt-RF"), RF=rate).sort("date")

    def study_of(panel, **options):
        window = {"train_months": 30, "val_months": 10, "factors": 1, "quiet": True}
        return cavb.run(panel, models="ipca", factor_file=french, **window, **options)

    def alpha(study, portfolio):
        return study.alphas.filter(portfolio=portfolio)["alpha_gross"][0]

    known, unknown = study_of(excess, excess_returns=True), study_of(total)
    record = known.portfolios.filter(portfolio="long_only")
    market = french["Mkt-RF"].tail(len(record))
    assert alpha(known, "long_only") == pytest.approx(
        12 * np.polyfit(market, record["gross"], 1)[1]
    )
    rated = study_of(total, risk_free=french)
    assert alpha(rated, "long_only") == pytest.approx(alpha(known, "long_only"), abs=1e-6)
    assert alpha(unknown, "long_only") is None and alpha(unknown, "tangency") is None
    assert alpha(unknown, "long_short") is not None
    assert "--risk-free and that factor file" in str(unknown)
    assert "--risk-free" not in str(known)
