"""Several seeds of one model as a single fitted model."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import FactorModel
from cavb.models.factor.base import FittedFactors
from cavb.models.linear.identification import gram_matrices
from cavb.panel import CrossSection, Moments, Past


@dataclass(frozen=True, eq=False)
class Ensemble(FactorModel):
    """The members' factors side by side, so that β'f is the mean of their predictions.

    Each member has its own rotation, so averaging their loadings or factors would be wrong.
    """

    members: tuple[FittedFactors, ...]

    @property
    def k(self) -> int:
        return self.members[0].k

    @property
    def before_refit(self) -> "Ensemble":
        return Ensemble(tuple(member.before_refit for member in self.members))

    @property
    def levels(self) -> tuple[float, ...]:
        return self.members[0].levels

    def loadings(self, past: Past) -> Float[np.ndarray, "N M*K"]:
        loadings = np.hstack([member.loadings(past) for member in self.members])
        return loadings / len(self.members)

    def factors(self, month: CrossSection) -> Float[np.ndarray, " M*K"]:
        return np.concatenate([member.factors(month) for member in self.members])

    def grams(self, moments: Moments) -> Float64[np.ndarray, "*months M K K"]:
        """Each member's β'β/N over the stocks that have a return, with β linear in z."""
        return np.stack([gram_matrices(member.slopes, moments) for member in self.members], axis=-3)

    def target_gram(self, past: Past) -> Float64[np.ndarray, "M K K"]:
        """The same over all the stocks of a month to come."""
        z = past.characteristics
        linear = np.array([z @ each.slopes[:-1] + each.slopes[-1] for each in self.members])
        return linear.mT @ linear / max(len(z), 1)

    def identified_part(
        self,
        factors: Float64[np.ndarray, "months M*K"],
        grams: Float64[np.ndarray, "months M K K"],
        target: Float64[np.ndarray, "M K K"],
    ) -> Float64[np.ndarray, "months M*K"]:
        own = np.hsplit(factors, len(self.members))
        parts = [
            member.identified_part(own[m], grams[:, m], target[m])
            for m, member in enumerate(self.members)
        ]
        return np.hstack(parts)

    def quantiles(self, past: Past, factors: Float[np.ndarray, " M*K"]) -> Float[np.ndarray, "N J"]:
        pairs = zip(self.members, np.split(factors, len(self.members)), strict=True)
        return np.mean([member.quantiles(past, own) for member, own in pairs], axis=0)
