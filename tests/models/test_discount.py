"""The discount-factor models, against their loss written out and against planted answers."""

from dataclasses import fields, replace
from functools import cache

import equinox as eqx
import jax
import numpy as np
import polars as pl
import pytest
from support import aligned_frame, brief_model, fitted_returns, panel_of, small_panel, windows

from cavb.data import DataSettings, load_panel
from cavb.datasets.simulate import simulate_cpz
from cavb.evaluation.r2 import r2
from cavb.models import default_model
from cavb.models.factor.discount.networks import Attention, StockNetwork
from cavb.models.factor.discount.objectives import (
    AdversaryLoss,
    Market,
    PricingLoss,
    pricing_matrix,
    whole_months,
)
from cavb.models.networks.blocks import Rows, row_blocks
from cavb.models.networks.model import NetworkModel
from cavb.panel import month_end

SMALL = {"k": 1, "beta_hidden": (16,), "patience": 4}


@pytest.fixture
def train():
    return windows(small_panel(), 0, 40)[0]


@pytest.fixture
def market(train):
    return jax.device_put(Market(Rows.of(train), np.zeros((128, 1, 0)), whole_months(train)))


def linear_network(train, outputs):
    network = StockNetwork(np.random.default_rng(0), train.columns, [outputs], (0, 0))
    return jax.tree.map_with_path(lambda path, w: w if "mask" in str(path) else 30 * w, network)


def outputs(network, month):
    (layer,) = network.trunk.layers
    return month.past.characteristics @ layer.weight + layer.bias


def pricing_errors(train, discount, instruments):
    """For each stock: its number of months, times its squared mean pricing errors."""
    terms = {}
    for month, m, gs in zip(train, discount, instruments, strict=False):
        for stock, r, g in zip(month.ids, month.returns, gs, strict=True):
            if not np.isnan(r):
                terms.setdefault(stock, []).append(m * r * g)
    return np.array([len(each) * np.mean(each, axis=0) ** 2 for each in terms.values()])


def test_the_pricing_matrix_gives_the_published_loss(train):
    rng = np.random.default_rng(0)
    instruments = [rng.uniform(-1, 1, (len(month.ids), 3)) for month in train]
    matrix = pricing_matrix(train, np.concatenate(instruments))
    discount = rng.normal(1, 0.5, len(matrix))
    loss, at_one = (pricing_errors(train, m, instruments).sum() for m in (discount, np.ones(40)))
    assert discount @ matrix @ discount == pytest.approx(loss / at_one, rel=1e-4)


def test_sampling_stocks_does_not_bias_the_loss(train, market):
    network = linear_network(train, 1)
    matrix = pricing_matrix(train, np.ones((train.rows.stop, 1)))
    discount = np.ones(len(matrix))
    for t, month in enumerate(train):
        earned = outputs(network, month)[:, 0] * np.nan_to_num(month.returns)
        discount[t] -= earned.mean() / market.rows.scale
    objective = PricingLoss(market, matrix, 0.0, 0.0, 0.0, sampled=4)
    noise = objective.noise(np.random.default_rng(0), 4000, 1)
    losses = jax.jit(jax.vmap(lambda draw: objective.loss(0, (network,), None, draw)))(noise)
    losses = np.asarray(losses, float)
    error = losses.std() / np.sqrt(len(losses))
    assert losses.mean() == pytest.approx(discount @ matrix @ discount, abs=3 * error)
    assert error < 0.03 * losses.mean()


@pytest.mark.parametrize("k", [1, 3])
def test_a_check_is_judged_by_the_sharpe_ratio_and_by_what_the_portfolios_rebuild(train, market, k):
    network = linear_network(train, k)
    loss = PricingLoss(market, np.zeros((1, 1)), 0.0, 10.0, 0.0, sampled=2)
    found = loss.summarise(np.array(loss.score((network,), row_blocks(train), None), float))

    weights = [outputs(network, month) * ~np.isnan(month.returns)[:, None] for month in train]
    returns = [np.nan_to_num(month.returns) for month in train]
    portfolios = np.array([r @ w / len(r) for r, w in zip(returns, weights, strict=True)])
    sharpe = portfolios[:, 0].mean() / np.sqrt(np.mean(portfolios[:, 0] ** 2))
    inverse = np.linalg.inv(np.vstack(weights).T @ np.vstack(weights) / sum(map(len, returns)))
    rebuilt = [w @ inverse @ f for w, f in zip(weights, portfolios, strict=True)]
    pooled = np.concatenate(returns)
    explained = pooled @ np.concatenate(rebuilt) / (pooled @ pooled)
    assert found == pytest.approx(-sharpe - 10 * explained * (k > 1), rel=1e-4)


def test_the_adversary_maximises_the_same_loss(train, market):
    network = linear_network(train, 2)
    discount = np.random.default_rng(0).normal(1, 0.5, len(market.months)).astype(np.float32)
    objective, stocks = AdversaryLoss.of(market, train, discount)
    found = jax.jit(lambda loss: loss.loss(0, (network,), stocks, None))(objective)
    instruments = [np.tanh(outputs(network, month)) for month in train]
    expected = pricing_errors(train, discount / market.rows.scale, instruments).mean()
    assert found == pytest.approx(-expected, rel=1e-3)


@cache
def interaction(name, k=1):
    """Loadings are c1 × c2, among eight useless characteristics."""
    train, validation, test = windows(
        panel_of(simulate_cpz(300, 240, 10, 0).panel), 0, 100, 140, 240
    )
    return replace(default_model(name), **SMALL | {"k": k}).fit(train, validation, 0), test


@pytest.mark.slow
def test_gan_finds_a_discount_factor_that_no_linear_model_can():
    fitted, test = interaction("gan")
    returns = np.array([fitted.factors(month)[0] for month in test])
    assert returns.mean() / returns.std() > 0.75
    assert r2(test.panel.returns[test.rows], fitted_returns(fitted, test)) > 0.12
    names = [stage.name for stage in fitted.stages]
    assert names == ["unconditional", "adversary", "conditional", "beta network"]


@pytest.mark.slow
def test_agdl_attends_to_the_useful_characteristics():
    fitted, test = interaction("agdl")
    attention = fitted.info["attention"]
    assert attention["c1"] + attention["c2"] > 0.7
    weights = fitted.attention(next(iter(test)).past)
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert weights.min() == 0


def test_added_attention_goes_to_what_the_network_relies_on_and_keeps_its_outputs():
    rng, columns = np.random.default_rng(0), np.arange(6) != 4
    first = np.outer([2, 2, 1, 0, 0, 0], [0.6, 0.8]).astype(np.float32)
    plain = StockNetwork(rng, columns, [2], (0, 0))
    plain = eqx.tree_at(lambda network: network.trunk.layers[0].weight, plain, first)
    focused = plain.with_attention(Attention(rng, columns, 3))
    z = rng.uniform(-1, 1, (20, 6)).astype(np.float32)
    z[:, 2] = 0  # It gets little attention, so its part is lost.
    outputs, weights = jax.jit(lambda: (focused(z, None), focused.attention(z)))()
    np.testing.assert_allclose(weights, np.tile([8, 8, 1, 0, 0, 0], (20, 1)) / 17, atol=1e-6)
    np.testing.assert_allclose(outputs, z @ first, atol=1e-5)


@pytest.mark.slow
def test_on_a_large_sample_agdl_adds_its_attention_to_a_trained_network(monkeypatch):
    monkeypatch.setattr("cavb.models.networks.model.LARGE_ROWS", 1000)
    fitted, test = interaction.__wrapped__("agdl", k=2)
    assert [stage.name for stage in fitted.stages[:2]] == ["without attention", "discount factor"]
    assert fitted.info["attention"]["c1"] + fitted.info["attention"]["c2"] > 0.7
    assert r2(test.panel.returns[test.rows], fitted_returns(fitted, test)) > 0.12


def test_agdl_waits_longer_only_on_a_large_sample(monkeypatch):
    def waited():
        train, validation = windows(small_panel(), 0, 40, 52)
        model = brief_model("agdl", k=1, max_steps=5000, patience=2)
        stage = model.fit(train, validation, 0).stages[0]
        return stage.steps - stage.best_step

    usual = waited()
    monkeypatch.setattr("cavb.models.networks.model.LARGE_ROWS", 1000)
    assert waited() > usual


@pytest.mark.slow
def test_macro_series_reveal_a_loading_that_flips_with_the_economy():
    rng = np.random.default_rng(0)
    state = np.sign(np.sin(np.arange(201) / 2.5 + 1))
    z = rng.uniform(-1, 1, (200, 100, 2))
    factor = rng.normal(0.3, 0.3, (200, 1))
    returns = z[..., 0] * state[:-1, None] * factor + rng.normal(0, 0.3, (200, 100))
    macro = pl.DataFrame({"date": month_end(2000 * 12 - 1 + np.arange(201)), "cycle": state})
    settings = DataSettings(timing="aligned", check_returns=False)
    panel = load_panel(aligned_frame(z, returns), settings, macro=macro).panel
    train, validation, test = windows(panel, 0, 110, 140, 200)
    fitted = replace(default_model("gan"), **SMALL, macro_months=3).fit(train, validation, 0)
    factors = np.array([fitted.factors(month)[0] for month in test])
    # Blind to the state, a portfolio earns the factor half of the time and loses it the other half.
    assert factors.mean() / factors.std() > 0.6
    assert r2(panel.returns[test.rows], fitted_returns(fitted, test)) > 0.3


def brief(name, **settings):
    panel = small_panel()
    if any("macro" in setting for setting in settings):
        panel = replace(panel, macro=np.sin(np.arange(72, dtype=np.float32))[:, None])
    train, validation, test = windows(panel, 0, 40, 52, 72)
    return fitted_returns(brief_model(name, **settings).fit(train, validation, 0), test)


CHANGES = [
    ("gan", "reconstruction", 1.0),
    ("gan", "adversary_steps", 10),
    ("gan", "l1", 0.01),
    ("agdl", "sparsity", 1.0),
]
RESHAPING = [
    ("gan", "hidden", (8,)),
    ("gan", "beta_hidden", (8,)),
    ("gan", "sampled_stocks", 8),
    ("gan", "instruments", 2),
    ("gan", "adversary_hidden", (4,)),
    ("gan", "macro_units", 2),
    ("gan", "macro_months", 2),
    ("agdl", "attention_units", 4),
]


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [*CHANGES, *(pytest.param(*each, marks=pytest.mark.slow) for each in RESHAPING)],
)
def test_each_setting_changes_the_result(name, setting, value):
    usual = {setting: getattr(brief_model(name), setting)}
    assert not np.allclose(brief(name, **usual), brief(name, **{setting: value}), atol=1e-7)


def test_no_setting_is_left_untested():
    own = {field.name for name in ("gan", "agdl") for field in fields(default_model(name))}
    tested = {setting for _, setting, _ in CHANGES + RESHAPING}
    assert own == tested | {"k"} | {field.name for field in fields(NetworkModel)}
