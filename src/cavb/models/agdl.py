"""Attention-guided deep learning (Chatigny, Goyenko and Zhang 2021).

This is a reconstruction from the description in Liu, Huang and Ruf (2025): the discount factor of
`gan`, with sparse attention over the characteristics and no adversary.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from cavb.models.base import Fitted
from cavb.models.discount.model import DiscountModel, FittedDiscount, Fitting
from cavb.models.discount.networks import Attention, StockNetwork
from cavb.models.networks.blocks import map_rows
from cavb.models.networks.model import is_large
from cavb.models.networks.trainer import Pace
from cavb.panel import Formation, Window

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

    def _pricing_pace(self, train: Window) -> Pace:
        """Attention can rest for hundreds of steps before it finds a factor.

        Only a large sample repays the wait: a small one overfits meanwhile.
        """
        pace = super()._pricing_pace(train)
        patient = replace(pace, patience=5 * pace.patience // 2, cut_every=14)
        return patient if is_large(train) else pace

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
