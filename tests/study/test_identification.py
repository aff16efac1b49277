"""Months that cannot identify the factors, against a twin panel in which all of them can."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import aligned_frame, brief_model, forecaster_of, panel_of, windows

import cavb
from cavb.errors import CavbError, FitError
from cavb.models.factor.ipca import IPCA
from cavb.models.factor.risk import FactorRisk
from cavb.models.linear.identification import identified_part, identifies
from cavb.study.stages.predict import predict

MONTH, ID = pl.col("date").rank("dense"), pl.col("id")
MOST = pl.col("c2", "c3", "c4", "c5", "c6", "c7")


@cache
def clean():
    """More factors than are fitted, as real panels have. c0 and c1 are the weakest."""
    rng = np.random.default_rng(1)
    z = rng.normal(size=(120, 200, 8))
    factors = rng.normal(0.001, np.geomspace(0.003, 0.02, 8), (120, 8))
    market = rng.normal(0.005, 0.04, (120, 1))
    returns = market + np.einsum("tnp,tp->tn", z, factors) + rng.normal(0, 0.08, (120, 200))
    return aligned_frame(z, returns)


def unless(broken, value=None):
    return clean().with_columns(pl.when(~broken).then(MOST).otherwise(value).name.keep())


BROKEN = {
    "late": lambda: unless(MONTH <= 36),
    "constant at first": lambda: unless(MONTH <= 36, 0.0),
    "copies at first": lambda: unless(MONTH <= 36, pl.col("c0")),
    "gone in training and in testing": lambda: unless(
        MONTH.is_between(10, 45) | MONTH.is_between(85, 95)
    ),
    "gone in training and in validation": lambda: unless(
        MONTH.is_between(10, 40) | MONTH.is_between(62, 70)
    ),
    "stops early": lambda: unless(MONTH > 25),
    "a universe that jumps": lambda: clean().filter((MONTH > 70) | (ID <= 5)),
}


def run(frame, **settings):
    window = {"train_months": 60, "val_months": 12, "test_months": 48, "timing": "aligned"}
    return cavb.run(frame, models="ipca", factors=3, quiet=True, jobs=1, **window | settings)


@cache
def twin(premium):
    return run(clean(), premium=premium)


@pytest.mark.parametrize(
    ("case", "premium"),
    [*((case, "rolling") for case in BROKEN), ("late", "expanding"), ("late", "shrunk")],
)
@pytest.mark.slow
def test_a_study_is_of_the_size_of_its_clean_twin(case, premium):
    study, usual = run(BROKEN[case](), premium=premium), twin(premium)
    for table, column in (
        ("forecasts", "forecast"),
        ("factors", "value"),
        ("loadings", "forecast"),
    ):
        found, expected = (getattr(each, table)[column].abs().max() for each in (study, usual))
        assert found < 2 * expected + 0.02
    scores = study.metrics.row(0, named=True)
    assert scores["predictive_r2"] > usual.metrics["predictive_r2"][0] - 0.02
    assert scores["total_r2_cross_fitted"] > 0
    assert study.portfolios.filter(portfolio="tangency")["gross"].std() < 0.02


@pytest.fixture(scope="module")
def late():
    train, test = windows(panel_of(BROKEN["late"](), timing="aligned"), 0, 72, 120)
    return IPCA(k=3).fit(train, train, 0), train, test


def test_the_premium_and_the_risk_rest_on_the_months_that_have_the_characteristics(late):
    model, train, test = late
    forecaster, past = forecaster_of(model, "expanding"), next(iter(test)).past
    factors = np.array([model.factors(month) for month in train])
    np.testing.assert_allclose(forecaster.forecast(past).premia, factors[36:].mean(axis=0))
    loadings, covariance = model.loadings(past), FactorRisk(forecaster).factor_covariance(past)
    common = np.sqrt((loadings @ covariance * loadings).sum(axis=1).mean())
    assert common == pytest.approx(np.std(loadings @ factors[36:].T), rel=0.15)


def test_absurd_forecasts_are_a_failure_and_not_a_score(late):
    model, train, test = late
    past = next(iter(test)).past
    sound, wild = forecaster_of(model, months=30), forecaster_of(model, months=30)
    wild.history.fitted = {month.past.month: 100 * model.factors(month) for month in train}
    sound.predict(past)
    with pytest.raises(FitError, match=r"forecasts reach \d+% a month"):
        wild.predict(past)


def test_a_month_with_a_handful_of_values_is_cross_fitted_soberly():
    frame = unless((MONTH > 100) & (ID > 2))
    train, test = windows(panel_of(frame, timing="aligned"), 0, 100, 120)
    model = IPCA(k=4).fit(train, train, 0)
    assert np.abs(predict(test, forecaster_of(model)).cross_fitted).max() < 0.6


def test_a_characteristic_that_varies_in_a_few_training_months_is_left_out():
    account = cavb.check(unless(MONTH <= 58, 0.0), timing="aligned", train_months=60)
    assert sorted(account.checks["unusable"]) == ["c2", "c3", "c4", "c5", "c6", "c7"]


@given(st.integers(0, 2**32 - 1), st.floats(0, 8))
def test_what_is_kept_of_the_factors_cannot_explode_on_other_loadings(seed, faintness):
    rng = np.random.default_rng(seed)
    own, other = rng.normal(size=(2, 200, 3))
    own[:, 2] = own[:, 0] + 10**-faintness * own[:, 2]
    factors = np.linalg.lstsq(own, rng.normal(size=200))[0]
    gram, target = own.T @ own / 200, other.T @ other / 200
    (kept,) = identified_part(factors[None], gram[None], target)
    assert np.linalg.norm(other @ kept) <= np.sqrt(10) * np.linalg.norm(own @ factors)
    assert identifies(gram, target) == np.array_equal(kept, factors)


@pytest.mark.parametrize("name", ["cae", pytest.param("cavb-plus", marks=pytest.mark.slow)])
def test_a_network_leaves_the_same_months_out(late, name):
    _, train, test = late
    model = replace(brief_model(name, k=3), refit=False)
    fitted = model.fit(replace(train, months=range(60)), replace(train, months=range(60, 72)), 0)
    forecaster, past = forecaster_of(fitted, "expanding"), next(iter(test)).past
    assert np.abs(forecaster.predict(past)).max() < 0.05
    earlier = forecaster.history.judged(past)
    np.testing.assert_allclose(
        earlier.factors[earlier.usable()], fitted.arrays["factors"][36:], atol=1e-6
    )


@pytest.mark.parametrize("premium", ["expanding", "shrunk"])
@pytest.mark.slow
def test_a_saved_model_leaves_the_same_months_out(premium, tmp_path):
    settings = {"model": "ipca", "factors": 3, "timing": "aligned", "premium": premium}
    frame = BROKEN["late"]()
    cavb.fit(frame, tmp_path, end="2009-06", quiet=True, jobs=1, **settings)
    found = cavb.predict(tmp_path, frame)
    assert found.stocks["forecast"].abs().max() < 0.03
    assert found.stocks["volatility"].mean() == pytest.approx(frame["ret"].std(), rel=0.15)
    assert found.factors["factor_1"].is_null().to_list() == [True] * 36 + [False] * 83


def test_a_saved_model_with_a_wild_history_is_refused():
    model = cavb.fit(clean(), model="ipca", timing="aligned", end="2009-06", quiet=True, jobs=1)
    wild = replace(model, history=replace(model.history, factors=100 * model.history.factors))
    with pytest.raises(CavbError, match="forecasts reach"):
        cavb.predict(wild, clean())
