"""Attention-guided deep learning (Chatigny, Goyenko and Zhang 2021).

This is a reconstruction from the description in Liu, Huang and Ruf (2025): the discount factor of
`gan`, with sparse attention over the characteristics and no adversary.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from cavb.models.base import Diagnostics, Fitted
from cavb.models.factor.discount.model import DiscountModel, FittedDiscount, Fitting
from cavb.models.factor.discount.networks import Attention, StockNetwork
from cavb.models.networks.blocks import map_rows
from cavb.models.networks.model import is_large
from cavb.models.networks.trainer import TrainingSchedule
from cavb.panel import Past, Window

_attend = jax.jit(Attention.__call__)


class FittedAGDL(FittedDiscount):
    """`info["attention"]` has each characteristic's mean weight over the training rows."""

    def attention(self, past: Past) -> Float[np.ndarray, "N P"]:
        return map_rows(_attend, self.network.weights.attention, past.characteristics)

    def diagnostics(self, past: Past) -> Diagnostics:
        weights = [self.info["attention"][name] for name in past.names]
        return {"attention.csv": {"characteristic": past.names, "weight": np.array(weights)}}


@dataclass(frozen=True, kw_only=True)
class AGDL(DiscountModel):
    """`sparsity` penalises the entropy of the mean attention."""

    description = (
        "Attention-guided deep learning: a discount factor with sparse attention to characteristics"
    )

    attention_units: int = 16
    sparsity: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("attention_units")
        self._require_positive("sparsity", or_zero=True)

    @property
    def caveat(self) -> str:
        return "is our reconstruction from a short description"

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedAGDL

    def _attention(self, rng: np.random.Generator, columns: Bool[np.ndarray, " P"]) -> Attention:
        return Attention(rng, columns, self.attention_units)

    def _pricing_schedule(self, train: Window) -> TrainingSchedule:
        """Attention can rest for hundreds of steps before it finds a factor.

        Only a large sample repays the wait: a small one overfits meanwhile.
        """
        schedule = super()._pricing_schedule(train)
        patient = replace(schedule, patience=5 * schedule.patience // 2, cut_every=14)
        return patient if is_large(train) else schedule

    def _train_weights(
        self, weights: StockNetwork, fitting: Fitting
    ) -> tuple[StockNetwork, dict[str, Any]]:
        weights = self._price("discount factor", weights, fitting, sparsity=self.sparsity)
        months = (month.past.characteristics for month in fitting.train)
        total = np.sum(
            [map_rows(_attend, weights.attention, z).sum(axis=0) for z in months], axis=0
        )
        rows = fitting.train.rows
        mean = (total / (rows.stop - rows.start)).tolist()
        return weights, {"attention": dict(zip(fitting.train.panel.names, mean, strict=True))}
