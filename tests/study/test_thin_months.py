"""Months with too few stocks to trade."""

import polars as pl
import pytest
from support import linear_frame

import cavb
from cavb.report.summary.deciles import idle_months

MONTH = pl.col("date").rank("dense")
SORTED = ("long_only", "long_short", "buffered", "delayed")


def run(frame, out=None, **settings):
    window = {"train_months": 20, "val_months": 10, "test_months": 30, "timing": "aligned"}
    return cavb.run(frame, out, models="ipca", factors=2, quiet=True, jobs=1, **window | settings)


def test_months_of_three_stocks_are_spent_in_cash_and_counted():
    frame = linear_frame(4, stocks=30)[0]
    assert not idle_months(run(frame))
    study = run(frame.filter(~MONTH.is_between(40, 45) | (pl.col("id") <= 3)), rules=True)
    stocks = study.forecasts.group_by("month").len()
    records = study.portfolios.join(stocks, "month")
    assert records["portfolio"].n_unique() == 7
    assert not records.filter(len=3)["gross"].abs().sum()
    assert (records.filter(len=30, portfolio="long_short")["gross"] != 0).all()
    assert study.metrics["sharpe_long_short"][0] is not None
    (line,) = idle_months(study)
    assert "not traded in 6 of the 30 test months" in line and "hold cash" in line


@pytest.mark.filterwarnings("error")
def test_a_panel_that_is_mostly_thin_keeps_its_r2_and_a_whole_report(tmp_path):
    frame = linear_frame(4)[0].filter((MONTH > 50) | (pl.col("id") <= 25))
    study = run(frame, tmp_path, rules=True)
    scores = study.metrics.row(0, named=True)
    assert [scores[f"sharpe_{name}"] for name in SORTED] == [None] * 4
    assert scores["total_r2"] > 0.5 and scores["sharpe_mean_variance"] is not None
    assert "20 of the 30 test months" in idle_months(study)[0]
    assert "their scores are blank" in idle_months(study)[0]
    assert "fewer than 30 stocks to rank" in (tmp_path / "report.html").read_text()


def test_stocks_are_counted_after_the_screen_and_a_giant_is_named():
    caps = pl.when(pl.col("id") <= 20).then(1e3 * 3.0 ** (pl.col("id") % 4)).otherwise(1.0)
    study = run(linear_frame(4)[0].with_columns(mktcap=caps), weighting="value", exclude="mktcap")
    assert "One stock is over half of a value-weighted decile" in idle_months(study)[0]
    screened = study.rescore(microcaps=False)
    assert study.metrics["sharpe_long_short"][0] is not None
    assert screened.metrics["sharpe_long_short"][0] is None
    assert "without microcaps) are not traded in 30 of" in idle_months(screened)[0]


def test_a_forecast_of_few_stocks_holds_none_and_says_why():
    frame = linear_frame(4, stocks=25)[0]
    model = cavb.fit(frame, model="ipca", factors=2, timing="aligned", end="2004-06", quiet=True)
    found = model.predict(frame, rule="buffered")
    assert found.stocks["forecast"].std() > 0 and not found.stocks["weight"].abs().sum()
    assert "deciles need 30" in str(found)
