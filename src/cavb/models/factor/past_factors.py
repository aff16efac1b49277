"""Which earlier months' factors say something about the month to come."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float64, Int

from cavb.models.factor.ensemble import Ensemble
from cavb.models.linear.identification import identifies
from cavb.panel import Past
from cavb.panel.moments import has_enough_stocks

# The months that a mean or a covariance should rest on, where the history has twice as many.
ENOUGH_MONTHS = 24
# A month is small if it has under a tenth of the stocks to come, and under 20 for each factor.
SMALL_SHARE, AMPLE_STOCKS = 0.1, 20


@dataclass(frozen=True, eq=False)
class PastFactors:
    """Earlier months, judged against the loadings of one month, whose Gram matrix is `target`.

    `factors` lack any part that their month cannot identify, and `identified` marks the months
    that lost nothing and are not small.
    """

    factors: Float64[np.ndarray, "months M*K"]
    counts: Int[np.ndarray, " months"]
    dispersions: Float64[np.ndarray, " months"]
    identified: Bool[np.ndarray, " months"]
    target: Float64[np.ndarray, "M K K"]
    k: int

    @classmethod
    def judge(
        cls,
        model: Ensemble,
        factors: Float64[np.ndarray, "months M*K"],
        counts: Int[np.ndarray, " months"],
        dispersions: Float64[np.ndarray, " months"],
        grams: Float64[np.ndarray, "months M K K"],
        past: Past,
    ) -> Self:
        target = model.target_gram(past)
        whole = identifies(grams, target).all(axis=1)
        if not whole.all():
            factors = factors.copy()
            factors[~whole] = model.identified_part(factors[~whole], grams[~whole], target)
        small = counts < min(SMALL_SHARE * len(past.characteristics), AMPLE_STOCKS * model.k)
        # A model that was saved without Gram matrices is judged as it was fitted, by counts alone.
        small &= ~np.isnan(grams).any(axis=(1, 2, 3))
        return cls(factors, counts, dispersions, whole & ~small, target, model.k)

    def usable(self, months: slice = slice(None)) -> Int[np.ndarray, " usable"]:
        """The places of the identified months, or if those are few, of all with stocks enough."""
        thick = has_enough_stocks(self.counts[months], self.k)
        identified = thick & self.identified[months]
        chosen = identified if identified.sum() >= self.enough(months) else thick
        return np.arange(len(self.counts))[months][chosen]

    def enough(self, months: slice = slice(None)) -> float:
        return min(ENOUGH_MONTHS, max(np.count_nonzero(self.counts[months]) / 2, 1))
