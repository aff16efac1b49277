"""The intervals and tests, against other programs and planted answers."""

import numpy as np
import pytest
from evaluation.markets import DESIGNS
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.sandwich_covariance import S_hac_simple

from cavb.evaluation.intervals import Ratios, total_r2_intervals
from cavb.evaluation.significance import alpha, confidence_set, diebold_mariano, t_test
from cavb.portfolio.backtest import sharpe_ratio

RNG = np.random.default_rng(0)
RETURNS = RNG.normal(0.008, 0.03, (144, 1)) + RNG.normal(0, 0.02, (144, 3))
SQUARES = RNG.lognormal(size=(144, 1)).repeat(3, axis=1)
ERRORS = SQUARES * RNG.uniform(0.6, 1, (144, 3))
PAIR = np.array([0]), np.array([1])
# 144 months have 11 lags, and so 18 degrees of freedom.
UNBIASED, STUDENT = 1 - 1 / 12 + 1 / 432, stats.t(18)


def test_the_t_test_takes_the_larger_of_newey_wests_error_and_the_plain_one():
    shocks = RETURNS[:, 0]
    sticky, bouncing = shocks + 0.8 * np.roll(shocks, 1), shocks - 0.5 * np.roll(shocks, 1)
    error = np.sqrt(S_hac_simple(sticky - sticky.mean(), nlags=11).item() / UNBIASED) / 144
    ratios = np.array([sticky.mean() / error, stats.ttest_1samp(bouncing, 0).statistic])
    t, p_values = t_test(np.column_stack([sticky, bouncing]))
    assert p_values == pytest.approx(2 * STUDENT.sf(ratios))
    assert t == pytest.approx(ratios * stats.norm.ppf(0.975) / STUDENT.ppf(0.975))


def test_estimates_are_the_scores_themselves():
    sharpe, r2 = np.array([*map(sharpe_ratio, RETURNS.T)]), 1 - ERRORS.sum(0) / SQUARES.sum(0)
    for ratios, scores in ((Ratios.sharpe(RETURNS), sharpe), (Ratios.r2(ERRORS, SQUARES), r2)):
        assert ratios.intervals().estimate == pytest.approx(scores)
        assert ratios.differences(*PAIR).estimate == pytest.approx(scores[0] - scores[1])
    assert total_r2_intervals(ERRORS, SQUARES).estimate == pytest.approx(r2)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("months", [24, 143])
def test_the_p_value_falls_as_skill_rises_and_agrees_with_the_interval(design, months):
    ((luck, _),) = DESIGNS[design].portfolios(np.random.default_rng(months), (months, 1), [0])
    returns = luck - luck.mean() + luck.std() * np.linspace(0.001, 3, 300)
    found, mirrored = Ratios.sharpe(returns).intervals(), Ratios.sharpe(-returns).intervals()
    assert (np.diff(found.p_value) < 0).all() and found.p_value[-1] < 1e-3
    assert ((found.p_value <= 0.05) == (found.low > 0)).all()
    assert (found.low < found.estimate).all() and (found.estimate < found.high).all()
    assert mirrored.low == pytest.approx(-found.high)


@pytest.mark.parametrize("turbulence", [3, 8, 50])
def test_a_portfolio_that_always_gains_has_a_useful_interval_despite_a_spell(turbulence):
    returns = np.random.default_rng(1).uniform(0.01, 0.05, (143, 1))
    returns[60:66] *= turbulence
    found = Ratios.sharpe(returns).intervals().informative(r2=False)
    assert found.p_value < 1e-6 and 0 < found.low < found.estimate < found.high


def test_an_interval_too_wide_to_mean_anything_is_withheld():
    found = Ratios.sharpe(RETURNS[:24, :1] + np.array([0, 0.5])).intervals().informative(r2=False)
    assert np.isnan(found.high).tolist() == [False, True] and found.p_value[1] < 1e-6
    errors = ERRORS * [1, 4, 1]
    errors[0, 2] = 200
    for found in (Ratios.r2(errors, SQUARES).intervals(), total_r2_intervals(errors, SQUARES)):
        assert np.isnan(found.informative(r2=True).low).tolist() == [False, True, True]


def test_equal_models_and_a_portfolio_in_cash_have_no_test():
    twins = RETURNS[:, [0, 0]] * [1, 1 + 1e-15]
    found = Ratios.sharpe(twins).differences(*PAIR)
    assert found.estimate == 0 and np.isnan([found.low, found.p_value]).all()
    assert np.isnan(diebold_mariano(twins, *PAIR)).all()
    assert np.isnan(Ratios.sharpe(0 * twins).intervals().p_value).all()


def test_diebold_mariano_favours_the_smaller_losses_and_is_the_test_of_a_lead_in_r2():
    errors = ERRORS + np.array([0, 0.05, 0])
    statistic, p_value = diebold_mariano(errors, *PAIR)
    assert statistic > 0 and statistic == t_test(errors[:, [1]] - errors[:, [0]])[0]
    assert Ratios.r2(errors, SQUARES).differences(*PAIR).p_value == pytest.approx(p_value)


def test_the_confidence_set_drops_the_planted_losers_and_keeps_twins_together():
    losses = np.column_stack([RETURNS[:, 0] + 0.02, RETURNS, RETURNS[:, 1], RETURNS[:, 2] + 0.03])
    p_values = confidence_set(losses)
    assert (p_values > 0.05).tolist() == [False, True, True, True, True, False]
    assert p_values[2] == p_values[4] and p_values.max() == 1
    assert confidence_set(losses[:, [1, 1]] * [1, 1 + 1e-15]).tolist() == [1, 1]
    losing_twins = confidence_set(losses[:, [0, 0, 2]])
    assert losing_twins[0] == losing_twins[1] < 0.05


def test_alpha_matches_statsmodels():
    # Noise that bounces has no Newey-West excess, so the error is the plain HC3 one.
    noise = np.random.default_rng(1).normal(0, 0.02, 145)
    factors = RETURNS[:, 1:]
    returns = 0.004 + factors.sum(axis=1) + noise[1:] - 0.7 * noise[:-1]
    theirs = OLS(returns, np.column_stack([np.ones(144), factors])).fit(cov_type="HC3")
    found = alpha(returns, factors)
    assert (found["alpha"], found["r2"]) == pytest.approx((12 * theirs.params[0], theirs.rsquared))
    assert STUDENT.isf(found["p_value"] / 2) == pytest.approx(theirs.tvalues[0], rel=0.005)
    assert set(alpha(returns[:23], factors[:23])) == {"alpha", "r2"}
