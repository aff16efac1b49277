"""CAVB (Liu, Huang and Ruf 2025), its ablations, its one-step form and CQVAE, as one model."""

import math
from dataclasses import dataclass, replace

import jax
import numpy as np

from cavb.models.base import Fitted
from cavb.models.factor.quantile_model import FittedQuantiles, Networks, QuantileModel, count_active
from cavb.models.linear.portfolios import EncoderInput
from cavb.models.networks.blocks import SIZE, month_blocks, row_blocks
from cavb.models.networks.encoder_model import EncoderModel, FittedEncoder
from cavb.models.networks.factor_objective import Decoder, EvidenceBound, FactorNetwork, Inference
from cavb.models.networks.factors import FactorLayer, FactorPenalty, infer_factors
from cavb.models.networks.heads import QuantileNetwork
from cavb.models.networks.model import AMPLE_ROWS
from cavb.models.networks.posterior import Encoder
from cavb.models.networks.quantile_objectives import GivenFactors, Joint, JointNetwork
from cavb.models.networks.schedule import TrainingSchedule
from cavb.models.networks.trainer import Players, Trainer
from cavb.panel import CrossSection, Window


class FittedCAVB(FittedQuantiles, FittedEncoder):
    model: "CAVB"

    def factors(self, month: CrossSection) -> np.ndarray:
        return infer_factors(self.network.encoder.mean, self.inputs(month))


@dataclass(frozen=True, kw_only=True)
class CAVB(EncoderModel, QuantileModel):
    """`joint` is the paper's one-step form.

    `spread`, `adaptive_spread`, `keep_premium` and `encoder_input` switch departures from the
    paper, which docs/models.md explains.
    """

    description = (
        "Contrastive adversarial variational Bayes (CAVB), or a simpler form of it: factors from a "
        "variational autoencoder, and loadings from a network that predicts returns' quantiles"
    )

    l1: float = QuantileModel.l1
    joint: bool = False
    spread: bool = True
    keep_premium: bool = True

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedCAVB

    def build(self, rng: np.random.Generator, inputs: EncoderInput) -> Networks:
        # The posterior starts as that of probabilistic PCA, which is far from collapsed.
        scales = inputs.residual / inputs.scales[: self.k]
        for_encoder, for_beta = rng.spawn(2)
        mean = FactorLayer.on(for_encoder, inputs, self.k, self.factor_units)
        encoder = Encoder(for_encoder, mean, scales, self.factor_units, self.adversarial)
        beta = self._beta_encoder(for_beta, inputs.columns)
        quantiles = QuantileNetwork(for_beta, beta, self.levels, self.k, self.spread)
        return Networks(encoder, quantiles)

    def schedule_on(self, train: Window) -> TrainingSchedule:
        """A small sample's own noise outweighs a batch's, so it takes lighter steps."""
        usual = super().schedule_on(train)
        if train.moments.count.sum() >= AMPLE_ROWS:
            return usual
        return replace(
            usual,
            learning_rate=5 / 6 * usual.learning_rate,
            batch_blocks=math.ceil(usual.batch_blocks / 2),
            check_every=math.ceil(3 / 4 * usual.check_every),
            patience=math.ceil(5 / 8 * usual.patience),
        )

    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted:
        centred = not self.keep_premium
        inputs = EncoderInput.learn(self.encoder_input, train, self.k, centred)
        seen = train.through(validation)
        encoder, quantiles = self.started_on(train, self.build(trainer.rng, inputs))
        beta, adversary = self._training_aids(trainer.rng, train, quantiles, inputs.width)
        (for_decoder,) = trainer.rng.spawn(1)
        table, inference = inputs.table(seen), Inference(self.kl_weight, self.k)
        quantile_loss, scales = self._quantile_loss(train, seen)
        penalty = FactorPenalty.on(inputs, self.factor_penalty)
        blocks = row_blocks(train), row_blocks(validation)

        if self.joint:
            stocks = seen.table([len(month.ids) for month in seen])
            joint = Joint(inference, table, quantile_loss, stocks, penalty)
            players: Players = (JointNetwork(encoder, beta), *adversary)
            schedule = self.schedule_on(train)
            encoder, beta = trainer.train("joint", joint, players, blocks, schedule)[0]
        else:
            sizes = inputs.width, self.k, self.factor_units
            decoder = Decoder(for_decoder, *sizes, float(inputs.residual), bias=centred)
            months = month_blocks(train), month_blocks(validation)
            stocks_a_month = float(months[0][:, SIZE].mean())
            bound = EvidenceBound(
                inference, table, inputs.scales, len(inputs.centre), stocks_a_month, penalty
            )
            players = (FactorNetwork(encoder, decoder), *adversary)
            schedule = self.month_schedule(32)
            encoder, _ = trainer.train("factor network", bound, players, months, schedule)[0]
            mean = jax.device_put(encoder.mean)
            factors = seen.table([infer_factors(mean, table[t]) for t in seen.months])
            given = GivenFactors(quantile_loss, factors)
            (beta,) = trainer.train("beta network", given, (beta,), blocks, self.schedule_on(train))

        active = count_active(encoder, table, train)
        networks = Networks(encoder, beta.quantiles)
        return self._package(networks, inputs, trainer, active_factors=active, **scales)
