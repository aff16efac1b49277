"""A factor model's own account of risk."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Float64

from cavb.contracts import Covariance, RiskModel
from cavb.models.factor.forecaster import FactorForecaster
from cavb.panel import Past
from cavb.risk.distribution import ReturnDistribution, shock_covariance
from cavb.risk.shocks import rescaled_shocks
from cavb.risk.specific import RESIDUAL_LEVELS, ResidualSpread


@dataclass(eq=False)
class FactorRisk(RiskModel):
    """Its factors' covariance and its quantile heads.

    A model that was saved in format 1 or 2 has no full risk model, and takes its whole
    `distribution` from here. If it has no heads, it was saved with a `spread` in their place.
    """

    forecaster: FactorForecaster
    spread: ResidualSpread | None = None
    _latest: tuple[Past, ReturnDistribution] | None = field(default=None, init=False)

    def factor_covariance(self, past: Past) -> Float64[np.ndarray, "K K"]:
        return shock_covariance(self._shocks(past))

    def heads(self, past: Past) -> tuple[Float[np.ndarray, "N J"], tuple[float, ...]] | None:
        """The quantiles of each stock's specific return and their levels, if the model has any."""
        model, forecast = self.forecaster.model, self.forecaster.forecast(past)
        if not model.levels:
            return None
        return model.quantiles(past, forecast.premia) - forecast.returns[:, None], model.levels

    def covariance(self, past: Past) -> Covariance:
        return self.distribution(past).covariance

    def distribution(self, past: Past) -> ReturnDistribution:
        """Worked out once a month, however many portfolios ask."""
        if self._latest is None or self._latest[0] is not past:
            specific = (self.spread(past), RESIDUAL_LEVELS) if self.spread else self.heads(past)
            assert specific
            loadings = self.forecaster.forecast(past).loadings
            self._latest = past, ReturnDistribution(loadings, self._shocks(past), *specific)
        return self._latest[1]

    def _shocks(self, past: Past) -> Float64[np.ndarray, "months K"]:
        earlier = self.forecaster.history.judged(past)
        loadings, months = self.forecaster.forecast(past).loadings, earlier.usable()
        factors = earlier.factors.reshape(-1, loadings.shape[1])[months]
        return rescaled_shocks(factors, earlier.dispersions[months], loadings, past.dispersion)
