"""Attention-guided deep learning (Chatigny, Goyenko and Zhang 2021).

This is a reconstruction from the description in Liu, Huang and Ruf (2025): the discount factor of
`gan`, with sparse attention over the characteristics and no adversary.
"""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from cavb.models.base import Fitted
from cavb.models.discount.model import DiscountModel, FittedDiscount, Fitting
from cavb.models.discount.networks import Attention, StockNetwork
from cavb.models.networks.blocks import map_rows
from cavb.panel import Formation

_attend = jax.jit(Attention.__call__)


class FittedAGDL(FittedDiscount):
    """`info["attention"]` has each characteristic's mean weight over the training rows."""

    def attention(self, formation: Formation) -> Float[np.ndarray, "N P"]:
        return map_rows(_attend, self.network.weights.attention, formation.characteristics)


@dataclass(frozen=True, kw_only=True)
class AGDL(DiscountModel):
    """`sparsity` penalises the entropy of the mean attention."""

    attention_units: int = 16
    sparsity: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("attention_units")
        self._require_positive("sparsity", or_zero=True)

    @property
    def fitted_class(self) -> type[Fitted]:
        return FittedAGDL

    def _attention(self, rng: np.random.Generator, columns: Bool[np.ndarray, " P"]) -> Attention:
        return Attention(rng, columns, self.attention_units)

    def _train_weights(
        self, weights: StockNetwork, fitting: Fitting
    ) -> tuple[StockNetwork, dict[str, Any]]:
        weights = self._price("discount factor", weights, fitting, sparsity=self.sparsity)
        months = (month.formation.characteristics for month in fitting.train)
        total = np.sum(
            [map_rows(_attend, weights.attention, z).sum(axis=0) for z in months], axis=0
        )
        rows = fitting.train.rows
        mean = (total / (rows.stop - rows.start)).tolist()
        return weights, {"attention": dict(zip(fitting.train.panel.names, mean, strict=True))}
