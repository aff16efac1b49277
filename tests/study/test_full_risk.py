"""The full risk model, on panels whose covariance is known, and against longhand formulas."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import aligned_frame, panel_of

import cavb
from cavb.contracts import FACTOR_GROUPS
from cavb.errors import CavbError
from cavb.report.contents import EXHIBITS
from cavb.risk.characteristic.history import walk_risk
from cavb.risk.characteristic.model import CharacteristicModel
from cavb.risk.full import FullRisk, full_risk, holdings_risk, realised_returns, with_forecast
from cavb.risk.full.bias import BiasTest, probe_portfolios
from cavb.risk.full.quantiles import return_distribution
from cavb.risk.full.record import Record

MONTHS, STOCKS, LATE = 100, 200, 88
SECTORS = np.array(["a", "b", "c", "d"])[np.arange(STOCKS) % 4]
DATE = pl.col("date")
READING = {"timing": "aligned", "sector_column": "sector", "check_returns": False}


@cache
def planted():
    """A market of 5%, sectors of 3%, a factor of 2% on c0, and specific risk of 8%.

    Sector d is first listed in month `LATE`. Stock 1 has no sector, and stock 2 only c0.
    """
    rng = np.random.default_rng(0)
    z = 2 * (rng.random((MONTHS, STOCKS, 3)).argsort(1).argsort(1) + 1) / (STOCKS + 1) - 1
    returns = (
        rng.normal(0, 0.05, (MONTHS, 1))
        + rng.normal(0, 0.03, (MONTHS, 4))[:, np.arange(STOCKS) % 4]
        + rng.normal(0, 0.02, (MONTHS, 1)) * z[..., 0]
        + rng.normal(0, 0.08, (MONTHS, STOCKS))
    )
    z[:, 1, 1:] = np.nan
    frame = aligned_frame(z, returns).with_columns(
        sector=pl.when(pl.col("id") > 1).then(pl.Series(np.tile(SECTORS, MONTHS)))
    )
    late = DATE.ge(frame["date"][LATE * STOCKS])
    return frame.filter(late | pl.col("sector").ne_missing("d"))


@cache
def walked():
    panel = panel_of(planted(), timing="aligned", sector_column="sector")
    return panel, full_risk(panel)


def month_and_covariance(t=-1):
    panel, risk = walked()
    return panel.sections[t], risk.covariance(panel.sections[t].past)


def dense(covariance):
    common = covariance.exposures @ covariance.factors @ covariance.exposures.T
    return common + np.diag(covariance.specific_variance)


def test_it_finds_the_planted_risk_of_the_market_a_tilt_and_a_sector():
    ratios = []
    for t in range(50, LATE, 3):
        month, covariance = month_and_covariance(t)
        ids, c0 = month.ids.astype(int), month.past["c0"]
        sectors = SECTORS[ids - 1][:, None] == np.array(["a", "b", "c"])
        root = np.column_stack([np.full(len(ids), 0.05), 0.03 * sectors, 0.02 * c0])
        truth = root @ root.T + 0.08**2 * np.eye(len(ids))
        bets = np.column_stack([np.ones(len(ids)), c0, sectors[:, 0] - sectors[:, 0].mean()])
        ratios.append([np.sqrt(w @ dense(covariance) @ w / (w @ truth @ w)) for w in bets.T])
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.17)


def test_a_sector_that_has_just_appeared_is_not_taken_for_riskless():
    month, covariance = month_and_covariance(LATE)
    bet = (month.past.sectors == "d") / 50 - 1 / STOCKS
    found = holdings_risk(covariance, bet)
    assert found.volatility > 1.1 * np.sqrt(bet**2 @ covariance.specific_variance)


def test_stocks_that_little_is_known_of_are_risky():
    month, covariance = month_and_covariance(LATE)
    ids, volatility = month.ids.astype(int), np.sqrt(covariance.specific_variance)
    usual = np.median(volatility[(ids > 2) & (month.past.sectors != "d")])
    assert volatility[ids == 2] > 1.2 * usual
    assert np.median(volatility[month.past.sectors == "d"]) > 1.1 * usual
    assert covariance.volatility[ids == 1] > np.median(covariance.volatility[ids % 4 == 1])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.booleans())
def test_contributions_add_up_and_match_the_dense_covariance(seed, has_benchmark):
    rng, covariance = np.random.default_rng(seed), month_and_covariance()[1]
    covariance = with_forecast(covariance, rng.normal(size=STOCKS))
    weights, market = rng.normal(0.005, 0.01, STOCKS), rng.dirichlet(np.ones(STOCKS))
    found = holdings_risk(covariance, weights, market if has_benchmark else None)
    matrix, active = dense(covariance), weights - market * has_benchmark
    market = market if has_benchmark else np.full(STOCKS, 1 / STOCKS)
    assert found.volatility**2 == pytest.approx(weights @ matrix @ weights)
    assert found.tracking_error**2 == pytest.approx(active @ matrix @ active)
    assert found.beta == pytest.approx(weights @ matrix @ market / (market @ matrix @ market))
    np.testing.assert_allclose(found.by_stock, active * (matrix @ active) / found.tracking_error)
    totals = found.by_factor.sum() + found.specific, sum(found.by_group.values())
    np.testing.assert_allclose(totals, found.tracking_error, rtol=1e-12)
    root = covariance.standardised_exposures
    np.testing.assert_allclose(root @ root.T, matrix - np.diag(covariance.specific_variance))
    assert set(covariance.groups) == set(FACTOR_GROUPS)


def test_realised_returns_recover_planted_ones_whatever_is_missing():
    month, covariance = month_and_covariance()
    by_sector = np.select([month.past.sectors == "a", month.past.sectors == "b"], [0.04, -0.01])
    returns = 0.02 + 0.03 * month.past["c1"].astype(float) + by_sector
    returns[5] = np.nan
    factors, residuals = realised_returns(covariance, returns)
    found, mean = dict(zip(covariance.names, factors, strict=True)), np.delete(by_sector, 5).mean()
    expected = {"market": 0.02 + mean, "c1": 0.03, "c0": 0, "a": 0.04 - mean, "residual 1": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    np.testing.assert_allclose(covariance.exposures @ factors + residuals, returns, atol=1e-15)


def test_the_forecast_adds_risk_only_where_the_other_factors_do_not_span_it():
    month, covariance = month_and_covariance()
    c0, c1 = month.past["c0"].astype(float), month.past["c1"].astype(float)

    def added(forecast):
        found = holdings_risk(with_forecast(covariance, forecast), c0 * c1)
        return found.volatility**2 / holdings_risk(covariance, c0 * c1).volatility ** 2 - 1

    assert added(c0 + c1) == pytest.approx(0, abs=1e-9) == added(np.full(STOCKS, np.nan))
    assert added(c0 * c1) > 0.05
    assert added(5 + 100 * c0 * c1) == pytest.approx(added(c0 * c1))


def test_a_saved_state_goes_on_to_the_same_covariance_without_the_earlier_months():
    (whole, risk), frame = walked(), planted()
    cut, reading = (
        frame["date"].unique().sort()[80],
        {"timing": "aligned", "sector_column": "sector"},
    )
    early, rest = (panel_of(frame.filter(op(cut)), **reading) for op in (DATE.lt, DATE.ge))
    saved = walk_risk(early).model.saved(early.ids) | full_risk(early).record.saved()
    history = walk_risk(rest, CharacteristicModel.restored(saved, rest.ids))
    resumed = FullRisk.walk(rest, history, Record.restored(saved))
    expected = dense(risk.covariance(whole.sections[-1].past))
    np.testing.assert_allclose(dense(resumed.covariance(rest.sections[-1].past)), expected)
    # Nor does a month's risk depend on its own returns, or on later ones.
    changed = frame.with_columns(pl.col("ret") * pl.when(DATE.ge(cut)).then(-3).otherwise(1))
    changed = panel_of(changed, **reading)
    found = full_risk(changed).covariance(changed.sections[80].past)
    np.testing.assert_array_equal(dense(found), dense(risk.covariance(whole.sections[80].past)))


@pytest.mark.parametrize("stocks", [1, 2, 7])
@pytest.mark.parametrize("scale", [0, 1e-4, 1])
def test_thin_flat_and_gappy_panels_have_a_finite_risk(stocks, scale):
    rng = np.random.default_rng(1)
    returns = scale * rng.normal(0, 0.1, (10, 30))
    returns[4] = np.nan
    frame = aligned_frame(rng.random((10, 30, 2)), returns)
    frame = frame.filter((pl.col("id") <= stocks) | (DATE.dt.month() > 8), DATE.dt.month() != 3)
    panel = panel_of(frame, timing="aligned")
    for month in (each for each in panel.sections if len(each.ids)):
        covariance = with_forecast(full_risk(panel).covariance(month.past), month.past["c0"] ** 2)
        assert (covariance.volatility > 0).all() and np.isfinite(covariance.volatility).all()
        assert np.isfinite(realised_returns(covariance, month.returns)[0]).all()


def test_quantile_heads_give_the_shape_and_the_model_the_size():
    (month, covariance), levels = month_and_covariance(), (0.1, 0.5, 0.9)
    skews = []
    for shape in ([-1, 0, 1], [-50, 0, 150]):
        found = return_distribution(walked()[1], month.past, (np.tile(shape, (STOCKS, 1)), levels))
        curves = found.quantiles(np.zeros(STOCKS), (np.arange(512) + 0.5) / 512)
        np.testing.assert_allclose(curves.std(axis=1), covariance.volatility, rtol=0.06)
        skews.append(np.mean(curves[:, -25] + curves[:, 24] - 2 * curves[:, 255]))
    assert skews[1] > skews[0] + 0.03


def test_the_bias_statistic_is_the_deviation_of_returns_over_their_forecast_volatility():
    test, scores = BiasTest(), []
    for t in range(60, 80):
        month, covariance = month_and_covariance(t)
        for portfolios in probe_portfolios(month.past):
            test.add(month, covariance, portfolios)
        scores.append(month.returns.mean() / np.sqrt(dense(covariance).mean()))
    found = test.results()
    assert found["market"].ratio == pytest.approx(np.std(scores, ddof=1), rel=1e-5)
    assert found["market"].low < 0.9 * found["market"].ratio < 0.8 * found["market"].high
    assert [each.portfolios for each in found.values()] == [1, 3, 3, 30, 30]
    assert found["random long-short"].ratio == pytest.approx(1, abs=0.12)


@pytest.mark.slow
def test_a_study_tests_the_risk_model_only_if_a_portfolio_uses_it():
    options = {"models": "ols", "train_months": 80, "val_months": 6, "quiet": True, "jobs": 1}
    assert cavb.run(planted(), **options | READING).risk_test.is_empty()
    study = cavb.run(planted(), portfolio={"mine": {"volatility": 0.05}}, **options | READING)
    assert study.risk_test["months"].to_list() == [14] * 5
    assert study.risk_test.filter(kind="characteristic tilts")["ratio"].is_between(0.7, 1.3).all()
    shown = EXHIBITS["risk_test"].shown(study)
    assert [cells[1].text for _, cells in shown.rows] == [
        f"{x:.2f}" for x in study.risk_test["ratio"]
    ]


@cache
def model():
    end = planted()["date"].unique().sort()[-4].strftime("%Y-%m")
    options = {"model": "ols", "val_months": 0, "end": end, "quiet": True, "jobs": 1}
    return cavb.fit(planted(), **options | READING)


@cache
def forecast():
    return model().predict(planted(), reasons=False)


def test_predict_gives_the_studys_risk_for_any_holdings():
    month, covariance = month_and_covariance()
    stocks, ids = forecast().stocks, month.ids.astype(int)
    np.testing.assert_allclose(stocks["volatility"], covariance.volatility, rtol=1e-9)
    assert (stocks["q95"] - stocks["q05"]).median() == pytest.approx(3.29 * 0.1, rel=0.15)
    report = forecast().risk(pl.DataFrame({"id": ["3", "8"], "weight": [0.7, 0.3]}), "equal")
    active, matrix = 0.7 * (ids == 3) + 0.3 * (ids == 8) - 1 / STOCKS, dense(covariance)
    assert report.tracking_error == pytest.approx(np.sqrt(12 * active @ matrix @ active))
    for table in (report.groups, report.stocks):
        assert table["contribution"].sum() == pytest.approx(report.tracking_error)
    own = forecast().risk()
    assert own.stocks["weight"].equals(stocks["weight"]) and "Volatility" in repr(own)
    assert forecast().risk(stocks, benchmark=stocks).tracking_error == 0


def test_a_holding_that_is_not_in_the_panel_is_risky_and_cash_is_not():
    held = pl.DataFrame({"id": ["3", "4", "999", "Cash"], "weight": [0.01, 0.01, 0.5, 0.48]})
    report = forecast().risk(held)
    assert report.stocks["id"].to_list()[STOCKS:] == [999] and "999" in report.notes[0]
    assert report.stocks["volatility"][-1] > 0.95 * report.stocks["volatility"].median()
    assert report.beta == pytest.approx(0.52, abs=0.05)
    with pytest.raises(CavbError, match="no weights for the benchmark 'cap'"):
        forecast().risk(held, "cap")


def test_a_model_without_factors_has_none_to_write(tmp_path):
    assert forecast().factors.is_empty() and "loading_1" not in forecast().stocks.columns
    with pytest.raises(CavbError, match="ols has no factors to write"):
        model().predict(planted(), factors_out=tmp_path / "factors.csv")
