"""The intervals and tests, against other programs and planted answers."""

import numpy as np
import pytest
from arch.bootstrap import CircularBlockBootstrap
from linearmodels.asset_pricing import TradedFactorModel
from scipy import stats

from cavb.evaluation import sharpe_ratio
from cavb.evaluation.bootstrap import Resampled
from cavb.evaluation.significance import alpha, confidence_set, diebold_mariano

RNG = np.random.default_rng(0)
RETURNS = RNG.normal(0.008, 0.03, (144, 1)) + RNG.normal(0, 0.02, (144, 3))
SQUARES = RNG.lognormal(size=(144, 1)).repeat(3, axis=1)
ERRORS = SQUARES * RNG.uniform(0.6, 1, (144, 3))


def sharpe_gap(returns):
    return sharpe_ratio(returns[:, 0]) - sharpe_ratio(returns[:, 2])


def first_r2(sums):
    return 1 - sums[:, 0].sum() / sums[:, 3].sum()


@pytest.mark.parametrize(
    ("statistic", "series", "found", "place"),
    [
        (sharpe_gap, RETURNS, Resampled.sharpe(RETURNS).differences(), 1),
        (first_r2, np.hstack([ERRORS, SQUARES]), Resampled.r2(ERRORS, SQUARES).intervals(), 0),
    ],
    ids=["difference of Sharpe ratios", "R²"],
)
def test_intervals_are_as_wide_as_archs_with_a_jackknife_of_blocks(statistic, series, found, place):
    def error(_, draw):
        blocks = np.arange(144) // 12
        return np.sqrt(11 * np.var([statistic(draw[blocks != b]) for b in range(12)]))

    bootstrap = CircularBlockBootstrap(12, series, seed=1)
    low, high = bootstrap.conf_int(statistic, 500, "studentized", std_err_func=error).ravel()
    # arch's one cut into blocks is noisier than all the overlapping ones, so take their mean too.
    cuts = np.sqrt(np.mean([error(None, np.roll(series, s, axis=0)) ** 2 for s in range(12)]))
    assert found.estimate[place] == pytest.approx(statistic(series))
    width = (high - low) * cuts / error(None, series)
    assert found.high[place] - found.low[place] == pytest.approx(width, rel=0.12)


def test_long_blocks_take_the_bootstraps_standard_error_and_students_t():
    bootstrap = CircularBlockBootstrap(36, np.hstack([ERRORS, SQUARES]), seed=1)
    error = np.sqrt(bootstrap.var(first_r2, reps=4000) * 4 / 3)
    found = Resampled.r2(ERRORS, SQUARES, long_blocks=True).intervals()
    assert found.high[0] - found.estimate[0] == pytest.approx(
        stats.t.ppf(0.975, 3) * error, rel=0.06
    )


def test_a_p_value_agrees_with_its_interval_and_equal_models_have_neither():
    returns = RETURNS[:, [0]] + np.linspace(-0.02, 0.01, 40)
    found = Resampled.sharpe(returns).intervals()
    assert ((found.p_value <= 0.05) == (found.low * found.high > 0)).all()
    assert 0.2 < (found.p_value <= 0.05).mean() < 0.9
    twins = Resampled.sharpe(RETURNS[:, [0, 0]]).differences()
    assert twins.estimate == 0 and np.isnan([twins.low, twins.p_value]).all()
    assert np.isnan(diebold_mariano(ERRORS[:, 0], ERRORS[:, 0] * (1 + 1e-15))).all()


def test_diebold_mariano_longhand():
    gains = ERRORS[:, 1] + 0.05 - ERRORS[:, 0]
    centred = gains - gains.mean()
    lags = np.abs(np.subtract.outer(np.arange(144), np.arange(144)))
    error = np.sqrt(centred @ (1 - lags / 12).clip(min=0) @ centred) / 144
    statistic, p_value = diebold_mariano(ERRORS[:, 0], ERRORS[:, 1] + 0.05)
    assert statistic == pytest.approx(gains.mean() / error)
    assert 2 * stats.norm.sf(statistic) < p_value < 2 * stats.t.sf(0.9 * statistic, 10)


def test_the_confidence_set_drops_the_planted_losers_and_keeps_twins_together():
    losses = np.column_stack([RETURNS[:, 0] + 0.02, RETURNS, RETURNS[:, 1], RETURNS[:, 2] + 0.03])
    p_values = confidence_set(losses)
    assert (p_values > 0.05).tolist() == [False, True, True, True, True, False]
    assert p_values[2] == p_values[4] and p_values.max() == 1
    assert confidence_set(losses[:, [1, 1]] * [1, 1 + 1e-15]).tolist() == [1, 1]


def test_alpha_matches_linearmodels():
    returns, factors = RETURNS[:, 0] + 0.004, RETURNS[:, 1:]
    theirs = TradedFactorModel(returns[:, None], factors).fit("kernel", debiased=False, bandwidth=4)
    found = alpha(returns, factors)
    assert found["alpha"] == pytest.approx(12 * theirs.alphas.iloc[0])
    assert found["t"] == pytest.approx(theirs.tstats.iloc[0, 0] * np.sqrt(141 / 144))
