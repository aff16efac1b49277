"""Adversarial variational Bayes on problems whose answers are known."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from cavb.models.networks.factors import FactorLayer
from cavb.models.networks.layers import MLP, normal
from cavb.models.networks.losses import discriminator_loss
from cavb.models.networks.posterior import (
    Discriminator,
    Encoder,
    adversary_loss,
    divergence,
    standard_noise,
)
from cavb.models.networks.schedule import TrainingSchedule
from cavb.models.networks.trainer import Objective, Trainer

POINTS = np.eye(4, dtype=np.float32)


def train(objective, players, steps, rate):
    blocks = np.ones((1, 3), np.int32)
    trainer = Trainer(np.random.default_rng(0), fixed_epochs={"toy": steps})
    return trainer.train(
        "toy", objective, players, (blocks, blocks), TrainingSchedule(rate, 1, 250, 1, steps)
    )


class Toy(Objective):
    def score(self, players, blocks, noise):
        return jnp.zeros(()), jnp.ones(())


class TellApart(Toy):
    """Four Gaussians, one for each point x, against N(0, 1)."""

    def noise(self, rng, batches, blocks):
        return normal(rng, batches, 2, 4, 128, 1)

    def draws(self, noise):
        return MEANS[:, None, None] + SCALES[:, None, None] * noise

    def loss(self, player, players, blocks, noise):
        (judge,) = players
        return discriminator_loss(judge(POINTS, self.draws(noise[0])), judge(POINTS, noise[1]))


MEANS, SCALES = np.array([0, 1, 0, -1.0]), np.array([1, 1, 0.4, 0.6])


def test_the_discriminator_recovers_known_divergences():
    rng = np.random.default_rng(0)
    (judge,) = train(TellApart(), (Discriminator(rng, 4, 1, 32),), 1500, 2e-3)
    estimates = judge(POINTS, TellApart().draws(normal(rng, 4, 20_000, 1))).mean(axis=1)
    exact = (MEANS**2 + SCALES**2 - 1) / 2 - np.log(SCALES)
    np.testing.assert_allclose(estimates, exact, atol=0.04)


class TwoPeaks(Toy):
    def noise(self, rng, batches, blocks):
        return two_peaks(rng, batches, 4, 128, 1), normal(rng, batches, 4, 128, 1)

    def loss(self, player, players, blocks, noise):
        return adversary_loss(players[0], POINTS, *noise)


def two_peaks(rng, *shape):
    return rng.choice([1.0, 1.4], shape) + normal(rng, *shape, scale=0.06)


def test_adaptive_contrast_recovers_the_divergence_of_a_narrow_two_peaked_posterior():
    def density(f):
        return (stats.norm(1, 0.06).pdf(f) + stats.norm(1.4, 0.06).pdf(f)) / 2

    exact = integrate.quad(lambda f: density(f) * np.log(density(f) / stats.norm.pdf(f)), 0.5, 2)[0]
    rng = np.random.default_rng(0)
    (judge,) = train(TwoPeaks(), (Discriminator(rng, 4, 1, 32),), 1500, 5e-3)
    draws = two_peaks(rng, 4, 20_000, 1)
    np.testing.assert_allclose(divergence(None, judge, POINTS, draws), exact, atol=0.08)
    untrained = divergence(None, Discriminator(rng, 4, 1, 32), POINTS, draws)
    assert (exact - untrained > 0.4).all()


class Generative(NamedTuple):
    encoder: Encoder
    decoder: MLP


def log_likelihoods(decoder, draws):
    logits = decoder(draws)
    return (POINTS[:, None] * logits - jax.nn.softplus(logits)).sum(axis=-1)


class FourPoints(Toy):
    """The toy of Mescheder et al. The true posteriors are wedges, which no Gaussian matches."""

    def noise(self, rng, batches, blocks):
        return standard_noise(rng, batches, 2, 4, 64, 2)

    def loss(self, player, players, blocks, noise):
        (encoder, decoder), judge = players[0], players[1] if len(players) > 1 else None
        draws = encoder(POINTS, noise[0])
        if player == 1:
            return adversary_loss(judge, POINTS, draws, noise[1])
        kl = divergence(encoder, judge, POINTS, draws)
        return (kl - log_likelihoods(decoder, draws).mean(axis=1)).mean()


def fit_four_points(adversarial):
    """The exact log-likelihood, by integration, and the reconstruction error."""
    rng = np.random.default_rng(0)
    encoder = Encoder(rng, FactorLayer(rng, 4, 2, 32), np.full(2, 0.5), 32, adversarial)
    players = (Generative(encoder, MLP(rng, [2, 32, 32, 4], jax.nn.elu)),)
    players += (Discriminator(rng, 4, 2, 32),) if adversarial else ()
    encoder, decoder = train(FourPoints(), players, 4000, 3e-3)[0]
    axis = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(1, -1, 2)
    evidence = np.log(np.exp(log_likelihoods(decoder, grid)).mean(axis=1)).mean()
    draws = encoder(POINTS, standard_noise(rng, 4, 5000, 2))
    return evidence, -log_likelihoods(decoder, draws).mean()


@pytest.mark.slow
def test_avb_fits_a_posterior_that_the_vae_cannot():
    (avb, avb_error), (vae, vae_error) = fit_four_points(True), fit_four_points(False)
    assert vae < -1.5
    assert avb == pytest.approx(-np.log(4), abs=0.06)
    assert avb_error < vae_error / 2
