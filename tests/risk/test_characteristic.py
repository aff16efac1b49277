"""The characteristic risk model and its history features, against longhand and planted answers."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from support import aligned_frame, panel_of

from cavb.panel.history_names import MOST_CHANGES, plain_width, with_history_names
from cavb.risk.characteristic import factors
from cavb.risk.characteristic.history import walk_risk, with_history
from cavb.risk.characteristic.model import CharacteristicModel
from cavb.risk.characteristic.residuals import PRIOR_MONTHS, peer_returns

MONTHS, STOCKS = 70, 200
GROUP = np.arange(STOCKS) % 2


@cache
def planted():
    """c0 is a factor, c1 sets volatility, and two hidden groups move against each other."""
    rng = np.random.default_rng(0)
    z = np.tile(rng.uniform(-1, 1, (STOCKS, 3)), (MONTHS, 1, 1))
    z[..., 2] = rng.uniform(-1, 1, (MONTHS, STOCKS))
    volatility = 0.06 * np.exp(0.6 * z[..., 1])
    factor, group = rng.normal(0, 0.05, (2, MONTHS, 1))
    noise = volatility * rng.standard_t(6, (MONTHS, STOCKS)) / np.sqrt(1.5)
    returns = z[..., 0] * factor + (GROUP - 0.5) * group + noise
    return aligned_frame(z, returns), volatility[-1], factor[:, 0], group[:, 0]


def load(frame=None, **options):
    return panel_of(planted()[0] if frame is None else frame, timing="aligned", **options)


@cache
def extended():
    return with_history(load())


def test_the_regression_is_a_weighted_ridge():
    rng = np.random.default_rng(1)
    z, returns, weights = rng.normal(size=(90, 4)), rng.normal(size=90), rng.uniform(1, 3, 90)
    found, _ = factors.regress(np.column_stack([z, np.ones(90)]), returns, weights, 4)
    peer = Ridge(factors.PRIOR_STOCKS + 90 * factors.PRIOR_SHARE)
    peer.fit(z, returns, sample_weight=weights / weights.mean())
    np.testing.assert_allclose(found, [*peer.coef_, peer.intercept_], atol=1e-12)


def test_peer_returns_weigh_every_other_stock_by_its_likeness():
    rng = np.random.default_rng(2)
    residuals, returns = rng.normal(size=(12, 60)), rng.normal(size=(12, 1))
    earlier = residuals[:, 1:49]
    sizes = np.sqrt((earlier**2).sum(axis=1) + PRIOR_MONTHS)
    expected = [
        sum(earlier[i] @ earlier[j] / sizes[i] / sizes[j] * returns[j] for j in range(12) if j != i)
        for i in range(12)
    ]
    np.testing.assert_allclose(peer_returns(residuals, returns), expected)


def test_it_recovers_planted_factors_volatilities_and_groups():
    (panel, history), (_, volatility, factor, _) = extended(), planted()
    assert np.corrcoef(history.model.factor_returns[:, 0], factor)[0, 1] > 0.97
    covariance = history.covariance(panel.sections[-1].past)
    ratios = np.sqrt(covariance.specific_variance) / volatility
    assert 0.85 < np.median(ratios) < 1.15 and np.log(ratios).std() < 0.2
    bet = (GROUP - 0.5) * 4 / STOCKS  # A dollar a side, which earns the groups' factor of 5%.
    assert np.linalg.norm(bet @ covariance.standardised_exposures) == pytest.approx(0.05, rel=0.25)


def test_each_feature_reads_its_own_months():
    frame, (panel, _) = planted()[0], extended()
    ago = MONTHS - pl.col("date").rank("dense")
    residual = [name for name in panel.names if name.startswith("history: residual")]
    windows = {1: {"1"}, 2: {"2-3", "2-12"}, 6: {"2-12", "quarters"}, 24: {"13-36", "season"}}
    for lag, expected in windows.items():
        ranks = []
        for jump in (-5, 5):  # Twenty stocks have the widest residual that is kept, down or up.
            jumped = pl.when(ago == lag, pl.col("id") <= 20).then(jump).otherwise("ret")
            past = with_history(load(frame.with_columns(ret=jumped)))[0].sections[-1].past
            ranks.append(np.array([past[name][:20].mean() for name in residual]))
        moved = np.array(residual)[ranks[1] - ranks[0] > 0.4]
        assert {name.split()[-1] for name in moved} == expected


def test_peers_and_factors_follow_last_months_returns():
    (panel, _), (_, _, factor, group) = extended(), planted()
    t = 40 + np.abs(group[40:-1]).argmax()
    after = panel.sections[t + 1].past["history: peers 1"]
    assert np.sign(group[t]) * np.corrcoef(after, GROUP)[0, 1] > 0.7
    t = np.abs(factor[:-1]).argmax()
    past = panel.sections[t + 1].past
    assert np.sign(factor[t]) * spearmanr(past["history: factors 1"], past["c0"])[0] > 0.9


def test_a_change_is_the_distance_from_a_fading_mean():
    months = extended()[0].sections
    ranks = np.array([month.past["c2"] for month in months])
    usual = pl.DataFrame(ranks[:-1]).select(pl.all().ewm_mean(alpha=0.15, adjust=False)).row(-1)
    np.testing.assert_allclose(months[-1].past["change in: c2"], ranks[-1] - usual, atol=1e-5)
    assert not months[-1].past["change in: c0"].any()


def test_residuals_are_standardised_and_free_of_the_largest_factor():
    months = extended()[0].sections[20:]
    assert all(abs(m.residuals.mean()) < 1e-6 and 0.9 < m.residuals.std() < 1.01 for m in months)

    def exposure(values):
        return np.std([np.corrcoef(values(m), m.past["c0"])[0, 1] for m in months])

    assert exposure(lambda m: m.residuals) < exposure(lambda m: m.returns) / 4


def test_a_stock_that_little_is_known_of_counts_as_risky():
    frame, last = planted()[0], pl.col("date") == pl.col("date").max()
    usual = extended()[0].sections[-1].past.specific_volatility
    blank = pl.when(~last | (pl.col("id") > 1)).then(pl.col("c0", "c2"))
    newcomer = pl.when(last, id=STOCKS).then(STOCKS + 1).otherwise("id")
    changed = load(frame.with_columns(blank, id=newcomer))
    found = with_history(changed)[0].sections[-1].past.specific_volatility
    assert found[0] > 1.3 * usual[0] and found[-1] > 1.03 * usual[-1]


@settings(max_examples=6)
@given(st.integers(0, 1000), st.integers(3, 68))
def test_a_saved_model_goes_on_as_if_it_had_never_stopped(seed, stop):
    """With empty months, missing returns, late sectors, and stocks that come back after years."""
    month = pl.col("date").rank("dense") - 1
    luck = pl.struct("id", "date").hash(seed) % 10
    frame = planted()[0].with_columns(
        ret=pl.when(luck > 0).then("ret"),
        sector=pl.format("s{}", pl.col("id") % (2 + month // 20)),
    )
    away = (pl.col("id") < 6) & month.is_between(2, 58 + pl.col("id"))
    frame = frame.filter(pl.col("id") < 40, ~away, (luck != 1) | (month < 2), month != 30)
    whole = load(frame, sector_column="sector")
    earlier = whole.before(stop)
    state = CharacteristicModel.restored(walk_risk(earlier).model.saved(earlier.ids), whole.ids)
    (resumed, later), (expected, history) = with_history(whole, state), with_history(whole)
    rows, past = whole.rows(stop, len(whole)), whole.sections[-1].past
    for name in ("characteristics", "residuals", "specific_volatility"):
        np.testing.assert_array_equal(getattr(resumed, name)[rows], getattr(expected, name)[rows])
    np.testing.assert_equal(*(each.covariance(past).volatility for each in (later, history)))
    assert np.isfinite(expected.characteristics).all()


def test_the_units_of_returns_hardly_matter():
    calm = with_history(load(planted()[0].with_columns(pl.col("ret") / 20)))[0].sections[-1].past
    usual = extended()[0].sections[-1].past
    np.testing.assert_allclose(20 * calm.specific_volatility, usual.specific_volatility, rtol=0.01)
    np.testing.assert_allclose(calm.characteristics, usual.characteristics, atol=0.11)


def test_a_very_wide_panel_gets_no_changes():
    for width, added in ((MOST_CHANGES, MOST_CHANGES + 12), (MOST_CHANGES + 1, 12)):
        names = with_history_names([f"c{p}" for p in range(width)])
        assert (len(names), plain_width(names)) == (width + added, width)


def test_a_lone_early_stock_does_not_set_the_level_of_volatility():
    frame, volatility, *_ = planted()
    dates = frame["date"].unique().sort()
    frame = frame.filter((pl.col("id") == 1) | (pl.col("date") >= dates[3]))
    history = walk_risk(load(frame.filter(pl.col("date") < dates[8])))
    found = [month.specific_volatility.mean() for month in history.months.values()]
    np.testing.assert_allclose(found[4:], volatility.mean(), rtol=0.3)
