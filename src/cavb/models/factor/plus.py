"""cavb-plus: CAVB that starts from IPCA, and solves for its factors through its own loadings."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from cavb.errors import require
from cavb.models.base import Fitted
from cavb.models.factor.quantile_model import FittedQuantiles, Networks, QuantileModel, count_active
from cavb.models.linear.als import alternate, whitening
from cavb.models.linear.identification import identifying_months
from cavb.models.networks.blocks import SIZE, map_rows
from cavb.models.networks.factor_objective import Inference
from cavb.models.networks.factors import FactorLayer, FactorPenalty, infer_factors
from cavb.models.networks.heads import QuantileNetwork
from cavb.models.networks.model import AMPLE_ROWS
from cavb.models.networks.posterior import Encoder
from cavb.models.networks.quantile_objectives import JointNetwork
from cavb.models.networks.solved_objective import Solved, precision, sampled_months, solve
from cavb.models.networks.trainer import Players, Trainer
from cavb.models.networks.weights import named_arrays
from cavb.panel import CrossSection, Window

# The posterior's width at the start, against the prior's.
_OPENING_SCALE = 0.2
# After so many steps under the penalty, a characteristic with weights below this size is removed.
_SELECTION_STEPS, _REMOVED = 400, 0.05


@jax.jit
def _loadings_and_scale(network: QuantileNetwork, z: Array) -> Float[Array, "rows K+1"]:
    scale = network.scale(network.spread(network.encoder(z)[0]))
    return jnp.column_stack([network.loadings(z), scale])


class FittedPlus(FittedQuantiles):
    model: "CAVBPlus"

    def statistic(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        """The weighted least squares solution, which is the encoder's input."""
        past, info = month.past, self.info
        outputs = map_rows(_loadings_and_scale, self.network.quantiles, past.characteristics).T
        scales = outputs[-1] * self.model.width(past, info["dispersion"])
        weights = precision(scales, ~np.isnan(month.returns), self.model.weight_power)
        returns = np.nan_to_num(month.returns) / info["return_scale"]
        return solve(outputs[None, :-1], weights[None], returns[None])[0][0].astype(np.float32)

    def factors(self, month: CrossSection) -> Float[np.ndarray, " K"]:
        return infer_factors(self.network.encoder.mean, self.statistic(month))

    def _skeleton(self, rng: np.random.Generator) -> Networks:
        columns = self.arrays["columns"]
        return self.model.build(rng, columns, np.zeros((len(columns) + 1, self.model.k)))


@dataclass(frozen=True, kw_only=True)
class CAVBPlus(QuantileModel):
    """The solve weighs a stock by its spread to the power of −`weight_power`.

    `mean_weight` weighs the squared error beside the check loss. In training, each month's
    factors are solved on `month_rows` of its stocks. On a small sample, a penalty of `selection`
    then picks out the characteristics that matter, and a fit on those alone is kept if better.
    """

    description = (
        "Contrastive adversarial variational Bayes (CAVB), a network of returns' quantiles, which "
        "here starts from linear loadings and finds its factors by regression on its loadings"
    )
    pipeline: ClassVar[dict[str, Any]] = {"seeds": 3, "premium": "shrunk", "rules": True}

    refit: bool = True
    l1: float = 1e-4
    cooling: float = 0.0
    factor_penalty: float = 3e-3
    weight_power: float = 1.0
    mean_weight: float = 0.5
    selection: float = 50.0
    month_rows: int = 512
    ipca_start: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("factor_penalty", "weight_power", or_zero=True)
        self._require_positive("mean_weight", "selection", or_zero=True)
        require(
            4 * self.k <= self.month_rows <= 8192,
            f"month_rows = {self.month_rows} does not work. Make it {4 * self.k} to 8,192.",
        )

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedPlus

    def build(
        self,
        rng: np.random.Generator,
        columns: Bool[np.ndarray, " P"],
        gamma: Float[np.ndarray, "P+1 K"],
    ) -> Networks:
        for_encoder, for_beta = rng.spawn(2)
        mean = FactorLayer(for_encoder, self.k, self.k, self.factor_units)
        scales = np.full(self.k, _OPENING_SCALE)
        encoder = Encoder(for_encoder, mean, scales, self.factor_units, self.adversarial)
        beta = self._beta_encoder(for_beta, columns)
        quantiles = QuantileNetwork(
            for_beta, beta, self.levels, self.k, True, skew=True, gamma=gamma
        )
        return Networks(encoder, quantiles)

    def _fit(self, train: Window, validation: Window, trainer: Trainer) -> Fitted:
        quantile_loss, info = self._quantile_loss(train, train.through(validation))
        gamma = _ipca_loadings(train, self.k) * self.ipca_start / info["return_scale"]
        encoder, quantiles = self.build(trainer.rng, train.columns, gamma)
        beta, adversary = self._training_aids(trainer.rng, train, quantiles, self.k)
        blocks = sampled_months(train, self.month_rows), sampled_months(validation, self.month_rows)
        objective = Solved(
            inference=Inference(self.kl_weight, self.k),
            quantile_loss=quantile_loss,
            penalty=FactorPenalty(self.factor_penalty, None),
            weight_power=self.weight_power,
            mean_weight=self.mean_weight,
            selection=0.0,
            mean_rows=float(blocks[0][:, SIZE].clip(max=self.month_rows).mean()),
            rows=self.month_rows,
        )
        schedule = replace(
            self.schedule_on(train), batch_blocks=-(-self.batch_rows // self.month_rows)
        )
        players: Players = JointNetwork(encoder, beta), *adversary
        players = trainer.train("joint", objective, players, blocks, schedule)
        rows, earlier = float(train.moments.count.sum()), trainer.fixed_epochs
        # A refit selects only if that paid in the fit before it.
        if earlier.get("pruned") if earlier else self.selection and rows < AMPLE_ROWS:
            # Only now, or it would remove an interaction's characteristics before that was found.
            selecting = replace(objective, selection=self.selection / rows)
            brief = replace(schedule, max_steps=min(_SELECTION_STEPS, schedule.max_steps))
            probe = trainer.train(
                "selection", selecting, players, (blocks[0], blocks[1][:0]), brief
            )
            kept = np.asarray(probe[0].beta.quantiles.relevance()) > _REMOVED
            if 0 < kept.sum() < train.columns.sum():
                mask = kept.astype(np.float32)[:, None]
                pruned = eqx.tree_at(
                    lambda p: p[0].beta.quantiles.encoder.trunk.mask, players, mask
                )
                players = trainer.train(
                    "pruned", objective, pruned, blocks, schedule, incumbent=players
                )
        encoder, beta = players[0]
        arrays = named_arrays(Networks(encoder, beta.quantiles)) | {"columns": train.columns}
        fitted = FittedPlus(self, arrays, tuple(trainer.stages), info)
        statistics = train.table([fitted.statistic(month) for month in train])
        active = count_active(encoder, statistics, train)
        return replace(fitted, info=info | {"active_factors": active})


def _ipca_loadings(train: Window, k: int) -> Float[np.ndarray, "P+1 K"]:
    """IPCA's Γ for uncorrelated factors of unit size, with zeros for any it cannot have."""
    moments = train.moments
    basis = whitening(moments, np.append(train.columns, True))
    found = min(k, int(np.count_nonzero(moments.count)), basis.shape[1])
    solution = alternate(moments, basis, found, alpha=False, tolerance=1e-5, max_iterations=200)
    weights = moments.count * identifying_months(solution.gamma, moments)
    second = (solution.factors.T * weights) @ solution.factors / weights.sum()
    values, vectors = np.linalg.eigh(second)
    gamma = np.zeros((len(train.columns) + 1, k))
    rotation = (vectors * np.sqrt(values.clip(0)))[:, ::-1]
    gamma[:, :found] = solution.gamma @ rotation
    return gamma
