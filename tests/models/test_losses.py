"""Each loss against a calculation written out in loops."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from support import brief_model, small_panel, windows

from cavb.models.factor.cae import SquaredError
from cavb.models.linear.portfolios import EncoderInput
from cavb.models.networks import losses
from cavb.models.networks.blocks import Rows, row_blocks
from cavb.models.networks.factors import FactorPenalty
from cavb.models.networks.layers import matmul
from cavb.models.networks.quantile_objectives import BetaNetwork, QuantileLoss

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_check_loss(seed):
    rng = np.random.default_rng(seed)
    returns, quantiles, levels = rng.normal(size=5), rng.normal(size=(3, 5)), (0.1, 0.5, 0.8)
    expected = [
        sum(abs(r - q) * (tau if r >= q else 1 - tau) for q, tau in zip(qs, levels, strict=True))
        / 3
        for r, qs in zip(returns, quantiles.T, strict=True)
    ]
    np.testing.assert_allclose(losses.check_loss(returns, quantiles, levels), expected, rtol=1e-5)


def test_step_weights():
    np.testing.assert_allclose(losses.step_weights((0.1, 0.3, 0.5, 0.7, 0.9)), [0.2] * 5, rtol=1e-6)
    np.testing.assert_allclose(losses.step_weights((0.1, 0.5, 0.6)), [0.3, 0.25, 0.45], rtol=1e-6)


@given(seeds)
def test_contrastive_loss(seed):
    anchors, views = np.random.default_rng(seed).normal(size=(2, 3, 4, 5))
    terms = []
    for row in range(5):
        for j in range(3):
            q = anchors[j, :, row]
            cosines = [q @ p / math.sqrt((q @ q) * (p @ p)) for p in views[:, :, row]]
            scores = [math.exp(cosine / 0.3) for cosine in cosines]
            terms.append(-math.log(scores[j] / sum(scores)))
    assert losses.contrastive_loss(anchors, views, 0.3) == pytest.approx(np.mean(terms), rel=1e-3)


def test_identical_heads_do_not_minimise_the_contrastive_loss():
    same, distinct = jnp.ones((3, 3, 1)), jnp.eye(3)[..., None]
    assert losses.contrastive_loss(same, same, 0.5) == pytest.approx(math.log(3))
    assert losses.contrastive_loss(distinct, distinct, 0.5) < 0.25


def test_gaussian_likelihood_and_divergence():
    errors = np.array([0.3, -1.2, 0.5])
    expected = -stats.norm(0, 0.7).logpdf(errors).sum() - 1.5 * math.log(2 * math.pi)
    assert losses.gaussian_nll(errors, np.log(0.7), 3) == pytest.approx(expected, rel=1e-5)

    def divergence(q):
        return integrate.quad(lambda f: q.pdf(f) * (q.logpdf(f) - stats.norm.logpdf(f)), -15, 15)[0]

    expected = divergence(stats.norm(1, 0.5)) + divergence(stats.norm(-0.3, 2))
    found = losses.gaussian_kl(np.array([1, -0.3]), np.log([0.5, 2]))
    assert found == pytest.approx(expected, rel=1e-5)


def test_discriminator_loss():
    posterior, contrast = np.array([2.0, -0.5]), np.array([0.3, -1.0])
    sigmoid = stats.logistic.cdf
    expected = -np.log(sigmoid(posterior)).mean() - np.log(1 - sigmoid(contrast)).mean()
    assert losses.discriminator_loss(posterior, contrast) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("shape", [(7, 3, 5), (7, 5, 3)])
def test_matmul_has_the_gradient_of_a_matrix_product(shape):
    rng = np.random.default_rng(0)
    left, right, slope = (rng.normal(size=s) for s in (shape[:2], shape[1:], shape[::2]))
    by_left, by_right = jax.vjp(matmul, left, right)[1](jnp.asarray(slope))
    np.testing.assert_allclose(by_left, slope @ right.T, atol=1e-5)
    np.testing.assert_allclose(by_right, left.T @ slope, atol=1e-5)


@pytest.fixture
def window():
    (window,) = windows(small_panel(), 0, 40)
    assert np.isnan(window.panel.returns[window.rows]).any()
    return window


def relu_layer(x, layer):
    return np.maximum(x @ layer.weight + layer.bias, 0)


def randomised(network):
    rng = np.random.default_rng(1)
    return jax.tree_util.tree_map_with_path(
        lambda path, w: w if "mask" in str(path) else np.float32(rng.normal(0, 0.3, w.shape)),
        network,
    )


def test_the_autoencoders_loss_over_blocks_is_its_squared_error(window):
    inputs = EncoderInput.learn("orthonormal", window, 2, centred=False)
    network = randomised(brief_model("cae").build(np.random.default_rng(0), inputs))
    rows = Rows.of(window)
    objective = SquaredError(rows, jnp.asarray(inputs.table(window)), 0.0, FactorPenalty(0.0, None))
    total, count = jax.jit(SquaredError.score)(objective, (network,), row_blocks(window), None)

    first, last = network.beta.layers
    errors = []
    for month in window:
        loadings = relu_layer(month.past.characteristics, first) @ last.weight + last.bias
        factors = inputs(month)[:2] + 0.1 * inputs(month) @ network.portfolios.linear.weight
        errors += list(month.returns / rows.scale - loadings @ factors)
    assert count == np.isfinite(errors).sum()
    assert total == pytest.approx(np.nansum(np.square(errors)), rel=1e-4)


def test_the_quantile_loss_over_blocks_is_the_check_loss_of_beta_times_f(window):
    inputs = EncoderInput.learn("orthonormal", window, 2, centred=False)
    model = brief_model("cavb", spread=False)
    network = randomised(model.build(np.random.default_rng(0), inputs).quantiles)
    rows, blocks = Rows.of(window), row_blocks(window)
    factors = inputs.table(window)[:, :2]
    loss = QuantileLoss(rows, window.columns, np.ones(72), 0.0, 0.0, 1.0, 0.0)
    total, _ = jax.jit(QuantileLoss.total)(
        loss, BetaNetwork(network, None), blocks, factors[blocks[:, 0]]
    )

    expected = 0
    for t, month in enumerate(window):
        shared = relu_layer(month.past.characteristics, network.encoder.trunk.layers[0])
        heads = relu_layer(shared, network.encoder.heads).reshape(-1, 9, 8)
        for j, tau in enumerate(model.levels):
            loadings = heads[:, j] @ network.weight[j] + network.bias[j]
            errors = month.returns / rows.scale - loadings @ factors[t]
            expected += np.nansum(np.maximum(tau * errors, (tau - 1) * errors)) / 9
    assert total == pytest.approx(expected, rel=1e-4)
