"""The full risk model: named factors in groups, and specific risk."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag

from cavb.contracts import Covariance, RiskModel
from cavb.panel import Panel, Past
from cavb.risk.characteristic.history import RiskHistory, risk_history
from cavb.risk.characteristic.residuals import LATENT_FACTORS


@dataclass(eq=False)
class FullRisk(RiskModel):
    """The covariance of each month that the `history` walked through."""

    history: RiskHistory
    _latest: tuple[Past, Covariance] | None = field(default=None, init=False)

    def covariance(self, past: Past) -> Covariance:
        """Worked out once a month, however many portfolios ask."""
        latest = self._latest
        if latest is None or latest[0] is not past:
            self._latest = latest = past, self._estimate(past)
        return latest[1]

    def _estimate(self, past: Past) -> Covariance:
        plain = self.history.covariance(past)
        named = {
            "characteristic": past.names[: self.history.model.width],
            "market": ["market"],
            "sector": self.history.months[past.month].sectors,
            "latent": [f"latent {number + 1}" for number in range(LATENT_FACTORS)],
            "forecast": ["forecast"],
        }
        return Covariance(
            np.pad(plain.exposures, ((0, 0), (0, 1))),
            block_diag(plain.factors, 0.03**2 * plain.specific_variance.mean()),
            plain.specific_variance,
            tuple(name for names in named.values() for name in names),
            tuple(group for group, names in named.items() for _ in names),
        )


def full_risk(panel: Panel) -> FullRisk:
    """From the panel's first month on."""
    return FullRisk(risk_history(panel))
