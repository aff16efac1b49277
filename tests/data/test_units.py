"""Returns and risk-free rates in the wrong unit, in all of a panel or in a part."""

import numpy as np
import polars as pl
import pytest
from data.made_up import assert_same_panel, honest_panel, load, month_end, saved

import cavb
from cavb.errors import DataError, SettingsError

FRAME = honest_panel(stocks=80, months=70)
RET, YEAR = pl.col("ret"), pl.col("date").dt.year()
LAST = pl.col("date") == month_end(69)
RATE = 0.002 + pl.col("date").dt.month() / 10_000


def altered(where, value):
    return FRAME.with_columns(ret=pl.when(where).then(value).otherwise(RET))


def with_return(value):
    return FRAME.with_columns(FRAME["ret"].scatter(75, value))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.with_columns(RET * 100), "look like percent"),
        (FRAME.with_columns(RET + 1), "prices or gross returns"),
        (FRAME.with_columns(rf=0.4), "risk-free rate .* looks like percent"),
        (altered(YEAR >= 2004, RET + 1), "returns of 2004-01 to 2005-10 look like gross"),
        (altered(LAST, RET + 1), "returns of 2005-10 look like gross"),
        (altered(LAST & (pl.col("id") % 5 == 0), RET + 1), "returns of 2005-10 look like gross"),
        (altered(pl.col("id") == 10_007, RET + 1), r"1 stock look like gross .*\(id 10007\)"),
        (altered(YEAR == 2001, RET * 100), "returns of 2001-01 to 2001-12 look like percent"),
        (altered(pl.col("id") == 10_007, RET.abs() * 99), r"1 stock look like percent"),
        (altered(YEAR == 2001, RET / 100), "2001-01 to 2001-12 vary under a twentieth"),
        (FRAME.with_columns(RET / 100), "2000-01 to 2005-10 are too small for stocks"),
        (FRAME.head(210).with_columns(RET / 100), "are too small for stocks"),
        (altered(YEAR > 2001, RET / 100), "2002-01 to 2005-10 are too small for stocks"),
        (altered(pl.col("id") % 3 == 0, RET / 100), "27 stocks are too small for stocks"),
        *((altered(pl.col("value") > 2, code), "trades on") for code in (-1, -0.99, -0.999)),
        (FRAME.with_columns(rf=(YEAR % 3 == 0) / 100), "looks like percent.* in leaps"),
        (FRAME.with_columns(rf=0.0017 * (pl.col("date").dt.month() % 8)), "percent.* in leaps"),
        (altered(LAST, 0), "returns of 2005-10 are the same for every stock"),
        (
            FRAME.with_columns(RET.sum().over("id", YEAR, pl.col("date").dt.quarter())),
            "80 stocks repeat from month to month",
        ),
        (FRAME.with_columns(rf=0.045), "looks like an annual rate.* 0.045 in 2000-01 to 2005-10"),
        (FRAME.with_columns(rf=RATE * (1 + 15 * (YEAR > 2003))), "annual rate.* 2004-01 to"),
        (FRAME.with_columns(rf=RATE * (1 + 149 * LAST)), "looks like percent.* in 2005-10,"),
        (with_return(99.99), "1 return of exactly 99.99"),
        (with_return(-1.3), r"1 return below -100% \(first: id 10002, 2000-06, -130%\)"),
        (with_return(-1.004).with_columns(rf=0.004), "below -100%"),
        (with_return(101), r"1 return above 10,000% \(first: id 10002, 2000-06"),
    ],
)
def test_impossible_returns_are_refused(frame, message, tmp_path):
    with pytest.raises(DataError, match=message):
        load(frame)
    load(frame, check_returns=False)
    frame.write_parquet(tmp_path / "made.parquet", metadata={"cavb.simulated": "true"})
    assert "is simulated" in load(tmp_path / "made.parquet").notes[0]


@pytest.mark.parametrize("value", [-1, -1.004, 30.2])
def test_possible_returns_are_kept_as_they_are(value):
    loaded = load(with_return(value))
    assert np.float32(value) in loaded.panel.returns
    assert [gain["ret"] for gain in loaded.checks["large_gains"]["largest"]] == [30.2] * (value > 0)


def test_total_losses_that_end_a_history_and_a_few_calm_funds_pass():
    failed = altered(LAST & (pl.col("id") % 4 == 0), -1)
    assert (load(failed).panel.returns == -1).sum() == 20
    load(altered(pl.col("id") < 10_005, RET / 100))


def test_a_note_says_whether_the_returns_bear_out_a_high_rate():
    def note(rate):
        return " ".join(load(FRAME.with_columns(ret=RET + rate, rf=rate)).notes)

    assert "bear that out" in note(pl.lit(0.08))
    assert "neither confirm nor" in note(pl.when(LAST).then(0.021).otherwise(0.004))


def test_a_return_before_the_start_is_not_judged():
    load(with_return(-5), start="2000-07")


def test_a_high_rate_that_the_returns_bear_out_is_taken_off():
    rate = pl.when(YEAR.is_in([2001, 2002])).then(0.25).otherwise(0.12)
    inflated = load(FRAME.with_columns(ret=RET + rate, rf=rate)).panel
    np.testing.assert_allclose(inflated.returns, load(FRAME).panel.returns, atol=1e-7)


def test_the_highest_us_rates_pass_in_a_bear_market():
    load(FRAME.with_columns(ret=RET - 0.03, rf=0.011 + RATE / 2))


def test_trust_lets_a_doubted_rate_through():
    panel = load(FRAME.with_columns(rf=0.045), trust=("rf",)).panel
    np.testing.assert_allclose(panel.returns, load(FRAME).panel.returns - 0.045, atol=1e-7)


@pytest.mark.parametrize(
    "name", ["ret_excess", "ExRet", "ret_exc", "xret", "Excess Return", "ret-rf"]
)
def test_the_rate_is_not_taken_off_an_excess_return_again(name):
    frame = FRAME.with_columns(rf=RATE).rename({"ret": name})
    assert_same_panel(load(frame, return_column=name).panel, load(FRAME).panel)
    total = load(frame, return_column=name, excess_returns=False).panel
    assert_same_panel(total, load(FRAME.with_columns(rf=RATE)).panel)


@pytest.mark.parametrize("name", ["retx", "ret_ex_div", "next_ret", "index_return", "MthRet"])
def test_other_names_are_of_total_returns(name):
    frame = FRAME.with_columns(rf=RATE)
    assert_same_panel(
        load(frame.rename({"ret": name}), return_column=name).panel, load(frame).panel
    )


def test_excess_returns_are_known_by_the_prices_that_did_not_move():
    total = altered(pl.col("value") > 2, 0.0).with_columns(rf=RATE)
    excess = total.with_columns(RET - pl.col("rf"))
    with pytest.raises(DataError, match=r"excess returns already.*\nPass --excess-returns"):
        load(excess)
    returns = load(excess, excess_returns=True).panel.returns
    np.testing.assert_allclose(returns, load(total).panel.returns, atol=1e-7)


def test_a_file_of_rates_does_what_a_column_does(tmp_path):
    rated = FRAME.with_columns(rf=RATE)
    rates = rated.select("date", "rf").unique().sort("date")
    lines = [f"{day:%Y%m},  1.00,  {100 * rate:.2f}" for day, rate in rates.rows()]
    french = saved(tmp_path, "\n".join(["From the CRSP database.", "", ",Mkt-RF,RF", *lines]))
    settings = {"models": "ipca", "factors": 1, "train_months": 40, "val_months": 12, "quiet": True}
    expected = cavb.run(rated, **settings).forecasts["realized"]
    for source in (rates, french):
        found = cavb.run(FRAME, risk_free=source, **settings).forecasts["realized"]
        np.testing.assert_allclose(found, expected, atol=1e-8)
    assert abs(cavb.run(FRAME, **settings).forecasts["realized"] - expected).min() > 0.002
    with pytest.raises(DataError, match="no risk-free rate in 3 months"):
        cavb.check(FRAME, risk_free=rates.head(67))
    with pytest.raises(DataError, match="has a risk-free rate of its own"):
        cavb.check(rated, risk_free=rates)
    with pytest.raises(SettingsError, match="would take the rate off twice"):
        cavb.check(FRAME, risk_free=rates, excess_returns=True)


def test_a_model_fitted_with_a_file_of_rates_predicts_with_one():
    rated = FRAME.with_columns(rf=RATE)
    rates = rated.select("date", "rf").unique()
    settings = {"model": "ipca", "factors": 1, "end": "2004-12", "quiet": True}
    expected = cavb.fit(rated, **settings).predict(rated).stocks
    model = cavb.fit(FRAME, risk_free=rates, **settings)
    assert model.predict(FRAME, risk_free=rates).stocks.equals(expected)
    assert model.predict(rated).stocks.equals(expected)
    with pytest.raises(DataError, match="fitted with the column 'rf' or --risk-free"):
        model.predict(FRAME)
