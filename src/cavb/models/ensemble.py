"""Several seeds of one model as a single fitted model."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from cavb.models.base import FactorModel, Fitted
from cavb.panel import CrossSection, Formation


@dataclass(frozen=True, eq=False)
class Ensemble(FactorModel):
    """The members' factors side by side, so that β'f is the mean of their predictions.

    Each member has its own rotation, so averaging their loadings or factors would be wrong.
    """

    members: tuple[Fitted, ...]

    @property
    def k(self) -> int:
        return self.members[0].model.k

    @property
    def before_refit(self) -> "Ensemble":
        return Ensemble(tuple(member.before_refit for member in self.members))

    @property
    def levels(self) -> tuple[float, ...]:
        return self.members[0].levels

    def loadings(self, formation: Formation) -> Float[np.ndarray, "N M*K"]:
        loadings = np.hstack([member.loadings(formation) for member in self.members])
        return loadings / len(self.members)

    def factors(self, section: CrossSection) -> Float[np.ndarray, " M*K"]:
        return np.concatenate([member.factors(section) for member in self.members])

    def quantiles(
        self, formation: Formation, factors: Float[np.ndarray, " M*K"]
    ) -> Float[np.ndarray, "N J"]:
        pairs = zip(self.members, np.split(factors, len(self.members)), strict=True)
        return np.mean([member.quantiles(formation, own) for member, own in pairs], axis=0)
