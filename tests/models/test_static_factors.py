"""pca, rp-pca and observed: the factor models whose loadings belong to a stock."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from sklearn import decomposition
from support import aligned_frame, panel_of, windows

import cavb
from cavb.errors import CavbError, FitError
from cavb.models.factor.observed import Observed
from cavb.models.factor.pca import PCA, RPPCA
from cavb.panel import month_end

FIRST = 2000 * 12
READING = {"timing": "aligned", "check_returns": False, "quiet": True, "jobs": 1}
MODELS = [PCA(k=2), RPPCA(k=2), Observed()]


def planted(seed=0, months=72, stocks=60, noise=0.04):
    """Returns, and the constant betas and the two factors that they were made from."""
    rng = np.random.default_rng(seed)
    betas = rng.normal([1, 0], [0.4, 1], (stocks, 2))
    factors = rng.normal([0.01, 0.005], [0.05, 0.03], (months, 2)).astype(np.float32)
    returns = factors @ betas.T + noise * rng.normal(size=(months, stocks))
    return returns.astype(np.float32).astype(float), betas, factors.astype(float)


def frame_of(returns):
    characteristics = np.random.default_rng(0).normal(size=(*returns.shape, 2))
    return aligned_frame(characteristics, returns, FIRST)


def panel_with(returns, factors=None, listed=None):
    """A stock has a row in the months in which it is `listed`, even if its return is NaN."""
    frame = frame_of(returns)
    panel = panel_of(frame if listed is None else frame.filter(listed.ravel()), timing="aligned")
    return panel if factors is None else replace(panel, observed_factors=np.float32(factors))


def fit(model, panel, months=None):
    months = months or len(panel)
    train, validation = windows(panel, 0, months, months)
    model.check(train, validation)
    return model.fit(train, validation, seed=0)


def loadings_by_id(fitted, panel, month=-1):
    past = panel.sections[month].past
    return fitted.loadings(past)[past.ids.astype(int).argsort()]


def assert_same_but_for_signs(found, expected, atol=1e-9):
    np.testing.assert_allclose(found * np.sign((found * expected).sum(axis=0)), expected, atol=atol)


@pytest.mark.parametrize(("months", "stocks"), [(72, 30), (30, 72)])
@pytest.mark.parametrize(("model", "gamma"), [(PCA(k=3), 0), (RPPCA(k=3), 10)])
def test_a_balanced_panel_gives_the_eigenvectors_of_the_formula(model, gamma, months, stocks):
    x, _, _ = planted(months=months, stocks=stocks)
    matrix = x.T @ x / months + gamma * np.outer(x.mean(axis=0), x.mean(axis=0))
    vectors = np.linalg.eigh(matrix).eigenvectors[:, :-4:-1]
    fitted = fit(model, panel := panel_with(x))
    assert_same_but_for_signs(loadings_by_id(fitted, panel) / np.sqrt(stocks), vectors)
    assert_same_but_for_signs(fitted.arrays["factors"] * np.sqrt(stocks), x @ vectors)
    assert (fitted.arrays["factors"].mean(axis=0) > 0).all()


def test_a_gamma_of_minus_one_is_the_pca_of_scikit_learn():
    x, _, _ = planted()
    found = loadings_by_id(fit(PCA(k=3, gamma=-1), panel := panel_with(x)), panel)
    expected = decomposition.PCA(3, svd_solver="full").fit(x).components_.T
    assert_same_but_for_signs(found / np.sqrt(len(found)), expected)


def test_only_rp_pca_finds_a_weak_factor_that_is_priced():
    rng = np.random.default_rng(1)
    betas = rng.normal(size=(100, 2))
    factors = rng.normal([0, 0.003], [0.05, 0.002], (240, 2))
    panel = panel_with(factors @ betas.T + 0.05 * rng.normal(size=(240, 100)))
    spaces = (loadings_by_id(fit(model, panel), panel) for model in MODELS[:2])
    plain, priced = (np.cos(subspace_angles(betas[:, 1:], space))[0] for space in spaces)
    assert plain < 0.45
    assert priced > 0.65


def staggered(months=120, stocks=200, life=36, noise=0.04):
    """Each stock is listed for `life` months at most."""
    returns, betas, factors = planted(months=months, stocks=stocks, noise=noise)
    age = np.arange(months)[:, None] - np.linspace(6 - life, months - 6, stocks)
    return returns, betas, factors, (age >= 0) & (age < life)


def test_filling_gaps_reaches_the_minimum_that_longhand_least_squares_does():
    x, _, _, listed = staggered(months=48, stocks=60, life=24)
    weights = np.where(listed, 1, 12 / 48)
    target = np.where(listed, x, x.mean(axis=1, where=listed, keepdims=True))

    def regressions(on, rows, weights):
        pairs = zip(rows, weights, strict=True)
        return np.array([np.linalg.solve(w * on.T @ on, w * row @ on) for row, w in pairs])

    expected = np.linalg.svd(target).Vh[:2].T
    for _ in range(60):
        expected = regressions(regressions(expected, target, weights), target.T, weights.T)
    fitted = fit(PCA(k=2, prior_months=12, tolerance=1e-9), panel_with(x, listed=listed))
    found = fitted.arrays["loadings"][np.array(fitted.info["ids"], int).argsort()]
    assert subspace_angles(found, expected).max() < 2e-3


def test_short_histories_give_the_planted_betas_better_than_mean_returns_in_the_gaps_do():
    x, betas, _, listed = staggered(noise=0.01)
    panel, angles = panel_with(x, listed=listed), []
    for prior_months in (6, 120):
        fitted = fit(PCA(k=2, prior_months=prior_months), panel)
        found = fitted.arrays["loadings"][np.array(fitted.info["ids"], int).argsort()]
        angles.append(subspace_angles(found, betas).max())
    assert angles[0] < min(0.25, angles[1] / 1.5)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_new_stock_is_average_and_one_wild_return_hardly_moves_it(model):
    x, _, factors = planted()
    x[:60, 0], x[:59, 1], x[59, 1] = np.nan, np.nan, 0.5
    fitted = fit(model, panel := panel_with(x, factors), months=60)
    new, brief, *others = loadings_by_id(fitted, panel, 60)
    np.testing.assert_allclose(new, np.mean(others, axis=0), atol=0.01)
    assert np.abs(brief - new).max() < np.abs(others - new).max() / 2


def test_a_month_of_new_stocks_does_not_blow_up_the_factors():
    x, _, _ = planted()
    x[:60, 30:] = np.nan
    fitted = fit(PCA(k=2), panel := panel_with(x), months=60)
    month = panel.sections[-1]
    ids, loadings = month.ids.astype(int), fitted.loadings(month.past)
    distances = np.abs(loadings - fitted.arrays["average"]).sum(axis=1)
    # Only the old stock that is nearest to the average tells the second factor from the first.
    few = month.subset((ids > 30) | (distances == distances[ids <= 30].min()))
    plain = np.linalg.lstsq(fitted.loadings(few.past), few.returns)[0]
    assert np.abs(fitted.factors(few)).max() < 0.1 < np.abs(plain).max()


def test_observed_betas_with_no_prior_are_those_of_statsmodels():
    x, _, factors = planted()
    rng = np.random.default_rng(2)
    listed = rng.random(x.shape) < 0.8
    x[rng.random(x.shape) < 0.1], listed[50] = np.nan, True
    model = Observed(beta_months=36, prior_months=0)
    fitted = fit(model, panel := panel_with(x, factors, listed), months=40)
    earlier, design = np.where(listed, x, np.nan)[14:50], sm.add_constant(factors[14:50])
    expected = [sm.OLS(own, design, missing="drop").fit().params[1:] for own in earlier.T]
    np.testing.assert_allclose(loadings_by_id(fitted, panel, 50), expected, atol=1e-7)
    np.testing.assert_array_equal(fitted.factors(panel.sections[50]), factors[50])
    assert fitted.k == 2


def test_observed_betas_lie_between_a_stocks_own_and_the_pooled_ones():
    x, _, factors = planted(months=61)
    fitted = fit(Observed(prior_months=20), panel := panel_with(x, factors), months=60)
    own = np.linalg.lstsq(sm.add_constant(factors[:60]), x[:60])[0][1:].T
    expected = (60 * own + 20 * own.mean(axis=0)) / 80
    np.testing.assert_allclose(loadings_by_id(fitted, panel), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        *((PCA(k=2), {name: 2}) for name in ("gamma", "prior_months", "max_iterations")),
        (PCA(k=2), {"tolerance": 0.1}),
        *((Observed(), {name: 24}) for name in ("beta_months", "prior_months", "min_months")),
    ],
)
def test_each_setting_changes_the_loadings(model, change):
    x, _, factors, listed = staggered()
    panel = panel_with(x, factors, listed)
    before, after = (loadings_by_id(fit(m, panel), panel) for m in (model, model.changed(change)))
    assert np.abs(before - after).max() > 1e-4


@settings(max_examples=15)
@given(st.sampled_from(MODELS), st.integers(0, 999), st.floats(0.2, 1))
def test_loadings_follow_the_ids_and_read_no_later_month(model, seed, share):
    x, _, factors = planted(seed, months=40, stocks=25)
    rng = np.random.default_rng(seed)
    listed = rng.random(x.shape) < share
    listed[[0, 34, -1]], listed[7], x[9], x[11, 2:] = True, False, np.nan, np.nan
    factors[:, 1] = factors[:, seed % 2]
    fitted = fit(model, panel := panel_with(x, factors, listed), months=30)
    past = panel.sections[34].past
    expected = fitted.loadings(past)
    assert np.isfinite(expected).all()
    for size in (0, 1, 60):
        stocks = rng.integers(len(past.ids), size=size)
        np.testing.assert_allclose(fitted.loadings(past.subset(stocks)), expected[stocks])
    x[34:], factors[34:] = -x[34:], -factors[34:]
    again = fit(model, panel := panel_with(x, factors, listed), months=30)
    np.testing.assert_array_equal(again.loadings(panel.sections[34].past), expected)


@cache
def market():
    """A panel in which ten stocks are new in month 52, and its factor file."""
    x, _, factors = planted()
    listed = np.ones(x.shape, bool)
    listed[:52, :10] = False
    dates = month_end(FIRST + np.arange(len(x)))
    file = pl.DataFrame({"date": dates, "market": factors[:, 0], "value": factors[:, 1]})
    return frame_of(x).filter(listed.ravel()), file


def study(folder, models, file, **options):
    window = {"train_months": 36, "val_months": 12, "test_months": 24, "factors": 2}
    return cavb.run(
        market()[0], folder, models=models, factor_file=file, **window, **READING, **options
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    names = ["pca", "rp-pca", "observed", "ipca"]
    tables = {"all": {"premium": "expanding"}, "observed": {"beta_months": 24}}
    return study(tmp_path_factory.mktemp("static") / "study", names, market()[1], model=tables)


def test_a_study_shows_their_factors_but_no_importance(results):
    assert not results.manifest["failed_diagnostics"]
    assert results.factors["model"].n_unique() == 4
    assert set(results.importance["model"]) == set(results.loadings["model"]) == {"ipca"}
    assert set(results.fits["ending"]) == {"converged"}


@pytest.mark.parametrize("name", ["pca", "rp-pca", "observed"])
def test_a_saved_model_forecasts_new_stocks_as_the_study_does(name, results, tmp_path):
    frame, file = market()
    own = {"factor_file": file} if name == "observed" else {}
    options = {"premium": "expanding"} | ({"beta_months": 24} if own else {})
    months = {"end": "2003-12", "val_months": 12, "factors": 2}
    cavb.fit(frame, tmp_path / "model", model=name, options=options, **months, **own, **READING)
    stocks = cavb.predict(tmp_path / "model", frame, **own).stocks.sort("id")
    expected = results.forecasts.filter(model=name, month=stocks["month"][0]).sort("id")
    np.testing.assert_allclose(stocks["forecast"], expected["forecast"], atol=1e-8)
    # Only `observed` has learned from the new stocks' months since the fit.
    assert stocks["loading_1"][:10].n_unique() == (10 if own else 1)


def test_a_test_month_that_the_factor_file_lacks_fails_observed_alone(tmp_path):
    results = study(tmp_path / "study", ["pca", "observed"], market()[1][:-2])
    assert "lacks a factor in 2005-11" in results.fits.filter(model="observed")["failure"][0]
    assert set(results.forecasts.drop_nulls("forecast")["model"]) == {"pca"}


@pytest.mark.parametrize("kept", [slice(-2), slice(40, None)])
def test_predict_refuses_a_factor_file_that_lacks_months_which_it_reads(kept):
    frame, file = market()
    model = cavb.fit(frame, model="observed", end="2003-12", factor_file=file, **READING)
    with pytest.raises(FitError, match=r"lacks a factor in 200[05]-\d\d\.\nGive a file"):
        model.predict(frame, factor_file=file[kept])


@pytest.mark.parametrize(
    ("name", "kept", "options", "message"),
    [
        ("observed", None, {}, "no factors of its own.\n.*--factor-file"),
        ("observed", slice(3, None), {}, r"3 of the months .*first: 2000-01.*\n.*--start"),
        ("observed", slice(None), {"beta_months": 3, "min_months": 1}, "from 3 months.\n"),
        ("observed", slice(None), {"beta_months": 6}, "min_months = 12 of its last 6"),
        ("rp-pca", None, {"gamma": -2}, "-1 or more"),
        ("pca", None, {"prior_months": 0}, "above zero"),
    ],
)
def test_what_cannot_work_is_refused(name, kept, options, message, tmp_path):
    with pytest.raises(CavbError, match=message):
        study(tmp_path / "study", [name], kept and market()[1][kept], model={name: options})


@pytest.mark.parametrize(("months", "stocks"), [(4, 30), (30, 4)])
def test_more_factors_than_months_or_stocks_are_refused(months, stocks):
    with pytest.raises(CavbError, match="cannot have 5 factors"):
        fit(PCA(k=5), panel_with(planted(stocks=stocks)[0]), months)
