"""`predict`, fed its own output month after month, trades as the backtest does."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from routine import RIDGE, fitted, largest_gap, market, month_label, predict, settings

import cavb
from cavb.evaluation.net_returns import charged

MONTHS = range(-9, -1)


@cache
def study(**changes):
    own = {"models": "ridge", "model": {"ridge": RIDGE}, "rules": True, "test_months": 8}
    return cavb.run(market(), **settings() | own | changes)


def assert_as_backtest(forecast, name, study):
    month = forecast.stocks["month"][0]
    expected = study.weights.filter(month=month, portfolio=name)
    assert len(expected) > 20
    assert largest_gap(forecast.stocks, expected) < 1e-7
    return month


@pytest.mark.parametrize("name", ["chosen", "core", "neutral"])
def test_each_month_has_the_backtests_weights_and_costs(name, tmp_path):
    """The holdings are by turns the trade list and the stocks, as CSV and as Parquet."""
    fitted().save(tmp_path / "model")
    model, holdings, entered, left = cavb.load_model(tmp_path / "model"), None, 0, 0
    accounts = charged(study()._table("backtests.parquet"), study().manifest["settings"])
    for place in MONTHS:
        path = tmp_path / f"{place}.{'csv' if place % 4 < 2 else 'parquet'}"
        options = {"out" if place % 2 else "trades_out": path, "holdings": holdings}
        found = predict(place, model, **options, portfolio=None if name == "chosen" else name)
        month = assert_as_backtest(found, name, study())
        if holdings:
            expected = accounts.filter(month=month, portfolio=name)
            assert found.trades["trade"].abs().sum() == pytest.approx(expected["turnover"].item())
            for kind, cost, _ in found.costs.iter_rows():
                assert cost == pytest.approx(expected[kind].item(), rel=1e-5, abs=1e-12)
            earlier = market().filter(pl.col("date") < month).group_by("id").len()
            entered += found.trades.join(earlier.filter(pl.col("len") < 8), "id").height
            left += found.trades["forecast"].null_count()
        holdings = path
    assert entered and left


def test_what_drift_breaks_gives_way_as_in_the_backtest_and_is_said():
    found = predict(portfolio="tight")
    for place in MONTHS[1:4]:
        found = predict(place, portfolio="tight", holdings=found.trades)
        month = assert_as_backtest(found, "tight", study())
        expected = study().limits.filter(month=month, portfolio="tight").drop_nulls("relaxed")
        broken = found.limits.filter(pl.col("broken_after") > 0)
        assert broken["limit"].to_list() == expected["limit"].to_list() == ["max_turnover"]
        np.testing.assert_allclose(broken["broken_after"], expected["relaxed"], rtol=1e-5)
        assert "LIMITS BROKEN: max_turnover by" in str(found).splitlines()[2]


def test_the_months_between_rebalancings_may_be_skipped():
    july = predict(-7, portfolio="neutral", holdings=predict(portfolio="neutral").trades)
    october = predict(-4, portfolio="neutral", holdings=july.stocks)
    assert_as_backtest(october, "neutral", study())
    assert "3 MONTHS OLD" in str(october) and "returns of 2022-07 to 2022-09" in str(october)


@pytest.mark.slow
def test_a_refit_on_the_way_keeps_the_strategy():
    """The study refits after four months too, and its rules trade every other month."""
    changes = {"rebalance_months": 2}
    refitted = study(test_months=4, **changes)
    held = dict.fromkeys([None, "core"])
    for place in MONTHS[:6]:
        if place in (-9, -5):
            own = {"model": "ridge", "options": RIDGE, "rules": True, "end": month_label(place)}
            model = cavb.fit(market(), **settings() | own | changes)
        for name in held:
            found = predict(place, model, portfolio=name, holdings=held[name])
            assert_as_backtest(found, name or "chosen", refitted)
            held[name] = found.trades
