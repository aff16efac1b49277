"""Over repeated simulations, intervals cover and tests reject at about their stated rates.

The market has the equity simulator's factors, whose volatility persists for years. Each model
guesses the loadings and premia anew every twelve months, as a refit does. All guess equally well,
except the last, which knows only one factor.
"""

from functools import cache

import numpy as np
import pytest

from cavb.data.simulate.equity import PREMIA, _factors, true_loadings
from cavb.evaluation import sharpe_ratio
from cavb.evaluation.bootstrap import Resampled
from cavb.evaluation.significance import SIZE, alpha, confidence_set, diebold_mariano

STOCKS = 200
LOADINGS = true_loadings(np.random.default_rng(0).uniform(-1, 1, (STOCKS, 8)))


def history(rng, months, models):
    """Months by models: each R²'s errors and squares, long-short returns, and then the factors."""
    factors, turbulence = _factors(rng, months)
    noise = 0.08 * turbulence[:, None] * rng.standard_t(6, (months, STOCKS))
    returns = (factors @ LOADINGS.T + noise).reshape(-1, 12, STOCKS)
    guesses = LOADINGS + 0.2 * rng.standard_normal((models, months // 12, STOCKS, 5))
    guesses[-1, ..., 1:] = 0
    premia = PREMIA + 0.002 * rng.standard_normal((models, months // 12, 1, 5))
    fitted, forecast = factors.reshape(-1, 12, 5) @ guesses.mT, premia @ guesses.mT
    weights = forecast - forecast.mean(axis=-1, keepdims=True)
    weights *= 2 / np.abs(weights).sum(axis=-1, keepdims=True)
    total, predictive, squares, earned = (
        values.sum(axis=-1).reshape(models, months).T
        for values in np.broadcast_arrays(
            (returns - fitted) ** 2, (returns - forecast) ** 2, returns**2, weights * returns
        )
    )
    return (total, squares), (predictive, squares), earned, factors


@cache
def population(histories):
    """The true scores of a good model and of the poor one."""
    rng = np.random.default_rng(1)
    total, predictive, earned, _ = zip(
        *(history(rng, 1200, 2) for _ in range(histories)), strict=True
    )
    r2 = (1 - np.divide(*np.sum(each, axis=(0, 2))) for each in (total, predictive))
    return *r2, np.array([sharpe_ratio(each) for each in np.concatenate(earned).T])


def misses(rng, months, truth):
    """Whether each interval missed, and each test rejected what is true."""
    total, predictive, earned, factors = history(rng, months, 3)
    draws = (
        Resampled.r2(*total, long_blocks=True),
        Resampled.r2(*predictive),
        Resampled.sharpe(earned),
    )
    found = {}
    for name, own, (good, poor) in zip(
        ("total", "predictive", "Sharpe"), draws, truth, strict=True
    ):
        level, gap = own.intervals(), own.differences()
        found[f"{name} interval"] = not level.low[0] < good < level.high[0]
        found[f"{name}, equal models"] = gap.p_value[0] <= SIZE
        found[f"{name}, unequal models"] = not gap.low[1] < good - poor < gap.high[1]
    for name, (errors, _) in {"total": total, "predictive": predictive}.items():
        found[f"{name} Diebold-Mariano"] = diebold_mariano(*errors.T[:2])[1] <= SIZE
    # The portfolio holds nothing but these factors and noise.
    found["alpha"] = alpha(earned[:, 0], factors)["p_value"] <= SIZE
    return found


def exclusions(rng, months, models):
    """Whether the confidence set left out the first of many equally good models, or any of them."""
    total, predictive, earned, _ = history(rng, months, models + 1)
    found = {}
    for name, losses in {
        "total": total[0],
        "predictive": predictive[0],
        "returns": -earned,
    }.items():
        out = confidence_set(losses[:, :-1]) <= SIZE
        found |= {f"{name}, the first": out[0], f"{name}, any": out.any()}
    return found


def rates(trial, repetitions, *arguments):
    rng = np.random.default_rng(2)
    trials = [trial(rng, *arguments) for _ in range(repetitions)]
    found = {name: np.mean([each[name] for each in trials]) for name in trials[0]}
    print("", *(f"{name}: {rate:.1%}" for name, rate in found.items()), sep="\n")
    return found


def test_intervals_and_tests_in_a_few_simulations():
    found = list(rates(misses, 150, 156, population(40)).values())
    assert max(found) <= 0.13 and 0.035 < np.mean(found) < 0.075


@pytest.mark.slow
@pytest.mark.parametrize(("months", "most"), [(156, 0.09), (60, 0.13)])
def test_intervals_and_tests_in_many_simulations(months, most):
    found = rates(misses, 2000, months, population(600)).values()
    assert min(found) > 0.015 and max(found) < most


@pytest.mark.slow
@pytest.mark.parametrize(("models", "repetitions"), [(9, 400), (54, 100)])
def test_the_confidence_set_in_many_simulations(models, repetitions):
    found = rates(exclusions, repetitions, 156, models)
    assert max(rate for name, rate in found.items() if name.endswith("first")) < SIZE
    assert max(found.values()) < 0.15
