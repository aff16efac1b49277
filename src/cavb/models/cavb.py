"""CAVB (Liu, Huang and Ruf 2025), its ablations, its one-step form and CQVAE, as one model."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from cavb.errors import FitError, require
from cavb.models.base import Fitted
from cavb.models.linear.portfolios import EncoderInput
from cavb.models.networks.blocks import MONTH, SIZE, Rows, map_rows, month_blocks, row_blocks
from cavb.models.networks.encoder_model import EncoderModel, FittedEncoder
from cavb.models.networks.factor_objective import Decoder, EvidenceBound, FactorNetwork, Inference
from cavb.models.networks.factors import FactorLayer, FactorPenalty, infer_factors
from cavb.models.networks.heads import BetaEncoder, QuantileNetwork
from cavb.models.networks.posterior import Discriminator, Encoder, standard_noise
from cavb.models.networks.quantile_objectives import (
    BetaNetwork,
    GivenFactors,
    Joint,
    JointNetwork,
    QuantileLoss,
)
from cavb.models.networks.trainer import Players, Trainer
from cavb.panel import CrossSection, Formation, Window

# A factor is in use if returns move its posterior mean, and narrow its posterior, by at least this
# share of its prior variance.
ACTIVE_SHARE = 0.1


class Networks(NamedTuple):
    encoder: Encoder
    quantiles: QuantileNetwork


@jax.jit
def _quantiles(network: QuantileNetwork, z: Array, factors: Array, width: Array) -> Array:
    return network.quantiles(z[None], factors[None], width[None])[:, 0].T


_loadings = jax.jit(QuantileNetwork.loadings)
_draws = jax.jit(Encoder.__call__)


class FittedCAVB(FittedEncoder):
    model: "CAVB"

    @property
    def levels(self) -> tuple[float, ...]:
        return self.model.levels

    def loadings(self, formation: Formation) -> Float[np.ndarray, "N K"]:
        loadings = map_rows(_loadings, self.network.quantiles, formation.characteristics)
        return loadings * self.info["return_scale"]

    def factors(self, section: CrossSection) -> Float[np.ndarray, " K"]:
        return infer_factors(self.network.encoder.mean, self.inputs(section))

    def quantiles(
        self, formation: Formation, factors: Float[np.ndarray, " K"]
    ) -> Float[np.ndarray, "N J"]:
        width = self.model.width(formation, self.info["dispersion"])
        shared = factors.astype(np.float32), np.array(width, np.float32)
        heads = map_rows(_quantiles, self.network.quantiles, formation.characteristics, *shared)
        return np.sort(heads, axis=1) * self.info["return_scale"]


@dataclass(frozen=True, kw_only=True)
class CAVB(EncoderModel):
    """`adversarial`, `contrastive` and `joint` are the paper's own variants.

    `spread`, `adaptive_spread`, `keep_premium` and `encoder_input` switch departures from it,
    which docs/models.md explains.
    """

    l1: float = 5e-5  # The check loss is a few times smaller than a squared error.
    adversarial: bool = True
    contrastive: float = 1e-3
    joint: bool = False
    spread: bool = True
    adaptive_spread: bool = True
    keep_premium: bool = True
    levels: tuple[float, ...] = tuple((j + 0.5) / 9 for j in range(9))
    shared_units: int = 32
    head_units: int = 8
    factor_units: int = 32
    kl_weight: float = 1.0
    temperature: float = 0.5
    input_noise: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("shared_units", "head_units", "factor_units", "temperature")
        self._require_positive("contrastive", "kl_weight", "input_noise", or_zero=True)
        require(
            len(self.levels) > 1 and (np.diff([0, *self.levels, 1]) > 0).all(),
            f"levels = {list(self.levels)} does not work. "
            "Give two or more increasing probabilities between 0 and 1.",
        )

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedCAVB

    def build(self, rng: np.random.Generator, inputs: EncoderInput) -> Networks:
        # The posterior starts as that of probabilistic PCA, which is far from collapsed.
        scales = inputs.residual / inputs.scales[: self.k]
        for_encoder, for_beta = rng.spawn(2)
        mean = FactorLayer.on(for_encoder, inputs, self.k, self.factor_units)
        encoder = Encoder(for_encoder, mean, scales, self.factor_units, self.adversarial)
        beta = self._beta_encoder(for_beta, inputs)
        quantiles = QuantileNetwork(for_beta, beta, self.levels, self.k, self.spread)
        return Networks(encoder, quantiles)

    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted:
        centred = not self.keep_premium
        inputs = EncoderInput.learn(self.encoder_input, train, self.k, centred)
        seen, rows = train.through(validation), Rows.of(train)
        encoder, quantiles = self.build(trainer.rng, inputs)
        # Separate streams keep an ablation's other parts on the same random draws.
        for_twin, for_adversary, for_decoder = trainer.rng.spawn(3)
        twin = self._beta_encoder(for_twin, inputs) if self.contrastive else None
        beta = BetaNetwork(quantiles, twin)
        sizes = inputs.width, self.k, self.factor_units
        adversary = (Discriminator(for_adversary, *sizes),) if self.adversarial else ()
        inference = Inference(inputs.table(seen), self.kl_weight, self.k)
        dispersion = _usual_dispersion(train)
        widths = seen.table([self.width(month.formation, dispersion) for month in seen])
        quantile_loss = QuantileLoss(
            rows=rows,
            columns=train.columns,
            widths=widths,
            l1=self.l1_on(train),
            contrastive=self.contrastive,
            temperature=self.temperature,
            input_noise=self.input_noise,
        )
        penalty = FactorPenalty.on(inputs, self.factor_penalty)
        blocks = row_blocks(train), row_blocks(validation)

        if self.joint:
            stocks = seen.table([len(month.ids) for month in seen])
            joint = Joint(inference, quantile_loss, stocks, penalty)
            players: Players = (JointNetwork(encoder, beta), *adversary)
            encoder, beta = trainer.train("joint", joint, players, blocks, self.pace)[0]
            factors = _posterior_means(encoder, inference, seen)
        else:
            decoder = Decoder(for_decoder, *sizes, float(inputs.residual), bias=centred)
            months = month_blocks(train), month_blocks(validation)
            stocks_a_month = float(months[0][:, SIZE].mean())
            bound = EvidenceBound(
                inference, inputs.scales, len(inputs.centre), stocks_a_month, penalty
            )
            players = (FactorNetwork(encoder, decoder), *adversary)
            encoder, _ = trainer.train(
                "factor network", bound, players, months, self.month_pace(32)
            )[0]
            factors = _posterior_means(encoder, inference, seen)
            given = GivenFactors(quantile_loss, factors)
            (beta,) = trainer.train("beta network", given, (beta,), blocks, self.pace)

        return self._package(
            Networks(encoder, beta.quantiles),
            inputs,
            trainer,
            return_scale=rows.scale,
            dispersion=dispersion,
            active_factors=_count_active(encoder, inference, factors, train),
        )

    def width(self, formation: Formation, usual_dispersion: float) -> float:
        """What the spread is multiplied by: recent dispersion against the training months'."""
        if not self.adaptive_spread or np.isnan(formation.dispersion):
            return 1.0
        return min(max(formation.dispersion / usual_dispersion, 1 / 4), 4)

    def _beta_encoder(self, rng: np.random.Generator, inputs: EncoderInput) -> BetaEncoder:
        sizes = self.shared_units, self.head_units, len(self.levels)
        return BetaEncoder(rng, inputs.columns, *sizes)


def _usual_dispersion(train: Window) -> float:
    known = [d for month in train if not np.isnan(d := month.formation.dispersion)]
    return float(np.median(known)) if known else 1.0


def _posterior_means(
    encoder: Encoder, inference: Inference, window: Window
) -> Float[np.ndarray, "panel_months K"]:
    mean = jax.device_put(encoder.mean)
    return window.table([infer_factors(mean, inference.inputs[t]) for t in window.months])


def _count_active(
    encoder: Encoder,
    inference: Inference,
    factors: Float[np.ndarray, "panel_months K"],
    train: Window,
) -> int:
    months = month_blocks(train)[:, MONTH]
    noise = standard_noise(np.random.default_rng(0), len(factors), 32, inference.k)
    narrowed = 1 - np.asarray(_draws(encoder, inference.inputs, noise))[months].var(axis=1).mean(
        axis=0
    )
    shares = np.minimum(factors[months].var(axis=0), narrowed)
    if not (active := int((shares > ACTIVE_SHARE).sum())):
        raise FitError(
            "the posterior collapsed: its factors do not respond to returns. "
            "Lower kl_weight, or check that the returns have common factors"
        )
    return active
