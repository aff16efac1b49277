"""The adversarial discount factor of Chen, Pelger and Zhu (2024).

With one factor this is their model. Further factors are an extension; see docs/models.md.
"""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from cavb.models.factor.discount.model import DiscountModel, Fitting, evaluate
from cavb.models.factor.discount.networks import StockNetwork
from cavb.models.factor.discount.objectives import AdversaryLoss, pricing_matrix

_STOCKS_A_STEP = 32


@dataclass(frozen=True, kw_only=True)
class GAN(DiscountModel):
    description = (
        "A generative adversarial network (GAN): a discount factor trained against an adversary"
    )

    instruments: int = 8
    adversary_hidden: tuple[int, ...] = ()
    adversary_steps: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("instruments", "adversary_hidden", "adversary_steps")

    @property
    def caveat(self) -> str:
        return "with K > 1 is our extension of a one-factor model" if self.k > 1 else ""

    def _train_weights(
        self, weights: StockNetwork, fitting: Fitting
    ) -> tuple[StockNetwork, dict[str, Any]]:
        train = fitting.train
        first = second = self._pricing_schedule()
        if self._is_brisk(train):
            first, second = self._brisk_schedules(train)
            weights = self.started_on(train, weights)
        weights = self._price("unconditional", weights, fitting, first)
        adversary = self._train_adversary(weights, fitting)
        scores = [evaluate(adversary, fitting.macro, month.past) for month in train]
        matrix = pricing_matrix(train, np.tanh(np.concatenate(scores, dtype=np.float32)))
        conditional = replace(fitting, loss=replace(fitting.loss, matrix=matrix))
        return self._price("conditional", weights, conditional, second), {}

    def _train_adversary(self, weights: StockNetwork, fitting: Fitting) -> StockNetwork:
        train, market, macro = fitting.train, fitting.loss.market, fitting.macro
        discount = np.ones(len(market.months), np.float32)
        discount[: len(train)] -= fitting.portfolio_returns(weights, train)[:, 0]
        sizes = [*self.adversary_hidden, self.instruments]
        macro_sizes = len(macro.mean), self.macro_units
        start = StockNetwork(fitting.trainer.rng, train.columns, sizes, macro_sizes)
        loss, stocks = AdversaryLoss.of(market, train, discount)
        steps = min(self.adversary_steps, self.max_steps)
        schedule = replace(
            self.month_schedule(_STOCKS_A_STEP), learning_rate=self.learning_rate, max_steps=steps
        )
        (adversary,) = fitting.trainer.train(
            "adversary", loss, (start,), (stocks, stocks[:0]), schedule
        )
        return jax.device_put(adversary)
