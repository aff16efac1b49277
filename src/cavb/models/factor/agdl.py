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
from cavb.models.networks.model import AMPLE_ROWS, is_large
from cavb.models.networks.schedule import TrainingSchedule
from cavb.panel import Past, Window

_attend = jax.jit(Attention.__call__)


class FittedAGDL(FittedDiscount):
    """`info["attention"]` has each characteristic's mean weight over the training rows.

    Of very many rows it takes an evenly spaced sample.
    """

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

    def _weights_schedule(self, train: Window) -> TrainingSchedule:
        """Attention that is learned from the start can rest for hundreds of steps.

        Only a large sample repays the wait: a small one overfits meanwhile.
        """
        usual = self._pricing_schedule()
        seldom, patience = 3 * usual.check_every, -(-3 * usual.patience // 4)
        patient = replace(usual, check_every=seldom, patience=patience, cut_every=4)
        return patient if is_large(train) else usual

    def _train_weights(
        self, weights: StockNetwork, fitting: Fitting
    ) -> tuple[StockNetwork, dict[str, Any]]:
        train, schedule = fitting.train, self._weights_schedule(fitting.train)
        if weights.attention is not None and self._is_brisk(train):
            # Attention that narrows from the start shuts out a weak factor before it is found.
            first, schedule = self._brisk_schedules(train)
            plain = self.started_on(train, weights.without_attention())
            plain = self._price("without attention", plain, fitting, first)
            weights = plain.with_attention(weights.attention)
        sparse = replace(fitting, loss=replace(fitting.loss, sparsity=self.sparsity))
        weights = self._price("discount factor", weights, sparse, schedule)
        rows = train.characteristics[:: -(-len(train.returns) // AMPLE_ROWS)]
        mean = map_rows(_attend, weights.attention, rows).mean(axis=0).tolist()
        return weights, {"attention": dict(zip(train.names, mean, strict=True))}
