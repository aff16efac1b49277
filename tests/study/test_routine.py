"""What `predict` takes from a manager, and the trade list that it gives back."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from routine import (
    RIDGE,
    core,
    fitted,
    index,
    lasting_ids,
    market,
    month_label,
    neutral,
    predict,
    rows,
    settings,
)
from typer.testing import CliRunner

import cavb
from cavb.cli.app import app
from cavb.errors import CavbError, SettingsError

STORED = Path(__file__).parents[1] / "stored"
trade, weight = pl.col("trade"), pl.col("weight")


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


def test_with_volumes_the_default_puts_next_to_nothing_in_a_stock_that_hardly_trades():
    best = neutral().stocks.sort("forecast")["id"][-1]
    frame = market().with_columns(volume=pl.when(id=best).then(6000).otherwise("dolvol"))
    own = {"exclude": "volume", "volume_column": "volume", "portfolio": {}}
    model = cavb.fit(frame, model="ridge", options=RIDGE, end=month_label(-9), **settings() | own)
    found, sort = (model.predict(frame, end=month_label(-9), rule=r) for r in (None, "deciles"))
    assert 0 < found.trades.filter(id=best)["weight"].item() <= 5 * 6000 / 2e7 + 1e-12
    assert sort.trades.filter(id=best)["weight"].item() > 0.1 and "Deciles ignore" in str(sort)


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
        ({"portfolio": {"x": {"long_only": True, "volatility": 0.01}}}, "sum to all the capital"),
        ({"drift": True}, "--drift needs an output"),
    ],
)
def test_a_request_that_cannot_be_meant_is_refused(options, words):
    with pytest.raises(CavbError, match=words):
        predict(**options)


def test_a_table_called_portfolios_is_not_passed_over(tmp_path):
    (tmp_path / "study.toml").write_text("[portfolios.core]\nlong_only = true")
    with pytest.raises(SettingsError, match=r"write \[portfolio.NAME\]"):
        predict(config=tmp_path / "study.toml")


def test_limits_that_conflict_are_named_unless_they_may_give_way():
    own = {"long_only": True, "max_weight": 0.02, "tracking_error": 0.001}
    with pytest.raises(SettingsError, match=r"together: .*tracking_error.*max_weight.*\n.*--relax"):
        predict(portfolio={"x": own})
    found = predict(portfolio={"x": own}, relax=True)
    assert found.stocks["weight"].max() == pytest.approx(0.02)
    error = found.before_after.filter(measure="tracking_error")["after"].item()
    broken = found.limits.filter(pl.col("broken_after") > 0)["limit", "broken_after"]
    assert broken.rows() == [("tracking_error", pytest.approx(error - 0.001))]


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
