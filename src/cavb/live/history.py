"""What a saved model keeps of its factors' past, so that a forecast needs only the latest rows."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from jaxtyping import Float64, Int

from cavb.models import Ensemble
from cavb.models.factor.history import FactorHistory, FactorMonth
from cavb.panel import Panel


@dataclass(frozen=True, eq=False)
class History:
    """A `FactorMonth` for each month that the fit's panel had, and the sums of its calibrator.

    A model that cavb 0.1.0 saved has no `grams`.
    """

    factors: Float64[np.ndarray, "months M*K"]
    counts: Int[np.ndarray, " months"]
    dispersions: Float64[np.ndarray, " months"]
    widths: Float64[np.ndarray, "2 groups"]
    grams: Float64[np.ndarray, "months M K K"] = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, factors: FactorHistory | None, panel: Panel) -> Self:
        """With no calibrator's sums. A model that has no `factors` keeps only the months' sizes."""
        if factors is None:
            dispersions = np.array([month.past.dispersion for month in panel.sections])
            counts = np.array(panel.moments.count, int)
            return cls(np.zeros((len(panel), 0)), counts, dispersions, np.zeros((2, 0)))
        months = zip(*map(factors.of, panel.sections), strict=True)
        returns, counts, dispersions, grams = map(np.array, months)
        return cls(returns, counts, dispersions, np.zeros((2, 0)), grams)

    def known(self, model: Ensemble, stop: int) -> dict[int, FactorMonth]:
        """By calendar month, if the last one is that before `stop`."""
        unknown = np.full((len(self.counts), len(model.members), model.k, model.k), np.nan)
        grams = self.grams if len(self.grams) else unknown
        months = map(FactorMonth, self.factors, self.counts, self.dispersions, grams)
        return dict(enumerate(months, stop - len(self.counts)))
