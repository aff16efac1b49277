"""The sorts of `describe`, against longhand pandas and against a study's own."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from evaluation.described import MONTHS, NAMES, READING, awkward_frame, described, in_pandas, ranked
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

import cavb
from cavb.evaluation.characteristics.means import holm
from cavb.evaluation.significance import t_test
from cavb.portfolio.many_sorts import Deciles
from cavb.portfolio.sorts import decile_returns, top_decile


def weights_by_hand(name, weighting="equal", microcaps=True):
    """Of the top decile less the bottom, with a row for each month and a column for each stock."""
    months = {}
    for date, month in in_pandas().set_index("id").groupby("date"):
        if not microcaps:
            caps = month["mktcap"].dropna().sort_values()
            month = month.loc[caps.index[caps.cumsum() > 0.03 * caps.sum()]]
        month = month.dropna(subset=[name, "mktcap"] if weighting == "value" else [name])
        sizes, ends = month["mktcap"] if weighting == "value" else 1.0, []
        for values in (month[name], -month[name]):
            first, last = (values.rank(method=how, ascending=False) for how in ("min", "max"))
            inside = ((len(month) // 10 - first + 1) / (last - first + 1)).clip(0, 1)
            held = sizes * (values == values.max() if name == "rare" else inside)
            ends.append(held / held.sum())
        months[date] = ends[0] - ends[1]
    return pd.DataFrame(months).T.reindex(columns=wide("ret").columns).fillna(0)


def wide(column):
    return in_pandas().pivot(index="date", columns="id", values=column)


def sharpe(returns):
    return 12**0.5 * returns.mean() / returns.std()


@pytest.mark.parametrize(
    ("name", "weighting", "microcaps"),
    [
        ("value", "value", False),
        ("gappy", "equal", True),
        ("gappy", "equal", False),
        ("coarse", "value", True),
        ("rare", "equal", True),
        ("late", "equal", True),
    ],
)
def test_spreads_turnover_and_costs_are_those_of_pandas(name, weighting, microcaps):
    found = described(spread_column="bid_ask", borrow_fee=0.012, cost_bps=20)
    row = found.sorts.filter(characteristic=name, weighting=weighting, microcaps=microcaps)
    weights, returns = weights_by_hand(name, weighting, microcaps), wide("ret").fillna(0)
    is_held = weights.any(axis=1)
    spreads = (weights * returns).sum(axis=1)[is_held]
    weights *= np.sign(spreads.mean())
    gross = (weights * returns).sum(axis=1)
    drifted = (weights * (1 + returns)).div(1 + gross, axis=0)
    trades = (weights - drifted.shift(fill_value=0)).abs()
    costs = (trades * (0.002 + wide("bid_ask").ffill() / 2)).sum(axis=1) + 0.001 * is_held
    costs = costs.groupby(is_held.cumsum()).transform("sum")
    t, p_value = t_test(spreads.to_numpy()[:, None])
    wanted = {
        "months": is_held.sum(),
        "spread": spreads.mean(),
        "t": t[0],
        "error": spreads.mean() / t[0],
        "p_value": p_value[0],
        "turnover": trades.sum().sum() / is_held.sum(),
        "sharpe_gross": abs(sharpe(spreads)),
        "sharpe": sharpe((gross - costs)[is_held]),
    }
    assert row.select(list(wanted)).row(0, named=True) == pytest.approx(wanted, rel=1e-7)


def test_a_gap_is_in_no_decile_and_a_dummy_has_two_groups():
    sorts = described().sorts.filter(weighting="equal", microcaps=True)
    frame = in_pandas().fillna({"ret": 0})
    means = [
        decile_returns(month["gappy"].to_numpy(), np.ones(len(month)), month["ret"].to_numpy())
        for _, month in frame.dropna(subset="gappy").groupby("date")
    ]
    gappy, rare = (sorts.filter(characteristic=name) for name in ("gappy", "rare"))
    np.testing.assert_allclose(gappy.select("^decile_.*$").row(0), np.mean(means, axis=0))
    assert gappy["stocks"].item() == pytest.approx(frame["gappy"].count() / MONTHS)
    low, high = frame.groupby(["rare", "date"])["ret"].mean().groupby("rare").mean()
    assert rare.select("^decile_.*$").row(0) == pytest.approx((low, *[None] * 8, high))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(20, 130), st.booleans())
def test_many_sorts_at_once_are_a_studys_one_at_a_time(seed, stocks, is_weighted):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(4, stocks)) * [[1e4], [5], [1.5], [0]]).round().astype(np.float32)
    values[rng.random(values.shape) < 0.15] = np.nan
    returns = np.where(rng.random(stocks) < 0.1, np.nan, rng.normal(size=stocks))
    sizes = rng.lognormal(size=stocks) if is_weighted else None
    deciles = Deciles.of(values, sizes, returns)
    weights = deciles.weights(values, sizes, np.ones(4))
    sizes = sizes if is_weighted else np.ones(stocks)
    for own, means, held in zip(values, deciles.returns, weights, strict=True):
        np.testing.assert_allclose(means, decile_returns(own, sizes, returns), atol=1e-12)
        ends = top_decile(own, sizes) - top_decile(-own, sizes)
        np.testing.assert_allclose(held, ends, atol=1e-12)


@pytest.mark.parametrize(
    ("low", "high", "wanted"),
    [
        (4, 5, [-1 / 4] * 4 + [0] * 91 + [1 / 5] * 5),
        (4, 0, [-1 / 4] * 4 + [1 / 96] * 96),
        (0, 2, [0] * 100),
    ],
)
def test_a_value_that_nearly_all_have_does_not_dilute_the_ends(low, high, wanted):
    values = np.float32([[*range(-low, 0), *[0] * (100 - low - high), *range(1, high + 1)]])
    weights = Deciles.of(values, None, np.zeros(100)).weights(values, None, np.ones(1))
    np.testing.assert_allclose(weights[0], wanted, atol=1e-12)


@pytest.mark.parametrize(("name", "weighting"), [("gappy", "equal"), ("late", "value")])
def test_decay_is_that_of_pandas(name, weighting):
    decay = described(weighting=weighting).decay.filter(characteristic=name)
    frame, weights = in_pandas(), weights_by_hand(name, weighting)
    ranks = ranked(frame, name).where(frame["mktcap"].notna() | (weighting == "equal"))
    ranks = frame.assign(rank=ranks).pivot(index="date", columns="id", values="rank")
    for horizon in (1, 2, 12):
        later = wide("ret").shift(1 - horizon)
        spreads = (weights * later).sum(axis=1)[weights.any(axis=1) & later.notna().any(axis=1)]
        row = decay.filter(horizon=horizon).row(0, named=True)
        assert (row["months"], row["spread"]) == pytest.approx((len(spreads), spreads.mean()))
        correlation = ranks.corrwith(later.rank(axis=1), axis=1).mean()
        assert row["correlation"] == pytest.approx(correlation, abs=1e-6)


def test_alphas_are_those_of_statsmodels_on_the_months_that_have_factors():
    rng, dates = np.random.default_rng(1), awkward_frame()["date"].unique().sort()
    factors = pl.DataFrame({"date": dates, "a": rng.normal(0.01, 0.04, MONTHS), "rf": 0.002})
    factors = factors.with_columns(b=rng.normal(0, 0.03, MONTHS))[:-3]
    found = cavb.describe(awkward_frame(), factor_file=factors, characteristics="late", **READING)
    view = {"weighting": "value", "microcaps": True}
    both = found.spreads.filter(**view).join(factors, left_on="month", right_on="date").to_pandas()
    fit = sm.OLS(both["spread"], sm.add_constant(both[["a", "b"]])).fit()
    assert len(both) == MONTHS - 12
    assert found.sorts.filter(**view)["alpha"].item() == pytest.approx(
        fit.params["const"], abs=1e-8
    )


def test_holms_p_values_are_those_of_statsmodels():
    p_values = np.random.default_rng(0).random(12) ** 4
    found = holm(np.r_[np.nan, p_values])
    np.testing.assert_allclose(found, np.r_[np.nan, multipletests(p_values, method="holm")[1]])
    sorts = described().sorts.filter(weighting="equal", microcaps=True)
    assert sorts.filter(pl.col("p_holm") < 0.05)["characteristic"].to_list() == NAMES[:2]
