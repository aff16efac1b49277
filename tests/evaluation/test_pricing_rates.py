"""How often the joint pricing tests reject, over many simulated markets."""

from collections import Counter

import numpy as np
import pytest
from evaluation.priced_markets import DESIGNS, priced_market

from cavb.evaluation.pricing.rows import pricing_row
from cavb.evaluation.pricing.series import MonthlyReturns
from cavb.evaluation.significance import SIZE, regression

VALID = ("p_value", "grs_p_value", "hj_p_value")
SHAPES = [(24, 5, 3), (56, 5, 5), (56, 25, 5), (56, 96, 5), (156, 5, 3), (156, 25, 5)]


def rates(markets, shape, design, alpha=0.0, mimicked=False):
    """With `mimicked`, one asset is nearly a factor, as a mix of managed portfolios is IPCA's."""
    rng, rejected = np.random.default_rng(7), Counter()
    for _ in range(markets):
        returns, factors = priced_market(rng, *shape, design, alpha)
        if mimicked:
            returns[:, 0] = factors[:, 0] + returns[:, 0] / 100 - returns[:, 1]
        row = pricing_row(*(MonthlyReturns([""] * x.shape[1], x) for x in (returns, factors)))
        rejected.update({name: int(p <= SIZE) for name, p in row.items() if "p_value" in name})
        rejected["alpha"] += np.mean(regression(returns, factors).p_values <= SIZE)
    return {name: count / markets for name, count in rejected.items()}


def test_they_keep_their_size_where_the_f_test_does_not():
    normal = rates(200, (56, 12, 3), "normal", mimicked=True)
    wild = rates(200, (56, 12, 3), "all")
    assert all(0.015 <= normal[name] <= 0.085 and wild[name] <= 0.085 for name in VALID)
    assert wild["grs_f_p_value"] > 0.15 and wild["hj_f_p_value"] > 0.12


def test_more_assets_than_months_still_get_a_valid_test_with_power():
    assert rates(150, (56, 96, 5), "fat tails")["p_value"] <= 0.07
    assert rates(30, (56, 96, 5), "normal", alpha=0.25)["p_value"] > 0.6


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_rates_in_every_design(shape):
    for design in DESIGNS:
        found = rates(1000, shape, design)
        print(shape, design, {name: round(100 * rate, 1) for name, rate in found.items()})
        most = 0.13 if design == "all" else 0.08
        assert found["p_value"] <= 0.075 and found["alpha"] <= 0.06
        assert all(found.get(name, 0) <= most for name in VALID)
    print(shape, "power", rates(500, shape, "normal", alpha=0.15))


@pytest.mark.slow
def test_the_large_sample_test_of_linearmodels_rejects_too_often():
    from linearmodels.asset_pricing import TradedFactorModel

    rng = np.random.default_rng(7)
    fits = (TradedFactorModel(*priced_market(rng, 56, 25, 5)).fit() for _ in range(200))
    print(rate := np.mean([fit.j_statistic.pval <= SIZE for fit in fits]))
    assert rate > 0.5
