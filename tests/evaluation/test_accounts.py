"""A study's benchmarks, attribution and capacity, against longhand on a planted market."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from support import aligned_frame, panel_of, windows

import cavb
from cavb.evaluation import attribution
from cavb.evaluation.accounts import COSTS
from cavb.evaluation.intervals import Ratios
from cavb.evaluation.predictions import Predictions
from cavb.evaluation.sample import Sample
from cavb.portfolio.attribution import SOURCES
from cavb.settings.study import StudySettings
from cavb.study.stages.score import Scorer

MONTHS, STOCKS, TESTED = 54, 100, 26
RNG = np.random.default_rng(0)
TRAITS = RNG.uniform(-1, 1, (MONTHS, STOCKS, 2))
SECTORS = np.arange(STOCKS) % 10
CAPS = np.exp(RNG.normal(size=STOCKS) + RNG.normal(0, 0.1, (MONTHS, STOCKS)))
# Sector 3 and the first trait each earn a premium.
OF_SECTORS = RNG.normal(0.03 * (np.arange(10) == 3), 0.02, (MONTHS, 10))
RETURNS = RNG.normal(0.01, 0.04, (MONTHS, 1)) + OF_SECTORS[:, SECTORS]
RETURNS += TRAITS[..., 0] * RNG.normal(0.02, 0.03, (MONTHS, 1))
RETURNS += RNG.normal(0, 0.02, RETURNS.shape)
RETURNS[-3, :5] = np.nan
EARNED = np.nan_to_num(RETURNS[-TESTED:])
FRAME = aligned_frame(TRAITS, RETURNS).with_columns(
    mktcap=CAPS.ravel(),
    sector=np.tile([f"s{each}" for each in SECTORS], MONTHS),
    spread=np.tile(RNG.uniform(0.001, 0.004, STOCKS), MONTHS),
    volume=1e7 * CAPS.ravel(),
)
IS_LARGE = np.broadcast_to(CAPS[0] > np.median(CAPS[0]), CAPS.shape)
FORECASTS = {
    "sector": (SECTORS == 3) / 100 + RNG.normal(0, 1e-4, CAPS.shape),
    "large": np.where(IS_LARGE, TRAITS[..., 0] / 100, np.nan),
}
SETTINGS = {"timing": "aligned", "train_months": MONTHS - TESTED, "val_months": 0, "quiet": True}
SETTINGS |= {"test_months": TESTED, "models": "ols", "jobs": 1, "exclude": "spread,volume"}
SETTINGS |= {"sector_column": "sector", "spread_column": "spread", "volume_column": "volume"}
PORTFOLIOS = {
    "core": {"long_only": True, "tracking_error": 0.03},
    "neutral": {"volatility": 0.08, "aum": 1e8},
}


@cache
def study():
    keys = FRAME.select("date", "id")
    own = {name: keys.with_columns(forecast=each.ravel()) for name, each in FORECASTS.items()}
    costs = {"cost_bps": 10, "aum": 1e7, "borrow_fee": 0.01, "rules": False}
    return cavb.run(FRAME, forecasts=own, portfolio=PORTFOLIOS, **SETTINGS | costs)


def one(table, **equal):
    return table.filter(**equal).row(0, named=True)


def market(sizes):
    return (sizes[-TESTED:] * EARNED).sum(axis=1) / sizes[-TESTED:].sum(axis=1)


def beyond_microcaps():
    smaller = np.array([[caps[caps <= cap].sum() for cap in caps] for caps in CAPS])
    return smaller > 0.03 * CAPS.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("microcaps", [True, False])
@pytest.mark.parametrize("weighting", ["equal", "value"])
def test_a_top_decile_stands_beside_the_stocks_that_it_was_picked_from(weighting, microcaps):
    found = study().rescore(weighting=weighting, microcaps=microcaps, cost_bps=25)
    sizes = (CAPS if weighting == "value" else np.ones_like(CAPS)) * (
        microcaps | beyond_microcaps()
    )
    for model, covered in (("ols", True), ("large", IS_LARGE)):
        months = found.portfolios.filter(model=model, portfolio="long_only")
        benchmark = market(sizes * covered)
        np.testing.assert_allclose(months["benchmark"], benchmark, atol=1e-7)
        active = months["net"].to_numpy() - benchmark
        interval = Ratios.sharpe(active[:, None]).intervals()
        expected = {
            "benchmark_return": 12 * benchmark.mean(),
            "benchmark_sharpe": np.sqrt(12) * benchmark.mean() / benchmark.std(ddof=1),
            "active_return": 12 * active.mean(),
            "tracking_error": np.sqrt(12 * ((active - active.mean()) ** 2).sum() / (TESTED - 1)),
            "information_ratio": np.sqrt(12) * active.mean() / active.std(ddof=1),
            "low_information_ratio": interval.low[0],
            "high_information_ratio": interval.high[0],
        }
        stored = one(found.metrics, model=model)
        assert {n: stored[f"{n}_long_only"] for n in expected} == pytest.approx(expected, rel=1e-4)
        row = one(found.benchmarks, model=model, weighting=weighting, microcaps=microcaps)
        assert row["information_ratio"] == stored["information_ratio_long_only"]


def test_a_named_portfolio_has_its_own_benchmark_or_none():
    months = study().portfolios.filter(model="large")
    np.testing.assert_allclose(
        months.filter(portfolio="core")["benchmark"], market(CAPS), atol=1e-7
    )
    assert set(months.drop_nulls("benchmark")["portfolio"]) == {"long_only", "core"}
    assert study().metrics["information_ratio_core"].count() == 3
    assert "information_ratio_neutral" not in study().metrics


@pytest.mark.parametrize("changes", [{}, {"cost_bps": 77, "aum": 1e9, "weighting": "value"}])
def test_the_parts_add_up_to_the_net_return_at_any_cost(changes):
    found = study().rescore(**changes)
    parts = found.attribution.with_columns(sum=pl.sum_horizontal("benchmark", *SOURCES, *COSTS))
    both = parts.join(found.portfolios, ["model", "portfolio", "month"], suffix="_stored")
    assert len(both) == 3 * 4 * TESTED
    np.testing.assert_allclose(both["sum"], both["net_stored"], atol=1e-14)
    rate = changes.get("cost_bps", 10) / 10_000
    np.testing.assert_allclose(both["commission"], -rate * both["turnover"])
    assert all(both[kind].min() < 0 for kind in COSTS)


def test_a_sector_bet_goes_to_its_sector_and_a_tilt_to_its_characteristic():
    for model, source, name in (("sector", "sector", "s3"), ("large", "characteristic", "c0")):
        own = {"model": model, "portfolio": "long_only"}
        means = study().attribution.filter(**own).select(pl.mean(*SOURCES) * 12).row(0, named=True)
        assert means[source] == pytest.approx(sum(means.values()), rel=0.15)
        risk = one(study().portfolio_risk, **own)
        assert max(SOURCES, key=risk.get) == source
        factors = study().exposures.filter(**own)
        assert (
            factors.sort("mean")["factor"][-1] == factors.sort("risk_share")["factor"][-1] == name
        )
        sums = factors.filter(group=source).select(pl.sum("mean", "risk_share")).row(0)
        assert sums == pytest.approx((means[source], risk[source] / risk["forecast"]))
    assert one(study().exposures, model="sector", factor="s3")["exposure"] == pytest.approx(0.9)


def test_the_forecast_risk_is_the_one_that_the_optimiser_met():
    for name, target in (("core", 0.03), ("neutral", 0.08)):
        own = {"model": "ols", "portfolio": name}
        months = study().risk_attribution.filter(**own)
        at_target = study().limits.filter(pl.col("limit").is_in(list(PORTFOLIOS[name])), **own)
        assert len(at_target) > TESTED / 2
        met = months.join(at_target, "month", "semi")["risk"]
        np.testing.assert_allclose(met, target / np.sqrt(12), rtol=1e-5)
        found, earned = one(study().portfolio_risk, **own), study().portfolios.filter(**own)
        assert sum(found[source] for source in SOURCES) == pytest.approx(found["forecast"])
        assert found["forecast"] == pytest.approx(np.sqrt(12 * (months["risk"] ** 2).mean()))
        active = earned["gross"] - earned["benchmark"].fill_null(0)
        assert found["realised"] == pytest.approx(np.sqrt(12) * active.std())


@pytest.mark.parametrize("portfolio", ["long_short", "core"])
def test_rescoring_at_the_stated_capacity_leaves_half_the_profit_and_then_none(portfolio):
    own = {"model": "ols", "portfolio": portfolio}

    def months_at(**changes):
        return study().rescore(**changes).portfolios.filter(**own)

    found = one(study().capacity, **own)
    shares = [{"impact_coefficient": 0}, {"aum": found["aum_half"]}, {"aum": found["aum_zero"]}]
    for changes, share in zip(shares, (1, 0.5, 0), strict=True):
        months = months_at(**changes)
        profit = 12 * (months["net"] - months["benchmark"].fill_null(0)).mean()
        assert profit == pytest.approx(share * found["profit"], abs=1e-12)
    curve = study().aum_curves.filter(**own)
    assert curve["aum"][0] < found["aum_half"] < found["aum_zero"] < curve["aum"][-1]
    point = curve.row(5, named=True)
    net = months_at(aum=point["aum"])["net"]
    expected = 12 * net.mean(), np.sqrt(12) * net.mean() / net.std()
    assert (point["mean"], point["sharpe"]) == pytest.approx(expected)


def test_a_portfolio_with_no_profit_has_no_capacity():
    dear = study().rescore(cost_bps=5000)
    assert dear.capacity.filter(portfolio="long_short")["aum_zero"].to_list() == [None] * 3
    assert len(dear.aum_curves)


def test_a_study_with_no_rules_or_portfolios_never_walks_the_risk_model(monkeypatch):
    sample = Sample(windows(panel_of(aligned_frame(TRAITS, RETURNS), timing="aligned"), 40, MONTHS))
    forecast = RNG.normal(size=len(sample.realized)).astype(np.float32)
    monkeypatch.setattr(attribution, "full_risk", lambda _: pytest.fail("It was walked."))
    parts = Scorer(sample, StudySettings()).score(Predictions(*[forecast] * 3)).parts
    assert any("benchmark" in columns for file, columns in parts if file == "backtests.parquet")
