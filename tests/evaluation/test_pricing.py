"""The pricing statistics against linearmodels, statsmodels and the textbooks' formulas."""

import numpy as np
import pytest
from evaluation.priced_markets import priced_market
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cavb.evaluation.pricing.distance import hansen_jagannathan, squared_sharpe
from cavb.evaluation.pricing.joint import AlphaTests
from cavb.evaluation.pricing.rows import FITTED, SPANNED, alpha_rows, pricing_row, spanning_rows
from cavb.evaluation.pricing.series import MonthlyReturns
from cavb.evaluation.significance import regression


def market(months=100, assets=7, factors=3, seed=0, **options):
    return priced_market(np.random.default_rng(seed), months, assets, factors, **options)


def named(values):
    return MonthlyReturns([str(column) for column in range(values.shape[1])], values)


def sharpe2(returns):
    mean = returns.mean(axis=0)
    return mean @ np.linalg.solve(np.atleast_2d(np.cov(returns.T, ddof=0)), mean)


def test_alphas_and_betas_are_those_of_linearmodels():
    from linearmodels.asset_pricing import TradedFactorModel

    returns, factors = market(alpha=0.2)
    peer = TradedFactorModel(returns, factors).fit()
    found = alpha_rows(named(returns), named(factors))
    np.testing.assert_allclose(found["alpha"], 12 * peer.alphas, rtol=1e-8)
    np.testing.assert_allclose(found.select("^beta_.*$"), peer.betas, rtol=1e-8)


def test_errors_are_the_larger_of_statsmodels_hc3_and_newey_west():
    import statsmodels.api as sm
    from statsmodels.stats.sandwich_covariance import S_hac_simple

    returns, factors = market(design="all")
    found, design = regression(returns, factors, test_slopes=True), sm.add_constant(factors)
    widening, larger = stats.t.ppf(0.975, 15) / stats.norm.ppf(0.975), set()
    for asset, own in enumerate(returns.T):
        peer = sm.OLS(own, design).fit(cov_type="HC3")
        terms = design @ peer.normalized_cov_params * peer.get_influence().resid_press[:, None]
        hc3 = (peer.bse**2 - terms.sum(axis=0) ** 2 / 100) * 100 / 99
        kernel = S_hac_simple(terms - terms.mean(axis=0), 9).diagonal() / (1 - 0.1 + 0.01 / 3)
        errors = np.sqrt(np.maximum(hc3, kernel))
        np.testing.assert_allclose(found.errors[:, asset], widening * errors, rtol=1e-7)
        p_values = 2 * stats.t.sf(abs(peer.params) / errors, 15)
        np.testing.assert_allclose(found.p_values[:, asset], p_values, rtol=1e-7)
        assert found.r2[asset] == pytest.approx(peer.rsquared)
        larger |= set(hc3 > kernel)
    assert larger == {True, False}


def test_grs_is_the_textbook_formula_and_statsmodels_multivariate_test():
    from statsmodels.multivariate.manova import MANOVA

    returns, factors = market(alpha=0.1)
    design = np.column_stack([np.ones(100), factors])
    coefficients = np.linalg.lstsq(design, returns)[0]
    alphas, sigma = coefficients[0], np.cov((returns - design @ coefficients).T, ddof=0)
    longhand = (100 - 7 - 3) / 7 * alphas @ np.linalg.solve(sigma, alphas) / (1 + sharpe2(factors))
    found = AlphaTests(factors).grs(returns)
    assert found.statistic == pytest.approx(longhand, rel=1e-9)
    peer = MANOVA(returns, design).mv_test([("alpha", np.eye(4)[:1])]).results["alpha"]["stat"]
    assert found.f_p_value == pytest.approx(peer.loc["Wilks' lambda", "Pr > F"], rel=1e-8)


def test_the_distance_is_the_least_that_a_linear_discount_factor_leaves():
    returns, factors = market(alpha=0.1)
    mean, weighting = returns.mean(axis=0), np.linalg.inv(np.cov(returns.T, ddof=0))
    centred = factors - factors.mean(axis=0)
    covariances = returns.T @ centred / 100
    b = np.linalg.solve(covariances.T @ weighting @ covariances, covariances.T @ weighting @ mean)
    errors = (returns * (1 - centred @ b)[:, None]).mean(axis=0)
    squared = errors @ weighting @ errors
    distance, test = hansen_jagannathan(returns, factors)
    assert distance == pytest.approx(squared**0.5, rel=1e-9)
    shanken = squared / (1 + b @ np.cov(factors.T, ddof=0) @ b) * (100 - 7) / (7 - 3)
    assert test.f_p_value == pytest.approx(stats.f.sf(shanken, 4, 93), rel=1e-8)


def test_spanning_is_the_rise_in_the_squared_sharpe_ratio():
    rival, factors = market(assets=2, alpha=0.3)
    (row,) = spanning_rows(named(factors), {("rival", 2): named(rival)})
    alone, both = sharpe2(factors), sharpe2(np.hstack([factors, rival]))
    found = [row[f"squared_sharpe{end}"] for end in ("", "_rival", "_both")]
    assert found == pytest.approx([12 * alone, 12 * sharpe2(rival), 12 * both])
    assert row["grs"] == pytest.approx((100 - 5) / 2 * (both - alone) / (1 + alone))


def test_the_unbiased_squared_sharpe_ratio_is_unbiased():
    found = np.mean([squared_sharpe(market(40, 1, 5, seed)[1]) for seed in range(600)], axis=0)
    truth = 12 * 5 * (0.006 / 0.03) ** 2
    assert found[1] == pytest.approx(truth, rel=0.1) and found[0] > 1.7 * truth


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from(["normal", "all"]))
def test_no_test_depends_on_the_factors_rotation_or_the_assets_units(seed, k, design):
    returns, factors = market(60, 8, k, seed, design=design)
    rng = np.random.default_rng(seed)
    turned = factors @ np.linalg.qr(rng.normal(size=(k, k))).Q * rng.uniform(0.1, 10, k)
    scaled = returns * 10 ** rng.uniform(-2, 2, 8)
    found = pricing_row(named(scaled), named(turned))
    assert found == pytest.approx(pricing_row(named(returns), named(factors)))


def test_mixes_of_the_factors_and_of_other_assets_are_no_restrictions():
    returns, factors = market(alpha=0.1)
    repeats = np.column_stack([factors[:, 0] - returns[:, 1], returns[:, :3].sum(axis=1)])
    padded = pricing_row(named(np.hstack([returns, repeats.round(6)])), named(factors))
    plain = pricing_row(named(returns), named(factors))
    assert (padded["tested"], padded["restrictions"]) == (9, 7)
    assert padded["grs_p_value"] == pytest.approx(plain["grs_p_value"], rel=1e-3)
    twin = named((factors @ [[1, 2], [0, 1], [3, 0]]).astype(np.float32))
    (row,) = spanning_rows(named(factors), {("twin", 2): twin})
    assert (row["reason"], row["p_value"]) == (SPANNED, None)
    assert alpha_rows(twin, named(factors))["t"].count() == 0


def test_a_factor_that_never_moves_is_no_factor():
    returns, factors = market()
    idle = np.column_stack([factors, np.zeros(100)])
    expected = pricing_row(named(returns), named(factors))
    assert pricing_row(named(returns), named(idle)) == pytest.approx(expected)


def test_a_test_that_is_not_valid_says_why():
    wide = pricing_row(*map(named, market(56, 96, 5, alpha=0.4)))
    assert "grs" not in wide and "hj_distance" not in wide
    assert "more months (56) than assets (96)" in wide["reason"] and wide["p_value"] < 0.01
    assert "need 24 months, and have 23" in pricing_row(*map(named, market(23)))["reason"]
    assert pricing_row(*map(named, market(assets=3)))["reason"] == FITTED
    calm = pricing_row(*map(named, market(seed=1)))
    assert calm["grs_method"] == "F" and calm["grs_p_value"] == calm["grs_f_p_value"]
    wild = pricing_row(*map(named, market(design="all")))
    assert "fat tails" in wild["grs_method"] and wild["grs_p_value"] != wild["grs_f_p_value"]
    returns, factors = market(400)
    returns[1:] += 0.2 * returns[:-1]
    assert "autocorrelated" in pricing_row(named(returns), named(factors))["grs_method"]


def test_gaps_cost_the_joint_tests_a_short_asset_or_a_month():
    returns, factors = market()
    gappy = returns.copy()
    gappy[:60, 0], gappy[70, 1:5], factors[3, 1] = np.nan, np.nan, np.nan
    months = np.setdiff1d(np.arange(100), [3, 70])
    expected = pricing_row(named(returns[months, 1:]), named(factors[months]))
    assert pricing_row(named(gappy), named(factors)) == pytest.approx(expected | {"left_out": 1})
    short = alpha_rows(named(gappy), named(factors))[0]
    assert short.equals(alpha_rows(named(returns[60:, :1]), named(factors[60:])))
