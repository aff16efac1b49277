"""Holdings in weights, in money and as an earlier output, and how far they may have drifted."""

from dataclasses import replace

import polars as pl
import pytest
from routine import core, fitted, index, largest_gap, lasting_ids, market, neutral, predict, rows

import cavb
from cavb.data import DataSettings
from cavb.data.companions.holdings import read_holdings
from cavb.errors import DataError, SettingsError

weight = pl.col("weight")


def test_holdings_a_little_beyond_the_limits_get_trades_and_those_far_beyond_do_not():
    stale = predict(portfolio="tight", holdings=index(-10))
    assert "LIMITS BROKEN: max_turnover" in str(stale)
    with pytest.raises(SettingsError, match=r"together: .*max_active_weight.*max_turnover"):
        predict(portfolio="tight", holdings=index().with_columns(weight=1 / pl.len()))


def test_an_output_is_not_taken_for_drifted_under_limits_that_have_changed():
    far = core().trades.with_columns(weight=1 / pl.len(), portfolio=pl.lit("tight"))
    options = {"holdings": far, "drift": True, "aum": 3e7}
    assert "LIMITS BROKEN" in str(predict(-8, portfolio="tight", **options))
    with pytest.raises(SettingsError, match="cannot meet these limits"):
        predict(-8, portfolio={"tight": {"max_turnover": 0.001}}, **options)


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
    changed = predict(holdings=index(), rule="banded")
    assert "CHANGE OF STRATEGY" in str(changed) and set(changed.stocks["portfolio"]) == {"banded"}
    assert "CHANGE OF STRATEGY" not in str(core())
    with pytest.raises(DataError, match="10% net long"):
        predict(holdings=index().select("id", value=2e6 * weight))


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
    with pytest.raises(DataError, match="next to nothing"):
        predict(portfolio="core", holdings=values.with_columns(pl.col("value") / 1000))


def test_a_trade_list_hands_on_its_capital_if_there_is_no_aum():
    start = core().trades
    worth = 2e7 * (1 + start.join(rows(-8), "id").select((weight * pl.col("ret")).sum()).item())
    assert abs(worth / 2e7 - 1) > 0.01
    no_aum = replace(fitted(), record=replace(fitted().record, aum=None))
    june = predict(-8, no_aum, portfolio="core", holdings=start)
    assert june.trades["held_value"].sum() == pytest.approx(worth)
    assert june.trades["impact"].sum() > 0
    fixed = predict(-8, portfolio="core", holdings=start)
    assert fixed.trades["held_value"].sum() == pytest.approx(2e7)
    assert "Money is at the AUM of 20,000,000, and not" in str(fixed)


def test_a_holding_beyond_the_panel_counts_in_the_risk_before_the_trades():
    stranger = pl.DataFrame({"id": [999_999], "weight": [0.05]})
    held = pl.concat([index().with_columns(weight * 0.95), stranger], how="vertical_relaxed")
    found = predict(portfolio="core", holdings=held)
    before, risk = dict(found.before_after["measure", "before"].rows()), found.risk(held, "cap")
    for name in ("volatility", "tracking_error", "beta"):
        assert before[name] == pytest.approx(getattr(risk, name))
    assert before["beta"] == pytest.approx(1, abs=0.02)


def test_a_holding_that_lacks_its_cap_does_not_leave_the_benchmark_without_a_word():
    stock, date = lasting_ids()[20], rows(-9)["date"][0]
    gap = (pl.col("id") == stock) & (pl.col("date") == date)
    panel = market().filter(pl.col("date") <= date).with_columns(pl.when(~gap).then("mktcap"))
    options = {"portfolio": "core", "holdings": index(), "reasons": False, "check_returns": False}
    assert f"not in the benchmark: {stock}." in str(cavb.predict(fitted(), panel, **options))
    assert "not in the benchmark" not in str(core())


@pytest.mark.parametrize("gap", ["", " ", "-", "_"])
def test_headers_are_read_in_any_letter_case_and_spacing(gap, tmp_path):
    def read(header, row):
        text = f"My fund,at month end,in dollars\n{header.replace('_', gap)}\n{row}\n"
        (path := tmp_path / "held.csv").write_text(text)
        return read_holdings(path, DataSettings(id_column="stock_id"))

    money = read("Stock_ID,Market_Value", "A,300")
    assert money.in_money and money.rows.rows() == [("A", 300)]
    header = "ID,Month,Weight,Held,Trade,Held_Value,Trade_Value"
    assert read(header, "A,2020-01-31,0.75,0.5,0.25,200,100").capital == 400
