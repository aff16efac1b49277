"""Combine the fits of a model's seeds into one forecaster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from cavb.models import Average, Ensemble, Fitted, FittedFactors, FittedForecaster
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.history import FactorHistory
from cavb.settings.study import Premium
from cavb.study.schedule import Split
from cavb.study.stages.allocate import PolicySelection


@dataclass(frozen=True, eq=False)
class Combination:
    """The fits of a model's seeds in one window, and how a factor model's premia are estimated.

    `selection` is that of its trading rules, if it has been made already.
    """

    members: tuple[Fitted, ...]
    premium: Premium
    premium_months: int
    selection: PolicySelection | None = None

    @property
    def before_refit(self) -> "Combination":
        """With the fits that have not trained on the validation months."""
        return replace(self, members=tuple(member.before_refit for member in self.members))

    def forecaster(self) -> FactorForecaster | Average:
        """A new one, which has seen no month yet."""
        if isinstance(self.members[0], FittedFactors):
            ensemble = Ensemble(cast(tuple[FittedFactors, ...], self.members))
            return FactorForecaster(FactorHistory(ensemble), self.premium, self.premium_months)
        return Average(cast(tuple[FittedForecaster, ...], self.members))


# A model through a study: each window, with the fits that are tested in it.
Refits = Sequence[tuple[Split, Combination]]
