"""Rebalancing every few months. It goes by the calendar, so a later forecast can repeat it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Policy, RiskModel
from cavb.panel import Past


def is_due(month: int, every: int, held: Float[np.ndarray, " N"]) -> bool:
    """Whether to trade for this month. Every 3 is for January, April, July and October.

    A portfolio that holds nothing does not wait.
    """
    return month % every == 0 or not held.any()


@dataclass(frozen=True)
class Periodic(Policy):
    """Follows the `policy` once in `every` months, and lets the weights drift in between."""

    policy: Policy
    every: int

    def weights(
        self,
        past: Past,
        forecast: Float[np.ndarray, " N"],
        risk: RiskModel,
        held: Float[np.ndarray, " N"],
    ) -> Float64[np.ndarray, " N"]:
        if is_due(past.month, self.every, held):
            return self.policy.weights(past, forecast, risk, held)
        return held.astype(np.float64)
