"""What CAVB and cavb-plus share: the quantile beta network and the posterior over factors."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from cavb.errors import FitError, require
from cavb.models.base import Diagnostics
from cavb.models.factor.base import FittedFactors, LatentFactorModel
from cavb.models.networks.blocks import Rows, map_rows
from cavb.models.networks.heads import BetaEncoder, QuantileNetwork
from cavb.models.networks.model import FittedNetwork, NetworkModel
from cavb.models.networks.posterior import Discriminator, Encoder, standard_noise
from cavb.models.networks.quantile_objectives import BetaNetwork, QuantileLoss
from cavb.panel import Past, Window

# A factor is in use if returns account for this share of its variance, and narrow its posterior by
# this share of the prior's. Its size says nothing, since the loadings can make up for any.
ACTIVE_SHARE = 0.1


class Networks(NamedTuple):
    encoder: Encoder
    quantiles: QuantileNetwork


@jax.jit
def _quantiles(network: QuantileNetwork, z: Array, factors: Array, width: Array) -> Array:
    return network.quantiles(z[None], factors[None], width[None])[:, 0].T


_loadings = jax.jit(QuantileNetwork.loadings)
_heads = jax.jit(BetaEncoder.__call__)
_draws = jax.jit(Encoder.__call__)


class FittedQuantiles(FittedNetwork, FittedFactors):
    model: "QuantileModel"

    @property
    def levels(self) -> tuple[float, ...]:
        return self.model.levels

    def loadings(self, past: Past) -> Float[np.ndarray, "N K"]:
        loadings = map_rows(_loadings, self.network.quantiles, past.characteristics)
        return loadings * self.info["return_scale"]

    def quantiles(self, past: Past, factors: Float[np.ndarray, " K"]) -> Float[np.ndarray, "N J"]:
        width = self.model.width(past, self.info["dispersion"])
        shared = factors.astype(np.float32), np.array(width, np.float32)
        heads = map_rows(_quantiles, self.network.quantiles, past.characteristics, *shared)
        return np.sort(heads, axis=1) * self.info["return_scale"]

    def diagnostics(self, past: Past) -> Diagnostics:
        """The mean cosine between each pair of quantile heads' outputs for the same stock."""
        heads = np.asarray(_heads(self.network.quantiles.encoder, past.characteristics)[1])
        heads = heads / (np.linalg.norm(heads, axis=1, keepdims=True) + 1e-9)
        cosines = np.einsum("jun,mun->jm", heads, heads) / heads.shape[-1]
        levels, others = zip(*product(self.levels, repeat=2), strict=True)
        return {
            "heads.csv": {"level": levels, "other_level": others, "similarity": cosines.ravel()}
        }


@dataclass(frozen=True, kw_only=True)
class QuantileModel(NetworkModel, LatentFactorModel):
    """`adversarial` and `contrastive` are the paper's own variants."""

    l1: float = 5e-5  # The check loss is a few times smaller than a squared error.
    adversarial: bool = True
    contrastive: float = 1e-3
    adaptive_spread: bool = True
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

    def width(self, past: Past, usual_dispersion: float) -> float:
        """What the spread is multiplied by: recent dispersion against the training months'."""
        if not self.adaptive_spread or np.isnan(past.dispersion):
            return 1.0
        return min(max(past.dispersion / usual_dispersion, 1 / 4), 4)

    def _beta_encoder(
        self, rng: np.random.Generator, columns: Bool[np.ndarray, " P"]
    ) -> BetaEncoder:
        return BetaEncoder(rng, columns, self.shared_units, self.head_units, len(self.levels))

    def _training_aids(
        self, rng: np.random.Generator, train: Window, quantiles: QuantileNetwork, inputs: int
    ) -> tuple[BetaNetwork, tuple[Discriminator, ...]]:
        """The beta network with its twin, and the discriminator if there is one."""
        # Separate streams keep an ablation's other parts on the same random draws.
        for_twin, for_adversary = rng.spawn(2)
        twin = self._beta_encoder(for_twin, train.columns) if self.contrastive else None
        adversary = Discriminator(for_adversary, inputs, self.k, self.factor_units)
        return BetaNetwork(quantiles, twin), (adversary,) if self.adversarial else ()

    def _quantile_loss(self, train: Window, seen: Window) -> tuple[QuantileLoss, dict[str, Any]]:
        """The loss, and the scales that a fitted model needs to undo its units."""
        known = [d for month in train if (d := month.past.dispersion) > 0]
        dispersion, rows = float(np.median(known)) if known else 1.0, Rows.of(train)
        loss = QuantileLoss(
            rows=rows,
            columns=train.columns,
            widths=seen.table([self.width(month.past, dispersion) for month in seen]),
            l1=self.l1_on(train),
            contrastive=self.contrastive,
            temperature=self.temperature,
            input_noise=self.input_noise,
        )
        return loss, {"return_scale": rows.scale, "dispersion": dispersion}


def count_active(
    encoder: Encoder, inputs: Float[np.ndarray, "panel_months D"], train: Window
) -> int:
    """The number of factors in use. With none, the posterior has collapsed and the fit fails."""
    noise = standard_noise(np.random.default_rng(0), len(inputs), 32, len(encoder.log_scale))
    months = np.array(train.months)[train.moments.count > 0]
    draws = np.asarray(_draws(encoder, inputs, noise))[months]
    between, within = draws.mean(axis=1).var(axis=0), draws.var(axis=1).mean(axis=0)
    shares = np.minimum(between / (between + within), 1 - within)
    if not (active := int((shares > ACTIVE_SHARE).sum())):
        raise FitError(
            "the posterior collapsed: its factors do not respond to returns. "
            "Lower kl_weight, or check that the returns have common factors"
        )
    return active
