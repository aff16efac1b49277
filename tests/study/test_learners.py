"""Each learner's part of a blend's profit, against portfolios whose parts are known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from support import aligned_frame, panel_of, windows

from cavb.evaluation.sample import Sample
from cavb.models.blend import Blend
from cavb.models.blend_record import BlendRecord
from cavb.portfolio.banded import Banded
from cavb.portfolio.costs import TradingCosts
from cavb.risk.characteristic.history import risk_history
from cavb.storage.tables import OTHER, stack
from cavb.study.diagnostics.learners import LearnerLog
from cavb.study.diagnostics.positions import PositionSplit, hedged
from cavb.study.stages.predict import predict


@pytest.mark.parametrize("seed", range(5))
def test_a_portfolio_that_moves_part_of_the_way_to_its_aim_is_split_exactly(seed):
    rng = np.random.default_rng(seed)
    split, parts = PositionSplit(60, 3), np.zeros((60, 3))
    for _ in range(12):
        stocks, speed = np.sort(rng.choice(60, 50, replace=False)), rng.uniform(0, 1)
        contributions = rng.normal(size=(50, 3)) * [1, 3, 0]
        now = speed * contributions + (1 - speed) * parts[stocks]
        parts[:] = 0
        parts[stocks] = now
        found = split.update(stocks, now.sum(axis=1), contributions)
        np.testing.assert_allclose(found, now, atol=1e-10)


@pytest.fixture(scope="module")
def walked():
    """Returns follow the first characteristic, and some are missing."""
    rng = np.random.default_rng(0)
    ranks = rng.uniform(-1, 1, (40, 200, 2))
    returns = 0.02 * ranks[..., 0] + rng.normal(0, 0.04, (40, 200))
    returns[rng.random(returns.shape) < 0.02] = np.nan
    panel = panel_of(aligned_frame(ranks, returns), timing="aligned", trust=("c0",))
    (test,) = windows(panel, 10, 40)
    signals = {"real": lambda past: past["c0"], "noise": lambda past: past["c1"]}
    blend = Blend(signals, signals["noise"], "learned", BlendRecord.empty(2), 0)
    log = LearnerLog()
    return Sample([test]), log, predict(test, blend, log.observer(blend))


def banded(sample, forecast, cost_bps):
    rule, risk = Banded(TradingCosts(cost_bps), 1), risk_history(sample.panel)
    held = [np.zeros(200)]
    for month, own in zip(sample.whole, sample.by_month(forecast), strict=True):
        held.append(rule.weights(month.past, own.astype(float), risk, held[-1]))
    return np.concatenate(held[1:])


def test_the_learners_aims_add_up_to_what_the_default_rule_holds_when_trading_is_free(walked):
    sample, log, found = walked
    (last,) = log.months[-1][1]
    aim = hedged(last.contributions, risk_history(sample.panel).covariance(last.past)).sum(axis=1)
    held = banded(sample, found.forecast, cost_bps=0)[-200:]
    np.testing.assert_allclose(aim / np.abs(aim).sum(), held / np.abs(held).sum(), atol=1e-6)


def table_of(sample, log, found):
    parts = ((("blend", 0), part) for part in log.parts(sample, found))
    return stack(parts, pl.String)["learners.csv"].collect()


@pytest.mark.parametrize("has_rules", [True, False])
def test_the_parts_add_up_and_the_planted_learner_has_the_profit(walked, has_rules):
    sample, log, found = walked
    weights = sample.ends(found.forecast, np.ones(len(found.forecast)))[1]
    if has_rules:
        weights = banded(sample, found.forecast, cost_bps=10)
        found = replace(found, weights={"chosen": weights})
    table, gross = table_of(sample, log, found), sample.backtest(weights).gross
    monthly = table.group_by("month").agg(pl.col("profit", "weight").sum()).sort("month")
    np.testing.assert_allclose(monthly["profit"], gross, atol=1e-14)
    np.testing.assert_allclose(monthly["weight"], 1)
    shares = dict(table.group_by("learner").agg(pl.col("profit").sum() / gross.sum()).rows())
    assert shares == pytest.approx(
        {"real": 1, "noise": 0, OTHER: 0}, abs=0.15 if has_rules else 0.25
    )


def test_correlations_are_spearmans_and_the_scale_is_the_forecasts_spread(walked):
    sample, _, found = walked
    noise = table_of(*walked).filter(learner="noise")
    expected = [spearmanr(m.past["c1"], m.returns, nan_policy="omit")[0] for m in sample.whole]
    np.testing.assert_allclose(noise["correlation"], expected, atol=1e-12)
    np.testing.assert_allclose(noise["scale"], sample.each_month(np.std, found.forecast), 1e-5)
    assert noise["weight"][-1] < 0.4
