"""Ranks within sectors, against pandas."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import aligned_frame, panel_of

import cavb
from cavb.data.preprocessing.screen import unusable_characteristics

WITHIN = {"timing": "aligned", "sector_column": "sector", "rank_within_sectors": True}


def made_up(seed, months=3, stocks=70):
    """With gaps, ties, a dummy, sectors of any size that change, and stocks with none."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(months, stocks, 3))
    values[..., 1], values[..., 2] = values[..., 1].round(), values[..., 2] > 0
    values[..., 1:][rng.random((months, stocks, 2)) < 0.25] = np.nan
    sectors = rng.choice([*"abcde", None], months * stocks, p=[0.4, 0.25, 0.1, 0.07, 0.03, 0.15])
    frame = aligned_frame(values, rng.normal(0, 0.1, (months, stocks)))
    return frame.with_columns(sector=pl.Series(sectors.tolist(), dtype=pl.String))


def by_pandas(frame, name):
    def ranked(*keys):
        groups = frame.groupby(list(keys))[name]
        ranks = 2 * groups.rank() / (groups.transform("count") + 1) - 1
        return ranks.fillna(ranks.groupby([frame[key] for key in keys]).transform("median"))

    peers = frame.groupby(["date", "sector"])[name].transform("count")
    return ranked("date", "sector").where(peers >= 5, ranked("date"))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_ranks_are_those_of_pandas_whatever_the_order_of_the_rows(seed):
    frame = made_up(seed)
    panel = panel_of(frame.sample(fraction=1, shuffle=True, seed=seed), **WITHIN)
    wanted = np.column_stack([by_pandas(frame.to_pandas(), name) for name in panel.names])
    np.testing.assert_allclose(panel.characteristics, wanted, atol=1e-6)


def test_later_months_and_their_sectors_change_no_rank():
    frame = made_up(0, months=4)
    early = pl.col("date") < pl.col("date").max()
    changed = frame.with_columns(
        c0=pl.when(early).then("c0").otherwise(-pl.col("c0")),
        sector=pl.when(early).then("sector").otherwise(pl.col("sector").reverse()),
    )
    first, second = (panel_of(each, **WITHIN).characteristics for each in (frame, changed))
    assert np.array_equal(first[:-70], second[:-70])
    assert not np.array_equal(first[-70:], second[-70:])


def test_a_column_that_only_tells_sectors_apart_is_left_out():
    frame = made_up(1).with_columns(c0=pl.col("c0").mean().over("date", "sector"))
    panel = panel_of(frame, **WITHIN)
    assert not panel.characteristics[:, 0].any()
    assert unusable_characteristics(panel, range(3), 0.1, True) == {
        "c0": "the same for every stock"
    }


def test_it_needs_the_sector_column():
    with pytest.raises(cavb.CavbError, match="--sector-column"):
        cavb.check(made_up(0), rank_within_sectors=True)


def test_a_saved_model_and_an_estimator_remember_it(tmp_path):
    """Adding a number to a whole sector's values then changes no forecast."""
    frame = made_up(2, months=40).with_columns(
        sector=pl.col("id") % 3, ret=pl.col("ret") + 0.01 * pl.col("c0")
    )
    shifted = frame.with_columns(c0=pl.col("c0") + pl.col("sector"))
    options = WITHIN | {"end": "2003-03"}
    cavb.fit(frame, tmp_path / "model", model="ols", quiet=True, **options)
    first, second = (
        cavb.predict(tmp_path / "model", each, reasons=False).stocks["forecast"]
        for each in (frame, shifted)
    )
    assert first.std() > 0
    assert first.equals(second)
    for within in (True, False):
        model = cavb.OLS(**options | {"rank_within_sectors": within}).fit(frame)
        assert model.predict(frame).equals(model.predict(shifted)) == within
