"""What `predict` takes from a manager, and the trade list that it gives back."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from routine import fitted, largest_gap, lasting_ids, market, month_label, predict
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.errors import CavbError, DataError, SettingsError

STORED = Path(__file__).parents[1] / "stored"
trade, weight = pl.col("trade"), pl.col("weight")


def rows(place):
    return market().filter(pl.col("date").dt.strftime("%Y-%m") == month_label(place))


def index(place=-9):
    caps = rows(place).drop_nulls("mktcap").cast({"mktcap": float})
    return caps.select("id", weight=pl.col("mktcap") / pl.sum("mktcap"))


@cache
def core():
    return predict(portfolio="core", holdings=index())


@cache
def neutral():
    return predict(portfolio="neutral")


def test_the_trade_list_has_the_longhand_money_and_costs():
    found = core()
    trades = found.trades.join(rows(-9)["id", "dolvol", "spread"], "id", maintain_order="left")
    sizes = trades["trade"].abs().to_numpy()
    assert (np.diff(sizes) <= 0).all() and len(trades) == len(index())
    assert set(trades.filter(trade < 0)["side"]) == {"sell"}
    np.testing.assert_allclose(trades["held"] + trades["trade"], trades["weight"], atol=1e-15)
    np.testing.assert_allclose(trades["trade_value"], 2e7 * trades["trade"])
    np.testing.assert_allclose(trades["commission"], sizes * 0.0005)
    np.testing.assert_allclose(trades["spread"], sizes * trades["spread_right"] / 2, rtol=1e-6)
    shares = 2e7 * sizes / trades["dolvol"].to_numpy()
    np.testing.assert_allclose(trades["volume_share"].fill_null(0), shares, rtol=1e-6)
    daily = (trades["impact"].to_numpy() / (sizes * np.sqrt(shares)).clip(min=1e-30))[sizes > 0]
    assert ((daily > 0.005) & (daily < 0.1)).all()
    for table in (found.stocks, found.costs):
        assert table["cost"].sum() == pytest.approx(trades["cost"].sum())
    assert str(found).startswith(f"Portfolio core for 2022-05: {(sizes > 0).sum()} trades. Buy")


def test_the_limits_that_bind_and_the_risk_agree_with_the_weights():
    found = predict(portfolio={"core": {"tracking_error": 0.01}}, holdings=index())
    risk = {name: (before, after) for name, before, after in found.before_after.iter_rows()}
    assert risk["tracking_error"] == pytest.approx((0, 0.01), abs=1e-6)
    assert risk["beta"][0] == pytest.approx(1)
    assert risk["names"] == (len(index()), (found.stocks["weight"] > 0).sum())
    assert found.limits.filter(limit="tracking_error")["binding"].item() == 1
    assert found.trades.filter(limit="no_trade")["id", "trade"].rows() == [(lasting_ids()[5], 0)]
    assert set(found.trades.filter(limit="long_only")["weight"]) == {0}
    assert found.risk(benchmark="cap").tracking_error == pytest.approx(0.01, abs=1e-6)
    assert "tracking error 0.0% to 1.0%" in str(found)


def test_a_rule_pays_spreads_and_impact_too():
    costs = dict(predict(rule="deciles").costs["kind", "cost"].rows())
    assert costs["commission"] == pytest.approx(2 * 0.0005)
    assert costs["borrowing"] == pytest.approx(0.01 / 12)
    larger = dict(predict(rule="deciles", aum=8e7).costs["kind", "cost"].rows())
    assert larger["impact"] == pytest.approx(2 * costs["impact"])
    assert larger["spread"] == costs["spread"] > 0.001


def test_a_file_replaces_the_saved_portfolio_and_options_win_over_both(tmp_path):
    (path := tmp_path / "new.toml").write_text(
        'cost_bps = 1\nmodels = ["gbm"]\n[portfolio.core]\nlong_only = true\n'
        "max_active_weight = 0.004\naum = 1e6"
    )
    found = predict(config=path, holdings=index(), aum=3e6)
    assert found.trades["trade"].abs().max() == pytest.approx(0.004, abs=1e-7)
    assert "max_turnover" not in found.limits["limit"]
    np.testing.assert_allclose(found.trades["trade_value"], 3e6 * found.trades["trade"])
    assert found.costs["cost"][0] == pytest.approx(1e-4 * found.trades["trade"].abs().sum())
    for text, words in (("cost_bp = 1", "cost_bps"), ("[portfolio.a]\n[portfolio.b]", "several")):
        path.write_text(text)
        with pytest.raises(SettingsError, match=words):
            predict(config=path)


def test_restricted_lists_add_to_the_portfolios_own():
    shorts, bought = neutral().trades.filter(side="short")["id"][:3], core().trades["id"][:2]
    listed = pl.DataFrame({"id": [*shorts, 777]})
    found = predict(portfolio="neutral", no_short=listed)
    assert found.stocks.filter(
        pl.col("id").is_in([*shorts, *lasting_ids()[:8]]), weight < 0
    ).is_empty()
    assert "in no_short are not in the frame: 777" in str(found)
    found = predict(portfolio="core", holdings=index(), no_trade=bought.to_frame())
    assert set(found.trades.filter(pl.col("id").is_in([*bought]))["side"]) == {"hold"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"portfolio": "cor"}, "Did you mean 'core'"),
        ({"portfolio": "core", "rule": "banded"}, "Both a rule and a portfolio"),
        ({"no_short": pl.DataFrame({"id": [1]})}, "limit of a named portfolio"),
        ({"portfolio": "core", "no_trade": pl.DataFrame({"id": ["IBM"]})}, "None of the new ids"),
        ({"portfolio": "core", "no_trade": pl.DataFrame({"id": [1, 2], "ok": [1, 0]})}, "name it"),
        ({"portfolio": {"x": {"benchmark": "column"}}}, "--benchmark-column"),
        ({"drift": True}, "--drift needs an output"),
    ],
)
def test_a_request_that_cannot_be_meant_is_refused(options, words):
    with pytest.raises(CavbError, match=words):
        predict(**options)


def test_limits_that_conflict_are_named_unless_they_may_give_way():
    own = {"long_only": True, "max_weight": 0.02, "tracking_error": 0.001}
    with pytest.raises(SettingsError, match=r"together: .*tracking_error.*max_weight.*\n.*--relax"):
        predict(portfolio={"x": own})
    found = predict(portfolio={"x": own}, relax=True)
    assert found.stocks["weight"].max() == pytest.approx(0.02)
    error = found.before_after.filter(measure="tracking_error")["after"].item()
    broken = found.limits.filter(pl.col("broken_after") > 0)["limit", "broken_after"]
    assert broken.rows() == [("tracking_error", pytest.approx(error - 0.001))]


def test_holdings_a_little_beyond_the_limits_get_trades_and_those_far_beyond_do_not():
    stale = predict(portfolio="tight", holdings=index(-10))
    assert "LIMITS BROKEN: max_turnover" in str(stale)
    with pytest.raises(SettingsError, match=r"together: .*max_active_weight.*max_turnover"):
        predict(portfolio="tight", holdings=index().with_columns(weight=1 / pl.len()))


def test_an_output_is_drifted_once_by_the_longhand_formula():
    start = neutral().trades
    grown = start.join(rows(-8)["id", "ret"], "id").select(
        "id", weight=weight * (1 + pl.col("ret")) / (1 + (weight * pl.col("ret")).sum())
    )
    june = predict(-8, portfolio="neutral", holdings=start)
    assert largest_gap(june.trades.with_columns(weight="held"), grown) < 1e-8
    assert "drifted by the returns of 2022-05" in str(june) and "no trades" in str(june)
    for same in (june.stocks, grown):
        again = predict(-8, portfolio="neutral", holdings=same)
        assert largest_gap(again.stocks, grown) < 1e-8
        assert ("were not drifted" in str(again)) == (same is june.stocks)
    now = predict(-8, portfolio="neutral", holdings=start, rebalance_months=1)
    assert now.trades["trade"].abs().sum() > 0.01


def test_an_output_that_is_edited_or_of_a_later_month_is_refused():
    edited = neutral().trades.with_columns(weight / 2)
    with pytest.raises(DataError, match=r"weights were changed.*\n.*--no-drift"):
        predict(-8, portfolio="neutral", holdings=edited)
    as_is, moved = (
        predict(-8, portfolio="neutral", holdings=edited, drift=d) for d in (False, True)
    )
    assert largest_gap(as_is.stocks, edited) == 0 < largest_gap(moved.stocks, edited)
    for offset, words in (("1mo", "later than 2022-05"), ("-1y", "reads returns only from")):
        other = neutral().trades.with_columns(pl.col("month").dt.offset_by(offset))
        with pytest.raises(DataError, match=words):
            predict(portfolio="neutral", holdings=other)


def test_the_strategy_never_changes_without_a_word():
    with pytest.raises(DataError, match=r"100% net long.*market-neutral.\n.*--rule banded"):
        predict(holdings=index())
    with pytest.raises(DataError, match=r"made for neutral.*\nPass --portfolio neutral"):
        predict(-8, holdings=neutral().stocks)
    assert "CHANGE OF STRATEGY" in str(predict(holdings=index(), rule="banded"))
    assert "CHANGE OF STRATEGY" not in str(core())


def test_holdings_in_money_are_shares_of_the_capital():
    values = index().select(pl.col("id").cast(str), value=2e7 * weight)
    found = predict(portfolio="core", holdings=values)
    assert largest_gap(found.stocks, core().stocks) < 1e-9
    with_cash = pl.concat([values, pl.DataFrame({"id": "Cash", "value": 1e6})])
    trades = predict(portfolio="core", holdings=with_cash).trades
    assert trades["held_value"].sum() == pytest.approx(2e7)
    assert trades["trade_value"].sum() == pytest.approx(1e6)
    with pytest.raises(DataError, match="more than the AUM of 10,000,000"):
        predict(portfolio="core", holdings=values, aum=1e7)


@pytest.mark.parametrize("folder", ["format-1/ipca", "format-2/ridge"])
def test_an_old_model_has_a_trade_list_but_no_named_portfolio(folder):
    model, panel = STORED / folder, STORED / "format-1" / "panel.parquet"
    found = cavb.predict(model, panel, aum=1e6, reasons=False)
    assert found.trades["trade_value"].abs().sum() == pytest.approx(2e6)
    with pytest.raises(SettingsError, match=r"earlier cavb.*\nFit it again"):
        cavb.predict(model, panel, portfolio={"core": {"long_only": True}})


def test_the_command_writes_the_trade_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted().save("model")
    market().write_parquet("panel.parquet")
    index().write_csv("held.csv")
    line = f"predict model panel.parquet --end {month_label(-9)} --portfolio core --aum 2e7 "
    line += "--holdings held.csv --trades-out trades.parquet --relax"
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.output.startswith("Portfolio core for 2022-05")
    assert_frame_equal(pl.read_parquet("trades.parquet"), core().trades)
