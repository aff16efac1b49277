"""Combine the fits of a model's seeds into one forecaster, and give it a risk model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from cavb.contracts import Forecaster
from cavb.models import Average, Ensemble, Fitted, FittedFactors, FittedForecaster
from cavb.models.factor.forecaster import FactorForecaster
from cavb.models.factor.history import FactorHistory
from cavb.models.factor.ipca import IPCA
from cavb.models.factor.risk import FactorRisk
from cavb.panel import Window
from cavb.settings.study import Premium
from cavb.study.schedule import Split

# The factors of the risk model that a forecaster borrows.
RISK_FACTORS = 5


@dataclass(frozen=True, eq=False)
class Combination:
    """The fits of a model's seeds in one window, and how a factor model's premia are estimated."""

    members: tuple[Fitted, ...]
    premium: Premium
    premium_months: int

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


def risk_model(forecaster: Forecaster, seen: Window) -> FactorRisk:
    """A factor model's own. Any other forecaster gets that of IPCA, fitted on the months `seen`."""
    if not isinstance(forecaster, FactorForecaster):
        seen = seen.plain
        ipca = IPCA(k=min(RISK_FACTORS, int(seen.columns.sum()) + 1))
        forecaster = borrowed_factors(ipca.fit(seen, seen.nothing_after, seed=0))
    return FactorRisk.learn(forecaster, seen)


def borrowed_factors(fitted: Fitted) -> FactorForecaster:
    """The factors behind the risk model of a forecaster that has none."""
    return cast(FactorForecaster, Combination((fitted,), "shrunk", 0).forecaster())
