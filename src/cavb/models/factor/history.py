"""A fit's factors in past months. Each fit has its own rotation, and so its own history."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from cavb.models.factor.ensemble import Ensemble
from cavb.models.factor.past_factors import PastFactors
from cavb.panel import CrossSection, Past


class FactorMonth(NamedTuple):
    """A month's factors, its number of returns, the dispersion before it, and its β'β/N."""

    factors: Float64[np.ndarray, " M*K"]
    stocks: int
    dispersion: float
    gram: Float64[np.ndarray, "M K K"]


@dataclass(eq=False)
class FactorHistory:
    """By calendar month. A month is worked out when it is first needed, unless it is `known`.

    `fitted` has the factors that the fit has found already, in its own months.
    """

    model: Ensemble
    known: dict[int, FactorMonth] = field(default_factory=dict)
    fitted: Mapping[int, np.ndarray] = field(default_factory=dict)

    def of(self, month: CrossSection) -> FactorMonth:
        past = month.past
        if past.month not in self.known:
            factors = self.fitted.get(past.month)
            self.known[past.month] = FactorMonth(
                self.model.factors(month) if factors is None else factors,
                int(month.moments.count),
                past.dispersion,
                self.model.grams(month.moments),
            )
        return self.known[past.month]

    def before(self, past: Past, months: int | None = None) -> list[FactorMonth]:
        """The last so many months before the one to come, or all of them."""
        first = min([past.month - len(past.earlier), *self.known])
        first = first if months is None else max(first, past.month - months)
        return [
            self.known.get(month) or self.of(past.earlier[month - past.month])
            for month in range(first, past.month)
        ]

    def judged(self, past: Past, months: int | None = None) -> PastFactors:
        """The same months, with which of them can speak for the stocks of the one to come."""
        return self.judge(self.before(past, months), past)

    def judge(self, found: list[FactorMonth], past: Past) -> PastFactors:
        k = self.model.k
        factors, counts, dispersions, grams = (np.array([m[i] for m in found]) for i in range(4))
        grams = grams.reshape(-1, len(self.model.members), k, k)
        return PastFactors.judge(self.model, factors, counts, dispersions, grams, past)
