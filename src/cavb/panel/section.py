"""One month of a panel, split into what was known when it began and what happened in it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float32, Shaped

from cavb.panel.moments import Moments


@dataclass(frozen=True, eq=False)
class Formation:
    """What was known when a month began. Loadings, and so forecasts, get nothing else.

    `dispersion` is how far apart returns lay in the months just before; NaN if there were none.
    """

    characteristics: Float32[np.ndarray, "N P"]
    dispersion: float
    macro: Float32[np.ndarray, "months_so_far series"]


@dataclass(frozen=True, eq=False)
class CrossSection:
    """A month's stocks with their returns, which are NaN where none was reported."""

    formation: Formation
    ids: Shaped[np.ndarray, " N"]
    returns: Float32[np.ndarray, " N"]
    moments: Moments
    portfolios: Float32[np.ndarray, " portfolios"]

    def subset(
        self, stocks: Bool[np.ndarray, " N"], moments: Moments | None = None
    ) -> "CrossSection":
        characteristics, returns = self.formation.characteristics[stocks], self.returns[stocks]
        return replace(
            self,
            formation=replace(self.formation, characteristics=characteristics),
            ids=self.ids[stocks],
            returns=returns,
            moments=moments or Moments.of(characteristics, returns),
        )

    def halves(self) -> Iterator[tuple[Bool[np.ndarray, " N"], "CrossSection"]]:
        """Every other stock in the order of their ids, and then the rest."""
        return ((stocks, self.subset(stocks, moments)) for stocks, moments in self._halves)

    @cached_property
    def _halves(self) -> list[tuple[Bool[np.ndarray, " N"], Moments]]:
        even = np.arange(len(self.ids)) % 2 == 0
        first, whole = self.subset(even).moments, self.moments
        # A difference is cheaper, but of two equal sums it would be only their rounding errors.
        rest = Moments(whole.zz - first.zz, whole.zr - first.zr, whole.count - first.count)
        return [(even, first), (~even, rest if rest.count else self.subset(~even).moments)]
