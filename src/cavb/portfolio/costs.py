"""Trading costs. Every cost in a backtest, a policy, a report or a forecast is computed here."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float

from cavb.contracts import CostModel
from cavb.panel import Past

Amount = TypeVar("Amount", bound=Any)


@dataclass(frozen=True)
class ProportionalCost(CostModel):
    """Each dollar bought or sold costs `bps` basis points."""

    bps: float

    def cost(self, trades: Float[np.ndarray, " N"], past: Past) -> Float[np.ndarray, " N"]:
        return self.of_turnover(np.abs(trades))

    def of_turnover(self, turnover: Amount) -> Amount:
        """For a number, an array or a column of the dollars bought plus sold."""
        return turnover * self.bps / 10_000
