"""Real files, as they are published."""

import polars as pl
import pytest
from data.made_up import load

import cavb
from cavb.data import read_series
from cavb.errors import DataError

pytestmark = pytest.mark.real_data
FRENCH = "F-F_Research_Data_Factors_CSV.zip"


def test_real_stocks_pass_with_the_lag_and_are_refused_without(real_data):
    checks = load(real_data / "us_stocks.parquet").checks
    assert sum(checks["rows_used"].values()) == checks["rows_read"] == 727_786
    with pytest.raises(DataError, match=r"aligned, mom1m in us_stocks.parquet is a copy"):
        load(real_data / "us_stocks.parquet", timing="aligned")


def test_forward_returns_of_real_stocks_are_refused(real_data):
    stocks = pl.scan_parquet(real_data / "us_stocks.parquet").select("date", "id", "ret", "beta")
    forward = pl.col("ret").log1p().rolling_sum(12).shift(-12).over("id", order_by="date")
    with pytest.raises(DataError, match=r"x looks like a forward return.*\n.*--exclude x\."):
        load(stocks.with_columns(x=forward).collect())


def test_the_french_zip(real_data):
    table = read_series(real_data / FRENCH, "factors")
    assert table["month"].to_list() == list(range(12 * 1926 + 6, 12 * 2026))
    assert table["RF"][0] == pytest.approx(0.0022)


def test_signal_doc_selects_179_signals(real_data):
    doc = pl.read_csv(real_data / "SignalDoc.csv", infer_schema=False)
    names = doc.filter(pl.col("Cat.Signal") == "Predictor")["Acronym"]
    keys = pl.DataFrame({"permno": 1, "date": [200001, 200002]})
    crsp = keys.with_columns(ret=0.01, prc=9, shrout=9, dlret=None, dlstcd=None)
    signals = keys.with_columns(pl.lit(0.5).alias(name) for name in names)
    panel = cavb.prepare("osap", signals, crsp=crsp, signal_doc=real_data / "SignalDoc.csv").panel
    assert (len(names), len(panel.columns[5:])) == (212, 179)


def test_daily_prices_agree_with_the_monthly_panel_of_the_same_stocks(real_data):
    daily = cavb.prepare("daily", real_data / "us_daily_prices.zip", risk_free=real_data / FRENCH)
    assert cavb.check(daily.panel).checks["stocks"] == 40
    ours = daily.panel.with_columns(pl.col("id").str.to_uppercase())
    both = ours.join(pl.read_parquet(real_data / "us_stocks.parquet"), on=["id", "date"])
    for name in ("ret", "mom12m", "high52", "retvol", "illiq"):
        pair = both.select(name, f"{name}_right").drop_nulls()
        assert pair.select(pl.corr(*pair.columns, method="spearman")).item() > 0.999


@pytest.mark.parametrize("name", ["us_stocks.parquet", "taiwan_stocks.parquet"])
def test_real_panels_and_small_samples_of_them_pass(real_data, name):
    panel = pl.read_parquet(real_data / name)
    assert load(panel).checks["rows_dropped"] == {}
    for seed, stocks in enumerate([10, 20, 50, 100, 300]):
        ids = panel["id"].unique().sort().sample(stocks, seed=seed)
        load(panel.filter(pl.col("id").is_in(ids.implode())))


def test_a_few_years_of_real_stocks_pass(real_data):
    load(real_data / "us_stocks.parquet", start="2000-01", end="2004-12")
    panel = pl.read_parquet(real_data / "taiwan_stocks.parquet")
    for year in range(2005, 2016):
        years = panel.filter(pl.col("date").dt.year().is_between(year, year + 1))
        ids = years["id"].unique().sort().sample(100, seed=year)
        load(years.filter(pl.col("id").is_in(ids.implode())))
