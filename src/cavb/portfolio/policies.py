"""Policies, which turn a month's forecasts into weights, and the rules that name them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Policy, RiskModel
from cavb.panel import Past
from cavb.portfolio.banded import Banded
from cavb.portfolio.costs import TradingCosts
from cavb.portfolio.mean_variance import MeanVariance
from cavb.portfolio.sorts import buffered_weights

Stocks = Float[np.ndarray, " N"]


@dataclass(frozen=True)
class BufferedDeciles(Policy):
    """Long and short the outer deciles. A stock stays while it is in the outer `buffer` share."""

    buffer: float

    def weights(
        self, past: Past, forecast: Stocks, risk: RiskModel, held: Stocks
    ) -> Float64[np.ndarray, " N"]:
        weights, ranked = np.zeros(len(held)), ~np.isnan(forecast)
        # In the precision in which forecasts are stored, so that the same stocks tie.
        stored = forecast[ranked].astype(np.float32)
        weights[ranked] = buffered_weights(stored, held[ranked], self.buffer)
        return weights


@dataclass(frozen=True)
class Rule:
    """A policy as plain data. `strength` is its buffer, or its multiple of the cost."""

    kind: Literal["deciles", "buffered", "mean_variance", "banded"]
    strength: float

    def policy(self, costs: TradingCosts) -> Policy:
        if self.kind == "banded":
            return Banded(costs, self.strength)
        if self.kind == "mean_variance":
            return MeanVariance(costs, self.strength)
        return BufferedDeciles(self.strength)


DECILES, BANDED = Rule("deciles", 0.1), Rule("banded", 0.8)
# Those among which the validation months choose, for each kind, from the simplest.
CANDIDATES = (
    *(Rule("buffered", buffer) for buffer in (0.2, 0.3, 0.5)),
    *(Rule("mean_variance", multiple) for multiple in (0.1, 0.3, 1.0)),
)
# For forecasts that have no validation months. The default portfolio, `chosen`, is never tuned.
UNTUNED = {
    "deciles": DECILES,
    "buffered": Rule("buffered", 0.3),
    "mean_variance": Rule("mean_variance", 0.3),
    "banded": BANDED,
    "chosen": BANDED,
}
