from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import aligned_frame, brief_model, fitted_returns, panel_of, small_panel, windows

from cavb.datasets.simulate import simulate_gkx
from cavb.errors import FitError
from cavb.evaluation.calibration import count_below
from cavb.evaluation.r2 import r2
from cavb.models import default_model
from cavb.models.factor.quantile_model import QuantileModel, count_active
from cavb.models.networks.factors import FactorLayer
from cavb.models.networks.posterior import Encoder
from cavb.models.networks.solved_objective import precision, solve


@given(st.integers(0, 2**32 - 1))
def test_the_solve_is_ridge_regression_and_its_leverage_leaves_one_out(seed):
    rng = np.random.default_rng(seed)
    loadings, returns, scales = (
        rng.normal(size=(12, 3)),
        rng.normal(size=12),
        rng.uniform(0.5, 2, 12),
    )
    observed = np.arange(12) != 4

    def longhand(rows):
        design = np.vstack([loadings[rows] / scales[rows, None], np.eye(3)])
        return np.linalg.lstsq(design, np.append(returns[rows] / scales[rows], [0, 0, 0]))[0]

    (factors,), (leverage,) = solve(
        loadings.T[None], precision(scales, observed, 2)[None], returns[None]
    )
    np.testing.assert_allclose(factors, longhand(observed), atol=1e-10)
    left_out = returns[0] - loadings[0] @ longhand(observed & (np.arange(12) != 0))
    assert (returns[0] - loadings[0] @ factors) / (1 - leverage[0]) == pytest.approx(left_out)


def trained(frame, timing="lag", **settings):
    train, validation, test = windows(panel_of(frame, timing=timing), 0, 40, 52, 72)
    model = brief_model("cavb-plus", max_steps=1500, **settings)
    return model.fit(train, validation, 0), train, test


@pytest.mark.slow
def test_it_sees_a_factor_whose_loading_is_a_product():
    simulation = simulate_gkx("nonlinear", 200, 72, 8, seed=0)
    fitted, train, test = trained(simulation.panel)
    realized = test.panel.returns[test.rows]
    linear = replace(default_model("ipca"), k=2).fit(train, train, 0)
    ours, theirs = (r2(realized, fitted_returns(each, test)) for each in (fitted, linear))
    assert ours > 0.25 > 0.16 > theirs


@pytest.mark.slow
def test_selection_removes_the_useless_characteristics_of_a_small_sample():
    frame = simulate_gkx("nonlinear", 200, 72, 8, seed=0).panel
    masks = [
        trained(frame, **settings)[0].network.quantiles.encoder.trunk.mask[:, 0]
        for settings in ({}, {"selection": 0.0})
    ]
    assert masks[0][:2].all() and not masks[0][3:].any()
    assert masks[1].all()


def test_the_mean_keeps_the_right_tail_that_the_quantiles_trim():
    rng = np.random.default_rng(0)
    z, market = rng.uniform(-1, 1, (72, 200, 8)), rng.normal(0.03, 0.04, (72, 1))
    lottery = 0.05 * (np.exp(rng.normal(-0.5, 1, (72, 200))) - 1)
    fitted, _, test = trained(aligned_frame(z, market + lottery), timing="aligned")
    realized = test.panel.returns[test.rows]
    quantiles = np.concatenate([fitted.quantiles(m.past, fitted.factors(m)) for m in test])
    assert fitted_returns(fitted, test).mean() == pytest.approx(realized.mean(), abs=0.001)
    assert quantiles.mean() < realized.mean() - 0.002
    np.testing.assert_allclose(count_below(realized, quantiles) / 4000, fitted.levels, atol=0.06)


def test_small_factors_with_a_narrow_posterior_have_not_collapsed():
    rng, (train,) = np.random.default_rng(0), windows(small_panel(), 0, 40)
    statistics = train.table(rng.normal(0, 0.1, (40, 2)))
    narrow, wide = (
        Encoder(rng, FactorLayer(rng, 2, 2), np.full(2, s), 4, False) for s in (0.01, 0.9)
    )
    assert count_active(narrow, statistics, train) == 2
    with pytest.raises(FitError, match="collapsed"):
        count_active(wide, statistics, train)


def brief(**settings):
    train, validation, test = windows(small_panel(), 0, 40, 52, 72)
    return fitted_returns(brief_model("cavb-plus", **settings).fit(train, validation, 0), test)


CHANGES = {
    "factor_penalty": 10.0,
    "weight_power": 2.0,
    "mean_weight": 0.0,
    "ipca_start": False,
}
RESHAPING = {"month_rows": 64}


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        *CHANGES.items(),
        ("kl_weight", 30.0),
        ("contrastive", 0.1),
        *(pytest.param(*each, marks=pytest.mark.slow) for each in RESHAPING.items()),
        pytest.param("adversarial", False, marks=pytest.mark.slow),
    ],
)
def test_each_setting_changes_the_result(setting, value):
    assert not np.allclose(brief(), brief(**{setting: value}), atol=1e-7)


def test_no_setting_is_left_untested():
    own, shared = ({f.name for f in fields(m)} for m in (default_model("cavb-plus"), QuantileModel))
    assert own - shared == {*CHANGES, *RESHAPING, "selection"}
