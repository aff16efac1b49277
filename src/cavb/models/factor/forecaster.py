"""A factor model as a forecaster: its loadings times the factors' premia, β'λ."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Forecaster
from cavb.models.factor.ensemble import Ensemble
from cavb.models.factor.history import FactorHistory
from cavb.models.factor.premia import refuse_absurd, shrunk_mean
from cavb.panel import Past
from cavb.settings.study import Premium


@dataclass(frozen=True, eq=False)
class FactorForecast:
    """β and λ for the month after `past`. `gram` is that month's β'β/N."""

    past: Past
    loadings: Float[np.ndarray, "N M*K"]
    premia: Float64[np.ndarray, " M*K"]
    gram: Float64[np.ndarray, "M K K"]

    @property
    def returns(self) -> Float64[np.ndarray, " N"]:
        return self.loadings @ self.premia


@dataclass(eq=False)
class FactorForecaster(Forecaster):
    """Forecasts a month's returns from the factors of earlier months.

    A `rolling` premium is their mean over the last `premium_months`.
    """

    history: FactorHistory
    premium: Premium
    premium_months: int
    _latest: FactorForecast | None = field(default=None, init=False)

    @property
    def model(self) -> Ensemble:
        return self.history.model

    def predict(self, past: Past) -> Float64[np.ndarray, " N"]:
        own = [forecaster.predict(past) for forecaster in self.own]
        from_premia = self.forecast(past).returns
        return np.mean(own, axis=0) if own else from_premia

    @cached_property
    def own(self) -> list[Forecaster]:
        """The members' own forecasters, if they have any. Their mean then replaces β'λ."""
        found = (
            member.own_forecaster(lambda past: self.forecast(past).returns)
            for member in self.model.members
        )
        return [each for each in found if each is not None]

    def forecast(self, past: Past) -> FactorForecast:
        """The forecast in its parts, worked out once a month. Raises `FitError` if it is absurd."""
        if self._latest is None or self._latest.past is not past:
            self._latest = self._estimate(past)
        return self._latest

    def _estimate(self, past: Past) -> FactorForecast:
        loadings, members = self.model.loadings(past), len(self.model.members)
        earlier = self.history.judged(
            past, self.premium_months if self.premium == "rolling" else None
        )
        averaged = earlier.usable()
        used = earlier.factors.reshape(-1, loadings.shape[1])[averaged]
        premia = used.sum(axis=0) / max(len(used), 1)
        if self.premium == "shrunk":
            pairs = zip(np.hsplit(used, members), np.hsplit(loadings, members), strict=True)
            premia = np.concatenate([shrunk_mean(*pair) for pair in pairs])
        # After a long run of thin months, the first few full ones are not yet a mean.
        premia = premia * min(len(used) / earlier.enough(), 1)
        refuse_absurd(loadings @ premia, earlier.dispersions[averaged], past.dispersion)
        return FactorForecast(past, loadings, premia, earlier.target)
