"""Fitting on all the history, saving, and forecasting next month."""

import json
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import BRIEF, WINDOW, cavb_command, small_simulation

import cavb
from cavb.errors import DataError, FolderError, SettingsError

FRAME = small_simulation().panel
# The first window of the studies here fits on returns up to this month.
FITTED = date(2021, 4, 30)


def fit(out=None, frame=FRAME, **settings):
    defaults = {
        "model": "ipca",
        "factors": 2,
        "end": "2021-04",
        "val_months": 12,
        "jobs": 1,
        "quiet": True,
    }
    return cavb.fit(frame, out, **defaults | settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    fit(folder, refit=False)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return cavb.load_model(folder)


@pytest.mark.slow
def test_a_saved_ensemble_gives_the_studys_forecasts_in_a_new_process(tmp_path):
    FRAME.write_parquet(tmp_path / "panel.parquet")
    own = {"model": {"cavb-plus": BRIEF}, "premium": "expanding", "seeds": 2, "factors": 2}
    study = cavb.run(FRAME, models="cavb-plus", end="2021-12", quiet=True, jobs=1, **WINDOW | own)
    fit(tmp_path / "model", **own | {"model": "cavb-plus", "options": BRIEF})
    for end, month in (("2021-04", date(2021, 5, 31)), ("2021-09", date(2021, 10, 31))):
        options = "--end", end, "--out", "next.parquet"
        assert (
            cavb_command("predict", "model", "panel.parquet", *options, cwd=tmp_path).returncode
            == 0
        )
        found = pl.read_parquet(tmp_path / "next.parquet")
        expected = study.forecasts.filter(month=month).select("id", "month", "forecast")
        assert_frame_equal(found[expected.columns], expected, check_dtypes=False, abs_tol=1e-8)
        if end == "2021-04":
            held = study.weights.filter(month=month, portfolio="chosen")["id", "weight"]
            found = found.filter(pl.col("weight") != 0)["id", "weight"]
            assert_frame_equal(found, held, check_dtypes=False, abs_tol=1e-5)


def test_new_months_update_the_premium_as_a_study_does(model):
    study = cavb.run(FRAME, models="ipca", factors=2, quiet=True, **WINDOW | {"test_months": 20})
    found = model.predict(FRAME, end="2022-11")
    expected = study.forecasts.filter(month=date(2022, 12, 31))
    np.testing.assert_allclose(found.stocks["forecast"], expected["forecast"], atol=1e-8)
    assert len(found.factors) == 71
    premia = found.factors.drop("month").tail(60).mean().row(0)
    np.testing.assert_allclose(found.covariance["premium"], premia)


def test_the_columns_agree_with_each_other(model):
    forecast = model.predict(FRAME)
    stocks = forecast.stocks
    assert stocks["month"].unique().to_list() == [date(2023, 1, 31)]
    latest = FRAME.filter(pl.col("mktcap").is_not_null(), date=date(2022, 12, 31))
    assert stocks["id"].to_list() == sorted(latest["id"])
    loadings, risk = stocks.select("^loading_.*$").to_numpy(), forecast.covariance
    np.testing.assert_allclose(stocks["forecast"], loadings @ risk["premium"].to_numpy())
    common = ((loadings @ risk.select("^factor_.*$").to_numpy()) * loadings).sum(axis=1)
    np.testing.assert_allclose(stocks["volatility"] ** 2, common + stocks["own_volatility"] ** 2)
    assert (np.diff(stocks.select("^q..$").to_numpy()) > 0).all()
    assert stocks["weight"].abs().sum() == pytest.approx(2)
    assert "for 2023-01" in str(forecast) and "2 factors" in str(model)


@pytest.mark.slow
def test_by_default_a_fit_learns_from_every_month(model):
    whole, bare = fit(), fit(val_months=0, refit=False)
    np.testing.assert_allclose(*(each.predict(FRAME).stocks["forecast"] for each in (whole, bare)))
    for other in (model, fit(train_months=20)):
        assert not other.predict(FRAME).stocks.equals(whole.predict(FRAME).stocks)


def test_later_rows_and_the_files_layout_change_nothing(model):
    expected = model.predict(FRAME, end="2021-08").stocks
    cut = FRAME.filter(pl.col("date").is_between(date(2020, 6, 1), date(2021, 8, 31)))
    other = cut.select(*cut.columns[::-1], extra=pl.col("ret") * 2).rename(str.upper).reverse()
    assert_frame_equal(model.predict(other).stocks, expected, check_exact=True)


def test_the_latest_rows_alone_are_enough_only_just_after_the_fit(model):
    forecast = model.predict(FRAME.filter(date=FITTED))
    assert forecast.stocks["forecast"].equals(
        model.predict(FRAME, end="2021-04").stocks["forecast"]
    )
    assert np.isfinite(forecast.stocks.drop("id", "month", "^reason_.$").to_numpy()).all()
    assert "no recent returns" in str(forecast)
    with pytest.raises(DataError, match=r"lacks the months since the fit.*\n.*from 2021-01 on"):
        model.predict(FRAME.filter(date=date(2022, 12, 31)))


def test_aligned_rows_with_blank_returns_are_next_month(model):
    keys = pl.col("date").dt.offset_by("1mo").dt.month_end()
    aligned = (
        FRAME.drop("ret")
        .with_columns(keys)
        .join(FRAME["date", "id", "ret"], ["date", "id"], "left")
    )
    other = fit(frame=aligned, timing="aligned", refit=False)
    for end in ({}, {"end": "2021-06"}):
        np.testing.assert_allclose(
            other.predict(aligned, **end).stocks["forecast"],
            model.predict(FRAME, **end).stocks["forecast"],
        )


def test_trades_run_from_the_holdings_and_close_what_has_gone(model, tmp_path):
    plain = model.predict(FRAME).stocks
    near = plain.sort("forecast")["id"][-15]
    (tmp_path / "held.csv").write_text(f"My book\n\nID;Weight\n{near};0,25\n\n1;-0,5\n")
    stocks = model.predict(FRAME, holdings=tmp_path / "held.csv", cost_bps=10).stocks
    assert stocks.tail(1)["id", "forecast", "weight", "trade"].row(0) == (1, None, 0, 0.5)
    assert stocks.filter(id=near)["weight", "trade"].row(0) == (0, -0.25)
    assert stocks["cost"].sum() == pytest.approx(2.75 * 0.001)
    buffered = model.predict(FRAME, holdings=tmp_path / "held.csv", rule="buffered").stocks
    assert buffered.filter(id=near)["weight"][0] > 0
    optimal = model.predict(FRAME, rule="mean_variance", cost_bps=0).stocks
    again = model.predict(FRAME, rule="mean_variance", holdings=optimal).stocks
    assert again["trade"].abs().sum() < 1e-6 < optimal["weight"].abs().sum()


@pytest.mark.parametrize(
    ("ids", "weights", "words"),
    [
        ([1, 1], ["0.1", "0.2"], "an id twice"),
        ([1, 2], ["0.1", "5%"], "not a number"),
        (["A", "B", "Total"], ["0.1", "0.2", "0.3"], "a row of totals"),
        ([1, 2], ["0.1", None], "not a number"),
        ([1, 2], ["2500", "100"], "too large"),
        ([1, 2], ["0.1", "0.2"], "None of the holdings"),
    ],
)
def test_holdings_that_cannot_be_right_are_refused(model, ids, weights, words):
    with pytest.raises(DataError, match=words):
        model.predict(FRAME, holdings=pl.DataFrame({"id": ids, "weight": weights}))


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (
            FRAME.drop("beta", "value"),
            {},
            "lacks 2 characteristics that the model uses: beta, value",
        ),
        (FRAME, {"end": "2021-03"}, "has seen the answer"),
        (FRAME.filter(pl.col("date") < FITTED), {}, "has seen the answer"),
        (FRAME, {"end": "2023-03"}, "stops too early to forecast 2023-04"),
        (FRAME.head(500), {}, "reaches the model's last month"),
        (FRAME.head(-100), {}, "--end 2022-11"),
        (
            pl.concat([FRAME, FRAME.tail(1).with_columns(date=date(2023, 2, 28))]),
            {},
            "--end 2022-12",
        ),
        (FRAME.with_columns(rf=0.001), {}, "fitted without the column 'rf'"),
        (FRAME, {"macro": "macro.csv"}, "Leave --macro out"),
        (FRAME.with_columns(pl.col("ret") * 100), {}, "percent"),
    ],
)
def test_a_panel_that_would_mislead_is_refused(model, frame, options, words):
    with pytest.raises(DataError, match=words):
        model.predict(frame, **options)


def test_a_characteristic_may_be_absent_if_it_is_unused():
    model = fit(frame=FRAME.with_columns(flag=pl.col("beta").sign()))
    assert model.predict(FRAME).stocks["forecast"].is_finite().all()


@pytest.mark.slow
def test_portfolio_returns_are_needed_only_for_the_months_that_have_passed():
    table = FRAME.group_by("date").agg(a=pl.mean("ret"), b=(pl.col("ret") * pl.col("beta")).mean())
    model = fit(model="cae", options=BRIEF, portfolios=table.drop_nulls(), refit=False)
    assert model.predict(FRAME, portfolios=table).stocks["forecast"].is_finite().all()
    with pytest.raises(DataError, match="--portfolios"):
        model.predict(FRAME)
    with pytest.raises(DataError, match="in this order: a, b"):
        model.predict(FRAME, portfolios=table["date", "b", "a"])


@pytest.mark.parametrize(
    ("pattern", "change", "words"),
    [
        ("arrays-*", lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "damaged"),
        ("arrays-*", lambda data: data[:100], "damaged"),
        ("model.json", lambda data: data[:300], "damaged"),
        ("model.json", lambda data: data.replace(b'"lag"', b'"aligned"'), "edited"),
        ("model.json", lambda data: data.replace(b'version": 4', b'version": 5'), "Upgrade cavb"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(folder, tmp_path, pattern, change, words):
    (path,) = shutil.copytree(folder, tmp_path / "model").glob(pattern)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(FolderError, match=words):
        cavb.load_model(tmp_path / "model")


def test_saving_replaces_only_a_model_and_survives_being_cut_short(folder, tmp_path, monkeypatch):
    copy, other = shutil.copytree(folder, tmp_path / "model"), fit(factors=3)
    real = type(copy).replace

    def full_disk(path, target):
        if target.name == "model.json":
            raise OSError("No space left on device")
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(type(copy), "replace", full_disk)
        other.save(copy)
    assert cavb.load_model(copy).model.k == 2
    other.save(copy)
    assert cavb.load_model(copy).model.k == 3 and len(list(copy.glob("arrays*"))) == 1
    assert json.loads((copy / "model.json").read_text())["format_version"] == 4
    with pytest.raises(FolderError, match="Nothing was changed"):
        fit(tmp_path)


def test_outputs_replace_only_an_earlier_forecast(model, tmp_path):
    paths = {"factors_out": tmp_path / "f.csv", "covariance_out": tmp_path / "c.parquet"}
    for _ in range(2):
        forecast = model.predict(FRAME, tmp_path / "next.csv", **paths)
    assert_frame_equal(pl.read_parquet(tmp_path / "c.parquet"), forecast.covariance)
    assert_frame_equal(pl.read_csv(tmp_path / "f.csv", try_parse_dates=True), forecast.factors)
    with pytest.raises(SettingsError, match="not an earlier forecast, but"):
        model.predict(FRAME, tmp_path / "f.csv")
    with pytest.raises(SettingsError, match="two purposes"):
        model.predict(FRAME, tmp_path / "new.csv", factors_out=tmp_path / "." / "new.csv")
    with pytest.raises(SettingsError, match="would change the input"):
        model.predict(FRAME, tmp_path / "next.csv", holdings=tmp_path / "next.csv")


def test_an_id_that_looks_like_a_formula_stays_text(model, tmp_path):
    model.predict(FRAME.with_columns(id="=" + pl.col("id").cast(pl.String)), tmp_path / "next.csv")
    assert pl.read_csv(tmp_path / "next.csv")["id"].str.starts_with("'=").all()


def test_a_fit_takes_its_model_and_refit_from_the_file(model, tmp_path):
    (tmp_path / "fit.toml").write_text('models = ["ipca"]\n[model.ipca]\nrefit = false')
    found = fit(model=None, config=tmp_path / "fit.toml")
    assert found.predict(FRAME).stocks.equals(model.predict(FRAME).stocks)


def test_a_fit_refuses_an_unfinished_month_and_a_table_that_it_would_ignore():
    with pytest.raises(DataError, match="pass --end 2022-11"):
        fit(frame=FRAME.head(-100), end=None)
    with pytest.raises(SettingsError, match="No chosen model reads"):
        fit(macro=FRAME.group_by("date").agg(pl.mean("size")))


def test_cash_and_empty_positions_are_not_holdings(model):
    held = pl.DataFrame({"id": ["CASH", "NET", "1"], "weight": [1.0, 0.0, 0.0]})
    stocks = model.predict(FRAME, holdings=held).stocks
    assert stocks["trade"].equals(stocks["weight"]) and not stocks["forecast"].has_nulls()


def test_the_command_fits_one_model(tmp_path):
    FRAME.write_csv(tmp_path / "panel.csv")
    result = cavb_command("fit", "panel.csv", "--model", "ipca", "--out", "m", cwd=tmp_path)
    assert "returns from 2017-01 to 2022-12" in result.stdout
    with pytest.raises(SettingsError, match="one model"):
        fit(model="all")
    with pytest.raises(SettingsError, match="belongs to a study"):
        fit(weighting="value")
