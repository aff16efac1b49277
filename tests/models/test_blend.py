"""A blend's scale, which is learned from its own earlier months."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import aligned_frame, panel_of

from cavb.models.blend import Blend
from cavb.models.blend_record import BlendRecord
from cavb.study.walk import walk

MONTHS, STOCKS = 80, 400


def market(slopes, luck=0.0, seed=0):
    """Returns have these `slopes` on c0 and c1, and c0 is also a factor of the size `luck`."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(-1, 1, (MONTHS, STOCKS, 2))
    shocks = rng.normal(0, luck, (MONTHS, 1))
    returns = z @ slopes + z[..., 0] * (shocks - shocks.mean()) + rng.normal(0, 0.1, z.shape[:2])
    return panel_of(aligned_frame(z, returns), timing="aligned")


def blend(split=False, **options):
    signals = {name: lambda past, name=name: past[name] for name in ("c0", "c1")}
    loadings = (lambda past: past["c0"][:, None]) if split else None
    level = lambda past: np.full(len(past.ids), 0.01)  # noqa: E731
    return Blend(signals, level, "equal", BlendRecord.empty(2), 0, loadings, **options)


def slopes(forecaster, panel):
    past = panel.sections[-1].past
    forecast = forecaster.predict(past)
    assert forecast.mean() == pytest.approx(0.01)
    return np.linalg.lstsq(past.characteristics, forecast - 0.01)[0]


@pytest.mark.parametrize("truth", [0.004, 0.02])
def test_the_scale_finds_the_true_one(truth):
    np.testing.assert_allclose(slopes(blend(), market([truth, truth])), truth, atol=0.0015)


@pytest.mark.parametrize("truth", [0, -0.01])
def test_with_no_skill_forecasts_shrink_but_keep_their_order(truth):
    found = slopes(blend(), market([truth, truth]))
    assert (found > 0).all() and (found < 0.002).all()


def test_a_factors_luck_does_not_hide_the_skill_in_the_rest():
    panel = market([-0.02, 0.02], luck=0.1)
    along, across = slopes(blend(split=True), panel)
    assert across == pytest.approx(0.02, abs=0.005) and along < 0.004
    assert slopes(blend(), panel)[1] < across / 3


def test_only_the_signals_on_factors_speak_for_them():
    panel = market([0.02, 0.02])
    assert slopes(blend(split=True, on_factors=["c0"]), panel)[0] > 0.015
    assert abs(slopes(blend(split=True, on_factors=["c1"]), panel)[0]) < 0.003


@settings(max_examples=4)
@given(st.integers(0, 100), st.integers(1, MONTHS - 1), st.booleans())
def test_a_forecast_is_the_same_whatever_months_the_blend_has_seen_since(seed, t, split):
    panel, wise = market([0.01, 0], luck=0.03, seed=seed), blend(split)
    walk(panel.sections, wise)
    past = panel.sections[t].past
    np.testing.assert_array_equal(wise.predict(past), blend(split).predict(past))
