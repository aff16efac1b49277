"""Trees as arrays, and boosting on a large sample."""

from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models.test_regressions import (
    EDGES,
    awkward_panel,
    brief,
    expected_return,
    forecasts,
    planted_panel,
)
from support import windows

from cavb.evaluation.r2 import r2
from cavb.models.forecast import binned
from cavb.models.forecast.forest import Forest
from cavb.models.forecast.scaling import demeaned_returns
from cavb.panel.monthly import monthly_moments
from cavb.risk.characteristic.history import with_history


def booster_of(fitted):
    return lightgbm.Booster(model_str=fitted.arrays["trees"].tobytes().decode())


@settings(max_examples=12)
@given(
    leaves=st.sampled_from([2, 31, 300]),
    in_leaf=st.sampled_from([1, 100, 10_000]),
    stocks=st.sampled_from([0, 1, 65, 66_000]),
    kind=st.sampled_from([np.float32, np.float64]),
)
def test_a_forest_gives_lightgbms_outputs_even_at_its_thresholds(leaves, in_leaf, stocks, kind):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1000, 4))
    parameters = {"num_leaves": leaves, "min_data_in_leaf": in_leaf, "verbose": -1, "n_jobs": 1}
    peer = lightgbm.train(parameters, lightgbm.Dataset(z, z[:, 0] * z[:, 1] + 1), 5)
    forest = Forest.parse(peer.model_to_string())
    inputs = rng.choice(forest.thresholds.ravel(), (stocks, 4)).astype(kind)
    inputs[abs(inputs) < 1e-30] = 0  # LightGBM takes these for zero, and no rank is so small.
    expected = peer.predict(inputs, num_threads=1) if stocks else []
    np.testing.assert_array_equal(forest.predict(inputs), expected)


@pytest.mark.parametrize("bins", [2, 31, 300])
def test_on_a_large_sample_each_leaf_is_the_shrunk_mean_of_all_its_rows(bins):
    panel = with_history(awkward_panel())[0]
    (train,) = windows(panel, 10, 52, columns=np.arange(len(panel.names)) != 2)
    fitted = brief("gbm", rounds=(13,), large_sample=1000, bins=bins).fit_untuned(train, 0)
    peer, inputs, residuals = booster_of(fitted), train.observations()[0], demeaned_returns(train)
    assert peer.num_trees() == 13
    for tree, ends in enumerate(peer.predict(inputs, pred_leaf=True, num_threads=1).T):
        assert ends.max() > 3
        for leaf in np.unique(ends):
            value = 0.04 * residuals[ends == leaf].sum() / ((ends == leaf).sum() + 200)
            assert peer.get_leaf_output(tree, int(leaf)) == pytest.approx(value, abs=1e-15)
            residuals[ends == leaf] -= value


def test_on_a_large_sample_it_finds_a_planted_curve_as_well():
    train, validation, test = windows(planted_panel(), *EDGES)
    truth = expected_return(test.characteristics) - 0.01
    usual, large = (
        forecasts(brief("gbm", rounds=(100,), **each).fit(train, validation, 0), test) - 0.01
        for each in ({}, {"large_sample": 4000})
    )
    assert not np.allclose(usual, large)
    assert r2(truth, large) > r2(truth, usual) - 0.02


def test_on_a_large_sample_it_stops_once_more_trees_do_worse():
    train, validation, _ = windows(planted_panel(), *EDGES)
    model = brief("gbm", rounds=(5, 40, 80), learning_rate=1, large_sample=4000, refit=False)
    fitted = model.fit(train, validation, 0)
    assert [trial["chosen"] for trial in fitted.info["trials"]] == [True, False]
    assert (fitted.stages[0].steps, booster_of(fitted).num_trees()) == (40, 5)


def test_shared_bins_let_no_other_month_or_fit_change_a_fit():
    panel, model = planted_panel(), brief("gbm", large_sample=1000)

    def trees(panel, *edges):
        return model.fit(*windows(panel, *edges), 0).arrays["trees"].tobytes()

    binned._BINNED.clear()
    expected, later = trees(panel, 12, 40, 46), panel.rows(46, 72)
    changed = panel.characteristics.copy()
    changed[later] = 0
    moments = monthly_moments(changed, panel.returns, panel.offsets)
    other = replace(panel, characteristics=changed, moments=moments)
    assert trees(other, 0, 28, 34) != expected
    (shared,) = binned._BINNED[other][1].values()
    assert trees(other, 12, 40, 46) == expected
    assert list(binned._BINNED[other][1].values()) == [shared]
    assert trees(other, 30, 66, 72) != trees(panel, 30, 66, 72)
