"""Tables with a column for each ticker give the panel of the same prices in a long table."""

import pandas as pd
import polars as pl
import pytest
from data.quotes import assert_clean, clean_panel, daily, quotes

from cavb.errors import DataError


@pytest.fixture(scope="module")
def download():
    """The frame that yfinance.download returns."""
    days = quotes().rename(str.title).to_pandas()
    return days.pivot(index="Date", columns="Ticker").rename_axis(columns=["Price", "Ticker"])


def flattened(pattern):
    return lambda frame: frame.set_axis([pattern.format(*pair) for pair in frame], axis=1)


SHAPES = {
    "by field": lambda frame: frame,
    "by ticker": lambda frame: frame.swaplevel(axis=1).sort_index(axis=1),
    "unnamed": lambda frame: frame.rename_axis(index=None, columns=[None, None]),
    "in a zone": lambda frame: frame.tz_localize("Asia/Tokyo").rename_axis(index="Datetime"),
    "Close_AA": flattened("{0}_{1}"),
    "AA.Close": flattened("{1}.{0}"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_fields_and_tickers_in_frames_and_files(shape, download, tmp_path):
    frame = SHAPES[shape](download)
    frame.to_csv(tmp_path / "prices.csv")
    for source in (frame, tmp_path / "prices.csv"):
        panel = daily(source)
        assert panel.columns == clean_panel().columns
        assert_clean(panel)


WRITERS = {
    "prices.parquet": pd.DataFrame.to_parquet,
    "prices.xlsx": pd.DataFrame.to_excel,
    "prices.csv": lambda frame, path: frame.reset_index().to_csv(path, index=False),
    "prices.csv.gz": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_ways_to_save_it(name, download, tmp_path):
    WRITERS[name](download[["Close", "Volume"]], tmp_path / name)
    assert_clean(daily(tmp_path / name))


def test_a_file_for_each_ticker_is_named_by_its_header(download, tmp_path):
    for number, ticker in enumerate(download["Close"]):
        download.loc[:, (slice(None), ticker)].to_csv(tmp_path / f"{number}.csv")
    assert_clean(daily(tmp_path))


def test_closing_prices_alone(download, tmp_path):
    closes = download["Close"]
    closes.to_csv(tmp_path / "down.csv")
    closes.T.to_csv(tmp_path / "across.csv")
    frames = (closes, closes.T, pl.from_pandas(closes.reset_index()))
    for source in (*frames, tmp_path / "down.csv", tmp_path / "across.csv"):
        assert_clean(daily(source))


def test_a_stock_that_lists_late_has_blank_cells(download):
    closes = download["Close"].copy()
    closes.loc[:"2010-06", "AA"] = None
    long = closes.stack().dropna().rename("close")
    assert daily(closes).equals(daily(long))


def test_fields_with_unknown_names_are_not_taken_for_tickers(tmp_path):
    days = quotes().select("date", "ticker", Schluss="close", Hoch="high", Tief="low")
    for (ticker,), rows in days.group_by("ticker"):
        rows.drop("ticker").write_csv(tmp_path / f"{ticker}.csv")
    for source in (days, tmp_path, tmp_path / "AA.csv"):
        with pytest.raises(DataError, match="--price-column"):
            daily(source)
    assert_clean(daily(tmp_path, price_column="Schluss", high_column="Hoch", low_column="Tief"))


def test_a_folder_in_another_encoding(tmp_path):
    names = {"date": "日期", "ticker": "股票代码", "close": "收盘", "volume": "成交量"}
    text = quotes().select(*names).rename(names).write_csv()
    (tmp_path / "prices.csv").write_text(text, "gbk")
    with pytest.raises(DataError, match="--encoding"):
        daily(tmp_path)
    assert_clean(daily(tmp_path, encoding="gbk"))
