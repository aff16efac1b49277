"""Named portfolios, costs and rebalancing through a whole study, against longhand and cvxpy."""

import warnings
from functools import cache

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import panel_of

import cavb
from cavb.errors import SettingsError
from cavb.portfolio import named
from cavb.portfolio.optimiser import SolverError
from cavb.risk.characteristic.history import risk_history
from cavb.risk.full import full_risk, with_forecast

SIDES = {"sector_column": "sector", "spread_column": "spread", "volume_column": "dolvol"}
BPS, AUM, FEE, MONTHS = 10, 2e7, 0.02, 9
WINDOW = {"train_months": 45 - MONTHS, "val_months": 0, "check_returns": False}
USUAL = {"models": "ipca", "factors": 2, "cost_bps": BPS, **WINDOW, **SIDES}
SHARED = {"max_beta": 0.03, "max_exposure": {"size": 0.05}, "max_volume_share": 3.0}
SHARED |= {"max_days_volume": 1e9, "holding_months": 2, "max_sector_active": 0.03}


@cache
def frame(seed=0):
    """A tenth of the stocks leave, and a tenth enter, in the test months."""
    rows = cavb.simulate(design="mispricing", stocks=70, months=45, characteristics=8, seed=seed)
    dates = rows.panel["date"].unique().sort()
    cut = pl.col("id").mod(7).replace_strict(range(7), dates[-8:-1])
    kind = pl.col("id") % 10
    gone, early = (kind == 1) & (pl.col("date") >= cut), (kind == 2) & (pl.col("date") < cut)
    return rows.panel.filter(~gone, ~early).with_columns(rf=0.003)


@cache
def panel(seed=0):
    return panel_of(frame(seed), **SIDES)


def portfolios(seed):
    first = panel(seed).sections[-MONTHS].ids
    ids = [each for each in first.tolist() if each in panel(seed).sections[-1].ids]
    core = {"long_only": True, "benchmark": "cap", "tracking_error": 0.03, "max_turnover": 0.35}
    neutral = {"volatility": 0.08, "max_leverage": 1.2, "max_weight": 0.04, "max_turnover": 0.6}
    return {
        "core": SHARED | core | {"max_active_weight": 0.015},
        "neutral": SHARED | neutral | {"no_short": ids[:15], "no_trade": ids[20:22], "aum": 5e7},
    }


def run(seed=0, out=None, **settings):
    return cavb.run(frame(seed), out, quiet=True, jobs=1, **USUAL | settings)


@cache
def study(seed=0):
    return run(seed, portfolio=portfolios(seed), aum=AUM, borrow_fee=FEE)


def by_id(table, month, column):
    rows = table.filter(month=month.past.date)
    return dict(zip(rows["id"].cast(pl.String), rows[column], strict=True))


def walked(found, name, seed=0):
    """Each month with its weights and the drifted ones before it, from an account in dollars."""
    dollars, capital = {}, 1.0
    for month in panel(seed).sections[-MONTHS:]:
        weights = by_id(found.weights.filter(portfolio=name), month, "weight")
        if name == "core" and not dollars:
            caps = month.past.caps.astype(float)
            dollars = dict(zip(month.ids, caps / caps.sum(), strict=True))
        yield month, weights, {stock: value / capital for stock, value in dollars.items()}
        rate = float(np.float32(0.003))
        growth = dict(
            zip(month.ids, 1 + rate + np.nan_to_num(month.returns.astype(float)), strict=True)
        )
        dollars = {stock: weight * capital * growth[stock] for stock, weight in weights.items()}
        capital = sum(dollars.values()) + capital * (1 - sum(weights.values())) * (1 + rate)


def rates(past, aum, seed=0):
    """Each stock's cost for a dollar, and its impact."""
    spreads, volumes = past.spreads.astype(float), past.volumes.astype(float)
    spreads = np.nan_to_num(spreads, nan=np.nanquantile(spreads, 0.95))
    volumes = np.nan_to_num(volumes, nan=np.nanquantile(volumes, 0.05))
    daily = risk_history(panel(seed)).covariance(past).volatility / 21**0.5
    return BPS / 1e4 + spreads / 2, daily * np.sqrt(aum / volumes), volumes


def longhand(own, past, forecast, held, departed, seed):
    """The month's problem in cvxpy, from the settings as the manual states them."""
    n, aum, long_only = len(held), own.get("aum", AUM), own.get("long_only", False)
    covariance = with_forecast(full_risk(panel(seed)).covariance(past), forecast)
    exposures, specific = covariance.exposures, covariance.specific_variance
    sigma = exposures @ covariance.factors @ exposures.T + np.diag(specific)
    index = past.caps.astype(float) / past.caps.astype(float).sum() * long_only
    market = index if long_only else np.full(n, 1 / n)
    views = forecast - forecast.mean()
    views *= max(1, 0.03 * np.sqrt(specific).mean() / views.std())
    linear, impact, volumes = rates(past, aum, seed)
    target = (own.get("tracking_error") or own["volatility"]) / 12**0.5
    w = cp.Variable(n)
    active, trades = w - index, cp.abs(w - held)
    risks = np.linalg.cholesky(sigma).T @ active
    limits = [
        cp.sum(w) == long_only,
        cp.norm2(risks / target) <= 1,
        cp.abs(active) <= own.get("max_active_weight", own.get("max_weight")),
        cp.norm1(w) <= own.get("max_leverage", 2),
        cp.sum(trades) + departed <= own["max_turnover"],
        trades <= own["max_volume_share"] * volumes / aum,
        cp.abs(sigma @ market / (market @ sigma @ market) @ active) <= own["max_beta"],
        cp.abs(past["size"].astype(float) @ active) <= own["max_exposure"]["size"],
        w[np.flatnonzero(np.isin(past.ids, own.get("no_short", past.ids)))] >= 0,
        np.isin(past.ids, own.get("no_trade", [])) @ trades <= 0,
    ]
    for sector in set(past.sectors):
        limits.append(cp.abs((past.sectors == sector) @ active) <= own["max_sector_active"])
    costs = linear @ trades + impact / n**1.5 @ cp.power(n * trades, 1.5)
    gain = views @ w - costs / own["holding_months"] - FEE / 12 * cp.sum(cp.neg(w))
    gain -= 0.2 / 12**0.5 / target / 2 * cp.sum_squares(risks)
    return w, cp.Problem(cp.Maximize(1e3 * gain), limits)


@pytest.mark.parametrize("name", ["core", "neutral"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_every_month_of_a_backtest_is_cvxpys_optimum_and_within_its_limits(name, seed):
    found, own, departures, solved = study(seed), portfolios(seed)[name], 0, 0
    relaxed = found.limits.filter(pl.col("relaxed").is_not_null(), portfolio=name)["month"]
    for month, weights, before in walked(found, name, seed):
        forecasts = by_id(found.forecasts, month, "forecast")
        forecast, held, ours = (
            np.array([each.get(stock, 0.0) for stock in month.ids])
            for each in (forecasts, before, weights)
        )
        departed = sum(abs(weight) for stock, weight in before.items() if stock not in forecasts)
        w, problem = longhand(own, month.past, forecast, held, departed, seed)
        with warnings.catch_warnings(action="ignore"):
            best = problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
        assert (w.value is None) == (month.past.date in relaxed)
        if w.value is not None:
            np.testing.assert_allclose(ours, w.value, atol=1e-6)
            w.value = ours
            assert problem.objective.value == pytest.approx(best, abs=1e-5)
            assert max(np.max(limit.violation()) for limit in problem.constraints) < 1e-8
            departures, solved = departures + (departed > 0), solved + 1
    assert departures >= 2 and solved >= 5


@pytest.mark.parametrize("name", ["core", "neutral", "long_short"])
def test_costs_are_those_of_an_account_kept_by_hand(name):
    last, paid, aum = {}, [], portfolios(0).get(name, {}).get("aum", AUM)
    for month, weights, before in walked(study(), name):
        last |= dict(zip(month.ids, zip(*rates(month.past, aum)[:2], strict=True), strict=True))
        trades = {
            each: abs(weights.get(each, 0) - before.get(each, 0)) for each in weights | before
        }
        trading = sum(x * (last[each][0] + last[each][1] * x**0.5) for each, x in trades.items())
        paid.append(trading - FEE / 12 * sum(min(weight, 0) for weight in weights.values()))
    record = study().portfolios.filter(portfolio=name)
    np.testing.assert_allclose(record["cost"], paid, rtol=1e-9)
    sharpe = 12**0.5 * record["net"].mean() / record["net"].std()
    assert study().metrics[f"sharpe_{name}"][0] == pytest.approx(sharpe)


def test_other_costs_are_charged_later_as_a_run_would_charge_them():
    other = {"aum": 3e8, "borrow_fee": 0.05, "cost_bps": 3, "impact_coefficient": 0.5}
    deciles = {"portfolio": "long_short"}
    rescored, again = study().rescore(**other), run(**other)
    assert_frame_equal(rescored.portfolios.filter(**deciles), again.portfolios.filter(**deciles))
    assert rescored.metrics["sharpe_core"][0] < study().metrics["sharpe_core"][0]
    with pytest.raises(SettingsError, match="--volume-column"):
        run(volume_column=None).rescore(aum=1e8)


def test_every_portfolio_of_every_entry_trades_only_once_a_quarter(tmp_path):
    (tmp_path / "study.toml").write_text("[portfolio.core]\nlong_only = true\n[portfolio.plain]\n")
    scores = study().forecasts.select("month", "id", forecast=1000 * pl.col("forecast"))
    settings = {"rebalance_months": 3, "rules": True, "forecasts": {"mine": scores}}
    found = run(
        config=tmp_path / "study.toml", portfolio={"core": {"max_turnover": 0.2}}, **settings
    )
    assert found.manifest["settings"]["portfolio"]["core"]["benchmark"] == "cap"
    assert found.portfolios.filter(portfolio="core")["turnover"].max() == pytest.approx(0.2)
    assert found.metrics["sharpe_plain"].is_not_null().to_list() == [True, True]
    ipca = type("Own", (), {"weights": found.weights.filter(model="ipca")})
    for name in ("long_only", "long_short", "chosen", "buffered", "mean_variance", "core", "plain"):
        for month, weights, before in list(walked(ipca, name))[1:]:
            kept = {stock: before[stock] for stock in month.ids if stock in before}
            assert (weights == pytest.approx(kept)) == (month.past.date.month % 3 != 1)
    for name in ("tangency", "delayed"):
        months = found.portfolios.filter(model="ipca", portfolio=name)[1:]
        due = months["month"].dt.month() % 3 == 1
        assert 3 * months.filter(~due)["turnover"].mean() < months.filter(due)["turnover"].mean()


def test_every_month_over_the_turnover_limit_is_counted_even_if_the_market_is_absent():
    gap = frame().filter(pl.col("date") != frame()["date"].unique().sort()[-5])
    core = {"core": {"long_only": True, "max_turnover": 0.2}}
    found = cavb.run(gap, quiet=True, jobs=1, portfolio=core, **USUAL)
    over = found.portfolios.filter(pl.col("turnover") > 0.200001, portfolio="core")
    counted = found.limits.filter(pl.col("relaxed") > 0, limit="max_turnover")
    assert len(over) >= 2 and counted["month"].equals(over["month"])
    np.testing.assert_allclose(counted["relaxed"], over["turnover"] - 0.2)


def test_a_month_that_the_optimiser_fails_is_not_traded_and_is_counted(monkeypatch):
    def fail(*_):
        raise SolverError("It did not converge.")

    monkeypatch.setattr(named, "solve", fail)
    found = run(portfolio={"core": {"long_only": True}})
    assert found.limits["limit"].to_list() == ["unsolved"] * MONTHS


@pytest.mark.parametrize(
    ("table", "settings", "words"),
    [
        ({"max_wieght": 0.1}, {}, "Did you mean 'max_weight'"),
        ({"tracking_error": 4, "long_only": True}, {}, "0.04 is 4% a year"),
        ({"max_active_weight": 1}, {}, "0.01 is 1% of the capital"),
        ({"max_turnover": 10}, {}, "0.3 is 15%"),
        ({"max_volume_share": 5, "aum": 1e8}, {}, "0.1 is a tenth"),
        ({"borrow_fee": 0.25}, {}, "0.005 is 0.5%"),
        ({"volatility": float("nan")}, {}, "volatility cannot be nan"),
        ({"tracking_error": 0.04}, {}, "needs a benchmark"),
        ({"long_only": True, "tracking_error": 0.04, "volatility": 0.1}, {}, "both be the target"),
        ({"long_only": True, "max_leverage": 0.5}, {}, "max_leverage = 0.5 conflicts with long"),
        ({"long_only": True, "max_weight": 0.01}, {}, "max_weight = 0.01 conflicts with the"),
        ({"long_only": True, "max_weight": 0.03, "max_active_weight": 0.01}, {}, "with max_active"),
        ({"max_sector_active": 0.02}, {"sector_column": None}, "--sector-column"),
        ({"aum": 1e8}, {"volume_column": None}, "--volume-column"),
        ({"max_volume_share": 0.1}, {}, "needs aum"),
        ({"benchmark": "column"}, {}, "--benchmark-column"),
        ({"benchmark": "cap"}, {"cap_column": ""}, "no stock has a market cap"),
        ({"max_exposure": {"sise": 0.1}}, {}, "Did you mean 'size'"),
        ({"no_short": ["IBM"]}, {}, "no_short has ids that the panel lacks: IBM"),
    ],
    ids=str,
)
def test_a_portfolio_that_cannot_work_is_refused_before_any_fit(table, settings, words, tmp_path):
    with pytest.raises(SettingsError, match=f"(?s)^In portfolio mine: .*{words}"):
        run(out=tmp_path / "study", portfolio={"mine": table}, **settings)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize("tables", ["core", {"chosen": {}}, {"=1+1": {}}, {"a_gross": {}}], ids=str)
def test_a_name_that_cannot_work_is_refused(tables):
    with pytest.raises(SettingsError, match="portfolio"):
        run(portfolio=tables)
